//! A growing row of bits, with the operations that turn Parquet's levels into Arrow's buffers.

pub(super) mod extract;
mod mask;
mod writer;

use std::ops::Range;

use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer};

use super::cpu::{vectorised, with_simd};
use super::unpack::word_at;
use super::vector::{Simd, Vector};
pub(crate) use writer::BitWriter;

/// Bits in Arrow's order. Those past the end of the last word are zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bitmap {
    words: Vec<u64>,
    len: usize,
}

/// A word whose lowest `count` bits are set, for a `count` from 1 to 64.
#[inline(always)]
fn low_bits(count: usize) -> u64 {
    u64::MAX >> (64 - count)
}

/// A bit for each byte, which must be zero or one.
#[inline(always)]
pub(crate) fn bits_of_bytes(bytes: &[u8; 64]) -> u64 {
    let words = bytes.as_chunks().0.iter().enumerate();
    words.fold(0, |bits, (index, word)| {
        // The product gathers the eight bits in its top byte.
        let gathered = u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        bits | gathered << (8 * index)
    })
}

impl Bitmap {
    pub(crate) fn filled(bit: bool, len: usize) -> Self {
        let mut bits = Self::default();
        bits.fill(bit, len);
        bits
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    pub(crate) fn get(&self, index: usize) -> bool {
        self.words[index / 64] >> (index % 64) & 1 == 1
    }

    /// Makes room for `total` bits, those held included.
    pub(crate) fn reserve(&mut self, total: usize) {
        self.words
            .reserve(total.div_ceil(64).saturating_sub(self.words.len()));
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.len = 0;
    }

    /// Appends the lowest `count` bits of `word`, for a `count` from 1 to 64.
    #[inline(always)]
    fn push(&mut self, word: u64, count: usize) {
        let (word, used) = (word & low_bits(count), self.len % 64);
        self.len += count;
        match self.words.last_mut() {
            Some(last) if used > 0 => {
                *last |= word << used;
                if used + count > 64 {
                    self.words.push(word >> (64 - used));
                }
            }
            _ => self.words.push(word),
        }
    }

    /// Appends `count` copies of `bit`.
    #[inline]
    pub(crate) fn fill(&mut self, bit: bool, count: usize) {
        let (word, used) = (if bit { u64::MAX } else { 0 }, self.len % 64);
        if let Some(last) = self.words.last_mut().filter(|_| used > 0) {
            *last |= word << used;
        }
        self.len += count;
        self.words.resize(self.len.div_ceil(64), word);
        self.clear_spare_bits();
    }

    #[inline]
    fn clear_spare_bits(&mut self) {
        if let Some(last) = self.words.last_mut() {
            *last &= low_bits((self.len - 1) % 64 + 1);
        }
    }

    /// Appends the bits of `bytes` in `range`.
    #[inline]
    pub(crate) fn extend(&mut self, bytes: &[u8], mut range: Range<usize>) {
        // Once the last word is full, the others need not be joined with it.
        let first = range.len().min(self.len.wrapping_neg() % 64);
        if first > 0 {
            self.push(word_at(bytes, range.start), first);
            range.start += first;
        }
        let (start, words) = (range.start, range.len() / 64);
        if start.is_multiple_of(8) {
            let whole = bytes[start / 8..][..words * 8].as_chunks().0;
            self.words
                .extend(whole.iter().map(|word| u64::from_le_bytes(*word)));
        } else {
            self.words
                .extend((0..words).map(|word| word_at(bytes, start + word * 64)));
        }
        self.len += words * 64;
        range.start += words * 64;
        if !range.is_empty() {
            self.push(word_at(bytes, range.start), range.len());
        }
    }

    /// Appends a bit for each of `levels`, set if it is above `level`.
    pub(crate) fn extend_above(&mut self, levels: &[u8], level: u8) {
        with_simd!(
            |simd| self.extend_above_vectors(simd, levels, level),
            self.extend_above_portable(levels, level)
        );
    }

    fn extend_above_portable(&mut self, levels: &[u8], level: u8) {
        for part in levels.chunks(64) {
            let mut are_above = [0; 64];
            for (is_above, found) in are_above.iter_mut().zip(part) {
                *is_above = u8::from(*found > level);
            }
            self.push(bits_of_bytes(&are_above), part.len());
        }
    }

    #[inline(always)]
    fn extend_above_vectors(&mut self, simd: impl Simd, levels: &[u8], level: u8) {
        let (blocks, rest) = levels.as_chunks::<64>();
        let most = simd.each8(level);
        for block in blocks {
            let [low, high]: [[u8; 32]; 2] = bytemuck::cast(*block);
            let (low, high) = (simd.vector(low), simd.vector(high));
            let at_most = (low.min8(most).equal8(low)).mask8_with(high.min8(most).equal8(high));
            self.push(!at_most, 64);
        }
        self.extend_above_portable(rest, level);
    }

    /// Removes the first `count` bits and gives them.
    pub(crate) fn take_front(&mut self, count: usize) -> Self {
        let mut rest = Self::default();
        rest.extend(self.bytes(), count..self.len);
        self.words.truncate(count.div_ceil(64));
        self.len = count;
        self.clear_spare_bits();
        std::mem::replace(self, rest)
    }

    /// The set bits among the first `count`.
    pub(crate) fn ones_before(&self, count: usize) -> usize {
        ones_before(&self.words, count)
    }

    pub(crate) fn ones(&self) -> usize {
        self.ones_before(self.len)
    }

    /// The length of the longest start of `range` that has at most `most` zeros, and its zeros.
    pub(crate) fn span_zeros(&self, range: Range<usize>, most: usize) -> (usize, usize) {
        vectorised(
            #[inline(always)]
            || {
                let mut seen = 0;
                for start in range.clone().step_by(64) {
                    let mut zeros =
                        !word_at(self.bytes(), start) & low_bits((range.end - start).min(64));
                    let count = zeros.count_ones() as usize;
                    if seen + count > most {
                        (seen..most).for_each(|_| zeros &= zeros - 1);
                        return (start - range.start + zeros.trailing_zeros() as usize, most);
                    }
                    seen += count;
                }
                (range.len(), seen)
            },
        )
    }

    /// Clears each bit that is set in `other`.
    pub(crate) fn remove(&mut self, other: &Self) {
        self.words
            .iter_mut()
            .zip(&other.words)
            .for_each(|(word, other)| *word &= !other);
    }

    /// The bits at the places that are set in `mask`.
    pub(crate) fn select(&self, mask: &Self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if super::cpu::fast_bmi2().is_some() {
            // SAFETY: the token proves BMI2 and POPCNT.
            return unsafe { self.select_bmi2(mask) };
        }
        vectorised(
            #[inline(always)]
            || self.select_with(mask, extract::extract),
        )
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "bmi2,popcnt")]
    fn select_bmi2(&self, mask: &Self) -> Self {
        self.select_with(mask, |word, mask| std::arch::x86_64::_pext_u64(word, mask))
    }

    #[inline(always)]
    fn select_with(&self, mask: &Self, extract: impl Fn(u64, u64) -> u64) -> Self {
        let mut selected = Self {
            words: Vec::with_capacity(self.words.len()),
            len: 0,
        };
        for (&word, &mask) in self.words.iter().zip(&mask.words) {
            if mask != 0 {
                selected.push(extract(word, mask), mask.count_ones() as usize);
            }
        }
        selected
    }

    /// For each set bit, the number of set bits of `items` before it; and last, all of them.
    pub(crate) fn offsets_into<O: ArrowNativeType>(&self, items: &Self) -> Vec<O> {
        let mut offsets = Vec::with_capacity(self.ones() + 1);
        vectorised(
            #[inline(always)]
            || {
                let mut before = 0;
                for (&starts, &items) in self.words.iter().zip(&items.words) {
                    let mut left = starts;
                    offsets.extend((0..starts.count_ones()).map(|_| {
                        let below = !left & left.wrapping_sub(1);
                        left &= left.wrapping_sub(1);
                        O::usize_as(before + (items & below).count_ones() as usize)
                    }));
                    before += items.count_ones() as usize;
                }
                offsets.push(O::usize_as(before));
            },
        );
        offsets
    }
}

#[inline]
fn ones_before(words: &[u64], count: usize) -> usize {
    let (whole, rest) = words.split_at(count / 64);
    let last = rest
        .first()
        .map_or(0, |word| word & ((1 << (count % 64)) - 1));
    vectorised(
        #[inline(always)]
        || {
            whole
                .iter()
                .map(|word| word.count_ones() as usize)
                .sum::<usize>()
                + last.count_ones() as usize
        },
    )
}

impl From<Bitmap> for BooleanBuffer {
    fn from(bits: Bitmap) -> Self {
        Self::new(Buffer::from_vec(bits.words), 0, bits.len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) fn bitmap(bits: impl IntoIterator<Item = bool>) -> Bitmap {
        let mut map = Bitmap::default();
        bits.into_iter().for_each(|bit| map.push(u64::from(bit), 1));
        map
    }

    #[test]
    fn agrees_with_a_vector_of_booleans() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let levels: Vec<u8> = (0..rng.usize(..300))
                .map(|_| rng.u8(..) >> rng.u8(..8))
                .collect();
            let (level, cut, most) = (
                rng.u8(..) >> rng.u8(..8),
                rng.usize(..=levels.len()),
                rng.usize(..80),
            );
            let bits: Vec<bool> = levels.iter().map(|found| *found > level).collect();
            let (mut fast, mut plain) = (Bitmap::filled(true, cut), Bitmap::filled(true, cut));
            fast.extend_above(&levels, level);
            plain.extend_above_portable(&levels, level);
            assert_eq!(fast, plain);
            assert_eq!(fast.take_front(cut), bitmap(vec![true; cut]));
            assert_eq!(fast, bitmap(bits.clone()));

            let (held, end) = (rng.usize(..130), rng.usize(cut..=bits.len()));
            let mut joined = Bitmap::filled(true, held);
            joined.extend(fast.bytes(), cut..end);
            assert_eq!(
                joined,
                bitmap([&vec![true; held], &bits[cut..end]].concat())
            );

            let ones_before = |end: usize| bits[..end].iter().filter(|bit| **bit).count();
            assert_eq!(fast.ones_before(cut), ones_before(cut));
            let zeros: Vec<_> = (cut..bits.len()).filter(|at| !bits[*at]).collect();
            let end = zeros.get(most).copied().unwrap_or(bits.len());
            assert_eq!(
                fast.span_zeros(cut..bits.len(), most),
                (end - cut, zeros.len().min(most))
            );

            let mask = bitmap(bits.iter().map(|_| rng.bool()));
            let places = || (0..bits.len()).filter(|at| mask.get(*at));
            assert_eq!(fast.select(&mask), bitmap(places().map(|at| bits[at])));
            assert_eq!(
                fast.select(&mask),
                fast.select_with(&mask, extract::extract)
            );
            let offsets: Vec<_> = places()
                .chain([bits.len()])
                .map(|at| ones_before(at) as i32)
                .collect();
            assert_eq!(mask.offsets_into::<i32>(&fast), offsets);
        }
    }
}
