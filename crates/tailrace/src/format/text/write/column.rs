//! An array that is ready to have its rows written.

use arrow_buffer::NullBuffer;

use super::buffer::{Affix, Text};
use crate::error::Result;
use crate::kernel::cpu::vectorised;
use crate::kernel::digits::Room;

/// The rows that are written together: as many as a mask has bits.
pub(crate) const BLOCK_ROWS: usize = u64::BITS as usize;

/// A buffer for each row of a block.
pub(crate) type Lines = [Text; BLOCK_ROWS];

/// Some rows of a block. It gives their positions in the block.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(super) first_row: usize,
    pub(super) mask: u64,
}

impl Iterator for Block {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let line = (self.mask != 0).then(|| self.mask.trailing_zeros() as usize % BLOCK_ROWS);
        self.mask &= self.mask.wrapping_sub(1);
        line
    }
}

impl Block {
    pub(super) fn push_affix(self, affix: &Affix, lines: &mut Lines) {
        self.push_head(affix, lines);
        let tail = affix.tail;
        for line in self {
            if !lines[line].try_append(tail, |_| Some(0)) {
                lines[line].extend(affix.tail.as_bytes());
            }
        }
    }

    fn push_head(self, affix: &Affix, lines: &mut Lines) {
        if !affix.head.is_empty() {
            self.for_each(|line| lines[line].extend(&affix.head));
        }
    }
}

/// Writes the rows of an array that are not null.
pub(crate) trait Values {
    fn write(&self, row: usize, out: &mut Text) -> Result<()>;

    /// Appends `prefix` and a value to each line of `block`.
    fn write_block(&self, block: Block, prefix: &Affix, lines: &mut Lines) -> Result<()> {
        block.push_affix(prefix, lines);
        for line in block {
            self.write(block.first_row + line, &mut lines[line])?;
        }
        Ok(())
    }
}

/// Values of which most are short and simple.
pub(crate) trait Scalars {
    /// Writes a usual value and gives its length, or declines.
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize>;

    /// Writes a value that [`write_usual`](Self::write_usual) declined.
    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()>;
}

impl<S: Scalars> Values for S {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        match out.append(
            #[inline(always)]
            |room| self.write_usual(row, room),
        ) {
            true => Ok(()),
            false => self.write_unusual(row, out),
        }
    }

    fn write_block(&self, block: Block, prefix: &Affix, lines: &mut Lines) -> Result<()> {
        block.push_head(prefix, lines);
        let declined = vectorised(
            #[inline(always)]
            || {
                let (tail, mut declined) = (prefix.tail, 0);
                for line in block {
                    if !lines[line].try_append(
                        tail,
                        #[inline(always)]
                        |room| self.write_usual(block.first_row + line, room),
                    ) {
                        declined |= 1 << line;
                    }
                }
                declined
            },
        );
        write_each(
            self,
            Block {
                mask: declined,
                ..block
            },
            prefix.tail.as_bytes(),
            lines,
        )
    }
}

#[inline(never)]
fn write_each(values: &dyn Values, block: Block, prefix: &[u8], lines: &mut Lines) -> Result<()> {
    for line in block {
        lines[line].extend(prefix);
        values.write(block.first_row + line, &mut lines[line])?;
    }
    Ok(())
}

pub(crate) struct Column {
    /// The rows that are null, also by way of a dictionary, a run or a union.
    pub(super) nulls: Option<NullBuffer>,
    pub(crate) values: Box<dyn Values>,
}

impl Column {
    #[inline]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline]
    pub(crate) fn write_json(&self, row: usize, out: &mut Text) -> Result<()> {
        if self.is_null(row) {
            out.extend(b"null");
            return Ok(());
        }
        self.values.write(row, out)
    }

    #[inline]
    pub(super) fn write(&self, row: usize, slot: &Slot, out: &mut Text) -> Result<()> {
        if self.is_null(row) {
            out.push_affix(&slot.null);
            return Ok(());
        }
        out.push_affix(&slot.prefix);
        self.values.write(row, out)
    }

    pub(super) fn write_block(
        &self,
        mut block: Block,
        slot: &Slot,
        lines: &mut Lines,
    ) -> Result<()> {
        if let Some(nulls) = &self.nulls {
            let rows = BLOCK_ROWS.min(nulls.len() - block.first_row);
            let bits = nulls
                .buffer()
                .bit_chunks(nulls.offset() + block.first_row, rows);
            let valid = bits.iter().next().unwrap_or_else(|| bits.remainder_bits());
            let mask = block.mask & !valid;
            Block { mask, ..block }.push_affix(&slot.null, lines);
            block.mask &= valid;
        }
        self.values.write_block(block, &slot.prefix, lines)
    }
}

/// A column's place in a row or an object.
pub(crate) struct Slot {
    prefix: Affix,
    /// The prefix, and then what stands for null.
    null: Affix,
}

impl Slot {
    pub(crate) fn new(prefix: &[u8], null: &[u8]) -> Self {
        Self {
            prefix: Affix::new(prefix),
            null: Affix::new(&[prefix, null].concat()),
        }
    }
}
