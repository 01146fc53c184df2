//! `DELTA_LENGTH_BYTE_ARRAY` and `DELTA_BYTE_ARRAY` (Encodings.md, "Delta-length byte array" and
//! "Delta Strings").
//!
//! The first stores all lengths, delta-encoded, and then all bytes. The second stores how long a
//! prefix each value shares with the one before it, and then the suffixes in the first encoding.

use bytes::Bytes;

use super::delta::{self, DeltaDecoder};
use super::plain::too_few_values;
use super::values::Values;
use crate::error::{Result, error};
use crate::format::parquet::metadata::types::PhysicalType;

pub(crate) struct DeltaByteArrayDecoder {
    /// `None` for `DELTA_LENGTH_BYTE_ARRAY`.
    prefix_lengths: Option<DeltaDecoder>,
    pub(super) max_prefix_len: usize,
    suffix_lengths: DeltaDecoder,
    suffixes: Bytes,
    previous: Vec<u8>,
}

impl DeltaByteArrayDecoder {
    /// `data` holds at most `max_values` values. This reads all their lengths, to find the bytes.
    pub(super) fn new(data: Bytes, max_values: usize, has_prefixes: bool) -> Result<Self> {
        let prefix_lengths = has_prefixes
            .then(|| DeltaDecoder::new(data.clone(), max_values))
            .transpose()?;
        let (max_prefix_len, rest) = prefix_lengths
            .as_ref()
            .map_or(Ok((0, data)), DeltaDecoder::scan_lengths)?;
        let suffix_lengths = DeltaDecoder::new(rest, max_values)?;
        Ok(Self {
            prefix_lengths,
            max_prefix_len,
            suffixes: suffix_lengths.scan_lengths()?.1,
            suffix_lengths,
            previous: Vec::new(),
        })
    }

    /// The next `count` values, plain-encoded.
    pub(super) fn read_plain(&mut self, count: usize, physical: PhysicalType) -> Result<Vec<u8>> {
        let prefix_lengths = match &mut self.prefix_lengths {
            Some(decoder) => decoder.lengths(count)?,
            None => vec![0; count],
        };
        let suffix_lengths = self.suffix_lengths.lengths(count)?;
        let width = physical.width();
        let value = &mut self.previous;
        let mut rest = &self.suffixes[..];
        let mut plain = Vec::new();
        for (prefix, len) in prefix_lengths.into_iter().zip(suffix_lengths) {
            let suffix = rest.split_off(..len).ok_or_else(too_few_values)?;
            if prefix > value.len() {
                return Err(error!(
                    Corrupt,
                    "a value shares {prefix} bytes with one of {}",
                    value.len()
                ));
            }
            value.truncate(prefix);
            value.extend_from_slice(suffix);
            if physical == PhysicalType::ByteArray {
                plain.extend_from_slice(&(value.len() as u32).to_le_bytes());
            } else if value.len() != width {
                return Err(error!(
                    Corrupt,
                    "a value has {} bytes instead of {width}",
                    value.len()
                ));
            }
            plain.extend_from_slice(value);
        }
        self.suffixes = self.suffixes.slice_ref(rest);
        Ok(plain)
    }
}

/// Appends `values` as `DELTA_LENGTH_BYTE_ARRAY`.
pub(crate) fn encode_with_lengths(values: &Values<'_>, out: &mut Vec<u8>) {
    let lengths: Vec<_> = values.iter().map(|value| value.len() as u32).collect();
    delta::encode_32(&lengths, out);
    out.extend_from_slice(values.contents());
}

/// Appends `values` as `DELTA_BYTE_ARRAY`.
pub(crate) fn encode_with_prefixes(values: &Values<'_>, out: &mut Vec<u8>) {
    let mut previous: &[u8] = &[];
    let prefix_len = |value| {
        let before = std::mem::replace(&mut previous, value);
        std::iter::zip(before, value)
            .take_while(|(a, b)| a == b)
            .count() as u32
    };
    let prefix_lengths: Vec<_> = values.iter().map(prefix_len).collect();
    let suffixes = values
        .iter()
        .zip(&prefix_lengths)
        .map(|(value, prefix)| &value[*prefix as usize..]);
    let suffix_lengths: Vec<_> = suffixes.clone().map(|suffix| suffix.len() as u32).collect();
    delta::encode_32(&prefix_lengths, out);
    delta::encode_32(&suffix_lengths, out);
    suffixes.for_each(|suffix| out.extend_from_slice(suffix));
}
