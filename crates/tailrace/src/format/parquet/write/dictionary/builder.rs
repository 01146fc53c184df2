//! Collects the distinct values of a column chunk, with the fastest lookup table that can hold
//! them.

use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::kernel::cpu::vectorised;
use crate::kernel::intern::{Interner, UNKNOWN, hash_bytes};
use crate::kernel::strings::load_words;

/// The min and max of some integers.
pub(crate) type IntegerRange = (i128, i128);

/// The most slots of a table that values index directly. More would fall out of the cache.
const MAX_DIRECT_SLOTS: usize = 1 << 17;
/// More keys of four words than this take too much memory beside the entries.
const MAX_LONG_KEYS: usize = 1 << 16;
/// Values are probed in blocks of this many. Those that the first probe misses then get a full
/// lookup.
const BLOCK: usize = 64;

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
    pub(crate) fn intern(&mut self, values: &Values<'_>, range: Option<IntegerRange>) -> Vec<u32> {
        self.prepare(values, range);
        self.look_up(values)
    }

    /// The same, but the values near the end get the lowest ids. If the data has changed within
    /// `values`, the pages that follow then have narrow ids.
    pub(crate) fn intern_from_end(
        &mut self,
        values: &Values<'_>,
        range: Option<IntegerRange>,
    ) -> Vec<u32> {
        const PART: usize = 4096;
        self.prepare(values, range);
        let mut ids = vec![0; values.len()];
        for (number, part) in ids.chunks_mut(PART).enumerate().rev() {
            let start = number * PART;
            part.copy_from_slice(&self.look_up(&values.slice(start..start + part.len())));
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
            self.look_up(&entries);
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

    fn look_up(&mut self, values: &Values<'_>) -> Vec<u32> {
        if values.len() == 0 {
            return Vec::new();
        }
        let entries = &mut self.entries;
        match (&mut self.index, values) {
            (Lookup::Direct(slots), Values::Bits32(words)) => direct(slots, words, entries),
            (Lookup::Direct(slots), Values::Bits64(words)) => direct(slots, words, entries),
            (Lookup::Direct(slots), letters) => direct(slots, letters.contents(), entries),
            (Lookup::OneWord(table), Values::Bits32(words)) => {
                numbers(table, values, words, entries)
            }
            (Lookup::OneWord(table), Values::Bits64(words)) => {
                numbers(table, values, words, entries)
            }
            (Lookup::OneWord(table), _) => short_strings(table, values, entries),
            (Lookup::TwoWords(table), _) => short_strings(table, values, entries),
            (Lookup::FourWords(table), _) => short_strings(table, values, entries),
            (Lookup::Hashed(table), _) => long_strings(table, values, entries),
        }
    }
}

#[cold]
#[inline(never)]
fn add(entries: &mut Values<'static>, value: &[u8]) -> u32 {
    entries.push(value);
    entries.len() as u32 - 1
}

/// The id of each of `count` values. Where `guess` misses, `resolve` is called, in order.
#[inline(always)]
fn ids_of<T: ?Sized>(
    index: &mut T,
    count: usize,
    guess: impl Fn(&T, usize) -> u32,
    mut resolve: impl FnMut(&mut T, usize) -> u32,
) -> Vec<u32> {
    let mut ids = Vec::with_capacity(count);
    let mut block = [0; BLOCK];
    for start in (0..count / BLOCK).map(|block| block * BLOCK) {
        let mut all_bits = 0;
        for (number, four) in block.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            // Some processors hold a load back behind a store, so four loads come first.
            let at = start + 4 * number;
            *four = [
                guess(index, at),
                guess(index, at + 1),
                guess(index, at + 2),
                guess(index, at + 3),
            ];
            all_bits |= four[0] | four[1] | four[2] | four[3];
        }
        // Real ids lack the top bit.
        if all_bits == UNKNOWN {
            let mut missed = block
                .iter()
                .rfold(0u64, |bits, id| bits << 1 | u64::from(id >> 31));
            while missed != 0 {
                let at = missed.trailing_zeros() as usize;
                block[at] = resolve(index, start + at);
                missed &= missed - 1;
            }
        }
        ids.extend_from_slice(&block);
    }
    ids.extend((ids.len()..count).map(|at| resolve(index, at)));
    ids
}

#[inline(never)]
fn direct<T: bytemuck::Pod + Into<u64>>(
    slots: &mut [u32],
    values: &[T],
    entries: &mut Values<'static>,
) -> Vec<u32> {
    let mask = slots.len() - 1;
    let slot_of = move |at: usize| values[at].into() as usize & mask;
    let resolve = |slots: &mut [u32], at| {
        let slot = &mut slots[slot_of(at)];
        if *slot == UNKNOWN {
            *slot = add(entries, bytemuck::bytes_of(&values[at]));
        }
        *slot
    };
    ids_of(
        slots,
        values.len(),
        #[inline(always)]
        |slots, at| slots[slot_of(at)],
        resolve,
    )
}

/// Looks up `values` by a `key` that holds the whole value.
#[inline(always)]
fn by_keys<const N: usize>(
    table: &mut Interner<N>,
    values: &Values<'_>,
    entries: &mut Values<'static>,
    key: impl Fn(usize) -> [u64; N],
) -> Vec<u32> {
    let resolve = |table: &mut Interner<N>, at| {
        let (id, is_new) = table.intern(key(at), |_| true);
        if is_new {
            add(entries, values.get(at));
        }
        id
    };
    ids_of(
        table,
        values.len(),
        #[inline(always)]
        |table, at| table.guess(key(at)),
        resolve,
    )
}

#[inline(never)]
fn numbers<T: Copy + Into<u64>>(
    table: &mut Interner<1>,
    values: &Values<'_>,
    words: &[T],
    entries: &mut Values<'static>,
) -> Vec<u32> {
    by_keys(table, values, entries, move |at| [words[at].into()])
}

#[inline(never)]
fn short_strings<const N: usize>(
    table: &mut Interner<N>,
    values: &Values<'_>,
    entries: &mut Values<'static>,
) -> Vec<u32> {
    let data = values.data();
    let Values::Bytes { offsets, .. } = values else {
        let width = values.span(0..1).len();
        return by_keys(
            table,
            values,
            entries,
            #[inline(always)]
            move |at| load_words(data, at * width, width),
        );
    };
    let offsets: &[u32] = offsets;
    by_keys(
        table,
        values,
        entries,
        #[inline(always)]
        move |at| {
            let end = offsets[at + 1];
            let start = offsets[at];
            // Lengths are below the key's size, and the remainder shows the compiler as much.
            let len = (end - start) as usize % (8 * N);
            let mut key = load_words::<N>(data, start as usize, len);
            key[N - 1] |= (len as u64) << 56;
            key
        },
    )
}

#[inline(never)]
fn long_strings(
    table: &mut Interner<1>,
    values: &Values<'_>,
    entries: &mut Values<'static>,
) -> Vec<u32> {
    let seeds = table.seeds();
    let count = values.len();
    let mut ids = Vec::with_capacity(count);
    let mut hashes = Vec::with_capacity(BLOCK);
    for start in (0..count).step_by(BLOCK) {
        hashes.clear();
        hashes.extend(
            (start..count.min(start + BLOCK)).map(|index| [hash_bytes(values.get(index), seeds)]),
        );
        ids.extend(hashes.iter().map(|hash| table.guess(*hash)));
        for ((id, hash), index) in ids[start..].iter_mut().zip(&hashes).zip(start..) {
            let value = values.get(index);
            let is_same = |id: u32| entries.get(id as usize) == value;
            if *id == UNKNOWN || !is_same(*id) {
                let is_new;
                (*id, is_new) = table.intern(*hash, is_same);
                if is_new {
                    add(entries, value);
                }
            }
        }
    }
    ids
}
