//! Raw Snappy blocks: a length, then elements.

use super::Method::Snappy;
use super::lz::{self, Fault, Window};
use super::size::{Size, reserve};
use crate::error::{Result, error};

pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut len = u32::try_from(input.len())
        .map_err(|_| error!(Limit, "{} bytes do not fit one Snappy block", input.len()))?;
    while len >= 0x80 {
        out.push(len as u8 | 0x80);
        len >>= 7;
    }
    out.push(len as u8);
    lz::snappy_encode(input, out);
    Ok(())
}

pub(super) fn decompress(input: &[u8], size: Size, out: &mut Vec<u8>) -> Result<()> {
    let (len, elements) = split_length(input).ok_or_else(|| Snappy.damaged("it has no length"))?;
    // The densest element is a copy of 64 bytes in 3.
    if len / 22 > elements.len() {
        return Err(Snappy.damaged(format_args!("{} bytes cannot hold {len}", input.len())));
    }
    size.confirm(len)?;
    reserve(out, len)?;
    let window = Window {
        start: out.len(),
        end: out.len() + len,
    };
    match lz::snappy_decode(elements, window, out) {
        Ok(()) if out.len() == window.end => Ok(()),
        Ok(()) => Err(Snappy.damaged(Fault::Cut)),
        Err(fault) => Err(Snappy.damaged(fault)),
    }
}

/// The decompressed size that a block states, which is not yet checked.
#[cfg(feature = "avro")]
pub(crate) fn stated_len(input: &[u8]) -> Option<usize> {
    split_length(input).map(|(len, _)| len)
}

fn split_length(input: &[u8]) -> Option<(usize, &[u8])> {
    let last = input.iter().take(5).position(|&byte| byte < 0x80)?;
    let (digits, elements) = input.split_at(last + 1);
    let len = digits
        .iter()
        .rev()
        .fold(0, |len, &byte| len << 7 | u64::from(byte & 0x7f));
    Some((u32::try_from(len).ok()? as usize, elements))
}
