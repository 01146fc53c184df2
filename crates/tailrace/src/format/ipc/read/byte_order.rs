//! Swaps data that was written with the other endianness (Columnar Format, "Byte Order").

use arrow_buffer::{Buffer, MutableBuffer};
use arrow_data::MAX_INLINE_VIEW_LEN;
use arrow_schema::{DataType, IntervalUnit};

/// Copies `buffer`, swapping each value of `width` bytes. Intervals and views are swapped part by
/// part.
pub(super) fn swapped(buffer: &[u8], width: usize, data_type: &DataType) -> Buffer {
    let mut copy = MutableBuffer::with_capacity(buffer.len());
    copy.extend_from_slice(buffer);
    let values = copy.as_slice_mut().chunks_exact_mut(width);
    match data_type {
        DataType::Interval(IntervalUnit::DayTime) => {
            values.for_each(|value| reverse_parts(value, &[4, 4]))
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            values.for_each(|value| reverse_parts(value, &[4, 4, 8]))
        }
        DataType::Utf8View | DataType::BinaryView => values.for_each(swap_view),
        _ => values.for_each(<[u8]>::reverse),
    }
    copy.into()
}

fn reverse_parts(mut value: &mut [u8], widths: &[usize]) {
    for width in widths {
        let (part, rest) = value.split_at_mut(*width);
        part.reverse();
        value = rest;
    }
}

/// A view is a length, and then either the inlined value, or a prefix, a buffer index and an offset
/// (Columnar Format, "Variable-size Binary View Layout").
fn swap_view(view: &mut [u8]) {
    view[..4].reverse();
    if view
        .first_chunk()
        .is_some_and(|len| u32::from_ne_bytes(*len) > MAX_INLINE_VIEW_LEN)
    {
        reverse_parts(&mut view[8..], &[4, 4]);
    }
}
