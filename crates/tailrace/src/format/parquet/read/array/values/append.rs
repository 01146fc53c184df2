//! Appends the values of a page to a [`ValueBuffer`].

use arrow_buffer::MutableBuffer;

use super::{DecodeScratch, KEY_SIZE, ValueBuffer, check_keys, no_dictionary};
use crate::error::Result;
use crate::format::parquet::encoding::convert::{Conversion, ConversionKind};
use crate::format::parquet::encoding::decoder::ValueDecoder;
use crate::format::parquet::encoding::plain::PlainDecoder;
use crate::format::parquet::encoding::rle::decode::{RleDecoder, RleScratch};
use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::read::column::leaf::LeafColumn;
use crate::kernel::bitmap::Bitmap;
use crate::kernel::gather::gather;
use crate::kernel::spread::spread;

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

/// Appends a byte for each boolean.
pub(super) fn append_booleans(bits: &[u32], out: &mut MutableBuffer) {
    let start = out.len();
    out.extend_zeros(bits.len());
    out[start..]
        .iter_mut()
        .zip(bits)
        .for_each(|(slot, bit)| *slot = u8::from(*bit != 0));
}

/// Appends the next `count` values, which need no views.
pub(super) fn convert_plain(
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
