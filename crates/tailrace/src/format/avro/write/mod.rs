//! Writing. A [`Binder`] compiles each batch to operations, which then run for each row: a column
//! at a time where that is faster.

mod bind;
mod encoder;
mod group_size;
mod interpreter;
mod leaf;
mod op;
mod tile;

pub(super) use bind::Binder;
pub(super) use encoder::encoder;
pub(super) use group_size::GroupSizer;
pub(super) use interpreter::RecordBuffer;
