//! Builds containers byte by byte, and shows what they read as.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use bytes::Bytes;
use serde_json::{Value, json};
use tailrace::{Error, ErrorKind, Format, ReadOptions, Result, WriteOptions};

use crate::support::{self, compare::cell};

pub const MARKER: &[u8; 16] = b"\x9f0123456789abcd\xe1";

pub fn long(value: i64) -> Vec<u8> {
    let mut rest = (value << 1 ^ value >> 63) as u64;
    let mut bytes = Vec::new();
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

pub fn longs(values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|value| long(*value)).collect()
}

pub fn text(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

pub fn header(schema: &Value, codec: &str) -> Vec<u8> {
    let entries = ["avro.schema", &schema.to_string(), "avro.codec", codec]
        .map(text)
        .concat();
    [b"Obj\x01", &long(2)[..], &entries, &[0], MARKER].concat()
}

pub fn block(rows: i64, stored: &[u8]) -> Vec<u8> {
    [&long(rows)[..], &text(stored), MARKER].concat()
}

/// A file of one block without a codec.
pub fn file(schema: &Value, rows: i64, records: &[u8]) -> Vec<u8> {
    [header(schema, "null"), block(rows, records)].concat()
}

pub fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Vec<_> = fields
        .iter()
        .map(|(name, kind)| json!({"name": name, "type": kind}))
        .collect();
    json!({"type": "record", "name": name, "fields": fields})
}

/// Each row's cells, with spaces between them.
pub fn show(batches: &[RecordBatch]) -> Vec<String> {
    let row = |batch: &RecordBatch, row| {
        batch
            .columns()
            .iter()
            .map(|column| cell(column, row))
            .collect::<Vec<_>>()
            .join(" ")
    };
    batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |at| row(batch, at)))
        .collect()
}

pub fn rows_with(file: &[u8], options: ReadOptions) -> Result<Vec<String>> {
    Ok(show(&support::read(file.to_vec(), options)?.1))
}

pub fn rows(file: &[u8]) -> Result<Vec<String>> {
    rows_with(file, ReadOptions::new())
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{error:?}"
    );
    error
}

pub fn write(batch: &RecordBatch, settings: &[(&str, &str)]) -> Result<Bytes> {
    let options = settings
        .iter()
        .try_fold(WriteOptions::new(), |options, (key, value)| {
            options.set(key, value)
        })?;
    support::write(
        Format::Avro,
        &batch.schema(),
        std::slice::from_ref(batch),
        options,
    )
}

/// The schema in a file's header.
pub fn schema_of(file: &[u8]) -> Value {
    let reader = tailrace::blocking::Reader::open(
        file.to_vec(),
        ReadOptions::new().set("avro.recursion-depth", "1").unwrap(),
    );
    let reader = reader.unwrap();
    serde_json::from_slice(
        &reader
            .metadata()
            .iter()
            .find(|(key, _)| key == "avro.schema")
            .unwrap()
            .1,
    )
    .unwrap()
}

/// Rows that say their own number.
pub fn numbered(rows: i64) -> RecordBatch {
    let names = StringArray::from_iter_values((0..rows).map(|row| format!("row {row}")));
    RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from_iter_values(0..rows)) as _),
        ("name", Arc::new(names) as _),
    ])
    .unwrap()
}
