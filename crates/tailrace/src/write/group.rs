//! Encodes one group on the pool, and keeps its pages inside the budget.

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::state::{Busy, Status};
use crate::codec::encoder::{Group, GroupEncoder};
use crate::error::Result;
use crate::io::local::spill::SpillFile;
use crate::runtime::budget::{Purpose, Reservation};
use crate::runtime::{Priority, Task, catching, yield_now};

/// Less than this is not worth a write to disk.
const MIN_SPILL: usize = 64 << 10;

pub(super) struct Job {
    pub(super) batches: Vec<RecordBatch>,
    pub(super) charge: Reservation,
    pub(super) growth: Reservation,
    pub(super) busy: Busy,
}

/// A finished group and the memory that it holds.
pub(super) type Encoded = (Group, Reservation);

pub(super) struct OpenGroup {
    jobs: UnboundedSender<Job>,
    task: Task<Encoded>,
    /// The task sees by the number of owners whether the group is still open.
    _is_open: Arc<()>,
}

impl OpenGroup {
    pub(super) fn start(encoder: Box<dyn GroupEncoder>, status: &Arc<Status>) -> Self {
        let (jobs, receiver) = mpsc::unbounded();
        let is_open = Arc::new(());
        let (watch, shared) = (Arc::downgrade(&is_open), Arc::clone(status));
        let task = status.pool.spawn(Priority::Write, async move {
            let encoded = catching(encode(
                encoder,
                receiver,
                || watch.strong_count() > 0,
                &shared,
            ))
            .await;
            encoded.map_err(|error| shared.fail(error))
        });
        Self {
            jobs,
            task,
            _is_open: is_open,
        }
    }

    pub(super) fn give(&self, job: Job) {
        // A task that has failed takes no more jobs, and has stopped the writer.
        let _ = self.jobs.unbounded_send(job);
    }

    pub(super) fn end(self) -> Task<Encoded> {
        self.task
    }
}

async fn encode(
    mut encoder: Box<dyn GroupEncoder>,
    mut jobs: UnboundedReceiver<Job>,
    is_open: impl Fn() -> bool,
    status: &Status,
) -> Result<Encoded> {
    let budget = &status.budget;
    let mut charge = budget.charge(Purpose::OpenGroup, 0);
    let mut spill = None;
    while let Some(job) = jobs.next().await {
        encoder.encode(&job.batches, &status.pool)?;
        drop((job.batches, job.charge));
        let pages: usize = encoder.spools().iter().map(|spool| spool.memory()).sum();
        if !is_open() {
            charge.repurpose(Purpose::Writing);
        }
        charge.resize(encoder.working_memory() + pages);
        if is_open() && pages >= MIN_SPILL && budget.wants_spill() {
            let spill = match &mut spill {
                Some(spill) => spill,
                none => none.insert(SpillFile::create()?),
            };
            encoder
                .spools()
                .into_iter()
                .try_for_each(|spool| spool.spill(spill))?;
            charge.resize(encoder.working_memory());
        }
        drop((job.growth, job.busy));
        yield_now().await;
    }
    charge.repurpose(Purpose::Writing);
    let group = encoder.finish(&status.pool)?;
    charge.resize(group.memory);
    Ok((group, charge))
}
