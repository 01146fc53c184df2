//! Access control lists, as the extended attributes that hold them.

use std::fs::File;
use std::io;
use std::path::Path;

#[derive(Clone, PartialEq)]
pub(super) struct Lists([(&'static str, Option<Vec<u8>>); 2]);

impl Lists {
    pub(super) fn of(path: &Path) -> Self {
        Self(["system.posix_acl_access", "system.nfs4_acl"].map(|name| {
            // Linux allows no larger attribute.
            let mut value = Vec::with_capacity(64 << 10);
            let into = rustix::buffer::spare_capacity(&mut value);
            let read = rustix::fs::getxattr(path, name, into);
            value.shrink_to_fit();
            (name, read.ok().map(|_| value))
        }))
    }

    pub(super) fn apply(&self, file: &File) -> io::Result<()> {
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
