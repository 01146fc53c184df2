//! Strings and binaries, which are borrowed instead of copied where possible.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{Array, GenericByteArray, GenericByteViewArray};
use arrow_buffer::ArrowNativeType;

use super::{ValueSelection, too_large};
use crate::error::Result;
use crate::format::parquet::encoding::values::Values;
use crate::kernel::compact::compact;

pub(crate) fn fixed_binaries<'a>(
    array: &'a dyn Array,
    selection: &ValueSelection,
    width: usize,
) -> Values<'a> {
    let ValueSelection { range, keep } = selection;
    let all = &array.as_fixed_size_binary().value_data()[range.start * width..range.end * width];
    let Some(keep) = keep else {
        return Values::Fixed {
            width,
            data: all.into(),
        };
    };
    let mut data = Vec::with_capacity(keep.count_set_bits() * width);
    keep.set_slices()
        .for_each(|(start, end)| data.extend_from_slice(&all[start * width..end * width]));
    Values::Fixed {
        width,
        data: data.into(),
    }
}

pub(crate) fn with_i32_offsets<'a, T: ByteArrayType<Offset = i32>>(
    array: &'a GenericByteArray<T>,
    selection: &ValueSelection,
) -> Values<'a> {
    let offsets = &array.value_offsets()[selection.range.start..=selection.range.end];
    without_nulls(
        bytemuck::cast_slice(offsets).into(),
        array.value_data(),
        selection,
    )
}

pub(crate) fn with_i64_offsets<'a, T: ByteArrayType<Offset = i64>>(
    array: &'a GenericByteArray<T>,
    selection: &ValueSelection,
) -> Result<Values<'a>> {
    let offsets = &array.value_offsets()[selection.range.start..=selection.range.end];
    i32::try_from(offsets[offsets.len() - 1] - offsets[0]).map_err(|_| too_large())?;
    let from_zero = offsets
        .iter()
        .map(|offset| (offset - offsets[0]) as u32)
        .collect();
    Ok(without_nulls(
        from_zero,
        &array.value_data()[offsets[0].as_usize()..],
        selection,
    ))
}

fn without_nulls<'a>(
    offsets: Cow<'a, [u32]>,
    data: &'a [u8],
    selection: &ValueSelection,
) -> Values<'a> {
    let Some(keep) = &selection.keep else {
        return Values::Bytes {
            offsets,
            data: data.into(),
        };
    };
    // Nulls seldom cover any bytes, and then the data can stay where it is.
    if (!keep)
        .set_indices()
        .all(|index| offsets[index] == offsets[index + 1])
    {
        let mut starts = compact(&offsets[..keep.len()], keep);
        starts.push(offsets[keep.len()]);
        return Values::Bytes {
            offsets: starts.into(),
            data: data.into(),
        };
    }
    let all = Values::Bytes {
        offsets,
        data: data.into(),
    };
    all.gather(&keep.set_indices_u32().collect::<Vec<_>>())
}

pub(crate) fn views<T: ByteViewType + ?Sized>(
    array: &GenericByteViewArray<T>,
    selection: &ValueSelection,
) -> Result<Values<'static>> {
    const BLOCK: usize = 32;
    let views = &array.views()[selection.range.clone()];
    let views: Cow<'_, [u128]> = selection
        .keep
        .as_ref()
        .map_or(views.into(), |keep| compact(views, keep).into());
    let total: usize = views.iter().map(|view| *view as u32 as usize).sum();
    i32::try_from(total).map_err(|_| too_large())?;
    let buffers = array.data_buffers();
    let mut data = vec![0; total + BLOCK];
    let mut at = 0;
    let mut offsets = Vec::with_capacity(views.len() + 1);
    offsets.push(0);
    offsets.extend(views.iter().map(|view| {
        let len = *view as u32 as usize;
        if len <= 12 {
            data[at..at + 16].copy_from_slice(&(view >> 32).to_le_bytes());
        } else {
            let rest = &buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..];
            match rest.first_chunk::<BLOCK>() {
                Some(block) if len <= BLOCK => data[at..at + BLOCK].copy_from_slice(block),
                _ => data[at..at + len].copy_from_slice(&rest[..len]),
            }
        }
        at += len;
        at as u32
    }));
    Ok(Values::Bytes {
        offsets: offsets.into(),
        data: data.into(),
    })
}
