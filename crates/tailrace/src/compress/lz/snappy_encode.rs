//! Writing Snappy's elements.

use std::hint::select_unpredictable;

use super::encode::{Elements, SLACK};

#[derive(Clone, Copy)]
pub(super) struct Snappy;

/// The header of one or more literals, in its low bytes, and how many those are.
#[inline(always)]
fn literal_header(count: usize) -> ([u8; 8], usize) {
    let stored = count as u64 - 1;
    if stored < 60 {
        return ((stored << 2).to_le_bytes(), 1);
    }
    let width = u64::from(stored.ilog2() / 8 + 1);
    (
        ((59 + width) << 2 | stored << 8).to_le_bytes(),
        1 + width as usize,
    )
}

/// Writes a copy of 4 to 64 bytes.
///
/// # Safety
/// `out` has room for four bytes.
#[inline(always)]
unsafe fn copy(out: *mut u8, offset: usize, len: usize) -> *mut u8 {
    let (offset, len) = (offset as u32, len as u32);
    let is_short = (len + 2036) | offset < 2048;
    let long = (offset << 8) + (len << 2) - 2;
    let short = long + ((offset >> 3) & 0xe0) - 13;
    let element = select_unpredictable(is_short, short, long);
    // SAFETY: the caller gives the room.
    unsafe {
        out.cast::<[u8; 4]>().write(element.to_le_bytes());
        out.add(3 - usize::from(is_short))
    }
}

// SAFETY: a copy takes at most 3 bytes for at least 4. That pays for one byte of the literal's
// header, which is longer only for over 60 literals, and then by a byte for each factor of 256.
// Only the copy of short literals and the 4-byte store of a copy go past the end.
unsafe impl Elements for Snappy {
    const SHORT_MATCHES_PAY: bool = true;

    #[inline(always)]
    unsafe fn sequence(
        mut out: *mut u8,
        literals: *const u8,
        count: usize,
        offset: usize,
        mut len: usize,
    ) -> *mut u8 {
        // SAFETY: nothing is read or written more than `SLACK` past what belongs to the sequence.
        unsafe {
            if count <= SLACK {
                // With no literals, the copy overwrites these.
                out.write((count << 2).wrapping_sub(4) as u8);
                out.add(1).copy_from_nonoverlapping(literals, SLACK);
                out = out.add(count + usize::from(count != 0));
            } else {
                let (header, width) = literal_header(count);
                out.cast::<[u8; 8]>().write(header);
                out.add(width).copy_from_nonoverlapping(literals, count);
                out = out.add(width + count);
            }
            while len > 64 {
                let part = if len < 68 { 60 } else { 64 };
                out = copy(out, offset, part);
                len -= part;
            }
            copy(out, offset, len)
        }
    }
}

/// Appends the literals that end a block.
pub(super) fn finish(literals: &[u8], out: &mut Vec<u8>) {
    if !literals.is_empty() {
        let (header, width) = literal_header(literals.len());
        out.extend_from_slice(&header[..width]);
        out.extend_from_slice(literals);
    }
}
