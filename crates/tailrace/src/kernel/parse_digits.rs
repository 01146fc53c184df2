//! Reads decimal digits, many at a time.

#![allow(unsafe_code)]

use super::cpu::Portable;

const ONES: u64 = u64::MAX / 255;

/// The eight bytes from `start`, each with `'0'` taken off by an exclusive or.
#[inline(always)]
pub(crate) fn digits_at(text: &[u8], start: usize) -> Option<u64> {
    let word = text.get(start..start.wrapping_add(8))?.try_into().ok()?;
    Some(u64::from_le_bytes(word) ^ (0x30 * ONES))
}

/// The first `count` bytes of `word`, from 0 to 8, after leading zeros.
#[inline(always)]
pub(crate) fn first_digits(word: u64, count: usize) -> u64 {
    let half = 32u32.wrapping_sub(4 * count as u32);
    word.wrapping_shl(half).wrapping_shl(half)
}

/// Zero if every byte is a digit. Otherwise its lowest set bit is in the first byte that is not.
#[inline(always)]
pub(crate) fn non_digits(word: u64) -> u64 {
    (word.wrapping_add(0x76 * ONES) | word) & (0x80 * ONES)
}

/// How many bytes at the start of `word` are digits.
#[inline(always)]
pub(crate) fn digit_count(word: u64) -> usize {
    non_digits(word).trailing_zeros() as usize / 8
}

/// Each byte with ten times the one before it, so that it holds the two-digit number which ends there.
#[inline(always)]
pub(crate) fn digit_pairs(word: u64) -> u64 {
    word.wrapping_mul(10 << 8 | 1)
}

/// The number that eight digits spell.
#[inline(always)]
pub(crate) fn eight_digits(word: u64) -> u64 {
    let pairs = (digit_pairs(word) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The number in the `count` bytes from `start`, if all are digits, `count` is at most 24 and the
/// number is below 10¹⁹. It also gives `None` near the end of `text`.
#[inline(always)]
pub(crate) fn digits_value(text: &[u8], start: usize, count: usize) -> Option<u64> {
    let first = digits_at(text, start)?;
    if count <= 8 {
        let word = first_digits(first, count);
        return (non_digits(word) == 0).then(|| eight_digits(word));
    }
    let end = start + count;
    let high_count = count.saturating_sub(16);
    let middle_count = count - 8 - high_count;
    let high = first_digits(first, high_count);
    let middle = first_digits(digits_at(text, start + high_count)?, middle_count);
    let low = digits_at(text, end - 8)?;
    let are_digits = non_digits(high) | non_digits(middle) | non_digits(low) == 0;
    let [high, middle, low] = [eight_digits(high), eight_digits(middle), eight_digits(low)];
    (are_digits & (count <= 24) & (high < 1000))
        .then(|| (high * 100_000_000 + middle) * 100_000_000 + low)
}

/// Up to 24 digits that are below 10¹⁹ as one number, and how many of them follow a decimal mark.
pub(crate) trait Decimals: Copy {
    /// Reads the `count` bytes before `end`: nothing, digits, or digits on both sides of `mark`. It may
    /// also give `None` near the ends of `text`.
    fn decimal(self, text: &[u8], end: usize, count: usize, mark: u8) -> Option<(u64, usize)>;
}

impl Decimals for Portable {
    #[inline(always)]
    fn decimal(self, text: &[u8], end: usize, count: usize, mark: u8) -> Option<(u64, usize)> {
        let start = end - count;
        let mut whole = digit_count(digits_at(text, start)?);
        if whole == 8 {
            whole = text[start..end]
                .iter()
                .take_while(|it| it.is_ascii_digit())
                .count();
        }
        if whole >= count {
            return Some((digits_value(text, start, count)?, 0));
        }
        let scale = count - whole - 1;
        if text[start + whole] != mark || whole == 0 || scale == 0 || count > 24 {
            return None;
        }
        let value = u128::from(digits_value(text, start, whole)?) * 10u128.pow(scale as u32)
            + u128::from(digits_value(text, end - scale, scale)?);
        (value < 10u128.pow(19)).then_some((value as u64, scale))
    }
}

#[cfg(target_arch = "x86_64")]
impl Decimals for super::cpu::Avx2 {
    #[inline(always)]
    fn decimal(self, text: &[u8], end: usize, count: usize, mark: u8) -> Option<(u64, usize)> {
        use std::arch::x86_64::*;
        static LAST: [[u8; 32]; 2] = [[0; 32], [0xff; 32]];
        let load = |bytes: &[u8]| -> __m256i { bytemuck::pod_read_unaligned(&bytes[..32]) };
        let last = |count: usize| load(&LAST.as_flattened()[count..]);
        let window = text
            .get(end.wrapping_sub(33)..end)
            .filter(|_| count <= 24)?;
        // SAFETY: `self` proves AVX2.
        unsafe {
            let (zeros, nines) = (_mm256_set1_epi8(b'0' as i8), _mm256_set1_epi8(9));
            let bytes = _mm256_and_si256(_mm256_xor_si256(load(&window[1..]), zeros), last(count));
            let marks = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((mark ^ b'0') as i8));
            let marks = _mm256_movemask_epi8(marks) as u32;
            let digits = _mm256_cmpeq_epi8(_mm256_min_epu8(bytes, nines), bytes);
            let others = !_mm256_movemask_epi8(digits) as u32;
            let ends = (0x1_0000_0000u64 >> count) as u32 | 1 << 31;
            // The digits before the mark move up over it. Without a mark, all 32 bytes stay.
            let staying = marks.leading_zeros() as usize;
            let moved = _mm256_xor_si256(load(window), zeros);
            let moved = _mm256_and_si256(moved, last(count.saturating_sub(1)));
            let joined = _mm256_blendv_epi8(moved, bytes, last(staying));
            let pairs = _mm256_maddubs_epi16(joined, _mm256_set1_epi16(1 << 8 | 10));
            let fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
            let fours = _mm_packus_epi32(
                _mm256_castsi256_si128(fours),
                _mm256_extracti128_si256::<1>(fours),
            );
            let eights = _mm_madd_epi16(fours, _mm_set1_epi32(1 << 16 | 10_000));
            let (high, low) = (
                _mm_extract_epi32::<1>(eights) as u64,
                _mm_extract_epi64::<1>(eights) as u64,
            );
            let faults = (marks ^ others) | (marks & marks.wrapping_sub(1)) | (marks & ends);
            if faults != 0 || high >= 1000 {
                return None;
            }
            let value = high * 10u64.pow(16) + u64::from(low as u32) * 100_000_000 + (low >> 32);
            Some((value, staying % 32))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::masks::with_masks;

    #[test]
    fn decimals_equal_a_plain_reading() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let mut text: Vec<u8> = (0..80).map(|_| random.u8(b'0'..=b'9')).collect();
            let (end, count) = (60, random.usize(..28));
            text[end - count..][..random.usize(..8)].fill(b'0');
            for byte in [b'.', b'.', random.u8(..)] {
                text[random.usize(20..80)] = byte;
            }
            let field = String::from_utf8_lossy(&text[end - count..end]);
            let (whole, fraction) = field.split_once('.').unwrap_or((&field, ""));
            let is_sound = count <= 24 && !field.starts_with('.') && !field.ends_with('.');
            let value = format!("0{whole}{fraction}").parse().ok();
            let expected = value
                .filter(|it| is_sound && *it < 10u64.pow(19))
                .map(|it| (it, fraction.len()));
            assert_eq!(
                Portable.decimal(&text, end, count, b'.'),
                expected,
                "{field}"
            );
            assert_eq!(
                with_masks!(|it| it.decimal(&text, end, count, b'.')),
                expected,
                "{field}"
            );
        }
    }

    #[test]
    fn values_equal_those_of_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..50_000 {
            let (count, zeros) = (random.usize(1..28), random.usize(..8));
            let mut text: Vec<u8> = (0..40).map(|_| random.u8(b'0'..=b'9')).collect();
            text[..zeros].fill(b'0');
            text[random.usize(..40)] = random.u8(..);
            let digits = Some(&text[..count]).filter(|it| it.iter().all(u8::is_ascii_digit));
            let expected = digits.and_then(|it| str::from_utf8(it).unwrap().parse().ok());
            let expected = expected.filter(|value| *value < 10u64.pow(19) && count <= 24);
            assert_eq!(digits_value(&text, 0, count), expected, "{text:?} {count}");
        }
    }
}
