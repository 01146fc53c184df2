//! Reading. A [`ColumnTree`] numbers the columns to fill, a [`Program`] says how the records of one
//! writer schema fill them, and a [`BatchBuilder`] runs programs and makes batches.

mod arrays;
mod blocks;
mod builder;
mod column;
mod column_tree;
mod decoder;
mod header;
mod interpreter;
mod program;
mod resolve;
mod skip;
mod strings;
mod unit;

pub(super) use builder::{BatchBuilder, BatchSize, check_used_up};
pub(super) use column_tree::ColumnTree;
pub(super) use decoder::{decoder, inspector, max_batch_size};
pub(super) use program::Program;
