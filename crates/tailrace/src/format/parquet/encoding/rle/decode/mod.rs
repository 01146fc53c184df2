//! Decodes the hybrid, and the deprecated `BIT_PACKED` encoding of levels.

mod levels;
mod select;

use bytes::Bytes;

use crate::error::{Error, Result, error};
use crate::format::parquet::metadata::varint::read_varint;
use crate::kernel::bitmap::Bitmap;
use crate::kernel::cpu::vectorised;
use crate::kernel::unpack::{unpack, word_at};

/// Where at most one value in this many is wanted, only those are unpacked.
pub(crate) const SPARSE: usize = 10;

#[derive(Clone)]
pub(crate) struct RleDecoder {
    data: Bytes,
    width: usize,
    run: Run,
}

#[derive(Clone, Copy, Default)]
struct Run {
    /// The numbers not yet read.
    left: usize,
    /// The repeated number, or `None` if the run is packed.
    repeated: Option<u32>,
    /// Where the next packed number starts.
    bit: usize,
    /// Where the next run starts.
    end: usize,
}

/// Reusable buffers for decoded values.
#[derive(Default)]
pub(crate) struct RleScratch {
    wide: Vec<u32>,
    narrow: Vec<u8>,
    selected: Vec<u32>,
}

#[cold]
fn ends_early() -> Error {
    error!(
        Corrupt,
        "a page has fewer levels or values than its header claims"
    )
}

impl Run {
    #[inline(always)]
    fn next(&self, data: &[u8], width: usize) -> Result<Self> {
        let mut rest = data.get(self.end..).unwrap_or_default();
        let head = match rest {
            [head @ ..0x80, after @ ..] => {
                rest = after;
                usize::from(*head)
            }
            _ => read_varint(&mut rest)
                .and_then(|head| u32::try_from(head).ok())
                .ok_or_else(ends_early)? as usize,
        };
        let count = head / 2;
        let start = data.len() - rest.len();
        if head.is_multiple_of(2) {
            let bytes = width.div_ceil(8);
            let number = word_at(rest, 0) & ((1 << (8 * bytes)) - 1);
            let run = Self {
                left: count,
                repeated: Some(number as u32),
                bit: 0,
                end: start + bytes,
            };
            return if bytes <= rest.len() {
                Ok(run)
            } else {
                Err(ends_early())
            };
        }
        // Some writers leave out the padding of the last run.
        let bytes = count.saturating_mul(width);
        let left = if bytes <= rest.len() {
            count.saturating_mul(8)
        } else {
            rest.len() * 8 / width
        };
        Ok(Self {
            left,
            repeated: None,
            bit: start * 8,
            end: start.saturating_add(bytes),
        })
    }
}

impl RleDecoder {
    /// Decodes values of `width` bits, at most 32.
    pub(crate) fn new(data: Bytes, width: usize) -> Self {
        Self {
            data,
            width,
            run: Run::default(),
        }
    }

    /// Decodes values that are all bit-packed, with no run header. `width` is not zero.
    pub(crate) fn packed(data: Bytes, width: usize) -> Self {
        let run = Run {
            left: data.len() * 8 / width,
            repeated: None,
            bit: 0,
            end: data.len(),
        };
        Self { data, width, run }
    }

    /// Takes a 4-byte length, and that many bytes of runs, off the front of `data`.
    pub(crate) fn length_prefixed(data: &mut Bytes, width: usize) -> Result<Self> {
        match data
            .split_first_chunk()
            .map(|(len, rest)| (u32::from_le_bytes(*len) as usize, rest.len()))
        {
            Some((len, room)) if len <= room => {
                Ok(Self::new(data.split_to(4 + len).slice(4..), width))
            }
            _ => Err(error!(
                Corrupt,
                "levels or booleans pass the end of their page"
            )),
        }
    }

    /// Takes `count` levels off the front of `data`, in the encoding that packs from the highest
    /// bit (Encodings.md, "Bit-packed (Deprecated)").
    pub(crate) fn deprecated_bit_packed(
        data: &mut Bytes,
        width: usize,
        count: usize,
    ) -> Result<Self> {
        let len = count.saturating_mul(width).div_ceil(8);
        let mut bits = Bitmap::default();
        let stored = (len <= data.len())
            .then(|| data.split_to(len))
            .ok_or_else(ends_early)?;
        for at in (0..count).flat_map(|level| (level * width..(level + 1) * width).rev()) {
            bits.fill(stored[at / 8] << (at % 8) >= 0x80, 1);
        }
        Ok(Self::packed(Bytes::copy_from_slice(bits.bytes()), width))
    }

    /// Calls `visit` with each run that holds some of the next `count` values, and with how many it
    /// holds.
    #[inline(always)]
    fn for_each_run(
        &mut self,
        mut count: usize,
        mut visit: impl FnMut(&[u8], &Run, usize),
    ) -> Result<()> {
        let data = &self.data[..];
        let mut run = self.run;
        while count > 0 {
            while run.left == 0 {
                run = run.next(data, self.width)?;
            }
            let part = count.min(run.left);
            visit(data, &run, part);
            run.left -= part;
            run.bit += part * self.width;
            count -= part;
        }
        self.run = run;
        Ok(())
    }

    /// Appends the next `count` values, which are one bit wide.
    pub(crate) fn read_bits(&mut self, count: usize, bits: &mut Bitmap) -> Result<()> {
        self.for_each_run(count, |data, run, part| match run.repeated {
            Some(bit) => bits.fill(bit != 0, part),
            None => bits.extend(data, run.bit..run.bit + part),
        })
    }

    pub(crate) fn read<'a>(
        &mut self,
        count: usize,
        scratch: &'a mut RleScratch,
    ) -> Result<&'a [u32]> {
        // Most runs are short. A whole block costs less than a loop, and the next run overwrites its excess.
        const BLOCK: usize = 32;
        if scratch.wide.len() < count + BLOCK {
            scratch.wide.resize(count + BLOCK, 0);
        }
        let (width, numbers, mut done) = (self.width, &mut scratch.wide[..], 0);
        vectorised(
            #[inline(always)]
            || {
                self.for_each_run(
                    count,
                    #[inline(always)]
                    |data, run, part| {
                        match run.repeated {
                            Some(number) if part <= BLOCK => {
                                numbers[done..done + BLOCK].fill(number)
                            }
                            Some(number) => numbers[done..done + part].fill(number),
                            None => unpack(data, run.bit, width, &mut numbers[done..done + part]),
                        }
                        done += part;
                    },
                )
            },
        )?;
        Ok(&scratch.wide[..count])
    }
}

#[cold]
fn level_too_high(level: u32, max_level: usize) -> Error {
    error!(
        Corrupt,
        "a level is {level}, and the schema allows {max_level}"
    )
}
