//! Appends the values of a page to a [`ValueBuffer`].

use arrow_buffer::{Buffer, MutableBuffer};
use bytes::Bytes;

use super::{DecodeScratch, KEY_SIZE, ValueBuffer};
use crate::array::keys::key_capacity;
use crate::error::{Error, Result, error};
use crate::format::parquet::encoding::convert::{Conversion, ConversionKind, fixed_array};
use crate::format::parquet::encoding::decoder::ValueDecoder;
use crate::format::parquet::encoding::plain::{PlainDecoder, too_few_values};
use crate::format::parquet::encoding::rle::decode::{RleDecoder, RleScratch};
use crate::format::parquet::metadata::enums::PageEncoding;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::read::array::dictionary::ChunkDictionary;
use crate::format::parquet::read::array::stored_dictionary::StoredDictionary;
use crate::format::parquet::read::column::leaf::LeafColumn;
use crate::format::parquet::read::column::page::Page;
use crate::format::parquet::read::column::pages::second_dictionary;
use crate::kernel::bitmap::Bitmap;
use crate::kernel::gather::{gather, greatest};
use crate::kernel::spread::spread;

/// A dictionary is left as it is stored only if this bounds the bytes that a stride of keys can copy.
const MAX_COPIED_ENTRY: usize = 1 << 10;

/// The next values of a page, and which of them to append.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    /// How many are appended.
    pub(crate) count: usize,
    pub(crate) picks: Picks<'a>,
    /// If some slots are null, it marks those that get a value.
    pub(crate) valid: Option<&'a Bitmap>,
    /// Whether so little of the page is wanted that views should not keep it alive.
    pub(crate) copies: bool,
}

/// Which of the values that are passed are appended.
#[derive(Clone, Copy)]
pub(crate) enum Picks<'a> {
    All,
    Mask(&'a Bitmap),
    /// Those at these rising places among so many.
    Places(&'a [u32], usize),
}

impl<'a> Picks<'a> {
    /// `mask` has `ones` set bits.
    pub(crate) fn of_mask(mask: &'a Bitmap, ones: usize) -> Self {
        if ones < mask.len() {
            Self::Mask(mask)
        } else {
            Self::All
        }
    }
}

impl Stretch<'_> {
    fn passed(self) -> usize {
        match self.picks {
            Picks::All => self.count,
            Picks::Mask(mask) => mask.len(),
            Picks::Places(_, passed) => passed,
        }
    }

    fn read<'s>(self, runs: &mut RleDecoder, scratch: &'s mut RleScratch) -> Result<&'s [u32]> {
        match self.picks {
            Picks::All => runs.read(self.count, scratch),
            Picks::Mask(mask) => runs.read_masked(mask, scratch),
            Picks::Places(places, passed) => runs.read_at(places, passed, scratch),
        }
    }
}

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
    fn expand_keys(&mut self, leaf: &LeafColumn) {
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

    pub(crate) fn append_nulls(&mut self, count: usize) {
        let filler = self.null_key() as u8;
        match self.as_views_mut() {
            Some(views) => views.append_nulls(count),
            None => {
                let slots = self.slots.for_append();
                slots.resize(slots.len() + count * self.width, filler);
            }
        }
        self.count += count;
    }

    pub(crate) fn append(
        &mut self,
        decoder: &mut ValueDecoder,
        stretch: Stretch<'_>,
        leaf: &LeafColumn,
        scratch: &mut DecodeScratch,
    ) -> Result<()> {
        let Stretch { count, valid, .. } = stretch;
        let DecodeScratch { rle, bytes, .. } = scratch;
        bytes.clear();
        self.write_blank_slots();
        if let (Some(booleans), ValueDecoder::Booleans(runs), Picks::All) =
            (&mut self.booleans, &mut *decoder, stretch.picks)
        {
            if let Some(valid) = valid {
                let mut present = Bitmap::default();
                runs.read_bits(count, &mut present)?;
                booleans.append(&present.deposit(valid));
            } else {
                runs.read_bits(count, booleans)?;
            }
            self.count = booleans.len();
            return Ok(());
        }
        match decoder {
            ValueDecoder::Keys(runs) => {
                let keys = stretch.read(runs, rle)?;
                match &self.stored_dictionary {
                    None => self.append_keys(keys, valid, bytes)?,
                    Some(dictionary) => {
                        check_keys(keys, dictionary.len)?;
                        let mut plain = dictionary.look_up(keys);
                        let all = Stretch {
                            picks: Picks::All,
                            copies: true,
                            ..stretch
                        };
                        self.append_plain(&mut plain, all, leaf, scratch)?;
                    }
                }
            }
            ValueDecoder::Plain(plain) => self.append_plain(plain, stretch, leaf, scratch)?,
            ValueDecoder::Transcoded(transcoder) => {
                let passed = stretch.passed();
                let mut plain = transcoder.read_plain(passed, leaf.conversion.physical)?;
                self.append_plain(&mut plain, stretch, leaf, scratch)?;
            }
            ValueDecoder::Booleans(runs) => {
                self.expand_keys(leaf);
                let bits = stretch.read(runs, rle)?;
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
        self.pack_booleans();
        self.count += valid.map_or(count, Bitmap::len);
        Ok(())
    }

    fn append_plain(
        &mut self,
        plain: &mut PlainDecoder,
        stretch: Stretch<'_>,
        leaf: &LeafColumn,
        scratch: &mut DecodeScratch,
    ) -> Result<()> {
        self.expand_keys(leaf);
        let Stretch {
            count: present,
            picks,
            valid,
            copies,
        } = stretch;
        let DecodeScratch {
            bytes: scratch,
            positions,
            ..
        } = scratch;
        let physical = leaf.conversion.physical;
        let (mut selected, mask) = match picks {
            Picks::All => (None, None),
            Picks::Mask(mask) if self.views.is_some() && !copies => (None, Some(mask)),
            Picks::Mask(mask) => (Some(plain.select(mask, physical, positions)?), None),
            Picks::Places(places, passed) => {
                (Some(plain.select_at(places, passed, physical)?), None)
            }
        };
        let plain = selected.as_mut().unwrap_or(plain);
        if let Some(views) = &mut self.views {
            self.page_bytes += match mask {
                Some(mask) => views.append_masked(plain, mask, valid, scratch, positions)?,
                None if copies => views.append_copies(plain, present, valid, scratch)?,
                None => views.append_plain(plain, present, valid, scratch)?,
            };
            return Ok(());
        }
        let conversion = &leaf.conversion;
        if self.defers_copies
            && !copies
            && valid.is_none()
            && conversion.kind == ConversionKind::None
        {
            let start = plain.at;
            plain.fixed(present, self.width)?;
            self.slots.defer(plain.data.slice(start..plain.at));
            return Ok(());
        }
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
        let dictionary = self.dictionary.as_ref().ok_or_else(no_dictionary)?;
        let len = dictionary.len;
        check_keys(keys, len)?;
        if !self.are_keys || self.copies_entries {
            let bytes = dictionary.max_len.saturating_mul(keys.len());
            self.entry_bytes = self.entry_bytes.saturating_add(bytes);
        }
        if self.are_keys {
            let (filler, out) = (self.null_key(), self.slots.for_append());
            match valid {
                None => out.extend_from_slice(keys),
                Some(valid) => spread(bytemuck::cast_slice(keys), KEY_SIZE, valid, filler, out),
            }
            return Ok(());
        }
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
