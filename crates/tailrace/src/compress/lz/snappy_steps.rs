//! Finds how far Snappy's elements reach, for many possible starts at once.
//!
//! Finding the next tag sets the pace of decoding, since each depends on the last. With these tables,
//! one load passes two elements.

use std::hint::select_unpredictable;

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

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    pub(super) fn measure_avx2(&mut self, input: &[u8; BLOCK + BEYOND], pairing: Pairing) {
        use std::arch::x86_64::*;

        use bytemuck::cast;

        let each = |byte: u8| _mm256_set1_epi8(byte as i8);
        let step = |tags: [u8; 32]| {
            let kind = _mm256_and_si256(cast(tags), each(3));
            let high = _mm256_and_si256(_mm256_srli_epi16::<2>(cast(tags)), each(63));
            let is_literal = _mm256_cmpeq_epi8(kind, each(0));
            let literals = _mm256_and_si256(_mm256_add_epi8(high, each(1)), is_literal);
            _mm256_add_epi8(_mm256_or_si256(literals, kind), each(1))
        };
        let places: __m256i = cast(std::array::from_fn::<u8, 32, _>(|at| at as u8 % 16));
        let vectors = input.as_chunks().0;
        let outputs =
            (self.one.as_chunks_mut::<32>().0.iter_mut()).zip(self.two.as_chunks_mut::<32>().0);
        let longest = each(LONGEST_FIRST as u8);
        let mut steps = step(vectors[0]);
        for ((one, two), tags) in outputs.zip(vectors.windows(2)) {
            let next = step(tags[1]);
            let mut first = steps;
            if pairing == Pairing::Sequences {
                let is_literal =
                    _mm256_cmpeq_epi8(_mm256_and_si256(cast(tags[0]), each(3)), each(0));
                first = _mm256_andnot_si256(
                    _mm256_cmpgt_epi8(first, longest),
                    _mm256_and_si256(first, is_literal),
                );
            }
            // A shuffle reaches 16 bytes, and gives zero for an index with its top bit set.
            let later = _mm256_permute2x128_si256::<0x21>(steps, next);
            let ends = _mm256_add_epi8(_mm256_min_epu8(first, longest), places);
            let second = _mm256_or_si256(
                _mm256_shuffle_epi8(steps, _mm256_add_epi8(ends, each(0x70))),
                _mm256_shuffle_epi8(later, _mm256_sub_epi8(ends, each(16))),
            );
            (*one, *two) = (cast(first), cast(_mm256_add_epi8(first, second)));
            steps = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::cpu::Cpu;
    use super::*;
    use crate::kernel::cpu::{InstructionSet, Portable, instruction_set};

    #[test]
    fn the_instruction_sets_agree() {
        let mut rng = fastrand::Rng::with_seed(1);
        for pairing in [Pairing::Any, Pairing::Sequences].repeat(20) {
            let input = std::array::from_fn(|_| rng.u8(..) >> rng.u8(..3));
            let (mut best, mut plain) = (Steps::new(), Steps::new());
            on_best_cpu!(Cpu::measure(&input, pairing, &mut best));
            plain.measure_plain(&input, pairing);
            assert_eq!((best.one, best.two), (plain.one, plain.two));
        }
    }
}
