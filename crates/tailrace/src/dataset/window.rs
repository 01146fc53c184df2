//! Limits the footers that are held while files are opened ahead of their turn.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::runtime::budget::Budget;
use crate::runtime::{Signal, lock};

/// Parsed metadata takes up to about this many times its stored size.
const EXPANSION: usize = 12;

/// Files that are used in order, of which the earliest may always go ahead.
pub(crate) struct Window {
    limit: usize,
    /// The bytes that each turn holds, and the next turn's number.
    state: Mutex<(BTreeMap<u64, usize>, u64)>,
    changed: Signal,
}

/// One file's place in a [`Window`]. Dropping it makes room.
pub(crate) struct Turn {
    window: Arc<Window>,
    number: u64,
}

impl Window {
    pub(crate) fn new(budget: &Budget) -> Arc<Self> {
        Arc::new(Self {
            limit: (budget.limit() / 4).max(32 << 20),
            state: Mutex::default(),
            changed: Signal::default(),
        })
    }

    pub(crate) fn next_turn(self: &Arc<Self>) -> Turn {
        let (held, next) = &mut *lock(&self.state);
        let number = std::mem::replace(next, *next + 1);
        held.insert(number, 0);
        let window = Arc::clone(self);
        Turn { window, number }
    }
}

impl Turn {
    /// Waits for room to parse this many more bytes of metadata.
    pub(super) async fn reserve(&self, stored_bytes: u64) {
        let bytes = (stored_bytes as usize).saturating_mul(EXPANSION);
        let granted = || {
            let (held, _) = &mut *lock(&self.window.state);
            let total = held
                .values()
                .fold(bytes, |sum, held| sum.saturating_add(*held));
            let may_go = total <= self.window.limit || held.keys().next() == Some(&self.number);
            let own = held.get_mut(&self.number).filter(|_| may_go)?;
            *own = own.saturating_add(bytes);
            Some(())
        };
        self.window.changed.wait_for(granted).await;
    }

    /// Whether `files` that each hold as much as this one would fit.
    pub(super) fn fits_times(&self, files: usize) -> bool {
        let (held, _) = &*lock(&self.window.state);
        held.get(&self.number)
            .is_some_and(|bytes| *bytes <= self.window.limit / files)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&self.window.state).0.remove(&self.number);
        self.window.changed.notify_all();
    }
}
