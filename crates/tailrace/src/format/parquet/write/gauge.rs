//! Measures rows as a row group stores them, which for dictionaries and runs is not as Arrow does.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;

use super::keyed::Admission;
use super::nested::{leaf_array, weight};
use super::plan::Plan;
use super::schema::{Leaf, Step};
use crate::array::size::array_bytes;

/// The bytes that some rows add to a row group.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) total: usize,
    /// The part of that in columns with dictionaries or runs.
    encoded: usize,
}

/// Follows one row group.
pub(super) struct Gauge {
    /// The top-level columns with neither dictionaries nor runs, and the others.
    plain_columns: Vec<usize>,
    encoded_columns: Vec<usize>,
    /// The leaves of the others.
    leaves: Vec<EncodedLeaf>,
}

struct EncodedLeaf {
    index: usize,
    admission: Admission,
    /// The group's first dictionary, where only the values that rows use are stored.
    unused: Option<Unused>,
}

/// The values of a dictionary that no row has paid for yet. Each key may bring in another.
#[derive(Clone, Copy)]
struct Unused {
    bytes: usize,
    bytes_a_value: usize,
}

impl Gauge {
    pub(super) fn new(plan: &Plan) -> Self {
        let leaves = || plan.columns.iter().map(|column| &column.leaf);
        let mut is_encoded = vec![false; leaves().next_back().map_or(0, |leaf| leaf.column + 1)];
        for leaf in leaves() {
            is_encoded[leaf.column] |= leaf.keys.is_some() || leaf.steps.contains(&Step::Expand);
        }
        let (encoded_columns, plain_columns) =
            (0..is_encoded.len()).partition(|column| is_encoded[*column]);
        let encoded = leaves()
            .enumerate()
            .filter(|(_, leaf)| is_encoded[leaf.column]);
        let leaves = encoded.map(|(index, _)| EncodedLeaf {
            index,
            admission: Admission::default(),
            unused: None,
        });
        Self {
            plain_columns,
            encoded_columns,
            leaves: leaves.collect(),
        }
    }

    /// The bytes that the batch's dictionaries add to the group, unless one of them cannot join it.
    /// The first ones add nothing, since the next group would have to repeat them.
    pub(super) fn admit(&mut self, plan: &Plan, batch: &RecordBatch) -> Option<usize> {
        let admit = |state: &mut EncodedLeaf| {
            let leaf = &plan.columns[state.index].leaf;
            let Some(keys) = leaf.keys else {
                return Some(0);
            };
            let array = leaf_array(batch.column(leaf.column), &leaf.steps);
            if plan.options.drop_unused_values && state.unused.is_none() {
                let values = array.as_any_dictionary().values();
                let bytes = array_bytes(values, 0..values.len());
                state.unused = Some(Unused {
                    bytes,
                    bytes_a_value: bytes.div_ceil(values.len().max(1)),
                });
            }
            state.admission.admit(array, keys, leaf.storage)
        };
        self.leaves.iter_mut().map(admit).sum()
    }

    pub(super) fn size(&self, plan: &Plan, batch: &RecordBatch, rows: Range<usize>) -> Size {
        let of_leaf = |state: &EncodedLeaf| {
            let (stored, brought_in) = state.bytes(plan, batch, rows.clone());
            stored.saturating_add(brought_in)
        };
        let encoded = self
            .leaves
            .iter()
            .map(of_leaf)
            .fold(0, usize::saturating_add);
        Size {
            total: arrow_bytes(batch, &self.plain_columns, rows).saturating_add(encoded),
            encoded,
        }
    }

    /// Takes the leading `rows`, of `size`, into the group. Gives the bytes that they take in Arrow.
    pub(super) fn take(
        &mut self,
        plan: &Plan,
        batch: &RecordBatch,
        rows: usize,
        size: Size,
    ) -> usize {
        for state in &mut self.leaves {
            if let Some(unused) = state.unused {
                let bytes = unused.bytes - state.bytes(plan, batch, 0..rows).1;
                state.unused = Some(Unused { bytes, ..unused });
            }
        }
        size.total - size.encoded + arrow_bytes(batch, &self.encoded_columns, 0..rows)
    }
}

impl EncodedLeaf {
    /// The bytes of the keys or expanded values in `rows`, and of the unused values they bring in.
    fn bytes(&self, plan: &Plan, batch: &RecordBatch, rows: Range<usize>) -> (usize, usize) {
        let leaf = &plan.columns[self.index].leaf;
        let width = width(leaf);
        let stored = weight(batch.column(leaf.column), &leaf.steps, rows, width);
        let brought_in = |it: Unused| {
            (stored / width)
                .saturating_mul(it.bytes_a_value)
                .min(it.bytes)
        };
        (stored, self.unused.map_or(0, brought_in))
    }
}

/// The bytes of a key, or else of a value beside its contents.
fn width(leaf: &Leaf) -> usize {
    match leaf.keys {
        Some(keys) => keys.capacity.ilog2().div_ceil(8) as usize,
        None => leaf.storage.physical.width(),
    }
}

fn arrow_bytes(batch: &RecordBatch, columns: &[usize], rows: Range<usize>) -> usize {
    let bytes = |column: &usize| array_bytes(batch.column(*column), rows.clone());
    columns.iter().map(bytes).sum()
}
