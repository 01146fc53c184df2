//! Asks for memory that a loop will soon reach.

pub(crate) const LINE: usize = 64;

/// For loops over many buffers in turn. Processors follow only so many streams unaided.
#[cfg(any(feature = "avro", feature = "csv", feature = "jsonl"))]
#[inline(always)]
pub(crate) fn prefetch_after<T>(place: *const T) {
    prefetch(place.cast::<u8>().wrapping_add(4 * LINE));
}

/// For a loop that is writing at `place`. Output is rarely in any cache, and stores alone keep too
/// few loads under way.
#[inline(always)]
pub(super) fn prefetch_output(place: *const u8) {
    prefetch(place.wrapping_add(32 * LINE));
}

/// For a loop that reads a long array `block` by block. Processors stop fetching at the end of a page.
#[inline(always)]
pub(super) fn prefetch_input<T>(block: &T) {
    let ahead = std::ptr::from_ref(block)
        .cast::<u8>()
        .wrapping_add(32 * LINE);
    for line in 0..size_of::<T>().div_ceil(LINE) {
        prefetch(ahead.wrapping_add(line * LINE));
    }
}

/// For a loop that will soon read `bytes` at `place`, which may be past their end.
#[cfg(feature = "parquet")]
#[inline(always)]
pub(crate) fn prefetch_at(bytes: &[u8], place: usize) {
    prefetch(bytes.as_ptr().wrapping_add(place));
}

#[allow(unsafe_code)]
#[inline(always)]
fn prefetch(place: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint, and may name any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(place.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the same.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) place, options(readonly, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = place;
}
