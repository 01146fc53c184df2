//! Writing LZ4's sequences.

use super::encode::{Elements, MIN_MATCH, SLACK};

#[derive(Clone, Copy)]
pub(super) struct Lz4;

/// Writes the bytes that extend a length of 15 or more.
///
/// # Safety
/// `out` has room for `length / 255 + 1` bytes.
#[inline(always)]
unsafe fn extension(out: *mut u8, length: usize) -> *mut u8 {
    let (full, rest) = ((length - 15) / 255, (length - 15) % 255);
    // SAFETY: the caller gives the room.
    unsafe {
        if full > 0 {
            out.write_bytes(255, full);
        }
        out.add(full).write(rest as u8);
        out.add(full + 1)
    }
}

// SAFETY: the token and offset take 3 bytes for a match of at least 4. That pays for the first
// extension byte of the literals, and every other one covers at least 15 bytes of match or 255 of
// literals. Only the copy of short literals and one spare length byte go past the end.
unsafe impl Elements for Lz4 {
    const SHORT_MATCHES_PAY: bool = false;

    #[inline(always)]
    unsafe fn sequence(
        mut out: *mut u8,
        literals: *const u8,
        count: usize,
        offset: usize,
        len: usize,
    ) -> *mut u8 {
        let len = len - MIN_MATCH;
        // SAFETY: nothing is read or written more than `SLACK` past what belongs to the sequence.
        unsafe {
            if count < 15 {
                out.write((count << 4 | len.min(15)) as u8);
                out.add(1).copy_from_nonoverlapping(literals, SLACK);
                out = out.add(1 + count);
            } else {
                out.write((15 << 4 | len.min(15)) as u8);
                out = extension(out.add(1), count);
                out.copy_from_nonoverlapping(literals, count);
                out = out.add(count);
            }
            out.cast::<[u8; 2]>().write((offset as u16).to_le_bytes());
            if len >= 15 + 255 {
                return extension(out.add(2), len);
            }
            out.add(2).write(len.wrapping_sub(15) as u8);
            out.add(2 + usize::from(len >= 15))
        }
    }
}

/// Appends the literals that end a block.
pub(super) fn finish(literals: &[u8], out: &mut Vec<u8>) {
    out.push((literals.len().min(15) << 4) as u8);
    if let Some(extra) = literals.len().checked_sub(15) {
        out.resize(out.len() + extra / 255, 255);
        out.push((extra % 255) as u8);
    }
    out.extend_from_slice(literals);
}
