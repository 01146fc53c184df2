//! Decodes records into a batch.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::ArrowError;

use super::arrays::ArrayFinisher;
use super::column::ColumnBuffers;
use super::column_tree::{ColumnTree, ROOT};
use super::interpreter::Interpreter;
use super::program::Program;
use crate::error::{Error, ErrorKind, Result, error};
use crate::kernel::varint::with_varint_ops;
use crate::schema::conform::to_schema;

/// The maximum input to decode between two checks, so that strings are checked while in cache.
const STEP_BYTES: usize = 128 << 10;

/// The number of rows to decode before first sizing the buffers, unless fewer rows are already
/// large.
const FIRST_SAMPLE: usize = 16;

/// After an error it must be [cleared](Self::clear).
pub(crate) struct BatchBuilder {
    tree: Arc<ColumnTree>,
    columns: Vec<ColumnBuffers>,
    rows: usize,
    /// The number of rows that the buffers were sized for.
    reserved_rows: usize,
    /// The size of the buffers at the last check.
    bytes: usize,
}

/// The size at which a batch is full.
#[derive(Clone, Copy)]
pub(crate) struct BatchSize {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl BatchBuilder {
    pub(crate) fn new(tree: Arc<ColumnTree>) -> Self {
        let columns = (0..tree.nodes.len()).map(ColumnBuffers::new).collect();
        let mut builder = Self {
            tree,
            columns,
            rows: 0,
            reserved_rows: 0,
            bytes: 0,
        };
        builder.clear();
        builder
    }

    pub(crate) fn clear(&mut self) {
        for (column, node) in self.columns.iter_mut().zip(&self.tree.nodes) {
            column.reset(node.buffer_kind);
        }
        self.rows = 0;
        self.reserved_rows = FIRST_SAMPLE;
        self.bytes = 0;
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn has_reached(&self, max_size: BatchSize) -> bool {
        self.rows >= max_size.rows
            || (self.rows > 0 && self.bytes >= max_size.bytes - max_size.bytes / 16)
    }

    /// Decodes and checks between 1 and `max_rows` records from the front of `input`, and returns
    /// how many. The batch must not be full yet.
    pub(crate) fn append(
        &mut self,
        program: &Program,
        input: &mut &[u8],
        max_rows: usize,
        max_size: BatchSize,
    ) -> Result<usize> {
        if self.rows >= self.reserved_rows
            || (self.reserved_rows == FIRST_SAMPLE && self.bytes > STEP_BYTES)
        {
            self.reserve(max_size);
        }
        let max_rows = max_rows
            .min(max_size.rows - self.rows)
            .min(self.reserved_rows - self.rows);
        let room = max_size.bytes.saturating_sub(self.bytes);
        // A byte of input seldom decodes to more than eight.
        let keep = input.len().checked_sub((room / 8).min(STEP_BYTES));
        let done = if program.ops.is_empty() {
            max_rows
        } else {
            self.run(program, input, max_rows, keep, room / 2)?
        };
        self.rows += done;
        self.check()?;
        Ok(done)
    }

    fn run(
        &mut self,
        program: &Program,
        input: &mut &[u8],
        max_rows: usize,
        keep: Option<usize>,
        room: usize,
    ) -> Result<usize> {
        let (done, rest) = with_varint_ops!(varints => {
            let mut interpreter = Interpreter { varints, tree: &self.tree, zero_byte_items: 0, allowance: room as u64 };
            interpreter.records(&program.ops, &mut self.columns, input, max_rows, keep)
        })?;
        *input = rest;
        Ok(done)
    }

    /// Checks that `input` decodes as exactly `rows` records. It discards the rows that it held.
    pub(crate) fn validate(
        &mut self,
        program: &Program,
        mut input: &[u8],
        mut rows: usize,
    ) -> Result<()> {
        let max_size = BatchSize {
            rows: usize::MAX,
            bytes: 8 * STEP_BYTES,
        };
        while rows > 0 {
            self.clear();
            self.reserved_rows = rows;
            rows -= self.append(program, &mut input, rows, max_size)?;
        }
        check_used_up(input)
    }

    /// Sizes the buffers by extrapolating from the rows so far, to at most 64 times as many.
    fn reserve(&mut self, max_size: BatchSize) {
        let within_bytes = max_size
            .bytes
            .checked_div(self.bytes / self.rows)
            .unwrap_or(usize::MAX);
        self.reserved_rows = max_size
            .rows
            .min(within_bytes)
            .min(self.rows.saturating_mul(64))
            .max(self.rows + 1);
        self.columns
            .iter_mut()
            .for_each(|column| column.reserve(self.rows, self.reserved_rows));
    }

    fn check(&mut self) -> Result<()> {
        self.bytes = 0;
        for (index, (column, node)) in self.columns.iter_mut().zip(&self.tree.nodes).enumerate() {
            self.bytes += column
                .check(node.buffer_kind)
                .map_err(|cause| self.tree.name_column(cause, index))?;
        }
        Ok(())
    }

    /// Returns the rows so far, and starts a new batch.
    pub(crate) fn finish(&mut self) -> Result<RecordBatch> {
        let mut finisher = ArrayFinisher {
            tree: &self.tree,
            columns: &mut self.columns,
        };
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let batch = finisher.children(ROOT, self.rows).and_then(|arrays| {
            RecordBatch::try_new_with_options(Arc::clone(&self.tree.decoded), arrays, &options)
        });
        self.clear();
        let batch = batch.map_err(|cause| match cause {
            ArrowError::ExternalError(_) => cause.into(),
            _ => Error::wrap(ErrorKind::Corrupt, cause),
        })?;
        match Arc::ptr_eq(&self.tree.decoded, &self.tree.schema) {
            true => Ok(batch),
            false => to_schema(&batch, &self.tree.schema),
        }
    }
}

/// Fails if bytes remain after the last record of a block or message.
pub(crate) fn check_used_up(input: &[u8]) -> Result<()> {
    match input.len() {
        0 => Ok(()),
        1 => Err(error!(Corrupt, "1 byte is left over after the last record")),
        left => Err(error!(
            Corrupt,
            "{left} bytes are left over after the last record"
        )),
    }
}
