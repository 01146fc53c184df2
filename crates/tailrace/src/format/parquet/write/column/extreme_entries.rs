//! Finds the min and max of a page of ids by looking for the dictionary's least and greatest strings,
//! which is far quicker than finding all entries that the page uses.

use std::cmp::Ordering;

use crate::format::parquet::encoding::values::Values;
use crate::kernel::cpu::vectorised;

/// How many entries are kept at each end.
const KEPT: usize = 16;
/// A page with fewer ids than this, or than there are entries, seldom has one of them.
const MIN_IDS: usize = 4096;
/// After a page that has none, as in sorted data, this many are not searched.
const PAUSE: usize = 8;

#[derive(Default)]
pub(crate) struct ExtremeEntries {
    /// The ids of the least entries and of the greatest, each from the extreme inwards.
    ends: [Vec<u32>; 2],
    /// How many entries those were chosen from.
    known: usize,
    pause: usize,
}

impl ExtremeEntries {
    /// The least and greatest of `ids`, if they are found. `entries` sort as unsigned bytes, and
    /// start with those of the last call.
    pub(super) fn find(&mut self, entries: &Values<'_>, ids: &[u32]) -> Option<[u32; 2]> {
        self.pause = self.pause.saturating_sub(1);
        if self.pause > 0 || ids.len() < MIN_IDS.max(entries.len()) {
            return None;
        }
        self.update(entries);
        let first_used = |end: &[u32]| end.iter().copied().find(|id| contains(ids, *id));
        let found =
            first_used(&self.ends[0]).and_then(|min| Some([min, first_used(&self.ends[1])?]));
        if found.is_none() {
            self.pause = PAUSE;
        }
        found
    }

    fn update(&mut self, entries: &Values<'_>) {
        for (end, outwards) in self
            .ends
            .iter_mut()
            .zip([Ordering::Less, Ordering::Greater])
        {
            for id in self.known..entries.len() {
                let value = entries.get(id);
                let is_beyond = |other: &u32| {
                    let other = entries.get(*other as usize);
                    let by_first_byte = value.first().cmp(&other.first());
                    by_first_byte.then_with(|| value.cmp(other)) == outwards
                };
                if end.get(KEPT - 1).is_none_or(is_beyond) {
                    end.insert(end.partition_point(|other| !is_beyond(other)), id as u32);
                    end.truncate(KEPT);
                }
            }
        }
        self.known = entries.len();
    }
}

fn contains(ids: &[u32], wanted: u32) -> bool {
    vectorised(
        #[inline(always)]
        || {
            for block in ids.chunks(256) {
                if block.iter().map(|id| id ^ wanted).fold(u32::MAX, u32::min) == 0 {
                    return true;
                }
            }
            false
        },
    )
}
