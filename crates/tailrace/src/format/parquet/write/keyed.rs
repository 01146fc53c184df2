//! Follows the dictionaries of an Arrow dictionary column through a row group.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::convert::{self, Selection};
use super::dictionary::Dictionary;
use super::schema::Keys;
use super::types::Storage;
use crate::array::size::array_bytes;
use crate::error::Result;

/// The bytes of replaced dictionaries after which a group ends, well short of a page's limit.
const MAX_BYTES: usize = 1 << 30;

/// How a dictionary relates to the one before it.
enum Change {
    /// Every key means what it did.
    None,
    /// It has this many of the same values, and then more.
    Extended(usize),
    Replaced,
}

/// The latest dictionary of a column.
#[derive(Default)]
struct Latest(Option<ArrayRef>);

impl Latest {
    /// Moves on to the dictionary of `array`, and gives those of its values that keys can reach.
    fn follow(&mut self, array: &dyn Array, keys: Keys) -> Option<(Change, ArrayRef)> {
        let values = array.as_any_dictionary().values();
        let change = match &self.0 {
            Some(old) if Arc::ptr_eq(old, values) => return None,
            Some(old) => {
                let shared = old.len().min(values.len());
                let (before, now) = (
                    old.slice(0, shared).to_data(),
                    values.slice(0, shared).to_data(),
                );
                match before.ptr_eq(&now) || before == now {
                    true if values.len() < old.len() => return None,
                    true if values.len() == old.len() => Change::None,
                    true => Change::Extended(shared.min(keys.capacity)),
                    false => Change::Replaced,
                }
            }
            None => Change::Extended(0),
        };
        self.0 = Some(Arc::clone(values));
        Some((change, values.slice(0, values.len().min(keys.capacity))))
    }
}

/// Adds `values` to `dictionary`, and gives the id of each. That of a null is 0, and never used.
fn intern(dictionary: &mut Dictionary, values: &dyn Array, storage: Storage) -> Result<Vec<u32>> {
    let keep = values.nulls().map(|nulls| nulls.inner().clone());
    let plain = convert::values(
        values,
        &Selection {
            range: 0..values.len(),
            keep,
        },
        storage,
    )?;
    i32::try_from(plain.plain_size()).map_err(|_| convert::too_large())?;
    let ids = dictionary.intern(&plain, None);
    let Some(nulls) = values.nulls() else {
        return Ok(ids);
    };
    let mut spread = vec![0; values.len()];
    nulls
        .valid_indices()
        .zip(ids)
        .for_each(|(index, id)| spread[index] = id);
    Ok(spread)
}

/// Turns Arrow's keys into ids of the chunk's dictionary.
#[derive(Default)]
pub(super) struct KeyMap {
    latest: Latest,
    ids: Vec<u32>,
    is_identity: bool,
}

impl KeyMap {
    /// Takes the dictionary of `array` into `dictionary`.
    pub(super) fn follow(
        &mut self,
        array: &dyn Array,
        keys: Keys,
        storage: Storage,
        dictionary: &mut Dictionary,
    ) -> Result<()> {
        let (known, values) = match self.latest.follow(array, keys) {
            None | Some((Change::None, _)) => return Ok(()),
            Some((Change::Extended(known), values)) => (known, values),
            Some((Change::Replaced, values)) => (0, values),
        };
        let more = intern(
            dictionary,
            &values.slice(known, values.len() - known),
            storage,
        )?;
        self.is_identity = (known == 0 || self.is_identity)
            && more
                .iter()
                .zip(known..)
                .all(|(id, key)| *id as usize == key);
        self.ids.truncate(known);
        self.ids.extend(more);
        Ok(())
    }

    pub(super) fn ids<'a>(&self, array: &'a dyn Array, selection: &Selection) -> Cow<'a, [u32]> {
        let keys = convert::keys(array.as_any_dictionary().keys(), selection);
        if self.is_identity {
            keys
        } else {
            keys.iter().map(|key| self.ids[*key as usize]).collect()
        }
    }

    pub(super) fn memory(&self) -> usize {
        4 * self.ids.capacity()
    }
}

/// Decides whether a batch's dictionary can join those of the open row group.
#[derive(Default)]
pub(super) struct Admission {
    latest: Latest,
    /// All values so far, kept only once a dictionary with narrow keys has been replaced.
    union: Option<Dictionary>,
    bytes: usize,
}

impl Admission {
    /// The bytes that the dictionary of `array` adds to the group, or `None` if it cannot join.
    pub(super) fn admit(
        &mut self,
        array: &dyn Array,
        keys: Keys,
        storage: Storage,
    ) -> Option<usize> {
        let before = self.latest.0.clone();
        let (values, known) = match self.latest.follow(array, keys) {
            None | Some((Change::None, _)) => return Some(0),
            Some((Change::Extended(_), _)) if before.is_none() => return Some(0),
            Some((Change::Extended(known), values)) => (values, known),
            Some((Change::Replaced, _)) if keys.ordered => return None,
            Some((Change::Replaced, values)) => {
                if let (Some(before), None, true) = (before, &self.union, keys.capacity <= 1 << 16)
                {
                    let union = self.union.insert(Dictionary::new(storage.physical));
                    intern(
                        union,
                        &before.slice(0, before.len().min(keys.capacity)),
                        storage,
                    )
                    .ok()?;
                }
                (values, 0)
            }
        };
        let added = match &mut self.union {
            Some(union) => {
                let size = union.entries().plain_size();
                intern(union, &values.slice(known, values.len() - known), storage).ok()?;
                let added = union.entries().plain_size() - size;
                // Some readers need the count itself to fit the key type.
                (added == 0 || union.entries().len() < keys.capacity).then_some(added)?
            }
            None => array_bytes(&values, known..values.len()),
        };
        self.bytes += added;
        (self.bytes <= MAX_BYTES).then_some(added)
    }
}
