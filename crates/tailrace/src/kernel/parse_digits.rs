//! Reads decimal digits, eight at a time.

const ONES: u64 = u64::MAX / 255;

/// The eight bytes from `start`, each with `'0'` taken off by an exclusive or.
#[inline(always)]
pub(crate) fn digits_at(text: &[u8], start: usize) -> Option<u64> {
    let word = text.get(start..start.wrapping_add(8))?.try_into().ok()?;
    Some(u64::from_le_bytes(word) ^ (0x30 * ONES))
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

/// The number that eight digits spell. Its multiplications are small enough to be vectorised.
#[inline(always)]
pub(crate) fn eight_digits(word: u64) -> u64 {
    let pairs =
        ((word << 3).wrapping_add(word << 1).wrapping_add(word >> 8)) & 0x00ff_00ff_00ff_00ff;
    let four = |pairs: u64| (pairs & 0xff) * 100 + (pairs >> 16 & 0xff);
    four(pairs) * 10_000 + four(pairs >> 32)
}
