//! Settles the race between publishing a file and dropping its writer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tempfile::TempPath;

use crate::error::{Error, Result, error};
use crate::io::local::file::remove_if_present;
use crate::runtime::lock;

/// Once it is closed, nothing more is published and the staged files are gone. That holds as soon as
/// `close` returns, so a process may exit right after dropping a writer.
#[derive(Clone, Default)]
pub(crate) struct CommitGuard(Arc<Mutex<GuardState>>);

/// Local staged files by their paths. Dropping one removes the file.
type StagedPaths = HashMap<PathBuf, TempPath>;

#[derive(Default)]
struct GuardState {
    is_closed: bool,
    staged: StagedPaths,
    /// The first failure to remove something that was staged.
    left_behind: Option<Error>,
    /// Counts the files that were committed or removed.
    steps: u64,
}

impl CommitGuard {
    pub(crate) fn close(&self) {
        let mut state = lock(&self.0);
        state.is_closed = true;
        for (path, mut staged) in std::mem::take(&mut state.staged) {
            staged.disable_cleanup(true);
            if let Err(error) = remove_if_present(&path) {
                let error = error.in_file(&path.to_string_lossy());
                state.left_behind.get_or_insert(error);
            }
        }
    }

    /// Shows that committing or cleaning up is getting on.
    pub(crate) fn note_step(&self) {
        lock(&self.0).steps += 1;
    }

    pub(crate) fn steps(&self) -> u64 {
        lock(&self.0).steps
    }

    pub(crate) fn note_cleanup(&self, outcome: Result<()>) {
        self.note_step();
        if let Err(error) = outcome {
            lock(&self.0).left_behind.get_or_insert(error);
        }
    }

    /// Whether all that had to be removed is gone.
    pub(crate) fn cleanup(&self) -> Result<()> {
        let left_behind = lock(&self.0).left_behind.clone();
        left_behind.map_or(Ok(()), |error| {
            Err(error.adding("; unfinished output stays behind"))
        })
    }

    /// Runs `action`, which gets the staged files, unless the guard is closed.
    pub(crate) fn unless_closed<T>(
        &self,
        action: impl FnOnce(&mut StagedPaths) -> Result<T>,
    ) -> Result<T> {
        let mut state = lock(&self.0);
        if state.is_closed {
            return Err(error!(Usage, "the writer was aborted"));
        }
        action(&mut state.staged)
    }

    /// Leaves the staged files for the caller to commit or remove, unless the guard is closed.
    pub(crate) fn release(&self) -> Result<()> {
        self.unless_closed(|staged| {
            staged
                .drain()
                .for_each(|(_, mut path)| path.disable_cleanup(true));
            Ok(())
        })
    }
}
