//! Dictionaries within the values of other dictionaries, as files merge them and deltas grow them.

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{
    Array, DictionaryArray, FixedSizeBinaryArray, Int8Array, Int32Array, StringViewArray,
    StructArray, UnionArray,
};
use arrow_schema::{DataType, Field};
use tailrace::ErrorKind;

use super::dictionaries::{copies_of_last_child, growing, values_of, words};
use super::*;
use crate::support::compare::assert_same_rows;
use crate::support::random;

type Inner = DictionaryArray<Int8Type>;

fn record(inner: Inner, is_ordered: bool) -> ArrayRef {
    let field = Field::new("x", inner.data_type().clone(), true).with_dict_is_ordered(is_ordered);
    Arc::new(StructArray::new(
        vec![field].into(),
        vec![Arc::new(inner)],
        None,
    ))
}

/// A batch with one row for each of its dictionary's `values`.
fn each_of(values: ArrayRef) -> RecordBatch {
    column(DictionaryArray::new(
        Int32Array::from_iter_values(0..values.len() as i32),
        values,
    ))
}

fn inner_words(batch: &RecordBatch) -> Vec<&str> {
    let inner = values_of(batch).as_struct().column(0).as_any_dictionary();
    inner.values().as_string::<i32>().iter().flatten().collect()
}

fn file(batches: &[RecordBatch]) -> tailrace::Result<Vec<RecordBatch>> {
    let bytes = write(
        Format::IpcFile,
        &batches[0].schema(),
        batches,
        WriteOptions::new(),
    )?;
    Ok(arrow_rs_read(&bytes))
}

#[test]
fn an_ordered_one_keeps_its_order_and_unused_values() {
    let batch = |values: &[&str], key| each_of(record(words(values, &[key]), true));
    let first = batch(&["low", "mid", "high"], 2);
    let batches = [
        first.clone(),
        batch(&["low", "mid", "high", "top"], 0),
        batch(&["high", "top", "over"], 0),
    ];
    let read = file(&batches).unwrap();
    assert_same_rows(&read, &batches);
    assert_eq!(inner_words(&read[0]), ["low", "mid", "high", "top", "over"]);
    for key in [0, 1] {
        let refusal = file(&[first.clone(), batch(&["high", "low"], key)]).unwrap_err();
        assert_eq!(
            (refusal.kind(), refusal.column()),
            (ErrorKind::Value, Some("c"))
        );
    }
}

#[test]
fn keys_overflow_only_when_the_values_in_use_are_too_many() {
    let names = |batch: usize| (0..60).map(move |n| format!("{batch:03}{n:03}"));
    let values: [&dyn Fn(usize) -> ArrayRef; 3] = [
        &|batch| Arc::new(StringArray::from_iter_values(names(batch))),
        &|batch| Arc::new(StringViewArray::from_iter_values(names(batch))),
        &|batch| Arc::new(FixedSizeBinaryArray::try_from_iter(names(batch)).unwrap()),
    ];
    let in_union = |inner: Inner| -> ArrayRef {
        let field = Arc::new(Field::new("x", inner.data_type().clone(), true));
        let fields = [(0, field)].into_iter().collect();
        let offsets = Some(vec![0, 1].into());
        Arc::new(
            UnionArray::try_new(fields, vec![0, 0].into(), offsets, vec![Arc::new(inner)]).unwrap(),
        )
    };
    let parents: [&dyn Fn(Inner) -> ArrayRef; 2] = [&|inner| record(inner, false), &in_union];
    for values in values {
        for parent in parents {
            let inner = |batch| Inner::new(Int8Array::from(vec![7, 3]), values(batch));
            let batches: Vec<_> = (0..65).map(inner).map(parent).map(each_of).collect();
            assert_same_rows(&file(&batches[..64]).unwrap(), &batches[..64]);
            let refusal = file(&batches).unwrap_err().to_string();
            assert!(
                refusal.contains("130 values are too many for Int8"),
                "{refusal}"
            );
        }
    }
}

#[test]
fn random_ones_are_merged_into_a_file() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let field = random::field(&mut rng, "x", 3, &|_: &DataType| true);
        println!("seed {seed}: {field}");
        let mut batch = |rows| {
            let inner = random::array(&mut rng, &field, rows);
            each_of(Arc::new(StructArray::new(
                vec![field.clone()].into(),
                vec![inner],
                None,
            )))
        };
        let batches = [batch(3), batch(1), batch(4)];
        match write(
            Format::IpcFile,
            &batches[0].schema(),
            &batches,
            WriteOptions::new(),
        ) {
            Ok(bytes) => assert_same_rows(&batches_of(bytes), &batches),
            Err(refusal) => assert!(
                refusal.to_string().contains("does not fit the order"),
                "{refusal}"
            ),
        }
    }
}

/// A stream of `batches` in which each dictionary of the column, but the first, is a delta.
fn as_deltas(batches: &[RecordBatch]) -> Vec<u8> {
    let bytes = ours(Format::IpcStream, batches);
    let found = messages(&bytes);
    let mut stream = bytes[found[0].range.clone()].to_vec();
    let mut has_base = false;
    for (message, next) in found[1..]
        .iter()
        .zip(found[2..].iter().map(Some).chain([None]))
    {
        let framed = &bytes[message.range.clone()];
        let is_outer = message.kind == MessageHeader::DictionaryBatch
            && next.is_some_and(|next| next.kind == MessageHeader::RecordBatch);
        if is_outer && std::mem::replace(&mut has_base, true) {
            stream.extend(as_delta(framed));
        } else {
            stream.extend(framed);
        }
    }
    stream
}

fn as_delta(framed: &[u8]) -> Vec<u8> {
    let message = root_as_message(&framed[8..]).unwrap();
    let dictionary = message.header_as_dictionary_batch().unwrap();
    let stored = dictionary.data().unwrap();
    let mut builder = flatbuffers::FlatBufferBuilder::new();
    let args = arrow_ipc::RecordBatchArgs {
        length: stored.length(),
        nodes: Some(builder.create_vector_from_iter(stored.nodes().unwrap().iter().copied())),
        buffers: Some(builder.create_vector_from_iter(stored.buffers().unwrap().iter().copied())),
        ..Default::default()
    };
    let data = Some(arrow_ipc::RecordBatch::create(&mut builder, &args));
    let args = arrow_ipc::DictionaryBatchArgs {
        id: dictionary.id(),
        data,
        isDelta: true,
    };
    let header = arrow_ipc::DictionaryBatch::create(&mut builder, &args);
    let args = arrow_ipc::MessageArgs {
        version: message.version(),
        header_type: MessageHeader::DictionaryBatch,
        header: Some(header.as_union_value()),
        bodyLength: message.bodyLength(),
        custom_metadata: None,
    };
    let root = arrow_ipc::Message::create(&mut builder, &args);
    builder.finish(root, None);
    let metadata = builder.finished_data();
    let body = &framed[framed.len() - message.bodyLength() as usize..];
    [
        &[0xff; 4],
        &(metadata.len() as u32).to_le_bytes(),
        metadata,
        body,
    ]
    .concat()
}

#[test]
fn deltas_over_a_shared_one_keep_it_whole_and_share_their_memory() {
    let keys: Vec<_> = (0..300).map(|n| 2 - 2 * (n % 2) as i8).collect();
    let values = record(words(["low", "mid", "high"], &keys), true);
    let deltas: Vec<_> = (0..300).map(|row| each_of(values.slice(row, 1))).collect();
    let read = batches_of(as_deltas(&deltas));
    assert_eq!(read.len(), 300);
    for (read, whole) in read.iter().zip(growing(&values, 1..=300)) {
        assert_eq!(values_of(read), values_of(&whole));
        assert_eq!(inner_words(read), ["low", "mid", "high"]);
    }
    assert!(copies_of_last_child(&read) < 16);
}

#[test]
fn values_from_before_a_delta_keep_their_meaning_when_it_is_replaced() {
    let lists = [["a", "b"], ["x", "a"], ["x", "a"], ["b", "y"]];
    let batches = lists
        .iter()
        .zip([1, 0, 1, 1])
        .map(|(values, key)| each_of(record(words(values, &[key]), false)));
    let read_back = batches_of(as_deltas(&batches.collect::<Vec<_>>()));
    assert_eq!(
        values_of(&read_back[3]),
        &record(words(["b", "x", "a", "y"], &[0, 1, 2, 3]), false)
    );

    let views = ["a", "b"].map(|value| {
        let values = Arc::new(StringViewArray::from(vec![value]));
        each_of(record(Inner::new(Int8Array::from(vec![0]), values), false))
    });
    let refusal = read(as_deltas(&views), ReadOptions::new()).unwrap_err();
    assert_eq!(
        (refusal.kind(), refusal.column()),
        (ErrorKind::Unsupported, Some("c"))
    );
}
