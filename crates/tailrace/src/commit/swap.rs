//! Swaps a directory's old files for new ones, so that a failure at any moment loses no row.
//!
//! Under its [marker](super::marker), a replacement checks that the old files are unchanged. Then:
//!
//! - **On a file system** it renames the marker, which is its commit. The new files are staged and
//!   synced by then, so from there on it is only ever completed, and they may take the old names.
//! - **In a store** the new files have names of their own, and it is committed once all of them
//!   exist. Only then are the old ones deleted. Until then it can be undone.
//!
//! Whoever finds a marker that stays may settle it. That is safe even if its owner is still running,
//! which then fails: locally it cannot rename a marker that is gone, and in a store it cannot complete
//! an upload that was aborted.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tracing::debug;

use super::existing::{Existing, count_intact};
use super::marker::{self, COMMITTED, Journal, MARKER, NewFile, OldFiles, has_journal};
use super::naming::{Sequence, following};
use crate::error::{Error, ErrorKind, Result, error};
use crate::io::destination::directory::{Child, OutputDirectory};
use crate::io::destination::guard::CommitGuard;
use crate::io::destination::local::LocalDirectory;
use crate::options::WriteOptions;
use crate::runtime::sleep;

/// How long another writer's marker may stay before it counts as abandoned.
const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Swap<'a> {
    pub(super) directory: &'a dyn OutputDirectory,
    pub(super) options: &'a WriteOptions,
    pub(super) guard: &'a CommitGuard,
}

pub(super) enum Failure {
    /// The directory is as it was, and the new files are the caller's to abort.
    Undone(Error),
    /// The marker stays, and the new files belong to it.
    Unfinished(Error),
}

/// A listing that no replacement overlapped, or else the markers in the way. A listing takes time,
/// and may miss a marker that goes meanwhile, so it takes two to be sure.
async fn list(
    directory: &dyn OutputDirectory,
    own_marker: &str,
) -> Result<Result<Vec<Child>, Vec<String>>> {
    let mut before: Option<OldFiles> = None;
    loop {
        let children = directory.children().await?;
        let names = children.iter().map(|child| &child.name);
        let markers: Vec<_> = names
            .filter(|name| has_journal(name) && *name != own_marker)
            .cloned()
            .collect();
        if !markers.is_empty() {
            return Ok(Err(markers));
        }
        if before.is_some_and(|before| count_intact(&before, &children) == before.len()) {
            return Ok(Ok(children));
        }
        let visible = children.into_iter().filter(Child::is_visible);
        before = Some(visible.map(|child| (child.name, child.version)).collect());
    }
}

/// What `directory` holds once no replacement is under way. One that does not end is settled.
pub(super) async fn settled_children(
    directory: &dyn OutputDirectory,
    options: &WriteOptions,
) -> Result<Vec<Child>> {
    let guard = &CommitGuard::default();
    let mut first_seen = HashMap::new();
    loop {
        let markers = match list(directory, "").await? {
            Ok(children) => return Ok(children),
            Err(markers) => markers,
        };
        for marker in markers {
            debug!(marker, "waiting for another replacement");
            if first_seen
                .entry(marker.clone())
                .or_insert_with(Instant::now)
                .elapsed()
                >= PATIENCE
            {
                Swap {
                    directory,
                    options,
                    guard,
                }
                .settle(&marker)
                .await?;
            }
        }
        sleep(PAUSE).await?;
    }
}

impl Swap<'_> {
    /// Gives the name that each of the `new` files got.
    pub(super) async fn run(
        &self,
        existing: &Existing,
        old: &OldFiles,
        new: Vec<NewFile>,
    ) -> Result<Vec<String>, Failure> {
        let mut journal = Journal::new(old.clone(), new);
        let marker = self
            .begin(existing, &mut journal)
            .await
            .map_err(Failure::Undone)?;
        let outcome = match self.directory.as_local() {
            Some(local) => self
                .complete_locally(local, &journal, &marker)
                .await
                .map(Ok),
            None => self.publish_in_store(&journal, &marker).await,
        };
        let advice = "; the replacement is unfinished, and `tailrace clean` or the next replacement settles it";
        outcome
            .map_err(|error| Failure::Unfinished(error.adding(advice)))?
            .map_err(Failure::Undone)
    }

    /// Puts a marker in place, as the only one, and gives its name.
    async fn begin(&self, existing: &Existing, journal: &mut Journal) -> Result<String> {
        loop {
            let children = settled_children(self.directory, self.options).await?;
            existing.check_unchanged(&journal.old, &children)?;
            self.choose_names(journal, &children)?;
            let marker = marker::new_name();
            let outcome = self.claim(existing, journal, &marker).await;
            if let Ok(Some(marker)) = outcome {
                return Ok(marker);
            }
            let withdrawn = self.directory.delete(&[marker]).await;
            outcome.and(withdrawn)?;
            sleep(PAUSE.mul_f64(4.0 * fastrand::f64())).await?;
        }
    }

    /// `None` if another replacement put its marker at the same time.
    async fn claim(
        &self,
        existing: &Existing,
        journal: &Journal,
        marker: &str,
    ) -> Result<Option<String>> {
        journal.write(self.directory, marker).await?;
        let Ok(children) = list(self.directory, marker).await? else {
            return Ok(None);
        };
        existing.check_unchanged(&journal.old, &children)?;
        let Some(local) = self.directory.as_local() else {
            return Ok(Some(marker.to_owned()));
        };
        for file in journal.new.iter().filter_map(|file| file.staged.as_local()) {
            if !file.staged.exists() {
                return Err(error!(
                    NotFound,
                    "`{}` was committed or aborted already",
                    file.target.display()
                ));
            }
            local.apply_access(file)?;
        }
        let committed = format!("{marker}{COMMITTED}");
        match local.rename(marker, &committed) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            renamed => renamed.map(|()| Some(committed)),
        }
    }

    /// Steers the new files past those that stay.
    fn choose_names(&self, journal: &mut Journal, children: &[Child]) -> Result<()> {
        let is_local = self.directory.as_local().is_some();
        let stays = |name: &&String| !(is_local && journal.old.contains_key(*name));
        let mut taken: HashSet<_> = children
            .iter()
            .map(|child| &child.name)
            .filter(stays)
            .cloned()
            .collect();
        let mut sequence = Sequence::default();
        for file in &mut journal.new {
            let mut candidates =
                sequence
                    .candidates(&file.name)
                    .take(if is_local { usize::MAX } else { 1 });
            let free = candidates.find(|name| !taken.contains(name));
            let free = free.ok_or_else(|| {
                error!(AlreadyExists, "the directory already has `{}`", file.name)
            })?;
            sequence.note(&file.name, &free);
            taken.insert(free.clone());
            file.name = free;
        }
        Ok(())
    }

    /// Completes or undoes the replacement that `marker` records. Returns whether it was completed,
    /// or `None` if the marker is gone.
    pub(super) async fn settle(&self, marker: &str) -> Result<Option<bool>> {
        debug!(marker, "settling an unfinished replacement");
        let Some(journal) = Journal::read(self.directory, marker).await? else {
            return Ok(None);
        };
        match self.directory.as_local() {
            Some(local) if marker.ends_with(COMMITTED) => self
                .complete_locally(local, &journal, marker)
                .await
                .map(|_| Some(true)),
            Some(_) => self
                .directory
                .delete(&[marker.to_owned()])
                .await
                .map(|()| Some(false)),
            None => self.settle_in_store(&journal, marker).await.map(Some),
        }
    }

    /// Others may be doing the same, or may have done part of it.
    async fn complete_locally(
        &self,
        local: &LocalDirectory,
        journal: &Journal,
        marker: &str,
    ) -> Result<Vec<String>> {
        let files = journal
            .new
            .iter()
            .filter_map(|file| Some((&file.name, file.staged.as_local()?)));
        // This comes before the listing, so that a file that is published meanwhile is in one of them.
        let unstaged: Vec<_> = files
            .clone()
            .filter(|(_, file)| !file.staged.exists())
            .collect();
        let children = self.directory.children().await?;
        let is_old = |child: &&Child| journal.old.get(&child.name) == Some(&child.version);
        let (old, others): (Vec<_>, Vec<_>) = children.iter().partition(is_old);
        let [old, others] = [old, others]
            .map(|all| HashSet::<_>::from_iter(all.into_iter().map(|child| &child.name)));
        if let Some((name, _)) = unstaged.iter().find(|(name, _)| !others.contains(name)) {
            return Err(error!(
                NotFound,
                "the new `{name}` that `{marker}` names is gone"
            ));
        }
        let planned: HashSet<_> = journal.new.iter().map(|file| &file.name).collect();
        let mut names = Vec::new();
        for (name, file) in files {
            // An appender may have taken the name since it was chosen.
            let later = std::iter::successors(following(name), |name| following(name));
            let mut candidates = later.filter(|name| !planned.contains(name));
            let mut candidate = name.clone();
            loop {
                match local.publish(file, &candidate, candidate == *name && old.contains(name)) {
                    Err(error) if error.kind() == ErrorKind::NotFound => break,
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                        candidate = candidates.next().ok_or(error)?
                    }
                    published => break published?,
                }
            }
            self.guard.note_step();
            names.push(candidate);
        }
        local.sync();
        self.delete_old(journal, marker).await?;
        Ok(names)
    }

    /// The inner error is that of a replacement that was undone.
    async fn publish_in_store(
        &self,
        journal: &Journal,
        marker: &str,
    ) -> Result<Result<Vec<String>>> {
        let names = journal.new.iter().map(|file| file.name.clone()).collect();
        for file in &journal.new {
            if let Err(error) = file
                .staged
                .backend()
                .commit(false, &self.options.store)
                .await
            {
                return match self.settle_in_store(journal, marker).await {
                    Ok(true) => Ok(Ok(names)),
                    Ok(false) => Ok(Err(error)),
                    Err(_) => Err(error),
                };
            }
            self.guard.note_step();
        }
        // A store on which an abort does nothing may have let part of an undone replacement through.
        let published = published(journal, &self.directory.children().await?);
        if published.len() < journal.new.len() {
            self.directory.delete(&published).await?;
            self.directory.delete(&[marker.to_owned()]).await?;
            return Ok(Err(error!(
                Changed,
                "another writer took this replacement for abandoned, and undid it"
            )));
        }
        self.delete_old(journal, marker).await?;
        Ok(Ok(names))
    }

    /// Returns whether the replacement was completed.
    async fn settle_in_store(&self, journal: &Journal, marker: &str) -> Result<bool> {
        // After this no more of the new files can appear, so all who settle it decide alike.
        for file in &journal.new {
            file.staged.backend().abort(&self.options.store).await?;
            self.guard.note_step();
        }
        let children = self.directory.children().await?;
        let published = published(journal, &children);
        if published.len() == journal.new.len() {
            return self.delete_old(journal, marker).await.map(|()| true);
        }
        if !published.is_empty() && count_intact(&journal.old, &children) < journal.old.len() {
            return Err(error!(
                NotFound,
                "both old and new files that `{marker}` names are gone; check the directory, and delete that file"
            ));
        }
        self.directory.delete(&published).await?;
        self.directory
            .delete(&[marker.to_owned()])
            .await
            .map(|()| false)
    }

    async fn delete_old(&self, journal: &Journal, marker: &str) -> Result<()> {
        let new: HashSet<_> = journal.new.iter().map(|file| &file.name).collect();
        let mut children = self.directory.children().await?;
        children.retain(|child| {
            journal.old.get(&child.name) == Some(&child.version) && !new.contains(&child.name)
        });
        // A marker that records nothing still has to outlast the files that it warns of.
        let (mut markers, files): (Vec<_>, Vec<_>) = children
            .into_iter()
            .map(|child| child.name)
            .partition(|name| name == MARKER);
        self.directory.delete(&files).await?;
        markers.push(marker.to_owned());
        self.directory.delete(&markers).await
    }
}

/// The names of the new files that are among `children`. An empty object is none of them.
fn published(journal: &Journal, children: &[Child]) -> Vec<String> {
    let new: HashSet<_> = journal.new.iter().map(|file| &file.name).collect();
    let is_new = |child: &&Child| child.size > 0 && new.contains(&child.name);
    children
        .iter()
        .filter(is_new)
        .map(|child| child.name.clone())
        .collect()
}
