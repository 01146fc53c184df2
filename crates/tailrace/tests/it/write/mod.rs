mod concurrent;
pub mod history;
mod letter_case;
mod partitioning;
mod partitions;
mod prepared;
pub mod rolling;
mod small_files;
