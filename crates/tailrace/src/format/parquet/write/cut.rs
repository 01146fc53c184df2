//! Decides where row groups and jobs end.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::file::FileWriter;
use super::gauge::Gauge;
use super::group::RowGroupEncoder;
use super::plan::Plan;
use crate::array::size::{ARRAY_OVERHEAD, leading_within};
use crate::codec::encoder::{Cut, Encoder, FileEncoders, GroupEncoder, Then};

/// Fewer bytes than this wait for more.
const SMALLEST_JOB: usize = 1 << 20;
/// A job's pages cannot be spilled until it ends, so a huge batch becomes several.
const LARGEST_JOB: usize = 16 << 20;
/// What a wide table's jobs may have for each column, so that their pages are still whole.
const JOB_BYTES_A_COLUMN: usize = 256 << 10;

pub(super) struct Cutter {
    plan: Arc<Plan>,
    rows: usize,
    bytes: usize,
    waiting: usize,
    growth: usize,
    gauge: Gauge,
}

impl Cutter {
    pub(super) fn new(plan: Arc<Plan>) -> Self {
        Self {
            rows: 0,
            bytes: 0,
            waiting: 0,
            growth: 0,
            gauge: Gauge::new(&plan),
            plan,
        }
    }
}

impl Encoder for Cutter {
    fn open_group(&mut self) -> Box<dyn GroupEncoder> {
        *self = Self::new(Arc::clone(&self.plan));
        Box::new(RowGroupEncoder::new(Arc::clone(&self.plan)))
    }

    fn cut(&mut self, batch: &RecordBatch) -> Cut {
        self.growth = 0;
        let Some(dictionary_bytes) = self.gauge.admit(&self.plan, batch) else {
            return Cut {
                rows: 0,
                then: Then::EndGroup,
            };
        };
        self.bytes += dictionary_bytes;
        let options = &self.plan.options;
        let group_room = self.plan.group_bytes.saturating_sub(self.bytes);
        let job_room = LARGEST_JOB.max(self.plan.columns.len() * JOB_BYTES_A_COLUMN);
        let room = group_room.min(job_room);
        let offered = batch.num_rows().min(options.row_group_rows - self.rows);
        let size = |rows| self.gauge.size(&self.plan, batch, rows);
        // Measuring all of a huge batch at each cut would take quadratic time.
        let whole = (offered <= 1 << 16)
            .then(|| size(0..offered))
            .filter(|size| size.total <= room);
        let mut rows = match whole {
            Some(_) => offered,
            None => leading_within(offered, room, |rows| size(rows).total),
        };
        let is_out_of_room = rows < offered && room == group_room;
        if rows < offered && !is_out_of_room && rows > options.page_rows {
            rows -= rows % options.page_rows;
        }
        if self.rows == 0 || !is_out_of_room {
            rows = rows.max(1);
        }
        let size = whole.unwrap_or_else(|| size(0..rows));
        let in_arrow = self.gauge.take(&self.plan, batch, rows, size);
        // A row of more than this fails when it is encoded.
        let bytes = size.total.min(usize::MAX >> 2);
        self.growth = bytes.saturating_sub(in_arrow);
        self.rows += rows;
        self.bytes += bytes;
        self.waiting +=
            bytes.max(in_arrow) + dictionary_bytes + ARRAY_OVERHEAD * (1 + self.plan.columns.len());
        let then = if is_out_of_room || self.rows == options.row_group_rows {
            Then::EndGroup
        } else if self.waiting >= SMALLEST_JOB {
            self.waiting = 0;
            Then::Encode
        } else {
            Then::Wait
        };
        Cut { rows, then }
    }

    fn growth(&self) -> usize {
        self.growth
    }

    fn files(&self) -> FileEncoders {
        let plan = Arc::clone(&self.plan);
        Box::new(move || Box::new(FileWriter::new(Arc::clone(&plan))))
    }

    fn groups_are_invisible(&self) -> bool {
        false
    }
}
