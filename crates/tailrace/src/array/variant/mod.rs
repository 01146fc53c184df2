//! Variant columns: the extension type `arrow.parquet.variant`, whose values and layouts are those
//! of Parquet's VariantEncoding.md and VariantShredding.md.

pub(crate) mod decode;
mod encode;
mod unshred;

use arrow_schema::{DataType, Field, Fields};

pub(crate) use unshred::unshred;

pub(crate) const EXTENSION_NAME: &str = "arrow.parquet.variant";
const METADATA: &str = "metadata";
const VALUE: &str = "value";
const TYPED_VALUE: &str = "typed_value";

/// Whether `field` has the extension type, and the children that it needs.
pub(crate) fn is_variant(field: &Field) -> bool {
    let has_metadata =
        matches!(field.data_type(), DataType::Struct(fields) if fields.find(METADATA).is_some());
    has_metadata && field.extension_type_name() == Some(EXTENSION_NAME)
}

pub(crate) fn is_shredded(variant: &DataType) -> bool {
    matches!(variant, DataType::Struct(fields) if fields.find(TYPED_VALUE).is_some())
}

/// The children of what [`unshred`] gives.
pub(crate) fn unshredded_fields() -> Fields {
    [METADATA, VALUE]
        .map(|name| Field::new(name, DataType::Binary, false))
        .into_iter()
        .collect()
}

/// The numbers of "Encoding types" in VariantEncoding.md.
mod basic_type {
    pub(super) const PRIMITIVE: u8 = 0;
    pub(super) const SHORT_STRING: u8 = 1;
    pub(super) const OBJECT: u8 = 2;
    pub(super) const ARRAY: u8 = 3;
}

mod primitive_type {
    pub(super) const NULL: u8 = 0;
    pub(super) const TRUE: u8 = 1;
    pub(super) const FALSE: u8 = 2;
    pub(super) const INT8: u8 = 3;
    pub(super) const INT16: u8 = 4;
    pub(super) const INT32: u8 = 5;
    pub(super) const INT64: u8 = 6;
    pub(super) const DOUBLE: u8 = 7;
    pub(super) const DECIMAL4: u8 = 8;
    pub(super) const DECIMAL8: u8 = 9;
    pub(super) const DECIMAL16: u8 = 10;
    pub(super) const DATE: u8 = 11;
    pub(super) const TIMESTAMP: u8 = 12;
    pub(super) const TIMESTAMP_NTZ: u8 = 13;
    pub(super) const FLOAT: u8 = 14;
    pub(super) const BINARY: u8 = 15;
    pub(super) const STRING: u8 = 16;
    pub(super) const TIME: u8 = 17;
    pub(super) const TIMESTAMP_NANOS: u8 = 18;
    pub(super) const TIMESTAMP_NTZ_NANOS: u8 = 19;
    pub(super) const UUID: u8 = 20;
}
