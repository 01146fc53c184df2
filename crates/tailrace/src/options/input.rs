//! What a writer knows of the reader that feeds it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

/// See [`WriteOptions::input`](super::WriteOptions::input).
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    pub(crate) directories: Vec<Arc<InputDirectory>>,
    pub(crate) files: Vec<Arc<InputFiles>>,
    /// Whether one of them is followed, and has no end marker.
    pub(crate) is_endless: bool,
}

/// The names of one reader's files, by the location of their directories.
pub(crate) type InputFiles = HashMap<String, HashSet<String>>;

impl Inputs {
    pub(crate) fn add(&mut self, other: &Self) {
        self.directories.extend_from_slice(&other.directories);
        self.files.extend_from_slice(&other.files);
        self.is_endless |= other.is_endless;
    }

    /// The names of the files that are read from the directory at `location`.
    pub(crate) fn names_in(&self, location: &str) -> HashSet<&str> {
        let names = self.files.iter().filter_map(|files| files.get(location));
        names.flatten().map(String::as_str).collect()
    }

    pub(crate) fn file_count(&self) -> usize {
        let names = self.files.iter().flat_map(|files| files.values());
        names.map(HashSet::len).sum()
    }
}

/// A directory or glob as a reader listed it.
pub(crate) struct InputDirectory {
    pub(crate) location: String,
    /// The version of each file that it found directly in the directory.
    pub(crate) files: HashMap<String, Option<String>>,
    /// Whether it would take the file with this path below the directory.
    pub(crate) takes: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl fmt::Debug for InputDirectory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}
