//! What the match finders hand to the writers of elements.

use super::cpu::Cpu;

/// No match covers this many bytes at the end. LZ4 needs 5, and copying literals in vectors 12.
pub(super) const LAST_LITERALS: usize = 12;

/// The bytes `start..end` equal those `offset` before them. It may be too short to use, and may
/// overlap earlier matches.
#[derive(Clone, Copy, Default)]
pub(super) struct Match {
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) offset: u32,
}

impl Match {
    #[inline(always)]
    pub(super) fn new(start: usize, end: usize, offset: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
            offset: offset as u32,
        }
    }

    /// Moves the start back for as long as the bytes agree, but not before `first`.
    #[inline(always)]
    pub(super) fn extend_backwards(&mut self, input: &[u8], first: usize) {
        let (mut start, offset) = (self.start as usize, self.offset as usize);
        while start > first.max(offset) && input[start - 1] == input[start - 1 - offset] {
            start -= 1;
        }
        self.start = start as u32;
    }
}

/// Where a match that holds up to `end` stops.
#[inline(always)]
pub(super) fn extend(cpu: impl Cpu, input: &[u8], mut end: usize, offset: usize) -> usize {
    let input = &input[..input.len() - LAST_LITERALS];
    let (ours, theirs) = (&input[end..], &input[end - offset..]);
    for (ours, theirs) in ours.as_chunks().0.iter().zip(theirs.as_chunks().0) {
        let len = cpu.common_prefix(ours, theirs);
        if len < 32 {
            return end + len;
        }
        end += 32;
    }
    (end..input.len())
        .find(|&at| input[at] != input[at - offset])
        .unwrap_or(input.len())
}
