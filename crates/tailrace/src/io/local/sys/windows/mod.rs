//! Windows. The functions are documented in `unix`; the comments here say what differs.

#![allow(unsafe_code)]

mod access;
mod names;
mod paths;

use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::windows::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;

use bytes::Bytes;
use windows_sys::Win32::Foundation::{ERROR_HANDLE_EOF, ERROR_IO_PENDING};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_TYPE_DISK,
    GetFileInformationByHandle, GetFileType, ReadFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::core::BOOL;

pub(crate) use access::{Access, create_new};
pub(crate) use names::{
    beside_others, check_replaceable, check_writable, remove_file, rename, rename_new,
};
pub(crate) use paths::{canonicalize, is_device_name, normalise, path_of_url, with_slashes};

pub(crate) const GLOBS_IGNORE_CASE: bool = true;

fn check(succeeded: BOOL) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn code(error: &io::Error) -> u32 {
    error.raw_os_error().unwrap_or_default() as u32
}

fn information(file: &File) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    let mut information = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and the call only fills in the structure.
    check(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut information) })?;
    Ok(information)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    volume: u32,
    index: [u32; 2],
}

impl FileId {
    pub(crate) fn of_path(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        // Only this flag lets a directory be opened.
        options
            .access_mode(0)
            .custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
        Self::of_file(&options.open(path)?)
    }

    /// Some network and virtual drives give all their files one of these.
    pub(crate) fn is_known(self) -> bool {
        !matches!(self.index, [0, 0] | [u32::MAX, u32::MAX])
    }

    pub(crate) fn of_file(file: &File) -> io::Result<Self> {
        let found = information(file)?;
        Ok(Self {
            volume: found.dwVolumeSerialNumber,
            index: [found.nFileIndexHigh, found.nFileIndexLow],
        })
    }
}

/// The standard library's metadata has no file index.
pub(crate) fn serial_number(metadata: &Metadata) -> u64 {
    metadata.creation_time()
}

pub(crate) fn has_name(file: &File) -> io::Result<bool> {
    Ok(information(file)?.nNumberOfLinks > 0)
}

/// The metadata of a pipe calls it a file.
pub(crate) fn regular_metadata(file: &File) -> io::Result<Option<Metadata>> {
    // SAFETY: the handle is open.
    match unsafe { GetFileType(file.as_raw_handle()) } {
        FILE_TYPE_DISK => Ok(Some(file.metadata()?).filter(Metadata::is_file)),
        _ => Ok(None),
    }
}

/// What a directory records of a file's size and times can be out of date.
pub(crate) fn entry_metadata(entry: &DirEntry) -> io::Result<Metadata> {
    fs::metadata(entry.path())
}

pub(crate) fn is_at_start(_: &File) -> bool {
    true
}

/// A handle carries bytes as they are. Only the C library has a text mode.
pub(crate) fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_handle().try_clone_to_owned()?.into())
}

/// A console would show the bytes in its own code page, unless the standard library converts them.
pub(crate) fn stdout() -> io::Result<Box<dyn Write + Send>> {
    let stdout = io::stdout();
    Ok(match stdout.is_terminal() {
        true => Box::new(stdout),
        false => Box::new(File::from(stdout.as_handle().try_clone_to_owned()?)),
    })
}

/// The right to append is no right to write to a pipe.
pub(crate) fn open_in_place(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

pub(crate) fn holds_descriptors(_: &Path) -> bool {
    false
}

pub(crate) fn writes_at_end(_: &Path, _: u64) -> bool {
    true
}

pub(crate) fn append_at(file: &File, offset: u64, buffer: &mut Vec<u8>) -> io::Result<usize> {
    let count = read_at(file, offset, buffer.spare_capacity_mut())?.len();
    // SAFETY: that many bytes of the spare capacity have just been filled.
    unsafe { buffer.set_len(buffer.len() + count) };
    Ok(count)
}

/// It moves the file's position. `seek_read` would need the buffer to be cleared first.
pub(crate) fn read_at<'a>(
    file: &File,
    offset: u64,
    buffer: &'a mut [MaybeUninit<u8>],
) -> io::Result<&'a mut [u8]> {
    /// Windows locks the whole buffer in memory for a read, which can fail for a large one.
    const MAX_READ_BYTES: usize = 64 << 20;
    let (start, wanted) = (buffer.as_mut_ptr().cast(), buffer.len().min(MAX_READ_BYTES));
    let (mut place, mut count) = (OVERLAPPED::default(), 0);
    place.Anonymous.Anonymous.Offset = offset as u32;
    place.Anonymous.Anonymous.OffsetHigh = (offset >> 32) as u32;
    // SAFETY: the buffer has `wanted` bytes. A file that is not opened as overlapped is done with it
    // on return, and has filled `count` of them.
    unsafe {
        let handle = file.as_raw_handle();
        match check(ReadFile(
            handle,
            start,
            wanted as u32,
            &raw mut count,
            &raw mut place,
        )) {
            Err(cause) if code(&cause) == ERROR_HANDLE_EOF => Ok(&mut []),
            // Only an inherited handle can be overlapped. The system still owns the buffer then, and the
            // standard library knows no other way out either.
            Err(cause) if code(&cause) == ERROR_IO_PENDING => std::process::abort(),
            Err(cause) => Err(cause),
            Ok(()) => Ok(std::slice::from_raw_parts_mut(start, count as usize)),
        }
    }
}

/// Each write names its place, since reads move the position.
pub(crate) fn append_chunks(file: &File, mut size: u64, chunks: &[Bytes]) -> io::Result<()> {
    for mut rest in chunks.iter().map(|chunk| &chunk[..]) {
        while !rest.is_empty() {
            match file.seek_write(rest, size)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                count => (rest, size) = (&rest[count..], size + count as u64),
            }
        }
    }
    Ok(())
}

/// Windows has no such hint for a file that is not mapped.
pub(crate) fn will_need(_: &File, _: Range<u64>) {}

pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// It would hold up the writes, since Windows does one thing at a time through a handle.
pub(crate) fn sync_early(_: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    let mut options = File::options();
    options.write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    options.open(directory)?.sync_all()
}
