//! Ends a run of batches after a number of rows.

use arrow_array::RecordBatch;

/// The rows that the caller still wants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowLimit(u64);

impl RowLimit {
    pub(crate) fn new(limit: Option<u64>) -> Self {
        Self(limit.unwrap_or(u64::MAX))
    }

    pub(crate) fn is_reached(self) -> bool {
        self.0 == 0
    }

    /// How many of the next `rows` rows are within the limit, which then counts them.
    pub(crate) fn take_rows(&mut self, rows: u64) -> u64 {
        let rows = self.0.min(rows);
        self.0 -= rows;
        rows
    }

    /// The leading rows of `batch` that are within the limit, which then counts them.
    pub(crate) fn take(&mut self, batch: RecordBatch) -> RecordBatch {
        let rows = self.take_rows(batch.num_rows() as u64);
        if rows == batch.num_rows() as u64 {
            return batch;
        }
        batch.slice(0, rows as usize)
    }
}
