//! Async, streaming I/O for Apache Arrow: one [`Reader`] (a `Stream`) and one [`Writer`] (a `Sink`)
//! over Parquet, Avro, Arrow IPC, CSV and JSON Lines, on files, pipes, sockets and object stores.
//!
//! By default the pair uses every core, overlaps I/O with computing, stays inside a memory
//! [`Budget`], and publishes a whole file or nothing. It runs under any executor.
//!
//! ```no_run
//! use futures::StreamExt;
//! use tailrace::{ReadOptions, Reader, WriteOptions, Writer};
//!
//! async fn convert() -> tailrace::Result<()> {
//!     let reader = Reader::open("events.avro", ReadOptions::new().columns(["at", "url"])).await?;
//!     let mut writer = Writer::create("events.parquet", reader.schema(), WriteOptions::new())?;
//!     reader.forward(&mut writer).await?;
//!     let summary = writer.finish().await?;
//!     println!("{} rows in {} bytes", summary.rows, summary.bytes);
//!     Ok(())
//! }
//! ```
//!
//! [`blocking`] has the same pair for code that is not async, and [`push`] has the codecs without
//! any I/O or thread. The Arrow crates are re-exported, so their versions always match.
//!
//! # Features
//!
//! | Feature | Default | Gives |
//! | --- | --- | --- |
//! | `parquet`, `avro`, `ipc-file`, `ipc-stream`, `csv`, `jsonl` | yes | that format; `jsonl` also gives `diff` |
//! | `brotli`, `bzip2`, `xz` | yes | that compressor; Snappy, LZ4, zstd and gzip are always there |
//! | `tokio` | no | sources and destinations with tokio's I/O traits, or that need its runtime |
//! | `object-store` | no | any `ObjectStore`, and `s3://`, `gs://`, `az://` and `https://` URLs |
//! | `object-store-base` | no | the same without aws-lc, if you give `object_store` and `reqwest` other cryptography |

// Formats share helpers, so a build without some of them leaves a few unused.
#![cfg_attr(
    not(all(
        feature = "parquet",
        feature = "avro",
        feature = "csv",
        feature = "jsonl",
        feature = "ipc-file",
        feature = "ipc-stream"
    )),
    allow(dead_code, unused_imports, unused_macros)
)]

mod array;
pub mod blocking;
mod codec;
mod commit;
mod compress;
mod dataset;
#[cfg(feature = "jsonl")]
mod diff;
mod error;
pub mod filter;
mod format;
#[doc(hidden)]
pub mod frontend;
mod info;
mod io;
mod kernel;
#[cfg(feature = "avro")]
mod messages;
mod metrics;
mod options;
pub mod push;
mod read;
mod runtime;
mod schema;
mod settings;
mod sort;
mod version;
mod write;

pub use commit::clean::{Leftover, LeftoverKind, clean, leftovers};
pub use commit::prepared::PreparedFile;
pub use compress::{Codec, Compression};
pub use dataset::list::list;
pub use dataset::plan::splits;
pub use dataset::source::Source;
pub use dataset::split::Split;
pub use dataset::table::Scan;
#[cfg(feature = "jsonl")]
pub use diff::{
    ColumnCount, Diff, DiffOptions, RowDifference, SchemaDifference, ValueDifference, diff,
};
pub use error::{Error, ErrorKind, Result};
pub use filter::Filter;
pub use format::{FileInfo, Format};
pub use info::{Bound, ColumnInfo, FileSummary, GroupInfo, Loss, SortedColumn, Summary};
pub use io::destination::Destination;
pub use io::destination::memory::MemoryFile;
pub use io::destination::upload::Upload;
pub use io::source::remote::RangedRead;
pub use metrics::Metrics;
#[cfg(feature = "object-store-base")]
pub use object_store;
pub use options::{IfExists, ReadOptions, WriteOptions};
pub use read::{Dataset, Reader, inspect};
pub use runtime::budget::Budget;
pub use settings::limits::Limit;
pub use settings::size::parse_size;
pub use tailrace_stream::{self as stream, RecordBatchStream, SendableRecordBatchStream};
pub use write::Writer;
pub use {arrow_array, arrow_buffer, arrow_cast, arrow_data, arrow_schema, arrow_select, bytes};

/// What only Avro has: its options, its schemas, and records framed as messages.
#[cfg(feature = "avro")]
pub mod avro {
    pub use crate::format::avro::{
        AvroReadOptions, AvroSchema, AvroWriteOptions, BadMessage, SchemaId,
    };
    pub use crate::messages::{MessageEncoder, MessageReader, MessageStream};
}

/// What only CSV has.
#[cfg(feature = "csv")]
pub mod csv {
    pub use crate::format::csv::{CsvReadOptions, CsvWriteOptions, Formulas};
}

/// What only JSON Lines has.
#[cfg(feature = "jsonl")]
pub mod jsonl {
    pub use crate::format::jsonl::JsonlWriteOptions;
}

/// What only Arrow IPC has.
#[cfg(any(feature = "ipc-file", feature = "ipc-stream"))]
pub mod ipc {
    pub use crate::format::ipc::IpcWriteOptions;
}

/// What only Parquet has.
#[cfg(feature = "parquet")]
pub mod parquet {
    pub use crate::format::parquet::{
        ColumnOptions, Encoding, PageVersion, ParquetReadOptions, ParquetWriteOptions,
        SortingColumn,
    };
}
