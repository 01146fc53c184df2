//! Statistics in each type's own order, in the file and in the summary.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, TimestampSecondType};
use arrow_array::*;
use bytes::Bytes;
use parquet::basic::{ColumnOrder, SortOrder};
use parquet::file::statistics::Statistics;
use tailrace::blocking::Writer;
use tailrace::{ColumnInfo, Format, MemoryFile};

use super::{Directory, column, metadata, naive, settings, write};
use crate::support::python;

fn statistics(file: &Bytes) -> Statistics {
    metadata(file)
        .row_group(0)
        .column(0)
        .statistics()
        .unwrap()
        .clone()
}

fn summarise(batch: RecordBatch, words: &str) -> ColumnInfo {
    let file = MemoryFile::new();
    let rows = batch.num_rows();
    let options = settings(words).unwrap().format(Format::Parquet);
    let mut writer = Writer::create(&file, batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    let mut summary = writer.finish().unwrap().files.remove(0);
    assert_eq!(
        (summary.rows as usize, summary.bytes as usize),
        (rows, file.bytes().unwrap().len())
    );
    summary.columns.remove(0)
}

fn ends(column: &ColumnInfo) -> [ArrayRef; 2] {
    [&column.min, &column.max].map(|bound| bound.clone().unwrap().value.into_inner())
}

#[test]
fn decimals_that_change_sign_between_pages() {
    for precision in [5, 15, 30] {
        let decimals = Decimal128Array::from(vec![-300, -1, 2, 256]);
        let batch = column(decimals.with_precision_and_scale(precision, 2).unwrap());
        naive::check_statistics(&write(std::slice::from_ref(&batch), "page-rows=2"));
        let ends = ends(&summarise(batch, "page-rows=2"));
        assert_eq!(
            ends.map(|end| end.as_primitive::<Decimal128Type>().value(0)),
            [-300, 256]
        );
    }
}

#[test]
fn unsigned_values_beyond_the_signed_range() {
    let found = statistics(&write(
        &[column(UInt32Array::from(vec![u32::MAX, 1]))],
        "page-rows=1",
    ));
    assert_eq!(
        (
            found.min_bytes_opt().unwrap(),
            found.max_bytes_opt().unwrap()
        ),
        (&[1, 0, 0, 0][..], &[0xff; 4][..])
    );
    let found = statistics(&write(&[column(UInt64Array::from(vec![1 << 63, 7]))], ""));
    assert_eq!(found.min_bytes_opt().unwrap(), 7u64.to_le_bytes());
    assert_eq!(found.max_bytes_opt().unwrap(), (1u64 << 63).to_le_bytes());
}

#[test]
fn nan_is_no_bound_and_a_zero_bound_covers_both_zeros() {
    for zero in [0.0, -0.0] {
        let summary = summarise(
            column(Float64Array::from(vec![
                Some(f64::NAN),
                Some(zero),
                None,
                Some(-f64::NAN),
            ])),
            "",
        );
        let bits = ends(&summary).map(|end| end.as_primitive::<Float64Type>().value(0).to_bits());
        assert_eq!(bits, [(-0.0f64).to_bits(), 0.0f64.to_bits()]);
        assert_eq!(
            (summary.values, summary.nulls, summary.nans),
            (Some(4), Some(1), Some(2))
        );
    }
}

#[test]
fn a_nan_leaves_its_column_no_bounds_and_its_chunk_no_index() {
    let floats = Float32Array::from(vec![1.0, 2.0, 3.0, f32::NAN, 5.0, 6.0]);
    let file = write(&[column(floats)], "page-rows=2 row-group-rows=4");
    let metadata = metadata(&file);
    let described = |group: usize| {
        let chunk = metadata.row_group(group).column(0);
        let found = chunk.statistics().unwrap();
        let bounds = [found.min_bytes_opt(), found.max_bytes_opt()].map(|bound| bound.is_some());
        (
            found.nan_count_opt(),
            bounds,
            chunk.column_index_offset().is_some(),
        )
    };
    assert_eq!(described(0), (Some(1), [false; 2], false));
    assert_eq!(described(1), (Some(0), [false; 2], true));
    assert_eq!(
        metadata.file_metadata().column_order(0),
        ColumnOrder::TYPE_DEFINED_ORDER(SortOrder::SIGNED)
    );
}

#[test]
fn no_filter_of_another_engine_loses_a_nan_or_a_zero() {
    let nan = f64::NAN;
    let groups = [
        [1.0, nan, 1.0, 1.0],
        [1.0, 2.0, nan, -nan],
        [nan; 4],
        [-0.0; 4],
        [0.0; 4],
        [1.0, 2.0, 3.0, 9.0],
    ];
    let doubles = Float64Array::from(groups.concat());
    let floats = arrow_cast::cast(&doubles, &arrow_schema::DataType::Float32).unwrap();
    let directory = Directory::new();
    for (name, batch) in [("doubles", column(doubles)), ("floats", column(floats))] {
        for words in ["page-rows=2", "encoding=dictionary", "bloom-filter=true"] {
            let file = write(
                std::slice::from_ref(&batch),
                &format!("row-group-rows=4 {words}"),
            );
            directory.add(&format!("{name}-{}", &words[..4]), &file);
        }
    }
    let printed = python("parquet_float_filters.py", [directory.path()]);
    assert_eq!(printed.trim(), "6 files, lost: []");
}

#[test]
fn a_long_maximum_is_rounded_up_to_valid_text_and_marked() {
    let cases = [
        ("abcdefgh", "abcd", "abce", false),
        ("abc水", "abc", "abd", false),
        ("a\u{d7ff}z", "a\u{d7ff}", "a\u{e000}", false),
        ("abc\u{7f}z", "abc\u{7f}", "abc\u{80}", false),
        ("\u{10ffff}z", "\u{10ffff}", "\u{10ffff}z", true),
    ];
    for (value, min, max, is_exact) in cases {
        let found = statistics(&write(
            &[column(StringArray::from(vec![value]))],
            "statistics-size=4",
        ));
        assert_eq!(
            (found.min_bytes_opt().unwrap(), found.min_is_exact()),
            (min.as_bytes(), false)
        );
        assert_eq!(
            (found.max_bytes_opt().unwrap(), found.max_is_exact()),
            (max.as_bytes(), is_exact)
        );
    }
    let found = statistics(&write(
        &[column(BinaryArray::from_vec(vec![&[1, 255, 255, 9]]))],
        "statistics-size=3",
    ));
    assert_eq!(found.max_bytes_opt().unwrap(), [2]);
}

#[test]
fn the_summary_spans_row_groups_and_uses_the_columns_own_type() {
    let times = TimestampSecondArray::from(vec![Some(5), None, Some(-7), Some(9), None]);
    let summary = summarise(column(times), "row-group-rows=2");
    assert_eq!(
        ends(&summary).map(|end| end.as_primitive::<TimestampSecondType>().value(0)),
        [-7, 9]
    );
    assert_eq!(
        (summary.path, summary.nulls),
        (vec!["a".to_owned()], Some(2))
    );
}
