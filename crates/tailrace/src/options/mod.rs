//! What the caller can choose.
//!
//! A new option is a builder method in `read.rs` or `write.rs` and an entry in `table.rs`, from which
//! the command line, Python and Spark learn of it.

mod by_format;
pub(crate) mod common;
mod keys;
mod read;
pub(crate) mod spec;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod write;

pub use read::ReadOptions;
pub(crate) use store::StoreOptions;
pub use write::{IfExists, WriteOptions};
