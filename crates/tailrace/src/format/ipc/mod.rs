//! Arrow IPC: the streaming format, and the file format that wraps a stream and adds a footer.
//!
//! Comments cite sections of the [Columnar Format] specification, and tables of its `Schema.fbs`
//! and `Message.fbs`.
//!
//! [Columnar Format]: https://arrow.apache.org/docs/format/Columnar.html

// The two formats share nearly all their code.
#![cfg_attr(
    not(all(feature = "ipc-file", feature = "ipc-stream")),
    allow(dead_code)
)]

mod batch_layout;
mod compact;
mod dictionary;
mod flatten;
mod message;
mod options;
mod parallel;
mod read;
mod schema;
mod types;
mod verify;
mod write;

use super::{Format, FormatCodec, Splitting};
use crate::schema::table_metadata::without_order;
pub use options::IpcWriteOptions;
use read::{DecodeMode, FileDecoder, StreamDecoder};
use write::IpcEncoder;

/// A file starts and ends with this (Columnar Format, "IPC File Format").
const MAGIC: &[u8; 6] = b"ARROW1";
/// The continuation indicator, which has started each message since Arrow 0.15 (Columnar Format,
/// "Encapsulated message format").
const CONTINUATION: [u8; 4] = [0xff; 4];
/// In place of the uncompressed length, this marks a buffer of a compressed batch as not compressed
/// (`Message.fbs`, `BodyCompressionMethod`).
const NOT_COMPRESSED: i64 = -1;

/// In a schema's metadata, this marks the pairs that belong in a file's footer.
const FOOTER_PREFIX: &str = "ipc.footer:";

pub(crate) static FILE: FormatCodec = FormatCodec {
    sequential: false,
    has_ending: true,
    takes_footer: false,
    splitting: Splitting::AtGroups,
    group_nouns: ("batch", "batches"),
    tail: |size, _| Some(FileDecoder::likely_tail(size)),
    is_for_one_file: |_| false,
    decoder: |options| Ok(Box::new(FileDecoder::new(options, DecodeMode::Batches))),
    inspector: |options| Ok(Box::new(FileDecoder::new(options, DecodeMode::Inspect))),
    stored_schema: |schema, _| without_order(schema),
    encoder: |schema, options| Ok(Box::new(IpcEncoder::new(Format::IpcFile, schema, options)?)),
    read_settings: &[],
    write_settings: options::FILE_SETTINGS,
};

pub(crate) static STREAM: FormatCodec = FormatCodec {
    sequential: true,
    has_ending: true,
    takes_footer: false,
    splitting: Splitting::Never,
    group_nouns: ("batch", "batches"),
    tail: |_, _| None,
    is_for_one_file: |_| false,
    decoder: |options| Ok(Box::new(StreamDecoder::new(options, DecodeMode::Batches)?)),
    inspector: |options| Ok(Box::new(StreamDecoder::new(options, DecodeMode::Inspect)?)),
    stored_schema: |schema, _| without_order(schema),
    encoder: |schema, options| {
        Ok(Box::new(IpcEncoder::new(
            Format::IpcStream,
            schema,
            options,
        )?))
    },
    read_settings: &[],
    write_settings: options::STREAM_SETTINGS,
};
