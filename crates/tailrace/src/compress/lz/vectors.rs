//! The steps of [`Cpu`] in vectors.

use super::cpu::{AHEAD, BEHIND, Cpu};
use super::scan::{GROUP, Hashing, MULTIPLIER, Scanner, Table};
use super::snappy_steps::{BEYOND, BLOCK, Pairing, Steps};
use crate::kernel::vector::{Simd, Vector};

/// Picks the four bytes at each of eight consecutive positions.
const WORDS: [u8; 32] = {
    let mut indexes = [0; 32];
    let mut i = 0;
    while i < 32 {
        indexes[i] = (i / 4 + i % 4) as u8;
        i += 1;
    }
    indexes
};

/// For each period below 16, the indexes that continue the end of 16 bytes for 32 more.
static PATTERNS: [[u8; 32]; 16] = {
    let mut patterns = [[0; 32]; 16];
    let mut i = 32;
    while i < 16 * 32 {
        let (period, byte) = (i / 32, i % 32);
        patterns[period][byte] = (16 - period + byte % period) as u8;
        i += 1;
    }
    patterns
};

/// For each period below 16, its largest multiple within a vector.
static STRIDES: [u8; 16] = [
    0, 32, 32, 30, 32, 30, 30, 28, 32, 27, 30, 22, 24, 26, 28, 30,
];

/// Groups that go through each stage together, so that no stage waits for the last one's stores.
const BATCH: usize = 8;

/// Positions on their way through the table.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Group {
    slots: [[u32; 8]; 2],
    entries: [[u32; 8]; 2],
}

// SAFETY: the token proves the instructions, and the tests compare the results with the portable ones.
unsafe impl<S: Simd> Cpu for S {
    type Vector = S::Vector;

    const MEASURES: bool = true;

    #[inline(always)]
    fn measure(self, input: &[u8; BLOCK + BEYOND], pairing: Pairing, steps: &mut Steps) {
        steps.measure_vectors(self, input, pairing);
    }

    #[inline(never)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.enter(work)
    }

    #[inline(always)]
    fn scan(self, scanner: &mut Scanner, input: &[u8], start: usize, groups: usize) {
        let mut batch = [Group::default(); BATCH];
        let offsets = scanner.offsets[..groups].chunks_mut(BATCH);
        for (index, (offsets, found)) in offsets.zip(scanner.found.chunks_mut(BATCH)).enumerate() {
            let batch = &mut batch[..offsets.len()];
            hash(
                self,
                input,
                start + index * BATCH * GROUP,
                scanner.hashing,
                batch,
            );
            let (table, outputs) = (&mut scanner.table, offsets.iter_mut().zip(found));
            match scanner.hashing.enters_every_position() {
                true => exchange::<1>(self, table, batch, outputs),
                false => exchange::<2>(self, table, batch, outputs),
            }
        }
    }

    #[inline(always)]
    fn common_prefix(self, left: &[u8; 32], right: &[u8; 32]) -> usize {
        equal_bytes(self, left, right).trailing_ones() as usize
    }

    #[inline(always)]
    fn common_suffix(self, left: &[u8; 32], right: &[u8; 32]) -> usize {
        equal_bytes(self, left, right).leading_ones() as usize
    }

    #[inline(always)]
    fn match_around(self, left: &[u8; 32], right: &[u8; 32]) -> (usize, usize) {
        let differing = !equal_bytes(self, left, right);
        (
            (differing << AHEAD | 1 << (AHEAD - 1)).leading_zeros() as usize,
            (differing >> BEHIND).trailing_zeros() as usize,
        )
    }

    #[inline(always)]
    unsafe fn repeat_near(self, to: *mut u8, offset: usize, len: usize) {
        // SAFETY: the 16 bytes before `to` are initialised. Each step starts below `len` and writes
        // one vector.
        unsafe {
            let before = &*to.sub(16).cast::<[u8; 16]>();
            let pattern = self
                .halves(before, before)
                .shuffle(self.vector(PATTERNS[offset]));
            let mut done = 0;
            while done < len {
                to.add(done).cast::<S::Vector>().write_unaligned(pattern);
                done += usize::from(STRIDES[offset]);
            }
        }
    }
}

/// A bit for each byte that is equal in both.
#[inline(always)]
fn equal_bytes(simd: impl Simd, left: &[u8; 32], right: &[u8; 32]) -> u32 {
    simd.vector(*left).equal8(simd.vector(*right)).mask8()
}

/// Gives each position from `start` its [place](Hashing::place).
#[inline(always)]
fn hash(simd: impl Simd, input: &[u8], start: usize, hashing: Hashing, groups: &mut [Group]) {
    let Hashing { width, bits } = hashing;
    assert!(1 << bits <= size_of::<Table>() / 4);
    let mut from = input[start..][..groups.len() * GROUP + 16].as_ptr();
    let steps = simd.vector([0_u32, 1, 2, 3, 4, 5, 6, 7]);
    let mut positions = simd.each32(start as u32).add32(steps);
    let first_words = simd.vector(WORDS);
    let last_words = first_words.add8(simd.each8(width as u8 - 4));
    for group in groups {
        for (slots, entries) in group.slots.iter_mut().zip(&mut group.entries) {
            // SAFETY: no load ends more than 16 bytes after the groups' bytes.
            let bytes = unsafe { &*from.cast::<[u8; 16]>() };
            let bytes = simd.halves(bytes, bytes);
            let first = bytes.shuffle(first_words).mul32(simd.each32(MULTIPLIER));
            let hash = first.add32(bytes.shuffle(last_words));
            *slots = hash.shr32(simd.each32(32 - bits)).to();
            *entries = hash.shl32(simd.each32(bits)).add32(positions).to();
            positions = positions.add32(simd.each32(8));
            from = from.wrapping_add(8);
        }
    }
}

/// Looks up every position, and enters every `STEP`th. Each group gives its offsets and its bits.
#[inline(always)]
fn exchange<'a, const STEP: usize>(
    simd: impl Simd,
    table: &mut Table,
    batch: &[Group],
    outputs: impl Iterator<Item = (&'a mut [u16; GROUP], &'a mut [u8; 2])>,
) {
    for (group, (offsets, found)) in batch.iter().zip(outputs) {
        let mut older = [[0_u32; 8]; 2];
        for i in 0..GROUP {
            let (half, lane) = (i / 8, i % 8);
            // SAFETY: only `hash` sets a slot, to as many bits as it has checked that the table has.
            let slot = unsafe { table.get_unchecked_mut(group.slots[half][lane] as usize) };
            older[half][lane] = *slot;
            if i % STEP == 0 {
                *slot = group.entries[half][lane];
            }
        }
        let low = simd.vector(group.entries[0]).sub32(simd.vector(older[0]));
        let high = simd.vector(group.entries[1]).sub32(simd.vector(older[1]));
        *offsets = low.narrow32(high).max16(simd.vector([1_u16; 16])).to();
        *found = low.fit16(high).to_le_bytes();
    }
}
