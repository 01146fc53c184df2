//! A hash table that numbers distinct values. Its slots hold only ids, so that it can be sparse and
//! still fit a cache.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// Random, so that no input can be made to collide. No output depends on them.
static SEEDS: LazyLock<[u64; 4]> = LazyLock::new(|| {
    let state = RandomState::new();
    std::array::from_fn(|index| state.hash_one(index) | 1)
});

/// No id.
pub(crate) const UNKNOWN: u32 = u32::MAX;

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Blocks that cover a string of 16 to 64 bytes, which then needs no loop whose end is mispredicted.
#[inline(always)]
fn four_blocks(bytes: &[u8]) -> Option<[&[u8; 16]; 4]> {
    let last = bytes.len().checked_sub(16).filter(|last| *last <= 48)?;
    let block = |at: usize| bytes[at.min(last)..].first_chunk();
    Some([block(0)?, block(16)?, block(32)?, block(48)?])
}

/// Whether `a` and `b` are equal, for strings that most often are.
#[cfg(feature = "parquet")]
#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    match (four_blocks(a), four_blocks(b)) {
        (Some(ours), Some(theirs)) if a.len() == b.len() => {
            (0..4).fold(true, |is_same, at| is_same & (ours[at] == theirs[at]))
        }
        _ => a == b,
    }
}

/// A hash of `bytes` under two seeds.
#[inline(always)]
pub(crate) fn hash_bytes(bytes: &[u8], seeds: [u64; 2]) -> u64 {
    let mix = |state: u64, block: &[u8; 16]| {
        let block = u128::from_le_bytes(*block);
        fold(block as u64 ^ seeds[0], (block >> 64) as u64 ^ state)
    };
    let state = seeds[1].wrapping_add(fold(bytes.len() as u64, seeds[0]));
    if let Some(blocks) = four_blocks(bytes) {
        let halves = [
            mix(mix(state, blocks[0]), blocks[1]),
            mix(mix(!state, blocks[2]), blocks[3]),
        ];
        return fold(halves[0] ^ seeds[0], halves[1] ^ seeds[1]);
    }
    if let Some(last) = bytes.last_chunk() {
        return mix(
            bytes[..bytes.len() - 1]
                .as_chunks()
                .0
                .iter()
                .fold(state, mix),
            last,
        );
    }
    let mut block = [0; 16];
    block[..bytes.len()].copy_from_slice(bytes);
    mix(state, &block)
}

#[inline(always)]
fn same_key<const N: usize>(a: &[u64; N], b: &[u64; N]) -> bool {
    (0..N).fold(0, |bits, word| bits | (a[word] ^ b[word])) == 0
}

/// The first slot of `key`, below `1 << (64 - shift)`.
#[inline(always)]
fn home<const N: usize>(key: &[u64; N], seeds: &[u64; 4], multiplier: u64, shift: u32) -> usize {
    let pair = |at: usize| fold(key[at] ^ seeds[at], key[at + 1] ^ seeds[at + 1]);
    let hash = match N {
        1 => key[0],
        2 => pair(0),
        _ => pair(0) ^ pair(2),
    };
    (hash.wrapping_mul(multiplier) >> shift) as usize
}

/// Gives keys of `N` words the ids 0, 1, 2 and so on, in the order in which they first come.
pub(crate) struct Interner<const N: usize> {
    /// `1 << (64 - shift)` indexes into `keys`. A vacant slot has 0.
    slots: Vec<u32>,
    /// Each key at its id plus one.
    keys: Vec<[u64; N]>,
    seeds: [u64; 4],
    /// An odd number. The high bits of a hash times this are its first slot.
    multiplier: u64,
    shift: u32,
    /// How far the keys lie from their first slots, in all.
    displacement: usize,
    is_busy: bool,
}

impl<const N: usize> Interner<N> {
    /// `lookups` is how many keys come at a time. Only many are worth a sparse table.
    pub(crate) fn new(lookups: usize) -> Self {
        Self {
            slots: vec![0; 16],
            keys: vec![[0; N]],
            seeds: *SEEDS,
            multiplier: SEEDS[0],
            shift: 60,
            displacement: 0,
            is_busy: lookups >= 4096,
        }
    }

    pub(crate) fn memory(&self) -> usize {
        4 * self.slots.len() + 8 * N * self.keys.capacity()
    }

    /// Seeds for [`hash_bytes`], where a hash stands in for a value too long to be a key.
    pub(crate) fn seeds(&self) -> [u64; 2] {
        [self.seeds[2], self.seeds[3]]
    }

    #[inline(always)]
    fn home(&self, key: &[u64; N]) -> usize {
        home(key, &self.seeds, self.multiplier, self.shift)
    }

    /// A function that gives the id of a key that is known and in its first slot, or else [`UNKNOWN`].
    /// It has no branch to mispredict, so the loads of many calls overlap, and it holds what it needs,
    /// so a loop that stores ids does not load that again.
    #[allow(unsafe_code)]
    #[inline(always)]
    pub(crate) fn guesser(&self) -> impl Fn([u64; N]) -> u32 + Copy {
        let (slots, keys) = (self.slots.as_slice(), self.keys.as_slice());
        let (seeds, multiplier, shift) = (self.seeds, self.multiplier, self.shift);
        #[inline(always)]
        move |key| {
            // SAFETY: the shift leaves a number below that of the slots, and each slot indexes `keys`.
            let (index, found) = unsafe {
                let index = *slots.get_unchecked(home(&key, &seeds, multiplier, shift));
                (index, keys.get_unchecked(index as usize))
            };
            std::hint::select_unpredictable(same_key(found, &key), index, 0).wrapping_sub(1)
        }
    }

    /// The id of `key`, and whether it is new. `is_same` confirms an id whose key is equal.
    #[inline(always)]
    pub(crate) fn intern(&mut self, key: [u64; N], is_same: impl Fn(u32) -> bool) -> (u32, bool) {
        let mask = self.slots.len() - 1;
        let mut at = self.home(&key);
        loop {
            let index = self.slots[at];
            if index == 0 {
                return (self.insert(at, key), true);
            }
            if same_key(&self.keys[index as usize], &key) && is_same(index - 1) {
                return (index - 1, false);
            }
            at = (at + 1) & mask;
        }
    }

    #[inline(never)]
    fn insert(&mut self, at: usize, key: [u64; N]) -> u32 {
        self.keys.push(key);
        let len = self.keys.len() - 1;
        self.slots[at] = len as u32;
        self.displacement += at.wrapping_sub(self.home(&key)) & (self.slots.len() - 1);
        // A second probe is a mispredicted branch, so tables stay sparse while that is cheap.
        let (spread, growth) = match self.slots.len() {
            0..0x4000 if self.is_busy => (16, 4),
            0x4000..0x1_0000 if self.is_busy => (8, 4),
            0x1_0000..0x10_0000 if self.is_busy => (4, 2),
            0..0x1000 => (2, 4),
            _ => (2, 2),
        };
        if len * spread > self.slots.len() {
            self.rebuild(self.slots.len() * growth);
        } else if self.is_crowded() {
            self.rebuild(self.slots.len());
        }
        len as u32 - 1
    }

    /// Whether keys collide far more than by chance, as evenly spaced ones do under some multipliers.
    /// Among a few busy keys, one collision is too many.
    fn is_crowded(&self) -> bool {
        let by_chance = (self.keys.len() as u64).pow(2) >> (65 - self.shift);
        self.displacement as u64 > 4 * by_chance + if self.is_busy { 0 } else { 64 }
    }

    fn rebuild(&mut self, size: usize) {
        const TRIES: usize = 4;
        for _ in 0..TRIES {
            if self.is_crowded() {
                self.multiplier = fold(self.multiplier, self.seeds[1]) ^ self.seeds[2] | 1;
            }
            (self.slots, self.shift) = (vec![0; size], 64 - size.ilog2());
            self.displacement = 0;
            // Frequent values tend to come early, so the lower id gets the nearer slot.
            for (key, index) in self.keys.iter().zip(0..).skip(1) {
                let mut at = self.home(key);
                while self.slots[at] != 0 {
                    at = (at + 1) & (size - 1);
                    self.displacement += 1;
                }
                self.slots[at] = index;
            }
            if !self.is_crowded() {
                return;
            }
        }
        self.displacement = 0;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn ids_follow_first_appearance_through_growth() {
        let mut rng = fastrand::Rng::with_seed(4);
        let (mut interner, mut expected) = (Interner::<2>::new(50_000), HashMap::new());
        for _ in 0..50_000 {
            let key = [rng.u64(..100), rng.u64(..100) << 50];
            let next = expected.len() as u32;
            let id = *expected.entry(key).or_insert(next);
            let guess = interner.guesser()(key);
            assert!(guess == UNKNOWN || (guess == id && id != next));
            assert_eq!(interner.intern(key, |_| true), (id, id == next));
        }
    }

    #[test]
    fn a_multiplier_that_lines_up_evenly_spaced_keys_is_replaced() {
        let mut interner = Interner::<1>::new(50_000);
        interner.multiplier = 1;
        for id in 0..5000 {
            assert_eq!(
                interner.intern([u64::from(id) * 3600], |_| true),
                (id, true)
            );
        }
        assert_ne!(interner.multiplier, 1);
        assert_eq!(interner.intern([7200], |_| true), (2, false));
    }

    #[cfg(feature = "parquet")]
    #[test]
    fn every_byte_counts_in_a_hash_and_in_a_comparison() {
        let seeds = [0x9e37_79b9_7f4a_7c15, 0x8bb8_4b93_962e_acc9];
        for len in 0..100 {
            let string = vec![7; len];
            assert!(same_bytes(&string, &string) && !same_bytes(&string, &vec![7; len + 1]));
            for at in 0..len {
                let mut other = string.clone();
                other[at] = 8;
                assert!(!same_bytes(&string, &other));
                assert_ne!(hash_bytes(&string, seeds), hash_bytes(&other, seeds));
            }
        }
    }

    #[test]
    fn values_with_one_key_stay_apart_when_told_so() {
        let mut interner = Interner::<1>::new(3);
        assert_eq!(interner.intern([9], |_| true), (0, true));
        assert_eq!(interner.intern([9], |_| false), (1, true));
        assert_eq!(interner.intern([9], |id| id == 1), (1, false));
    }
}
