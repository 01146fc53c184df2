//! Renames and deletes files, which any program that has one open can forbid.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Storage::FileSystem::{DELETE, MoveFileExW};

use super::paths::wide;
use super::{check, code};

/// Tries `action` again while it is refused, after `pauses` pauses that double from a millisecond.
fn retried<T>(pauses: u32, mut action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for round in 0..pauses {
        match action() {
            Err(cause) if matches!(code(&cause), ERROR_SHARING_VIOLATION | ERROR_ACCESS_DENIED) => {
                std::thread::sleep(Duration::from_millis(1 << round));
            }
            outcome => return outcome,
        }
    }
    action()
}

/// What another process is deleting or renaming cannot be opened for that moment.
pub(crate) fn beside_others<T>(action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    retried(9, action)
}

/// Virus scanners and indexers hold a new file for a while, so `action` is tried for two seconds.
fn once_released<T>(action: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    retried(11, action).map_err(|cause| {
        let reason = match code(&cause) {
            ERROR_SHARING_VIOLATION => "another program has the file open",
            // Renaming over an open file gives this too.
            ERROR_ACCESS_DENIED => "another program has the file open, or permission is denied",
            _ => return cause,
        };
        io::Error::new(io::ErrorKind::PermissionDenied, reason)
    })
}

/// On NTFS it succeeds while `to` is open, if each program that has it open allows deleting.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    once_released(|| fs::rename(from, to))
}

pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (wide(from)?, wide(to)?);
    // SAFETY: both names end in a zero.
    once_released(|| check(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) }))
}

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    once_released(|| fs::remove_file(path))
}

pub(crate) fn check_replaceable(path: &Path) -> io::Result<()> {
    // No rename replaces such a file.
    if fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().readonly()) {
        let cause = "the file is read-only";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    match once_released(|| File::options().access_mode(DELETE).open(path)) {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Err(cause),
        _ => Ok(()),
    }
}

/// Whether a directory's files can be deleted is left to [`check_replaceable`].
pub(crate) fn check_writable(path: &Path) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    match File::options().write(true).open(path) {
        _ if metadata.is_dir() => Ok(()),
        _ if metadata.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
        Err(cause) if code(&cause) == ERROR_ACCESS_DENIED => Err(cause),
        _ => Ok(()),
    }
}
