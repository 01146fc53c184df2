//! Metadata that other programs act on, which must stay true of the values that it travels with.

use arrow_schema::{DataType, Field, Metadata};

/// Snowflake sends a decimal as its unscaled integer, with the scale under this key.
pub(crate) const SCALE_KEY: &str = "scale";

/// Where Polars lists the values that an `Enum` column may hold.
pub(crate) const ENUM_KEYS: [&str; 2] = ["_PL_ENUM_VALUES", "_PL_ENUM_VALUES2"];

/// Field metadata that says how to read the values.
const MEANING_KEYS: [&str; 4] = [
    SCALE_KEY,
    "ARROW:extension:name",
    "ARROW:extension:metadata",
    "logicalType",
];

/// Kafka Connect's name for a type, such as Debezium's units of time. A record's is only a name.
const CONNECT_KEY: &str = "connect.name";

/// Copies of the schema that Spark and parquet-avro believe over the file's own.
const SCHEMA_COPIES: [&str; 2] = [
    "org.apache.spark.sql.parquet.row.metadata",
    "parquet.avro.schema",
];

/// Where an Avro `enum` column lists its symbols.
pub(crate) const AVRO_SYMBOLS_KEY: &str = "avro.enum.symbols";

/// Whether a dictionary's values are part of its type, whichever of them the rows use.
pub(crate) fn has_fixed_categories(field: &Field) -> bool {
    let mut keys = ENUM_KEYS.into_iter().chain([AVRO_SYMBOLS_KEY]);
    field.dict_is_ordered() == Some(true) || keys.any(|key| field.metadata().contains_key(key))
}

/// A key by which both fields say what their values mean, and disagree.
pub(crate) fn conflict(a: &Field, b: &Field) -> Option<&'static str> {
    let connect = (!matches!(a.data_type(), DataType::Struct(_))).then_some(CONNECT_KEY);
    differing(a, b, MEANING_KEYS.into_iter().chain(connect))
}

/// The first of `keys` that both fields have, with different values.
pub(crate) fn differing(
    a: &Field,
    b: &Field,
    keys: impl IntoIterator<Item = &'static str>,
) -> Option<&'static str> {
    keys.into_iter().find(|key| {
        let both = a.metadata().get(key).zip(b.metadata().get(key));
        both.is_some_and(|(a, b)| a != b)
    })
}

/// For a schema whose fields are no longer those that were written.
pub(crate) fn drop_schema_copies(metadata: &mut Metadata) {
    for key in SCHEMA_COPIES {
        metadata.remove(key);
    }
}
