//! Keeps the process's resident memory near its budget.
//!
//! The budget bounds the bytes in use, but the allocator keeps freed pages for reuse, which can
//! double what a container's limit sees. Returning pages costs time, so it starts only when needed.

use std::sync::Once;
use std::time::Duration;
use std::{fs, thread};

use mimalloc::sys::mi_option_purge_delay;

/// Below this budget, the unused parts of huge pages would be too large a share.
const MIN_FOR_HUGE_PAGES: u64 = 256 << 20;
const INTERVAL: Duration = Duration::from_millis(2);

pub(crate) fn hold_near(budget: u64) {
    static STARTED: Once = Once::new();
    // Without either of these the program is still right, and only larger.
    STARTED.call_once(|| {
        if budget < MIN_FOR_HUGE_PAGES {
            let _ = rustix::thread::disable_transparent_huge_pages(true);
        }
        let _ = thread::Builder::new().spawn(move || watch(budget));
    });
}

fn watch(budget: u64) {
    while resident_bytes().is_some_and(|resident| resident <= budget) {
        thread::sleep(INTERVAL);
    }
    mimalloc::option_set(mi_option_purge_delay, 0);
    mimalloc::collect(true);
}

fn resident_bytes() -> Option<u64> {
    let pages = fs::read_to_string("/proc/self/statm").ok()?;
    let resident: u64 = pages.split(' ').nth(1)?.parse().ok()?;
    Some(resident * rustix::param::page_size() as u64)
}
