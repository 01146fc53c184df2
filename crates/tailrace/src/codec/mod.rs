//! The contract between a format and the drivers. No futures, files or threads in here.

pub(crate) mod decoder;
pub(crate) mod encoder;
#[cfg(any(feature = "avro", feature = "csv", feature = "jsonl"))]
pub(crate) mod group_fill;
pub(crate) mod input;
#[cfg(any(feature = "avro", feature = "parquet"))]
pub(crate) mod last_parsed;
pub(crate) mod pushdown;
pub(crate) mod request;
pub(crate) mod row_limit;
pub(crate) mod spool;
pub(crate) mod storage;
pub(crate) mod workers;
