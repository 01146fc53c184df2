//! The read driver: it fetches ahead, decodes in parallel and restores order.

mod inspect;
mod reader;
mod reorder;
mod scheduler;

pub use inspect::{checked_schema, inspect, inspect_each};
pub use reader::Reader;
