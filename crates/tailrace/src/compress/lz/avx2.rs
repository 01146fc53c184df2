//! The vector steps in AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::cpu::Cpu;
use super::scan::{GROUP, Group, Hashing, MULTIPLIERS};
use super::snappy_steps::{BEYOND, BLOCK, Pairing, Steps};
use crate::kernel::cpu::Avx2;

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

// SAFETY: the token proves the instructions, a slot is the top `bits` bits of a hash, and the tests
// compare the results with the portable ones.
unsafe impl Cpu for Avx2 {
    type Vector = __m256i;

    const MEASURES: bool = true;

    #[inline(always)]
    fn measure(self, input: &[u8; BLOCK + BEYOND], pairing: Pairing, steps: &mut Steps) {
        // SAFETY: `self` proves AVX2.
        unsafe { steps.measure_avx2(input, pairing) }
    }

    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.enter(work)
    }

    #[inline(always)]
    fn hash(self, input: &[u8], start: usize, hashing: Hashing, groups: &mut [Group]) {
        let Hashing { width, bits } = hashing;
        let mut from = input[start..][..groups.len() * GROUP + 16].as_ptr();
        // SAFETY: `self` proves AVX2. No load ends more than 16 bytes after the groups' bytes, and
        // each store fills half of an array.
        unsafe {
            let steps: [u32; 8] = std::array::from_fn(|i| i as u32);
            let mut positions = _mm256_add_epi32(_mm256_set1_epi32(start as i32), cast(steps));
            let last_words = _mm256_add_epi8(cast(WORDS), _mm256_set1_epi8(width as i8 - 4));
            for group in groups {
                for half in [0, 8] {
                    let bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128(from.cast()));
                    let first = _mm256_shuffle_epi8(bytes, cast(WORDS));
                    let second = _mm256_shuffle_epi8(bytes, last_words);
                    let hash = _mm256_add_epi32(
                        _mm256_mullo_epi32(first, cast([MULTIPLIERS[0]; 8])),
                        _mm256_mullo_epi32(second, cast([MULTIPLIERS[1]; 8])),
                    );
                    let slots = _mm256_srlv_epi32(hash, cast([32 - bits; 8]));
                    let entries =
                        _mm256_add_epi32(_mm256_sllv_epi32(hash, cast([bits; 8])), positions);
                    _mm256_storeu_si256(group.slots.as_mut_ptr().add(half).cast(), slots);
                    _mm256_storeu_si256(group.entries.as_mut_ptr().add(half).cast(), entries);
                    positions = _mm256_add_epi32(positions, _mm256_set1_epi32(8));
                    from = from.add(8);
                }
            }
        }
    }

    #[inline(always)]
    fn offsets(self, group: &Group) -> ([u16; GROUP], u16) {
        let (entries, older): ([__m256i; 2], [__m256i; 2]) =
            (cast(group.entries), cast(group.older));
        // SAFETY: `self` proves AVX2.
        unsafe {
            let first = _mm256_sub_epi32(entries[0], older[0]);
            let second = _mm256_sub_epi32(entries[1], older[1]);
            let offsets =
                _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi32(first, second));
            let first = _mm256_cmpeq_epi32(_mm256_srli_epi32::<16>(first), _mm256_setzero_si256());
            let second =
                _mm256_cmpeq_epi32(_mm256_srli_epi32::<16>(second), _mm256_setzero_si256());
            let found = _mm256_movemask_ps(cast(first)) | _mm256_movemask_ps(cast(second)) << 8;
            (
                cast(_mm256_max_epu16(offsets, _mm256_set1_epi16(1))),
                found as u16,
            )
        }
    }

    #[inline(always)]
    fn equal_bytes(self, left: &[u8; 32], right: &[u8; 32]) -> u32 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(cast(*left), cast(*right))) as u32 }
    }

    #[inline(always)]
    fn shuffle(self, bytes: [u8; 16], indexes: &[u8; 16]) -> [u8; 16] {
        // SAFETY: `self` proves AVX2, which includes SSSE3.
        cast(unsafe { _mm_shuffle_epi8(cast(bytes), cast(*indexes)) })
    }
}
