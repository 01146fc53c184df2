//! What a writer knows of the reader that feeds it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::runtime::lock;

/// See [`WriteOptions::input`](super::WriteOptions::input).
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    pub(crate) directories: Vec<Arc<InputDirectory>>,
    pub(crate) files: Vec<Arc<InputFiles>>,
    /// Whether one of them is followed, and has no end marker.
    pub(crate) is_endless: bool,
    /// One for each reader.
    pub(crate) omissions: Vec<Arc<Omission>>,
}

/// Rows that a reader leaves out unasked must not be lost for good, as they would be if its files were
/// replaced. Either the reader or the writer may be the one to find out.
#[derive(Debug, Default)]
pub(crate) struct Omission(Mutex<(Option<Error>, bool)>);

impl Omission {
    /// For the reader, with the reason why it leaves rows out.
    pub(crate) fn report(&self, reason: &Error) -> Result<()> {
        self.check(|(known, _)| *known = known.take().or_else(|| Some(reason.clone())))
    }

    /// For a writer that replaces some of the reader's files.
    pub(crate) fn forbid(&self) -> Result<()> {
        self.check(|(_, is_forbidden)| *is_forbidden = true)
    }

    fn check(&self, change: impl FnOnce(&mut (Option<Error>, bool))) -> Result<()> {
        let mut state = lock(&self.0);
        change(&mut state);
        match state.clone() {
            (Some(reason), true) => {
                Err(reason.adding(", or to skip if they may be lost when the input is replaced"))
            }
            _ => Ok(()),
        }
    }
}

/// The names of one reader's files, by the location of their directories.
pub(crate) type InputFiles = HashMap<String, HashSet<String>>;

impl Inputs {
    pub(crate) fn add(&mut self, other: &Self) {
        self.directories.extend_from_slice(&other.directories);
        self.files.extend_from_slice(&other.files);
        self.omissions.extend_from_slice(&other.omissions);
        self.is_endless |= other.is_endless;
    }

    /// The names of the files that are read from the directory at `location`.
    pub(crate) fn names_in(&self, location: &str) -> HashSet<&str> {
        let names = self.files.iter().filter_map(|files| files.get(location));
        names.flatten().map(String::as_str).collect()
    }

    /// For a writer that replaces some of the files.
    pub(crate) fn forbid_omissions(&self) -> Result<()> {
        self.omissions.iter().try_for_each(|it| it.forbid())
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
