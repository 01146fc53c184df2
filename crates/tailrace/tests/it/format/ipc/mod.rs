//! Arrow IPC against arrow-rs, pyarrow and Polars.

mod choosing;
mod damage;
mod dictionaries;
mod layouts;
mod live;
mod nested_dictionaries;
mod peers;
mod streams;

use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_ipc::{MessageHeader, root_as_message};
use bytes::Bytes;
use tailrace::{Codec, Format, ReadOptions, Source, WriteOptions};

use crate::support::{read, write};

const BOTH: [Format; 2] = [Format::IpcFile, Format::IpcStream];
const CODECS: [Codec; 3] = [Codec::None, Codec::Lz4, Codec::Zstd];

/// The same rows as `numbers` in the oracle script.
fn numbers(rows: Range<i64>) -> RecordBatch {
    let n: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.clone()));
    let s: ArrayRef = Arc::new(StringArray::from_iter_values(
        rows.map(|n| format!("row {n}")),
    ));
    RecordBatch::try_from_iter_with_nullable([("n", n, true), ("s", s, true)]).unwrap()
}

fn column(array: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("c", Arc::new(array) as ArrayRef, true)]).unwrap()
}

fn ours(format: Format, batches: &[RecordBatch]) -> Bytes {
    compressed(format, Codec::None, batches)
}

fn compressed(format: Format, codec: Codec, batches: &[RecordBatch]) -> Bytes {
    write(
        format,
        &batches[0].schema(),
        batches,
        WriteOptions::new().compression(codec),
    )
    .unwrap()
}

fn batches_of(source: impl Into<Source>) -> Vec<RecordBatch> {
    read(source, ReadOptions::new()).unwrap().1
}

fn arrow_rs_write(format: Format, batches: &[RecordBatch], options: IpcWriteOptions) -> Bytes {
    let schema = batches[0].schema();
    if format == Format::IpcFile {
        let mut writer = FileWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
        batches
            .iter()
            .for_each(|batch| writer.write(batch).unwrap());
        return writer.into_inner().unwrap().into();
    }
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
    batches
        .iter()
        .for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap().into()
}

fn arrow_rs_read(bytes: &[u8]) -> Vec<RecordBatch> {
    if bytes.starts_with(b"ARROW1") {
        return FileReader::try_new(Cursor::new(bytes), None)
            .unwrap()
            .map(Result::unwrap)
            .collect();
    }
    StreamReader::try_new(bytes, None)
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

struct Message {
    kind: MessageHeader,
    is_delta: bool,
    range: Range<usize>,
    /// Where each buffer of a record batch lies in the input.
    buffers: Vec<Range<usize>>,
}

/// The messages of a stream, or of a file that tailrace wrote.
fn messages(bytes: &[u8]) -> Vec<Message> {
    let mut start = if bytes.starts_with(b"ARROW1") { 8 } else { 0 };
    let mut found = Vec::new();
    loop {
        let body =
            start + 8 + u32::from_le_bytes(*bytes[start + 4..].first_chunk().unwrap()) as usize;
        if body == start + 8 {
            return found;
        }
        let message = root_as_message(&bytes[start + 8..body]).unwrap();
        let buffers = message
            .header_as_record_batch()
            .and_then(|batch| batch.buffers());
        let buffers = buffers
            .iter()
            .flatten()
            .map(|buffer| (body + buffer.offset() as usize, buffer.length() as usize));
        let end = body + message.bodyLength() as usize;
        found.push(Message {
            kind: message.header_type(),
            is_delta: message
                .header_as_dictionary_batch()
                .is_some_and(|header| header.isDelta()),
            range: start..end,
            buffers: buffers.map(|(start, len)| start..start + len).collect(),
        });
        start = end;
    }
}

fn patched(bytes: &[u8], at: usize, patch: &[u8]) -> Bytes {
    let mut bytes = bytes.to_vec();
    bytes[at..at + patch.len()].copy_from_slice(patch);
    bytes.into()
}

fn position(bytes: &[u8], part: &[u8]) -> usize {
    bytes
        .windows(part.len())
        .position(|window| window == part)
        .unwrap()
}
