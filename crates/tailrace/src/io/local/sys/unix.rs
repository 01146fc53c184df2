//! Linux and other Unix systems.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

/// Equal for two paths exactly when they lead to the same file or directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

pub(crate) fn file_id(path: &Path) -> io::Result<FileId> {
    let metadata = fs::metadata(path)?;
    Ok(FileId {
        device: metadata.dev(),
        inode: metadata.ino(),
    })
}

/// Standard input as a file of its own, without the standard library's buffer.
pub(crate) fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Standard output as a file of its own, without the standard library's buffer.
pub(crate) fn stdout() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// The path that a `file:` URL's decoded bytes spell, which need not be UTF-8.
pub(crate) fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

pub(crate) fn ends_with_separator(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

/// Whether `path` may name an open file descriptor, which a rename would not reach.
pub(crate) fn is_descriptor_path(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
        .iter()
        .any(|prefix| path.starts_with(prefix))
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

/// Asks the system to start reading `range` from the disk.
pub(crate) fn will_need(file: &File, range: Range<u64>) {
    #[cfg(target_os = "linux")]
    {
        let length = std::num::NonZero::new(range.end - range.start);
        // It is only a hint: the read itself reports any fault.
        let _ = rustix::fs::fadvise(file, range.start, length, rustix::fs::Advice::WillNeed);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (file, range);
}

/// Fails if this process may not write to the file, which a rename over it would not check.
pub(crate) fn check_writable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?)
}

/// The permissions with which to create a file. One that will replace `older` starts private,
/// because it does not have that file's group until [`copy_permissions`].
pub(crate) fn initial_permissions(older: Option<&Metadata>) -> Permissions {
    Permissions::from_mode(older.map_or(0o666, |older| older.mode() & 0o700))
}

/// Gives `file` the permissions of `older` and, as far as the system allows, its owner and group.
pub(crate) fn copy_permissions(older: &Metadata, file: &File) -> io::Result<()> {
    // Only root may change the owner, but others may still set the group.
    let _ = fchown(file, Some(older.uid()), Some(older.gid()))
        .or_else(|_| fchown(file, None, Some(older.gid())));
    file.set_permissions(older.permissions())
}

/// Makes the names in `directory` survive a power failure.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}
