//! An array of any type that can be appended to while snapshots share its memory.
//!
//! Snapshots skip validation, which would make a run of deltas quadratic. The `unsafe` that this
//! takes relies only on this file: the fields are private, they are filled from valid arrays, and
//! whatever compaction and merging return is checked here.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowDictionaryKeyType, ByteViewType, RunEndIndexType};
use arrow_array::{
    Array, ArrayRef, BooleanArray, GenericByteViewArray, GenericListViewArray, OffsetSizeTrait,
    PrimitiveArray, RunArray, UnionArray, downcast_dictionary_array, downcast_run_array,
    make_array,
};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, ToByteSlice};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::{DataType, UnionMode};

use super::nested::{MergePolicy, NestedDictionary};
use crate::array::types::children;
use crate::array::views::view_array;
use crate::error::{Error, Result, error};
use crate::format::ipc::compact::compact_views;
use crate::kernel::append::{AppendBits, AppendBytes};

/// A dictionary's values, as deltas or merging extend them. Using it after an error panics.
///
/// Unless it is poisoned, its buffers and children form a valid array of `data_type` with `len`
/// rows, given a dictionary of at least `min_dictionary_len` values.
pub(crate) struct GrowableArray {
    data_type: DataType,
    len: usize,
    /// Covers the rows up to the last array that had a null.
    validity: AppendBits,
    null_count: usize,
    /// The values of a boolean array.
    bits: AppendBits,
    /// Fixed-width values, offsets, views, keys or a union's type ids.
    slots: AppendBytes,
    /// The bytes of strings and binaries, a list view's sizes or a dense union's offsets.
    data: AppendBytes,
    children: Vec<GrowableArray>,
    /// Present if `data_type` is a dictionary type.
    dictionary: Option<NestedDictionary>,
    /// One more than the largest key that is not null.
    min_dictionary_len: usize,
    /// Set during an append, and so left set by an error or a panic half-way through one.
    is_poisoned: bool,
}

impl GrowableArray {
    /// `policy` applies to the dictionaries nested in `data_type`.
    pub(crate) fn new(data_type: &DataType, policy: MergePolicy) -> Self {
        Self::of_type(data_type, false, policy)
    }

    fn of_type(data_type: &DataType, is_ordered: bool, policy: MergePolicy) -> Self {
        if let DataType::Dictionary(_, values) = data_type {
            return Self::of_keys(data_type, NestedDictionary::new(values, is_ordered, policy));
        }
        let children = children(data_type).into_iter().map(|child| {
            Self::of_type(
                child.data_type(),
                child.dict_is_ordered() == Some(true),
                policy,
            )
        });
        Self::empty(data_type, children.collect())
    }

    fn of_keys(data_type: &DataType, dictionary: NestedDictionary) -> Self {
        Self {
            dictionary: Some(dictionary),
            ..Self::empty(data_type, Vec::new())
        }
    }

    fn empty(data_type: &DataType, children: Vec<Self>) -> Self {
        let mut slots = AppendBytes::default();
        // There is one more offset than there are rows.
        match data_type {
            DataType::Utf8 | DataType::Binary | DataType::List(_) | DataType::Map(..) => {
                slots.extend(&[0; 4])
            }
            DataType::LargeUtf8 | DataType::LargeBinary | DataType::LargeList(_) => {
                slots.extend(&[0; 8])
            }
            _ => {}
        }
        Self {
            data_type: data_type.clone(),
            len: 0,
            validity: AppendBits::default(),
            null_count: 0,
            bits: AppendBits::default(),
            slots,
            data: AppendBytes::default(),
            children,
            dictionary: None,
            min_dictionary_len: 0,
            is_poisoned: false,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Appends `array`. Even an empty one may add values to the nested dictionaries.
    pub(crate) fn extend(&mut self, array: &ArrayRef) -> Result<()> {
        assert_eq!(array.data_type(), &self.data_type);
        assert!(!self.is_poisoned, "{POISONED}");
        let remapped_keys = self.merge_dictionary(array)?;
        self.is_poisoned = true;
        self.extend_values(array, remapped_keys)?;
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            self.validity.extend_set(self.len - self.validity.len());
            self.validity.extend(nulls.inner());
            self.null_count += nulls.null_count();
        }
        self.len += array.len();
        self.is_poisoned = false;
        Ok(())
    }

    /// Adds the dictionary of `array`, if it has one. Returns its keys, if they had to be remapped.
    fn merge_dictionary(&mut self, array: &ArrayRef) -> Result<Option<Buffer>> {
        let before = self.dictionary.is_some().then(|| self.snapshot());
        let (Some(dictionary), Some(before)) = (&mut self.dictionary, before) else {
            return Ok(None);
        };
        match dictionary.add(array) {
            Ok(remapped_keys) => Ok(remapped_keys),
            // These keys are not written yet, so they can be renumbered without unused values.
            Err(cause) => {
                *self = Self::of_keys(&self.data_type, dictionary.without_unused().ok_or(cause)?);
                self.extend(&before)?;
                self.merge_dictionary(array)
            }
        }
    }

    fn extend_values(&mut self, array: &ArrayRef, remapped_keys: Option<Buffer>) -> Result<()> {
        match array.data_type() {
            DataType::Null => {}
            DataType::Boolean => self.bits.extend(array.as_boolean().values()),
            DataType::Utf8 | DataType::Binary => self.extend_bytes::<i32>(&array.to_data())?,
            DataType::LargeUtf8 | DataType::LargeBinary => {
                self.extend_bytes::<i64>(&array.to_data())?
            }
            DataType::Utf8View => self.extend_views(array.as_string_view())?,
            DataType::BinaryView => self.extend_views(array.as_binary_view())?,
            DataType::List(_) | DataType::Map(..) => self.extend_lists::<i32>(&array.to_data())?,
            DataType::LargeList(_) => self.extend_lists::<i64>(&array.to_data())?,
            DataType::FixedSizeList(_, size) => {
                let items = array.as_fixed_size_list().values();
                self.children[0].extend(&items.slice(0, array.len() * *size as usize))?;
            }
            DataType::Struct(_) => {
                let mut pairs = self.children.iter_mut().zip(array.as_struct().columns());
                pairs.try_for_each(|(child, column)| child.extend(column))?;
            }
            DataType::ListView(_) => self.extend_list_views(array.as_list_view::<i32>())?,
            DataType::LargeListView(_) => self.extend_list_views(array.as_list_view::<i64>())?,
            DataType::Union(..) => self.extend_union(array.as_union())?,
            DataType::RunEndEncoded(..) => {
                let array = array.as_ref();
                downcast_run_array! {
                    array => self.extend_runs(array)?,
                    other => unreachable!("{other} has run ends that are not integers"),
                }
            }
            DataType::Dictionary(..) => {
                let array = array.as_ref();
                downcast_dictionary_array! {
                    array => self.extend_keys(array.keys(), remapped_keys),
                    other => unreachable!("{other} has keys that are not integers"),
                }
            }
            DataType::FixedSizeBinary(width) => {
                self.slots.extend(
                    &array.as_fixed_size_binary().values()[..array.len() * *width as usize],
                );
            }
            _ => self.extend_fixed_width(&array.to_data()),
        }
        Ok(())
    }

    fn extend_fixed_width(&mut self, array: &ArrayData) {
        let width = array.data_type().primitive_width().unwrap_or(0);
        self.slots
            .extend(&array.buffers()[0][array.offset() * width..][..array.len() * width]);
    }

    /// Appends the offsets of `array`, rebased to `base`. Returns the range of values that they
    /// cover.
    fn extend_offsets<O: OffsetSizeTrait>(
        &mut self,
        array: &ArrayData,
        base: usize,
    ) -> Result<Range<usize>> {
        let offsets = &array.buffer::<O>(0)[..=array.len()];
        let start = offsets[0].as_usize();
        let rebased = offsets[1..]
            .iter()
            .map(|offset| O::from_usize(offset.as_usize() - start + base));
        let rebased = rebased.collect::<Option<Vec<_>>>().ok_or_else(too_large)?;
        self.slots.extend(rebased.to_byte_slice());
        Ok(start..offsets[array.len()].as_usize())
    }

    fn extend_bytes<O: OffsetSizeTrait>(&mut self, array: &ArrayData) -> Result<()> {
        let bytes = self.extend_offsets::<O>(array, self.data.len())?;
        self.data.extend(&array.buffers()[1][bytes]);
        Ok(())
    }

    fn extend_lists<O: OffsetSizeTrait>(&mut self, array: &ArrayData) -> Result<()> {
        let items = self.extend_offsets::<O>(array, self.children[0].len)?;
        self.children[0]
            .extend(&make_array(array.child_data()[0].clone()).slice(items.start, items.len()))
    }

    /// Copies the referenced bytes into the one data buffer.
    fn extend_views<T: ByteViewType>(&mut self, array: &GenericByteViewArray<T>) -> Result<()> {
        let (views, buffers) = compact_views(array.views(), array.data_buffers(), array.nulls());
        let compacted = view_array::<T>(views, buffers, None)?;
        assert_eq!(compacted.len(), array.len());
        let mut starts = Vec::new();
        for buffer in compacted.data_buffers().iter() {
            starts.push(self.data.len() as u32);
            i32::try_from(self.data.len() + buffer.len()).map_err(|_| too_large())?;
            self.data.extend(buffer);
        }
        let rebased = compacted
            .views()
            .iter()
            .map(|view| match ByteView::from(*view) {
                short if short.length <= MAX_INLINE_VIEW_LEN => *view,
                long => long
                    .with_offset(starts[long.buffer_index as usize] + long.offset)
                    .with_buffer_index(0)
                    .as_u128(),
            });
        self.slots
            .extend(rebased.collect::<Vec<_>>().to_byte_slice());
        Ok(())
    }

    fn extend_list_views<O: OffsetSizeTrait>(
        &mut self,
        list: &GenericListViewArray<O>,
    ) -> Result<()> {
        let items = (0..list.len()).map(|row| {
            let start = list.offsets()[row].as_usize();
            let size = if list.is_valid(row) {
                list.sizes()[row].as_usize()
            } else {
                0
            };
            start..start + size
        });
        let span = items.clone().fold(0..0, cover);
        let base = self.children[0].len;
        O::from_usize(base.saturating_add(span.len())).ok_or_else(too_large)?;
        let rebased = |items: Range<usize>| {
            let offset = if items.is_empty() {
                0
            } else {
                items.start - span.start
            };
            (O::usize_as(base + offset), O::usize_as(items.len()))
        };
        let (offsets, sizes): (Vec<_>, Vec<_>) = items.map(rebased).unzip();
        self.slots.extend(offsets.to_byte_slice());
        self.data.extend(sizes.to_byte_slice());
        self.children[0].extend(&list.values().slice(span.start, span.len()))
    }

    fn extend_union(&mut self, union: &UnionArray) -> Result<()> {
        self.slots.extend(union.type_ids().to_byte_slice());
        let ids = || union.fields().iter().map(|(id, _)| id);
        let mut spans = vec![0..union.len(); self.children.len()];
        if let Some(offsets) = union.offsets() {
            let mut child_of_id = [0; 128];
            ids()
                .enumerate()
                .for_each(|(child, id)| child_of_id[id as usize] = child);
            let rows = union.type_ids().iter().zip(offsets);
            let rows = rows.map(|(id, offset)| (child_of_id[*id as usize], *offset as usize));
            spans.fill(0..0);
            for (child, offset) in rows.clone() {
                spans[child] = cover(spans[child].clone(), offset..offset + 1);
            }
            let rebased = rows.map(|(child, offset)| {
                i32::from_usize(self.children[child].len + (offset - spans[child].start))
            });
            let rebased = rebased.collect::<Option<Vec<_>>>().ok_or_else(too_large)?;
            self.data.extend(rebased.to_byte_slice());
        }
        for ((child, id), span) in self.children.iter_mut().zip(ids()).zip(spans) {
            child.extend(&union.child(id).slice(span.start, span.len()))?;
        }
        Ok(())
    }

    fn extend_runs<R: RunEndIndexType>(&mut self, array: &RunArray<R>) -> Result<()> {
        let ends = array.run_ends();
        let runs = match array.len().checked_sub(1) {
            Some(last) => ends.get_physical_index(0)..ends.get_physical_index(last) + 1,
            None => 0..0,
        };
        let rebased = ends.values()[runs.clone()].iter().map(|end| {
            R::Native::from_usize(self.len + (end.as_usize() - ends.offset()).min(array.len()))
        });
        let rebased = rebased.collect::<Option<Vec<_>>>().ok_or_else(too_large)?;
        let rebased: ArrayRef = Arc::new(PrimitiveArray::<R>::new(rebased.into(), None));
        self.children[0].extend(&rebased)?;
        self.children[1].extend(&array.values().slice(runs.start, runs.len()))
    }

    fn extend_keys<K: ArrowDictionaryKeyType>(
        &mut self,
        keys: &PrimitiveArray<K>,
        remapped: Option<Buffer>,
    ) {
        let values = remapped.map_or_else(|| keys.values().clone(), Into::into);
        assert_eq!(values.len(), keys.len());
        let keys = PrimitiveArray::<K>::new(values, keys.nulls().cloned());
        let needed = keys.iter().flatten().map(|key| {
            key.to_usize()
                .map_or(usize::MAX, |key| key.saturating_add(1))
        });
        self.min_dictionary_len = needed.fold(self.min_dictionary_len, usize::max);
        self.slots.extend(keys.values().inner());
    }

    /// The rows so far, without a copy. Later appends do not change the result.
    #[allow(unsafe_code)]
    pub(crate) fn snapshot(&mut self) -> ArrayRef {
        assert!(!self.is_poisoned, "{POISONED}");
        let nulls = (self.null_count > 0).then(|| {
            self.validity.extend_set(self.len - self.validity.len());
            // SAFETY: `extend` adds each bitmap's null count to `null_count`, and all other bits
            // are set.
            unsafe { NullBuffer::new_unchecked(self.validity.share(), self.null_count) }
        });
        // The buffers are those of the Columnar Format's "Buffer Listing for Each Layout".
        let buffers: Vec<Buffer> = match &self.data_type {
            DataType::Boolean => return Arc::new(BooleanArray::new(self.bits.share(), nulls)),
            DataType::Null
            | DataType::Struct(_)
            | DataType::FixedSizeList(..)
            | DataType::RunEndEncoded(..) => Vec::new(),
            other if has_two_buffers(other) => vec![self.slots.share(), self.data.share()],
            _ => vec![self.slots.share()],
        };
        let children = match (&mut self.dictionary, &self.data_type) {
            (Some(dictionary), DataType::Dictionary(_, value_type)) => {
                let values = dictionary.snapshot();
                assert_eq!(values.data_type(), value_type.as_ref());
                assert!(
                    values.len() >= self.min_dictionary_len,
                    "a key is out of bounds"
                );
                vec![values.to_data()]
            }
            _ => self
                .children
                .iter_mut()
                .map(|child| child.snapshot().to_data())
                .collect(),
        };
        let builder = ArrayData::builder(self.data_type.clone())
            .len(self.len)
            .nulls(nulls)
            .buffers(buffers)
            .child_data(children);
        // SAFETY: it is not poisoned, so every append ran to its end. Each one copied the rows of a
        // valid array of `data_type`, and rebased their offsets, views and run ends with a check
        // for overflow. The keys were just checked against the dictionary.
        let data = unsafe { builder.build_unchecked() };
        // Each child was validated by its own snapshot.
        if cfg!(debug_assertions) {
            data.validate_data()
                .expect("appending keeps the array valid");
        }
        make_array(data)
    }
}

const POISONED: &str = "a dictionary is used after appending to it failed";

/// The smallest range that covers both. An empty range is ignored, wherever it starts.
fn cover(span: Range<usize>, more: Range<usize>) -> Range<usize> {
    if more.is_empty() {
        span
    } else if span.is_empty() {
        more
    } else {
        span.start.min(more.start)..span.end.max(more.end)
    }
}

/// Whether the layout uses `data` as well as `slots`.
fn has_two_buffers(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_string()
        || matches!(
            data_type,
            Binary
                | LargeBinary
                | BinaryView
                | ListView(_)
                | LargeListView(_)
                | Union(_, UnionMode::Dense)
        )
}

fn too_large() -> Error {
    error!(
        Value,
        "the dictionary's values together are too large for their type's offsets or run ends"
    )
}

#[cfg(test)]
mod tests {
    use arrow_array::types::{Int8Type, Int16Type};
    use arrow_array::{DictionaryArray, Int8Array, Int16Array};

    use super::*;

    #[test]
    #[should_panic(expected = "after appending to it failed")]
    fn a_failed_append_leaves_nothing_to_snapshot() {
        let ends = Int16Array::from(vec![i16::MAX]);
        let run = RunArray::<Int16Type>::try_new(&ends, &Int8Array::from(vec![1])).unwrap();
        let run: ArrayRef = Arc::new(run);
        let mut growable = GrowableArray::new(run.data_type(), MergePolicy::Latest);
        growable.extend(&run).unwrap();
        growable.extend(&run).unwrap_err();
        growable.snapshot();
    }

    #[test]
    #[should_panic(expected = "a key is out of bounds")]
    fn keys_are_checked_against_the_nested_dictionary() {
        let array: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b"]));
        let mut growable = GrowableArray::new(array.data_type(), MergePolicy::Latest);
        growable.extend(&array).unwrap();
        let too_short = array.as_any_dictionary().values().slice(0, 1);
        growable.dictionary = Some(NestedDictionary::Latest(too_short));
        growable.snapshot();
    }
}
