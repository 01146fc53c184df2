//! The growing buffers of one slot.

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::layout::Form;
use crate::error::{Error, Result, error};
use crate::format::avro::binary::{corrupt, take_bytes};
use crate::kernel::append_buffer::AppendBuffer;
use crate::kernel::varint::VarintOps;

/// A shorter string is copied as if it had 16, 32 or this many bytes.
const WINDOW: usize = 64;

pub(super) struct Column {
    /// Fixed-width values, `i32` offsets or type ids.
    pub(super) values: AppendBuffer,
    /// The bytes of strings.
    pub(super) data: AppendBuffer,
    /// The items of a list, or the values of a nullable struct.
    pub(super) count: usize,
    /// Every bit that a short string's length has had. To choose the size of a copy by this, rather
    /// than by the length at hand, makes the choice easy to predict.
    lengths: usize,
    /// A set bit for each null, as far as the last one, so that other values cost nothing.
    nulls: Vec<u64>,
    /// The strings that are known to be UTF-8.
    checked: usize,
}

impl Column {
    pub(super) fn new(slot: usize) -> Self {
        let (values, data) = (AppendBuffer::new(slot), AppendBuffer::new(slot + 32));
        Self {
            values,
            data,
            count: 0,
            lengths: 0,
            nulls: Vec::new(),
            checked: 0,
        }
    }

    /// Empties it, and keeps its memory.
    pub(super) fn reset(&mut self, form: Form) {
        self.values.clear();
        self.data.clear();
        self.nulls.clear();
        (self.count, self.checked) = (0, 0);
        if matches!(form, Form::Binary | Form::Text | Form::List) {
            self.values.push(0i32);
        }
    }

    #[inline(always)]
    pub(super) fn push_bytes(&mut self, varints: impl VarintOps, input: &mut &[u8]) -> Result<()> {
        let end = match input.first_chunk::<{ WINDOW + 1 }>() {
            Some([head, window @ ..]) if head & 0x81 == 0 => {
                let len = usize::from(head >> 1 & 63);
                *input = &input[1 + len..];
                self.lengths |= len;
                match (
                    self.lengths,
                    window.first_chunk::<16>(),
                    window.first_chunk::<32>(),
                ) {
                    (..16, Some(window), _) => self.data.push_prefix(window, len),
                    (..32, _, Some(window)) => self.data.push_prefix(window, len),
                    _ => self.data.push_prefix(window, len),
                }
            }
            _ => {
                self.data.extend(take_bytes(varints, input)?);
                self.data.len()
            }
        };
        // An offset that wraps is caught by `check`.
        self.values.push(end as i32);
        Ok(())
    }

    /// Adds a value that means nothing, and gives its position.
    #[inline(always)]
    pub(super) fn push_filler(&mut self, form: Form) -> usize {
        let bytes = self.values.len();
        match form {
            Form::Nothing | Form::Union => 0,
            Form::Fixed(4) => {
                self.values.push(0u32);
                bytes / 4
            }
            Form::Fixed(8) => {
                self.values.push(0u64);
                bytes / 8
            }
            Form::Fixed(width) => {
                self.values.extend_zeros(width);
                bytes / width
            }
            Form::Binary | Form::Text | Form::List => {
                self.values.push(if form == Form::List {
                    self.count
                } else {
                    self.data.len()
                } as i32);
                bytes / 4 - 1
            }
            Form::Struct => {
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

    /// The bytes in use. Items count even if they take none, so that no batch has too many.
    pub(super) fn bytes(&self) -> usize {
        self.values.len() + self.data.len() + self.count
    }

    /// Makes room for `rows` rows, if they are like the `seen` that it holds.
    pub(super) fn reserve(&mut self, seen: usize, rows: usize) {
        for buffer in [&mut self.values, &mut self.data] {
            let len = buffer.len();
            if len > 0 {
                let more = (len as u64 * (rows - seen) as u64 / seen as u64) as usize;
                let is_regular = len % seen == 0 || len % seen == size_of::<i32>();
                buffer.reserve(more + if is_regular { 0 } else { more / 8 } + WINDOW);
            }
        }
    }

    /// Checks the strings added since the last call: their offsets fit, and text is UTF-8.
    pub(super) fn check(&mut self, form: Form) -> Result<()> {
        if i32::try_from(self.data.len()).is_err() {
            return Err(too_large());
        }
        if form != Form::Text {
            return Ok(());
        }
        let (offsets, data) = (
            bytemuck::cast_slice::<u8, i32>(self.values.bytes()),
            self.data.bytes(),
        );
        let offsets = &offsets[self.checked..];
        let added = &data[offsets[0] as usize..];
        let splits_letter = |at: &i32| {
            data.get(*at as usize)
                .is_some_and(|byte| byte & 0xc0 == 0x80)
        };
        if !added.is_ascii()
            && (simdutf8::basic::from_utf8(added).is_err() || offsets.iter().any(splits_letter))
        {
            return Err(corrupt("a string is not valid UTF-8"));
        }
        self.checked += offsets.len() - 1;
        Ok(())
    }
}

#[cold]
pub(super) fn too_large() -> Error {
    error!(
        Limit,
        "a record has more bytes or items in this column than Arrow's 32-bit offsets can count"
    )
}
