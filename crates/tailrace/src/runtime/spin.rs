//! Spins briefly before a thread sleeps: waking a core takes longer than reading a small file.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

const MAX_SPIN: Duration = Duration::from_micros(100);
/// A thread spins only if its previous wait was shorter than this.
const SHORT_WAIT: Duration = Duration::from_micros(300);

thread_local! {
    static LAST_WAS_SHORT: Cell<bool> = const { Cell::new(false) };
}

/// Times one wait of the current thread, until it is dropped.
pub(super) struct Wait(Instant);

impl Wait {
    pub(super) fn start() -> Self {
        Self(Instant::now())
    }

    /// Returns true as soon as `is_over` does, or false when the thread should sleep instead.
    pub(super) fn spin_until(&self, is_over: impl Fn() -> bool) -> bool {
        while LAST_WAS_SHORT.get() {
            if is_over() {
                return true;
            }
            if self.0.elapsed() >= MAX_SPIN {
                break;
            }
            thread::yield_now();
        }
        false
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        LAST_WAS_SHORT.set(self.0.elapsed() < SHORT_WAIT);
    }
}
