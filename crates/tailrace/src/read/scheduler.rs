//! Admits a file's units and runs them on the pool.

use std::pin::pin;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use futures::future::{Either, select};
use tracing::Instrument;

use super::reorder::{Item, Queue, Ticket};
use crate::array::select::select_rows;
use crate::array::size::{ARRAY_OVERHEAD, batch_bytes};
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::codec::workers::{CurrentThread, Workers};
use crate::dataset::decoder::Part;
use crate::dataset::prefetch::Prefetcher;
use crate::dataset::scan::{FilePredicate, FileScan, FileScans, Goal};
use crate::error::Result;
use crate::info::Loss;
use crate::io::source::random_access::RandomAccess;
use crate::metrics::Counters;
use crate::runtime::budget::{Purpose, Reservation};
use crate::runtime::{Pool, Priority, catching, yield_now};
use crate::schema::adapt::Adapter;
use crate::schema::casts::Caster;
use crate::schema::projection::Selection;

/// Units under way at once when their bytes are far away. The budget is the other bound.
const MAX_WAITING_UNITS: usize = 64;
/// Columns that a file lacks cost it no bytes, so a batch is cut where they would pass this.
const MAX_ADDED_BYTES: usize = 16 << 20;

/// The scheduler runs a small input's units itself until their memory adds up to this, since handing
/// them to the pool would take about as long.
const SMALL_WORK_BYTES: usize = 1 << 20;

/// A unit that has its slot and its memory.
struct Admitted {
    ticket: Ticket,
    unit: Unit,
    reservation: Reservation,
    /// The bytes of input that came with it.
    framed: u64,
}

/// What the units of one file have in common.
struct UnitRunner {
    name: String,
    ranges: Option<RandomAccess>,
    caster: Option<Caster>,
    adapter: Option<Adapter>,
    predicate: Option<FilePredicate>,
    chosen: Option<Arc<Selection>>,
    counters: Arc<Counters>,
    queue: Arc<Queue>,
    pool: Pool,
}

/// Returns when the last unit of the last file has been started.
pub(super) async fn schedule(
    files: FileScans,
    goal: Goal,
    is_small: bool,
    counters: &Arc<Counters>,
    queue: &Arc<Queue>,
) -> Result<()> {
    let mut files = Prefetcher::new(files);
    let room = queue.budget.limit() as u64 / 4;
    while let Some(file) = files.next().await.transpose()? {
        if file.caster.is_some() || goal == Goal::Count {
            let size = file.decoder.random_access().map(RandomAccess::size);
            queue
                .append(Item::FileStart(file.decoder.name.clone(), size))
                .await;
        }
        if let Some(rows) = file.counted {
            queue.append(Item::Counted(rows)).await;
            continue;
        }
        let to_fetch = file.decoder.bytes_to_fetch();
        let prefetching = pin!(files.prefetch(to_fetch.and_then(|bytes| room.checked_sub(bytes))));
        let span = file.decoder.span.clone();
        let scheduling = pin!(schedule_file(file, is_small, counters, queue).instrument(span));
        match select(prefetching, scheduling).await {
            Either::Left((_, scheduling)) => scheduling.await?,
            Either::Right((scheduled, _)) => scheduled?,
        }
    }
    Ok(())
}

async fn schedule_file(
    scan: FileScan,
    is_small: bool,
    counters: &Arc<Counters>,
    queue: &Arc<Queue>,
) -> Result<()> {
    let FileScan {
        decoder: mut file,
        caster,
        adapter,
        predicate,
        chosen,
        counted: _,
        turn: _turn,
    } = scan;
    let pool = file.pool().clone();
    let ranges = file.random_access().cloned();
    let has_latency = ranges.as_ref().is_some_and(RandomAccess::has_latency);
    let max_open = pool.threads() * 2 + if has_latency { MAX_WAITING_UNITS } else { 0 };
    let runner = Arc::new(UnitRunner {
        name: file.name.clone(),
        ranges,
        caster,
        adapter,
        predicate,
        chosen,
        counters: Arc::clone(counters),
        queue: Arc::clone(queue),
        pool,
    });
    let mut position = 0;
    let mut small_work_left = is_small.then_some(SMALL_WORK_BYTES);
    while let Some(part) = file.next_part().await? {
        let unit = match part {
            Part::Unit(unit) => unit,
            Part::Loss(loss) => {
                queue.append(runner.loss(loss)).await;
                continue;
            }
        };
        let ticket = queue.open(max_open).await;
        let mut reservation = queue.budget.reserve(Purpose::Reading, 0);
        queue.admit(ticket, &mut reservation, unit.memory).await;
        runner
            .ranges
            .iter()
            .for_each(|ranges| ranges.will_need(&unit.ranges));
        let framed = file.position().saturating_sub(position);
        position += framed;
        let mut next = Some(Admitted {
            ticket,
            unit,
            reservation,
            framed,
        });
        while let Some(admitted) = next.take() {
            let memory = admitted.unit.memory.max(ARRAY_OVERHEAD);
            small_work_left = small_work_left.and_then(|left| left.checked_sub(memory));
            if small_work_left.is_some() {
                next = runner.step(admitted, &CurrentThread).await;
            } else {
                let running = Arc::clone(&runner).run(admitted);
                queue.keep(ticket, runner.pool.spawn(Priority::Read, running));
            }
        }
    }
    Ok(())
}

impl UnitRunner {
    /// Runs a unit and all that continues it.
    async fn run(self: Arc<Self>, mut admitted: Admitted) -> Result<()> {
        while let Some(rest) = self.step(admitted, &self.pool).await {
            admitted = rest;
            yield_now().await;
        }
        Ok(())
    }

    /// Runs a unit, and gives what continues it. An error closes its slot.
    async fn step(&self, admitted: Admitted, workers: &dyn Workers) -> Option<Admitted> {
        let ticket = admitted.ticket;
        let outcome = catching(pin!(self.try_step(admitted, workers))).await;
        outcome.unwrap_or_else(|error| {
            let failure = Item::Failure(error.in_file(&self.name));
            self.queue.put(ticket, vec![failure], true);
            None
        })
    }

    async fn try_step(
        &self,
        admitted: Admitted,
        workers: &dyn Workers,
    ) -> Result<Option<Admitted>> {
        let Admitted {
            ticket,
            unit,
            mut reservation,
            framed,
        } = admitted;
        let fetched = match &self.ranges {
            Some(ranges) if !unit.ranges.is_empty() => ranges.fetch(&unit.ranges, workers).await?,
            _ => Vec::new(),
        };
        let consumed = framed + fetched.iter().map(|bytes| bytes.len() as u64).sum::<u64>();
        self.counters.bytes_read.add(consumed);
        let Decoded {
            mut batches,
            mut memory,
            losses,
            mut rest,
        } = (unit.work)(fetched, workers)?;
        let misfit = self.cast(&mut batches, &mut memory).err();
        rest.take_if(|_| misfit.is_some());
        if let Some(adapter) = &self.adapter {
            for batch in std::mem::take(&mut batches) {
                let adapted = adapter.widen(&batch)?;
                memory += adapted
                    .iter()
                    .map(batch_bytes)
                    .sum::<usize>()
                    .saturating_sub(batch_bytes(&batch));
                batches.extend(adapted);
            }
        }
        self.filter(&mut batches, &mut memory)?;
        let arrays: usize = batches.iter().map(|batch| batch.num_columns() + 1).sum();
        let memory = memory.saturating_add(arrays * ARRAY_OVERHEAD);
        let held = rest.as_ref().map_or(0, |rest| rest.held);
        reservation.resize(memory.saturating_add(held));
        let mut items = vec![Item::Progress(consumed)];
        items.extend(losses.into_iter().map(|loss| self.loss(loss)));
        match &self.adapter {
            _ if batches.is_empty() => {}
            Some(adapter) if adapter.added_row_bytes() > 0 => {
                self.queue.put(ticket, std::mem::take(&mut items), false);
                self.complete(ticket, adapter, batches, reservation.split(memory))
                    .await?;
            }
            _ => {
                let chosen = batches.into_iter().map(|batch| self.choose_columns(batch));
                items.push(Item::Batches(
                    chosen.collect::<Result<_>>()?,
                    reservation.split(memory),
                ));
            }
        }
        items.extend(misfit.map(|error| Item::Misfit(error.in_file(&self.name))));
        self.queue.put(ticket, items, rest.is_none());
        let Some(Rest { unit, .. }) = rest else {
            return Ok(None);
        };
        self.ranges
            .iter()
            .for_each(|ranges| ranges.will_need(&unit.ranges));
        let more = unit.memory.saturating_sub(reservation.bytes());
        self.queue.admit(ticket, &mut reservation, more).await;
        Ok(Some(Admitted {
            ticket,
            unit,
            reservation,
            framed: 0,
        }))
    }

    /// Casts `batches` and adds their growth to `memory`. After an error they are the rows before it.
    fn cast(&self, batches: &mut Vec<RecordBatch>, memory: &mut usize) -> Result<()> {
        let Some(caster) = &self.caster else {
            return Ok(());
        };
        let bytes = |batches: &[RecordBatch]| batches.iter().map(batch_bytes).sum::<usize>();
        let decoded = std::mem::take(batches);
        let outcome = decoded
            .iter()
            .try_for_each(|batch| caster.apply(batch, batches));
        *memory += bytes(batches).saturating_sub(bytes(&decoded));
        outcome
    }

    /// Keeps the rows that pass, and lowers `memory` to what they take.
    fn filter(&self, batches: &mut Vec<RecordBatch>, memory: &mut usize) -> Result<()> {
        let Some(predicate) = &self.predicate else {
            return Ok(());
        };
        let mut has_whole = false;
        for batch in std::mem::take(batches) {
            self.counters.rows_tested.add(batch.num_rows() as u64);
            let mask = match (predicate, &self.adapter) {
                (FilePredicate::Complete(predicate), Some(adapter)) => {
                    predicate.evaluate(&adapter.complete(&batch)?)?
                }
                (FilePredicate::Complete(predicate) | FilePredicate::Widened(predicate), _) => {
                    predicate.evaluate(&batch)?
                }
            };
            match mask.count_set_bits() {
                0 => {}
                rows if rows == batch.num_rows() => {
                    has_whole = true;
                    batches.push(batch);
                }
                rows => {
                    let columns = batch
                        .columns()
                        .iter()
                        .map(|column| select_rows(column, &mask));
                    let columns = columns.collect::<Result<_>>()?;
                    let options = RecordBatchOptions::new().with_row_count(Some(rows));
                    batches.push(RecordBatch::try_new_with_options(
                        batch.schema(),
                        columns,
                        &options,
                    )?);
                }
            }
        }
        if !has_whole {
            *memory = batches.iter().map(batch_bytes).sum::<usize>().min(*memory);
        }
        Ok(())
    }

    fn choose_columns(&self, batch: RecordBatch) -> Result<RecordBatch> {
        match &self.chosen {
            Some(chosen) => chosen.apply(&batch),
            None => Ok(batch),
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
        let max_rows = (MAX_ADDED_BYTES / row_bytes).max(1);
        let share = held.bytes() / batches.len();
        for batch in batches {
            for start in (0..batch.num_rows()).step_by(max_rows) {
                let left = batch.num_rows() - start;
                let rows = left.min(max_rows);
                let mut reservation = held.split(if rows == left { share } else { 0 });
                self.queue
                    .admit(ticket, &mut reservation, rows * row_bytes)
                    .await;
                let whole = self.choose_columns(adapter.complete(&batch.slice(start, rows))?)?;
                let item = Item::Batches([whole].into(), reservation);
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
