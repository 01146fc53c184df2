//! How many bytes the rows of an array take, whatever larger buffers it was sliced from.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait, RecordBatch, downcast_run_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use super::keys::for_each_key;
use super::types::children;

/// What an array takes beside its buffers, which matters when batches are tiny.
pub(crate) const ARRAY_OVERHEAD: usize = 160;

/// The bytes that `batch`'s rows take in memory. Only view columns cost time for each row.
pub(crate) fn batch_bytes(batch: &RecordBatch) -> usize {
    rows_bytes(batch, 0..batch.num_rows())
}

/// Like [`batch_bytes`], for some of the rows.
pub(crate) fn rows_bytes(batch: &RecordBatch, rows: Range<usize>) -> usize {
    batch
        .columns()
        .iter()
        .map(|column| array_bytes(column, rows.clone()))
        .sum()
}

/// `batch` in slices of up to `max_rows` rows.
pub(crate) fn parts(batch: &RecordBatch, max_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let rows = batch.num_rows();
    (0..rows)
        .step_by(max_rows)
        .map(move |start| match rows <= max_rows {
            true => batch.clone(),
            false => batch.slice(start, max_rows.min(rows - start)),
        })
}

/// The most leading rows of `batch` that take at most `bytes`, which may be none.
pub(crate) fn rows_within(batch: &RecordBatch, bytes: usize) -> usize {
    leading_within(batch.num_rows(), bytes, |rows| rows_bytes(batch, rows))
}

/// Like [`rows_within`], for `rows` rows that take what `measure` says.
pub(crate) fn leading_within(
    rows: usize,
    bytes: usize,
    measure: impl Fn(Range<usize>) -> usize,
) -> usize {
    // Doubling first keeps the cost near that of the answer when a huge batch is cut many times.
    let (mut fits, mut probe) = (0, rows.min(1 << 16));
    while measure(0..probe) <= bytes {
        if probe == rows {
            return rows;
        }
        (fits, probe) = (probe, rows.min(probe * 2));
    }
    let mut left = bytes.saturating_sub(measure(0..fits));
    while probe - fits > 1 {
        let middle = fits.midpoint(probe);
        match left.checked_sub(measure(fits..middle)) {
            Some(still_left) => (fits, left) = (middle, still_left),
            None => probe = middle,
        }
    }
    fits
}

/// The bytes that `rows` of `array` take. Values that rows may share, such as a dictionary's, count
/// at their average size for each row, up to their whole size.
pub(crate) fn array_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    let count = rows.len();
    if count == 0 {
        return 0;
    }
    let validity = array.nulls().map_or(0, |_| count / 8);
    let whole = |values: &dyn Array| array_bytes(values, 0..values.len());
    let share =
        |bytes: usize, of: usize| (bytes.div_ceil(of.max(1)).saturating_mul(count)).min(bytes);
    let values = match array.data_type() {
        DataType::Null => 0,
        DataType::Boolean => count.div_ceil(8),
        DataType::FixedSizeBinary(width) => count * *width as usize,
        DataType::Utf8 => 4 * count + span(array.as_string::<i32>().offsets(), &rows).len(),
        DataType::Binary => 4 * count + span(array.as_binary::<i32>().offsets(), &rows).len(),
        DataType::LargeUtf8 => 8 * count + span(array.as_string::<i64>().offsets(), &rows).len(),
        DataType::LargeBinary => 8 * count + span(array.as_binary::<i64>().offsets(), &rows).len(),
        DataType::Utf8View => view_bytes(&array.as_string_view().views()[rows]),
        DataType::BinaryView => view_bytes(&array.as_binary_view().views()[rows]),
        DataType::List(_) => list_bytes::<i32>(array, &rows),
        DataType::LargeList(_) => list_bytes::<i64>(array, &rows),
        DataType::ListView(_) => list_view_bytes::<i32>(array, rows),
        DataType::LargeListView(_) => list_view_bytes::<i64>(array, rows),
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            array_bytes(
                array.as_fixed_size_list().values(),
                rows.start * size..rows.end * size,
            )
        }
        DataType::Map(..) => {
            let map = array.as_map();
            4 * count + array_bytes(map.entries(), span(map.offsets(), &rows))
        }
        DataType::Struct(_) => {
            let children = array.as_struct().columns().iter();
            children.map(|child| array_bytes(child, rows.clone())).sum()
        }
        DataType::Union(fields, _) => {
            let children = fields
                .iter()
                .map(|(id, _)| whole(array.as_union().child(id)));
            5 * count + share(children.sum(), array.len())
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = dictionary.values();
            array_bytes(dictionary.keys(), rows)
                + share(values.get_buffer_memory_size(), values.len())
        }
        DataType::RunEndEncoded(..) => downcast_run_array! {
            array => {
                let runs = array.get_physical_index(rows.start)..array.get_physical_index(rows.end - 1) + 1;
                8 * runs.len() + array_bytes(array.values(), runs)
            },
            _ => 0,
        },
        primitive => count * primitive.primitive_width().unwrap_or(0),
    };
    validity + values
}

/// A bound on the bytes of the dictionary and run-end values in `rows` of `array`, counted once for
/// each row that has them.
pub(crate) fn repeated_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    if rows.is_empty() || !repeats_values(array.data_type()) {
        return 0;
    }
    let each = |values: &dyn Array, index: usize| {
        array_bytes(values, index..index + 1)
            .saturating_add(repeated_bytes(values, index..index + 1))
    };
    let sum = |sizes: &mut dyn Iterator<Item = usize>| sizes.fold(0, usize::saturating_add);
    match array.data_type() {
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let (keys, values) = (
                dictionary.keys().slice(rows.start, rows.len()),
                dictionary.values(),
            );
            if let Some(width) = values.data_type().primitive_width() {
                return width * rows.len();
            }
            let mut total = 0usize;
            match values.as_string_opt::<i32>() {
                // Short words count as the longest, which saves a pass over the keys.
                Some(texts) if texts.len() <= 8 * rows.len() && longest(texts) <= SHORT_WORD => {
                    total = rows.len() * (4 + longest(texts))
                }
                Some(texts) => {
                    for_each_key(&keys, |key| total += 4 + texts.value_length(key) as usize)
                }
                None => for_each_key(&keys, |key| total = total.saturating_add(each(values, key))),
            }
            total
        }
        DataType::RunEndEncoded(..) => downcast_run_array! {
            array => {
                let runs = array.slice(rows.start, rows.len());
                let mut start = 0;
                let ends = (runs.get_start_physical_index()..).zip(runs.run_ends().sliced_values());
                sum(&mut ends.map(|(run, end)| {
                    let end = end.as_usize();
                    each(array.values(), run).saturating_mul(end - std::mem::replace(&mut start, end))
                }))
            },
            _ => 0,
        },
        DataType::Struct(_) => sum(&mut array
            .as_struct()
            .columns()
            .iter()
            .map(|child| repeated_bytes(child, rows.clone()))),
        DataType::List(_) => repeated_bytes(
            array.as_list::<i32>().values(),
            span(array.as_list::<i32>().offsets(), &rows),
        ),
        DataType::LargeList(_) => repeated_bytes(
            array.as_list::<i64>().values(),
            span(array.as_list::<i64>().offsets(), &rows),
        ),
        DataType::Map(..) => repeated_bytes(
            array.as_map().entries(),
            span(array.as_map().offsets(), &rows),
        ),
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            repeated_bytes(
                array.as_fixed_size_list().values(),
                rows.start * size..rows.end * size,
            )
        }
        _ => sum(&mut rows.map(|row| {
            let value = match array.data_type() {
                DataType::ListView(_) => array.as_list_view::<i32>().value(row),
                DataType::LargeListView(_) => array.as_list_view::<i64>().value(row),
                _ => array.as_union().value(row),
            };
            repeated_bytes(&value, 0..value.len())
        })),
    }
}

const SHORT_WORD: usize = 32;

fn longest(texts: &arrow_array::StringArray) -> usize {
    let offsets = texts.value_offsets();
    offsets
        .iter()
        .zip(&offsets[1..])
        .fold(0, |longest, (start, end)| longest.max(end - start)) as usize
}

fn repeats_values(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Dictionary(..) | DataType::RunEndEncoded(..)
    ) || children(data_type)
        .iter()
        .any(|child| repeats_values(child.data_type()))
}

/// The child values that `rows` cover.
pub(crate) fn span<O: OffsetSizeTrait>(offsets: &[O], rows: &Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

fn view_bytes(views: &[u128]) -> usize {
    let lengths = views.iter().map(|view| *view as u32 as usize);
    16 * views.len() + lengths.filter(|length| *length > 12).sum::<usize>()
}

fn list_bytes<O: OffsetSizeTrait>(array: &dyn Array, rows: &Range<usize>) -> usize {
    let list = array.as_list::<O>();
    size_of::<O>() * rows.len() + array_bytes(list.values(), span(list.offsets(), rows))
}

fn list_view_bytes<O: OffsetSizeTrait>(array: &dyn Array, rows: Range<usize>) -> usize {
    let list = array.as_list_view::<O>();
    let items: usize = list.sizes()[rows.clone()]
        .iter()
        .map(|size| size.as_usize())
        .sum();
    let sample = list.values().len().min(items).max(1);
    let sampled = array_bytes(list.values(), 0..sample.min(list.values().len()));
    2 * size_of::<O>() * rows.len() + sampled.div_ceil(sample).saturating_mul(items)
}
