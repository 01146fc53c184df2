//! A local file that appears under its name only once it is whole.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::file::{remove_if_present, write_chunks};
use super::sys;
use crate::error::{Error, Result, error};
use crate::io::destination::guard::CommitGuard;
use crate::io::destination::output::Output;
use crate::io::destination::staged::{Staged, StagedBackend, check_pair, staged_prefix};
use crate::options::StoreOptions;
use crate::runtime::budget::Reservation;

/// As many as the system follows.
const MAX_LINKS: usize = 40;

pub(crate) struct StagedFile {
    file: File,
    staged: PathBuf,
    target: PathBuf,
    may_replace: bool,
    guard: CommitGuard,
}

impl StagedFile {
    /// Stages a file beside `path`. `older` describes the file that is there now, whose owner and
    /// permissions the new one takes.
    pub(crate) fn create(
        path: &Path,
        older: Option<&Metadata>,
        may_replace: bool,
        guard: CommitGuard,
    ) -> Result<Self> {
        let target = std::path::absolute(path)?;
        if older.is_some() {
            sys::check_writable(&target)?;
        }
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let prefix = staged_prefix(&name);
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(&prefix)
            .suffix(".tmp")
            .permissions(sys::initial_permissions(older));
        let (file, staged) = guard.unless_closed(|all| {
            let created = builder
                .tempfile_in(parent_of(&target))
                .map_err(without_staged_name)?;
            let (file, path) = created.into_parts();
            let staged = path.to_path_buf();
            all.insert(staged.clone(), path);
            Ok((file, staged))
        })?;
        if let Some(older) = older {
            sys::copy_permissions(older, &file)?;
        }
        Ok(Self {
            file,
            staged,
            target,
            may_replace,
            guard,
        })
    }

    /// Gives the file its name at once, for the caller to write in place.
    pub(crate) fn publish_unfinished(self) -> Result<File> {
        self.publish()?;
        Ok(self.file)
    }

    fn publish(&self) -> Result<()> {
        self.file.sync_all()?;
        self.guard.unless_closed(|all| {
            let staged = all.remove(&self.staged);
            let staged = staged.ok_or_else(|| error!(Usage, "the file is already published"))?;
            rename(staged, &self.target, self.may_replace)
        })?;
        sync_parent(&self.target);
        Ok(())
    }
}

impl Output for StagedFile {
    fn write(&mut self, chunks: Vec<Bytes>, reservation: Reservation) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let _reservation = reservation;
            Ok(write_chunks(&self.file, &chunks)?)
        })
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { self.publish() })
    }

    /// The file stays with the guard until that [releases](CommitGuard::release) it.
    fn prepare(&mut self) -> BoxFuture<'_, Result<Staged>> {
        Box::pin(async {
            self.file.sync_all()?;
            sync_parent(&self.staged);
            Ok(Staged::File(StagedPath {
                staged: self.staged.clone(),
                target: self.target.clone(),
            }))
        })
    }
}

/// A hidden file beside its target. Both paths are absolute.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StagedPath {
    staged: PathBuf,
    pub(crate) target: PathBuf,
}

impl StagedBackend for StagedPath {
    fn commit<'a>(&'a self, may_replace: bool, _: &'a StoreOptions) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            check_pair(&self.staged, &self.target)?;
            let mut staged = TempPath::try_from_path(&self.staged)?;
            staged.disable_cleanup(true);
            rename(staged, &self.target, may_replace)?;
            sync_parent(&self.target);
            Ok(())
        })
    }

    fn abort<'a>(&'a self, _: &'a StoreOptions) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            check_pair(&self.staged, &self.target)?;
            remove_if_present(&self.staged)
        })
    }
}

fn rename(staged: TempPath, target: &Path, may_replace: bool) -> Result<()> {
    let renamed = if may_replace {
        staged.persist(target)
    } else {
        staged.persist_noclobber(target)
    };
    Ok(renamed.map_err(|failure| failure.error)?)
}

/// Makes the name of the file at `path` last. The file is whole and in place, so a directory that
/// cannot be synced is no failure.
pub(crate) fn sync_parent(path: &Path) {
    let _ = sys::sync_directory(parent_of(path));
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
pub(crate) fn follow_links(path: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(parent_of(path).join(fs::read_link(path).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MAX_LINKS).last().unwrap_or_default()
}

/// The staged name would only confuse, since the user never chose it.
fn without_staged_name(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => error!(NotFound, "its directory does not exist"),
        io::ErrorKind::PermissionDenied => {
            error!(PermissionDenied, "its directory cannot be written to")
        }
        _ => cause.into(),
    }
}
