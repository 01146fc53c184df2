//! Repetition and definition levels, kept as a bitmap for each level instead of a number for each
//! entry. Validity and offsets then come from operations on whole words.

use std::borrow::Cow;
use std::ops::Range;

use arrow_buffer::NullBuffer;

use crate::format::parquet::schema::to_arrow::LevelInfo;
use crate::kernel::bitmap::Bitmap;

pub(crate) struct LevelBitmaps {
    /// Bitmap `n` marks the entries whose repetition level is above `n`.
    pub(crate) repeated: Vec<Bitmap>,
    /// Bitmap `n` marks the entries whose definition level is above `n`.
    pub(crate) defined: Vec<Bitmap>,
    pub(crate) len: usize,
}

impl LevelBitmaps {
    pub(crate) fn new(leaf: LevelInfo) -> Self {
        Self {
            repeated: vec![Bitmap::default(); leaf.rep_level],
            defined: vec![Bitmap::default(); leaf.def_level],
            len: 0,
        }
    }

    /// Makes room for `entries`, those held included. A footer may overstate them, so only eight
    /// bitmaps reserve: at most a byte for each entry.
    pub(crate) fn reserve(&mut self, entries: usize) {
        let bitmaps = self.repeated.iter_mut().chain(&mut self.defined);
        bitmaps.take(8).for_each(|bitmap| bitmap.reserve(entries));
    }

    /// Appends the entries in `range` of `repeated`. `defined` holds just those entries.
    pub(crate) fn extend(&mut self, repeated: &[Bitmap], range: Range<usize>, defined: &[Bitmap]) {
        self.repeated
            .iter_mut()
            .zip(repeated)
            .for_each(|(bitmap, more)| bitmap.extend(more.bytes(), range.clone()));
        self.defined
            .iter_mut()
            .zip(defined)
            .for_each(|(bitmap, more)| bitmap.extend(more.bytes(), 0..range.len()));
        self.len += range.len();
    }

    /// The same for those of the entries that `mask` marks.
    pub(crate) fn extend_masked(
        &mut self,
        repeated: &[Bitmap],
        start: usize,
        defined: &[Bitmap],
        mask: &Bitmap,
    ) {
        let count = mask.ones();
        for (bitmap, more) in self.repeated.iter_mut().zip(repeated) {
            bitmap.append(&more.slice(start..start + mask.len()).select(mask));
        }
        for (bitmap, more) in self.defined.iter_mut().zip(defined) {
            if more.ones() == more.len() {
                bitmap.fill(true, count);
            } else {
                bitmap.append(&more.select(mask));
            }
        }
        self.len += count;
    }

    pub(crate) fn take_front(&mut self, len: usize) -> Self {
        let take = |bitmaps: &mut [Bitmap]| {
            bitmaps
                .iter_mut()
                .map(|bitmap| bitmap.take_front(len))
                .collect()
        };
        self.len -= len;
        Self {
            repeated: take(&mut self.repeated),
            defined: take(&mut self.defined),
            len,
        }
    }

    /// The number of entries in the first `rows` rows.
    pub(crate) fn entries_in(&self, rows: usize) -> usize {
        self.repeated
            .first()
            .map_or(rows, |continued| continued.span_zeros(0..self.len, rows).0)
    }

    /// The number of the leaf's slots among the first `entries` entries.
    pub(crate) fn slots_in(&self, entries: usize, leaf: LevelInfo) -> usize {
        leaf.repeated_ancestor_def_level
            .checked_sub(1)
            .map_or(entries, |level| self.defined[level].ones_before(entries))
    }

    /// Marks the entries that start a slot of a field's array.
    pub(crate) fn slots(&self, level_info: LevelInfo) -> Cow<'_, Bitmap> {
        let mut slots = match level_info.repeated_ancestor_def_level.checked_sub(1) {
            Some(level) => Cow::Borrowed(&self.defined[level]),
            None => Cow::Owned(Bitmap::filled(true, self.len)),
        };
        if let Some(continued) = self.repeated.get(level_info.rep_level) {
            slots.to_mut().remove(continued);
        }
        slots
    }

    /// The nulls of a field's array, if it has any.
    pub(crate) fn nulls(&self, level_info: LevelInfo) -> Option<NullBuffer> {
        if level_info.def_level == level_info.repeated_ancestor_def_level {
            return None;
        }
        let defined = &self.defined[level_info.def_level - 1];
        if defined.ones() == self.len {
            return None;
        }
        let valid = if self.repeated.is_empty() {
            defined.clone()
        } else {
            defined.select(&self.slots(level_info))
        };
        Some(NullBuffer::new(valid.into())).filter(|nulls| nulls.null_count() > 0)
    }
}
