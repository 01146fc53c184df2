//! Runs requests on tokio, for callers that may have none.

use std::num::NonZero;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll, ready};
use std::thread::available_parallelism;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

use crate::error::{Error, Result, error};
use crate::runtime::{PerProcess, traced};

/// These threads hash and encrypt. More of them than this outrun any network.
const MAX_THREADS: usize = 16;

static OWN: PerProcess<OnceLock<Result<Runtime>>> = PerProcess::new();

/// The user's runtime, or else the process's own.
pub(crate) fn handle(given: Option<&Handle>) -> Result<Handle> {
    if let Some(given) = given {
        return Ok(given.clone());
    }
    let own = OWN.get().get_or_init(|| {
        let threads = available_parallelism().map_or(1, NonZero::get);
        Ok(Builder::new_multi_thread()
            .worker_threads(threads.min(MAX_THREADS))
            .thread_name("tailrace-store")
            .enable_all()
            .build()?)
    });
    Ok(own.as_ref().map_err(Error::clone)?.handle().clone())
}

/// A request under way. Dropping it cancels the request.
pub(crate) struct Running<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Running<T> {
    pub(crate) fn start(
        runtime: &Handle,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Self {
        Self(runtime.spawn(traced(request)))
    }

    /// Asks the request to stop. Awaiting it then says when it has.
    pub(crate) fn cancel(&self) {
        self.0.abort();
    }
}

impl<T> Future for Running<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let joined = ready!(Pin::new(&mut self.0).poll(cx));
        Poll::Ready(joined.unwrap_or_else(|failure| {
            Err(match failure.try_into_panic() {
                Ok(panic) => Error::from_panic(&*panic),
                Err(_) => error!(Io, "the tokio runtime for the store has shut down"),
            })
        }))
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
