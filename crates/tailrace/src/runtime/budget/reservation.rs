//! Bytes held in a budget.

use std::future::poll_fn;

use super::{Budget, Claim, Purpose, Waiter};

/// More than any machine has. Sizes are estimated from input, and their sums must not overflow.
const MAX_BYTES: usize = usize::MAX >> 20;

/// Bytes that count in a budget until this is dropped.
pub(crate) struct Reservation {
    budget: Budget,
    purpose: Purpose,
    bytes: usize,
}

impl Reservation {
    pub(super) fn empty(budget: &Budget, purpose: Purpose) -> Self {
        Self {
            budget: budget.clone(),
            purpose,
            bytes: 0,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Sets its size, whether or not there is room.
    pub(crate) fn resize(&mut self, bytes: usize) {
        let bytes = bytes.min(MAX_BYTES);
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes > before {
            self.budget.ledger().add(self.purpose, bytes - before);
        } else if bytes < before {
            *self.budget.ledger().held_for(self.purpose) -= before - bytes;
            self.budget.wake();
        }
    }

    pub(crate) fn repurpose(&mut self, purpose: Purpose) {
        let mut ledger = self.budget.ledger();
        *ledger.held_for(self.purpose) -= self.bytes;
        *ledger.held_for(purpose) += self.bytes;
        self.purpose = purpose;
    }

    /// Adds `bytes` if there is room, and returns whether it did.
    pub(crate) fn try_grow(&mut self, bytes: usize) -> bool {
        self.try_claim(bytes, Claim::IfRoom)
    }

    /// Adds `bytes` as soon as `claim` and the budget allow. If it is cancelled, it adds nothing.
    pub(crate) async fn grow(&mut self, bytes: usize, claim: impl Fn() -> Claim) {
        let bytes = bytes.min(MAX_BYTES);
        let mut waiter = Waiter::new(&self.budget, self.purpose);
        poll_fn(|cx| waiter.poll_until(cx, bytes, || self.try_claim(bytes, claim()))).await;
    }

    pub(super) fn try_claim(&mut self, bytes: usize, claim: Claim) -> bool {
        let mut ledger = self.budget.ledger();
        let is_granted = match claim {
            Claim::Behind => false,
            Claim::IfRoom => ledger.has_room(self.budget.limit(), self.purpose, bytes),
            Claim::Regardless => true,
        };
        if is_granted {
            ledger.add(self.purpose, bytes);
            self.bytes += bytes;
        }
        is_granted
    }

    /// Moves up to `bytes` into a new reservation.
    pub(crate) fn split(&mut self, bytes: usize) -> Self {
        let mut part = Self::empty(&self.budget, self.purpose);
        part.bytes = bytes.min(self.bytes);
        self.bytes -= part.bytes;
        part
    }

    /// Takes over another reservation, which has the same purpose.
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
