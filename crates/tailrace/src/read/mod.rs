//! The read driver: it fetches ahead, decodes in parallel and restores order.

mod dataset;
mod inspect;
mod reader;
mod reorder;
mod running;
mod scheduler;
mod small;
mod sorting;
mod top;

pub use dataset::Dataset;
pub use inspect::{checked_schema, inspect, inspect_each};
pub use reader::{FileCount, Reader};
