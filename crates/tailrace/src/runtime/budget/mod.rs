//! One budget in bytes, shared by any number of readers and writers.

mod cached;
mod in_flight;
mod reservation;
#[cfg(test)]
mod tests;
mod waiter;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Signal, lock};
pub(crate) use cached::Cached;
pub(crate) use in_flight::{InFlight, InFlightGuard};
pub(crate) use reservation::Reservation;
use std::sync::atomic::AtomicUsize;
pub(crate) use waiter::{Claim, Waiter};

/// A limit on the memory that readers and writers hold: read-ahead, decoded batches, input that
/// waits to be encoded, buffered pages and upload parts. Clones share one limit.
///
/// When it is full, readers stop fetching and writers stop accepting. So that nothing deadlocks,
/// each reader and writer may always hold one unit of work that cannot be split, beyond the limit.
/// A batch leaves the budget when the consumer gets it. When readers share it with a writer, up to
/// half is kept free for the batches on their way from one to the other.
///
/// ```
/// use tailrace::{Budget, ReadOptions, WriteOptions};
///
/// let budget = Budget::new(64 << 20);
/// let reading = ReadOptions::new().budget(budget.clone());
/// let writing = WriteOptions::new().budget(budget);
/// ```
#[derive(Clone)]
pub struct Budget(Arc<BudgetInner>);

struct BudgetInner {
    /// What a task that waits here is waiting for, in `tracing` events.
    resource: &'static str,
    limit: usize,
    ledger: Mutex<Ledger>,
    /// Notified when memory is released or a [`Claim`] may have changed.
    changed: Signal,
    /// The part of what is held for reading that datasets keep between scans.
    cached: AtomicUsize,
}

/// What memory is held for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Read-ahead and decoded batches.
    Reading,
    /// A writer's input and output, which it releases without further input.
    Writing,
    /// The pages of a group that is still open, which only more input or a spill can release.
    OpenGroup,
}

#[derive(Default)]
struct Ledger {
    reading: usize,
    writing: usize,
    open_groups: usize,
    peak: usize,
    writers: usize,
    /// The largest single reservation for reading since the last writer left.
    largest_read: usize,
}

impl Ledger {
    fn used(&self) -> usize {
        self.reading
            .saturating_add(self.writing)
            .saturating_add(self.open_groups)
    }

    fn held_for(&mut self, purpose: Purpose) -> &mut usize {
        match purpose {
            Purpose::Reading => &mut self.reading,
            Purpose::Writing => &mut self.writing,
            Purpose::OpenGroup => &mut self.open_groups,
        }
    }

    fn add(&mut self, purpose: Purpose, bytes: usize) {
        *self.held_for(purpose) += bytes;
        self.peak = self.peak.max(self.used());
        if purpose == Purpose::Reading {
            self.largest_read = self.largest_read.max(bytes);
        }
    }

    fn has_room(&self, limit: usize, purpose: Purpose, bytes: usize) -> bool {
        let used = self.used().saturating_add(bytes);
        if self.writers == 0 {
            return used <= limit;
        }
        let starves_writers =
            purpose == Purpose::Reading && self.reading.saturating_add(bytes) > limit / 2;
        !starves_writers && used <= limit - self.headroom(limit)
    }

    /// When a reader feeds a writer, three batches get past a full budget: the reader's next, the one
    /// that the caller holds and the writer's last.
    fn headroom(&self, limit: usize) -> usize {
        (3 * self.largest_read).min(limit / 2)
    }
}

impl Budget {
    pub(crate) const DEFAULT_BYTES: usize = 256 << 20;

    /// A budget of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self::pacing("memory", bytes)
    }

    /// A private budget that paces one stage of a driver. Its waits are logged as for `resource`.
    pub(crate) fn pacing(resource: &'static str, limit: usize) -> Self {
        Self(Arc::new(BudgetInner {
            resource,
            limit,
            ledger: Mutex::default(),
            changed: Signal::default(),
            cached: AtomicUsize::new(0),
        }))
    }

    /// The limit in bytes.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// The bytes held now.
    pub fn used(&self) -> usize {
        self.ledger().used()
    }

    /// The most bytes that were ever held at once.
    pub fn peak(&self) -> usize {
        self.ledger().peak
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.0.ledger)
    }

    /// Reserves `bytes`, whether or not there is room.
    pub(crate) fn reserve(&self, purpose: Purpose, bytes: usize) -> Reservation {
        let mut reservation = Reservation::empty(self, purpose);
        reservation.resize(bytes);
        reservation
    }

    /// Whether one more byte could be reserved for `purpose` without waiting.
    pub(crate) fn has_room(&self, purpose: Purpose) -> bool {
        self.ledger().has_room(self.limit(), purpose, 1)
    }

    /// Whether open groups hold so much that their pages should go to a temporary file.
    pub(crate) fn wants_spill(&self) -> bool {
        let ledger = self.ledger();
        ledger.open_groups > (self.limit() - ledger.headroom(self.limit())) / 2
    }

    /// Limits reading to half of the budget for as long as the guard lives.
    pub(crate) fn attach_writer(&self) -> WriterGuard {
        self.ledger().writers += 1;
        WriterGuard(self.clone())
    }

    /// Wakes every task that waits for memory, so that it checks its [`Claim`] again.
    pub(crate) fn wake(&self) {
        self.0.changed.notify_all();
    }
}

impl Default for Budget {
    /// A budget of 256 MiB.
    fn default() -> Self {
        Self::new(Self::DEFAULT_BYTES)
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget")
            .field("limit", &self.limit())
            .field("used", &self.used())
            .finish()
    }
}

/// See [`Budget::attach_writer`].
pub(crate) struct WriterGuard(Budget);

impl Drop for WriterGuard {
    fn drop(&mut self) {
        let mut ledger = self.0.ledger();
        ledger.writers -= 1;
        if ledger.writers == 0 {
            ledger.largest_read = 0;
        }
        drop(ledger);
        self.0.wake();
    }
}
