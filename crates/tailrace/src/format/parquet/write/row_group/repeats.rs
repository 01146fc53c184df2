//! Finds long values that repeat in a row group. Its dictionary holds them once, and each further
//! row group would hold them again, so they make room for more rows.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;

use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::schema::from_arrow::PathStep;
use crate::format::parquet::write::dictionary::heuristics::SEEDS;
use crate::format::parquet::write::options::Encoding;
use crate::format::parquet::write::plan::WritePlan;
use crate::format::parquet::write::shred::nested::{ListLayout, estimate_size};
use crate::kernel::intern::hash_bytes;

/// With shorter values, a row group has enough rows as it is.
pub(super) const MIN_LONG_BYTES: usize = 512;
/// This work is serial, so it looks at one value in about this many bytes.
const STRIDE: usize = 8 << 10;
/// Of the values that seem to repeat, one in so many is hashed whole.
const CHECK_EVERY: usize = 8;

struct LeafRepeats {
    index: usize,
    /// The hash of each value, by that of a few of its bytes.
    seen: HashMap<u64, u64>,
    /// How many values have had the same few bytes as an earlier one.
    matches: usize,
    /// The bytes of the values in `seen`, or the most there can be once those few have misled.
    bytes: usize,
}

pub(super) struct LongRepeats(Vec<LeafRepeats>);

impl LongRepeats {
    pub(super) fn new(plan: &WritePlan) -> Self {
        let leaves = plan.columns.iter().enumerate().filter(|(_, column)| {
            column.leaf.column_type.physical == PhysicalType::ByteArray
                && matches!(column.encoding, Encoding::Auto | Encoding::Dictionary)
                && column.leaf.keys.is_none()
        });
        let leaves = leaves.map(|(index, _)| LeafRepeats {
            index,
            seen: HashMap::new(),
            matches: 0,
            bytes: 0,
        });
        Self(leaves.collect())
    }

    /// About how many bytes of the first `rows` rows repeat earlier values.
    pub(super) fn add(&mut self, plan: &WritePlan, batch: &RecordBatch, rows: usize) -> usize {
        let mut repeated = 0;
        self.0.retain_mut(|repeats| {
            let leaf = &plan.columns[repeats.index].leaf;
            if let Some((array, span)) = leaf_span(batch.column(leaf.column), &leaf.steps, 0..rows)
            {
                repeated += repeats.add(array, span);
            }
            repeats.bytes <= plan.options.dictionary_size
        });
        repeated
    }
}

impl LeafRepeats {
    fn add(&mut self, array: &dyn Array, Range { mut start, end }: Range<usize>) -> usize {
        let mut repeated = 0;
        while start < end {
            let value = value(array, start);
            let next = end.min(start + STRIDE.div_ceil(value.len().max(8)));
            if value.len() >= MIN_LONG_BYTES && array.is_valid(start) {
                let hash = [value.len() / 2, value.len() - 32]
                    .into_iter()
                    .fold(value.len() as u64, |hash, at| {
                        hash_bytes(&value[at..at + 32], [SEEDS[0], hash ^ SEEDS[1]])
                    });
                match self.seen.entry(hash) {
                    Entry::Vacant(entry) => {
                        entry.insert(hash_bytes(value, SEEDS));
                        self.bytes += value.len();
                    }
                    Entry::Occupied(entry) => {
                        // Padded records, or images with a plain background, differ only elsewhere.
                        if self.matches.is_multiple_of(CHECK_EVERY)
                            && *entry.get() != hash_bytes(value, SEEDS)
                        {
                            self.bytes = usize::MAX;
                            return 0;
                        }
                        self.matches += 1;
                        let all = estimate_size(array, &[], start..next, 0);
                        repeated += all.min(value.len() * (next - start));
                    }
                }
            }
            start = next;
        }
        repeated
    }
}

/// The array at the end of `steps` and the part of it that `rows` reach, if that is one range.
fn leaf_span<'a>(
    array: &'a dyn Array,
    steps: &[PathStep],
    rows: Range<usize>,
) -> Option<(&'a dyn Array, Range<usize>)> {
    steps
        .iter()
        .try_fold((array, rows), |(array, rows), step| match step {
            PathStep::Optional | PathStep::Required => Some((array, rows)),
            PathStep::Child(index) => Some((array.as_struct().column(*index).as_ref(), rows)),
            PathStep::Items => {
                let (lists, items) = ListLayout::of(array);
                Some((items, lists.span(rows)?))
            }
            PathStep::Expand => None,
        })
}

/// A string or binary. A value of another type is empty.
fn value(array: &dyn Array, index: usize) -> &[u8] {
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(index).as_bytes(),
        DataType::Binary => array.as_binary::<i32>().value(index),
        DataType::LargeUtf8 => array.as_string::<i64>().value(index).as_bytes(),
        DataType::LargeBinary => array.as_binary::<i64>().value(index),
        DataType::Utf8View => array.as_string_view().value(index).as_bytes(),
        DataType::BinaryView => array.as_binary_view().value(index),
        _ => &[],
    }
}
