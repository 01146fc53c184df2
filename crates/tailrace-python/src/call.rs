//! One operation, which Python either blocks on or drives from an event loop.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tailrace::frontend::lock;
use tailrace::{Error, ErrorKind};

use crate::error::raise;
use crate::wait;

/// A result that has yet to become a Python object, since that needs the GIL.
type Outcome = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// An operation that starts when it is first waited for or polled.
#[pyclass(generic, module = "tailrace._native")]
pub(crate) struct Call {
    /// The mutex only makes the class `Sync`.
    future: Mutex<Option<BoxFuture<'static, tailrace::Result<Outcome>>>>,
    wake_pipe: Option<Arc<WakePipe>>,
}

/// A pipe that is readable once the future is worth polling again.
struct WakePipe {
    reader: PipeReader,
    writer: PipeWriter,
    is_readable: AtomicBool,
}

/// Weak, so that a waker left behind in an idle reader or writer holds no descriptors.
struct PipeWaker(Weak<WakePipe>);

impl Wake for PipeWaker {
    fn wake(self: Arc<Self>) {
        if let Some(wake_pipe) = self.0.upgrade()
            && !wake_pipe.is_readable.swap(true, Ordering::SeqCst)
        {
            // The pipe is open and empty, so this cannot fail or block.
            let _ = (&wake_pipe.writer).write_all(&[0]);
        }
    }
}

impl Call {
    pub(crate) fn new<T>(future: impl Future<Output = tailrace::Result<T>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        Self::converting(future, |py, value| value.into_py_any(py))
    }

    pub(crate) fn converting<T: Send + 'static>(
        future: impl Future<Output = tailrace::Result<T>> + Send + 'static,
        convert: fn(Python<'_>, T) -> PyResult<Py<PyAny>>,
    ) -> Self {
        let future =
            future.map_ok(move |value| -> Outcome { Box::new(move |py| convert(py, value)) });
        Self {
            future: Mutex::new(Some(future.boxed())),
            wake_pipe: None,
        }
    }

    fn step(&self, cx: &mut Context<'_>) -> Poll<tailrace::Result<Outcome>> {
        let mut slot = lock(&self.future);
        let Some(future) = slot.as_mut() else {
            return Poll::Ready(Err(Error::new(ErrorKind::Usage, "the call is over")));
        };
        let outcome = std::task::ready!(future.poll_unpin(cx));
        *slot = None;
        Poll::Ready(outcome)
    }

    fn drained_pipe(&mut self) -> io::Result<&Arc<WakePipe>> {
        let wake_pipe = match self.wake_pipe.take() {
            Some(wake_pipe) => wake_pipe,
            None => {
                let (reader, writer) = io::pipe()?;
                Arc::new(WakePipe {
                    reader,
                    writer,
                    is_readable: AtomicBool::new(false),
                })
            }
        };
        if wake_pipe.is_readable.load(Ordering::SeqCst) {
            (&wake_pipe.reader).read_exact(&mut [0])?;
            wake_pipe.is_readable.store(false, Ordering::SeqCst);
        }
        Ok(self.wake_pipe.insert(wake_pipe))
    }
}

#[pymethods]
impl Call {
    /// Blocks until the result is there. A signal handler that raises cancels the call.
    fn wait(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let outcome = wait::until_ready(py, |cx| self.step(cx)).inspect_err(|_| self.cancel(py))?;
        outcome.map_err(raise)?(py)
    }

    /// Gives `(None, result)`, or `(descriptor, None)` to be polled again once that is readable.
    fn poll(&mut self, py: Python<'_>) -> PyResult<(Option<RawFd>, Option<Py<PyAny>>)> {
        let wake_pipe = self.drained_pipe()?;
        let descriptor = wake_pipe.reader.as_raw_fd();
        let waker = Waker::from(Arc::new(PipeWaker(Arc::downgrade(wake_pipe))));
        Ok(
            match py.detach(|| self.step(&mut Context::from_waker(&waker))) {
                Poll::Ready(outcome) => (None, Some(outcome.map_err(raise)?(py)?)),
                Poll::Pending => (Some(descriptor), None),
            },
        )
    }

    /// Drops the operation now, rather than when a traceback lets go of it.
    fn cancel(&mut self, py: Python<'_>) {
        py.detach(|| drop(lock(&self.future).take()));
        self.wake_pipe = None;
    }
}
