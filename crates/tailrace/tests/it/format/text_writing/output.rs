//! Compression, torn endings, and memory.

use std::fs;
use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Int32Array, NullArray, RecordBatch, RunArray,
    StringArray,
};
use tailrace::blocking::Writer;
use tailrace::{Budget, Codec, Destination, ErrorKind, Format, WriteOptions, push};
use tempfile::tempdir;

use super::{column, text};
use crate::support::memory::{HeapMeter, MIB};
use crate::support::process::isolate;
use crate::support::tables::{rows, schema};
use crate::support::write;

const EXTENSIONS: &[&str] = &[
    "gz",
    "zst",
    #[cfg(feature = "bzip2")]
    "bz2",
    #[cfg(feature = "xz")]
    "xz",
];

fn decompress(extension: &str, bytes: &[u8]) -> io::Result<String> {
    let mut reader: Box<dyn Read> = match extension {
        "gz" => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        #[cfg(feature = "bzip2")]
        "bz2" => Box::new(bzip2::read::MultiBzDecoder::new(bytes)),
        #[cfg(feature = "xz")]
        "xz" => Box::new(liblzma::read::XzDecoder::new_multi_decoder(bytes)),
        _ => Box::new(zstd::Decoder::new(bytes)?),
    };
    let mut text = Vec::new();
    reader.read_to_end(&mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

#[test]
fn the_name_chooses_the_compressor() {
    let directory = tempdir().unwrap();
    for (extension, format) in EXTENSIONS
        .iter()
        .flat_map(|it| [(it, Format::Csv), (it, Format::Jsonl)])
    {
        for count in [0, 3] {
            let path = directory.path().join(format!("a.{format}.{extension}"));
            let mut writer = Writer::create(&*path, schema(), WriteOptions::new()).unwrap();
            for index in 0..count {
                writer.write(rows(index * 100..index * 100 + 100)).unwrap();
                writer.end_group().unwrap();
            }
            writer.finish().unwrap();
            let plain = text(format, &rows(0..count * 100), WriteOptions::new()).unwrap();
            assert_eq!(
                decompress(extension, &fs::read(path).unwrap()).unwrap(),
                plain
            );
        }
    }
}

#[test]
fn a_name_and_a_compression_must_agree() {
    for (name, codec, advice) in [
        ("a.csv.gz", Codec::Zstd, "stands for gzip"),
        ("a.jsonl.zst", Codec::None, "stands for zstd"),
        ("a.csv", Codec::Gzip, "`.csv.gz`"),
        ("a.csv", Codec::Snappy, "use gzip"),
    ] {
        let nowhere = Destination::blocking_writer(io::sink()).named(name);
        let error =
            Writer::create(nowhere, schema(), WriteOptions::new().compression(codec)).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Usage && error.to_string().contains(advice),
            "{error}"
        );
    }
}

#[test]
fn bytes_are_the_same_at_any_thread_count_and_without_a_driver() {
    let batch = rows(0..150_000);
    for codec in [Codec::None, Codec::Zstd] {
        let options = WriteOptions::new().format(Format::Csv).compression(codec);
        let mut encoder = push::Encoder::new(schema(), options.clone()).unwrap();
        encoder.write(batch.clone()).unwrap();
        encoder.finish().unwrap();
        let expected: Vec<u8> = std::iter::from_fn(|| encoder.take()).flatten().collect();
        for threads in [1, 3] {
            let options = options
                .clone()
                .threads(threads)
                .budget(Budget::new(threads * MIB));
            assert!(
                write(
                    Format::Csv,
                    &schema(),
                    std::slice::from_ref(&batch),
                    options
                )
                .unwrap()
                    == expected
            );
        }
    }
}

/// What an aborted live writer leaves under `name`.
fn torn(name: &str, count: i64) -> Vec<u8> {
    let directory = tempdir().unwrap();
    let path = directory.path().join(name);
    let mut writer = Writer::create(&*path, schema(), WriteOptions::new().live(true)).unwrap();
    writer.write(rows(0..count)).unwrap();
    writer.flush().unwrap();
    writer.abort().unwrap();
    fs::read(path).unwrap()
}

#[test]
fn a_failure_in_place_leaves_a_line_or_a_member_open() {
    for count in [0, 5] {
        for (format, start) in [(Format::Csv, "\""), (Format::Jsonl, "{\"")] {
            let whole = text(format, &rows(0..count), WriteOptions::new()).unwrap() + start;
            let bytes = torn(&format!("a.{format}"), count);
            let rest = bytes.strip_prefix(whole.as_bytes()).unwrap();
            assert!(rest.starts_with(b"\xc1\x7f tailrace: aborted") && !rest.contains(&b'"'));
            for extension in EXTENSIONS {
                let bytes = torn(&format!("a.{format}.{extension}"), count);
                assert!(bytes.ends_with(rest));
                let error = decompress(extension, &bytes).unwrap_err();
                assert_eq!(
                    error.kind(),
                    io::ErrorKind::UnexpectedEof,
                    "{extension}: {error}"
                );
            }
        }
    }
}

#[test]
fn text_that_is_far_larger_than_its_arrays_stays_inside_the_budget() {
    let Some(process) = isolate() else { return };
    let long: ArrayRef = Arc::new(StringArray::from(vec!["x".repeat(20_000)]));
    let named = |array: ArrayRef| RecordBatch::try_from_iter([("k".repeat(1000), array)]).unwrap();
    let batches = [
        column(DictionaryArray::new(
            Int32Array::from(vec![0; 3000]),
            long.clone(),
        )),
        column(RunArray::try_new(&Int32Array::from(vec![3000]), &long).unwrap()),
        named(Arc::new(NullArray::new(60_000))),
        column(arrow_array::StructArray::from(named(Arc::new(
            BooleanArray::from(vec![true; 60_000]),
        )))),
    ];
    let heap = HeapMeter::start(&process);
    for batch in batches {
        let options = WriteOptions::new()
            .format(Format::Jsonl)
            .budget(Budget::new(4 * MIB))
            .threads(2);
        let mut writer = Writer::create(
            Destination::blocking_writer(io::sink()),
            batch.schema(),
            options,
        )
        .unwrap();
        writer.write(batch).unwrap();
        assert!(writer.finish().unwrap().bytes > 60_000_000);
        heap.assert_peak_within(16 * MIB);
    }
}
