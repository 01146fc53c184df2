//! One operation, which Python either blocks on or drives from an event loop.

use std::sync::Mutex;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tailrace::frontend::lock;
use tailrace::{Error, ErrorKind};

use crate::error::raise;
use crate::wait;
use crate::wakes::Wakes;

/// A result that has yet to become a Python object, since that needs the GIL.
type Outcome = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// An operation that starts when it is first waited for or polled.
#[pyclass(generic, module = "tailrace._native")]
pub(crate) struct Call {
    /// The mutex only makes the class `Sync`.
    future: Mutex<Option<BoxFuture<'static, tailrace::Result<Outcome>>>>,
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
}

#[pymethods]
impl Call {
    /// Blocks until the result is there. A signal handler that raises cancels the call.
    fn wait(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let outcome = wait::until_ready(py, |cx| self.step(cx)).inspect_err(|_| self.cancel(py))?;
        outcome.map_err(raise)?(py)
    }

    /// Gives `(True, result)`, or `(False, None)` to be polled again once `wakes` gives `number`.
    fn poll(
        &mut self,
        py: Python<'_>,
        wakes: &Wakes,
        number: u64,
    ) -> PyResult<(bool, Option<Py<PyAny>>)> {
        let waker = wakes.waker(number);
        Ok(
            match py.detach(|| self.step(&mut Context::from_waker(&waker))) {
                Poll::Ready(outcome) => (true, Some(outcome.map_err(raise)?(py)?)),
                Poll::Pending => (false, None),
            },
        )
    }

    /// Drops the operation now, rather than when a traceback lets go of it.
    fn cancel(&mut self, py: Python<'_>) {
        py.detach(|| drop(lock(&self.future).take()));
    }
}
