//! Fills a bitmap from short pieces, without a branch for where a word ends.

use super::Bitmap;

pub(crate) struct BitWriter<'a> {
    bytes: &'a mut [u8],
    /// The byte that the next bit goes to, and the bits that it has.
    at: usize,
    partial: u64,
    used: usize,
}

impl BitWriter<'_> {
    /// The most bits of one push.
    pub(crate) const PIECE: usize = 56;

    /// Appends the lowest `count` bits of `word`.
    #[inline(always)]
    pub(crate) fn push(&mut self, word: u64, count: usize) {
        self.partial |= (word & ((1 << count) - 1)) << self.used;
        self.bytes[self.at..self.at + 8].copy_from_slice(&self.partial.to_le_bytes());
        self.used += count;
        self.at += self.used / 8;
        self.partial >>= self.used & Self::PIECE;
        self.used %= 8;
    }
}

impl Bitmap {
    /// Replaces its bits with the `len` that `write` pushes.
    #[inline(always)]
    pub(crate) fn rewrite<R>(&mut self, len: usize, write: impl FnOnce(BitWriter<'_>) -> R) -> R {
        self.words.clear();
        self.words.resize(len / 64 + 2, 0);
        let outcome = write(BitWriter {
            bytes: bytemuck::cast_slice_mut(&mut self.words),
            at: 0,
            partial: 0,
            used: 0,
        });
        self.words.truncate(len.div_ceil(64));
        self.len = len;
        outcome
    }
}
