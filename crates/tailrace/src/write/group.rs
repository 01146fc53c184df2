//! Encodes one group on the pool, and keeps its pages inside the budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::RecordBatch;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tracing::debug;

use super::shared::Shared;
use crate::codec::encoder::{Group, GroupEncoder};
use crate::error::Result;
use crate::runtime::budget::{InFlightGuard, Purpose, Reservation};
use crate::runtime::{Priority, Task, catching, yield_now};

/// Less than this is not worth a write to disk.
const MIN_SPILL: usize = 64 << 10;

pub(super) struct Job {
    pub(super) batches: Vec<RecordBatch>,
    pub(super) reservation: Reservation,
    pub(super) growth: Reservation,
    pub(super) in_flight: InFlightGuard,
}

/// A finished group and the memory that it holds.
pub(super) type Encoded = (Group, Reservation);

pub(super) struct OpenGroup {
    jobs: UnboundedSender<Job>,
    task: Task<Encoded>,
    /// Cleared when the group ends, while its task may still have jobs queued.
    is_open: Arc<AtomicBool>,
}

impl OpenGroup {
    pub(super) fn start(encoder: Box<dyn GroupEncoder>, shared: &Arc<Shared>) -> Self {
        let (jobs, receiver) = mpsc::unbounded();
        let is_open = Arc::new(AtomicBool::new(true));
        let task = shared.pool.spawn(Priority::Write, {
            let is_open = Arc::clone(&is_open);
            let shared = Arc::clone(shared);
            async move {
                let is_open = || is_open.load(Ordering::Acquire);
                let encoded = catching(encode(encoder, receiver, is_open, &shared)).await;
                encoded.map_err(|error| shared.state.fail(error))
            }
        });
        Self {
            jobs,
            task,
            is_open,
        }
    }

    pub(super) fn give(&self, job: Job) {
        // A task that has failed takes no more jobs, and has stopped the writer.
        let _ = self.jobs.unbounded_send(job);
    }

    pub(super) fn end(self) -> Task<Encoded> {
        self.is_open.store(false, Ordering::Release);
        self.task
    }
}

async fn encode(
    mut encoder: Box<dyn GroupEncoder>,
    mut jobs: UnboundedReceiver<Job>,
    is_open: impl Fn() -> bool,
    shared: &Shared,
) -> Result<Encoded> {
    let budget = &shared.budget;
    let mut reservation = budget.reserve(Purpose::OpenGroup, 0);
    let mut spill = None;
    while let Some(job) = jobs.next().await {
        encoder.encode(&job.batches, &shared.pool)?;
        drop((job.batches, job.reservation));
        let pages: usize = encoder.spools().iter().map(|spool| spool.memory()).sum();
        if !is_open() {
            reservation.repurpose(Purpose::Writing);
        }
        reservation.resize(encoder.working_memory() + pages);
        if is_open() && pages >= MIN_SPILL && budget.wants_spill() {
            let spill = match &mut spill {
                Some(spill) => spill,
                none => none.insert(shared.spills.create()?),
            };
            debug!(bytes = pages, "spilling pages to a temporary file");
            encoder
                .spools()
                .into_iter()
                .try_for_each(|spool| spool.spill(spill))?;
            reservation.resize(encoder.working_memory());
        }
        drop((job.growth, job.in_flight));
        yield_now().await;
    }
    reservation.repurpose(Purpose::Writing);
    let group = encoder.finish(&shared.pool)?;
    reservation.resize(group.memory);
    Ok((group, reservation))
}
