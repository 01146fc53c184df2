//! Each format against other implementations.

#[cfg(feature = "avro")]
pub mod avro;
#[cfg(all(feature = "ipc-file", feature = "ipc-stream"))]
mod ipc;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(all(feature = "csv", feature = "jsonl"))]
mod text;
#[cfg(all(feature = "csv", feature = "jsonl"))]
mod text_writing;
