//! The steps that have vector forms, and their portable forms.

use super::scan::{GROUP, Group, Hashing};
use super::snappy_steps::{BEYOND, BLOCK, Pairing, Steps};
use crate::kernel::cpu::Portable;

/// The vector operations of one instruction set.
///
/// # Safety
/// Every method must return exactly what the one for [`Portable`] returns, and must be safe to run
/// wherever a value of the type exists. In particular:
/// - `hash` sets each slot below `1 << hashing.bits`. The scanner indexes its table with it unchecked.
/// - `equal_bytes` is exact, since the matches that the encoder trusts are measured with it.
/// - `measure` is exact, since the decoder follows its steps unchecked.
pub(super) unsafe trait Cpu: Copy {
    /// 32 bytes, as a type that stays in registers.
    type Vector: Copy;

    /// Whether [`measure`](Self::measure) takes less time than it saves.
    const MEASURES: bool;

    fn measure(self, input: &[u8; BLOCK + BEYOND], pairing: Pairing, steps: &mut Steps);

    /// Calls `work`, which is compiled for this instruction set if it is inlined.
    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    /// Hashes each position from `start`. It may panic unless 16 bytes of input follow the groups.
    fn hash(self, input: &[u8], start: usize, hashing: Hashing, groups: &mut [Group]);

    /// Each entry minus the one that it replaced, clamped to `1..=0xffff`, and a bit for each
    /// difference that fits 16 bits.
    fn offsets(self, group: &Group) -> ([u16; GROUP], u16);

    /// A bit for each byte that is equal in both.
    fn equal_bytes(self, left: &[u8; 32], right: &[u8; 32]) -> u32;

    /// The bytes at `indexes`, each of which is below 16.
    fn shuffle(self, bytes: [u8; 16], indexes: &[u8; 16]) -> [u8; 16];
}

// SAFETY: this is the reference. `Hashing::place` keeps only `bits` bits for a slot.
unsafe impl Cpu for Portable {
    type Vector = [u8; 32];

    const MEASURES: bool = false;

    fn measure(self, input: &[u8; BLOCK + BEYOND], pairing: Pairing, steps: &mut Steps) {
        steps.measure_plain(input, pairing);
    }

    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn hash(self, input: &[u8], mut start: usize, hashing: Hashing, groups: &mut [Group]) {
        for group in groups {
            for i in 0..GROUP {
                (group.slots[i], group.entries[i]) = hashing.place(input, start + i);
            }
            start += GROUP;
        }
    }

    #[inline(always)]
    fn offsets(self, group: &Group) -> ([u16; GROUP], u16) {
        let (mut offsets, mut found) = ([0; GROUP], 0);
        for (i, offset) in offsets.iter_mut().enumerate() {
            let distance = group.entries[i].wrapping_sub(group.older[i]);
            *offset = (distance as i32).clamp(1, 0xffff) as u16;
            found |= u16::from(distance >> 16 == 0) << i;
        }
        (offsets, found)
    }

    #[inline(always)]
    fn equal_bytes(self, left: &[u8; 32], right: &[u8; 32]) -> u32 {
        const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
        let (left, right) = (left.as_chunks().0, right.as_chunks().0);
        u32::from_le_bytes(std::array::from_fn(|i| {
            let difference = u64::from_le_bytes(left[i]) ^ u64::from_le_bytes(right[i]);
            let zero_bytes = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
            // The product gathers the top bit of each byte in the top byte.
            (zero_bytes.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8
        }))
    }

    #[inline(always)]
    fn shuffle(self, bytes: [u8; 16], indexes: &[u8; 16]) -> [u8; 16] {
        indexes.map(|index| bytes[usize::from(index & 15)])
    }
}
