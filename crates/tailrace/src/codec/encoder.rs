//! The contract between a format's encoder and the write driver.
//!
//! An [`Encoder`] cuts the rows into groups: a row group, or a run of blocks or messages. Each
//! group has a [`GroupEncoder`], and the driver runs these side by side. A [`FileEncoder`] then
//! takes the finished groups in order. A group does not know which file it will join.

use std::any::Any;

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::spool::Spool;
use super::workers::Workers;
use crate::error::Result;
use crate::info::ColumnInfo;

/// Every [torn ending](FileEncoder::torn_ending) ends in this, so that a follower can tell it from
/// a message whose rest is yet to come.
pub(crate) const TORN_SIGNATURE: &[u8] = b"\xc1\x7f tailrace: aborted \xf5\x00\x9e";

/// Decides, by the options and the data alone, where groups and jobs end.
pub(crate) trait Encoder: Send {
    /// Starts a group. The driver calls it before the first [`cut`](Self::cut) of each, and may end
    /// a group sooner than `cut` says.
    fn open_group(&mut self) -> Box<dyn GroupEncoder>;

    /// Takes leading rows of `batch` into the open group; the driver offers the rest again.
    /// `batch` has rows, and [conforms](crate::schema::check) to the schema. A group's bytes before
    /// compression stay near or below `EncodeRequest::max_group_bytes`.
    fn cut(&mut self, batch: &RecordBatch) -> Cut;

    /// The bytes by which the rows of the latest cut grow when their dictionaries or runs are
    /// expanded. The driver applies back-pressure by this, since the budget sees only the small input.
    fn growth(&self) -> usize {
        0
    }

    /// The most rows to offer to [`cut`](Self::cut) at once. Slicing a batch counts the nulls of what is
    /// left, which is slow if a huge one is cut into many groups.
    fn max_batch_rows(&self) -> usize {
        usize::MAX
    }

    /// Whether its own options ask that every dictionary keep the values that no row uses.
    fn keeps_unused_values(&self) -> bool {
        false
    }

    /// Makes the [`FileEncoder`] of each file.
    fn files(&self) -> FileEncoders;

    /// Whether the bytes written are the same wherever groups end, so that `flush` may end one.
    fn groups_are_invisible(&self) -> bool;
}

pub(crate) type FileEncoders = Box<dyn FnMut() -> Box<dyn FileEncoder> + Send>;

pub(crate) struct Cut {
    /// How many rows were taken. It may be 0 only if rows are waiting and `then` is not `Wait`, or
    /// if the group has rows and `then` is `EndGroup`.
    pub(crate) rows: usize,
    pub(crate) then: Then,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Then {
    /// The rows taken so far are too few to be worth a job. They stay in memory even when the
    /// budget is full, so let no more than about a megabyte wait.
    Wait,
    /// Give the waiting rows to [`GroupEncoder::encode`] as one job.
    Encode,
    /// Do that, and finish the group.
    EndGroup,
}

/// Encodes one group. Its calls come one after another, on any thread.
pub(crate) trait GroupEncoder: Send {
    /// Encodes the rows of one job. There is at least one.
    fn encode(&mut self, batches: &[RecordBatch], workers: &dyn Workers) -> Result<()>;

    /// The bytes held outside [`spools`](Self::spools), such as dictionaries and open pages.
    fn working_memory(&self) -> usize;

    /// The finished bytes, which the driver may move to a temporary file between calls.
    fn spools(&mut self) -> Vec<&mut Spool>;

    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<Group>;
}

/// A finished group.
pub(crate) struct Group {
    /// About how much it adds to a file, which decides where files roll.
    pub(crate) bytes: u64,
    /// The memory that `content` holds.
    pub(crate) memory: usize,
    /// For the same format's [`FileEncoder::add`].
    pub(crate) content: Box<dyn Any + Send>,
}

impl Group {
    pub(crate) fn into_content<T: Any>(self) -> T {
        *self
            .content
            .downcast()
            .expect("a group goes to a file of its own format")
    }
}

/// Lays out one file. Its calls come one after another, on any thread. Every byte that it puts in
/// `out` is written, in order, so it can count offsets itself.
pub(crate) trait FileEncoder: Send {
    /// What comes before the first group.
    fn start(&mut self, out: &mut Spool) -> Result<()>;

    fn add(&mut self, group: Group, out: &mut Spool, workers: &dyn Workers) -> Result<()>;

    /// About how many bytes [`finish`](Self::finish) would write now.
    fn ending_bytes(&self) -> u64;

    /// Writes the footer or end marker, and gives the columns' statistics if the format has them.
    fn finish(self: Box<Self>, out: &mut Spool, workers: &dyn Workers) -> Result<Vec<ColumnInfo>>;

    /// The start of a message or block that never completes. After a failure it is appended to an
    /// output that was written in place, so that readers see a truncated file and not a shorter one.
    /// It is empty for a format whose missing footer already shows that.
    fn torn_ending(&self) -> Bytes;
}
