//! XZ streams.

use std::io::Write;

use liblzma::stream::{Action, CONCATENATED, Check, Error, Filters, LzmaOptions, Status, Stream};
use liblzma::write::XzEncoder;

use super::Method::Xz;
use super::size::Size;
use crate::error::Result;

/// Twice the dictionary of the highest preset. A header can ask for 4 GiB.
pub(super) const DECODER_MEMORY: u64 = 128 << 20;

fn encoder(level: u32, len: usize) -> Result<Stream, Error> {
    // The presets' dictionaries, as powers of two. One larger than the input only costs memory.
    const DICTIONARY_BITS: [u32; 10] = [18, 20, 21, 22, 22, 23, 23, 24, 25, 26];
    let mut options = LzmaOptions::new_preset(level)?;
    options.dict_size(len.clamp(4096, 1 << DICTIONARY_BITS[level.min(9) as usize]) as u32);
    Stream::new_stream_encoder(Filters::new().lzma2(&options), Check::Crc64)
}

pub(super) fn compress(level: u32, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let stream = encoder(level, input.len()).map_err(|cause| Xz.failed(cause))?;
    let mut encoder = XzEncoder::new_stream(out, stream);
    let result = encoder.write_all(input).and_then(|()| encoder.finish());
    result.map(drop).map_err(|cause| Xz.failed(cause))
}

pub(super) fn decompress(input: &[u8], size: Size, out: &mut Vec<u8>) -> Result<()> {
    let damaged = |cause| Xz.damaged(cause);
    let mut stream = Stream::new_stream_decoder(DECODER_MEMORY, CONCATENATED).map_err(damaged)?;
    size.drain(Xz, input, out, |input, out| {
        let before = stream.total_in();
        let status = stream.process_vec(input, out, Action::Finish);
        *input = &input[(stream.total_in() - before) as usize..];
        Ok(status.map_err(damaged)? == Status::StreamEnd)
    })
}
