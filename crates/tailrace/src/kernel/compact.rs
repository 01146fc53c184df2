//! Drops the values that a bitmap leaves out.

#![allow(unsafe_code)]

use arrow_buffer::BooleanBuffer;
use bytemuck::{Pod, cast_slice};

use super::cpu::with_simd;
use super::prefetch::prefetch_input;
use super::vector::{Simd, Vector};

/// The `values` whose bit in `keep` is set.
pub(crate) fn compact<T: Pod>(values: &[T], keep: &BooleanBuffer) -> Vec<T> {
    assert_eq!(values.len(), keep.len());
    // The vector loop loads every value, which does not pay where few are kept.
    if !matches!(size_of::<T>(), 4 | 8) || keep.count_set_bits() <= keep.len() / 8 {
        return compact_portable(values, keep);
    }
    with_simd!(
        |simd| compact_vectors(simd, values, keep),
        compact_portable(values, keep)
    )
}

fn compact_portable<T: Pod>(values: &[T], keep: &BooleanBuffer) -> Vec<T> {
    let mut out = Vec::with_capacity(keep.count_set_bits());
    for (block, bits) in values.chunks(64).zip(keep.bit_chunks().iter_padded()) {
        push_kept(block, bits, &mut out);
    }
    out
}

#[inline(always)]
fn push_kept<T: Copy>(block: &[T], mut bits: u64, out: &mut Vec<T>) {
    if bits == u64::MAX {
        return out.extend_from_slice(block);
    }
    out.extend((0..bits.count_ones()).map(|_| {
        let value = block[bits.trailing_zeros() as usize];
        bits &= bits - 1;
        value
    }));
}

/// For each mask, the 32-bit lanes of the kept values. A value has `lanes` lanes.
const fn kept_lanes<const MASKS: usize>(lanes: usize) -> [[i8; 8]; MASKS] {
    let mut table = [[0; 8]; MASKS];
    let mut mask = 0;
    while mask < MASKS {
        let (mut lane, mut kept) = (0, 0);
        while lane < 8 {
            if mask >> (lane / lanes) & 1 == 1 {
                table[mask][kept] = lane as i8;
                kept += 1;
            }
            lane += 1;
        }
        mask += 1;
    }
    table
}

static NARROW: [[i8; 8]; 256] = kept_lanes(1);
static WIDE: [[i8; 8]; 16] = kept_lanes(2);

#[inline(always)]
fn compact_vectors<T: Pod>(simd: impl Simd, values: &[T], keep: &BooleanBuffer) -> Vec<T> {
    assert!(matches!(size_of::<T>(), 4 | 8));
    let step = 32 / size_of::<T>();
    let mut out: Vec<T> = Vec::with_capacity(keep.count_set_bits() + 64);
    let (blocks, rest) = values.as_chunks::<64>();
    let words = keep.bit_chunks();
    for (block, mut bits) in blocks.iter().zip(words.iter()) {
        prefetch_input(block);
        out.reserve(64);
        let mut len = out.len();
        for vector in cast_slice::<T, u8>(block).as_chunks::<32>().0 {
            let mask = bits as usize & ((1 << step) - 1);
            let lanes = if step == 8 { NARROW[mask] } else { WIDE[mask] };
            let kept: [u8; 32] = simd.vector(*vector).permute32(lanes).to();
            // SAFETY: there is room for a whole block, and the store ends no further into that room
            // than `vector` does into its block.
            unsafe { out.as_mut_ptr().add(len).cast::<[u8; 32]>().write(kept) };
            len += mask.count_ones() as usize;
            bits >>= step;
        }
        // SAFETY: the stores above wrote every value up to `len`.
        unsafe { out.set_len(len) };
    }
    push_kept(rest, words.remainder_bits(), &mut out);
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + PartialEq + std::fmt::Debug>(values: &[T], keep: &BooleanBuffer) {
        let expected: Vec<_> = keep.set_indices().map(|index| values[index]).collect();
        assert_eq!(compact(values, keep), expected);
        assert_eq!(compact_portable(values, keep), expected);
    }

    #[test]
    fn both_twins_keep_the_marked_values() {
        let mut rng = fastrand::Rng::with_seed(2);
        for count in [0, 1, 63, 64, 65, 500] {
            for share in [0.0, 0.1, 0.5, 0.99, 1.0] {
                let keep =
                    BooleanBuffer::collect_bool(count + 3, |_| rng.f64() < share).slice(3, count);
                check(&(0..count).map(|_| rng.u16(..)).collect::<Vec<_>>(), &keep);
                check(&(0..count).map(|_| rng.u32(..)).collect::<Vec<_>>(), &keep);
                check(&(0..count).map(|_| rng.u64(..)).collect::<Vec<_>>(), &keep);
            }
        }
    }
}
