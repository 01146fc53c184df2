//! A column gets the narrowest type that holds every value.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use tailrace::{Budget, ErrorKind};

use super::*;

/// The type and the values of a column with these cells. Each is tried at the end of a short file, and
/// repeated so that the tight loops get it.
#[track_caller]
fn check(cells: &[&str], data_type: &str, values: &[&str]) {
    for times in [1, 70] {
        let rows = cells.iter().cycle().take(cells.len() * times);
        let text = rows.fold("k,v\n".to_owned(), |text, cell| text + "x," + cell + "\n");
        let table = Table::of(memory(text), csv(&[]).columns(["v"]));
        table.is(&format!("v: {data_type}"), &values.repeat(times));
    }
}

#[track_caller]
fn stays_text(cells: &[&str]) {
    check(cells, "string", cells);
}

#[test]
fn integers_take_what_they_need() {
    check(
        &["0", "-7", "", "123456789012"],
        "int64",
        &["0", "-7", "∅", "123456789012"],
    );
    let extremes = ["-9223372036854775808", "9223372036854775807"];
    check(&extremes, "int64", &extremes);
    check(
        &["1", "18446744073709551615"],
        "uint64",
        &["1", "18446744073709551615"],
    );
    check(
        &["-1", "9223372036854775808"],
        "decimal128(19, 0)",
        &["-1", "9223372036854775808"],
    );
    check(
        &["1", "99999999999999999999"],
        "decimal128(20, 0)",
        &["1", "99999999999999999999"],
    );
    check(&[&"7".repeat(50)], "decimal256(50, 0)", &[&"7".repeat(50)]);
    stays_text(&[&"7".repeat(77)]);
}

#[test]
fn codes_and_words_stay_text() {
    for odd in [
        "04500", "+49", "-01", "00.5", "1.", "0x1F", "1_000", "1e", "yes", "NO", "Nan", "-", "１",
    ] {
        stays_text(&["1", "2", odd]);
        stays_text(&["1.5", odd]);
    }
    stays_text(&["true", "1"]);
    check(
        &["true", "FALSE", "", "True"],
        "bool",
        &["true", "false", "∅", "true"],
    );
}

#[test]
fn a_double_never_rounds() {
    check(
        &["1", "1.7", "-0", "2e3", ".5"],
        "float64",
        &["1.0", "1.7", "-0.0", "2000.0", "0.5"],
    );
    check(
        &["9007199254740992", "1.5"],
        "float64",
        &["9007199254740992.0", "1.5"],
    );
    check(
        &["9007199254740993", "1.5"],
        "decimal128(17, 1)",
        &["9007199254740993.0", "1.5"],
    );
    check(
        &["1.5", "9007199254740993"],
        "decimal128(17, 1)",
        &["1.5", "9007199254740993.0"],
    );
    check(
        &["0.10000000000000001", "0.1000000000000000000000"],
        "float64",
        &["0.1", "0.1"],
    );
    check(
        &["12345678901234567.89"],
        "decimal128(19, 2)",
        &["12345678901234567.89"],
    );
    check(
        &["NaN", "-Infinity", "inf", "1"],
        "float64",
        &["NaN", "-inf", "inf", "1.0"],
    );
    stays_text(&["1.5", "1e400"]);
    stays_text(&["NaN", "9007199254740993"]);
}

#[test]
fn doubles_equal_those_of_the_standard_library() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut texts = Vec::new();
    for _ in 0..6000 {
        let value = (random.f64() - 0.5) * 10f64.powi(random.i32(-8..15));
        let any = f64::from_bits(random.u64(..0x7ff << 52));
        let digits = random.usize(..5);
        texts.extend([
            format!("{value}"),
            format!("{value:.digits$}"),
            format!("{value:.16e}"),
            format!("{any:e}"),
        ]);
    }
    let (_, batches) = read(memory(format!("v\n{}\n", texts.join("\n"))), csv(&[])).unwrap();
    let values = batches
        .iter()
        .flat_map(|it| it.column(0).as_primitive::<Float64Type>().values());
    let expected = texts
        .iter()
        .map(|text| text.parse::<f64>().unwrap().to_bits());
    assert!(values.map(|value| value.to_bits()).eq(expected));
}

#[test]
fn null_words_are_null_only_beside_other_types() {
    check(
        &["1", "NA", "NULL", "\\N", ""],
        "int64",
        &["1", "∅", "∅", "∅", "∅"],
    );
    stays_text(&["DE", "NA", "NULL", "\\N"]);
    stays_text(&["NA"]);
    check(&["a", "\"\"", ""], "string", &["a", "", "∅"]);
    check(&["1", "\"\""], "string", &["1", ""]);
    check(&["1", "\"NA\""], "string", &["1", "NA"]);
    let text = "a,b\nx,1\nn/a,-999\nNA,2\n";
    Table::of(memory(text), csv(&["csv.null=n/a,-999"]))
        .is("a: string, b: int64", &["x|1", "∅|∅", "NA|2"]);
}

#[test]
fn dates_equal_those_of_arrow() {
    let days = Vec::from_iter((-719_162..2_932_897).step_by(97));
    let dates = arrow_cast::cast(
        &arrow_array::Date32Array::from(days.clone()),
        &DataType::Utf8,
    )
    .unwrap();
    let dates = Vec::from_iter(dates.as_string::<i32>().iter().flatten());
    let (_, batches) = read(memory(format!("v\n{}\n", dates.join("\n"))), csv(&[])).unwrap();
    let found = batches
        .iter()
        .flat_map(|it| it.column(0).as_primitive::<Date32Type>().values());
    assert!(found.eq(&days));
    for impossible in [
        "2026-02-29",
        "1900-02-29",
        "2026-13-01",
        "2026-04-31",
        "0000-00-00",
        "2026-01-1x",
    ] {
        stays_text(&["2024-02-29", impossible]);
    }
}

#[test]
fn the_column_settles_the_order_of_day_and_month() {
    check(
        &["01/02/2026", "25/02/2026"],
        "date32",
        &["2026-02-01", "2026-02-25"],
    );
    check(
        &["1/2/2026", "2/25/2026"],
        "date32",
        &["2026-01-02", "2026-02-25"],
    );
    check(
        &["01.02.2026 9:05", "25.02.2026 14:30"],
        "timestamp[us]",
        &["2026-02-01T09:05:00", "2026-02-25T14:30:00"],
    );
    check(
        &[
            "2026/2/1",
            "1 Feb 2026",
            "01-FEB-2026",
            "\"February 1, 2026\"",
        ],
        "date32",
        &["2026-02-01"; 4],
    );
    stays_text(&["01/02/2026", "03/04/2026"]);
    stays_text(&["25/02/2026", "02/25/2026"]);
    stays_text(&["25/02/2026", "01.02.2026"]);
    stays_text(&["25/02/26"]);
    stays_text(&["2024.1.5"]);
    let text = "a,b,c\n01/02/26,20260201,7\n";
    Table::of(memory(text), csv(&["csv.date-format=%m/%d/%y"]))
        .is("a: date32, b: int64, c: int64", &["2026-01-02|20260201|7"]);
    Table::of(memory(text), csv(&["csv.date-format=%Y%m%d"]))
        .is("a: string, b: date32, c: int64", &["01/02/26|2026-02-01|7"]);
}

#[test]
fn times_keep_nanoseconds_and_offsets() {
    check(
        &["10:00", "2:30:05 PM", "23:59:59.25"],
        "time64[us]",
        &["10:00:00", "14:30:05", "23:59:59.250"],
    );
    check(
        &["10:00:00.123456789"],
        "time64[ns]",
        &["10:00:00.123456789"],
    );
    check(
        &["2026-02-25", "2026-02-25 10:00:00.5"],
        "timestamp[us]",
        &["2026-02-25T00:00:00", "2026-02-25T10:00:00.500"],
    );
    let nanos = ["1969-12-31T23:59:59", "1969-12-31T23:59:59.000000001"];
    check(&nanos, "timestamp[ns]", &nanos);
    check(
        &["2026-02-25T10:00:00Z", "2026-02-25 10:00:00+00"],
        "timestamp[us, UTC]",
        &["2026-02-25T10:00:00Z"; 2],
    );
    check(
        &["2026-02-25T10:00:00+05:30", "2026-02-25 10:00 +0530"],
        "timestamp[us, +05:30]",
        &["2026-02-25T10:00:00+05:30"; 2],
    );
    stays_text(&["2026-02-25T10:00:00+01:00", "2026-06-25T10:00:00+02:00"]);
    stays_text(&["2026-02-25T10:00:00", "2026-02-25T10:00:00+05:00"]);
    stays_text(&["9999-12-31T00:00:00", "2026-02-25T10:00:00.000000001"]);
    stays_text(&["2026-02-25T10:00:00.0000000001"]);
    stays_text(&["2026-02-25T23:59:59", "2016-12-31T23:59:60"]);
    stays_text(&["2:30"]);
    stays_text(&["10:00:00", "24:00:00"]);
}

#[test]
fn a_late_value_decides_at_any_budget_and_thread_count() {
    let cases = [
        ("7", "1.7", "float64", "7.0", "1.7"),
        ("7", "04500", "string", "7", "04500"),
        ("NA", "5", "int64", "∅", "5"),
        ("", "true", "bool", "∅", "true"),
        ("1.50", "x", "string", "1.50", "x"),
        (
            "01/02/2026",
            "25/02/2026",
            "date32",
            "2026-02-01",
            "2026-02-25",
        ),
        (
            "2026-01-01",
            "2026-01-01 00:00:01",
            "timestamp[us]",
            "2026-01-01T00:00:00",
            "2026-01-01T00:00:01",
        ),
    ];
    for (usual, late, data_type, first, last) in cases {
        let text = format!(
            "pad,v\n{}x,{late}\n",
            format!("{},{usual}\n", "x".repeat(50)).repeat(8000)
        );
        for (threads, budget) in [(1, 1 << 30), (3, 1 << 30), (3, 1 << 16)] {
            let options = csv(&[])
                .columns(["v"])
                .threads(threads)
                .budget(Budget::new(budget));
            let mut expected = vec![first; 8000];
            expected.push(last);
            Table::of(memory(&text), options).is(&format!("v: {data_type}"), &expected);
        }
    }
}

#[test]
fn a_limit_looks_at_just_its_rows() {
    let text = format!("a,b\n{}1.5,x\n1,2,3\n", "1,x\n".repeat(50_000));
    for source in [memory, pipe] {
        let table = Table::of(source(&text), csv(&[]).limit(50_000));
        assert_eq!(
            (&*table.columns, table.rows.len()),
            ("a: int64, b: string", 50_000)
        );
        let table = Table::of(source(&text), csv(&[]).limit(50_001));
        assert_eq!(
            (&*table.columns, &*table.rows[50_000]),
            ("a: float64, b: string", "1.5|x")
        );
        assert_eq!(
            failure(source(&text), csv(&[]).limit(50_002)).line(),
            Some(50_003)
        );
        Table::of(source(&text), csv(&[]).limit(0)).is("a: int64, b: string", &[]);
    }
}

#[test]
fn a_cast_or_a_schema_is_the_parse_type() {
    let text = "a,b,c,d\n007,1.10,2026-07-01 12:00:00,1\n+8,2,2026-07-01T12:00:00+01:00,0\n";
    let types = [
        DataType::Int16,
        DataType::Decimal128(5, 2),
        DataType::Timestamp(TimeUnit::Second, Some("Europe/Paris".into())),
        DataType::Boolean,
    ];
    let fields = Vec::from_iter(
        ["a", "b", "c", "d"]
            .into_iter()
            .zip(types)
            .map(|(name, it)| Field::new(name, it, true)),
    );
    let casts = fields.iter().fold(csv(&[]), |options, it| {
        options.cast(it.name(), it.data_type().clone())
    });
    let schema = Arc::new(Schema::new(fields));
    let headless = csv(&["csv.header=false", "csv.skip=1"]).schema(schema.clone());
    for options in [casts, csv(&[]).schema(schema), headless] {
        Table::of(pipe(text), options).is(
            "a: int16, b: decimal128(5, 2), c: timestamp[s, Europe/Paris], d: bool",
            &[
                "7|1.10|2026-07-01T12:00:00+02:00|true",
                "8|2.00|2026-07-01T13:00:00+02:00|false",
            ],
        );
    }
    Table::of(memory("a\n1.50\n"), csv(&[]).cast("a", DataType::Utf8)).is("a: string", &["1.50"]);
    Table::of(
        memory(b"a,b\n\xff,1\n"),
        csv(&[]).cast("a", DataType::Binary),
    )
    .is("a: binary, b: int64", &["ff|1"]);

    let misfits = [
        ("300", DataType::Int8),
        ("1.5", DataType::Int64),
        ("1.005", DataType::Decimal128(5, 2)),
        ("1000", DataType::Decimal128(5, 2)),
        ("16777217", DataType::Float32),
        ("01/02/2026", DataType::Date32),
        (
            "2026-01-01 00:00:00.5",
            DataType::Timestamp(TimeUnit::Second, None),
        ),
        (
            "2026-03-29 02:30:00",
            DataType::Timestamp(TimeUnit::Second, Some("Europe/Paris".into())),
        ),
    ];
    for (value, to) in misfits {
        let text = format!("k,v\nx,\nx,{value}\n{}", "x,\n".repeat(20));
        let error = failure(memory(text), csv(&[]).cast("v", to));
        assert_eq!(
            (error.kind(), error.line(), error.column()),
            (ErrorKind::Value, Some(3), Some("v"))
        );
        assert_says(&error, &[value]);
    }
}

#[test]
fn a_cast_takes_what_it_takes_from_other_formats() {
    let seconds = DataType::Timestamp(TimeUnit::Second, None);
    let options = csv(&[])
        .cast("a", DataType::Boolean)
        .cast("b", seconds)
        .cast("c", DataType::Date32);
    let table = Table::of(
        memory("a,b,c\nyes,86400,01/02/2026\nN,0,25/02/2026\n"),
        options,
    );
    assert_eq!(
        table.rows,
        [
            "true|1970-01-02T00:00:00|2026-02-01",
            "false|1970-01-01T00:00:00|2026-02-25"
        ]
    );
}

#[test]
fn a_date_format_loses_nothing() {
    let cases = [
        ("%d/%m/%Y", "v\n01/02/2026\n02/25/2026\n"),
        ("%d/%m/%y %T%.f", "v\n01/02/26 10:00:00.1234567891\n"),
    ];
    for (format, text) in cases {
        assert_eq!(
            Table::of(
                memory(text),
                csv(&[]).set("csv.date-format", format).unwrap()
            )
            .columns,
            "v: string"
        );
    }
    assert_says(
        &csv(&[]).set("csv.date-format", "%F %R %Z").unwrap_err(),
        &["%Z"],
    );
}
