//! Builds string and binary arrays from untrusted buffers, checking a whole buffer at a time.

#![allow(unsafe_code)]

use arrow_array::types::ByteArrayType;
use arrow_array::{GenericByteArray, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;

use crate::error::{Result, error};
use crate::kernel::cpu::vectorised;

/// Checks that there are offsets, and that they start at zero or later and never fall.
pub(crate) fn offsets<O: OffsetSizeTrait>(offsets: ScalarBuffer<O>) -> Result<OffsetBuffer<O>> {
    let Some((first, rest)) = offsets.split_first() else {
        return Err(error!(Corrupt, "the offsets are missing"));
    };
    // Without an early exit the compiler vectorises this.
    let falls = vectorised(
        #[inline(always)]
        || {
            let mut falls = false;
            for (a, b) in offsets.iter().zip(rest) {
                falls |= a > b;
            }
            falls
        },
    );
    if falls || *first < O::default() {
        return Err(error!(
            Corrupt,
            "an offset is negative or less than the one before it"
        ));
    }
    // SAFETY: just checked: not empty, not negative, never falling.
    Ok(unsafe { OffsetBuffer::new_unchecked(offsets) })
}

/// Like `GenericByteArray::try_new`, but faster. Bytes under a null must be UTF-8 too.
pub(crate) fn byte_array<T: ByteArrayType>(
    offsets: OffsetBuffer<T::Offset>,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<GenericByteArray<T>> {
    let rows = offsets.len() - 1;
    let (start, end) = (offsets[0].as_usize(), offsets[rows].as_usize());
    if end > values.len() {
        return Err(error!(
            Corrupt,
            "the offsets reach byte {end} of {}",
            values.len()
        ));
    }
    if nulls.as_ref().is_some_and(|nulls| nulls.len() != rows) {
        return Err(error!(
            Corrupt,
            "the validity bitmap is not {rows} values long"
        ));
    }
    let is_text = matches!(T::DATA_TYPE, DataType::Utf8 | DataType::LargeUtf8);
    if is_text && !is_utf8(&values[..end], start, &offsets) {
        return Err(error!(Corrupt, "a string is not valid UTF-8"));
    }
    // SAFETY: the offsets lie inside `values`, the lengths agree, and every string is UTF-8.
    Ok(unsafe { GenericByteArray::new_unchecked(offsets, values, nulls) })
}

fn is_utf8<O: OffsetSizeTrait>(values: &[u8], start: usize, offsets: &[O]) -> bool {
    let text = &values[start..];
    is_ascii(text)
        || (simdutf8::basic::from_utf8(text).is_ok()
            && offsets
                .iter()
                .fold(true, |all, at| all & is_boundary(values, at.as_usize())))
}

/// Unlike the standard library's, this uses the widest vectors that the processor has.
fn is_ascii(text: &[u8]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            for chunk in text.chunks(4096) {
                if !chunk.iter().fold(0, |all, byte| all | byte).is_ascii() {
                    return false;
                }
            }
            true
        },
    )
}

/// Whether no character of valid `text` straddles `at`.
#[inline]
pub(crate) fn is_boundary(text: &[u8], at: usize) -> bool {
    text.get(at).is_none_or(|byte| *byte as i8 >= -0x40)
}
