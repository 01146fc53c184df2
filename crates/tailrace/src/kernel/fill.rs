//! Fills a new buffer in parts, which may be on several threads, without zeroing it first.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::slice::ChunksMut;

/// Adds `len` bytes to `buffer`. `fill` gets their parts and gives back what it wrote of each. There
/// is no buffer if memory is short or a part was not written whole.
pub(crate) fn in_parts(
    mut buffer: Vec<u8>,
    len: usize,
    part_len: usize,
    fill: impl FnOnce(ChunksMut<'_, MaybeUninit<u8>>) -> Option<Vec<&mut [u8]>>,
) -> Option<Vec<u8>> {
    buffer.try_reserve_exact(len).ok()?;
    let start = buffer.as_ptr_range().end.addr();
    let written = fill(buffer.spare_capacity_mut()[..len].chunks_mut(part_len))?;
    let follows =
        |end: usize, part: &&mut [u8]| (part.as_ptr().addr() == end).then(|| end + part.len());
    if written.iter().try_fold(start, follows)? != start + len {
        return None;
    }
    // SAFETY: slices of `u8`, which are initialised, were just seen to cover the added bytes.
    unsafe { buffer.set_len(buffer.len() + len) };
    Some(buffer)
}

/// Copies `pieces` end to end into `part`, and gives it if they fill it exactly.
#[cfg(any(feature = "ipc-file", feature = "ipc-stream"))]
pub(crate) fn join<'a>(pieces: &[&[u8]], part: &'a mut [MaybeUninit<u8>]) -> Option<&'a mut [u8]> {
    let mut rest = &mut *part;
    for piece in pieces {
        let room = rest.split_off_mut(..piece.len())?;
        // SAFETY: `room` is as long as `piece`, and cannot overlap it.
        unsafe {
            std::ptr::copy_nonoverlapping(piece.as_ptr(), room.as_mut_ptr().cast(), piece.len())
        };
    }
    // SAFETY: every byte of `part` was just written.
    rest.is_empty()
        .then(|| unsafe { std::slice::from_raw_parts_mut(part.as_mut_ptr().cast(), part.len()) })
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    #[test]
    fn gives_a_buffer_only_if_every_byte_was_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"0123456789").unwrap();
        let read = |len| {
            super::in_parts(b"ab".to_vec(), len, 4, |parts| {
                let parts = (0..).step_by(4).zip(parts);
                parts
                    .map(|(at, part)| Some(rustix::io::pread(&file, part, at).ok()?.0))
                    .collect()
            })
        };
        assert_eq!(read(10).unwrap(), b"ab0123456789");
        assert_eq!(read(11), None);
    }
}
