//! Many files as one table: listing, Hive partitioning, splits, and directories of output.
//!
//! Reading takes three steps. [`list`] turns a [`source`] into files, [`open`] settles their
//! schema, and [`scan`] hands each file's [`decoder`] to the read driver.

pub(crate) mod decoder;
mod directory;
pub(crate) mod file;
mod file_filter;
mod filter_columns;
mod glob;
pub(crate) mod hive;
mod inputs;
mod jobs;
pub(crate) mod list;
mod look_ahead;
mod merge;
pub(crate) mod open;
pub(crate) mod open_file;
mod parse_types;
pub(crate) mod plan;
pub(crate) mod prefetch;
mod prune;
mod pruned_listing;
pub(crate) mod rolling;
pub(crate) mod scan;
pub(crate) mod shared;
pub(crate) mod source;
mod spellings;
pub(crate) mod split;
mod stray;
pub(crate) mod table;
mod table_schema;
pub(crate) mod window;
