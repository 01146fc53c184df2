//! The loops that find the ids of a page's values, and add those that are new to the entries.
//!
//! Each probes once for a block of values, without branches, so that their loads overlap. Only the
//! values that this misses then get a full lookup, in order.

use std::ops::Range;

use crate::format::parquet::encoding::values::{Values, spans};
use crate::kernel::cpu::vectorised;
use crate::kernel::intern::{Interner, UNKNOWN, hash_bytes, same_bytes};
use crate::kernel::prefetch::prefetch_at;
use crate::kernel::strings::{load_key, load_words, map_keys};

const BLOCK: usize = 256;

#[cold]
#[inline(never)]
fn add(entries: &mut Values<'static>, value: &[u8]) -> u32 {
    entries.push(value);
    entries.len() as u32 - 1
}

/// Sets each id to the `guess` for its key.
#[inline(always)]
fn guess_all<K>(keys: &[K], ids: &mut [u32], guess: impl Fn(&K) -> u32) {
    for (id, key) in ids.iter_mut().zip(keys) {
        *id = guess(key);
    }
}

/// Sets each id that is [`UNKNOWN`] to what `resolve` gives for its position.
#[inline(always)]
fn resolve_unknown(ids: &mut [u32], mut resolve: impl FnMut(usize) -> u32) {
    // Real ids lack the top bit.
    if ids.iter().fold(0, |bits, id| bits | id) != UNKNOWN {
        return;
    }
    let unknown = |ids: &[u32]| {
        let bits = ids.iter().zip(0..32).map(|(id, at)| id >> 31 << at);
        u64::from(bits.fold(0, |all, bit| all | bit))
    };
    for (number, part) in ids.chunks_mut(64).enumerate() {
        let mut missed = match part.first_chunk::<64>() {
            Some(whole) => unknown(&whole[..32]) | unknown(&whole[32..]) << 32,
            None => part
                .iter()
                .rfold(0, |bits, id| bits << 1 | u64::from(id >> 31)),
        };
        while missed != 0 {
            let at = missed.trailing_zeros() as usize;
            part[at] = resolve(64 * number + at);
            missed &= missed - 1;
        }
    }
}

/// Looks up `values` in `slots` by their low bits.
#[inline(never)]
pub(super) fn direct<T: bytemuck::Pod + Into<u64>>(
    slots: &mut [u32],
    values: &[T],
    entries: &mut Values<'static>,
    ids: &mut [u32],
) {
    vectorised(
        #[inline(always)]
        move || {
            let slots = slots;
            let Some(mask) = slots.len().checked_sub(1) else {
                return;
            };
            let slot_of = move |value: &T| (*value).into() as usize & mask;
            for (values, ids) in values.chunks(BLOCK).zip(ids.chunks_mut(BLOCK)) {
                guess_all(values, ids, |value| slots[slot_of(value)]);
                resolve_unknown(ids, |at| {
                    let slot = &mut slots[slot_of(&values[at])];
                    if *slot == UNKNOWN {
                        *slot = add(entries, bytemuck::bytes_of(&values[at]));
                    }
                    *slot
                });
            }
        },
    );
}

/// The id of a `key` that holds a whole value. `add` is called if it is new.
#[inline(always)]
fn by_key<const N: usize>(
    table: &mut Interner<N>,
    key: [u64; N],
    add: impl FnOnce() -> u32,
) -> u32 {
    match table.intern(key, |_| true) {
        (_, true) => add(),
        (id, false) => id,
    }
}

#[inline(never)]
pub(super) fn numbers<T: bytemuck::Pod + Into<u64>>(
    table: &mut Interner<1>,
    words: &[T],
    entries: &mut Values<'static>,
    ids: &mut [u32],
) {
    vectorised(
        #[inline(always)]
        move || {
            for (words, ids) in words.chunks(BLOCK).zip(ids.chunks_mut(BLOCK)) {
                let guess = table.guesser();
                guess_all(words, ids, move |word| guess([(*word).into()]));
                resolve_unknown(
                    ids,
                    #[inline(always)]
                    |at| {
                        by_key(table, [words[at].into()], || {
                            add(entries, bytemuck::bytes_of(&words[at]))
                        })
                    },
                );
            }
        },
    );
}

fn blocks(ids: &mut [u32]) -> impl Iterator<Item = (Range<usize>, &mut [u32])> {
    let starts = (0..).step_by(BLOCK);
    starts
        .zip(ids.chunks_mut(BLOCK))
        .map(|(start, ids)| (start..start + ids.len(), ids))
}

#[inline(never)]
pub(super) fn short_strings<const N: usize>(
    table: &mut Interner<N>,
    values: &Values<'_>,
    entries: &mut Values<'static>,
    ids: &mut [u32],
) {
    let data = values.data();
    let Values::Bytes { offsets, .. } = values else {
        return fixed_strings(table, data, values.span(0..1).len(), entries, ids);
    };
    let offsets: &[u32] = offsets;
    vectorised(
        #[inline(always)]
        move || {
            for (block, ids) in blocks(ids) {
                let offsets = &offsets[block.start..=block.end];
                map_keys(offsets, data, ids, table.guesser());
                resolve_unknown(
                    ids,
                    #[inline(always)]
                    |at| {
                        let (start, end) = (offsets[at] as usize, offsets[at + 1] as usize);
                        by_key(table, load_key(data, start, end - start), || {
                            add(entries, &data[start..end])
                        })
                    },
                );
            }
        },
    );
}

fn fixed_strings<const N: usize>(
    table: &mut Interner<N>,
    data: &[u8],
    width: usize,
    entries: &mut Values<'static>,
    ids: &mut [u32],
) {
    let key = |index: usize| load_words(data, index * width, width);
    for (block, ids) in blocks(ids) {
        for (id, index) in ids.iter_mut().zip(block.clone()) {
            *id = table.guesser()(key(index));
        }
        resolve_unknown(ids, |at| {
            let index = block.start + at;
            by_key(table, key(index), || {
                add(entries, &data[index * width..][..width])
            })
        });
    }
}

/// Looks up `values` by their hashes, and compares each with its entry.
#[inline(never)]
pub(super) fn long_strings(
    table: &mut Interner<1>,
    values: &Values<'_>,
    entries: &mut Values<'static>,
    ids: &mut [u32],
) {
    let seeds = table.seeds();
    let mut hashes = [[0]; BLOCK];
    for (block, ids) in blocks(ids) {
        let hashes = &mut hashes[..ids.len()];
        match (values, &*entries) {
            (
                Values::Bytes { offsets, data },
                Values::Bytes {
                    offsets: starts,
                    data: known,
                },
            ) if starts.len() > 1 => {
                let data: &[u8] = data;
                let strings = spans(&offsets[block.start..=block.end])
                    .map(move |(start, len)| &data[start..start + len]);
                vectorised(
                    #[inline(always)]
                    || {
                        for (hash, string) in hashes.iter_mut().zip(strings.clone()) {
                            *hash = [hash_bytes(string, seeds)];
                        }
                        let guess = table.guesser();
                        guess_all(hashes, ids, move |hash| guess(*hash));
                        confirm(strings, starts, known, ids);
                    },
                );
            }
            _ => {
                for (hash, index) in hashes.iter_mut().zip(block.clone()) {
                    *hash = [hash_bytes(values.get(index), seeds)];
                }
                ids.fill(UNKNOWN);
            }
        }
        resolve_unknown(ids, |at| {
            let value = values.get(block.start + at);
            match table.intern(hashes[at], |id| same_bytes(entries.get(id as usize), value)) {
                (_, true) => add(entries, value),
                (id, false) => id,
            }
        });
    }
}

/// Sets each id to [`UNKNOWN`] unless its string is the entry that `offsets` marks out in `entries`.
#[inline(always)]
fn confirm<'a>(
    strings: impl Iterator<Item = &'a [u8]>,
    offsets: &[u32],
    entries: &[u8],
    ids: &mut [u32],
) {
    let span = |id: u32| {
        let id = (id as usize).min(offsets.len() - 2);
        offsets[id] as usize..offsets[id + 1] as usize
    };
    for Range { start, end } in ids.iter().copied().map(span) {
        prefetch_at(entries, start);
        prefetch_at(entries, end);
    }
    for (id, string) in ids.iter_mut().zip(strings) {
        if !same_bytes(&entries[span(*id)], string) {
            *id = UNKNOWN;
        }
    }
}
