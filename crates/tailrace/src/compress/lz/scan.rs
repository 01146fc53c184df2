//! The first pass of compression: a likely earlier occurrence for every byte of a chunk.
//!
//! A classic match finder branches on each probe, and spends most of its time on wrong guesses.
//! This pass has no branch that depends on the data and never reads the earlier bytes. A table
//! entry is the position plus hash bits that the slot does not use, so the difference of two
//! entries is small just when the hashes agree and the positions are close. It is then the offset.

use std::mem::replace;

use super::cpu::Cpu;

/// The most bytes in a chunk.
pub(super) const CHUNK: usize = 8192;
/// The positions in a [`Group`].
pub(super) const GROUP: usize = 16;
/// For the first four and the last four of the hashed bytes. Their sum is odd, so that no bit is
/// lost when those are the same.
pub(super) const MULTIPLIERS: [u32; 2] = [0x9E37_79B1, 0x85EB_CA76];

/// The shortest match that is usually looked for.
const WIDTH: usize = 5;
const MAX_BITS: u32 = 13;
/// Groups that go through each stage together, so that no stage waits for the last one's stores.
const BATCH: usize = 8;
/// Groups of bits that may be read after the chunk.
const MARGIN: usize = 8;

/// How positions are hashed.
#[derive(Clone, Copy)]
pub(super) struct Hashing {
    /// How many bytes, from 4 to 8.
    pub(super) width: usize,
    /// The table in use has `1 << bits` slots. From 8 to `MAX_BITS`.
    pub(super) bits: u32,
}

impl Hashing {
    /// The slot and the entry for `position`, which eight bytes follow.
    #[inline(always)]
    pub(super) fn place(self, input: &[u8], position: usize) -> (u32, u32) {
        let mut bytes = [0; 8];
        bytes.copy_from_slice(&input[position..][..8]);
        let word = u64::from_le_bytes(bytes);
        let first = (word as u32).wrapping_mul(MULTIPLIERS[0]);
        let last = ((word >> (8 * (self.width - 4))) as u32).wrapping_mul(MULTIPLIERS[1]);
        let hash = first.wrapping_add(last);
        (
            hash >> (32 - self.bits),
            (hash << self.bits).wrapping_add(position as u32),
        )
    }
}

/// Positions on their way through the table.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Group {
    pub(super) slots: [u32; GROUP],
    pub(super) entries: [u32; GROUP],
    /// What the slots held before.
    pub(super) older: [u32; GROUP],
}

pub(super) struct Scanner {
    table: [u32; 1 << MAX_BITS],
    hashing: Hashing,
    batch: [Group; BATCH],
    /// For each position, how far back its bytes may occur. Never zero.
    pub(super) offsets: [[u16; GROUP]; CHUNK / GROUP],
    /// A bit for each position whose offset is likely right, and a margin for reading past them.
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
            batch: Default::default(),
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
        let (slot, entry) = self.hashing.place(input, position);
        entry.wrapping_sub(replace(&mut self.table[slot as usize], entry)) as usize
    }

    /// Scans `groups` groups from `start`. The input goes on for 16 bytes after the groups.
    #[inline(always)]
    pub(super) fn scan(&mut self, cpu: impl Cpu, input: &[u8], start: usize, groups: usize) {
        let offsets = self.offsets[..groups].chunks_mut(BATCH);
        for (index, (offsets, found)) in offsets.zip(self.found.chunks_mut(BATCH)).enumerate() {
            let batch = &mut self.batch[..offsets.len()];
            cpu.hash(input, start + index * BATCH * GROUP, self.hashing, batch);
            if self.hashing.width < WIDTH {
                exchange::<1>(&mut self.table, batch);
            } else {
                // Every other position is usually enough, since matches are extended backwards.
                exchange::<2>(&mut self.table, batch);
            }
            for (group, (offsets, found)) in batch.iter().zip(offsets.iter_mut().zip(found)) {
                let bits;
                (*offsets, bits) = cpu.offsets(group);
                *found = bits.to_le_bytes();
            }
        }
    }
}

/// Looks up every position, and enters every `STEP`th.
#[inline(always)]
fn exchange<const STEP: usize>(table: &mut [u32; 1 << MAX_BITS], batch: &mut [Group]) {
    for group in batch {
        for i in 0..GROUP {
            // SAFETY: only `Cpu::hash` sets a slot, to at most `Hashing::bits` bits, and `new` and
            // `reset` keep that within `MAX_BITS`.
            let slot = unsafe { table.get_unchecked_mut(group.slots[i] as usize) };
            group.older[i] = *slot;
            if i % STEP == 0 {
                *slot = group.entries[i];
            }
        }
    }
}
