//! Copying literals and matches: in whole vectors where there is slack, and exactly where not.

use std::mem::MaybeUninit;

use super::cpu::Cpu;
use super::{Fault, Window};

/// The most bytes that [`repeat`] writes past its end.
pub(super) const OVERRUN: usize = 32;

/// Copies `N` bytes, which need not be initialised, reading all before writing any.
///
/// # Safety
/// `N` bytes can be read at `from` and written at `to`.
#[inline(always)]
pub(super) unsafe fn wide<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller gives the room, and an array of bytes needs no alignment.
    unsafe {
        to.cast::<MaybeUninit<[u8; N]>>()
            .write(from.cast::<MaybeUninit<[u8; N]>>().read())
    }
}

/// The little-endian number in two bytes.
///
/// # Safety
/// They can be read.
#[inline(always)]
pub(super) unsafe fn word(from: *const u8) -> usize {
    // SAFETY: the caller gives the bytes, and an array of bytes needs no alignment.
    usize::from(u16::from_le_bytes(unsafe { from.cast::<[u8; 2]>().read() }))
}

/// Whether the address `offset` bytes before `to` is before `base`, which is not after `to`.
#[inline(always)]
pub(super) fn reaches_before(to: *mut u8, offset: usize, base: *mut u8) -> bool {
    offset > to.addr() - base.addr()
}

/// Writes a match of `len` bytes, which may overlap its source.
///
/// # Safety
/// `offset > 0`, the `offset.max(16)` bytes before `to` are initialised, and there is room for
/// `len + OVERRUN` after it.
#[inline(always)]
pub(super) unsafe fn repeat(cpu: impl Cpu, to: *mut u8, offset: usize, len: usize) {
    // SAFETY: each step starts below `len` and writes at most `OVERRUN` bytes. It reads only bytes
    // that precede it.
    unsafe {
        if offset < 16 {
            cpu.repeat_near(to, offset, len);
        } else if offset <= 32 {
            repeat_within_vector(to, offset, len);
        } else {
            let mut done = 0;
            while done < len {
                wide::<32>(to.add(done).sub(offset), to.add(done));
                done += 32;
            }
        }
    }
}

/// [`repeat`] for an offset of at most 32.
///
/// # Safety
/// As for that.
#[inline(always)]
pub(super) unsafe fn repeat_within_vector(to: *mut u8, offset: usize, len: usize) {
    // SAFETY: each step starts below `len`, and overwrites what the last one wrote past a period.
    unsafe {
        let pattern = to.sub(offset).cast::<MaybeUninit<[u8; 32]>>().read();
        let mut done = 0;
        while done < len {
            to.add(done).cast::<MaybeUninit<[u8; 32]>>().write(pattern);
            done += offset;
        }
    }
}

/// Makes room for `len` more bytes, if the window has them.
#[inline(always)]
fn grow(window: Window, len: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
    if len > window.end.saturating_sub(out.len()) {
        return Err(Fault::TooLong);
    }
    out.try_reserve(len).map_err(|_| Fault::NoMemory)
}

/// Moves `count` literals from the front of `input` to `out`.
#[inline(always)]
pub(super) fn append_literals(
    input: &mut &[u8],
    count: usize,
    window: Window,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    let literals = input.split_off(..count).ok_or(Fault::Cut)?;
    grow(window, count, out)?;
    out.extend_from_slice(literals);
    Ok(())
}

/// Appends a match of `len` bytes.
#[inline(always)]
pub(super) fn append_match(
    offset: usize,
    len: usize,
    window: Window,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    if offset == 0 || offset > out.len().saturating_sub(window.start) {
        return Err(Fault::Offset);
    }
    grow(window, len, out)?;
    let (source, end) = (out.len() - offset, out.len() + len);
    while out.len() < end {
        out.extend_from_within(source..out.len().min(source + end - out.len()));
    }
    Ok(())
}

/// Takes a little-endian number of `width` bytes, at most four, from the front of `input`.
#[inline(always)]
pub(super) fn take_number(input: &mut &[u8], width: usize) -> Result<usize, Fault> {
    let bytes = input.split_off(..width).ok_or(Fault::Cut)?;
    Ok(bytes
        .iter()
        .rev()
        .fold(0, |number, &byte| number << 8 | usize::from(byte)))
}
