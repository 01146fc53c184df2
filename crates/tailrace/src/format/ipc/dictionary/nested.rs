//! Combines the dictionaries that are nested in another dictionary's values.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_schema::DataType;

use super::growable::GrowableArray;
use super::merge::DictionaryMerger;
use crate::error::Result;

/// How the dictionaries that one field has in several arrays become one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MergePolicy {
    /// Each is known to extend the one before it, so the latest stands for all.
    Latest,
    /// Merge by value. Unreferenced values are kept as long as the key type can index them.
    AllValues,
    /// Merge by value. Unreferenced values are dropped, unless the dictionary is ordered.
    UsedValues,
}

/// The values that the keys of a dictionary-encoded child refer to.
pub(super) enum NestedDictionary {
    Latest(ArrayRef),
    Merged(Box<DictionaryMerger>),
}

impl NestedDictionary {
    pub(super) fn new(value_type: &DataType, is_ordered: bool, policy: MergePolicy) -> Self {
        match policy {
            MergePolicy::Latest => Self::Latest(GrowableArray::new(value_type, policy).snapshot()),
            _ => Self::Merged(Box::new(DictionaryMerger::new(
                value_type, is_ordered, policy,
            ))),
        }
    }

    pub(super) fn snapshot(&mut self) -> ArrayRef {
        match self {
            Self::Latest(values) => Arc::clone(values),
            Self::Merged(merger) => merger.snapshot(),
        }
    }

    /// Adds the dictionary of `array`. Returns the remapped keys of `array`, if they must change.
    pub(super) fn add(&mut self, array: &ArrayRef) -> Result<Option<Buffer>> {
        match self {
            Self::Latest(latest) => {
                let values = array.as_any_dictionary().values();
                // Earlier keys must stay in bounds.
                if values.len() >= latest.len() {
                    *latest = Arc::clone(values);
                }
                Ok(None)
            }
            Self::Merged(merger) => merger.add(array),
        }
    }

    /// See [`DictionaryMerger::without_unused`].
    pub(super) fn without_unused(&self) -> Option<Self> {
        match self {
            Self::Latest(_) => None,
            Self::Merged(merger) => merger.without_unused().map(Box::new).map(Self::Merged),
        }
    }
}
