//! Reads and writes of local files. They block.

use std::fs::{self, File};
use std::io::{self, IoSlice, Write};
use std::ops::Range;
use std::path::Path;

use bytes::{Buf, Bytes};

use super::sys;
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::kernel::fill;

/// Fills the spare capacity of `buffer` from `offset` on, or as much of it as the file has.
pub(crate) fn read_into(file: &File, mut offset: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
    while buffer.len() < buffer.capacity() {
        match sys::append_at(file, offset, buffer)? {
            0 => break,
            count => offset += count as u64,
        }
    }
    Ok(())
}

/// A buffer that holds some padding, and has room for `range` after it, at a multiple of 64 bytes if
/// the range is large.
///
/// The system copies from pages of 4 KiB. That is slow where source and target are at nearly the same
/// place in their pages, since the processor takes a load for one of the bytes that it just stored.
fn padded_buffer(range: &Range<u64>) -> Result<Vec<u8>> {
    const PAGE_BYTES: usize = 4096;
    let length = (range.end - range.start) as usize;
    let is_large = length >= 64 * PAGE_BYTES;
    let mut buffer = Vec::<u8>::new();
    let refused = |_| error!(Limit, "there is no memory for {length} bytes").at(range.start);
    let capacity = length.saturating_add(if is_large { PAGE_BYTES } else { 0 });
    buffer.try_reserve_exact(capacity).map_err(refused)?;
    if is_large {
        let place = (range.start as usize % PAGE_BYTES + PAGE_BYTES / 2).next_multiple_of(64);
        buffer.resize(place.wrapping_sub(buffer.as_ptr().addr()) % PAGE_BYTES, 0);
    }
    Ok(buffer)
}

/// Reads a range that the file is known to have had.
pub(crate) fn read_range(file: &File, range: Range<u64>) -> Result<Bytes> {
    let length = (range.end - range.start) as usize;
    let mut buffer = padded_buffer(&range)?;
    let padding = buffer.len();
    read_into(file, range.start, &mut buffer)?;
    if buffer.len() - padding < length {
        let end = range.start + (buffer.len() - padding) as u64;
        return Err(error!(Changed, "the file became shorter while it was being read").at(end));
    }
    buffer.truncate(padding + length);
    Ok(without_padding(buffer, padding))
}

fn without_padding(buffer: Vec<u8>, padding: usize) -> Bytes {
    let mut bytes = Bytes::from(buffer);
    bytes.advance(padding);
    bytes
}

/// Like [`read_range`], but idle threads share the copying of a large range.
pub(crate) fn read_range_in_parallel(
    file: &File,
    range: Range<u64>,
    workers: &dyn Workers,
) -> Result<Bytes> {
    const PART_BYTES: usize = 4 << 20;
    let length = (range.end - range.start) as usize;
    if length <= PART_BYTES {
        return read_range(file, range);
    }
    let buffer = padded_buffer(&range)?;
    let padding = buffer.len();
    let filled = fill::in_parts(buffer, length, PART_BYTES, |parts| {
        let read = workers.map(parts.enumerate(), |(index, part)| {
            let offset = range.start + (index * PART_BYTES) as u64;
            Ok(sys::read_at(file, offset, part)?)
        });
        read.ok()
    });
    // `read_range` continues after a short read, and gives the error if there is one.
    filled.map_or_else(
        || read_range(file, range),
        |buffer| Ok(without_padding(buffer, padding)),
    )
}

/// Writes all of `chunks`, in as few system calls as it can.
pub(crate) fn write_chunks(mut file: &File, chunks: &[Bytes]) -> io::Result<()> {
    let mut slices: Vec<_> = chunks.iter().map(|chunk| IoSlice::new(chunk)).collect();
    let mut slices = &mut slices[..];
    IoSlice::advance_slices(&mut slices, 0);
    while !slices.is_empty() {
        match file.write_vectored(slices) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => IoSlice::advance_slices(&mut slices, count),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}
