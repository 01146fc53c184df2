//! Compressors, one file for each.

#[cfg(feature = "brotli")]
mod brotli;
#[cfg(feature = "bzip2")]
mod bzip2;
mod codec;
mod deflate;
pub(crate) mod lz;
mod lz4;
mod lz4_frame;
mod method;
mod size;
mod snappy;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod streaming;
#[cfg(test)]
mod tests;
#[cfg(feature = "xz")]
mod xz;
mod zstd;

pub use codec::{Codec, Compression};
#[cfg(any(feature = "ipc-file", feature = "ipc-stream"))]
pub(crate) use lz4_frame::stored_blocks as lz4_stored_blocks;
pub(crate) use method::Method;
#[cfg(feature = "avro")]
pub(crate) use snappy::stated_len as snappy_len;
