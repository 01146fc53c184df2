//! Takes a chunk's dictionary page into a [`ValueBuffer`].

use arrow_buffer::{Buffer, MutableBuffer};
use bytes::Bytes;

use super::append::{append_booleans, convert_plain};
use super::{DecodeScratch, KEY_SIZE, ValueBuffer};
use crate::array::keys::key_capacity;
use crate::error::{Error, Result, error};
use crate::format::parquet::encoding::convert::{ConversionKind, fixed_array};
use crate::format::parquet::encoding::plain::{PlainDecoder, too_few_values};
use crate::format::parquet::encoding::rle::decode::{RleDecoder, RleScratch};
use crate::format::parquet::metadata::enums::PageEncoding;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::read::array::dictionary::ChunkDictionary;
use crate::format::parquet::read::array::stored_dictionary::StoredDictionary;
use crate::format::parquet::read::column::leaf::LeafColumn;
use crate::format::parquet::read::column::page::Page;
use crate::format::parquet::read::column::pages::second_dictionary;
use crate::kernel::gather::{gather, greatest};

/// A dictionary is left as it is stored only if this bounds the bytes that a stride of keys can copy.
const MAX_COPIED_ENTRY: usize = 1 << 10;

impl ValueBuffer {
    /// Takes the dictionary page, in which about `lookups` keys will be looked up.
    pub(crate) fn set_dictionary(
        &mut self,
        page: Page,
        lookups: usize,
        leaf: &LeafColumn,
        scratch: &mut DecodeScratch,
    ) -> Result<()> {
        if self.dictionary.is_some() || self.stored_dictionary.is_some() {
            return Err(second_dictionary());
        }
        check_dictionary(&page)?;
        let (len, body) = (page.header.num_values, page.body);
        let physical = leaf.conversion.physical;
        if lookups < len / 2 && leaf.key_type.is_none() && physical != PhysicalType::Boolean {
            let stored = StoredDictionary::new(body.clone(), len, physical)?;
            if stored.max_len() <= MAX_COPIED_ENTRY {
                self.stored_dictionary = Some(stored);
                return Ok(());
            }
        }
        // The header's count is not trusted for an allocation.
        let capacity = (len + 1)
            .saturating_mul(leaf.conversion.width)
            .min(4 * body.len() + 64);
        let (table, page_bytes) = match &mut self.views {
            Some(views) => (views.set_dictionary(&body, len, capacity)?, body.len()),
            None => (
                fixed_table(body, page.owns_body, len, capacity, leaf, &mut scratch.rle)?,
                0,
            ),
        };
        let array = leaf.key_type.as_ref().map(|_| match &self.views {
            Some(views) => views
                .dictionary_entries(len)
                .into_array(&leaf.data_type, None),
            None => {
                let slots = table.slice_with_length(0, len * leaf.conversion.width);
                fixed_array(&leaf.data_type, slots, len, None)
            }
        });
        self.dictionary = Some(ChunkDictionary::new(
            table,
            len,
            page_bytes,
            array.transpose()?,
            leaf,
        ));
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
    pub(super) fn expand_keys(&mut self, leaf: &LeafColumn) {
        if !std::mem::take(&mut self.are_keys) {
            return;
        }
        let keys = self.slots.take_front(self.count * KEY_SIZE);
        self.width = leaf.conversion.width;
        match (&mut self.views, &self.dictionary) {
            (Some(views), dictionary) => {
                let len = dictionary.as_ref().map_or(0, |it| it.len as u32);
                let keys = keys.typed_data::<u32>().iter().map(|key| len.min(*key));
                views.reserve(self.expected);
                views.append_keys(&Vec::from_iter(keys));
            }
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
}

pub(crate) fn check_dictionary(page: &Page) -> Result<()> {
    let encoding = page.header.encoding;
    if !matches!(
        encoding,
        PageEncoding::PLAIN | PageEncoding::PLAIN_DICTIONARY
    ) {
        return Err(error!(
            Unsupported,
            "a dictionary page has the encoding {encoding}"
        ));
    } else if page.header.num_values > page.body.len().saturating_mul(8).max(1) {
        return Err(too_few_values());
    }
    Ok(())
}

pub(crate) fn no_dictionary() -> Error {
    error!(Corrupt, "a page has keys but no dictionary")
}

/// Fails unless all `keys` are in a dictionary of `len` values.
#[inline]
pub(crate) fn check_keys(keys: &[u32], len: usize) -> Result<()> {
    match greatest(keys) {
        key if key as usize >= len => Err(error!(
            Corrupt,
            "the key {key} is outside its dictionary of {len} values"
        )),
        _ => Ok(()),
    }
}

/// Decodes a dictionary page of `len` values that need no views, and adds a slot of zeros.
fn fixed_table(
    page: Bytes,
    owns_page: bool,
    len: usize,
    capacity: usize,
    leaf: &LeafColumn,
    scratch: &mut RleScratch,
) -> Result<Buffer> {
    let conversion = &leaf.conversion;
    // An Arrow dictionary needs aligned values. Any other table can stay where it was decompressed.
    if conversion.kind == ConversionKind::None
        && leaf.key_type.is_none()
        && owns_page
        && !matches!(
            conversion.physical,
            PhysicalType::Boolean | PhysicalType::ByteArray
        )
        && len.checked_mul(conversion.width) == Some(page.len())
    {
        let mut table = Vec::from(page);
        table.reserve_exact(conversion.width);
        table.resize(table.len() + conversion.width, 0);
        return Ok(Buffer::from_vec(table));
    }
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
