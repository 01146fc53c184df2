//! One budget in bytes, shared by any number of readers and writers.

use std::collections::HashMap;
use std::fmt;
use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

/// A limit on the memory that readers and writers hold: read-ahead, decoded batches, input that
/// waits to be encoded, buffered pages and upload parts. Clones share one limit.
///
/// When it is full, readers stop fetching and writers stop accepting. So that nothing deadlocks,
/// each reader and writer may always hold one unit of work that cannot be split, beyond the limit.
/// A batch leaves the budget when the consumer gets it. When readers share it with a writer, up to
/// a quarter is kept free for the batches on their way from one to the other.
///
/// ```
/// use tailrace::{Budget, ReadOptions, WriteOptions};
///
/// let budget = Budget::new(64 << 20);
/// let reading = ReadOptions::new().budget(budget.clone());
/// let writing = WriteOptions::new().budget(budget);
/// ```
#[derive(Clone)]
pub struct Budget(Arc<Shared>);

struct Shared {
    limit: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// The bytes held for each [`Purpose`].
    held: [usize; 3],
    peak: usize,
    writers: usize,
    /// The most that a reader has taken at once, since the last writer left.
    largest_read: usize,
    waiting: HashMap<usize, Waker>,
}

/// What memory is held for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Read-ahead and decoded batches.
    Reading,
    /// Input and output that drain by themselves as a writer works.
    Writing,
    /// The pages of a group that is still open, which only more input or a spill can release.
    OpenGroup,
}

impl Ledger {
    fn used(&self) -> usize {
        self.held
            .iter()
            .fold(0, |sum, held| sum.saturating_add(*held))
    }

    fn add(&mut self, purpose: Purpose, bytes: usize) {
        self.held[purpose as usize] += bytes;
        self.peak = self.peak.max(self.used());
        if purpose == Purpose::Reading {
            self.largest_read = self.largest_read.max(bytes);
        }
    }
}

/// More than any machine has. Estimates come from input, and their sums must not overflow.
const LARGEST_CHARGE: usize = usize::MAX >> 20;

impl Budget {
    pub(crate) const DEFAULT_BYTES: usize = 256 << 20;

    /// A budget of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Shared {
            limit: bytes,
            ledger: Mutex::default(),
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
        self.0.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts `bytes` whether or not there is room.
    pub(crate) fn charge(&self, purpose: Purpose, bytes: usize) -> Reservation {
        let mut charge = Reservation {
            budget: self.clone(),
            purpose,
            bytes: 0,
        };
        charge.resize(bytes);
        charge
    }

    /// Whether open groups hold so much that their pages should go to a temporary file.
    pub(crate) fn wants_spill(&self) -> bool {
        self.ledger().held[Purpose::OpenGroup as usize] > self.limit() / 2
    }

    /// Keeps half of the budget from read-ahead for as long as the guard lives.
    pub(crate) fn attach_writer(&self) -> WriterGuard {
        self.ledger().writers += 1;
        WriterGuard(self.clone())
    }

    /// Has all who wait look again, because what they wait for may have come about.
    pub(crate) fn wake(&self) {
        let waiting = std::mem::take(&mut self.ledger().waiting);
        waiting.into_values().for_each(Waker::wake);
    }

    pub(crate) fn waiter(&self) -> Waiter {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        Waiter {
            budget: self.clone(),
            id: NEXT.fetch_add(1, Ordering::Relaxed),
        }
    }

    #[cfg(feature = "object-store")]
    pub(crate) fn is_full(&self) -> bool {
        !self.has_room(&self.ledger(), Purpose::Writing, 1)
    }

    /// When a reader feeds a writer, three batches pass a full budget: the reader's next, the one
    /// in the caller's hands and the writer's last. So room is kept for them.
    fn usable(&self, ledger: &Ledger) -> usize {
        let passing = if ledger.writers > 0 {
            3 * ledger.largest_read
        } else {
            0
        };
        self.limit() - passing.min(self.limit() / 4)
    }

    fn has_room(&self, ledger: &Ledger, purpose: Purpose, bytes: usize) -> bool {
        let reading = ledger.held[Purpose::Reading as usize].saturating_add(bytes);
        let starves_writers =
            purpose == Purpose::Reading && ledger.writers > 0 && reading > self.limit() / 2;
        !starves_writers && ledger.used().saturating_add(bytes) <= self.usable(ledger)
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

/// A stream's view of one of its requests for memory. Whoever changes it calls [`Budget::wake`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    /// Earlier output is waiting for memory, so this must too.
    Behind,
    IfRoom,
    /// The stream cannot move without it.
    Regardless,
}

/// A place among those who wait for a budget.
pub(crate) struct Waiter {
    budget: Budget,
    id: usize,
}

impl Waiter {
    /// Ready as soon as `claim` and the budget allow anything more for `purpose`.
    pub(crate) fn poll_room(
        &self,
        cx: &mut Context<'_>,
        purpose: Purpose,
        claim: impl FnOnce() -> Claim,
    ) -> Poll<()> {
        if self.budget.has_room(&self.budget.ledger(), purpose, 1) {
            return Poll::Ready(());
        }
        self.poll_grow(cx, &mut self.budget.charge(purpose, 0), 0, claim)
    }

    /// Adds `bytes` to `charge` as soon as `claim` and the budget allow.
    pub(crate) fn poll_grow(
        &self,
        cx: &mut Context<'_>,
        charge: &mut Reservation,
        bytes: usize,
        claim: impl FnOnce() -> Claim,
    ) -> Poll<()> {
        let bytes = bytes.min(LARGEST_CHARGE);
        // Registering first means that no change after `claim` was asked goes unnoticed.
        let waker = cx.waker().clone();
        let _older = self.budget.ledger().waiting.insert(self.id, waker);
        let claim = claim();
        let mut ledger = self.budget.ledger();
        let has_room =
            claim == Claim::IfRoom && self.budget.has_room(&ledger, charge.purpose, bytes);
        if !has_room && claim != Claim::Regardless {
            return Poll::Pending;
        }
        ledger.add(charge.purpose, bytes);
        charge.bytes += bytes;
        let _waker = ledger.waiting.remove(&self.id);
        drop(ledger);
        Poll::Ready(())
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        // A waker may own a task that holds a charge, so it is dropped after the lock.
        let _waker = self.budget.ledger().waiting.remove(&self.id);
    }
}

/// Bytes that count in a budget until this is dropped.
pub(crate) struct Reservation {
    budget: Budget,
    purpose: Purpose,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts `bytes` from now on, whether or not there is room.
    pub(crate) fn resize(&mut self, bytes: usize) {
        let bytes = bytes.min(LARGEST_CHARGE);
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes > before {
            self.budget.ledger().add(self.purpose, bytes - before);
        } else if bytes < before {
            self.budget.ledger().held[self.purpose as usize] -= before - bytes;
            self.budget.wake();
        }
    }

    pub(crate) fn repurpose(&mut self, purpose: Purpose) {
        let mut ledger = self.budget.ledger();
        ledger.held[self.purpose as usize] -= self.bytes;
        ledger.held[purpose as usize] += self.bytes;
        self.purpose = purpose;
    }

    /// Counts `bytes` more if there is room.
    pub(crate) fn try_grow(&mut self, bytes: usize) -> bool {
        let mut ledger = self.budget.ledger();
        let has_room = self.budget.has_room(&ledger, self.purpose, bytes);
        if has_room {
            ledger.add(self.purpose, bytes);
            self.bytes += bytes;
        }
        has_room
    }

    /// Counts `bytes` more as soon as `claim` and the budget allow.
    pub(crate) async fn grow(&mut self, bytes: usize, claim: impl Fn() -> Claim) {
        let waiter = self.budget.waiter();
        poll_fn(|cx| waiter.poll_grow(cx, self, bytes, &claim)).await;
    }

    /// Moves up to `bytes` into a charge of their own.
    pub(crate) fn split(&mut self, bytes: usize) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Self {
            budget: self.budget.clone(),
            purpose: self.purpose,
            bytes,
        }
    }

    /// Takes over another charge for the same purpose.
    pub(crate) fn merge(&mut self, mut other: Self) {
        debug_assert_eq!(self.purpose, other.purpose);
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
