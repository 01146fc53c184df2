//! Base-128 varints, a word at a time.

pub(crate) use super::cpu::Portable;

const MORE: u64 = 0x8080_8080_8080_8080;

/// The most bytes that a varint takes.
pub(crate) const LONGEST: usize = 10;

/// A way to move between a number and its groups of seven bits.
pub(crate) trait VarintOps: Copy {
    /// Joins the low seven bits of each byte.
    fn gather(self, word: u64) -> u64;

    /// Puts the low 56 bits in the low seven bits of each byte.
    fn spread(self, value: u64) -> u64;

    /// Calls `work`, compiled for these instructions if it is marked `#[inline(always)]`.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;
}

impl VarintOps for Portable {
    #[inline(always)]
    fn gather(self, word: u64) -> u64 {
        let word = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
        let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x3fff_0000_3fff_0000) >> 2;
        (word & 0x0fff_ffff) | (word >> 32) << 28
    }

    #[inline(always)]
    fn spread(self, value: u64) -> u64 {
        let word = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
        let word = (word & 0x0000_3fff_0000_3fff) | (word & 0x0fff_c000_0fff_c000) << 2;
        (word & 0x007f_007f_007f_007f) | (word & 0x3f80_3f80_3f80_3f80) << 1
    }

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::x86_64::{_pdep_u64, _pext_u64};

    use super::{MORE, VarintOps};
    use crate::kernel::cpu::FastBmi2;

    impl VarintOps for FastBmi2 {
        #[inline(always)]
        fn gather(self, word: u64) -> u64 {
            // SAFETY: `self` proves BMI2.
            unsafe { _pext_u64(word, !MORE) }
        }

        #[inline(always)]
        fn spread(self, value: u64) -> u64 {
            // SAFETY: `self` proves BMI2.
            unsafe { _pdep_u64(value, !MORE) }
        }

        #[inline(always)]
        fn enter<R>(self, work: impl FnOnce() -> R) -> R {
            #[target_feature(enable = "bmi1,bmi2,lzcnt")]
            #[inline(never)]
            fn enabled<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: `self` proves the features.
            unsafe { enabled(work) }
        }
    }
}

/// Evaluates `$body` with `$varints` bound to the fastest [`VarintOps`] of this processor.
macro_rules! with_varint_ops {
    ($varints:ident => $body:expr) => {
        match $crate::kernel::cpu::fast_bmi2() {
            #[cfg(target_arch = "x86_64")]
            Some($varints) => $body,
            None => {
                let $varints = $crate::kernel::cpu::Portable;
                $body
            }
        }
    };
}
pub(crate) use with_varint_ops;

/// The varint that `bytes` start with, and what follows it. `None` if it is cut off or passes 64 bits.
#[inline(always)]
pub(crate) fn read(varints: impl VarintOps, bytes: &[u8]) -> Option<(u64, &[u8])> {
    if let Some(word) = bytes.first_chunk() {
        let word = u64::from_le_bytes(*word);
        if word & 0x80 == 0 {
            return Some((word & 0x7f, &bytes[1..]));
        }
        let ends = !word & MORE;
        if ends != 0 {
            let len = ends.trailing_zeros() as usize / 8 + 1;
            return Some((varints.gather(word & (ends ^ (ends - 1))), &bytes[len..]));
        }
        if let Some(&[.., ninth, tenth]) = bytes.first_chunk::<LONGEST>() {
            let has_tenth = ninth >> 7;
            let tenth = tenth * has_tenth;
            let value =
                varints.gather(word) | u64::from(ninth & 0x7f) << 56 | u64::from(tenth) << 63;
            return (tenth < 2).then(|| (value, &bytes[9 + usize::from(has_tenth)..]));
        }
    }
    let (value, len) = read_bytewise(bytes);
    (len > 0).then(|| (value, &bytes[len..]))
}

/// The value and its length, which is 0 if there is none.
#[cold]
fn read_bytewise(bytes: &[u8]) -> (u64, usize) {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(LONGEST).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < if index == LONGEST - 1 { 2 } else { 0x80 } {
            return (value, index + 1);
        }
    }
    (0, 0)
}

/// Writes `value` at the start of `out`, which has [`LONGEST`] bytes or more, and gives its length.
/// The bytes after it may change too.
#[inline(always)]
pub(crate) fn write(varints: impl VarintOps, value: u64, out: &mut [u8]) -> usize {
    let word = varints.spread(value);
    if value >> 56 == 0 {
        let top = (word | 1).ilog2();
        out[..8].copy_from_slice(&(word | MORE & ((1 << top) - 1)).to_le_bytes());
        return top as usize / 8 + 1;
    }
    out[..8].copy_from_slice(&(word | MORE).to_le_bytes());
    out[8..LONGEST].copy_from_slice(&[(value >> 56) as u8, 1]);
    9 + (value >> 63) as usize
}

#[inline(always)]
pub(crate) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

#[inline(always)]
pub(crate) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plainly(mut value: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        while value >= 0x80 {
            bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        bytes.push(value as u8);
        bytes
    }

    fn agrees_with_a_plain_loop(varints: impl VarintOps) {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, u64::MAX >> bit]);
        let others: Vec<_> = (0..2000)
            .map(|_| random.u64(..) >> random.u32(..64))
            .collect();
        for value in edges.chain(others) {
            let mut bytes = plainly(value);
            let mut out = [0; LONGEST];
            let len = write(varints, value, &mut out);
            assert_eq!(out[..len], bytes);
            assert_eq!(read(varints, &bytes[..len - 1]), None);
            for _ in 0..12 {
                assert_eq!(read(varints, &bytes), Some((value, &bytes[len..])));
                bytes.push(random.u8(..));
            }
            assert_eq!(zigzag(unzigzag(value)), value);
        }
        for tenth in [2, 0x7f, 0x80, 0x81] {
            assert_eq!(read(varints, &[&[0xff; 9][..], &[tenth, 0]].concat()), None);
        }
    }

    #[test]
    fn the_portable_and_the_fastest_agree_with_a_plain_loop() {
        agrees_with_a_plain_loop(Portable);
        with_varint_ops!(varints => agrees_with_a_plain_loop(varints));
    }
}
