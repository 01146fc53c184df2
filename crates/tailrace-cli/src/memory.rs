//! Keeps the process's resident memory near its budget.
//!
//! The budget bounds the bytes in use, but the allocator keeps freed pages for reuse, which can
//! double what a container's limit sees. Returning pages costs time, so it is done only while the
//! process is over its budget.

use std::sync::Once;
use std::time::Duration;
use std::{fs, thread};

use mimalloc::sys::{mi_option_arena_purge_min_size, mi_option_purge_delay};

/// Below this budget, the unused parts of huge pages would be too large a share.
const MIN_FOR_HUGE_PAGES: u64 = 256 << 20;
/// Without huge pages, the allocator may return this little at a time.
const MIN_PURGE_KIB: std::ffi::c_long = 64;
/// The program's code, its stacks and the allocator's partly used pages get this much of a budget, but
/// at most a quarter.
const OWN_BYTES: u64 = 16 << 20;
/// A smaller budget is left whole, since the process cannot stay near it anyway.
const MIN_TO_SHARE: u64 = 32 << 20;
const INTERVAL: Duration = Duration::from_millis(2);

/// Gives the part of `budget` that is left for readers and writers.
pub(crate) fn hold_near(budget: u64) -> u64 {
    let left = if budget >= MIN_TO_SHARE {
        budget - OWN_BYTES.min(budget / 4)
    } else {
        budget
    };
    static STARTED: Once = Once::new();
    // Without either of these the program is still right, and only larger.
    STARTED.call_once(|| {
        if budget < MIN_FOR_HUGE_PAGES {
            let _ = rustix::thread::disable_transparent_huge_pages(true);
            mimalloc::option_set(mi_option_arena_purge_min_size, MIN_PURGE_KIB);
        }
        let _ = thread::Builder::new().spawn(move || watch(budget));
    });
    left
}

fn watch(budget: u64) {
    let usual_delay = mimalloc::option_get(mi_option_purge_delay);
    let mut was_over = false;
    while let Some(resident) = resident_bytes() {
        let is_over = resident > budget;
        if is_over != was_over {
            mimalloc::option_set(mi_option_purge_delay, if is_over { 0 } else { usual_delay });
        }
        if is_over {
            mimalloc::collect(true);
        }
        was_over = is_over;
        thread::sleep(INTERVAL);
    }
}

fn resident_bytes() -> Option<u64> {
    let pages = fs::read_to_string("/proc/self/statm").ok()?;
    let resident: u64 = pages.split(' ').nth(1)?.parse().ok()?;
    Some(resident * rustix::param::page_size() as u64)
}
