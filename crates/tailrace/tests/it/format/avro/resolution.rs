//! Reader schemas.

use serde_json::{Value, json};
use tailrace::{ErrorKind, ReadOptions, Result};

use super::handmade::*;

fn resolve(written: &Value, count: i64, records: &[u8], wanted: &Value) -> Result<Vec<String>> {
    rows_with(
        &file(written, count, records),
        ReadOptions::new().set("avro.reader-schema", &wanted.to_string())?,
    )
}

#[test]
fn fields_are_added_dropped_renamed_and_promoted() {
    let written = record(
        "Old",
        &[
            ("a", json!("int")),
            ("b", json!("string")),
            ("last", json!("long")),
        ],
    );
    let wanted = json!({"type": "record", "name": "New", "aliases": ["Old"], "fields": [
        {"name": "added", "type": "string", "default": "none"},
        {"name": "renamed", "type": "bytes", "aliases": ["b"]},
        {"name": "a", "type": "double"},
    ]});
    let records = [long(1), text("x"), long(9), long(2), text("y"), long(9)].concat();
    assert_eq!(
        resolve(&written, 2, &records, &wanted).unwrap(),
        [r#""none" b"x" 1.0"#, r#""none" b"y" 2.0"#]
    );
}

#[test]
fn a_default_may_be_of_any_type() {
    let point = json!({"type": "record", "name": "P", "fields": [{"name": "x", "type": "int"}, {"name": "y", "type": "int", "default": 2}]});
    let cases = [
        (json!("boolean"), json!(true), "true"),
        (json!("float"), json!(1), "1.0"),
        (json!("double"), json!("NaN"), "NaN"),
        (json!("bytes"), json!("\u{ff}"), r#"b"\xff""#),
        (
            json!({"type": "bytes", "logicalType": "decimal", "precision": 3}),
            json!("\u{ff}"),
            "-1",
        ),
        (
            json!({"type": "enum", "name": "E", "symbols": ["A", "B"]}),
            json!("B"),
            r#""B""#,
        ),
        (
            json!({"type": "map", "values": ["null", "int"]}),
            json!({"k": 1}),
            r#"[{"k",1,},]"#,
        ),
        (json!(["null", "string"]), json!("second"), r#""second""#),
        (json!(["int", "string", "null"]), json!(null), "null"),
        (point, json!({"x": 1}), "{1,2,}"),
    ];
    for (kind, default, shown) in cases {
        let wanted = json!({"type": "record", "name": "r", "fields": [{"name": "d", "type": kind, "default": default}]});
        assert_eq!(
            resolve(&record("r", &[]), 2, &[], &wanted).unwrap(),
            [shown; 2]
        );
    }
}

#[test]
fn unions_resolve_branch_by_branch() {
    let optional = json!(["null", "int"]);
    let numbers = json!(["int", "long"]);
    assert_eq!(
        resolve(&numbers, 2, &longs(&[0, 1, 1, 2]), &json!("long")).unwrap(),
        ["1", "2"]
    );
    assert_eq!(
        resolve(&json!("int"), 1, &long(1), &json!(["double", "int"])).unwrap(),
        ["branch 1: 1"]
    );
    assert_eq!(
        resolve(&json!("int"), 1, &long(1), &json!(["string", "float"])).unwrap(),
        ["branch 1: 1.0"]
    );
    assert_eq!(
        resolve(&json!("null"), 1, &[], &optional).unwrap(),
        ["null"]
    );
    assert_eq!(
        resolve(&optional, 2, &longs(&[0, 1, 5]), &json!(["long", "null"])).unwrap(),
        ["null", "5"]
    );
    assert_eq!(
        resolve(&optional, 1, &longs(&[1, 5]), &json!("int")).unwrap(),
        ["5"]
    );
    assert_fails(
        resolve(&optional, 1, &long(0), &json!("int")),
        ErrorKind::Schema,
        "null was written",
    );
}

#[test]
fn an_unknown_symbol_takes_the_default_or_fails_when_met() {
    let symbols = |list: Value| json!({"type": "enum", "name": "E", "symbols": list});
    let written = symbols(json!(["A", "B"]));
    let mut wanted = symbols(json!(["C", "A"]));
    assert_eq!(resolve(&written, 1, &long(0), &wanted).unwrap(), [r#""A""#]);
    assert_fails(
        resolve(&written, 1, &long(1), &wanted),
        ErrorKind::Schema,
        "no default",
    );
    wanted["default"] = json!("C");
    assert_eq!(resolve(&written, 1, &long(1), &wanted).unwrap(), [r#""C""#]);
}

#[test]
fn schemas_that_do_not_match_fail_at_once_and_name_the_column() {
    let time = |unit: &str| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    let decimal = |scale: u8| json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": scale});
    let cases = [
        (json!("long"), json!("int"), "long was written"),
        (time("millis"), time("micros"), "timestamp-millis"),
        (decimal(2), decimal(3), "decimal 9, 2"),
        (decimal(2), json!("string"), "decimal 9, 2"),
        (json!("string"), decimal(2), "string was written"),
        (record("A", &[]), record("B", &[]), r#""aliases": ["A"]"#),
        (json!(["int", "long"]), json!("string"), "[int, long]"),
    ];
    for (written, wanted, words) in cases {
        let result = resolve(
            &record("r", &[("c", written)]),
            0,
            &[],
            &record("r", &[("c", wanted)]),
        );
        assert_eq!(
            assert_fails(result, ErrorKind::Schema, words).column(),
            Some("c")
        );
    }
    let mut wanted = record("r", &[("c", json!("int"))]);
    assert_fails(
        resolve(&record("r", &[]), 0, &[], &wanted),
        ErrorKind::Schema,
        "no default",
    );
    wanted["fields"][0]["default"] = json!("1");
    assert_fails(
        resolve(&record("r", &[]), 0, &[], &wanted),
        ErrorKind::Schema,
        "not a value of int",
    );
}
