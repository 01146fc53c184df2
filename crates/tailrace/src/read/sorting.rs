//! Sorts the rows of one reader into the queue of another.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::channel::mpsc;
use futures::future::try_join;
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::reader::Reader;
use super::reorder::{Item, Queue};
use super::top::Top;
use crate::dataset::open_file::PendingFile;
use crate::dataset::scan::Goal;
use crate::dataset::shared::SharedTable;
use crate::dataset::table::{Scan, Table};
use crate::error::{Result, error};
use crate::filter::SortBy;
use crate::runtime::budget::Purpose;
use crate::runtime::{Pool, Priority, spawn};
use crate::sort::{OrderCheck, OrderProbe, Output, SortKeys, SortPlan, Sorter};

/// What reads the keys of `table` again, if its files allow that.
pub(super) fn probe(table: &Arc<Table>, files: &[PendingFile]) -> Option<OrderProbe> {
    if table.options.follow {
        return None;
    }
    let table = Arc::new(SharedTable::copy_of(table, files)?);
    // Whatever is wrong with the input, its own reader will say.
    let probe = move |sort_by| {
        let checking = is_in_order(Arc::clone(&table), sort_by);
        checking.map(|outcome| outcome.unwrap_or(false)).boxed()
    };
    Some(OrderProbe(Arc::new(probe)))
}

async fn is_in_order(table: Arc<SharedTable>, sort_by: SortBy) -> Result<bool> {
    let columns = SortKeys::bind(&sort_by, &table.table.schema)?.columns();
    let mut reader = spawn(async move {
        let (table, files) = table.scan(Scan::new().columns(columns), Goal::Rows)?;
        Ok(Reader::start(&table, files, Goal::Rows))
    })
    .await?;
    let mut check = OrderCheck::new(SortKeys::bind(&sort_by, &reader.schema())?);
    while let Some(batch) = reader.try_next().await? {
        if !check.add(batch)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The probe of a reader that gives its rows in the order of `known`.
pub(super) fn known_order(known: SortBy) -> OrderProbe {
    OrderProbe(Arc::new(move |asked| {
        std::future::ready(known.0.starts_with(&asked.0)).boxed()
    }))
}

/// Returns when the last row is in `queue`. `top` takes the place of `input`.
pub(super) async fn sort(
    input: Reader,
    top: Option<Top>,
    plan: SortPlan,
    sort_by: SortBy,
    schema: SchemaRef,
    queue: Arc<Queue>,
    pool: Pool,
) -> Result<()> {
    let (outputs, mut sorted) = mpsc::unbounded::<Output>();
    // The receiver goes away only after a failure.
    let sorter = Sorter::new(plan, move |output| drop(outputs.unbounded_send(output)));
    let sorter = sorter.probing(input.order_probe.clone(), sort_by);
    let (input, least_rows) = match top {
        Some(top) => top.candidates().await?,
        None => (input, 0),
    };
    let sorting = pool.spawn(
        Priority::Write,
        feed(input, least_rows, sorter, Arc::clone(&queue)),
    );
    let forwarding = async {
        while let Some(mut output) = sorted.next().await {
            for (batch, memory) in (&mut output.batches).await? {
                let ticket = queue.open(usize::MAX).await;
                let mut held = queue.budget.reserve(Purpose::Reading, 0);
                let bytes = memory.bytes();
                drop(memory);
                queue.admit(ticket, &mut held, bytes).await;
                let batch = RecordBatch::try_new(Arc::clone(&schema), batch.into_parts().1)?;
                queue.put(ticket, vec![Item::Batches([batch].into(), held)], true);
            }
        }
        Ok(())
    };
    try_join(sorting, forwarding).await.map(drop)
}

async fn feed(
    mut input: Reader,
    mut least_rows: u64,
    mut sorter: Sorter,
    queue: Arc<Queue>,
) -> Result<()> {
    let (mut bytes_read, mut losses) = (0, 0);
    loop {
        let batch = input.try_next().await;
        for loss in &input.losses()[losses..] {
            queue.append(Item::Loss(loss.clone())).await;
        }
        let progress = input.bytes_read() - bytes_read;
        if progress > 0 {
            queue.append(Item::Progress(progress)).await;
        }
        (bytes_read, losses) = (input.bytes_read(), input.losses().len());
        match batch? {
            Some(batch) => {
                least_rows = least_rows.saturating_sub(batch.num_rows() as u64);
                sorter
                    .push(batch, queue.budget.reserve(Purpose::Reading, 0))
                    .await?
            }
            None if least_rows > 0 => {
                return Err(error!(
                    Changed,
                    "the input has lost rows since its keys were read"
                ));
            }
            None => return sorter.finish().await,
        }
    }
}
