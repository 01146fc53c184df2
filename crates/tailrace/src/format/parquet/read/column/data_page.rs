//! Decodes the levels and values of one data page.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;

use super::leaf::LeafColumn;
use super::levels::LevelBitmaps;
use super::pages::Page;
use crate::error::{Result, error};
use crate::format::parquet::encoding::decoder::ValueDecoder;
use crate::format::parquet::encoding::rle::decode::{RleDecoder, RleScratch};
use crate::format::parquet::metadata::enums::PageEncoding;
use crate::format::parquet::metadata::page_header::PageKind;
use crate::format::parquet::read::array::values::{DecodeScratch, ValueBuffer};
use crate::kernel::bitmap::Bitmap;

/// The most entries to decode at once, so that their keys stay in the L1 cache.
const STRIDE: usize = 4096;

pub(crate) struct DataPageReader {
    pub(crate) offset: u64,
    /// The entries not yet read.
    pub(crate) left: usize,
    pub(crate) size: usize,
    repetition: RleDecoder,
    definition: RleDecoder,
    /// Repetition levels are decoded ahead, since only the next entry shows where a row ends.
    repeated: Vec<Bitmap>,
    /// The entries of `repeated` that have not been read.
    unread: Range<usize>,
    defined: Vec<Bitmap>,
    /// The values of a page of nulls may be invalid, so an error is raised only when a value is
    /// needed.
    values: Result<ValueDecoder>,
}

/// Where the rows that are kept go.
pub(crate) struct RowSink<'a> {
    pub(crate) levels: &'a mut LevelBitmaps,
    pub(crate) values: &'a mut ValueBuffer,
}

impl DataPageReader {
    pub(crate) fn open(page: Page, leaf: &LeafColumn) -> Result<Self> {
        let Page {
            offset,
            header,
            mut levels,
            mut body,
        } = page;
        let size = levels.len() + body.len();
        let width = |max_level: usize| (usize::BITS - max_level.leading_zeros()) as usize;
        let repetition_width = width(leaf.level_info.rep_level);
        let definition_width = width(leaf.level_info.def_level);
        // In both versions the repetition levels come first (README.md, "Data Pages").
        let (repetition, definition) = match header.kind {
            PageKind::DataV1 {
                repetition_encoding,
                definition_encoding,
            } => (
                take_v1_levels(
                    &mut body,
                    repetition_encoding,
                    repetition_width,
                    header.num_values,
                )?,
                take_v1_levels(
                    &mut body,
                    definition_encoding,
                    definition_width,
                    header.num_values,
                )?,
            ),
            PageKind::DataV2 {
                repetition_bytes, ..
            } => (
                RleDecoder::new(levels.split_to(repetition_bytes), repetition_width),
                RleDecoder::new(levels, definition_width),
            ),
            PageKind::Dictionary | PageKind::Other => unreachable!("only data pages have levels"),
        };
        let values = ValueDecoder::new(
            header.encoding,
            body,
            header.num_values,
            leaf.conversion.physical,
            &leaf.limits,
        );
        let LevelBitmaps {
            repeated, defined, ..
        } = LevelBitmaps::new(leaf.level_info);
        Ok(Self {
            offset,
            left: header.num_values,
            size,
            repetition,
            definition,
            repeated,
            unread: 0..0,
            defined,
            values,
        })
    }

    /// The most bytes that decoding adds to one value.
    pub(crate) fn max_expansion(&self) -> usize {
        self.values.as_ref().map_or(0, ValueDecoder::max_expansion)
    }

    /// Whether the next entry continues a row.
    pub(crate) fn continues(&mut self, scratch: &mut RleScratch) -> Result<bool> {
        if self.repeated.is_empty() {
            return Ok(false);
        }
        if self.unread.is_empty() {
            self.unread = 0..self.left.min(STRIDE);
            self.repetition
                .read_bitmaps(self.unread.len(), &mut self.repeated, scratch)?;
        }
        Ok(self.repeated[0].get(self.unread.start))
    }

    /// Reads from 1 to `max_entries` entries, of which at most `rows` start a row, and gives how
    /// many did. Without a `sink` it skips them. Call [`continues`](Self::continues) first.
    pub(crate) fn read(
        &mut self,
        max_entries: usize,
        rows: usize,
        leaf: &LeafColumn,
        sink: Option<RowSink<'_>>,
        scratch: &mut DecodeScratch,
    ) -> Result<usize> {
        let start = self.unread.start;
        let max_entries = max_entries.min(self.left).min(STRIDE);
        let (entries, rows) = match self.repeated.first() {
            Some(continued) => {
                continued.span_zeros(start..self.unread.end.min(start + max_entries), rows)
            }
            None => (max_entries.min(rows), max_entries.min(rows)),
        };
        self.left -= entries;
        self.unread.start = self.unread.end.min(start + entries);
        let mut valid = None;
        if !self.defined.is_empty() {
            self.definition
                .read_bitmaps(entries, &mut self.defined, &mut scratch.rle)?;
        }
        let present = self.defined.last().map_or(entries, Bitmap::ones);
        if let Some(defined) = self.defined.last().filter(|_| present < entries) {
            valid = Some(
                match leaf.level_info.repeated_ancestor_def_level.checked_sub(1) {
                    Some(level) => Cow::Owned(defined.select(&self.defined[level])),
                    None => Cow::Borrowed(defined),
                },
            );
        }
        let valid = valid.as_deref().filter(|valid| valid.len() > present);
        let decoder = self.values.as_mut().map_err(|cause| cause.clone());
        match sink {
            Some(RowSink { levels, values }) => {
                levels.extend(&self.repeated, start..start + entries, &self.defined);
                match present {
                    0 => values.append_nulls(valid.map_or(0, Bitmap::len)),
                    _ => values.append(decoder?, present, valid, leaf, scratch)?,
                }
            }
            None if present > 0 => {
                decoder?.skip(present, leaf.conversion.physical, &mut scratch.rle)?
            }
            None => {}
        }
        Ok(rows)
    }
}

/// Takes `count` levels of `width` bits off the front of a version 1 page.
fn take_v1_levels(
    body: &mut Bytes,
    encoding: PageEncoding,
    width: usize,
    count: usize,
) -> Result<RleDecoder> {
    match encoding {
        // Levels that can only be 0 are not stored.
        _ if width == 0 => Ok(RleDecoder::new(Bytes::new(), 0)),
        PageEncoding::RLE => RleDecoder::length_prefixed(body, width),
        PageEncoding::BIT_PACKED => RleDecoder::deprecated_bit_packed(body, width, count),
        _ => Err(error!(
            Corrupt,
            "levels cannot have the encoding {encoding}"
        )),
    }
}
