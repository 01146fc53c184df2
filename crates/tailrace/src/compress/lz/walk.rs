//! The second pass of compression: from likely offsets to matches.
//!
//! Each match is at the first likely place after the last one's end, which is a long chain of
//! dependent loads. So the chunk is cut into lanes that are walked in step, and the processor
//! overlaps their chains.

use super::cpu::{AHEAD, BEHIND, Cpu};
use super::matches::{LAST_LITERALS, Match, extend};
use super::scan::{CHUNK, Scanner};

pub(super) const LANES: usize = 3;
/// No chunk lies in this many bytes at the start.
pub(super) const HEAD: usize = BEHIND + 1;
/// No chunk lies in this many bytes at the end.
pub(super) const TAIL: usize = AHEAD + LAST_LITERALS;

/// Room for one lane's matches. The spare entries keep the lanes in different cache sets.
pub(super) type Lane = [Match; CHUNK / LANES + 24];

/// Finds the matches in the `len` bytes from `start` that were just scanned, and gives how many
/// each lane has.
#[inline(always)]
pub(super) fn walk(
    cpu: impl Cpu,
    scanner: &Scanner,
    input: &[u8],
    start: usize,
    len: usize,
    lanes: &mut [Lane; LANES],
) -> [usize; LANES] {
    assert!(HEAD <= start && len <= CHUNK && start + len + TAIL <= input.len());
    let chunk = Chunk {
        cpu,
        scanner,
        input,
        start,
        len,
    };
    let span = len / LANES;
    let mut places: [usize; LANES] = std::array::from_fn(|lane| lane * span);
    let mut count = 0;
    'together: loop {
        const { assert!(LANES == 3) };
        let mut next = places;
        unrolled!(for lane in [0, 1, 2] {
            // SAFETY: the place is a lane's first, or comes from `measure`.
            next[lane] = unsafe { chunk.next(places[lane]) };
            if next[lane] >= (lane + 1) * span {
                break 'together;
            }
        });
        unrolled!(for lane in [0, 1, 2] {
            // SAFETY: the place is in its lane, where each match moved it on, so `count < span`.
            places[lane] =
                unsafe { chunk.measure(next[lane], lanes[lane].get_unchecked_mut(count)) };
        });
        count += 1;
    }
    let mut counts = [count; LANES];
    for (lane, mut place) in places.into_iter().enumerate() {
        loop {
            // SAFETY: the place is a lane's first, or comes from `measure`.
            place = unsafe { chunk.next(place) };
            if place >= (lane + 1) * span {
                break;
            }
            // SAFETY: the place is in its lane.
            place = unsafe { chunk.measure(place, &mut lanes[lane][counts[lane]]) };
            counts[lane] += 1;
        }
    }
    counts
}

/// A chunk between [`HEAD`] and [`TAIL`]. Places count from its start.
struct Chunk<'a, C> {
    cpu: C,
    scanner: &'a Scanner,
    input: &'a [u8],
    start: usize,
    len: usize,
}

impl<C: Cpu> Chunk<'_, C> {
    /// The first likely place from `place` on. Rather than loop, it gives up after a word of bits.
    ///
    /// # Safety
    /// `place <= self.len + AHEAD`.
    #[inline(always)]
    unsafe fn next(&self, place: usize) -> usize {
        let found = self.scanner.found.as_ptr().cast::<u8>();
        assert!((CHUNK + AHEAD) / 8 + 8 <= size_of_val(&self.scanner.found));
        // SAFETY: the assertion, which holds at compile time, covers the last possible place.
        let word = unsafe { found.add(place / 8).cast::<u64>().read_unaligned() };
        place + ((u64::from_le(word) | 1 << 63) >> (place % 8)).trailing_zeros() as usize
    }

    /// Measures the match at `place`. Gives a later place to go on from, at most `self.len + AHEAD`.
    ///
    /// # Safety
    /// `place < self.len`.
    #[inline(always)]
    unsafe fn measure(&self, place: usize, into: &mut Match) -> usize {
        let at = self.start + place;
        assert!(CHUNK <= self.scanner.offsets.as_flattened().len());
        // SAFETY: `place < self.len <= CHUNK`, and the assertion holds at compile time.
        let offset = unsafe { *self.scanner.offsets.as_flattened().get_unchecked(place) };
        // Hashes that collide can give any offset.
        let offset = (at - BEHIND).min(offset.into());
        // SAFETY: the offset stays within the input, and `TAIL` bytes follow the chunk.
        let (behind, len) = unsafe {
            let ours = self.input.as_ptr().add(at - BEHIND);
            self.cpu
                .match_around(&*ours.cast(), &*ours.sub(offset).cast())
        };
        *into = Match::new(at - behind, at + len, offset);
        if len < AHEAD {
            return place + len.max(1);
        }
        let (cpu, input) = (self.cpu, self.input);
        let end = extend(cpu, input, at + AHEAD, offset);
        into.end = end as u32;
        self.len.min(end - self.start)
    }
}
