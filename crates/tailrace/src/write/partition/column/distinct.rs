//! Numbers the distinct values of a column.

use std::ops::Range;

use super::{Column, Offsets, Values, Width};
use crate::array::size::span;
use crate::kernel::intern::{Interner, UNKNOWN, hash_bytes};
use crate::kernel::strings::load_words;

/// A shorter value is its own key, with its length in the last byte.
const KEY_BYTES: usize = 16;
const NULL: [u64; 2] = [0, u64::MAX];
const HASHED: u64 = u64::MAX - 1;

pub(in super::super) struct Distinct {
    /// For each row, the number of its value, counted in the order of first appearance. Null has one too.
    pub(in super::super) ids: Vec<u32>,
    /// For each value, its first row.
    pub(in super::super) first_rows: Vec<u32>,
}

impl Distinct {
    /// `is_same` compares two rows whose keys are equal and [`HASHED`].
    #[inline(always)]
    fn by_key(
        rows: usize,
        key: impl Fn(usize, [u64; 2]) -> [u64; 2],
        is_same: impl Fn(usize, usize) -> bool,
    ) -> Self {
        let (mut interner, mut first_rows) = (Interner::new(rows), Vec::new());
        let (mut ids, seeds) = (vec![0; rows], interner.seeds());
        for (row, id) in ids.iter_mut().enumerate() {
            let key = key(row, seeds);
            *id = interner.guesser()(key);
            if *id == UNKNOWN || key[1] == HASHED {
                let confirm =
                    |id| key[1] != HASHED || is_same(first_rows[id as usize] as usize, row);
                let is_new;
                (*id, is_new) = interner.intern(key, confirm);
                first_rows.extend(is_new.then_some(row as u32));
            }
        }
        Self { ids, first_rows }
    }

    /// The distinct pairs of this column's values and another's.
    pub(in super::super) fn with(self, other: Self) -> Self {
        let pair = |row: usize, _| [self.ids[row].into(), other.ids[row].into()];
        Self::by_key(self.ids.len(), pair, |_, _| true)
    }
}

impl Column {
    /// Nested values are not compared, and so are all distinct, except for nulls.
    pub(in super::super) fn distinct(&self, rows: usize) -> Distinct {
        let by_word = |word: &dyn Fn(usize) -> u64| {
            let key = |row, _| {
                if self.is_valid(row) {
                    [word(row), 0]
                } else {
                    NULL
                }
            };
            Distinct::by_key(rows, key, |_, _| true)
        };
        let every =
            |data, width| self.distinct_bytes(rows, data, |row| row * width..(row + 1) * width);
        match &self.values {
            Values::Bits(bits) => by_word(&|row| bits.value(row).into()),
            Values::Numbers(numbers) => every(numbers.held().0, numbers.held().1),
            Values::Strings(Offsets::Every(width), data) => every(data, *width),
            Values::Strings(Offsets::Small(offsets), data) => {
                self.distinct_bytes(rows, data, |row| span(offsets, &(row..row + 1)))
            }
            Values::Strings(Offsets::Large(offsets), data) => {
                self.distinct_bytes(rows, data, |row| span(offsets, &(row..row + 1)))
            }
            Values::Fields(fields) if fields.is_empty() => by_word(&|_| 0),
            Values::Lists(..) | Values::Fields(_) => by_word(&|row| row as u64),
        }
    }

    fn distinct_bytes(
        &self,
        rows: usize,
        data: &[u8],
        place: impl Fn(usize) -> Range<usize>,
    ) -> Distinct {
        let key = |row, seeds| match place(row) {
            _ if !self.is_valid(row) => NULL,
            place if place.len() < KEY_BYTES => {
                let [low, high] = load_words(data, place.start, place.len());
                [low, high | (place.len() as u64) << 56]
            }
            place => [hash_bytes(&data[place], seeds), HASHED],
        };
        Distinct::by_key(rows, key, |a, b| data[place(a)] == data[place(b)])
    }

    /// The values of `rows`, as [`append_key`](Self::append_key) needs them.
    pub(in super::super) fn keys_at(&self, rows: &[u32]) -> Self {
        Self::concat(&[(&self.gather(rows), 0..rows.len())], Width::Full)
    }

    /// Appends bytes that differ from those of any other value, and do not start them. They sort as
    /// text and signed integers do. `is_nan` tells the values that are all one.
    pub(in super::super) fn append_key(&self, row: usize, is_nan: bool, key: &mut Vec<u8>) {
        match &self.values {
            _ if !self.is_valid(row) => key.push(2),
            _ if is_nan => key.push(1),
            Values::Bits(bits) => key.extend([0, bits.value(row).into()]),
            Values::Numbers(numbers) => {
                let ((bytes, width), start) = (numbers.held(), key.len() + 1);
                key.push(0);
                key.extend(bytes[row * width..][..width].iter().rev());
                key[start] ^= 0x80;
            }
            // UTF-8 has no byte 255.
            Values::Strings(offsets, data) => {
                key.push(0);
                key.extend(data[offsets.span(&(row..row + 1))].iter().map(|it| it + 1));
                key.push(0);
            }
            Values::Lists(..) | Values::Fields(_) => {}
        }
    }
}
