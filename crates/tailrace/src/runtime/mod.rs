//! The threads behind readers and writers, which make them independent of the caller's executor.

pub(crate) mod budget;
mod cpu_pool;
mod fork;
mod io_pool;
mod spin;

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use futures::FutureExt;

use crate::error::{Error, Result};
pub(crate) use cpu_pool::{Pool, Priority};
pub(crate) use fork::{PerProcess, ProcessBound};
pub(crate) use io_pool::{sleep, spawn};

/// Work in the background. Dropping it cancels the work.
pub(crate) type Task<T> = async_task::Task<Result<T>>;

/// Schemas nest, and codecs recurse along them.
const STACK_BYTES: usize = 16 << 20;

/// Turns a panic in `future` into an error.
pub(crate) async fn catching<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = AssertUnwindSafe(future).catch_unwind().await;
    outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// Readies `future` for one of our threads. The caller's sources and destinations may need the
/// tokio runtime in which they were made, so it comes along.
fn prepare<T>(future: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    #[cfg(feature = "tokio")]
    let future = {
        let runtime = tokio::runtime::Handle::try_current().ok();
        let mut future = Box::pin(future);
        poll_fn(move |cx| {
            let _entered = runtime.as_ref().map(tokio::runtime::Handle::enter);
            future.as_mut().poll(cx)
        })
    };
    catching(future)
}

/// Lets more urgent tasks run first.
pub(crate) async fn yield_now() {
    let mut yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Unlike the `futures` crate's, this may be called from inside another executor.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark {
        thread: Thread,
        is_woken: AtomicBool,
    }

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.is_woken.store(true, Ordering::Release);
            self.thread.unpark();
        }
    }

    let unpark = Arc::new(Unpark {
        thread: thread::current(),
        is_woken: AtomicBool::new(false),
    });
    let waker = Waker::from(Arc::clone(&unpark));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => {
                let wait = spin::Wait::start();
                wait.linger(|| unpark.is_woken.load(Ordering::Relaxed));
                while !unpark.is_woken.swap(false, Ordering::Acquire) {
                    thread::park();
                }
            }
        }
    }
}

/// Locks `mutex`. No lock in this crate guards state that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
