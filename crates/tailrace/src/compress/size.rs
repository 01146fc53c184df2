//! How much a decompressor may produce, and how its output grows.

use super::Method;
use crate::error::{Error, Result, error};
use crate::settings::limits::{Limit, Limits};

/// What the caller knows of the decompressed size.
#[derive(Clone, Copy)]
pub(super) enum Size<'a> {
    /// The input states it, perhaps falsely.
    Exactly(usize),
    Within(&'a Limits),
}

impl Size<'_> {
    /// The most bytes that may be produced.
    pub(super) fn most(self) -> usize {
        match self {
            Self::Exactly(len) => len,
            Self::Within(limits) => {
                usize::try_from(limits.get(Limit::DecompressedSize)).unwrap_or(usize::MAX)
            }
        }
    }

    /// The error for producing more than the most.
    pub(super) fn excess(self) -> Error {
        let most = self.most();
        let refusal = match self {
            Self::Exactly(_) => None,
            Self::Within(limits) => limits
                .check(Limit::DecompressedSize, (most as u64).saturating_add(1))
                .err(),
        };
        refusal.unwrap_or_else(|| {
            error!(
                Corrupt,
                "the data decompresses to more than the stated {most} bytes"
            )
        })
    }

    /// Fails if `produced` bytes are already too many.
    pub(super) fn allow(self, produced: usize) -> Result<()> {
        if produced > self.most() {
            Err(self.excess())
        } else {
            Ok(())
        }
    }

    /// Fails unless `produced` bytes are a right total.
    pub(super) fn confirm(self, produced: usize) -> Result<()> {
        match self {
            Self::Exactly(len) if produced != len => Err(error!(
                Corrupt,
                "the data decompresses to {produced} bytes, not the stated {len}"
            )),
            _ => self.allow(produced),
        }
    }

    /// The room to set aside before any of `stored` compressed bytes has proved sound.
    pub(super) fn first_room(self, stored: usize) -> usize {
        let guess = match self {
            Self::Exactly(_) => stored.saturating_mul(24).max(16 << 20),
            Self::Within(_) => stored.saturating_mul(4),
        };
        guess.min(self.most())
    }

    /// The room to add once `produced` bytes have filled the output. It reaches one byte past the
    /// most allowed, so that an excess shows.
    fn more_room(self, produced: usize) -> usize {
        let left = self.most().saturating_sub(produced);
        produced.max(4096).min(left.saturating_add(1))
    }

    /// Runs a streaming decoder to its end, growing `out` as real bytes arrive. `step` advances the
    /// input, fills spare capacity, and says whether all is done.
    pub(super) fn drain(
        self,
        method: Method,
        mut input: &[u8],
        out: &mut Vec<u8>,
        mut step: impl FnMut(&mut &[u8], &mut Vec<u8>) -> Result<bool>,
    ) -> Result<()> {
        let start = out.len();
        reserve(out, self.first_room(input.len()).max(1))?;
        loop {
            let before = (input.len(), out.len());
            let done = step(&mut input, out)?;
            let produced = out.len() - start;
            self.allow(produced)?;
            if done {
                return Ok(());
            } else if out.len() == out.capacity() {
                reserve(out, self.more_room(produced))?;
            } else if before == (input.len(), out.len()) {
                return Err(method.damaged("it ends early"));
            }
        }
    }
}

/// Makes room for `more` bytes, with an error rather than an abort if memory runs out.
pub(super) fn reserve(out: &mut Vec<u8>, more: usize) -> Result<()> {
    out.try_reserve(more)
        .or_else(|_| out.try_reserve_exact(more))
        .map_err(|_| {
            error!(
                Limit,
                "there is no memory for {more} more decompressed bytes"
            )
        })
}
