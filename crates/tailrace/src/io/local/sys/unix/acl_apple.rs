//! Access control lists on macOS, which shows none as an extended attribute (`acl(3)`).
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

const ACL_TYPE_EXTENDED: c_uint = 0x100;

type Acl = NonNull<c_void>;

unsafe extern "C" {
    fn acl_get_file(path: *const c_char, kind: c_uint) -> Option<Acl>;
    fn acl_set_fd_np(descriptor: c_int, acl: Acl, kind: c_uint) -> c_int;
    fn acl_init(count: c_int) -> Option<Acl>;
    fn acl_size(acl: Acl) -> isize;
    fn acl_copy_ext(into: *mut c_void, acl: Acl, size: isize) -> isize;
    fn acl_copy_int(from: *const c_void) -> Option<Acl>;
    fn acl_free(acl: Acl) -> c_int;
}

/// A file's list, if it has one, in its external form and in aligned words.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Lists(Option<Vec<u32>>);

impl Lists {
    pub(super) fn of(path: &Path) -> Self {
        let path = CString::new(path.as_os_str().as_bytes()).ok();
        // SAFETY: the name ends in a zero, `words` has `size` bytes, and the list is freed after its use.
        Self(path.and_then(|path| unsafe {
            let acl = acl_get_file(path.as_ptr(), ACL_TYPE_EXTENDED)?;
            let size = acl_size(acl).max(0);
            let mut words = vec![0_u32; (size as usize).div_ceil(4)];
            let copied = acl_copy_ext(words.as_mut_ptr().cast(), acl, size);
            acl_free(acl);
            (copied > 0).then_some(words)
        }))
    }

    /// For a directory's. Any entry counts as one that may deny.
    pub(super) fn let_all_enter(&self) -> bool {
        self.0.is_none()
    }

    /// Whether a file's list is known to allow nobody whom its directory's does not.
    pub(super) fn agree_with(&self, directory: &Self) -> bool {
        self.0.is_none() && directory.0.is_none()
    }

    /// Unlike `fcopyfile`, it also removes the entries that `file` got from its directory.
    pub(super) fn apply(&self, file: &File) -> io::Result<()> {
        // SAFETY: the words come from `acl_copy_ext`, and the list is freed after its use.
        let failure = unsafe {
            let acl = match &self.0 {
                Some(words) => acl_copy_int(words.as_ptr().cast()),
                None => acl_init(0),
            };
            let acl = acl.ok_or_else(io::Error::last_os_error)?;
            let status = acl_set_fd_np(file.as_raw_fd(), acl, ACL_TYPE_EXTENDED);
            let failure = (status != 0).then(io::Error::last_os_error);
            acl_free(acl);
            failure
        };
        // Where there was no list, the file system may have none to remove.
        failure.filter(|_| self.0.is_some()).map_or(Ok(()), Err)
    }
}
