//! The steps of [`Cpu`] in plain code, a word at a time.

use super::copy::repeat_within_vector;
use super::cpu::{BEHIND, Cpu};
use super::scan::{GROUP, Hashing, Scanner};
use super::snappy_steps::{BEYOND, BLOCK, Pairing, Steps};
use crate::kernel::bitmap::bits_of_bytes;
use crate::kernel::cpu::Portable;

/// Groups that are looked up before their bits are gathered, which the compiler can then vectorise.
const BATCH: usize = 16;

/// For each period up to 8, a word with a one wherever the period starts.
static STARTS: [u64; 9] = {
    let mut starts = [0; 9];
    let mut i = 8;
    while i < 9 * 8 {
        let (period, byte) = (i / 8, i % 8);
        if byte % period == 0 {
            starts[period] |= 1 << (8 * byte);
        }
        i += 1;
    }
    starts
};

/// For each period up to 8, its largest multiple within a word.
static STRIDES: [u8; 9] = [0, 8, 8, 6, 8, 5, 6, 7, 8];

/// The bits that differ in the eight bytes from `at`.
#[inline(always)]
fn difference(left: &[u8; 32], right: &[u8; 32], at: usize) -> u64 {
    let word = |bytes: &[u8; 32]| u64::from_le_bytes(bytes[at..].as_chunks().0[0]);
    word(left) ^ word(right)
}

/// The same for 16 bytes. Few matches are longer, so a branch on it is seldom guessed wrong.
#[inline(always)]
fn wide_difference(left: &[u8; 32], right: &[u8; 32], at: usize) -> u128 {
    u128::from(difference(left, right, at)) | u128::from(difference(left, right, at + 8)) << 64
}

/// The first place from `start`, which is at most 16, that differs, or else 32.
#[inline(always)]
fn first_difference(left: &[u8; 32], right: &[u8; 32], start: usize) -> usize {
    match wide_difference(left, right, start) {
        0 => 16 + wide_difference(left, right, 16).trailing_zeros() as usize / 8,
        bits => start + bits.trailing_zeros() as usize / 8,
    }
}

/// [`Cpu::scan`] for hashes of `WIDTH` bytes, entering every `STEP`th position.
#[inline(always)]
fn scan<const WIDTH: usize, const STEP: usize>(
    scanner: &mut Scanner,
    input: &[u8],
    mut start: usize,
    groups: usize,
) {
    let (width, bits) = (WIDTH, scanner.hashing.bits);
    assert!(bits <= scanner.table.len().ilog2());
    let mut distances = [[0; GROUP]; BATCH];
    let offsets = scanner.offsets[..groups].chunks_mut(BATCH);
    for (offsets, found) in offsets.zip(scanner.found.chunks_mut(BATCH)) {
        let first = start as u32;
        for distances in &mut distances[..offsets.len()] {
            let bytes = &input[start..][..GROUP + 8];
            unrolled!(
                for i in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] {
                    let (slot, entry) = Hashing { width, bits }.place(&bytes[i..], 0);
                    // SAFETY: a slot has `bits` bits.
                    let slot = unsafe { scanner.table.get_unchecked_mut(slot) };
                    distances[i] = entry.wrapping_sub(*slot);
                    if i.is_multiple_of(STEP) {
                        *slot = entry.wrapping_add((start + i) as u32);
                    }
                }
            );
            start += GROUP;
        }
        let mut are_near = [[0; 64]; BATCH / 4];
        let outputs = offsets
            .as_flattened_mut()
            .iter_mut()
            .zip(are_near.as_flattened_mut());
        for (index, ((offset, is_near), distance)) in
            outputs.zip(distances.as_flattened()).enumerate()
        {
            // The position is added here, where that is done for several at once.
            let distance = distance.wrapping_add(first).wrapping_add(index as u32);
            (*offset, *is_near) = ((distance as u16).max(1), u8::from(distance < 1 << 16));
        }
        for (found, are_near) in found
            .as_flattened_mut()
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(&are_near)
        {
            *found = bits_of_bytes(are_near).to_le_bytes();
        }
    }
}

// SAFETY: the tests compare the results with those of the vectors and of other libraries.
unsafe impl Cpu for Portable {
    type Vector = [u8; 32];

    const MEASURES: bool = false;

    fn measure(self, input: &[u8; BLOCK + BEYOND], pairing: Pairing, steps: &mut Steps) {
        steps.measure_plain(input, pairing);
    }

    #[inline(never)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn scan(self, scanner: &mut Scanner, input: &[u8], start: usize, groups: usize) {
        match scanner.hashing.enters_every_position() {
            true => scan::<4, 1>(scanner, input, start, groups),
            false => scan::<5, 2>(scanner, input, start, groups),
        }
    }

    #[inline(always)]
    fn common_prefix(self, left: &[u8; 32], right: &[u8; 32]) -> usize {
        first_difference(left, right, 0)
    }

    #[inline(always)]
    fn common_suffix(self, left: &[u8; 32], right: &[u8; 32]) -> usize {
        match wide_difference(left, right, 16).swap_bytes() {
            0 => {
                16 + wide_difference(left, right, 0)
                    .swap_bytes()
                    .trailing_zeros() as usize
                    / 8
            }
            bits => bits.trailing_zeros() as usize / 8,
        }
    }

    #[inline(always)]
    fn match_around(self, left: &[u8; 32], right: &[u8; 32]) -> (usize, usize) {
        let before = (difference(left, right, 0) as u32).swap_bytes();
        let end = first_difference(left, right, BEHIND);
        (before.trailing_zeros() as usize / 8, end - BEHIND)
    }

    #[inline(always)]
    unsafe fn repeat_near(self, to: *mut u8, offset: usize, len: usize) {
        // SAFETY: the 16 bytes before `to` are initialised. Each turn starts below `len` and writes
        // within four words.
        unsafe {
            if offset > 8 {
                return repeat_within_vector(to, offset, len);
            }
            let period =
                u64::from_le_bytes(to.sub(8).cast::<[u8; 8]>().read()) >> (64 - 8 * offset);
            let pattern = period.wrapping_mul(STARTS[offset]).to_le_bytes();
            let mut done = 0;
            while done < len {
                for _ in 0..4 {
                    to.add(done).cast::<[u8; 8]>().write(pattern);
                    done += usize::from(STRIDES[offset]);
                }
            }
        }
    }
}
