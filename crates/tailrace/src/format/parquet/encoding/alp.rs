//! `ALP`: floats as small integers times a power of ten, with the others as exceptions
//! (Encodings.md, "Adaptive Lossless floating-Point").
//!
//! A page is a header, an offset for each vector, and the vectors. A vector is its exponent, factor and
//! count of exceptions, a frame of reference and a bit width, the packed integers, and then the
//! positions and the values of its exceptions.

use bytemuck::Pod;
use bytes::Bytes;

use super::plain::too_few_values;
use crate::error::{Result, error};
use crate::kernel::pack::pack_any;
use crate::kernel::unpack::word_at;

const HEADER_LEN: usize = 7;
const LOG_VECTOR_SIZE: u8 = 10;
/// How many of a vector's values choose its exponent and factor.
const SAMPLE_SIZE: usize = 32;
/// The vectors of a page choose among the best pairs of this many of them.
const SAMPLED_VECTORS: usize = 5;

/// An exponent and a factor.
type Scale = (usize, usize);

pub(crate) trait Float: Pod {
    const MAX_EXPONENT: usize;

    /// The value of an integer, whose bits past this type's width are ignored.
    fn decode(integer: i64, scale: Scale) -> Self;

    /// The integer that gives exactly this value.
    fn encode(self, scale: Scale) -> Option<i64>;
}

macro_rules! float {
    ($float:ty, $integer:ty, $max_exponent:literal) => {
        const _: () = {
            const UP: [$float; 19] = [
                1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14,
                1e15, 1e16, 1e17, 1e18,
            ];
            const DOWN: [$float; 19] = [
                1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-11, 1e-12,
                1e-13, 1e-14, 1e-15, 1e-16, 1e-17, 1e-18,
            ];

            impl Float for $float {
                const MAX_EXPONENT: usize = $max_exponent;

                #[inline(always)]
                fn decode(integer: i64, (exponent, factor): Scale) -> Self {
                    integer as $integer as Self * UP[factor] * DOWN[exponent]
                }

                #[inline(always)]
                fn encode(self, scale @ (exponent, factor): Scale) -> Option<i64> {
                    let scaled = self * UP[exponent] * DOWN[factor];
                    let integer = i64::from((scaled + Self::copysign(0.5, scaled)) as $integer);
                    (Self::decode(integer, scale).to_bits() == self.to_bits()).then_some(integer)
                }
            }
        };
    };
}

float!(f32, i32, 10);
float!(f64, i64, 18);

pub(crate) struct AlpDecoder {
    /// The vectors that are not decoded yet.
    data: Bytes,
    vector_size: usize,
    /// The values in `data`.
    left: usize,
    /// Plain values that were decoded ahead.
    ahead: Vec<u8>,
}

impl AlpDecoder {
    pub(super) fn new(data: Bytes) -> Result<Self> {
        let [mode, integers, log_size, count @ ..] = *data
            .first_chunk::<HEADER_LEN>()
            .ok_or_else(too_few_values)?;
        if (mode, integers) != (0, 0) {
            return Err(error!(
                Unsupported,
                "ALP has the unknown mode {mode} or integer encoding {integers}"
            ));
        } else if !(3..=15).contains(&log_size) {
            return Err(error!(Corrupt, "ALP vectors claim 2^{log_size} values"));
        }
        let (left, vector_size) = (u32::from_le_bytes(count) as usize, 1 << log_size);
        // Vectors lie end to end, so their offsets are not needed.
        let vectors = data
            .get(HEADER_LEN + 4 * left.div_ceil(vector_size)..)
            .ok_or_else(too_few_values)?;
        Ok(Self {
            data: data.slice_ref(vectors),
            vector_size,
            left,
            ahead: Vec::new(),
        })
    }

    /// The next `count` values of `width` bytes, plain-encoded.
    pub(super) fn read_plain(&mut self, count: usize, width: usize) -> Result<Vec<u8>> {
        while self.ahead.len() < count * width {
            match width {
                _ if self.left == 0 => return Err(too_few_values()),
                4 => self.decode_vector::<f32>()?,
                _ => self.decode_vector::<f64>()?,
            }
        }
        let rest = self.ahead.split_off(count * width);
        Ok(std::mem::replace(&mut self.ahead, rest))
    }

    fn decode_vector<F: Float>(&mut self) -> Result<()> {
        let (len, width) = (self.left.min(self.vector_size), size_of::<F>());
        let mut rest = &self.data[..];
        let mut take = |bytes: usize| rest.split_off(..bytes).ok_or_else(too_few_values);
        let head = take(5 + width)?;
        let scale = (usize::from(head[0]), usize::from(head[1]));
        let exceptions = usize::from(u16::from_le_bytes([head[2], head[3]]));
        let (base, bits) = (
            word_at(&head[4..4 + width], 0),
            usize::from(head[4 + width]),
        );
        if scale.0 > F::MAX_EXPONENT || scale.1 > scale.0 || bits > 8 * width {
            return Err(error!(
                Corrupt,
                "an ALP vector has an exponent, factor or bit width out of range"
            ));
        }
        let packed = take((len * bits).div_ceil(8))?;
        let mask = u64::MAX.checked_shr(64 - bits as u32).unwrap_or(0);
        let integer = |index: usize| base.wrapping_add(word_at(packed, index * bits) & mask) as i64;
        let mut values: Vec<F> = (0..len)
            .map(|index| F::decode(integer(index), scale))
            .collect();
        let positions = take(2 * exceptions)?.as_chunks().0;
        for (position, value) in positions
            .iter()
            .zip(take(width * exceptions)?.chunks_exact(width))
        {
            let slot = values.get_mut(usize::from(u16::from_le_bytes(*position)));
            *slot.ok_or_else(|| error!(Corrupt, "an ALP exception lies outside its vector"))? =
                bytemuck::pod_read_unaligned(value);
        }
        self.ahead.extend_from_slice(bytemuck::cast_slice(&values));
        self.left -= len;
        self.data = self.data.slice_ref(rest);
        Ok(())
    }
}

pub(crate) fn encode<F: Float>(values: &[F], out: &mut Vec<u8>) {
    let vectors = values.chunks(1 << LOG_VECTOR_SIZE);
    out.extend([0, 0, LOG_VECTOR_SIZE]);
    out.extend((values.len() as u32).to_le_bytes());
    let offsets = out.len();
    out.resize(offsets + 4 * vectors.len(), 0);
    let all_scales = || {
        (0..=F::MAX_EXPONENT)
            .flat_map(|exponent| (0..=exponent).map(move |factor| (exponent, factor)))
    };
    let sampled = vectors
        .clone()
        .step_by(vectors.len().div_ceil(SAMPLED_VECTORS).max(1));
    let mut scales: Vec<_> = sampled
        .map(|vector| best_scale(vector, all_scales()))
        .collect();
    scales.dedup();
    for (index, vector) in vectors.enumerate() {
        let offset = (out.len() - offsets) as u32;
        out[offsets + 4 * index..][..4].copy_from_slice(&offset.to_le_bytes());
        encode_vector(vector, best_scale(vector, scales.iter().copied()), out);
    }
}

/// The least of `integers`, and the bits that the others take above it.
fn frame(integers: impl Iterator<Item = i64>) -> (i64, usize) {
    let (min, max) = integers.fold((i64::MAX, i64::MIN), |(min, max), it| {
        (min.min(it), max.max(it))
    });
    if min > max {
        (0, 0)
    } else {
        (min, (64 - max.abs_diff(min).leading_zeros()) as usize)
    }
}

fn best_scale<F: Float>(vector: &[F], scales: impl Iterator<Item = Scale>) -> Scale {
    let sample = vector.iter().step_by(vector.len().div_ceil(SAMPLE_SIZE));
    let bits = |scale: &Scale| {
        let mut exceptions = sample.len();
        let (_, width) = frame(
            sample
                .clone()
                .filter_map(|value| value.encode(*scale))
                .inspect(|_| exceptions -= 1),
        );
        sample.len() * width + exceptions * 8 * (2 + size_of::<F>())
    };
    // Large exponents leave fewer exceptions among the values that were not sampled.
    scales
        .min_by_key(|scale| (bits(scale), std::cmp::Reverse(*scale)))
        .unwrap_or_default()
}

fn encode_vector<F: Float>(vector: &[F], scale: Scale, out: &mut Vec<u8>) {
    let integers: Vec<_> = vector.iter().map(|value| value.encode(scale)).collect();
    let exceptions: Vec<_> = (0..vector.len())
        .filter(|index| integers[*index].is_none())
        .collect();
    let (base, bits) = frame(integers.iter().flatten().copied());
    out.extend([scale.0 as u8, scale.1 as u8]);
    out.extend((exceptions.len() as u16).to_le_bytes());
    out.extend_from_slice(&base.to_le_bytes()[..size_of::<F>()]);
    out.push(bits as u8);
    let end = out.len() + (vector.len() * bits).div_ceil(8);
    let deltas: Vec<_> = integers
        .iter()
        .map(|integer| integer.map_or(0, |it| it.abs_diff(base)))
        .collect();
    pack_any(&deltas, bits, out);
    out.truncate(end);
    exceptions
        .iter()
        .for_each(|index| out.extend((*index as u16).to_le_bytes()));
    exceptions
        .iter()
        .for_each(|index| out.extend_from_slice(bytemuck::bytes_of(&vector[*index])));
}
