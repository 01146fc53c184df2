//! Turns a leaf's slots into an Arrow array.

use std::sync::Arc;

use arrow_array::types::{
    BinaryType, BinaryViewType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type,
};
use arrow_array::{ArrayRef, BinaryViewArray, GenericByteArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use super::convert::{fixed_array, invalid};
use crate::array::views::view_array;
use crate::error::{Result, error};
use crate::kernel::byte_arrays::flatten;

/// The array of `len` slots without nulls. For strings and binaries they are views of `buffers`.
pub(super) fn checked_array(
    data_type: &DataType,
    slots: Buffer,
    buffers: Vec<Buffer>,
    len: usize,
) -> Result<ArrayRef> {
    if !data_type.is_string()
        && !matches!(
            data_type,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView
        )
    {
        return fixed_array(data_type, slots, len, None);
    }
    let views = view_array::<BinaryViewType>(slots.into(), buffers, None)?;
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(&views, data_type, &strict).map_err(invalid)
}

/// The array of `len` slots.
///
/// # Safety
///
/// For strings and binaries there are `len` slots and nulls, and each slot is zeros or a view that
/// `parse_views` made of one of `buffers`, as text if `data_type` is.
#[allow(unsafe_code)]
pub(super) unsafe fn trusted_array(
    data_type: &DataType,
    slots: Buffer,
    buffers: Vec<Buffer>,
    len: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    // SAFETY: the caller vouches for the views.
    let array: ArrayRef = unsafe {
        match data_type {
            DataType::Utf8 => with_offsets::<Utf8Type>(&slots, &buffers, nulls)?,
            DataType::LargeUtf8 => with_offsets::<LargeUtf8Type>(&slots, &buffers, nulls)?,
            DataType::Binary => with_offsets::<BinaryType>(&slots, &buffers, nulls)?,
            DataType::LargeBinary => with_offsets::<LargeBinaryType>(&slots, &buffers, nulls)?,
            DataType::Utf8View => Arc::new(StringViewArray::new_unchecked(
                slots.into(),
                buffers.into(),
                nulls,
            )),
            DataType::BinaryView => Arc::new(BinaryViewArray::new_unchecked(
                slots.into(),
                buffers.into(),
                nulls,
            )),
            _ => return fixed_array(data_type, slots, len, nulls),
        }
    };
    debug_assert!(array.to_data().validate_full().is_ok());
    Ok(array)
}

/// # Safety
///
/// As for [`trusted_array`].
#[allow(unsafe_code)]
unsafe fn with_offsets<T: ByteArrayType>(
    views: &[u8],
    buffers: &[Buffer],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let (offsets, data) = flatten::<T::Offset>(views.as_chunks().0, buffers).ok_or_else(|| {
        error!(
            Value,
            "one row has over 2 GiB of strings or binaries; read it with the option views"
        )
    })?;
    // SAFETY: `flatten` gives rising offsets that end at the end of the data, and the values
    // between them were checked by `parse_views` if they are text.
    Ok(Arc::new(unsafe {
        GenericByteArray::<T>::new_unchecked(
            OffsetBuffer::new_unchecked(offsets.into()),
            Buffer::from_vec(data),
            nulls,
        )
    }))
}
