//! The portable kernels write the same bytes and read the same rows as the vector kernels.

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int32Array, Int64Array, ListArray,
    RecordBatch, StringArray, StructArray,
};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use tailrace::{Codec, Format, ReadOptions, WriteOptions};

use crate::support::compare::assert_same_rows;
use crate::support::process::{assert_passes, is_child, this_test_again};
use crate::support::{BINARY_FORMATS, read, write};

const ROWS: usize = 2000;
const OUTPUT_VARIABLE: &str = "TAILRACE_TEST_OUTPUT";

/// Nulls at each value width, nested levels, runs, dictionary indices, varints of every length, and
/// bytes for each of the LZ match finders.
fn table() -> RecordBatch {
    fn values<T, A: FromIterator<Option<T>>>(value: impl Fn(&mut Rng, usize) -> T) -> Arc<A> {
        let mut rng = Rng::with_seed(1);
        let rows = (0..ROWS).map(|row| (rng.u8(..5) > 0).then(|| value(&mut rng, row)));
        Arc::new(rows.collect())
    }
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>((0..ROWS as i32).map(|row| {
        (row % 11 > 0).then(|| (0..row % 5).map(move |item| (item != 2).then_some(row % 90)))
    }));
    let decimals: Arc<Decimal128Array> = values(|rng, _| rng.i128(-9999..1 << 70));
    let text =
        values::<_, StringArray>(|rng, row| format!("row {row} {}", "é".repeat(rng.usize(..9))));
    let members =
        RecordBatch::try_from_iter([("list", Arc::new(lists) as ArrayRef), ("text", text)]);
    let (fields, members, _) = StructArray::from(members.unwrap()).into_parts();
    let nulls = (0..ROWS).map(|row| row % 13 > 0).collect();
    let columns: [(_, ArrayRef); 8] = [
        ("runs", values::<_, Int32Array>(|_, row| row as i32 / 300)),
        ("small", values::<_, Int32Array>(|rng, _| rng.i32(0..200))),
        (
            "wide",
            values::<_, Int64Array>(|rng, _| rng.i64(..) >> rng.u8(..64)),
        ),
        (
            "rising",
            Arc::new(Int64Array::from_iter_values(0..ROWS as i64)),
        ),
        ("float", values::<_, Float64Array>(|rng, _| rng.f64() - 0.5)),
        ("flag", values::<_, BooleanArray>(|rng, _| rng.bool())),
        ("decimal", decimals),
        (
            "nested",
            Arc::new(StructArray::new(fields, members, Some(nulls))),
        ),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Each format with each of its codecs, and Parquet with each encoding: a file name and options.
fn cases() -> Vec<(String, Format, WriteOptions)> {
    use Codec::*;
    let mut cases = Vec::new();
    for format in BINARY_FORMATS {
        let codecs: &[_] = match format {
            Format::Parquet => &[None, Snappy, Lz4, Zstd, Gzip, Brotli],
            Format::Avro => &[None, Snappy, Zstd, Gzip, Bzip2, Xz],
            _ => &[None, Lz4, Zstd],
        };
        for &codec in codecs {
            let mut options = WriteOptions::new().compression(codec);
            if format == Format::Avro {
                options = options.set("avro.sync-marker", &"5a".repeat(16)).unwrap();
            }
            cases.push((format!("{format}-{codec}"), format, options));
        }
    }
    for encoding in [
        "plain",
        "dictionary",
        "delta",
        "delta-length",
        "byte-stream-split",
    ] {
        let options = WriteOptions::new().set("parquet.encoding", encoding);
        cases.push((encoding.to_owned(), Format::Parquet, options.unwrap()));
    }
    cases
}

fn arrow_rs_read(format: Format, file: Bytes) -> Vec<RecordBatch> {
    let input = std::io::Cursor::new(file.clone());
    let batches: Result<_, _> = match format {
        Format::Parquet => ParquetRecordBatchReader::try_new(file, ROWS)
            .unwrap()
            .collect(),
        Format::Avro => arrow_avro::reader::ReaderBuilder::new()
            .build(input)
            .unwrap()
            .collect(),
        Format::IpcFile => arrow_ipc::reader::FileReader::try_new(input, None)
            .unwrap()
            .collect(),
        _ => arrow_ipc::reader::StreamReader::try_new(input, None)
            .unwrap()
            .collect(),
    };
    batches.unwrap()
}

/// Files from other compressors of the two codecs that have kernels here.
fn arrow_rs_files(table: &RecordBatch) -> [Vec<u8>; 3] {
    let [snappy, lz4_block] = [Compression::SNAPPY, Compression::LZ4_RAW].map(|codec| {
        let properties = WriterProperties::builder().set_compression(codec).build();
        let mut writer =
            ArrowWriter::try_new(Vec::new(), table.schema(), Some(properties)).unwrap();
        writer.write(table).unwrap();
        writer.into_inner().unwrap()
    });
    let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::LZ4_FRAME));
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), table.schema_ref(), options.unwrap())
            .unwrap();
    writer.write(table).unwrap();
    [snappy, lz4_block, writer.into_inner().unwrap()]
}

/// The child's part. Its log tells the parent which kernels it used.
fn write_and_read_all(directory: &Path) {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .init();
    let table = [table()];
    let assert_reads = |file: Bytes| {
        assert_same_rows(&read(file, ReadOptions::new()).unwrap().1, &table);
    };
    for (name, format, options) in cases() {
        println!("{name}");
        let file = write(format, table[0].schema_ref(), &table, options).unwrap();
        std::fs::write(directory.join(name), &file).unwrap();
        assert_reads(file);
    }
    for file in arrow_rs_files(&table[0]) {
        assert_reads(file.into());
    }
}

#[test]
fn every_format_and_codec_agrees_with_the_default_kernels_and_with_arrow_rs() {
    if is_child() {
        return write_and_read_all(std::env::var(OUTPUT_VARIABLE).unwrap().as_ref());
    }
    let run = |cpu: &str| {
        let directory = tempfile::tempdir().unwrap();
        let mut child = this_test_again();
        child
            .env("TAILRACE_CPU", cpu)
            .env(OUTPUT_VARIABLE, directory.path());
        let log = assert_passes(&mut child);
        let selections: Vec<_> = log
            .lines()
            .filter(|line| line.contains("CPU kernels"))
            .collect();
        assert_eq!(selections.len(), 1, "{log}");
        (directory, selections[0].to_owned())
    };
    let (portable, selection) = run("portable");
    assert!(selection.contains("\"portable\""), "{selection}");
    let (default, selection) = run("");
    #[cfg(target_arch = "x86_64")]
    let best = ["portable", "avx2"][usize::from(is_x86_feature_detected!("avx2"))];
    #[cfg(not(target_arch = "x86_64"))]
    let best = ["portable", "neon"][usize::from(cfg!(target_arch = "aarch64"))];
    assert!(selection.contains(best), "{selection}");

    let table = [table()];
    for (name, format, _) in cases() {
        let file = std::fs::read(portable.path().join(&name)).unwrap();
        assert!(
            file == std::fs::read(default.path().join(&name)).unwrap(),
            "{name}"
        );
        assert_same_rows(&arrow_rs_read(format, file.into()), &table);
    }
}
