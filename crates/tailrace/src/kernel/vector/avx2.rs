//! A vector as one AVX2 register.

use std::arch::x86_64::*;
use std::ops::{BitAnd, BitOr};

use bytemuck::{Pod, cast};

use super::{Simd, Vector};
use crate::kernel::cpu::Avx2;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Register(__m256i);

// SAFETY: the tests compare each operation with its definition.
unsafe impl Simd for Avx2 {
    type Vector = Register;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` proves the features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn vector(self, bytes: impl Pod) -> Register {
        Register(cast(bytes))
    }

    #[inline(always)]
    fn halves(self, low: &[u8; 16], high: &[u8; 16]) -> Register {
        // SAFETY: `self` proves AVX2.
        Register(unsafe { _mm256_set_m128i(cast(*high), cast(*low)) })
    }
}

macro_rules! lane_by_lane {
    ($($name:ident: $instruction:ident,)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            // SAFETY: `self` proves AVX2.
            Self(unsafe { $instruction(self.0, other.0) })
        }
    )*};
}

impl BitAnd for Register {
    type Output = Self;
    lane_by_lane!(bitand: _mm256_and_si256,);
}

impl BitOr for Register {
    type Output = Self;
    lane_by_lane!(bitor: _mm256_or_si256,);
}

/// Packing works within halves, and this order of 64-bit lanes undoes that.
const IN_ORDER: i32 = 0b11_01_10_00;

impl Vector for Register {
    #[inline(always)]
    fn to<T: Pod>(self) -> T {
        cast(self.0)
    }

    lane_by_lane! {
        add8: _mm256_add_epi8,
        min8: _mm256_min_epu8,
        max16: _mm256_max_epu16,
        add32: _mm256_add_epi32,
        sub32: _mm256_sub_epi32,
        mul32: _mm256_mullo_epi32,
        equal8: _mm256_cmpeq_epi8,
        shl32: _mm256_sllv_epi32,
        shr32: _mm256_srlv_epi32,
        shl64: _mm256_sllv_epi64,
        shr64: _mm256_srlv_epi64,
        shuffle: _mm256_shuffle_epi8,
    }

    #[inline(always)]
    fn shr8(self, bits: u8) -> Self {
        self.shr32(Self(cast([u32::from(bits); 8]))) & Self(cast([u8::MAX >> bits; 32]))
    }

    #[inline(always)]
    fn narrow32(self, high: Self) -> Self {
        let halves = Self(cast([0xffff_u32; 8]));
        let (low, high) = ((self & halves).0, (high & halves).0);
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_permute4x64_epi64::<IN_ORDER>(_mm256_packus_epi32(low, high)) })
    }

    #[inline(always)]
    fn narrow16(self, high: Self) -> Self {
        let halves = Self(cast([0xff_u16; 16]));
        let (low, high) = ((self & halves).0, (high & halves).0);
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_permute4x64_epi64::<IN_ORDER>(_mm256_packus_epi16(low, high)) })
    }

    #[inline(always)]
    fn shuffle_with(self, next: Self, indexes: Self) -> Self {
        // Each sum sets the top bit of the indexes that belong to the other vector.
        self.shuffle(indexes.add8(Self(cast([0x70_u8; 32]))))
            | next.shuffle(indexes.add8(Self(cast([0xf0_u8; 32]))))
    }

    #[inline(always)]
    fn straddle(self, next: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe { _mm256_permute2x128_si256::<0x21>(self.0, next.0) })
    }

    #[inline(always)]
    fn permute32(self, indexes: [i8; 8]) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(unsafe {
            let indexes = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(indexes)));
            _mm256_permutevar8x32_epi32(self.0, indexes)
        })
    }

    #[inline(always)]
    fn permute32_or(self, indexes: [i8; 8], filler: Self) -> Self {
        // SAFETY: `self` proves AVX2.
        Self(cast(unsafe {
            let signs = _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(cast(indexes)));
            _mm256_blendv_ps(self.permute32(indexes).to(), filler.to(), cast(signs))
        }))
    }

    #[inline(always)]
    fn mask8(self) -> u32 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_movemask_epi8(self.0) as u32 }
    }

    #[inline(always)]
    fn mask8_with(self, high: Self) -> u64 {
        u64::from(self.mask8()) | u64::from(high.mask8()) << 32
    }

    #[inline(always)]
    fn fit16(self, high: Self) -> u16 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let low = _mm256_cmpeq_epi32(_mm256_srli_epi32::<16>(self.0), _mm256_setzero_si256());
            let high = _mm256_cmpeq_epi32(_mm256_srli_epi32::<16>(high.0), _mm256_setzero_si256());
            (_mm256_movemask_ps(cast(low)) | _mm256_movemask_ps(cast(high)) << 8) as u16
        }
    }
}
