//! The buffers that one column is decoded into.

use arrow_array::types::{BinaryType, Utf8Type};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::column_tree::BufferKind;
use super::strings::{StringBuffers, WINDOW};
use crate::error::Result;
use crate::kernel::append_buffer::AppendBuffer;

pub(super) struct ColumnBuffers {
    /// Fixed-width values, a list's `i32` offsets or a union's type ids.
    pub(super) values: AppendBuffer,
    pub(super) strings: StringBuffers,
    /// The number of items in a list's child, or of rows in a nullable struct.
    pub(super) count: usize,
    /// A set bit for each null. It ends soon after the last null, so other values cost nothing.
    nulls: Vec<u64>,
}

impl ColumnBuffers {
    pub(super) fn new(node: usize) -> Self {
        Self {
            values: AppendBuffer::new(node),
            strings: StringBuffers::new(node),
            count: 0,
            nulls: Vec::new(),
        }
    }

    /// Empties the buffers, and keeps their memory.
    pub(super) fn reset(&mut self, buffer_kind: BufferKind) {
        self.values.clear();
        self.nulls.clear();
        self.count = 0;
        match buffer_kind {
            BufferKind::Binary | BufferKind::Utf8 => self.strings.reset(),
            BufferKind::List => self.values.push(0i32),
            _ => {}
        }
    }

    /// Appends the placeholder that lies under a null, and returns its row.
    #[inline(always)]
    pub(super) fn push_placeholder(&mut self, buffer_kind: BufferKind) -> usize {
        let bytes = self.values.len();
        match buffer_kind {
            BufferKind::Null | BufferKind::Union => 0,
            BufferKind::Fixed(4) => {
                self.values.push(0u32);
                bytes / 4
            }
            BufferKind::Fixed(8) => {
                self.values.push(0u64);
                bytes / 8
            }
            BufferKind::Fixed(width) => {
                self.values.extend_zeros(width);
                bytes / width
            }
            BufferKind::Binary | BufferKind::Utf8 => self.strings.push_empty(),
            BufferKind::List => {
                self.values.push(self.count as i32);
                bytes / 4 - 1
            }
            BufferKind::Struct => {
                self.count += 1;
                self.count - 1
            }
        }
    }

    #[inline(always)]
    pub(super) fn mark_null(&mut self, position: usize) {
        if self.nulls.len() <= position / 64 {
            self.nulls.resize(position / 64 + 16, 0);
        }
        self.nulls[position / 64] |= 1 << (position % 64);
    }

    pub(super) fn take_nulls(&mut self, len: usize) -> Option<NullBuffer> {
        if self.nulls.is_empty() {
            return None;
        }
        let mut words = std::mem::take(&mut self.nulls);
        words.resize(len.div_ceil(64), 0);
        words.iter_mut().for_each(|word| *word = (!*word).to_le());
        Some(NullBuffer::new(BooleanBuffer::new(
            Buffer::from_vec(words),
            0,
            len,
        )))
    }

    /// Makes room for `rows` rows in all, assuming that they are like the `seen` rows so far.
    pub(super) fn reserve(&mut self, seen: usize, rows: usize) {
        let more_bytes = |len: usize| {
            if len == 0 {
                return 0;
            }
            let more = (len as u64 * (rows - seen) as u64 / seen as u64) as usize;
            let is_regular = len.is_multiple_of(seen) || len % seen == size_of::<i32>();
            more + if is_regular { 0 } else { more / 8 } + WINDOW
        };
        self.values.reserve(more_bytes(self.values.len()));
        self.strings.reserve(more_bytes);
    }

    /// Checks the strings added since the last call, and returns the bytes in use. Each item counts
    /// as a byte even if it takes none, so that no batch has too many.
    #[inline]
    pub(super) fn check(&mut self, buffer_kind: BufferKind) -> Result<usize> {
        Ok(match buffer_kind {
            BufferKind::Binary => self.strings.check::<BinaryType>()?.bytes(),
            BufferKind::Utf8 => self.strings.check::<Utf8Type>()?.bytes(),
            _ => self.values.len() + self.count,
        })
    }
}
