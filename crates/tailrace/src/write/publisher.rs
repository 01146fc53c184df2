//! Commits finished files in order, while the next ones are being written.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_lock::SemaphoreGuardArc;
use futures::channel::mpsc::UnboundedReceiver;
use futures::{FutureExt, StreamExt};
use tracing::{Instrument, debug, debug_span};

use super::file::OutputFile;
use super::shared::Shared;
use crate::commit::naming::{Sequence, with_name};
use crate::error::{ErrorKind, Result};
use crate::io::local::sys;
use crate::options::{IfExists, WriteOptions};
use crate::runtime::budget::InFlightGuard;
use crate::runtime::{StallReporter, catching};

pub(super) enum Finished {
    File(Box<OutputFile>, SemaphoreGuardArc, InFlightGuard),
    /// The caller waits to hear that the files before this have been dealt with.
    Barrier,
}

pub(super) struct Publisher {
    pub(super) options: WriteOptions,
    pub(super) shared: Arc<Shared>,
    pub(super) is_directory: bool,
    pub(super) sequence: Sequence,
    /// The directory, while it has names that are not sure to last.
    pub(super) unsynced: Option<PathBuf>,
}

impl Publisher {
    /// From a failure on, files are aborted.
    pub(super) async fn run(mut self, mut files: UnboundedReceiver<Finished>) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(finished) = self.next(&mut files).await {
            match (finished, &outcome) {
                (Finished::Barrier, Ok(())) => {
                    self.sync_directory();
                    self.shared.acknowledge();
                }
                (Finished::Barrier, Err(_)) => {}
                (Finished::File(mut file, _permit, _in_flight), Ok(())) => {
                    outcome = self.finish(&mut file).await;
                }
                (Finished::File(mut file, _permit, _in_flight), Err(_)) => {
                    file.abort(&self.shared.state.guard).await;
                }
            }
        }
        outcome
    }

    /// Files that are waiting already share one sync of their directory.
    async fn next(&mut self, files: &mut UnboundedReceiver<Finished>) -> Option<Finished> {
        if let Some(Some(waiting)) = files.next().now_or_never() {
            return Some(waiting);
        }
        self.sync_directory();
        files.next().await
    }

    /// The files are whole and in place, so a directory that cannot be synced is no failure.
    fn sync_directory(&mut self) {
        if let Some(directory) = self.unsynced.take() {
            let _ = sys::sync_directory(&directory);
        }
    }

    /// Commits `file`, or fails and aborts it.
    async fn finish(&mut self, file: &mut OutputFile) -> Result<()> {
        let state = &Arc::clone(&self.shared).state;
        let span = debug_span!("commit", file = file.summary.path);
        match catching(self.publish(file)).instrument(span).await {
            Ok(()) => {
                self.unsynced = file.output.directory_to_sync().map(Path::to_owned);
                if self.options.has_listener() {
                    self.sync_directory();
                }
                let summary = std::mem::take(&mut file.summary);
                let recorded = self.shared.progress.record_commit(summary, &self.options);
                recorded.map_err(|error| state.fail(error))
            }
            Err(error) => {
                let error = state.fail(error.in_file(&file.summary.path));
                file.abort(&state.guard).await;
                Err(error)
            }
        }
    }

    async fn publish(&mut self, file: &mut OutputFile) -> Result<()> {
        let state = &Arc::clone(&self.shared).state;
        let _reporter = StallReporter::start("the commit");
        state.unless_failed(file.output.drain()).await?;
        if file.output.is_staged() {
            state.guard.unless_closed(|_| Ok(()))?;
            self.commit_staged(file).await?;
        } else {
            // Closing a pipe can stall for ever, and publishes nothing that is not visible already.
            state.unless_failed(file.output.commit()).await?;
        }
        debug!(
            rows = file.summary.rows,
            bytes = file.summary.bytes,
            "committed"
        );
        Ok(())
    }

    /// A file that is appended takes the next name that is free, if it can be renamed.
    async fn commit_staged(&mut self, file: &mut OutputFile) -> Result<()> {
        if self.is_directory && self.options.if_exists == Some(IfExists::Append) {
            let planned = file
                .summary
                .path
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .to_owned();
            for name in self.sequence.candidates(&planned) {
                if !file.output.rename(&name) {
                    break;
                }
                file.summary.path = with_name(&file.summary.path, &name);
                self.sequence.note(&planned, &name);
                match file.output.commit().await {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    outcome => return outcome,
                }
            }
        }
        file.output.commit().await
    }
}
