//! Counts what the process really allocates, so that memory which no budget was told of shows too.
//!
//! The count is of bytes requested from Rust's allocator. It leaves out thread stacks and what C
//! libraries allocate for themselves.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use super::process::Isolated;

pub const MIB: usize = 1 << 20;

static ALLOCATED: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);
static CHANGES: AtomicUsize = AtomicUsize::new(0);

/// Outside Linux, it changes whenever a thread allocates or frees.
pub(super) fn changes() -> usize {
    CHANGES.load(Relaxed)
}

thread_local! {
    static IS_EXEMPT: Cell<bool> = const { Cell::new(false) };
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn count(change: isize) {
    if !cfg!(target_os = "linux") {
        CHANGES.fetch_add(1, Relaxed);
    }
    if !IS_EXEMPT.get() {
        let allocated = ALLOCATED.fetch_add(change, Relaxed) + change;
        if allocated > PEAK.load(Relaxed) {
            PEAK.fetch_max(allocated, Relaxed);
        }
    }
}

/// Counts `change` unless the allocation failed.
fn counted(pointer: *mut u8, change: isize) -> *mut u8 {
    if !pointer.is_null() {
        count(change);
    }
    pointer
}

// SAFETY: every call goes unchanged to the system allocator, and counting never allocates.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        counted(unsafe { System.alloc(layout) }, layout.size() as isize)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        let pointer = unsafe { System.alloc_zeroed(layout) };
        counted(pointer, layout.size() as isize)
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        let pointer = unsafe { System.realloc(pointer, layout, new_size) };
        counted(pointer, new_size as isize - layout.size() as isize)
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Leaves the calling thread out of the count. For the threads of a test's own server.
#[cfg(feature = "object-store")]
pub fn exempt_this_thread() {
    IS_EXEMPT.set(true);
}

/// Measures how far the heap has grown since it was started. Use one at a time.
pub struct HeapMeter {
    baseline: isize,
}

impl HeapMeter {
    /// Start it once the test's input is built. It first lets earlier work free its memory.
    pub fn start(process: &Isolated) -> Self {
        process.wait_until_idle();
        let baseline = ALLOCATED.load(Relaxed);
        PEAK.store(baseline, Relaxed);
        Self { baseline }
    }

    pub fn used(&self) -> usize {
        (ALLOCATED.load(Relaxed) - self.baseline).max(0) as usize
    }

    pub fn peak(&self) -> usize {
        (PEAK.load(Relaxed) - self.baseline) as usize
    }

    #[track_caller]
    pub fn assert_peak_within(&self, max: usize) {
        let peak = self.peak();
        assert!(peak <= max, "the heap grew by {peak} bytes, over {max}");
    }
}

#[test]
fn the_meter_sees_other_threads_and_remembers_the_peak() {
    let Some(process) = super::process::isolate() else {
        return;
    };
    let _earlier = vec![0_u8; 9 * MIB];
    let heap = HeapMeter::start(&process);
    let allocate = || {
        let mut bytes = vec![0_u8; MIB];
        bytes.reserve_exact(2 * MIB);
        let _passing = std::hint::black_box(vec![1_u8; 2 * MIB]);
        bytes
    };
    let kept = std::thread::spawn(allocate).join().unwrap();
    let rounded = |bytes: usize| (bytes + MIB / 2) / MIB;
    assert_eq!((rounded(heap.used()), rounded(heap.peak())), (3, 5));
    drop(kept);
    assert_eq!((rounded(heap.used()), rounded(heap.peak())), (0, 5));
}
