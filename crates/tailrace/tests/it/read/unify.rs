//! Files whose schemas differ.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder};
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::*;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use tailrace::{ErrorKind, Format, ReadOptions, Result, Source};

use crate::support::read;
use crate::support::tables::grouped_file;

pub(super) fn files(batches: &[RecordBatch]) -> Source {
    let file = |(index, batch): (usize, &RecordBatch)| {
        Source::from(grouped_file(Format::IpcStream, std::slice::from_ref(batch)))
            .named(format!("chunk {index}"))
    };
    Source::many(batches.iter().enumerate().map(file))
}

pub(super) fn column(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("c", Arc::new(array) as ArrayRef)]).unwrap()
}

pub(super) fn unified(batches: &[RecordBatch]) -> Result<RecordBatch> {
    let (schema, batches) = read(files(batches), ReadOptions::new().unify(true))?;
    Ok(arrow_select::concat::concat_batches(&schema, &batches)?)
}

pub(super) fn described(batch: RecordBatch, metadata: &[(&str, &str)]) -> RecordBatch {
    let mut field = batch.schema().field(0).clone();
    for (key, value) in metadata {
        field.metadata_mut().insert(*key, *value);
    }
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), batch.columns().to_vec()).unwrap()
}

fn decimals(values: Vec<i128>, precision: u8, scale: i8) -> RecordBatch {
    column(
        Decimal128Array::from(values)
            .with_precision_and_scale(precision, scale)
            .unwrap(),
    )
}

#[test]
fn snowflake_chunks_widen_and_keep_their_metadata() {
    let narrow = described(
        column(Int8Array::from(vec![-5])),
        &[("scale", "2"), ("physicalType", "SB1")],
    );
    let wide = |values| {
        described(
            column(Int64Array::from(values)),
            &[("scale", "2"), ("physicalType", "SB8")],
        )
    };
    let chunks = [narrow.clone(), wide(vec![1 << 40])];
    assert_eq!(unified(&chunks).unwrap(), wide(vec![-5, 1 << 40]));

    let error = read(files(&chunks), ReadOptions::new()).unwrap_err();
    assert_eq!(
        (error.kind(), error.file(), error.column()),
        (ErrorKind::Schema, Some("chunk 1"), Some("c"))
    );

    let huge = described(decimals(vec![1 << 70], 38, 2), &[("scale", "2")]);
    assert_eq!(
        unified(&[narrow.clone(), huge]).unwrap().column(0),
        decimals(vec![-5, 1 << 70], 38, 2).column(0)
    );
    let rescaled = described(column(Int8Array::from(vec![-5])), &[("scale", "3")]);
    for other in [
        rescaled,
        column(Float64Array::from(vec![0.5])),
        column(Int64Array::from(vec![1])),
    ] {
        assert_eq!(
            unified(&[narrow.clone(), other]).unwrap_err().kind(),
            ErrorKind::Schema
        );
    }
}

#[test]
fn the_scale_of_a_dictionarys_integers_is_never_ignored() {
    let values = Arc::new(Int64Array::from(vec![150]));
    let plain = column(DictionaryArray::new(Int8Array::from(vec![0]), values));
    let scaled = described(plain.clone(), &[("scale", "2")]);
    for expected in [decimals(vec![], 30, 4), plain] {
        let options = ReadOptions::new().schema(expected.schema());
        let error = read(files(std::slice::from_ref(&scaled)), options).unwrap_err();
        assert!(error.to_string().contains("scale"), "{error}");
    }
}

#[test]
fn types_widen_without_loss() {
    let cases = [
        [
            column(UInt8Array::from(vec![255])),
            column(Int8Array::from(vec![-128])),
            column(Int16Array::from(vec![255, -128])),
        ],
        [
            column(UInt64Array::from(vec![u64::MAX])),
            column(Int8Array::from(vec![-1])),
            decimals(vec![u64::MAX.into(), -1], 20, 0),
        ],
        [
            column(Int32Array::from(vec![i32::MAX])),
            column(Float32Array::from(vec![0.5])),
            column(Float64Array::from(vec![2147483647.0, 0.5])),
        ],
        [
            decimals(vec![999], 3, 0),
            decimals(vec![-1], 2, 2),
            decimals(vec![99_900, -1], 5, 2),
        ],
        [
            column(StringArray::from(vec!["a"])),
            column(LargeStringArray::from(vec!["b"])),
            column(LargeStringArray::from(vec!["a", "b"])),
        ],
        [
            column(DictionaryArray::<Int32Type>::from_iter(["a"])),
            column(StringArray::from(vec!["b"])),
            column(StringArray::from(vec!["a", "b"])),
        ],
        [
            column(NullArray::new(1)),
            column(BooleanArray::from(vec![true])),
            column(BooleanArray::from(vec![None, Some(true)])),
        ],
        [
            column(TimestampSecondArray::from(vec![1]).with_timezone("UTC")),
            column(TimestampMillisecondArray::from(vec![1]).with_timezone("+00:00")),
            column(TimestampMillisecondArray::from(vec![1000, 1]).with_timezone("UTC")),
        ],
        [
            column(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([
                Some(1),
                None,
            ])])),
            column(LargeListArray::from_iter_primitive::<Int64Type, _, _>([
                Some([Some(1 << 40)]),
            ])),
            column(LargeListArray::from_iter_primitive::<Int64Type, _, _>([
                Some(vec![Some(1), None]),
                Some(vec![Some(1 << 40)]),
            ])),
        ],
    ];
    for [first, second, expected] in cases {
        assert_eq!(
            unified(&[first, second]).unwrap().column(0),
            expected.column(0)
        );
    }
}

#[test]
fn what_would_lose_something_is_refused() {
    let naive = column(TimestampSecondArray::from(vec![i64::MAX / 2]));
    let cases = [
        (
            column(Int64Array::from(vec![(1 << 53) + 1])),
            column(Float64Array::from(vec![1.0])),
            ErrorKind::Value,
        ),
        (
            column(Int64Array::from(vec![1])),
            column(StringArray::from(vec!["1"])),
            ErrorKind::Schema,
        ),
        (
            naive.clone(),
            column(TimestampSecondArray::from(vec![1]).with_timezone("UTC")),
            ErrorKind::Schema,
        ),
        (
            naive,
            column(TimestampNanosecondArray::from(vec![1])),
            ErrorKind::Value,
        ),
    ];
    for (first, second, kind) in cases {
        let error = unified(&[first, second]).unwrap_err();
        assert_eq!((error.kind(), error.column()), (kind, Some("c")), "{error}");
    }
}

#[test]
fn columns_match_by_name_at_every_level() {
    let nested = |batch: RecordBatch| column(StructArray::from(batch));
    let first = record_batch!(("a", Int32, [1]), ("b", Utf8, ["x"])).unwrap();
    let second = record_batch!(("c", Boolean, [true]), ("a", Int64, [2])).unwrap();
    let both = record_batch!(
        ("a", Int64, [1, 2]),
        ("b", Utf8, [Some("x"), None]),
        ("c", Boolean, [None, Some(true)])
    )
    .unwrap();
    assert_eq!(unified(&[first.clone(), second.clone()]).unwrap(), both);
    assert_eq!(
        unified(&[nested(first.clone()), nested(second.clone())]).unwrap(),
        nested(both.clone())
    );

    let inputs = || files(&[first.clone(), second.clone()]);
    let (_, picked) = read(inputs(), ReadOptions::new().unify(true).columns(["c"])).unwrap();
    assert_eq!(
        picked,
        [0, 1].map(|row| both.project(&[2]).unwrap().slice(row, 1))
    );
    let error = read(
        files(&[nested(first.clone()), nested(second.clone())]),
        ReadOptions::new(),
    )
    .unwrap_err();
    assert_eq!(
        (error.file(), error.column()),
        (Some("chunk 1"), Some("c.c"))
    );

    let (_, given) = read(
        inputs(),
        ReadOptions::new().schema(both.project(&[1, 0]).unwrap().schema()),
    )
    .unwrap();
    assert_eq!(
        given,
        [0, 1].map(|row| both.project(&[1, 0]).unwrap().slice(row, 1))
    );
    for narrower in [DataType::Int32, DataType::Duration(TimeUnit::Second)] {
        let schema = Arc::new(Schema::new(vec![Field::new("a", narrower, true)]));
        assert_eq!(
            read(inputs(), ReadOptions::new().schema(schema))
                .unwrap_err()
                .kind(),
            ErrorKind::Schema
        );
    }
}

#[test]
fn an_extension_type_is_dropped_for_plain_columns_and_never_widens() {
    let flags = |batch| described(batch, &[("ARROW:extension:name", "arrow.bool8")]);
    let narrow = |values: Vec<i8>| column(Int8Array::from(values));
    let wide = column(Int64Array::from(vec![300]));
    assert_eq!(
        unified(&[narrow(vec![0]), flags(narrow(vec![1]))]).unwrap(),
        narrow(vec![0, 1])
    );
    let with_nulls = unified(&[column(NullArray::new(1)), flags(narrow(vec![1]))]).unwrap();
    assert_eq!(
        with_nulls.schema().field(0).extension_type_name(),
        Some("arrow.bool8")
    );

    let given = ReadOptions::new().schema(flags(wide.clone()).schema());
    let errors = [
        unified(&[flags(narrow(vec![1])), wide.clone()]).unwrap_err(),
        unified(&[wide.clone(), flags(narrow(vec![1]))]).unwrap_err(),
        unified(&[flags(narrow(vec![1])), flags(wide)]).unwrap_err(),
        read(files(&[flags(narrow(vec![1]))]), given).unwrap_err(),
    ];
    for error in errors {
        assert_eq!(
            (error.kind(), error.column()),
            (ErrorKind::Schema, Some("c"))
        );
        assert!(error.to_string().contains("arrow.bool8"), "{error}");
    }
}

#[test]
fn an_unsorted_map_never_passes_as_sorted() {
    let map = |keys: [i32; 2], is_sorted| {
        let mut builder = MapBuilder::new(None, Int32Builder::new(), Int32Builder::new());
        builder.keys().append_slice(&keys);
        builder.values().append_slice(&keys);
        builder.append(true).unwrap();
        let (field, offsets, entries, nulls, _) = builder.finish().into_parts();
        column(MapArray::new(field, offsets, entries, nulls, is_sorted))
    };
    let both = [map([1, 2], true), map([2, 1], false)];
    for options in [
        ReadOptions::new(),
        ReadOptions::new().schema(both[0].schema()),
    ] {
        let error = read(files(&both), options).unwrap_err();
        assert_eq!((error.file(), error.column()), (Some("chunk 1"), Some("c")));
    }
    assert_eq!(unified(&both).unwrap().schema(), both[1].schema());
    let reversed = files(&[both[1].clone(), both[0].clone()]);
    assert_eq!(
        read(reversed, ReadOptions::new()).unwrap().1[1],
        map([1, 2], false)
    );
}
