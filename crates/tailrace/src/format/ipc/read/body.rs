//! A message's body, or the parts of it that were fetched, and the buffers in it.

use std::ops::Range;

use arrow_buffer::Buffer;
use bytes::Bytes;

use super::plan::ColumnSpan;
use crate::codec::workers::Workers;
use crate::compress::{Codec, Method, lz4_stored_blocks};
use crate::error::{Result, error};
use crate::format::ipc::NOT_COMPRESSED;
use crate::format::ipc::batch_layout::BatchLayout;
use crate::format::ipc::verify::count;
use crate::kernel::fill;

/// The bytes that one thread copies at a time: a multiple of every LZ4 block size.
const PART_BYTES: usize = 4 << 20;

pub(super) struct MessageBody {
    pub(super) layout: BatchLayout,
    /// Each part with its offset in the body, in order.
    parts: Vec<(usize, Buffer)>,
}

impl MessageBody {
    pub(super) fn whole(layout: BatchLayout, bytes: Bytes) -> Self {
        Self {
            layout,
            parts: vec![(0, bytes.into())],
        }
    }

    /// A body of which only `ranges`, as [`buffer_ranges`] gave them, are in `fetched`.
    pub(super) fn partial(
        layout: BatchLayout,
        ranges: &[Range<usize>],
        fetched: impl Iterator<Item = Bytes>,
    ) -> Self {
        let parts = ranges
            .iter()
            .zip(fetched)
            .map(|(range, bytes)| (range.start, bytes.into()));
        Self {
            layout,
            parts: parts.collect(),
        }
    }

    /// The number of bytes in memory.
    pub(super) fn len(&self) -> usize {
        self.parts.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    /// The part that holds a buffer, and where in the part it is; `None` if it is empty.
    fn locate(&self, index: usize) -> Option<(&Buffer, Range<usize>)> {
        let range = Some(self.layout.buffer(index)).filter(|range| !range.is_empty())?;
        let (start, part) = &self.parts[self
            .parts
            .partition_point(|(start, _)| *start <= range.start)
            - 1];
        Some((part, range.start - start..range.end - start))
    }

    /// The declared uncompressed size of a column's buffers. Invalid lengths count as 0 here, and
    /// fail in [`Self::buffer`].
    pub(super) fn decompressed_len(&self, span: &ColumnSpan) -> u64 {
        if self.layout.codec == Codec::None {
            return 0;
        }
        let claim = |index| {
            let (part, range) = self.locate(index)?;
            u64::try_from(i64::from_le_bytes(*part[range].first_chunk()?)).ok()
        };
        span.buffers
            .clone()
            .filter_map(claim)
            .fold(0, u64::saturating_add)
    }

    /// One buffer, decompressed. It is copied only if it was compressed.
    pub(super) fn buffer(&self, index: usize, workers: &dyn Workers) -> Result<Buffer> {
        let Some((part, range)) = self.locate(index) else {
            return Ok(self.empty());
        };
        let method = match self.layout.codec {
            Codec::None => return Ok(part.slice_with_length(range.start, range.len())),
            Codec::Lz4 => Method::Lz4Frame,
            _ => Method::Zstd,
        };
        // A compressed buffer starts with its uncompressed length (`Message.fbs`,
        // `BodyCompressionMethod`).
        let Some((claimed, stored)) = part[range.clone()].split_first_chunk::<8>() else {
            return Err(error!(
                Corrupt,
                "a compressed buffer is too short to hold its length"
            ));
        };
        match i64::from_le_bytes(*claimed) {
            0 => Ok(self.empty()),
            NOT_COMPRESSED => Ok(part.slice_with_length(range.end - stored.len(), stored.len())),
            claimed => {
                let len = count(claimed, "buffer length")?;
                if self.layout.codec == Codec::Lz4
                    && let Some(bytes) = copy_stored_lz4(stored, len, workers)
                {
                    return Ok(Buffer::from_vec(bytes));
                }
                let mut bytes = Vec::new();
                method.decompress_exact(stored, len, &mut bytes)?;
                Ok(Buffer::from_vec(bytes))
            }
        }
    }

    fn empty(&self) -> Buffer {
        match self.parts.first() {
            // This saves an allocation, where the arrays keep the body alive anyway.
            Some((_, part)) if self.layout.codec == Codec::None => part.slice_with_length(0, 0),
            _ => Buffer::default(),
        }
    }
}

/// Copies a large LZ4 frame in parallel if none of its blocks is compressed, as is common for
/// floats from other writers. `None` for any other frame.
fn copy_stored_lz4(frame: &[u8], len: usize, workers: &dyn Workers) -> Option<Vec<u8>> {
    if !(PART_BYTES..frame.len()).contains(&len) {
        return None;
    }
    let blocks = lz4_stored_blocks(frame)?;
    let groups = blocks.chunks(PART_BYTES.div_ceil(blocks.first()?.len()));
    if groups.len() != len.div_ceil(PART_BYTES) {
        return None;
    }
    fill::in_parts(Vec::new(), len, PART_BYTES, |parts| {
        let joined = workers.map(groups.zip(parts), |(blocks, part)| {
            Ok(fill::join(blocks, part))
        });
        joined.ok()?.into_iter().collect()
    })
}

/// The ranges of a body that hold the buffers of `spans`, sorted and coalesced.
pub(super) fn buffer_ranges(
    layout: &BatchLayout,
    spans: impl Iterator<Item = ColumnSpan>,
) -> Vec<Range<usize>> {
    /// Writers pad buffers to at most this (Columnar Format, "Buffer Alignment and Padding").
    const MAX_PADDING: usize = 64;
    let buffers = spans
        .flat_map(|span| span.buffers)
        .map(|index| layout.buffer(index));
    let mut ranges: Vec<_> = buffers.filter(|range| !range.is_empty()).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let joins = next.start <= kept.end + MAX_PADDING;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    ranges
}
