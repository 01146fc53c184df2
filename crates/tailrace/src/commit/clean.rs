//! Finds and removes what killed writers left behind.

use std::collections::HashSet;
use std::fmt;
use std::time::{Duration, SystemTime};

use super::marker::has_journal;
use super::prepared::to_the_end;
use super::settle::{WaitsFor, markers_above, settled_children};
use super::swap::Swap;
use crate::error::Result;
use crate::format::{Format, has_ambiguous_extension};
use crate::io::destination::Destination;
use crate::io::destination::directory::{Child, OutputDirectory};
use crate::io::destination::guard::CommitGuard;
use crate::io::destination::staged::is_staged_name;
use crate::io::key_value::{is_key_value, split_name};
use crate::options::WriteOptions;

/// Something that a writer left behind, as [`clean`] and [`leftovers`] give it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Leftover {
    /// Its path or URL.
    pub path: String,
    /// What it is.
    pub kind: LeftoverKind,
    /// Its size, unless it is an upload.
    pub bytes: Option<u64>,
    /// When it was last written to, or when the upload began.
    pub modified: SystemTime,
}

/// What a [`Leftover`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LeftoverKind {
    /// A hidden file or object that was staged or prepared, and never committed.
    StagedFile,
    /// A multipart upload to S3 that was neither completed nor aborted.
    Upload,
    /// The marker of an unfinished replacement or commit of partitions, which cleaning completes or undoes.
    Replacement,
}

impl fmt::Display for LeftoverKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StagedFile => "staged-file",
            Self::Upload => "upload",
            Self::Replacement => "replacement",
        })
    }
}

/// Removes the staged files, prepared files and open uploads at any depth under `directory`, and
/// completes or undoes unfinished replacements. It touches nothing that is younger than
/// `older_than`, so choose a time that no running job takes. `options` give the store's settings.
///
/// It is safe to cancel: the work goes on.
///
/// ```no_run
/// # futures::executor::block_on(async {
/// let day = std::time::Duration::from_secs(24 * 3600);
/// for leftover in tailrace::clean("s3://lake/events/", day, &tailrace::WriteOptions::new()).await? {
///     println!("removed {}", leftover.path);
/// }
/// # Ok::<_, tailrace::Error>(()) });
/// ```
pub async fn clean(
    directory: impl Into<Destination>,
    older_than: Duration,
    options: &WriteOptions,
) -> Result<Vec<Leftover>> {
    sweep(directory.into(), older_than, options, true).await
}

/// What [`clean`] would deal with. It changes nothing.
///
/// It is safe to cancel.
pub async fn leftovers(
    directory: impl Into<Destination>,
    older_than: Duration,
    options: &WriteOptions,
) -> Result<Vec<Leftover>> {
    sweep(directory.into(), older_than, options, false).await
}

/// WaitsFor for any replacement of `directory` to end, and settles one that does not.
pub async fn settle_replacements(directory: Destination, options: &WriteOptions) -> Result<()> {
    let options = options.clone();
    to_the_end(async move {
        let directory = directory.backend.into_directory(&options)?;
        settled_children(&*directory, WaitsFor::All, &options)
            .await
            .map(drop)
    })
    .await
}

async fn sweep(
    destination: Destination,
    older_than: Duration,
    options: &WriteOptions,
    removes: bool,
) -> Result<Vec<Leftover>> {
    let Destination { name, backend, .. } = destination;
    let options = options.clone();
    let shown = format!("{}/", name.trim_end_matches(std::path::is_separator));
    let sweeping = to_the_end(async move {
        let directory = backend.into_directory(&options)?;
        let mut sweeper = Sweeper {
            directory: &*directory,
            options: &options,
            older_than,
            removes,
            shown,
            found: Vec::new(),
        };
        sweeper.run().await?;
        sweeper.found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(sweeper.found)
    });
    sweeping.await.map_err(|error| error.in_file(&name))
}

struct Sweeper<'a> {
    directory: &'a dyn OutputDirectory,
    options: &'a WriteOptions,
    older_than: Duration,
    removes: bool,
    shown: String,
    found: Vec<Leftover>,
}

impl Sweeper<'_> {
    async fn run(&mut self) -> Result<()> {
        let mut files = self.directory.descendants().await?;
        let is_marker = |file: &&Child| has_journal(split_name(&file.name).1);
        for marker in files.clone().iter().filter(is_marker) {
            if self.note(marker, LeftoverKind::Replacement) {
                let (parent, name) = split_name(&marker.name);
                let directory = &*self.directory.subdirectory(parent)?;
                let (options, guard) = (self.options, &CommitGuard::default());
                Swap {
                    directory,
                    options,
                    guard,
                }
                .settle(name)
                .await?;
            }
        }
        if self.removes && !self.found.is_empty() {
            files = self.directory.descendants().await?;
        }
        // However old the files of a replacement are, they are its own for as long as its marker stays.
        let busy: HashSet<_> = files
            .iter()
            .filter(is_marker)
            .map(|marker| split_name(&marker.name).0)
            .collect();
        let is_all_busy = !markers_above(self.directory).await?.is_empty();
        let is_free = |file: &Child| {
            let mut directory = split_name(&file.name).0;
            while !busy.contains(directory) && is_key_value(split_name(directory).1) {
                directory = split_name(directory).0;
            }
            !(busy.contains(directory) || (is_all_busy && directory.is_empty()))
        };
        let staged = files
            .iter()
            .filter(|file| is_free(file) && is_staged_name(split_name(&file.name).1));
        let staged = staged.filter(|file| self.note(file, LeftoverKind::StagedFile));
        let staged: Vec<_> = staged.map(|file| file.name.clone()).collect();
        self.directory.delete(&staged).await?;
        if let Some(local) = self.directory.as_local() {
            local.remove_empty_partitions(staged.iter());
        }
        for (upload, staged) in self.directory.open_uploads().await? {
            // An upload of another kind of file is some other program's.
            let may_be_ours =
                Format::of_name(&upload.name).is_some() && !has_ambiguous_extension(&upload.name);
            if may_be_ours && is_free(&upload) && self.note(&upload, LeftoverKind::Upload) {
                staged.backend().abort(&self.options.store).await?;
            }
        }
        Ok(())
    }

    /// Records `child` if it is old enough, and returns whether it is to be removed.
    fn note(&mut self, child: &Child, kind: LeftoverKind) -> bool {
        let is_old = child.modified.elapsed().unwrap_or_default() >= self.older_than;
        if is_old {
            self.found.push(Leftover {
                path: format!("{}{}", self.shown, child.name),
                kind,
                bytes: (kind != LeftoverKind::Upload).then_some(child.size),
                modified: child.modified,
            });
        }
        is_old && self.removes
    }
}
