//! A vector as two NEON registers.

use std::arch::aarch64::*;
use std::ops::{BitAnd, BitOr};

use bytemuck::{Pod, cast};

use super::{Simd, Vector};
use crate::kernel::cpu::Neon;

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Registers(uint8x16_t, uint8x16_t);

// SAFETY: the tests compare each operation with its definition.
unsafe impl Simd for Neon {
    type Vector = Registers;

    /// All code for this architecture is compiled with NEON.
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn vector(self, bytes: impl Pod) -> Registers {
        let [low, high] = cast(bytes);
        Registers(low, high)
    }

    #[inline(always)]
    fn halves(self, low: &[u8; 16], high: &[u8; 16]) -> Registers {
        Registers(cast(*low), cast(*high))
    }
}

/// `negated` is for shifts to the right, which NEON does as negative shifts to the left.
macro_rules! lane_by_lane {
    ($($name:ident: $instruction:ident $(negated $negate:ident)?,)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            // SAFETY: `self` proves NEON.
            unsafe {
                Self(
                    cast($instruction(cast(self.0), $($negate)?(cast(other.0)))),
                    cast($instruction(cast(self.1), $($negate)?(cast(other.1)))),
                )
            }
        }
    )*};
}

impl BitAnd for Registers {
    type Output = Self;
    lane_by_lane!(bitand: vandq_u8,);
}

impl BitOr for Registers {
    type Output = Self;
    lane_by_lane!(bitor: vorrq_u8,);
}

impl Registers {
    /// NEON cannot gather a bit from each byte. So each byte keeps the bit of its place among eight,
    /// and neighbours are added: here once, and twice more by the caller.
    #[inline(always)]
    fn pair_bits(self) -> uint8x16_t {
        let bits = cast([0x8040_2010_0804_0201_u64; 2]);
        let Self(low, high) = self & Self(bits, bits);
        // SAFETY: `self` proves NEON.
        unsafe { vpaddq_u8(low, high) }
    }

    /// For each 32-bit lane, the indexes of its four bytes. Those of -1 are past any table.
    #[inline(always)]
    fn byte_indexes(self, lanes: [i8; 8]) -> Self {
        let fours = |first: u32| cast([0, 1, 2, 3].map(|lane| (first + lane) * 0x0101_0101));
        let places = cast([0x0302_0100_u32; 4]);
        // SAFETY: `self` proves NEON.
        let starts = unsafe { vshlq_n_u8::<2>(cast(vdupq_n_u64(cast(lanes)))) };
        Self(starts, starts).shuffle(Self(fours(0), fours(4))) | Self(places, places)
    }
}

impl Vector for Registers {
    #[inline(always)]
    fn to<T: Pod>(self) -> T {
        cast([self.0, self.1])
    }

    lane_by_lane! {
        add8: vaddq_u8,
        min8: vminq_u8,
        max16: vmaxq_u16,
        add32: vaddq_u32,
        sub32: vsubq_u32,
        mul32: vmulq_u32,
        equal8: vceqq_u8,
        shl32: vshlq_u32,
        shr32: vshlq_u32 negated vnegq_s32,
        shl64: vshlq_u64,
        shr64: vshlq_u64 negated vnegq_s64,
        shuffle: vqtbl1q_u8,
    }

    #[inline(always)]
    fn shr8(self, bits: u8) -> Self {
        let left = cast([bits.wrapping_neg(); 16]);
        // SAFETY: `self` proves NEON.
        unsafe { Self(vshlq_u8(self.0, left), vshlq_u8(self.1, left)) }
    }

    #[inline(always)]
    fn narrow32(self, high: Self) -> Self {
        // SAFETY: `self` proves NEON.
        unsafe {
            Self(
                cast(vuzp1q_u16(cast(self.0), cast(self.1))),
                cast(vuzp1q_u16(cast(high.0), cast(high.1))),
            )
        }
    }

    #[inline(always)]
    fn narrow16(self, high: Self) -> Self {
        // SAFETY: `self` proves NEON.
        unsafe { Self(vuzp1q_u8(self.0, self.1), vuzp1q_u8(high.0, high.1)) }
    }

    #[inline(always)]
    fn shuffle_with(self, next: Self, indexes: Self) -> Self {
        // SAFETY: `self` proves NEON.
        unsafe {
            Self(
                vqtbl2q_u8(uint8x16x2_t(self.0, next.0), indexes.0),
                vqtbl2q_u8(uint8x16x2_t(self.1, next.1), indexes.1),
            )
        }
    }

    #[inline(always)]
    fn straddle(self, next: Self) -> Self {
        Self(self.1, next.0)
    }

    #[inline(always)]
    fn permute32(self, indexes: [i8; 8]) -> Self {
        Self(self.0, self.0).shuffle_with(Self(self.1, self.1), self.byte_indexes(indexes))
    }

    #[inline(always)]
    fn permute32_or(self, indexes: [i8; 8], filler: Self) -> Self {
        let (table, indexes) = (uint8x16x2_t(self.0, self.1), self.byte_indexes(indexes));
        // SAFETY: `self` proves NEON.
        unsafe {
            Self(
                vqtbx2q_u8(filler.0, table, indexes.0),
                vqtbx2q_u8(filler.1, table, indexes.1),
            )
        }
    }

    #[inline(always)]
    fn mask8(self) -> u32 {
        let pairs = self.pair_bits();
        // SAFETY: `self` proves NEON.
        unsafe {
            let fours = vpaddq_u8(pairs, pairs);
            vgetq_lane_u32::<0>(cast(vpaddq_u8(fours, fours)))
        }
    }

    #[inline(always)]
    fn mask8_with(self, high: Self) -> u64 {
        // SAFETY: `self` proves NEON.
        unsafe {
            let fours = vpaddq_u8(self.pair_bits(), high.pair_bits());
            vgetq_lane_u64::<0>(cast(vpaddq_u8(fours, fours)))
        }
    }

    #[inline(always)]
    fn fit16(self, high: Self) -> u16 {
        let bits: [u16; 16] = std::array::from_fn(|lane| 1 << lane);
        let [low_bits, high_bits] = cast(bits);
        // SAFETY: `self` proves NEON.
        unsafe {
            let low = vceqzq_u16(vuzp2q_u16(cast(self.0), cast(self.1)));
            let high = vceqzq_u16(vuzp2q_u16(cast(high.0), cast(high.1)));
            vaddvq_u16(vorrq_u16(
                vandq_u16(low, low_bits),
                vandq_u16(high, high_bits),
            ))
        }
    }
}
