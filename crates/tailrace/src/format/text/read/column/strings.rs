//! Fills a column of strings or binaries.

#![allow(unsafe_code)]

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BinaryViewArray, StringArray, StringViewArray};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::{Cells, Validity};
use crate::array::types::{is_binary, value_type};
use crate::kernel::append_buffer::AppendBuffer;
use crate::kernel::cpu::vectorised;

/// A view holds a string this long itself.
const INLINE: usize = 12;
/// Strings up to this long are copied with what follows them, which takes no call.
const WINDOW: usize = 64;

pub(super) struct Strings {
    has_views: bool,
    is_binary: bool,
    views: Vec<u128>,
    offsets: Vec<i32>,
    data: AppendBuffer,
    validity: Validity,
    /// The most rows to come, until the first cells have shown how much room they need.
    expected_rows: usize,
}

impl Strings {
    pub(super) fn new(data_type: &DataType, rows: usize) -> Self {
        let has_views = matches!(data_type, DataType::Utf8View | DataType::BinaryView);
        let mut offsets = Vec::with_capacity(if has_views { 1 } else { rows + 1 });
        offsets.push(0);
        Self {
            has_views,
            is_binary: is_binary(value_type(data_type)),
            views: Vec::with_capacity(if has_views { rows } else { 0 }),
            offsets,
            data: AppendBuffer::new(0),
            validity: Validity::default(),
            expected_rows: rows,
        }
    }

    pub(super) fn clear(&mut self) {
        self.views.clear();
        self.offsets.truncate(1);
        self.data.clear();
        self.validity = Validity::default();
    }

    /// Gives the index of the first cell that is no string, or the count.
    pub(super) fn extend(
        &mut self,
        cells: &impl Cells,
        is_inferred: bool,
        scratch: &mut Vec<u8>,
    ) -> usize {
        self.reserve(cells);
        vectorised(
            #[inline(always)]
            || match self.has_views {
                true => self.fill::<true>(cells, is_inferred, scratch),
                false => self.fill::<false>(cells, is_inferred, scratch),
            },
        )
    }

    fn reserve(&mut self, cells: &impl Cells) {
        let (rows, sample) = (
            std::mem::take(&mut self.expected_rows),
            cells.count().min(256),
        );
        if rows > 0 {
            let step = cells.count() / sample;
            let spans = (0..sample).map(|index| cells.span(index * step));
            let lengths = spans.map(|(start, end)| end - start);
            let bytes: usize = lengths.filter(|len| !self.has_views || *len > INLINE).sum();
            let expected = (bytes + bytes / 8).saturating_mul(rows) / sample;
            self.data.reserve(expected.min(cells.text().len()) + WINDOW);
        }
    }

    #[inline(always)]
    fn fill<const VIEWS: bool>(
        &mut self,
        cells: &impl Cells,
        is_inferred: bool,
        scratch: &mut Vec<u8>,
    ) -> usize {
        let text = cells.text();
        for first in (0..cells.count()).step_by(64) {
            let (count, mut valid) = ((cells.count() - first).min(64), 0);
            for index in 0..count {
                let span = cells.span(first + index);
                valid |= u64::from(span.0 < span.1) << index;
                let Some((start, end)) = cells.string_span(span) else {
                    match cells.string(span, is_inferred, scratch) {
                        Some(string) => self.push_slowly(string),
                        None => return first + index,
                    }
                    continue;
                };
                match text.get(start..).and_then(<[u8]>::first_chunk) {
                    Some(window) if end - start <= WINDOW => {
                        self.push::<VIEWS>(window, end - start)
                    }
                    _ => self.push_slowly(&text[start..end]),
                }
            }
            self.validity.push_bits(valid, count);
        }
        cells.count()
    }

    /// Appends the first `len` bytes of `window`.
    #[inline(always)]
    fn push<const VIEWS: bool>(&mut self, window: &[u8; WINDOW], len: usize) {
        if !VIEWS {
            return self.offsets.push(self.data.push_prefix(window, len) as i32);
        }
        self.views.push(view(window, len, self.data.len()));
        // Once one string is long, a branch on the length would often be mispredicted.
        if self.data.len() | usize::from(len > INLINE) != 0 {
            self.data
                .push_prefix(window, len * usize::from(len > INLINE));
        }
    }

    #[inline(never)]
    fn push_slowly(&mut self, string: &[u8]) {
        if self.has_views {
            let mut window = [0; WINDOW];
            let start = &string[..string.len().min(INLINE)];
            window[..start.len()].copy_from_slice(start);
            self.views
                .push(view(&window, string.len(), self.data.len()));
        }
        if !self.has_views || string.len() > INLINE {
            self.data.extend(string);
        }
        if !self.has_views {
            self.offsets.push(self.data.len() as i32);
        }
    }

    pub(super) fn finish(mut self) -> ArrayRef {
        let (data, nulls) = (self.data.take(), self.validity.finish());
        self.views
            .shrink_to(self.views.len() + self.views.len() / 8);
        self.offsets
            .shrink_to(self.offsets.len() + self.offsets.len() / 8);
        let (views, offsets) = (
            ScalarBuffer::from(self.views),
            ScalarBuffer::from(self.offsets),
        );
        // SAFETY: each view and offset was made from the bytes appended for it, and a chunk is shorter
        // than 2 GiB. Strings are UTF-8, since the parsers check their text, cut it only at ASCII
        // characters and decode escapes to whole characters.
        unsafe {
            if self.has_views {
                let buffers = Vec::from_iter(Some(data).filter(|data| !data.is_empty()));
                return match self.is_binary {
                    true => Arc::new(BinaryViewArray::new_unchecked(views, buffers.into(), nulls)),
                    false => Arc::new(StringViewArray::new_unchecked(views, buffers.into(), nulls)),
                };
            }
            let offsets = OffsetBuffer::new_unchecked(offsets);
            match self.is_binary {
                true => Arc::new(BinaryArray::new_unchecked(offsets, data, nulls)),
                false => Arc::new(StringArray::new_unchecked(offsets, data, nulls)),
            }
        }
    }
}

/// The view of a string of `len` bytes that starts as `window` does, and if long is at `offset`.
#[inline(always)]
fn view(window: &[u8; WINDOW], len: usize, offset: usize) -> u128 {
    const MASKS: [u128; INLINE + 2] = {
        let (mut masks, mut len) = ([u32::MAX as u128; INLINE + 2], 0);
        while len <= INLINE {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    let start = u128::from_le(bytemuck::pod_read_unaligned(&window[..16]));
    let offset = if len > INLINE { offset as u32 } else { 0 };
    len as u128 | (start & MASKS[len.min(INLINE + 1)]) << 32 | u128::from(offset) << 96
}
