//! What a task on either pool inherits from the code that spawns it, and how its panic gets back.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use futures::future::Either;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use tracing::{Instrument, dispatcher};

use crate::error::{Error, Result};

/// Work in the background. Dropping it cancels the work.
pub(crate) type Task<T> = async_task::Task<Result<T>>;

/// Turns a panic in `future` into an error.
pub(crate) async fn catching<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(future).catch_unwind().await;
    outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// Keeps the caller's `tracing` span and subscriber around `future`, whichever thread polls it.
pub(crate) fn traced<F: Future>(future: F) -> impl Future<Output = F::Output> {
    // Setting a subscriber writes to a global counter at each poll, so it is skipped if there is none.
    if dispatcher::get_default(|subscriber| subscriber.is::<NoSubscriber>()) {
        Either::Left(future)
    } else {
        Either::Right(future.in_current_span().with_current_subscriber())
    }
}

/// Wraps the future of a new task. It runs inside the caller's tokio runtime, if there is one,
/// because the user's sources and destinations may need it.
pub(super) fn in_callers_context<T>(
    future: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    #[cfg(feature = "tokio")]
    let future = {
        let runtime = tokio::runtime::Handle::try_current().ok();
        let mut future = Box::pin(future);
        std::future::poll_fn(move |cx| {
            let _entered = runtime.as_ref().map(tokio::runtime::Handle::enter);
            future.as_mut().poll(cx)
        })
    };
    catching(traced(future))
}
