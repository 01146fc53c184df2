//! The body of a record batch or dictionary message, ready to be framed.

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;

use super::compressor::BufferCompressor;
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::Result;
use crate::format::ipc::flatten::Flattened;
use crate::format::ipc::parallel::{JOB_BYTES, map_if_large};
use crate::format::ipc::types::count_dictionaries;

pub(super) struct EncodedBatch {
    pub(super) rows: usize,
    /// Its buffers are compressed if there is a compressor.
    pub(super) flattened: Flattened,
    pub(super) compressor: Option<BufferCompressor>,
    /// The length prefix of each buffer. Empty without a compressor.
    pub(super) lengths: Vec<i64>,
    /// One more buffer, which may lie in a temporary file. Only without a compressor.
    pub(super) last_buffer: Option<Spool>,
}

impl EncodedBatch {
    pub(super) fn new(
        rows: usize,
        mut flattened: Flattened,
        compressor: Option<BufferCompressor>,
        workers: &dyn Workers,
    ) -> Result<Self> {
        let mut lengths = Vec::new();
        if let Some(compressor) = compressor {
            let bytes = flattened.bytes();
            let plain = std::mem::take(&mut flattened.buffers);
            let stored = map_if_large(bytes, workers, plain, |buffer| compressor.compress(buffer))?;
            (lengths, flattened.buffers) = stored.into_iter().unzip();
        }
        Ok(Self {
            rows,
            flattened,
            compressor,
            lengths,
            last_buffer: None,
        })
    }

    pub(super) fn from_batch(
        batch: &RecordBatch,
        compressor: Option<BufferCompressor>,
        workers: &dyn Workers,
    ) -> Result<Self> {
        let rows = batch.num_rows();
        let columns = batch.columns();
        let mut flattened = Flattened::new(columns.len(), 0);
        // Only views and rebased offsets cost time for each row, so only a very long batch is worth
        // flattening in parallel.
        if rows < JOB_BYTES {
            columns
                .iter()
                .try_for_each(|column| flattened.add(column, 0..rows))?;
        } else {
            let mut next_id = 0;
            let numbered = columns.iter().map(|column| {
                let after = next_id + count_dictionaries(column.data_type());
                (column, std::mem::replace(&mut next_id, after))
            });
            let parts = workers.map(numbered.collect::<Vec<_>>(), |(column, id)| {
                Flattened::of(column, 0..rows, id)
            })?;
            parts.into_iter().for_each(|part| flattened.append(part));
        }
        Self::new(rows, flattened, compressor, workers)
    }

    /// Replaces a buffer, as when a dictionary's keys are remapped.
    pub(super) fn replace(&mut self, index: usize, buffer: Buffer) -> Result<()> {
        let mut stored = Some(buffer).filter(|buffer| !buffer.is_empty());
        if let Some(compressor) = self.compressor {
            (self.lengths[index], stored) = compressor.compress(stored)?;
        }
        self.flattened.buffers[index] = stored;
        Ok(())
    }
}
