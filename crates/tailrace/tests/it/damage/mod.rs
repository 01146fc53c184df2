//! Cut and altered files of every format, read by the real reader under a cap on memory and time.
//!
//! `TAILRACE_DAMAGE_CASES` raises the number of cases for each format, and `TAILRACE_DAMAGE_SEED`
//! picks others. A case that fails is kept as a file, which the failure names.

#![cfg(all(
    feature = "parquet",
    feature = "avro",
    feature = "ipc-file",
    feature = "ipc-stream"
))]

mod alter;
mod capped;
mod checksums;
mod originals;
mod sweep;
