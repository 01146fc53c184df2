//! Commits or prepares finished files in order, while the next ones are being written.

use std::sync::Arc;

use async_lock::SemaphoreGuardArc;
use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;

use super::prepared::PreparedFile;
use crate::error::Result;
use crate::options::{IfExists, WriteOptions};
use crate::runtime::catching;
use crate::write::file::OutputFile;
use crate::write::state::{Busy, Status};

pub(crate) enum Finished {
    File(Box<OutputFile>, SemaphoreGuardArc, Busy),
    /// The caller waits to hear that the files before this have been dealt with.
    Mark,
}

pub(crate) struct Publisher {
    pub(crate) options: WriteOptions,
    pub(crate) status: Arc<Status>,
    pub(crate) is_folder: bool,
    pub(crate) is_deferred: bool,
}

impl Publisher {
    /// Gives the prepared files, also after a failure. From a failure on, files are aborted.
    pub(crate) async fn run(
        self,
        mut files: UnboundedReceiver<Finished>,
    ) -> (Vec<PreparedFile>, Result<()>) {
        let (mut prepared, mut outcome) = (Vec::new(), Ok(()));
        while let Some(finished) = files.next().await {
            let Finished::File(mut file, _turn, _busy) = finished else {
                if outcome.is_ok() {
                    self.status.acknowledge();
                }
                continue;
            };
            if outcome.is_ok() {
                outcome = match catching(self.publish(&mut file)).await {
                    Ok(held) => {
                        prepared.extend(held);
                        match self.is_deferred {
                            true => Ok(()),
                            false => self.status.committed(file.summary, &self.options),
                        }
                        .map_err(|error| self.status.fail(error))
                    }
                    Err(error) => {
                        let error = self.status.fail(error.in_file(&file.summary.path));
                        file.abort(&self.status.gate).await;
                        Err(error)
                    }
                };
            } else {
                file.abort(&self.status.gate).await;
            }
        }
        (prepared, outcome)
    }

    async fn publish(&self, file: &mut OutputFile) -> Result<Option<PreparedFile>> {
        self.status.unless_failed(file.output.drain()).await?;
        if !self.is_deferred {
            let is_staged = file.output.is_staged();
            let committing = file.output.commit(&self.status.gate);
            // Closing a wire can stall for ever, and publishes nothing that is not visible already.
            let committed = match is_staged {
                true => committing.await,
                false => self.status.unless_failed(committing).await,
            };
            return committed.map(|()| None);
        }
        let replaces = self
            .options
            .if_exists
            .is_none_or(|it| it == IfExists::Replace);
        let staged = file.output.prepare().await?;
        Ok(Some(PreparedFile::new(
            file.summary.clone(),
            staged,
            replaces && !self.is_folder,
        )))
    }
}
