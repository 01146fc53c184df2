//! Walks from a top-level array to a leaf, through structs, lists, dictionaries and runs.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, downcast_dictionary_array, downcast_run_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use crate::array::size::span;
use crate::format::parquet::schema::from_arrow::PathStep;

/// Where the items of each list lie.
#[derive(Clone, Copy)]
pub(crate) enum ListLayout<'a> {
    Offsets(&'a [i32]),
    LargeOffsets(&'a [i64]),
    Fixed(usize),
    Views(&'a [i32], &'a [i32]),
    LargeViews(&'a [i64], &'a [i64]),
}

impl<'a> ListLayout<'a> {
    /// The lists of a list or map array, and the array of their items.
    pub(crate) fn of(array: &'a dyn Array) -> (Self, &'a dyn Array) {
        match array.data_type() {
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                (Self::Offsets(lists.offsets()), lists.values().as_ref())
            }
            DataType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                (Self::LargeOffsets(lists.offsets()), lists.values().as_ref())
            }
            DataType::ListView(_) => {
                let lists = array.as_list_view::<i32>();
                (
                    Self::Views(lists.offsets(), lists.sizes()),
                    lists.values().as_ref(),
                )
            }
            DataType::LargeListView(_) => {
                let lists = array.as_list_view::<i64>();
                (
                    Self::LargeViews(lists.offsets(), lists.sizes()),
                    lists.values().as_ref(),
                )
            }
            DataType::FixedSizeList(_, size) => (
                Self::Fixed(*size as usize),
                array.as_fixed_size_list().values().as_ref(),
            ),
            _ => (
                Self::Offsets(array.as_map().offsets()),
                array.as_map().entries(),
            ),
        }
    }

    /// The items of the lists in `rows`. `None` for list views, whose items need not be contiguous.
    pub(crate) fn span(self, rows: Range<usize>) -> Option<Range<usize>> {
        match self {
            Self::Offsets(offsets) => {
                Some(offsets[rows.start].as_usize()..offsets[rows.end].as_usize())
            }
            Self::LargeOffsets(offsets) => {
                Some(offsets[rows.start].as_usize()..offsets[rows.end].as_usize())
            }
            Self::Fixed(size) => Some(rows.start * size..rows.end * size),
            Self::Views(..) | Self::LargeViews(..) => None,
        }
    }

    pub(crate) fn items(self, row: usize) -> Range<usize> {
        let (start, len) = match self {
            Self::Views(offsets, sizes) => (offsets[row].as_usize(), sizes[row].as_usize()),
            Self::LargeViews(offsets, sizes) => (offsets[row].as_usize(), sizes[row].as_usize()),
            _ => return self.span(row..row + 1).unwrap_or_default(),
        };
        start..start + len
    }

    /// Appends the number of items in each of `rows`. A page has under 2^31 in all.
    pub(crate) fn append_lengths(self, rows: Range<usize>, out: &mut Vec<u32>) {
        match self {
            Self::Offsets(offsets) => out.extend(
                offsets[rows.start..=rows.end]
                    .windows(2)
                    .map(|pair| (pair[1] - pair[0]) as u32),
            ),
            _ => out.extend(rows.map(|row| self.items(row).len() as u32)),
        }
    }
}

/// The array that a dictionary's keys or a run array's runs stand for.
pub(crate) fn encoded_values(array: &dyn Array) -> &ArrayRef {
    downcast_run_array! {
        array => array.values(),
        _ => array.as_any_dictionary().values(),
    }
}

/// Calls `visit` with the index in [`encoded_values`] of each stretch of `rows`, and the stretch's
/// length. A null key has no index.
pub(crate) fn visit_encoded(
    array: &dyn Array,
    rows: Range<usize>,
    visit: &mut dyn FnMut(Option<usize>, usize),
) {
    if rows.is_empty() {
        return;
    }
    downcast_run_array! {
        array => {
            let ends = array.run_ends();
            let mut run = ends.get_physical_index(rows.start);
            let mut at = rows.start;
            while at < rows.end {
                let end = (ends.values()[run].as_usize() - ends.offset()).min(rows.end);
                visit(Some(run), end - at);
                run += 1;
                at = end;
            }
        },
        _ => downcast_dictionary_array! {
            array => rows.for_each(|row| visit(array.key(row), 1)),
            other => unreachable!("{other} has neither keys nor runs"),
        },
    }
}

/// The array at the end of `steps`.
pub(crate) fn leaf_array<'a>(array: &'a dyn Array, steps: &[PathStep]) -> &'a dyn Array {
    steps.iter().fold(array, |array, step| match step {
        PathStep::Optional | PathStep::Required => array,
        PathStep::Child(index) => array.as_struct().column(*index).as_ref(),
        PathStep::Items => ListLayout::of(array).1,
        PathStep::Expand => encoded_values(array).as_ref(),
    })
}

/// About the bytes that `rows` take as plain values, each of `width` bytes plus the contents of a
/// byte array. It is never less than the number of their levels.
pub(crate) fn estimate_size(
    array: &dyn Array,
    steps: &[PathStep],
    rows: Range<usize>,
    width: usize,
) -> usize {
    let Some((step, rest)) = steps.split_first() else {
        return contents(array, rows.clone()).saturating_add(rows.len().saturating_mul(width));
    };
    match step {
        PathStep::Optional | PathStep::Required => estimate_size(array, rest, rows, width),
        PathStep::Child(index) => {
            estimate_size(array.as_struct().column(*index).as_ref(), rest, rows, width)
        }
        PathStep::Items => {
            let (lists, items) = ListLayout::of(array);
            let of_items = |span| estimate_size(items, rest, span, width);
            let one_by_one = || {
                rows.clone()
                    .map(|row| of_items(lists.items(row)))
                    .fold(0, usize::saturating_add)
            };
            lists
                .span(rows.clone())
                .map_or_else(one_by_one, of_items)
                .saturating_add(rows.len())
        }
        PathStep::Expand => {
            let values = encoded_values(array).as_ref();
            let mut total = 0usize;
            visit_encoded(array, rows, &mut |index, count| {
                let each = index.map_or(1, |index| {
                    estimate_size(values, rest, index..index + 1, width)
                });
                total = total.saturating_add(each.saturating_mul(count));
            });
            total
        }
    }
}

/// The bytes of the strings or binaries in `rows`, or 0 for another type.
fn contents(array: &dyn Array, rows: Range<usize>) -> usize {
    let lengths = |views: &[u128]| views.iter().map(|view| *view as u32 as usize).sum();
    match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets(), &rows).len(),
        DataType::Binary => span(array.as_binary::<i32>().offsets(), &rows).len(),
        DataType::LargeUtf8 => span(array.as_string::<i64>().offsets(), &rows).len(),
        DataType::LargeBinary => span(array.as_binary::<i64>().offsets(), &rows).len(),
        DataType::Utf8View => lengths(&array.as_string_view().views()[rows]),
        DataType::BinaryView => lengths(&array.as_binary_view().views()[rows]),
        _ => 0,
    }
}
