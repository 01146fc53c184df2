//! A column chunk's dictionary page, and the Arrow dictionaries made from it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::types::{ArrowDictionaryKeyType, BinaryViewType};
use arrow_array::{ArrayRef, DictionaryArray, PrimitiveArray, downcast_integer, new_empty_array};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, NullBuffer, ScalarBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use crate::array::keys::key_capacity;
use crate::array::types::is_binary;
use crate::array::views::view_array;
use crate::error::{Result, error};
use crate::format::parquet::encoding::convert::{fixed_array, invalid_array};
use crate::format::parquet::read::column::leaf::LeafColumn;
use crate::kernel::byte_arrays::{view_len, view_value};
use crate::kernel::gather::greatest;
use crate::schema::type_name::TypeName;

pub(crate) struct ChunkDictionary {
    /// A slot for each value, and then one of zeros for nulls to point at.
    pub(crate) table: Buffer,
    pub(crate) len: usize,
    /// The bytes of the longest string or binary.
    pub(crate) max_len: usize,
    page_bytes: usize,
    /// The Arrow dictionary that all of the chunk's batches share, if the leaf is read as one.
    array: Option<ArrayRef>,
}

impl ChunkDictionary {
    /// `table` has a slot for each of `len` values, and one of zeros. Any views point into a page of `page_bytes`.
    pub(crate) fn new(
        table: Buffer,
        len: usize,
        page_bytes: usize,
        array: Option<ArrayRef>,
        leaf: &LeafColumn,
    ) -> Self {
        let views = if leaf.conversion.makes_views() {
            table.as_chunks().0
        } else {
            &[]
        };
        let max_len = views.iter().map(view_len).max().unwrap_or(0);
        Self {
            table,
            len,
            max_len,
            page_bytes,
            array,
        }
    }

    pub(crate) fn size(&self) -> usize {
        (self.table.len() + self.page_bytes) * (1 + usize::from(self.array.is_some()))
    }
}

/// Slots of values, with the buffers that they point into if they are views.
#[derive(Clone, Copy)]
pub(crate) struct SlotTable<'a> {
    pub(crate) slots: &'a [u8],
    pub(crate) buffers: &'a [Buffer],
    pub(crate) leaf: &'a LeafColumn,
}

impl<'a> SlotTable<'a> {
    fn slot(&self, index: usize) -> &'a [u8] {
        let width = self.leaf.conversion.width;
        &self.slots[index * width..][..width]
    }

    fn value(&self, index: usize) -> &'a [u8] {
        match self.slot(index).first_chunk() {
            Some(view) if self.leaf.conversion.makes_views() => view_value(view, self.buffers),
            _ => self.slot(index),
        }
    }

    /// How many of the first `count` slots come before there are more distinct values than keys.
    pub(crate) fn slots_within_key_range(&self, count: usize, nulls: Option<&NullBuffer>) -> usize {
        let capacity = self.leaf.key_type.as_ref().map_or(usize::MAX, key_capacity);
        let mut seen = HashSet::new();
        valid_slots(count, nulls)
            .find(|slot| seen.insert(self.value(*slot)) && seen.len() > capacity)
            .unwrap_or(count)
    }
}

fn valid_slots(count: usize, nulls: Option<&NullBuffer>) -> impl Iterator<Item = usize> {
    (0..count).filter(move |slot| nulls.is_none_or(|nulls| nulls.is_valid(*slot)))
}

/// The array of `keys` into the chunk's own dictionary.
pub(crate) fn with_chunk_dictionary(
    dictionary: Option<&ChunkDictionary>,
    key_type: &DataType,
    keys: ScalarBuffer<u32>,
    nulls: Option<NullBuffer>,
    leaf: &LeafColumn,
) -> Result<ArrayRef> {
    let values = dictionary
        .and_then(|dictionary| dictionary.array.clone())
        .unwrap_or_else(|| new_empty_array(&leaf.data_type));
    dictionary_array(key_type, keys, nulls, values)
}

/// Makes a dictionary array of the first `count` slots of `table`. Its dictionary starts with the
/// chunk's values in their order, including the unused ones if there are enough keys.
pub(crate) fn with_new_dictionary(
    dictionary: Option<&ChunkDictionary>,
    key_type: &DataType,
    table: SlotTable,
    count: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let mut ids = HashMap::new();
    let mut first_slots = Vec::new();
    let mut keys = vec![0; count];
    for slot in valid_slots(count, nulls.as_ref()) {
        keys[slot] = *ids.entry(table.value(slot)).or_insert_with(|| {
            first_slots.push(slot);
            first_slots.len() as u32 - 1
        });
    }
    let known = SlotTable {
        slots: dictionary.map_or(&[], |dictionary| &dictionary.table),
        ..table
    };
    let uses: Vec<_> = (0..dictionary.map_or(0, |dictionary| dictionary.len))
        .map(|index| ids.remove(known.value(index)))
        .collect();
    let keeps_unused = uses.len() + ids.len() <= key_capacity(key_type);
    let kept = uses
        .iter()
        .enumerate()
        .filter(|(_, id)| keeps_unused || id.is_some());
    let kept = kept.map(|(index, id)| (known.slot(index), *id));
    let added = (0..)
        .zip(&first_slots)
        .filter(|(_, slot)| ids.contains_key(table.value(**slot)));
    let added = added.map(|(id, slot)| (table.slot(*slot), Some(id)));

    let mut slots = MutableBuffer::new(0);
    let mut new_keys = vec![0; first_slots.len().max(1)];
    let mut len = 0;
    for (slot, id) in kept.chain(added) {
        slots.extend_from_slice(slot);
        id.inspect(|id| new_keys[*id as usize] = len);
        len += 1;
    }
    keys.iter_mut()
        .for_each(|key| *key = new_keys[*key as usize]);
    let values = checked_array(
        &table.leaf.data_type,
        slots.into(),
        table.buffers.to_vec(),
        len as usize,
    )?;
    dictionary_array(key_type, keys.into(), nulls, values)
}

/// The dictionary array of `keys`, narrowed or widened to `key_type`.
pub(crate) fn dictionary_array(
    key_type: &DataType,
    keys: ScalarBuffer<u32>,
    nulls: Option<NullBuffer>,
    values: ArrayRef,
) -> Result<ArrayRef> {
    if values.len() > key_capacity(key_type) {
        return Err(error!(
            Value,
            "one row has {} dictionary values, too many for keys of {}",
            values.len(),
            TypeName(key_type)
        ));
    }
    macro_rules! with_key_type {
        ($key:ty) => {
            with_key_type::<$key>(keys, nulls, values)
        };
    }
    downcast_integer! {
        key_type => (with_key_type),
        _ => Err(error!(Unsupported, "a dictionary cannot have keys of {}", TypeName(key_type))),
    }
}

#[allow(unsafe_code)]
fn with_key_type<K: ArrowDictionaryKeyType>(
    keys: ScalarBuffer<u32>,
    nulls: Option<NullBuffer>,
    values: ArrayRef,
) -> Result<ArrayRef> {
    let all_null = nulls.as_ref().map_or(0, NullBuffer::null_count) == keys.len();
    let bound = values.len().min(key_capacity(&K::DATA_TYPE));
    if !all_null && greatest(&keys) as usize >= bound {
        return Err(error!(
            Corrupt,
            "a key is outside its dictionary of {bound} values"
        ));
    }
    let keys = match size_of::<K::Native>() {
        4 => keys.into_inner().into(),
        _ => keys
            .iter()
            .map(|key| K::Native::usize_as(*key as usize))
            .collect(),
    };
    // SAFETY: every key that is not null was just found to be a position in `values` that fits `K`.
    Ok(Arc::new(unsafe {
        DictionaryArray::<K>::new_unchecked(PrimitiveArray::new(keys, nulls), values)
    }))
}

/// The validated array of `len` slots without nulls. Strings and binaries are views of `buffers`.
fn checked_array(
    data_type: &DataType,
    slots: Buffer,
    buffers: Vec<Buffer>,
    len: usize,
) -> Result<ArrayRef> {
    if !data_type.is_string() && !is_binary(data_type) {
        return fixed_array(data_type, slots, len, None);
    }
    let views = view_array::<BinaryViewType>(slots.into(), buffers, None)?;
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(&views, data_type, &strict).map_err(invalid_array)
}
