//! Drops the values that a bitmap leaves out.

use arrow_buffer::BooleanBuffer;

/// The `values` whose bit in `keep` is set.
#[allow(unsafe_code)]
pub(crate) fn compact<T: bytemuck::Pod>(values: &[T], keep: &BooleanBuffer) -> Vec<T> {
    assert_eq!(values.len(), keep.len());
    // The vector loop loads every value, which does not pay where few are kept.
    #[cfg(target_arch = "x86_64")]
    if matches!(size_of::<T>(), 4 | 8)
        && super::cpu::has_avx2()
        && keep.count_set_bits() > keep.len() / 8
    {
        // SAFETY: the processor has AVX2 and POPCNT.
        return unsafe { avx2::compact(values, keep) };
    }
    compact_portable(values, keep)
}

fn compact_portable<T: bytemuck::Pod>(values: &[T], keep: &BooleanBuffer) -> Vec<T> {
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

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{BooleanBuffer, push_kept};
    use crate::kernel::prefetch::prefetch_input;

    /// For each mask, the 32-bit lanes of the kept values, a byte each. A value has `lanes` lanes.
    const fn shuffles<const MASKS: usize>(lanes: usize) -> [u64; MASKS] {
        let mut table = [0; MASKS];
        let mut mask = 0;
        while mask < MASKS {
            let mut lane = 8;
            while lane > 0 {
                lane -= 1;
                if mask >> (lane / lanes) & 1 == 1 {
                    table[mask] = table[mask] << 8 | lane as u64;
                }
            }
            mask += 1;
        }
        table
    }

    static NARROW: [u64; 256] = shuffles(1);
    static WIDE: [u64; 16] = shuffles(2);

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    pub(super) fn compact<T: bytemuck::Pod>(values: &[T], keep: &BooleanBuffer) -> Vec<T> {
        assert!(matches!(size_of::<T>(), 4 | 8));
        let step = 32 / size_of::<T>();
        let mut out: Vec<T> = Vec::with_capacity(keep.count_set_bits() + 64);
        let (blocks, rest) = values.as_chunks::<64>();
        let words = keep.bit_chunks();
        for (block, mut bits) in blocks.iter().zip(words.iter()) {
            prefetch_input(block);
            out.reserve(64);
            let mut len = out.len();
            for vector in block.chunks_exact(step) {
                let mask = bits as usize & ((1 << step) - 1);
                let lanes = if step == 8 { NARROW[mask] } else { WIDE[mask] };
                let lanes = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(lanes as i64));
                // SAFETY: `vector` is 32 bytes long. There is room for a whole block, and the
                // store ends no further into that room than `vector` does into its block.
                unsafe {
                    let kept = _mm256_permutevar8x32_epi32(
                        _mm256_loadu_si256(vector.as_ptr().cast()),
                        lanes,
                    );
                    _mm256_storeu_si256(out.as_mut_ptr().add(len).cast(), kept);
                }
                len += mask.count_ones() as usize;
                bits >>= step;
            }
            // SAFETY: the stores above wrote every value up to `len`.
            unsafe { out.set_len(len) };
        }
        push_kept(rest, words.remainder_bits(), &mut out);
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: bytemuck::Pod + PartialEq + std::fmt::Debug>(values: &[T], keep: &BooleanBuffer) {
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
