//! Reads and writes of local files. They block.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::ops::Range;
use std::path::Path;

use bytes::{Buf, Bytes};

use super::sys;
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::kernel::fill;

const PAGE_BYTES: usize = 4096;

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
    let length = (range.end - range.start) as usize;
    let is_large = length >= 64 * PAGE_BYTES;
    let mut buffer = Vec::<u8>::new();
    let refused = |_| error!(Limit, "there is no memory for {length} bytes").at(range.start);
    let capacity = length.saturating_add(if is_large { PAGE_BYTES } else { 0 });
    buffer.try_reserve_exact(capacity).map_err(refused)?;
    if is_large {
        let place = (range.start as usize % PAGE_BYTES + PAGE_BYTES / 2).next_multiple_of(64);
        buffer.resize(distance_in_page(&buffer, place), 0);
    }
    Ok(buffer)
}

/// The bytes from the start of `bytes` to the first address with the same page offset as `place`.
fn distance_in_page(bytes: &[u8], place: usize) -> usize {
    place.wrapping_sub(bytes.as_ptr().addr()) % PAGE_BYTES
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
        let written = match for_one_call(slices) {
            // Unlike the vectored call, this one shortens a slice that is too long.
            [one] => file.write(one),
            several => file.write_vectored(several),
        };
        match written {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => IoSlice::advance_slices(&mut slices, count),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

/// The first of `slices`, which are not none. macOS refuses several that come to 2 GiB.
pub(crate) fn for_one_call<'a, 'b>(slices: &'a [IoSlice<'b>]) -> &'a [IoSlice<'b>] {
    /// No system takes more.
    const MAX_SLICES: usize = 1024;
    let mut bytes = 0;
    let fitting = slices.iter().take(MAX_SLICES).take_while(|slice| {
        bytes += slice.len();
        bytes < 1 << 30
    });
    &slices[..fitting.count().max(1)]
}

/// Like [`write_chunks`], at the end of a regular file of `size` bytes.
///
/// As in [`padded_buffer`], the system's copy is slow if a chunk is to lie just a little later in its
/// pages than it does in memory. That is so for all of a mapped IPC file that gets a longer header. Such
/// a chunk takes a detour through the cache.
pub(crate) fn append_unaliased(mut file: &File, mut size: u64, chunks: &[Bytes]) -> io::Result<()> {
    const DETOUR_BYTES: usize = 128 << 10;
    let mut written = 0;
    for (index, chunk) in chunks.iter().enumerate() {
        let lead = distance_in_page(chunk, size as usize);
        if chunk.len() >= DETOUR_BYTES && (1..32).contains(&lead) {
            write_chunks(file, &chunks[written..index])?;
            let mut buffer = Vec::<u8>::with_capacity(PAGE_BYTES + DETOUR_BYTES);
            let place = chunk.as_ptr().addr().wrapping_add(PAGE_BYTES / 2);
            let padding = distance_in_page(&buffer, place);
            for part in chunk.chunks(DETOUR_BYTES) {
                buffer.resize(padding, 0);
                buffer.extend_from_slice(part);
                file.write_all(&buffer[padding..])?;
            }
            written = index + 1;
        }
        size += chunk.len() as u64;
    }
    write_chunks(file, &chunks[written..])
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match sys::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_arrive_in_order_wherever_they_lie_in_their_pages() {
        let mut rng = fastrand::Rng::with_seed(1);
        let source = Bytes::from_iter((0..400_000).map(|_| rng.u8(..)));
        let aligned = source.as_ptr().align_offset(PAGE_BYTES);
        for lead in [0, 1, 16, 31, 32] {
            let long = source.slice(aligned..aligned + 70 * PAGE_BYTES);
            let chunks = [source.slice(..lead), long.clone(), long, source.slice(..9)];
            let file = tempfile::NamedTempFile::new().unwrap();
            append_unaliased(file.as_file(), 0, &chunks).unwrap();
            assert!(std::fs::read(&file).unwrap() == chunks.concat(), "{lead}");
        }
    }
}
