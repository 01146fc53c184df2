//! Reading LZ4's sequences.

use super::copy::{
    OVERRUN, append_literals, append_match, reaches_before, repeat, take_number, wide, word,
};
use super::cpu::Cpu;
use super::encode::MIN_MATCH;
use super::{Fault, Window};

/// The most literals that one extension byte can call for, rounded up to whole vectors.
const LITERALS: usize = 288;
/// The longest match that one extension byte can call for.
const MATCH: usize = MIN_MATCH + 15 + 254;
/// The most bytes that a short sequence reads or writes.
const SHORT: usize = 32;
/// The slack in the input and in the output: room for a short sequence and then any common one.
const READ: usize = SHORT + 2 + LITERALS;
const WRITE: usize = SHORT + LITERALS + MATCH + OVERRUN;
/// The fast loop starts once this much is written.
const HISTORY: usize = 16;

pub(super) fn decode(
    cpu: impl Cpu,
    mut input: &[u8],
    window: Window,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    cpu.run(
        #[inline(always)]
        move || loop {
            input = &input[common_sequences(cpu, input, window, out)..];
            let token = take_number(&mut input, 1)?;
            let count = take_length(&mut input, token >> 4)?;
            append_literals(&mut input, count, window, out)?;
            if input.is_empty() {
                return Ok(());
            }
            let offset = take_number(&mut input, 2)?;
            let len = take_length(&mut input, token & 15)?;
            append_match(offset, len.saturating_add(MIN_MATCH), window, out)?;
        },
    )
}

/// A length that starts as half of a token and, from 15, goes on in the input.
#[inline(always)]
fn take_length(input: &mut &[u8], half: usize) -> Result<usize, Fault> {
    if half < 15 {
        return Ok(half);
    }
    let full = input
        .iter()
        .position(|&byte| byte != 255)
        .ok_or(Fault::Cut)?;
    let last = usize::from(input[full]);
    *input = &input[full + 1..];
    Ok(full.saturating_mul(255).saturating_add(15 + last))
}

/// Where the fast loops stand. While `from < last_from` and `to < last_to`, [`READ`] bytes can be
/// read and [`WRITE`] written. The bytes from `base` to `to`, at least [`HISTORY`], are initialised.
struct Cursor {
    from: *const u8,
    last_from: *const u8,
    base: *mut u8,
    to: *mut u8,
    last_to: *mut u8,
}

/// Decodes until a sequence is long or wrong, or either end is near, and gives the bytes consumed.
#[inline(always)]
fn common_sequences(cpu: impl Cpu, input: &[u8], window: Window, out: &mut Vec<u8>) -> usize {
    let room = window.end.min(out.capacity());
    if input.len() <= READ
        || out.len() + WRITE >= room
        || out.len().saturating_sub(window.start) < HISTORY
    {
        return 0;
    }
    // SAFETY: the checks above make the cursor sound, and its methods keep it so.
    unsafe {
        let (from, start) = (input.as_ptr(), out.as_mut_ptr());
        let mut cursor = Cursor {
            from,
            last_from: from.add(input.len() - READ),
            base: start.add(window.start),
            to: start.add(out.len()),
            last_to: start.add(room - WRITE),
        };
        while cursor.has_slack() {
            if !(cursor.short() && cursor.short() || cursor.longer(cpu)) {
                break;
            }
        }
        out.set_len(cursor.to.offset_from_unsigned(start));
        cursor.from.offset_from_unsigned(from)
    }
}

impl Cursor {
    #[inline(always)]
    fn has_slack(&self) -> bool {
        self.from < self.last_from && self.to < self.last_to
    }

    /// Decodes the next sequence if its literals and its match each fit one vector.
    ///
    /// # Safety
    /// [`SHORT`] bytes can be read and written.
    #[inline(always)]
    unsafe fn short(&mut self) -> bool {
        // SAFETY: there are at most 14 literals. The match is copied only if it starts within the
        // initialised bytes and ends before its destination.
        unsafe {
            let token = usize::from(*self.from);
            let (count, len) = (token >> 4, (token & 15) + MIN_MATCH);
            if count == 15 || len > 16 {
                return false;
            }
            wide::<16>(self.from.add(1), self.to);
            let (to, offset) = (self.to.add(count), word(self.from.add(1 + count)));
            if offset < len || reaches_before(to, offset, self.base) {
                return false;
            }
            wide::<16>(to.sub(offset), to);
            (self.from, self.to) = (self.from.add(count + 3), to.add(len));
            true
        }
    }

    /// Decodes the next sequence if each of its lengths has at most one extension byte.
    ///
    /// # Safety
    /// All but [`SHORT`] bytes of the slack are left.
    #[inline(always)]
    unsafe fn longer(&mut self, cpu: impl Cpu) -> bool {
        // SAFETY: the slack covers such a sequence. The match is copied only if it starts within
        // the initialised bytes.
        unsafe {
            let token = usize::from(*self.from);
            let (mut count, half) = (token >> 4, token & 15);
            let mut literals = self.from.add(1);
            if count < 15 {
                wide::<16>(literals, self.to);
            } else if *literals == 255 {
                return false;
            } else {
                count += usize::from(*literals);
                literals = literals.add(1);
                for done in (0..count).step_by(32) {
                    wide::<32>(literals.add(done), self.to.add(done));
                }
            }
            let (to, offset) = (self.to.add(count), word(literals.add(count)));
            // Whether the match's length is extended cannot be predicted, so there is no branch.
            let extended = (half + 1) >> 4;
            let len = MIN_MATCH + half + usize::from(*literals.add(count + 2)) * extended;
            if offset == 0 || len > MATCH || reaches_before(to, offset, self.base) {
                return false;
            }
            if len <= 32 && len <= offset {
                wide::<32>(to.sub(offset), to);
            } else {
                repeat(cpu, to, offset, len);
            }
            (self.from, self.to) = (literals.add(count + 2 + extended), to.add(len));
            true
        }
    }
}
