//! Where a stream ends, and what may follow it.

use arrow_array::types::Int8Type;
use arrow_array::{DictionaryArray, Int8Array};
use arrow_ipc::MetadataVersion;
use arrow_schema::{Field, Schema};
use tailrace::push::{Decoder, Event};
use tailrace::{ErrorKind, blocking};

use super::*;

fn with_words(words: &[&str]) -> RecordBatch {
    column(words.iter().copied().collect::<DictionaryArray<Int8Type>>())
}

/// Adds the batches that the decoder can give now, and says whether it is done.
fn drain(decoder: &mut Decoder, batches: &mut Vec<RecordBatch>) -> tailrace::Result<bool> {
    loop {
        match decoder.step()? {
            Event::Batch(batch) => batches.push(batch),
            Event::NeedBytes => return Ok(false),
            Event::Done => return Ok(true),
            _ => {}
        }
    }
}

#[test]
fn any_split_gives_the_same_batches_each_as_soon_as_it_is_whole() {
    let batches = [
        with_words(&["a", "b", "a"]),
        with_words(&["c"]),
        with_words(&["c"]),
    ];
    let bytes = compressed(Format::IpcStream, Codec::Lz4, &batches);
    let ends = messages(&bytes)
        .into_iter()
        .filter(|message| message.kind == MessageHeader::RecordBatch);
    let ends: Vec<_> = ends.map(|message| message.range.end).collect();
    let splits = (0..=bytes.len())
        .map(|at| vec![at, bytes.len()])
        .chain([(1..=bytes.len()).collect()]);
    for splits in splits {
        let mut decoder = Decoder::new(ReadOptions::new());
        let mut read = Vec::new();
        let mut start = 0;
        for end in splits {
            decoder.push(bytes.slice(std::mem::replace(&mut start, end)..end));
            assert!(!drain(&mut decoder, &mut read).unwrap());
            assert_eq!(
                read.len(),
                ends.iter().filter(|batch_end| **batch_end <= end).count()
            );
        }
        decoder.end();
        assert!(drain(&mut decoder, &mut read).unwrap());
        assert_eq!(read, batches);
    }
}

#[test]
fn old_framing_is_read_a_byte_at_a_time() {
    let batches = [with_words(&["a", "b"]), with_words(&["c"])];
    let old = IpcWriteOptions::try_new(8, true, MetadataVersion::V4).unwrap();
    let mut decoder = Decoder::new(ReadOptions::new().follow(true));
    let mut read = Vec::new();
    let mut is_done = false;
    for byte in arrow_rs_write(Format::IpcStream, &batches, old) {
        assert!(!is_done);
        decoder.push(vec![byte]);
        is_done = drain(&mut decoder, &mut read).unwrap();
    }
    assert!(is_done);
    assert_eq!(read, batches);
}

#[test]
fn streams_in_one_file_are_joined_with_or_without_end_markers() {
    let batches = [with_words(&["a", "b"]), with_words(&["c"])];
    let [first, second] = batches
        .clone()
        .map(|batch| ours(Format::IpcStream, &[batch]));
    for marker in [0, 8] {
        let joined = [
            &first[..first.len() - marker],
            &second[..second.len() - marker],
        ]
        .concat();
        assert_eq!(batches_of(joined.clone()), batches);
        assert_eq!(
            blocking::inspect(joined, ReadOptions::new()).unwrap().rows,
            3
        );
    }
}

/// A warehouse's result chunk: the scale is in the field's metadata, and there is no end marker.
fn chunk(scale: &str) -> (RecordBatch, Bytes) {
    let field = Field::new("PRICE", arrow_schema::DataType::Int8, true);
    let field = field.with_metadata([("logicalType", "FIXED"), ("scale", scale)]);
    let batch = RecordBatch::try_new(
        Arc::new(Schema::new(vec![field])),
        vec![Arc::new(Int8Array::from(vec![5]))],
    )
    .unwrap();
    let bytes = arrow_rs_write(
        Format::IpcStream,
        std::slice::from_ref(&batch),
        IpcWriteOptions::default(),
    );
    (batch, bytes.slice(..bytes.len() - 8))
}

#[test]
fn joined_streams_must_agree_down_to_field_metadata() {
    let (batch, bytes) = chunk("2");
    assert_eq!(
        batches_of([&bytes[..], &bytes].concat()),
        [batch.clone(), batch]
    );
    for other in [chunk("3").1, ours(Format::IpcStream, &[numbers(0..1)])] {
        for options in [
            ReadOptions::new(),
            ReadOptions::new().columns(["PRICE"]).salvage(true),
        ] {
            let refusal = read([&bytes[..], &other].concat(), options).unwrap_err();
            assert_eq!(
                (refusal.kind(), refusal.offset()),
                (ErrorKind::Schema, Some(bytes.len() as u64))
            );
        }
    }
}

#[test]
fn a_later_stream_cannot_use_an_earlier_ones_dictionary() {
    let bytes = ours(Format::IpcStream, &[with_words(&["a"])]);
    let gone = messages(&bytes).remove(1).range;
    let joined = [&bytes[..], &bytes[..gone.start], &bytes[gone.end..]].concat();
    assert!(
        read(joined, ReadOptions::new())
            .unwrap_err()
            .to_string()
            .contains("dictionary is missing")
    );
}

#[test]
fn the_schema_is_the_same_whenever_it_is_asked_for() {
    let batches = [numbers(0..3), numbers(3..5)];
    for format in BOTH {
        let mut reader =
            blocking::Reader::open(ours(format, &batches), ReadOptions::new()).unwrap();
        for expected in [Some(&batches[0]), Some(&batches[1]), None, None] {
            assert_eq!(
                [reader.schema(), reader.schema()],
                [batches[0].schema(), batches[0].schema()]
            );
            assert_eq!(reader.next().transpose().unwrap().as_ref(), expected);
        }
    }
}

#[test]
fn stray_bytes_are_named_as_such() {
    let bytes = ours(Format::IpcStream, &[numbers(0..3)]);
    for stray in [&b"\n"[..], b"some text that a log added"] {
        for (marker, words) in [(0, "after the end marker"), (8, "no message starts")] {
            let end = bytes.len() - marker;
            let refusal = read([&bytes[..end], stray].concat(), ReadOptions::new()).unwrap_err();
            assert_eq!(
                (refusal.kind(), refusal.offset()),
                (ErrorKind::Corrupt, Some(end as u64))
            );
            assert!(refusal.to_string().contains(words), "{refusal}");
        }
    }
}
