//! How types are stored, and what is refused.

use std::sync::Arc;

use arrow_array::types::{Int32Type, IntervalDayTime, IntervalMonthDayNano};
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer, i256};
use arrow_schema::{DataType, Field, Schema};
use parquet::basic::LogicalType;
use tailrace::blocking::Writer;
use tailrace::{ErrorKind, Format, MemoryFile, WriteOptions};

use super::{column, metadata, pages, read_back, read_by_crate, try_write, write};
use crate::support::compare::{assert_same_rows, cell};

#[test]
fn a_list_of_structs_with_a_null_or_nothing_at_each_level() {
    let a = Int32Array::from(vec![Some(1), Some(7), Some(8), Some(9), None]);
    let fields = vec![Field::new("a", DataType::Int32, true)];
    let valid = NullBuffer::from(vec![true, true, false, false, true]);
    let structs = StructArray::new(fields.into(), vec![Arc::new(a)], Some(valid));
    let item = Arc::new(Field::new("item", structs.data_type().clone(), true));
    // The null list hides the item 7.
    let valid = NullBuffer::from(vec![true, true, false, true, true]);
    let lists = ListArray::new(
        item,
        OffsetBuffer::from_lengths([1, 0, 1, 2, 1]),
        Arc::new(structs),
        Some(valid),
    );
    let read = read_by_crate(&write(&[column(lists)], ""));
    let rows: Vec<_> = (0..5).map(|row| cell(read[0].column(0), row)).collect();
    assert_eq!(
        rows,
        ["[{1,},]", "[]", "null", "[null,null,]", "[{null,},]"]
    );
}

#[test]
fn other_readers_see_seconds_as_milliseconds_and_date64_as_days() {
    let times = column(TimestampSecondArray::from(vec![-2]).with_timezone("+00:00"));
    let expected = TimestampMillisecondArray::from(vec![-2000]).with_timezone("UTC");
    assert_eq!(read_by_crate(&write(&[times], "")), [column(expected)]);
    let times = column(Time32SecondArray::from(vec![3]));
    assert_eq!(
        read_by_crate(&write(&[times], "")),
        [column(Time32MillisecondArray::from(vec![3000]))]
    );
    let file = write(&[column(Date64Array::from(vec![-86_400_000]))], "");
    assert!(
        pages(&file, 0)[0]
            .buffer()
            .ends_with(&(-1i32).to_le_bytes())
    );
    assert_eq!(
        metadata(&file)
            .file_metadata()
            .schema_descr()
            .column(0)
            .logical_type_ref(),
        Some(&LogicalType::Date)
    );
}

#[test]
fn an_interval_is_months_days_and_milliseconds() {
    let intervals =
        IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(1, 2, 3_000_000)]);
    let file = write(&[column(intervals)], "");
    assert!(
        pages(&file, 0)[0]
            .buffer()
            .ends_with(&[1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0])
    );
}

#[test]
fn a_value_that_does_not_fit_is_an_error_unless_a_null_hides_it() {
    let cases: [(ArrayRef, &str); 7] = [
        (
            Arc::new(TimestampSecondArray::from(vec![i64::MAX])),
            "too large for milliseconds",
        ),
        (Arc::new(Date64Array::from(vec![1])), "not a whole day"),
        (
            Arc::new(
                Decimal128Array::from(vec![1 << 70])
                    .with_precision_and_scale(15, 2)
                    .unwrap(),
            ),
            "more digits",
        ),
        (
            Arc::new(
                Decimal128Array::from(vec![1 << 100])
                    .with_precision_and_scale(20, 2)
                    .unwrap(),
            ),
            "more digits",
        ),
        (
            Arc::new(IntervalDayTimeArray::from(vec![IntervalDayTime::new(
                -1, 0,
            )])),
            "-1 days",
        ),
        (
            Arc::new(IntervalMonthDayNanoArray::from(vec![
                IntervalMonthDayNano::new(0, 0, 1),
            ])),
            "whole milliseconds",
        ),
        (
            Arc::new(TimestampNanosecondArray::from(vec![1001])),
            "a part of a microsecond",
        ),
    ];
    for (array, cause) in cases {
        let hidden = array
            .to_data()
            .into_builder()
            .nulls(Some(NullBuffer::new_null(1)))
            .build()
            .unwrap();
        write(&[column(make_array(hidden))], "compatible=true");
        let error = try_write(&[column(array)], "compatible=true").unwrap_err();
        assert_eq!(
            (error.kind(), error.column()),
            (ErrorKind::Value, Some("a"))
        );
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_decimal_keeps_to_its_precision_in_every_width() {
    type Decimal = fn(u8, i8) -> DataType;
    let widths: [(Decimal, &[u8]); 4] = [
        (DataType::Decimal32, &[4, 9]),
        (DataType::Decimal64, &[4, 10, 18]),
        (DataType::Decimal128, &[4, 9, 18, 19, 38]),
        (DataType::Decimal256, &[4, 18, 39, 76]),
    ];
    for (decimal, precisions) in widths {
        for (digits, sign) in precisions
            .iter()
            .flat_map(|digits| [(*digits, ""), (*digits, "-")])
        {
            let data_type = decimal(digits, 0);
            let batch = |magnitude: String| {
                let number = i256::from_string(&format!("{sign}{magnitude}")).unwrap();
                let bytes = &number.to_le_bytes()[..data_type.primitive_width().unwrap()];
                let data = arrow_data::ArrayData::builder(data_type.clone())
                    .len(1)
                    .add_buffer(arrow_buffer::Buffer::from_slice_ref(bytes));
                [column(make_array(data.build().unwrap()))]
            };
            let greatest = batch("9".repeat(digits.into()));
            assert_eq!(read_back(&write(&greatest, "")), greatest);
            let beyond = batch(format!("1{}", "0".repeat(digits.into())));
            let error = try_write(&beyond, "statistics=false").unwrap_err();
            assert!(error.to_string().contains("more digits"), "{error}");
        }
    }
}

#[test]
fn a_type_that_parquet_cannot_hold_is_refused_on_creation() {
    for data_type in [DataType::Decimal128(5, -2), DataType::Decimal128(5, 6)] {
        let outer = Field::new_struct("outer", vec![Field::new("inner", data_type, true)], true);
        let options = WriteOptions::new().format(Format::Parquet);
        let error = Writer::create(
            &MemoryFile::new(),
            Arc::new(Schema::new(vec![outer])),
            options,
        )
        .err()
        .unwrap();
        assert_eq!(
            (error.kind(), error.column()),
            (ErrorKind::Unsupported, Some("outer.inner"))
        );
    }
}

#[test]
fn metadata_field_ids_and_extension_types_survive() {
    let item = Field::new("item", DataType::Int32, true).with_metadata([("PARQUET:field_id", "8")]);
    let lists = ListArray::new(
        Arc::new(item),
        OffsetBuffer::from_lengths([1]),
        Arc::new(Int32Array::from(vec![1])),
        None,
    );
    let uuids = FixedSizeBinaryArray::try_from_iter([[1; 16]].iter()).unwrap();
    let fields = vec![
        Field::new("list", lists.data_type().clone(), false)
            .with_metadata([("PARQUET:field_id", "7"), ("unit", "m")]),
        Field::new("id", uuids.data_type().clone(), true)
            .with_metadata([("ARROW:extension:name", "arrow.uuid")]),
    ];
    let schema = Arc::new(Schema::new_with_metadata(fields, [("pandas", "{}")]));
    let file = write(
        &[RecordBatch::try_new(schema.clone(), vec![Arc::new(lists), Arc::new(uuids)]).unwrap()],
        "",
    );
    assert_eq!(read_back(&file)[0].schema(), schema);

    let metadata = metadata(&file);
    let tree = metadata.file_metadata().schema_descr();
    assert_eq!(tree.get_column_root(0).get_basic_info().id(), 7);
    assert_eq!(tree.column(0).self_type().get_basic_info().id(), 8);
    assert_eq!(tree.column(0).path().string(), "list.list.element");
    assert_eq!(tree.column(1).logical_type_ref(), Some(&LogicalType::Uuid));
    assert_eq!(
        metadata.file_metadata().key_value_metadata().unwrap()[0].key,
        "pandas"
    );
}

#[test]
fn the_compatible_setting_stores_classic_types() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    let cases: [(ArrayRef, ArrayRef); 4] = [
        (
            Arc::new(StringViewArray::from(vec!["x"])),
            Arc::new(StringArray::from(vec!["x"])),
        ),
        (
            Arc::new(TimestampNanosecondArray::from(vec![-5000])),
            Arc::new(TimestampMicrosecondArray::from(vec![-5])),
        ),
        (
            Arc::new(Float16Array::from(vec![half::f16::from_f32(1.5)])),
            Arc::new(Float32Array::from(vec![1.5])),
        ),
        (
            Arc::new(ListViewArray::from(lists.clone())),
            Arc::new(lists),
        ),
    ];
    for (given, stored) in cases {
        let file = write(&[column(given)], "compatible=true");
        let expected = [column(stored)];
        assert_eq!(read_back(&file), expected);
        assert_same_rows(&read_by_crate(&file), &expected);
    }
}
