//! Reads and appends the ULEB128 varints of Thrift and of the encodings.

use crate::kernel::varint::{self, LONGEST, Portable};

/// Takes a varint off the front of `bytes`. `None` if it is cut off or passes 64 bits.
#[inline]
pub(crate) fn read_varint(bytes: &mut &[u8]) -> Option<u64> {
    let (value, rest) = varint::read(Portable, bytes)?;
    *bytes = rest;
    Some(value)
}

#[inline]
pub(crate) fn write_varint(value: u64, out: &mut Vec<u8>) {
    if value < 0x80 {
        return out.push(value as u8);
    }
    let start = out.len();
    out.extend_from_slice(&[0; LONGEST]);
    let len = varint::write(Portable, value, &mut out[start..]);
    out.truncate(start + len);
}
