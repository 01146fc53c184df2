//! `ArrowArrayStream`, both ways.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;

use super::batch::CheckedBatch;
use crate::{FromReader, RecordBatchStream, from_reader, into_reader};

/// Gives a stream to a consumer of `ArrowArrayStream`, whose `get_next` polls it and blocks.
///
/// A panic in the stream, or a batch that does not have the stream's types, reaches the consumer as
/// an error. After an error every later call fails.
pub fn export(stream: impl RecordBatchStream + Send + 'static) -> FFI_ArrowArrayStream {
    let mut reader = into_reader(stream);
    let schema = reader.schema();
    let mut failure = None;
    let batches = std::iter::from_fn(move || {
        if let Some(message) = failure.clone() {
            return Some(Err(ArrowError::CDataInterface(message)));
        }
        let item = catch_unwind(AssertUnwindSafe(|| reader.next()))
            .unwrap_or_else(|_| {
                Some(Err(ArrowError::CDataInterface(
                    "the stream panicked".into(),
                )))
            })?
            .and_then(|batch| CheckedBatch::new(batch, &reader.schema()))
            .map(CheckedBatch::into_inner);
        Some(item.map_err(|error| {
            // Arrow aborts on a message that is not a C string.
            let message = error.to_string();
            let escaped = failure.insert(message.replace('\0', "\\0"));
            if *escaped == message {
                error
            } else {
                ArrowError::CDataInterface(escaped.clone())
            }
        }))
    });
    FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// Takes an `ArrowArrayStream`. The schema is fetched here, on the calling thread; batches are
/// fetched on another, as [`from_reader`] describes.
pub fn import(stream: FFI_ArrowArrayStream) -> Result<FromReader, ArrowError> {
    RecordBatchStreamReader::try_new(stream).map(from_reader)
}
