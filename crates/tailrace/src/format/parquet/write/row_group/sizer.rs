//! Measures rows as a row group stores them. For dictionaries and runs that differs from their size
//! in Arrow.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;

use crate::array::size::array_bytes;
use crate::format::parquet::schema::from_arrow::{ArrowLeaf, PathStep};
use crate::format::parquet::write::dictionary::arrow_keys::RowGroupDictionary;
use crate::format::parquet::write::plan::WritePlan;
use crate::format::parquet::write::shred::nested::{estimate_size, leaf_array};

/// The bytes that some rows add to a row group.
#[derive(Clone, Copy)]
pub(crate) struct StoredSize {
    pub(crate) total: usize,
    /// The part of that in columns with dictionaries or runs.
    encoded: usize,
}

/// Measures the rows of one row group.
pub(crate) struct RowGroupSizer {
    /// The top-level columns without dictionaries or runs.
    plain_columns: Vec<usize>,
    /// The other top-level columns.
    encoded_columns: Vec<usize>,
    /// The leaves of `encoded_columns`.
    leaves: Vec<LeafSizer>,
}

struct LeafSizer {
    index: usize,
    dictionary: RowGroupDictionary,
    /// Set if unused values are dropped, for the row group's first dictionary.
    unused: Option<UnusedValues>,
}

/// The values of a dictionary that are not counted yet. Each key is assumed to use one more.
#[derive(Clone, Copy)]
struct UnusedValues {
    bytes: usize,
    bytes_per_value: usize,
}

impl RowGroupSizer {
    pub(crate) fn new(plan: &WritePlan) -> Self {
        let leaves = || plan.columns.iter().map(|column| &column.leaf);
        let mut is_encoded = vec![false; leaves().next_back().map_or(0, |leaf| leaf.column + 1)];
        for leaf in leaves() {
            is_encoded[leaf.column] |=
                leaf.keys.is_some() || leaf.steps.contains(&PathStep::Expand);
        }
        let (encoded_columns, plain_columns) =
            (0..is_encoded.len()).partition(|column| is_encoded[*column]);
        let encoded = leaves()
            .enumerate()
            .filter(|(_, leaf)| is_encoded[leaf.column]);
        let leaves = encoded.map(|(index, _)| LeafSizer {
            index,
            dictionary: RowGroupDictionary::default(),
            unused: None,
        });
        Self {
            plain_columns,
            encoded_columns,
            leaves: leaves.collect(),
        }
    }

    /// The bytes that the batch's dictionaries add to the row group, or `None` if one of them needs
    /// a new row group. A row group's first dictionaries count as 0, since the next would only
    /// repeat them.
    pub(crate) fn admit(&mut self, plan: &WritePlan, batch: &RecordBatch) -> Option<usize> {
        let admit = |sizer: &mut LeafSizer| {
            let leaf = &plan.columns[sizer.index].leaf;
            let Some(keys) = leaf.keys else {
                return Some(0);
            };
            let array = leaf_array(batch.column(leaf.column), &leaf.steps);
            if plan.columns[sizer.index].drops_unused && sizer.unused.is_none() {
                let values = array.as_any_dictionary().values();
                let bytes = array_bytes(values, 0..values.len());
                sizer.unused = Some(UnusedValues {
                    bytes,
                    bytes_per_value: bytes.div_ceil(values.len().max(1)),
                });
            }
            sizer.dictionary.admit(array, keys, &leaf.column_type)
        };
        self.leaves.iter_mut().map(admit).sum()
    }

    pub(crate) fn size(
        &self,
        plan: &WritePlan,
        batch: &RecordBatch,
        rows: Range<usize>,
    ) -> StoredSize {
        let of_leaf = |sizer: &LeafSizer| {
            let stored = sizer.stored_bytes(plan, batch, rows.clone());
            stored.saturating_add(sizer.newly_used_bytes(plan, stored))
        };
        let encoded = self
            .leaves
            .iter()
            .map(of_leaf)
            .fold(0, usize::saturating_add);
        StoredSize {
            total: arrow_bytes(batch, &self.plain_columns, rows).saturating_add(encoded),
            encoded,
        }
    }

    /// Adds the first `rows` rows, of `size`, to the row group. Gives the bytes that they take in
    /// Arrow.
    pub(crate) fn take(
        &mut self,
        plan: &WritePlan,
        batch: &RecordBatch,
        rows: usize,
        size: StoredSize,
    ) -> usize {
        for sizer in &mut self.leaves {
            if let Some(unused) = sizer.unused {
                let stored = sizer.stored_bytes(plan, batch, 0..rows);
                let bytes = unused.bytes - sizer.newly_used_bytes(plan, stored);
                sizer.unused = Some(UnusedValues { bytes, ..unused });
            }
        }
        size.total - size.encoded + arrow_bytes(batch, &self.encoded_columns, 0..rows)
    }
}

impl LeafSizer {
    /// The bytes of the keys or expanded values in `rows`.
    fn stored_bytes(&self, plan: &WritePlan, batch: &RecordBatch, rows: Range<usize>) -> usize {
        let leaf = &plan.columns[self.index].leaf;
        estimate_size(batch.column(leaf.column), &leaf.steps, rows, width(leaf))
    }

    /// The bytes of the dictionary values that `key_bytes` of keys are assumed to use first.
    fn newly_used_bytes(&self, plan: &WritePlan, key_bytes: usize) -> usize {
        self.unused.map_or(0, |unused| {
            let keys = key_bytes / width(&plan.columns[self.index].leaf);
            keys.saturating_mul(unused.bytes_per_value)
                .min(unused.bytes)
        })
    }
}

/// The bytes of a key, or else of a value without the contents of a byte array.
fn width(leaf: &ArrowLeaf) -> usize {
    match leaf.keys {
        Some(keys) => keys.capacity.ilog2().div_ceil(8) as usize,
        None => leaf.column_type.physical.width(),
    }
}

fn arrow_bytes(batch: &RecordBatch, columns: &[usize], rows: Range<usize>) -> usize {
    let bytes = |column: &usize| array_bytes(batch.column(*column), rows.clone());
    columns.iter().map(bytes).sum()
}
