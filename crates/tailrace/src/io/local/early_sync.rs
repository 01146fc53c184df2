//! Syncs a file while it is being written, so that the sync at its end finds little left to do.
//!
//! Merely starting the system's writeback is not enough, since the bytes then wait in the disk's cache.

use std::fs::File;
use std::sync::{Arc, Mutex};

use super::sys;
use crate::error::Result;
use crate::runtime::{Task, lock, spawn, yield_now};

/// Each sync also writes the file system's journal, so it waits for this much.
const MIN_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct EarlySync {
    state: Arc<Mutex<State>>,
    task: Option<Task<()>>,
}

#[derive(Default)]
struct State {
    /// The bytes written since a sync last began.
    unsynced: usize,
    is_running: bool,
}

impl State {
    /// Whether to sync now.
    fn begin(&mut self) -> bool {
        self.is_running = self.unsynced >= MIN_BYTES;
        if self.is_running {
            self.unsynced = 0;
        }
        self.is_running
    }
}

impl EarlySync {
    /// Notes that `bytes` have been written to `file`. It waits for no sync, but may give the failure of one.
    pub(super) async fn add(&mut self, file: &Arc<File>, bytes: usize) -> Result<()> {
        let begins = {
            let mut state = lock(&self.state);
            state.unsynced += bytes;
            !state.is_running && state.begin()
        };
        if begins {
            self.finish().await?;
            let (file, state) = (Arc::clone(file), Arc::clone(&self.state));
            self.task = Some(spawn(async move {
                loop {
                    sys::sync_early(&file).inspect_err(|_| lock(&state).is_running = false)?;
                    if !lock(&state).begin() {
                        return Ok(());
                    }
                    // A dropped file stops here.
                    yield_now().await;
                }
            }));
        }
        Ok(())
    }

    /// Waits for the sync that is under way. The system reports a failed write to only one sync, so the
    /// file is not known to be whole before this has succeeded.
    pub(super) async fn finish(&mut self) -> Result<()> {
        match self.task.take() {
            Some(task) => task.await,
            None => Ok(()),
        }
    }
}

#[cfg(unix)]
#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;

    use super::*;
    use crate::runtime::block_on;

    #[test]
    fn the_failure_of_an_early_sync_is_not_lost() {
        // A pipe cannot be synced.
        let pipe = Arc::new(File::from(OwnedFd::from(std::io::pipe().unwrap().1)));
        let write = |sizes: &[usize]| {
            block_on(async {
                let mut sync = EarlySync::default();
                for bytes in sizes {
                    sync.add(&pipe, *bytes).await?;
                }
                sync.finish().await
            })
        };
        assert!(write(&[MIN_BYTES / 2, MIN_BYTES / 4]).is_ok());
        assert!(write(&[MIN_BYTES / 2, MIN_BYTES / 2]).is_err());
        assert!(write(&[MIN_BYTES; 50]).is_err());
    }
}
