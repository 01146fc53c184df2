//! Encodes a column of arrays or maps in a tile.

use std::ops::Range;

use super::{Bytes, Refusal, SHORT_ROW, SLOTS, Tile, zeroed};
use crate::format::avro::write::interpreter::{put_raw, put_tag};
use crate::format::avro::write::op::{BranchTag, EncodeOp};
use crate::kernel::varint::{self, VarintOps, zigzag};

/// The encoded items of one list column.
pub(super) struct Items {
    tile: Tile,
    bytes: Box<Bytes>,
    /// Where each item starts in `bytes`, and where the last ends.
    starts: Vec<usize>,
}

impl Tile {
    /// Encodes the items of all the lists, and then copies each list's into its slot.
    #[inline(always)]
    pub(super) fn lists(
        &mut self,
        varints: impl VarintOps,
        tag: BranchTag,
        offsets: &[i32],
        ops: &[EncodeOp<'_>],
        hidden: u128,
    ) -> Result<(), Refusal> {
        let items = self.items.get_or_insert_with(|| {
            Box::new(Items {
                tile: Tile::new(),
                bytes: zeroed(),
                starts: Vec::new(),
            })
        });
        let spans = offsets.iter().zip(&offsets[1..]);
        if hidden != 0
            && (spans.clone().enumerate()).fold(false, |any, (row, (start, end))| {
                any | (start != end) & (hidden >> row & 1 != 0)
            })
        {
            return Err(Refusal::Other);
        }
        let first = offsets[0] as usize;
        items.encode(varints, ops, first..offsets[offsets.len() - 1] as usize)?;
        for (row, (end, (start, stop))) in self.ends.iter_mut().zip(spans).enumerate() {
            let [from, to] = [start, stop].map(|item| items.starts[*item as usize - first]);
            let (count, len) = (i64::from(stop - start), to - from);
            let room = &mut self.slots[usize::from(*end)..(row + 1) * self.stride - 1];
            let mut at = put_tag(tag, room);
            at += varint::write(varints, zigzag(count), &mut room[at..]);
            match room[at..].first_chunk_mut::<SHORT_ROW>() {
                Some(room) if len <= SHORT_ROW => {
                    room.copy_from_slice(&items.bytes[from..][..SHORT_ROW])
                }
                _ => _ = put_raw(&items.bytes[from..to], &mut room[at..])?,
            }
            // The count of an empty list is also the empty block that ends it.
            *room.get_mut(at + len).ok_or(Refusal::Full)? = 0;
            *end += (at + len + usize::from(count > 0)) as u16;
        }
        Ok(())
    }
}

impl Items {
    pub(super) fn memory(&self) -> usize {
        SLOTS + self.tile.memory()
    }

    fn encode(
        &mut self,
        varints: impl VarintOps,
        ops: &[EncodeOp<'_>],
        mut rows: Range<usize>,
    ) -> Result<(), Refusal> {
        if rows.len() > SLOTS / 16 {
            return Err(Refusal::Full);
        }
        self.starts.clear();
        self.starts.push(0);
        while !rows.is_empty() {
            let count = self
                .tile
                .encode(varints, ops, rows.clone())
                .ok_or(Refusal::Other)?;
            let at = self.starts[self.starts.len() - 1];
            if at + self.tile.room(count) > SLOTS {
                return Err(Refusal::Full);
            }
            self.tile.join(count, &mut self.bytes[..], at, |end| {
                self.starts.push(end);
                true
            });
            rows.start += count;
        }
        Ok(())
    }
}
