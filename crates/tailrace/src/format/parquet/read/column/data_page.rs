//! Decodes the levels and values of one data page.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;

use super::leaf::LeafColumn;
use super::levels::LevelBitmaps;
use super::page::{Page, offset_index_mismatch};
use crate::error::{Result, error};
use crate::format::parquet::encoding::decoder::ValueDecoder;
use crate::format::parquet::encoding::rle::decode::{RleDecoder, RleScratch};
use crate::format::parquet::metadata::enums::PageEncoding;
use crate::format::parquet::metadata::page_header::PageKind;
use crate::format::parquet::read::array::values::{DecodeScratch, Picks, Stretch, ValueBuffer};
use crate::kernel::bitmap::Bitmap;

/// The most entries to decode at once, so that their keys stay in the L1 cache.
pub(crate) const STRIDE: usize = 4096;

pub(crate) struct DataPageReader {
    pub(crate) offset: u64,
    /// The entries not yet read.
    pub(crate) left: usize,
    pub(crate) size: usize,
    /// Whether so little of it is wanted that views should not keep it alive.
    pub(crate) is_sparse: bool,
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
            claimed_rows,
            ..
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
        if let Some(rows) = claimed_rows
            && repetition.clone().count_zeros(header.num_values)? as u64 != rows
        {
            return Err(offset_index_mismatch());
        }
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
            is_sparse: false,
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

    /// Passes from 1 to `max_entries` entries, of which at most `rows` start a row, and decodes their
    /// definition levels. Gives where they are in `repeated`, and how many start a row.
    fn advance(
        &mut self,
        max_entries: usize,
        rows: usize,
        scratch: &mut RleScratch,
    ) -> Result<(Range<usize>, usize)> {
        let start = self.unread.start;
        let max_entries = max_entries.min(self.left);
        let (entries, rows) = match self.repeated.first() {
            Some(continued) => {
                continued.span_zeros(start..self.unread.end.min(start + max_entries), rows)
            }
            None => (max_entries.min(rows), max_entries.min(rows)),
        };
        self.left -= entries;
        self.unread.start = self.unread.end.min(start + entries);
        if !self.defined.is_empty() {
            self.definition
                .read_bitmaps(entries, &mut self.defined, scratch)?;
        }
        Ok((start..start + entries, rows))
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
        if sink.is_none() && self.can_jump() {
            let rows = rows.min(self.left);
            let present = self.jump(rows, &mut Vec::new())?;
            if present > 0 {
                self.decoder()?.skip(present, leaf.conversion.physical)?;
            }
            return Ok(rows);
        }
        let (entries, rows) = self.advance(max_entries.min(STRIDE), rows, &mut scratch.rle)?;
        let present = self.defined.last().map_or(entries.len(), Bitmap::ones);
        let decoder = self.values.as_mut().map_err(|cause| cause.clone());
        let Some(RowSink { levels, values }) = sink else {
            if present > 0 {
                decoder?.skip(present, leaf.conversion.physical)?;
            }
            return Ok(rows);
        };
        let mut valid = None;
        if let Some(defined) = self.defined.last().filter(|_| present < entries.len()) {
            valid = Some(
                match leaf.level_info.repeated_ancestor_def_level.checked_sub(1) {
                    Some(level) => Cow::Owned(defined.select(&self.defined[level])),
                    None => Cow::Borrowed(defined),
                },
            );
        }
        let stretch = Stretch {
            count: present,
            picks: Picks::All,
            valid: valid.as_deref().filter(|valid| valid.len() > present),
            copies: self.is_sparse,
        };
        levels.extend(&self.repeated, entries, &self.defined);
        match present {
            0 => values.add_nulls(stretch.valid.map_or(0, Bitmap::len)),
            _ => values.append(decoder?, stretch, leaf, scratch)?,
        }
        Ok(rows)
    }

    /// Like [`read`](Self::read), with a row for each bit of `rows`. It keeps those that are marked,
    /// and the rest of an unfinished one. Gives how many rows started.
    pub(crate) fn read_masked(
        &mut self,
        max_entries: usize,
        rows: &Bitmap,
        leaf: &LeafColumn,
        RowSink { levels, values }: RowSink<'_>,
        scratch: &mut DecodeScratch,
    ) -> Result<usize> {
        let (entries, started) = self.advance(max_entries, rows.len(), &mut scratch.rle)?;
        let kept = match self.repeated.first() {
            Some(continued) => {
                Cow::Owned(rows.spread_over_rows(&continued.slice(entries.clone()), true))
            }
            None if started < rows.len() => Cow::Owned(rows.slice(0..started)),
            None => Cow::Borrowed(rows),
        };
        levels.extend_masked(&self.repeated, entries.start, &self.defined, &kept);
        let (mut mask, mut valid) = (Cow::Borrowed(&*kept), None);
        if let Some(defined) = self.defined.last().filter(|bits| bits.ones() < bits.len()) {
            mask = Cow::Owned(kept.select(defined));
            let mut slots = Cow::Borrowed(&*kept);
            if let Some(level) = leaf.level_info.repeated_ancestor_def_level.checked_sub(1) {
                slots.to_mut().intersect(&self.defined[level]);
            }
            valid = Some(defined.select(&slots));
        }
        let count = mask.ones();
        let stretch = Stretch {
            count,
            picks: Picks::of_mask(&mask, count),
            valid: valid.as_ref().filter(|valid| valid.len() > count),
            copies: self.is_sparse,
        };
        let decoder = self.values.as_mut().map_err(|cause| cause.clone());
        if count > 0 {
            values.append(decoder?, stretch, leaf, scratch)?;
        } else {
            values.add_nulls(stretch.valid.map_or(0, Bitmap::len));
            if mask.len() > 0 {
                decoder?.skip(mask.len(), leaf.conversion.physical)?;
            }
        }
        Ok(started)
    }

    fn decoder(&mut self) -> Result<&mut ValueDecoder> {
        self.values.as_mut().map_err(|cause| cause.clone())
    }

    /// Whether it can pass any number of rows without decoding their levels and values.
    pub(crate) fn can_jump(&self) -> bool {
        self.repeated.is_empty()
            && self.defined.len() <= 1
            && !matches!(self.values, Ok(ValueDecoder::Transcoded(_)))
    }

    /// Passes the levels of `rows` rows, and gives how many have a value. `defined` then marks which of
    /// the rows at `places` do, and `places` becomes the places of their values.
    fn jump(&mut self, rows: usize, places: &mut Vec<u32>) -> Result<usize> {
        self.left -= rows;
        match &mut self.defined[..] {
            [valid] => self.definition.rank(rows, places, valid),
            _ => Ok(rows),
        }
    }

    /// Keeps the rows at these rising places among the next, if it [can jump](Self::can_jump). Gives how
    /// many rows it passed.
    pub(crate) fn read_at(
        &mut self,
        rows: impl Iterator<Item = u32>,
        leaf: &LeafColumn,
        RowSink { levels, values }: RowSink<'_>,
        scratch: &mut DecodeScratch,
    ) -> Result<usize> {
        let mut places: Vec<_> = rows.collect();
        let (count, passed) = (
            places.len(),
            places.last().map_or(0, |last| *last as usize + 1),
        );
        let present = self.jump(passed, &mut places)?;
        levels.extend(&[], 0..count, &self.defined);
        let stretch = Stretch {
            count: places.len(),
            picks: Picks::Places(&places, present),
            valid: self.defined.last().filter(|_| places.len() < count),
            copies: true,
        };
        match self.values.as_mut() {
            _ if present == 0 => values.add_nulls(count),
            Ok(decoder) if places.is_empty() => {
                values.add_nulls(count);
                decoder.skip(present, leaf.conversion.physical)?;
            }
            decoder => values.append(
                decoder.map_err(|cause| cause.clone())?,
                stretch,
                leaf,
                scratch,
            )?,
        }
        Ok(passed)
    }

    /// Passes the levels of the next `rows` rows of a flat column. Gives which rows have a value,
    /// unless all do, and the decoder of those values, which the caller has to pass.
    pub(crate) fn read_levels(
        &mut self,
        rows: usize,
        scratch: &mut RleScratch,
    ) -> Result<(Option<&Bitmap>, Result<&mut ValueDecoder>)> {
        self.advance(rows, rows, scratch)?;
        let defined = self.defined.last().filter(|bits| bits.ones() < bits.len());
        Ok((defined, self.values.as_mut().map_err(|cause| cause.clone())))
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
