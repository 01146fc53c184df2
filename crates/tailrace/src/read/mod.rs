//! The one read driver: it fetches ahead, decodes in parallel and restores order.

pub(crate) mod file;
mod reader;
mod reorder;
mod scheduler;

pub use file::inspect;
pub use reader::Reader;
