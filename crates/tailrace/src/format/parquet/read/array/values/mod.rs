//! Decodes one column's values into slots of one width: Arrow's own values, views of byte arrays,
//! or dictionary keys.

mod append;
mod dictionary_page;
mod nulls;

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, new_null_array};
use arrow_buffer::{MutableBuffer, NullBuffer};
use arrow_schema::DataType;

pub(crate) use append::{Picks, Stretch};
pub(crate) use dictionary_page::{check_dictionary, check_keys, no_dictionary};

use super::dictionary::{ChunkDictionary, SlotTable, with_chunk_dictionary, with_new_dictionary};
use super::queue::SlotQueue;
use super::stored_dictionary::StoredDictionary;
use super::views::{CheckedViews, ViewQueue, has_offsets};
use crate::array::keys::key_capacity;
use crate::codec::workers::Workers;
use crate::error::Result;
use crate::format::parquet::encoding::convert::{ConversionKind, VIEW_SIZE, fixed_array};
use crate::format::parquet::encoding::rle::decode::RleScratch;
use crate::format::parquet::read::column::leaf::LeafColumn;
use crate::kernel::bitmap::Bitmap;
use crate::kernel::byte_arrays::view_len;

const KEY_SIZE: usize = size_of::<u32>();

/// Buffers that the pages of one batch reuse.
#[derive(Default)]
pub(crate) struct DecodeScratch {
    pub(crate) rle: RleScratch,
    bytes: MutableBuffer,
    positions: Vec<u32>,
}

/// The values of a column that wait for their batch. Nulls have slots too.
pub(crate) struct ValueBuffer {
    count: usize,
    /// The bytes of a slot.
    width: usize,
    /// Whether the slots are keys. They are for as long as the chunk's dictionary can be Arrow's, or
    /// has all the values of an array with offsets.
    are_keys: bool,
    /// Whether keys only stand in for strings or binaries, which are copied when they are taken.
    copies_entries: bool,
    /// How many slots it expects to hold.
    expected: usize,
    defers_copies: bool,
    /// The slots, unless they are views.
    slots: SlotQueue,
    /// Set for strings and binaries, and holds their slots unless those are keys.
    views: Option<ViewQueue>,
    /// Set for booleans, and holds their slots.
    booleans: Option<Bitmap>,
    /// Whether all slots are null, and have not been written.
    is_blank: bool,
    /// The slots of a dictionary are always written.
    may_be_blank: bool,
    /// The last array of only nulls, which later batches of its length share.
    null_array: Option<ArrayRef>,
    dictionary: Option<ChunkDictionary>,
    /// Takes the place of `dictionary` if few of its values are needed.
    stored_dictionary: Option<StoredDictionary>,
    /// The bytes of data pages that the views point into.
    page_bytes: usize,
    /// An upper bound on the bytes of the dictionary entries that the views repeat.
    entry_bytes: usize,
}

impl ValueBuffer {
    pub(crate) fn new(leaf: &LeafColumn) -> Self {
        let copies_entries = leaf.key_type.is_none()
            && leaf.conversion.makes_views()
            && has_offsets(&leaf.data_type);
        let are_keys = leaf.key_type.is_some() || copies_entries;
        Self {
            count: 0,
            width: if are_keys {
                KEY_SIZE
            } else {
                leaf.conversion.width
            },
            are_keys,
            copies_entries,
            expected: 0,
            defers_copies: false,
            slots: SlotQueue::default(),
            views: match leaf.conversion.kind {
                ConversionKind::View { text } => Some(ViewQueue::new(text)),
                _ => None,
            },
            booleans: (leaf.data_type == DataType::Boolean && leaf.key_type.is_none())
                .then(Bitmap::default),
            is_blank: false,
            may_be_blank: leaf.key_type.is_none(),
            null_array: None,
            dictionary: None,
            stored_dictionary: None,
            page_bytes: 0,
            entry_bytes: 0,
        }
    }

    /// The bytes that a slot counts for, which do not change when keys give way to views.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        if self.copies_entries {
            VIEW_SIZE
        } else {
            self.width
        }
    }

    /// The key in the slot of a null. One past the dictionary gives an empty value.
    fn null_key(&self) -> u32 {
        if self.copies_entries { u32::MAX } else { 0 }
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
        self.expected = slots;
        match self.as_views_mut() {
            Some(views) => views.reserve(slots),
            None => self.slots.reserve(slots * self.width),
        }
    }

    /// The bytes of the slots, and of the data pages that they keep alive.
    #[inline]
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.count * self.width() + self.page_bytes
    }

    /// The memory that it holds.
    pub(crate) fn held(&self) -> usize {
        self.buffered_bytes()
            + self.dictionary.as_ref().map_or(0, ChunkDictionary::size)
            + self
                .stored_dictionary
                .as_ref()
                .map_or(0, StoredDictionary::size)
    }

    /// An upper bound on the bytes that all slots take as an array, which needs no pass over them.
    pub(crate) fn max_bytes(&self) -> usize {
        self.buffered_bytes().saturating_add(self.entry_bytes)
    }

    /// The bytes that the first `count` slots take as an array.
    pub(crate) fn bytes(&self, count: usize) -> usize {
        if self.is_blank {
            return count * self.width();
        }
        count * self.width() + self.bytes_behind_views(count)
    }

    fn bytes_behind_views(&self, count: usize) -> usize {
        if let Some(dictionary) =
            (self.dictionary.as_ref()).filter(|_| self.are_keys && self.copies_entries)
        {
            let entries = dictionary.table.as_chunks().0;
            let keys = self.slots.bytes().as_chunks().0[..count].iter();
            let entries = keys.filter_map(|key| entries.get(u32::from_ne_bytes(*key) as usize));
            return entries.map(view_len).sum();
        }
        self.as_views().map_or(0, |views| {
            views.views().as_chunks().0[..count]
                .iter()
                .map(view_len)
                .sum()
        })
    }

    /// Leaves the copying of plain values to [`copy_deferred`](Self::copy_deferred), where several threads can share it.
    pub(crate) fn defer_copies(&mut self) {
        self.defers_copies = true;
    }

    pub(crate) fn copy_deferred(&mut self, workers: &dyn Workers) {
        self.slots.copy_deferred(workers);
    }

    /// Ends a run of appends. Call it before the slots are looked at.
    pub(crate) fn seal(&mut self) {
        self.views.iter_mut().for_each(ViewQueue::seal);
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
        if self.is_blank && nulls.as_ref().is_some_and(|it| it.null_count() == count) {
            self.count -= count;
            self.null_array.take_if(|array| array.len() != count);
            let new = || new_null_array(&leaf.data_type, count);
            return Ok(self.null_array.get_or_insert_with(new).clone());
        }
        self.write_blank_slots();
        self.count -= count;
        if let Some(booleans) = &mut self.booleans {
            let values = booleans.take_front(count).into();
            return Ok(Arc::new(BooleanArray::new(values, nulls)));
        }
        let (slots, buffers) = match self.take_views(count) {
            Some(views) if leaf.key_type.is_none() => {
                return views.into_array(&leaf.data_type, nulls);
            }
            Some(views) => views.into_parts(),
            None => (self.slots.take_front(count * self.width), Vec::new()),
        };
        let dictionary = self.dictionary.as_ref();
        if let Some(views) = self.views.as_ref().filter(|_| self.copies_entries) {
            self.entry_bytes = self.bytes_behind_views(self.count);
            let entries = views.dictionary_entries(dictionary.map_or(0, |it| it.len) + 1);
            return entries.with_offsets(Some(slots.typed_data()), &leaf.data_type, nulls);
        }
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
