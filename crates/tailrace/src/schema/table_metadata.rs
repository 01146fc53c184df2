//! What one file's metadata claims of its rows, which may be false of another's.

use std::collections::HashMap;

use arrow_schema::{DataType, Fields, Metadata, Schema};
use serde_json::{Value, json};

use super::foreign_metadata::drop_schema_copies;
use super::unify::entry;
use crate::array::types::item;
use crate::error::{Result, error};

/// Present if Spark stored dates and times in the Julian calendar before 1582.
const CALENDAR_KEYS: [&str; 2] = [
    "org.apache.spark.legacyDateTime",
    "org.apache.spark.legacyINT96",
];
const GEO_KEY: &str = "geo";
const PANDAS_KEY: &str = "pandas";

/// Makes the first file's metadata true of `fields` and, if `has_others`, of other files' rows.
pub(crate) fn revise(metadata: &mut Metadata, first: &Fields, fields: &Fields, has_others: bool) {
    if fields != first {
        drop_schema_copies(metadata);
    }
    revise_pandas(metadata, first, fields);
    if has_others && let Some(mut geo) = parsed(metadata, GEO_KEY) {
        let columns = geo.get_mut("columns").and_then(Value::as_object_mut);
        let columns = columns.into_iter().flat_map(|columns| columns.values_mut());
        for column in columns.filter_map(Value::as_object_mut) {
            column.remove("bbox");
            column.remove("orientation");
            column.insert("geometry_types".into(), json!([]));
        }
        metadata.insert(GEO_KEY, geo.to_string());
    }
}

/// pandas converts each column to the type that is named here, so a widened one is named anew.
fn revise_pandas(metadata: &mut Metadata, first: &Fields, fields: &Fields) {
    let pairs = first.iter().zip(fields);
    let widened: HashMap<_, _> = pairs
        .filter(|(old, new)| old.data_type() != new.data_type())
        .map(|(old, new)| (old.name().as_str(), (old.data_type(), new.data_type())))
        .collect();
    if widened.is_empty() {
        return;
    }
    let Some(mut pandas) = parsed(metadata, PANDAS_KEY) else {
        return;
    };
    let columns = pandas.get_mut("columns").and_then(Value::as_array_mut);
    for column in columns.into_iter().flatten() {
        let name = column["field_name"].as_str();
        if let Some((old, new)) = name.and_then(|name| widened.get(name)) {
            // pandas' nullable numbers have Arrow's names. `object` leaves the choice to pyarrow.
            let is_nullable = column["numpy_type"] == old.to_string();
            column["numpy_type"] = match is_nullable && (new.is_integer() || new.is_floating()) {
                true => new.to_string().into(),
                false => "object".into(),
            };
        }
    }
    metadata.insert(PANDAS_KEY, pandas.to_string());
}

/// The mark of a calendar that only one of the two has, if `found` has dates or times.
pub(crate) fn calendar_conflict(expected: &Schema, found: &Schema) -> Option<&'static str> {
    let has = |schema: &Schema, key| schema.metadata().contains_key(key);
    let mut keys = CALENDAR_KEYS.into_iter();
    keys.find(|key| has(expected, key) != has(found, key))
        .filter(|_| {
            found
                .fields()
                .iter()
                .any(|field| has_dates(field.data_type()))
        })
}

fn has_dates(data_type: &DataType) -> bool {
    match data_type {
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => true,
        DataType::Struct(fields) => fields.iter().any(|field| has_dates(field.data_type())),
        DataType::Map(entries, _) => entry(entries)
            .iter()
            .any(|field| has_dates(field.data_type())),
        DataType::Dictionary(_, values) => has_dates(values),
        other => item(other).is_some_and(|field| has_dates(field.data_type())),
    }
}

/// Fails if GeoParquet's metadata places the two files' coordinates differently.
pub(crate) fn check_geometry(expected: &Schema, found: &Schema) -> Result<()> {
    let geo = |schema: &Schema| parsed(schema.metadata(), GEO_KEY);
    let Some((ours, theirs)) = geo(expected).zip(geo(found)) else {
        return Ok(());
    };
    for (name, ours) in ours["columns"].as_object().into_iter().flatten() {
        let theirs = &theirs["columns"][name];
        if theirs.is_null() || expected.fields().find(name).is_none() {
            continue;
        }
        let mut aspects = placement(ours).into_iter().zip(placement(theirs));
        if let Some(((key, _), _)) = aspects.find(|(ours, theirs)| ours != theirs) {
            let error = error!(
                Schema,
                "the `{key}` in this file's `geo` metadata differs from that expected"
            );
            return Err(error.in_column(name));
        }
    }
    Ok(())
}

fn parsed(metadata: &Metadata, key: &str) -> Option<Value> {
    serde_json::from_str(metadata.get(key)?).ok()
}

/// What places a column's coordinates, with the specification's defaults.
fn placement(column: &Value) -> [(&'static str, Value); 4] {
    // Longitude comes first whatever the system says, so these two are the same.
    let wgs84 = json!({"authority": "OGC", "code": "CRS84"});
    let epsg_wgs84 = json!({"authority": "EPSG", "code": 4326});
    // The long form of one system differs between versions of PROJ.
    let crs = column.get("crs").map(|crs| crs.get("id").unwrap_or(crs));
    let crs = crs.filter(|crs| **crs != epsg_wgs84).unwrap_or(&wgs84);
    let edges = column["edges"].as_str().unwrap_or("planar");
    [
        ("crs", crs.clone()),
        ("epoch", column["epoch"].clone()),
        ("edges", edges.into()),
        ("encoding", column["encoding"].clone()),
    ]
}
