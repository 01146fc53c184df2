//! The consumer's end of the read driver.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use bytes::Bytes;
use futures::Stream;
use tailrace_stream::RecordBatchStream;

use super::reorder::{Item, Queue};
use super::scheduler::plan;
use crate::codec::decoder::Header;
use crate::dataset::list::files;
use crate::dataset::open::Inputs;
use crate::error::Result;
use crate::format::Format;
use crate::info::Loss;
use crate::io::source::Source;
use crate::options::ReadOptions;
use crate::runtime::budget::Reservation;
use crate::runtime::{Pool, ProcessBound, Task, catching, spawn};

/// Memory goes back to the budget in steps of at least this, since each step wakes other threads.
const RELEASE_BYTES: usize = 64 << 10;

/// A [`Stream`] of record batches from any format and source.
///
/// From the moment it is opened it fetches and decodes ahead, on other threads, until its
/// [budget](crate::Budget) is full. Batches come in the order of the input. It runs under any
/// executor. Dropping a call to `next()` loses no batch, and dropping the reader stops its work.
///
/// After an error every later poll gives that error again, so a failure never looks like the end.
///
/// ```no_run
/// use futures::TryStreamExt;
/// use tailrace::{ReadOptions, Reader};
///
/// # futures::executor::block_on(async {
/// let mut reader = Reader::open("events.avro", ReadOptions::new().columns(["at", "url"])).await?;
/// while let Some(batch) = reader.try_next().await? {
///     println!("{} rows", batch.num_rows());
/// }
/// # Ok::<_, tailrace::Error>(()) });
/// ```
pub struct Reader {
    header: Header,
    format: Format,
    size: Option<u64>,
    bytes_read: u64,
    rows_left: u64,
    losses: Vec<Loss>,
    state: State,
}

enum State {
    Running(ProcessBound<Running>),
    Over(Result<()>),
}

struct Running {
    queue: Arc<Queue>,
    _planner: Task<()>,
    /// The batches taken from the queue, with the memory that they hold and each one's share.
    at_hand: Option<(VecDeque<RecordBatch>, Reservation, usize)>,
}

impl Reader {
    /// Opens `source`, recognises its format by its bytes, and reads its schema.
    ///
    /// It is safe to cancel, which drops the source.
    pub async fn open(source: impl Into<Source>, options: ReadOptions) -> Result<Self> {
        spawn(Self::start(source.into(), options)).await
    }

    async fn start(source: Source, options: ReadOptions) -> Result<Self> {
        let pool = Pool::get(options.threads)?;
        let budget = options.budget.clone().unwrap_or_default();
        let sources = files(source, &options).await?;
        let Inputs {
            header,
            format,
            size,
            files,
        } = Inputs::open(sources, &options, &budget).await?;
        let rows_left = options.limit.unwrap_or(u64::MAX);
        let mut state = State::Over(Ok(()));
        if rows_left > 0 {
            let queue = Arc::new(Queue::new(budget));
            let planned = Arc::clone(&queue);
            let planner = spawn(async move {
                let outcome = catching(plan(files, &planned, pool)).await;
                planned
                    .append(outcome.map_or_else(Item::Failure, |()| Item::End))
                    .await;
                Ok(())
            });
            state = State::Running(ProcessBound::new(Running {
                queue,
                _planner: planner,
                at_hand: None,
            }));
        }
        let header = Header {
            rows: header.rows.map(|rows| rows.min(rows_left)),
            ..header
        };
        Ok(Self {
            header,
            format,
            size,
            bytes_read: 0,
            rows_left,
            losses: Vec::new(),
            state,
        })
    }

    /// The schema of every batch. It is the same before, during and after reading.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.header.schema)
    }

    /// The format of the input, or of the first of several.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The rows that this reader gives in all, if the metadata says.
    pub fn rows(&self) -> Option<u64> {
        self.header.rows
    }

    /// The size of the input in bytes, if it is known.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// About how many bytes of input lie behind the batches given so far, for showing progress.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// The key-value pairs in the footer, or in Avro's header, of the input or the first of several.
    pub fn metadata(&self) -> &[(String, Bytes)] {
        &self.header.metadata
    }

    /// What [salvage](ReadOptions::salvage) has left out so far.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }

    fn poll_batch(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        loop {
            let running = match &mut self.state {
                State::Running(running) => running,
                State::Over(outcome) => return Poll::Ready(outcome.clone().map(|()| None)),
            };
            if let Some(batch) = running.take_batch() {
                return Poll::Ready(Ok(Some(self.within_limit(batch))));
            }
            let item = match running.queue.poll_item(cx) {
                Poll::Ready(item) => item,
                Poll::Pending => ready!(
                    running
                        .check()
                        .map_or_else(|it| Poll::Ready(Item::Failure(it)), |()| Poll::Pending)
                ),
            };
            match item {
                Item::Batches(batches, charge) => {
                    let share = charge.bytes() / batches.len().max(1);
                    running.at_hand = Some((batches, charge, share));
                }
                Item::Loss(loss) => self.losses.push(loss),
                Item::Progress(bytes) => self.bytes_read += bytes,
                Item::Failure(error) => self.state = State::Over(Err(error)),
                Item::End => self.state = State::Over(Ok(())),
            }
        }
    }

    fn within_limit(&mut self, batch: RecordBatch) -> RecordBatch {
        if (batch.num_rows() as u64) < self.rows_left {
            self.rows_left -= batch.num_rows() as u64;
            return batch;
        }
        self.state = State::Over(Ok(()));
        batch.slice(0, self.rows_left as usize)
    }
}

impl Running {
    fn take_batch(&mut self) -> Option<RecordBatch> {
        let (batches, charge, share) = self.at_hand.as_mut()?;
        let batch = batches.pop_front();
        let held = *share * batches.len();
        if batches.is_empty() {
            self.at_hand = None;
        } else if charge.bytes() - held >= RELEASE_BYTES {
            charge.resize(held);
        }
        batch
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.queue.abandon();
    }
}

impl Stream for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut()
            .poll_batch(cx)
            .map(|batch| batch.map_err(Into::into).transpose())
    }
}

impl RecordBatchStream for Reader {
    fn schema(&self) -> SchemaRef {
        Self::schema(self)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Reader");
        fields
            .field("format", &self.format)
            .field("schema", &self.header.schema)
            .finish_non_exhaustive()
    }
}
