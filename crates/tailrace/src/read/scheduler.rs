//! Admits a file's units and runs them on the pool.

use std::pin::pin;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::future::{Either, select};
use futures::stream::BoxStream;

use super::file::Part;
use super::reorder::{Item, Queue, Ticket};
use crate::array::size::{ARRAY_OVERHEAD, batch_bytes};
use crate::codec::decoder::{Decoded, Unit};
use crate::dataset::open::Ready;
use crate::dataset::prefetch::Upcoming;
use crate::error::Result;
use crate::info::Loss;
use crate::io::source::random_access::Ranges;
use crate::runtime::budget::{Purpose, Reservation};
use crate::runtime::{Pool, Priority, catching, yield_now};
use crate::schema::adapt::Adapter;

/// Units under way at once when their bytes are far away. The budget is the other bound.
const MAX_WAITING_UNITS: usize = 64;
/// Columns that a file lacks cost it no bytes, so a batch is cut where they would pass this.
const MAX_ADDED_BYTES: usize = 16 << 20;

/// What the units of one file have in common.
struct Context {
    name: String,
    ranges: Option<Ranges>,
    adapter: Option<Adapter>,
    queue: Arc<Queue>,
    pool: Pool,
}

/// Returns when the last unit of the last file has been started.
pub(super) async fn plan(
    files: BoxStream<'static, Result<Ready>>,
    queue: &Arc<Queue>,
    pool: Pool,
) -> Result<()> {
    let (mut files, room) = (Upcoming::new(files), queue.budget.limit() as u64 / 4);
    while let Some(ready) = files.next().await.transpose()? {
        let to_fetch = ready.file.bytes_to_fetch();
        let fetching = pin!(files.fetch(to_fetch.and_then(|bytes| room.checked_sub(bytes))));
        match select(fetching, pin!(plan_file(ready, queue, pool.clone()))).await {
            Either::Left((_, planning)) => planning.await?,
            Either::Right((planned, _)) => planned?,
        }
    }
    Ok(())
}

async fn plan_file(
    Ready { mut file, adapter }: Ready,
    queue: &Arc<Queue>,
    pool: Pool,
) -> Result<()> {
    let ranges = file.ranges().cloned();
    let has_latency = ranges.as_ref().is_some_and(Ranges::has_latency);
    let max_open = pool.threads() * 2 + if has_latency { MAX_WAITING_UNITS } else { 0 };
    let context = Arc::new(Context {
        name: file.name.clone(),
        ranges,
        adapter,
        queue: Arc::clone(queue),
        pool: pool.clone(),
    });
    let mut position = 0;
    while let Some(part) = file.next_part().await? {
        let unit = match part {
            Part::Unit(unit) => unit,
            Part::Loss(loss) => {
                queue.append(context.loss(loss)).await;
                continue;
            }
        };
        let ticket = queue.open(max_open).await;
        let mut charge = queue.budget.charge(Purpose::Reading, 0);
        queue.admit(ticket, &mut charge, unit.memory).await;
        context
            .ranges
            .iter()
            .for_each(|ranges| ranges.announce(&unit.ranges));
        let framed = file.position().saturating_sub(position);
        position += framed;
        let context = Arc::clone(&context);
        let filler = pool.spawn(Priority::Read, async move {
            if let Err(error) = catching(context.run(ticket, unit, charge, framed)).await {
                context.queue.put(
                    ticket,
                    vec![Item::Failure(error.in_file(&context.name))],
                    true,
                );
            }
            Ok(())
        });
        queue.keep(ticket, filler);
    }
    Ok(())
}

impl Context {
    /// Runs `unit` and all that continues it. `framed` bytes of input came with it.
    async fn run(
        &self,
        ticket: Ticket,
        mut unit: Unit,
        mut charge: Reservation,
        mut framed: u64,
    ) -> Result<()> {
        loop {
            let fetched = match &self.ranges {
                Some(ranges) if !unit.ranges.is_empty() => {
                    ranges.fetch(&unit.ranges, &self.pool).await?
                }
                _ => Vec::new(),
            };
            let consumed =
                std::mem::take(&mut framed) + fetched.iter().map(|it| it.len() as u64).sum::<u64>();
            let Decoded {
                mut batches,
                mut memory,
                losses,
                rest,
            } = (unit.work)(fetched, &self.pool)?;
            if let Some(adapter) = &self.adapter {
                for batch in &mut batches {
                    let adapted = adapter.widen(batch)?;
                    memory += batch_bytes(&adapted).saturating_sub(batch_bytes(batch));
                    *batch = adapted;
                }
            }
            let arrays: usize = batches.iter().map(|batch| batch.num_columns() + 1).sum();
            let memory = memory.saturating_add(arrays * ARRAY_OVERHEAD);
            let held = rest.as_ref().map_or(0, |rest| rest.held);
            charge.resize(memory.saturating_add(held));
            let mut items = vec![Item::Progress(consumed)];
            items.extend(losses.into_iter().map(|loss| self.loss(loss)));
            match &self.adapter {
                _ if batches.is_empty() => {}
                Some(adapter) if adapter.added_row_bytes() > 0 => {
                    self.queue.put(ticket, std::mem::take(&mut items), false);
                    self.complete(ticket, adapter, batches, charge.split(memory))
                        .await?;
                }
                _ => items.push(Item::Batches(batches.into(), charge.split(memory))),
            }
            self.queue.put(ticket, items, rest.is_none());
            let Some(rest) = rest else {
                return Ok(());
            };
            unit = rest.unit;
            self.ranges
                .iter()
                .for_each(|ranges| ranges.announce(&unit.ranges));
            let more = unit.memory.saturating_sub(charge.bytes());
            self.queue.admit(ticket, &mut charge, more).await;
            yield_now().await;
        }
    }

    /// Hands `batches` on with the columns that the file lacks, each once the budget has room for
    /// them. `held` counts the batches as they are.
    async fn complete(
        &self,
        ticket: Ticket,
        adapter: &Adapter,
        batches: Vec<RecordBatch>,
        mut held: Reservation,
    ) -> Result<()> {
        let row_bytes = adapter.added_row_bytes();
        let (max_rows, share) = (
            (MAX_ADDED_BYTES / row_bytes).max(1),
            held.bytes() / batches.len(),
        );
        for batch in batches {
            for start in (0..batch.num_rows()).step_by(max_rows) {
                let left = batch.num_rows() - start;
                let rows = left.min(max_rows);
                let mut charge = held.split(if rows == left { share } else { 0 });
                self.queue
                    .admit(ticket, &mut charge, rows * row_bytes)
                    .await;
                let whole = adapter.complete(&batch.slice(start, rows))?;
                let item = Item::Batches([whole].into(), charge);
                self.queue.put(ticket, vec![item], false);
            }
        }
        Ok(())
    }

    fn loss(&self, mut loss: Loss) -> Item {
        loss.cause = loss.cause.in_file(&self.name);
        Item::Loss(loss)
    }
}
