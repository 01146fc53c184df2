//! An array that takes more values at its end without copying those that it has.

mod inner;
mod scattered;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, OffsetSizeTrait, downcast_run_array, make_array};
use arrow_buffer::{Buffer, NullBuffer, ToByteSlice};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::{DataType, Field, UnionMode};

use crate::array::types::children;
use crate::error::{Error, Result, error};
use crate::kernel::append::{AppendBits, AppendBytes};
use inner::Inner;
pub(super) use inner::Joining;

/// A dictionary's values, as deltas or merging add to them. After an error it must be dropped.
pub(super) struct Growing {
    data_type: DataType,
    len: usize,
    /// Empty until the first null.
    validity: AppendBits,
    null_count: usize,
    bits: AppendBits,
    /// Fixed-width values, offsets, views, keys or a union's type ids.
    slots: AppendBytes,
    /// The bytes of strings and binaries, a list view's sizes or a dense union's offsets.
    data: AppendBytes,
    children: Vec<Growing>,
    /// What the keys point at, if these values are themselves dictionary-encoded.
    inner: Option<Inner>,
}

impl Growing {
    /// `joining` is for the dictionaries that lie within `data_type`.
    pub(super) fn new(data_type: &DataType, joining: Joining) -> Self {
        let children = children(data_type).into_iter();
        let children = children.map(|child| Self::of_field(child, joining));
        Self::empty(data_type, children.collect())
    }

    fn of_field(field: &Field, joining: Joining) -> Self {
        match field.data_type() {
            DataType::Dictionary(_, values) => {
                let is_ordered = field.dict_is_ordered() == Some(true);
                Self::of_keys(field.data_type(), Inner::new(values, is_ordered, joining))
            }
            other => Self::new(other, joining),
        }
    }

    fn of_keys(data_type: &DataType, inner: Inner) -> Self {
        Self {
            inner: Some(inner),
            ..Self::empty(data_type, Vec::new())
        }
    }

    fn empty(data_type: &DataType, children: Vec<Self>) -> Self {
        let mut slots = AppendBytes::default();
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
            inner: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Even an array without rows counts, for the dictionaries within it.
    pub(super) fn extend(&mut self, array: &ArrayRef) -> Result<()> {
        assert_eq!(
            array.data_type(),
            &self.data_type,
            "`share` relies on values of one type"
        );
        self.extend_values(array)?;
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            self.validity.extend_set(self.len - self.validity.len());
            self.validity.extend(nulls.inner());
            self.null_count += nulls.null_count();
        }
        self.len += array.len();
        Ok(())
    }

    fn extend_values(&mut self, array: &ArrayRef) -> Result<()> {
        match array.data_type() {
            DataType::Null => {}
            DataType::Boolean => self.bits.extend(array.as_boolean().values()),
            DataType::Utf8 | DataType::Binary => self.extend_bytes::<i32>(&array.to_data())?,
            DataType::LargeUtf8 | DataType::LargeBinary => {
                self.extend_bytes::<i64>(&array.to_data())?
            }
            DataType::Utf8View | DataType::BinaryView => self.extend_views(&array.to_data())?,
            DataType::List(_) | DataType::Map(..) => self.extend_lists::<i32>(&array.to_data())?,
            DataType::LargeList(_) => self.extend_lists::<i64>(&array.to_data())?,
            DataType::FixedSizeList(..) => {
                self.children[0].extend(array.as_fixed_size_list().values())?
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
            DataType::Dictionary(..) => self.extend_keys(array)?,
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

    /// Adds `array`'s offsets, moved to start at `base`, and gives the range that they covered.
    fn extend_offsets<O: OffsetSizeTrait>(
        &mut self,
        array: &ArrayData,
        base: usize,
    ) -> Result<(usize, usize)> {
        let offsets = &array.buffer::<O>(0)[..=array.len()];
        let start = offsets[0].as_usize();
        let moved = offsets[1..]
            .iter()
            .map(|offset| O::from_usize(offset.as_usize() - start + base));
        self.slots.extend(
            moved
                .collect::<Option<Vec<_>>>()
                .ok_or_else(too_large)?
                .to_byte_slice(),
        );
        Ok((start, offsets[array.len()].as_usize()))
    }

    fn extend_bytes<O: OffsetSizeTrait>(&mut self, array: &ArrayData) -> Result<()> {
        let (start, end) = self.extend_offsets::<O>(array, self.data.len())?;
        self.data.extend(&array.buffers()[1][start..end]);
        Ok(())
    }

    fn extend_lists<O: OffsetSizeTrait>(&mut self, array: &ArrayData) -> Result<()> {
        let (start, end) = self.extend_offsets::<O>(array, self.children[0].len)?;
        self.children[0]
            .extend(&make_array(array.child_data()[0].clone()).slice(start, end - start))
    }

    fn extend_views(&mut self, array: &ArrayData) -> Result<()> {
        let views = &array.buffer::<u128>(0)[..array.len()];
        let (views, buffers) = super::write::compact_views(
            &views.to_vec().into(),
            &array.buffers()[1..],
            array.nulls(),
        );
        let mut starts = Vec::new();
        for buffer in &buffers {
            starts.push(self.data.len() as u32);
            i32::try_from(self.data.len() + buffer.len()).map_err(|_| too_large())?;
            self.data.extend(buffer);
        }
        let moved = views.iter().map(|view| match ByteView::from(*view) {
            short if short.length <= MAX_INLINE_VIEW_LEN => *view,
            long => long
                .with_offset(starts[long.buffer_index as usize] + long.offset)
                .with_buffer_index(0)
                .as_u128(),
        });
        self.slots.extend(moved.collect::<Vec<_>>().to_byte_slice());
        Ok(())
    }

    /// The values so far.
    #[allow(unsafe_code)]
    pub(super) fn share(&mut self) -> ArrayRef {
        let nulls = (self.null_count > 0).then(|| {
            self.validity.extend_set(self.len - self.validity.len());
            // SAFETY: `null_count` is the sum of the null counts of the bitmaps that were joined.
            unsafe { NullBuffer::new_unchecked(self.validity.share(), self.null_count) }
        });
        let buffers: Vec<Buffer> = match &self.data_type {
            DataType::Boolean => return Arc::new(BooleanArray::new(self.bits.share(), nulls)),
            DataType::Null
            | DataType::Struct(_)
            | DataType::FixedSizeList(..)
            | DataType::RunEndEncoded(..) => Vec::new(),
            two if has_two_buffers(two) => vec![self.slots.share(), self.data.share()],
            _ => vec![self.slots.share()],
        };
        let children = match &mut self.inner {
            Some(inner) => vec![inner.share().to_data()],
            None => self
                .children
                .iter_mut()
                .map(|child| child.share().to_data())
                .collect(),
        };
        let data = ArrayData::builder(self.data_type.clone())
            .len(self.len)
            .nulls(nulls);
        // SAFETY: the buffers hold the values of valid arrays of this type end to end, with
        // offsets, views, run ends and keys moved to match. Checking them again would take
        // quadratic time.
        make_array(unsafe { data.buffers(buffers).child_data(children).build_unchecked() })
    }
}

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
