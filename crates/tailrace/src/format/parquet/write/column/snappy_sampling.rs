//! Skips Snappy compression where a sample shows that it gains nothing.
//!
//! A Snappy stream is a length and then elements, so a page's levels and its values can each be
//! compressed or stored as one literal.

use crate::compress::lz::snappy_encode;

/// While a part does not shrink, it is sampled again once in this many pages.
const RETRY_INTERVAL: usize = 16;
/// Snappy looks no further back, so a longer sample would show no more.
const MAX_SAMPLE: usize = 64 << 10;
/// A shorter one would miss the repeats that small pages have, and save little time.
const MIN_SAMPLE: usize = 8 << 10;
/// Between retries, a part of at least [`MAX_SAMPLE`] bytes is checked for a change by this many.
const SHORT_SAMPLE: usize = 2 << 10;
/// A part of up to this size is always compressed.
const TINY_PART: usize = 1 << 10;

/// The tag of a literal whose length, less one, follows in 4 bytes.
const LITERAL_WITH_4_BYTE_LENGTH: u8 = 63 << 2;

/// Whether to compress a part of a page.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SnappyMode {
    Compress,
    /// Compress it if a sample shrinks. The sample is its length divided by this, within limits.
    Sample(usize),
    /// Store it as a literal, unless it is long and a very short sample shrinks well.
    Literal,
}

impl SnappyMode {
    /// For a part of which nothing is known yet.
    pub(crate) const FIRST_TRY: Self = Self::Sample(8);

    /// The mode for a chunk's page with this index. `shrank` is the result of the last try.
    pub(crate) fn for_page(index: usize, shrank: Option<bool>) -> Self {
        match shrank {
            Some(true) => Self::Compress,
            None => Self::FIRST_TRY,
            Some(false) if index % RETRY_INTERVAL == 1 => Self::Sample(1),
            Some(false) => Self::Literal,
        }
    }

    /// Appends the Snappy elements of `part`. Gives the bytes of a literal that the caller has to
    /// append next, and whether the part shrank, if that was tried.
    pub(crate) fn compress_part<'a>(
        self,
        part: &'a [u8],
        out: &mut Vec<u8>,
    ) -> (&'a [u8], Option<bool>) {
        let start = out.len();
        let mut shrinks = |input: &[u8]| {
            out.truncate(start);
            snappy_encode(input, out);
            let is_short = self == Self::Literal && input.len() == SHORT_SAMPLE;
            out.len() - start < input.len() - input.len() / if is_short { 8 } else { 32 }
        };
        let sample = match self {
            _ if part.is_empty() => return (&[], None),
            _ if part.len() <= TINY_PART => {
                shrinks(part);
                return (&[], None);
            }
            Self::Compress => part.len(),
            Self::Sample(_) if part.len() <= 2 * MIN_SAMPLE => part.len(),
            Self::Sample(fraction) => (part.len() / fraction).clamp(MIN_SAMPLE, MAX_SAMPLE),
            Self::Literal if part.len() >= MAX_SAMPLE => SHORT_SAMPLE,
            Self::Literal => 0,
        };
        if sample == part.len()
            || (sample > 0 && shrinks(&part[(part.len() - sample) / 2..][..sample]))
        {
            return (&[], Some(shrinks(part)));
        }
        out.truncate(start);
        out.push(LITERAL_WITH_4_BYTE_LENGTH);
        out.extend_from_slice(&(part.len() as u32 - 1).to_le_bytes());
        (part, (sample > 0).then_some(false))
    }
}
