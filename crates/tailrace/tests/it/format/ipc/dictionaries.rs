//! Dictionaries that are shared, replaced, grown and merged.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{
    Array, DictionaryArray, Float64Array, Int8Array, Int32Array, ListArray, ListViewArray,
    RunArray, UnionArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::writer::DictionaryHandling;
use arrow_schema::{DataType, Field, Schema};
use tailrace::ErrorKind;

use super::*;
use crate::support::compare::assert_same_rows;
use crate::support::random;

pub(super) fn words(
    values: impl IntoIterator<Item: ToString>,
    keys: &[i8],
) -> DictionaryArray<Int8Type> {
    let values = StringArray::from_iter_values(values.into_iter().map(|value| value.to_string()));
    DictionaryArray::new(Int8Array::from(keys.to_vec()), Arc::new(values))
}

/// For each dictionary message, whether it is a delta.
fn sent(bytes: &[u8]) -> Vec<bool> {
    let dictionaries = messages(bytes)
        .into_iter()
        .filter(|message| message.kind == MessageHeader::DictionaryBatch);
    dictionaries.map(|message| message.is_delta).collect()
}

pub(super) fn values_of(batch: &RecordBatch) -> &ArrayRef {
    batch.column(0).as_any_dictionary().values()
}

fn keeping_unused() -> WriteOptions {
    WriteOptions::new()
        .set("ipc.drop-unused-values", "false")
        .unwrap()
}

fn with_deltas() -> WriteOptions {
    keeping_unused()
        .set("ipc.dictionary-deltas", "true")
        .unwrap()
}

#[test]
fn a_stream_sends_a_dictionary_only_when_it_changes() {
    let lists: [&[&str]; 5] = [
        &["a", "b"],
        &["a", "b"],
        &["a", "b", "c"],
        &["b", "a", "c"],
        &["b", "a", "c"],
    ];
    let batches = lists.map(|values| column(words(values, &[1, 0])));
    let narrowed = ours(Format::IpcStream, &batches);
    assert_eq!(sent(&narrowed), [false; 2]);
    let plain = write(
        Format::IpcStream,
        &batches[0].schema(),
        &batches,
        keeping_unused(),
    )
    .unwrap();
    assert_eq!(sent(&plain), [false; 3]);
    let grown = write(
        Format::IpcStream,
        &batches[0].schema(),
        &batches,
        with_deltas(),
    )
    .unwrap();
    assert_eq!(sent(&grown), [false, true, false]);
    for bytes in [narrowed, plain, grown] {
        assert_same_rows(&arrow_rs_read(&bytes), &batches);
        assert_same_rows(&batches_of(bytes), &batches);
    }
}

#[test]
fn a_file_merges_dictionaries_into_one() {
    let batches = [
        words(["a", "b", "a"], &[2, 1]),
        words(["c", "unused", "a"], &[0, 2]),
        words(["b"], &[0]),
    ];
    let batches = batches.map(column);
    let cases = [
        (WriteOptions::new(), vec!["b", "a", "c"]),
        (keeping_unused(), vec!["a", "b", "a", "c", "unused"]),
    ];
    for (options, expected) in cases {
        for codec in CODECS {
            let options = options.clone().compression(codec);
            let bytes = write(Format::IpcFile, &batches[0].schema(), &batches, options).unwrap();
            assert_eq!(sent(&bytes), [false]);
            let read = arrow_rs_read(&bytes);
            assert_same_rows(&read, &batches);
            assert_eq!(
                values_of(&read[0]).as_string(),
                &StringArray::from(expected.clone())
            );
        }
    }
}

#[test]
fn merging_keeps_the_two_zeros_apart() {
    let batch = |value| {
        column(DictionaryArray::new(
            Int8Array::from(vec![0]),
            Arc::new(Float64Array::from(vec![value])),
        ))
    };
    let read = arrow_rs_read(&ours(
        Format::IpcFile,
        &[0.0, -0.0, f64::NAN, 0.0, f64::NAN].map(batch),
    ));
    assert_eq!(
        values_of(&read[0]).to_data(),
        Float64Array::from(vec![0.0, -0.0, f64::NAN]).to_data()
    );
}

#[test]
fn keys_overflow_only_when_the_values_in_use_are_too_many() {
    let all: Vec<_> = (0..100).collect();
    let fits = [
        column(words(0..100, &all)),
        column(words(100..200, &all[72..])),
    ];
    assert_same_rows(&arrow_rs_read(&ours(Format::IpcFile, &fits)), &fits);
    let overflows = [fits[0].clone(), column(words(100..200, &all[71..]))];
    let refusal = write(
        Format::IpcFile,
        &fits[0].schema(),
        &overflows,
        WriteOptions::new(),
    )
    .unwrap_err();
    assert_eq!(
        (refusal.kind(), refusal.column()),
        (ErrorKind::Value, Some("c"))
    );
    assert!(
        refusal
            .to_string()
            .contains("129 values are too many for Int8"),
        "{refusal}"
    );
}

#[test]
fn a_file_never_changes_an_ordered_dictionarys_order() {
    let field =
        Field::new_dictionary("c", DataType::Int8, DataType::Utf8, true).with_dict_is_ordered(true);
    let schema = Arc::new(Schema::new(vec![field]));
    let file = |lists: [&[&str]; 2]| {
        let batches = lists.map(|values| {
            RecordBatch::try_new(schema.clone(), vec![Arc::new(words(values, &[1]))]).unwrap()
        });
        write(Format::IpcFile, &schema, &batches, WriteOptions::new())
    };
    let read = arrow_rs_read(&file([&["low", "mid"], &["mid", "high"]]).unwrap());
    assert_eq!(
        values_of(&read[0]).as_string(),
        &StringArray::from(vec!["low", "mid", "high"])
    );
    assert_eq!(read[0].schema().field(0).dict_is_ordered(), Some(true));
    let refusal = file([&["low", "high"], &["low", "mid", "high"]]).unwrap_err();
    assert_eq!(
        (refusal.kind(), refusal.column()),
        (ErrorKind::Value, Some("c"))
    );
}

#[test]
fn an_outer_dictionary_follows_a_change_in_its_inner_one() {
    let batches = [["a", "b"], ["x", "y"], ["x", "y"], ["a", "z"]].map(|values| {
        let items = words(values, &[0, 1, 1]);
        let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
        let lists = ListArray::new(
            item,
            OffsetBuffer::from_lengths([2, 1]),
            Arc::new(items),
            None,
        );
        column(DictionaryArray::new(
            Int8Array::from(vec![1, 0, 0]),
            Arc::new(lists),
        ))
    });
    for (format, count) in [(Format::IpcFile, 2), (Format::IpcStream, 6)] {
        let bytes = ours(format, &batches);
        assert_eq!(sent(&bytes).len(), count);
        assert_same_rows(&arrow_rs_read(&bytes), &batches);
        assert_same_rows(&batches_of(bytes), &batches);
    }
}

/// Batches of one row, each with a dictionary that has the next of `lengths` leading `values`.
pub(super) fn growing(values: &ArrayRef, lengths: impl Iterator<Item = usize>) -> Vec<RecordBatch> {
    let batch = |len| {
        DictionaryArray::<Int32Type>::new(
            Int32Array::from(vec![len as i32 - 1]),
            values.slice(0, len),
        )
    };
    lengths.map(batch).map(column).collect()
}

#[test]
fn deltas_of_every_type_give_each_batch_the_dictionary_as_it_stood() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let field = random::field(&mut rng, "c", 2, &|data_type: &DataType| {
            !matches!(data_type, DataType::Dictionary(..))
        });
        println!("seed {seed}: {field}");
        let batches = growing(
            &random::array(&mut rng, &field, 30),
            [1, 4, 5, 16, 29, 30].into_iter(),
        );
        let bytes = write(
            Format::IpcStream,
            &batches[0].schema(),
            &batches,
            with_deltas(),
        )
        .unwrap();
        assert_eq!(sent(&bytes), [false, true, true, true, true, true]);
        for (read, written) in batches_of(bytes).iter().zip(&batches) {
            assert_same_rows(
                &[column(values_of(read).clone())],
                &[column(values_of(written).clone())],
            );
        }
        let narrowing = with_deltas().set("ipc.drop-unused-values", "true").unwrap();
        let bytes = write(Format::IpcStream, &batches[0].schema(), &batches, narrowing).unwrap();
        let read = batches_of(bytes);
        assert_same_rows(&read, &batches);
        assert!(values_of(&read[5]).len() <= 6);
    }
}

#[test]
fn deltas_share_their_memory_instead_of_copying_it() {
    let values = (0..500).map(|n| (n != 3).then(|| format!("value {n}")));
    let batches = growing(
        &(Arc::new(StringArray::from_iter(values)) as ArrayRef),
        1..=500,
    );
    let options = IpcWriteOptions::default().with_dictionary_handling(DictionaryHandling::Delta);
    for format in BOTH {
        let read = batches_of(arrow_rs_write(format, &batches, options.clone()));
        assert_same_rows(&read, &batches);
        let mut copies: Vec<_> = read
            .iter()
            .map(|batch| values_of(batch).as_string::<i32>().values().as_ptr())
            .collect();
        copies.sort_unstable();
        copies.dedup();
        assert!(copies.len() < 16, "{} copies", copies.len());
    }
}

#[test]
fn deltas_of_unions_runs_and_list_views_share_their_memory_too() {
    let numbers = || Arc::new(Int32Array::from_iter_values(0..300)) as ArrayRef;
    let item = Arc::new(Field::new("n", DataType::Int32, true));
    let union = |offsets| {
        let fields = [(5, item.clone())].into_iter().collect();
        Arc::new(
            UnionArray::try_new(fields, vec![5; 300].into(), offsets, vec![numbers()]).unwrap(),
        )
    };
    let all: [ArrayRef; 4] = [
        union(None),
        union(Some((0..300).collect())),
        Arc::new(RunArray::try_new(&Int32Array::from_iter_values(1..=300), &numbers()).unwrap()),
        Arc::new(ListViewArray::new(
            item.clone(),
            (0..300).rev().collect(),
            vec![1; 300].into(),
            numbers(),
            None,
        )),
    ];
    for values in all {
        let batches = growing(&values, 1..=300);
        let bytes = write(
            Format::IpcStream,
            &batches[0].schema(),
            &batches,
            with_deltas(),
        )
        .unwrap();
        assert_eq!(
            sent(&bytes).iter().filter(|is_delta| **is_delta).count(),
            299
        );
        let read = batches_of(bytes);
        assert_same_rows(&read, &batches);
        assert!(copies_of_last_child(&read) < 16, "{}", values.data_type());
    }
}

/// At how many addresses the batches' dictionaries keep the values of their last child.
pub(super) fn copies_of_last_child(batches: &[RecordBatch]) -> usize {
    let address = |batch| {
        let values = values_of(batch).to_data();
        values.child_data().last().unwrap().buffers()[0].as_ptr()
    };
    batches.iter().map(address).collect::<HashSet<_>>().len()
}

#[test]
fn a_delta_without_its_dictionary_is_an_error_or_a_loss() {
    let batches = [
        words(["a"], &[0]),
        words(["a", "b"], &[0]),
        words(["z"], &[0]),
    ]
    .map(column);
    let bytes = write(
        Format::IpcStream,
        &batches[0].schema(),
        &batches,
        with_deltas(),
    )
    .unwrap();
    let found = messages(&bytes);
    let start = found[1].range.start;
    let stream = [&bytes[..start], &bytes[found[3].range.start..]].concat();
    // Without a footer, salvage takes a file's messages as it finds them.
    let file = [
        b"ARROW1\0\0",
        &stream[..start + found[3].range.len() + found[4].range.len()],
    ]
    .concat();
    let refusal = read(stream.clone(), ReadOptions::new()).unwrap_err();
    assert_eq!(
        (refusal.kind(), refusal.column(), refusal.offset()),
        (ErrorKind::Corrupt, Some("c"), Some(start as u64))
    );
    for (bytes, kept) in [(stream, &batches[2..]), (file, &[])] {
        let mut reader =
            tailrace::blocking::Reader::open(bytes, ReadOptions::new().salvage(true)).unwrap();
        assert_eq!(
            reader.by_ref().map(Result::unwrap).collect::<Vec<_>>(),
            kept
        );
        let loss = &reader.losses()[0];
        assert_eq!(loss.rows, Some(1));
        assert!(loss.cause.to_string().contains("no dictionary to add to"));
    }
}

#[test]
fn a_missing_dictionary_is_an_error_unless_every_key_is_null() {
    let without_dictionary = |batch| {
        let bytes = ours(Format::IpcStream, &[batch]);
        let gone = messages(&bytes).remove(1).range;
        read(
            [&bytes[..gone.start], &bytes[gone.end..]].concat(),
            ReadOptions::new(),
        )
    };
    let refusal = without_dictionary(column(words(["a"], &[0]))).unwrap_err();
    assert_eq!(
        (refusal.kind(), refusal.column()),
        (ErrorKind::Corrupt, Some("c"))
    );
    let nulls = column(DictionaryArray::new(
        Int8Array::new_null(2),
        Arc::new(StringArray::from(vec!["a"])),
    ));
    assert_same_rows(&without_dictionary(nulls.clone()).unwrap().1, &[nulls]);
}

#[test]
fn each_rolled_file_has_its_own_dictionary() {
    let batches = vec![column(words(["a", "b"], &[1, 0])); 4];
    for format in BOTH {
        let directory = tempfile::tempdir().unwrap();
        let options = WriteOptions::new().format(format).max_file_rows(3);
        let mut writer = tailrace::blocking::Writer::create(
            directory.path().join("out"),
            batches[0].schema(),
            options,
        )
        .unwrap();
        batches
            .iter()
            .for_each(|batch| writer.write(batch.clone()).unwrap());
        let files = writer.finish().unwrap().files;
        assert_eq!(files.len(), 3);
        let read: Vec<_> = files
            .iter()
            .flat_map(|file| arrow_rs_read(&std::fs::read(&file.path).unwrap()))
            .collect();
        assert_same_rows(&read, &batches);
    }
}
