//! Fetches the footer, in one request unless it is unusually large.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::options::ParquetReadOptions;
use crate::codec::decoder::Step;
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::error::{Error, Result, error};
use crate::format::parquet::metadata::footer::{ENCRYPTED_MAGIC, Footer, MAGIC};
use crate::format::parquet::metadata::thrift::decode::damaged;
use crate::settings::limits::Limit;

/// The footer's length and the closing magic.
const TRAILER_LEN: usize = 8;

#[derive(Default)]
pub(super) struct FooterReader {
    /// The end of the file, as far as it has arrived.
    bytes: Bytes,
    has_requested: bool,
}

pub(super) enum FooterStep {
    Footer(Arc<Footer>),
    NotYet(Step),
}

impl FooterReader {
    pub(super) fn step(&mut self, input: &mut Input, request: &ScanRequest) -> Result<FooterStep> {
        let Some(size) = input.size else {
            return Err(error!(
                Usage,
                "Parquet is read from its footer, so it needs an input of known size and cannot be followed"
            ));
        };
        let options = request.by_format.get::<ParquetReadOptions>();
        if let Some(footer) = options.given_footer()? {
            if footer.file_size != size {
                return Err(error!(
                    Changed,
                    "the metadata given is of a file of {} bytes, and this one has {size}",
                    footer.file_size
                ));
            }
            if options
                .version
                .zip(request.version.as_ref())
                .is_some_and(|(then, now)| then != *now)
            {
                return Err(error!(
                    Changed,
                    "the file has changed since the metadata given was read"
                ));
            }
            return Ok(FooterStep::Footer(footer));
        }
        if let Some(footer) = cached_footer(request).filter(|footer| footer.file_size == size) {
            return Ok(FooterStep::Footer(footer));
        }
        let fetch = |range| Ok(FooterStep::NotYet(Step::Fetch(vec![range])));
        if size < (MAGIC.len() + TRAILER_LEN) as u64 {
            return Err(no_footer(size, request));
        } else if self.has_requested {
            let earlier = input.take_fetched().pop().unwrap_or_default();
            self.bytes = if self.bytes.is_empty() {
                earlier
            } else {
                [earlier, self.bytes.clone()].concat().into()
            };
        } else if input.position() == 0 && input.len() as u64 == size {
            self.bytes = input.take(input.len());
        } else {
            self.has_requested = true;
            return fetch(likely_tail(size, request));
        }
        let Some((before, &[a, b, c, d, ref magic @ ..])) =
            self.bytes.split_last_chunk::<TRAILER_LEN>()
        else {
            return Err(no_footer(size, request));
        };
        match &magic[..] {
            MAGIC => {}
            ENCRYPTED_MAGIC => {
                return Err(error!(
                    Unsupported,
                    "the file is encrypted, and tailrace does not decrypt Parquet"
                ));
            }
            _ => return Err(no_footer(size, request)),
        }
        let len = u64::from(u32::from_le_bytes([a, b, c, d]));
        let end = size - TRAILER_LEN as u64;
        let Some(start) = end
            .checked_sub(len)
            .filter(|start| *start >= MAGIC.len() as u64)
        else {
            return Err(error!(
                Truncated,
                "the footer claims {len} bytes, more than the file has"
            )
            .at(end));
        };
        let len = request
            .limits
            .check(Limit::MetadataSize, len)
            .map_err(|cause| cause.at(start))?;
        let Some(skipped) = before.len().checked_sub(len) else {
            return fetch(start..size - self.bytes.len() as u64);
        };
        let footer = Footer::decode(
            &self.bytes.slice(skipped..before.len()),
            start,
            size,
            &request.limits,
        );
        Ok(FooterStep::Footer(Arc::new(footer.map_err(|cause| {
            damaged("the footer", cause).at(start)
        })?)))
    }
}

/// A guess at the bytes that hold the footer. Larger files have larger footers.
fn likely_tail(size: u64, request: &ScanRequest) -> Range<u64> {
    let bytes = match request.fetched_tail_bytes {
        0 => (size / 128).clamp(64 << 10, 1 << 20),
        fetched => fetched,
    };
    size.saturating_sub(bytes)..size
}

/// The range that will be fetched first, unless the caller supplied the footer.
pub(crate) fn needed_tail(size: u64, request: &ScanRequest) -> Option<Range<u64>> {
    let given = request.by_format.get::<ParquetReadOptions>().given_footer();
    let is_cached = cached_footer(request).is_some_and(|footer| footer.file_size == size);
    (matches!(given, Ok(None)) && !is_cached).then(|| likely_tail(size, request))
}

fn cached_footer(request: &ScanRequest) -> Option<Arc<Footer>> {
    request.footer.clone()?.downcast().ok()
}

fn no_footer(size: u64, request: &ScanRequest) -> Error {
    let advice = if request.salvage {
        "; only the footer describes the pages, so salvage cannot read them"
    } else {
        ""
    };
    error!(
        Truncated,
        "there is no Parquet footer, so the file was cut short or is still being written{advice}"
    )
    .at(size)
}
