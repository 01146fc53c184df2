//! Estimates the text of some rows, which can be far larger than their Arrow form.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait, RecordBatch};
use arrow_schema::{DataType, Fields};

use crate::array::size::{array_bytes, repeated_bytes, span};
use crate::array::types::{children, is_binary, value_type};

/// Measures the batches of one schema.
pub(crate) struct TextSize {
    /// What each row takes whatever its values.
    per_row: usize,
    /// The columns whose values differ in size.
    varying: Vec<usize>,
}

impl TextSize {
    pub(crate) fn new(fields: &Fields, has_keys: bool) -> Self {
        let key = |name: &str| if has_keys { name.len() + 3 } else { 0 };
        let each = fields
            .iter()
            .map(|field| key(field.name()) + per_value(field.data_type()));
        let is_varying = |index: &usize| {
            let data_type = fields[*index].data_type();
            !data_type.is_primitive() && !matches!(data_type, DataType::Boolean | DataType::Null)
        };
        Self {
            per_row: each.sum::<usize>() + 1,
            varying: (0..fields.len()).filter(is_varying).collect(),
        }
    }

    pub(crate) fn of(&self, batch: &RecordBatch, rows: Range<usize>) -> usize {
        let varying = self.varying.iter().map(|index| {
            let column = batch.column(*index);
            let bytes = array_bytes(column, rows.clone()).max(repeated_bytes(column, rows.clone()));
            let digits = if is_binary(value_type(column.data_type())) {
                2
            } else {
                1
            };
            bytes
                .saturating_mul(digits)
                .saturating_add(item_bytes(column, rows.clone()))
        });
        varying.fold(
            self.per_row.saturating_mul(rows.len()),
            usize::saturating_add,
        )
    }
}

/// A value's text and the mark after it, but for the bytes of strings and the items of lists.
fn per_value(data_type: &DataType) -> usize {
    match value_type(data_type) {
        DataType::Boolean | DataType::Null => 6,
        DataType::Timestamp(..) | DataType::Date64 | DataType::Interval(_) => 28,
        decimal if decimal.is_decimal() => 16,
        members @ (DataType::Struct(_) | DataType::Union(..)) => {
            let members = children(members).into_iter();
            3 + members
                .map(|field| field.name().len() + 3 + per_value(field.data_type()))
                .sum::<usize>()
        }
        other => other.primitive_width().map_or(3, |width| 2 * width + 3),
    }
}

/// What [`per_value`] gives for all the items of the lists in `rows`, at any depth.
fn item_bytes(array: &dyn Array, rows: Range<usize>) -> usize {
    let items = |items: &dyn Array, rows: Range<usize>| {
        let own = per_value(items.data_type()).saturating_mul(rows.len());
        own.saturating_add(item_bytes(items, rows))
    };
    // Values that rows may share count at their average.
    let shared = |values: &dyn Array, count: usize| {
        items(values, 0..values.len())
            .div_ceil(values.len().max(1))
            .saturating_mul(count)
    };
    match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            items(lists.values(), span(lists.offsets(), &rows))
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            items(lists.values(), span(lists.offsets(), &rows))
        }
        DataType::Map(..) => items(
            array.as_map().entries(),
            span(array.as_map().offsets(), &rows),
        ),
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            items(
                array.as_fixed_size_list().values(),
                rows.start * size..rows.end * size,
            )
        }
        DataType::ListView(_) => {
            let lists = array.as_list_view::<i32>();
            shared(lists.values(), total(&lists.sizes()[rows]))
        }
        DataType::LargeListView(_) => {
            let lists = array.as_list_view::<i64>();
            shared(lists.values(), total(&lists.sizes()[rows]))
        }
        DataType::Struct(_) => {
            let members = array.as_struct().columns().iter();
            members
                .map(|member| item_bytes(member, rows.clone()))
                .fold(0, usize::saturating_add)
        }
        other if value_type(other).is_nested() => {
            let data = array.to_data();
            let children = data
                .child_data()
                .iter()
                .cloned()
                .map(arrow_array::make_array);
            children
                .map(|child| shared(&child, rows.len()))
                .max()
                .unwrap_or(0)
        }
        _ => 0,
    }
}

fn total<O: OffsetSizeTrait>(sizes: &[O]) -> usize {
    sizes
        .iter()
        .map(|size| size.as_usize())
        .fold(0, usize::saturating_add)
}
