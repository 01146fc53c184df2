//! Reads and writes of local files. They block.

use std::fs::{self, File};
use std::io::{self, IoSlice, Write};
use std::ops::Range;
use std::path::Path;

use bytes::Bytes;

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

/// Reads a range that the file is known to have had.
pub(crate) fn read_range(file: &File, range: Range<u64>) -> Result<Bytes> {
    let length = (range.end - range.start) as usize;
    let mut buffer = Vec::new();
    let refused = |_| error!(Limit, "there is no memory for {length} bytes").at(range.start);
    buffer.try_reserve_exact(length).map_err(refused)?;
    read_into(file, range.start, &mut buffer)?;
    if buffer.len() < length {
        let end = range.start + buffer.len() as u64;
        return Err(error!(Changed, "the file became shorter while it was being read").at(end));
    }
    buffer.truncate(length);
    Ok(buffer.into())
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
    let filled = fill::in_parts(length, PART_BYTES, |parts| {
        let read = workers.map(parts.enumerate(), |(index, part)| {
            let offset = range.start + (index * PART_BYTES) as u64;
            Ok(sys::read_at(file, offset, part)?)
        });
        read.ok()
    });
    // `read_range` continues after a short read, and gives the error if there is one.
    filled.map_or_else(|| read_range(file, range), |buffer| Ok(buffer.into()))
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
