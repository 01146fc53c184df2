//! Arrow's C stream interfaces, for exchanging streams with other languages without a copy.
//!
//! | Interface | Give a stream | Take a stream |
//! | --- | --- | --- |
//! | `ArrowArrayStream` (blocking) | [`export`] | [`import`] |
//! | `ArrowAsyncDeviceStreamHandler` | [`export_async`] | [`import_async`] |
//!
//! Only CPU memory is supported.
//!
//! ```
//! use std::sync::Arc;
//!
//! use futures::TryStreamExt;
//! use tailrace_stream::arrow_array::{ArrayRef, Int32Array, RecordBatch};
//! use tailrace_stream::{ffi, from_batches};
//!
//! let ids: ArrayRef = Arc::new(Int32Array::from(vec![1, 2, 3]));
//! let batch = RecordBatch::try_from_iter([("id", ids)])?;
//!
//! // Either half is usually in another language, and the handler crosses as a pointer.
//! let (handler, opening) = ffi::import_async(4);
//! let produce = ffi::export_async(from_batches(batch.schema(), [batch.clone()]), handler);
//! let consume = async { opening.await?.try_collect::<Vec<_>>().await };
//!
//! let ((), received) = futures::executor::block_on(futures::future::join(produce, consume));
//! assert_eq!(received?, [batch]);
//! # Ok::<(), tailrace_stream::arrow_schema::ArrowError>(())
//! ```
#![allow(unsafe_code)]

mod abi;
mod batch;
mod blocking;
mod consumer;
mod handler;
mod producer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use arrow_array::ffi_stream::FFI_ArrowArrayStream;

pub use blocking::{export, import};
pub use consumer::{Imported, Opening, import_async};
pub use handler::AsyncHandler;
pub use producer::export_async;

/// A panic must not cross into C, so a poisoned lock is used as it is.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
