//! Sources and destinations whose I/O a Python thread or task does on request.

use std::io::{self, IoSlice};
use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::channel::{mpsc, oneshot};
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{AsyncRead, AsyncWrite, FutureExt, StreamExt};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use tailrace::frontend::lock;
use tailrace::{Destination, Error, ErrorKind, RangedRead, Result, Source};

use crate::call::Call;
use crate::error::{carry, usage};

/// The most that one request copies.
const MAX_BYTES: usize = 4 << 20;

/// A read (`offset`, `size`), a write (`data`), or with neither a flush.
#[pyclass(frozen, module = "tailrace._native")]
struct Request {
    #[pyo3(get)]
    offset: u64,
    #[pyo3(get)]
    size: u64,
    data: Vec<u8>,
    reply: Mutex<Option<oneshot::Sender<Result<Bytes>>>>,
}

impl Request {
    fn reply(&self, outcome: Result<Bytes>) {
        if let Some(reply) = lock(&self.reply).take() {
            // Whoever asked may have been dropped since.
            let _ = reply.send(outcome);
        }
    }
}

#[pymethods]
impl Request {
    #[getter]
    fn data<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.data)
    }

    fn answer(&self, data: PyBackedBytes) {
        self.reply(match data.len() as u64 <= self.size {
            true => Ok(Bytes::from_owner(data)),
            false => Err(Error::new(
                ErrorKind::Io,
                "the file object gave more bytes than were asked for",
            )),
        });
    }

    fn fail(&self, exception: Bound<'_, PyAny>) {
        self.reply(Err(carry(exception)));
    }
}

/// The Python end. Its requests end when the reader or writer lets go of the other end.
#[pyclass(frozen, module = "tailrace._native")]
pub(crate) struct FileBridge {
    name: String,
    size: Option<u64>,
    sender: Mutex<Option<mpsc::UnboundedSender<Request>>>,
    requests: Arc<futures::lock::Mutex<mpsc::UnboundedReceiver<Request>>>,
}

#[pymethods]
impl FileBridge {
    /// A source with a `size` is read by ranges, and one without from front to back.
    #[new]
    #[pyo3(signature = (name, size=None))]
    fn new(name: String, size: Option<u64>) -> Self {
        let (sender, requests) = mpsc::unbounded();
        Self {
            name,
            size,
            sender: Mutex::new(Some(sender)),
            requests: Arc::new(requests.into()),
        }
    }

    fn next(&self) -> Call {
        let requests = Arc::clone(&self.requests);
        Call::new(async move { Ok(requests.lock().await.next().await) })
    }

    /// Ends the requests if no reader or writer took the other end.
    fn release(&self) {
        lock(&self.sender).take();
    }
}

impl FileBridge {
    fn request_sender(&self) -> PyResult<RequestSender> {
        let sender = lock(&self.sender).take();
        sender
            .map(RequestSender)
            .ok_or_else(|| usage("the file object is already in use"))
    }

    pub(crate) fn source(&self) -> PyResult<Source> {
        let source = match self.size {
            Some(size) => Source::ranged(Ranged(self.request_sender()?, size)),
            None => Source::reader(Sequential::new(self.request_sender()?)),
        };
        Ok(source.named(&self.name))
    }

    pub(crate) fn destination(&self) -> PyResult<Destination> {
        Ok(Destination::writer(Sequential::new(self.request_sender()?)).named(&self.name))
    }
}

/// The library's end.
struct RequestSender(mpsc::UnboundedSender<Request>);

impl RequestSender {
    fn ask(&self, range: Range<u64>, data: Vec<u8>) -> BoxFuture<'static, Result<Bytes>> {
        let (reply, answer) = oneshot::channel();
        let (offset, size) = (range.start, range.end - range.start);
        // A request that nobody takes is dropped, which the answer reports.
        let _ = self.0.unbounded_send(Request {
            offset,
            size,
            data,
            reply: Mutex::new(Some(reply)),
        });
        let gone = |_| {
            Err(Error::new(
                ErrorKind::Io,
                "the task that served the stream has stopped",
            ))
        };
        answer
            .map(move |answer| answer.unwrap_or_else(gone))
            .boxed()
    }
}

struct Ranged(RequestSender, u64);

impl RangedRead for Ranged {
    fn size(&self) -> BoxFuture<'_, Result<u64>> {
        std::future::ready(Ok(self.1)).boxed()
    }

    fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        self.0.ask(range, Vec::new()).into_stream().boxed()
    }
}

struct Sequential {
    request_sender: RequestSender,
    answer: Option<BoxFuture<'static, Result<Bytes>>>,
    /// How much the write under way took.
    taken: usize,
    unread: Bytes,
}

impl Sequential {
    fn new(request_sender: RequestSender) -> Self {
        Self {
            request_sender,
            answer: None,
            taken: 0,
            unread: Bytes::new(),
        }
    }

    /// Waits for the request under way, or else for a new one.
    fn poll_answer(
        &mut self,
        cx: &mut Context<'_>,
        size: usize,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<Bytes>> {
        let answer = self.answer.get_or_insert_with(|| {
            let mut joined = Vec::new();
            for slice in data {
                joined.extend_from_slice(&slice[..slice.len().min(MAX_BYTES - joined.len())]);
            }
            self.taken = joined.len();
            self.request_sender.ask(0..size as u64, joined)
        });
        let outcome = ready!(answer.poll_unpin(cx));
        self.answer = None;
        Poll::Ready(outcome.map_err(io::Error::other))
    }
}

impl AsyncRead for Sequential {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.unread.is_empty() && !buffer.is_empty() {
            self.unread = ready!(self.poll_answer(cx, buffer.len().min(MAX_BYTES), &[]))?;
        }
        let count = buffer.len().min(self.unread.len());
        buffer[..count].copy_from_slice(&self.unread.split_to(count));
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Sequential {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(data)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_answer(cx, 0, data).map_ok(|_| self.taken)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_answer(cx, 0, &[]).map_ok(drop)
    }

    /// The file object is its owner's to close.
    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
