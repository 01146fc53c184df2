//! Commits or prepares finished files in order, while the next ones are being written.

use std::sync::Arc;

use async_lock::SemaphoreGuardArc;
use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;
use tracing::{Instrument, debug, debug_span};

use super::file::OutputFile;
use super::shared::Shared;
use crate::commit::prepared::PreparedFile;
use crate::error::Result;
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
    pub(super) is_deferred: bool,
}

impl Publisher {
    /// Gives the prepared files, also after a failure. From a failure on, files are aborted.
    pub(super) async fn run(
        self,
        mut files: UnboundedReceiver<Finished>,
    ) -> (Vec<PreparedFile>, Result<()>) {
        let mut prepared = Vec::new();
        let mut outcome = Ok(());
        while let Some(finished) = files.next().await {
            match (finished, &outcome) {
                (Finished::Barrier, Ok(())) => self.shared.acknowledge(),
                (Finished::Barrier, Err(_)) => {}
                (Finished::File(mut file, _permit, _in_flight), Ok(())) => {
                    outcome = self.finish(&mut file, &mut prepared).await;
                }
                (Finished::File(mut file, _permit, _in_flight), Err(_)) => {
                    file.abort(&self.shared.state.guard).await;
                }
            }
        }
        (prepared, outcome)
    }

    /// Commits `file`, adds it to `prepared`, or fails and aborts it.
    async fn finish(&self, file: &mut OutputFile, prepared: &mut Vec<PreparedFile>) -> Result<()> {
        let state = &self.shared.state;
        let span = debug_span!("commit", file = file.summary.path);
        match catching(self.publish(file)).instrument(span).await {
            Ok(Some(file)) => {
                prepared.push(file);
                Ok(())
            }
            Ok(None) => {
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

    async fn publish(&self, file: &mut OutputFile) -> Result<Option<PreparedFile>> {
        let state = &self.shared.state;
        let _reporter = StallReporter::start("the commit");
        state.unless_failed(file.output.drain()).await?;
        if self.is_deferred {
            let staged = file.output.prepare().await?;
            debug!(
                rows = file.summary.rows,
                bytes = file.summary.bytes,
                "prepared"
            );
            let if_exists = self.options.if_exists.unwrap_or(IfExists::Replace);
            let may_replace = if_exists == IfExists::Replace && !self.is_directory;
            return Ok(Some(PreparedFile::new(
                file.summary.clone(),
                staged,
                may_replace,
            )));
        }
        if file.output.is_staged() {
            state.guard.unless_closed(|_| Ok(()))?;
            file.output.commit().await?;
        } else {
            // Closing a pipe can stall for ever, and publishes nothing that is not visible already.
            state.unless_failed(file.output.commit()).await?;
        }
        debug!(
            rows = file.summary.rows,
            bytes = file.summary.bytes,
            "committed"
        );
        Ok(None)
    }
}
