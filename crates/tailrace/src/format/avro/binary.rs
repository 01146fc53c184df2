//! The binary encoding of single values (Avro specification, "Binary Encoding").

use crate::error::{Error, Result, error};
use crate::kernel::varint::{self, Portable, VarintOps};

#[cold]
pub(super) fn corrupt(cause: &'static str) -> Error {
    error!(Corrupt, "{cause}")
}

#[cold]
pub(super) fn overrun() -> Error {
    corrupt("a value runs past the end of its block or message")
}

#[cold]
fn bad_number(left: usize) -> Error {
    if left < varint::LONGEST {
        overrun()
    } else {
        corrupt("a number has more than 64 bits")
    }
}

#[inline(always)]
fn take_varint(varints: impl VarintOps, input: &mut &[u8]) -> Result<u64> {
    let Some((value, rest)) = varint::read(varints, input) else {
        return Err(bad_number(input.len()));
    };
    *input = rest;
    Ok(value)
}

/// An int or a long is a zig-zag varint.
#[inline(always)]
pub(super) fn take_long(varints: impl VarintOps, input: &mut &[u8]) -> Result<i64> {
    Ok(varint::unzigzag(take_varint(varints, input)?))
}

/// A length or an index. A negative one is returned as a value larger than any slice's length.
#[inline(always)]
pub(super) fn take_size(varints: impl VarintOps, input: &mut &[u8]) -> Result<usize> {
    Ok(usize::try_from(take_varint(varints, input)?.rotate_right(1)).unwrap_or(usize::MAX))
}

#[inline(always)]
pub(super) fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    let (taken, rest) = input.split_at_checked(len).ok_or_else(overrun)?;
    *input = rest;
    Ok(taken)
}

#[inline(always)]
pub(super) fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    let (taken, rest) = input.split_first_chunk().ok_or_else(overrun)?;
    *input = rest;
    Ok(*taken)
}

#[inline(always)]
pub(super) fn take_bytes<'a>(varints: impl VarintOps, input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = take_size(varints, input)?;
    take(input, len)
}

/// The header of an array or map block: its item count, and its size in bytes if the writer gave
/// one. A negative count means that a size follows (Avro specification, "Arrays").
#[inline(always)]
pub(super) fn take_item_count(
    varints: impl VarintOps,
    input: &mut &[u8],
) -> Result<(u64, Option<usize>)> {
    let count = take_long(varints, input)?;
    let bytes = if count < 0 {
        Some(take_size(varints, input)?)
    } else {
        None
    };
    Ok((count.unsigned_abs(), bytes))
}

pub(super) fn put_long(value: i64, out: &mut Vec<u8>) {
    let mut bytes = [0; varint::LONGEST];
    let len = varint::write(Portable, varint::zigzag(value), &mut bytes);
    out.extend_from_slice(&bytes[..len]);
}

pub(super) fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// Drops the leading bytes of a big-endian two's complement number that only repeat its sign.
pub(super) fn trim_sign(mut bytes: &[u8]) -> &[u8] {
    while let [0, 0..0x80, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

/// Sign-extends a big-endian two's complement number to fill `out`. `None` if it does not fit.
pub(super) fn extend_sign(bytes: &[u8], out: &mut [u8]) -> Option<()> {
    let (sign, digits) = out.split_at_mut(out.len().checked_sub(bytes.len())?);
    sign.fill(if matches!(bytes, [0x80..=0xff, ..]) {
        0xff
    } else {
        0
    });
    digits.copy_from_slice(bytes);
    Some(())
}

/// The largest unscaled value of a decimal with `precision` digits, capped at `u64::MAX`.
pub(super) fn max_unscaled(precision: u8) -> u64 {
    10u64
        .checked_pow(precision.into())
        .map_or(u64::MAX, |power| power - 1)
}
