//! Buffers strings and binaries as Arrow views of the pages that hold them.
//!
//! Values are checked once, as they are parsed, and arrays are built without a second check. That
//! rests on the invariant of [`ViewQueue`], whose fields only this file can reach.

use std::sync::Arc;

use arrow_array::types::{BinaryType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{ArrayRef, BinaryViewArray, GenericByteArray, StringViewArray};
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use bytes::Bytes;

use super::queue::SlotQueue;
use crate::error::{Error, Result, error};
use crate::format::parquet::encoding::convert::{VIEW_SIZE, fixed_array};
use crate::format::parquet::encoding::plain::{PlainDecoder, too_few_values};
use crate::format::parquet::metadata::types::PhysicalType;
use crate::kernel::bitmap::Bitmap;
use crate::kernel::byte_arrays::{Flaw, parse_views};
use crate::kernel::flatten::{flatten, flatten_keys};
use crate::kernel::gather::gather;
use crate::kernel::spread::spread;

/// The longest value that lies inside its view.
const MAX_INLINE: u32 = 12;
/// Copied values go to a new buffer once one has this many bytes.
const COPIES_BYTES: usize = 1 << 20;

/// The views that wait for their batch, and the pages that they point into.
///
/// # Invariant
///
/// Each view in `views` and `dictionary` is all zeros, or one that `parse_views` made of the buffer
/// that it names in `buffers`. If `is_text`, it was parsed as text. While `copies` is set, it
/// stands for the last of `buffers`, and only grows.
///
/// The views into one data page lie before its entry in `ends`, and not before the previous entry.
/// So `ends` alone tells which pages the front of the queue needs, and which the rest does.
pub(super) struct ViewQueue {
    is_text: bool,
    views: SlotQueue,
    /// A view of each dictionary entry, and then one of zeros.
    dictionary: Option<Buffer>,
    /// Buffer 0 is the dictionary page. The others are data pages, in order.
    buffers: Vec<Buffer>,
    /// For each data page, the number of views up to the last that may point into it.
    ends: Vec<usize>,
    /// Values from pages of which little is wanted, gathered as one more data page.
    copies: Option<Vec<u8>>,
}

/// Views taken from a [`ViewQueue`], with the same invariant.
pub(super) struct CheckedViews {
    is_text: bool,
    views: Buffer,
    buffers: Vec<Buffer>,
}

impl ViewQueue {
    pub(super) fn new(is_text: bool) -> Self {
        Self {
            is_text,
            views: SlotQueue::default(),
            dictionary: None,
            buffers: vec![Buffer::default()],
            ends: Vec::new(),
            copies: None,
        }
    }

    #[inline]
    pub(super) fn views(&self) -> &[u8] {
        self.views.bytes()
    }

    fn len(&self) -> usize {
        self.views().len() / VIEW_SIZE
    }

    pub(super) fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    pub(super) fn data_page_bytes(&self) -> usize {
        self.buffers[1..].iter().map(Buffer::len).sum()
    }

    pub(super) fn reserve(&mut self, count: usize) {
        self.views.reserve(count * VIEW_SIZE);
    }

    /// Parses the chunk's one dictionary page. Gives a view of each of its `count` entries, and
    /// then one of zeros.
    pub(super) fn set_dictionary(
        &mut self,
        page: &Bytes,
        count: usize,
        capacity: usize,
    ) -> Result<Buffer> {
        assert!(
            self.dictionary.is_none(),
            "views may point into the first dictionary"
        );
        let mut table = MutableBuffer::new(capacity);
        parse_views(page, 0, count, 0, self.is_text, &mut table).map_err(flaw_error)?;
        table.extend_zeros(VIEW_SIZE);
        self.buffers[0] = page.clone().into();
        Ok(self.dictionary.insert(table.into()).clone())
    }

    /// The first `count` entries of the dictionary, which may include the view of zeros after them.
    pub(super) fn dictionary_entries(&self, count: usize) -> CheckedViews {
        let zeros = || MutableBuffer::from_len_zeroed(VIEW_SIZE).into();
        let table = self.dictionary.clone().unwrap_or_else(zeros);
        CheckedViews {
            is_text: self.is_text,
            views: table.slice_with_length(0, count * VIEW_SIZE),
            buffers: self.buffers[..1].to_vec(),
        }
    }

    pub(super) fn append_nulls(&mut self, count: usize) {
        self.views.for_append().extend_zeros(count * VIEW_SIZE);
    }

    /// Appends the dictionary's entries at `keys`. The key after its last entry gives zeros.
    pub(super) fn append_keys(&mut self, keys: &[u32]) {
        match &self.dictionary {
            Some(table) => gather(table, VIEW_SIZE, keys, self.views.for_append()),
            None => self.append_nulls(keys.len()),
        }
    }

    /// Appends the next `count` values of `plain`, spread over the set bits of `valid` if that is
    /// given. Gives how many more bytes of the page the views keep alive.
    pub(super) fn append_plain(
        &mut self,
        plain: &mut PlainDecoder,
        count: usize,
        valid: Option<&Bitmap>,
        scratch: &mut MutableBuffer,
    ) -> Result<usize> {
        self.add_page(&plain.data);
        let end = self.parse(&plain.data, plain.at, count, valid, scratch)?;
        plain.at = end;
        Ok(plain.passed())
    }

    /// The same, but the views point at a copy of the values.
    pub(super) fn append_copies(
        &mut self,
        plain: &mut PlainDecoder,
        count: usize,
        valid: Option<&Bitmap>,
        scratch: &mut MutableBuffer,
    ) -> Result<usize> {
        let start = plain.at;
        plain.skip(count, PhysicalType::ByteArray)?;
        let values = &plain.data[start..plain.at];
        if (self.copies.as_ref()).is_some_and(|copies| copies.len() + values.len() > COPIES_BYTES) {
            self.seal();
        }
        let mut copies = self.copies.take().unwrap_or_else(|| {
            self.buffers.push(Buffer::default());
            self.ends.push(self.len());
            Vec::new()
        });
        copies.extend_from_slice(values);
        let parsed = self.parse(&copies, copies.len() - values.len(), count, valid, scratch);
        self.copies = Some(copies);
        parsed.map(|_| values.len())
    }

    /// Like [`append_plain`](Self::append_plain), for the values that `mask` marks among the next.
    pub(super) fn append_masked(
        &mut self,
        plain: &mut PlainDecoder,
        mask: &Bitmap,
        valid: Option<&Bitmap>,
        scratch: &mut MutableBuffer,
        positions: &mut Vec<u32>,
    ) -> Result<usize> {
        self.add_page(&plain.data);
        let buffer = self.last_buffer();
        scratch.clear();
        let end = parse_views(
            &plain.data,
            plain.at,
            mask.len(),
            buffer,
            self.is_text,
            scratch,
        )
        .map_err(flaw_error)?;
        mask.positions(positions);
        let out = self.views.for_append();
        match valid {
            None => gather(scratch, VIEW_SIZE, positions, out),
            Some(valid) => {
                let mut selected = MutableBuffer::new(0);
                gather(scratch, VIEW_SIZE, positions, &mut selected);
                spread(&selected, VIEW_SIZE, valid, 0, out);
            }
        }
        self.ends[buffer as usize - 1] = self.len();
        plain.at = end;
        Ok(plain.passed())
    }

    /// Appends `count` values from `start` on in `data`, which is the last data page. Gives their end.
    fn parse(
        &mut self,
        data: &[u8],
        start: usize,
        count: usize,
        valid: Option<&Bitmap>,
        scratch: &mut MutableBuffer,
    ) -> Result<usize> {
        let buffer = self.last_buffer();
        let out = self.views.for_append();
        // On an error, `parse_views` appends nothing.
        let parse =
            |out| parse_views(data, start, count, buffer, self.is_text, out).map_err(flaw_error);
        let end = match valid {
            None => parse(out)?,
            Some(valid) => {
                scratch.clear();
                let end = parse(scratch)?;
                spread(scratch, VIEW_SIZE, valid, 0, out);
                end
            }
        };
        self.ends[buffer as usize - 1] = self.len();
        Ok(end)
    }

    fn last_buffer(&self) -> u32 {
        u32::try_from(self.ends.len()).expect("a batch has fewer than 2^32 pages")
    }

    /// Puts any copied values in their place among the buffers.
    pub(super) fn seal(&mut self) {
        if let Some((mut copies, last)) = self.copies.take().zip(self.buffers.last_mut()) {
            copies.shrink_to_fit();
            *last = Buffer::from_vec(copies);
        }
    }

    /// Makes `page` the last of `buffers`, unless it is already.
    fn add_page(&mut self, page: &Bytes) {
        self.seal();
        let is_latest = self.buffers[1..]
            .last()
            .is_some_and(|last| std::ptr::eq(last.as_slice(), &page[..]));
        if !is_latest {
            self.buffers.push(page.clone().into());
            self.ends.push(self.len());
        }
    }

    /// Takes the first `count` views, and drops the pages that only they point into.
    pub(super) fn take_front(&mut self, count: usize) -> CheckedViews {
        assert!(count <= self.len());
        self.seal();
        let views = self.views.take_front(count * VIEW_SIZE);
        let spent = self.ends.partition_point(|end| *end <= count);
        // The taken views may point into the dictionary, the spent pages and the page after those.
        let buffers = self.buffers[..self.buffers.len().min(spent + 2)].to_vec();
        self.buffers.drain(1..=spent);
        self.ends.drain(..spent);
        self.ends.iter_mut().for_each(|end| *end -= count);
        // The other pages have moved forward in `buffers`, so the remaining views follow them.
        if spent > 0 && !self.views().is_empty() {
            let words = self.views.for_append().typed_data_mut::<u32>();
            for [len, _, buffer, _] in words.as_chunks_mut().0 {
                if *len > MAX_INLINE && *buffer > 0 {
                    *buffer -= spent as u32;
                }
            }
        }
        CheckedViews {
            is_text: self.is_text,
            views,
            buffers,
        }
    }
}

pub(super) fn has_offsets(data_type: &DataType) -> bool {
    use DataType::{Binary, LargeBinary, LargeUtf8, Utf8};
    matches!(data_type, Utf8 | LargeUtf8 | Binary | LargeBinary)
}

#[cold]
fn flaw_error(flaw: Flaw) -> Error {
    match flaw {
        Flaw::PastTheEnd => too_few_values(),
        Flaw::NotUtf8 => error!(
            Corrupt,
            "a string is not valid UTF-8; a cast to binary reads it as bytes, and the option parquet.text-as-binary=true reads all text so"
        ),
    }
}

impl CheckedViews {
    /// The views, and the buffers that they point into.
    pub(super) fn into_parts(self) -> (Buffer, Vec<Buffer>) {
        (self.views, self.buffers)
    }

    #[allow(unsafe_code)]
    pub(super) fn into_array(
        self,
        data_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let len = self.views.len() / VIEW_SIZE;
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == len));
        let array: ArrayRef = match data_type {
            _ if has_offsets(data_type) => self.with_offsets(None, data_type, nulls)?,
            DataType::Utf8View => {
                assert!(self.is_text);
                // SAFETY: by the invariant each view is in bounds and UTF-8, and `nulls` is as long.
                Arc::new(unsafe {
                    StringViewArray::new_unchecked(self.views.into(), self.buffers.into(), nulls)
                })
            }
            // SAFETY: by the invariant each view is in bounds, and `nulls` is as long.
            DataType::BinaryView => Arc::new(unsafe {
                BinaryViewArray::new_unchecked(self.views.into(), self.buffers.into(), nulls)
            }),
            _ => return fixed_array(data_type, self.views, len, nulls),
        };
        debug_assert!(array.to_data().validate_full().is_ok());
        Ok(array)
    }

    /// Copies all values, or those at `keys`, into an array that [has offsets](has_offsets). A key past
    /// the last value points at that one.
    pub(super) fn with_offsets(
        &self,
        keys: Option<&[u32]>,
        data_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        match data_type {
            DataType::Utf8 => self.copy::<Utf8Type>(keys, nulls),
            DataType::LargeUtf8 => self.copy::<LargeUtf8Type>(keys, nulls),
            DataType::Binary => self.copy::<BinaryType>(keys, nulls),
            _ => self.copy::<LargeBinaryType>(keys, nulls),
        }
    }

    #[allow(unsafe_code)]
    fn copy<T: ByteArrayType>(
        &self,
        keys: Option<&[u32]>,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let views = self.views.as_chunks().0;
        let len = keys.map_or(views.len(), <[u32]>::len);
        assert!(self.is_text || !T::DATA_TYPE.is_string());
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == len));
        let flat = match keys {
            Some(keys) => flatten_keys::<T::Offset>(views, &self.buffers, keys),
            None => flatten(views, &self.buffers),
        };
        let (offsets, data) = flat.ok_or_else(|| {
            error!(
                Value,
                "one row has over 2 GiB of strings or binaries; read it with the option views"
            )
        })?;
        // SAFETY: `flatten` gives rising offsets that end at the end of the data. By the invariant
        // the values between them are UTF-8 if `T` needs that, and `nulls` is as long.
        Ok(Arc::new(unsafe {
            GenericByteArray::<T>::new_unchecked(
                OffsetBuffer::new_unchecked(offsets.into()),
                Buffer::from_vec(data),
                nulls,
            )
        }))
    }
}

#[cfg(test)]
mod tests;
