//! The attributes of a type that say what only Arrow has. Other readers ignore them.

use arrow_schema::{DataType, Field, Metadata, TimeUnit};
use serde_json::Value;

use super::leaf_types::describe_leaf;
use super::{Attributes, keys};
use crate::array::types::{item, value_type, with_item};

/// The name of a timestamp's zone.
const ZONE: &str = "arrow.timezone";
/// `Date64`, or the storage type of an extension type. For a list it gives only the kind.
const TYPE: &str = "arrow.type";
/// The field metadata that cannot be attributes of an Avro field.
const METADATA: &str = "arrow.metadata";
pub(super) const KEYS: [&str; 3] = [ZONE, TYPE, METADATA];

/// Holds [`TYPE`] in the metadata of a field that is decoded as another type.
const PENDING_TYPE: &str = "avro.arrow.type";
/// The zone of an Avro timestamp.
const UTC: &str = "+00:00";

/// The attributes for values of `data_type`, with `metadata` that has no other place.
pub(super) fn describe(
    data_type: &DataType,
    is_in_extension: bool,
    metadata: Attributes,
) -> Attributes {
    use DataType::*;
    let mut attributes = Attributes::new();
    if let Timestamp(_, Some(zone)) = value_type(data_type)
        && **zone != *UTC
    {
        attributes.insert(ZONE.into(), zone.as_ref().into());
    }
    let exact = match (data_type, item(data_type)) {
        _ if *value_type(data_type) == Date64 => Some(Date64),
        _ if !is_in_extension => None,
        (_, Some(item)) => Some(with_item(
            data_type,
            Field::new(item.name(), Null, true).into(),
        )),
        (Boolean | Int32 | Int64 | Float32 | Float64 | Utf8 | Binary | FixedSizeBinary(_), _) => {
            None
        }
        _ => Some(data_type.clone()).filter(|it| !value_type(it).is_nested()),
    };
    attributes.extend(exact.map(|exact| (TYPE.into(), exact.to_string().into())));
    attributes.extend((!metadata.is_empty()).then(|| (METADATA.into(), metadata.into())));
    attributes
}

/// Applies `attributes` to a field, as far as its values are decoded the same either way.
pub(super) fn apply(attributes: &Attributes, mut field: Field) -> Field {
    let text = |key| attributes.get(key).and_then(Value::as_str);
    for (key, value) in attributes
        .get(METADATA)
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
    {
        field.metadata_mut().extend(
            value
                .as_str()
                .filter(|_| !keys::is_reserved(key))
                .map(|value| (key, value)),
        );
    }
    if let (DataType::Timestamp(unit, Some(_)), Some(zone)) = (
        field.data_type(),
        text(ZONE).filter(|zone| !zone.is_empty()),
    ) {
        field.set_data_type(DataType::Timestamp(*unit, Some(zone.into())));
    }
    match (field.data_type(), text(TYPE)) {
        (DataType::Timestamp(TimeUnit::Millisecond, None), Some("Date64")) => {
            field.set_data_type(DataType::Date64)
        }
        (_, pending) => field
            .metadata_mut()
            .extend(pending.map(|text| (PENDING_TYPE, text))),
    }
    field
}

/// `field` with the storage type that it was written from, if its Avro type is still the one for that.
pub(crate) fn with_storage_type(mut field: Field) -> Field {
    // The parser recurses, and no type that we write is long.
    let pending = field
        .metadata_mut()
        .remove(PENDING_TYPE)
        .filter(|text| text.len() < 256);
    let Some(exact) = pending.and_then(|text| text.parse::<DataType>().ok()) else {
        return field;
    };
    let avro_type = |data_type| describe_leaf(value_type(data_type), &Metadata::default()).ok();
    let data_type = match (field.data_type(), item(&exact)) {
        _ if matches!(exact, DataType::FixedSizeList(_, ..0)) => return field,
        (DataType::List(item), Some(named)) => {
            with_item(&exact, Field::clone(item).with_name(named.name()).into())
        }
        (decoded, _) if avro_type(decoded).is_some_and(|ours| Some(ours) == avro_type(&exact)) => {
            exact
        }
        _ => return field,
    };
    field.with_data_type(data_type)
}
