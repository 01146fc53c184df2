//! Decodes one leaf's values into slots of one width: Arrow's own values, views of byte arrays, or
//! dictionary keys.

use arrow_array::ArrayRef;
use arrow_buffer::{MutableBuffer, NullBuffer};
use parquet::basic::Type as Physical;

use super::arrays::trusted_array;
use super::convert::{Change, Conversion};
use super::dictionary::{self, Dictionary, Table};
use super::encoding::{self, Encoded, PLAIN, PLAIN_DICTIONARY, Plain, too_few_values};
use super::hybrid::Numbers;
use super::leaf::{Leaf, capacity};
use super::pages::Page;
use super::slots::{Lenders, Slots};
use crate::error::{Result, error};
use crate::kernel::bitmap::Bitmap;
use crate::kernel::byte_arrays::{Flaw, parse_views, view_len};
use crate::kernel::gather::{gather, greatest};
use crate::kernel::spread::spread;

const KEY: usize = size_of::<u32>();

#[derive(Default)]
pub(super) struct Scratch {
    pub(super) numbers: Numbers,
    bytes: MutableBuffer,
}

pub(super) struct Values {
    slots: Slots,
    count: usize,
    width: usize,
    /// Whether the slots are keys. They are while the chunk's dictionary can serve as Arrow's.
    are_keys: bool,
    lenders: Lenders,
    dictionary: Option<Dictionary>,
    /// The bytes of the values that were decoded for the slots' views.
    lent: usize,
    /// The most bytes that the views into the dictionary stand for.
    shared: usize,
}

impl Values {
    pub(super) fn new(leaf: &Leaf) -> Self {
        let are_keys = leaf.key_type.is_some();
        let width = if are_keys { KEY } else { leaf.conversion.width };
        let (slots, lenders) = Default::default();
        Self {
            slots,
            count: 0,
            width,
            are_keys,
            lenders,
            dictionary: None,
            lent: 0,
            shared: 0,
        }
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn reserve(&mut self, slots: usize) {
        self.slots.reserve(slots * self.width);
    }

    /// The bytes that the slots keep alive.
    pub(super) fn waiting(&self) -> usize {
        self.slots.bytes().len() + self.lent
    }

    pub(super) fn held(&self) -> usize {
        self.waiting() + self.dictionary.as_ref().map_or(0, Dictionary::size)
    }

    /// No fewer bytes than all the slots take as an array, found without looking at them.
    pub(super) fn max_bytes(&self) -> usize {
        self.waiting().saturating_add(self.shared)
    }

    /// The bytes that the first `count` slots take as an array.
    pub(super) fn bytes(&self, count: usize, leaf: &Leaf) -> usize {
        let slots = &self.slots.bytes()[..count * self.width];
        let views = if self.are_views(leaf) {
            slots.as_chunks().0
        } else {
            &[]
        };
        slots.len() + views.iter().map(view_len).sum::<usize>()
    }

    fn are_views(&self, leaf: &Leaf) -> bool {
        leaf.conversion.gives_views() && !self.are_keys
    }

    pub(super) fn set_dictionary(
        &mut self,
        page: Page,
        leaf: &Leaf,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Page { header, body, .. } = page;
        if self.dictionary.is_some() {
            return Err(error!(
                Corrupt,
                "a column chunk has a second dictionary page"
            ));
        } else if !matches!(header.encoding, PLAIN | PLAIN_DICTIONARY) {
            return Err(error!(
                Unsupported,
                "a dictionary page has the encoding {}",
                encoding::name(header.encoding)
            ));
        } else if header.entries > body.len().saturating_mul(8).max(1) {
            return Err(too_few_values());
        }
        let mut encoded = Encoded::new(
            PLAIN,
            body.clone(),
            header.entries,
            &leaf.conversion,
            &leaf.limits,
        )?;
        let room = (header.entries + 1).saturating_mul(leaf.conversion.width);
        let mut table = MutableBuffer::new(room.min(4 * body.len() + 64));
        decode(
            &mut encoded,
            header.entries,
            &leaf.conversion,
            |_| 0,
            &mut scratch.numbers,
            &mut table,
        )?;
        if leaf.conversion.gives_views() {
            self.lenders.set_dictionary(body);
        }
        self.dictionary = Some(Dictionary::new(
            table,
            header.entries,
            leaf,
            self.lenders.buffers(),
        )?);
        if leaf
            .key_type
            .as_ref()
            .is_some_and(|key| header.entries > capacity(key))
        {
            self.give_up_keys(leaf);
        }
        Ok(())
    }

    /// Replaces the keys with their values, from which each batch will get its own dictionary.
    fn give_up_keys(&mut self, leaf: &Leaf) {
        if std::mem::take(&mut self.are_keys) {
            let keys = self.slots.take_front(self.count * KEY);
            self.width = leaf.conversion.width;
            match &self.dictionary {
                Some(dictionary) => {
                    gather(
                        &dictionary.table,
                        self.width,
                        keys.typed_data(),
                        self.slots.open(),
                    );
                    self.shared = dictionary.longest.saturating_mul(self.count);
                }
                None => self.slots.open().extend_zeros(self.count * self.width),
            }
        }
    }

    pub(super) fn append_nulls(&mut self, count: usize) {
        self.slots.open().extend_zeros(count * self.width);
        self.count += count;
    }

    /// Appends `present` values, spread over the slots of `valid` if some slots are null.
    pub(super) fn append(
        &mut self,
        encoded: &mut Encoded,
        present: usize,
        valid: Option<&Bitmap>,
        leaf: &Leaf,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let end = self.count + valid.map_or(present, Bitmap::len);
        scratch.bytes.clear();
        if let Encoded::Keys(runs) = encoded {
            self.append_keys(
                runs.numbers(present, &mut scratch.numbers)?,
                valid,
                &mut scratch.bytes,
            )?;
        } else {
            self.give_up_keys(leaf);
            let (conversion, out, numbers) =
                (&leaf.conversion, self.slots.open(), &mut scratch.numbers);
            let lend = |page: &bytes::Bytes| self.lenders.add(page, end);
            match (encoded, valid) {
                (encoded, None) => {
                    self.lent += decode(encoded, present, conversion, lend, numbers, out)?
                }
                (Encoded::Plain(plain), Some(valid)) if conversion.change == Change::None => {
                    spread(plain.fixed(present, self.width)?, self.width, valid, 0, out);
                }
                (encoded, Some(valid)) => {
                    self.lent += decode(
                        encoded,
                        present,
                        conversion,
                        lend,
                        numbers,
                        &mut scratch.bytes,
                    )?;
                    spread(&scratch.bytes, self.width, valid, 0, out);
                }
            }
        }
        self.count = end;
        Ok(())
    }

    fn append_keys(
        &mut self,
        keys: &[u32],
        valid: Option<&Bitmap>,
        space: &mut MutableBuffer,
    ) -> Result<()> {
        let dictionary = self
            .dictionary
            .as_ref()
            .ok_or_else(|| error!(Corrupt, "a page has keys but no dictionary"))?;
        let (greatest, len, out) = (greatest(keys), dictionary.len, self.slots.open());
        if greatest as usize >= len {
            return Err(error!(
                Corrupt,
                "the key {greatest} is outside its dictionary of {len} values"
            ));
        }
        match (self.are_keys, valid) {
            (true, None) => out.extend_from_slice(keys),
            (true, Some(valid)) => spread(bytemuck::cast_slice(keys), KEY, valid, 0, out),
            (false, None) => gather(&dictionary.table, self.width, keys, out),
            // Values no wider than keys are as cheap to spread, and fewer have to be looked up.
            (false, Some(valid)) if self.width == KEY => {
                gather(&dictionary.table, KEY, keys, space);
                spread(space, KEY, valid, 0, out);
            }
            (false, Some(valid)) => {
                spread(bytemuck::cast_slice(keys), KEY, valid, len as u32, space);
                gather(&dictionary.table, self.width, space.typed_data(), out);
            }
        }
        if !self.are_keys {
            self.shared = self
                .shared
                .saturating_add(dictionary.longest.saturating_mul(keys.len()));
        }
        Ok(())
    }

    /// Whether the first `count` slots could hold more different values than their keys can number.
    pub(super) fn may_outgrow_keys(&self, count: usize, leaf: &Leaf) -> bool {
        !self.are_keys
            && leaf
                .key_type
                .as_ref()
                .is_some_and(|key| count > capacity(key))
    }

    /// How many of the first `count` slots come before their different values outgrow their keys.
    pub(super) fn slots_within_keys(
        &self,
        count: usize,
        nulls: Option<&NullBuffer>,
        leaf: &Leaf,
    ) -> usize {
        let table = Table {
            slots: self.slots.bytes(),
            buffers: self.lenders.buffers(),
            leaf,
        };
        dictionary::within_keys(table, count, nulls)
    }

    /// Takes the first `count` slots as an array.
    pub(super) fn take(
        &mut self,
        count: usize,
        nulls: Option<NullBuffer>,
        leaf: &Leaf,
    ) -> Result<ArrayRef> {
        let slots = self.slots.take_front(count * self.width);
        let buffers = self.lenders.take_front(count, &mut self.slots);
        self.count -= count;
        let behind_views = self.bytes(self.count, leaf) - self.count * self.width;
        self.lent = behind_views.min(
            self.lenders.buffers()[1..]
                .iter()
                .map(|page| page.len())
                .sum(),
        );
        self.shared = behind_views - self.lent;
        match &leaf.key_type {
            // SAFETY: every view was made by `parse_views` for this leaf, and `lenders` kept its
            // buffer under the number that it names.
            #[allow(unsafe_code)]
            None => unsafe { trusted_array(&leaf.data_type, slots, buffers, count, nulls) },
            Some(key) if self.are_keys => {
                dictionary::share(self.dictionary.as_ref(), key, slots.into(), nulls, leaf)
            }
            Some(key) => {
                let table = Table {
                    slots: &slots,
                    buffers: &buffers,
                    leaf,
                };
                dictionary::rebuild(self.dictionary.as_ref(), key, table, count, nulls)
            }
        }
    }
}

/// Appends the next `count` values, and gives the bytes that their views point into. `lend` gives
/// the number by which they name those bytes.
fn decode(
    encoded: &mut Encoded,
    count: usize,
    conversion: &Conversion,
    lend: impl FnOnce(&bytes::Bytes) -> u32,
    space: &mut Numbers,
    out: &mut MutableBuffer,
) -> Result<usize> {
    let plain: &mut Plain = match encoded {
        Encoded::Plain(plain) => plain,
        Encoded::Recoded(recoder) => &mut recoder.plain(count, conversion)?,
        Encoded::Booleans(runs) | Encoded::Keys(runs) => {
            let bits = runs.numbers(count, space)?;
            let start = out.len();
            out.extend_zeros(count);
            out[start..]
                .iter_mut()
                .zip(bits)
                .for_each(|(slot, bit)| *slot = u8::from(*bit != 0));
            return Ok(0);
        }
    };
    match conversion.change {
        Change::View { text } => {
            let end = parse_views(&plain.data, plain.at, count, lend(&plain.data), text, out)
                .map_err(|flaw| match flaw {
                    Flaw::PastTheEnd => too_few_values(),
                    Flaw::NotUtf8 => error!(Corrupt, "a string is not valid UTF-8"),
                })?;
            return Ok(end - std::mem::replace(&mut plain.at, end));
        }
        _ if conversion.physical == Physical::BYTE_ARRAY => {
            (0..count).try_for_each(|_| conversion.push(plain.byte_array()?, out))?;
        }
        _ => conversion.extend(plain.fixed(count, conversion.stored)?, out)?,
    }
    Ok(0)
}
