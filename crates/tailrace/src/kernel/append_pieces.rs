//! Copies many pieces to the end of a buffer, on several threads.

use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use arrow_buffer::MutableBuffer;
use bytes::Bytes;

/// A thread takes so many pieces at a time.
const SHARE: usize = 16;

/// `broadcast` gets how many threads can help, and a job to run on each.
pub(crate) fn append_pieces(
    pieces: &[Bytes],
    out: &mut MutableBuffer,
    broadcast: impl FnOnce(usize, &(dyn Fn() + Sync)),
) {
    let len = |pieces: &[Bytes]| pieces.iter().map(Bytes::len).sum::<usize>();
    let (start, total) = (out.len(), len(pieces));
    out.reserve(total);
    // SAFETY: `total` bytes were reserved, and nothing else refers to them.
    let mut room: &mut [MaybeUninit<u8>] =
        unsafe { std::slice::from_raw_parts_mut(out.as_mut_ptr().add(start).cast(), total) };
    let shares = pieces.chunks(SHARE);
    let threads = shares.len();
    let shares =
        Mutex::new(shares.map_while(|share| Some((share, room.split_off_mut(..len(share))?))));
    let next = || shares.lock().unwrap_or_else(PoisonError::into_inner).next();
    let copy = || {
        for (share, room) in std::iter::from_fn(next) {
            let mut target = room.as_mut_ptr().cast::<u8>();
            for piece in share {
                // SAFETY: `room` is as long as the pieces of `share`, and is part of none of them.
                unsafe {
                    target.copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                    target = target.add(piece.len());
                }
            }
        }
    };
    broadcast(threads, &copy);
    copy();
    // SAFETY: `copy` has left no share, and no other thread can still be in it.
    unsafe { out.set_len(start + total) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_follow_each_other_whether_or_not_the_job_is_shared() {
        let pieces: Vec<Bytes> = (0..200).map(|len| vec![len as u8; len].into()).collect();
        for helpers in [0, 3] {
            let mut out = MutableBuffer::from(vec![7_u8]);
            append_pieces(&pieces, &mut out, |_, job| {
                (0..helpers).for_each(|_| job());
            });
            assert_eq!(out[..], [&[7][..], &pieces.concat()].concat());
        }
    }
}
