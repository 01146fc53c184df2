//! Raw LZ4 blocks, bare or in Hadoop's framing.

use super::Method::Lz4Block;
use super::lz::{self, Fault, Window};
use super::lz4_frame;
use super::size::{Size, reserve};
use crate::error::{Result, error};

/// The largest block that the reference library takes.
const MAX_BLOCK: usize = 0x7E00_0000;

pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    if input.len() > MAX_BLOCK {
        return Err(error!(
            Limit,
            "{} bytes do not fit one LZ4 block",
            input.len()
        ));
    }
    lz::lz4_encode(input, out);
    Ok(())
}

pub(super) fn decompress(input: &[u8], size: Size, out: &mut Vec<u8>) -> Result<()> {
    reserve(out, size.first_room(input.len()))?;
    let window = Window {
        start: out.len(),
        end: out.len().saturating_add(size.most()),
    };
    decode(input, window, size, out)
}

/// Decodes one block into a window that ends where `size` is used up.
pub(super) fn decode(block: &[u8], window: Window, size: Size, out: &mut Vec<u8>) -> Result<()> {
    lz::lz4_decode(block, window, out).map_err(|fault| match fault {
        Fault::TooLong => size.excess(),
        Fault::NoMemory => error!(Limit, "{fault}"),
        Fault::Cut | Fault::Offset => Lz4Block.damaged(fault),
    })
}

/// Under one codec number, parquet-mr writes Hadoop's framing, old arrow-rs wrote LZ4 frames, and
/// old Arrow C++ wrote bare blocks.
pub(super) fn decompress_hadoop(input: &[u8], size: Size, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    if hadoop_blocks(input, size, out).is_some() {
        return Ok(());
    }
    out.truncate(start);
    if input.starts_with(&lz4_frame::MAGIC) {
        lz4_frame::decompress(input, size, out)
    } else {
        decompress(input, size, out)
    }
}

/// Each group is its decompressed size, then blocks, each after its stored size, until it is full.
fn hadoop_blocks(mut input: &[u8], size: Size, out: &mut Vec<u8>) -> Option<()> {
    fn length(input: &mut &[u8]) -> Option<usize> {
        let bytes = input.split_off(..4)?.try_into().ok()?;
        Some(u32::from_be_bytes(bytes) as usize)
    }
    let start = out.len();
    while !input.is_empty() {
        let end = out.len().checked_add(length(&mut input)?)?;
        size.allow(end - start).ok()?;
        while out.len() < end {
            let stored = length(&mut input)?;
            decompress(
                input.split_off(..stored)?,
                Size::Exactly(end - out.len()),
                out,
            )
            .ok()?;
        }
        (out.len() == end).then_some(())?;
        // An empty group may still hold one empty block.
        input = input
            .strip_prefix(&[0, 0, 0, 1, 0])
            .filter(|rest| rest.is_empty())
            .unwrap_or(input);
    }
    size.confirm(out.len() - start).ok()
}
