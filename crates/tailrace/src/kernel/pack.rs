//! Packs numbers into bits, least significant first. A last group of under eight is padded with
//! zeros. Each number must fit in the width.

use super::cpu::with_simd;
use super::vector::{Simd, Vector};

/// Stores are whole words, so they reach this far past the bytes that count.
const SLACK: usize = 32;

/// Calls `pack` with each group of eight and the place where its `width` bytes go.
#[inline(always)]
fn by_groups<T: Copy + Default>(
    values: &[T],
    width: usize,
    out: &mut Vec<u8>,
    pack: impl Fn(&[T; 8], &mut [u8]),
) {
    let mut at = out.len();
    let end = at + values.len().div_ceil(8) * width;
    out.resize(end + SLACK, 0);
    let room = out.as_mut_slice();
    let (groups, rest) = values.as_chunks::<8>();
    for group in groups {
        pack(group, &mut room[at..]);
        at += width;
    }
    if !rest.is_empty() {
        let mut last = [T::default(); 8];
        last[..rest.len()].copy_from_slice(rest);
        pack(&last, &mut room[at..]);
    }
    out.truncate(end);
}

/// Appends `values` at `width` bits each, from 1 to 8.
pub(crate) fn pack_bytes(values: &[u8], width: usize, out: &mut Vec<u8>) {
    const BYTES: u64 = 0x00ff_00ff_00ff_00ff;
    const PAIRS: u64 = 0x0000_ffff_0000_ffff;
    by_groups(values, width, out, |group, out| {
        let word = u64::from_le_bytes(*group);
        let word = (word & BYTES) | (word & !BYTES) >> (8 - width);
        let word = (word & PAIRS) | (word & !PAIRS) >> (16 - 2 * width);
        let word = (word & 0xffff_ffff) | (word >> 32) << (4 * width);
        out[..8].copy_from_slice(&word.to_le_bytes());
    });
}

/// Appends `values` at `width` bits each, from 0 to 64.
pub(crate) fn pack_any<T: Copy + Default + Into<u64>>(
    values: &[T],
    width: usize,
    out: &mut Vec<u8>,
) {
    by_groups(values, width, out, |group, out| {
        let (mut bits, mut held, mut at) = (0u128, 0, 0);
        for value in group {
            bits |= u128::from((*value).into()) << held;
            held += width;
            if held >= 64 {
                out[at..at + 8].copy_from_slice(&(bits as u64).to_le_bytes());
                (bits, held, at) = (bits >> 64, held - 64, at + 8);
            }
        }
        out[at..at + 8].copy_from_slice(&(bits as u64).to_le_bytes());
    });
}

/// Appends `values` at `width` bits each, from 1 to 32.
pub(crate) fn pack_words(values: &[u32], width: usize, out: &mut Vec<u8>) {
    if width > 16 {
        return pack_any(values, width, out);
    }
    with_simd!(
        |simd| pack_vectors(simd, values, width, out),
        pack_portable(values, width, out)
    );
}

/// For a `width` of at most 16.
fn pack_portable(values: &[u32], width: usize, out: &mut Vec<u8>) {
    by_groups(values, width, out, |group, out| {
        let half = |four: &[u32]| {
            four.iter()
                .rfold(0, |bits, value| bits << width | u64::from(*value))
        };
        join_halves(half(&group[..4]), half(&group[4..]), width, out);
    });
}

/// Stores two runs of `4 * width` bits end to end.
#[inline(always)]
fn join_halves(low: u64, high: u64, width: usize, out: &mut [u8]) {
    let bits = 4 * width;
    let out = &mut out[..16];
    out[..8].copy_from_slice(&(low | (high << 1) << (bits - 1)).to_le_bytes());
    out[8..].copy_from_slice(&(high >> (64 - bits)).to_le_bytes());
}

/// The same. It joins neighbours three times over.
#[inline(always)]
fn pack_vectors(simd: impl Simd, values: &[u32], width: usize, out: &mut Vec<u8>) {
    let (blocks, rest) = values.as_chunks::<16>();
    let mut at = out.len();
    let end = at + blocks.len() * 2 * width;
    out.resize(end + SLACK, 0);
    let room = out.as_mut_slice();
    let bits = width as u64;
    let (even_words, odd_words) = (simd.each32(0xffff), simd.each32(!0xffff));
    let (even_pairs, odd_pairs) = (simd.each64(0xffff_ffff), simd.each64(!0xffff_ffff));
    let word_shift = simd.each32(16 - width as u32);
    let pair_shift = simd.each64(32 - 2 * bits);
    let four_shift = simd.vector([[4 * bits, 64]; 2]);
    let rest_shift = simd.vector([[0, 64 - 4 * bits]; 2]);
    let odd_fours = simd.vector([[0x0f0e_0d0c_0b0a_0908, u64::MAX]; 2]);
    for block in blocks {
        let [first, second]: [[u32; 8]; 2] = bytemuck::cast(*block);
        let words = simd.vector(first).narrow32(simd.vector(second));
        let pairs = (words & even_words) | (words & odd_words).shr32(word_shift);
        let fours = (pairs & even_pairs) | (pairs & odd_pairs).shr64(pair_shift);
        let eights = fours.shr64(rest_shift) | fours.shuffle(odd_fours).shl64(four_shift);
        let [low, high]: [[u8; 16]; 2] = eights.to();
        let room = &mut room[at..at + 32];
        room[..16].copy_from_slice(&low);
        room[width.min(16)..][..16].copy_from_slice(&high);
        at += 2 * width;
    }
    out.truncate(end);
    pack_portable(rest, width, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bit_by_bit(values: &[u64], width: usize) -> Vec<u8> {
        let mut out = vec![0; values.len().div_ceil(8) * width];
        for bit in 0..values.len() * width {
            out[bit / 8] |= ((values[bit / width] >> (bit % width) & 1) as u8) << (bit % 8);
        }
        [&[0xff], out.as_slice()].concat()
    }

    #[test]
    fn every_packer_agrees_with_packing_bit_by_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in 1..=64 {
            for count in [0, 1, 7, 8, 9, 64, 101] {
                let values: Vec<_> = (0..count).map(|_| rng.u64(..) >> (64 - width)).collect();
                let check = |pack: &dyn Fn(&mut Vec<u8>)| {
                    let mut out = vec![0xff];
                    pack(&mut out);
                    assert_eq!(
                        out,
                        bit_by_bit(&values, width),
                        "{count} values of {width} bits"
                    );
                };
                check(&|out| pack_any(&values, width, out));
                if width <= 32 {
                    let words: Vec<_> = values.iter().map(|value| *value as u32).collect();
                    check(&|out| pack_words(&words, width, out));
                    if width <= 16 {
                        check(&|out| pack_portable(&words, width, out));
                    }
                }
                if width <= 8 {
                    let bytes: Vec<_> = values.iter().map(|value| *value as u8).collect();
                    check(&|out| pack_bytes(&bytes, width, out));
                }
            }
        }
    }
}
