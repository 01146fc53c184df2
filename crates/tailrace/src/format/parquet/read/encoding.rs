//! Chooses the decoder for a page's values. The rarer encodings are recoded as plain.

use bytes::Bytes;
use parquet::basic::Type as Physical;

use super::convert::Conversion;
use super::delta::Deltas;
use super::hybrid::{Hybrid, Numbers};
use crate::error::{Error, Result, error};
use crate::settings::limits::{Limit, Limits};

pub(super) const PLAIN: i32 = 0;
pub(super) const PLAIN_DICTIONARY: i32 = 2;
pub(super) const RLE: i32 = 3;
pub(super) const BIT_PACKED: i32 = 4;
const DELTA_BINARY_PACKED: i32 = 5;
const DELTA_LENGTH_BYTE_ARRAY: i32 = 6;
const DELTA_BYTE_ARRAY: i32 = 7;
const RLE_DICTIONARY: i32 = 8;
const BYTE_STREAM_SPLIT: i32 = 9;

/// The format's name for an encoding.
pub(super) fn name(encoding: i32) -> String {
    let known = parquet::basic::Encoding::VARIANTS
        .iter()
        .find(|it| **it as i32 == encoding);
    known.map_or_else(|| format!("number {encoding}"), ToString::to_string)
}

pub(super) enum Encoded {
    Plain(Plain),
    Keys(Hybrid),
    Booleans(Hybrid),
    Recoded(Box<Recoder>),
}

pub(super) struct Plain {
    pub(super) data: Bytes,
    /// Where the next value starts.
    pub(super) at: usize,
}

pub(super) enum Recoder {
    Split {
        data: Bytes,
        done: usize,
    },
    Integers(Deltas),
    ByteArrays {
        prefixes: Option<Deltas>,
        longest_prefix: usize,
        lengths: Deltas,
        suffixes: Bytes,
        last: Vec<u8>,
    },
}

#[cold]
pub(super) fn too_few_values() -> Error {
    error!(
        Corrupt,
        "a page ends before the values that its header claims"
    )
}

impl Encoded {
    /// The decoder for `data`, which holds at most `most` values.
    pub(super) fn new(
        encoding: i32,
        mut data: Bytes,
        most: usize,
        conversion: &Conversion,
        limits: &Limits,
    ) -> Result<Self> {
        use Physical as P;
        let recoder = match (encoding, conversion.physical) {
            (PLAIN, P::BOOLEAN) => return Ok(Self::Booleans(Hybrid::packed(data, 1))),
            (PLAIN, _) => return Ok(Self::Plain(Plain { data, at: 0 })),
            (RLE, P::BOOLEAN) => return Hybrid::prefixed(&mut data, 1).map(Self::Booleans),
            (PLAIN_DICTIONARY | RLE_DICTIONARY, _) => {
                return match *data.first().ok_or_else(too_few_values)? {
                    width @ ..=32 => Ok(Self::Keys(Hybrid::new(data.slice(1..), width.into()))),
                    width => Err(error!(Corrupt, "dictionary keys claim {width} bits each")),
                };
            }
            (
                BYTE_STREAM_SPLIT,
                P::INT32 | P::INT64 | P::FLOAT | P::DOUBLE | P::FIXED_LEN_BYTE_ARRAY,
            ) => Recoder::Split { data, done: 0 },
            (DELTA_BINARY_PACKED, P::INT32 | P::INT64) => {
                Recoder::Integers(Deltas::new(data, most)?)
            }
            (
                DELTA_LENGTH_BYTE_ARRAY | DELTA_BYTE_ARRAY,
                P::BYTE_ARRAY | P::FIXED_LEN_BYTE_ARRAY,
            ) => {
                // The lengths are all read to find where they end.
                let most = limits.check(Limit::Items, most as u64)?;
                let prefixes = (encoding == DELTA_BYTE_ARRAY)
                    .then(|| Deltas::new(data.clone(), most))
                    .transpose()?;
                let (longest_prefix, rest) =
                    prefixes.as_ref().map_or(Ok((0, data)), Deltas::survey)?;
                let lengths = Deltas::new(rest, most)?;
                Recoder::ByteArrays {
                    prefixes,
                    longest_prefix,
                    suffixes: lengths.survey()?.1,
                    lengths,
                    last: Vec::new(),
                }
            }
            (_, physical) => {
                return Err(error!(
                    Unsupported,
                    "the encoding {} is not supported for {physical}",
                    name(encoding)
                ));
            }
        };
        Ok(Self::Recoded(Box::new(recoder)))
    }

    /// Passes over the next `count` values.
    pub(super) fn skip(
        &mut self,
        count: usize,
        conversion: &Conversion,
        space: &mut Numbers,
    ) -> Result<()> {
        match self {
            Self::Plain(plain) if conversion.physical == Physical::BYTE_ARRAY => {
                (0..count).try_for_each(|_| plain.byte_array().map(drop))
            }
            Self::Plain(plain) => plain.fixed(count, conversion.stored).map(drop),
            Self::Keys(runs) | Self::Booleans(runs) => runs.numbers(count, space).map(drop),
            Self::Recoded(recoder) => recoder.plain(count, conversion).map(drop),
        }
    }

    /// The most bytes by which one value can outgrow what the page stores of it.
    pub(super) fn growth(&self) -> usize {
        match self {
            Self::Recoded(recoder) => match **recoder {
                Recoder::ByteArrays { longest_prefix, .. } => longest_prefix,
                _ => 0,
            },
            _ => 0,
        }
    }
}

impl Plain {
    /// Takes the next `count` values of `width` bytes.
    pub(super) fn fixed(&mut self, count: usize, width: usize) -> Result<&[u8]> {
        let values = count
            .checked_mul(width)
            .and_then(|len| self.data[self.at..].get(..len))
            .ok_or_else(too_few_values)?;
        self.at += values.len();
        Ok(values)
    }

    /// Takes the next byte array.
    pub(super) fn byte_array(&mut self) -> Result<&[u8]> {
        let len: u32 = bytemuck::pod_read_unaligned(self.fixed(1, 4)?);
        self.fixed(1, len as usize)
    }
}

impl Recoder {
    /// The next `count` values in the plain encoding.
    pub(super) fn plain(&mut self, count: usize, conversion: &Conversion) -> Result<Plain> {
        let width = conversion.stored;
        let mut plain = Vec::new();
        match self {
            Self::Split { data, done } => {
                let total = data.len() / width.max(1);
                if total < *done + count || total * width != data.len() {
                    return Err(too_few_values());
                }
                plain.resize(count * width, 0);
                let stream = |byte: usize| &data[byte * total + *done..][..count];
                match width {
                    4 => join_streams::<4>(std::array::from_fn(stream), &mut plain),
                    8 => join_streams::<8>(std::array::from_fn(stream), &mut plain),
                    _ => (0..width).for_each(|byte| {
                        plain[byte..]
                            .iter_mut()
                            .step_by(width)
                            .zip(stream(byte))
                            .for_each(|(to, from)| *to = *from);
                    }),
                }
                *done += count;
            }
            Self::Integers(deltas) => {
                plain.reserve(count * width);
                match width {
                    4 => deltas.read(count, |number| {
                        plain.extend_from_slice(&(number as i32).to_le_bytes())
                    })?,
                    _ => deltas.read(count, |number| {
                        plain.extend_from_slice(&number.to_le_bytes())
                    })?,
                }
            }
            Self::ByteArrays {
                prefixes,
                lengths,
                suffixes,
                last,
                ..
            } => {
                let prefixes = prefixes
                    .as_mut()
                    .map_or_else(|| Ok(vec![0; count]), |it| it.lengths(count))?;
                let mut rest = &suffixes[..];
                for (prefix, len) in prefixes.into_iter().zip(lengths.lengths(count)?) {
                    let suffix = rest.split_off(..len).ok_or_else(too_few_values)?;
                    if prefix > last.len() {
                        return Err(error!(
                            Corrupt,
                            "a value shares {prefix} bytes with one of {}",
                            last.len()
                        ));
                    }
                    last.truncate(prefix);
                    last.extend_from_slice(suffix);
                    if conversion.physical == Physical::BYTE_ARRAY {
                        plain.extend_from_slice(&(last.len() as u32).to_le_bytes());
                    } else if last.len() != width {
                        return Err(error!(
                            Corrupt,
                            "a value has {} bytes instead of {width}",
                            last.len()
                        ));
                    }
                    plain.extend_from_slice(last);
                }
                *suffixes = suffixes.slice_ref(rest);
            }
        }
        Ok(Plain {
            data: plain.into(),
            at: 0,
        })
    }
}

fn join_streams<const N: usize>(streams: [&[u8]; N], out: &mut [u8]) {
    let values = out.as_chunks_mut::<N>().0;
    let streams = streams.map(|stream| &stream[..values.len()]);
    for (index, value) in values.iter_mut().enumerate() {
        *value = std::array::from_fn(|byte| streams[byte][index]);
    }
}
