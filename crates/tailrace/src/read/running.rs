//! What a reader owns until its last batch: the queue, and the task that fills it.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::FutureExt;

use super::reorder::{Item, Queue};
use super::scheduler::schedule;
use crate::dataset::scan::{FileScans, Goal};
use crate::dataset::table::Table;
use crate::error::Result;
use crate::metrics::Counters;
use crate::runtime::budget::Reservation;
use crate::runtime::{Task, catching, spawn};

/// Memory goes back to the budget in steps of at least this, since each step wakes other threads.
const RELEASE_BYTES: usize = 64 << 10;

pub(super) struct Running {
    pub(super) queue: Arc<Queue>,
    /// `None` if the queue was filled at once.
    _filler: Option<Task<()>>,
    counters: Arc<Counters>,
    /// The batches taken from the queue, with the memory that they hold and each one's share.
    at_hand: Option<(VecDeque<RecordBatch>, Reservation, usize)>,
}

impl Running {
    /// A small file is scheduled right here, for as long as that takes no waiting.
    pub(super) fn start(table: &Table, files: FileScans, goal: Goal) -> Self {
        let queue = Arc::new(Queue::new(table.opener.budget.clone()));
        let counters = Arc::clone(&table.opener.request.counters);
        let (for_units, counted) = (Arc::clone(&queue), Arc::clone(&counters));
        let is_small = table.is_small;
        let mut filling = Box::pin(async move {
            let scheduling = pin!(schedule(files, goal, is_small, &counted, &for_units));
            fill(scheduling, &for_units).await
        });
        let is_filled = is_small && filling.as_mut().now_or_never().is_some();
        Self::new(queue, (!is_filled).then(|| spawn(filling)), counters)
    }

    pub(super) fn filled_by(
        filling: impl Future<Output = Result<()>> + Send + 'static,
        queue: Arc<Queue>,
        counters: Arc<Counters>,
    ) -> Self {
        let to_end = Arc::clone(&queue);
        let filler = spawn(async move { fill(filling, &to_end).await });
        Self::new(queue, Some(filler), counters)
    }

    fn new(queue: Arc<Queue>, filler: Option<Task<()>>, counters: Arc<Counters>) -> Self {
        Self {
            queue,
            _filler: filler,
            counters,
            at_hand: None,
        }
    }

    pub(super) fn hold(&mut self, batches: VecDeque<RecordBatch>, reservation: Reservation) {
        let share = reservation.bytes() / batches.len().max(1);
        self.at_hand = Some((batches, reservation, share));
    }

    pub(super) fn take_batch(&mut self) -> Option<RecordBatch> {
        let (batches, reservation, share) = self.at_hand.as_mut()?;
        let batch = batches.pop_front();
        let held = *share * batches.len();
        if batches.is_empty() {
            self.at_hand = None;
        } else if reservation.bytes() - held >= RELEASE_BYTES {
            reservation.resize(held);
        }
        batch
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.queue.abandon();
        tracing::debug!("scanned {}", self.counters.read());
    }
}

/// Runs `filling`, and ends the queue with its outcome.
async fn fill(filling: impl Future<Output = Result<()>>, queue: &Queue) -> Result<()> {
    let outcome = catching(filling).await;
    queue
        .append(outcome.map_or_else(Item::Failure, |()| Item::End))
        .await;
    Ok(())
}
