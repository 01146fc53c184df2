//! Merges the dictionaries that one field has in several arrays into one, as a file needs.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{Array, ArrayRef, ArrowNativeTypeOp, PrimitiveArray, downcast_dictionary_array};
use arrow_buffer::{ArrowNativeType, Buffer};
use arrow_schema::DataType;

use super::compact::gather;
use super::flatten::{Flat, count_dictionaries, is_same_array};
use super::identity::spell;
use crate::array::size::array_bytes;
use crate::error::{Result, error};
use crate::format::ipc::growing::{Growing, Joining};

/// The place of a value that the merged dictionary has not taken.
const ABSENT: usize = usize::MAX;

pub(crate) struct Merged {
    /// As the schema has it, since that says which of the dictionaries within are ordered.
    values_type: DataType,
    is_ordered: bool,
    joining: Joining,
    /// The last batch's dictionary.
    last: Option<ArrayRef>,
    /// `None` while the last dictionary starts with all those before it, so that it is the merger.
    table: Option<Table>,
}

struct Table {
    values: Growing,
    bytes: usize,
    place_of_value: HashMap<Box<[u8]>, usize>,
    /// Where each value of the last dictionary is in `values`.
    places: Vec<usize>,
    /// Whether each is where it was, so that keys can stay as they are.
    is_unmoved: bool,
}

impl Merged {
    pub(crate) fn new(values_type: &DataType, is_ordered: bool, joining: Joining) -> Self {
        let mut merged = Self {
            values_type: values_type.clone(),
            is_ordered,
            joining,
            last: None,
            table: None,
        };
        if !merged.keeps_unused() {
            merged.table = Some(Table::new(values_type, joining));
        }
        merged
    }

    /// An order is told by all of its values, used or not.
    fn keeps_unused(&self) -> bool {
        self.is_ordered || self.joining != Joining::UsedValues
    }

    /// An empty one that takes only the values in use, unless this one does so or never may.
    pub(crate) fn thriftier(&self) -> Option<Self> {
        (self.keeps_unused() && !self.is_ordered)
            .then(|| Self::new(&self.values_type, false, Joining::UsedValues))
    }

    /// Takes in an array's dictionary, and gives the array's new keys if they must change.
    pub(crate) fn add(&mut self, array: &ArrayRef) -> Result<Option<Buffer>> {
        let (values, array) = (array.as_any_dictionary().values(), array.as_ref());
        downcast_dictionary_array! {
            array => self.add_typed(values, array.keys()),
            other => unreachable!("{other} is not a dictionary"),
        }
    }

    fn add_typed<K: ArrowDictionaryKeyType>(
        &mut self,
        values: &ArrayRef,
        keys: &PrimitiveArray<K>,
    ) -> Result<Option<Buffer>> {
        let before = self.last.replace(Arc::clone(values));
        let known = match &before {
            Some(before) if starts_with(values, before)? => before.len(),
            _ => 0,
        };
        let capacity = if self.keeps_unused() {
            K::Native::MAX_TOTAL_ORDER.as_usize().saturating_add(1)
        } else {
            0
        };
        let table = match (&mut self.table, before) {
            (Some(table), _) => table,
            (None, None) => return Ok(None),
            (None, Some(before)) if known == before.len() => return Ok(None),
            // All of it is at the start of the dictionary before, which goes on being the merger.
            (None, Some(before)) if starts_with(&before, values)? => {
                self.last = Some(before);
                return Ok(None);
            }
            (table @ None, Some(before)) => {
                let table = table.insert(Table::new(&self.values_type, self.joining));
                table.start_with(&before)?;
                table
            }
        };
        if count_dictionaries(&self.values_type) > 0 {
            // The dictionaries within may have changed, even if no value is new.
            table.values.extend(&values.slice(0, 0))?;
        }
        let mut has_changed = known < values.len();
        table.places.truncate(known);
        if has_changed {
            table.look_up(values, capacity)?;
        }
        if !table.is_unmoved {
            has_changed |= table.take_used(values, keys)?;
        }
        if has_changed && self.is_ordered && !table.keeps_order(values) {
            return Err(error!(
                Value,
                "a file or a run of deltas has one dictionary, and this ordered one does not fit the order of \
                 those before it; give every batch the whole dictionary, or write a stream without deltas"
            ));
        }
        if table.is_unmoved {
            Ok(None)
        } else {
            table.move_keys(keys).map(Some)
        }
    }

    /// About the bytes of its message.
    pub(super) fn bytes(&self) -> usize {
        let last = || {
            self.last
                .as_ref()
                .map_or(0, |last| array_bytes(last, 0..last.len()))
        };
        256 + self.table.as_ref().map_or_else(last, |table| table.bytes)
    }

    pub(super) fn has_taken_any(&self) -> bool {
        self.last.is_some()
    }

    /// The merged values so far.
    pub(crate) fn share(&mut self) -> ArrayRef {
        match (&mut self.table, &self.last) {
            (Some(table), _) => table.values.share(),
            (None, Some(last)) => Arc::clone(last),
            (None, None) => Growing::new(&self.values_type, self.joining).share(),
        }
    }
}

/// Whether `values` are stored as `start` is and then go on. It may miss that they are equal.
fn starts_with(values: &ArrayRef, start: &ArrayRef) -> Result<bool> {
    if is_same_array(values, start) {
        return Ok(true);
    }
    if values.len() < start.len() {
        return Ok(false);
    }
    let (ours, theirs) = (
        Flat::of(values, 0..start.len(), 0)?,
        Flat::of(start, 0..start.len(), 0)?,
    );
    let mut same = ours.is_same(&theirs);
    for (ours, theirs) in ours.dictionaries.iter().zip(&theirs.dictionaries) {
        same = same && starts_with(ours.values(), theirs.values())?;
    }
    Ok(same)
}

impl Table {
    fn new(values_type: &DataType, joining: Joining) -> Self {
        Self {
            values: Growing::new(values_type, joining),
            bytes: 0,
            place_of_value: HashMap::new(),
            places: Vec::new(),
            is_unmoved: true,
        }
    }

    /// Keys already written point into `first`, so it is kept as it is, repeats and all.
    fn start_with(&mut self, first: &ArrayRef) -> Result<()> {
        self.place_of_value.reserve(first.len());
        let mut spelling = Vec::new();
        for row in 0..first.len() {
            self.place_of_value
                .entry(spelled(first, row, &mut spelling).into())
                .or_insert(row);
        }
        self.bytes = array_bytes(first, 0..first.len());
        self.values.extend(first)
    }

    /// Finds the places of the values that have none yet. New values are all taken, so that unused
    /// categories last, unless the keys could not reach them all.
    fn look_up(&mut self, values: &ArrayRef, capacity: usize) -> Result<()> {
        let rows = self.places.len()..values.len();
        let mut spelling = Vec::new();
        for row in rows.clone() {
            let place = self.place_of_value.get(spelled(values, row, &mut spelling));
            self.places.push(place.copied().unwrap_or(ABSENT));
        }
        let absent: Vec<_> = rows
            .clone()
            .filter(|row| self.places[*row] == ABSENT)
            .collect();
        if self.values.len() + absent.len() <= capacity {
            self.take(values, &absent)?;
        }
        let was_unmoved = rows.start == 0 || self.is_unmoved;
        self.is_unmoved = was_unmoved && rows.into_iter().all(|row| self.places[row] == row);
        Ok(())
    }

    /// Takes the absent values that `keys` use, and says whether there were any.
    fn take_used<K: ArrowDictionaryKeyType>(
        &mut self,
        values: &ArrayRef,
        keys: &PrimitiveArray<K>,
    ) -> Result<bool> {
        let used = keys.iter().flatten().map(ArrowNativeType::as_usize);
        let mut absent: Vec<_> = used.filter(|row| self.places[*row] == ABSENT).collect();
        absent.sort_unstable();
        absent.dedup();
        self.take(values, &absent)?;
        Ok(!absent.is_empty())
    }

    fn take(&mut self, values: &ArrayRef, rows: &[usize]) -> Result<()> {
        let (mut fresh, mut spelling) = (Vec::new(), Vec::new());
        for &row in rows {
            let next = self.values.len() + fresh.len();
            self.places[row] = *self
                .place_of_value
                .entry(spelled(values, row, &mut spelling).into())
                .or_insert(next);
            if self.places[row] == next {
                fresh.push(row as u64);
            }
        }
        if !fresh.is_empty() {
            let fresh = gather(values, fresh)?;
            self.bytes += array_bytes(&fresh, 0..fresh.len());
            self.values.extend(&fresh)?;
        }
        Ok(())
    }

    fn keeps_order(&self, values: &ArrayRef) -> bool {
        let placed = self
            .places
            .iter()
            .enumerate()
            .filter(|(row, place)| **place != ABSENT && values.is_valid(*row));
        placed.map(|(_, place)| place).is_sorted()
    }

    fn move_keys<K: ArrowDictionaryKeyType>(&self, keys: &PrimitiveArray<K>) -> Result<Buffer> {
        let moved = keys
            .iter()
            .map(|key| K::Native::from_usize(key.map_or(0, |key| self.places[key.as_usize()])));
        moved.collect::<Option<Vec<_>>>().map(Buffer::from_vec).ok_or_else(|| {
            let (count, keys) = (self.values.len(), K::DATA_TYPE);
            error!(
                Value,
                "a file or a run of deltas has one dictionary, and its {count} values are too many for {keys} keys; \
                 use wider keys, or write a stream without deltas"
            )
        })
    }
}

fn spelled<'a>(values: &ArrayRef, row: usize, spelling: &'a mut Vec<u8>) -> &'a [u8] {
    spelling.clear();
    spell(values.as_ref(), row, spelling);
    spelling
}
