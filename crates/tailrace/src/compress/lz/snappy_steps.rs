//! Finds how far Snappy's elements reach, for many possible starts at once.
//!
//! Finding the next tag sets the pace of decoding, since each depends on the last. With these tables,
//! one load passes two elements.

use std::hint::select_unpredictable;

use crate::kernel::vector::{Simd, Vector};

/// How many bytes of input are measured at a time, and how many more that reads.
pub(super) const BLOCK: usize = 1024;
pub(super) const BEYOND: usize = 32;
/// `two` is right only where the first element takes at most this many bytes.
pub(super) const LONGEST_FIRST: usize = 16;

/// Which two elements make a step.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairing {
    /// The next two, of either kind.
    Any,
    /// A short literal, if one is next, and the copy after it. That takes fewer instructions than any
    /// two elements do, and more than one does.
    Sequences,
}

impl Pairing {
    /// Judges by the first elements of `input`. Sequences also take longer copies.
    pub(super) fn suited_to(input: &[u8; BLOCK + BEYOND]) -> Self {
        const SAMPLE: usize = 64;
        let (mut at, mut gain) = (0, 0);
        for _ in 0..SAMPLE {
            let tag = input[at % BLOCK];
            gain += usize::from(tag & 3 == 0) + 4 * usize::from((tag & 3 == 2) & (tag >> 2 >= 16));
            at += usize::from(step(tag));
        }
        if 8 * gain >= 3 * SAMPLE {
            Self::Sequences
        } else {
            Self::Any
        }
    }
}

fn step(tag: u8) -> u8 {
    select_unpredictable(tag & 3 == 0, (tag >> 2) + 2, (tag & 3) + 1)
}

/// For each byte, the bytes that an element would take if its tag were there, unless that element is
/// a literal with a separate length or a copy with a 4-byte offset.
pub(super) struct Steps {
    /// In sequences, it is zero for all but literals of at most [`LONGEST_FIRST`] bytes, tag included.
    pub(super) one: [u8; BLOCK],
    /// The same for that element and the next together.
    pub(super) two: [u8; BLOCK],
}

impl Steps {
    pub(super) fn new() -> Self {
        Self {
            one: [0; BLOCK],
            two: [0; BLOCK],
        }
    }

    pub(super) fn measure_plain(&mut self, input: &[u8; BLOCK + BEYOND], pairing: Pairing) {
        for at in 0..BLOCK {
            let mut first = step(input[at]);
            if pairing == Pairing::Sequences
                && (input[at] & 3 != 0 || usize::from(first) > LONGEST_FIRST)
            {
                first = 0;
            }
            self.one[at] = first;
            self.two[at] = first + step(input[at + usize::from(first).min(LONGEST_FIRST)]);
        }
    }

    #[inline(always)]
    pub(super) fn measure_vectors(
        &mut self,
        simd: impl Simd,
        input: &[u8; BLOCK + BEYOND],
        pairing: Pairing,
    ) {
        let places = simd.vector(std::array::from_fn::<u8, 32, _>(|at| at as u8 % 16));
        let longest = simd.each8(LONGEST_FIRST as u8);
        let vectors = input.as_chunks().0;
        let outputs =
            (self.one.as_chunks_mut::<32>().0.iter_mut()).zip(self.two.as_chunks_mut::<32>().0);
        let (mut steps, mut are_literals) = steps_of(simd, vectors[0]);
        for ((one, two), tags) in outputs.zip(&vectors[1..]) {
            let next = steps_of(simd, *tags);
            let (mut first, mut reach) = (steps, steps.min8(longest));
            if pairing == Pairing::Sequences {
                first = steps & are_literals & reach.equal8(steps);
                reach = first;
            }
            let second = steps.shuffle_with(steps.straddle(next.0), reach.add8(places));
            (*one, *two) = (first.to(), first.add8(second).to());
            (steps, are_literals) = next;
        }
    }
}

/// The [`step`] of each tag, and whether it is a literal's.
#[inline(always)]
fn steps_of<S: Simd>(simd: S, tags: [u8; 32]) -> (S::Vector, S::Vector) {
    let (tags, one) = (simd.vector(tags), simd.each8(1));
    let kinds = tags & simd.each8(3);
    let are_literals = kinds.equal8(simd.each8(0));
    let literals = tags.shr8(2).add8(one) & are_literals;
    ((literals | kinds).add8(one), are_literals)
}

#[cfg(test)]
mod tests {
    use super::super::cpu::Cpu;
    use super::*;
    use crate::kernel::cpu::with_best_cpu;

    #[test]
    fn the_instruction_sets_agree() {
        let mut rng = fastrand::Rng::with_seed(1);
        for pairing in [Pairing::Any, Pairing::Sequences].repeat(20) {
            let input = std::array::from_fn(|_| rng.u8(..) >> rng.u8(..3));
            let (mut best, mut plain) = (Steps::new(), Steps::new());
            with_best_cpu!(|cpu| cpu.measure(&input, pairing, &mut best));
            plain.measure_plain(&input, pairing);
            assert_eq!((best.one, best.two), (plain.one, plain.two));
        }
    }
}
