//! The access list that a new file takes over from those that it replaces.

use std::fs::File;
use std::io;
use std::os::windows::io::{HandleOrInvalid, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_INSUFFICIENT_BUFFER, GENERIC_WRITE,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetFileSecurityW, SE_DACL_PROTECTED, SECURITY_ATTRIBUTES,
    SetFileSecurityW,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_READ_ATTRIBUTES, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE,
};

use super::paths::{canonicalize, wide};
use super::{check, code};

/// A self-relative security descriptor that has only the discretionary access list, in aligned words.
#[derive(Clone, PartialEq)]
pub(crate) struct Access(Vec<u32>);

impl Access {
    fn read(path: &Path) -> io::Result<Self> {
        let (path, mut words) = (wide(path)?, Vec::<u32>::new());
        loop {
            let (into, room, mut needed) = (words.as_mut_ptr().cast(), 4 * words.len() as u32, 0);
            // SAFETY: the name ends in a zero, and the buffer has `room` bytes.
            let read = check(unsafe {
                GetFileSecurityW(
                    path.as_ptr(),
                    DACL_SECURITY_INFORMATION,
                    into,
                    room,
                    &raw mut needed,
                )
            });
            match read {
                Err(cause) if code(&cause) == ERROR_INSUFFICIENT_BUFFER && needed > room => {
                    words.resize(needed.div_ceil(4) as usize, 0);
                }
                read => return read.map(|()| Self(words)),
            }
        }
    }

    /// Whether the file has nothing from its directory's list, as one that was made private has.
    fn is_protected(&self) -> bool {
        let control = self.0.first().map_or(0, |word| word >> 16);
        control & u32::from(SE_DACL_PROTECTED) != 0
    }

    /// Lists have no order of privacy, so it prefers a protected one, and then the shortest.
    pub(crate) fn of(files: impl IntoIterator<Item = PathBuf>) -> Option<Self> {
        // A symbolic link has a list of its own.
        let targets = files
            .into_iter()
            .map(|path| canonicalize(&path).unwrap_or(path));
        let found = targets.flat_map(|path| Self::read(&path));
        found.min_by_key(|access| (!access.is_protected(), access.0.len()))
    }

    /// A directory's list keeps nobody from the files in it.
    pub(crate) fn behind(self, _: impl IntoIterator<Item = PathBuf>) -> Self {
        self
    }

    pub(crate) fn apply(&self, _: &File, path: &Path) -> io::Result<()> {
        if Self::read(path)? == *self {
            return Ok(());
        }
        let (path, descriptor) = (wide(path)?, self.0.as_ptr().cast_mut().cast());
        // SAFETY: the name ends in a zero, and the call only reads the descriptor, which the system made.
        match check(unsafe {
            SetFileSecurityW(path.as_ptr(), DACL_SECURITY_INFORMATION, descriptor)
        }) {
            // Shares often refuse any change to a list. The file has then inherited as the older one did.
            Err(cause) if code(&cause) == ERROR_ACCESS_DENIED && !self.is_protected() => Ok(()),
            applied => applied,
        }
    }
}

pub(crate) fn create_new(path: &Path, access: Option<&Access>) -> io::Result<File> {
    if path
        .file_name()
        .is_some_and(|it| it.as_encoded_bytes().contains(&b':'))
    {
        // That would name a hidden stream of another file.
        let cause = "on Windows a file's name cannot have `:` in it";
        return Err(io::Error::new(io::ErrorKind::InvalidFilename, cause));
    }
    let attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: access.map_or(null_mut(), |it| it.0.as_ptr().cast_mut().cast()),
        bInheritHandle: 0,
    };
    let path = wide(path)?;
    // SAFETY: the name ends in a zero, and the call only reads the descriptor, which the system made.
    // Nothing else owns the handle that it gives.
    let handle = unsafe {
        HandleOrInvalid::from_raw_handle(CreateFileW(
            path.as_ptr(),
            GENERIC_WRITE | FILE_READ_ATTRIBUTES,
            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
            &raw const attributes,
            CREATE_NEW,
            FILE_ATTRIBUTE_NORMAL,
            null_mut(),
        ))
    };
    let handle = OwnedHandle::try_from(handle).map_err(|_| io::Error::last_os_error())?;
    Ok(handle.into())
}
