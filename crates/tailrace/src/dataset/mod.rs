//! Many files as one table: listing, Hive partitioning, splits, and directories of output.

pub(crate) mod glob;
pub(crate) mod hive;
pub(crate) mod list;
pub(crate) mod open;
pub(crate) mod output;
pub(crate) mod prefetch;
pub(crate) mod split;
