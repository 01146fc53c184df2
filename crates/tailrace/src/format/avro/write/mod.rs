//! Writing. A [`Binder`] compiles each batch to operations, which then run once for each row.

mod bind;
mod encoder;
mod group_size;
mod interpreter;
mod leaf;
mod op;

pub(super) use bind::Binder;
pub(super) use encoder::encoder;
pub(super) use group_size::GroupSizer;
pub(super) use interpreter::RecordBuffer;
