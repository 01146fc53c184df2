//! Makes partitions' directories, which must not merge where a file system ignores case.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::path::{Path, PathBuf};

use super::path::{names_in, parent_of};
use super::sys;
use crate::error::{Result, error};
use crate::io::key_value::is_key_value;

/// Tries at making a partition that other writers keep removing while it is empty.
const MAX_ATTEMPTS: usize = 100;

/// Whether names in `directory` that differ only in case stand for one file. It writes there to see.
pub(crate) fn ignores_case(directory: &Path) -> Result<bool> {
    // It is named like a staged file, so that `clean` finds one that a crash left.
    let mut builder = tempfile::Builder::new();
    let probe = builder.prefix(".case.").suffix(".tmp");
    Ok(probe
        .tempfile_in(directory)?
        .path()
        .with_extension("TMP")
        .exists())
}

/// Remembers which directories are known to have exactly the name by which they were asked for.
#[derive(Default)]
pub(crate) struct PartitionMaker(HashSet<PathBuf>);

impl PartitionMaker {
    /// Makes `directory`, and those above it. It fails if the file system takes the name of a partition
    /// among them for that of another, whose value the rows would then get.
    pub(crate) fn create(&mut self, directory: &Path) -> Result<()> {
        let name = directory.file_name().unwrap_or_default().to_string_lossy();
        if !is_key_value(&name) {
            return Ok(fs::create_dir_all(directory)?);
        }
        let mut attempts = 1..MAX_ATTEMPTS;
        loop {
            self.create(parent_of(directory))?;
            match sys::beside_others(|| fs::create_dir(directory)) {
                Ok(()) => break,
                Err(_) if directory.is_dir() => return self.check_name(directory, &name),
                Err(cause)
                    if matches!(cause.kind(), NotFound | AlreadyExists)
                        && attempts.next().is_some() => {}
                Err(cause) => return Err(cause.into()),
            }
        }
        self.0.insert(directory.to_owned());
        Ok(())
    }

    fn check_name(&mut self, directory: &Path, name: &str) -> Result<()> {
        let other_case = match name.contains(|letter: char| letter.is_ascii_lowercase()) {
            true => name.to_ascii_uppercase(),
            false => name.to_ascii_lowercase(),
        };
        // One look spares most names the listing. Beyond ASCII, each file system has rules of its own.
        let is_exact = || name.is_ascii() && !directory.with_file_name(other_case).exists();
        if self.0.contains(directory) || is_exact() {
            return Ok(());
        }
        // A listing can miss a directory that others remove and make again meanwhile.
        for _ in 0..3 {
            let names = names_in(parent_of(directory));
            self.0.extend(names.map(|it| directory.with_file_name(it)));
            if self.0.contains(directory) || !directory.exists() {
                return Ok(());
            }
        }
        Err(error!(
            AlreadyExists,
            "this file system takes `{name}` for a directory that is spelt otherwise, as in another \
             letter case, so their rows would merge; spell such values alike, or write elsewhere"
        ))
    }
}
