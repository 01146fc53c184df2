//! Reading Snappy's elements.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use super::copy::{
    OVERRUN, append_literals, append_match, reaches_before, repeat, take_number, wide, word,
};
use super::cpu::Cpu;
use super::snappy_steps::{BEYOND, BLOCK, LONGEST_FIRST, Pairing, Steps};
use super::snappy_tags::{HISTORY, SEQUENCE_COPY, SHORT, TAGS};
use super::{Fault, Window};

/// The most bytes that a tag alone can call for.
const LONGEST: usize = 64;
/// The slack in the input and in the output: room for a short element, a longer one and a tag.
const READ: usize = (1 + SHORT) + (1 + LONGEST) + 1;
const WRITE: usize = SHORT + LONGEST + OVERRUN;
/// The input is measured while it has at least this many bytes for each element that is too long for that.
const MEASURED_FROM: usize = 48;
/// How many measured blocks follow each choice of how to pair elements.
const PAIRED_ALIKE: usize = 24;

pub(super) fn decode(
    cpu: impl Cpu,
    mut input: &[u8],
    window: Window,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    cpu.run(
        #[inline(always)]
        move || {
            let mut steps = None;
            while !input.is_empty() {
                one_element(&mut input, window, out)?;
                input = &input[common_elements(cpu, input, window, out, &mut steps)..];
            }
            Ok(())
        },
    )
}

/// Decodes any element, exactly and with every check.
#[inline(always)]
fn one_element(input: &mut &[u8], window: Window, out: &mut Vec<u8>) -> Result<(), Fault> {
    let tag = take_number(input, 1)?;
    let high = tag >> 2;
    match tag & 3 {
        0 => {
            let stored = if high < 60 {
                high
            } else {
                take_number(input, high - 59)?
            };
            append_literals(input, stored.saturating_add(1), window, out)
        }
        1 => append_match(
            high >> 3 << 8 | take_number(input, 1)?,
            (high & 7) + 4,
            window,
            out,
        ),
        2 => append_match(take_number(input, 2)?, high + 1, window, out),
        _ => append_match(take_number(input, 4)?, high + 1, window, out),
    }
}

/// Where the fast loop stands. The bytes from `base` to `to`, at least [`HISTORY`], are initialised.
struct Cursor {
    from: *const u8,
    /// The byte at `from`.
    tag: u8,
    base: *mut u8,
    to: *mut u8,
}

/// Decodes until an element is rare or wrong, or either end is near, and gives the bytes consumed.
#[inline(always)]
fn common_elements<C: Cpu>(
    cpu: C,
    input: &[u8],
    window: Window,
    out: &mut Vec<u8>,
    steps: &mut Option<Steps>,
) -> usize {
    let room = window.end.min(out.capacity());
    if input.len() <= READ
        || out.len() + WRITE >= room
        || out.len().saturating_sub(window.start) < HISTORY
    {
        return 0;
    }
    // SAFETY: the checks above make the cursor sound, and each turn of the loop starts with all the
    // slack, of which it uses at most a short element's and a longer one's.
    unsafe {
        let (from, start) = (input.as_ptr(), out.as_mut_ptr());
        let (last_from, last_to) = (from.add(input.len() - READ), start.add(room - WRITE));
        let mut cursor = Cursor {
            from,
            tag: input[0],
            base: start.add(window.start),
            to: start.add(out.len()),
        };
        let (mut is_mostly_short, mut pairing, mut measured) = (false, Pairing::Any, 0);
        while cursor.from < last_from && cursor.to < last_to {
            let left = last_from.offset_from_unsigned(cursor.from);
            let longer = if C::MEASURES && is_mostly_short && left >= BLOCK {
                const { assert!(BEYOND <= READ) };
                let (steps, block) = (steps.get_or_insert_with(Steps::new), &*cursor.from.cast());
                if measured % PAIRED_ALIKE == 0 {
                    pairing = Pairing::suited_to(block);
                }
                measured += 1;
                cpu.measure(block, pairing, steps);
                match pairing {
                    Pairing::Any => cursor.pairs(cpu, steps, last_to),
                    Pairing::Sequences => cursor.sequences(cpu, steps, last_to),
                }
            } else {
                cursor.block(cpu, cursor.from.add(left.min(BLOCK)), last_to)
            };
            let Some(longer) = longer else { break };
            is_mostly_short = longer <= BLOCK / MEASURED_FROM;
        }
        out.set_len(cursor.to.offset_from_unsigned(start));
        cursor.from.offset_from_unsigned(from)
    }
}

impl Cursor {
    /// Decodes until it passes `last_from` or `last_to`. Gives how many elements were too long to be
    /// measured, or `None` at one that is rare or wrong.
    ///
    /// # Safety
    /// All the slack follows both places.
    #[inline(always)]
    unsafe fn block(
        &mut self,
        cpu: impl Cpu,
        last_from: *const u8,
        last_to: *mut u8,
    ) -> Option<usize> {
        let mut longer = 0;
        // SAFETY: each turn uses at most a short element's slack and a longer one's.
        unsafe {
            while self.from < last_from && self.to < last_to {
                if !(self.short() && self.short()) {
                    longer +=
                        usize::from(TAGS.copy_len[usize::from(self.tag)] as usize > SEQUENCE_COPY);
                    self.longer(cpu).then_some(())?;
                }
            }
        }
        Some(longer)
    }

    /// The same for the block that `steps` describes as [`Pairing::Any`].
    ///
    /// # Safety
    /// The block starts at `from`, and all the slack follows it and `last_to`.
    #[inline(always)]
    unsafe fn pairs(&mut self, cpu: impl Cpu, steps: &Steps, last_to: *mut u8) -> Option<usize> {
        let (start, mut at, mut longer) = (self.from, 0, 0);
        // SAFETY: as in `block`. The steps are exact for short elements.
        unsafe {
            while at < BLOCK && self.to < last_to {
                self.move_to(start.add(at));
                if self.copy_short() {
                    self.move_to(self.from.add(steps.one[at].into()));
                    if self.copy_short() {
                        at += usize::from(steps.two[at]);
                        continue;
                    }
                }
                self.longer(cpu).then_some(())?;
                (at, longer) = (self.from.offset_from_unsigned(start), longer + 1);
            }
            self.move_to(start.add(at));
        }
        Some(longer)
    }

    /// The same for the block that `steps` describes as [`Pairing::Sequences`].
    ///
    /// # Safety
    /// As for [`pairs`](Self::pairs).
    #[inline(always)]
    unsafe fn sequences<C: Cpu>(
        &mut self,
        cpu: C,
        steps: &Steps,
        last_to: *mut u8,
    ) -> Option<usize> {
        const { assert!(LONGEST_FIRST <= SHORT && size_of::<C::Vector>() == SEQUENCE_COPY) };
        let (start, base, mut at, mut longer) = (self.from, self.base, 0, 0);
        // SAFETY: as in `block`. The steps are exact, and a copy is made here only if its source lies
        // between `base` and the literals.
        unsafe {
            let (mut done, last) = (
                self.to.offset_from_unsigned(base),
                last_to.offset_from_unsigned(base),
            );
            while at < BLOCK && done < last {
                let (literals, step) = (start.add(at + 1), usize::from(steps.one[at]));
                let middle = done + step - usize::from(step > 0);
                self.move_to(start.add(at + step));
                let len = TAGS.copy_len[usize::from(self.tag)] as usize;
                if let Some(source) = middle.checked_sub(self.offset())
                    && source + len <= done
                {
                    // Loading first lets the processor forward a near source from the last copy's store.
                    let copied = base
                        .add(source)
                        .cast::<MaybeUninit<C::Vector>>()
                        .read_unaligned();
                    wide::<SHORT>(literals, base.add(done));
                    base.add(middle)
                        .cast::<MaybeUninit<C::Vector>>()
                        .write_unaligned(copied);
                    (at, done) = (at + usize::from(steps.two[at]), middle + len);
                    continue;
                }
                unlikely();
                wide::<SHORT>(literals, base.add(done));
                self.to = base.add(middle);
                self.longer(cpu).then_some(())?;
                (at, done) = (
                    self.from.offset_from_unsigned(start),
                    self.to.offset_from_unsigned(base),
                );
                longer += 1;
            }
            self.to = base.add(done);
            self.move_to(start.add(at));
        }
        Some(longer)
    }

    /// Decodes the next element if it is short and does not overlap its source.
    ///
    /// # Safety
    /// There is room to read a short element and a tag, and to write one vector.
    #[inline(always)]
    unsafe fn short(&mut self) -> bool {
        // SAFETY: the caller gives the room.
        unsafe {
            let is_copied = self.copy_short();
            if is_copied {
                self.pass_element();
            }
            is_copied
        }
    }

    /// The same, but it stays at the element's tag. It does not branch on whether that is a literal or
    /// a copy, which cannot be predicted.
    ///
    /// # Safety
    /// As for [`short`](Self::short).
    #[inline(always)]
    unsafe fn copy_short(&mut self) -> bool {
        // SAFETY: the caller gives the room, and a copy lies within the initialised bytes.
        unsafe {
            let (len, offset) = (
                TAGS.short_len[usize::from(self.tag)] as usize,
                self.offset(),
            );
            if offset < len || reaches_before(self.to, offset, self.base) {
                return false;
            }
            let source =
                select_unpredictable(self.tag & 3 == 0, self.from.add(1), self.to.sub(offset));
            wide::<SHORT>(source, self.to);
            self.to = self.to.add(len);
            true
        }
    }

    /// Decodes the next element if its tag gives its length, and its offset fits two bytes.
    ///
    /// # Safety
    /// There is room to read such an element and a tag, and to write it and [`OVERRUN`].
    #[inline(always)]
    unsafe fn longer(&mut self, cpu: impl Cpu) -> bool {
        // SAFETY: the caller gives the room, and a copy starts within the initialised bytes.
        unsafe {
            let (len, offset) = (TAGS.len[usize::from(self.tag)] as usize, self.offset());
            let is_literal = self.tag & 3 == 0;
            if offset == 0 || reaches_before(self.to, offset, self.base) {
                return false;
            }
            if len <= 32 && (is_literal | (len <= offset)) {
                wide::<32>(
                    select_unpredictable(is_literal, self.from.add(1), self.to.sub(offset)),
                    self.to,
                );
            } else if is_literal {
                wide::<LONGEST>(self.from.add(1), self.to);
            } else {
                repeat(cpu, self.to, offset, len);
            }
            self.to = self.to.add(len);
            self.pass_element();
            true
        }
    }

    /// The next element's offset, which is zero for a rare element.
    ///
    /// # Safety
    /// Two bytes follow the tag.
    #[inline(always)]
    unsafe fn offset(&self) -> usize {
        // SAFETY: the caller gives the bytes.
        let stored = unsafe { word(self.from.add(1)) };
        (stored as u32 & TAGS.mask[usize::from(self.tag)] | TAGS.offset[usize::from(self.tag)])
            as usize
    }

    /// # Safety
    /// A tag follows the element.
    #[inline(always)]
    unsafe fn pass_element(&mut self) {
        // Finding the next tag sets the pace, so it uses arithmetic rather than the table.
        let tag = usize::from(self.tag);
        let body = select_unpredictable(tag & 3 == 0, (tag >> 2) + 1, tag & 3);
        // SAFETY: the caller vouches for the step.
        unsafe { self.move_to(self.from.add(body + 1)) }
    }

    /// # Safety
    /// `tag` can be read.
    #[inline(always)]
    unsafe fn move_to(&mut self, tag: *const u8) {
        // SAFETY: the caller gives the byte.
        (self.from, self.tag) = (tag, unsafe { *tag });
    }
}

/// Keeps the path that calls it out of the way of the others.
#[cold]
#[inline(always)]
fn unlikely() {}
