//! Decides where row groups and jobs end.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::RowGroupEncoder;
use super::repeats::{LongRepeats, MIN_LONG_BYTES};
use super::sizer::RowGroupSizer;
use crate::array::size::{ARRAY_OVERHEAD, leading_within};
use crate::codec::encoder::{Cut, Encoder, FileEncoders, GroupEncoder, Then};
use crate::format::parquet::write::file::FileWriter;
use crate::format::parquet::write::plan::WritePlan;

/// Rows wait until they make a job of this size.
const MIN_JOB_BYTES: usize = 1 << 20;
/// A job's pages cannot be spilled until it ends, so a huge batch becomes several.
const MAX_JOB_BYTES: usize = 16 << 20;
/// A wide table's jobs may be larger, so that each column still gets whole pages.
const JOB_BYTES_PER_COLUMN: usize = 256 << 10;

pub(crate) struct RowGroupCutter {
    plan: Arc<WritePlan>,
    /// The rows and bytes of the open row group.
    rows: usize,
    bytes: usize,
    /// The bytes taken since the last job.
    pending_bytes: usize,
    /// How much larger the rows of the last cut get when their dictionaries and runs are expanded.
    growth: usize,
    sizer: RowGroupSizer,
    repeats: LongRepeats,
    /// The most `bytes`, which grows with the repeats.
    max_bytes: usize,
}

impl RowGroupCutter {
    pub(crate) fn new(plan: Arc<WritePlan>) -> Self {
        Self {
            rows: 0,
            bytes: 0,
            pending_bytes: 0,
            growth: 0,
            sizer: RowGroupSizer::new(&plan),
            repeats: LongRepeats::new(&plan),
            max_bytes: plan.max_group_bytes,
            plan,
        }
    }
}

impl Encoder for RowGroupCutter {
    fn open_group(&mut self) -> Box<dyn GroupEncoder> {
        *self = Self::new(Arc::clone(&self.plan));
        Box::new(RowGroupEncoder::new(Arc::clone(&self.plan)))
    }

    fn cut(&mut self, batch: &RecordBatch) -> Cut {
        self.growth = 0;
        let Some(dictionary_bytes) = self.sizer.admit(&self.plan, batch) else {
            return Cut {
                rows: 0,
                then: Then::EndGroup,
            };
        };
        self.bytes += dictionary_bytes;
        let options = &self.plan.options;
        let group_room = self.max_bytes.saturating_sub(self.bytes);
        let job_room = MAX_JOB_BYTES.max(self.plan.columns.len() * JOB_BYTES_PER_COLUMN);
        let room = group_room.min(job_room);
        let offered = batch.num_rows().min(options.row_group_rows - self.rows);
        let size = |rows| self.sizer.size(&self.plan, batch, rows);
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
        let in_arrow = self.sizer.take(&self.plan, batch, rows, size);
        // A row of more than this fails when it is encoded.
        let bytes = size.total.min(usize::MAX >> 2);
        self.growth = bytes.saturating_sub(in_arrow);
        self.rows += rows;
        self.bytes += bytes;
        if self.max_bytes < self.plan.max_bytes_with_repeats && bytes / MIN_LONG_BYTES >= rows {
            let repeated = self.repeats.add(&self.plan, batch, rows);
            self.max_bytes = (self.max_bytes + repeated).min(self.plan.max_bytes_with_repeats);
        }
        self.pending_bytes +=
            bytes.max(in_arrow) + dictionary_bytes + ARRAY_OVERHEAD * (1 + self.plan.columns.len());
        let then = if is_out_of_room || self.rows == options.row_group_rows {
            Then::EndGroup
        } else if self.pending_bytes >= MIN_JOB_BYTES {
            self.pending_bytes = 0;
            Then::Encode
        } else {
            Then::Wait
        };
        Cut { rows, then }
    }

    fn growth(&self) -> usize {
        self.growth
    }

    fn keeps_unused_values(&self) -> bool {
        self.plan.options.drop_unused_values == Some(false)
    }

    fn files(&self) -> FileEncoders {
        let plan = Arc::clone(&self.plan);
        Box::new(move || Box::new(FileWriter::new(Arc::clone(&plan))))
    }

    fn groups_are_invisible(&self) -> bool {
        false
    }
}
