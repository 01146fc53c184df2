//! Finding one match for each two numbers of an array whose numbers repeat in no order.
//!
//! A match for one number costs LZ4 three bytes. The next number and the high bytes before it often
//! stood together too, and then a literal or two and one match serve both. That is smaller, and
//! halves the sequences that both ends work through.

use std::hint::select_unpredictable;

use super::cpu::Cpu;
use super::matches::{LAST_LITERALS, Match};
use super::numbers::{NEIGHBOUR, Table};

/// Matches are measured backwards from a pair's end, over this many bytes.
const REACH: usize = 32;
/// Pairs that go through each stage together, so that no stage waits for the last one's stores.
const BATCH: usize = 64;
/// The most bytes in one search.
const LONGEST: usize = 8 << 10;
/// Until it has seen this many bytes, the table may lack numbers that do repeat.
const WARM: usize = 16 << 10;

/// An array to search, from its next number on.
#[derive(Clone, Copy)]
pub(super) struct Pairs {
    pub(super) start: usize,
    /// The bytes in a number: 4, 8 or 16.
    pub(super) width: usize,
    /// The low bits of a pair's first number that are left to a literal: 0 or 8.
    pub(super) low_bits: u32,
    /// How many bytes have been searched.
    pub(super) seen: usize,
}

/// What a search met.
#[derive(Default)]
struct Tally {
    pairs: usize,
    /// Pairs with no match that reaches into their first number.
    new: usize,
    /// Pairs whose match also covers the number before them, or goes on with the last one.
    longer: usize,
    matches: usize,
}

impl Pairs {
    /// Finds matches in about `len` bytes. Gives how many it found, where it stopped, and how to go on
    /// unless another finder would do better.
    #[inline(always)]
    pub(super) fn find(
        mut self,
        cpu: impl Cpu,
        table: &mut Table,
        input: &[u8],
        len: usize,
        found: &mut [Match],
    ) -> (usize, usize, Option<Self>) {
        while self.start < REACH + NEIGHBOUR {
            self.start += self.width;
        }
        let len = len
            .min(LONGEST)
            .min((input.len() - LAST_LITERALS).saturating_sub(self.start));
        let tally = match self.width {
            4 => self.search::<4>(cpu, table, input, len, found),
            8 => self.search::<8>(cpu, table, input, len, found),
            _ => self.search::<16>(cpu, table, input, len, found),
        };
        let searched = tally.pairs * 2 * self.width;
        (self.start, self.seen) = (self.start + searched, self.seen + searched);
        let mut goes_on = tally.pairs > 0 && (self.seen < WARM || 2 * tally.new < tally.pairs);
        if self.width == 4 && 8 * tally.longer > tally.pairs {
            // There are so few values that two serve as one number.
            (self.width, self.low_bits) = (8, 0);
        } else {
            goes_on &= 2 * tally.longer < tally.pairs;
        }
        (tally.matches, self.start, goes_on.then_some(self))
    }

    #[inline(always)]
    fn search<const WIDTH: usize>(
        self,
        cpu: impl Cpu,
        table: &mut Table,
        input: &[u8],
        len: usize,
        found: &mut [Match],
    ) -> Tally {
        let pairs = (len / (2 * WIDTH)).min(found.len() / 2);
        let mut tally = Tally {
            pairs,
            ..Tally::default()
        };
        let stop = self.start + pairs * 2 * WIDTH;
        assert!(
            table.end.max(REACH + NEIGHBOUR) <= self.start && (pairs == 0 || stop <= input.len())
        );
        // How many bytes before `end` equal those `offset` before them, and that offset.
        let measure = |end: usize, offset: usize| {
            let offset = offset.min(end - REACH);
            // SAFETY: `end` is in `start..=stop`, and the offset stays within the input.
            let len = unsafe {
                let ours = input.as_ptr().add(end - REACH);
                cpu.common_suffix(&*ours.cast(), &*ours.sub(offset).cast())
            };
            (len, offset)
        };
        let better = |one: (usize, usize), other: (usize, usize)| {
            select_unpredictable(one.0 >= other.0, one, other)
        };
        let number_at = |at: usize| {
            // SAFETY: each use reads a number that ends by `stop`. The table holds only earlier
            // places, as the assertion makes sure, so no offset leads before the input.
            unsafe {
                let number = input.as_ptr().add(at);
                match WIDTH {
                    4 => u32::from_le_bytes(*number.cast()).into(),
                    _ => u64::from_le_bytes(*number.cast()),
                }
            }
        };
        let mut last_offset = 0;
        for start in (self.start..stop).step_by(BATCH * 2 * WIDTH) {
            let count = BATCH.min((stop - start) / (2 * WIDTH));
            let places = (0..count).map(|index| (index, start + index * 2 * WIDTH));
            // The likely offsets of the first number, the second and both.
            let mut offsets = [[0_u16; BATCH]; 3];
            for (index, at) in places.clone() {
                let (first, second) = (number_at(at), number_at(at + WIDTH));
                let both = !(first >> self.low_bits).rotate_left(29) ^ second;
                offsets[0][index] = table.replace(first, at);
                // Places must enter in order, so that any key finds only earlier ones.
                offsets[2][index] = table.replace(both, at);
                offsets[1][index] = table.replace(second, at + WIDTH);
            }
            for (offsets, skip) in offsets.iter_mut().zip([0, WIDTH, 0]) {
                for (index, offset) in offsets.iter_mut().enumerate() {
                    let at = (start + skip) as u16;
                    *offset = at
                        .wrapping_add((index * 2 * WIDTH) as u16)
                        .wrapping_sub(*offset)
                        .max(1);
                }
            }
            for (index, at) in places {
                let (middle, end) = (at + WIDTH, at + 2 * WIDTH);
                let [first, second, both] = [0, 1, 2].map(|key| usize::from(offsets[key][index]));
                let is_known = number_at(middle - both) == number_at(middle);
                let mut best = measure(end, select_unpredictable(is_known, both, second));
                let mut push = |end: usize, (len, offset): (usize, usize)| {
                    // SAFETY: a pair has at most two matches, and `found` has room for those.
                    *unsafe { found.get_unchecked_mut(tally.matches) } =
                        Match::new(end - len, end, offset);
                    tally.matches += 1;
                };
                if best.0 <= WIDTH {
                    push(
                        middle,
                        better(measure(middle, first), measure(middle, NEIGHBOUR)),
                    );
                    best = better(best, measure(end, NEIGHBOUR));
                }
                push(end, best);
                tally.longer += usize::from(if 3 * WIDTH <= REACH {
                    best.0 >= 3 * WIDTH
                } else {
                    best.1 == last_offset
                });
                last_offset = best.1;
            }
        }
        tally.new = tally.matches - pairs;
        table.end = stop;
        tally
    }
}
