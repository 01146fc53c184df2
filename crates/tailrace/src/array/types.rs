//! Walks over Arrow types.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};

/// The item of any kind of list.
pub(crate) fn item(list: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match list {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// The same kind of list with another item.
pub(crate) fn with_item(list: &DataType, item: FieldRef) -> DataType {
    match list {
        DataType::LargeList(_) => DataType::LargeList(item),
        DataType::ListView(_) => DataType::ListView(item),
        DataType::LargeListView(_) => DataType::LargeListView(item),
        DataType::FixedSizeList(_, size) => DataType::FixedSizeList(item, *size),
        _ => DataType::List(item),
    }
}

/// The fields directly under a type. A dictionary has those of its values.
pub(crate) fn children(data_type: &DataType) -> Vec<&FieldRef> {
    match data_type {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => vec![item],
        DataType::Struct(fields) => fields.iter().collect(),
        DataType::Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
        DataType::RunEndEncoded(ends, values) => vec![ends, values],
        DataType::Dictionary(_, values) => children(values),
        _ => Vec::new(),
    }
}

/// The type of the values behind any dictionary or run-end encoding.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        other => other,
    }
}

/// `field` after `change` has been applied to it and to every field below it, children first.
pub(crate) fn map_field(field: &Field, change: &impl Fn(Field) -> Field) -> FieldRef {
    let data_type = map_children(field.data_type(), change);
    Arc::new(change(field.clone().with_data_type(data_type)))
}

/// The same for every field of a schema.
pub(crate) fn map_schema(schema: &Schema, change: &impl Fn(Field) -> Field) -> Schema {
    let fields: Fields = schema
        .fields()
        .iter()
        .map(|field| map_field(field, change))
        .collect();
    Schema::new_with_metadata(fields, schema.metadata().clone())
}

fn map_children(data_type: &DataType, change: &impl Fn(Field) -> Field) -> DataType {
    use DataType::*;
    let child = |field: &FieldRef| map_field(field, change);
    match data_type {
        Struct(fields) => Struct(fields.iter().map(child).collect()),
        Map(entries, is_sorted) => Map(child(entries), *is_sorted),
        Union(fields, mode) => Union(
            fields.iter().map(|(id, it)| (id, child(it))).collect(),
            *mode,
        ),
        RunEndEncoded(ends, values) => RunEndEncoded(Arc::clone(ends), child(values)),
        Dictionary(key, values) => Dictionary(key.clone(), Box::new(map_children(values, change))),
        other => item(other).map_or_else(|| other.clone(), |item| with_item(other, child(item))),
    }
}

/// Whether `test` holds for one of `fields`, or for a field below them.
pub(crate) fn any_field<'a>(
    fields: impl IntoIterator<Item = &'a FieldRef>,
    test: &impl Fn(&Field) -> bool,
) -> bool {
    fields
        .into_iter()
        .any(|field| test(field) || any_field(children(field.data_type()), test))
}

/// The same kind of encoding, if any, around other values.
pub(crate) fn with_values(data_type: &DataType, values: DataType) -> DataType {
    match data_type {
        DataType::Dictionary(key, inner) => {
            DataType::Dictionary(key.clone(), with_values(inner, values).into())
        }
        DataType::RunEndEncoded(ends, inner) => {
            let values = with_values(inner.data_type(), values);
            DataType::RunEndEncoded(
                Arc::clone(ends),
                Field::clone(inner).with_data_type(values).into(),
            )
        }
        _ => values,
    }
}

pub(crate) fn is_binary(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView
    )
}

/// How many of `unit` make a second.
pub(crate) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}
