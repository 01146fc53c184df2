//! Spends Snappy's time only where it gains.
//!
//! A Snappy stream is a length and then elements, so a page's levels and values can each be
//! compressed or left as one literal.

use crate::compress::lz::snappy_encode;

/// While a part does not shrink, one page in this many is tried to see whether that has changed.
const RETRY_EVERY: usize = 16;
/// Snappy looks no further back, so a longer sample would show no more.
const LONGEST_SAMPLE: usize = 64 << 10;
const SHORTEST_SAMPLE: usize = 1 << 10;

/// How hard to try to compress a part of a page.
#[derive(Clone, Copy)]
pub(super) enum Effort {
    Whole,
    /// Compress it if a sample shrinks: this fraction of it, within limits.
    Sample(usize),
    None,
}

impl Effort {
    /// For a chunk's page of this number, where `shrank` is the latest finding.
    pub(super) fn for_page(number: usize, shrank: Option<bool>) -> Self {
        match shrank {
            Some(true) => Self::Whole,
            None => Self::Sample(8),
            Some(false) if number % RETRY_EVERY == 1 => Self::Sample(1),
            Some(false) => Self::None,
        }
    }

    /// Appends the elements of `part`, but for any bytes that it returns, which go after them.
    /// Also says whether compressing gained, if that was found out.
    pub(super) fn snappy<'a>(self, part: &'a [u8], out: &mut Vec<u8>) -> (&'a [u8], Option<bool>) {
        let start = out.len();
        let mut gains = |input: &[u8]| {
            out.truncate(start);
            snappy_encode(input, out);
            out.len() - start < input.len() - input.len() / 32
        };
        let sample = match self {
            _ if part.is_empty() => return (&[], None),
            _ if part.len() <= SHORTEST_SAMPLE => {
                gains(part);
                return (&[], None);
            }
            Self::Whole => part.len(),
            Self::Sample(fraction) => {
                (part.len() / fraction).clamp(SHORTEST_SAMPLE, LONGEST_SAMPLE)
            }
            Self::None => 0,
        };
        if sample == part.len()
            || (sample > 0 && gains(&part[(part.len() - sample) / 2..][..sample]))
        {
            return (&[], Some(gains(part)));
        }
        out.truncate(start);
        out.push(63 << 2);
        out.extend_from_slice(&(part.len() as u32 - 1).to_le_bytes());
        (part, (sample > 0).then_some(false))
    }
}
