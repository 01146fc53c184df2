//! The LZ4 frame format.

use twox_hash::XxHash32;

use super::Method::Lz4Frame;
use super::lz::{self, Fault, Window};
use super::lz4;
use super::size::{Size, reserve};
use crate::error::{Result, error};

pub(super) const MAGIC: [u8; 4] = 0x184D_2204_u32.to_le_bytes();
/// A skippable frame's magic number, less its lowest four bits.
const SKIPPABLE: u32 = 0x184D_2A50;

const VERSION: u8 = 0x40;
const VERSION_AND_RESERVED: u8 = 0xc2;
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
const DICTIONARY: u8 = 0x01;
/// In a block's size, marks bytes that are stored as they are.
const STORED: u32 = 1 << 31;

/// The codes of the largest block that a frame may hold, and their sizes.
const BLOCK_SIZES: [(u8, usize); 4] = [
    (0x40, 64 << 10),
    (0x50, 256 << 10),
    (0x60, 1 << 20),
    (0x70, 4 << 20),
];

fn header_checksum(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

/// Blocks are independent, since Arrow's Java library reads no others.
pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    // Other readers allocate a whole block whatever it holds, so it is no larger than needed.
    let fitting = BLOCK_SIZES
        .into_iter()
        .find(|&(_, size)| input.len() <= size);
    let (code, block_size) = fitting.unwrap_or(BLOCK_SIZES[3]);
    let descriptor = [VERSION | INDEPENDENT_BLOCKS, code];
    out.reserve(input.len() + input.len() / 32 + 128);
    out.extend(MAGIC);
    out.extend(descriptor);
    out.push(header_checksum(&descriptor));
    for block in input.chunks(block_size) {
        out.extend([0; 4]);
        let start = out.len();
        let header = if lz::lz4_encode_if_smaller(block, out) {
            (out.len() - start) as u32
        } else {
            out.extend_from_slice(block);
            block.len() as u32 | STORED
        };
        out[start - 4..start].copy_from_slice(&header.to_le_bytes());
    }
    out.extend([0; 4]);
    Ok(())
}

pub(super) fn decompress(mut input: &[u8], size: Size, out: &mut Vec<u8>) -> Result<()> {
    reserve(out, size.first_room(input.len()))?;
    let end = out.len().saturating_add(size.most());
    loop {
        let magic = take_word(&mut input)?;
        if magic.to_le_bytes() == MAGIC {
            frame(
                &mut input,
                Window {
                    start: out.len(),
                    end,
                },
                size,
                out,
            )?;
        } else if magic & !15 == SKIPPABLE {
            let len = take_word(&mut input)?;
            take(&mut input, len as usize)?;
        } else {
            return Err(Lz4Frame.damaged("it is not an LZ4 frame"));
        }
        if input.is_empty() {
            return Ok(());
        }
    }
}

/// The blocks of `input`, if it is one frame without checksums that stores all of them as they are.
#[cfg(any(feature = "ipc-file", feature = "ipc-stream"))]
pub(crate) fn stored_blocks(input: &[u8]) -> Option<Vec<&[u8]>> {
    let input = &mut input.strip_prefix(&MAGIC)?;
    let (flags, stated) = header(input).ok()?;
    let (mut blocks, mut len) = (Vec::new(), 0);
    while let header @ 1.. = take_word(input).ok()? {
        let size = header.checked_sub(STORED).filter(|size| *size > 0)?;
        blocks.push(take(input, size as usize).ok()?);
        len += u64::from(size);
    }
    let is_plain = flags & (BLOCK_CHECKSUMS | CONTENT_CHECKSUM) == 0;
    (is_plain && input.is_empty() && stated.is_none_or(|stated| stated == len)).then_some(blocks)
}

/// Reads a frame's header, and gives its flags and the size that it states, if any.
fn header(input: &mut &[u8]) -> Result<(u8, Option<u64>)> {
    let flags = *input.first().ok_or_else(|| Lz4Frame.damaged(Fault::Cut))?;
    if flags & DICTIONARY != 0 {
        return Err(error!(
            Unsupported,
            "the LZ4 frame needs a dictionary from elsewhere"
        ));
    }
    let descriptor = take(input, if flags & CONTENT_SIZE != 0 { 10 } else { 2 })?;
    let known = flags & VERSION_AND_RESERVED == VERSION
        && BLOCK_SIZES.iter().any(|&(code, _)| code == descriptor[1]);
    if !known || take(input, 1)? != [header_checksum(descriptor)] {
        return Err(Lz4Frame.damaged("its frame's header is wrong"));
    }
    Ok((
        flags,
        descriptor[2..].try_into().ok().map(u64::from_le_bytes),
    ))
}

fn frame(input: &mut &[u8], mut window: Window, size: Size, out: &mut Vec<u8>) -> Result<()> {
    let (flags, stated) = header(input)?;
    let start = out.len();
    while let header @ 1.. = take_word(input)? {
        let block = take(input, (header & !STORED) as usize)?;
        if flags & BLOCK_CHECKSUMS != 0 {
            verify(input, block)?;
        }
        if flags & INDEPENDENT_BLOCKS != 0 {
            window.start = out.len();
        }
        if header & STORED == 0 {
            lz4::decode(block, window, size, out)?;
        } else if block.len() <= window.end - out.len() {
            reserve(out, block.len())?;
            out.extend_from_slice(block);
        } else {
            return Err(size.excess());
        }
    }
    if flags & CONTENT_CHECKSUM != 0 {
        verify(input, &out[start..])?;
    }
    if stated.is_some_and(|stated| stated != (out.len() - start) as u64) {
        return Err(Lz4Frame.damaged("its frame states another size"));
    }
    Ok(())
}

fn verify(input: &mut &[u8], covered: &[u8]) -> Result<()> {
    if take_word(input)? != XxHash32::oneshot(0, covered) {
        return Err(Lz4Frame.damaged("its checksum does not match"));
    }
    Ok(())
}

fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    input
        .split_off(..len)
        .ok_or_else(|| Lz4Frame.damaged(Fault::Cut))
}

fn take_word(input: &mut &[u8]) -> Result<u32> {
    take(input, 4).map(|bytes| u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
}
