//! The bytes that a decoder has been given and has not yet taken.

use std::any::Any;
use std::collections::VecDeque;

use bytes::{Buf, Bytes};

/// Whether more bytes will follow those in an [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Open,
    /// A followed input has no new bytes yet, so the decoder hands over any unfinished unit. This is
    /// the only case in which timing decides where a batch ends. The next `Read` waits.
    Quiet,
    Ended,
}

pub(crate) struct Input {
    chunks: VecDeque<Bytes>,
    len: usize,
    position: u64,
    fetched: Vec<Bytes>,
    joined: Option<Box<dyn Any + Send>>,
    pub(crate) flow: Flow,
    /// The bytes that were free in the budget at first, or when a job was last started or joined.
    pub(crate) room: usize,
    /// The size of an input whose ranges can be fetched; `None` for a pipe or a followed file.
    pub(crate) size: Option<u64>,
    /// Whether an end marker ends the input, as on a socket, though more bytes might follow.
    pub(crate) ends_at_marker: bool,
}

impl Input {
    pub(crate) fn new(size: Option<u64>, ends_at_marker: bool) -> Self {
        Self {
            chunks: VecDeque::new(),
            len: 0,
            position: 0,
            fetched: Vec::new(),
            joined: None,
            flow: Flow::Open,
            room: 0,
            size,
            ends_at_marker,
        }
    }

    /// The number of bytes held.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The offset in the file of the first byte held.
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// The offset in the file of the first byte not yet held.
    pub(crate) fn end(&self) -> u64 {
        self.position + self.len as u64
    }

    /// The first bytes held: at least `count`, unless fewer are held.
    pub(crate) fn peek(&mut self, count: usize) -> &[u8] {
        self.join(count.min(self.len));
        self.chunks.front().map_or(&[], |chunk| chunk)
    }

    /// Takes `count` bytes, or all if fewer are held. It copies only if they arrived in pieces.
    pub(crate) fn take(&mut self, count: usize) -> Bytes {
        let count = count.min(self.len);
        self.join(count);
        let taken = self
            .chunks
            .front()
            .map_or_else(Bytes::new, |chunk| chunk.slice(..count));
        self.skip(count);
        taken
    }

    /// Drops `count` bytes, or all if fewer are held.
    pub(crate) fn skip(&mut self, count: usize) {
        let count = count.min(self.len);
        self.drain(count, |_| ());
        self.len -= count;
        self.position += count as u64;
    }

    /// The answer to the last `Step::Fetch`: one `Bytes` for each range.
    pub(crate) fn take_fetched(&mut self) -> Vec<Bytes> {
        std::mem::take(&mut self.fetched)
    }

    /// The answer to the last `Step::Join`.
    pub(crate) fn take_joined<T: Any>(&mut self) -> Option<T> {
        Some(*self.joined.take()?.downcast().ok()?)
    }

    /// Makes the first `count` bytes one chunk.
    fn join(&mut self, count: usize) {
        if self.chunks.front().is_some_and(|chunk| chunk.len() < count) {
            let mut joined = Vec::with_capacity(count);
            self.drain(count, |piece| joined.extend_from_slice(piece));
            self.chunks.push_front(joined.into());
        }
    }

    fn drain(&mut self, mut count: usize, mut visit: impl FnMut(&[u8])) {
        while let Some(chunk) = self.chunks.front_mut().filter(|_| count > 0) {
            let part = count.min(chunk.len());
            visit(&chunk[..part]);
            chunk.advance(part);
            count -= part;
            if chunk.is_empty() {
                self.chunks.pop_front();
            }
        }
    }
}

/// The driver's side.
impl Input {
    pub(crate) fn push(&mut self, chunk: Bytes) {
        if !chunk.is_empty() {
            self.len += chunk.len();
            self.chunks.push_back(chunk);
        }
    }

    pub(crate) fn put_fetched(&mut self, fetched: Vec<Bytes>) {
        self.fetched = fetched;
    }

    pub(crate) fn put_joined(&mut self, result: Option<Box<dyn Any + Send>>) {
        self.joined = result;
    }

    /// Moves the start to `offset`, keeping the bytes held from there on.
    pub(crate) fn seek(&mut self, offset: u64) {
        if (self.position..=self.end()).contains(&offset) {
            return self.skip((offset - self.position) as usize);
        }
        self.skip(self.len);
        self.position = offset;
        self.flow = Flow::Open;
    }

    /// Removes the bytes held without moving the start, for a driver that will push them again
    /// at the front of a larger buffer.
    pub(crate) fn withdraw(&mut self, into: &mut Vec<u8>) {
        self.drain(self.len, |piece| into.extend_from_slice(piece));
        self.len = 0;
    }
}
