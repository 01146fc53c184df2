mod concurrent;
pub mod history;
mod partitioning;
mod partitions;
mod prepared;
mod rolling;
mod small_files;
