//! Runs the operations over a batch's rows.

use std::ops::Range;

use super::op::{BranchTag, EncodeOp, EncodeStop, ValueSource, WINDOW};
use super::tile::{FEWEST_ROWS, Tile};
use crate::error::{Result, error};
use crate::kernel::prefetch::prefetch_after;
use crate::kernel::varint::{self, Portable, VarintOps, with_varint_ops, zigzag};

/// Fewer rows than this do not pay for the memory of a tile.
const TILED_FROM: usize = 256;

/// Encoded records. The bytes after them are scratch space, so that short values can be written as
/// whole words.
#[derive(Default)]
pub(crate) struct RecordBuffer {
    buffer: Vec<u8>,
    len: usize,
    /// Made once there are enough rows.
    tile: Option<Tile>,
    /// The mean size of the latest rows.
    row_bytes: usize,
}

impl RecordBuffer {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn memory(&self) -> usize {
        self.buffer.capacity() + self.tile.as_ref().map_or(0, Tile::memory)
    }

    /// Encodes at least one of `rows`, and stops once it holds `full` bytes. Returns the first row
    /// that is left.
    pub(crate) fn append(
        &mut self,
        ops: &[EncodeOp<'_>],
        mut rows: Range<usize>,
        full: usize,
    ) -> Result<usize> {
        let first = rows.start;
        while let Some(count) = self.encode_tile(ops, &rows, full) {
            rows.start += count;
        }
        if rows.start > first && (rows.is_empty() || self.len >= full) {
            return Ok(rows.start);
        }
        loop {
            let out = &mut self.buffer[..];
            let len = &mut self.len;
            let rows = &mut rows;
            match with_varint_ops!(varints => fill(varints, ops, rows, out, len, full)) {
                Ok(()) => return Ok(rows.start),
                Err(EncodeStop::Failed(error)) => return Err(error),
                Err(EncodeStop::Full) => self.buffer.resize((2 * self.buffer.len()).max(4096), 0),
            }
        }
    }

    /// Appends some of `rows` a column at a time, if that pays, and gives how many.
    fn encode_tile(
        &mut self,
        ops: &[EncodeOp<'_>],
        rows: &Range<usize>,
        full: usize,
    ) -> Option<usize> {
        // Rows past the end of the block would be encoded twice.
        let wanted = rows
            .len()
            .min(full.saturating_sub(self.len) / self.row_bytes.max(1));
        if wanted < FEWEST_ROWS || self.tile.is_none() && rows.len() < TILED_FROM {
            return None;
        }
        let tile = self.tile.get_or_insert_with(Tile::new);
        let count = with_varint_ops!(varints => tile.encode(varints, ops, rows.start..rows.start + wanted))?;
        let room = self.len + tile.room(count);
        if self.buffer.len() < room {
            self.buffer.resize(room.next_power_of_two(), 0);
        }
        let (mut end, mut done) = (self.len, 0);
        tile.join(count, &mut self.buffer, self.len, |at| {
            (end, done) = (at, done + 1);
            at < full
        });
        (self.row_bytes, self.len) = ((end - self.len) / done, end);
        Some(done)
    }
}

/// Advances `rows` and `len` past each row that is written completely.
fn fill(
    varints: impl VarintOps,
    ops: &[EncodeOp<'_>],
    rows: &mut Range<usize>,
    out: &mut [u8],
    len: &mut usize,
    full: usize,
) -> Result<(), EncodeStop> {
    varints.enter(
        #[inline(always)]
        move || {
            let mut at = *len;
            for row in rows.clone() {
                at = once(varints, ops, row, out, at)?;
                (rows.start, *len) = (row + 1, at);
                if at >= full {
                    break;
                }
            }
            Ok(())
        },
    )
}

#[inline(always)]
fn repeat(
    varints: impl VarintOps,
    ops: &[EncodeOp<'_>],
    rows: Range<usize>,
    out: &mut [u8],
    at: usize,
) -> Result<usize, EncodeStop> {
    varints.enter(
        #[inline(always)]
        move || {
            let mut at = at;
            for row in rows {
                at = once(varints, ops, row, out, at)?;
            }
            Ok(at)
        },
    )
}

#[inline(always)]
fn once(
    varints: impl VarintOps,
    ops: &[EncodeOp<'_>],
    row: usize,
    out: &mut [u8],
    mut at: usize,
) -> Result<usize, EncodeStop> {
    for op in ops {
        match value(varints, op, row, out, at) {
            Ok(end) => at = end,
            Err(stop) => return Err(name_column(stop, op)),
        }
    }
    Ok(at)
}

#[cold]
fn name_column(stop: EncodeStop, op: &EncodeOp<'_>) -> EncodeStop {
    match (stop, op.name) {
        (EncodeStop::Failed(error), Some(name)) => EncodeStop::Failed(error.in_column(name)),
        (stop, _) => stop,
    }
}

#[cold]
fn unexpected_null() -> EncodeStop {
    error!(Value, "a null, where the Avro schema allows none").into()
}

#[inline(always)]
fn load<T: Copy>(values: &[T], row: usize) -> T {
    prefetch_after(&raw const values[row]);
    values[row]
}

#[inline(always)]
pub(super) fn put_tag(tag: BranchTag, window: &mut [u8]) -> usize {
    window[..2].copy_from_slice(&tag.bytes);
    usize::from(tag.len & 3)
}

/// Writes one value at `at`, and returns where it ends.
#[inline(always)]
pub(super) fn value(
    varints: impl VarintOps,
    op: &EncodeOp<'_>,
    row: usize,
    out: &mut [u8],
    at: usize,
) -> Result<usize, EncodeStop> {
    let window: &mut [u8; WINDOW] = out
        .get_mut(at..)
        .and_then(<[u8]>::first_chunk_mut)
        .ok_or(EncodeStop::Full)?;
    if op.nulls.is_some_and(|nulls| nulls.is_null(row)) {
        return Ok(at + put_tag(op.null.ok_or_else(unexpected_null)?, window));
    }
    let tag = put_tag(op.tag, window);
    let at = at + tag;
    let room = &mut window[tag..];
    let (data, range) = match &op.source {
        ValueSource::Int(values) => {
            return Ok(at + varint::write(varints, zigzag(load(values, row).into()), room));
        }
        ValueSource::Long(values) => {
            return Ok(at + varint::write(varints, zigzag(load(values, row)), room));
        }
        ValueSource::Float(values) => return Ok(at + put(load(values, row).to_le_bytes(), room)),
        ValueSource::Double(values) => return Ok(at + put(load(values, row).to_le_bytes(), room)),
        ValueSource::Boolean(values) => return Ok(at + put([values.value(row).into()], room)),
        ValueSource::Bytes(offsets, data) => (
            *data,
            offsets[row] as usize..load(offsets, row + 1) as usize,
        ),
        ValueSource::LargeBytes(offsets, data) => (
            *data,
            offsets[row] as usize..load(offsets, row + 1) as usize,
        ),
        ValueSource::Views(views, buffers) => {
            let view = load(views, row);
            if let Some(len) = put_inline(view, room) {
                return Ok(at + len);
            }
            let (start, len) = ((view >> 96) as usize, view as u32 as usize);
            (
                buffers[(view >> 64) as u32 as usize].as_slice(),
                start..start + len,
            )
        }
        ValueSource::Decimal {
            values,
            max_value,
            wide,
        } => {
            return Ok(at
                + match put_decimal(load(values, row), *max_value, room) {
                    Some(len) => len,
                    None => wide(row, &mut out[at..])?,
                });
        }
        ValueSource::Record(fields) => return repeat(varints, fields, row..row + 1, out, at),
        ValueSource::List(offsets, items) => {
            return list(
                varints,
                items,
                offsets[row] as usize..load(offsets, row + 1) as usize,
                out,
                at,
            );
        }
        ValueSource::Spans(span, items) => return list(varints, items, span(row), out, at),
        ValueSource::Indirect(locate, ops) => {
            let (which, row) = locate(row);
            return repeat(varints, &ops[which..=which], row..row + 1, out, at);
        }
        ValueSource::Converted(convert) => return Ok(at + convert(row, &mut out[at..])?),
        ValueSource::Null => return Ok(at + put_tag(op.null.ok_or_else(unexpected_null)?, window)),
    };
    let len = range.end.wrapping_sub(range.start);
    match data.get(range.start..).and_then(<[u8]>::first_chunk::<64>) {
        Some(whole) if len < 64 => {
            room[0] = 2 * len as u8;
            prefetch_after(whole.as_ptr());

            room[1..17].copy_from_slice(&whole[..16]);
            if (len >= 16) | op.had_long.get() {
                op.had_long.set(true);
                room[17..65].copy_from_slice(&whole[16..]);
            }
            Ok(at + 1 + len)
        }
        _ => Ok(at + put_bytes(&data[range], &mut out[at..])?),
    }
}

/// Writes the items as one block, and then the empty block that ends an array or map (Avro
/// specification, "Arrays").
#[inline(always)]
fn list(
    varints: impl VarintOps,
    items: &[EncodeOp<'_>],
    rows: Range<usize>,
    out: &mut [u8],
    mut at: usize,
) -> Result<usize, EncodeStop> {
    if !rows.is_empty() {
        at += varint::write(varints, zigzag(rows.len() as i64), &mut out[at..]);
        at = match verbatim(items, &rows) {
            Some(bytes) => at + put_raw(bytes, &mut out[at..])?,
            None => repeat(varints, items, rows, out, at)?,
        };
    }
    *out.get_mut(at).ok_or(EncodeStop::Full)? = 0;
    Ok(at + 1)
}

/// The bytes of `rows` if Arrow and Avro store them alike, as for floats that cannot be null.
#[inline(always)]
pub(super) fn verbatim<'a>(items: &[EncodeOp<'a>], rows: &Range<usize>) -> Option<&'a [u8]> {
    let [
        EncodeOp {
            source,
            nulls: None,
            tag: BranchTag { len: 0, .. },
            ..
        },
    ] = items
    else {
        return None;
    };
    match source {
        _ if cfg!(target_endian = "big") => None,
        ValueSource::Float(values) => Some(bytemuck::cast_slice(&values[rows.clone()])),
        ValueSource::Double(values) => Some(bytemuck::cast_slice(&values[rows.clone()])),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn put<const N: usize>(bytes: [u8; N], out: &mut [u8]) -> usize {
    out[..N].copy_from_slice(&bytes);
    N
}

/// Writes the string that a view holds, unless it lies in a buffer.
#[inline(always)]
pub(super) fn put_inline(view: u128, out: &mut [u8]) -> Option<usize> {
    let len = Some(view as u32 as usize).filter(|len| *len <= 12)?;
    put((view >> 32 << 8 | (2 * len) as u128).to_le_bytes(), out);
    Some(1 + len)
}

/// Writes a decimal as `bytes`, unless it is beyond `max_value` or 64 bits.
#[inline(always)]
pub(super) fn put_decimal(value: i128, max_value: u64, out: &mut [u8]) -> Option<usize> {
    let value = i64::try_from(value)
        .ok()
        .filter(|value| value.unsigned_abs() <= max_value)?;
    let len = (zigzag(value) | 1).ilog2() as usize / 8 + 1;
    out[0] = 2 * len as u8;
    put((value << (64 - 8 * len)).to_be_bytes(), &mut out[1..]);
    Some(1 + len)
}

pub(super) fn put_long(value: i64, out: &mut [u8]) -> usize {
    varint::write(Portable, zigzag(value), out)
}

pub(super) fn put_raw(bytes: &[u8], out: &mut [u8]) -> Result<usize, EncodeStop> {
    out.get_mut(..bytes.len())
        .ok_or(EncodeStop::Full)?
        .copy_from_slice(bytes);
    Ok(bytes.len())
}

#[inline(never)]
pub(super) fn put_bytes(bytes: &[u8], out: &mut [u8]) -> Result<usize, EncodeStop> {
    let head = put_long(bytes.len() as i64, out);
    Ok(head + put_raw(bytes, &mut out[head..])?)
}
