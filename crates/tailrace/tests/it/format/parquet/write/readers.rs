//! Files written with the defaults open in other engines, old and new.

use std::process::Command;
use std::sync::Arc;

use arrow_array::*;
use arrow_cast::cast;
use arrow_schema::{DataType, Field};

use super::{Directory, column, write};
use crate::support::compare::cell;
use crate::support::{python_command, say_skipped};

/// A column of each type, by name: a value, a null, and another value many times.
fn samples() -> Vec<(&'static str, RecordBatch)> {
    let rows = || [Some(1), None].into_iter().chain([Some(2); 30]);
    let numbers: ArrayRef = Arc::new(Int32Array::from_iter(rows()));
    let through = |steps: &[&str]| {
        let step = |array: ArrayRef, name: &&str| cast(&array, &name.parse().unwrap()).unwrap();
        steps.iter().fold(numbers.clone(), step)
    };
    let direct = [
        "Boolean",
        "Int8",
        "Int16",
        "Int32",
        "Int64",
        "UInt8",
        "UInt16",
        "UInt32",
        "UInt64",
        "Float16",
        "Float32",
        "Float64",
        "Decimal32(5, 2)",
        "Decimal64(12, 2)",
        "Decimal128(7, 2)",
        "Decimal128(15, 2)",
        "Decimal128(30, 2)",
        "Decimal256(50, 2)",
        "Date32",
        "Time32(s)",
        "Time32(ms)",
        "Utf8",
        "LargeUtf8",
        "Utf8View",
        "List(Int32)",
        "LargeList(Int32)",
        "Dictionary(Int8, Utf8)",
        "Dictionary(Int32, Int64)",
    ];
    let from_int64 = [
        "Time64(µs)",
        "Time64(ns)",
        "Timestamp(s)",
        "Timestamp(ms)",
        "Timestamp(µs)",
        "Timestamp(ns)",
        "Timestamp(µs, \"+00:00\")",
        "Duration(s)",
        "Duration(ms)",
        "Duration(ns)",
    ];
    let mut arrays = Vec::from(direct.map(|name| (name, through(&[name]))));
    // Whole microseconds, which the compatible setting can store.
    let thousands: ArrayRef = Arc::new(Int64Array::from_iter(
        rows().map(|row| row.map(|number| 1000 * i64::from(number))),
    ));
    arrays.extend(from_int64.map(|name| (name, cast(&thousands, &name.parse().unwrap()).unwrap())));
    arrays.extend(
        [
            "Binary",
            "LargeBinary",
            "BinaryView",
            "Dictionary(Int32, Binary)",
        ]
        .map(|name| (name, through(&["Utf8", name]))),
    );
    arrays.extend(
        ["ListView(Int32)", "FixedSizeList(1 x Int32)"]
            .map(|name| (name, through(&["List(Int32)", name]))),
    );
    let keys = Int32Array::from_iter(rows().map(|row| row.map(|number| number - 1)));
    let pairs =
        StructArray::try_from(vec![("x", numbers.clone()), ("y", through(&["Utf8"]))]).unwrap();
    let offsets: Vec<_> = (0..=32).collect();
    let months = IntervalYearMonthArray::from_iter(rows());
    let days = IntervalDayTimeArray::from_iter(
        rows().map(|row| row.map(|number| types::IntervalDayTime::new(number, number))),
    );
    let others: [(_, ArrayRef); 11] = [
        ("Null", Arc::new(NullArray::new(32))),
        ("Date64", through(&["Date32", "Date64"])),
        (
            "FixedSizeBinary",
            through(&["Utf8", "Binary", "FixedSizeBinary(1)"]),
        ),
        ("Struct", Arc::new(pairs)),
        (
            "Map",
            Arc::new(
                MapArray::new_from_strings(["k"; 32].into_iter(), &numbers, &offsets).unwrap(),
            ),
        ),
        (
            "RunEndEncoded",
            Arc::new(
                RunArray::try_new(&Int32Array::from(vec![1, 2, 32]), &numbers.slice(0, 3)).unwrap(),
            ),
        ),
        (
            "Dictionary(Int32, Boolean)",
            Arc::new(DictionaryArray::new(
                keys.clone(),
                Arc::new(BooleanArray::from(vec![true, false])),
            )),
        ),
        (
            "Dictionary(Int32, List)",
            Arc::new(DictionaryArray::new(
                keys,
                through(&["List(Int32)"]).slice(2, 2),
            )),
        ),
        (
            "Interval(MonthDayNano)",
            cast(&days, &"Interval(MonthDayNano)".parse().unwrap()).unwrap(),
        ),
        ("Interval(YearMonth)", Arc::new(months)),
        ("Interval(DayTime)", Arc::new(days)),
    ];
    arrays.extend(others);
    let mut samples: Vec<_> = arrays
        .into_iter()
        .map(|(name, array)| (name, column(array)))
        .collect();
    let uuids = FixedSizeBinaryArray::try_from_iter([[7; 16]].iter()).unwrap();
    for (name, array) in [
        ("arrow.json", through(&["Utf8"])),
        ("arrow.uuid", Arc::new(uuids) as ArrayRef),
    ] {
        let metadata = [
            ("ARROW:extension:name", name),
            ("ARROW:extension:metadata", ""),
        ];
        let field = Field::new("a", array.data_type().clone(), true).with_metadata(metadata);
        samples.push((
            name,
            RecordBatch::try_new(
                Arc::new(arrow_schema::Schema::new(vec![field])),
                vec![array],
            )
            .unwrap(),
        ));
    }
    samples
}

/// Whether `found` means what `expected` does, in whatever type the reader chose.
fn compare(expected: &ArrayRef, found: &ArrayRef) -> Result<(), String> {
    let is_time = |data_type: &DataType| {
        data_type.is_temporal() && !matches!(data_type, DataType::Duration(_))
    };
    if is_time(expected.data_type()) && !is_time(found.data_type()) {
        return Err(format!("read as {}", found.data_type()));
    }
    // DuckDB gives a UUID as text, and `parquet.compatible` stores it so.
    if *expected.data_type() == DataType::FixedSizeBinary(16) && found.data_type().is_string() {
        let is_same = cell(found, 0) == "\"07070707-0707-0707-0707-070707070707\"";
        return is_same.then_some(()).ok_or_else(|| cell(found, 0));
    }
    let (expected, found) = match (
        cast(found, expected.data_type()),
        cast(expected, found.data_type()),
    ) {
        (Ok(found), _) => (expected.clone(), found),
        (_, Ok(expected)) => (expected, found.clone()),
        _ => (expected.clone(), found.clone()),
    };
    let cells = |array: &ArrayRef| {
        (0..array.len())
            .map(|row| cell(array, row))
            .collect::<Vec<_>>()
    };
    (cells(&expected) == cells(&found))
        .then_some(())
        .ok_or_else(|| format!("read as {} {}", found.data_type(), cell(&found, 0)))
}

/// Checks that each reader reads every type but those listed for it, as `docs/parquet.md` says.
fn check(python: Command, words: &str, unknown: &[(&str, &[&str])]) {
    let directory = Directory::new();
    let samples = samples();
    for (number, (_, batch)) in samples.iter().enumerate() {
        directory.add(
            &number.to_string(),
            &write(std::slice::from_ref(batch), words),
        );
    }
    directory.read_with(
        python,
        &unknown
            .iter()
            .map(|(reader, _)| *reader)
            .collect::<Vec<_>>(),
    );
    let mut surprises = Vec::new();
    for (reader, unknown) in unknown {
        for (number, (name, batch)) in samples.iter().enumerate() {
            let read = directory.result(&number.to_string(), reader);
            let outcome = read.and_then(|read| compare(batch.column(0), read[0].column(0)));
            if outcome.is_err() != unknown.contains(name) {
                surprises.push(format!("{reader}, {name}: {outcome:.200?}"));
            }
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

pub(super) fn old_python(script: &str) -> Option<Command> {
    let Some(python) = std::env::var_os("TAILRACE_OLD_PYTHON") else {
        say_skipped("the old Parquet readers: TAILRACE_OLD_PYTHON is not set");
        return None;
    };
    let mut command = Command::new(python);
    command.args(python_command(script).get_args());
    Some(command)
}

const INTERVALS: [&str; 3] = [
    "Interval(YearMonth)",
    "Interval(DayTime)",
    "Interval(MonthDayNano)",
];

#[test]
fn current_readers_read_each_type_that_they_know() {
    let polars = [&INTERVALS[..], &["Decimal256(50, 2)"]].concat();
    check(
        python_command("parquet_to_ipc.py"),
        "",
        &[
            ("pyarrow", &INTERVALS),
            ("polars", &polars),
            ("duckdb", &[]),
        ],
    );
}

#[test]
fn old_readers_read_each_type_that_they_know_and_more_with_the_compatible_setting() {
    let newer = ["Float16", "Decimal32(5, 2)", "Decimal64(12, 2)"];
    let pyarrow = INTERVALS;
    let polars = [&INTERVALS[..], &["Decimal256(50, 2)", "Map"]].concat();
    let (Some(first), Some(second)) = (
        old_python("parquet_to_ipc.py"),
        old_python("parquet_to_ipc.py"),
    ) else {
        return;
    };
    check(
        first,
        "compatible=true",
        &[("pyarrow", &pyarrow), ("polars", &polars)],
    );
    let pyarrow = [&pyarrow[..], &newer].concat();
    let polars = [&polars[..], &newer, &["arrow.json", "arrow.uuid"]].concat();
    check(second, "", &[("pyarrow", &pyarrow), ("polars", &polars)]);
}

#[test]
fn pyarrow_skips_row_groups_on_a_float_column() {
    let floats = column(Float64Array::from_iter_values((0..400).map(f64::from)));
    let directory = Directory::new();
    let path = directory.add("floats", &write(&[floats], "row-group-rows=100"));
    let script = "parquet_row_groups_kept.py";
    for mut python in [Some(python_command(script)), old_python(script)]
        .into_iter()
        .flatten()
    {
        let output = python.arg(&path).arg("250").output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout).trim(),
            "[2, 3]",
            "{output:?}"
        );
    }
}
