//! The owner, mode and access lists that a new file takes over from those that it replaces.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// Who may use a file.
#[derive(Clone)]
pub(crate) struct Access {
    owner: u32,
    group: u32,
    mode: u32,
    lists: Lists,
}

impl Access {
    /// That of the most private of `files`, and no permission that any of them lacks.
    pub(crate) fn of(files: impl IntoIterator<Item = PathBuf>) -> Option<Self> {
        let found = files
            .into_iter()
            .filter_map(|path| Some((fs::metadata(&path).ok()?, path)));
        let mut mode = 0o7777;
        let found = found.inspect(|(metadata, _)| mode &= metadata.mode());
        let (metadata, path) = found.min_by_key(|(it, _)| (it.mode() & 0o77).count_ones())?;
        Some(Self {
            owner: metadata.uid(),
            group: metadata.gid(),
            mode,
            lists: Lists::of(&path),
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

    /// Gives `file`, which is open at the path, this access and, as far as the system allows, this
    /// owner and group.
    pub(crate) fn apply(&self, file: &File, _: &Path) -> io::Result<()> {
        // Only root may change the owner, but others may still set the group.
        let _ = fchown(file, Some(self.owner), Some(self.group))
            .or_else(|_| fchown(file, None, Some(self.group)));
        self.lists.apply(file)?;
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

/// Creates a file to write to. One that will get `access` starts with no more than that.
pub(crate) fn create_new(path: &Path, access: Option<&Access>) -> io::Result<File> {
    let mode = access.map_or(0o666, |access| access.mode & 0o700);
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
}

/// Access control lists, as the extended attributes that hold them.
#[cfg(not(target_vendor = "apple"))]
#[derive(Clone)]
struct Lists([(&'static str, Option<Vec<u8>>); 2]);

#[cfg(not(target_vendor = "apple"))]
impl Lists {
    fn of(path: &Path) -> Self {
        Self(["system.posix_acl_access", "system.nfs4_acl"].map(|name| {
            // Linux allows no larger attribute.
            let mut value = Vec::with_capacity(64 << 10);
            let into = rustix::buffer::spare_capacity(&mut value);
            let read = rustix::fs::getxattr(path, name, into);
            value.shrink_to_fit();
            (name, read.ok().map(|_| value))
        }))
    }

    fn apply(&self, file: &File) -> io::Result<()> {
        for (name, list) in &self.0 {
            match list {
                Some(list) => {
                    rustix::fs::fsetxattr(file, *name, list, rustix::fs::XattrFlags::empty())?
                }
                // It may have got one from its directory. Having none to remove is an error too.
                None => drop(rustix::fs::fremovexattr(file, *name)),
            }
        }
        Ok(())
    }
}

/// An access control list, as the file that has it. macOS shows none as an extended attribute.
#[cfg(target_vendor = "apple")]
#[derive(Clone)]
struct Lists(Option<std::sync::Arc<File>>);

#[cfg(target_vendor = "apple")]
#[allow(unsafe_code)]
impl Lists {
    fn of(path: &Path) -> Self {
        Self(File::open(path).ok().map(Into::into))
    }

    fn apply(&self, file: &File) -> io::Result<()> {
        use rustix::fs::{CopyfileFlags, copyfile_state_alloc, copyfile_state_free, fcopyfile};
        let Some(older) = &self.0 else {
            return Ok(());
        };
        let state = copyfile_state_alloc()?;
        // SAFETY: the state is new, and is freed only after its use.
        let copied = unsafe {
            fcopyfile(older, file, state, CopyfileFlags::ACL).and(copyfile_state_free(state))
        };
        match copied {
            // The file system has no such lists.
            Err(rustix::io::Errno::NOTSUP) => Ok(()),
            copied => Ok(copied?),
        }
    }
}
