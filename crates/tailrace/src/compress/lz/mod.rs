//! Snappy and LZ4 blocks, which share a match finder and the copying of matches.

#![allow(unsafe_code)]

/// Repeats `$body` for each index. The compiler leaves a large body in a loop, with its arrays in memory.
macro_rules! unrolled {
    (for $index:ident in [$($value:literal),*] $body:block) => {$({
        let $index: usize = $value;
        $body
    })*};
}

mod copy;
mod cpu;
mod encode;
mod greedy;
mod lz4_decode;
mod lz4_encode;
mod matches;
mod numbers;
mod pairs;
mod portable;
mod scan;
mod snappy_decode;
mod snappy_encode;
mod snappy_steps;
mod snappy_tags;
#[cfg(test)]
mod tests;
mod vectors;
mod walk;

use std::fmt;

use crate::kernel::cpu::with_best_cpu;

/// The most bytes that one block can hold.
const MAX_BLOCK: usize = u32::MAX as usize;

/// Why a block does not decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// It ends inside an element.
    Cut,
    /// A copy starts outside the bytes produced so far.
    Offset,
    /// It holds more bytes than allowed.
    TooLong,
    /// The output could not grow.
    NoMemory,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cut => "it ends early",
            Self::Offset => "a copy starts outside the bytes before it",
            Self::TooLong => "it holds more bytes than it states",
            Self::NoMemory => "there is no memory for the decompressed bytes",
        })
    }
}

/// The part of an output that a block may touch.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// The first byte that a copy may read.
    pub(crate) start: usize,
    /// The length that the output may not pass.
    pub(crate) end: usize,
}

/// Appends the Snappy elements for at most [`MAX_BLOCK`] bytes, without the leading length.
pub(crate) fn snappy_encode(input: &[u8], out: &mut Vec<u8>) {
    snappy_encode::finish(sequences(snappy_encode::Snappy, input, out), out);
}

/// Appends the bytes of Snappy elements, which follow a block's leading length.
pub(crate) fn snappy_decode(input: &[u8], window: Window, out: &mut Vec<u8>) -> Result<(), Fault> {
    with_best_cpu!(|cpu| snappy_decode::decode(cpu, input, window, out))
}

/// Appends the LZ4 block for at most [`MAX_BLOCK`] bytes.
pub(crate) fn lz4_encode(input: &[u8], out: &mut Vec<u8>) {
    lz4_encode::finish(sequences(lz4_encode::Lz4, input, out), out);
}

/// As [`lz4_encode`], but appends nothing and gives `false` if the block would be no smaller.
pub(crate) fn lz4_encode_if_smaller(input: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let literals = sequences(lz4_encode::Lz4, input, out);
    let is_smaller = out.len() - start + literals.len() + literals.len() / 255 + 2 < input.len();
    if is_smaller {
        lz4_encode::finish(literals, out);
    } else {
        out.truncate(start);
    }
    is_smaller
}

fn sequences<'a>(format: impl encode::Elements, input: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    with_best_cpu!(|cpu| encode::sequences(cpu, format, input, out))
}

/// Appends the bytes of an LZ4 block.
pub(crate) fn lz4_decode(input: &[u8], window: Window, out: &mut Vec<u8>) -> Result<(), Fault> {
    with_best_cpu!(|cpu| lz4_decode::decode(cpu, input, window, out))
}
