//! Inner loops. Each fast path has a plain twin that is tested equal to it.

#[cfg(any(feature = "ipc-file", feature = "ipc-stream"))]
pub(crate) mod append;
#[cfg(any(feature = "avro", feature = "csv", feature = "jsonl"))]
pub(crate) mod append_buffer;
#[cfg(feature = "parquet")]
#[allow(unsafe_code)]
pub(crate) mod append_pieces;
#[allow(unsafe_code)]
pub(crate) mod bitmap;
#[cfg(feature = "parquet")]
#[allow(unsafe_code)]
pub(crate) mod byte_arrays;
pub(crate) mod compact;
pub(crate) mod compare;
pub(crate) mod cpu;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod digits;
#[cfg(feature = "parquet")]
pub(crate) mod extremes;
pub(crate) mod fill;
#[cfg(feature = "parquet")]
#[allow(unsafe_code)]
pub(crate) mod flatten;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod floats;
#[allow(unsafe_code)]
pub(crate) mod gather;
#[allow(unsafe_code)]
pub(crate) mod interleave;
pub(crate) mod intern;
#[cfg(feature = "parquet")]
pub(crate) mod key_set;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod masks;
pub(crate) mod narrow;
#[cfg(feature = "parquet")]
pub(crate) mod pack;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod parse_digits;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod parse_numbers;
#[cfg(any(feature = "csv", feature = "jsonl"))]
pub(crate) mod plain_text;
pub(crate) mod prefetch;
pub(crate) mod radix;
#[cfg(feature = "parquet")]
pub(crate) mod rank;
#[cfg(feature = "parquet")]
pub(crate) mod runs;
pub(crate) mod search;
#[allow(unsafe_code)]
pub(crate) mod select;
#[cfg(feature = "parquet")]
#[allow(unsafe_code)]
pub(crate) mod spread;
pub(crate) mod strings;
pub(crate) mod unpack;
#[cfg_attr(not(feature = "avro"), allow(dead_code, unused_imports, unused_macros))]
pub(crate) mod varint;
pub(crate) mod vector;
