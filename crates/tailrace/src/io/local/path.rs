//! What a path leads to.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::sys;
use crate::error::{Result, error};
use crate::io::key_value::is_key_value;
use crate::io::table_format::{Table, TableFormat};

/// As many as the system follows.
const MAX_LINKS: usize = 40;
const URL_SCHEMES: [&str; 13] = [
    "s3", "s3a", "s3n", "gs", "gcs", "az", "azure", "abfs", "abfss", "http", "https", "hdfs",
    "file",
];

/// A path as it was given, with the directory that was current then.
#[derive(Clone)]
pub(crate) struct AnchoredPath {
    base: PathBuf,
    pub(crate) given: PathBuf,
}

impl AnchoredPath {
    pub(crate) fn new(given: PathBuf) -> Self {
        // If the current directory is gone, using the path reports that.
        let base = given.is_relative().then(std::env::current_dir);
        Self {
            base: base.and_then(Result::ok).unwrap_or_default(),
            given,
        }
    }

    /// Another path, relative to the same directory.
    pub(crate) fn with(&self, given: PathBuf) -> Self {
        let base = self.base.clone();
        Self { base, given }
    }

    pub(crate) fn absolute(&self) -> PathBuf {
        sys::normalise(self.base.join(&self.given))
    }

    /// Fails for a URL that was made into a path, which turns `s3://bucket` into `s3:/bucket`.
    pub(crate) fn refuse_url(&self) -> Result<()> {
        let scheme = match self.given.components().next() {
            Some(Component::Normal(first)) => first.to_str().and_then(|it| it.strip_suffix(':')),
            _ => None,
        };
        match scheme.filter(|scheme| URL_SCHEMES.contains(&&*scheme.to_ascii_lowercase())) {
            Some(scheme) => Err(error!(
                Usage,
                "this is a local path that looks like a URL; give a URL as text, starting with \
                 {scheme}://, and a local directory of that name by its absolute path"
            )),
            None => Ok(()),
        }
    }
}

pub(crate) fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// `path`, and each path that its links lead to in turn.
fn link_chain(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |path: &PathBuf| Some(parent_of(path).join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS)
}

/// Like `canonicalize`, for a path whose end need not exist yet, even if a link leads to it.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let target = link_chain(path).last().unwrap_or_default();
    let resolved = target.ancestors().find_map(|existing| {
        let mut resolved = sys::canonicalize(existing).ok()?;
        resolved.extend(target.strip_prefix(existing).ok()?);
        Some(resolved)
    });
    resolved.unwrap_or(target)
}

/// Where the path of a file leads.
pub(crate) enum Followed {
    /// To the name of an open file descriptor or, on Windows, of a device, which a rename would not reach.
    Descriptor(PathBuf),
    /// To what [`resolve`] gives.
    Resolved(PathBuf),
}

pub(crate) fn follow(path: &Path) -> Followed {
    if sys::is_device_name(path) {
        return Followed::Descriptor(path.to_owned());
    }
    let mut resolved = None;
    for link in link_chain(path) {
        let directory = sys::canonicalize(parent_of(&link)).ok();
        let is_descriptor = directory.as_deref().is_some_and(sys::holds_descriptors);
        resolved = directory
            .zip(link.file_name())
            .map(|(it, name)| it.join(name));
        if let Some(descriptor) = resolved.take_if(|_| is_descriptor) {
            return Followed::Descriptor(descriptor);
        }
    }
    // Elsewhere, resolving also gives a file's name in the letter case that it has on the disk.
    let resolved = resolved.filter(|_| cfg!(target_os = "linux"));
    Followed::Resolved(resolved.unwrap_or_else(|| resolve(path)))
}

/// Gives `None` for a device that only opening could tell about.
pub(crate) fn metadata_unless_device(path: &Path) -> Option<io::Result<fs::Metadata>> {
    (!sys::is_device_name(path)).then(|| fs::metadata(path))
}

/// The same for every path to a directory, and a prefix of the location of all that it holds.
pub(crate) fn location(resolved: &Path) -> String {
    sys::with_slashes(&resolved.join(""))
}

/// The name that the file at `path` has in its directory, whose file system may ignore case.
pub(crate) fn stored_name(path: &Path) -> Option<String> {
    let may_differ = !cfg!(target_os = "linux") && !sys::is_device_name(path) && !path.is_symlink();
    let stored = may_differ.then(|| sys::canonicalize(path).ok()).flatten();
    let name = stored.as_deref().unwrap_or(path).file_name()?;
    Some(name.to_string_lossy().into_owned())
}

/// The names in `directory`, or none if it cannot be read.
pub(crate) fn names_in(directory: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = sys::beside_others(|| fs::read_dir(directory));
    let entries = entries.into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

/// The directories of which `directory` is a partition, from its parent up.
pub(crate) fn partition_of(directory: &Path) -> Vec<PathBuf> {
    let is_partition = |it: &&Path| {
        it.file_name()
            .is_some_and(|it| is_key_value(&it.to_string_lossy()))
    };
    let directory = resolve(directory);
    let partitions = directory.ancestors().take_while(is_partition);
    partitions.map(|it| parent_of(it).to_owned()).collect()
}

/// The table that a directory is, or lies in.
pub(crate) fn enclosing_table(resolved: &Path) -> Option<Table> {
    let mut below = None;
    resolved.ancestors().find_map(|directory| {
        let logs = TableFormat::logs_above(below.as_deref());
        below = directory
            .file_name()
            .map(|name| name.to_string_lossy().into_owned());
        let mut logs = logs.filter(|log| directory.join(log).is_dir());
        let format = logs.find_map(|log| {
            let mut names = std::iter::once(String::new()).chain(names_in(&directory.join(log)));
            names.find_map(|name| Some(TableFormat::of_path(&format!("{log}/{name}"))?.0))
        })?;
        let path = directory.display().to_string();
        Some(Table { format, path })
    })
}
