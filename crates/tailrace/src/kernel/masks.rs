//! Finds given bytes in text, many at a time, as masks with a bit for each byte.

#![allow(unsafe_code)]

use super::cpu::Portable;

pub(crate) trait Masks: Copy {
    /// Where `block` has `byte`.
    fn equal(self, block: &[u8; 64], byte: u8) -> u64;

    /// The position of the first quote, backslash or control character, or 16 if there is none.
    /// It is fast even where it is not inlined into [`with_masks`].
    fn string_stop(self, block: &[u8; 16]) -> usize;

    /// How many leading bytes the two have in common. It too is fast anywhere.
    fn common_prefix(self, a: &[u8; 48], b: &[u8; 48]) -> usize;
}

/// Evaluates the expression with the best [`Masks`], compiled for its instructions if it is inlined.
macro_rules! with_masks {
    (|$masks:ident| $work:expr) => {
        match $crate::kernel::cpu::instruction_set() {
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::cpu::InstructionSet::Avx2($masks) => $masks.enter(
                #[inline(always)]
                || $work,
            ),
            $crate::kernel::cpu::InstructionSet::Portable => {
                let $masks = $crate::kernel::cpu::Portable;
                $work
            }
        }
    };
}
pub(crate) use with_masks;

/// Each bit is the parity of the bits up to it, so it marks the bytes from an opening quote to just
/// before its closing one.
#[inline(always)]
pub(crate) fn prefix_xor(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32]
        .into_iter()
        .fold(mask, |mask, shift| mask ^ mask << shift)
}

const ONES: u64 = u64::MAX / 255;

/// The top bit of each byte of `word` that is zero.
#[inline(always)]
fn zero_bytes(word: u64) -> u64 {
    !(((word & (0x7f * ONES)) + 0x7f * ONES) | word) & (0x80 * ONES)
}

impl Masks for Portable {
    #[inline(always)]
    fn equal(self, block: &[u8; 64], byte: u8) -> u64 {
        let words = block.as_chunks().0.iter().enumerate();
        words.fold(0, |mask, (index, word)| {
            let found = zero_bytes(u64::from_le_bytes(*word) ^ (u64::from(byte) * ONES));
            mask | (found.wrapping_mul(0x0002_0408_1020_4081) >> 56) << (8 * index)
        })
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

#[cfg(target_arch = "x86_64")]
impl Masks for super::cpu::Avx2 {
    #[inline(always)]
    fn equal(self, block: &[u8; 64], byte: u8) -> u64 {
        use std::arch::x86_64::*;
        let [low, high]: [__m256i; 2] = bytemuck::cast(*block);
        // SAFETY: `self` proves AVX2.
        let (low, high) = unsafe {
            let wanted = _mm256_set1_epi8(byte as i8);
            (
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, wanted)),
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, wanted)),
            )
        };
        u64::from(low as u32) | u64::from(high as u32) << 32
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
            assert_eq!(masks.equal(&block, alphabet[0]), expected);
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
        with_masks!(|masks| check(masks));
    }
}
