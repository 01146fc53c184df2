//! Reads up to 64 numbers side by side. The loops have no branches, so that they are vectorised.

use super::parse_digits::{eight_digits, non_digits};

pub(crate) const LANES: usize = 64;
const ONES: u64 = u64::MAX / 255;

/// Numbers in their usual spelling: an optional minus, digits without a leading zero, and perhaps a
/// decimal mark and more digits. An empty field is a zero without digits.
pub(crate) struct Numbers {
    /// All the digits of each as one number, which is below 2⁶³.
    pub(crate) digits: [u64; LANES],
    /// How many of those follow the mark.
    pub(crate) scales: [u64; LANES],
    /// All ones for a minus, and otherwise zero.
    pub(crate) signs: [u64; LANES],
    /// The bytes before the end of each field, which end in the last word used, and its length.
    words: [[u64; LANES]; 3],
    lengths: [u64; LANES],
}

/// What the fields were.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    /// A bit for each field that is not such a number, is too long or is too near the start of the text.
    pub(crate) others: u64,
    /// A bit for each field that is not empty.
    pub(crate) filled: u64,
    /// Bit `n` says that some number has `n` digits before its mark, or after it.
    pub(crate) whole_digits: u64,
    pub(crate) scales: u64,
    pub(crate) has_negative: bool,
}

#[inline(always)]
fn all_if(is_so: bool) -> u64 {
    0u64.wrapping_sub(is_so.into())
}

#[inline(always)]
fn shift_left(word: u64, bits: u64) -> u64 {
    if bits < 64 { word << bits } else { 0 }
}

#[inline(always)]
fn shift_right(word: u64, bits: u64) -> u64 {
    if bits < 64 { word >> bits } else { 0 }
}

impl Numbers {
    pub(crate) fn new() -> Self {
        Self {
            digits: [0; LANES],
            scales: [0; LANES],
            signs: [0; LANES],
            words: [[0; LANES]; 3],
            lengths: [0; LANES],
        }
    }

    /// Reads `count` fields of `text`, each from a start to an end. `words` is how many eights of bytes
    /// the longest field is thought to have, and is set to what it had.
    #[inline(always)]
    pub(crate) fn read<const HAS_MARK: bool>(
        &mut self,
        text: &[u8],
        (count, span): (usize, impl Fn(usize) -> (usize, usize)),
        mark: u8,
        words: &mut usize,
    ) -> Summary {
        let count = count.min(LANES);
        loop {
            let longest = match *words {
                ..=1 => self.gather::<1>(text, count, &span),
                2 => self.gather::<2>(text, count, &span),
                _ => self.gather::<3>(text, count, &span),
            };
            let needed = longest.div_ceil(8).clamp(1, 3);
            match std::mem::replace(words, needed).max(1) {
                gathered if gathered < needed => {}
                1 => return self.parse::<1, HAS_MARK>(count, mark),
                2 => return self.parse::<2, HAS_MARK>(count, mark),
                _ => return self.parse::<3, HAS_MARK>(count, mark),
            }
        }
    }

    /// Gives the greatest length.
    #[inline(always)]
    fn gather<const WORDS: usize>(
        &mut self,
        text: &[u8],
        count: usize,
        span: &impl Fn(usize) -> (usize, usize),
    ) -> usize {
        for lane in 0..count {
            let (start, end) = span(lane);
            self.lengths[lane] = (end - start) as u64;
            let window = text
                .get(..end)
                .and_then(|it| it.get(end.checked_sub(8 * WORDS)?..));
            let bytes = window.unwrap_or(&[0xff; 24][..8 * WORDS]).as_chunks().0;
            for (words, word) in self.words.iter_mut().zip(bytes).take(WORDS) {
                words[lane] = u64::from_le_bytes(*word);
            }
        }
        self.lengths[..count]
            .iter()
            .fold(0, |most, length| most.max(*length as u32)) as usize
    }

    #[inline(always)]
    fn parse<const WORDS: usize, const HAS_MARK: bool>(
        &mut self,
        count: usize,
        mark: u8,
    ) -> Summary {
        let (mut summary, mut signs) = (Summary::default(), 0);
        let marks = u64::from(mark ^ b'0') * ONES;
        for lane in 0..count {
            let mut words = [0; WORDS];
            for (word, lanes) in words.iter_mut().zip(&self.words) {
                *word = lanes[lane] ^ (0x30 * ONES);
            }
            // The bits of word `index` that come before the last `length` bytes.
            let before =
                |index: usize, length: u64| (64 * (WORDS - index) as u64).wrapping_sub(8 * length);
            let first_of = |length: u64| {
                let bytes =
                    (0..WORDS).map(|index| shift_right(words[index], before(index, length)));
                bytes.fold(0, |all, byte| all | byte) & 0xff
            };
            let length = self.lengths[lane];
            let sign = all_if((first_of(length) == u64::from(b'-' ^ b'0')) & (length as i64 > 1));
            let length = length.wrapping_add(sign);
            let starts_with_zero = first_of(length) == 0;
            let mut is_other = self.lengths[lane] as i64 > 8 * WORDS as i64;

            let mut found = [0; WORDS];
            for index in 0..WORDS {
                words[index] &= shift_left(u64::MAX, (before(index, length) as i64).max(0) as u64);
                found[index] = non_digits(words[index]);
            }
            let (mut scale, mut has_mark) = (0, 0);
            if HAS_MARK {
                // From the last word on, the digits before the mark move up over it.
                for index in (0..WORDS).rev() {
                    let (bit, is_here) = (found[index], all_if(found[index] != 0));
                    let byte = (bit << 1).wrapping_sub(bit >> 7);
                    is_other |= (bit & bit.wrapping_sub(1))
                        | ((words[index] ^ marks) & byte)
                        | (is_here & has_mark)
                        != 0;
                    let staying = (!is_here | (bit << 1).wrapping_neg()) & !has_mark;
                    let carried = if index > 0 { words[index - 1] >> 56 } else { 0 };
                    words[index] =
                        (words[index] & staying) | ((words[index] << 8 | carried) & !staying);
                    scale += u64::from(staying.count_ones() / 8);
                    has_mark |= is_here;
                }
                scale &= has_mark;
            } else {
                is_other |= found.into_iter().fold(0, |all, bits| all | bits) != 0;
            }
            let whole = length.wrapping_sub(scale).wrapping_add(has_mark);
            is_other |= (has_mark != 0) & ((scale == 0) | (whole == 0));
            // Only a double keeps the sign of `-0`.
            is_other |= starts_with_zero & ((whole as i64 > 1) | (!HAS_MARK & (sign != 0)));

            let mut digits = eight_digits(words[0]);
            is_other |= (WORDS == 3) & (digits as i64 >= 922);
            for word in &words[1..] {
                digits = digits
                    .wrapping_mul(100_000_000)
                    .wrapping_add(eight_digits(*word));
            }
            (self.digits[lane], self.scales[lane], self.signs[lane]) = (digits, scale, sign);
            let is_number = u64::from(!is_other);
            summary.others |= u64::from(is_other) << lane;
            summary.filled |= u64::from(length != 0) << lane;
            summary.whole_digits |= shift_left(is_number, whole);
            summary.scales |= shift_left(is_number, scale);
            signs |= sign & is_number;
        }
        summary.has_negative = signs != 0;
        summary
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::cpu::vectorised;

    /// The sign, the digits and the scale.
    fn plainly(field: &str, has_mark: bool) -> Option<(bool, u64, u64)> {
        let rest = field.strip_prefix('-').filter(|rest| !rest.is_empty());
        let (is_negative, rest) = (rest.is_some(), rest.unwrap_or(field));
        let (whole, fraction) = rest
            .split_once('.')
            .filter(|_| has_mark)
            .unwrap_or((rest, ""));
        let is_code = whole.starts_with('0') && (whole.len() > 1 || (is_negative && !has_mark));
        let is_sound =
            field.len() <= 24 && !rest.starts_with('.') && !rest.ends_with('.') && !is_code;
        let digits = format!("0{whole}{fraction}").parse().ok();
        let digits = digits.filter(|digits| is_sound && *digits < 922 * 10u64.pow(16))?;
        Some((is_negative, digits, fraction.len() as u64))
    }

    #[test]
    fn numbers_equal_a_plain_reading() {
        let (mut random, mut numbers, mut words) = (fastrand::Rng::with_seed(1), Numbers::new(), 0);
        for round in 0..3000 {
            let longest = [8, 16, 27][random.usize(..3)];
            let mut text = vec![b'7'; 24];
            let spans = Vec::from_iter((0..random.usize(..=LANES)).map(|_| {
                let (start, length) = (text.len(), random.usize(..=longest));
                text.extend((0..length).map(|_| random.u8(b'0'..=b'9')));
                for (byte, within) in [(b'0', 2), (b'-', 3), (b'.', longest), (random.u8(..), 200)]
                {
                    text[start..]
                        .get_mut(random.usize(..within))
                        .filter(|_| random.bool())
                        .into_iter()
                        .for_each(|it| *it = byte);
                }
                (start, text.len())
            }));
            let (fields, has_mark) = ((spans.len(), |lane: usize| spans[lane]), round % 2 == 0);
            let summary = vectorised(|| match has_mark {
                true => numbers.read::<true>(&text, fields, b'.', &mut words),
                false => numbers.read::<false>(&text, fields, b'.', &mut words),
            });
            for (lane, (start, end)) in spans.iter().enumerate() {
                let field = String::from_utf8_lossy(&text[*start..*end]);
                let found = (
                    numbers.signs[lane] != 0,
                    numbers.digits[lane],
                    numbers.scales[lane],
                );
                let found = Some(found).filter(|_| summary.others >> lane & 1 == 0);
                assert_eq!(found, plainly(&field, has_mark), "{field}");
                assert_eq!(summary.filled >> lane & 1 == 0, field.is_empty());
            }
        }
    }
}
