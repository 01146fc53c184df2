//! Arrow dictionaries survive, and the writer's own are made only where they pay.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{Field, Schema};
use bytes::Bytes;
use parquet::basic::Encoding;

use super::{
    Directory, column, data_encodings, group_rows, metadata, naive, read_back, read_by_crate, write,
};
use crate::support::compare::assert_same_rows;
use crate::support::python_command;

fn words(keys: &[i8], values: &[&str], ordered: bool) -> RecordBatch {
    let array = DictionaryArray::new(
        Int8Array::from(keys.to_vec()),
        Arc::new(StringArray::from(values.to_vec())),
    );
    let field = Field::new("a", array.data_type().clone(), true).with_dict_is_ordered(ordered);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(array)]).unwrap()
}

fn entries(batch: &RecordBatch) -> Vec<&str> {
    batch
        .column(0)
        .as_any_dictionary()
        .values()
        .as_string::<i32>()
        .iter()
        .flatten()
        .collect()
}

/// Writes `batches`, and checks the rows with two readers.
#[track_caller]
fn checked(batches: &[RecordBatch], words: &str) -> Bytes {
    let file = write(batches, words);
    assert_same_rows(batches, &read_by_crate(&file));
    assert_same_rows(batches, &read_back(&file));
    file
}

#[test]
fn an_ordered_dictionary_keeps_its_order_and_unused_values() {
    let file = checked(
        &[words(&[2, 0, 2], &["low", "mid", "high", "absent"], true)],
        "",
    );
    let directory = Directory::new();
    directory.add("levels", &file);
    directory.read_with(python_command("parquet_to_ipc.py"), &["pyarrow"]);
    for read in [
        read_back(&file),
        directory.result("levels", "pyarrow").unwrap(),
    ] {
        assert_eq!(entries(&read[0]), ["low", "mid", "high", "absent"]);
        assert_eq!(read[0].schema().field(0).dict_is_ordered(), Some(true));
    }
    let metadata = metadata(&file);
    let statistics = metadata.row_group(0).column(0).statistics().unwrap();
    assert_eq!(
        (statistics.min_bytes_opt(), statistics.max_bytes_opt()),
        (Some(&b"high"[..]), Some(&b"low"[..]))
    );
}

#[test]
fn dropping_unused_values_keeps_the_order_of_the_rest() {
    let file = checked(
        &[words(&[2, 2, 0], &["low", "mid", "high"], true)],
        "drop-unused-values=true page-rows=1",
    );
    assert_eq!(entries(&read_back(&file)[0]), ["low", "high"]);
}

#[test]
fn a_key_to_a_null_is_a_null_row_and_duplicates_merge() {
    let values = StringArray::from(vec![Some("x"), None, Some("y"), Some("x")]);
    let file = checked(
        &[column(DictionaryArray::new(
            Int32Array::from(vec![3, 1, 2, 0]),
            Arc::new(values),
        ))],
        "",
    );
    assert_eq!(
        metadata(&file)
            .row_group(0)
            .column(0)
            .statistics()
            .unwrap()
            .null_count_opt(),
        Some(1)
    );
    assert_eq!(entries(&read_back(&file)[0]), ["x", "y"]);
}

#[test]
fn other_value_types_come_back_with_their_type_and_order() {
    let descending = || (0..128).rev();
    let all: [ArrayRef; 5] = [
        Arc::new(Int64Array::from_iter_values(descending().map(i64::from))),
        Arc::new(Float32Array::from_iter_values(descending().map(f32::from))),
        Arc::new(Decimal128Array::from_iter_values(
            descending().map(|number| i128::from(number) - 5),
        )),
        Arc::new(
            FixedSizeBinaryArray::try_from_iter(descending().map(|byte: u8| [byte; 3])).unwrap(),
        ),
        Arc::new(Date32Array::from_iter_values(descending().map(i32::from))),
    ];
    for values in all {
        let batch = column(DictionaryArray::new(
            Int8Array::from(vec![Some(127), None, Some(0)]),
            values.clone(),
        ));
        let batches = [batch];
        let read = read_back(&checked(&batches, "drop-unused-values=false"));
        assert_eq!(read[0].column(0).as_any_dictionary().values(), &values);
        assert_eq!(read, batches);
        let read = read_back(&checked(&batches, ""));
        assert_eq!(read[0].column(0).as_any_dictionary().values().len(), 2);
    }
}

#[test]
fn a_dictionary_inside_a_list_keeps_its_order() {
    let items = words(&[2, 0, 2], &["low", "mid", "high"], true);
    let field = items.schema().fields()[0].clone();
    let lists = ListArray::new(
        field,
        OffsetBuffer::from_lengths([1, 0, 2]),
        items.column(0).clone(),
        None,
    );
    let read = read_back(&checked(&[column(lists)], ""));
    let values = read[0]
        .column(0)
        .as_list::<i32>()
        .values()
        .as_any_dictionary()
        .values();
    assert_eq!(values, items.column(0).as_any_dictionary().values());
}

#[test]
fn a_dictionary_of_booleans_is_stored_plain() {
    let values = Arc::new(BooleanArray::from(vec![true, false]));
    let batch = column(DictionaryArray::new(
        Int8Array::from(vec![Some(1), None, Some(0)]),
        values,
    ));
    let file = checked(std::slice::from_ref(&batch), "");
    assert_eq!(data_encodings(&file), (false, vec![Encoding::PLAIN]));
    assert_eq!(read_back(&file)[0].schema(), batch.schema());
}

#[test]
fn a_changed_dictionary_adds_its_new_values() {
    let batches = [
        words(&[0, 1], &["b", "a"], false),
        words(&[0, 2], &["c", "d", "b"], false),
    ];
    for (options, expected) in [("", "bac"), ("drop-unused-values=false", "bacd")] {
        let file = checked(&batches, options);
        assert_eq!(group_rows(&file), [4]);
        assert_eq!(entries(&read_back(&file)[0]).concat(), expected);
    }
}

#[test]
fn an_ordered_dictionary_may_grow_but_not_change_its_order() {
    let batches = [
        &["low"][..],
        &["low", "high"],
        &["low"],
        &["high", "top"],
        &["low", "mid", "high"],
    ]
    .map(|values| words(&[0], values, true));
    assert_eq!(group_rows(&checked(&batches[..4], "")), [3, 1]);
    let error = super::try_write(&batches, "").unwrap_err();
    assert_eq!(
        (error.kind(), error.column()),
        (tailrace::ErrorKind::Value, Some("a"))
    );
}

#[test]
fn a_dictionary_that_outgrows_its_keys_gets_wider_ones() {
    let batch = |first: i32| {
        let values: Vec<_> = (first..first + 100)
            .map(|number| number.to_string())
            .collect();
        words(
            &[0, 99],
            &values.iter().map(String::as_str).collect::<Vec<_>>(),
            false,
        )
    };
    for (last, keys) in [(27, "Int8"), (28, "Int32"), (1000, "Int32")] {
        let batches = [0, 20, last].map(batch);
        let file = write(&batches, "drop-unused-values=false");
        assert_eq!(group_rows(&file), [6]);
        for read in [read_back(&file), read_by_crate(&file)] {
            assert_eq!(
                read[0]
                    .column(0)
                    .as_any_dictionary()
                    .keys()
                    .data_type()
                    .to_string(),
                keys
            );
            crate::support::compare::assert_same_rows(&read, &batches);
        }
    }
}

#[test]
fn a_chunk_that_outgrows_its_dictionary_goes_on_in_plain_pages() {
    let strings = StringArray::from_iter_values(
        (0..3000).map(|row| format!("value {}", if row < 1000 { row % 5 } else { row })),
    );
    let file = checked(&[column(strings)], "page-rows=500 dictionary-size=1000");
    assert_eq!(
        data_encodings(&file),
        (true, vec![Encoding::RLE_DICTIONARY, Encoding::PLAIN])
    );
}

#[test]
fn distinct_values_leave_no_dictionary_page_and_cycles_get_one() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pool: Vec<_> = (0..40_000).map(|_| rng.i64(..)).collect();
    let cycle = |len: usize| {
        column(Int64Array::from_iter_values(
            (0..40_000).map(|row| pool[row % len]),
        ))
    };
    assert_eq!(
        data_encodings(&write(&[cycle(40_000)], "")),
        (false, vec![Encoding::PLAIN])
    );
    assert_eq!(
        data_encodings(&write(&[cycle(4999)], "")),
        (true, vec![Encoding::RLE_DICTIONARY])
    );
}

#[test]
fn leading_pages_of_nulls_follow_the_choice_that_the_first_values_make() {
    let late = |value: fn(i32) -> i32| {
        column(Int32Array::from_iter(
            (0..300).map(|row| (row >= 200).then(|| value(row))),
        ))
    };
    assert_eq!(
        data_encodings(&checked(&[late(|row| row % 2)], "page-rows=100")),
        (true, vec![Encoding::RLE_DICTIONARY])
    );
    assert_eq!(
        data_encodings(&checked(&[late(|row| row)], "page-rows=100")),
        (false, vec![Encoding::PLAIN])
    );
}

#[test]
fn ids_hold_as_values_spread_and_strings_lengthen() {
    let spreading = (0..6400i64).map(|row| ((row % 7 - 3) << (row % 5 * (row / 500))) + row % 2);
    let lengthening = (0..6400)
        .map(|row: usize| "x\0".repeat(40)[row % 2..][..1 + row % 3 * (row / 200)].to_owned());
    for batch in [
        column(Int64Array::from_iter_values(spreading)),
        column(StringArray::from_iter_values(lengthening)),
    ] {
        let file = checked(&[batch], "encoding=dictionary page-rows=100");
        assert_eq!(
            data_encodings(&file),
            (true, vec![Encoding::RLE_DICTIONARY])
        );
        naive::check_statistics(&file);
    }
}
