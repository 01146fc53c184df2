//! Listing a local directory or a prefix in an object store.

use futures::future::BoxFuture;

use super::FoundFile;
use crate::error::Result;
use crate::io::table_format::Table;

/// Its methods may block.
pub(crate) trait Directory: Send + Sync {
    /// The files that `filter` takes, at any depth in the directory at the path `under`. That is empty
    /// or ends in a slash.
    fn list<'a>(
        &'a self,
        under: &'a str,
        filter: &'a dyn PathFilter,
    ) -> BoxFuture<'a, Result<Listing>>;

    /// What `filter` takes or enters directly in the directory at `under`.
    fn children<'a>(
        &'a self,
        under: &'a str,
        filter: &'a dyn PathFilter,
    ) -> BoxFuture<'a, Result<Children>>;

    /// The directory called `name` in this one, if there is one.
    fn subdirectory<'a>(
        &'a self,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Option<Box<dyn Directory>>>>;

    /// Whether it is a partition of another directory.
    fn is_partition(&self) -> bool;

    /// The paths or URLs of what lies directly in the directories of which it is a partition, where it
    /// may look.
    fn paths_above(&self) -> BoxFuture<'_, Result<Vec<String>>>;

    /// The table that it is, or lies in.
    fn enclosing_table(&self) -> BoxFuture<'_, Result<Option<Table>>>;

    /// The same as a destination gives for this directory.
    fn location(&self) -> String;

    /// Its path or URL, without secrets.
    fn name(&self) -> String;

    fn globs_ignore_case(&self) -> bool {
        false
    }
}

pub(crate) struct Listing {
    /// In any order.
    pub(crate) entries: Vec<Entry>,
    /// Whether it shows one moment, as a single reply of a store does.
    pub(crate) is_atomic: bool,
}

#[derive(Default)]
pub(crate) struct Children {
    /// Their paths, each with a final slash, in any order.
    pub(crate) directories: Vec<String>,
    pub(crate) files: Vec<Entry>,
}

/// Chooses files by their paths below the directory, which have `/` between their segments.
pub(crate) trait PathFilter: Sync {
    /// Whether `relative` may be a wanted file or lead to one. An error ends the listing.
    fn enters(&self, relative: &str) -> Result<bool>;

    /// Whether the file at `relative` is wanted.
    fn takes(&self, relative: &str) -> bool;
}

/// A file in a listing.
pub(crate) struct Entry {
    /// Its path below the directory.
    pub(crate) relative: String,
    /// Its whole path or URL, without secrets.
    pub(crate) name: String,
    pub(crate) file: FoundFile,
}

/// Splits `text` into the directory before its first wildcard and the glob from there on. `None` if
/// it has no wildcard.
pub(crate) fn split_glob(text: &str) -> Option<(&str, &str)> {
    let wildcard = text.find(['*', '?', '[', '{'])?;
    let directory_end = text[..wildcard].rfind('/').map_or(0, |slash| slash + 1);
    Some(text.split_at(directory_end))
}
