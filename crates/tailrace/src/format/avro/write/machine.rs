//! Runs operations over a batch's rows. This is where encoding spends its time.

use std::ops::Range;

use super::op::{Op, Source, Stop, Tag, WINDOW};
use crate::error::{Result, error};
use crate::kernel::prefetch::prefetch_after;
use crate::kernel::varint::{self, Portable, VarintOps, with_varint_ops, zigzag};

/// Encoded records. The bytes after them are scratch, which lets short values be written in whole words.
#[derive(Default)]
pub(crate) struct Records {
    buffer: Vec<u8>,
    len: usize,
}

impl Records {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn memory(&self) -> usize {
        self.buffer.capacity()
    }

    /// Encodes leading `rows`, at least one, until it holds `full` bytes. Gives the first row left.
    pub(crate) fn append(
        &mut self,
        ops: &[Op<'_>],
        mut rows: Range<usize>,
        full: usize,
    ) -> Result<usize> {
        loop {
            let (out, len, rows) = (&mut self.buffer[..], &mut self.len, &mut rows);
            match with_varint_ops!(varints => fill(varints, ops, rows, out, len, full)) {
                Ok(()) => return Ok(rows.start),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Full) => self.buffer.resize((2 * self.buffer.len()).max(4096), 0),
            }
        }
    }
}

/// Moves `rows` and `len` past each row that is written whole.
fn fill(
    varints: impl VarintOps,
    ops: &[Op<'_>],
    rows: &mut Range<usize>,
    out: &mut [u8],
    len: &mut usize,
    full: usize,
) -> Result<(), Stop> {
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
    ops: &[Op<'_>],
    rows: Range<usize>,
    out: &mut [u8],
    at: usize,
) -> Result<usize, Stop> {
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
    ops: &[Op<'_>],
    row: usize,
    out: &mut [u8],
    mut at: usize,
) -> Result<usize, Stop> {
    for op in ops {
        match value(varints, op, row, out, at) {
            Ok(end) => at = end,
            Err(stop) => return Err(blame(stop, op)),
        }
    }
    Ok(at)
}

#[cold]
fn blame(stop: Stop, op: &Op<'_>) -> Stop {
    match (stop, op.name) {
        (Stop::Failed(error), Some(name)) => Stop::Failed(error.in_column(name)),
        (stop, _) => stop,
    }
}

#[cold]
fn unexpected_null() -> Stop {
    error!(Value, "a null, where the Avro schema allows none").into()
}

#[inline(always)]
fn load<T: Copy>(values: &[T], row: usize) -> T {
    prefetch_after(&raw const values[row]);
    values[row]
}

#[inline(always)]
fn put_tag(tag: Tag, window: &mut [u8; WINDOW]) -> usize {
    window[..2].copy_from_slice(&tag.bytes);
    usize::from(tag.len & 3)
}

/// Writes one value at `at`, and gives where it ends.
#[inline(always)]
fn value(
    varints: impl VarintOps,
    op: &Op<'_>,
    row: usize,
    out: &mut [u8],
    at: usize,
) -> Result<usize, Stop> {
    let window: &mut [u8; WINDOW] = out
        .get_mut(at..)
        .and_then(<[u8]>::first_chunk_mut)
        .ok_or(Stop::Full)?;
    if op.nulls.is_some_and(|nulls| nulls.is_null(row)) {
        return Ok(at + put_tag(op.null.ok_or_else(unexpected_null)?, window));
    }
    let tag = put_tag(op.tag, window);
    let (at, room) = (at + tag, &mut window[tag..]);
    let (data, range) = match &op.source {
        Source::Int(values) => {
            return Ok(at + varint::write(varints, zigzag(load(values, row).into()), room));
        }
        Source::Long(values) => {
            return Ok(at + varint::write(varints, zigzag(load(values, row)), room));
        }
        Source::Float(values) => return Ok(at + put(load(values, row).to_le_bytes(), room)),
        Source::Double(values) => return Ok(at + put(load(values, row).to_le_bytes(), room)),
        Source::Boolean(values) => return Ok(at + put([values.value(row).into()], room)),
        Source::Bytes(offsets, data) => (
            *data,
            offsets[row] as usize..load(offsets, row + 1) as usize,
        ),
        Source::LargeBytes(offsets, data) => (
            *data,
            offsets[row] as usize..load(offsets, row + 1) as usize,
        ),
        Source::Views(views, buffers) => {
            let view = load(views, row);
            let (len, start) = (view as u32 as usize, (view >> 96) as usize);
            if len <= 12 {
                put((view >> 32 << 8 | (2 * len) as u128).to_le_bytes(), room);
                return Ok(at + 1 + len);
            }
            (
                buffers[(view >> 64) as u32 as usize].as_slice(),
                start..start + len,
            )
        }
        Source::Decimal { values, most, wide } => {
            let Some(value) = i64::try_from(load(values, row))
                .ok()
                .filter(|it| it.unsigned_abs() <= *most)
            else {
                return Ok(at + wide(row, &mut out[at..])?);
            };
            let len = (zigzag(value) | 1).ilog2() as usize / 8 + 1;
            room[0] = 2 * len as u8;
            put((value << (64 - 8 * len)).to_be_bytes(), &mut room[1..]);
            return Ok(at + 1 + len);
        }
        Source::Record(fields) => return repeat(varints, fields, row..row + 1, out, at),
        Source::List(offsets, items) => {
            return list(
                varints,
                items,
                offsets[row] as usize..load(offsets, row + 1) as usize,
                out,
                at,
            );
        }
        Source::Spans(span, items) => return list(varints, items, span(row), out, at),
        Source::Indirect(locate, ops) => {
            let (which, row) = locate(row);
            return repeat(varints, &ops[which..=which], row..row + 1, out, at);
        }
        Source::Converted(convert) => return Ok(at + convert(row, &mut out[at..])?),
        Source::Null => return Ok(at + put_tag(op.null.ok_or_else(unexpected_null)?, window)),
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

#[inline(always)]
fn list(
    varints: impl VarintOps,
    items: &[Op<'_>],
    rows: Range<usize>,
    out: &mut [u8],
    mut at: usize,
) -> Result<usize, Stop> {
    if !rows.is_empty() {
        at += varint::write(varints, zigzag(rows.len() as i64), &mut out[at..]);
        at = match verbatim(items, &rows) {
            Some(bytes) => at + put_raw(bytes, &mut out[at..])?,
            None => repeat(varints, items, rows, out, at)?,
        };
    }
    *out.get_mut(at).ok_or(Stop::Full)? = 0;
    Ok(at + 1)
}

/// The bytes of `rows`, if they are the same in Arrow and in Avro, as for plain floats.
#[inline(always)]
fn verbatim<'a>(items: &[Op<'a>], rows: &Range<usize>) -> Option<&'a [u8]> {
    let [
        Op {
            source,
            nulls: None,
            tag: Tag { len: 0, .. },
            ..
        },
    ] = items
    else {
        return None;
    };
    match source {
        _ if cfg!(target_endian = "big") => None,
        Source::Float(values) => Some(bytemuck::cast_slice(&values[rows.clone()])),
        Source::Double(values) => Some(bytemuck::cast_slice(&values[rows.clone()])),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn put<const N: usize>(bytes: [u8; N], out: &mut [u8]) -> usize {
    out[..N].copy_from_slice(&bytes);
    N
}

pub(super) fn put_long(value: i64, out: &mut [u8]) -> usize {
    varint::write(Portable, zigzag(value), out)
}

pub(super) fn put_raw(bytes: &[u8], out: &mut [u8]) -> Result<usize, Stop> {
    out.get_mut(..bytes.len())
        .ok_or(Stop::Full)?
        .copy_from_slice(bytes);
    Ok(bytes.len())
}

#[inline(never)]
pub(super) fn put_bytes(bytes: &[u8], out: &mut [u8]) -> Result<usize, Stop> {
    let head = put_long(bytes.len() as i64, out);
    Ok(head + put_raw(bytes, &mut out[head..])?)
}
