//! Finds, without tailrace, the bytes of a file that a checksum protects.
//!
//! No format has a checksum for its metadata, so a change elsewhere may give other values unnoticed.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use parquet::file::metadata::ParquetMetaDataReader;
use tailrace::Format;

use super::alter::boundaries;

/// The protected ranges of a sound file. None is empty.
pub(super) fn protected_ranges(format: Format, file: &Bytes) -> Vec<Range<usize>> {
    let mut ranges = match format {
        Format::Parquet => parquet_pages(file),
        Format::Avro => avro_blocks(file),
        _ => Vec::new(),
    };
    ranges.retain(|range| !range.is_empty());
    ranges
}

/// The data of each page whose `PageHeader` has a `crc`.
fn parquet_pages(file: &Bytes) -> Vec<Range<usize>> {
    const COMPRESSED_PAGE_SIZE: u8 = 3;
    const CRC: u8 = 4;
    let metadata = ParquetMetaDataReader::new().parse_and_finish(file).unwrap();
    let mut pages = Vec::new();
    let row_groups = metadata.row_groups().iter();
    for chunk in row_groups.flat_map(|row_group| row_group.columns()) {
        let (start, len) = chunk.byte_range();
        let end = (start + len) as usize;
        let mut rest = &file[start as usize..end];
        while !rest.is_empty() {
            let header = take_struct(&mut rest);
            let size = header[&COMPRESSED_PAGE_SIZE] as usize;
            let start = end - rest.len();
            if header.contains_key(&CRC) {
                pages.push(start..start + size);
            }
            rest = &rest[size..];
        }
    }
    pages
}

/// Takes a struct in Thrift's compact protocol, and returns its integers by field id. It knows only
/// what page headers use.
fn take_struct(input: &mut &[u8]) -> HashMap<u8, i64> {
    let mut integers = HashMap::new();
    let mut id = 0;
    while let header @ 1.. = *input.split_off_first().unwrap() {
        id += header >> 4;
        match header & 0xf {
            // A boolean's value is its type.
            1 | 2 => {}
            5 | 6 => _ = integers.insert(id, take_zigzag(input)),
            8 => {
                let len = take_varint(input) as usize;
                *input = &input[len..];
            }
            12 => _ = take_struct(input),
            other => panic!("a page header has a field of type {other}"),
        }
    }
    integers
}

/// The data of each block, if the codec has a checksum.
fn avro_blocks(file: &[u8]) -> Vec<Range<usize>> {
    let boundaries = boundaries(Format::Avro, file);
    let has_codec = |name: &str| {
        let entry = [b"avro.codec", &[2 * name.len() as u8][..], name.as_bytes()].concat();
        let mut windows = file[..boundaries[0]].windows(entry.len());
        windows.any(|window| window == entry)
    };
    if !["snappy", "bzip2", "xz"].into_iter().any(has_codec) {
        return Vec::new();
    }
    let data = |pair: &[usize]| {
        let mut block = &file[pair[0]..pair[1]];
        let _rows = take_zigzag(&mut block);
        let size = take_zigzag(&mut block) as usize;
        let start = pair[1] - block.len();
        start..start + size
    };
    boundaries.windows(2).map(data).collect()
}

fn take_varint(input: &mut &[u8]) -> u64 {
    let last = input.iter().position(|byte| *byte < 0x80).unwrap();
    let bytes = input.split_off(..=last).unwrap().iter();
    bytes.rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}

fn take_zigzag(input: &mut &[u8]) -> i64 {
    let value = take_varint(input);
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
