//! Writes finished groups in order and rolls from file to file, then commits or cleans up.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_schema::DataType;
use async_lock::Semaphore;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tracing::debug;

use super::file::OutputFile;
use super::group::Encoded;
use super::preparer::Preparer;
use super::publisher::{Finished, Publisher};
use super::shared::Shared;
use crate::codec::encoder::{FileEncoder, FileEncoders};
use crate::codec::spool::Spool;
use crate::commit::existing::Existing;
use crate::commit::prepared::{FILES_AT_ONCE, abort_all};
use crate::commit::together::commit_together;
use crate::dataset::hive::Partition;
use crate::dataset::rolling::Target;
use crate::error::{Result, error};
use crate::io::destination::Destination;
use crate::io::destination::output::OutputContext;
use crate::options::{IfExists, Inputs, WriteOptions};
use crate::runtime::budget::{InFlightGuard, Purpose, Reservation};
use crate::runtime::{Task, catching, spawn};

/// Files that may wait for their commit while the next is being written.
const MAX_FINISHED_FILES: usize = 8;

pub(super) enum Instruction {
    Group(EndedGroup),
    /// Rows of these inputs follow.
    Check(Inputs),
    Flush,
    Roll,
    /// The open file ends, and the next groups go to files in this partition's directory.
    Partition(Arc<Partition>),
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
    pub(super) _lead: Reservation,
    pub(super) _in_flight: InFlightGuard,
}

/// Writes the whole output, or stops at the writer's first failure and cleans up.
pub(super) async fn write_output(
    destination: Destination,
    options: &WriteOptions,
    key_types: &[DataType],
    encoders: FileEncoders,
    mut instructions: UnboundedReceiver<Instruction>,
    shared: &Arc<Shared>,
) -> Result<()> {
    let target = match options.format.filter(|_| destination.is_directory(options)) {
        Some(format) => {
            let opening = Target::open_directory(destination, format, options);
            shared.state.unless_failed(opening).await?
        }
        None => Target::Unopened(destination),
    };
    let existing = target.directory().map(|(_, existing)| existing);
    let is_partitioned = !options.partition_by.is_empty();
    let is_deferred =
        options.defer_commit || is_partitioned || existing.is_some_and(|it| it.is_replaced());
    let has_files_to_delete = existing.is_some_and(|it| it.has_files_to_delete())
        || options.if_exists == Some(IfExists::ReplacePartitions);
    let is_directory = target.directory().is_some();
    let (finished, to_publish) = mpsc::unbounded();
    let publishing = if is_deferred {
        let preparer = Preparer {
            shared: Arc::clone(shared),
            may_replace: !is_directory
                && options.if_exists.is_none_or(|it| it == IfExists::Replace),
            key_types: key_types.iter().map(DataType::to_string).collect(),
            keeps_all_columns: options.defer_commit || options.has_listener(),
        };
        spawn(async move { Ok(preparer.run(to_publish).await) })
    } else {
        let publisher = Publisher {
            options: options.clone(),
            shared: Arc::clone(shared),
            is_directory,
            sequence: Default::default(),
            unsynced: None,
        };
        spawn(async move { Ok((Vec::new(), publisher.run(to_publish).await)) })
    };
    let context = OutputContext {
        guard: shared.state.guard.clone(),
        budget: shared.budget.clone(),
        in_flight: shared.in_flight.clone(),
        is_deferred,
    };
    let permits = Arc::new(Semaphore::new(match is_partitioned {
        true => FILES_AT_ONCE,
        false => MAX_FINISHED_FILES,
    }));
    let mut sequencer = Sequencer {
        target,
        options,
        shared,
        context,
        encoders,
        finished,
        permits,
        file: None,
        files: 0,
        partition: None,
        inputs: Inputs::default(),
    };
    let written = shared
        .state
        .unless_failed(catching(sequencer.write_all(&mut instructions)))
        .await;
    drop(instructions);
    let Sequencer {
        target,
        file,
        finished,
        inputs,
        ..
    } = sequencer;
    let path = file.as_ref().map_or("", |file| &file.summary.path);
    let written = written.map_err(|error| shared.state.fail(error.in_file(path)));
    drop(finished);
    // Windows keeps the name of a deleted file for as long as that is open.
    if let Some(mut file) = file {
        file.abort(&shared.state.guard).await;
    }
    let (prepared, published) = publishing.await?;
    let ending = written.and_then(|ending| {
        published?;
        match ending {
            Ending::Prepare if has_files_to_delete => {
                return Err(error!(
                    Usage,
                    "prepared files cannot replace a directory one by one; prepare them with `append`, \
                     and give `replace` or `replace-partitions` to the commit of them all"
                ));
            }
            Ending::Commit if is_deferred => shared.state.guard.release()?,
            _ => {}
        }
        Ok(ending)
    });
    let outcome = match ending {
        Ok(Ending::Commit) if is_deferred => {
            let note = |file| shared.progress.record_commit(file, options);
            let mut options = options.clone();
            options.inputs.add(&inputs);
            commit_together(
                target.directory(),
                prepared,
                &options,
                &shared.state.guard,
                note,
            )
            .await
        }
        Ok(Ending::Commit) => Ok(()),
        Ok(Ending::Prepare) | Err(_) => {
            let taken = match ending {
                Ok(_) => shared.state.offer(prepared.clone()).await,
                Err(error) => Err(error),
            };
            if taken.is_err() {
                abort_all(&prepared, options, &shared.state.guard).await;
            }
            taken
        }
    };
    let outcome = outcome.map_err(|error| shared.state.fail(error));
    if outcome.is_err() {
        shared.state.guard.note_cleanup(target.clean_up().await);
    }
    outcome
}

/// For output that appears only once the input has ended.
fn refuse_endless_input(options: &WriteOptions) -> Result<()> {
    match options.inputs.is_endless {
        true => Err(error!(
            Usage,
            "the followed input never ends, so this output would never appear; set a row limit, \
             write it live, or limit the size or rows of each file without replacing the directory"
        )),
        false => Ok(()),
    }
}

struct Sequencer<'a> {
    target: Target,
    options: &'a WriteOptions,
    shared: &'a Arc<Shared>,
    context: OutputContext,
    encoders: FileEncoders,
    finished: UnboundedSender<Finished>,
    permits: Arc<Semaphore>,
    /// The file being written. It is kept here so that it can be aborted.
    file: Option<Box<OutputFile>>,
    files: u64,
    /// Where the next files go.
    partition: Option<Arc<Partition>>,
    /// Those that came with their rows, and not in the options.
    inputs: Inputs,
}

impl Sequencer<'_> {
    async fn write_all(
        &mut self,
        instructions: &mut UnboundedReceiver<Instruction>,
    ) -> Result<Ending> {
        if self.target.directory().is_some()
            && (self.context.is_deferred || (!self.options.rolls() && self.options.is_plain_copy))
        {
            refuse_endless_input(self.options)?;
        }
        // A directory's files start with their first rows, so that none is empty.
        let mut encoder = match self.target.directory() {
            Some(_) => None,
            None => Some(self.start_file().await?),
        };
        loop {
            match instructions
                .next()
                .await
                .ok_or_else(|| error!(Usage, "the writer was dropped"))?
            {
                Instruction::Group(ended) => encoder = self.add(encoder, ended).await?,
                Instruction::Check(inputs) => {
                    self.target.check_inputs(&inputs, self.options)?;
                    if self.options.if_exists == Some(IfExists::ReplacePartitions) {
                        self.inputs.add(&inputs);
                    }
                }
                Instruction::Flush => {
                    if let Some(file) = &mut self.file {
                        file.output.flush().await?;
                    }
                    self.shared.acknowledge();
                }
                Instruction::Roll => {
                    self.end_file(encoder.take()).await?;
                    self.hand_over(Finished::Barrier);
                }
                Instruction::Partition(partition) => {
                    self.end_file(encoder.take()).await?;
                    self.partition = Some(partition);
                }
                Instruction::End(ending) => {
                    if self.files == 0 {
                        encoder = self.start_empty_file().await?;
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
        let (group, reservation) = ended.task.await?;
        let max_rows = self.options.max_file_rows.unwrap_or(u64::MAX);
        if let (Some(file), Some(open)) = (&self.file, &encoder) {
            let passes =
                |max_bytes| file.summary.bytes + group.bytes + open.ending_bytes() > max_bytes;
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
        encoder.add(group, &mut out, &self.shared.pool)?;
        let file = self
            .file
            .as_mut()
            .expect("a file is open while its encoder is");
        file.summary.rows += ended.rows;
        if out.len() > 0 {
            file.summary.row_group_offsets.push(file.summary.bytes);
        }
        file.write(out, reservation).await?;
        if file.summary.rows < max_rows {
            return Ok(Some(encoder));
        }
        self.end_file(Some(encoder)).await.map(|()| None)
    }

    /// The file that keeps the schema of a table without rows. Outside any partition it would mix
    /// with those that come later.
    async fn start_empty_file(&mut self) -> Result<Option<Box<dyn FileEncoder>>> {
        let keys = &self.options.partition_by;
        if !keys.is_empty() {
            let existing = self.target.directory().map(|(_, existing)| existing);
            if existing.is_some_and(|it| !it.is_replaced() && !it.children.is_empty()) {
                return Ok(None);
            }
            let nulls = keys.iter().map(|key| (key.clone(), None));
            self.partition = Some(Arc::new(Partition::new(nulls.collect())?));
        }
        self.start_file().await.map(Some)
    }

    async fn start_file(&mut self) -> Result<Box<dyn FileEncoder>> {
        let mut encoder = (self.encoders)();
        let directory = self.partition.as_ref().map_or("", |it| &it.directory);
        let opening = self.target.next(directory, self.options, &self.context);
        let (output, path) = opening.await?;
        // A live file's flushes end groups, wherever it goes.
        let is_staged = output.is_staged() && !self.options.live;
        self.shared
            .progress
            .is_staged
            .store(is_staged, Ordering::Relaxed);
        debug!(file = path, is_staged, "opened");
        let file = self.file.insert(Box::new(OutputFile::new(
            output,
            path,
            encoder.torn_ending(),
        )));
        if let Some(partition) = &self.partition {
            file.summary.partition = partition.values.clone();
        }
        self.files += 1;
        if is_staged && self.target.directory().is_none() {
            refuse_endless_input(self.options)?;
        }
        let mut out = Spool::default();
        encoder.start(&mut out)?;
        file.write(out, self.shared.budget.reserve(Purpose::Writing, 0))
            .await?;
        Ok(encoder)
    }

    async fn end_file(&mut self, encoder: Option<Box<dyn FileEncoder>>) -> Result<()> {
        let (Some(encoder), Some(file)) = (encoder, &mut self.file) else {
            return Ok(());
        };
        let in_flight = self.shared.in_flight.start();
        let mut out = Spool::default();
        file.summary
            .set_columns(encoder.finish(&mut out, &self.shared.pool)?);
        file.write(out, self.shared.budget.reserve(Purpose::Writing, 0))
            .await?;
        if !self.context.is_deferred {
            file.output.end().await?;
            if let Some((directory, _)) = self.target.directory().filter(|_| self.files == 1) {
                Existing::check_still_empty(directory, self.options).await?;
            }
        }
        let permit = self.permits.acquire_arc().await;
        if let Some(file) = self.file.take() {
            self.hand_over(Finished::File(file, permit, in_flight));
        }
        Ok(())
    }

    fn hand_over(&self, finished: Finished) {
        // The publisher listens for as long as this sender lives.
        let _ = self.finished.unbounded_send(finished);
    }
}
