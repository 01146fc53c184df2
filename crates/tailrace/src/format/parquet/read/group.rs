//! Decodes one row group, a batch a step, with its columns side by side.
//!
//! In each step the leaves decode up to the same number of rows, though one whose rows are larger
//! than expected stops early. The batch takes as many rows as all have and its size allows, and
//! the rest waits for the next step.

use std::ops::Range;

use arrow_array::{RecordBatch, RecordBatchOptions};
use bytes::Bytes;

use super::column::Column;
use super::convert::invalid;
use super::nest;
use super::plan::Plan;
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::codec::workers::{Alone, Workers};
use crate::error::Result;

/// A step goes on until its batches take this many bytes, and shares out no less work.
const STEP_BYTES: usize = 256 << 10;
/// What an array takes besides its buffers.
const ARRAY_BYTES: usize = 256;

pub(super) struct GroupReader {
    plan: std::sync::Arc<Plan>,
    columns: Vec<Column>,
    /// For each range being fetched, the column that asked for it.
    askers: Vec<usize>,
    rows_left: u64,
    /// Whether the last row to read is the row group's last.
    reads_to_end: bool,
    bytes_in_row: f64,
    /// The rows that a batch of average rows holds, and those to decode for the next.
    usual_rows: usize,
    next_rows: usize,
}

impl GroupReader {
    pub(super) fn new(
        plan: std::sync::Arc<Plan>,
        mut columns: Vec<Column>,
        rows: u64,
        reads_to_end: bool,
    ) -> Self {
        let bytes_in_row: f64 = columns.iter().map(|column| column.bytes_in_row).sum();
        // The margin keeps most batches from having to be cut.
        let usual_rows =
            ((plan.batch_bytes as f64 * 0.9 / bytes_in_row) as usize).clamp(1, plan.batch_rows);
        let batch_bytes = bytes_in_row * rows.min(usual_rows as u64) as f64;
        for column in columns
            .iter_mut()
            .filter(|column| column.bytes_in_row > bytes_in_row * 0.6)
        {
            column.pages.ahead = (batch_bytes as usize).min(8 << 20);
        }
        let askers = Vec::new();
        Self {
            plan,
            columns,
            askers,
            rows_left: rows,
            reads_to_end,
            bytes_in_row,
            usual_rows,
            next_rows: usual_rows,
        }
    }

    /// The next step, which starts by fetching if `fetches`.
    pub(super) fn into_rest(mut self, fetches: bool) -> Rest {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        self.askers.clear();
        for (number, column) in self.columns.iter_mut().enumerate().filter(|_| fetches) {
            column.pages.request(&mut ranges);
            self.askers.resize(ranges.len(), number);
        }
        let held = self.columns.iter().map(Column::held).sum();
        let fetched: u64 = ranges.iter().map(|range| range.end - range.start).sum();
        let memory = (fetched as usize).saturating_add(held + self.expected_bytes());
        Rest {
            unit: Unit {
                ranges,
                memory,
                work: Box::new(move |bytes, workers| self.step(bytes, workers)),
            },
            held,
        }
    }

    fn wanted_rows(&self) -> usize {
        self.rows_left.min(self.next_rows as u64) as usize
    }

    fn expected_bytes(&self) -> usize {
        ((self.wanted_rows() as f64 * self.bytes_in_row) as usize).min(self.plan.batch_bytes)
    }

    fn step(mut self, fetched: Vec<Bytes>, workers: &dyn Workers) -> Result<Decoded> {
        self.askers
            .iter()
            .zip(fetched)
            .for_each(|(asker, bytes)| self.columns[*asker].pages.supply(bytes));
        let mut decoded = Decoded::default();
        let mut is_starved = false;
        while self.rows_left > 0 && decoded.memory < STEP_BYTES && !is_starved {
            let workers = if self.expected_bytes() < STEP_BYTES {
                &Alone
            } else {
                workers
            };
            is_starved = !self.fill(workers)?;
            if !is_starved {
                let (rows, bytes) = self.measure();
                decoded.batches.push(self.take(rows, workers)?);
                decoded.memory += bytes + ARRAY_BYTES * (1 + self.columns.len());
            }
        }
        if self.rows_left > 0 {
            decoded.rest = Some(self.into_rest(is_starved));
        } else if self.reads_to_end {
            self.columns.iter().try_for_each(Column::finish)?;
        }
        Ok(decoded)
    }

    /// Decodes the next rows. Gives `false` if more has to be fetched first.
    fn fill(&mut self, workers: &dyn Workers) -> Result<bool> {
        let rows = self.wanted_rows();
        let allowance = 2.0 * self.plan.batch_bytes as f64 / self.bytes_in_row;
        let mut columns: Vec<_> = self.columns.iter_mut().collect();
        // With the largest first, the threads end together.
        columns.sort_by(|a, b| b.bytes_in_row.total_cmp(&a.bytes_in_row));
        let filled = workers.map(columns, |column| {
            let bytes = (allowance * column.bytes_in_row).ceil() as usize;
            column
                .fill(rows, bytes, workers)
                .map_err(|cause| column.blame(cause))
        })?;
        Ok(!filled.contains(&false))
    }

    /// The rows of the next batch, and the bytes that they take.
    fn measure(&self) -> (usize, usize) {
        let mut rows = self
            .columns
            .iter()
            .map(Column::countable_rows)
            .fold(self.wanted_rows(), usize::min);
        let total = |bytes: &dyn Fn(&Column) -> usize| {
            self.columns
                .iter()
                .map(bytes)
                .fold(0, usize::saturating_add)
        };
        let most = total(&Column::max_bytes);
        if most <= self.plan.batch_bytes {
            return (rows, most);
        }
        loop {
            let bytes = total(&|column| column.bytes(rows));
            if bytes <= self.plan.batch_bytes || rows == 1 {
                return (rows, bytes);
            }
            let share = (self.plan.batch_bytes as f64 / bytes as f64).min(0.9);
            rows = ((rows as f64 * share) as usize).max(1);
        }
    }

    fn take(&mut self, rows: usize, workers: &dyn Workers) -> Result<RecordBatch> {
        let mut rest = &mut self.columns[..];
        let fields = self.plan.nodes.iter().map(|node| {
            let mut leaves = 0;
            node.each_leaf(&mut |_| leaves += 1);
            (node, rest.split_off_mut(..leaves).unwrap_or_default())
        });
        let arrays = workers.map(fields.collect::<Vec<_>>(), |(node, columns)| {
            nest::take(node, columns, rows)
        })?;
        self.rows_left -= rows as u64;
        self.next_rows = self.usual_rows.min(rows.saturating_mul(2));
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.plan.schema.clone(), arrays, &options)
            .map_err(invalid)
    }
}
