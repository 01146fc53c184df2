//! Compressed bytes after one that names their form: 0 for Snappy's elements, 1 for an LZ4 block,
//! or 2 and a length of two bytes for LZ4 in frames or Hadoop's framing.
//!
//! In a file, nearly every change to such bytes contradicts a stated size. Here the sizes are made
//! to fit, and the result is compared with that of another decoder.

#![no_main]

use tailrace::Limit;
use tailrace::arrow_array::cast::AsArray;
use tailrace_fuzz::{varint, zigzag};

/// Parquet's numbers for the codecs.
const SNAPPY: usize = 1;
const LZ4_FRAMED: usize = 5;
const LZ4_RAW: usize = 7;

const MAX_PLAIN_BYTES: usize = 1 << 17;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [0, elements @ ..] => {
        let block = |len| [&varint(len), elements].concat();
        let plain = |len| snap::raw::Decoder::new().decompress_vec(&block(len));
        let len = match plain(MAX_PLAIN_BYTES) {
            Err(snap::Error::HeaderMismatch { got_len, .. }) => got_len as usize,
            _ => elements.len() * 2,
        };
        if len > 0 {
            assert_eq!(decompress(SNAPPY, &block(len), len), plain(len).ok());
        }
    }
    [1, block @ ..] => match lz4_flex::block::decompress(block, MAX_PLAIN_BYTES) {
        Ok(plain) if !plain.is_empty() => {
            assert_eq!(decompress(LZ4_RAW, block, plain.len() - 1), None);
            assert_eq!(decompress(LZ4_RAW, block, plain.len()), Some(plain));
        }
        // Decoders differ in how a block may end, so this one need not fail.
        _ => drop(decompress(LZ4_RAW, block, block.len() * 2)),
    },
    [2, high, low, framed @ ..] => {
        decompress(LZ4_FRAMED, framed, u16::from_be_bytes([*high, *low]).into());
    }
    _ => {}
});

/// Reads `stored` as the only page of a Parquet file, whose only value has `len` bytes.
fn decompress(codec: usize, stored: &[u8], len: usize) -> Option<Vec<u8>> {
    if len == 0 {
        return None;
    }
    let file = file(codec, stored, len);
    // The width of a fixed-length value counts against this limit.
    let options = tailrace_fuzz::options().max(Limit::Items, len as u64);
    let batch = tailrace_fuzz::decode(&file, options, None)?;
    Some(batch.column(0).as_fixed_size_binary().value(0).to_vec())
}

fn file(codec: usize, stored: &[u8], len: usize) -> Vec<u8> {
    let (codec, len) = (zigzag(codec), zigzag(len));
    // In Thrift, a field starts with the step to its id and its type, four bits each.
    let page = [
        b"\x15\x00\x15".as_slice(), // A data page, and its two sizes.
        &len,
        b"\x15",
        &zigzag(stored.len()),
        b"\x2c\x15\x02\x15\x00\x15\x06\x15\x06\x00\x00", // One plain value.
        stored,
    ]
    .concat();
    let size = zigzag(page.len());
    let footer = [
        b"\x15\x02\x19\x2c\x48\x01r\x15\x02\x00".as_slice(), // The version and the schema's root.
        b"\x15\x0e\x15",                                     // A required column of fixed length.
        &len,
        b"\x15\x00\x18\x01c\x00",
        b"\x16\x02\x19\x1c\x19\x1c\x26\x08", // One row, in one group, in one chunk.
        b"\x1c\x15\x0e\x19\x15\x00\x19\x18\x01c\x15", // Its type, encodings, path and codec.
        &codec,
        b"\x16\x02\x16", // Its values, sizes and offset.
        &size,
        b"\x16",
        &size,
        b"\x26\x08\x00\x00\x16", // The group's size and rows.
        &size,
        b"\x16\x02\x00\x00",
    ]
    .concat();
    let footer_len = (footer.len() as u32).to_le_bytes();
    [b"PAR1".as_slice(), &page, &footer, &footer_len, b"PAR1"].concat()
}
