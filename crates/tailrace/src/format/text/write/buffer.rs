//! A buffer of text that lends out the room after its end.

use std::fmt;

use crate::kernel::digits::Room;

/// The longest [`Affix`] that is written with one copy of a fixed size.
const SHORT_AFFIX: usize = 32;
const SPARE: usize = SHORT_AFFIX + size_of::<Room>();

pub(crate) struct Text {
    /// The text, and then room.
    bytes: Vec<u8>,
    len: usize,
    /// Once the text is longer than this, a value may be left incomplete.
    pub(crate) enough: usize,
}

impl Default for Text {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            len: 0,
            enough: usize::MAX,
        }
    }
}

impl Text {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    pub(crate) fn into_vec(mut self) -> Vec<u8> {
        self.bytes.truncate(self.len);
        self.bytes
    }

    /// As much of `value` as is [`enough`](Self::enough).
    pub(crate) fn clip<'a>(&self, value: &'a [u8]) -> &'a [u8] {
        &value[..value.len().min(self.enough.saturating_add(4))]
    }

    #[inline]
    fn reserve(&mut self, bytes: usize) {
        if self.len + bytes + SPARE > self.bytes.len() {
            self.grow(bytes);
        }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) {
        // The vector doubles its capacity, but memory is touched only shortly before it is used.
        let ahead = self.len.clamp(2 * SPARE, 64 << 10);
        self.bytes.resize(self.len + bytes + ahead, 0);
    }

    #[inline]
    pub(crate) fn push(&mut self, byte: u8) {
        self.reserve(1);
        self.bytes[self.len] = byte;
        self.len += 1;
    }

    #[inline]
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        self.reserve(bytes.len());
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Appends what `write` puts in the room, unless it declines.
    #[inline(always)]
    pub(crate) fn append(&mut self, write: impl FnOnce(&mut Room) -> Option<usize>) -> bool {
        self.reserve(0);
        let start = self.len;
        let Some(room) = self.bytes[start..].first_chunk_mut() else {
            return false;
        };
        let written = write(room);
        self.len = start + written.unwrap_or(0);
        written.is_some()
    }

    /// Appends `prefix` and what `write` puts in the room. It appends nothing if `write` declines,
    /// or if the buffer must grow.
    #[inline(always)]
    pub(crate) fn try_append(
        &mut self,
        prefix: Short,
        write: impl FnOnce(&mut Room) -> Option<usize>,
    ) -> bool {
        let start = self.len;
        let Some(spare) = self.bytes.get_mut(start..start.wrapping_add(SPARE)) else {
            return false;
        };
        spare[..SHORT_AFFIX].copy_from_slice(&prefix.bytes);
        let skipped = prefix.len.min(SHORT_AFFIX);
        let Some(room) = spare[skipped..].first_chunk_mut() else {
            return false;
        };
        let Some(written) = write(room) else {
            return false;
        };
        self.len = start + skipped + written;
        true
    }

    #[inline]
    pub(crate) fn push_affix(&mut self, affix: &Affix) {
        if !affix.head.is_empty() {
            self.extend(&affix.head);
        }
        if !self.try_append(affix.tail, |_| Some(0)) {
            self.extend(affix.tail.as_bytes());
        }
    }

    pub(crate) fn print(&mut self, value: impl fmt::Display) {
        // Writing to this buffer cannot fail.
        let _ = fmt::Write::write_fmt(self, format_args!("{value}"));
    }
}

impl fmt::Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.extend(text.as_bytes());
        Ok(())
    }
}

/// Fixed text between values, such as a separator or a key.
pub(crate) struct Affix {
    /// What does not fit in `tail`.
    pub(super) head: Box<[u8]>,
    pub(super) tail: Short,
}

#[derive(Clone, Copy)]
pub(crate) struct Short {
    bytes: [u8; SHORT_AFFIX],
    len: usize,
}

impl Short {
    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl Affix {
    pub(crate) fn new(text: &[u8]) -> Self {
        let (head, tail) = text.split_at(text.len().saturating_sub(SHORT_AFFIX));
        let mut bytes = [0; SHORT_AFFIX];
        bytes[..tail.len()].copy_from_slice(tail);
        Self {
            head: head.into(),
            tail: Short {
                bytes,
                len: tail.len(),
            },
        }
    }
}
