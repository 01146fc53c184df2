//! Finds given bytes in text, many at a time, as masks with a bit for each byte.

#![allow(unsafe_code)]

use super::bitmap::bits_of_bytes;
pub(crate) use super::bitmap::extract::prefix_xor;
use super::cpu::Portable;
use super::vector::{Simd, Vector};

pub(crate) trait Masks: Copy {
    /// Where `block` has one of `bytes`.
    fn any_of<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64;

    /// The position of the first quote, backslash or control character, or 16 if there is none.
    /// It is fast even where it is not compiled for the best instructions.
    fn string_stop(self, block: &[u8; 16]) -> usize;

    /// How many leading bytes the two have in common. It too is fast anywhere.
    fn common_prefix(self, a: &[u8; 48], b: &[u8; 48]) -> usize;
}

const ONES: u64 = u64::MAX / 255;

/// The top bit of each byte of `word` that is zero.
#[inline(always)]
fn zero_bytes(word: u64) -> u64 {
    !(((word & (0x7f * ONES)) + 0x7f * ONES) | word) & (0x80 * ONES)
}

impl Masks for Portable {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64 {
        let mut found = [0; 64];
        for byte in bytes {
            for (found, other) in found.iter_mut().zip(block) {
                *found |= u8::from(*other == byte);
            }
        }
        bits_of_bytes(&found)
    }

    #[inline(always)]
    fn string_stop(self, block: &[u8; 16]) -> usize {
        let stops = |word: u64| {
            zero_bytes(word ^ (0x22 * ONES))
                | zero_bytes(word ^ (0x5c * ONES))
                | zero_bytes(word & (0xe0 * ONES))
        };
        let block = u128::from_le_bytes(*block);
        let found = u128::from(stops(block as u64)) | u128::from(stops((block >> 64) as u64)) << 64;
        found.trailing_zeros() as usize / 8
    }

    #[inline(always)]
    fn common_prefix(self, a: &[u8; 48], b: &[u8; 48]) -> usize {
        let pairs = a.as_chunks().0.iter().zip(b.as_chunks().0);
        let differences = pairs.map(|(a, b)| u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b));
        let first = differences.enumerate().find(|(_, bits)| *bits != 0);
        first.map_or(48, |(index, bits)| {
            8 * index + bits.trailing_zeros() as usize / 8
        })
    }
}

#[inline(always)]
fn any_in_vectors<const N: usize>(simd: impl Simd, block: &[u8; 64], bytes: [u8; N]) -> u64 {
    let [low, high]: [[u8; 32]; 2] = bytemuck::cast(*block);
    let (mut in_low, mut in_high) = (simd.each8(0), simd.each8(0));
    for byte in bytes {
        in_low = in_low | simd.vector(low).equal8(simd.each8(byte));
        in_high = in_high | simd.vector(high).equal8(simd.each8(byte));
    }
    in_low.mask8_with(in_high)
}

#[cfg(target_arch = "x86_64")]
impl Masks for super::cpu::Avx2 {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64 {
        any_in_vectors(self, block, bytes)
    }

    #[inline(always)]
    fn string_stop(self, block: &[u8; 16]) -> usize {
        use std::arch::x86_64::*;
        let bytes: __m128i = bytemuck::cast(*block);
        // SAFETY: every x86-64 processor has SSE2.
        let found = unsafe {
            let quotes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(0x22));
            let backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(0x5c));
            let controls = _mm_cmpeq_epi8(bytes, _mm_min_epu8(bytes, _mm_set1_epi8(0x1f)));
            _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quotes, backslashes), controls))
        };
        (found | 1 << 16).trailing_zeros() as usize
    }

    #[inline(always)]
    fn common_prefix(self, a: &[u8; 48], b: &[u8; 48]) -> usize {
        use std::arch::x86_64::*;
        let (a, b): ([__m128i; 3], [__m128i; 3]) = (bytemuck::cast(*a), bytemuck::cast(*b));
        // SAFETY: every x86-64 processor has SSE2.
        let same =
            |part: usize| unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(a[part], b[part])) as u64 };
        (same(0) | same(1) << 16 | same(2) << 32).trailing_ones() as usize
    }
}

#[cfg(target_arch = "aarch64")]
impl Masks for super::cpu::Neon {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &[u8; 64], bytes: [u8; N]) -> u64 {
        any_in_vectors(self, block, bytes)
    }

    #[inline(always)]
    fn string_stop(self, block: &[u8; 16]) -> usize {
        use std::arch::aarch64::*;
        let bytes: uint8x16_t = bytemuck::cast(*block);
        // SAFETY: `self` proves NEON.
        let nibbles = unsafe {
            let quotes = vceqq_u8(bytes, vdupq_n_u8(0x22));
            let backslashes = vceqq_u8(bytes, vdupq_n_u8(0x5c));
            let controls = vcltq_u8(bytes, vdupq_n_u8(0x20));
            let found = vorrq_u8(vorrq_u8(quotes, backslashes), controls);
            // Narrowing each pair of bytes keeps four bits of both.
            vshrn_n_u16::<4>(bytemuck::cast(found))
        };
        bytemuck::cast::<_, u64>(nibbles).trailing_zeros() as usize / 4
    }

    #[inline(always)]
    fn common_prefix(self, a: &[u8; 48], b: &[u8; 48]) -> usize {
        use std::arch::aarch64::*;
        let (a, b): ([uint8x16_t; 3], [uint8x16_t; 3]) = (bytemuck::cast(*a), bytemuck::cast(*b));
        let places: [uint8x16_t; 3] =
            bytemuck::cast(std::array::from_fn::<u8, 48, _>(|at| at as u8));
        // SAFETY: `self` proves NEON.
        unsafe {
            // The place of each byte that differs, and 255 for the others.
            let differing = |part: usize| vorrq_u8(vceqq_u8(a[part], b[part]), places[part]);
            let least = vminq_u8(vminq_u8(differing(0), differing(1)), differing(2));
            usize::from(vminvq_u8(least)).min(48)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(masks: impl Masks) {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let alphabet = [random.u8(..), random.u8(32..), random.u8(32..), 0xa2, 0xdc];
            let block: [u8; 64] = std::array::from_fn(|_| alphabet[random.usize(..5)]);
            let bits = (0..64).filter(|at| block[*at] == alphabet[0]);
            let expected = bits.fold(0, |mask, at| mask | 1 << at);
            assert_eq!(masks.any_of(&block, [alphabet[0]]), expected);
            let either = masks.any_of(&block, [alphabet[0], alphabet[1]]);
            assert_eq!(either, expected | masks.any_of(&block, [alphabet[1]]));
            let start = block.first_chunk().unwrap();
            let stop = start
                .iter()
                .position(|byte| matches!(byte, b'"' | b'\\' | ..0x20));
            assert_eq!(masks.string_stop(start), stop.unwrap_or(16));
            let (mut other, changed) = (block, random.usize(..64));
            other[changed] ^= random.u8(1..);
            let common =
                masks.common_prefix(block.first_chunk().unwrap(), other.first_chunk().unwrap());
            assert_eq!(common, changed.min(48));
        }
    }

    #[test]
    fn masks_equal_a_plain_search() {
        check(Portable);
        crate::kernel::cpu::with_best_cpu!(|masks| check(masks));
    }
}
