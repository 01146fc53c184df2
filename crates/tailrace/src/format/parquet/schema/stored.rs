//! Stands in for the Arrow types that Parquet has no form for.

use arrow_schema::{DataType, Field};

use crate::array::types::{value_type, with_values};
use crate::schema::foreign_metadata::without_extension;
use crate::schema::unions::as_struct;

/// The name of the one field that a struct without any gets, since a group needs a column. Its values
/// are null. It has the same key in its metadata.
const PLACEHOLDER: &str = "_empty";

/// The field to which a writer converts `field`, whose children are converted already.
pub(crate) fn stored_field(field: Field, is_compatible: bool) -> Field {
    let values = match value_type(field.data_type()) {
        DataType::Union(..) => return as_struct(field),
        DataType::Struct(fields) if fields.is_empty() => {
            let placeholder =
                Field::new(PLACEHOLDER, DataType::Boolean, true).with_metadata([(PLACEHOLDER, "")]);
            DataType::Struct(vec![placeholder].into())
        }
        DataType::FixedSizeBinary(0) => DataType::Binary,
        DataType::FixedSizeBinary(16)
            if is_compatible && field.extension_type_name() == Some("arrow.uuid") =>
        {
            let mut field = without_extension(field).with_data_type(DataType::Utf8);
            field
                .metadata_mut()
                .retain(|key, _| !key.starts_with("avro.") && key != "logicalType");
            return field;
        }
        _ => return field,
    };
    let data_type = with_values(field.data_type(), values);
    field.with_data_type(data_type)
}

pub(super) fn is_placeholder(field: &Field) -> bool {
    field.name() == PLACEHOLDER && field.metadata().contains_key(PLACEHOLDER)
}
