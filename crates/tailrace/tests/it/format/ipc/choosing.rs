//! Reading part of an input, and what that fetches.

use arrow_array::types::Int32Type;
use arrow_array::{DictionaryArray, Int32Array};
use arrow_schema::DataType;
use tailrace::push::{Decoder, Event};
use tailrace::{ErrorKind, blocking};

use super::*;
use crate::support::compare::assert_same_rows;

/// The batches, the bytes fetched, and the requests made before the first batch.
fn fetching(bytes: &Bytes, options: ReadOptions) -> (Vec<RecordBatch>, usize, usize) {
    let mut decoder = Decoder::with_size(bytes.len() as u64, options);
    let mut batches = Vec::new();
    let mut fetched = 0;
    let mut requests = 0;
    loop {
        match decoder.step().unwrap() {
            Event::NeedRanges(ranges) => {
                let parts: Vec<_> = ranges
                    .iter()
                    .map(|range| bytes.slice(range.start as usize..range.end as usize))
                    .collect();
                fetched += parts.iter().map(Bytes::len).sum::<usize>();
                requests += usize::from(batches.is_empty());
                decoder.push_ranges(parts);
            }
            Event::Batch(batch) => batches.push(batch),
            Event::Done => return (batches, fetched, requests),
            _ => {}
        }
    }
}

/// Forty batches: small keys into a small and a large dictionary, and two plain columns.
fn table() -> Vec<RecordBatch> {
    let dictionary = |len: i64| -> ArrayRef {
        let keys = Int32Array::from_iter_values((0..2000).map(|row| row % 5));
        Arc::new(DictionaryArray::<Int32Type>::new(
            keys,
            numbers(0..len).column(1).clone(),
        ))
    };
    let small = dictionary(5);
    let large = dictionary(50_000);
    let batch = |index: i64| {
        let [n, s] = [0, 1].map(|at| numbers(index * 2000..(index + 1) * 2000).column(at).clone());
        RecordBatch::try_from_iter([
            ("small", small.clone()),
            ("s", s),
            ("n", n),
            ("large", large.clone()),
        ])
        .unwrap()
    };
    (0..40).map(batch).collect()
}

#[test]
fn a_file_fetches_only_the_chosen_columns_and_in_few_requests() {
    let batches = table();
    let bytes = ours(Format::IpcFile, &batches);
    let (read, fetched, requests) = fetching(&bytes, ReadOptions::new().columns(["n", "small"]));
    assert_eq!(
        read,
        batches
            .iter()
            .map(|batch| batch.project(&[2, 0]).unwrap())
            .collect::<Vec<_>>()
    );
    assert!(
        fetched < 80_000 * 12 + 100_000,
        "{fetched} of {} bytes",
        bytes.len()
    );
    assert!(requests <= 6, "{requests} requests");
}

#[test]
fn a_row_limit_fetches_only_the_batches_that_it_needs() {
    let batches: Vec<_> = (0..40)
        .map(|index| numbers(index * 2000..(index + 1) * 2000))
        .collect();
    let (read, fetched, _) = fetching(
        &ours(Format::IpcFile, &batches),
        ReadOptions::new().limit(2001),
    );
    assert_same_rows(&read, &[numbers(0..2001)]);
    assert!(fetched < 160_000, "{fetched} bytes");
    let stream = ours(Format::IpcStream, &batches);
    let options = ReadOptions::new().limit(2001).columns(["s"]);
    let read = super::read(stream.slice(..stream.len() / 10), options)
        .unwrap()
        .1;
    assert_same_rows(&read, &[numbers(0..2001).project(&[1]).unwrap()]);
}

#[test]
fn batches_are_read_by_number() {
    let batches: Vec<_> = (0..5).map(|index| numbers(index..index + 2)).collect();
    let pick = |format, groups: &[usize]| {
        read(
            ours(format, &batches),
            ReadOptions::new().groups(groups.to_vec()),
        )
    };
    assert_eq!(
        pick(Format::IpcFile, &[4, 1, 1]).unwrap().1,
        [4, 1, 1].map(|at| batches[at].clone())
    );
    assert_eq!(
        pick(Format::IpcStream, &[4, 1]).unwrap_err().kind(),
        ErrorKind::Usage
    );
    for format in BOTH {
        assert_eq!(
            pick(format, &[1, 4]).unwrap().1,
            [1, 4].map(|at| batches[at].clone())
        );
        assert!(
            pick(format, &[5])
                .unwrap_err()
                .to_string()
                .contains("there is no batch 5")
        );
    }
}

#[test]
fn byte_ranges_give_each_batch_once_with_its_dictionary() {
    let words = |index: usize| [format!("a{}", index / 2), "b".to_owned()];
    let batch = |index| {
        column(
            words(index)
                .iter()
                .map(String::as_str)
                .collect::<DictionaryArray<Int32Type>>(),
        )
    };
    let batches: Vec<_> = (0..6).map(batch).collect();
    for format in BOTH {
        let bytes = ours(format, &batches);
        for step in [16, 333] {
            let part = |start| {
                read(
                    bytes.clone(),
                    ReadOptions::new().byte_range(start..start + step),
                )
                .unwrap()
                .1
            };
            let parts: Vec<_> = (0..bytes.len() as u64)
                .step_by(step as usize)
                .flat_map(part)
                .collect();
            assert_same_rows(&parts, &batches);
        }
    }
}

#[test]
fn inspecting_needs_no_body() {
    let batches = [
        column(Int32Array::from(vec![Some(1), None, None])),
        column(Int32Array::from(vec![7; 20])),
    ];
    for format in BOTH {
        for (codec, plain_bytes) in [(Codec::None, Some(1 + 12 + 80)), (Codec::Zstd, None)] {
            let mut bytes = compressed(format, codec, &batches);
            let mut ranges = Vec::new();
            let mut stored = 0;
            for message in messages(&bytes).into_iter().skip(1) {
                ranges.push(message.range.start as u64..message.range.end as u64);
                for buffer in message.buffers {
                    stored += buffer.len() as u64;
                    bytes = patched(&bytes, buffer.start, &vec![0xee; buffer.len()]);
                }
            }
            let piped = Source::blocking_reader(Cursor::new(bytes.clone()));
            for source in [bytes.into(), piped] {
                let info = blocking::inspect(source, ReadOptions::new()).unwrap();
                assert_eq!((info.format, info.rows), (format, 23));
                assert_eq!(
                    info.groups
                        .iter()
                        .map(|group| group.range.clone())
                        .collect::<Vec<_>>(),
                    ranges
                );
                let column = &info.columns[0];
                assert_eq!(
                    (column.values, column.nulls, &column.codecs[..]),
                    (Some(23), Some(2), &[codec][..])
                );
                assert_eq!(
                    (column.bytes, column.uncompressed_bytes),
                    (Some(stored), plain_bytes)
                );
            }
        }
    }
}

#[test]
fn strings_come_as_views_on_request() {
    let (schema, batches) = read(
        ours(Format::IpcFile, &[numbers(0..9)]),
        ReadOptions::new().views(true),
    )
    .unwrap();
    assert_eq!(schema.field(1).data_type(), &DataType::Utf8View);
    assert_same_rows(&batches, &[numbers(0..9)]);
}

#[test]
fn a_file_on_a_pipe_is_read() {
    let batches = table();
    let piped = Source::blocking_reader(Cursor::new(compressed(
        Format::IpcFile,
        Codec::Lz4,
        &batches[..3],
    )));
    assert_eq!(batches_of(piped), batches[..3]);
}
