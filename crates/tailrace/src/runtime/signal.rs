//! Waiting for a condition on shared state.

use std::future::poll_fn;
use std::task::{Context, Poll};

use event_listener::{Event, EventListener, Listener};
use futures::FutureExt;

use super::io_pool::postponing_inline_tasks;

/// A condition variable for tasks. Whoever changes the state calls [`notify_all`](Self::notify_all)
/// after releasing the state's lock.
#[derive(Default)]
pub(crate) struct Signal(Event);

/// Keeps one wait alive from one poll to the next.
#[derive(Default)]
pub(super) struct Subscription(Option<EventListener>);

impl Signal {
    pub(crate) fn notify_all(&self) {
        // An `Event` calls wakers under its lock, which a task that ran inline would take again.
        postponing_inline_tasks(|| {
            self.0.notify(usize::MAX);
        });
    }

    /// Waits until `check` gives a value.
    pub(crate) async fn wait_for<T>(&self, mut check: impl FnMut() -> Option<T>) -> T {
        let mut subscription = Subscription::default();
        poll_fn(|cx| self.poll_for(cx, &mut subscription, &mut check)).await
    }

    pub(super) fn poll_for<T>(
        &self,
        cx: &mut Context<'_>,
        subscription: &mut Subscription,
        check: impl FnOnce() -> Option<T>,
    ) -> Poll<T> {
        // Listening comes first, so that no change after the check goes unnoticed.
        let listener = subscription.0.get_or_insert_with(|| self.0.listen());
        while listener.poll_unpin(cx).is_ready() {
            *listener = self.0.listen();
        }
        check().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // A plain drop would pass an unused notification on, but every listener gets its own.
        self.0.take().map(Listener::discard);
    }
}
