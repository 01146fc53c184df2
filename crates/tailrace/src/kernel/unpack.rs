//! Unpacks numbers of any bit width, stored with their lowest bit first.

use super::cpu::with_simd;
use super::vector::{Simd, Vector};

/// A wider number, shifted by up to 7 bits, would not fit the 32-bit lane of a vector.
const WIDEST: usize = 25;

/// The 64 bits of `bytes` from bit `at` on. Bits past the end are zero.
#[inline(always)]
pub(crate) fn word_at(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at / 8..).unwrap_or_default();
    let wide = match rest.first_chunk() {
        Some(chunk) => u128::from_le_bytes(*chunk),
        None => rest
            .iter()
            .rev()
            .fold(0, |wide, byte| wide << 8 | u128::from(*byte)),
    };
    (wide >> (at % 8)) as u64
}

/// Fills `out` with the numbers of `width` bits, at most 32, that start at bit `at` of `bytes`.
#[inline]
pub(crate) fn unpack(bytes: &[u8], at: usize, width: usize, out: &mut [u32]) {
    if width > WIDEST {
        return unpack_portable(bytes, at, width, out);
    }
    with_simd!(
        |simd| unpack_vectors(simd, bytes, at, width, out),
        unpack_portable(bytes, at, width, out)
    );
}

/// The number of `width` bits, at most 32, that starts at bit `at` of `bytes`.
#[inline(always)]
pub(crate) fn unpack_one(bytes: &[u8], at: usize, width: usize) -> u32 {
    let word = match bytes.get(at / 8..).and_then(<[u8]>::first_chunk) {
        Some(chunk) => u64::from_le_bytes(*chunk) >> (at % 8),
        None => word_at(bytes, at),
    };
    (word & ((1 << width) - 1)) as u32
}

#[inline]
fn one_by_one(bytes: &[u8], mut at: usize, width: usize, out: &mut [u32]) {
    for number in out {
        *number = unpack_one(bytes, at, width);
        at += width;
    }
}

/// Eight numbers take `width` whole bytes. `unpack` gets each such group, with the bytes after it.
#[inline(always)]
fn by_groups<const WINDOW: usize>(
    bytes: &[u8],
    mut at: usize,
    width: usize,
    mut out: &mut [u32],
    unpack: impl Fn(&[u8; WINDOW]) -> [u32; 8],
) {
    while !at.is_multiple_of(8) {
        let Some(first) = out.split_off_first_mut() else {
            return;
        };
        *first = unpack_one(bytes, at, width);
        at += width;
    }
    let (mut start, mut done) = (at / 8, 0);
    for group in out.as_chunks_mut::<8>().0 {
        let Some(window) = bytes.get(start..).and_then(<[u8]>::first_chunk) else {
            break;
        };
        *group = unpack(window);
        (start, done) = (start + width, done + 8);
    }
    one_by_one(bytes, start * 8, width, &mut out[done..]);
}

fn unpack_portable(bytes: &[u8], at: usize, width: usize, out: &mut [u32]) {
    /// With a constant width, every load and shift is at a constant place.
    fn of_width<const WIDTH: usize>(bytes: &[u8], at: usize, out: &mut [u32]) {
        by_groups::<40>(bytes, at, WIDTH, out, |window| {
            std::array::from_fn(|index| unpack_one(window, index * WIDTH, WIDTH))
        });
    }
    macro_rules! widths {
        ($($width:literal)*) => {
            match width {
                $($width => of_width::<$width>(bytes, at, out),)*
                _ => one_by_one(bytes, at, width, out),
            }
        };
    }
    widths!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
}

/// For each width, the bytes that each of eight lanes takes from its half, and its shift.
static LANES: [([u32; 8], [u32; 8]); WIDEST + 1] = {
    let mut table = [([0; 8], [0; 8]); WIDEST + 1];
    let mut cell = 0;
    while cell < 8 * table.len() {
        let (width, lane) = (cell / 8, cell % 8);
        let first_byte = lane * width / 8 - lane / 4 * (width / 2);
        table[width].0[lane] = first_byte as u32 * 0x0101_0101 + 0x0302_0100;
        table[width].1[lane] = (lane * width % 8) as u32;
        cell += 1;
    }
    table
};

#[inline(always)]
fn unpack_vectors(simd: impl Simd, bytes: &[u8], at: usize, width: usize, out: &mut [u32]) {
    let (shuffle, shifts) = (simd.vector(LANES[width].0), simd.vector(LANES[width].1));
    let mask = simd.each32((1 << width) - 1);
    by_groups::<32>(
        bytes,
        at,
        width,
        out,
        #[inline(always)]
        |window| {
            let (low, high) = (&window[..16], &window[width / 2..][..16]);
            let packed = simd.halves(&low.as_chunks().0[0], &high.as_chunks().0[0]);
            (packed.shuffle(shuffle).shr32(shifts) & mask).to()
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_agree_with_reading_bit_by_bit() {
        let mut rng = fastrand::Rng::with_seed(2);
        for width in 0..=32 {
            for _ in 0..20 {
                let (skipped, count) = (rng.usize(..20), rng.usize(..200));
                let bytes: Vec<u8> = (0..((skipped + count) * width).div_ceil(8))
                    .map(|_| rng.u8(..))
                    .collect();
                let bit = |at: usize| u32::from(bytes[at / 8] >> (at % 8) & 1);
                let number = |index: usize| {
                    (0..width)
                        .map(|place| bit(index * width + place) << place)
                        .sum()
                };
                let expected: Vec<u32> = (skipped..skipped + count).map(number).collect();
                for way in [unpack, unpack_portable] {
                    let mut out = vec![7; count];
                    way(&bytes, skipped * width, width, &mut out);
                    assert_eq!(out, expected, "width {width}");
                }
            }
        }
    }
}
