//! Ends a run of batches after a number of rows.

use arrow_array::RecordBatch;

use super::request::ScanRequest;

/// The rows that the caller still wants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowLimit(Option<u64>);

impl RowLimit {
    pub(crate) fn new(limit: Option<u64>) -> Self {
        Self(limit)
    }

    /// The limit at which a decoder may stop, counting rows before they are decoded. There is none
    /// with salvage, since a counted row may still be lost.
    pub(crate) fn for_decoder(request: &ScanRequest) -> Self {
        Self(request.limit.filter(|_| !request.salvage))
    }

    /// `None` if there is no limit.
    pub(crate) fn remaining(self) -> Option<u64> {
        self.0
    }

    pub(crate) fn is_reached(self) -> bool {
        self.0 == Some(0)
    }

    /// Counts `rows` more rows. Returns how many of them are within the limit.
    pub(crate) fn count(&mut self, rows: u64) -> u64 {
        let Some(remaining) = &mut self.0 else {
            return rows;
        };
        let within = rows.min(*remaining);
        *remaining -= within;
        within
    }

    /// The leading rows of `batch` that are within the limit, which then counts them.
    pub(crate) fn take(&mut self, batch: RecordBatch) -> RecordBatch {
        let rows = self.count(batch.num_rows() as u64);
        if rows == batch.num_rows() as u64 {
            return batch;
        }
        batch.slice(0, rows as usize)
    }
}
