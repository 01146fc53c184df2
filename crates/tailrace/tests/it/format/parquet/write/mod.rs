//! The Parquet writer, judged by other readers.

mod bounds;
mod dictionaries;
mod encoding_choice;
mod naive;
mod options;
mod random;
mod readers;
mod shapes;
mod sizes;
mod types;

use std::path::{Path, PathBuf};
use std::process::Command;

use arrow_array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{FileReader, SerializedFileReader};
use tailrace::{Format, ReadOptions, Result, WriteOptions};

use crate::support;

/// A batch of one nullable column, `a`.
fn column(array: impl arrow_array::Array + 'static) -> RecordBatch {
    let array: ArrayRef = arrow_array::make_array(array.to_data());
    RecordBatch::try_from_iter_with_nullable([("a", array, true)]).unwrap()
}

/// Options from `KEY=VALUE` words, whose keys lack the `parquet.` in front.
fn settings(words: &str) -> Result<WriteOptions> {
    words
        .split_whitespace()
        .try_fold(WriteOptions::new(), |options, word| {
            let (key, value) = word.split_once('=').unwrap();
            options.set(&format!("parquet.{key}"), value)
        })
}

fn try_write(batches: &[RecordBatch], words: &str) -> Result<Bytes> {
    support::write(
        Format::Parquet,
        batches[0].schema_ref(),
        batches,
        settings(words)?,
    )
}

#[track_caller]
fn write(batches: &[RecordBatch], words: &str) -> Bytes {
    try_write(batches, words).unwrap()
}

#[track_caller]
fn read_back(file: &Bytes) -> Vec<RecordBatch> {
    support::read(file.clone(), ReadOptions::new()).unwrap().1
}

/// What the `parquet` crate reads, one row group after another. It verifies checksums.
#[track_caller]
fn read_by_crate(file: &Bytes) -> Vec<RecordBatch> {
    let open = || {
        ParquetRecordBatchReaderBuilder::try_new_with_options(
            file.clone(),
            ArrowReaderOptions::new(),
        )
        .unwrap()
    };
    let groups = 0..open().metadata().num_row_groups();
    let batches = groups.flat_map(|group| {
        open()
            .with_row_groups(vec![group])
            .with_batch_size(1 << 16)
            .build()
            .unwrap()
    });
    batches.collect::<Result<_, _>>().unwrap()
}

#[track_caller]
fn metadata(file: &Bytes) -> ParquetMetaData {
    let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
    reader.parse_and_finish(file).unwrap()
}

fn group_rows(file: &Bytes) -> Vec<i64> {
    metadata(file)
        .row_groups()
        .iter()
        .map(|group| group.num_rows())
        .collect()
}

/// The pages of a column in the first row group.
fn pages(file: &Bytes, column: usize) -> Vec<Page> {
    let reader = SerializedFileReader::new(file.clone()).unwrap();
    let pages = reader
        .get_row_group(0)
        .unwrap()
        .get_column_page_reader(column)
        .unwrap();
    pages.map(Result::unwrap).collect()
}

fn data_encodings(file: &Bytes) -> (bool, Vec<Encoding>) {
    let pages = pages(file, 0);
    let mut encodings: Vec<_> = pages
        .iter()
        .filter(|page| page.is_data_page())
        .map(Page::encoding)
        .collect();
    encodings.dedup();
    (pages[0].is_dictionary_page(), encodings)
}

/// A directory of Parquet files for the readers in Python.
struct Directory(tempfile::TempDir);

impl Directory {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn add(&self, name: &str, file: &Bytes) -> PathBuf {
        let path = self.path().join(format!("{name}.parquet"));
        std::fs::write(&path, file).unwrap();
        path
    }

    /// Has each of `readers` read every file. `python` is the command for `parquet_to_ipc.py`.
    fn read_with(&self, mut python: Command, readers: &[&str]) {
        let output = python.arg(self.path()).args(readers).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    /// What `reader` made of a file, or its error.
    fn result(&self, name: &str, reader: &str) -> Result<Vec<RecordBatch>, String> {
        let path = |ending| self.path().join(format!("{name}.{reader}.{ending}"));
        if let Ok(error) = std::fs::read_to_string(path("error")) {
            return Err(error);
        }
        let stream = std::fs::File::open(path("arrows")).unwrap();
        let batches = arrow_ipc::reader::StreamReader::try_new_buffered(stream, None).unwrap();
        batches
            .collect::<Result<_, _>>()
            .map_err(|error| error.to_string())
    }
}
