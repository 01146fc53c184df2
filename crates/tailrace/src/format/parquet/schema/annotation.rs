//! Maps the annotations that no Arrow type implies to field metadata, and back.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Metadata};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::geoarrow;
use crate::array::types::{is_binary, value_type};
use crate::array::variant;
use crate::error::{Result, error};
use crate::format::parquet::metadata::logical_type::UnknownType;
use crate::format::parquet::metadata::schema_element::AnnotationSource;
use crate::format::parquet::metadata::types::{LogicalType, PhysicalType};
use crate::schema::foreign_metadata::{
    ADJUSTED_KEY, ANNOTATION_KEY, INT96_KEY, UNKNOWN_ANNOTATION_KEY,
};

/// An annotation, and the pair of metadata that stands for it.
struct Annotation {
    logical: LogicalType,
    key: &'static str,
    value: &'static str,
    /// Whether a field of this type may have it.
    allows: fn(&DataType) -> bool,
}

const fn annotation(
    logical: LogicalType,
    key: &'static str,
    value: &'static str,
    allows: fn(&DataType) -> bool,
) -> Annotation {
    Annotation {
        logical,
        key,
        value,
        allows,
    }
}

#[rustfmt::skip]
static ANNOTATIONS: [Annotation; 6] = [
    annotation(LogicalType::Json, EXTENSION_TYPE_NAME_KEY, "arrow.json", DataType::is_string),
    annotation(LogicalType::Uuid, EXTENSION_TYPE_NAME_KEY, "arrow.uuid", is_uuid_storage),
    annotation(LogicalType::Variant, EXTENSION_TYPE_NAME_KEY, variant::EXTENSION_NAME, is_struct),
    annotation(LogicalType::Enum, ANNOTATION_KEY, "ENUM", DataType::is_string),
    annotation(LogicalType::Bson, ANNOTATION_KEY, "BSON", is_binary),
    annotation(LogicalType::Json, ANNOTATION_KEY, "JSON", DataType::is_string),
];

/// The annotation of a column whose extension type is only in the stored Arrow schema.
const NONE: &str = "NONE";
/// That of a time or timestamp with only a converted type. Engines disagree on whether it is in UTC.
const CONVERTED: &str = "CONVERTED";

fn is_uuid_storage(data_type: &DataType) -> bool {
    *data_type == DataType::FixedSizeBinary(16)
}

fn is_struct(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(_))
}

/// Has the metadata of `field` say what its element does, whatever a stored Arrow schema said.
/// `table` is the file's key-value metadata.
pub(super) fn describe(
    field: &mut Field,
    logical: Option<&LogicalType>,
    source: AnnotationSource,
    table: &Metadata,
) {
    let data_type = value_type(field.data_type()).clone();
    let is_converted = source != AnnotationSource::LogicalType;
    let has_extension = field.extension_type_name().is_some();
    field
        .metadata_mut()
        .retain(|key, _| ![ADJUSTED_KEY, ANNOTATION_KEY, INT96_KEY].contains(&key.as_str()));
    let pair = match logical {
        Some(LogicalType::Geospatial { crs, algorithm }) => {
            return geoarrow::describe(field, crs.as_deref(), *algorithm, table);
        }
        Some(LogicalType::Time { .. }) if is_converted => Some((ANNOTATION_KEY, CONVERTED)),
        Some(LogicalType::Time {
            is_adjusted_to_utc: true,
            ..
        }) => Some((ADJUSTED_KEY, "")),
        Some(LogicalType::Timestamp { .. })
            if is_converted && matches!(data_type, DataType::Timestamp(_, Some(_))) =>
        {
            Some((ANNOTATION_KEY, CONVERTED))
        }
        _ if of_field(field, table).is_ok_and(|implied| implied.as_ref() == logical) => None,
        _ => {
            let is_match = |row: &&Annotation| {
                let may_apply = row.key == ANNOTATION_KEY || !(is_converted || has_extension);
                Some(&row.logical) == logical && (row.allows)(&data_type) && may_apply
            };
            let implies_another = || !matches!(of_field(field, table), Ok(None));
            let row = ANNOTATIONS
                .iter()
                .find(is_match)
                .map(|row| (row.key, row.value));
            row.or_else(|| implies_another().then_some((ANNOTATION_KEY, NONE)))
        }
    };
    if let Some((key, value)) = pair {
        field.metadata_mut().insert(key, value);
        field
            .metadata_mut()
            .extend((key == EXTENSION_TYPE_NAME_KEY).then_some((EXTENSION_TYPE_METADATA_KEY, "")));
    }
}

/// The annotation that the metadata of `field` stands for.
pub(super) fn of_field(field: &Field, table: &Metadata) -> Result<Option<LogicalType>> {
    let has = |key, value| {
        field
            .metadata()
            .get(key)
            .is_some_and(|found| found == value)
    };
    let data_type = value_type(field.data_type());
    if has(ANNOTATION_KEY, NONE) {
        return Ok(None);
    } else if has(EXTENSION_TYPE_NAME_KEY, geoarrow::EXTENSION_NAME) && is_binary(data_type) {
        return geoarrow::logical_type(field, table).map(Some);
    }
    let row = ANNOTATIONS
        .iter()
        .find(|row| has(row.key, row.value) && (row.allows)(data_type));
    Ok(row.map(|row| row.logical.clone()))
}

pub(super) fn is_only_converted(field: &Field) -> bool {
    let is_utc = matches!(
        value_type(field.data_type()),
        DataType::Time32(_) | DataType::Time64(_) | DataType::Timestamp(_, Some(_))
    );
    is_utc
        && field
            .metadata()
            .get(ANNOTATION_KEY)
            .is_some_and(|it| it == CONVERTED)
}

/// The value under [`UNKNOWN_ANNOTATION_KEY`]. `physical` is `None` for a group.
pub(super) fn unknown_to_text(unknown: &UnknownType, physical: Option<PhysicalType>) -> String {
    format!(
        "{} {} {}",
        unknown.id,
        storage_name(physical),
        BASE64_STANDARD.encode(&unknown.parameters)
    )
}

fn storage_name(physical: Option<PhysicalType>) -> String {
    match physical {
        Some(fixed @ PhysicalType::FixedLenByteArray(width)) => format!("{fixed}({width})"),
        Some(other) => other.to_string(),
        None => "group".to_owned(),
    }
}

/// The unknown annotation of a field that will be stored as `physical`.
pub(super) fn unknown_of_field(
    field: &Field,
    physical: Option<PhysicalType>,
) -> Result<Option<UnknownType>> {
    let parse = |text: &str| {
        let [id, storage, parameters] = text.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        UnknownType::new(id.parse().ok()?, BASE64_STANDARD.decode(parameters).ok()?)
            .filter(|_| storage == storage_name(physical))
    };
    let lost = || {
        error!(
            Unsupported,
            "the column has a Parquet annotation that tailrace does not know, and cannot keep"
        )
    };
    field
        .metadata()
        .get(UNKNOWN_ANNOTATION_KEY)
        .map(|text| parse(text).ok_or_else(lost))
        .transpose()
}
