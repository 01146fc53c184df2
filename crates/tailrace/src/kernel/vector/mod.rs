//! Vectors of 32 bytes, so that a kernel is written once for AVX2 and NEON.
//!
//! Portable code does not imitate them, since a shuffle is slow a byte at a time. It has loops of
//! its own.
//!
//! A kernel runs inside [`Simd::enter`], and all that it calls must be `#[inline(always)]`. A closure
//! or an `array::map` that is not inlined is compiled without AVX2, and calls a function for each
//! instruction.

#![allow(unsafe_code)]
#![allow(dead_code, reason = "each format uses only some operations")]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(test)]
mod tests;

use std::ops::{BitAnd, BitOr};

use bytemuck::Pod;

/// The token of an instruction set that has vectors. Only it makes them, so holding a vector too
/// proves that the instructions are safe to run.
///
/// # Safety
/// Each operation of the token and its vector does exactly what its documentation says. Unchecked
/// loads and stores depend on their results.
pub(crate) unsafe trait Simd: Copy {
    type Vector: Vector;

    /// Calls `work`, which is compiled for these instructions if it is inlined.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    /// The vector of any value of 32 bytes.
    fn vector(self, bytes: impl Pod) -> Self::Vector;

    fn halves(self, low: &[u8; 16], high: &[u8; 16]) -> Self::Vector;

    #[inline(always)]
    fn each8(self, byte: u8) -> Self::Vector {
        self.vector([byte; 32])
    }

    #[inline(always)]
    fn each32(self, number: u32) -> Self::Vector {
        self.vector([number; 8])
    }

    #[inline(always)]
    fn each64(self, number: u64) -> Self::Vector {
        self.vector([number; 4])
    }
}

/// The number in a method's name is the bits in a lane. Lanes are unsigned, and arithmetic wraps.
pub(crate) trait Vector: Copy + BitAnd<Output = Self> + BitOr<Output = Self> {
    /// The same 32 bytes as another type.
    fn to<T: Pod>(self) -> T;

    fn add8(self, other: Self) -> Self;
    fn min8(self, other: Self) -> Self;
    fn max16(self, other: Self) -> Self;
    fn add32(self, other: Self) -> Self;
    fn sub32(self, other: Self) -> Self;
    fn mul32(self, other: Self) -> Self;

    /// All ones in each lane that is equal in both, and zero elsewhere.
    fn equal8(self, other: Self) -> Self;

    /// `bits` is below 8.
    fn shr8(self, bits: u8) -> Self;

    /// Each lane has a count of its own, up to the lane's width, which gives zero.
    fn shl32(self, bits: Self) -> Self;
    fn shr32(self, bits: Self) -> Self;
    fn shl64(self, bits: Self) -> Self;
    fn shr64(self, bits: Self) -> Self;

    /// The low half of each lane, of this and then of `high`.
    fn narrow32(self, high: Self) -> Self;
    fn narrow16(self, high: Self) -> Self;

    /// The bytes at `indexes` within each half. An index is below 16, or from 128 for a zero.
    fn shuffle(self, indexes: Self) -> Self;

    /// The same for indexes below 32. Those from 16 count in the same half of `next`.
    fn shuffle_with(self, next: Self, indexes: Self) -> Self;

    /// The high half of this, and then the low half of `next`.
    fn straddle(self, next: Self) -> Self;

    /// The lanes at `indexes`, each of which is below 8.
    fn permute32(self, indexes: [i8; 8]) -> Self;

    /// The same, but an index of -1 keeps the lane of `filler`.
    fn permute32_or(self, indexes: [i8; 8], filler: Self) -> Self;

    /// A bit for each byte, which must be all ones or zero.
    fn mask8(self) -> u32;

    /// The same for this and then `high`. NEON takes less time than for each alone.
    fn mask8_with(self, high: Self) -> u64;

    /// A bit for each 32-bit lane, of this and then of `high`, that fits 16 bits.
    fn fit16(self, high: Self) -> u16;
}
