//! Metadata that other programs act on stays true of the rows that it comes with.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::Metadata;
use serde_json::{Value, json};
use tailrace::{ErrorKind, Format, ReadOptions, Result, WriteOptions};

use super::unify::{column, described, files, unified};
use crate::support::{read, write};

const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const JULIAN: &str = "org.apache.spark.legacyDateTime";
const POLARS_ENUM: &str = "_PL_ENUM_VALUES2";

fn marked(batch: &RecordBatch, pairs: &[(&str, &str)]) -> RecordBatch {
    let mut schema = batch.schema().as_ref().clone();
    schema.metadata.extend(pairs.iter().copied());
    batch.clone().with_schema(Arc::new(schema)).unwrap()
}

fn metadata(batches: &[RecordBatch], options: ReadOptions) -> Result<Metadata> {
    Ok(read(files(batches), options)?.0.metadata().clone())
}

fn unify() -> ReadOptions {
    ReadOptions::new().unify(true)
}

#[test]
fn sparks_schema_follows_the_fields_and_other_copies_go_once_they_change() {
    let spark = |fields: &[(&str, &str)]| {
        let field = |(name, kind): &(&str, &str)| json!({"name": name, "type": kind, "nullable": true, "metadata": {}});
        json!({"type": "struct", "fields": fields.iter().map(field).collect::<Vec<_>>()})
    };
    let (a, b) = (("a", "byte"), ("b", "interval day"));
    let iceberg = json!({"fields": [{"name": "a"}, {"name": "b"}]}).to_string();
    let both = record_batch!(("a", Int8, [1]), ("b", Int64, [2])).unwrap();
    let both = marked(
        &both,
        &[
            (SPARK_SCHEMA, &spark(&[a, b]).to_string()),
            ("iceberg.schema", &iceberg),
        ],
    );
    let with = |other: RecordBatch| vec![both.clone(), other];
    let cases = [
        (with(both.clone()), ReadOptions::new(), vec![a, b]),
        (vec![both.clone()], unify().columns(["b"]), vec![b]),
        (
            with(record_batch!(("c", Int16, [3])).unwrap()),
            unify(),
            vec![a, b, ("c", "short")],
        ),
        (
            with(record_batch!(("a", Int64, [300])).unwrap()),
            unify(),
            vec![("a", "long"), b],
        ),
    ];
    for (batches, options, expected) in cases {
        let found = metadata(&batches, options).unwrap();
        assert_eq!(
            found.get(SPARK_SCHEMA).unwrap().parse::<Value>().unwrap(),
            spark(&expected)
        );
        assert_eq!(found.contains_key("iceberg.schema"), expected == [a, b]);
    }
}

#[test]
fn fields_that_mean_different_things_never_mix() {
    let numbers = column(Int64Array::from(vec![1]));
    for key in [
        "scale",
        "logicalType",
        "connect.name",
        "ARROW:extension:metadata",
        POLARS_ENUM,
    ] {
        let both = ["2", "3"].map(|value| described(numbers.clone(), &[(key, value)]));
        let mut errors = vec![
            metadata(&both, ReadOptions::new()).unwrap_err(),
            write(Format::Avro, &both[0].schema(), &both, WriteOptions::new()).unwrap_err(),
        ];
        if key != POLARS_ENUM {
            errors.push(unified(&both).unwrap_err());
            errors.push(metadata(&both, ReadOptions::new().schema(both[0].schema())).unwrap_err());
        }
        for error in errors {
            assert_eq!(
                (error.kind(), error.column()),
                (ErrorKind::Schema, Some("c"))
            );
            assert!(error.to_string().contains(key), "{error}");
        }
    }
}

#[test]
fn an_enum_stays_one_only_if_one_list_has_every_files_values_in_order() {
    let plain = column(StringArray::from(vec!["a"]));
    let listing = |values| described(plain.clone(), &[(POLARS_ENUM, values)]);
    for (batches, is_kept) in [
        (vec![listing("1;a"), listing("1;a")], true),
        (vec![column(NullArray::new(1)), listing("1;a")], true),
        (vec![listing("1;a"), listing("1;a1;b")], true),
        (vec![listing("1;b1;a"), listing("1;a1;b")], false),
        (vec![listing("1;a"), plain.clone(), listing("1;a")], false),
    ] {
        let schema = unified(&batches).unwrap().schema();
        let found = schema.field(0).metadata();
        assert_eq!(found.contains_key(POLARS_ENUM), is_kept);
    }
    let error = metadata(&[listing("1;a"), plain.clone()], ReadOptions::new()).unwrap_err();
    assert_eq!(error.file(), Some("chunk 1"));
}

#[test]
fn one_files_calendar_is_not_claimed_for_anothers_dates() {
    let dates = column(Date32Array::from(vec![-200_000]));
    let julian = marked(&dates, &[(JULIAN, "")]);
    for mixed in [[julian.clone(), dates.clone()], [dates, julian.clone()]] {
        for options in [ReadOptions::new(), unify()] {
            let error = metadata(&mixed, options).unwrap_err();
            assert!(error.to_string().contains(JULIAN), "{error}");
        }
    }
    let same = metadata(&[julian.clone(), julian], unify()).unwrap();
    assert!(same.contains_key(JULIAN));

    let numbers = column(Int32Array::from(vec![1]));
    let undated = [marked(&numbers, &[(JULIAN, "")]), numbers];
    assert_eq!(
        read(files(&undated), ReadOptions::new()).unwrap().1.len(),
        2
    );
}

#[test]
fn geometry_keeps_its_system_but_not_the_first_files_bounds() {
    let geo = |column: Value| json!({"primary_column": "c", "columns": {"c": column}});
    let shapes = |described: Value| {
        let batch = column(BinaryArray::from_vec(vec![b""]));
        marked(&batch, &[("geo", &geo(described).to_string())])
    };
    let crs = |code: u32| json!({"id": {"authority": "EPSG", "code": code}});
    let points = json!({"encoding": "WKB", "geometry_types": ["Point"], "bbox": [0, 0, 1, 1]});
    let read_with = |others: &[RecordBatch]| {
        let found = metadata(&[&[shapes(points.clone())], others].concat(), unify())?;
        Result::<Value>::Ok(serde_json::from_str(found.get("geo").unwrap()).unwrap())
    };

    assert_eq!(
        read_with(&[shapes(json!({"encoding": "WKB", "crs": crs(4326)}))]).unwrap(),
        geo(json!({"encoding": "WKB", "geometry_types": []}))
    );
    for (other, key) in [
        (json!({"encoding": "WKB", "crs": crs(3857)}), "`crs`"),
        (json!({"encoding": "WKB", "crs": null}), "`crs`"),
        (json!({"encoding": "WKB", "edges": "spherical"}), "`edges`"),
    ] {
        let error = read_with(&[shapes(other)]).unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
}
