//! What the caller can choose.
//!
//! A new option is a builder method in `read.rs` or `write.rs` and an entry in `table.rs`, from which
//! the command line, Python and Spark learn of it.

mod by_format;
pub(crate) mod common;
mod input;
mod keys;
mod output_name;
mod read;
pub(crate) mod spec;
mod spill;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use input::{InputDirectory, InputFiles, Inputs};
pub use read::ReadOptions;
pub(crate) use spill::SpillPlace;
pub(crate) use store::StoreOptions;
pub use write::{IfExists, WriteOptions};
