//! Collects the distinct values of a column chunk, with the fastest lookup table that can hold
//! them.

use super::ids::Ids;
use super::lookup::{direct, long_strings, numbers, short_strings};
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::kernel::cpu::vectorised;
use crate::kernel::intern::{Interner, UNKNOWN};

/// The min and max of some integers.
pub(crate) type IntegerRange = (i128, i128);

/// The most slots of a table that values index directly. More would fall out of the cache.
const MAX_DIRECT_SLOTS: usize = 1 << 17;
/// More keys of four words than this take too much memory beside the entries.
const MAX_LONG_KEYS: usize = 1 << 16;

/// Each kind of table can hold whatever the kinds before it can.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LookupKind {
    /// Values so close together that their low bits tell them apart, in this many slots.
    Direct(usize),
    OneWord,
    TwoWords,
    FourWords,
    Hashed,
}

enum Lookup {
    Direct(Vec<u32>),
    OneWord(Interner<1>),
    TwoWords(Interner<2>),
    FourWords(Interner<4>),
    Hashed(Interner<1>),
}

pub(crate) struct DictionaryBuilder {
    entries: Values<'static>,
    physical: PhysicalType,
    kind: LookupKind,
    index: Lookup,
    range: Option<IntegerRange>,
}

impl DictionaryBuilder {
    pub(crate) fn new(physical: PhysicalType) -> Self {
        let entries = Values::empty(physical);
        Self {
            entries,
            physical,
            kind: LookupKind::Direct(0),
            index: Lookup::Direct(Vec::new()),
            range: None,
        }
    }

    pub(crate) fn entries(&self) -> &Values<'static> {
        &self.entries
    }

    pub(crate) fn into_entries(self) -> Values<'static> {
        self.entries
    }

    /// Gives the first `count` entries, and starts afresh.
    pub(crate) fn take_entries(&mut self, count: usize) -> Values<'static> {
        let mut entries = std::mem::replace(self, Self::new(self.physical)).entries;
        entries.truncate(count);
        entries
    }

    pub(crate) fn memory(&self) -> usize {
        self.entries.memory()
            + match &self.index {
                Lookup::Direct(slots) => 4 * slots.len(),
                Lookup::OneWord(table) | Lookup::Hashed(table) => table.memory(),
                Lookup::TwoWords(table) => table.memory(),
                Lookup::FourWords(table) => table.memory(),
            }
    }

    /// The id of each value, adding those that are new. `range` is given if they are integers and
    /// their min and max are known.
    pub(crate) fn intern(&mut self, values: &Values<'_>, range: Option<IntegerRange>) -> Ids {
        self.prepare(values, range);
        let mut ids = Ids::new(values.len());
        self.look_up(values, &mut ids);
        ids
    }

    /// The same, but the values near the end get the lowest ids. If the data has changed within
    /// `values`, the pages that follow then have narrow ids.
    pub(crate) fn intern_from_end(
        &mut self,
        values: &Values<'_>,
        range: Option<IntegerRange>,
    ) -> Ids {
        const PART: usize = 4096;
        self.prepare(values, range);
        let mut ids = Ids::new(values.len());
        for (number, part) in ids.chunks_mut(PART).enumerate().rev() {
            let start = number * PART;
            self.look_up(&values.slice(start..start + part.len()), part);
        }
        ids
    }

    /// Moves to a table that can hold `values`.
    fn prepare(&mut self, values: &Values<'_>, range: Option<IntegerRange>) {
        if values.len() == 0 {
            return;
        }
        let kind = self.kind_for(values, range);
        if kind > self.kind {
            self.kind = kind;
            self.index = match kind {
                LookupKind::Direct(slots) => Lookup::Direct(vec![UNKNOWN; slots]),
                LookupKind::OneWord => Lookup::OneWord(Interner::new(values.len())),
                LookupKind::TwoWords => Lookup::TwoWords(Interner::new(values.len())),
                LookupKind::FourWords => Lookup::FourWords(Interner::new(values.len())),
                LookupKind::Hashed => Lookup::Hashed(Interner::new(values.len())),
            };
            let entries = std::mem::replace(&mut self.entries, Values::empty(self.physical));
            self.look_up(&entries, &mut vec![0; entries.len()]);
        }
    }

    fn kind_for(&mut self, values: &Values<'_>, range: Option<IntegerRange>) -> LookupKind {
        let key_bytes = match values {
            Values::Bits32(_) | Values::Bits64(_) => {
                let Some((min, max)) = range else {
                    return LookupKind::OneWord;
                };
                let (min, max) = self
                    .range
                    .map_or((min, max), |known| (known.0.min(min), known.1.max(max)));
                self.range = Some((min, max));
                let slots =
                    ((max - min).min(MAX_DIRECT_SLOTS as i128) as usize + 1).next_power_of_two();
                let is_worthwhile = slots <= MAX_DIRECT_SLOTS.min(8 * values.len() + 256);
                return if is_worthwhile || LookupKind::Direct(slots) <= self.kind {
                    LookupKind::Direct(slots)
                } else {
                    LookupKind::OneWord
                };
            }
            Values::Fixed { width, .. } => *width,
            Values::Bytes { .. } if self.kind == LookupKind::Hashed => return LookupKind::Hashed,
            Values::Bytes { offsets, .. } => {
                let lengths = offsets
                    .iter()
                    .zip(&offsets[1..])
                    .map(|(start, end)| end - start);
                let max_len = vectorised(
                    #[inline(always)]
                    || lengths.fold(0, u32::max),
                ) as usize;
                if max_len == 1 && values.contents().len() == values.len() {
                    return LookupKind::Direct(256);
                }
                // The key's last byte holds the length.
                max_len + 1
            }
        };
        match key_bytes {
            ..=8 => LookupKind::OneWord,
            9..=16 => LookupKind::TwoWords,
            17..=32 if self.entries.len() <= MAX_LONG_KEYS => LookupKind::FourWords,
            _ => LookupKind::Hashed,
        }
    }

    fn look_up(&mut self, values: &Values<'_>, ids: &mut [u32]) {
        if values.len() == 0 {
            return;
        }
        let entries = &mut self.entries;
        match (&mut self.index, values) {
            (Lookup::Direct(slots), Values::Bits32(words)) => direct(slots, words, entries, ids),
            (Lookup::Direct(slots), Values::Bits64(words)) => direct(slots, words, entries, ids),
            (Lookup::Direct(slots), letters) => direct(slots, letters.contents(), entries, ids),
            (Lookup::OneWord(table), Values::Bits32(words)) => numbers(table, words, entries, ids),
            (Lookup::OneWord(table), Values::Bits64(words)) => numbers(table, words, entries, ids),
            (Lookup::OneWord(table), _) => short_strings(table, values, entries, ids),
            (Lookup::TwoWords(table), _) => short_strings(table, values, entries, ids),
            (Lookup::FourWords(table), _) => short_strings(table, values, entries, ids),
            (Lookup::Hashed(table), _) => long_strings(table, values, entries, ids),
        }
    }
}
