//! Moves a column reader through its pages, decoding the wanted rows and skipping the others.

use super::ColumnReader;
use super::data_page::{DataPageReader, RowSink, STRIDE};
use super::page::offset_index_mismatch;
use super::stored_pages::Next;
use crate::codec::workers::Workers;
use crate::error::{Error, Result, error};
use crate::format::parquet::read::array::values::DecodeScratch;
use crate::settings::limits::Limit;

/// Views point into a page only if at least one of this many of its rows is wanted.
const MIN_BORROWED_SHARE: u64 = 3;
/// A column that is most of the work shares out the copying of its values, if a batch has this many bytes.
const MIN_SHARED_COPY: usize = 4 << 20;

pub(crate) fn too_few_rows() -> Error {
    error!(Corrupt, "the pages hold fewer rows than the row group")
}

impl ColumnReader {
    /// Decodes until `rows` whole rows are buffered, or fewer if they take `bytes`, but at least
    /// one. Gives `false` if more has to be fetched first.
    pub(crate) fn fill(
        &mut self,
        rows: usize,
        bytes: usize,
        workers: &dyn Workers,
    ) -> Result<bool> {
        // The lists of one batch may be longer than the chunk's average.
        let spare = if self.leaf.level_info.rep_level > 0 {
            1.1
        } else {
            1.0
        };
        let slots = (rows as f64 * self.entries_per_row * spare).ceil() as usize;
        let slots = slots.min(bytes / self.slot_width().max(1));
        self.values.reserve(slots);
        self.levels.reserve(slots);
        if self.pages.ahead >= MIN_SHARED_COPY {
            self.values.defer_copies();
        }
        let mut scratch = DecodeScratch::default();
        loop {
            let is_full =
                self.rows > 0 && self.values.buffered_bytes() + self.level_bytes() >= bytes;
            let room = rows.saturating_sub(self.rows) as u64;
            self.wanted.advance(self.next_row);
            let (mut keep, mut count) = match self.wanted.front().map(|rows| &rows.range) {
                _ if is_full || room == 0 => (true, 0),
                Some(run) if run.start > self.next_row => (false, run.start - self.next_row),
                Some(run) => (true, room.min(run.end - self.next_row)),
                None => (true, 0),
            };
            if !keep
                && self.open_row != Some(true)
                && self.pages.next_starts_by(self.next_row + count)
            {
                self.page = None;
            }
            match self.open_row {
                // The last row has to end first.
                Some(kept) if kept != keep => {
                    keep = kept;
                    count = 0;
                }
                None if count == 0 => break,
                _ => {}
            }
            if self.page.as_ref().is_some_and(|page| page.left > 0) {
                let count = usize::try_from(count).unwrap_or(usize::MAX);
                self.read(keep, count, room as usize, bytes, &mut scratch)?;
            } else if !self.next_page(&mut scratch, workers)? {
                self.values.copy_deferred(workers);
                return Ok(false);
            }
        }
        self.values.copy_deferred(workers);
        self.values.seal();
        Ok(true)
    }

    /// Opens or skips the next page, or does what has to come before that. Gives `false` if more has
    /// to be fetched first.
    fn next_page(&mut self, scratch: &mut DecodeScratch, workers: &dyn Workers) -> Result<bool> {
        self.page = None;
        let (first_row, entries) = match self.pages.peek(&self.leaf)? {
            Next::Page(page) => (page.first_row, page.header.num_values as u64),
            Next::NeedsInput => return Ok(false),
            Next::End => return self.open_row.take().map(|_| true).ok_or_else(too_few_rows),
        };
        let wanted_row = self.wanted.first_row().unwrap_or(u64::MAX);
        match first_row {
            Some(_) if self.open_row.take().is_some() => return Ok(true),
            Some(row) if (self.next_row..=wanted_row).contains(&row) => self.next_row = row,
            Some(_) => return Err(offset_index_mismatch()),
            None => {}
        }
        let is_flat = self.leaf.level_info.rep_level == 0;
        if is_flat && entries > 0 && self.next_row + entries <= wanted_row {
            self.pages.pop();
            self.next_row += entries;
            return Ok(true);
        }
        match self.pages.take_dictionary(&self.leaf)? {
            Next::Page(page) => {
                self.shared
                    .iter_mut()
                    .for_each(|shared| shared.push(page.clone()));
                let offset = page.offset;
                let lookups = self.wanted.count_before(u64::MAX) as f64 * self.entries_per_row;
                self.values
                    .set_dictionary(page, lookups as usize, &self.leaf, scratch)
                    .map_err(|cause| cause.at(offset))?;
            }
            Next::NeedsInput => return Ok(false),
            Next::End => {}
        }
        let page_rows = (entries as f64 / self.entries_per_row) as u64;
        let is_sparse =
            self.wanted.count_before(self.next_row + page_rows) * MIN_BORROWED_SHARE < page_rows;
        let looks_ahead = !(is_sparse && is_flat && self.pages.gives_all());
        let page = self.pages.take(looks_ahead, &self.leaf, workers)?;
        let page = page.ok_or_else(too_few_rows)?;
        let offset = page.offset;
        let copy = self.shared.is_some().then(|| page.detached());
        let mut page = DataPageReader::open(page, &self.leaf).map_err(|cause| cause.at(offset))?;
        page.is_sparse = is_sparse;
        if let Some((shared, mut copy)) = self.shared.as_mut().zip(copy).filter(|_| entries > 0) {
            copy.first_row = (!page.continues(&mut scratch.rle)?).then_some(self.next_row);
            copy.claimed_rows = None;
            shared.push(copy);
        }
        self.page = Some(page);
        Ok(true)
    }

    /// Reads from the current page the rest of an unfinished row, and up to `rows` more. If the
    /// wanted rows are masked, it instead goes on until it has kept `room`.
    fn read(
        &mut self,
        mut keep: bool,
        rows: usize,
        room: usize,
        bytes: usize,
        scratch: &mut DecodeScratch,
    ) -> Result<()> {
        let Some(page) = &mut self.page else {
            return Ok(());
        };
        match (page.continues(&mut scratch.rle)?, self.open_row.is_some()) {
            (true, false) => return Err(error!(Corrupt, "a page starts in the middle of a row")),
            (false, true) => {
                self.open_row = None;
                return Ok(());
            }
            _ => {}
        }
        let entry_bytes = self
            .leaf
            .conversion
            .width
            .saturating_add(page.max_expansion());
        let max_entries = (bytes / entry_bytes.max(1)).max(1);
        let before = page.left;
        let sink = RowSink {
            levels: &mut self.levels,
            values: &mut self.values,
        };
        let masked = (self.wanted.front()).filter(|wanted| keep && rows > 0 && wanted.is_masked());
        let sparse = masked
            .filter(|_| page.is_sparse && page.can_jump())
            .and_then(|wanted| wanted.places_before(self.next_row + page.left as u64));
        let started = if let Some((origin, places)) = sparse {
            let places = &places[..places.len().min(room).min(max_entries).min(STRIDE)];
            self.rows += places.len();
            let start = (self.next_row - origin) as u32;
            page.read_at(
                places.iter().map(|place| place - start),
                &self.leaf,
                sink,
                scratch,
            )?
        } else if let Some(wanted) = masked {
            let end = self.next_row + STRIDE.min(page.left) as u64;
            let mut mask = wanted.mask(self.next_row..end.min(wanted.range.end));
            mask.truncate_to_ones(room);
            let started = page.read_masked(max_entries, &mask, &self.leaf, sink, scratch)?;
            self.rows += mask.ones_before(started);
            keep = started.checked_sub(1).is_none_or(|last| mask.get(last));
            started
        } else {
            let sink = keep.then_some(sink);
            let started = page.read(max_entries, rows, &self.leaf, sink, scratch)?;
            self.rows += if keep { started } else { 0 };
            started
        };
        self.next_row += started as u64;
        if self.leaf.level_info.rep_level > 0 {
            self.open_row = Some(keep);
            self.entries_in_last_row = if started > 0 {
                0
            } else {
                self.entries_in_last_row + (before - page.left) as u64
            };
            // A row cannot be split between batches, and with RLE a few bytes can claim any length.
            self.leaf
                .limits
                .check(Limit::Items, self.entries_in_last_row)?;
            self.leaf.limits.check(
                Limit::DecompressedSize,
                self.values.buffered_bytes().saturating_sub(bytes) as u64,
            )?;
        }
        Ok(())
    }
}
