//! What each of Snappy's tags says, laid out so that literals and copies take the same steps.

use super::snappy_steps::LONGEST_FIRST;

/// The most bytes in a short element, which is copied as one vector.
pub(super) const SHORT: usize = 16;
/// The most bytes in the copy that ends a sequence.
pub(super) const SEQUENCE_COPY: usize = 32;
/// The fast loops start once this much is written.
pub(super) const HISTORY: usize = 16;
const MORE_THAN_ANY_OFFSET: u32 = 1 << 16;

/// Each field has an entry for each tag.
pub(super) struct Tags {
    /// The bits of the next two bytes that belong to the offset.
    pub(super) mask: [u32; 256],
    /// The rest of the offset. For literals it is `HISTORY`, which passes every check.
    pub(super) offset: [u32; 256],
    /// Zero for the rare elements that the fast loops leave alone.
    pub(super) len: [u32; 256],
    /// The length of a short element. For any other it is more than any offset.
    pub(super) short_len: [u32; 256],
    /// The length of a copy that can end a sequence. For any other element it is more than any offset.
    pub(super) copy_len: [u32; 256],
}

pub(super) static TAGS: Tags = {
    let mut tags = Tags {
        mask: [0; _],
        offset: [0; _],
        len: [0; _],
        short_len: [MORE_THAN_ANY_OFFSET; _],
        copy_len: [MORE_THAN_ANY_OFFSET; _],
    };
    let mut tag = 0;
    while tag < 256 {
        let high = tag as u32 >> 2;
        let (mask, offset, len) = match tag & 3 {
            0 if high < 60 => (0, HISTORY as u32, high + 1),
            1 => (0xff, high >> 3 << 8, (high & 7) + 4),
            2 => (0xffff, 0, high + 1),
            _ => (0, 0, 0),
        };
        (tags.mask[tag], tags.offset[tag], tags.len[tag]) = (mask, offset, len);
        // With its tag, a short literal is no longer than a first element may be.
        let longest = if tag & 3 == 0 {
            LONGEST_FIRST - 1
        } else {
            SHORT
        };
        if len > 0 && len <= longest as u32 {
            tags.short_len[tag] = len;
        }
        if mask != 0 && len <= SEQUENCE_COPY as u32 {
            tags.copy_len[tag] = len;
        }
        tag += 1;
    }
    tags
};
