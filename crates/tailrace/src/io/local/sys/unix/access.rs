//! The owner, mode and access lists that a new file takes over from those that it replaces.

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
        let found = files.into_iter().filter_map(|path| Self::read(&path));
        found.reduce(Self::common)
    }

    fn read(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            owner: Some(metadata.uid()),
            group: metadata.gid(),
            mode: metadata.mode() & 0o7777,
            lists: Lists::of(path),
        })
    }

    /// What both allow.
    fn common(self, other: Self) -> Self {
        let mut mode = self.mode & other.mode;
        if self.group != other.group {
            mode = for_any_group(mode);
        }
        // An entry of either list may grant or deny, so neither can stand for the other.
        let (mode, lists) = match self.lists == other.lists {
            true => (mode, self.lists),
            false => (mode & !0o77, Lists::default()),
        };
        Self {
            owner: self.owner.filter(|_| self.owner == other.owner),
            group: self.group,
            mode,
            lists,
        }
    }

    /// The same without the access of those who cannot enter one of `directories`.
    pub(crate) fn behind(self, directories: impl IntoIterator<Item = PathBuf>) -> Self {
        let directories = directories.into_iter().filter_map(|it| Self::read(&it));
        directories.fold(self, Self::inside)
    }

    fn inside(mut self, directory: Self) -> Self {
        let classes = [0o70, 0o7].into_iter();
        let mut denied: u32 = classes.filter(|it| directory.mode & it & 0o11 == 0).sum();
        let is_open = denied == 0 && directory.lists.let_all_enter();
        let is_alike = self.group == directory.group && self.lists.agree_with(&directory.lists);
        if !is_open && !is_alike {
            denied = 0o77;
        }
        self.mode &= !denied;
        if denied & 0o70 != 0 {
            self.lists = Lists::default();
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
            false => for_any_group(self.mode),
        };
        // Mounts with fixed permissions refuse even a change that changes nothing.
        if current.mode() & 0o7777 == mode {
            return Ok(());
        }
        file.set_permissions(Permissions::from_mode(mode))
    }
}

/// Gives the group and others only what both had, so that nobody gains by a change of group.
fn for_any_group(mode: u32) -> u32 {
    let both = mode & (mode >> 3) & 0o7;
    (mode & !0o77) | (both << 3) | both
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
