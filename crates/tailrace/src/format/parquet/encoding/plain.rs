//! `PLAIN`: little-endian values end to end, each byte array after its 4-byte length
//! (Encodings.md, "Plain").

use std::borrow::Cow;

use arrow_buffer::{Buffer, MutableBuffer};
use bytes::Bytes;
use memchr::memmem::Finder;

use super::rle::decode::SPARSE;
use super::values::Values;
use crate::error::{Error, Result, error};
use crate::format::parquet::metadata::types::PhysicalType;
use crate::kernel::bitmap::Bitmap;
use crate::kernel::compact::compact;
use crate::kernel::gather::gather;
use crate::kernel::pack::pack_bytes;
use crate::kernel::strings::append_with_lengths;

pub(crate) struct PlainDecoder {
    pub(crate) data: Bytes,
    /// Where the next value starts.
    pub(crate) at: usize,
    /// Where it stood at the last call of [`passed`](Self::passed).
    reported: usize,
}

#[cold]
pub(crate) fn too_few_values() -> Error {
    error!(
        Corrupt,
        "a page ends before the values that its header claims"
    )
}

impl PlainDecoder {
    #[inline]
    pub(crate) fn new(data: Bytes) -> Self {
        Self {
            data,
            at: 0,
            reported: 0,
        }
    }

    /// The bytes that it has read or skipped since this was last called.
    pub(crate) fn passed(&mut self) -> usize {
        self.at - std::mem::replace(&mut self.reported, self.at)
    }

    /// Takes the next `count` values of `width` bytes.
    #[inline]
    pub(crate) fn fixed(&mut self, count: usize, width: usize) -> Result<&[u8]> {
        let values = count
            .checked_mul(width)
            .and_then(|len| self.data[self.at..].get(..len))
            .ok_or_else(too_few_values)?;
        self.at += values.len();
        Ok(values)
    }

    /// Takes the next byte array.
    #[inline]
    pub(crate) fn byte_array(&mut self) -> Result<&[u8]> {
        let len: u32 = bytemuck::pod_read_unaligned(self.fixed(1, 4)?);
        self.fixed(1, len as usize)
    }

    /// Takes the next `count` values, which are not booleans, as the encoders take them.
    pub(crate) fn values(&mut self, count: usize, physical: PhysicalType) -> Result<Values<'_>> {
        fn words<T: bytemuck::Pod>(bytes: &[u8]) -> Cow<'static, [T]> {
            let words = bytes.chunks_exact(size_of::<T>());
            words.map(bytemuck::pod_read_unaligned).collect()
        }
        Ok(match Values::empty(physical) {
            Values::Bits32(_) => Values::Bits32(words(self.fixed(count, 4)?)),
            Values::Bits64(_) => Values::Bits64(words(self.fixed(count, 8)?)),
            Values::Fixed { width, .. } => Values::Fixed {
                width,
                data: self.fixed(count, width)?.into(),
            },
            mut values => {
                for _ in 0..count {
                    values.push(self.byte_array()?);
                }
                values
            }
        })
    }

    pub(crate) fn skip(&mut self, count: usize, physical: PhysicalType) -> Result<()> {
        if physical != PhysicalType::ByteArray {
            return self.fixed(count, physical.width()).map(drop);
        }
        self.at = skip_byte_arrays(&self.data, self.at, count).ok_or_else(too_few_values)?;
        Ok(())
    }

    /// Passes a value for each bit of `mask`, and gives a copy of those whose bit is set.
    pub(crate) fn select(
        &mut self,
        mask: &Bitmap,
        physical: PhysicalType,
        positions: &mut Vec<u32>,
    ) -> Result<Self> {
        let is_dense = mask.ones() * SPARSE > mask.len() && physical != PhysicalType::ByteArray;
        let keep = || mask.clone().into();
        let selected = match physical.width() {
            4 if is_dense => {
                compact(self.fixed(mask.len(), 4)?.as_chunks::<4>().0, &keep()).into_flattened()
            }
            8 if is_dense => {
                compact(self.fixed(mask.len(), 8)?.as_chunks::<8>().0, &keep()).into_flattened()
            }
            _ => {
                mask.positions(positions);
                return self.select_at(positions, mask.len(), physical);
            }
        };
        Ok(Self::new(selected.into()))
    }

    /// Passes `count` values, and gives a copy of those at the rising `places` among them.
    pub(crate) fn select_at(
        &mut self,
        places: &[u32],
        count: usize,
        physical: PhysicalType,
    ) -> Result<Self> {
        if physical != PhysicalType::ByteArray {
            let width = physical.width();
            return Ok(Self::new(gather_fixed(
                self.fixed(count, width)?,
                width,
                places,
            )));
        }
        let (mut selected, mut passed) = (Vec::new(), 0);
        for place in places.iter().map(|place| *place as usize) {
            self.skip(place - passed, physical)?;
            let start = self.at;
            self.byte_array()?;
            selected.extend_from_slice(&self.data[start..self.at]);
            passed = place + 1;
        }
        self.skip(count - passed, physical)?;
        Ok(Self::new(selected.into()))
    }

    /// Passes a byte array for each bit of `mask`. Gives the marked ones in which `finder` may find its
    /// needle, and a copy of them. It searches the page as a whole, lengths and all.
    pub(crate) fn select_containing(
        &mut self,
        mask: &Bitmap,
        finder: &Finder<'_>,
    ) -> Result<(Bitmap, Self)> {
        let data = &self.data[..];
        let mut starts = vec![self.at; mask.len() + 1];
        for end in &mut starts[1..] {
            self.at = skip_byte_arrays(data, self.at, 1).ok_or_else(too_few_values)?;
            *end = self.at;
        }
        let mut words = vec![0; mask.len().div_ceil(64)];
        let (mut selected, mut next) = (Vec::new(), 0);
        while let Some(found) = finder
            .find(&data[starts[next]..self.at])
            .map(|at| starts[next] + at)
            && let Some(passed) = starts[next + 1..].iter().position(|end| *end > found)
        {
            let value = next + passed;
            if mask.get(value) {
                words[value / 64] |= 1 << (value % 64);
                selected.extend_from_slice(&data[starts[value]..starts[value + 1]]);
            }
            next = value + 1;
        }
        Ok((
            Bitmap::from_words(words, mask.len()),
            Self::new(selected.into()),
        ))
    }
}

/// Where the `count` byte arrays from `at` on end, if they do so inside `data`.
#[inline]
fn skip_byte_arrays(data: &[u8], mut at: usize, count: usize) -> Option<usize> {
    for _ in 0..count {
        let len: u32 = bytemuck::pod_read_unaligned(data.get(at..at.checked_add(4)?)?);
        at = (at + 4).checked_add(len as usize)?;
    }
    (at <= data.len()).then_some(at)
}

/// The values of `width` bytes at `positions`, which lie inside `values`.
pub(crate) fn gather_fixed(values: &[u8], width: usize, positions: &[u32]) -> Bytes {
    let mut gathered = MutableBuffer::new(0);
    gather(values, width, positions, &mut gathered);
    Buffer::from(gathered).into()
}

/// Appends `values` to `out`, or returns their bytes if those are plain-encoded already.
pub(crate) fn encode<'a>(
    values: &'a Values<'_>,
    physical: PhysicalType,
    out: &mut Vec<u8>,
) -> &'a [u8] {
    match values {
        Values::Bytes { offsets, data } => append_with_lengths(offsets, data, out),
        _ if physical == PhysicalType::Boolean => pack_bytes(values.data(), 1, out),
        _ => return values.data(),
    }
    &[]
}
