//! What becomes of the files that a directory already has.

use std::collections::HashSet;

use super::naming::Names;
use super::prepared::{PreparedFile, abort_all};
use crate::error::{Error, Result, error};
use crate::format::Format;
use crate::info::FileSummary;
use crate::io::destination::directory::OutputDirectory;
use crate::io::destination::guard::CommitGuard;
use crate::options::{IfExists, WriteOptions};

/// No store swaps many files at once. While old and new are mixed, this file is among them. It is
/// neither hidden nor data, so that reading the directory fails, even after a crash.
const MARKER: &str = "REPLACE-UNFINISHED";
const MARKER_TEXT: &str =
    "Old and new files may be mixed in this directory. Write it again with `replace`.\n";

/// Checks that a directory which holds `names` may be written to, and gives the files to replace.
pub(crate) fn files_to_replace(
    mut names: Vec<String>,
    options: &WriteOptions,
) -> Result<Vec<String>> {
    let Some(first) = names.first() else {
        return Ok(names);
    };
    match options.if_exists.unwrap_or(IfExists::Error) {
        IfExists::Error => Err(error!(
            AlreadyExists,
            "the directory is not empty (it has `{first}`); set `if-exists` to replace or append"
        )),
        IfExists::Append if names.iter().any(|name| name == MARKER) => Err(error!(
            AlreadyExists,
            "replacing this directory was left unfinished; replace it again"
        )),
        IfExists::Append => Ok(Vec::new()),
        IfExists::Replace => {
            let ours = Names::new(options)?;
            names.retain(|name| may_be_data(name));
            match names
                .iter()
                .find(|name| !ours.covers(name) && *name != MARKER)
            {
                None => Ok(names),
                Some(other) => Err(error!(
                    AlreadyExists,
                    "the directory has `{other}`, which would mix with the new files; remove it first, \
                     since replacing deletes only data files that have the writer's file prefix"
                )),
            }
        }
    }
}

/// All but a file whose extension says that it is something else, such as `README.md`.
fn may_be_data(name: &str) -> bool {
    name.ends_with('/') || !name.contains('.') || Format::of_name(name).is_some()
}

/// The names that `files` will have in `directory`. Of two with one name, only one would last.
fn names_in(directory: &dyn OutputDirectory, files: &[PreparedFile]) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    for file in files {
        if let Some(name) = names.replace(file.name_in(directory)?) {
            return Err(error!(
                Usage,
                "two prepared files are called `{name}`; give each writer its own file prefix"
            ));
        }
    }
    Ok(names)
}

/// Commits `files` in order, and aborts those that a failure leaves.
pub(crate) async fn commit_together(
    directory: Option<&dyn OutputDirectory>,
    files: Vec<PreparedFile>,
    options: &WriteOptions,
    guard: &CommitGuard,
    committed: impl Fn(FileSummary) -> Result<()>,
) -> Result<()> {
    let mut tried = 0;
    let mut done = 0;
    let outcome = async {
        let (newer, older) = match directory {
            Some(directory) => (
                names_in(directory, &files)?,
                files_to_replace(directory.names().await?, options)?,
            ),
            None => Default::default(),
        };
        let keeps_files = directory.is_some() && options.if_exists != Some(IfExists::Replace);
        let replaced = directory.filter(|_| !older.is_empty());
        let mut is_deleting = false;
        let swapped = async {
            if let Some(directory) = replaced {
                directory.put(MARKER, MARKER_TEXT).await?;
            }
            for file in &files {
                let may_replace = replaced.is_some() || (file.may_replace && !keeps_files);
                tried += 1;
                let summary = file.publish(may_replace, options).await?;
                done += 1;
                committed(summary)?;
            }
            let Some(directory) = replaced else {
                return Ok(());
            };
            is_deleting = true;
            let stale = older
                .iter()
                .filter(|name| !newer.contains(*name) && *name != MARKER);
            directory.delete(&Vec::from_iter(stale.cloned())).await?;
            directory.delete(&[MARKER.to_owned()]).await
        };
        let (error, directory) = match (swapped.await, replaced) {
            (Err(error), Some(directory)) => (error, directory),
            (outcome, _) => return outcome,
        };
        let may_be_new = if directory.has_atomic_failures() {
            done
        } else {
            tried
        };
        if may_be_new == 0 && !is_deleting && !older.iter().any(|name| name == MARKER) {
            // If the marker stays all the same, it only makes readers fail.
            let _ = directory.delete(&[MARKER.to_owned()]).await;
            return Err(error);
        }
        Err(Error::new(
            error.kind(),
            format!("old and new files may be mixed, as the file {MARKER} there says: {error}"),
        ))
    }
    .await;
    abort_all(&files[done..], options, guard).await;
    outcome
}
