//! Tests whether dictionary keys are in a set.

use super::bitmap::Bitmap;
use super::cpu::with_simd;
use super::vector::{Simd, Vector};

/// A set of this many keys fits one vector.
const IN_VECTOR: usize = 256;

#[derive(Clone)]
pub(crate) struct KeySet {
    /// A bit for each key of the dictionary.
    bits: Bitmap,
    ones: usize,
    /// A byte for each key, padded to a power of two.
    bytes: Vec<u8>,
}

impl KeySet {
    pub(crate) fn new(bits: Bitmap) -> Self {
        let mut bytes = vec![0; bits.len().next_power_of_two()];
        let mut ones = 0;
        for key in arrow_buffer::bit_iterator::BitIndexIterator::new(bits.bytes(), 0, bits.len()) {
            bytes[key] = 1;
            ones += 1;
        }
        Self { bits, ones, bytes }
    }

    /// The number of keys in the dictionary.
    pub(crate) fn dictionary_len(&self) -> usize {
        self.bits.len()
    }

    /// How many of them are in the set.
    pub(crate) fn count(&self) -> usize {
        self.ones
    }

    /// Marks the `keys` that are in the set. Each must be in the dictionary.
    pub(crate) fn mark(&self, keys: &[u32]) -> Bitmap {
        if self.bits.len() > IN_VECTOR {
            return self.mark_portable(keys);
        }
        with_simd!(
            |simd| self.mark_vectors(simd, keys),
            self.mark_portable(keys)
        )
    }

    fn mark_portable(&self, keys: &[u32]) -> Bitmap {
        let mut marks = Bitmap::default();
        self.append_marks(keys, &mut marks);
        marks
    }

    /// Plain loads beat AVX2's gather instruction on most processors.
    fn append_marks(&self, keys: &[u32], marks: &mut Bitmap) {
        let Some(last) = self.bytes.len().checked_sub(1) else {
            return;
        };
        let table = &self.bytes[..=last];
        let mut found = [0; 1024];
        for keys in keys.chunks(found.len()) {
            for (byte, key) in found.iter_mut().zip(keys) {
                *byte = table[*key as usize & last];
            }
            marks.extend_above(&found[..keys.len()], 0);
        }
    }

    #[inline(always)]
    fn mark_vectors(&self, simd: impl Simd, keys: &[u32]) -> Bitmap {
        let mut table = [[0; 16]; 2];
        table.as_flattened_mut()[..self.bits.bytes().len()].copy_from_slice(self.bits.bytes());
        let (blocks, rest) = keys.as_chunks::<64>();
        let mut words = Vec::with_capacity(blocks.len() + 1);
        for block in blocks {
            let [low, high] = bytemuck::cast_ref(block);
            words.push(are_in(simd, &table, low).mask8_with(are_in(simd, &table, high)));
        }
        let mut marks = Bitmap::from_words(words, 64 * blocks.len());
        if !rest.is_empty() {
            self.append_marks(rest, &mut marks);
        }
        marks
    }
}

/// A byte of ones for each of 32 keys whose bit in `table` is set.
#[inline(always)]
fn are_in<S: Simd>(simd: S, table: &[[u8; 16]; 2], keys: &[[u32; 8]; 4]) -> S::Vector {
    let low = simd.vector(keys[0]).narrow32(simd.vector(keys[1]));
    let keys = low.narrow16(simd.vector(keys[2]).narrow32(simd.vector(keys[3])));
    let [first, second] = table;
    let bytes = simd
        .halves(first, first)
        .shuffle_with(simd.halves(second, second), keys.shr8(3));
    let bits = simd
        .each64(0x8040_2010_0804_0201)
        .shuffle(keys & simd.each8(7));
    (bytes & bits).equal8(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_and_large_sets_mark_their_keys() {
        let mut rng = fastrand::Rng::with_seed(6);
        for len in [1, 31, 64, 256, 257, 5000] {
            let mut bits = Bitmap::default();
            (0..len).for_each(|_| bits.fill(rng.bool(), 1));
            let set = KeySet::new(bits.clone());
            assert_eq!(set.count(), bits.ones());
            for count in [0, 63, 64, 3000] {
                let keys: Vec<_> = (0..count).map(|_| rng.u32(..len)).collect();
                let mut expected = Bitmap::default();
                keys.iter()
                    .for_each(|key| expected.fill(bits.get(*key as usize), 1));
                assert_eq!(set.mark(&keys), expected);
                assert_eq!(set.mark_portable(&keys), expected);
            }
        }
    }
}
