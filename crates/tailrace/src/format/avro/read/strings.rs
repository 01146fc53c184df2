//! Collects a column's strings or binaries, and builds their array without validating it twice.
//!
//! The `unsafe` here relies only on this file. The buffers are private, and an array can be built
//! only from the [`Checked`] that [`StringBuffers::check`] returns.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{ArrayRef, GenericByteArray, GenericByteViewArray};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;

use crate::array::utf8::is_boundary;
use crate::error::{Error, Result, error};
use crate::format::avro::binary::{corrupt, take_bytes};
use crate::kernel::append_buffer::AppendBuffer;
use crate::kernel::varint::VarintOps;

/// A shorter string is copied as if it had 16, 32 or this many bytes.
pub(super) const WINDOW: usize = 64;

/// The offsets and bytes of a string or binary column. Call [`Self::reset`] before each batch.
pub(super) struct StringBuffers {
    /// Each `i32` is the length that `data` had when it was pushed. So they ascend and lie inside
    /// `data`, unless that is too long for an `i32`.
    offsets: AppendBuffer,
    data: AppendBuffer,
    /// The bitwise or of all short strings' lengths. Choosing the size of a copy by this, rather
    /// than by the current length, keeps the branch predictable.
    length_bits: usize,
    /// How many leading strings are known to be UTF-8.
    utf8_strings: usize,
}

/// Proof that the buffers hold valid offsets and values for an array of `T`. They cannot change
/// while it borrows them.
pub(super) struct Checked<'a, T> {
    buffers: &'a mut StringBuffers,
    array_type: PhantomData<T>,
}

impl StringBuffers {
    /// See [`AppendBuffer::new`] for `lane`.
    pub(super) fn new(lane: usize) -> Self {
        Self {
            offsets: AppendBuffer::new(lane),
            data: AppendBuffer::new(lane + 32),
            length_bits: 0,
            utf8_strings: 0,
        }
    }

    /// Empties the buffers, and keeps their memory.
    pub(super) fn reset(&mut self) {
        self.utf8_strings = 0;
        self.offsets.clear();
        self.data.clear();
        self.offsets.push(0i32);
    }

    /// Decodes a length and that many bytes (Avro specification, "Primitive Types").
    #[inline(always)]
    pub(super) fn push(&mut self, varints: impl VarintOps, input: &mut &[u8]) -> Result<()> {
        let end = match input.first_chunk::<{ WINDOW + 1 }>() {
            // The length is one byte, and not negative.
            Some([head, window @ ..]) if head & 0x81 == 0 => {
                let len = usize::from(head >> 1 & 63);
                *input = &input[1 + len..];
                self.length_bits |= len;
                match (
                    self.length_bits,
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
        self.offsets.push(end as i32);
        Ok(())
    }

    /// Appends an empty string, and returns its row.
    #[inline(always)]
    pub(super) fn push_empty(&mut self) -> usize {
        let row = self.offsets.len() / size_of::<i32>() - 1;
        self.offsets.push(self.data.len() as i32);
        row
    }

    /// Grows each buffer by what `more_bytes` returns for its length.
    pub(super) fn reserve(&mut self, more_bytes: impl Fn(usize) -> usize) {
        for buffer in [&mut self.offsets, &mut self.data] {
            buffer.reserve(more_bytes(buffer.len()));
        }
    }

    /// Checks that no offset has wrapped, and that text is UTF-8. Each string is scanned only once,
    /// however often this is called.
    #[inline]
    pub(super) fn check<T: ByteArrayType<Offset = i32>>(&mut self) -> Result<Checked<'_, T>> {
        if i32::try_from(self.data.len()).is_err() {
            return Err(too_large());
        }
        if matches!(const { &T::DATA_TYPE }, DataType::Utf8) {
            self.check_utf8()?;
        }
        Ok(Checked {
            buffers: self,
            array_type: PhantomData,
        })
    }

    #[inline]
    fn check_utf8(&mut self) -> Result<()> {
        let offsets = &bytemuck::cast_slice::<u8, i32>(self.offsets.bytes())[self.utf8_strings..];
        let data = self.data.bytes();
        let added = &data[offsets[0] as usize..];
        let is_utf8 = added.is_ascii()
            || (simdutf8::basic::from_utf8(added).is_ok()
                && offsets.iter().all(|at| is_boundary(data, *at as usize)));
        if !is_utf8 {
            return Err(corrupt("a string is not valid UTF-8"));
        }
        self.utf8_strings += offsets.len() - 1;
        Ok(())
    }
}

#[allow(unsafe_code)]
impl<T: ByteArrayType<Offset = i32>> Checked<'_, T> {
    /// The bytes in use.
    pub(super) fn bytes(&self) -> usize {
        self.buffers.offsets.len() + self.buffers.data.len()
    }

    /// Moves out the offsets and the data. Panics unless there are offsets, and `nulls` has a bit
    /// for each string.
    fn take(self, nulls: Option<&NullBuffer>) -> (ScalarBuffer<i32>, Buffer) {
        self.buffers.utf8_strings = 0;
        let offsets = ScalarBuffer::from(self.buffers.offsets.take());
        let data = self.buffers.data.take();
        assert!(!offsets.is_empty());
        assert!(nulls.is_none_or(|nulls| nulls.len() == offsets.len() - 1));
        (offsets, data)
    }

    pub(super) fn strings(self, nulls: Option<NullBuffer>) -> ArrayRef {
        let (offsets, data) = self.take(nulls.as_ref());
        // SAFETY: `check` found that the offsets have not wrapped, so they ascend inside `data`, and
        // that they delimit UTF-8 if `T` is text. `take` checked the lengths.
        Arc::new(unsafe {
            GenericByteArray::<T>::new_unchecked(OffsetBuffer::new_unchecked(offsets), data, nulls)
        })
    }

    /// Builds views into the data (Arrow Columnar Format, "Variable-size Binary View Layout").
    pub(super) fn views<V: ByteViewType<Native = T::Native>>(
        self,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        let (offsets, data) = self.take(nulls.as_ref());
        let mut max_len = 0;
        let views = offsets.windows(2).map(|ends| {
            let start = ends[0] as usize;
            let len = (ends[1] - ends[0]) as usize;
            max_len = len.max(max_len);
            let Some(window) = data[start..].first_chunk() else {
                return make_view(&data[start..start + len], 0, start as u32);
            };
            let head = u128::from_le_bytes(*window);
            let inline = head & ((1 << (8 * len.min(12))) - 1);
            let pointer = u128::from(head as u32) | (start as u128) << 64;
            (if len <= 12 { inline } else { pointer }) << 32 | len as u128
        });
        let views: ScalarBuffer<u128> = views.collect::<Vec<_>>().into();
        let buffers: Vec<_> = (max_len > 12).then_some(data).into_iter().collect();
        // SAFETY: each view holds, or points into buffer 0 at, one of the checked strings. `V` is
        // text only if `T` is, since they have the same native type. `take` checked the lengths.
        Arc::new(unsafe { GenericByteViewArray::<V>::new_unchecked(views, buffers.into(), nulls) })
    }
}

#[cold]
pub(super) fn too_large() -> Error {
    error!(
        Limit,
        "a record has more bytes or items in this column than Arrow's 32-bit offsets can count"
    )
}

#[cfg(test)]
mod tests {
    use arrow_array::types::{BinaryType, StringViewType, Utf8Type};
    use arrow_array::{Array, StringArray, StringViewArray};

    use super::*;
    use crate::format::avro::binary::put_bytes;
    use crate::kernel::varint::Portable;

    fn filled(strings: &[&[u8]]) -> StringBuffers {
        let mut encoded = Vec::new();
        strings
            .iter()
            .for_each(|string| put_bytes(string, &mut encoded));
        let mut buffers = StringBuffers::new(0);
        buffers.reset();
        let mut input = &encoded[..];
        while !input.is_empty() {
            buffers.push(Portable, &mut input).unwrap();
        }
        buffers
    }

    #[test]
    fn strings_of_each_length_give_the_arrays_that_arrow_builds() {
        let strings: Vec<_> = (0..80)
            .map(|len| "é".repeat(len / 2) + &"x".repeat(len % 2))
            .collect();
        let bytes: Vec<_> = strings.iter().map(String::as_bytes).collect();
        let array = filled(&bytes).check::<Utf8Type>().unwrap().strings(None);
        assert_eq!(
            array.to_data(),
            StringArray::from(strings.clone()).to_data()
        );
        let views = filled(&bytes)
            .check::<Utf8Type>()
            .unwrap()
            .views::<StringViewType>(None);
        views.to_data().validate_full().unwrap();
        assert_eq!(views.to_data(), StringViewArray::from(strings).to_data());
    }

    #[test]
    fn a_character_split_between_two_strings_passes_only_as_binary() {
        let mut buffers = filled(&[b"\xc3", b"\xa9"]);
        assert!(buffers.check::<BinaryType>().is_ok());
        assert!(buffers.check::<Utf8Type>().is_err());
        assert!(
            buffers.check::<Utf8Type>().is_err(),
            "a failed check is not skipped next time"
        );
    }

    #[test]
    #[should_panic(expected = "nulls.len()")]
    fn a_bitmap_of_another_length_is_refused() {
        let mut buffers = filled(&[b"a"]);
        let checked = buffers.check::<Utf8Type>().unwrap();
        checked.strings(Some(NullBuffer::new_null(2)));
    }
}
