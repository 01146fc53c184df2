//! A buffer for decoded values that wait for their batch.

use arrow_buffer::{Buffer, MutableBuffer};
use bytes::Bytes;

use crate::codec::workers::{CurrentThread, Workers};
use crate::kernel::append_pieces::append_pieces;
use crate::kernel::spread::SLACK;

/// A queue of bytes whose front becomes an Arrow buffer without a copy.
#[derive(Default)]
pub(crate) struct SlotQueue {
    appending: MutableBuffer,
    /// What remained when the front was taken. It is copied only if more is appended.
    remainder: Option<Buffer>,
    /// What follows the rest, and has yet to be copied.
    deferred: Vec<Bytes>,
}

impl SlotQueue {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.remainder.as_deref().unwrap_or(&self.appending)
    }

    /// Makes room for `total` bytes, those held included.
    pub(crate) fn reserve(&mut self, total: usize) {
        if let Some(more) = total
            .checked_sub(self.bytes().len())
            .filter(|more| *more > 0)
        {
            self.appending
                .reserve(more + SLACK + self.remainder.as_ref().map_or(0, Buffer::len));
        }
    }

    #[inline]
    pub(crate) fn for_append(&mut self) -> &mut MutableBuffer {
        if let Some(remainder) = self.remainder.take() {
            self.appending.extend_from_slice(&remainder);
        }
        self.copy_deferred(&CurrentThread);
        &mut self.appending
    }

    /// Appends `piece`, which shows only after [`copy_deferred`](Self::copy_deferred) or another append.
    pub(crate) fn defer(&mut self, piece: Bytes) {
        if self.remainder.is_some() {
            self.for_append();
        }
        self.deferred.push(piece);
    }

    /// Copies the deferred pieces, with the help of idle threads.
    #[inline]
    pub(crate) fn copy_deferred(&mut self, workers: &dyn Workers) {
        if !self.deferred.is_empty() {
            let pieces = std::mem::take(&mut self.deferred);
            append_pieces(&pieces, &mut self.appending, |threads, job| {
                workers.broadcast(threads, job)
            });
        }
    }

    pub(crate) fn take_front(&mut self, len: usize) -> Buffer {
        let all = self.remainder.take().unwrap_or_else(|| {
            // A consumer that keeps the batch should not keep much unused room with it.
            if self.appending.capacity() > 2 * self.appending.len() + 4 * SLACK {
                self.appending.shrink_to_fit();
            }
            std::mem::take(&mut self.appending).into()
        });
        self.remainder = (len < all.len()).then(|| all.slice(len));
        all.slice_with_length(0, len)
    }
}
