use std::fmt;
use std::iter::FusedIterator;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use crate::RecordBatchStream;

/// Turns a stream into a blocking reader, which polls it on the calling thread.
///
/// Do not call the reader from async code. A stream that needs a runtime's timers or sockets needs
/// that runtime to be running on another thread.
///
/// ```
/// use std::sync::Arc;
///
/// use tailrace_stream::arrow_array::{ArrayRef, Int32Array, RecordBatch};
/// use tailrace_stream::{from_batches, into_reader};
///
/// let ids: ArrayRef = Arc::new(Int32Array::from(vec![1, 2, 3]));
/// let batch = RecordBatch::try_from_iter([("id", ids)])?;
/// for batch in into_reader(from_batches(batch.schema(), [batch])) {
///     assert_eq!(batch?.num_rows(), 3);
/// }
/// # Ok::<(), tailrace_stream::arrow_schema::ArrowError>(())
/// ```
pub fn into_reader<S: RecordBatchStream>(stream: S) -> IntoReader<S> {
    IntoReader {
        schema: stream.schema(),
        stream: Some(Box::pin(stream)),
    }
}

/// The reader that [`into_reader`] returns.
pub struct IntoReader<S> {
    schema: SchemaRef,
    /// `None` after the end, since a stream that has ended may not be polled again.
    stream: Option<Pin<Box<S>>>,
}

impl<S: RecordBatchStream> Iterator for IntoReader<S> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let stream = self.stream.as_mut()?;
        let (parker, unparker) = parking::pair();
        let waker = Waker::from(unparker);
        let item = loop {
            match stream.as_mut().poll_next(&mut Context::from_waker(&waker)) {
                Poll::Ready(item) => break item,
                Poll::Pending => parker.park(),
            }
        };
        if item.is_none() {
            self.stream = None;
        }
        item
    }
}

impl<S: RecordBatchStream> FusedIterator for IntoReader<S> {}

impl<S: RecordBatchStream> RecordBatchReader for IntoReader<S> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl<S> fmt::Debug for IntoReader<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoReader")
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
