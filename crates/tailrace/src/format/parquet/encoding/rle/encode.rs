//! Encodes the hybrid.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use crate::format::parquet::metadata::varint::write_varint;
use crate::kernel::pack::{pack_bytes, pack_words};
use crate::kernel::runs::next_run;
use crate::kernel::unpack::word_at;

/// The bits that values up to `max` take. It is at least 1, since some readers fail on a width of
/// 0.
#[inline]
pub(crate) fn bit_width(max: usize) -> usize {
    max.max(1).ilog2() as usize + 1
}

pub(crate) fn encode_run(value: u32, count: usize, width: usize, out: &mut Vec<u8>) {
    write_varint((count as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

fn packed_header(count: usize, out: &mut Vec<u8>) {
    write_varint((count.div_ceil(8) as u64) << 1 | 1, out);
}

fn encode<T: Copy + Into<u32>>(
    mut values: &[T],
    width: usize,
    out: &mut Vec<u8>,
    next_run: impl Fn(&[T]) -> Option<Range<usize>>,
    pack: impl Fn(&[T], usize, &mut Vec<u8>),
) {
    while !values.is_empty() {
        let found = next_run(values).unwrap_or(values.len()..values.len());
        if found.start > 0 {
            packed_header(found.start, out);
            pack(&values[..found.start], width, out);
        }
        if !found.is_empty() {
            encode_run(values[found.start].into(), found.len(), width, out);
        }
        values = &values[found.end..];
    }
}

pub(crate) fn encode_bytes(values: &[u8], width: usize, out: &mut Vec<u8>) {
    encode(values, width, out, next_run::<u8, 64>, pack_bytes);
}

/// Appends the ids of a dictionary with this many `entries`, after the width that they need.
pub(crate) fn encode_ids(ids: &[u32], entries: usize, out: &mut Vec<u8>) {
    let max_width = bit_width(entries.saturating_sub(1));
    let mut all_bits = 0;
    // The newest entries tend to be at the end, and one of them ends the search.
    for block in ids.rchunks(512) {
        all_bits |= block.iter().fold(0, |bits, id| bits | id) as usize;
        if bit_width(all_bits) == max_width {
            break;
        }
    }
    let width = bit_width(all_bits);
    out.push(width as u8);
    // A run costs a few bytes and a branch, so narrower ids need a longer one.
    match width {
        ..=2 => encode(ids, width, out, next_run::<u32, 64>, pack_words),
        3..=6 => encode(ids, width, out, next_run::<u32, 32>, pack_words),
        _ => encode(ids, width, out, next_run::<u32, 16>, pack_words),
    }
}

/// A bitmap is bit-packed already, so only whole words of equal bits are worth a run.
pub(crate) fn encode_bits(bits: &BooleanBuffer, out: &mut Vec<u8>) {
    let words: Vec<u64> = bits.bit_chunks().iter_padded().collect();
    let packed = |range: Range<usize>, out: &mut Vec<u8>| {
        if !range.is_empty() {
            packed_header(range.len(), out);
            out.extend_from_slice(
                &bytemuck::cast_slice(&words)[range.start / 8..range.end.div_ceil(8)],
            );
        }
    };
    let mut written = 0;
    let mut at = 0;
    for equal in words.chunk_by(|a, b| a == b) {
        let end = (at + 64 * equal.len()).min(bits.len());
        if equal.len() > 1 && matches!(equal[0], 0 | u64::MAX) {
            packed(written..at, out);
            encode_run((equal[0] & 1) as u32, end - at, 1, out);
            written = end;
        }
        at = end;
    }
    packed(written..bits.len(), out);
}

/// The first `count` bits of `packed` after their length in 4 bytes, as a page holds booleans. `None`
/// if that takes more than `limit` bytes.
pub(crate) fn encode_booleans(packed: &[u8], count: usize, limit: usize) -> Option<Vec<u8>> {
    /// A run takes two bytes or more.
    const MIN_RUN: usize = 16;
    let run_at = |start: usize| {
        let flip = (word_at(packed, start) & 1).wrapping_neg();
        let mut end = start;
        loop {
            let same = (word_at(packed, end) ^ flip).trailing_zeros() as usize;
            end += same;
            if same < 64 || end >= count {
                return (flip as u32 & 1, end.min(count) - start);
            }
        }
    };
    let bit_packed = |bits: Range<usize>, out: &mut Vec<u8>| {
        if !bits.is_empty() {
            packed_header(bits.len(), out);
            out.extend(bits.step_by(8).map(|bit| word_at(packed, bit) as u8));
        }
    };
    let mut out = vec![0; 4];
    let (mut written, mut at) = (0, 0);
    while at < count {
        let (value, len) = run_at(at);
        if len >= MIN_RUN {
            bit_packed(written..at, &mut out);
            encode_run(value, len, 1, &mut out);
            written = at + len;
        }
        at = written.max(at + 8);
        if out.len() + (at - written) / 8 > limit {
            return None;
        }
    }
    bit_packed(written..count, &mut out);
    let len = out.len() as u32 - 4;
    out[..4].copy_from_slice(&len.to_le_bytes());
    Some(out)
}
