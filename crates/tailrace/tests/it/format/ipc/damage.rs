//! Input that is cut off, altered or out of bounds, and what salvage makes of it.

use arrow_array::types::Int8Type;
use arrow_array::{Array, DictionaryArray, NullArray, StructArray};
use arrow_schema::{DataType, Field};
use tailrace::push::{Decoder, Event};
use tailrace::{ErrorKind, Limit, Loss, Result, blocking};

use super::*;
use crate::support::random;

/// Decodes on this thread, so that a panic fails the test instead of becoming an error.
fn decode(bytes: &Bytes, options: ReadOptions) -> Result<(Vec<RecordBatch>, Vec<Loss>)> {
    let mut decoder = Decoder::with_size(bytes.len() as u64, options);
    let mut batches = Vec::new();
    let mut losses = Vec::new();
    loop {
        match decoder.step()? {
            Event::NeedRanges(ranges) => {
                decoder.push_ranges(
                    ranges
                        .iter()
                        .map(|range| bytes.slice(range.start as usize..range.end as usize))
                        .collect(),
                );
            }
            Event::Batch(batch) => {
                batch
                    .columns()
                    .iter()
                    .for_each(|column| column.to_data().validate_full().unwrap());
                batches.push(batch);
            }
            Event::Loss(loss) => losses.push(loss),
            Event::Done => return Ok((batches, losses)),
            _ => {}
        }
    }
}

fn salvage(bytes: &Bytes) -> Result<(Vec<RecordBatch>, Vec<Loss>)> {
    decode(bytes, ReadOptions::new().salvage(true))
}

#[test]
fn a_cut_is_an_error_unless_between_messages_and_salvage_gives_what_is_whole() {
    let batches = [numbers(0..3), numbers(3..5)];
    for format in BOTH {
        let bytes = ours(format, &batches);
        let ends: Vec<_> = messages(&bytes)
            .iter()
            .map(|message| message.range.end)
            .collect();
        for cut in 0..bytes.len() {
            let part = bytes.slice(..cut);
            let whole = ends.iter().filter(|end| **end <= cut).count();
            let looks_whole = format == Format::IpcStream && ends.contains(&cut);
            let piped = || Source::blocking_reader(Cursor::new(part.clone()));
            let faults = [
                decode(&part, ReadOptions::new()).err(),
                blocking::inspect(piped(), ReadOptions::new()).err(),
            ];
            let expected = (!looks_whole).then_some(ErrorKind::Truncated);
            assert_eq!(
                faults.map(|fault| fault.map(|error| error.kind())),
                [expected; 2],
                "{format} cut at {cut}"
            );
            let Ok((read, losses)) = salvage(&part) else {
                assert_eq!(whole, 0, "{format} cut at {cut}");
                continue;
            };
            assert_eq!(read, batches[..whole - 1]);
            assert_eq!(losses.len(), 1);
            assert!(!looks_whole || losses[0].range.is_empty());
            for loss in losses {
                assert!(
                    loss.range.start >= ends[whole - 1] as u64 && loss.range.end == cut as u64,
                    "{loss:?}"
                );
            }
        }
    }
}

#[test]
fn a_tail_of_zeros_is_a_cut_unless_it_follows_an_end_marker() {
    let batches = [numbers(0..3), numbers(3..5)];
    for format in BOTH {
        let bytes = ours(format, &batches);
        let cut = messages(&bytes)[2].range.start;
        let zeroed = patched(&bytes, cut, &vec![0; bytes.len() - cut]);
        let piped = Source::blocking_reader(Cursor::new(zeroed.clone()));
        for fault in [
            decode(&zeroed, ReadOptions::new()).err(),
            blocking::inspect(piped, ReadOptions::new()).err(),
        ] {
            assert_eq!(fault.unwrap().kind(), ErrorKind::Truncated);
        }
        let (read, losses) = salvage(&zeroed).unwrap();
        assert_eq!(read, batches[..1]);
        assert_eq!(
            (losses.len(), losses[0].rows, losses[0].range.end),
            (1, None, bytes.len() as u64)
        );
        if format == Format::IpcStream {
            let mut follower = Decoder::new(ReadOptions::new().follow(true));
            follower.push(zeroed);
            let fault = std::iter::repeat_with(|| follower.step())
                .take(10)
                .find_map(Result::err)
                .unwrap();
            assert_eq!(
                (fault.kind(), fault.offset()),
                (ErrorKind::Truncated, Some(cut as u64))
            );
        }
    }
    for is_old in [false, true] {
        let options = IpcWriteOptions::try_new(8, is_old, arrow_ipc::MetadataVersion::V4).unwrap();
        let bytes = arrow_rs_write(Format::IpcStream, &batches, options);
        assert_eq!(batches_of([&bytes[..], &[0; 512]].concat()), batches);
    }
}

#[test]
fn salvage_counts_the_rows_of_a_torn_batch_on_a_pipe() {
    let bytes = ours(Format::IpcStream, &[numbers(0..3), numbers(3..10)]);
    let torn = messages(&bytes).remove(2).range;
    let piped = Source::blocking_reader(Cursor::new(bytes.slice(..torn.end - 1)));
    let mut reader = blocking::Reader::open(piped, ReadOptions::new().salvage(true)).unwrap();
    assert_eq!(
        reader.by_ref().map(Result::unwrap).collect::<Vec<_>>(),
        [numbers(0..3)]
    );
    let [loss] = reader.losses() else {
        panic!("{:?}", reader.losses())
    };
    assert_eq!(
        (loss.range.clone(), loss.rows),
        (torn.start as u64..torn.end as u64 - 1, Some(7))
    );
}

#[test]
fn salvage_finds_a_files_dictionary_or_reports_the_batches_that_lost_it() {
    let batches = vec![column(DictionaryArray::<Int8Type>::from_iter(["a", "b", "a"])); 2];
    let bytes = ours(Format::IpcFile, &batches);
    let dictionary = messages(&bytes).pop().unwrap().range;
    assert_eq!(salvage(&bytes.slice(..dictionary.end)).unwrap().0, batches);
    let (read, losses) = salvage(&bytes.slice(..dictionary.end - 1)).unwrap();
    assert!(read.is_empty());
    assert_eq!(
        losses.iter().map(|loss| loss.rows).collect::<Vec<_>>(),
        [Some(3), Some(3), None]
    );
    assert!(
        losses[0]
            .cause
            .to_string()
            .contains("dictionary is missing")
    );
    let theirs = arrow_rs_write(Format::IpcFile, &batches, IpcWriteOptions::default());
    assert_eq!(
        salvage(&theirs.slice(..theirs.len() - 20)).unwrap().0,
        batches
    );
}

#[test]
fn a_bad_batch_is_placed_and_comes_after_those_before_it() {
    let batches = [numbers(0..3), numbers(3..5), numbers(5..9)];
    for format in BOTH {
        let bytes = ours(format, &batches);
        let start = messages(&bytes)[2].range.start as u64;
        let bytes = patched(&bytes, position(&bytes, b"row 4"), b"\xc3");
        let mut reader = blocking::Reader::open(bytes.clone(), ReadOptions::new()).unwrap();
        assert_eq!(reader.next().unwrap().unwrap(), batches[0]);
        let fault = tailrace::Error::from(reader.next().unwrap().unwrap_err());
        assert_eq!(
            (fault.kind(), fault.column(), fault.offset()),
            (ErrorKind::Corrupt, Some("s"), Some(start))
        );
        let (read, losses) = salvage(&bytes).unwrap();
        assert_eq!(read, [batches[0].clone(), batches[2].clone()]);
        assert_eq!(
            (losses.len(), losses[0].range.start, losses[0].rows),
            (1, start, Some(2))
        );
    }
}

#[test]
fn an_offset_inside_a_character_or_a_key_outside_its_dictionary_is_refused() {
    let text = column(StringArray::from(vec!["é", "é"]));
    let keys = column(DictionaryArray::<Int8Type>::from_iter([
        "a", "b", "a", "a", "a",
    ]));
    for (batch, value) in [(&text, 1), (&text, 5), (&keys, 2), (&keys, 0xff)] {
        let bytes = ours(Format::IpcStream, std::slice::from_ref(batch));
        let bytes = patched(
            &bytes,
            messages(&bytes).pop().unwrap().buffers[1].start + 4,
            &[value],
        );
        assert_eq!(
            decode(&bytes, ReadOptions::new()).unwrap_err().kind(),
            ErrorKind::Corrupt
        );
    }
}

#[test]
fn a_claimed_decompressed_size_is_not_believed() {
    for codec in [Codec::Lz4, Codec::Zstd] {
        let bytes = compressed(Format::IpcFile, codec, &[numbers(0..1000)]);
        let at = messages(&bytes)[1].buffers[1].start;
        let claims = [
            (7999, ErrorKind::Corrupt),
            (-2, ErrorKind::Corrupt),
            (3 << 30, ErrorKind::Corrupt),
            (i64::MAX, ErrorKind::Limit),
        ];
        for (claim, kind) in claims {
            assert_eq!(
                decode(
                    &patched(&bytes, at, &claim.to_le_bytes()),
                    ReadOptions::new()
                )
                .unwrap_err()
                .kind(),
                kind
            );
        }
    }
}

#[test]
fn each_limit_refuses_and_can_be_raised() {
    let nest = |child: ArrayRef, _| -> ArrayRef {
        Arc::new(StructArray::from(vec![(
            Arc::new(Field::new("a", child.data_type().clone(), true)),
            child,
        )]))
    };
    let deep = column((0..70).fold(numbers(0..1).column(0).clone(), nest));
    let cases = [
        (Limit::MetadataSize, 100, 10_000, numbers(0..1000)),
        (Limit::BlockSize, 1000, 100_000, numbers(0..1000)),
        (Limit::DecompressedSize, 10_000, 20_000, numbers(0..1000)),
        (Limit::Columns, 1, 2, numbers(0..1)),
        (Limit::Depth, 70, 71, deep.clone()),
        (Limit::Depth, 10, 71, deep),
        (Limit::Items, 999, 1000, column(NullArray::new(1000))),
    ];
    for (limit, too_low, enough, batch) in cases {
        for format in BOTH {
            let bytes = compressed(format, Codec::Lz4, std::slice::from_ref(&batch));
            let refusal = decode(&bytes, ReadOptions::new().max(limit, too_low)).unwrap_err();
            assert_eq!(refusal.kind(), ErrorKind::Limit, "{limit:?}: {refusal}");
            assert_eq!(
                decode(&bytes, ReadOptions::new().max(limit, enough))
                    .unwrap()
                    .0,
                std::slice::from_ref(&batch)
            );
        }
    }
}

#[test]
fn altered_bytes_give_an_error_or_valid_arrays() {
    let rounds = 100;
    let mut refused = 0;
    for seed in 0..rounds {
        let mut rng = fastrand::Rng::with_seed(seed);
        let schema = random::schema(&mut rng, &|_: &DataType| true);
        let batches = vec![random::batch(&mut rng, &schema, 9); 2];
        let bytes = compressed(
            BOTH[seed as usize % 2],
            CODECS[seed as usize % 5 % 3],
            &batches,
        );
        for round in 0..40 {
            let width = 1 << rng.usize(..4);
            let value = [
                0,
                1,
                -1,
                i64::MAX,
                i32::MAX.into(),
                rng.i64(..),
                rng.i64(0..40),
            ][rng.usize(..7)];
            let altered = patched(
                &bytes,
                rng.usize(..bytes.len() / width) * width,
                &value.to_le_bytes()[..width],
            );
            println!("seed {seed}, round {round}");
            refused += u64::from(
                decode(
                    &altered,
                    ReadOptions::new()
                        .salvage(round % 4 == 0)
                        .views(round % 3 == 0),
                )
                .is_err(),
            );
        }
    }
    assert!(refused > rounds * 10, "only {refused} were refused");
}
