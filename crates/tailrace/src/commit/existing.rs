//! Decides whether a directory may be written to, and which of its files a replacement deletes.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::marker::{MARKER, OldFiles, is_marker};
use super::naming::Names;
use super::swap::settled_children;
use crate::error::{Result, error};
use crate::format::sniff::{HEAD_BYTES, format_of};
use crate::format::{Format, has_ambiguous_extension};
use crate::io::destination::directory::{Child, OutputDirectory};
use crate::options::{IfExists, WriteOptions};

const FILES_AT_ONCE: usize = 32;

/// What a directory held when a writer began.
pub(crate) struct Existing {
    /// What readers see, in order.
    pub(crate) children: Vec<Child>,
    /// For a replacement, the files that it deletes.
    pub(super) old: Option<OldFiles>,
}

impl Existing {
    /// It may block.
    pub(crate) async fn find(
        directory: &dyn OutputDirectory,
        options: &WriteOptions,
    ) -> Result<Self> {
        let if_exists = options.if_exists.unwrap_or(IfExists::Error);
        refuse_table(directory, options).await?;
        let mut children = match if_exists {
            IfExists::Replace => settled_children(directory, options).await?,
            _ => directory.children().await?,
        };
        children.retain(Child::is_visible);
        children.sort_by(|a, b| a.name.cmp(&b.name));
        let old = match (if_exists, children.first()) {
            (IfExists::Replace, _) => Some(files_to_replace(directory, &children, options).await?),
            (IfExists::Error, Some(Child { name, .. })) => {
                return Err(error!(
                    AlreadyExists,
                    "the directory is not empty (it has `{name}`); set `if-exists` to replace or append"
                ));
            }
            _ => None,
        };
        if let Some((local, old)) = directory.as_local().zip(old.as_ref()) {
            local.inherit_access(old.keys().filter(|name| !is_marker(name)));
        }
        Ok(Self { children, old })
    }

    /// Fails if files that are added would join the mix that a marker without a journal warns of.
    pub(crate) fn check_can_add(&self) -> Result<()> {
        if self.old.is_none() && self.children.iter().any(|child| child.name == MARKER) {
            return Err(error!(
                AlreadyExists,
                "replacing this directory was left unfinished; replace it again"
            ));
        }
        Ok(())
    }

    /// Fails if a directory that had to be empty no longer is. Call it before the first commit.
    pub(crate) async fn check_still_empty(
        directory: &dyn OutputDirectory,
        options: &WriteOptions,
    ) -> Result<()> {
        if options.shares_directory() {
            return Ok(());
        }
        match directory
            .children()
            .await?
            .iter()
            .find(|child| child.is_visible())
        {
            Some(Child { name, .. }) => Err(error!(
                AlreadyExists,
                "another writer put `{name}` in the directory meanwhile; set `if-exists` to append to keep both"
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn is_replaced(&self) -> bool {
        self.old.is_some()
    }

    pub(crate) fn has_files_to_delete(&self) -> bool {
        self.old.as_ref().is_some_and(|old| !old.is_empty())
    }

    /// Fails if another replacement may have come between. Files that were only added stay, as if
    /// they had been appended afterwards.
    pub(super) fn check_unchanged(&self, old: &OldFiles, now: &[Child]) -> Result<()> {
        let is_intact = count_intact(old, now) == old.len();
        // In a directory that had no files, those of another replacement would pass for appended ones.
        let known: HashSet<_> = self.children.iter().map(|child| &child.name).collect();
        let is_new = |child: &Child| {
            child.is_visible() && !is_marker(&child.name) && !known.contains(&child.name)
        };
        if is_intact && !(old.is_empty() && now.iter().any(is_new)) {
            return Ok(());
        }
        Err(error!(
            Changed,
            "another writer changed the directory while it was being replaced, so it was left as that one made it"
        ))
    }
}

/// How many of the `old` files are among `children`, in the same version.
pub(super) fn count_intact(old: &OldFiles, children: &[Child]) -> usize {
    children
        .iter()
        .filter(|child| old.get(&child.name) == Some(&child.version))
        .count()
}

pub(crate) async fn refuse_table(
    directory: &dyn OutputDirectory,
    options: &WriteOptions,
) -> Result<()> {
    match options.raw_files {
        true => Ok(()),
        false => directory
            .enclosing_table()
            .await?
            .map_or(Ok(()), |table| Err(table.cannot_write())),
    }
}

async fn files_to_replace(
    directory: &dyn OutputDirectory,
    children: &[Child],
    options: &WriteOptions,
) -> Result<OldFiles> {
    let location = directory.location();
    let mut inputs = options.inputs.directories.iter();
    let input = inputs.find(|input| input.location == location);
    // A compaction deletes the very files that it read. Those that came since are not among them.
    let mut old = input.map(|input| input.files.clone()).unwrap_or_default();
    let is_for_input =
        |name: &str| !name.ends_with('/') && input.is_some_and(|input| (input.takes)(name));
    let others = children.iter().filter(|child| !is_for_input(&child.name));
    let (ours, read) = (Names::new(options)?, options.inputs.names_in(&location));
    let others = others.filter(|child| {
        read.contains(child.name.as_str()) || !is_side_file(&child.name, &ours, options)
    });
    let checks: Vec<_> = others.map(|child| as_data(directory, child)).collect();
    let data: Vec<_> = stream::iter(checks)
        .buffered(FILES_AT_ONCE)
        .try_collect()
        .await?;
    for Child { name, version, .. } in data.into_iter().flatten() {
        let is_ours = match Format::of_name(name).is_some_and(Format::is_text) {
            true => ours.has_numbered(name),
            false => ours.covers(name),
        };
        if !is_ours && name != MARKER && !read.contains(name.as_str()) {
            return Err(error!(
                AlreadyExists,
                "the directory has `{name}`, which would mix with the new files; remove it first, \
                 since replacing deletes only data files that have the writer's file prefix"
            ));
        }
        old.insert(name.clone(), version.clone());
    }
    Ok(old)
}

/// Whether `name` is that of text which lies beside the data, such as `schema.json`, or `notes.csv` in
/// a directory of Parquet files. Text has no magic bytes, so only its name can tell.
fn is_side_file(name: &str, ours: &Names, options: &WriteOptions) -> bool {
    let Some(format) = Format::of_name(name).filter(|it| it.is_text() && !name.ends_with('/'))
    else {
        return false;
    };
    match has_ambiguous_extension(name) {
        true => !ours.has_numbered(name) || options.format != Some(format),
        false => !ours.has_numbered(name) && !options.format.is_some_and(Format::is_text),
    }
}

/// `None` for a file that is something else, such as `README.md`. Readers go by its first bytes.
async fn as_data<'a>(
    directory: &dyn OutputDirectory,
    child: &'a Child,
) -> Result<Option<&'a Child>> {
    let name = &child.name;
    if name.ends_with('/') || !name.contains('.') || Format::of_name(name).is_some() {
        return Ok(Some(child));
    }
    let head = match child.size {
        0 => None,
        size => directory.get(name, size.min(HEAD_BYTES as u64)).await?,
    };
    Ok(head.and_then(|head| format_of(&head)).map(|_| child))
}
