//! Decides how many rows make a group: a run of blocks that one thread encodes.

use std::ops::Range;

use arrow_array::RecordBatch;

use crate::array::size::{leading_within, repeated_bytes, rows_bytes};
use crate::codec::encoder::{Cut, Then};

/// Rows are encoded once this many bytes of them are waiting.
const MAX_WAITING_BYTES: usize = 1 << 20;

/// Measures rows by their size in Arrow, which is seldom much less than their size in Avro.
pub(crate) struct GroupSizer {
    group_bytes: usize,
    taken: usize,
    waiting: usize,
    /// What the rows of the latest cut repeat.
    pub(super) growth: usize,
}

impl GroupSizer {
    pub(crate) fn new(group_bytes: usize) -> Self {
        Self {
            group_bytes,
            taken: 0,
            waiting: 0,
            growth: 0,
        }
    }

    pub(super) fn open_group(&mut self) {
        self.taken = 0;
        self.waiting = 0;
    }

    pub(crate) fn cut(&mut self, batch: &RecordBatch) -> Cut {
        let room = self.group_bytes.saturating_sub(self.taken);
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
        let rows = leading_within(batch.num_rows(), room, size).max(usize::from(self.taken == 0));
        self.growth = repeated(0..rows).min(usize::MAX >> 2);
        let bytes = rows_bytes(batch, 0..rows).max(self.growth + rows);
        self.taken += bytes;
        self.waiting += bytes;
        let then = if rows < batch.num_rows() || self.taken >= self.group_bytes {
            Then::EndGroup
        } else if self.waiting >= MAX_WAITING_BYTES {
            self.waiting = 0;
            Then::Encode
        } else {
            Then::Wait
        };
        Cut { rows, then }
    }
}
