//! The formats: bytes and batches in, bytes and batches out. No futures, files or threads in here.
//!
//! This file is the registry. Drivers, messages, help and front ends learn of a format from its entry.

#[cfg(feature = "avro")]
pub(crate) mod avro;
#[cfg(feature = "csv")]
pub(crate) mod csv;
#[cfg(any(feature = "ipc-file", feature = "ipc-stream"))]
pub(crate) mod ipc;
#[cfg(feature = "jsonl")]
pub(crate) mod jsonl;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;

mod file_info;
mod registry;
pub(crate) mod sniff;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod text;

pub use file_info::FileInfo;
pub(crate) use registry::{
    AMBIGUOUS_EXTENSIONS, COMPRESSED_EXTENSIONS, FormatCodec, Splitting, codecs, extensions,
    has_ambiguous_extension,
};
use registry::{Entry, formats};

formats! {
    /// Apache Parquet: `parquet`; `.parquet` or `.pq`.
    Parquet {
        name: "parquet",
        title: "Parquet",
        extensions: ["parquet", "pq"],
        magic: Some(b"PAR1"),
        // An encrypted footer, which the decoder refuses by name.
        other_magic: [b'P', b'A', b'R', b'E', ..],
        codec: parquet::CODEC,
    }
    /// An Avro object container file: `avro`; `.avro`.
    Avro {
        name: "avro",
        title: "Avro",
        extensions: ["avro"],
        magic: Some(b"Obj\x01"),
        // Other versions, which the decoder refuses by name.
        other_magic: [b'O', b'b', b'j', 0..=8, ..],
        codec: avro::CODEC,
    }
    /// The Arrow IPC file format, or Feather 2: `ipc-file`; `.arrow`, `.feather` or `.ipc`.
    IpcFile {
        name: "ipc-file",
        title: "Arrow IPC",
        extensions: ["arrow", "feather", "ipc"],
        magic: Some(b"ARROW1"),
        codec: ipc::FILE,
    }
    /// The Arrow IPC stream format: `ipc-stream`; `.arrows`.
    IpcStream {
        name: "ipc-stream",
        title: "Arrow IPC",
        extensions: ["arrows"],
        magic: Some(b"\xff\xff\xff\xff"),
        // Before Arrow 0.15: the schema message's length, then the small offset of its root table.
        other_magic: [length, _, _, 0..=1, root @ 4..=64, 0, 0, 0, ..] if (length | root) % 4 == 0,
        codec: ipc::STREAM,
    }
    /// Comma-separated values, or values with another separator: `csv`; `.csv`, `.tsv` or `.txt`.
    Csv {
        name: "csv",
        title: "CSV",
        extensions: ["csv", "tsv", "txt"],
        magic: None,
        codec: csv::CODEC,
    }
    /// JSON Lines, or one JSON array of objects: `jsonl`; `.jsonl`, `.ndjson` or `.json`.
    Jsonl {
        name: "jsonl",
        title: "JSON Lines",
        extensions: ["jsonl", "ndjson", "json"],
        magic: None,
        codec: jsonl::CODEC,
    }
}
