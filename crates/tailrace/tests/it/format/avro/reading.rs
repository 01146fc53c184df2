//! Valid files with unusual contents.

use arrow_array::Array;
use arrow_schema::{DataType, TimeUnit};
use serde_json::{Value, json};
use tailrace::{ErrorKind, Limit, ReadOptions};

use super::handmade::*;
use crate::support::read;

fn type_of(schema: &Value) -> DataType {
    read(header(schema, "null"), ReadOptions::new())
        .unwrap()
        .0
        .field(0)
        .data_type()
        .clone()
}

#[test]
fn arrays_maps_and_the_header_may_come_in_blocks_with_negative_counts() {
    let schema = record(
        "r",
        &[
            ("a", json!({"type": "array", "items": "int"})),
            ("m", json!({"type": "map", "values": "int"})),
            ("z", json!("int")),
        ],
    );
    let first = [text("avro.schema"), text(schema.to_string())].concat();
    let head = [
        b"Obj\x01",
        &long(-1)[..],
        &text(first),
        &long(1),
        &text("note"),
        &text("hi"),
        &[0],
        MARKER,
    ]
    .concat();
    let array = longs(&[-2, 2, 1, 2, 1, 3, 0]);
    let map = [
        long(1),
        text("k"),
        long(4),
        long(-1),
        text([text("l"), long(5)].concat()),
        long(0),
    ]
    .concat();
    let file = [head, block(1, &[array, map, long(6)].concat())].concat();
    assert_eq!(rows(&file).unwrap(), [r#"[1,2,3,] [{"k",4,},{"l",5,},] 6"#]);
    assert_eq!(
        rows_with(&file, ReadOptions::new().columns(["z"])).unwrap(),
        ["6"]
    );
    assert_eq!(
        read(file, ReadOptions::new()).unwrap().0.metadata()["note"],
        "hi"
    );
}

#[test]
fn empty_blocks_are_passed_over() {
    let blocks = [
        block(0, &[]),
        block(1, &long(1)),
        block(0, &[]),
        block(1, &long(2)),
        block(0, &[]),
    ];
    let file = [header(&json!("long"), "null"), blocks.concat()].concat();
    for batch_rows in [1, 2, 100] {
        assert_eq!(
            rows_with(&file, ReadOptions::new().batch_rows(batch_rows)).unwrap(),
            ["1", "2"]
        );
    }
}

#[test]
fn records_and_items_may_take_no_bytes() {
    let nothing = json!({"type": "fixed", "name": "f", "size": 0});
    for schema in [
        record("r", &[]),
        json!("null"),
        record("r", &[("a", record("e", &[])), ("b", nothing)]),
    ] {
        let (_, batches) = read(file(&schema, 200_000, &[]), ReadOptions::new()).unwrap();
        assert_eq!(
            batches
                .iter()
                .map(|batch| batch.num_rows())
                .collect::<Vec<_>>(),
            [65_536, 65_536, 65_536, 3392]
        );
    }
    let nulls = json!({"type": "array", "items": "null"});
    assert_eq!(
        rows(&file(&nulls, 1, &longs(&[3, 0]))).unwrap(),
        ["[null,null,null,]"]
    );
    assert_fails(
        rows(&file(&nulls, 1, &longs(&[1 << 40, 0]))),
        ErrorKind::Limit,
        "max.items",
    );
    assert_fails(
        rows(&file(&json!("null"), 1_000_000_000, &[])),
        ErrorKind::Limit,
        "max.items",
    );
}

#[test]
fn a_union_with_null_is_nullable_and_any_other_is_a_union() {
    let optional = json!(["string", "null"]);
    assert_eq!(type_of(&optional), DataType::Utf8);
    assert_eq!(
        rows(&file(&optional, 2, &[long(1), long(0), text("a")].concat())).unwrap(),
        ["null", r#""a""#]
    );

    let mixed = file(
        &json!(["int", "string"]),
        2,
        &[long(1), text("a"), longs(&[0, 5])].concat(),
    );
    assert_eq!(rows(&mixed).unwrap(), [r#"branch 1: "a""#, "branch 0: 5"]);

    let records = json!([
        record("a.A", &[("x", json!("int"))]),
        record("b.A", &[("x", json!("int"))])
    ]);
    assert_eq!(
        rows(&file(&records, 2, &longs(&[1, 7, 0, 8]))).unwrap(),
        ["branch 1: {7,}", "branch 0: {8,}"]
    );
    let DataType::Union(fields, _) = type_of(&records) else {
        panic!("not a union")
    };
    assert_eq!(
        fields
            .iter()
            .map(|(_, field)| field.name())
            .collect::<Vec<_>>(),
        ["a.A", "b.A"]
    );
}

#[test]
fn a_null_record_hides_children_of_every_kind() {
    let symbols = json!({"type": "enum", "name": "e", "symbols": ["A"]});
    let inner = record(
        "i",
        &[
            ("u", json!(["int", "string"])),
            ("e", symbols),
            ("l", json!({"type": "array", "items": "int"})),
        ],
    );
    let file = file(
        &json!(["null", inner]),
        3,
        &longs(&[0, 1, 0, 4, 0, 1, 9, 0, 0]),
    );
    assert_eq!(
        rows(&file).unwrap(),
        ["null", r#"{branch 0: 4,"A",[9,],}"#, "null"]
    );
}

#[test]
fn a_named_type_may_be_used_twice_and_a_namespace_may_be_empty() {
    let mut point = record("Point", &[("x", json!("int"))]);
    point["namespace"] = json!("");
    let file = file(
        &record("geo.Line", &[("from", point), ("to", json!("Point"))]),
        1,
        &longs(&[1, 2]),
    );
    assert_eq!(rows(&file).unwrap(), ["{1,} {2,}"]);
    let (schema, _) = read(file, ReadOptions::new()).unwrap();
    assert_eq!(schema.metadata()["avro.namespace"], "geo");
    assert_eq!(schema.field(1).metadata()["avro.name"], "Point");
    assert!(!schema.field(1).metadata().contains_key("avro.namespace"));
}

#[test]
fn a_record_that_refers_to_itself_is_unrolled_on_request() {
    let schema = record(
        "Node",
        &[("id", json!("int")), ("next", json!(["null", "Node"]))],
    );
    let file = file(&schema, 2, &longs(&[1, 1, 2, 1, 3, 0, 4, 0]));
    let depth = |levels| {
        ReadOptions::new()
            .set("avro.recursion-depth", levels)
            .unwrap()
    };
    assert_eq!(
        rows_with(&file, depth("3")).unwrap(),
        ["1 {2,{3,null,},}", "4 null"]
    );
    let error = assert_fails(
        rows_with(&file, depth("2")),
        ErrorKind::Limit,
        "avro.recursion-depth",
    );
    assert_eq!(error.column(), Some("next.next"));
    assert_fails(
        rows(&file),
        ErrorKind::Unsupported,
        "`Node` refers to itself; set the option avro.recursion-depth",
    );
    assert_eq!(
        rows_with(&file, ReadOptions::new().columns(["id"])).unwrap(),
        ["1", "4"]
    );

    // With its own schema the unrolled table goes back to the same records.
    let (_, batches) = read(file, depth("3")).unwrap();
    for settings in [&[("avro.schema", schema.to_string().as_str())][..], &[]] {
        assert_eq!(
            rows_with(&write(&batches[0], settings).unwrap(), depth("3")).unwrap(),
            show(&batches)
        );
    }
}

#[test]
fn logical_types_keep_their_signs_and_units() {
    let logical = |kind: &str, name: &str| json!({"type": kind, "logicalType": name, "precision": 5, "scale": 2});
    let fixed = |size: usize, name: &str| json!({"type": "fixed", "name": "f", "size": size, "logicalType": name, "precision": 6});
    let uuid = r#"b"0123456789abcdef""#;
    let cases = [
        (
            logical("bytes", "decimal"),
            text([0xff]),
            DataType::Decimal128(5, 2),
            "-1",
        ),
        (
            logical("bytes", "decimal"),
            text([0xff; 40]),
            DataType::Decimal128(5, 2),
            "-1",
        ),
        (
            fixed(3, "decimal"),
            vec![0xff, 0xff, 0x7f],
            DataType::Decimal128(6, 0),
            "-129",
        ),
        (
            logical("long", "timestamp-nanos"),
            long(-1),
            DataType::Timestamp(TimeUnit::Nanosecond, Some("+00:00".into())),
            "-1",
        ),
        (
            logical("long", "local-timestamp-millis"),
            long(-1),
            DataType::Timestamp(TimeUnit::Millisecond, None),
            "-1",
        ),
        (
            logical("string", "uuid"),
            text("30313233-3435-3637-3839-616263646566"),
            DataType::FixedSizeBinary(16),
            uuid,
        ),
        (
            fixed(16, "uuid"),
            b"0123456789abcdef".to_vec(),
            DataType::FixedSizeBinary(16),
            uuid,
        ),
        (
            logical("bytes", "big-decimal"),
            text("ab"),
            DataType::Binary,
            r#"b"ab""#,
        ),
        // The specification has readers ignore these.
        (
            logical("string", "date"),
            text("x"),
            DataType::Utf8,
            r#""x""#,
        ),
        (
            fixed(1, "decimal"),
            vec![b'x'],
            DataType::FixedSizeBinary(1),
            r#"b"x""#,
        ),
    ];
    for (schema, bytes, data_type, shown) in cases {
        assert_eq!(type_of(&schema), data_type);
        assert_eq!(
            rows(&file(&schema, 50, &bytes.repeat(50))).unwrap(),
            [shown; 50]
        );
    }
}

#[test]
fn nested_fields_can_be_chosen_in_any_order() {
    let item = record("i", &[("sku", json!("string")), ("count", json!("int"))]);
    let schema = record(
        "r",
        &[
            ("items", json!({"type": "array", "items": item})),
            ("id", json!("long")),
        ],
    );
    let file = file(
        &schema,
        1,
        &[long(1), text("pen"), longs(&[2, 0, 9])].concat(),
    );
    assert_eq!(
        rows_with(&file, ReadOptions::new().columns(["id", "items.count"])).unwrap(),
        ["9 [{2,},]"]
    );
    assert_eq!(
        rows_with(&file, ReadOptions::new().columns([""; 0])).unwrap(),
        [""]
    );
}

#[test]
fn one_huge_block_gives_bounded_batches() {
    let batch = numbered(50_000);
    let file = write(&batch, &[("avro.block-size", "1GiB")]).unwrap();
    assert_eq!(
        tailrace::blocking::inspect(file.clone(), ReadOptions::new())
            .unwrap()
            .groups
            .len(),
        1
    );
    let (_, batches) = read(file.clone(), ReadOptions::new().batch_bytes(50_000)).unwrap();
    assert!(
        batches
            .iter()
            .all(|batch| batch.get_array_memory_size() < 75_000)
    );
    assert!(batches.len() < 30);
    assert_eq!(show(&batches), show(&[batch]));
    let (_, batches) = read(file, ReadOptions::new().batch_rows(1000)).unwrap();
    assert!(batches.iter().all(|batch| batch.num_rows() == 1000));
}

#[test]
fn nulls_of_a_huge_type_are_bounded_too() {
    let wide = json!(["null", {"type": "fixed", "name": "f", "size": 100_000}]);
    let (_, batches) = read(
        file(&wide, 100, &[0; 100]),
        ReadOptions::new().batch_bytes(1 << 20),
    )
    .unwrap();
    assert!(batches.iter().all(|batch| batch.num_rows() <= 12));
    assert_eq!(
        batches
            .iter()
            .map(|batch| batch.column(0).null_count())
            .sum::<usize>(),
        100
    );
    let list = file(
        &json!({"type": "array", "items": wide}),
        1,
        &[long(1000), vec![0; 1001]].concat(),
    );
    assert_fails(
        rows_with(&list, ReadOptions::new().max(Limit::Items, 1 << 20)),
        ErrorKind::Limit,
        "max.items",
    );
}
