//! Merges the dictionaries of an Arrow dictionary column into one for each row group.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_select::take::take;

use super::builder::DictionaryBuilder;
use crate::array::keys::absent_keys;
use crate::array::size::array_bytes;
use crate::error::Result;
use crate::format::parquet::metadata::types::ColumnType;
use crate::format::parquet::schema::from_arrow::ArrowKeys;
use crate::format::parquet::write::shred::convert::{
    ValueSelection, selected_keys, to_physical, too_large,
};

/// A row group ends when its dictionaries reach this size, well below the limit of a page.
const MAX_DICTIONARY_BYTES: usize = 1 << 30;

/// Of a larger dictionary, only the values that rows use are copied, if the others are to be dropped.
const MAX_COPIED_BYTES: usize = 1 << 20;
/// The id of a value that has not been copied.
const ABSENT: u32 = u32::MAX;

/// How a dictionary relates to the one before it.
enum DictionaryChange {
    /// Every key means what it did.
    None,
    /// It has this many of the same values, and then more.
    Extended(usize),
    Replaced,
}

/// The latest dictionary of a column.
#[derive(Default)]
struct LatestDictionary(Option<ArrayRef>);

impl LatestDictionary {
    /// Moves on to the dictionary of `array`, and gives those of its values that keys can address.
    /// `None` if it is the same as the last, or a prefix of it.
    fn update(
        &mut self,
        array: &dyn Array,
        keys: ArrowKeys,
    ) -> Option<(DictionaryChange, ArrayRef)> {
        let values = array.as_any_dictionary().values();
        let change = match &self.0 {
            Some(old) if Arc::ptr_eq(old, values) => return None,
            Some(old) => {
                let shared = old.len().min(values.len());
                let before = old.slice(0, shared).to_data();
                let now = values.slice(0, shared).to_data();
                let has_same_prefix = before.ptr_eq(&now) || before == now;
                match values.len().cmp(&old.len()) {
                    _ if !has_same_prefix => DictionaryChange::Replaced,
                    Ordering::Less => return None,
                    Ordering::Equal => DictionaryChange::None,
                    Ordering::Greater => DictionaryChange::Extended(shared.min(keys.capacity)),
                }
            }
            None => DictionaryChange::Extended(0),
        };
        self.0 = Some(Arc::clone(values));
        Some((change, values.slice(0, values.len().min(keys.capacity))))
    }
}

/// Adds `values` to `dictionary`, and gives the id of each. That of a null is 0, and never used.
fn intern(
    dictionary: &mut DictionaryBuilder,
    values: &dyn Array,
    column_type: &ColumnType,
) -> Result<Vec<u32>> {
    let keep = values.nulls().map(|nulls| nulls.inner().clone());
    let plain = to_physical(
        values,
        &ValueSelection {
            range: 0..values.len(),
            keep,
        },
        column_type,
    )?;
    i32::try_from(plain.plain_size()).map_err(|_| too_large())?;
    let ids = dictionary.intern(&plain, None);
    let Some(nulls) = values.nulls() else {
        return Ok(ids.to_vec());
    };
    let mut spread = vec![0; values.len()];
    nulls
        .valid_indices()
        .zip(ids.iter())
        .for_each(|(index, id)| spread[index] = *id);
    Ok(spread)
}

/// Turns Arrow's keys into ids of the chunk's dictionary.
#[derive(Default)]
pub(crate) struct KeyMap {
    latest: LatestDictionary,
    ids: Vec<u32>,
    pub(crate) is_identity: bool,
    /// Whether some of `ids` may be [`ABSENT`].
    is_partial: bool,
}

impl KeyMap {
    /// Adds the dictionary of `array` to `dictionary`. Unused values may be skipped if `may_skip`.
    pub(crate) fn update(
        &mut self,
        array: &dyn Array,
        keys: ArrowKeys,
        may_skip: bool,
        column_type: &ColumnType,
        dictionary: &mut DictionaryBuilder,
    ) -> Result<()> {
        let (known, values) = match self.latest.update(array, keys) {
            None | Some((DictionaryChange::None, _)) => {
                return self.add_used(array, column_type, dictionary);
            }
            Some((DictionaryChange::Extended(known), values)) => (known, values),
            Some((DictionaryChange::Replaced, values)) => (0, values),
        };
        self.ids.truncate(known);
        self.is_partial &= known > 0;
        if may_skip && array_bytes(&values, known..values.len()) > MAX_COPIED_BYTES {
            self.ids.resize(values.len(), ABSENT);
            (self.is_identity, self.is_partial) = (false, true);
            return self.add_used(array, column_type, dictionary);
        }
        let more = intern(
            dictionary,
            &values.slice(known, values.len() - known),
            column_type,
        )?;
        self.is_identity = (known == 0 || self.is_identity)
            && more
                .iter()
                .zip(known..)
                .all(|(id, key)| *id as usize == key);
        self.ids.extend(more);
        self.add_used(array, column_type, dictionary)
    }

    /// Adds the skipped values that the keys of `array` use, in the order of their dictionary.
    fn add_used(
        &mut self,
        array: &dyn Array,
        column_type: &ColumnType,
        dictionary: &mut DictionaryBuilder,
    ) -> Result<()> {
        if !self.is_partial {
            return Ok(());
        }
        let array = array.as_any_dictionary();
        let absent = absent_keys(array, |key| self.ids[key] == ABSENT);
        if !absent.is_empty() {
            let values = take(array.values(), &UInt64Array::from(absent.clone()), None)?;
            for (key, id) in absent
                .into_iter()
                .zip(intern(dictionary, &values, column_type)?)
            {
                self.ids[key as usize] = id;
            }
        }
        Ok(())
    }

    pub(crate) fn ids<'a>(
        &self,
        array: &'a dyn Array,
        selection: &ValueSelection,
    ) -> Cow<'a, [u32]> {
        let keys = selected_keys(array.as_any_dictionary().keys(), selection);
        if self.is_identity {
            keys
        } else {
            keys.iter().map(|key| self.ids[*key as usize]).collect()
        }
    }

    pub(crate) fn memory(&self) -> usize {
        4 * self.ids.capacity()
    }
}

/// Decides whether a batch's dictionary can join those of the open row group.
#[derive(Default)]
pub(crate) struct RowGroupDictionary {
    latest: LatestDictionary,
    /// All values so far, kept only once a dictionary with narrow keys has been replaced. Those come
    /// with few rows each, so counting their repeats would end the row group early.
    union: Option<DictionaryBuilder>,
    bytes: usize,
}

impl RowGroupDictionary {
    /// The bytes that the dictionary of `array` adds to the group, or `None` if it cannot join.
    pub(crate) fn admit(
        &mut self,
        array: &dyn Array,
        keys: ArrowKeys,
        column_type: &ColumnType,
    ) -> Option<usize> {
        let before = self.latest.0.clone();
        let (values, known) = match self.latest.update(array, keys) {
            None | Some((DictionaryChange::None, _)) => return Some(0),
            Some((DictionaryChange::Extended(_), _)) if before.is_none() => return Some(0),
            Some((DictionaryChange::Extended(known), values)) => (values, known),
            Some((DictionaryChange::Replaced, _)) if keys.ordered => return None,
            Some((DictionaryChange::Replaced, values)) => {
                if let Some(before) = before
                    && self.union.is_none()
                    && keys.capacity <= 1 << 16
                {
                    let union = self
                        .union
                        .insert(DictionaryBuilder::new(column_type.physical));
                    intern(
                        union,
                        &before.slice(0, before.len().min(keys.capacity)),
                        column_type,
                    )
                    .ok()?;
                }
                (values, 0)
            }
        };
        let added = match &mut self.union {
            Some(union) => {
                let size = union.entries().plain_size();
                intern(
                    union,
                    &values.slice(known, values.len() - known),
                    column_type,
                )
                .ok()?;
                union.entries().plain_size() - size
            }
            None => array_bytes(&values, known..values.len()),
        };
        self.bytes += added;
        (self.bytes <= MAX_DICTIONARY_BYTES).then_some(added)
    }
}
