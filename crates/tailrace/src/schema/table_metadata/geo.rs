//! GeoParquet's `geo`, which describes the geometry columns.

use arrow_schema::{DataType, Field, Fields, Metadata, Schema};
use serde_json::{Map, Value, json};

use super::{edit, parsed};
use crate::array::types::is_binary;
use crate::error::{Result, error};

pub(super) const KEY: &str = "geo";

fn columns(geo: &mut Value) -> impl Iterator<Item = (&String, &mut Map<String, Value>)> {
    let columns = geo
        .get_mut("columns")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten();
    columns.filter_map(|(name, column)| Some((name, column.as_object_mut()?)))
}

/// Leaves out what names a column that `fields` lack.
pub(super) fn revise(metadata: &mut Metadata, fields: &Fields) {
    edit(metadata, KEY, |geo| {
        let Some(described) = geo.get_mut("columns").and_then(Value::as_object_mut) else {
            return Some(());
        };
        described.retain(|name, _| fields.find(name).is_some());
        let first = described.keys().next()?.clone();
        if geo["primary_column"]
            .as_str()
            .is_some_and(|name| geo["columns"].get(name).is_none())
        {
            geo["primary_column"] = first.into();
        }
        for (_, column) in columns(geo) {
            let mut paths = column
                .get("covering")
                .and_then(|it| it["bbox"].as_object())
                .into_iter()
                .flatten();
            if !paths.all(|(_, path)| has_path(fields, path.as_array().map_or(&[], Vec::as_slice)))
            {
                column.remove("covering");
            }
        }
        Some(())
    });
}

/// Only another layout of bytes is still the same geometry.
pub(super) fn forget_type(metadata: &mut Metadata, column: &Field) {
    edit(metadata, KEY, |geo| {
        if let Some(described) = geo.get_mut("columns").and_then(Value::as_object_mut) {
            described.retain(|name, _| name != column.name() || is_binary(column.data_type()));
        }
        Some(())
    });
}

fn has_path(fields: &Fields, path: &[Value]) -> bool {
    let found = path.first().and_then(|name| fields.find(name.as_str()?));
    found.is_some_and(|(_, field)| match field.data_type() {
        DataType::Struct(children) => has_path(children, &path[1..]),
        _ => path.len() == 1,
    })
}

/// Adds the columns that only `other` describes, and keeps a covering only if both have it.
pub(super) fn merge(metadata: &mut Metadata, other: &Schema) {
    let theirs = parsed(other.metadata(), KEY).unwrap_or_default();
    if let Some(text) = other
        .metadata()
        .get(KEY)
        .filter(|_| !metadata.contains_key(KEY))
    {
        metadata.insert(KEY, text);
    }
    edit(metadata, KEY, |geo| {
        for (name, column) in columns(geo).filter(|(name, _)| other.fields().find(name).is_some()) {
            if column.get("covering") != theirs["columns"][name].get("covering") {
                column.remove("covering");
            }
        }
        if let Some(ours) = geo.get_mut("columns").and_then(Value::as_object_mut) {
            for (name, column) in theirs["columns"].as_object().into_iter().flatten() {
                ours.entry(name).or_insert_with(|| column.clone());
            }
        }
        Some(())
    });
}

/// Leaves out what is true only of the first file's rows. A covering stays if all files were merged.
pub(super) fn generalise(metadata: &mut Metadata, is_merged: bool) {
    edit(metadata, KEY, |geo| {
        for (_, column) in columns(geo) {
            column.retain(|key, _| {
                key != "bbox" && key != "orientation" && (is_merged || key != "covering")
            });
            column.insert("geometry_types".into(), json!([]));
        }
        Some(())
    });
}

/// Fails if GeoParquet's metadata places the two files' coordinates differently.
pub(super) fn check(expected: &Schema, found: &Schema) -> Result<()> {
    let geo = |schema: &Schema| parsed(schema.metadata(), KEY);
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
