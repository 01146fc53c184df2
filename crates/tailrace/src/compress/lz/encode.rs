//! The compressor's outer loop, and its last pass: from matches to a format's elements.

use std::cell::Cell;
use std::mem::replace;
use std::ops::Range;

use super::cpu::Cpu;
use super::matches::{LAST_LITERALS, Match};
use super::pairs::Pairs;
use super::scan::{CHUNK, GROUP, Scanner};
use super::walk::{HEAD, LANES, Lane, TAIL, walk};
use super::{MAX_BLOCK, greedy, numbers};

pub(super) const MIN_MATCH: usize = 4;
/// Bytes that an [`Elements`] may read from its literals' start, or write past its own end.
pub(super) const SLACK: usize = MIN_MATCH + LAST_LITERALS;

const FIRST_CHUNK: usize = 512;
/// Where matches do not pay, only chunks of this many bytes are scanned, between growing gaps.
const SMALLEST_CHUNK: usize = 128;
const WIDEST_GAP: usize = 8192;
/// Matches pay if they save one byte in this many.
const WORTHWHILE: usize = 32;
/// By here, the table has seen enough to judge how well the longer matches do.
const WARM: usize = 8192;

/// How a format writes a sequence: some literals and then a match.
///
/// # Safety
/// [`sequences`] reserves its output once and trusts the pointers that it gets back. So `sequence`
/// must:
/// - initialise every byte from `out` to the pointer that it returns;
/// - advance by at most `n + n / 32` bytes, where `n = count + len`, whatever the offset;
/// - write at most [`SLACK`] bytes past the returned pointer;
/// - read at most `count.max(SLACK)` bytes at `literals`.
pub(super) unsafe trait Elements: Copy {
    /// Whether a match of four bytes saves enough to be looked for.
    const SHORT_MATCHES_PAY: bool;

    /// Writes `count` literals and then a copy, and gives the new end of the output.
    ///
    /// # Safety
    /// `count.max(SLACK)` bytes can be read at `literals`, and `out` has room for the sequence and
    /// [`SLACK`] more. `len >= MIN_MATCH`.
    unsafe fn sequence(
        out: *mut u8,
        literals: *const u8,
        count: usize,
        offset: usize,
        len: usize,
    ) -> *mut u8;
}

/// What a thread keeps between blocks.
struct Finders {
    scanner: Scanner,
    numbers: numbers::Table,
    lanes: [Lane; LANES],
    /// Whether `numbers` and `scanner` have been reset for this block, which waits for their use.
    are_reset: [bool; 2],
    /// The search that goes on in the next chunk.
    pairs: Option<Pairs>,
    /// No search of pairs starts before here.
    pairs_from: usize,
}

// Reached by `try_with`, since a small file may be coded on a thread that is ending.
thread_local! {
    static FINDERS: Cell<Option<Box<Finders>>> = const { Cell::new(None) };
}

#[inline(never)]
fn new_finders() -> Box<Finders> {
    Box::new(Finders {
        scanner: Scanner::new(),
        numbers: numbers::Table::new(),
        lanes: [[Match::default(); _]; _],
        are_reset: [false; 2],
        pairs: None,
        pairs_from: 0,
    })
}

fn with_finders<R>(work: impl FnOnce(&mut Finders) -> R) -> R {
    let mut finders = FINDERS
        .try_with(Cell::take)
        .unwrap_or_default()
        .unwrap_or_else(new_finders);
    let outcome = work(&mut finders);
    let _ = FINDERS.try_with(|kept| kept.set(Some(finders)));
    outcome
}

/// Appends the sequences of `input`, and gives the literals that are left after them.
pub(super) fn sequences<'a, E: Elements>(
    cpu: impl Cpu,
    _: E,
    input: &'a [u8],
    out: &mut Vec<u8>,
) -> &'a [u8] {
    assert!(input.len() <= MAX_BLOCK);
    out.reserve(max_encoded_len(input.len()) + 2 * SLACK);
    with_finders(|finders| {
        let (mut written, mut start, mut len, mut gap) = (0, HEAD, FIRST_CHUNK, 0);
        let mut is_repetitive = false;
        (finders.are_reset, finders.pairs, finders.pairs_from) = ([false; 2], None, 0);
        while start + GROUP + TAIL <= input.len() {
            let (counts, end) = finders.find::<E>(cpu, input, start, len, is_repetitive);
            let before = (written, out.len());
            for (lane, count) in finders.lanes.iter_mut().zip(counts) {
                if let Some(first) = lane[..count].first_mut().filter(|_| gap > 0) {
                    first.extend_backwards(input, written);
                }
                // SAFETY: no finder returns a match that reaches into the last literals. The room
                // reserved above covers all of `input`, and each sequence uses only its own share.
                written = cpu.run(
                    #[inline(always)]
                    || unsafe { emit::<E>(&lane[..count], input, written, out) },
                );
            }
            let saved = (written - before.0).saturating_sub(out.len() - before.1);
            is_repetitive = 5 * saved >= 4 * (end - start);
            let pays = saved * WORTHWHILE >= end - start || finders.pairs.is_some();
            // Short matches slow both ends, so they are sought only where long ones are scarce.
            if E::SHORT_MATCHES_PAY && (!pays || end > WARM && 3 * saved < end - start) {
                finders.scanner.try_harder();
            }
            (len, gap) = if pays {
                ((4 * len).min(4 * CHUNK), 0)
            } else {
                (SMALLEST_CHUNK, WIDEST_GAP.min(2 * gap + SMALLEST_CHUNK))
            };
            start = written.max(end + gap);
            if finders.are_reset[1] {
                // A chunk after the gap then finds any long repeat of what lies in it.
                for place in (end.max(written)..start.min(input.len() - TAIL))
                    .step_by(SMALLEST_CHUNK - GROUP)
                {
                    finders.scanner.probe(input, place);
                }
            }
        }
        &input[written..]
    })
}

impl Finders {
    /// Fills the lanes with the matches in up to `len` bytes from `start`, using the finder that
    /// suits them. Gives how many each lane has, and where it stopped.
    fn find<E: Elements>(
        &mut self,
        cpu: impl Cpu,
        input: &[u8],
        start: usize,
        len: usize,
        is_repetitive: bool,
    ) -> ([usize; LANES], usize) {
        let Self {
            scanner,
            numbers,
            lanes,
            are_reset,
            pairs,
            pairs_from,
        } = self;
        let may_pair = !E::SHORT_MATCHES_PAY && start >= *pairs_from;
        let layout = match pairs {
            Some(_) => None,
            None => cpu.run(
                #[inline(always)]
                || numbers::layout(input, start, may_pair),
            ),
        };
        let in_first_lane = |(count, end)| {
            (
                std::array::from_fn(|lane| if lane == 0 { count } else { 0 }),
                end,
            )
        };
        if let Some(layout) = layout {
            if !replace(&mut are_reset[0], true) {
                numbers.reset();
            }
            // Pairs do better once nearly every number is a match of its own.
            let match_len = if layout.is_narrow {
                Some(0)
            } else {
                numbers.match_len.filter(|_| may_pair)
            };
            *pairs = match_len.and_then(|len| {
                Some(layout.pairs(input)).filter(|pairs| 5 * len < 8 * pairs.width)
            });
            if pairs.is_none() {
                return in_first_lane(cpu.run(
                    #[inline(always)]
                    move || numbers.find(cpu, input, layout, len, &mut lanes[0]),
                ));
            }
        }
        if let Some(search) = *pairs {
            let (count, end);
            (count, end, *pairs) = cpu.run(
                #[inline(always)]
                move || search.find(cpu, numbers, input, len, &mut lanes[0]),
            );
            if pairs.is_none() {
                *pairs_from = end.saturating_mul(6);
            }
            return in_first_lane((count, end));
        }
        if !replace(&mut are_reset[1], true) {
            scanner.reset(input.len());
        }
        if is_repetitive {
            let stop = (start + len.min(CHUNK)).min(input.len() - TAIL);
            return in_first_lane(cpu.run(
                #[inline(always)]
                move || greedy::find(cpu, scanner, input, start, stop, &mut lanes[0]),
            ));
        }
        let groups = len.min(CHUNK).min(input.len() - TAIL - start) / GROUP;
        cpu.run(
            #[inline(always)]
            || cpu.scan(scanner, input, start, groups),
        );
        let len = groups * GROUP;
        let counts = cpu.run(
            #[inline(always)]
            move || walk(cpu, scanner, input, start, len, lanes),
        );
        (counts, start + len)
    }
}

/// Writes the sequences that `matches` end, given that the input is `written` up to some point,
/// and gives the new such point.
///
/// # Safety
/// Every match ends at least [`LAST_LITERALS`] bytes before the end of `input`. `out` has room for
/// the worst case of `input[written..]`, as [`Elements`] bounds it, and [`SLACK`] more.
#[inline(always)]
unsafe fn emit<E: Elements>(
    matches: &[Match],
    input: &[u8],
    mut written: usize,
    out: &mut Vec<u8>,
) -> usize {
    let mut cursor = out.spare_capacity_mut().as_mut_ptr().cast::<u8>();
    for &Match { start, end, offset } in matches {
        let (start, end) = (written.max(start as usize), end as usize);
        if start + MIN_MATCH <= end {
            let sequence_start = cursor;
            if cfg!(debug_assertions) {
                assert_valid(input, start..end, offset as usize);
                let room = out.capacity() - (cursor.addr() - out.as_ptr().addr());
                assert!(max_encoded_len(end - written) + SLACK <= room);
            }
            // SAFETY: the match and `LAST_LITERALS` follow the literals, and make up `SLACK`.
            cursor = unsafe {
                E::sequence(
                    cursor,
                    input.as_ptr().add(written),
                    start - written,
                    offset as usize,
                    end - start,
                )
            };
            debug_assert!(cursor.addr() - sequence_start.addr() <= max_encoded_len(end - written));
            written = end;
        }
    }
    // SAFETY: the sequences have filled `out` up to `cursor`.
    unsafe { out.set_len(cursor.offset_from_unsigned(out.as_ptr())) };
    written
}

/// The most bytes that sequences covering `len` bytes of input can take.
#[inline(always)]
fn max_encoded_len(len: usize) -> usize {
    len + len / 32
}

/// Checks what the match finders promise of a [`Match`].
fn assert_valid(input: &[u8], matched: Range<usize>, offset: usize) {
    assert!(matched.end + LAST_LITERALS <= input.len());
    assert!((1..=matched.start.min(0xffff)).contains(&offset));
    assert!(input[matched.start - offset..matched.end - offset] == input[matched]);
}
