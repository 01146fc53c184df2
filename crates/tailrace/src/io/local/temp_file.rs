//! A local file that appears under its name only once it is whole.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::TempPath;

use super::file::write_chunks;
use super::sys;
use crate::commit::guard::CommitGuard;
use crate::commit::staged::{Staged, staged_prefix};
use crate::error::{Error, Result, error};

/// As many as the system follows.
const MAX_LINKS: usize = 40;

pub(crate) struct StagedFile {
    file: File,
    staged: PathBuf,
    target: PathBuf,
    may_replace: bool,
    gate: CommitGuard,
}

impl StagedFile {
    /// Stages a file beside `path`. `older` describes the file that is there now, whose owner and
    /// permissions the new one takes.
    pub(crate) fn create(
        path: &Path,
        older: Option<&Metadata>,
        may_replace: bool,
        gate: CommitGuard,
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
        let (file, staged) = gate.pass(|all| {
            let created = builder
                .tempfile_in(folder_of(&target))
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
            gate,
        })
    }

    /// Gives the file its name at once, for the caller to write in place.
    pub(crate) fn publish_unfinished(self) -> Result<File> {
        self.publish()?;
        Ok(self.file)
    }

    pub(crate) fn write(&self, chunks: &[Bytes]) -> Result<()> {
        Ok(write_chunks(&self.file, chunks)?)
    }

    pub(crate) fn publish(&self) -> Result<()> {
        self.file.sync_all()?;
        self.gate.pass(|all| {
            let staged = all.remove(&self.staged);
            let staged = staged.ok_or_else(|| error!(Usage, "the file is already published"))?;
            rename(staged, &self.target, self.may_replace)
        })?;
        sync_folder(&self.target);
        Ok(())
    }

    /// The file stays with the gate until that [releases](CommitGuard::release) it.
    pub(crate) fn prepare(&self) -> Result<Staged> {
        self.file.sync_all()?;
        sync_folder(&self.staged);
        Ok(Staged::File {
            staged: self.staged.clone(),
            target: self.target.clone(),
        })
    }
}

pub(crate) fn rename(staged: TempPath, target: &Path, may_replace: bool) -> Result<()> {
    let renamed = match may_replace {
        true => staged.persist(target),
        false => staged.persist_noclobber(target),
    };
    Ok(renamed.map_err(|failure| failure.error)?)
}

/// Makes the name of the file at `path` last. The file is whole and in place, so a folder that
/// cannot be synced is no failure.
pub(crate) fn sync_folder(path: &Path) {
    let _ = sys::sync_directory(folder_of(path));
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Unlike `canonicalize`, this also follows a link whose target does not exist yet.
pub(crate) fn follow_links(path: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(folder_of(path).join(fs::read_link(path).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), follow);
    chain.take(MAX_LINKS).last().unwrap_or_default()
}

/// The staged name would only confuse, since the user never chose it.
fn without_staged_name(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => error!(NotFound, "its folder does not exist"),
        io::ErrorKind::PermissionDenied => {
            error!(PermissionDenied, "its folder cannot be written to")
        }
        _ => cause.into(),
    }
}
