//! What the footer says of row groups and columns.

use arrow_array::{Datum, Decimal128Array, Float64Array, StringArray, UInt32Array};
use tailrace::blocking::inspect;
use tailrace::{Bound, Codec, ColumnInfo};

use super::handmade::{BYTE_ARRAY, Column, INT32, PLAIN, Page, Value, ints};
use super::*;

fn bounds(column: &ColumnInfo) -> Option<[String; 2]> {
    let show = |bound: &Option<Bound>| bound.as_ref().map(|bound| cell(bound.value.get().0, 0));
    Some([show(&column.min)?, show(&column.max)?])
}

#[test]
fn bounds_and_counts_add_up_over_row_groups() {
    let decimals = Decimal128Array::from(vec![-300, -2, 5, 1, 0, 0])
        .with_precision_and_scale(25, 1)
        .unwrap();
    let written = table([
        (
            "u",
            Arc::new(UInt32Array::from(vec![
                Some(7),
                Some(u32::MAX),
                None,
                None,
                Some(3),
                None,
            ])),
        ),
        ("d", Arc::new(decimals)),
        (
            "f",
            Arc::new(Float64Array::from(vec![1.5, f64::NAN, -2.0, 0.5, 4.0, 1.0])),
        ),
        (
            "s",
            Arc::new(StringArray::from(vec![
                "b",
                "c",
                "a",
                "d",
                "zzzzzzzzzz",
                "e",
            ])),
        ),
    ]);
    let properties = small_pages(2)
        .set_max_row_group_row_count(Some(2))
        .set_statistics_truncate_length(Some(3));
    let file = crate_file(
        std::slice::from_ref(&written),
        properties.set_compression(parquet::basic::Compression::SNAPPY),
    );
    let info = inspect(file, ReadOptions::new()).unwrap();
    assert_eq!(
        (info.rows, info.groups.len(), &info.schema),
        (6, 3, &written.schema())
    );
    assert!(info.writer.unwrap().starts_with("parquet-rs"));
    let all: Vec<_> = info
        .columns
        .iter()
        .map(|column| bounds(column).unwrap())
        .collect();
    assert_eq!(
        all,
        [
            ["3", "4294967295"],
            ["-300", "5"],
            ["-2.0", "4.0"],
            ["\"a\"", "\"zz{\""]
        ]
    );
    assert!(
        info.columns[3].min.as_ref().unwrap().exact && !info.columns[3].max.as_ref().unwrap().exact
    );
    assert_eq!(
        info.columns[1]
            .min
            .as_ref()
            .unwrap()
            .value
            .get()
            .0
            .data_type(),
        written.column(1).data_type()
    );

    let unsigned = &info.columns[0];
    assert_eq!(
        (unsigned.values, unsigned.nulls, &unsigned.codecs[..]),
        (Some(6), Some(3), &[Codec::Snappy][..])
    );
    assert_eq!(unsigned.path, ["u"]);
    assert_eq!(
        (
            bounds(&info.groups[1].columns[0]),
            info.groups[1].columns[0].nulls
        ),
        (None, Some(2))
    );
    let stored: u64 = info
        .columns
        .iter()
        .map(|column| column.bytes.unwrap())
        .sum();
    assert_eq!(
        stored,
        info.groups
            .iter()
            .map(|group| group.range.end - group.range.start)
            .sum::<u64>()
    );
}

#[test]
fn legacy_bounds_count_only_where_their_order_was_right() {
    let described = |column: Column, min: &[u8], max: &[u8]| {
        let statistics = Value::Struct(vec![
            (1, Value::Bytes(max.into())),
            (2, Value::Bytes(min.into())),
        ]);
        let file = Column {
            metadata: vec![(12, statistics)],
            ..column
        }
        .file(1, &[Page::data(1, PLAIN, ints(&[0]))]);
        bounds(&inspect(file, ReadOptions::new()).unwrap().columns[0])
    };
    let low = ints(&[-1]);
    let high = ints(&[1]);
    let float = || Column::required(4);
    assert_eq!(
        described(Column::required(INT32), &low, &high).unwrap(),
        ["-1", "1"]
    );
    assert_eq!(
        described(
            Column {
                element: vec![(6, Value::Int(13))],
                ..Column::required(INT32)
            },
            &low,
            &high
        ),
        None
    );
    assert_eq!(described(Column::required(INT32), &[1], &high), None);
    let bytes_by = |writer: &str| Column {
        footer: vec![(6, Value::Bytes(writer.into()))],
        ..Column::required(BYTE_ARRAY)
    };
    assert_eq!(
        described(bytes_by("parquet-mr version 1.9.0"), b"\xff", b"a"),
        None
    );
    assert_eq!(described(Column::required(BYTE_ARRAY), b"a", b"a"), None);
    for (writer, is_trusted) in [
        ("parquet-mr version 1.8.0 (build 0fda28a)", true),
        ("parquet-mr version 1.10.1", true),
        ("impala version 1.2", true),
        ("parquet-mr version 1.7.0", false),
        ("parquet-mr (build 6aa21f8)", false),
        ("", false),
    ] {
        let found = described(bytes_by(writer), b"a", b"a");
        assert_eq!(found.is_some(), is_trusted, "{writer}");
    }
    assert_eq!(
        described(float(), &1_f32.to_le_bytes(), &f32::NAN.to_le_bytes()),
        None
    );
    assert_eq!(
        described(float(), &0_f32.to_le_bytes(), &(-0_f32).to_le_bytes()).unwrap(),
        ["-0.0", "0.0"]
    );
}
