//! Reads one leaf column of one row group, a batch's worth at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::data_page::DataPage;
use super::header::Kind;
use super::leaf::Leaf;
use super::levels::Levels;
use super::pages::{Next, Pages};
use super::values::{Scratch, Values};
use crate::codec::workers::Workers;
use crate::error::{Error, Result, error};
use crate::settings::limits::Limit;

pub(super) struct Column {
    pub(super) leaf: Arc<Leaf>,
    pub(super) pages: Pages,
    /// Where the chunk starts.
    pub(super) offset: u64,
    /// The chunk's average entries and bytes for each row.
    pub(super) entries_in_row: f64,
    pub(super) bytes_in_row: f64,
    page: Option<DataPage>,
    /// The rows still wanted, counted through the pages that are read.
    wanted: VecDeque<Range<u64>>,
    next_row: u64,
    /// If the last row may go on in the next entry, whether it is kept.
    open_row: Option<bool>,
    /// The entries read since a row last started.
    entries_in_last_row: u64,
    /// The rows that wait for their batch, with their levels and values.
    pub(super) rows: usize,
    levels: Levels,
    values: Values,
}

impl Column {
    pub(super) fn new(
        leaf: Arc<Leaf>,
        pages: Pages,
        offset: u64,
        wanted: VecDeque<Range<u64>>,
    ) -> Self {
        let (levels, values) = (Levels::new(leaf.place), Values::new(&leaf));
        let (entries_in_row, bytes_in_row, page, next_row, open_row, entries_in_last_row, rows) =
            Default::default();
        Self {
            leaf,
            pages,
            offset,
            entries_in_row,
            bytes_in_row,
            page,
            wanted,
            next_row,
            open_row,
            entries_in_last_row,
            rows,
            levels,
            values,
        }
    }

    pub(super) fn slot_width(&self) -> usize {
        self.values.width()
    }

    /// The memory that it holds.
    pub(super) fn held(&self) -> usize {
        self.pages.held()
            + self.page.as_ref().map_or(0, |page| page.size)
            + self.values.held()
            + self.level_bytes()
    }

    fn level_bytes(&self) -> usize {
        self.levels.len * (self.leaf.place.lists + self.leaf.place.defined) / 8
    }

    /// Names the place of an error.
    pub(super) fn blame(&self, cause: Error) -> Error {
        cause
            .at(self.page.as_ref().map_or(self.offset, |page| page.offset))
            .in_column(&self.leaf.name)
    }

    /// Decodes until `rows` whole rows wait, or at least one does and they take `bytes`. Gives
    /// `false` if more has to be fetched first.
    pub(super) fn fill(
        &mut self,
        rows: usize,
        bytes: usize,
        workers: &dyn Workers,
    ) -> Result<bool> {
        let spare = if self.leaf.place.lists > 0 { 1.1 } else { 1.0 };
        let slots = (rows as f64 * self.entries_in_row * spare).ceil() as usize;
        self.values
            .reserve(slots.min(bytes / self.slot_width().max(1)));
        let mut scratch = Scratch::default();
        loop {
            let is_full = self.rows > 0 && self.values.waiting() + self.level_bytes() >= bytes;
            let (mut keep, mut count) = match self.wanted.front() {
                Some(run) if run.start > self.next_row => (false, run.start - self.next_row),
                Some(run) if !is_full => (
                    true,
                    (run.end - self.next_row).min(rows.saturating_sub(self.rows) as u64),
                ),
                _ => (true, 0),
            };
            match self.open_row {
                Some(kept) if kept != keep => (keep, count) = (kept, 0),
                None if count == 0 => return Ok(true),
                _ => {}
            }
            let count = usize::try_from(count).unwrap_or(usize::MAX);
            if self.page.as_ref().is_some_and(|page| page.left > 0) {
                self.read(keep, count, bytes, &mut scratch)?;
                continue;
            }
            self.page = None;
            let unwanted = if keep || self.leaf.place.lists > 0 {
                0
            } else {
                count
            };
            match self.pages.next(unwanted, &self.leaf, workers)? {
                Next::Page(page) => {
                    let offset = page.offset;
                    let opened = match page.header.kind {
                        Kind::Dictionary => {
                            self.values.set_dictionary(page, &self.leaf, &mut scratch)
                        }
                        Kind::Other => Ok(()),
                        _ => DataPage::open(page, &self.leaf).map(|page| self.page = Some(page)),
                    };
                    opened.map_err(|cause| cause.at(offset))?;
                }
                Next::Passed(entries) => self.next_row += entries as u64,
                Next::Starved => return Ok(false),
                Next::End if self.open_row.take().is_some() => {}
                Next::End => {
                    return Err(error!(
                        Corrupt,
                        "the pages hold fewer rows than the row group"
                    ));
                }
            }
        }
    }

    /// Reads on in the current page: the rest of an open row, and up to `rows` more.
    fn read(&mut self, keep: bool, rows: usize, bytes: usize, scratch: &mut Scratch) -> Result<()> {
        let Some(page) = &mut self.page else {
            return Ok(());
        };
        match (
            page.continues(&mut scratch.numbers)?,
            self.open_row.is_some(),
        ) {
            (true, false) => return Err(error!(Corrupt, "a page starts in the middle of a row")),
            (false, true) => {
                self.open_row = None;
                return Ok(());
            }
            _ => {}
        }
        let entry_bytes = self.leaf.conversion.width.saturating_add(page.growth());
        let most = (bytes / entry_bytes.max(1)).max(1);
        let (before, levels) = (page.left, keep.then_some(&mut self.levels));
        let started = page.read(
            (most, rows),
            &self.leaf,
            (levels, &mut self.values),
            scratch,
        )?;
        self.next_row += started as u64;
        self.rows += if keep { started } else { 0 };
        if self
            .wanted
            .front()
            .is_some_and(|run| run.end == self.next_row)
        {
            self.wanted.pop_front();
        }
        if self.leaf.place.lists > 0 {
            self.open_row = Some(keep);
            self.entries_in_last_row = if started > 0 {
                0
            } else {
                self.entries_in_last_row + (before - page.left) as u64
            };
            // A row cannot be split, and runs let a few bytes claim any length.
            self.leaf
                .limits
                .check(Limit::Items, self.entries_in_last_row)?;
            self.leaf.limits.check(
                Limit::DecompressedSize,
                self.values.waiting().saturating_sub(bytes) as u64,
            )?;
        }
        Ok(())
    }

    /// After the row group's last row, checks that the chunk has ended too.
    pub(super) fn finish(&self) -> Result<()> {
        if self.pages.has_more() || self.page.as_ref().is_some_and(|page| page.left > 0) {
            return Err(self.blame(error!(
                Corrupt,
                "the pages hold more rows than the row group"
            )));
        }
        Ok(())
    }

    /// The entries and slots of the first `rows` rows.
    fn extent(&self, rows: usize) -> (usize, usize) {
        let entries = if rows == self.rows {
            self.levels.len
        } else {
            self.levels.entries_in(rows)
        };
        (entries, self.levels.slots_in(entries, self.leaf.place))
    }

    /// The bytes of offsets, and of the slots that stand for null fixed-size lists.
    fn structure_bytes(&self, rows: usize, (entries, slots): (usize, usize)) -> usize {
        let padding = (entries - slots)
            .saturating_mul(self.leaf.padding)
            .saturating_mul(self.slot_width().max(1));
        padding
            .saturating_add(rows * 4 * self.leaf.place.lists)
            .min(usize::MAX >> 24)
    }

    /// No fewer bytes than all the waiting rows take as an array.
    pub(super) fn max_bytes(&self) -> usize {
        self.structure_bytes(self.rows, self.extent(self.rows))
            .saturating_add(self.values.max_bytes())
    }

    /// The bytes that the first `rows` rows take as an array.
    pub(super) fn bytes(&self, rows: usize) -> usize {
        let extent = self.extent(rows);
        self.structure_bytes(rows, extent) + self.values.bytes(extent.1, &self.leaf)
    }

    /// The most waiting rows, and at least one, that the types of keys and run ends can count.
    pub(super) fn countable_rows(&self) -> usize {
        let mut max_slots = usize::MAX;
        let (entries, slots) = self.extent(self.rows);
        if self.values.may_outgrow_keys(slots, &self.leaf) {
            max_slots = self.values.slots_within_keys(
                slots,
                self.levels.nulls(self.leaf.place).as_ref(),
                &self.leaf,
            );
        }
        let fits = |(entries, slots): (usize, usize)| {
            let padded = (entries - slots)
                .saturating_mul(self.leaf.padding.max(1))
                .saturating_add(slots);
            slots <= max_slots && padded <= self.leaf.max_entries
        };
        let (mut low, mut high) = (1, self.rows);
        if fits((entries, slots)) {
            return high;
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if fits(self.extent(middle)) {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        low
    }

    /// Takes the first `rows` rows. A leaf that is not `nullable` gets no nulls from its parents.
    pub(super) fn take(&mut self, rows: usize, nullable: bool) -> Result<(ArrayRef, Levels)> {
        let (entries, slots) = self.extent(rows);
        if self.leaf.padding > 0 {
            self.leaf.limits.check(
                Limit::Items,
                self.structure_bytes(0, (entries, slots)) as u64 / 16,
            )?;
        }
        let levels = self.levels.take_front(entries);
        self.rows -= rows;
        // Without its null, a key would have to point at a value, and there may be none.
        let nulls = (nullable || self.leaf.key_type.is_some())
            .then(|| levels.nulls(self.leaf.place))
            .flatten();
        Ok((self.values.take(slots, nulls, &self.leaf)?, levels))
    }
}
