//! Sound files of many types, codecs and encodings, to be damaged.

use std::io::Write;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use fastrand::Rng;
use tailrace::{Compression, Format, ReadOptions, WriteOptions};

use super::checksums::protected_ranges;
use crate::support::{BINARY_FORMATS, corpus_if_set, random, read, write};

/// Larger files only slow the search, since most of their bytes are plain values.
const MAX_BYTES: usize = 32 << 10;

/// `count` files that tailrace writes.
pub(super) fn written(format: Format, count: usize, rng: &mut Rng) -> Vec<Bytes> {
    written_where(format, count, rng, |_| true)
}

/// Like [`written`], but each has data under a checksum.
pub(super) fn written_with_checksums(format: Format, count: usize, rng: &mut Rng) -> Vec<Bytes> {
    written_where(format, count, rng, |file| {
        !protected_ranges(format, file).is_empty()
    })
}

fn written_where(
    format: Format,
    count: usize,
    rng: &mut Rng,
    is_wanted: impl Fn(&Bytes) -> bool,
) -> Vec<Bytes> {
    let attempts = (0..count * 200).filter_map(|_| {
        let schema = random::schema(rng, &|_| true);
        let max_rows = *rng.choice(&[3, 20, 150]).unwrap();
        let batches = random::batches(rng, &schema, max_rows);
        // Not every format holds every type, nor every encoding.
        let file = write(format, &schema, &batches, options(format, rng)).ok()?;
        (file.len() <= MAX_BYTES && is_wanted(&file)).then_some(file)
    });
    let files: Vec<_> = attempts.take(count).collect();
    assert_eq!(
        files.len(),
        count,
        "too few {format} files could be written"
    );
    files
}

/// The small files that other programs wrote and can read.
pub(super) fn foreign(format: Format) -> Vec<Bytes> {
    let files = corpus_if_set(&format.to_string()).into_iter();
    let files = files.filter(|file| file.oracle != "none");
    let small = files.filter(|file| file.path.metadata().unwrap().len() <= MAX_BYTES as u64);
    small
        .map(|file| std::fs::read(file.path).unwrap().into())
        .collect()
}

type Choices = &'static [(&'static str, &'static [&'static str])];

const PARQUET: Choices = &[
    // A checksum would keep nearly every change from the decoders.
    ("parquet.checksums", &["false", "false", "false", "true"]),
    (
        "parquet.encoding",
        &[
            "auto",
            "plain",
            "dictionary",
            "delta",
            "delta-length",
            "byte-stream-split",
        ],
    ),
    ("parquet.page-version", &["1", "2"]),
    ("parquet.page-rows", &["16", "20000"]),
    ("parquet.row-group-rows", &["64", "100000", "100000"]),
    ("parquet.dictionary-size", &["64", "1MiB"]),
    ("parquet.page-index", &["true", "false"]),
    ("parquet.bloom-filter", &["false", "false", "false", "true"]),
];
const AVRO: Choices = &[
    ("avro.block-size", &["200", "2000", "64KB"]),
    ("avro.sync-marker", &["00112233445566778899aabbccddeeff"]),
];
const IPC: Choices = &[("ipc.dictionary-deltas", &["true", "false"])];

fn options(format: Format, rng: &mut Rng) -> WriteOptions {
    let (settings, codecs): (_, &[_]) = match format {
        Format::Parquet => (PARQUET, &["snappy", "lz4", "zstd", "gzip", "brotli"]),
        Format::Avro => (AVRO, &["snappy", "zstd", "gzip", "bzip2", "xz"]),
        _ => (IPC, &["lz4", "zstd"]),
    };
    // So would compression, for the most part.
    let codec = if rng.bool() {
        "none"
    } else {
        rng.choice(codecs).unwrap()
    };
    let options = WriteOptions::new().compression(codec.parse::<Compression>().unwrap());
    settings.iter().fold(options, |options, (key, values)| {
        options.set(key, rng.choice(*values).unwrap()).unwrap()
    })
}

/// With `TAILRACE_FUZZ_CORPUS` it also saves them, a directory for each target, to seed the fuzzers.
#[test]
fn the_originals_are_sound() {
    let saved_in = std::env::var_os("TAILRACE_FUZZ_CORPUS").map(PathBuf::from);
    for format in BINARY_FORMATS {
        let count = if saved_in.is_some() { 300 } else { 10 };
        let files = written(format, count, &mut Rng::with_seed(1));
        for file in &files {
            read(file.clone(), ReadOptions::new()).unwrap();
        }
        if let Some(root) = &saved_in {
            save(&root.join(format.to_string().replace('-', "_")), &files);
            if format == Format::IpcStream {
                let blocks: Vec<_> = files[..40]
                    .iter()
                    .flat_map(|file| compressed(file))
                    .collect();
                save(&root.join("snappy_lz4"), &blocks);
            }
        }
    }
}

fn save(directory: &Path, seeds: &[impl AsRef<[u8]>]) {
    std::fs::create_dir_all(directory).unwrap();
    for (number, seed) in seeds.iter().enumerate() {
        std::fs::write(directory.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// `plain` in each form that the target `snappy_lz4` takes, after the byte that names the form.
fn compressed(plain: &[u8]) -> [Vec<u8>; 4] {
    let snappy = snap::raw::Encoder::new().compress_vec(plain).unwrap();
    let elements = &snappy[snappy.iter().position(|byte| *byte < 0x80).unwrap() + 1..];
    let block = lz4_flex::block::compress(plain);
    let mut frame = lz4_flex::frame::FrameEncoder::new(Vec::new());
    frame.write_all(plain).unwrap();
    let [plain_len, block_len] = [plain.len(), block.len()].map(|len| (len as u32).to_be_bytes());
    let framed = [&[2], &plain_len[2..]].concat();
    [
        [&[0], elements].concat(),
        [&[1], &block[..]].concat(),
        [&framed[..], &plain_len, &block_len, &block].concat(),
        [framed, frame.finish().unwrap()].concat(),
    ]
}
