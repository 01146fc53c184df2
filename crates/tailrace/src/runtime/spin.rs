//! Waiting awake for a moment, since waking a sleeping core takes longer than a small file does.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

const LONGEST_LINGER: Duration = Duration::from_micros(100);
/// After a wait longer than this, the thread's next wait is spent asleep.
const SHORT_WAIT: Duration = Duration::from_micros(300);

thread_local! {
    static LAST_WAS_SHORT: Cell<bool> = const { Cell::new(false) };
}

/// One wait of the current thread, which ends when this is dropped.
pub(super) struct Wait(Instant);

impl Wait {
    pub(super) fn start() -> Self {
        Self(Instant::now())
    }

    /// Returns once `is_over`, or when sleeping has become the better way to wait.
    pub(super) fn linger(&self, is_over: impl Fn() -> bool) {
        while LAST_WAS_SHORT.get() && !is_over() && self.0.elapsed() < LONGEST_LINGER {
            thread::yield_now();
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        LAST_WAS_SHORT.set(self.0.elapsed() < SHORT_WAIT);
    }
}
