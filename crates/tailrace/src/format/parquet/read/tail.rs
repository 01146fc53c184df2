//! Fetches the footer, in one request if it is of the usual size.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::footer::Footer;
use super::options::ParquetReadOptions;
use super::thrift::damaged;
use crate::codec::decoder::Step;
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::settings::limits::Limit;

/// The footer's length and the closing magic.
const TRAILER: usize = 8;

#[derive(Default)]
pub(super) struct Tail {
    /// The end of the file, as far as it has arrived.
    bytes: Bytes,
    asked: bool,
}

pub(super) enum Found {
    Footer(Arc<Footer>),
    NotYet(Step),
}

impl Tail {
    pub(super) fn step(&mut self, input: &mut Input, options: &ScanRequest) -> Result<Found> {
        let Some(size) = input.size else {
            return Err(error!(
                Usage,
                "Parquet is read from its footer, so it needs an input of known size and cannot be followed"
            ));
        };
        if let Some(footer) = options
            .by_format
            .get::<ParquetReadOptions>()
            .given_footer()?
        {
            if footer.file_size != size {
                return Err(error!(
                    Changed,
                    "the metadata given is of a file of {} bytes, and this one has {size}",
                    footer.file_size
                ));
            }
            return Ok(Found::Footer(footer));
        }
        let fetch = |range| Ok(Found::NotYet(Step::Fetch(vec![range])));
        if size < (4 + TRAILER) as u64 {
            return Err(no_footer(size, options));
        } else if self.asked {
            let earlier = input.take_fetched().pop().unwrap_or_default();
            self.bytes = if self.bytes.is_empty() {
                earlier
            } else {
                [earlier, self.bytes.clone()].concat().into()
            };
        } else if input.position() == 0 && input.len() as u64 == size {
            self.bytes = input.take(input.len());
        } else {
            self.asked = true;
            return fetch(likely_tail(size));
        }
        let Some((before, &[a, b, c, d, ref magic @ ..])) =
            self.bytes.split_last_chunk::<TRAILER>()
        else {
            return Err(no_footer(size, options));
        };
        match magic {
            b"PAR1" => {}
            b"PARE" => {
                return Err(error!(
                    Unsupported,
                    "the file is encrypted, and tailrace does not decrypt Parquet"
                ));
            }
            _ => return Err(no_footer(size, options)),
        }
        let (len, end) = (
            u64::from(u32::from_le_bytes([a, b, c, d])),
            size - TRAILER as u64,
        );
        let Some(start) = end.checked_sub(len).filter(|start| *start >= 4) else {
            return Err(error!(
                Truncated,
                "the footer claims {len} bytes, more than the file has"
            )
            .at(end));
        };
        let len = options
            .limits
            .check(Limit::MetadataSize, len)
            .map_err(|cause| cause.at(start))?;
        let Some(skipped) = before.len().checked_sub(len) else {
            return fetch(start..size - self.bytes.len() as u64);
        };
        let footer = Footer::parse(
            &self.bytes.slice(skipped..before.len()),
            start,
            size,
            &options.limits,
        );
        Ok(Found::Footer(Arc::new(footer.map_err(|cause| {
            damaged("the footer", cause).at(start)
        })?)))
    }
}

/// Larger files have larger footers.
fn likely_tail(size: u64) -> Range<u64> {
    size.saturating_sub((size / 128).clamp(64 << 10, 1 << 20))..size
}

/// The first fetch, unless the caller brought the footer.
pub(crate) fn needed_tail(size: u64, options: &ScanRequest) -> Option<Range<u64>> {
    let given = options.by_format.get::<ParquetReadOptions>().given_footer();
    matches!(given, Ok(None)).then(|| likely_tail(size))
}

fn no_footer(size: u64, options: &ScanRequest) -> crate::error::Error {
    let advice = match options.salvage || options.follow {
        true => {
            "; only the footer describes the pages, so neither salvage nor follow can read them"
        }
        false => "",
    };
    error!(
        Truncated,
        "there is no Parquet footer, so the file was cut short or is still being written{advice}"
    )
    .at(size)
}
