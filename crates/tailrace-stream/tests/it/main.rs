//! Tests of the trait, its adapters and the C interfaces.
#![allow(clippy::unwrap_used)]

mod adapters;
#[cfg(feature = "ffi")]
mod ffi;
#[cfg(feature = "ffi")]
mod unions;

use std::sync::Arc;

use tailrace_stream::arrow_array::{ArrayRef, Int32Array, RecordBatch};
use tailrace_stream::arrow_schema::SchemaRef;

fn batch(id: i32) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int32Array::from(vec![id]));
    RecordBatch::try_from_iter([("id", ids)]).unwrap()
}

fn schema() -> SchemaRef {
    batch(0).schema()
}
