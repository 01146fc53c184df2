//! Ends groups and jobs by the estimated bytes of their rows.

use arrow_array::RecordBatch;

use super::encoder::{Cut, Then};
use crate::array::size::leading_within;
use std::ops::Range;

/// Rows are encoded once this many bytes of them are waiting.
const MAX_WAITING_BYTES: usize = 1 << 20;

/// How full the open group is.
pub(crate) struct GroupFill {
    group_bytes: usize,
    taken: usize,
    /// The bytes that are in no job yet.
    waiting: usize,
}

impl GroupFill {
    pub(crate) fn new(group_bytes: usize) -> Self {
        Self {
            group_bytes,
            taken: 0,
            waiting: 0,
        }
    }

    pub(crate) fn open_group(&mut self) {
        *self = Self::new(self.group_bytes);
    }

    /// How many leading rows of `batch` the group has room for, given the bytes of a range of them.
    /// An empty group has room for one.
    pub(crate) fn fitting(
        &self,
        batch: &RecordBatch,
        size: impl Fn(Range<usize>) -> usize,
    ) -> usize {
        let room = self.group_bytes.saturating_sub(self.taken);
        leading_within(batch.num_rows(), room, size).max(usize::from(self.taken == 0))
    }

    /// Takes those rows, which have this many bytes.
    pub(crate) fn take(&mut self, batch: &RecordBatch, rows: usize, bytes: usize) -> Cut {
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
