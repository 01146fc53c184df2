//! Finding matches in an array of 4-, 8- or 16-byte numbers, a whole word at a time.
//!
//! A word either goes on with the last match, or repeats an earlier word, or shares its high bytes
//! with one. That takes at most two table probes for eight bytes, and no branch.

use std::cmp::Reverse;
use std::hint::select_unpredictable;
use std::mem::replace;

use super::cpu::Cpu;
use super::matches::{LAST_LITERALS, Match, extend};
use super::pairs::Pairs;

/// The bytes that [`layout`] looks at: 32 words, and one before them.
const SAMPLE: usize = 8 + 8 * 32;
/// The offset of a word's neighbour. Two words back suits numbers of either width.
pub(super) const NEIGHBOUR: usize = 16;
const BITS: u32 = 14;
/// Words between checks for a long match.
const STRETCH: usize = 8;

/// A run of words that look like numbers.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// Where the first whole number begins.
    start: usize,
    /// For how many bytes the layout is trusted.
    len: usize,
    /// The bits below the highest byte that varies, or zero if similar words are not worth finding.
    low_bits: u32,
    /// Whether the numbers have four bytes. Only pairs of those are searched.
    pub(super) is_narrow: bool,
    /// Whether more than their lowest byte varies.
    is_large: bool,
}

impl Layout {
    /// The same numbers, as pairs.
    pub(super) fn pairs(self, input: &[u8]) -> Pairs {
        let words = &input[self.start..].as_chunks::<8>().0[..SAMPLE / 8 - 1];
        let are_signs = |first: usize| {
            (words[first..].iter().step_by(2)).all(|word| *word == [0; 8] || *word == [0xff; 8])
        };
        let (skipped, width) = match self.is_narrow {
            true => (0, 4),
            false if are_signs(1) => (0, 16),
            false if are_signs(0) => (8, 16),
            false => (0, 8),
        };
        Pairs {
            start: self.start + skipped,
            width,
            low_bits: 8 * u32::from(self.is_large),
            seen: 0,
        }
    }
}

/// The layout of the bytes after `start`, if they look like wide little-endian numbers: in the high
/// half of each word, a byte repeats the last word's or, as a sign does, the byte before it.
#[inline(always)]
pub(super) fn layout(input: &[u8], start: usize, may_be_narrow: bool) -> Option<Layout> {
    let start = start.max(NEIGHBOUR);
    let sample: &[u8; SAMPLE] = input.get(start..)?.first_chunk()?;
    let [word_before, byte_before, bytes] =
        [0, 7, 8].map(|skip| sample[skip..].as_chunks::<16>().0);
    let mut repeats = [0_u8; 16];
    for row in 0..16 {
        for (place, count) in repeats.iter_mut().enumerate() {
            let byte = bytes[row][place];
            *count +=
                u8::from((byte == word_before[row][place]) | (byte == byte_before[row][place]));
        }
    }
    // For each place in a word, how many of its 32 bytes change.
    let counts: [usize; 8] =
        std::array::from_fn(|place| usize::from(32 - repeats[place] - repeats[place + 8]));
    let changes = |place: usize| counts[place % 8];
    let in_high_half =
        |low_byte: usize| (4..8).map(|place| changes(low_byte + place)).sum::<usize>();
    let low_byte = (0..8).max_by_key(|&place| (changes(place), Reverse(changes(place + 7))))?;
    if 8 * in_high_half(low_byte) > changes(low_byte) {
        // Numbers that rise, as offsets do, never come back.
        let rise = || {
            sample[low_byte % 4..].as_chunks().0[..32]
                .is_sorted_by_key(|number| u32::from_le_bytes(*number))
        };
        return narrow_layout(start, low_byte % 4, &counts).filter(|_| may_be_narrow && !rise());
    }
    // In rising numbers, no word has more in common with another than its neighbour has.
    let words = &sample[low_byte..].as_chunks().0[..8];
    let is_rising = words.is_sorted_by_key(|&word| u64::from_le_bytes(word));
    let varying = (1..4).take_while(|place| !is_rising && changes(low_byte + place) > 5);
    Some(Layout {
        start: start + low_byte,
        // Bytes of any kind can pass for numbers if few of them change.
        len: 128 << changes(low_byte).min(7),
        low_bits: 8 * varying.count() as u32,
        is_narrow: false,
        is_large: changes(low_byte + 1) > 2,
    })
}

/// The layout of 4-byte numbers whose high halves hardly change.
#[inline(always)]
fn narrow_layout(start: usize, low_byte: usize, counts: &[usize; 8]) -> Option<Layout> {
    let changes = |byte: usize| counts[(low_byte + byte) % 8] + counts[(low_byte + byte + 4) % 8];
    let is_narrow = changes(0) >= 24 && changes(2) + changes(3) <= 4;
    is_narrow.then_some(Layout {
        start: start + low_byte,
        len: 0,
        low_bits: 0,
        is_narrow: true,
        is_large: changes(1) > 4,
    })
}

/// For each hash of a word, the low bits of where it last stood.
pub(super) struct Table {
    slots: [u16; 1 << BITS],
    /// Where the last search stopped.
    pub(super) end: usize,
    /// Whether most of its matches were of whole words.
    words_repeat: bool,
    /// How many bytes it passed for each match, if most of those were of whole words.
    pub(super) match_len: Option<usize>,
}

impl Table {
    pub(super) fn new() -> Self {
        Self {
            slots: [0; _],
            end: 0,
            words_repeat: false,
            match_len: None,
        }
    }

    pub(super) fn reset(&mut self) {
        self.slots.fill(0);
        self.end = 0;
        (self.words_repeat, self.match_len) = (false, None);
    }

    /// Notes that `key` stands at `at`, and gives the low bits of where it probably stood before.
    #[inline(always)]
    pub(super) fn replace(&mut self, key: u64, at: usize) -> u16 {
        let slot = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - BITS)) as usize;
        replace(&mut self.slots[slot], at as u16)
    }

    /// The same, but gives how far back that is. The table holds only zero and earlier positions, so
    /// that is at most `at`.
    #[inline(always)]
    fn exchange(&mut self, key: u64, at: usize) -> usize {
        usize::from((at as u16).wrapping_sub(self.replace(key, at))).max(1)
    }

    /// Finds matches in about `len` bytes. Gives how many it found, and where it stopped.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        cpu: impl Cpu,
        input: &[u8],
        layout: Layout,
        len: usize,
        found: &mut [Match],
    ) -> (usize, usize) {
        let (count, end) = if layout.low_bits == 0 || self.words_repeat {
            self.find_words::<false>(cpu, input, layout, len, found)
        } else {
            self.find_words::<true>(cpu, input, layout, len, found)
        };
        let latest = &found[count.saturating_sub(64)..count];
        let partial = latest
            .iter()
            .filter(|other| other.start as usize % 8 != layout.start % 8);
        self.words_repeat = 4 * partial.count() < latest.len();
        let empty = latest.iter().filter(|other| other.start == other.end);
        let are_whole = self.words_repeat && 4 * empty.count() < latest.len();
        self.match_len = are_whole.then(|| (end - layout.start) / count);
        (count, end)
    }

    /// `PARTLY` also looks for words that differ only in their low bits.
    #[inline(always)]
    fn find_words<const PARTLY: bool>(
        &mut self,
        cpu: impl Cpu,
        input: &[u8],
        layout: Layout,
        len: usize,
        found: &mut [Match],
    ) -> (usize, usize) {
        let Layout {
            start, low_bits, ..
        } = layout;
        let len = len.min(layout.len);
        assert!(NEIGHBOUR.max(self.end) <= start && start + LAST_LITERALS <= input.len());
        assert!(!found.is_empty());
        let stretches =
            (len.min(input.len() - LAST_LITERALS - start) / 8).min(found.len() - 1) / STRETCH;
        let stop = start + stretches * STRETCH * 8;
        let word_at = |at: usize| {
            // SAFETY: each use reads a word that ends by `stop`, at an offset of at most `at`. The
            // assertion above guarantees that for `NEIGHBOUR` and for `exchange`.
            u64::from_le(unsafe { input.as_ptr().add(at).cast::<u64>().read_unaligned() })
        };
        let (mut at, mut count) = (start, 0);
        let (mut match_start, mut offset) = (start, NEIGHBOUR);
        while at + STRETCH * 8 <= stop {
            let count_before = count;
            for _ in 0..STRETCH {
                let word = word_at(at);
                let mut fresh = NEIGHBOUR;
                if PARTLY {
                    let similar = self.exchange(!(word >> low_bits), at);
                    fresh = select_unpredictable(
                        (word_at(at - similar) ^ word) >> low_bits == 0,
                        similar,
                        fresh,
                    );
                }
                let same = self.exchange(word, at);
                fresh = select_unpredictable(word_at(at - same) == word, same, fresh);
                let low_bytes = (71 - (word ^ word_at(at - fresh)).leading_zeros() as usize) / 8;
                let goes_on = word_at(at - offset) == word;
                // SAFETY: `count` grows by at most one a word, and `found` has room for one more.
                *unsafe { found.get_unchecked_mut(count) } = Match::new(match_start, at, offset);
                count += usize::from(!goes_on);
                match_start = select_unpredictable(goes_on, match_start, at + low_bytes);
                offset = select_unpredictable(goes_on, offset, fresh);
                at += 8;
            }
            if count == count_before {
                at += (extend(cpu, input, at, offset) - at) / 8 * 8;
            }
        }
        found[count] = Match::new(match_start, at, offset);
        self.end = at;
        (count + 1, at)
    }
}
