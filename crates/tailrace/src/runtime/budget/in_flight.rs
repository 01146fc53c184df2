//! Counts the work of one writer that will release memory without further input.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Budget, Claim};

/// While any is in flight, the writer may wait for the budget without deadlock.
#[derive(Clone)]
pub(crate) struct InFlight(Arc<Counter>);

struct Counter {
    count: AtomicUsize,
    budget: Budget,
}

/// Marks one job, group, file or upload part as in flight until it is dropped.
pub(crate) struct InFlightGuard(InFlight);

impl InFlight {
    pub(crate) fn new(budget: &Budget) -> Self {
        Self(Arc::new(Counter {
            count: AtomicUsize::new(0),
            budget: budget.clone(),
        }))
    }

    pub(crate) fn start(&self) -> InFlightGuard {
        self.0.count.fetch_add(1, Ordering::SeqCst);
        InFlightGuard(self.clone())
    }

    /// A writer with nothing in flight can release memory only by taking more input.
    pub(crate) fn claim(&self) -> Claim {
        match self.0.count.load(Ordering::SeqCst) {
            0 => Claim::Regardless,
            _ => Claim::IfRoom,
        }
    }
}

impl Drop for InFlightGuard {
    fn drop(&mut self) {
        let counter = &self.0.0;
        if counter.count.fetch_sub(1, Ordering::SeqCst) == 1 {
            counter.budget.wake();
        }
    }
}
