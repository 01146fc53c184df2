//! Spreads values out so that each null has a slot.

use arrow_buffer::MutableBuffer;
use arrow_buffer::bit_iterator::BitIndexIterator;

use super::bitmap::Bitmap;
use super::cpu::with_simd;
use super::prefetch::prefetch_output;
use super::vector::{Simd, Vector};

/// The room past the last slot that spares [`spread`] from growing its output.
pub(crate) const SLACK: usize = 64;

/// Appends a slot of `width` bytes for each bit of `valid`: the next of `dense` where it is set,
/// and elsewhere `filler`, which must be zero unless `width` is 4.
pub(crate) fn spread(
    dense: &[u8],
    width: usize,
    valid: &Bitmap,
    filler: u32,
    out: &mut MutableBuffer,
) {
    // Each constant makes a copy of the loop that moves a value in one instruction.
    match width {
        1 => spread_plain(dense, 1, valid, filler, out),
        2 => spread_plain(dense, 2, valid, filler, out),
        4 => spread_lanes::<1>(dense, valid, filler, out),
        8 => spread_lanes::<2>(dense, valid, filler, out),
        16 => spread_lanes::<4>(dense, valid, filler, out),
        _ => spread_plain(dense, width, valid, filler, out),
    }
}

/// Spreads values of `LANES` 32-bit lanes each.
fn spread_lanes<const LANES: usize>(
    dense: &[u8],
    valid: &Bitmap,
    filler: u32,
    out: &mut MutableBuffer,
) {
    with_simd!(
        |simd| spread_vectors::<LANES>(simd, dense, valid, filler, out),
        spread_plain(dense, 4 * LANES, valid, filler, out)
    );
}

#[inline(always)]
fn spread_plain(dense: &[u8], width: usize, valid: &Bitmap, filler: u32, out: &mut MutableBuffer) {
    let start = out.len();
    out.extend_zeros(valid.len() * width);
    let slots = &mut out.as_slice_mut()[start..];
    if filler != 0 {
        slots.as_chunks_mut().0.fill(filler.to_le_bytes());
    }
    let places = BitIndexIterator::new(valid.bytes(), 0, valid.len());
    for (value, place) in dense.chunks_exact(width.max(1)).zip(places) {
        slots[place * width..][..width].copy_from_slice(value);
    }
}

/// For each pattern of the slots in a vector, the lane that each lane takes, or -1 in a null.
const fn sources(lanes_in_slot: usize) -> [[i8; 8]; 256] {
    let mut table = [[-1; 8]; 256];
    let mut cell = 0;
    while cell < 256 * 8 {
        let (pattern, lane) = (cell / 8, cell % 8);
        let slot = lane / lanes_in_slot;
        if pattern >> slot & 1 == 1 {
            let before = (pattern & ((1 << slot) - 1)).count_ones() as usize;
            table[pattern][lane] = (before * lanes_in_slot + lane % lanes_in_slot) as i8;
        }
        cell += 1;
    }
    table
}

#[inline(always)]
fn spread_vectors<const LANES: usize>(
    simd: impl Simd,
    dense: &[u8],
    valid: &Bitmap,
    filler: u32,
    out: &mut MutableBuffer,
) {
    const { assert!(matches!(LANES, 1 | 2 | 4)) };
    let table = const { &sources(LANES) };
    let (width, slots_in_vector) = (4 * LANES, 8 / LANES);
    let filler = simd.each32(filler);
    // The last values are loaded from a padded copy.
    let tail_start = dense.len().saturating_sub(32);
    let mut tail = [0; 64];
    tail[..dense.len() - tail_start].copy_from_slice(&dense[tail_start..]);

    let (start, vectors) = (out.len(), valid.len().div_ceil(slots_in_vector));
    out.reserve(vectors * 32);
    let (slots, bits, mut at) = (out.as_mut_ptr(), valid.bytes(), 0);
    for vector in 0..vectors {
        let bit = vector * slots_in_vector;
        let pattern = usize::from(bits[bit / 8] >> (bit % 8)) & ((1 << slots_in_vector) - 1);
        let window = match dense.get(at..at + 32) {
            Some(window) => window,
            None => &tail[(at - tail_start).min(32)..],
        };
        let place = slots.wrapping_add(start + vector * 32);
        prefetch_output(place);
        // SAFETY: `window` has at least 32 bytes, and 32 bytes were reserved for each vector.
        unsafe {
            let values = simd.vector(window.as_ptr().cast::<[u8; 32]>().read());
            let filled = values.permute32_or(table[pattern], filler);
            place.cast::<[u8; 32]>().write(filled.to());
        }
        at += pattern.count_ones() as usize * width;
    }
    // SAFETY: the vectors just written cover every slot.
    unsafe { out.set_len(start + valid.len() * width) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_put_each_value_in_its_slot() {
        let mut rng = fastrand::Rng::with_seed(4);
        for width in [1, 2, 3, 4, 8, 16, 32] {
            for _ in 0..60 {
                let (share, filler) = (rng.f32(), if width == 4 { rng.u32(..) } else { 0 });
                let (mut valid, mut dense, mut expected) =
                    (Bitmap::default(), Vec::new(), Vec::new());
                for _ in 0..rng.usize(..200) {
                    let is_valid = rng.f32() < share;
                    valid.fill(is_valid, 1);
                    for place in 0..width {
                        expected.push(if is_valid {
                            rng.u8(..)
                        } else {
                            filler.to_le_bytes()[place % 4]
                        });
                        dense.extend(expected.last().filter(|_| is_valid));
                    }
                }
                for way in [spread, spread_plain] {
                    let mut out = MutableBuffer::from_len_zeroed(width);
                    way(&dense, width, &valid, filler, &mut out);
                    assert_eq!(out[width..], expected, "width {width}");
                }
            }
        }
    }
}
