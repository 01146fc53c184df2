//! `PLAIN`: little-endian values end to end, each byte array after its 4-byte length
//! (Encodings.md, "Plain").

use bytes::Bytes;

use super::values::Values;
use crate::error::{Error, Result, error};
use crate::format::parquet::metadata::types::PhysicalType;
use crate::kernel::pack::pack_bytes;
use crate::kernel::strings::append_with_lengths;

pub(crate) struct PlainDecoder {
    pub(crate) data: Bytes,
    /// Where the next value starts.
    pub(crate) at: usize,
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
        Self { data, at: 0 }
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
