//! What the caller can choose.

mod by_format;
pub mod frontend;
mod read;
mod store;
mod table;
mod write;

pub use read::ReadOptions;
pub(crate) use store::StoreOptions;
pub use write::{IfExists, WriteOptions};
