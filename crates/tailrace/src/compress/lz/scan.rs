//! The first pass of compression: a likely earlier occurrence for every byte of a chunk.
//!
//! A classic match finder branches on each probe, and spends most of its time on wrong guesses.
//! This pass has no branch that depends on the data and never reads the earlier bytes. A table
//! entry is the position plus hash bits that the slot does not use, so the difference of two
//! entries is small just when the hashes agree and the positions are close. It is then the offset.

use std::mem::replace;

/// The most bytes in a chunk.
pub(super) const CHUNK: usize = 8192;
/// The positions in a [`Group`].
pub(super) const GROUP: usize = 16;
/// A hash is the first four of the hashed bytes times this, plus the last four. It is even, so that
/// no bit is lost when those are the same.
pub(super) const MULTIPLIER: u32 = 0x9E37_79B0;

/// The shortest match that is usually looked for.
const WIDTH: usize = 5;
const MAX_BITS: u32 = 13;
/// Groups of bits that may be read after the chunk.
const MARGIN: usize = 8;

/// How positions are hashed.
#[derive(Clone, Copy)]
pub(super) struct Hashing {
    /// How many bytes: 4 or 5.
    pub(super) width: usize,
    /// The table in use has `1 << bits` slots. From 8 to `MAX_BITS`.
    pub(super) bits: u32,
}

impl Hashing {
    /// The slot and the entry for `position`, where `bytes` start.
    #[inline(always)]
    pub(super) fn place(self, bytes: &[u8], position: u32) -> (usize, u32) {
        let word = |at: usize| u32::from_le_bytes(bytes[at..][..4].as_chunks().0[0]);
        let hash = (word(0).wrapping_mul(MULTIPLIER)).wrapping_add(word(self.width - 4));
        let both = u64::from(hash) << self.bits;
        ((both >> 32) as usize, (both as u32).wrapping_add(position))
    }

    /// Every other position is usually enough, since matches are extended backwards.
    #[inline(always)]
    pub(super) fn enters_every_position(self) -> bool {
        self.width < WIDTH
    }
}

pub(super) type Table = [u32; 1 << MAX_BITS];

pub(super) struct Scanner {
    pub(super) table: Table,
    pub(super) hashing: Hashing,
    /// For each position, the low bits of its entry minus the one that its slot held. That is how far
    /// back its bytes may occur. Zero is raised to one.
    pub(super) offsets: [[u16; GROUP]; CHUNK / GROUP],
    /// A bit for each position whose difference has no higher bits, and a margin for reading past them.
    pub(super) found: [[u8; 2]; CHUNK / GROUP + MARGIN],
}

impl Scanner {
    pub(super) fn new() -> Self {
        Self {
            table: [0; _],
            hashing: Hashing {
                width: WIDTH,
                bits: MAX_BITS,
            },
            offsets: [[1; _]; _],
            found: [[0; _]; _],
        }
    }

    /// Forgets all that was seen, and sizes the table for an input of `len` bytes.
    pub(super) fn reset(&mut self, len: usize) {
        let bits = len.max(1).ilog2().clamp(8, MAX_BITS);
        self.hashing = Hashing { width: WIDTH, bits };
        self.table[..1 << bits].fill(0);
    }

    /// Until the next reset, looks for matches one byte shorter, and from any position.
    pub(super) fn try_harder(&mut self) {
        self.hashing.width = WIDTH - 1;
    }

    /// Enters one position, and gives what is its likely offset if that fits 16 bits.
    #[inline(always)]
    pub(super) fn probe(&mut self, input: &[u8], position: usize) -> usize {
        let (slot, entry) = self.hashing.place(&input[position..], position as u32);
        entry.wrapping_sub(replace(&mut self.table[slot], entry)) as usize
    }
}
