//! Decodes one column's values into slots of one width: Arrow's own values, views of byte arrays,
//! or dictionary keys.

use arrow_array::ArrayRef;
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer};
use bytes::Bytes;

use super::dictionary::{ChunkDictionary, SlotTable, with_chunk_dictionary, with_new_dictionary};
use super::queue::SlotQueue;
use super::views::{CheckedViews, ViewQueue};
use crate::array::keys::key_capacity;
use crate::error::{Result, error};
use crate::format::parquet::encoding::convert::{Conversion, ConversionKind, fixed_array};
use crate::format::parquet::encoding::decoder::ValueDecoder;
use crate::format::parquet::encoding::plain::{PlainDecoder, too_few_values};
use crate::format::parquet::encoding::rle::decode::{RleDecoder, RleScratch};
use crate::format::parquet::metadata::enums::PageEncoding;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::read::column::leaf::LeafColumn;
use crate::format::parquet::read::column::pages::Page;
use crate::kernel::bitmap::Bitmap;
use crate::kernel::byte_arrays::view_len;
use crate::kernel::gather::{gather, greatest};
use crate::kernel::spread::spread;

const KEY_SIZE: usize = size_of::<u32>();

/// Buffers that the pages of one batch reuse.
#[derive(Default)]
pub(crate) struct DecodeScratch {
    pub(crate) rle: RleScratch,
    bytes: MutableBuffer,
}

/// The values of a column that wait for their batch. Nulls have slots too.
pub(crate) struct ValueBuffer {
    count: usize,
    /// The bytes of a slot.
    width: usize,
    /// Whether the slots are keys. They are for as long as the chunk's dictionary can be Arrow's.
    are_keys: bool,
    /// The slots, unless they are views.
    slots: SlotQueue,
    /// Set for strings and binaries, and holds their slots unless those are keys.
    views: Option<ViewQueue>,
    dictionary: Option<ChunkDictionary>,
    /// The bytes of data pages that the views point into.
    page_bytes: usize,
    /// An upper bound on the bytes of the dictionary entries that the views repeat.
    entry_bytes: usize,
}

impl ValueBuffer {
    pub(crate) fn new(leaf: &LeafColumn) -> Self {
        let are_keys = leaf.key_type.is_some();
        Self {
            count: 0,
            width: if are_keys {
                KEY_SIZE
            } else {
                leaf.conversion.width
            },
            are_keys,
            slots: SlotQueue::default(),
            views: match leaf.conversion.kind {
                ConversionKind::View { text } => Some(ViewQueue::new(text)),
                _ => None,
            },
            dictionary: None,
            page_bytes: 0,
            entry_bytes: 0,
        }
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The queue of views, if the slots are views.
    fn as_views(&self) -> Option<&ViewQueue> {
        self.views.as_ref().filter(|_| !self.are_keys)
    }

    fn as_views_mut(&mut self) -> Option<&mut ViewQueue> {
        self.views.as_mut().filter(|_| !self.are_keys)
    }

    #[inline]
    fn slot_bytes(&self) -> &[u8] {
        self.as_views().map_or(self.slots.bytes(), ViewQueue::views)
    }

    pub(crate) fn reserve(&mut self, slots: usize) {
        match self.as_views_mut() {
            Some(views) => views.reserve(slots),
            None => self.slots.reserve(slots * self.width),
        }
    }

    /// The bytes of the slots, and of the data pages that they keep alive.
    #[inline]
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.slot_bytes().len() + self.page_bytes
    }

    /// The memory that it holds.
    pub(crate) fn held(&self) -> usize {
        self.buffered_bytes() + self.dictionary.as_ref().map_or(0, ChunkDictionary::size)
    }

    /// An upper bound on the bytes that all slots take as an array, which needs no pass over them.
    pub(crate) fn max_bytes(&self) -> usize {
        self.buffered_bytes().saturating_add(self.entry_bytes)
    }

    /// The bytes that the first `count` slots take as an array.
    pub(crate) fn bytes(&self, count: usize) -> usize {
        count * self.width + self.bytes_behind_views(count)
    }

    fn bytes_behind_views(&self, count: usize) -> usize {
        self.as_views().map_or(0, |views| {
            views.views().as_chunks().0[..count]
                .iter()
                .map(view_len)
                .sum()
        })
    }

    pub(crate) fn set_dictionary(
        &mut self,
        page: Page,
        leaf: &LeafColumn,
        scratch: &mut DecodeScratch,
    ) -> Result<()> {
        let Page { header, body, .. } = page;
        let len = header.num_values;
        // A chunk has at most one (README.md, "Column chunks").
        if self.dictionary.is_some() {
            return Err(error!(
                Corrupt,
                "a column chunk has a second dictionary page"
            ));
        } else if !matches!(
            header.encoding,
            PageEncoding::PLAIN | PageEncoding::PLAIN_DICTIONARY
        ) {
            return Err(error!(
                Unsupported,
                "a dictionary page has the encoding {}", header.encoding
            ));
        } else if len > body.len().saturating_mul(8).max(1) {
            return Err(too_few_values());
        }
        // The header's count is not trusted for an allocation.
        let capacity = (len + 1)
            .saturating_mul(leaf.conversion.width)
            .min(4 * body.len() + 64);
        let (table, page) = match &mut self.views {
            Some(views) => (views.set_dictionary(&body, len, capacity)?, body.into()),
            None => (
                fixed_table(body, len, capacity, &leaf.conversion, &mut scratch.rle)?,
                Buffer::default(),
            ),
        };
        self.dictionary = Some(ChunkDictionary::new(table, len, page, leaf)?);
        if leaf
            .key_type
            .as_ref()
            .is_some_and(|key| len > key_capacity(key))
        {
            self.expand_keys(leaf);
        }
        Ok(())
    }

    /// Replaces any keys with their values, from which each batch will get its own dictionary.
    fn expand_keys(&mut self, leaf: &LeafColumn) {
        if !std::mem::take(&mut self.are_keys) {
            return;
        }
        let keys = self.slots.take_front(self.count * KEY_SIZE);
        self.width = leaf.conversion.width;
        match (&mut self.views, &self.dictionary) {
            (Some(views), _) => views.append_keys(keys.typed_data()),
            (None, Some(dictionary)) => gather(
                &dictionary.table,
                self.width,
                keys.typed_data(),
                self.slots.for_append(),
            ),
            (None, None) => self
                .slots
                .for_append()
                .extend_zeros(self.count * self.width),
        }
        if let Some(dictionary) = &self.dictionary {
            self.entry_bytes = dictionary.max_len.saturating_mul(self.count);
        }
    }

    pub(crate) fn append_nulls(&mut self, count: usize) {
        match self.as_views_mut() {
            Some(views) => views.append_nulls(count),
            None => self.slots.for_append().extend_zeros(count * self.width),
        }
        self.count += count;
    }

    /// Appends `present` values. If some slots are null, `valid` marks those that get a value.
    pub(crate) fn append(
        &mut self,
        decoder: &mut ValueDecoder,
        present: usize,
        valid: Option<&Bitmap>,
        leaf: &LeafColumn,
        scratch: &mut DecodeScratch,
    ) -> Result<()> {
        let DecodeScratch { rle, bytes } = scratch;
        bytes.clear();
        match decoder {
            ValueDecoder::Keys(runs) => self.append_keys(runs.read(present, rle)?, valid, bytes)?,
            ValueDecoder::Plain(plain) => self.append_plain(plain, present, valid, leaf, bytes)?,
            ValueDecoder::Transcoded(transcoder) => {
                let mut plain = transcoder.read_plain(present, leaf.conversion.physical)?;
                self.append_plain(&mut plain, present, valid, leaf, bytes)?;
            }
            ValueDecoder::Booleans(runs) => {
                self.expand_keys(leaf);
                let bits = runs.read(present, rle)?;
                let out = self.slots.for_append();
                match valid {
                    None => append_booleans(bits, out),
                    Some(valid) => {
                        append_booleans(bits, bytes);
                        spread(bytes, self.width, valid, 0, out);
                    }
                }
            }
        }
        self.count += valid.map_or(present, Bitmap::len);
        Ok(())
    }

    fn append_plain(
        &mut self,
        plain: &mut PlainDecoder,
        present: usize,
        valid: Option<&Bitmap>,
        leaf: &LeafColumn,
        scratch: &mut MutableBuffer,
    ) -> Result<()> {
        self.expand_keys(leaf);
        if let Some(views) = &mut self.views {
            self.page_bytes += views.append_plain(plain, present, valid, scratch)?;
            return Ok(());
        }
        let conversion = &leaf.conversion;
        let out = self.slots.for_append();
        match valid {
            None => convert_plain(plain, present, conversion, out)?,
            Some(valid) if conversion.kind == ConversionKind::None => {
                spread(plain.fixed(present, self.width)?, self.width, valid, 0, out);
            }
            Some(valid) => {
                convert_plain(plain, present, conversion, scratch)?;
                spread(scratch, self.width, valid, 0, out);
            }
        }
        Ok(())
    }

    fn append_keys(
        &mut self,
        keys: &[u32],
        valid: Option<&Bitmap>,
        scratch: &mut MutableBuffer,
    ) -> Result<()> {
        let dictionary = self
            .dictionary
            .as_ref()
            .ok_or_else(|| error!(Corrupt, "a page has keys but no dictionary"))?;
        let max_key = greatest(keys);
        let len = dictionary.len;
        if max_key as usize >= len {
            return Err(error!(
                Corrupt,
                "the key {max_key} is outside its dictionary of {len} values"
            ));
        }
        if self.are_keys {
            let out = self.slots.for_append();
            match valid {
                None => out.extend_from_slice(keys),
                Some(valid) => spread(bytemuck::cast_slice(keys), KEY_SIZE, valid, 0, out),
            }
            return Ok(());
        }
        self.entry_bytes = self
            .entry_bytes
            .saturating_add(dictionary.max_len.saturating_mul(keys.len()));
        let keys = match valid {
            None => keys,
            // Values as wide as keys are as cheap to spread, and looking up first skips the nulls.
            Some(valid) if self.width == KEY_SIZE => {
                gather(&dictionary.table, KEY_SIZE, keys, scratch);
                spread(scratch, KEY_SIZE, valid, 0, self.slots.for_append());
                return Ok(());
            }
            // Nulls get the key of the slot of zeros that follows the entries.
            Some(valid) => {
                spread(
                    bytemuck::cast_slice(keys),
                    KEY_SIZE,
                    valid,
                    len as u32,
                    scratch,
                );
                scratch.typed_data()
            }
        };
        match &mut self.views {
            Some(views) => views.append_keys(keys),
            None => gather(&dictionary.table, self.width, keys, self.slots.for_append()),
        }
        Ok(())
    }

    /// Whether the first `count` slots could hold more distinct values than there are keys.
    pub(crate) fn may_overflow_keys(&self, count: usize, leaf: &LeafColumn) -> bool {
        !self.are_keys
            && leaf
                .key_type
                .as_ref()
                .is_some_and(|key| count > key_capacity(key))
    }

    /// How many of the first `count` slots come before there are more distinct values than keys.
    pub(crate) fn slots_within_key_range(
        &self,
        count: usize,
        nulls: Option<&NullBuffer>,
        leaf: &LeafColumn,
    ) -> usize {
        let table = SlotTable {
            slots: self.slot_bytes(),
            buffers: self.views.as_ref().map_or(&[], ViewQueue::buffers),
            leaf,
        };
        table.slots_within_key_range(count, nulls)
    }

    /// Takes the first `count` slots as an array.
    pub(crate) fn take(
        &mut self,
        count: usize,
        nulls: Option<NullBuffer>,
        leaf: &LeafColumn,
    ) -> Result<ArrayRef> {
        self.count -= count;
        let (slots, buffers) = match self.take_views(count) {
            Some(views) if leaf.key_type.is_none() => {
                return views.into_array(&leaf.data_type, nulls);
            }
            Some(views) => views.into_parts(),
            None => (self.slots.take_front(count * self.width), Vec::new()),
        };
        let dictionary = self.dictionary.as_ref();
        match &leaf.key_type {
            None => fixed_array(&leaf.data_type, slots, count, nulls),
            Some(key) if self.are_keys => {
                with_chunk_dictionary(dictionary, key, slots.into(), nulls, leaf)
            }
            Some(key) => {
                let table = SlotTable {
                    slots: &slots,
                    buffers: &buffers,
                    leaf,
                };
                with_new_dictionary(dictionary, key, table, count, nulls)
            }
        }
    }

    /// Takes the first `count` slots if they are views, and measures the `self.count` that remain.
    fn take_views(&mut self, count: usize) -> Option<CheckedViews> {
        let views = self.as_views_mut()?;
        let taken = views.take_front(count);
        let data_page_bytes = views.data_page_bytes();
        let remaining = self.bytes_behind_views(self.count);
        self.page_bytes = remaining.min(data_page_bytes);
        self.entry_bytes = remaining - self.page_bytes;
        Some(taken)
    }
}

/// Decodes a dictionary page of `len` values that need no views, and adds a slot of zeros.
fn fixed_table(
    page: Bytes,
    len: usize,
    capacity: usize,
    conversion: &Conversion,
    scratch: &mut RleScratch,
) -> Result<Buffer> {
    let mut table = MutableBuffer::new(capacity);
    match conversion.physical {
        PhysicalType::Boolean => {
            append_booleans(RleDecoder::packed(page, 1).read(len, scratch)?, &mut table)
        }
        _ => convert_plain(&mut PlainDecoder::new(page), len, conversion, &mut table)?,
    }
    table.extend_zeros(conversion.width);
    Ok(table.into())
}

/// Appends a byte for each boolean.
fn append_booleans(bits: &[u32], out: &mut MutableBuffer) {
    let start = out.len();
    out.extend_zeros(bits.len());
    out[start..]
        .iter_mut()
        .zip(bits)
        .for_each(|(slot, bit)| *slot = u8::from(*bit != 0));
}

/// Appends the next `count` values, which need no views.
fn convert_plain(
    plain: &mut PlainDecoder,
    count: usize,
    conversion: &Conversion,
    out: &mut MutableBuffer,
) -> Result<()> {
    match conversion.physical {
        PhysicalType::ByteArray => {
            (0..count).try_for_each(|_| conversion.push(plain.byte_array()?, out))
        }
        _ => conversion.extend(plain.fixed(count, conversion.stored_width)?, out),
    }
}
