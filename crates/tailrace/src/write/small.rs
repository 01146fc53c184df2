//! Holds a writer's tasks back while its output is small, so that one thread can do all of the work.

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};

use crate::array::size::repeated_bytes;
use crate::array::types::children;
use crate::compress::{Codec, Compression};
use crate::io::destination::{Destination, Storage};
use crate::options::WriteOptions;
use crate::runtime::HeldTasks;

/// About this much takes as long to encode as it takes to hand a file from thread to thread.
const MAX_BYTES: usize = 128 << 10;
/// Codecs recurse along a schema, and the caller's stack may be small.
const MAX_DEPTH: usize = 8;

pub(super) struct SmallOutput {
    /// `None` once the tasks run.
    tasks: Option<HeldTasks>,
    bytes: usize,
}

impl SmallOutput {
    /// Only a single local file qualifies, and only if none of the caller's code has to be run.
    pub(super) fn new(destination: &Destination, schema: &Schema, options: &WriteOptions) -> Self {
        let mut types = schema.fields().iter().map(|field| field.data_type());
        let qualifies = destination.backend.storage() == Storage::FileSystem
            && !(destination.is_directory(options) || options.live || options.has_listener())
            && options.compression.is_none_or(is_fast)
            && types.all(|it| is_within(it, MAX_DEPTH));
        Self {
            tasks: qualifies.then(HeldTasks::new),
            bytes: 0,
        }
    }

    pub(super) fn tasks(&self) -> Option<&HeldTasks> {
        self.tasks.as_ref()
    }

    /// Counts a batch of `bytes`. Nulls and repeated values take few bytes, but they do take time.
    pub(super) fn add(&mut self, batch: &RecordBatch, bytes: usize) {
        if self.tasks.is_none() {
            return;
        }
        let rows = batch.num_rows();
        let columns = batch.columns().iter();
        let expanded = columns.map(|column| repeated_bytes(column, 0..rows).max(rows));
        self.bytes = expanded.fold(self.bytes.saturating_add(bytes), usize::saturating_add);
        if self.bytes > MAX_BYTES {
            self.release();
        }
    }

    /// Gives the tasks to their pools.
    pub(super) fn release(&mut self) {
        self.take().iter().for_each(HeldTasks::release);
    }

    /// The tasks, if they are still held. It is for the caller to run them.
    pub(super) fn take(&mut self) -> Option<HeldTasks> {
        self.tasks.take()
    }
}

fn is_within(data_type: &DataType, depth: usize) -> bool {
    let mut children = children(data_type).into_iter();
    children.all(|child| depth > 0 && is_within(child.data_type(), depth - 1))
}

fn is_fast(compression: Compression) -> bool {
    match compression.codec() {
        Codec::None | Codec::Snappy | Codec::Lz4 => true,
        Codec::Zstd => compression.level().is_none_or(|level| level <= 3),
        _ => false,
    }
}
