//! Starts the tasks behind a writer, and sends them its commands.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::{Either, select};

use super::batcher::{Batcher, Command};
use super::partition::{Partitioning, Router};
use super::sequencer::write_output;
use super::shared::Shared;
use super::small::SmallOutput;
use super::sorting::Sorting;
use crate::error::{Result, error};
use crate::io::destination::Destination;
use crate::options::WriteOptions;
use crate::runtime::budget::{Purpose, Reservation, Waiter};
use crate::runtime::{HeldTasks, Pool, catching, spawn};

const MAX_UNSENT_BYTES: usize = 256 << 10;

/// Dropping it stops the tasks.
pub(super) struct Driver {
    pub(super) shared: Arc<Shared>,
    commands: UnboundedSender<Command>,
    /// Small batches that are sent on together, since waking the batcher costs more than one of them.
    unsent: Vec<(RecordBatch, Reservation)>,
    unsent_bytes: usize,
    /// Whether a batch may fill a file, which then appears at once.
    publishes_as_it_goes: bool,
    pub(super) waiter: Waiter,
    pub(super) small: SmallOutput,
}

impl Driver {
    pub(super) fn start(
        destination: Destination,
        schema: &SchemaRef,
        mut options: WriteOptions,
    ) -> Result<Self> {
        let name = destination.name.clone();
        let is_directory = destination.is_directory(&options);
        let spills = Arc::new(
            options
                .spill_place
                .clone()
                .unwrap_or_else(|| destination.backend.spill_place()),
        );
        let partitioning = Partitioning::new(schema, &mut options)?;
        let file_schema = partitioning.as_ref().map_or(schema, |it| &it.file_schema);
        let sorting = Sorting::new(schema, file_schema, &options)?;
        let file_schema = sorting.as_ref().map_or(file_schema, |it| &it.schema);
        let (encoder, conformer) = options
            .encoder(file_schema, Some(Arc::clone(&spills) as _))
            .map_err(|error| error.in_file(&name))?;
        let publishes_as_it_goes = options.rolls() && partitioning.is_none();
        let small = SmallOutput::new(&destination, schema, &options);
        let budget = options.budget.clone().unwrap_or_default();
        let waiter = Waiter::new(&budget, Purpose::Writing);
        let attached = budget.attach_writer();
        let shared = Arc::new(Shared::new(
            name,
            budget,
            Pool::get(options.threads)?,
            spills,
        ));
        let entered = small.tasks().map(HeldTasks::enter);
        let (commands, to_cut) = mpsc::unbounded();
        let files = encoder.files();
        let (routing, to_cut) = match partitioning {
            Some(partitioning) => {
                let partitioning = partitioning.with_encoder(&*encoder);
                let (routing, routed) = Router::start(partitioning, to_cut, &shared);
                (Some(routing), routed)
            }
            None => (None, to_cut),
        };
        let (sorting, to_cut) = Sorting::start(sorting, to_cut, &shared);
        let (sequencer, instructions) = mpsc::unbounded();
        let batcher = Batcher::new(
            encoder,
            conformer,
            options.live,
            is_directory,
            options.max_file_rows,
            Arc::clone(&shared),
            sequencer.clone(),
        );
        let keys = options
            .partition_by
            .iter()
            .flat_map(|key| schema.field_with_name(key));
        let key_types: Vec<_> = keys.map(|key| key.data_type().clone()).collect();
        let for_batcher = Arc::clone(&shared);
        let for_driver = Arc::clone(&shared);
        let batching = spawn(async move {
            let outcome = catching(batcher.run(to_cut))
                .await
                .map_err(|error| for_batcher.state.fail(error));
            // Only now may the sequencer find its instructions at an end, or it would hide that failure.
            drop(sequencer);
            outcome
        });
        let driver = spawn(async move {
            // It runs as a task of its own, since cleaning up may block.
            let shared = Arc::clone(&for_driver);
            let writing = spawn(async move {
                catching(write_output(
                    destination,
                    &options,
                    &key_types,
                    files,
                    instructions,
                    &shared,
                ))
                .await
            });
            let outcome = match select(writing, pin!(for_driver.state.stalled_cleanup())).await {
                Either::Left((outcome, _)) => outcome,
                Either::Right((failure, writing)) => {
                    writing.detach();
                    failure.and_then(Err)
                }
            };
            let outcome = outcome.map_err(|error| for_driver.state.fail(error));
            drop((routing, sorting, batching, attached));
            for_driver.state.end(outcome);
            Ok(())
        });
        // It outlives a dropped writer, to abort the upload or tear the stream.
        driver.detach();
        drop(entered);
        Ok(Self {
            shared,
            commands,
            unsent: Vec::new(),
            unsent_bytes: 0,
            publishes_as_it_goes,
            waiter,
            small,
        })
    }

    /// Takes a batch that counts for `bytes`.
    pub(super) fn write(&mut self, batch: RecordBatch, bytes: usize) {
        let Shared {
            budget, progress, ..
        } = &*self.shared;
        self.small.add(&batch, bytes);
        self.unsent
            .push((batch, budget.reserve(Purpose::Writing, bytes)));
        self.unsent_bytes = self.unsent_bytes.saturating_add(bytes);
        // Rows for a staged file can wait, unless they might fill it and so publish it.
        let may_wait = progress.is_staged.load(Ordering::Relaxed) && !self.publishes_as_it_goes;
        if !may_wait || self.unsent_bytes > MAX_UNSENT_BYTES.min(budget.limit() / 16) {
            self.send_batches();
        }
    }

    pub(super) fn send(&mut self, command: Command) {
        self.send_batches();
        // The batcher goes away only after a failure, which the next poll reports.
        let _ = self.commands.unbounded_send(command);
    }

    /// After a failure, this drops them.
    pub(super) fn send_batches(&mut self) {
        self.unsent_bytes = 0;
        for (batch, reservation) in self.unsent.drain(..) {
            let in_flight = self.shared.in_flight.start();
            let _ = self
                .commands
                .unbounded_send(Command::Write(batch, reservation, in_flight));
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared
            .state
            .fail(error!(Usage, "the writer was dropped"));
        self.small.release();
    }
}
