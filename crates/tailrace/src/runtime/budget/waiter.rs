//! Waiting for room in a budget.

use std::task::{Context, Poll, ready};
use std::time::Instant;

use tracing::debug;

use super::{Budget, Purpose, Reservation};
use crate::runtime::StallReporter;
use crate::runtime::signal::Subscription;

/// How urgently a stream needs the memory that it asks for. Whoever changes a waiting stream's
/// claim calls [`Budget::wake`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    /// Earlier output is waiting for memory, so this must wait too.
    Behind,
    /// It waits until the budget has room.
    IfRoom,
    /// The stream cannot progress without it, so it is granted even over the limit.
    Regardless,
}

/// Keeps a wait for memory alive from one poll to the next.
pub(crate) struct Waiter {
    budget: Budget,
    purpose: Purpose,
    wait: Option<MemoryWait>,
}

struct MemoryWait {
    subscription: Subscription,
    start: Instant,
    _reporter: StallReporter,
}

impl Waiter {
    pub(crate) fn new(budget: &Budget, purpose: Purpose) -> Self {
        Self {
            budget: budget.clone(),
            purpose,
            wait: None,
        }
    }

    /// Ready as soon as `claim` and the budget allow another reservation. It reserves nothing.
    pub(crate) fn poll_room(
        &mut self,
        cx: &mut Context<'_>,
        claim: impl Fn() -> Claim,
    ) -> Poll<()> {
        if self.wait.is_none() && self.budget.has_room(self.purpose) {
            return Poll::Ready(());
        }
        let mut probe = Reservation::empty(&self.budget, self.purpose);
        self.poll_until(cx, 0, || probe.try_claim(0, claim()))
    }

    /// Ends a wait that its caller has given up, so that it is not reported as a stall.
    pub(crate) fn cancel(&mut self) {
        self.wait = None;
    }

    /// Ready once `attempt` succeeds, which is tried again after every [`Budget::wake`].
    pub(super) fn poll_until(
        &mut self,
        cx: &mut Context<'_>,
        wanted: usize,
        mut attempt: impl FnMut() -> bool,
    ) -> Poll<()> {
        if self.wait.is_none() && attempt() {
            return Poll::Ready(());
        }
        let budget = &self.budget;
        let resource = budget.0.resource;
        let purpose = self.purpose;
        let wait = self.wait.get_or_insert_with(|| {
            debug!(
                ?purpose,
                wanted,
                used = budget.used(),
                limit = budget.limit(),
                "waiting for {resource}"
            );
            MemoryWait {
                subscription: Subscription::default(),
                start: Instant::now(),
                _reporter: StallReporter::start(resource),
            }
        });
        let changed = &budget.0.changed;
        ready!(changed.poll_for(cx, &mut wait.subscription, || attempt().then_some(())));
        debug!(?purpose, waited = ?wait.start.elapsed(), "done waiting for {resource}");
        self.wait = None;
        Poll::Ready(())
    }
}
