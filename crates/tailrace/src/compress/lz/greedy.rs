//! Finding matches one after another, probing only where the last one ended.
//!
//! Where matches are long, this passes over most positions, which a scan cannot do.

use super::cpu::Cpu;
use super::encode::MIN_MATCH;
use super::matches::{Match, extend};
use super::scan::Scanner;

/// Finds matches that start in `start..stop`. Gives how many it found, and where it stopped.
#[inline(always)]
pub(super) fn find(
    cpu: impl Cpu,
    scanner: &mut Scanner,
    input: &[u8],
    start: usize,
    stop: usize,
    found: &mut [Match],
) -> (usize, usize) {
    let (mut at, mut literals, mut count) = (start, start, 0);
    while at < stop && count < found.len() {
        let offset = scanner.probe(input, at);
        let is_near = (1..=literals.min(0xffff)).contains(&offset);
        let end = if is_near {
            extend(cpu, input, at, offset)
        } else {
            at
        };
        if end < at + MIN_MATCH {
            at += 1;
            continue;
        }
        found[count] = Match::new(at, end, offset);
        found[count].extend_backwards(input, literals);
        (at, literals, count) = (end, end, count + 1);
    }
    (count, at)
}
