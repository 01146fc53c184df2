//! The owner, mode and access lists that a new file takes over from those that it replaces.

use std::cmp::min_by_key;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::acl::Lists;

/// Who may use a file.
#[derive(Clone)]
pub(crate) struct Access {
    /// `None` if the older files have several.
    owner: Option<u32>,
    group: u32,
    mode: u32,
    lists: Lists,
}

impl Access {
    /// No permission that any of `files` lacks.
    pub(crate) fn of(files: impl IntoIterator<Item = PathBuf>) -> Option<Self> {
        let found = files.into_iter().filter_map(|path| {
            let metadata = fs::metadata(&path).ok()?;
            Some(Self {
                owner: Some(metadata.uid()),
                group: metadata.gid(),
                mode: metadata.mode() & 0o7777,
                lists: Lists::of(&path),
            })
        });
        found.reduce(Self::common)
    }

    /// What both allow. The group's bits also bound the entries of a POSIX access list.
    fn common(self, other: Self) -> Self {
        let mut mode = self.mode & other.mode;
        if self.group != other.group || self.lists != other.lists {
            mode = group_like_others(mode);
        }
        let owner = self.owner.filter(|_| self.owner == other.owner);
        let more_private = min_by_key(self, other, |it| (it.mode & 0o77).count_ones());
        Self {
            owner,
            mode,
            ..more_private
        }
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
        let _ = fchown(file, self.owner, Some(self.group))
            .or_else(|_| fchown(file, None, Some(self.group)));
        self.lists.apply(file)?;
        let current = file.metadata()?;
        let mode = match current.gid() == self.group {
            true => self.mode,
            false => group_like_others(self.mode),
        };
        // Mounts with fixed permissions refuse even a change that changes nothing.
        if current.mode() & 0o7777 == mode {
            return Ok(());
        }
        file.set_permissions(Permissions::from_mode(mode))
    }
}

/// For another group, which must not get more than everybody had.
fn group_like_others(mode: u32) -> u32 {
    mode & (!0o70 | mode << 3)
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
