//! Keeps background threads out of Python while it shuts down.
//!
//! Releasing an array that NumPy owns takes the GIL. A thread that asks for it during finalisation is
//! ended by force, which aborts the process.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// After a `fork`, releases that the parent had under way never end.
const MAX_WAIT: Duration = Duration::from_secs(2);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static RELEASING: AtomicUsize = AtomicUsize::new(0);

/// Runs `release`, unless Python is about to exit, which frees everything anyway.
pub(super) fn unless_exiting(release: impl FnOnce()) {
    RELEASING.fetch_add(1, Ordering::SeqCst);
    if !IS_EXITING.load(Ordering::SeqCst) {
        release();
    }
    RELEASING.fetch_sub(1, Ordering::SeqCst);
}

/// For `atexit`: waits for the releases that are under way, and lets no more begin.
#[pyfunction]
pub(crate) fn stop_releasing(py: Python<'_>) {
    IS_EXITING.store(true, Ordering::SeqCst);
    let start = Instant::now();
    py.detach(|| {
        while RELEASING.load(Ordering::SeqCst) > 0 && start.elapsed() < MAX_WAIT {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
}
