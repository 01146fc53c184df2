//! `BYTE_STREAM_SPLIT`: the first bytes of all values, then their second bytes, and so on
//! (Encodings.md, "Byte Stream Split").

use bytes::Bytes;

use super::plain::too_few_values;
use super::values::Values;
use crate::error::Result;

pub(crate) struct ByteStreamSplitDecoder {
    data: Bytes,
    /// The number of values read so far.
    done: usize,
}

impl ByteStreamSplitDecoder {
    pub(super) fn new(data: Bytes) -> Self {
        Self { data, done: 0 }
    }

    /// The next `count` values of `width` bytes, plain-encoded.
    pub(super) fn read_plain(&mut self, count: usize, width: usize) -> Result<Vec<u8>> {
        let total = self.data.len() / width.max(1);
        if total < self.done + count || total * width != self.data.len() {
            return Err(too_few_values());
        }
        let mut plain = vec![0; count * width];
        let stream = |byte: usize| &self.data[byte * total + self.done..][..count];
        match width {
            4 => join_streams::<4>(std::array::from_fn(stream), &mut plain),
            8 => join_streams::<8>(std::array::from_fn(stream), &mut plain),
            _ => (0..width).for_each(|byte| {
                plain[byte..]
                    .iter_mut()
                    .step_by(width)
                    .zip(stream(byte))
                    .for_each(|(to, from)| *to = *from);
            }),
        }
        self.done += count;
        Ok(plain)
    }
}

fn join_streams<const N: usize>(streams: [&[u8]; N], out: &mut [u8]) {
    let values = out.as_chunks_mut::<N>().0;
    let streams = streams.map(|stream| &stream[..values.len()]);
    for (index, value) in values.iter_mut().enumerate() {
        *value = std::array::from_fn(|byte| streams[byte][index]);
    }
}

pub(crate) fn encode(values: &Values<'_>, out: &mut Vec<u8>) {
    match values {
        Values::Bits32(words) => {
            (0..4).for_each(|byte| out.extend(words.iter().map(|word| (word >> (8 * byte)) as u8)))
        }
        Values::Bits64(words) => {
            (0..8).for_each(|byte| out.extend(words.iter().map(|word| (word >> (8 * byte)) as u8)))
        }
        _ => {
            let width = values.span(0..1).len();
            (0..width).for_each(|byte| {
                out.extend(values.data().chunks_exact(width).map(|value| value[byte]))
            });
        }
    }
}
