//! What JSON's values become.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use tailrace::Budget;

use super::*;

#[track_caller]
fn check(values: &[&str], data_type: &str, expected: &[&str]) {
    for times in [1, 70] {
        let rows = values.iter().cycle().take(values.len() * times);
        let text = String::from_iter(rows.map(|value| format!("{{\"v\":{value}}}\n")));
        Table::of(memory(text), jsonl()).is(&format!("v: {data_type}"), &expected.repeat(times));
    }
}

#[test]
fn scalars_have_the_types_that_they_have_in_csv() {
    check(&["1", "null", "-2"], "int64", &["1", "∅", "-2"]);
    check(
        &["1", "1.5", "NaN", "\"-Infinity\""],
        "float64",
        &["1.0", "1.5", "NaN", "-inf"],
    );
    check(
        &["9007199254740993", "0.5"],
        "decimal128(17, 1)",
        &["9007199254740993.0", "0.5"],
    );
    check(&["true", "null"], "bool", &["true", "∅"]);
    check(&["\"2026-02-25\""], "date32", &["2026-02-25"]);
    check(
        &["\"2026-02-25T10:00:00-08:00\""],
        "timestamp[us, -08:00]",
        &["2026-02-25T10:00:00-08:00"],
    );
    check(
        &["\"12\"", "\"NA\"", "\"\"", "\"NaN\"", "null"],
        "string",
        &["12", "NA", "", "NaN", "∅"],
    );
    check(&[r#""\u00e9\n\ud83d\ude00\/""#], "string", &["é\n😀/"]);
    check(&["null"], "null", &["∅"]);
}

#[test]
fn nested_values_are_structs_and_lists_in_any_key_order() {
    check(
        &[
            r#"{"a":1,"b":[{"c":true}]}"#,
            r#"{"b":[],"a":null}"#,
            "null",
            r#"{"d":[[1],null,[2.5]]}"#,
        ],
        "struct<a: int64, b: list<struct<c: bool>>, d: list<list<float64>>>",
        &[
            "{a: 1, b: [{c: true}], d: ∅}",
            "{a: ∅, b: [], d: ∅}",
            "∅",
            "{a: ∅, b: ∅, d: [[1.0], ∅, [2.5]]}",
        ],
    );
}

#[test]
fn what_no_type_holds_stays_json_text() {
    check(&["1", "\"1\"", "null"], "arrow.json", &["1", "\"1\"", "∅"]);
    check(&["\"a\"", "true"], "arrow.json", &["\"a\"", "true"]);
    check(
        &["[ 1 ]", r#"{ "a b" : "\" " }"#],
        "arrow.json",
        &["[1]", r#"{"a b":"\" "}"#],
    );
    for value in [
        "1e999",
        "{}",
        r#"{"a":1,"a":2}"#,
        r#""\ud800""#,
        r#"{"\ud800":1}"#,
    ] {
        check(&[value], "arrow.json", &[value]);
    }
    check(&[r#"[1,"a"]"#], "list<string>", &[r#"[1, "a"]"#]);
}

#[test]
fn rows_may_be_spread_over_lines_or_in_one_array() {
    let rows = Vec::from_iter(
        (0..6000).map(|id| format!("{{\n\"id\": {id},\n\"a\": [\n{{\n\"b\": \"}}\\\\\"}}\n]\n}}")),
    );
    let expected = Table::of(
        memory(rows.join("\u{1}").replace('\n', "").replace('\u{1}', "\n")),
        jsonl(),
    );
    assert_eq!(expected.rows[5999], "5999|[{b: }\\}]");
    let array = format!("\u{feff} [\r\n{}\n]\n", rows.join(",\n"));
    for text in [
        rows.join("\n"),
        rows.join("").replace('\n', ""),
        array.replace('\n', ""),
        array,
    ] {
        assert!(Table::of(memory(&text), jsonl()) == expected);
        assert!(Table::of(pipe(&text), jsonl().budget(Budget::new(1 << 16))) == expected);
    }
}

#[test]
fn a_late_key_or_kind_just_works() {
    let usual = r#"{"a":1,"s":{"x":null},"l":[],"m":2}"#.to_owned() + "\n";
    let text = usual.repeat(20_000) + r#"{"new":true,"s":{"x":"t","y":1},"l":[{"z":1}],"m":[]}"#;
    for budget in [1 << 16, 1 << 30] {
        let table = Table::of(memory(&text), jsonl().budget(Budget::new(budget)));
        assert_eq!(
            table.columns,
            "a: int64, s: struct<x: string, y: int64>, l: list<struct<z: int64>>, m: arrow.json, new: bool"
        );
        assert_eq!(table.rows[0], "1|{x: ∅, y: ∅}|[]|2|∅");
        assert_eq!(table.rows[20_000], "∅|{x: t, y: 1}|[{z: 1}]|[]|true");
    }
}

#[test]
fn objects_with_unbounded_keys_are_maps() {
    for rows in [300, 30_000] {
        let text = String::from_iter(
            (0..rows).map(|id| format!("{{\"m\":{{\"k{id}\":{{\"n\":{id}}},\"all\":null}}}}\n")),
        );
        for threads in [1, 3] {
            let table = Table::of(memory(&text), jsonl().threads(threads));
            assert_eq!(table.columns, "m: map<string, struct<n: int64>>");
            assert!(
                table
                    .rows
                    .into_iter()
                    .eq((0..rows).map(|id| format!("{{k{id}: {{n: {id}}}, all: ∅}}")))
            );
        }
    }
    for rows in [2000, 30_000] {
        let text = String::from_iter((0..rows).map(|id| format!("{{\"k{id}\":{id}}}\n")));
        let table = Table::of(memory(&text), jsonl());
        assert_eq!(
            (&*table.columns, &*table.rows[1999]),
            ("object: map<string, int64>", "{k1999: 1999}")
        );
        let chosen = Table::of(memory(&text), jsonl().columns(["k1999"]));
        assert_eq!(
            (&*chosen.columns, &*chosen.rows[1999]),
            ("k1999: int64", "1999")
        );
    }
    let wide = Vec::from_iter((0..2000).map(|id| format!("\"k{id}\":1"))).join(",");
    assert_eq!(
        read(memory(format!("{{{wide}}}\n").repeat(3)), jsonl())
            .unwrap()
            .0
            .fields()
            .len(),
        2000
    );
}

#[test]
fn columns_are_chosen_and_cast_by_path() {
    let text =
        r#"{"id":"7","user":{"id":1,"name":"x"},"items":[{"price":"6.40"}],"other":[1,"a"]}"#;
    let options = jsonl()
        .columns(["items", "user.id", "id"])
        .cast("items.price", DataType::Decimal128(4, 2))
        .cast("id", DataType::Int8);
    Table::of(memory(text), options).is(
        "items: list<struct<price: decimal128(4, 2)>>, user: struct<id: int64>, id: int8",
        &["[{price: 6.40}]|{id: 1}|7"],
    );
    assert_says(
        &failure(memory(text), jsonl().columns(["usr"])),
        &["did you mean `user`"],
    );
}

#[test]
fn a_schema_reads_what_it_names() {
    let map = |name| {
        Field::new_map(
            name,
            "entries",
            Field::new("key", DataType::Int32, false),
            Field::new("value", DataType::Utf8, true),
            false,
            true,
        )
    };
    let schema = Arc::new(Schema::new(vec![
        Field::new(
            "s",
            DataType::Struct(vec![Field::new("x", DataType::UInt8, false)].into()),
            true,
        ),
        Field::new("any", DataType::Utf8, true),
        map("object"),
        map("pairs"),
        Field::new(
            "l",
            DataType::new_fixed_size_list(DataType::Float32, 2, true),
            true,
        ),
    ]));
    let text = r#"{"s":{"y":0,"x":1},"any":{"a": 1},"object":{"1":"a"},"pairs":[{"key":2,"value":"b"}],"l":[0.1,2],"z":0}"#;
    let (found, batches) = read(pipe(text), jsonl().schema(schema.clone())).unwrap();
    assert_eq!(found, schema);
    assert_eq!(
        Table::new(&found, &batches).rows,
        [r#"{x: 1}|{"a":1}|{1: a}|{2: b}|[0.1, 2.0]"#]
    );
    let error = failure(
        pipe(format!("{text}\n{{\"s\":{{\"x\":256}}}}")),
        jsonl().schema(schema),
    );
    assert_eq!((error.line(), error.column()), (Some(2), Some("s.x")));
}

#[test]
fn a_few_sparse_keys_at_several_levels_are_a_map() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut key = || format!("\"k{}\"", random.u8(..90));
    let text = String::from_iter(
        (0..3000).map(|_| format!("{{\"a\":{{{}:{{{}:{{{}:1}}}}}}}}\n", key(), key(), key())),
    );
    let schema = read(memory(text), jsonl()).unwrap().0;
    assert!(type_name(schema.field(0).data_type()).starts_with("map<string, map<string, struct<k"));
}

#[test]
fn batches_end_at_the_same_rows_at_any_thread_count_and_pressure() {
    let row = |id: usize| format!("{{\"pad\":\"{}\",\"k{}\":1}}\n", "x".repeat(900), id / 20);
    let text = String::from_iter((0..9000).map(row));
    let sizes = |threads, is_crowded: bool| {
        let options = jsonl().threads(threads).budget(Budget::new(64 << 20));
        let _others = Vec::from_iter(
            (0..4)
                .filter(|_| is_crowded)
                .map(|_| tailrace::blocking::Reader::open(memory(&text), options.clone())),
        );
        Vec::from_iter(
            read(memory(&text), options)
                .unwrap()
                .1
                .iter()
                .map(RecordBatch::num_rows),
        )
    };
    assert_eq!(sizes(1, false), sizes(8, true));
}
