//! A byte buffer for loops that append a value to each of many buffers in turn.

#![allow(unsafe_code)]

use std::ptr::copy_nonoverlapping;

use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer};

use super::prefetch::{LINE, prefetch_after};

/// Unlike Arrow's `MutableBuffer`, it appends without a call.
pub(crate) struct AppendBuffer {
    // `start <= next <= end` all lie in `memory`'s allocation, which is initialised up to `next`.
    next: *mut u8,
    end: *mut u8,
    start: *mut u8,
    memory: MutableBuffer,
    /// Large allocations all start on a page, so that buffers which fill in step would fight for
    /// one set of the cache. Each leaves a different number of lines empty instead.
    lane: u8,
}

// SAFETY: the pointers lead only into `memory`, which the buffer owns.
unsafe impl Send for AppendBuffer {}

impl AppendBuffer {
    /// Buffers that are used together should have consecutive `lane`s.
    pub(crate) fn new(lane: usize) -> Self {
        let mut memory = MutableBuffer::new(0);
        let start = memory.as_mut_ptr();
        Self {
            next: start,
            end: start,
            start,
            memory,
            lane: (lane.wrapping_mul(5) % 64) as u8,
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.next.addr() - self.start.addr()
    }

    #[inline(always)]
    fn room(&self) -> usize {
        self.end.addr() - self.next.addr()
    }

    pub(crate) fn clear(&mut self) {
        self.next = self.start;
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: these bytes are initialised, and only `&mut self` changes them.
        unsafe { std::slice::from_raw_parts(self.start, self.len()) }
    }

    /// Makes room for just `more` bytes, unless it is there.
    pub(crate) fn reserve(&mut self, more: usize) {
        if self.room() < more {
            self.relocate(more);
        }
    }

    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        if self.room() < more {
            self.grow(more);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, more: usize) {
        self.relocate(more.max(self.len() / 2).max(2 * LINE));
    }

    /// Moves to an allocation with room for `more` bytes.
    fn relocate(&mut self, more: usize) {
        let (len, wanted) = (self.len(), self.len().saturating_add(more));
        let gap = if wanted >= 64 << 10 {
            usize::from(self.lane) * LINE
        } else {
            0
        };
        let mut memory = MutableBuffer::with_capacity(wanted.saturating_add(gap));
        memory.extend_zeros(gap);
        memory.extend_from_slice(self.bytes());
        self.memory = memory;
        let base = self.memory.as_mut_ptr();
        self.start = base.wrapping_add(gap);
        self.next = self.start.wrapping_add(len);
        self.end = base.wrapping_add(self.memory.capacity());
    }

    #[inline(always)]
    pub(crate) fn push<T: ArrowNativeType>(&mut self, value: T) {
        self.make_room(size_of::<T>());
        let next = self.next;
        prefetch_after(next);
        // SAFETY: there is room for the value, and a native type has no padding.
        unsafe {
            self.next = next.add(size_of::<T>());
            next.cast::<T>().write_unaligned(value);
        }
    }

    /// Appends the first `len` bytes of `window` by copying all of it, and gives the new length.
    #[inline(always)]
    pub(crate) fn push_prefix<const N: usize>(&mut self, window: &[u8; N], len: usize) -> usize {
        self.make_room(N);
        let (next, len, before) = (self.next, len.min(N), self.len());
        prefetch_after(next);
        // SAFETY: there is room for `N` bytes, and `len` of them are kept.
        unsafe {
            self.next = next.add(len);
            copy_nonoverlapping(window.as_ptr(), next, N);
        }
        before + len
    }

    #[inline(always)]
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.make_room(bytes.len());
        // SAFETY: there is room for the bytes, and they cannot be borrowed from this buffer.
        unsafe {
            copy_nonoverlapping(bytes.as_ptr(), self.next, bytes.len());
            self.next = self.next.add(bytes.len());
        }
    }

    pub(crate) fn extend_zeros(&mut self, count: usize) {
        self.make_room(count);
        // SAFETY: there is room for the zeros.
        unsafe {
            self.next.write_bytes(0, count);
            self.next = self.next.add(count);
        }
    }

    /// Gives the bytes away, with no great excess of memory, and starts again.
    pub(crate) fn take(&mut self) -> Buffer {
        if self.room() > self.len() / 2 + 1024 {
            self.relocate(0);
        }
        let len = self.len();
        let fresh = Self {
            lane: self.lane,
            ..Self::new(0)
        };
        let Self {
            start, mut memory, ..
        } = std::mem::replace(self, fresh);
        let gap = start.addr() - memory.as_ptr().addr();
        // SAFETY: the gap was zeroed, and `len` bytes were written after it.
        unsafe { memory.set_len(gap + len) };
        Buffer::from(memory).slice(gap)
    }
}

#[cfg(test)]
mod tests {
    use super::AppendBuffer;

    #[test]
    fn an_append_buffer_holds_what_a_vector_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut buffer, mut plain) = (AppendBuffer::new(3), Vec::new());
        for steps in [0, 1, 100, 20_000, 5] {
            for _ in 0..steps {
                let (window, len) = (random.u128(..).to_ne_bytes(), random.usize(..=16));
                buffer.push(i128::from_ne_bytes(window));
                buffer.extend(&window[len..]);
                buffer.extend_zeros(len);
                buffer.reserve(len);
                plain.extend(
                    [&window[..], &window[len..], &[0; 16][..len], &window[..len]].concat(),
                );
                assert_eq!(buffer.push_prefix(&window, len), plain.len());
            }
            assert_eq!(buffer.bytes(), plain);
            let taken = buffer.take();
            assert_eq!(
                (&taken[..], taken.as_ptr().addr() % 16),
                (&std::mem::take(&mut plain)[..], 0)
            );
        }
    }
}
