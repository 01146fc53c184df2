//! What the tests share.

pub mod compare;
mod corpus;
pub mod memory;
mod oracle;
pub mod process;
pub mod random;
pub mod tables;

use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use tailrace::blocking::{Reader, Writer};
use tailrace::{Format, MemoryFile, ReadOptions, Result, Source, WriteOptions};

pub use corpus::{corpus, corpus_directory, corpus_if_set};
pub use oracle::{python, python_command};

pub const FORMATS: [Format; 6] = [
    Format::Parquet,
    Format::Avro,
    Format::IpcFile,
    Format::IpcStream,
    Format::Csv,
    Format::Jsonl,
];

/// Those that are recognised by their bytes, and have types and groups of their own.
pub const BINARY_FORMATS: [Format; 4] = [
    Format::Parquet,
    Format::Avro,
    Format::IpcFile,
    Format::IpcStream,
];

/// Waits for something that must come about. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn write(
    format: Format,
    schema: &SchemaRef,
    batches: &[RecordBatch],
    options: WriteOptions,
) -> Result<Bytes> {
    let file = MemoryFile::new();
    let mut writer = Writer::create(&file, schema.clone(), options.format(format))?;
    for batch in batches {
        writer.write(batch.clone())?;
    }
    writer.finish()?;
    Ok(file.bytes().unwrap())
}

/// Reads all of `source`, and checks that each batch is valid and has the reader's schema.
pub fn read(
    source: impl Into<Source>,
    options: ReadOptions,
) -> Result<(SchemaRef, Vec<RecordBatch>)> {
    let reader = Reader::open(source, options)?;
    let schema = reader.schema();
    let batches = reader.collect::<Result<Vec<_>, _>>()?;
    for batch in &batches {
        assert_eq!(batch.schema(), schema);
        for column in batch.columns() {
            column.to_data().validate_full().unwrap();
        }
    }
    Ok((schema, batches))
}

/// Says that tests were skipped. The test harness would swallow `eprintln!`.
pub fn say_skipped(what: &str) {
    let line = format!("skipped {what}\n");
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
}

/// The default options with this filter.
pub fn only(sql: &str) -> ReadOptions {
    ReadOptions::new().filter(sql.parse().unwrap())
}

/// Writes a file in the format of its extension, and makes its directory.
pub fn save(path: impl AsRef<std::path::Path>, batches: &[RecordBatch]) {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer = Writer::create(path, batches[0].schema(), WriteOptions::new()).unwrap();
    for batch in batches {
        writer.write(batch.clone()).unwrap();
        writer.end_group().unwrap();
    }
    writer.finish().unwrap();
}
