//! Gathers records into a batch.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};

use super::arrays::Finisher;
use super::column::Column;
use super::layout::{Layout, ROOT};
use super::machine::Machine;
use super::program::Program;
use crate::error::{Error, ErrorKind, Result, error};
use crate::kernel::varint::with_varint_ops;

/// The most input that is decoded between two checks, so that strings are checked while in cache.
const STEP_BYTES: usize = 128 << 10;

/// The rows by which the buffers are first sized, unless fewer are already large.
const FIRST_SAMPLE: usize = 16;

/// After an error it must be [cleared](Self::clear).
pub(crate) struct Builder {
    layout: Arc<Layout>,
    columns: Vec<Column>,
    rows: usize,
    /// The rows that the buffers were sized for.
    planned: usize,
    /// As of the last check.
    bytes: usize,
}

/// How large the batch at hand should become.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub(crate) rows: usize,
    pub(crate) bytes: usize,
}

impl Builder {
    pub(crate) fn new(layout: Arc<Layout>) -> Self {
        let columns = (0..layout.slots.len()).map(Column::new).collect();
        let mut builder = Self {
            layout,
            columns,
            rows: 0,
            planned: 0,
            bytes: 0,
        };
        builder.clear();
        builder
    }

    pub(crate) fn clear(&mut self) {
        for (column, slot) in self.columns.iter_mut().zip(&self.layout.slots) {
            column.reset(slot.form);
        }
        (self.rows, self.planned, self.bytes) = (0, FIRST_SAMPLE, 0);
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn has_reached(&self, goal: Goal) -> bool {
        self.rows >= goal.rows || (self.rows > 0 && self.bytes >= goal.bytes - goal.bytes / 16)
    }

    /// Decodes and checks from 1 to `most` records from the front of `input`, and says how many.
    /// The goal has not been reached.
    pub(crate) fn append(
        &mut self,
        program: &Program,
        input: &mut &[u8],
        most: usize,
        goal: Goal,
    ) -> Result<usize> {
        if self.rows >= self.planned || (self.planned == FIRST_SAMPLE && self.bytes > STEP_BYTES) {
            self.plan(goal);
        }
        let most = most
            .min(goal.rows - self.rows)
            .min(self.planned - self.rows);
        let room = goal.bytes.saturating_sub(self.bytes);
        // A byte of input seldom gives more than eight.
        let keep = input.len().checked_sub((room / 8).min(STEP_BYTES));
        let done = match program.ops.is_empty() {
            true => most,
            false => self.run(program, input, most, keep, room / 2)?,
        };
        self.rows += done;
        self.check()?;
        Ok(done)
    }

    fn run(
        &mut self,
        program: &Program,
        input: &mut &[u8],
        most: usize,
        keep: Option<usize>,
        room: usize,
    ) -> Result<usize> {
        let (done, rest) = with_varint_ops!(varints => {
            let mut machine = Machine { varints, layout: &self.layout, conjured: 0, allowance: room as u64 };
            machine.records(&program.ops, &mut self.columns, input, most, keep)
        })?;
        *input = rest;
        Ok(done)
    }

    /// Fails as decoding `input` as just `rows` records would, and keeps none of them.
    pub(crate) fn vet(
        &mut self,
        program: &Program,
        mut input: &[u8],
        mut rows: usize,
    ) -> Result<()> {
        let goal = Goal {
            rows: usize::MAX,
            bytes: 8 * STEP_BYTES,
        };
        while rows > 0 {
            self.clear();
            self.planned = rows;
            rows -= self.append(program, &mut input, rows, goal)?;
        }
        check_used_up(input)
    }

    /// Sizes the buffers by the rows so far, for as many more as those are a fair sample of.
    fn plan(&mut self, goal: Goal) {
        let within_bytes = goal
            .bytes
            .checked_div(self.bytes / self.rows)
            .unwrap_or(usize::MAX);
        self.planned = goal
            .rows
            .min(within_bytes)
            .min(self.rows.saturating_mul(64))
            .max(self.rows + 1);
        self.columns
            .iter_mut()
            .for_each(|column| column.reserve(self.rows, self.planned));
    }

    fn check(&mut self) -> Result<()> {
        self.bytes = 0;
        for (index, (column, slot)) in self.columns.iter_mut().zip(&self.layout.slots).enumerate() {
            column
                .check(slot.form)
                .map_err(|it| self.layout.blame(it, index))?;
            self.bytes += column.bytes();
        }
        Ok(())
    }

    /// Gives the rows so far, and starts again.
    pub(crate) fn finish(&mut self) -> Result<RecordBatch> {
        self.check()?;
        let mut finisher = Finisher {
            layout: &self.layout,
            columns: &mut self.columns,
        };
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let batch = finisher.children(ROOT, self.rows).and_then(|arrays| {
            RecordBatch::try_new_with_options(Arc::clone(&self.layout.schema), arrays, &options)
        });
        self.clear();
        batch.map_err(|cause| Error::wrap(ErrorKind::Corrupt, cause))
    }
}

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
