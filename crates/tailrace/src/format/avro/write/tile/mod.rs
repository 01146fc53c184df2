//! Encodes a few rows a column at a time, each into a slot of its own, and then joins the slots.
//!
//! Row by row, each value waits for the length of the last and is dispatched on its type. Here the
//! values of a loop are independent and of one type. Whatever goes wrong is left to the
//! [interpreter](super::interpreter), which writes the same bytes and words the errors.

mod lists;

use std::ops::Range;

use arrow_buffer::bit_chunk_iterator::BitChunks;

use self::lists::Items;
use super::interpreter::{put, put_decimal, put_inline, put_tag, value, verbatim};
use super::op::{BranchTag, EncodeOp, EncodeStop, ValueSource, WINDOW};
use crate::kernel::cpu::vectorised;
use crate::kernel::prefetch::{LINE, prefetch_after};
use crate::kernel::varint::{self, VarintOps, zigzag};

/// A mask has a bit for each row.
const MOST_ROWS: usize = u128::BITS as usize;
/// Fewer rows are not worth a loop for each column.
pub(super) const FEWEST_ROWS: usize = 8;
/// Any 16-bit place and a window after it lie inside the slots, so no write needs a bounds check.
const SLOTS: usize = 1 << 16;
/// The longest row that is copied as a whole number of vectors.
const SHORT_ROW: usize = 128;

type Bytes = [u8; SLOTS + SHORT_ROW];

/// Why rows were not encoded.
enum Refusal {
    /// A row outgrew its slot.
    Full,
    Other,
}

impl From<EncodeStop> for Refusal {
    fn from(stop: EncodeStop) -> Self {
        match stop {
            EncodeStop::Full => Self::Full,
            EncodeStop::Failed(_) => Self::Other,
        }
    }
}

pub(super) struct Tile {
    slots: Box<Bytes>,
    /// The size of a slot. It is an odd number of cache lines, so that slots use all the cache's sets.
    stride: usize,
    /// Where each row's next value goes. A window after that lies inside its slot.
    ends: [u16; MOST_ROWS],
    items: Option<Box<Items>>,
}

fn zeroed() -> Box<Bytes> {
    Box::new([0; _])
}

#[inline(always)]
fn window(bytes: &mut Bytes, at: u16) -> &mut [u8] {
    &mut bytes[usize::from(at)..][..WINDOW]
}

impl Tile {
    pub(super) fn new() -> Self {
        Self {
            slots: zeroed(),
            stride: 7 * LINE,
            ends: [0; MOST_ROWS],
            items: None,
        }
    }

    pub(super) fn memory(&self) -> usize {
        let items = self.items.iter().map(|items| items.memory());
        SLOTS + items.sum::<usize>()
    }

    /// Encodes the first of `rows` into the slots, and gives how many. `None` if the interpreter must.
    pub(super) fn encode(
        &mut self,
        varints: impl VarintOps,
        ops: &[EncodeOp<'_>],
        rows: Range<usize>,
    ) -> Option<usize> {
        while self.stride * FEWEST_ROWS < SLOTS {
            let count = rows.len().min(MOST_ROWS).min(SLOTS / self.stride);
            for (row, end) in self.ends[..count].iter_mut().enumerate() {
                *end = (row * self.stride) as u16;
            }
            let rows = rows.start..rows.start + count;
            match ops
                .iter()
                .try_for_each(|op| self.column(varints, op, rows.clone(), 0))
            {
                Ok(()) => return Some(count),
                Err(Refusal::Full) => self.stride = 2 * self.stride + LINE,
                // Later rows are likely to be refused too.
                Err(Refusal::Other) => self.stride = SLOTS,
            }
        }
        None
    }

    fn lengths(&self, count: usize) -> impl Iterator<Item = u16> {
        let starts = (0..count as u16).map(|row| row.wrapping_mul(self.stride as u16));
        (self.ends.iter().zip(starts)).map(|(end, start)| end.wrapping_sub(start))
    }

    /// How much room [`join`](Self::join) needs for `count` rows.
    pub(super) fn room(&self, count: usize) -> usize {
        self.lengths(count).map(usize::from).sum::<usize>() + SHORT_ROW
    }

    /// Copies the first `count` rows to `out` from `at` on. After each it passes the new end to
    /// `goes_on`, and stops at `false`.
    #[inline(always)]
    pub(super) fn join(
        &self,
        count: usize,
        out: &mut [u8],
        mut at: usize,
        mut goes_on: impl FnMut(usize) -> bool,
    ) {
        // A size that suits all the rows keeps the branch predictable.
        let longest = usize::from(self.lengths(count).fold(0, u16::max));
        for (row, len) in self.lengths(count).map(usize::from).enumerate() {
            let (slot, to) = (
                &self.slots[usize::from((row * self.stride) as u16)..],
                &mut out[at..],
            );
            match longest {
                ..=32 => to[..32].copy_from_slice(&slot[..32]),
                33..=SHORT_ROW => to[..SHORT_ROW].copy_from_slice(&slot[..SHORT_ROW]),
                _ => to[..len].copy_from_slice(&slot[..len]),
            }
            at += len;
            if !goes_on(at) {
                break;
            }
        }
    }

    /// Appends one value to each row. `hidden` marks the rows under a null, whose bytes are dropped later.
    fn column(
        &mut self,
        varints: impl VarintOps,
        op: &EncodeOp<'_>,
        rows: Range<usize>,
        hidden: u128,
    ) -> Result<(), Refusal> {
        let mut nulls = op.nulls.map_or(0, |nulls| {
            let bits = BitChunks::new(nulls.validity(), nulls.offset() + rows.start, rows.len());
            let words = bits.iter_padded().take(2).zip([0, 64]);
            let valid = words.fold(0, |all, (word, shift)| all | u128::from(word) << shift);
            !valid & !hidden & u128::MAX >> (MOST_ROWS - rows.len())
        });
        let before = self.ends;
        // Values are written under nulls too, which keeps the loops free of branches.
        varints.enter(
            #[inline(always)]
            || self.values(varints, op, rows.clone(), hidden | nulls),
        )?;
        while nulls != 0 {
            let row = nulls.trailing_zeros() as usize;
            let len = put_tag(
                op.null.ok_or(Refusal::Other)?,
                window(&mut self.slots, before[row]),
            );
            self.ends[row] = before[row].wrapping_add(len as u16);
            nulls &= nulls - 1;
        }
        self.check_room(rows.len())
    }

    fn check_room(&self, count: usize) -> Result<(), Refusal> {
        let longest = self.lengths(count).fold(0, u16::max);
        (usize::from(longest) + WINDOW < self.stride)
            .then_some(())
            .ok_or(Refusal::Full)
    }

    #[inline(always)]
    fn values(
        &mut self,
        varints: impl VarintOps,
        op: &EncodeOp<'_>,
        rows: Range<usize>,
        hidden: u128,
    ) -> Result<(), Refusal> {
        let tag = op.tag;
        let done = match &op.source {
            ValueSource::Int(values) if self.small(tag, part(values, &rows)) => return Ok(()),
            ValueSource::Long(values) if self.small(tag, part(values, &rows)) => return Ok(()),
            ValueSource::Int(values) => self.short(
                tag,
                &values[rows.clone()],
                #[inline(always)]
                |value, room| Some(varint::write(varints, zigzag((*value).into()), room)),
            ),
            ValueSource::Long(values) => self.short(
                tag,
                &values[rows.clone()],
                #[inline(always)]
                |value, room| Some(varint::write(varints, zigzag(*value), room)),
            ),
            ValueSource::Float(values) => self.short(tag, part(values, &rows), |value, room| {
                Some(put(value.to_le_bytes(), room))
            }),
            ValueSource::Double(values) => self.short(tag, part(values, &rows), |value, room| {
                Some(put(value.to_le_bytes(), room))
            }),
            ValueSource::Boolean(values) => self.short(tag, rows.clone(), |row, room| {
                Some(put([values.value(row).into()], room))
            }),
            ValueSource::Decimal {
                values, max_value, ..
            } => self.short(
                tag,
                part(values, &rows),
                #[inline(always)]
                |value, room| put_decimal(*value, *max_value, room),
            ),
            ValueSource::Views(views, _) => self.short(tag, part(views, &rows), |view, room| {
                put_inline(*view, room)
            }),
            ValueSource::Bytes(offsets, data) => {
                self.strings(tag, part(offsets, &(rows.start..rows.end + 1)), data)
            }
            ValueSource::Record(fields) => {
                self.short(tag, rows.clone(), |_, _| Some(0));
                self.check_room(rows.len())?;
                return fields
                    .iter()
                    .try_for_each(|field| self.column(varints, field, rows.clone(), hidden));
            }
            ValueSource::List(offsets, items) if verbatim(items, &(0..0)).is_none() => {
                return self.lists(
                    varints,
                    tag,
                    part(offsets, &(rows.start..rows.end + 1)),
                    items,
                    hidden,
                );
            }
            _ => 0,
        };
        for index in (done..rows.len()).filter(|index| hidden >> index & 1 == 0) {
            let slot = &mut self.slots[..(index + 1) * self.stride - 1];
            self.ends[index] = value(
                varints,
                op,
                rows.start + index,
                slot,
                self.ends[index].into(),
            )? as u16;
        }
        Ok(())
    }

    /// Appends integers if each fits four bytes with its tag. They are then encoded in vectors.
    #[inline(always)]
    fn small<T: Copy + Into<i64>>(&mut self, tag: BranchTag, values: &[T]) -> bool {
        const BITS: u32 = 21;
        let (slots, ends) = (&mut *self.slots, &mut self.ends);
        vectorised(
            #[inline(always)]
            move || {
                let bits = (values.iter()).fold(0, |bits, value| {
                    bits | (*value).into().wrapping_add(1 << (BITS - 1))
                });
                if bits >> BITS != 0 || tag.len > 1 {
                    return false;
                }
                let (mut words, starts) = ([0_u32; MOST_ROWS], *ends);
                for ((word, end), value) in words.iter_mut().zip(ends).zip(values) {
                    let value = (*value).into() as i32;
                    let value = (value << 1 ^ value >> 31) as u32;
                    let (second, third) = (u32::from(value >> 7 != 0), u32::from(value >> 14 != 0));
                    let groups = value & 0x7f | value << 1 & 0x7f00 | value << 2 & 0x7f_0000;
                    *word = (groups | second << 7 | third << 15) << (8 * tag.len)
                        | u32::from(tag.bytes[0] * tag.len);
                    *end = end.wrapping_add((u32::from(tag.len) + 1 + second + third) as u16);
                }
                for (word, start) in words[..values.len()].iter().zip(starts) {
                    put(word.to_le_bytes(), window(slots, start));
                }
                true
            },
        )
    }

    /// Appends values that fit a window, until `write` refuses one. Gives how many it appended.
    #[inline(always)]
    fn short<T>(
        &mut self,
        tag: BranchTag,
        values: impl IntoIterator<Item = T>,
        mut write: impl FnMut(T, &mut [u8]) -> Option<usize>,
    ) -> usize {
        let (slots, mut done) = (&mut *self.slots, 0);
        for (end, value) in self.ends.iter_mut().zip(values) {
            let window = window(slots, *end);
            let tag = put_tag(tag, window);
            let Some(len) = write(value, &mut window[tag..]) else {
                break;
            };
            *end = end.wrapping_add((tag + len) as u16);
            done += 1;
        }
        done
    }

    #[inline(always)]
    fn strings(&mut self, tag: BranchTag, offsets: &[i32], data: &[u8]) -> usize {
        #[inline(always)]
        fn copy<const N: usize>(
            (start, end): (&i32, &i32),
            data: &[u8],
            room: &mut [u8],
        ) -> Option<usize> {
            let (start, len) = (*start as u32 as usize, (end - start) as usize);
            let whole = data.get(start..start + N)?;
            prefetch_after(whole.as_ptr().wrapping_add(16 * LINE));
            room[0] = 2 * len as u8;
            room[1..=N].copy_from_slice(whole);
            Some(1 + len)
        }
        let spans = offsets.iter().zip(&offsets[1..]);
        match spans
            .clone()
            .fold(0, |bits, (start, end)| bits | (end - start))
        {
            0..16 => self.short(
                tag,
                spans,
                #[inline(always)]
                |span, room| copy::<16>(span, data, room),
            ),
            16..64 => self.short(
                tag,
                spans,
                #[inline(always)]
                |span, room| copy::<64>(span, data, room),
            ),
            _ => 0,
        }
    }
}

/// The values of `rows`. It asks for those of the next tile, since processors follow only so many streams.
#[inline(always)]
fn part<'a, T>(values: &'a [T], rows: &Range<usize>) -> &'a [T] {
    let part = &values[rows.clone()];
    for line in part.chunks(LINE / size_of::<T>()) {
        prefetch_after(line.as_ptr().wrapping_add(part.len()));
    }
    part
}
