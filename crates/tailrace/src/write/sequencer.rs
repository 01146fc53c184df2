//! Writes finished groups in order and rolls from file to file, then commits or cleans up.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_lock::Semaphore;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::file::OutputFile;
use super::group::Encoded;
use super::state::{Busy, Status};
use crate::codec::encoder::{FileEncoder, FileEncoders};
use crate::codec::spool::Spool;
use crate::commit::prepared::abort_all;
use crate::commit::publish::{Finished, Publisher};
use crate::commit::replace::commit_together;
use crate::dataset::output::rolling::Target;
use crate::error::{Result, error};
use crate::io::destination::Destination;
use crate::io::destination::output::Context;
use crate::options::WriteOptions;
use crate::runtime::budget::{Purpose, Reservation};
use crate::runtime::{Task, catching, spawn};

/// Files that may wait for their commit while the next is being written.
const MAX_FINISHED_FILES: usize = 8;

pub(super) enum Emit {
    Group(EndedGroup),
    Flush,
    Roll,
    End(Ending),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Commit,
    Prepare,
}

pub(super) struct EndedGroup {
    pub(super) task: Task<Encoded>,
    pub(super) rows: u64,
    pub(super) _window: Reservation,
    pub(super) _busy: Busy,
}

/// Writes the whole output, or stops at the writer's first failure and cleans up.
pub(super) async fn emit(
    destination: Destination,
    options: &WriteOptions,
    encoders: FileEncoders,
    mut orders: UnboundedReceiver<Emit>,
    status: &Arc<Status>,
) -> Result<()> {
    let target = Target::open(destination, options, status).await?;
    let is_deferred = options.defer_commit || target.replaces_files();
    let publisher = Publisher {
        options: options.clone(),
        status: Arc::clone(status),
        is_folder: target.folder().is_some(),
        is_deferred,
    };
    let (finished, to_publish) = mpsc::unbounded();
    let publishing = spawn(async move { Ok(publisher.run(to_publish).await) });
    let shared = Arc::clone(status);
    let context = Context {
        gate: status.gate.clone(),
        budget: status.budget.clone(),
        busy: Arc::new(move || Box::new(shared.busy())),
        is_deferred,
    };
    let turns = Arc::new(Semaphore::new(MAX_FINISHED_FILES));
    let mut emitter = Emitter {
        target,
        options,
        status,
        context,
        encoders,
        finished,
        turns,
        file: None,
        files: 0,
    };
    let written = status
        .unless_failed(catching(emitter.write_all(&mut orders)))
        .await;
    drop(orders);
    let Emitter {
        target,
        mut file,
        finished,
        ..
    } = emitter;
    let path = file.as_ref().map_or("", |file| &file.summary.path);
    let written = written.map_err(|error| status.fail(error.in_file(path)));
    drop(finished);
    if let Some(file) = &mut file {
        file.abort(&status.gate).await;
    }
    let (prepared, published) = publishing.await?;
    let ending = written.and_then(|ending| {
        published?;
        match ending {
            Ending::Prepare if target.replaces_files() => {
                return Err(error!(
                    Usage,
                    "prepared files cannot replace a folder one by one; prepare them with `append`, \
                     and give `replace` to the commit of them all"
                ));
            }
            Ending::Commit if is_deferred => status.gate.release()?,
            _ => {}
        }
        Ok(ending)
    });
    let outcome = match ending {
        Ok(Ending::Commit) if is_deferred => {
            let note = |file| status.committed(file, options);
            commit_together(target.folder(), prepared, options, &status.gate, note).await
        }
        Ok(Ending::Commit) => Ok(()),
        Ok(Ending::Prepare) | Err(_) => {
            let taken = match ending {
                Ok(_) => status.offer(prepared.clone()).await,
                Err(error) => Err(error),
            };
            if taken.is_err() {
                abort_all(&prepared, options, &status.gate).await;
            }
            taken
        }
    };
    let outcome = outcome.map_err(|error| status.fail(error));
    if outcome.is_err() {
        status.gate.note_cleanup(target.clean_up().await);
    }
    outcome
}

struct Emitter<'a> {
    target: Target,
    options: &'a WriteOptions,
    status: &'a Arc<Status>,
    context: Context,
    encoders: FileEncoders,
    finished: UnboundedSender<Finished>,
    turns: Arc<Semaphore>,
    /// The file being written. It is kept here so that it can be aborted.
    file: Option<Box<OutputFile>>,
    files: u64,
}

impl Emitter<'_> {
    async fn write_all(&mut self, orders: &mut UnboundedReceiver<Emit>) -> Result<Ending> {
        // A folder's files start with their first rows, so that none is empty.
        let mut encoder = match self.target.folder() {
            Some(_) => None,
            None => Some(self.start_file().await?),
        };
        loop {
            match orders
                .next()
                .await
                .ok_or_else(|| error!(Usage, "the writer was dropped"))?
            {
                Emit::Group(ended) => encoder = self.add(encoder, ended).await?,
                Emit::Flush => {
                    if let Some(file) = &mut self.file {
                        file.output.flush().await?;
                    }
                    self.status.acknowledge();
                }
                Emit::Roll => {
                    self.end_file(encoder.take()).await?;
                    self.hand_over(Finished::Mark);
                }
                Emit::End(ending) => {
                    if self.files == 0 {
                        encoder = Some(self.start_file().await?);
                    }
                    self.end_file(encoder).await?;
                    return Ok(ending);
                }
            }
        }
    }

    /// Adds a group to the file that `encoder` lays out, or to the next. Gives the open file's.
    async fn add(
        &mut self,
        mut encoder: Option<Box<dyn FileEncoder>>,
        ended: EndedGroup,
    ) -> Result<Option<Box<dyn FileEncoder>>> {
        let (group, charge) = ended.task.await?;
        let max_rows = self.options.max_file_rows.unwrap_or(u64::MAX);
        if let (Some(file), Some(open)) = (&self.file, &encoder) {
            let passes = |most| file.summary.bytes + group.bytes + open.ending_bytes() > most;
            if self.options.max_file_size.is_some_and(passes)
                || file.summary.rows + ended.rows > max_rows
            {
                self.end_file(encoder.take()).await?;
            }
        }
        let mut encoder = match encoder {
            Some(encoder) => encoder,
            None => self.start_file().await?,
        };
        // Right here, since a trip through the pool would leave the destination idle.
        let mut out = Spool::default();
        encoder.add(group, &mut out, &self.status.pool)?;
        let file = self
            .file
            .as_mut()
            .expect("a file is open while its encoder is");
        file.summary.rows += ended.rows;
        file.write(out, charge).await?;
        if file.summary.rows < max_rows {
            return Ok(Some(encoder));
        }
        self.end_file(Some(encoder)).await.map(|()| None)
    }

    async fn start_file(&mut self) -> Result<Box<dyn FileEncoder>> {
        let mut encoder = (self.encoders)();
        let (output, path) = self.target.next(self.options, &self.context).await?;
        // A live file's flushes end groups, wherever it goes.
        let flush_is_idle = output.is_staged() && !self.options.live;
        self.status
            .flush_is_idle
            .store(flush_is_idle, Ordering::Relaxed);
        let file = self.file.insert(Box::new(OutputFile::new(
            output,
            path,
            encoder.torn_ending(),
        )));
        self.files += 1;
        let mut out = Spool::default();
        encoder.start(&mut out)?;
        file.write(out, self.status.budget.charge(Purpose::Writing, 0))
            .await?;
        Ok(encoder)
    }

    async fn end_file(&mut self, encoder: Option<Box<dyn FileEncoder>>) -> Result<()> {
        let (Some(encoder), Some(file)) = (encoder, &mut self.file) else {
            return Ok(());
        };
        let busy = self.status.busy();
        let mut out = Spool::default();
        file.summary.columns = encoder.finish(&mut out, &self.status.pool)?;
        file.write(out, self.status.budget.charge(Purpose::Writing, 0))
            .await?;
        file.output.end().await?;
        let turn = self.turns.acquire_arc().await;
        if let Some(file) = self.file.take() {
            self.hand_over(Finished::File(file, turn, busy));
        }
        Ok(())
    }

    fn hand_over(&self, finished: Finished) {
        // The publisher listens for as long as this sender lives.
        let _ = self.finished.unbounded_send(finished);
    }
}
