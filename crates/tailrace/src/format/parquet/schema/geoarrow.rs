//! Converts the parameters of `GEOMETRY` and `GEOGRAPHY` (Geospatial.md) to the metadata of the
//! extension type `geoarrow.wkb`, and back.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{Field, Metadata};
use serde_json::{Value, json};

use crate::error::{Result, error};
use crate::format::parquet::metadata::logical_type::EDGE_ALGORITHMS;
use crate::format::parquet::metadata::types::LogicalType;

pub(super) const EXTENSION_NAME: &str = "geoarrow.wkb";
/// The coordinate system as Parquet had it, if the extension's metadata would give another spelling.
const CRS_KEY: &str = "parquet.crs";
/// What Parquet means by no coordinate system. GeoArrow means an unknown one.
const DEFAULT_CRS: &str = "OGC:CRS84";
const UNKNOWN_CRS: &str = "srid:0";

/// `table` is the file's key-value metadata, in which a coordinate system may be defined.
fn to_json(crs: Option<&str>, algorithm: Option<i32>, table: &Metadata) -> Value {
    let crs = crs.filter(|crs| !crs.is_empty()).unwrap_or(DEFAULT_CRS);
    let defined = crs.strip_prefix("projjson:").and_then(|key| table.get(key));
    let mut json = match (
        serde_json::from_str(defined.map_or(crs, String::as_str)),
        crs.strip_prefix("srid:"),
    ) {
        _ if crs == UNKNOWN_CRS => json!({}),
        _ if crs == DEFAULT_CRS => json!({"crs": crs, "crs_type": "authority_code"}),
        (Ok(Value::Object(projjson)), _) => json!({"crs": projjson, "crs_type": "projjson"}),
        (_, Some(srid)) => json!({"crs": srid, "crs_type": "srid"}),
        _ => json!({"crs": crs}),
    };
    if let Some(algorithm) = algorithm {
        json["edges"] = EDGE_ALGORITHMS[algorithm as usize].into();
    }
    json
}

/// The annotation of a field with the extension type.
pub(super) fn logical_type(field: &Field, table: &Metadata) -> Result<LogicalType> {
    let text = field
        .extension_type_metadata()
        .filter(|text| !text.is_empty())
        .unwrap_or("{}");
    let invalid = || {
        error!(
            Schema,
            "the metadata of `{EXTENSION_NAME}` is not valid: {text}"
        )
    };
    let json: Value = serde_json::from_str(text).map_err(|_| invalid())?;
    let algorithm = match json["edges"].as_str().filter(|edges| *edges != "planar") {
        Some(edges) => Some(
            EDGE_ALGORITHMS
                .iter()
                .position(|it| *it == edges)
                .ok_or_else(invalid)? as i32,
        ),
        None => None,
    };
    let original = field
        .metadata()
        .get(CRS_KEY)
        .filter(|crs| to_json(Some(crs), algorithm, table) == json);
    let crs = match &json["crs"] {
        _ if original.is_some() => original.cloned(),
        Value::Null => Some(UNKNOWN_CRS.to_owned()),
        Value::String(srid) if json["crs_type"] == "srid" => Some(format!("srid:{srid}")),
        Value::String(crs) => (crs != DEFAULT_CRS).then(|| crs.clone()),
        projjson => Some(projjson.to_string()),
    };
    Ok(LogicalType::Geospatial { crs, algorithm })
}

/// Gives `field` the extension type, unless it has it already with the same meaning.
pub(super) fn describe(
    field: &mut Field,
    crs: Option<&str>,
    algorithm: Option<i32>,
    table: &Metadata,
) {
    let wanted = LogicalType::Geospatial {
        crs: crs.map(str::to_owned),
        algorithm,
    };
    let agrees = |field: &Field| logical_type(field, table).is_ok_and(|it| it == wanted);
    if field.extension_type_name() == Some(EXTENSION_NAME) && agrees(field) {
        return;
    }
    let metadata = field.metadata_mut();
    metadata.remove(CRS_KEY);
    metadata.insert(EXTENSION_TYPE_NAME_KEY, EXTENSION_NAME);
    metadata.insert(
        EXTENSION_TYPE_METADATA_KEY,
        to_json(crs, algorithm, table).to_string(),
    );
    if let Some(crs) = crs.filter(|_| !agrees(field)) {
        field.metadata_mut().insert(CRS_KEY, crs);
    }
}
