//! `DELTA_BINARY_PACKED`: integers as their differences, bit-packed in blocks of miniblocks
//! (Encodings.md, "Delta Encoding").
//!
//! ```text
//! header   values in a block, miniblocks in a block, total values, first value
//! block    min delta, a bit width for each miniblock, the miniblocks
//! ```

use bytes::Bytes;

use crate::error::{Error, Result, error};
use crate::format::parquet::metadata::varint::{read_varint, write_varint};
use crate::kernel::extremes::integer_extremes;
use crate::kernel::pack::pack_any;
use crate::kernel::unpack::word_at;
use crate::kernel::varint::{unzigzag, zigzag};

#[derive(Clone)]
pub(crate) struct DeltaDecoder {
    data: Bytes,
    miniblocks: usize,
    miniblock_len: usize,
    /// The numbers not yet read.
    left: usize,
    previous: i64,
    /// Whether `previous` is the header's first value, and has not been read yet.
    at_first: bool,
    min_delta: i64,
    /// Where the bit widths of the block's remaining miniblocks lie.
    widths: std::ops::Range<usize>,
    width: usize,
    left_in_miniblock: usize,
    bit: usize,
    /// Where the current miniblock ends.
    end: usize,
}

#[cold]
fn corrupt_deltas() -> Error {
    error!(
        Corrupt,
        "delta-encoded values are damaged or fewer than the page claims"
    )
}

impl DeltaDecoder {
    /// Reads the header. The page has at most `max_values` values.
    pub(crate) fn new(data: Bytes, max_values: usize) -> Result<Self> {
        let mut rest = &data[..];
        let mut size = || {
            read_varint(&mut rest)
                .and_then(|size| u32::try_from(size).ok())
                .map(|size| size as usize)
                .ok_or_else(corrupt_deltas)
        };
        let block_len = size()?;
        let miniblocks = size()?;
        let left = size()?;
        let previous = unzigzag(read_varint(&mut rest).ok_or_else(corrupt_deltas)?);
        let miniblock_len = block_len
            .checked_div(miniblocks)
            .ok_or_else(corrupt_deltas)?;
        // The specification asks for a multiple of 32, but whole bytes are enough to decode.
        if miniblock_len == 0
            || miniblock_len % 8 != 0
            || block_len % miniblocks != 0
            || left > max_values
        {
            return Err(corrupt_deltas());
        }
        let end = data.len() - rest.len();

        Ok(Self {
            data,
            miniblocks,
            miniblock_len,
            left,
            previous,
            at_first: true,
            min_delta: 0,
            widths: 0..0,
            width: 0,
            left_in_miniblock: 0,
            bit: 0,
            end,
        })
    }

    /// Starts the next miniblock, when `needed` values remain in the page.
    fn next_miniblock(&mut self, needed: usize) -> Option<()> {
        if self.widths.is_empty() {
            let mut rest = self.data.get(self.end..)?;
            self.min_delta = unzigzag(read_varint(&mut rest)?);
            let start = self.data.len() - rest.len();
            self.end = start.checked_add(self.miniblocks)?;
            self.widths = start..self.end;
        }
        self.width = usize::from(*self.data.get(self.widths.next()?)?);
        // The last miniblock's padding may be missing.
        let used = needed
            .min(self.miniblock_len)
            .checked_mul(self.width)?
            .div_ceil(8);
        if self.width > 64 || used > self.data.len().checked_sub(self.end)? {
            return None;
        }
        self.bit = self.end * 8;
        self.left_in_miniblock = self.miniblock_len;
        self.end = self
            .end
            .saturating_add((self.miniblock_len / 8).saturating_mul(self.width))
            .min(self.data.len());
        Some(())
    }

    /// Calls `visit` with each of the next `count` numbers. A 32-bit number is the lower half.
    #[inline]
    pub(crate) fn read(&mut self, mut count: usize, mut visit: impl FnMut(i64)) -> Result<()> {
        self.left = self.left.checked_sub(count).ok_or_else(corrupt_deltas)?;
        if count > 0 && std::mem::take(&mut self.at_first) {
            visit(self.previous);
            count -= 1;
        }
        while count > 0 {
            if self.left_in_miniblock == 0 {
                self.next_miniblock(self.left + count)
                    .ok_or_else(corrupt_deltas)?;
            }
            let part = count.min(self.left_in_miniblock);
            let data = &self.data[..];
            let width = self.width;
            let min_delta = self.min_delta;
            let mut previous = self.previous;
            let mask = ((1_u128 << width) - 1) as u64;
            for index in 0..part {
                let delta = word_at(data, self.bit + index * width) & mask;
                previous = previous
                    .wrapping_add(min_delta)
                    .wrapping_add_unsigned(delta);
                visit(previous);
            }
            self.previous = previous;
            self.bit += part * width;
            self.left_in_miniblock -= part;
            count -= part;
        }
        Ok(())
    }

    /// The next `count` values of `width` bytes, plain-encoded.
    pub(crate) fn read_plain(&mut self, count: usize, width: usize) -> Result<Vec<u8>> {
        let mut plain = Vec::with_capacity(count * width);
        match width {
            4 => self.read(count, |number| {
                plain.extend_from_slice(&(number as i32).to_le_bytes())
            })?,
            _ => self.read(count, |number| {
                plain.extend_from_slice(&number.to_le_bytes())
            })?,
        }
        Ok(plain)
    }

    /// The next `count` numbers as lengths. A negative one becomes huge.
    pub(crate) fn lengths(&mut self, count: usize) -> Result<Vec<usize>> {
        let mut lengths = Vec::with_capacity(count);
        self.read(count, |length| lengths.push(length as u32 as usize))?;
        Ok(lengths)
    }

    /// Looks ahead for the greatest remaining length, and the bytes that follow the lengths.
    pub(crate) fn scan_lengths(&self) -> Result<(usize, Bytes)> {
        let mut ahead = self.clone();
        let mut max = 0;
        ahead.read(self.left, |length| max = max.max(length as u32 as usize))?;
        Ok((max, self.data.slice(ahead.end..)))
    }
}

/// The values in a written block.
const BLOCK: usize = 128;
const MINIBLOCKS: usize = 4;
const MINIBLOCK: usize = BLOCK / MINIBLOCKS;

/// `wrap` sign-extends a difference from the width of the type, in which differences overflow.
fn encode<T: Copy + Into<u64>>(values: &[T], wrap: impl Fn(u64) -> i64, out: &mut Vec<u8>) {
    for number in [BLOCK, MINIBLOCKS, values.len()] {
        write_varint(number as u64, out);
    }
    let mut previous = values.first().map_or(0, |first| (*first).into());
    write_varint(zigzag(wrap(previous)), out);
    for block in values.get(1..).unwrap_or_default().chunks(BLOCK) {
        let mut deltas = [0; BLOCK];
        for (delta, value) in deltas.iter_mut().zip(block) {
            *delta = wrap((*value).into().wrapping_sub(previous));
            previous = (*value).into();
        }
        let (min_delta, _) = integer_extremes(&deltas[..block.len()]).unwrap_or_default();
        deltas[block.len()..].fill(min_delta);
        let excess = deltas.map(|delta| delta.wrapping_sub(min_delta) as u64);
        let miniblocks = excess.as_chunks::<MINIBLOCK>().0;
        let width = |index: usize| {
            64 - miniblocks[index]
                .iter()
                .fold(0, |bits, delta| bits | delta)
                .leading_zeros() as u8
        };
        let widths: [u8; MINIBLOCKS] = std::array::from_fn(width);
        write_varint(zigzag(min_delta), out);
        out.extend_from_slice(&widths);
        for (miniblock, width) in miniblocks.iter().zip(widths) {
            pack_any(miniblock, width.into(), out);
        }
    }
}

pub(crate) fn encode_32(values: &[u32], out: &mut Vec<u8>) {
    encode(values, |delta| (delta as i32).into(), out);
}

pub(crate) fn encode_64(values: &[u64], out: &mut Vec<u8>) {
    encode(values, |delta| delta as i64, out);
}
