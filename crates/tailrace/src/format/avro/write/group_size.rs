//! Decides how many rows make a group: a run of blocks that one thread encodes.

use std::ops::Range;

use arrow_array::RecordBatch;

use crate::array::size::{repeated_bytes, rows_bytes};
use crate::codec::encoder::Cut;
use crate::codec::group_fill::GroupFill;

/// Measures rows by their size in Arrow, which is seldom much less than their size in Avro.
pub(crate) struct GroupSizer {
    fill: GroupFill,
    /// What the rows of the latest cut repeat.
    pub(super) growth: usize,
}

impl GroupSizer {
    pub(crate) fn new(group_bytes: usize) -> Self {
        Self {
            fill: GroupFill::new(group_bytes),
            growth: 0,
        }
    }

    pub(super) fn open_group(&mut self) {
        self.fill.open_group();
    }

    pub(crate) fn cut(&mut self, batch: &RecordBatch) -> Cut {
        // Each row counts as at least a byte, so that no block has more zero-byte records than a
        // reader accepts.
        let repeated = |rows: Range<usize>| {
            let columns = batch
                .columns()
                .iter()
                .map(|column| repeated_bytes(column, rows.clone()));
            columns.fold(0, usize::saturating_add)
        };
        let size = |rows: Range<usize>| {
            rows_bytes(batch, rows.clone()).max(repeated(rows.clone()).saturating_add(rows.len()))
        };
        let rows = self.fill.fitting(batch, size);
        self.growth = repeated(0..rows).min(usize::MAX >> 2);
        let bytes = rows_bytes(batch, 0..rows).max(self.growth + rows);
        self.fill.take(batch, rows, bytes)
    }
}
