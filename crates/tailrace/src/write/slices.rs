//! Keeps slices of large batches from holding those in memory behind the budget's back.

use std::collections::HashMap;

use arrow_array::{Array, RecordBatch};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use crate::array::copy::copy_batch;
use crate::array::size::batch_bytes;
use crate::error::Result;

/// A batch may keep this much alive beyond four times its own size.
const ALLOWANCE: usize = 256 << 10;
/// Rows wait for their job until there are about this many bytes of them, so larger slices never do.
const MAX_COPIED_SLICE: usize = 1 << 20;
/// A caller that has given this much of one batch, or an eighth, is going through all of it.
const MAX_COPIED_BYTES: usize = 2 << 20;

/// Follows the large batch that the latest slices came from.
#[derive(Default)]
pub(super) struct Slices {
    /// The address of its largest buffer.
    parent: usize,
    copied: usize,
    is_counted: bool,
}

impl Slices {
    /// Gives `batch` or a copy of it, and the bytes to count for it.
    pub(super) fn admit(
        &mut self,
        batch: RecordBatch,
        budget: usize,
    ) -> Result<(RecordBatch, usize)> {
        let bytes = batch_bytes(&batch);
        let allowed = bytes.saturating_mul(4).saturating_add(ALLOWANCE);
        let columns = batch.columns().iter();
        if columns
            .clone()
            .map(|column| column.get_buffer_memory_size())
            .sum::<usize>()
            <= allowed
        {
            return Ok((batch, bytes));
        }
        let mut allocations = HashMap::new();
        columns.for_each(|column| find_allocations(&column.to_data(), &mut allocations));
        let kept: usize = allocations.values().sum();
        if kept <= allowed {
            return Ok((batch, bytes));
        }
        let parent = allocations
            .into_iter()
            .max_by_key(|(address, size)| (*size, *address));
        let parent = parent.map_or(0, |(address, _)| address);
        if parent != self.parent {
            *self = Self {
                parent,
                ..Self::default()
            };
        }
        if bytes < MAX_COPIED_SLICE
            && self.copied < MAX_COPIED_BYTES.min(kept / 8)
            && !self.is_counted
        {
            self.copied += bytes;
            return Ok((
                copy_batch(&batch, &mut |dictionary| Ok(dictionary.values().clone()))?,
                bytes,
            ));
        }
        let is_counted = std::mem::replace(&mut self.is_counted, true);
        Ok((
            batch,
            if is_counted {
                bytes
            } else {
                bytes.max(kept.min(budget / 2))
            },
        ))
    }
}

/// Notes the address and size of each allocation. Batches share a dictionary's values on purpose.
fn find_allocations(data: &ArrayData, found: &mut HashMap<usize, usize>) {
    for buffer in data.buffers() {
        found.insert(buffer.data_ptr().addr().get(), buffer.capacity());
    }
    if !matches!(data.data_type(), DataType::Dictionary(..)) {
        data.child_data()
            .iter()
            .for_each(|child| find_allocations(child, found));
    }
}
