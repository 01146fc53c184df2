//! Decodes repetition and definition levels into bitmaps. Scattered nulls make runs of a few dozen
//! levels, so the cost of a run counts for more than that of a level.

use std::hint::select_unpredictable;

use super::{RleDecoder, RleScratch, level_too_high};
use crate::error::Result;
use crate::kernel::bitmap::{BitWriter, Bitmap};
use crate::kernel::cpu::vectorised;
use crate::kernel::unpack::word_at;

/// A run with a header of one byte repeats its level fewer times, or has fewer groups of eight.
const SHORT_RUN: usize = 64;

impl RleDecoder {
    /// Decodes the next `count` levels into one bitmap for each level: bitmap `n` marks the levels
    /// above `n`.
    pub(crate) fn read_bitmaps(
        &mut self,
        count: usize,
        bitmaps: &mut [Bitmap],
        scratch: &mut RleScratch,
    ) -> Result<()> {
        bitmaps.iter_mut().for_each(Bitmap::clear);
        if self.run.left == 0 {
            self.run = self.run.next(&self.data, self.width)?;
        }
        let max_level = if let Some(level) = self.run.repeated.filter(|_| self.run.left >= count) {
            self.run.left -= count;
            (0..)
                .zip(bitmaps.iter_mut())
                .for_each(|(below, bitmap)| bitmap.fill(level > below, count));
            level
        } else if let [bitmap] = bitmaps {
            vectorised(
                #[inline(always)]
                || {
                    bitmap.rewrite(
                        count,
                        #[inline(always)]
                        |bits| self.read_one_bit_levels(count, bits),
                    )
                },
            )?
        } else {
            let max_level = vectorised(
                #[inline(always)]
                || self.read_bytes(count, &mut scratch.narrow),
            )?;
            (0..=u8::MAX)
                .zip(bitmaps.iter_mut())
                .for_each(|(below, bitmap)| bitmap.extend_above(&scratch.narrow[..count], below));
            max_level
        };
        if max_level as usize > bitmaps.len() {
            return Err(level_too_high(max_level, bitmaps.len()));
        }
        Ok(())
    }

    /// Decodes `count` levels of one bit. Gives the greatest that a run repeats.
    #[inline(always)]
    fn read_one_bit_levels(&mut self, mut count: usize, mut bits: BitWriter<'_>) -> Result<u32> {
        let (data, mut run, mut max_level) = (&self.data[..], self.run, 0);
        loop {
            let part = count.min(run.left);
            for done in (0..part).step_by(BitWriter::PIECE) {
                let word = match run.repeated {
                    Some(level) => u64::from(level > 0).wrapping_neg(),
                    None => word_at(data, run.bit + done),
                };
                bits.push(word, (part - done).min(BitWriter::PIECE));
            }
            max_level = max_level.max(run.repeated.unwrap_or(0));
            (run.left, run.bit, count) = (run.left - part, run.bit + part, count - part);
            // Both kinds of short run take one path, since nothing predicts which comes next.
            while let Some(window) = data
                .get(run.end..)
                .and_then(<[u8]>::first_chunk::<{ SHORT_RUN + 8 }>)
                && count > 0
            {
                let (head, level) = (usize::from(window[0]), window[1]);
                let (is_packed, units) = (head % 2, head / 2);
                let len = units << (3 * is_packed);
                if units >= SHORT_RUN || len > count {
                    break;
                }
                let packed = (is_packed as u64).wrapping_neg();
                let repeated = u64::from(level > 0).wrapping_neg() & !packed;
                max_level = max_level.max(u32::from(level) & !packed as u32);
                let mut done = 0;
                while {
                    let word: u64 =
                        bytemuck::pod_read_unaligned(&window[1 + done / 8 % SHORT_RUN..][..8]);
                    bits.push(word & packed | repeated, (len - done).min(BitWriter::PIECE));
                    done += BitWriter::PIECE;
                    done < len
                } {}
                count -= len;
                run.end += 1 + select_unpredictable(is_packed == 1, units, 1);
            }
            if count == 0 {
                self.run = run;
                return Ok(max_level);
            }
            run = run.next(data, 1)?;
        }
    }

    /// Decodes `count` levels to the start of `levels`, and gives the greatest.
    #[inline(always)]
    fn read_bytes(&mut self, count: usize, levels: &mut Vec<u8>) -> Result<u32> {
        // A run may write past its end, which the next one overwrites.
        if levels.len() < count + SHORT_RUN {
            levels.resize(count + SHORT_RUN, 0);
        }
        let (width, levels, mut done) = (self.width, &mut levels[..], 0);
        assert!(width <= 8, "a schema with higher levels is refused");
        self.for_each_run(
            count,
            #[inline(always)]
            |data, run, part| {
                match run.repeated {
                    Some(level) if part <= SHORT_RUN => {
                        levels[done..done + SHORT_RUN].fill(level as u8)
                    }
                    Some(level) => levels[done..done + part].fill(level as u8),
                    None => {
                        let groups = levels[done..done + part.next_multiple_of(8)]
                            .as_chunks_mut()
                            .0;
                        for (index, group) in groups.iter_mut().enumerate() {
                            *group = to_bytes(word_at(data, run.bit + index * 8 * width), width);
                        }
                    }
                }
                done += part;
            },
        )?;
        Ok(levels[..count]
            .iter()
            .fold(0, |most, it| most.max(*it))
            .into())
    }
}

/// The eight lowest numbers of `width` bits in `word`. Each step moves every other group apart.
#[inline(always)]
fn to_bytes(word: u64, width: usize) -> [u8; 8] {
    let step = |word: u64, numbers: usize, places: u64| {
        let mask = ((1 << (numbers * width)) - 1) * places;
        word & mask | (word >> (numbers * width) & mask) << (numbers * 8)
    };
    step(
        step(step(word, 4, 1), 2, 1 | 1 << 32),
        1,
        0x0001_0001_0001_0001,
    )
    .to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::parquet::metadata::varint::write_varint;

    #[test]
    fn runs_of_any_length_give_their_levels_however_they_are_read() {
        let mut rng = fastrand::Rng::with_seed(5);
        for max_level in [1_u8, 1, 1, 1, 2, 3, 5, 12, 20, 40, 100, 255] {
            let width = 8 - max_level.leading_zeros() as usize;
            let (mut levels, mut data) = (Vec::new(), Vec::new());
            for _ in 0..300 {
                let most = [4, 70, 300][rng.usize(..3)];
                let units = rng.usize(..most);
                let is_packed = rng.bool();
                write_varint(units as u64 * 2 + u64::from(is_packed), &mut data);
                if is_packed {
                    let mut bits = Bitmap::default();
                    for _ in 0..units * 8 {
                        let level = rng.u8(..=max_level);
                        (0..width).for_each(|bit| bits.fill(level >> bit & 1 == 1, 1));
                        levels.push(level);
                    }
                    data.extend(&bits.bytes()[..units * width]);
                } else {
                    data.push(rng.u8(..=max_level));
                    levels.extend(std::iter::repeat_n(data[data.len() - 1], units));
                }
            }
            let mut decoder = RleDecoder::new(data.into(), width);
            let mut bitmaps = vec![Bitmap::default(); max_level.into()];
            let (mut scratch, mut rest) = (RleScratch::default(), &levels[..]);
            while let Some(part) = rest.split_off(..rng.usize(1..3000).min(rest.len().max(1))) {
                decoder
                    .read_bitmaps(part.len(), &mut bitmaps, &mut scratch)
                    .unwrap();
                for (below, bitmap) in (0..=u8::MAX).zip(&bitmaps).take(6) {
                    let mut expected = Bitmap::default();
                    part.iter()
                        .for_each(|level| expected.fill(*level > below, 1));
                    assert_eq!(*bitmap, expected, "levels up to {max_level}");
                }
            }
            assert!(decoder.read_bitmaps(1, &mut bitmaps, &mut scratch).is_err());
        }
    }

    #[test]
    fn a_level_too_high_among_short_runs_is_an_error() {
        for (width, max_level) in [(1, 1), (2, 2)] {
            let mut data = [20, 1].repeat(100);
            data[21] = 3;
            let mut bitmaps = vec![Bitmap::default(); max_level];
            let mut decoder = RleDecoder::new(data.into(), width);
            let error = decoder.read_bitmaps(1000, &mut bitmaps, &mut RleScratch::default());
            assert!(error.unwrap_err().to_string().contains("a level is 3"));
        }
    }
}
