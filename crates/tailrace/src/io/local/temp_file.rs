//! A local file that appears under its name only once it is whole.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, try_join_all};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::early_sync::EarlySync;
use super::file::{append_unaliased, remove_if_present};
use super::partition::PartitionMaker;
use super::path::parent_of;
use super::sys::{self, Access};
use crate::error::{Error, Result, error};
use crate::io::destination::guard::CommitGuard;
use crate::io::destination::output::Output;
use crate::io::destination::staged::{Staged, StagedBackend, check_pair, staged_prefix};
use crate::options::StoreOptions;
use crate::runtime::budget::Reservation;
use crate::runtime::{Task, spawn};

const SYNCS_AT_ONCE: usize = 16;
/// Fewer are not worth a thread.
const MIN_SYNCS: usize = 4;

pub(crate) struct StagedFile {
    /// It is closed before it gets its name, since on Windows an open file can lock others out.
    file: Option<Arc<File>>,
    size: u64,
    early_sync: EarlySync,
    /// See [`one_of_many`](Self::one_of_many).
    is_one_of_many: bool,
    closing: Option<Task<()>>,
    staged: PathBuf,
    target: PathBuf,
    may_replace: bool,
    guard: CommitGuard,
}

impl StagedFile {
    /// Stages a file beside `path`. It gets the `access` of what it will replace.
    pub(crate) fn create(
        path: &Path,
        access: Option<&Access>,
        may_replace: bool,
        guard: CommitGuard,
    ) -> Result<Self> {
        let target = std::path::absolute(path)?;
        Self::create_in(parent_of(&target), &target, access, may_replace, guard)
    }

    /// The same in `directory`, which is that of `path` or one of which that will be a partition.
    pub(crate) fn create_in(
        directory: &Path,
        path: &Path,
        access: Option<&Access>,
        may_replace: bool,
        guard: CommitGuard,
    ) -> Result<Self> {
        let target = std::path::absolute(path)?;
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let prefix = staged_prefix(&name);
        let mut builder = tempfile::Builder::new();
        builder.prefix(&prefix).suffix(".tmp");
        let (file, staged) = guard.unless_closed(|all| {
            let created = builder
                .make_in(std::path::absolute(directory)?, |path| {
                    sys::beside_others(|| sys::create_new(path, access))
                })
                .map_err(without_staged_name)?;
            let (file, path) = created.into_parts();
            let staged = path.to_path_buf();
            all.insert(staged.clone(), path);
            Ok((file, staged))
        })?;
        if let Some(access) = access {
            access.apply(&file, &staged)?;
        }
        Ok(Self {
            file: Some(Arc::new(file)),
            size: 0,
            early_sync: EarlySync::default(),
            is_one_of_many: false,
            closing: None,
            staged,
            target,
            may_replace,
            guard,
        })
    }

    /// For a file that others follow in its directory. Its sync starts when it ends, and so overlaps
    /// theirs. Its commit leaves the directory for the caller to sync.
    pub(crate) fn one_of_many(self) -> Self {
        Self {
            is_one_of_many: true,
            ..self
        }
    }

    pub(crate) fn file(&self) -> Result<&Arc<File>> {
        let file = self.file.as_ref();
        file.ok_or_else(|| error!(Usage, "the file has ended"))
    }

    /// Gives the file its name at once, for the caller to write in place.
    pub(crate) fn publish_unfinished(self) -> Result<File> {
        sys::sync(self.file()?)?;
        self.publish()?;
        Ok(self.file()?.try_clone()?)
    }

    fn sync_and_close(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (file, mut early_sync) = (self.file.take(), std::mem::take(&mut self.early_sync));
        async move {
            file.map(|file| sys::sync(&file)).transpose()?;
            early_sync.finish().await
        }
    }

    async fn sync(&mut self) -> Result<()> {
        match self.closing.take() {
            Some(closing) => closing.await,
            None => self.sync_and_close().await,
        }
    }

    /// Renames the file, which has been synced.
    fn publish(&self) -> Result<()> {
        self.guard.unless_closed(|all| {
            rename(&self.staged, &self.target, self.may_replace)?;
            all.remove(&self.staged)
                .iter_mut()
                .for_each(|path| path.disable_cleanup(true));
            Ok(())
        })?;
        if !self.is_one_of_many {
            sync_parent(&self.target);
        }
        Ok(())
    }
}

impl Output for StagedFile {
    fn write(&mut self, chunks: Vec<Bytes>, reservation: Reservation) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let _reservation = reservation;
            let file = Arc::clone(self.file()?);
            append_unaliased(&file, self.size, &chunks)?;
            let bytes = chunks.iter().map(Bytes::len).sum();
            self.size += bytes as u64;
            self.early_sync.add(&file, bytes).await
        })
    }

    fn end(&mut self) -> BoxFuture<'_, Result<()>> {
        if self.is_one_of_many && self.closing.is_none() {
            self.closing = Some(spawn(self.sync_and_close()));
        }
        Box::pin(async { Ok(()) })
    }

    fn directory_to_sync(&self) -> Option<&Path> {
        self.is_one_of_many.then(|| parent_of(&self.target))
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            self.sync().await?;
            self.publish()
        })
    }

    fn rename(&mut self, name: &str) -> bool {
        self.target.set_file_name(name);
        true
    }

    /// The file stays with the guard until that [releases](CommitGuard::release) it. Many files share a
    /// directory, so it is for the caller to sync that.
    fn prepare(&mut self) -> BoxFuture<'_, Result<Staged>> {
        Box::pin(async {
            self.sync().await?;
            Ok(Staged::File(StagedPath {
                staged: self.staged.clone(),
                target: self.target.clone(),
            }))
        })
    }
}

/// A hidden file beside its target, or in a directory of which that will be a partition. Both paths are absolute.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StagedPath {
    pub(crate) staged: PathBuf,
    pub(crate) target: PathBuf,
}

impl StagedPath {
    /// Publishes it at `target`, which is its own or another in that one's directory. It is for the
    /// caller to sync that.
    pub(crate) fn publish_at(&self, target: &Path, may_replace: bool) -> Result<()> {
        check_pair(&self.staged, &self.target)?;
        rename(&self.staged, target, may_replace)
    }
}

impl StagedBackend for StagedPath {
    fn commit<'a>(&'a self, may_replace: bool, _: &'a StoreOptions) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            check_pair(&self.staged, &self.target)?;
            let staged_in = parent_of(&self.staged);
            if self.staged.exists() {
                PartitionMaker::default().create(parent_of(&self.target))?;
            }
            rename(&self.staged, &self.target, may_replace)?;
            let paths = self.target.ancestors();
            paths
                .take_while(|it| *it != staged_in)
                .for_each(sync_parent);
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

fn rename(staged: &Path, target: &Path, may_replace: bool) -> Result<()> {
    use io::ErrorKind::{AlreadyExists, NotFound};
    if may_replace {
        return Ok(sys::rename(staged, target)?);
    }
    match sys::rename_new(staged, target) {
        // Windows has such a rename on every mount, so others would not take the lock.
        Err(cause) if !cfg!(windows) && !matches!(cause.kind(), AlreadyExists | NotFound) => {
            rename_under_lock(staged, target)
        }
        renamed => Ok(renamed?),
    }
}

/// For mounts of buckets and others that have neither hard links nor a rename that never replaces.
fn rename_under_lock(staged: &Path, target: &Path) -> Result<()> {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    // It is named like a staged file, so that `clean` finds one that a crash left.
    let lock = target.with_file_name(format!("{}locked.tmp", staged_prefix(&name)));
    let held = File::create_new(&lock);
    held.map_err(|cause| Error::from(cause).in_file(&lock.to_string_lossy()))?;
    let _held = TempPath::try_from_path(lock)?;
    if target.symlink_metadata().is_ok() {
        return Err(error!(AlreadyExists, "the file exists"));
    }
    Ok(sys::rename(staged, target)?)
}

/// Makes the name of the file at `path` last. The file is whole and in place, so a directory that
/// cannot be synced is no failure.
pub(crate) fn sync_parent(path: &Path) {
    let _ = sys::sync_directory(parent_of(path));
}

/// Makes the names in `directories` last. A file system can do that for many in one write to its
/// journal, if it is asked for them at the same time.
pub(crate) async fn sync_directories(mut directories: Vec<PathBuf>) -> Result<()> {
    let sync = |all: Vec<PathBuf>| all.iter().for_each(|it| drop(sys::sync_directory(it)));
    let share = directories.len().div_ceil(SYNCS_AT_ONCE).max(MIN_SYNCS);
    let mut tasks = Vec::new();
    while directories.len() > share {
        let some = directories.split_off(directories.len() - share);
        tasks.push(spawn(async move {
            sync(some);
            Ok(())
        }));
    }
    sync(directories);
    try_join_all(tasks).await.map(drop)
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
