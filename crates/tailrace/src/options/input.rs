//! What a writer knows of the reader that feeds it.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex};

use crate::codec::storage::Storage;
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
    /// That of the first one's first file, if that is Parquet.
    pub(crate) storage: Option<Arc<Storage>>,
    /// The partition keys that their files have as columns too, by their new names.
    pub(crate) stored_keys: Vec<String>,
    /// Whether one of them gives a partition key a new name, or its name to another column.
    pub(crate) renames_keys: bool,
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

/// The names of one reader's files, by the location of their directories. Looking may block.
pub(crate) type InputFiles = LazyLock<NamesByLocation, Box<dyn FnOnce() -> NamesByLocation + Send>>;
type NamesByLocation = HashMap<String, HashSet<String>>;

impl Inputs {
    pub(crate) fn add(&mut self, other: &Self) {
        self.directories.extend_from_slice(&other.directories);
        self.files.extend_from_slice(&other.files);
        self.omissions.extend_from_slice(&other.omissions);
        self.is_endless |= other.is_endless;
        self.renames_keys |= other.renames_keys;
        self.stored_keys.extend_from_slice(&other.stored_keys);
        self.storage = self.storage.take().or_else(|| other.storage.clone());
    }

    /// The names of the files that are read from the directory at `location`.
    pub(crate) fn names_in(&self, location: &str) -> HashSet<&str> {
        let names = self.files.iter().filter_map(|files| files.get(location));
        names.flatten().map(String::as_str).collect()
    }

    /// The paths from `location` of the files that are read at any depth under it.
    pub(crate) fn paths_under(&self, location: &str) -> HashSet<String> {
        let directories = self.files.iter().flat_map(|files| files.iter());
        let below = directories.filter_map(|(at, names)| Some((at.strip_prefix(location)?, names)));
        below
            .flat_map(|(below, names)| names.iter().map(move |name| format!("{below}{name}")))
            .collect()
    }

    pub(crate) fn listings_under(&self, location: &str) -> Listings<'_> {
        let mut listings: HashMap<_, Vec<_>> = HashMap::new();
        for listing in &self.directories {
            if let Some(below) = listing.location.strip_prefix(location) {
                listings.entry(below).or_default().push(&**listing);
            }
        }
        Listings(listings)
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
    /// The version of each file that it found, by its path below the directory.
    pub(crate) files: HashMap<String, Option<String>>,
    /// The directories that it did not look in, since its filter rules them out. Each ends in a slash.
    pub(crate) ruled_out: HashSet<String>,
    /// Whether it would take the file with this path below the directory.
    pub(crate) takes: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl InputDirectory {
    fn rules_out(&self, path: &str) -> bool {
        directories_of(path).any(|directory| self.ruled_out.contains(directory))
    }
}

/// Each directory that `path` leads through, from the empty one on.
fn directories_of(path: &str) -> impl Iterator<Item = &str> {
    let below = path.match_indices('/').map(|(slash, _)| &path[..=slash]);
    std::iter::once("").chain(below)
}

/// The listings of one directory and of those under it, by their paths from it. So are the paths of files.
pub(crate) struct Listings<'a>(HashMap<&'a str, Vec<&'a InputDirectory>>);

impl Listings<'_> {
    /// Whether the directory itself was listed.
    pub(crate) fn has_root(&self) -> bool {
        self.0.contains_key("")
    }

    /// With their versions.
    pub(crate) fn files(&self) -> impl Iterator<Item = (String, Option<String>)> {
        self.0.iter().flat_map(|(below, listings)| {
            let files = listings.iter().flat_map(|listing| &listing.files);
            files.map(move |(path, version)| (format!("{below}{path}"), version.clone()))
        })
    }

    pub(crate) fn have(&self, path: &str) -> bool {
        self.any(path, |listing, path| listing.files.contains_key(path))
    }

    /// Whether a file at `path` is part of the input, be it ruled out or not.
    pub(crate) fn take(&self, path: &str) -> bool {
        self.any(path, |listing, path| (listing.takes)(path))
    }

    pub(crate) fn rule_out(&self, path: &str) -> bool {
        self.any(path, InputDirectory::rules_out)
    }

    /// Whether they would have a file at `path`, had it been there at the time.
    pub(crate) fn would_have(&self, path: &str) -> bool {
        self.any(path, |it, path| (it.takes)(path) && !it.rules_out(path))
    }

    fn any(&self, path: &str, test: impl Fn(&InputDirectory, &str) -> bool) -> bool {
        directories_of(path).any(|below| {
            let mut listings = self.0.get(below).into_iter().flatten();
            listings.any(|listing| test(listing, &path[below.len()..]))
        })
    }
}

impl fmt::Debug for InputDirectory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}
