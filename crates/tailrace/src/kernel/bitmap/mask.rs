//! The operations on a bitmap that marks the rows or values to read.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use super::{Bitmap, extract};
use crate::kernel::cpu::vectorised;
use crate::kernel::unpack::word_at;

impl Bitmap {
    /// `words` has a word for every 64 bits of `len`.
    pub(crate) fn from_words(words: Vec<u64>, len: usize) -> Self {
        assert_eq!(words.len(), len.div_ceil(64));
        let mut bits = Self { words, len };
        bits.clear_spare_bits();
        bits
    }

    pub(crate) fn append(&mut self, more: &Self) {
        self.extend(more.bytes(), 0..more.len);
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.len);
        let shift = range.start % 64;
        let words = &self.words[range.start / 64..range.end.div_ceil(64)];
        let mut sliced = Vec::with_capacity(words.len());
        let joined = |pair: &[u64]| pair[0] >> shift | pair[1] << 1 << (63 - shift);
        sliced.extend(words.windows(2).map(joined));
        sliced.extend(words.last().map(|last| last >> shift));
        sliced.truncate(range.len().div_ceil(64));
        Self::from_words(sliced, range.len())
    }

    pub(crate) fn ones_in(&self, range: Range<usize>) -> usize {
        let words = &self.words[range.start / 64..];
        let below = |count| super::ones_before(words, count - range.start / 64 * 64);
        below(range.end) - below(range.start)
    }

    /// The first set bit at or after `start`.
    pub(crate) fn next_one(&self, start: usize) -> Option<usize> {
        let first = self.words.get(start / 64)? >> (start % 64);
        if first != 0 {
            return Some(start + first.trailing_zeros() as usize);
        }
        let after = start / 64 + 1;
        let index = after + self.words[after..].iter().position(|word| *word != 0)?;
        Some(index * 64 + self.words[index].trailing_zeros() as usize)
    }

    pub(crate) fn last_one(&self) -> Option<usize> {
        let index = self.words.iter().rposition(|word| *word != 0)?;
        Some(index * 64 + self.words[index].ilog2() as usize)
    }

    /// Drops what follows the first `count` set bits.
    pub(crate) fn truncate_to_ones(&mut self, count: usize) {
        let mut left = count;
        let index = vectorised(
            #[inline(always)]
            || {
                self.words.iter().position(|word| {
                    let rest = left.checked_sub(word.count_ones() as usize);
                    left = rest.unwrap_or(left);
                    rest.is_none()
                })
            },
        );
        if let Some(index) = index {
            let later = (0..left).fold(self.words[index], |word, _| word & (word - 1));
            self.len = index * 64 + later.trailing_zeros() as usize;
            self.words.truncate(self.len.div_ceil(64));
            self.clear_spare_bits();
        }
    }

    /// Clears each bit that is not set in `other`.
    pub(crate) fn intersect(&mut self, other: &Self) {
        let pairs = self.words.iter_mut().zip(&other.words);
        pairs.for_each(|(word, other)| *word &= other);
    }

    /// Sets each bit that is set in `other`, which is as long.
    pub(crate) fn unite(&mut self, other: &Self) {
        let pairs = self.words.iter_mut().zip(&other.words);
        pairs.for_each(|(word, other)| *word |= other);
    }

    /// Replaces `out` with the places of the set bits.
    pub(crate) fn positions(&self, out: &mut Vec<u32>) {
        // Writing a few places too many spares a branch that cannot be predicted.
        const AT_ONCE: usize = 4;
        let ones = self.ones();
        out.resize(ones + AT_ONCE, 0);
        vectorised(
            #[inline(always)]
            || {
                let mut done = 0;
                for (index, mut word) in self.words.iter().copied().enumerate() {
                    let end = done + word.count_ones() as usize;
                    loop {
                        for place in &mut out[done..done + AT_ONCE] {
                            *place = index as u32 * 64 + word.trailing_zeros();
                            word &= word.wrapping_sub(1);
                        }
                        done += AT_ONCE;
                        if word == 0 {
                            break;
                        }
                    }
                    done = end;
                }
            },
        );
        out.truncate(ones);
    }

    /// The inverse of [`select`](Self::select): its bits, in turn, at the places set in `mask`.
    pub(crate) fn deposit(&self, mask: &Self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if crate::kernel::cpu::fast_bmi2().is_some() {
            // SAFETY: the token proves BMI2 and POPCNT.
            return unsafe { self.deposit_bmi2(mask) };
        }
        self.deposit_with(mask, extract::deposit)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "bmi2,popcnt")]
    fn deposit_bmi2(&self, mask: &Self) -> Self {
        self.deposit_with(mask, |word, mask| std::arch::x86_64::_pdep_u64(word, mask))
    }

    #[inline(always)]
    fn deposit_with(&self, mask: &Self, deposit: impl Fn(u64, u64) -> u64) -> Self {
        let mut deposited = mask.clone();
        let mut at = 0;
        for word in &mut deposited.words {
            let count = word.count_ones() as usize;
            *word = deposit(word_at(self.bytes(), at), *word);
            at += count;
        }
        deposited
    }

    /// Marks the entries of the rows that it marks. `continued` marks the entries that start no row,
    /// and `first` says whether those before the first start are marked.
    pub(crate) fn spread_over_rows(&self, continued: &Self, first: bool) -> Self {
        let mut starts = Self::filled(true, continued.len);
        starts.remove(continued);
        let mut entries = self.deposit(&starts);
        let mut carry = u64::from(first);
        for (word, continued) in entries.words.iter_mut().zip(&continued.words) {
            // Adding one at the start of a run of set bits flips all of it.
            *word |= ((*word << 1 | carry).wrapping_add(*continued) ^ continued) & continued;
            carry = *word >> 63;
        }
        entries
    }
}

impl From<&BooleanBuffer> for Bitmap {
    fn from(buffer: &BooleanBuffer) -> Self {
        let mut bits = Self::default();
        bits.extend(
            buffer.values(),
            buffer.offset()..buffer.offset() + buffer.len(),
        );
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::bitmap;
    use super::*;

    #[test]
    fn agrees_with_a_vector_of_booleans() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (len, share) = (rng.usize(..300), rng.f32() * 1.2 - 0.1);
            let bits: Vec<_> = (0..len).map(|_| rng.f32() < share).collect();
            let map = bitmap(bits.clone());
            let ones: Vec<_> = (0..len).filter(|at| bits[*at]).collect();
            let start = rng.usize(..=len);
            let end = rng.usize(start..=len);

            assert_eq!(map.slice(start..end), bitmap(bits[start..end].to_vec()));
            let buffer = BooleanBuffer::from(&bits[..]).slice(start, end - start);
            assert_eq!(Bitmap::from(&buffer), map.slice(start..end));
            assert_eq!(
                map.next_one(start),
                ones.iter().copied().find(|at| *at >= start)
            );
            assert_eq!(map.ones_in(start..end), map.slice(start..end).ones());
            assert_eq!(map.last_one(), ones.last().copied());
            let mut positions = vec![7; start];
            map.positions(&mut positions);
            assert!(positions.iter().map(|at| *at as usize).eq(ones.clone()));
            let mut truncated = map.clone();
            truncated.truncate_to_ones(start);
            assert_eq!(truncated, map.slice(0..*ones.get(start).unwrap_or(&len)));

            let dense = bitmap(ones.iter().map(|_| rng.bool()));
            let deposited = dense.deposit(&map);
            assert_eq!(deposited, dense.deposit_with(&map, extract::deposit));
            assert_eq!(deposited.select(&map), dense);
            assert_eq!(deposited.ones(), dense.ones());

            let rows = bitmap((0..len - ones.len()).map(|_| rng.bool()));
            let first = rng.bool();
            let (mut row, mut is_marked) = (0, first);
            let entries = bits.iter().map(|continues| {
                if !continues {
                    is_marked = rows.get(row);
                    row += 1;
                }
                is_marked
            });
            assert_eq!(rows.spread_over_rows(&map, first), bitmap(entries));
        }
    }
}
