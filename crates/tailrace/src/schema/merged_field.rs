//! The field for the values of two others, with the metadata that is true of both.

use arrow_schema::{DataType, Field};

use super::avro_default::{converted_default, default_value};
use super::column_path::FIELD_ID_KEY;
use super::enums;
use super::foreign_metadata::{
    ADJUSTED_KEY, ANNOTATION_KEY, AVRO_DEFAULT_KEY, AVRO_NAME_KEY, AVRO_NAMESPACE_KEY,
    AVRO_NULL_SECOND_KEY, INT96_KEY, UNION_KEY,
};
use crate::array::types::value_type;

/// Keys that say how Avro stores one type, and not another.
const AVRO_TYPE_KEYS: [&str; 5] = [
    AVRO_NAME_KEY,
    AVRO_NAMESPACE_KEY,
    "avro.type.attributes",
    UNION_KEY,
    "size",
];

/// Stands in for the id of a field that files number differently, until all have been merged.
pub(super) const DISPUTED_ID: &str = "disputed";

pub(super) fn merged_field(earlier: &Field, found: &Field, merged: DataType) -> Field {
    // Metadata may describe the storage, so that of the field whose type was kept wins.
    let is_found_wider = merged != *earlier.data_type() && merged == *found.data_type();
    let (kept, other) = if is_found_wider {
        (found, earlier)
    } else {
        (earlier, found)
    };
    let default = [earlier, found]
        .into_iter()
        .find_map(|field| converted_default(field, &merged));
    let mut field = kept
        .clone()
        .with_name(earlier.name())
        .with_data_type(merged);
    let drops_symbols = enums::merge(earlier, found, &mut field);
    let is_new_leaf = value_type(kept.data_type()) != value_type(field.data_type())
        && !field.data_type().is_nested();
    let drops_type_keys = drops_symbols || is_new_leaf;

    let metadata = field.metadata_mut();
    let is_own_type = |key: &str| AVRO_TYPE_KEYS.contains(&key) || enums::KEYS.contains(&key);
    for (key, value) in other.metadata() {
        if !metadata.contains_key(key) && !is_own_type(key) {
            metadata.insert(key, value);
        }
    }
    metadata.retain(|key, _| !(drops_type_keys && AVRO_TYPE_KEYS.contains(&key.as_str())));
    let differ = |key: &str| earlier.metadata().get(key) != found.metadata().get(key);
    if !earlier.data_type().is_null() && !found.data_type().is_null() {
        metadata.retain(|key, _| {
            !([ADJUSTED_KEY, ANNOTATION_KEY].contains(&key.as_str()) && differ(key.as_str()))
        });
    }
    if differ(FIELD_ID_KEY)
        && [earlier, found]
            .iter()
            .all(|it| it.metadata().contains_key(FIELD_ID_KEY))
    {
        metadata.insert(FIELD_ID_KEY, DISPUTED_ID);
    }
    let had_default = metadata.remove(AVRO_DEFAULT_KEY).is_some();
    // Other files may have counted on the default in place of a null.
    let lost_default = had_default && default.is_none();
    metadata.extend(default.map(|default| (AVRO_DEFAULT_KEY, default)));
    if !matches!(value_type(field.data_type()), DataType::Timestamp(..)) {
        field.metadata_mut().remove(INT96_KEY);
    }

    let has_nulls = |field: &Field| field.is_nullable() || field.data_type().is_null();
    let is_ordered =
        |field: &Field| field.dict_is_ordered() == Some(true) || field.data_type().is_null();
    let field =
        field.with_dict_is_ordered(is_ordered(earlier) && is_ordered(found) && !drops_symbols);
    if has_nulls(earlier) || has_nulls(found) || lost_default {
        nullable(field)
    } else {
        field
    }
}

/// `field` for rows of which some lack it.
pub(super) fn optional(field: &Field) -> Field {
    match default_value(field) {
        Some(_) => field.clone(),
        None => nullable(field.clone()),
    }
}

fn nullable(mut field: Field) -> Field {
    // Before Avro 1.12, a union's default had to be of its first branch.
    if !field.is_nullable() && default_value(&field).is_some() {
        field.metadata_mut().insert(AVRO_NULL_SECOND_KEY, "true");
    }
    // A union's nulls are those of its branches.
    if let DataType::Union(branches, mode) = field.data_type()
        && !branches.iter().any(|(_, branch)| branch.is_nullable())
    {
        let branches = branches
            .iter()
            .enumerate()
            .map(|(index, (id, it))| (id, Field::clone(it).with_nullable(index == 0).into()));
        field.set_data_type(DataType::Union(branches.collect(), *mode));
    }
    field.with_nullable(true)
}
