use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::try_join_all;

use super::*;
use crate::runtime::seeded::{below, check, maybe_cancel, pause};
use crate::runtime::spawn;

const LIMIT: usize = 100;

#[test]
fn waiters_all_get_their_turn_within_the_limit() {
    check(500, || async {
        let budget = Budget::new(LIMIT);
        let tasks = (0..5).map(|_| {
            let budget = budget.clone();
            spawn(async move {
                for _ in 0..4 {
                    let mut held = budget.reserve(Purpose::Writing, 0);
                    let bytes = below(LIMIT + 1);
                    let grown = maybe_cancel(held.grow(bytes, || Claim::IfRoom)).await;
                    assert_eq!(held.bytes(), grown.map_or(0, |()| bytes));
                    let part = held.split(below(LIMIT));
                    held.repurpose(Purpose::OpenGroup);
                    pause().await;
                    drop(part);
                    pause().await;
                }
                Ok(())
            })
        });
        try_join_all(tasks).await.unwrap();
        assert!(budget.peak() <= LIMIT, "{}", budget.peak());
        assert_eq!(budget.used(), 0);
    });
}

#[test]
fn the_oldest_unit_is_admitted_however_large() {
    check(500, || async {
        let budget = Budget::new(LIMIT);
        let oldest = Arc::new(AtomicUsize::new(0));
        let units = (0..6).map(|unit| {
            let budget = budget.clone();
            let oldest = Arc::clone(&oldest);
            let claim = move |oldest: &AtomicUsize| match unit - oldest.load(Ordering::SeqCst) {
                0 => Claim::Regardless,
                _ => Claim::Behind,
            };
            spawn(async move {
                let mut held = budget.reserve(Purpose::Reading, 0);
                let bytes = below(3 * LIMIT);
                while maybe_cancel(held.grow(bytes, || claim(&oldest)))
                    .await
                    .is_none()
                {}
                pause().await;
                assert_eq!(budget.used(), bytes);
                drop(held);
                pause().await;
                assert_eq!(oldest.fetch_add(1, Ordering::SeqCst), unit);
                budget.wake();
                Ok(())
            })
        });
        try_join_all(units).await.unwrap();
    });
}

#[test]
fn reading_gets_the_other_half_when_the_last_writer_leaves() {
    check(100, || async {
        let budget = Budget::new(LIMIT);
        for _ in 0..2 {
            let guard = budget.attach_writer();
            let leaving = spawn(async move {
                pause().await;
                drop(guard);
                Ok(())
            });
            leaving.detach();
        }
        let mut held = budget.reserve(Purpose::Reading, 0);
        held.grow(LIMIT / 2 + 1, || Claim::IfRoom).await;
        assert_eq!(budget.ledger().writers, 0);
    });
}

/// The closure plays another thread, which changes the claim right after it was read.
#[test]
fn a_change_during_an_attempt_is_noticed() {
    for changed_during in [1, 2] {
        check(1, || async move {
            let budget = Budget::new(LIMIT);
            let attempts = Cell::new(0);
            let claim = || {
                attempts.set(attempts.get() + 1);
                if attempts.get() > changed_during {
                    return Claim::Regardless;
                }
                if attempts.get() == changed_during {
                    budget.wake();
                }
                Claim::Behind
            };
            let mut held = budget.reserve(Purpose::Reading, 0);
            held.grow(1, claim).await;
            assert_eq!(budget.used(), 1);
        });
    }
}
