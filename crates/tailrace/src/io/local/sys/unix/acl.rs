//! Access control lists, as the extended attributes that hold them.

use std::fs::File;
use std::io;
use std::path::Path;

const POSIX: &str = "system.posix_acl_access";
const NFS4: &str = "system.nfs4_acl";
/// After it, each entry has a tag and permissions of two bytes each, and an id of four.
const HEADER_BYTES: usize = 4;
const EXECUTE: u8 = 0x01;
/// `ACL_USER_OBJ`, `ACL_MASK` and `ACL_OTHER`, whose permissions are the mode's (`acl(5)`).
const TAGS_OF_MODE: [u8; 3] = [0x01, 0x10, 0x20];

#[derive(Clone, Default, PartialEq)]
pub(super) struct Lists {
    posix: Option<Vec<u8>>,
    nfs4: Option<Vec<u8>>,
}

impl Lists {
    pub(super) fn of(path: &Path) -> Self {
        Self {
            posix: attribute(path, POSIX).map(without_mode),
            nfs4: attribute(path, NFS4),
        }
    }

    /// For a directory's.
    pub(super) fn let_all_enter(&self) -> bool {
        self.named(EXECUTE).all(|(.., is_allowed)| is_allowed)
    }

    /// Whether the users and groups that a file's lists allow anything are those that may enter a
    /// directory, and the same are denied.
    pub(super) fn agree_with(&self, directory: &Self) -> bool {
        self.named(u8::MAX).eq(directory.named(EXECUTE))
    }

    /// The tag and id of each user and group in the POSIX list, and whether it has one of `wanted`.
    fn named(&self, wanted: u8) -> impl Iterator<Item = (u8, [u8; 4], bool)> {
        let entries = self.posix.as_ref().and_then(|it| it.get(HEADER_BYTES..));
        let entries = entries.unwrap_or_default().as_chunks::<8>().0.iter();
        entries
            .map(move |&[tag, _, permissions, _, id @ ..]| (tag, id, permissions & wanted != 0))
            .filter(|(tag, ..)| !TAGS_OF_MODE.contains(tag))
    }

    /// The mode has to be set afterwards.
    pub(super) fn apply(&self, file: &File) -> io::Result<()> {
        for (name, list) in [(POSIX, &self.posix), (NFS4, &self.nfs4)] {
            match list {
                Some(list) => {
                    rustix::fs::fsetxattr(file, name, list, rustix::fs::XattrFlags::empty())?
                }
                // It may have got one from its directory. Having none to remove is an error too.
                None => drop(rustix::fs::fremovexattr(file, name)),
            }
        }
        Ok(())
    }
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    // Linux allows no larger attribute.
    let mut value = Vec::with_capacity(64 << 10);
    rustix::fs::getxattr(path, name, rustix::buffer::spare_capacity(&mut value)).ok()?;
    value.shrink_to_fit();
    Some(value)
}

/// Lists that differ only as their modes do are then equal, and none grants more than the final mode.
fn without_mode(mut list: Vec<u8>) -> Vec<u8> {
    let entries = list.get_mut(HEADER_BYTES..).unwrap_or_default();
    for [tag, _, permissions, ..] in entries.as_chunks_mut::<8>().0 {
        if TAGS_OF_MODE.contains(tag) {
            *permissions = 0;
        }
    }
    list
}
