//! The Arrow metadata keys that hold what only an Avro schema can express.

use arrow_schema::Metadata;

use super::{Attributes, Fullname};

// These keys are the same as arrow-avro's.
pub(super) const NAME: &str = crate::schema::foreign_metadata::AVRO_NAME_KEY;
pub(super) const NAMESPACE: &str = crate::schema::foreign_metadata::AVRO_NAMESPACE_KEY;
pub(super) const DOC: &str = "avro.doc";
pub(super) const DEFAULT: &str = crate::schema::foreign_metadata::AVRO_DEFAULT_KEY;
pub(super) const SYMBOLS: &str = crate::schema::foreign_metadata::AVRO_SYMBOLS_KEY;
pub(super) const LOGICAL_TYPE: &str = "logicalType";
pub(super) const SIZE: &str = "size";

/// A JSON object of the field's attributes that have no key of their own.
pub(super) const FIELD_ATTRIBUTES: &str = "avro.field.attributes";
/// Like [`FIELD_ATTRIBUTES`], for the attributes of the field's type.
pub(super) const TYPE_ATTRIBUTES: &str = "avro.type.attributes";
/// Present if null is the second branch of an optional type.
pub(super) const NULL_SECOND: &str = crate::schema::foreign_metadata::AVRO_NULL_SECOND_KEY;
/// Present on a schema whose one column stands for an Avro schema that is not a record.
pub(super) const BARE: &str = "avro.bare";

pub(super) const EXTENSION: &str = "ARROW:extension:name";
pub(super) const UUID_EXTENSION: &str = "arrow.uuid";

/// Whether a header key is reserved (Avro specification, "Object Container Files").
pub(crate) fn is_reserved(key: &str) -> bool {
    key.starts_with("avro.")
}

/// Whether `key` has no special meaning in Avro or Arrow, so that it can be copied between an
/// attribute and metadata.
pub(super) fn is_custom(key: &str) -> bool {
    let avro = [
        "name",
        "type",
        "doc",
        "default",
        "aliases",
        "order",
        "field-id",
        LOGICAL_TYPE,
        SIZE,
    ];
    !is_reserved(key) && !avro.contains(&key) && key != crate::schema::column_path::FIELD_ID_KEY
}

pub(crate) fn type_name_of(metadata: &Metadata) -> Option<Fullname> {
    Some(Fullname::new(
        metadata.get(NAME)?,
        metadata.get(NAMESPACE).map_or("", String::as_str),
    ))
}

pub(crate) fn symbols_of(metadata: &Metadata) -> Option<Vec<String>> {
    serde_json::from_str(metadata.get(SYMBOLS)?).ok()
}

pub(super) fn attributes_of(metadata: &Metadata, key: &str) -> Attributes {
    metadata
        .get(key)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default()
}
