//! Values against arrow-rs's spelling, read back by serde_json and the `csv` crate.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::*;
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use fastrand::Rng;
use serde_json::{Value, json};
use tailrace::{Format, WriteOptions};

use super::{column, records, set, text};
use crate::support::random;

/// A row in the plainest way, with maps as pairs and decimals as strings.
fn naive(array: &dyn Array, row: usize) -> Value {
    let items = |items: ArrayRef| (0..items.len()).map(|item| naive(&items, item)).collect();
    match array.data_type() {
        DataType::Null => Value::Null,
        _ if array.is_null(row) => Value::Null,
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            naive(dictionary.values(), dictionary.normalized_keys()[row])
        }
        DataType::RunEndEncoded(..) => downcast_run_array! {
            array => naive(array.values(), array.get_physical_index(row)),
            _ => unreachable!(),
        },
        DataType::Union(fields, _) => {
            let union = array.as_union();
            let (_, field) = fields
                .iter()
                .find(|(id, _)| *id == union.type_id(row))
                .unwrap();
            match naive(&union.value(row), 0) {
                Value::Null => Value::Null,
                value => json!({ field.name(): value }),
            }
        }
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            members
                .map(|(field, member)| (field.name().clone(), naive(member, row)))
                .collect()
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let pair = |at| json!({"key": naive(entries.column(0), at), "value": naive(entries.column(1), at)});
            (0..entries.len()).map(pair).collect()
        }
        DataType::List(_) => items(array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => items(array.as_list::<i64>().value(row)),
        DataType::ListView(_) => items(array.as_list_view::<i32>().value(row)),
        DataType::LargeListView(_) => items(array.as_list_view::<i64>().value(row)),
        DataType::FixedSizeList(..) => items(array.as_fixed_size_list().value(row)),
        float if float.is_floating() => {
            let wide = cast(&array.slice(row, 1), &DataType::Float64).unwrap();
            match wide.as_primitive::<Float64Type>().value(0) {
                f64::INFINITY => json!("Infinity"),
                f64::NEG_INFINITY => json!("-Infinity"),
                value if value.is_nan() => json!("NaN"),
                value if *float == DataType::Float64 => json!(value),
                value => {
                    serde_json::from_str(&serde_json::to_string(&(value as f32)).unwrap()).unwrap()
                }
            }
        }
        other => {
            let text = array_value_to_string(array, row).unwrap();
            match other.is_integer() || *other == DataType::Boolean {
                true => serde_json::from_str(&text).unwrap(),
                false => json!(text),
            }
        }
    }
}

/// Times have a test of their own.
fn random_batch(seed: u64, allow: impl Fn(&DataType) -> bool) -> RecordBatch {
    let rng = &mut Rng::with_seed(seed);
    let schema = random::schema(rng, &|it| !it.is_temporal() && allow(it));
    let rows = rng.usize(..200);
    random::batch(rng, &schema, rows)
}

#[test]
fn serde_json_reads_every_layout_back() {
    for seed in 0..300 {
        let batch = random_batch(seed, |_| true);
        let options = set(&[("jsonl.maps", "pairs"), ("jsonl.decimals", "strings")]);
        let lines = text(Format::Jsonl, &batch, options).unwrap();
        let rows = StructArray::from(batch);
        assert_eq!(lines.lines().count(), rows.len(), "seed {seed}");
        for (row, line) in lines.lines().enumerate() {
            let read: Value = serde_json::from_str(line).unwrap();
            assert_eq!(read, naive(&rows, row), "seed {seed}, row {row}");
        }
    }
}

#[test]
fn the_csv_crate_reads_every_layout_back() {
    for seed in 0..300 {
        let batch = random_batch(seed, |it| {
            !matches!(it, DataType::Map(..)) && !it.is_decimal()
        });
        let options = set(&[("csv.formulas", "keep"), ("csv.null", "<null>")]);
        let read = records(
            &text(Format::Csv, &batch, options).unwrap(),
            &mut csv::ReaderBuilder::new(),
        );
        assert_eq!(read.len(), batch.num_rows() + 1, "seed {seed}");
        for (row, record) in read[1..].iter().enumerate() {
            for (field, array) in record.iter().zip(batch.columns()) {
                match naive(array, row) {
                    Value::Null => assert_eq!(field, "<null>", "seed {seed}"),
                    Value::String(text) => assert_eq!(*field, text, "seed {seed}"),
                    value => assert_eq!(
                        serde_json::from_str::<Value>(field).unwrap(),
                        value,
                        "seed {seed}"
                    ),
                }
            }
        }
    }
}

#[test]
fn times_and_decimals_are_spelt_as_arrow_spells_them() {
    let rng = &mut Rng::with_seed(1);
    let mut check = |data_type: DataType, range: std::ops::Range<i64>| {
        let mut any = || {
            let value = rng.i64(range.clone()) >> (rng.u32(..40) * rng.u32(..2));
            value - value % 1000i64.pow(rng.u32(..4) * rng.u32(..2))
        };
        let numbers = Int64Array::from_iter_values((0..3000).map(|_| any()));
        let stored = match data_type.primitive_width() {
            Some(4) => cast(&numbers, &DataType::Int32).unwrap(),
            Some(16) => cast(&numbers, &DataType::Decimal128(38, 0)).unwrap(),
            _ => Arc::new(numbers),
        };
        let array = make_array(
            stored
                .to_data()
                .into_builder()
                .data_type(data_type)
                .build()
                .unwrap(),
        );
        let written = text(Format::Csv, &column(array.clone()), WriteOptions::new()).unwrap();
        for (row, line) in written.lines().skip(1).enumerate() {
            assert_eq!(
                line,
                array_value_to_string(&array, row).unwrap(),
                "{}",
                array.data_type()
            );
        }
    };
    check(DataType::Date32, -1_000_000..4_000_000);
    check(DataType::Date64, -(1 << 48)..1 << 49);
    check(DataType::Time32(TimeUnit::Millisecond), 0..86_400_000);
    check(
        DataType::Time64(TimeUnit::Nanosecond),
        0..86_400_000_000_000,
    );
    for (unit, bits) in [
        (TimeUnit::Second, 39),
        (TimeUnit::Millisecond, 49),
        (TimeUnit::Microsecond, 59),
        (TimeUnit::Nanosecond, 62),
    ] {
        for zone in [None, Some("+00:00"), Some("-03:30"), Some("+14")] {
            check(
                DataType::Timestamp(unit, zone.map(Into::into)),
                -(1 << bits)..1 << bits,
            );
        }
        check(DataType::Duration(unit), -(1 << bits)..1 << bits);
    }
    for scale in [0, 1, 2, 7, 8, 15, 16, 30] {
        check(DataType::Decimal128(38, scale), i64::MIN..i64::MAX);
    }
}

#[test]
fn a_named_zone_gives_the_offset_of_each_instant() {
    let instants =
        PrimitiveArray::<Int64Type>::from(vec![1_700_000_000, 1_690_000_000, -4_000_000_000]);
    let zoned = cast(&instants, &DataType::Timestamp(TimeUnit::Second, None)).unwrap();
    let zoned = zoned
        .as_primitive::<types::TimestampSecondType>()
        .clone()
        .with_timezone("Europe/Berlin");
    assert_eq!(
        text(Format::Csv, &column(zoned), WriteOptions::new()).unwrap(),
        // Berlin's offset had seconds in 1843.
        "v\n2023-11-14T23:13:20+01:00\n2023-07-22T06:26:40+02:00\n1843-03-31T16:53:20Z\n"
    );
}

fn json_values(batch: &RecordBatch, settings: &[(&str, &str)]) -> Vec<String> {
    let lines = text(Format::Jsonl, batch, set(settings)).unwrap();
    lines
        .lines()
        .map(|line| line[r#"{"v":"#.len()..line.len() - 1].to_owned())
        .collect()
}

fn extended(array: impl Array + 'static, name: &str) -> RecordBatch {
    let field = Field::new("v", array.data_type().clone(), true);
    let field = field.with_metadata([("ARROW:extension:name", name)]);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(array)]).unwrap()
}

#[test]
fn json_text_is_embedded_on_one_line_if_it_is_valid() {
    let cases = [
        (
            "{\r\n \"a b\": [1.50, \"\\\" \\\\\" ]\n}\n",
            r#"{"a b":[1.50,"\" \\"]}"#,
        ),
        ("\"\u{2028}é€\"", r#""\u2028é€""#),
        (
            "123456789012345678901234567890",
            "123456789012345678901234567890",
        ),
        ("1}\n{\"v\":2", r#""1}\n{\"v\":2""#),
        ("\"a\nb\"", r#""\"a\nb\"""#),
        ("", r#""""#),
    ];
    let batch = extended(
        StringArray::from_iter_values(cases.map(|it| it.0)),
        "arrow.json",
    );
    assert_eq!(json_values(&batch, &[]), cases.map(|it| it.1));
}

#[test]
fn a_uuid_has_hyphens() {
    let uuids = FixedSizeBinaryArray::try_from_iter([[0xab; 16]].into_iter()).unwrap();
    let written = json_values(&extended(uuids, "arrow.uuid"), &[]);
    assert_eq!(written, [r#""abababab-abab-abab-abab-abababababab""#]);
}

#[test]
fn only_whole_decimals_are_numbers_unless_asked() {
    let decimals = |scale| {
        column(
            Decimal128Array::from(vec![-1230])
                .with_precision_and_scale(9, scale)
                .unwrap(),
        )
    };
    assert_eq!(json_values(&decimals(0), &[]), ["-1230"]);
    assert_eq!(json_values(&decimals(2), &[]), [r#""-12.30""#]);
    assert_eq!(
        json_values(&decimals(2), &[("jsonl.decimals", "numbers")]),
        ["-12.30"]
    );
}

#[test]
fn a_map_is_an_object_and_loses_no_repeated_key() {
    let maps = |rows: &[&[&str]]| {
        let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
        for keys in rows {
            maps.keys().extend(keys.iter().map(Some));
            maps.values()
                .extend((0..keys.len() as i32).map(|at| (at > 0).then_some(at)));
            maps.append(true).unwrap();
        }
        column(maps.finish())
    };
    assert_eq!(
        json_values(&maps(&[&[], &["a\"", "b"]]), &[]),
        ["{}", r#"{"a\"":null,"b":1}"#]
    );
    for keys in [
        &["a", "a"][..],
        &["a", "b", "c", "d", "e", "f", "g", "h", "i", "a"],
    ] {
        let error = text(Format::Jsonl, &maps(&[&[], keys]), WriteOptions::new())
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("column `v`: row 2: a map has the key `a` twice"),
            "{error}"
        );
        assert!(error.contains("jsonl.maps=pairs"), "{error}");
    }
}

#[test]
fn long_keys_and_huge_values_keep_their_place() {
    let (name, huge) = ("k".repeat(100), "é\"".repeat(300_000));
    let values = StringArray::from(vec![Some("a"), None, Some(&huge), Some("b")]);
    let batch = RecordBatch::try_from_iter([(&name, Arc::new(values.clone()) as _)]).unwrap();
    let expected: String = values
        .iter()
        .map(|value| format!("{}\n", json!({ &name: value })))
        .collect();
    assert!(text(Format::Jsonl, &batch, WriteOptions::new()).unwrap() == expected);
}
