//! Linux, macOS and other Unix systems.

mod access;
#[cfg_attr(target_vendor = "apple", path = "acl_apple.rs")]
mod acl;

use std::ffi::OsString;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

pub(crate) use access::{Access, create_new};

/// Whether a glob matches names in either letter case, as it does in the system's shells.
pub(crate) const GLOBS_IGNORE_CASE: bool = false;

/// Equal for two paths exactly when they lead to the same file or directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub(crate) fn of_path(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(Self::of)
    }

    pub(crate) fn of_file(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::of)
    }

    /// Whether the file system has told this file from all others.
    pub(crate) fn is_known(self) -> bool {
        true
    }

    fn of(metadata: Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

/// A number that changes when another file takes the name, and not when the file is written.
pub(crate) fn serial_number(metadata: &Metadata) -> u64 {
    metadata.ino()
}

/// Whether an open file has not been deleted.
pub(crate) fn has_name(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() > 0)
}

/// Whether `path` names a pipe or a device of which no metadata can be had without opening it.
pub(crate) fn is_device_name(_: &Path) -> bool {
    false
}

/// The metadata of an open file, unless it is a pipe or a device.
pub(crate) fn regular_metadata(file: &File) -> io::Result<Option<Metadata>> {
    Ok(Some(file.metadata()?).filter(Metadata::is_file))
}

/// The current metadata of an entry that is no link. This spares the system a walk along the whole path.
pub(crate) fn entry_metadata(entry: &DirEntry) -> io::Result<Metadata> {
    entry.metadata()
}

/// Whether a file that was just opened stands at its start. Only Linux opens `/dev/stdin` anew.
pub(crate) fn is_at_start(file: &File) -> bool {
    cfg!(target_os = "linux") || rustix::fs::tell(file) == Ok(0)
}

/// Standard input as a file of its own, without the standard library's buffer.
pub(crate) fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Standard output, without the standard library's buffer.
pub(crate) fn stdout() -> io::Result<impl Write + Send> {
    Ok(File::from(io::stdout().as_fd().try_clone_to_owned()?))
}

/// Opens a pipe, a device or a descriptor's name for writing.
pub(crate) fn open_in_place(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}

/// The path for what follows `file:` in a URL, if that is one. It need not be UTF-8.
pub(crate) fn path_of_url(rest: &str) -> Option<PathBuf> {
    let path = match rest.strip_prefix("//") {
        Some(rest) => rest.strip_prefix("localhost").unwrap_or(rest),
        // Hadoop writes `file:/data`.
        None => rest,
    };
    let decoded = || OsString::from_vec(percent_decode_str(path).collect()).into();
    path.starts_with('/').then(decoded)
}

/// A path as text, with `/` between its segments.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// `path` as the system takes it before it looks at any disk.
pub(crate) fn normalise(path: PathBuf) -> PathBuf {
    path
}

/// The path that goes through no link, as users would write it.
pub(crate) fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Whether the names in this canonical directory stand for open file descriptors.
pub(crate) fn holds_descriptors(directory: &Path) -> bool {
    directory == Path::new("/dev/fd")
        || (directory.starts_with("/proc") && directory.ends_with("fd"))
}

/// Whether a write through this descriptor would go to the end of its file of `size` bytes. Only
/// Linux opens such a file anew, so elsewhere the descriptor's own position holds.
pub(crate) fn writes_at_end(descriptor: &Path, size: u64) -> bool {
    let number = descriptor.file_name().unwrap_or_default();
    let Ok(info) = fs::read_to_string(descriptor.with_file_name("../fdinfo").join(number)) else {
        return true;
    };
    let field = |name, radix| {
        let value = info.lines().find_map(|line| line.strip_prefix(name))?;
        u64::from_str_radix(value.trim(), radix).ok()
    };
    let append = u64::from(rustix::fs::OFlags::APPEND.bits());
    field("pos:", 10) == Some(size) || field("flags:", 8).is_some_and(|flags| flags & append != 0)
}

/// Reads once from `offset` into the spare capacity of `buffer`, and returns how many bytes came.
#[inline]
pub(crate) fn append_at(file: &File, offset: u64, buffer: &mut Vec<u8>) -> io::Result<usize> {
    Ok(retry_on_intr(|| {
        pread(file, spare_capacity(buffer), offset)
    })?)
}

/// Reads once from `offset` into `buffer`, and returns the part that was filled.
pub(crate) fn read_at<'a>(
    file: &File,
    offset: u64,
    buffer: &'a mut [MaybeUninit<u8>],
) -> io::Result<&'a mut [u8]> {
    Ok(pread(file, buffer, offset)?.0)
}

/// Adds `chunks` to a file that has `size` bytes, while others may be reading it.
pub(crate) fn append_chunks(file: &File, _size: u64, chunks: &[Bytes]) -> io::Result<()> {
    super::super::file::write_chunks(file, chunks)
}

/// Asks the system to start reading `range` from the disk.
pub(crate) fn will_need(file: &File, range: Range<u64>) {
    #[cfg(target_os = "linux")]
    {
        // The hint looks at each page, which is a waste if the file is cached. One byte tells.
        if range.end - range.start >= 128 << 10 {
            let (mut byte, middle) = ([0], range.start.midpoint(range.end));
            let into = &mut [io::IoSliceMut::new(&mut byte)];
            if rustix::io::preadv2(file, into, middle, rustix::io::ReadWriteFlags::NOWAIT).is_ok() {
                return;
            }
        }
        let length = std::num::NonZero::new(range.end - range.start);
        // It is only a hint: the read itself reports any fault.
        let _ = rustix::fs::fadvise(file, range.start, length, rustix::fs::Advice::WillNeed);
    }
    #[cfg(target_vendor = "apple")]
    {
        let length = (range.end - range.start).min(i32::MAX as u64);
        let _ = rustix::fs::fcntl_rdadvise(file, range.start, length);
    }
    #[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
    let _ = (file, range);
}

/// Fails if this process may not write to the file, which a rename over it would not check.
pub(crate) fn check_writable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?)
}

/// Fails if the file itself keeps its name from being taken. Here only its directory can.
pub(crate) fn check_replaceable(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Opens, lists or creates something in a directory that other processes may be changing.
pub(crate) fn beside_others<T>(mut action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    action()
}

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Renames a file, and replaces `to` if that exists.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Renames a file, and fails if `to` exists.
pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let mut path = tempfile::TempPath::try_from_path(from)?;
    path.disable_cleanup(true);
    path.persist_noclobber(to).map_err(|failure| failure.error)
}

/// Makes a file's bytes survive a power failure.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    use rustix::io::Errno;
    match file.sync_all() {
        // On macOS that asks for the drive's cache to be flushed, which network mounts refuse.
        Err(cause)
            if cfg!(target_vendor = "apple")
                && matches!(
                    Errno::from_io_error(&cause),
                    Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL)
                ) =>
        {
            Ok(rustix::fs::fsync(file)?)
        }
        synced => synced,
    }
}

/// Sends a file's bytes to the disk, so that a later [`sync`] finds little to do.
pub(crate) fn sync_early(file: &File) -> io::Result<()> {
    // On macOS, `sync_data` would flush the cache of the whole drive each time.
    match cfg!(target_vendor = "apple") {
        true => Ok(rustix::fs::fsync(file)?),
        false => file.sync_data(),
    }
}

/// Makes the names in `directory` survive a power failure.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    sync(&File::open(directory)?)
}
