//! Estimates what a chunk's plain pages would take with a dictionary, without building one.
//!
//! It samples by value: a hash decides, so a value is in the sample wherever it occurs, or nowhere.
//! That finds repeats at any distance. The odds grow with a value's size, so that large ones all count.

use super::heuristics::{SEEDS, fits};
use crate::format::parquet::encoding::rle::encode::bit_width;
use crate::format::parquet::encoding::values::{Values, even_spans, spans};
use crate::kernel::cpu::vectorised;
use crate::kernel::intern::{Interner, hash_bytes};
use crate::kernel::strings::load_words;

/// One value is sampled for about this many bytes of distinct values.
const STRIDE: usize = 2048;
/// How many places of a page are checked for a run.
const PROBES: usize = 16;
/// A run of this many ids takes next to no space.
const RUN: usize = 32;

/// What one page's values add to an estimate.
pub(crate) struct ValueSample {
    /// The hash and the plain size of each sampled value.
    values: Vec<(u64, usize)>,
    /// About how many values lie outside runs.
    packed_ids: usize,
    plain_size: usize,
}

impl ValueSample {
    pub(crate) fn of(values: &Values<'_>) -> Self {
        let count = values.len();
        let mut sampled = match values {
            Values::Bits32(words) => numbers(words),
            Values::Bits64(words) => numbers(words),
            Values::Fixed { width, data } => strings(data, even_spans(*width, count), 0),
            Values::Bytes { offsets, data } => strings(data, spans(offsets), 4),
        };
        sampled.dedup();
        let is_run = |probe: &usize| {
            let at = probe * count / PROBES;
            at + RUN < count && [1, RUN].map(|step| values.get(at + step)) == [values.get(at); 2]
        };
        Self {
            values: sampled,
            packed_ids: count - count * (0..PROBES).filter(is_run).count() / PROBES,
            plain_size: values.plain_size(),
        }
    }
}

fn is_sampled(hash: u32, size: usize) -> bool {
    u64::from(hash) < size as u64 * ((1 << 32) / STRIDE as u64)
}

fn numbers<T: Copy + Into<u64>>(words: &[T]) -> Vec<(u64, usize)> {
    // Products of 32 bits suit vector units. The sum keeps zero, the commonest value, out.
    let hash = |word: &T| {
        let word: u64 = (*word).into();
        let low = (word as u32).wrapping_mul(0x9e37_79b1);
        let high = ((word >> 32) as u32).wrapping_mul(0x85eb_ca6b);
        low.wrapping_add(high).wrapping_add(0x7f4a_7c15)
    };
    let size = size_of::<T>();
    let mut sampled = Vec::with_capacity(size_of_val(words) / STRIDE * 2);
    let mut add = |words: &[T]| {
        let chosen = words.iter().filter(|word| is_sampled(hash(word), size));
        sampled.extend(chosen.map(|word| ((*word).into(), size)));
    };
    let (blocks, rest) = words.as_chunks::<32>();
    vectorised(
        #[inline(always)]
        || {
            for block in blocks {
                if is_sampled(block.iter().map(hash).fold(u32::MAX, u32::min), size) {
                    add(block);
                }
            }
        },
    );
    add(rest);
    sampled
}

/// `prefix` is the bytes that each takes beyond its own.
#[inline(never)]
fn strings(
    data: &[u8],
    spans: impl Iterator<Item = (usize, usize)>,
    prefix: usize,
) -> Vec<(u64, usize)> {
    #[inline(never)]
    fn whole(string: &[u8]) -> u64 {
        hash_bytes(string, SEEDS)
    }
    let mut sampled = Vec::new();
    for (start, len) in spans {
        let string = &data[start..start + len];
        // Both ends and the middle tell enough short strings apart, and take no loop.
        let word = |bytes: &[u8]| u64::from_le_bytes(bytes.as_chunks().0[0]);
        let mixed = match len {
            0..8 => load_words::<1>(data, start, len)[0],
            8..=64 => {
                word(string)
                    ^ word(&string[len / 2 - 4..]).rotate_left(21)
                    ^ word(&string[len - 8..]).rotate_left(43)
            }
            _ => whole(string),
        };
        let hash = (mixed ^ SEEDS[1]).wrapping_mul(SEEDS[0]);
        if is_sampled((hash >> 32) as u32, len + prefix) {
            sampled.push((if len <= 64 { whole(string) } else { mixed }, len + prefix));
        }
    }
    sampled
}

struct PlainPage {
    packed_ids: usize,
    /// The distinct values that no later page has.
    last_seen: usize,
}

/// Follows the plain pages at the end of a chunk. All its numbers of distinct values are estimates.
pub(crate) struct SizeEstimate {
    seen: Interner<1>,
    /// The last page that has each value in `seen`, or `None` if it is in the dictionary already.
    last_pages: Vec<Option<u32>>,
    pages: Vec<PlainPage>,
    /// The entries that the dictionary has.
    known: usize,
    /// The entries and the plain bytes that it would have.
    entries: usize,
    bytes: usize,
    limit: usize,
    /// What the entries that it lacks would take in the file, and how many of them were sampled.
    added_stored: usize,
    added_samples: usize,
    /// What the pages' values take plain, and in the file.
    pub(crate) plain: usize,
    stored: usize,
    /// The `plain` size before which a rewrite is not tried, and before which it is not considered
    /// either until the end. They keep the work in proportion to the data.
    next_try: usize,
    next_check: usize,
}

impl SizeEstimate {
    /// `entries` are those of the pages before a fallback. `limit` is the most bytes that they may take.
    pub(crate) fn new(entries: Option<&Values<'_>>, limit: usize) -> Self {
        let known = entries.map_or(0, Values::len);
        let bytes = entries.map_or(0, Values::plain_size);
        let mut seen = Interner::new(0);
        let sampled = entries.iter().flat_map(|it| ValueSample::of(it).values);
        let distinct = sampled.filter(|(hash, _)| seen.intern([*hash], |_| true).1);
        Self {
            last_pages: distinct.map(|_| None).collect(),
            seen,
            pages: Vec::new(),
            known,
            entries: known,
            bytes,
            limit,
            added_stored: 0,
            added_samples: 0,
            plain: 0,
            stored: 0,
            next_try: 0,
            next_check: bytes / 4,
        }
    }

    pub(crate) fn memory(&self) -> usize {
        size_of::<Self>()
            + self.seen.memory()
            + size_of_val(&self.last_pages[..])
            + size_of_val(&self.pages[..])
    }

    /// Adds a page that was compressed from `uncompressed` bytes to `stored`. Says whether a
    /// dictionary can still hold all values.
    pub(crate) fn add(&mut self, sample: &ValueSample, stored: usize, uncompressed: usize) -> bool {
        let compressed =
            |bytes: usize| (bytes as u64 * stored as u64 / uncompressed as u64) as usize;
        let (page, bytes_before) = (self.pages.len(), self.bytes);
        self.pages.push(PlainPage {
            packed_ids: sample.packed_ids,
            last_seen: 0,
        });
        for &(hash, size) in &sample.values {
            let bytes = size.max(STRIDE);
            let count = (bytes as u32 / size as u32) as usize;
            let (id, is_new) = self.seen.intern([hash], |_| true);
            if is_new {
                self.last_pages.push(Some(page as u32));
                self.entries += count;
                self.bytes += bytes;
                self.added_samples += 1;
            } else if let Some(last) = &mut self.last_pages[id as usize] {
                let before = &mut self.pages[std::mem::replace(last, page as u32) as usize];
                before.last_seen = before.last_seen.saturating_sub(count);
            } else {
                continue;
            }
            self.pages[page].last_seen += count;
        }
        self.added_stored += compressed(self.bytes - bytes_before);
        self.plain += sample.plain_size;
        self.stored += compressed(sample.plain_size);
        fits(self.entries, self.bytes, self.limit)
    }

    /// Whether a dictionary promises to save an eighth. A caller that hears so tries it.
    pub(crate) fn is_worth_trying(&mut self, is_end: bool) -> bool {
        if self.plain < self.next_try || (self.plain < self.next_check && !is_end) {
            return false;
        }
        self.next_check = self.plain + self.plain / 16;
        // A rewrite numbers the values from the last page back.
        let mut entries = self.known;
        let id_bits = self.pages.iter().rev().map(|page| {
            entries += page.last_seen;
            page.packed_ids * bit_width(entries)
        });
        // Twice the standard error of a count.
        let doubt = 2 * (self.added_samples + 1).isqrt() * STRIDE;
        let size = self.added_stored + id_bits.sum::<usize>() / 8 + doubt;
        let is_promising = size < self.stored - self.stored / 8;
        if is_promising {
            self.next_try = 2 * self.plain;
        }
        is_promising
    }
}
