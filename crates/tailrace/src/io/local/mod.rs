//! The local file system. Its calls block.

mod early_sync;
pub(crate) mod file;
pub(crate) mod follow;
pub(crate) mod input_file;
pub(crate) mod partition;
pub(crate) mod path;
pub(crate) mod spill;
pub(crate) mod sys;
pub(crate) mod temp_file;
