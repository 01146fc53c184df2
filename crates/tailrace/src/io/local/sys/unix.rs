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
    pub(crate) inode: u64,
}

impl FileId {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

/// Whether an open file has not been deleted.
pub(crate) fn has_name(metadata: &Metadata) -> bool {
    metadata.nlink() > 0
}

/// Whether a file that was just opened stands at its start. Only Linux opens `/dev/stdin` anew.
pub(crate) fn is_at_start(file: &File) -> bool {
    cfg!(target_os = "linux") || rustix::fs::tell(file) == Ok(0)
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
    #[cfg(not(target_os = "linux"))]
    let _ = (file, range);
}

/// Fails if this process may not write to the file, which a rename over it would not check.
pub(crate) fn check_writable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?)
}

/// Who may use a file.
#[derive(Clone)]
pub(crate) struct Access {
    owner: u32,
    group: u32,
    mode: u32,
    lists: Vec<(&'static str, Option<Vec<u8>>)>,
}

/// The extended attributes that hold access control lists.
const ACCESS_LISTS: [&str; 2] = ["system.posix_acl_access", "system.nfs4_acl"];

impl Access {
    /// That of the most private of `files`, and no permission that any of them lacks.
    pub(crate) fn of(files: impl IntoIterator<Item = PathBuf>) -> Option<Self> {
        let found = files
            .into_iter()
            .filter_map(|path| Some((fs::metadata(&path).ok()?, path)));
        let mut mode = 0o7777;
        let found = found.inspect(|(metadata, _)| mode &= metadata.mode());
        let (metadata, path) = found.min_by_key(|(it, _)| (it.mode() & 0o77).count_ones())?;
        let list = |name| {
            // Linux allows no larger attribute.
            let mut value = Vec::with_capacity(64 << 10);
            let read = rustix::fs::getxattr(&path, name, spare_capacity(&mut value));
            value.shrink_to_fit();
            (name, read.ok().map(|_| value))
        };
        Some(Self {
            owner: metadata.uid(),
            group: metadata.gid(),
            mode,
            lists: ACCESS_LISTS.map(list).into(),
        })
    }

    /// The same without the access of a group, or of others, who cannot enter one of `directories`.
    pub(crate) fn behind(mut self, directories: impl IntoIterator<Item = PathBuf>) -> Self {
        for mode in directories
            .into_iter()
            .flat_map(fs::metadata)
            .map(|it| it.mode())
        {
            for class in [0o70, 0o7]
                .into_iter()
                .filter(|class| mode & class & 0o11 == 0)
            {
                self.mode &= !class;
            }
        }
        self
    }

    /// Gives `file` this access and, as far as the system allows, this owner and group.
    pub(crate) fn apply(&self, file: &File) -> io::Result<()> {
        // Only root may change the owner, but others may still set the group.
        let _ = fchown(file, Some(self.owner), Some(self.group))
            .or_else(|_| fchown(file, None, Some(self.group)));
        for (name, list) in &self.lists {
            match list {
                Some(list) => {
                    rustix::fs::fsetxattr(file, *name, list, rustix::fs::XattrFlags::empty())?
                }
                // It may have got one from its directory. Having none to remove is an error too.
                None => drop(rustix::fs::fremovexattr(file, *name)),
            }
        }
        let current = file.metadata()?;
        // Another group must not get more than everybody had.
        let mode = match current.gid() == self.group {
            true => self.mode,
            false => self.mode & (!0o70 | self.mode << 3),
        };
        // Mounts with fixed permissions refuse even a change that changes nothing.
        if current.mode() & 0o7777 == mode {
            return Ok(());
        }
        file.set_permissions(Permissions::from_mode(mode))
    }
}

/// The permissions with which to create a file. One that will get `access` starts private.
pub(crate) fn initial_permissions(access: Option<&Access>) -> Permissions {
    Permissions::from_mode(access.map_or(0o666, |access| access.mode & 0o700))
}

/// Makes the names in `directory` survive a power failure.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}
