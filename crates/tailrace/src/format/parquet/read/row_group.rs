//! Decodes one row group into batches, with its columns in parallel.
//!
//! For each batch, every column decodes up to the same number of rows, though one whose rows are
//! larger than expected stops early. The batch takes as many rows as all columns have and its size
//! allows. The rest stay buffered for the next batch.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use bytes::Bytes;

use super::array::nested::take_field;
use super::column::ColumnReader;
use super::plan::ReadPlan;
use crate::array::size::ARRAY_OVERHEAD;
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::codec::workers::{CurrentThread, Workers};
use crate::error::Result;
use crate::format::parquet::encoding::convert::invalid_array;

/// A step decodes until its batches take this many bytes. Smaller batches are decoded on one
/// thread.
const STEP_BYTES: usize = 256 << 10;

pub(super) struct RowGroupReader {
    plan: Arc<ReadPlan>,
    columns: Vec<ColumnReader>,
    /// For each range being fetched, the column that asked for it.
    requesters: Vec<usize>,
    rows_left: u64,
    /// Whether the last row to read is the row group's last.
    reads_to_end: bool,
    bytes_per_row: f64,
    /// How many rows of average size fit a batch.
    usual_rows: usize,
    /// How many rows to decode for the next batch.
    next_rows: usize,
}

impl RowGroupReader {
    pub(super) fn new(
        plan: Arc<ReadPlan>,
        mut columns: Vec<ColumnReader>,
        rows: u64,
        reads_to_end: bool,
    ) -> Self {
        let bytes_per_row: f64 = columns.iter().map(|column| column.bytes_per_row).sum();
        // The margin keeps most batches from having to be cut.
        let usual_rows =
            ((plan.batch_bytes as f64 * 0.9 / bytes_per_row) as usize).clamp(1, plan.batch_rows);
        let batch_bytes = bytes_per_row * rows.min(usual_rows as u64) as f64;
        // A column that is most of the work decompresses several pages in parallel.
        for column in columns
            .iter_mut()
            .filter(|column| column.bytes_per_row > bytes_per_row * 0.6)
        {
            column.pages.ahead = (batch_bytes as usize).min(8 << 20);
        }

        Self {
            plan,
            columns,
            requesters: Vec::new(),
            rows_left: rows,
            reads_to_end,
            bytes_per_row,
            usual_rows,
            next_rows: usual_rows,
        }
    }

    /// The next step. If `fetches`, it starts by fetching the bytes that the columns need.
    pub(super) fn into_rest(mut self, fetches: bool) -> Rest {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        self.requesters.clear();
        for (index, column) in self.columns.iter_mut().enumerate().filter(|_| fetches) {
            column.pages.request(&mut ranges);
            self.requesters.resize(ranges.len(), index);
        }
        let held = self.columns.iter().map(ColumnReader::held).sum();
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
        ((self.wanted_rows() as f64 * self.bytes_per_row) as usize).min(self.plan.batch_bytes)
    }

    fn step(mut self, fetched: Vec<Bytes>, workers: &dyn Workers) -> Result<Decoded> {
        self.requesters
            .iter()
            .zip(fetched)
            .for_each(|(requester, bytes)| self.columns[*requester].pages.supply(bytes));
        let mut decoded = Decoded::default();
        let mut needs_input = false;
        while self.rows_left > 0 && decoded.memory < STEP_BYTES && !needs_input {
            let workers = if self.expected_bytes() < STEP_BYTES {
                &CurrentThread
            } else {
                workers
            };
            needs_input = !self.fill(workers)?;
            if !needs_input {
                let (rows, bytes) = self.measure();
                decoded.batches.push(self.take(rows, workers)?);
                decoded.memory += bytes + ARRAY_OVERHEAD * (1 + self.columns.len());
            }
        }
        if self.rows_left > 0 {
            decoded.rest = Some(self.into_rest(needs_input));
        } else if self.reads_to_end {
            self.columns.iter().try_for_each(ColumnReader::finish)?;
        }
        Ok(decoded)
    }

    /// Decodes the next rows. Gives `false` if more has to be fetched first.
    fn fill(&mut self, workers: &dyn Workers) -> Result<bool> {
        let rows = self.wanted_rows();
        let allowance = 2.0 * self.plan.batch_bytes as f64 / self.bytes_per_row;
        let mut columns: Vec<_> = self.columns.iter_mut().collect();
        // Starting the largest first lets the threads finish together.
        columns.sort_by(|a, b| b.bytes_per_row.total_cmp(&a.bytes_per_row));
        let filled = workers.map(columns, |column| {
            let bytes = (allowance * column.bytes_per_row).ceil() as usize;
            column
                .fill(rows, bytes, workers)
                .map_err(|cause| column.locate_error(cause))
        })?;
        Ok(!filled.contains(&false))
    }

    /// The rows of the next batch, and the bytes that they take.
    fn measure(&self) -> (usize, usize) {
        let mut rows = self
            .columns
            .iter()
            .map(ColumnReader::max_batch_rows)
            .fold(self.wanted_rows(), usize::min);
        let total = |bytes: &dyn Fn(&ColumnReader) -> usize| {
            self.columns
                .iter()
                .map(bytes)
                .fold(0, usize::saturating_add)
        };
        let max_bytes = total(&ColumnReader::max_bytes);
        if max_bytes <= self.plan.batch_bytes {
            return (rows, max_bytes);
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
            node.for_each_leaf(&mut |_| leaves += 1);
            (node, rest.split_off_mut(..leaves).unwrap_or_default())
        });
        let arrays = workers.map(fields.collect::<Vec<_>>(), |(node, columns)| {
            take_field(node, columns, rows)
        })?;
        self.rows_left -= rows as u64;
        self.next_rows = self.usual_rows.min(rows.saturating_mul(2));
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.plan.schema.clone(), arrays, &options)
            .map_err(invalid_array)
    }
}
