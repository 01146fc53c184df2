//! The steps that have both a vector form and a portable one.

use super::scan::Scanner;
use super::snappy_steps::{BEYOND, BLOCK, Pairing, Steps};

/// The most bytes that [`Cpu::match_around`] looks back.
pub(super) const BEHIND: usize = 4;
/// The rest of the bytes that it compares.
pub(super) const AHEAD: usize = 32 - BEHIND;

/// # Safety
/// Every method must give exactly what its documentation says, and must be safe to run wherever a
/// value of the type exists. In particular:
/// - `scan` gives no offset of zero, at which any bytes would seem to match.
/// - The comparisons are exact, since the matches that the encoder trusts are measured with them.
/// - `measure` is exact, since the decoder follows its steps unchecked.
pub(super) unsafe trait Cpu: Copy {
    /// 32 bytes, as a type that stays in registers.
    type Vector: Copy;

    /// Whether [`measure`](Self::measure) takes less time than it saves.
    const MEASURES: bool;

    fn measure(self, input: &[u8; BLOCK + BEYOND], pairing: Pairing, steps: &mut Steps);

    /// Calls `work`, which is compiled for this instruction set if it is inlined. That happens in a
    /// function of its own, so that each loop has the registers to itself.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    /// Looks up each position in `groups` groups from `start` in turn, enters those that the hashing
    /// asks for, and fills the scanner's offsets and bits. The input goes on for 16 bytes more.
    fn scan(self, scanner: &mut Scanner, input: &[u8], start: usize, groups: usize);

    /// How many bytes at the start are equal in both.
    fn common_prefix(self, left: &[u8; 32], right: &[u8; 32]) -> usize;

    /// How many bytes at the end are equal in both.
    fn common_suffix(self, left: &[u8; 32], right: &[u8; 32]) -> usize;

    /// The common suffix of the first [`BEHIND`] bytes, and the common prefix of the rest, which is
    /// [`AHEAD`] or more if all of that is equal.
    fn match_around(self, left: &[u8; 32], right: &[u8; 32]) -> (usize, usize);

    /// [`repeat`](super::copy::repeat) for an offset below 16.
    ///
    /// # Safety
    /// As for that.
    unsafe fn repeat_near(self, to: *mut u8, offset: usize, len: usize);
}
