//! The producer's end of the write driver.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use futures::Sink;
use tracing::debug_span;

use super::batcher::Command;
use super::driver::Driver;
use super::sequencer::Ending;
use super::slices::Slices;
use crate::array::size::ARRAY_OVERHEAD;
use crate::commit::naming::Names;
use crate::commit::prepared::PreparedFile;
use crate::error::{Error, Result, error};
use crate::info::Summary;
use crate::io::destination::Destination;
use crate::options::{Inputs, WriteOptions};
use crate::runtime::{HeldTasks, ProcessBound};
use crate::schema::check;

/// A [`Sink`] of record batches into any format and destination.
///
/// It encodes on other threads and writes in order. When its [budget](crate::Budget) is full it
/// stops accepting, so a slow destination stalls the producer. It runs under any executor.
///
/// A file is published by [`finish`](Self::finish), or the sink's `close`. After an error,
/// [`abort`](Self::abort) or drop it never is, and an older file stays as it was. A directory's files
/// are each published as they end, and pipes and [live](WriteOptions::live) files are written in
/// place. Work goes on in the background, so a failure may surface at a later call; every call after
/// that fails too.
///
/// ```no_run
/// use futures::StreamExt;
/// use tailrace::{ReadOptions, Reader, WriteOptions, Writer};
///
/// # futures::executor::block_on(async {
/// let reader = Reader::open("events.avro", ReadOptions::new()).await?;
/// let mut writer = Writer::create("events.parquet", reader.schema(), WriteOptions::new())?;
/// reader.forward(&mut writer).await?;
/// println!("{} rows", writer.finish().await?.rows);
/// # Ok::<_, tailrace::Error>(()) });
/// ```
pub struct Writer {
    schema: SchemaRef,
    driver: ProcessBound<Driver>,
    is_directory: bool,
    is_partitioned: bool,
    defers_commit: bool,
    /// The flushes and rolls sent to the driver.
    asked: u64,
    needs_flush: bool,
    ending: Option<Ending>,
    slices: Slices,
    checked: Option<Arc<Inputs>>,
}

impl Writer {
    /// Starts writing batches of `schema` to `destination`.
    ///
    /// It fails here if the format cannot hold a column's type or an option is wrong. It does no
    /// I/O: a destination that cannot be opened fails a later call.
    pub fn create(
        destination: impl Into<Destination>,
        schema: SchemaRef,
        mut options: WriteOptions,
    ) -> Result<Self> {
        let destination = destination.into();
        let name = destination.name.clone();
        let is_directory = destination.is_directory(&options);
        let defers_commit = options.defer_commit;
        let _span = debug_span!("write", to = name).entered();
        destination
            .check(&options)
            .map_err(|error| error.in_file(&name))?;
        if is_directory {
            Names::new(&options)?;
        }
        options
            .settle_name(&name, is_directory)
            .map_err(|error| error.in_file(&name))?;
        let is_partitioned = !options.partition_by.is_empty();
        let driver = Driver::start(destination, &schema, options)?;
        Ok(Self {
            schema,
            driver: ProcessBound::new(driver),
            is_directory,
            is_partitioned,
            defers_commit,
            asked: 0,
            needs_flush: true,
            ending: None,
            slices: Slices::default(),
            checked: None,
        })
    }

    /// The schema that every batch must have, in any layout of its types.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// Waits for room in the budget, then accepts `batch`.
    ///
    /// It is safe to cancel: a call that did not return took nothing.
    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        poll_fn(|cx| self.poll_room(cx)).await?;
        self.accept(batch)
    }

    /// Ends the current Parquet row group or Avro block, if it has rows. A
    /// [partitioned](WriteOptions::partition_by) writer has none, and fails.
    ///
    /// It is safe to cancel: a call that did not return did nothing.
    pub async fn end_group(&mut self) -> Result<()> {
        self.refuse_if_partitioned("end_group");
        poll_fn(|cx| self.poll_room(cx)).await?;
        self.command(Command::EndGroup)
    }

    /// Ends the current file of a [directory](Destination::folder), if it has rows, and waits until it
    /// is committed or, if commits are deferred, prepared. Later rows go to a new file. A
    /// [partitioned](WriteOptions::partition_by) writer has no current file, and fails.
    ///
    /// It is safe to cancel: the file may end all the same, and another call waits for it.
    pub async fn roll(&mut self) -> Result<()> {
        self.refuse_if_partitioned("roll");
        if !self.is_directory && self.ending.is_none() {
            self.fail(error!(Usage, "only a writer to a directory can roll"));
        }
        poll_fn(|cx| self.poll_health(cx)).await?;
        self.command(Command::Roll)?;
        self.asked += 1;
        poll_fn(|cx| self.poll_acknowledged(cx)).await
    }

    /// Sends on what is ready. For an IPC stream or a [live](WriteOptions::live) Avro file that is
    /// every accepted batch. Otherwise it ends no row group or block, so it never changes the bytes
    /// written. A staged file has nothing to show before it is whole, and returns at once.
    ///
    /// It is safe to cancel.
    pub async fn flush(&mut self) -> Result<()> {
        poll_fn(|cx| self.poll_flushed(cx)).await
    }

    /// Writes the rest and publishes the output. Calling it again gives the same result.
    ///
    /// It is safe to cancel: the work goes on, and another call waits for it. Dropping the writer
    /// before the output is published stops it.
    pub async fn finish(&mut self) -> Result<Summary> {
        poll_fn(|cx| self.poll_finished(cx)).await?;
        Ok(self.summary())
    }

    /// Writes the rest like [`finish`](Self::finish), but leaves the files for you to commit or
    /// abort, from any process. It needs [`defer_commit`](WriteOptions::defer_commit). Calling it
    /// again gives the same result.
    ///
    /// It is safe to cancel: the work goes on, and another call waits for it. Until a call has
    /// returned the files, dropping the writer removes them.
    pub async fn prepare(&mut self) -> Result<Vec<PreparedFile>> {
        if !self.defers_commit && self.ending.is_none() {
            self.fail(error!(Usage, "`prepare` needs the option `defer_commit`"));
        }
        self.end(Ending::Prepare, HeldTasks::run_in_background)?;
        poll_fn(|cx| self.before_wait(self.driver.shared.state.poll_prepared(cx))).await
    }

    /// Gives up, and waits until what was staged is removed. Dropping the writer does the same,
    /// but waits only for a local file. After a successful finish it does nothing. It fails only if
    /// something could not be removed, now or after an earlier failure, or if the destination does
    /// not answer for five seconds.
    ///
    /// It is safe to cancel: the cleaning up goes on.
    pub async fn abort(&mut self) -> Result<()> {
        // After a fork, what is staged is the parent's.
        if self.driver.check().is_err() {
            return Ok(());
        }
        self.fail(error!(Usage, "the writer was aborted"));
        let shared = &self.driver.shared;
        let _ = poll_fn(|cx| self.before_wait(shared.state.poll_ended(cx))).await;
        shared.state.guard.cleanup()
    }

    /// The files published so far. After a failure these are the ones that stay.
    pub fn summary(&self) -> Summary {
        self.driver.shared.progress.summary()
    }

    /// Waits for a failure, without borrowing the writer.
    pub(crate) fn failure(&self) -> impl Future<Output = Error> + Send + use<> {
        let shared = Arc::clone(&self.driver.shared);
        async move { shared.state.failure().await }
    }

    /// Has the writer fail if it would double or lose the rows of `inputs`, which are about to come.
    pub(crate) fn check_inputs(&mut self, inputs: &Arc<Inputs>) -> Result<()> {
        if self
            .checked
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(it, inputs))
        {
            return Ok(());
        }
        self.checked = Some(Arc::clone(inputs));
        self.command(Command::Check(Inputs::clone(inputs)))
    }

    fn refuse_if_partitioned(&mut self, call: &str) {
        if self.is_partitioned && self.ending.is_none() {
            self.fail(error!(
                Usage,
                "`{call}` cannot go with `partition_by`, which starts no file before it has all the rows"
            ));
        }
    }

    /// Stops the writer, and gives its first failure. After a fork, what is staged is the parent's.
    fn fail(&mut self, error: Error) -> Error {
        if let Err(forked) = self.driver.check() {
            return forked;
        }
        let first = self.driver.shared.state.fail(error);
        self.driver.send_batches();
        first
    }

    /// Comes before each wait. Fails if a fork has left the threads behind, and else starts any held tasks.
    fn before_wait<T>(&self, poll: Poll<Result<T>>) -> Poll<Result<T>> {
        if poll.is_pending() {
            self.driver.check()?;
            self.driver
                .small
                .tasks()
                .into_iter()
                .for_each(HeldTasks::release);
        }
        poll
    }

    fn poll_health(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let health = ready!(self.before_wait(self.driver.shared.state.poll_health(cx)));
        Poll::Ready(health.inspect_err(|_| self.driver.send_batches()))
    }

    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(self.poll_health(cx))?;
        let Driver { shared, waiter, .. } = &mut *self.driver;
        let room = waiter.poll_room(cx, || shared.in_flight.claim());
        self.before_wait(room.map(Ok))
    }

    fn accept(&mut self, batch: RecordBatch) -> Result<()> {
        if self.ending.is_none() {
            check::check(&self.schema, &batch).map_err(|error| self.fail(error))?;
            if batch.num_rows() == 0 {
                return Ok(());
            }
        }
        let admitted = self.slices.admit(batch, self.driver.shared.budget.limit());
        let (batch, bytes) = admitted.map_err(|error| self.fail(error))?;
        let bytes = bytes + (batch.num_columns() + 1) * ARRAY_OVERHEAD;
        self.begin_command(true)?;
        self.driver.write(batch, bytes);
        Ok(())
    }

    fn command(&mut self, command: Command) -> Result<()> {
        self.begin_command(!matches!(command, Command::Flush))?;
        self.driver.send(command);
        Ok(())
    }

    fn begin_command(&mut self, needs_flush: bool) -> Result<()> {
        if self.ending.is_some() {
            return Err(error!(Usage, "the writer is finished"));
        }
        self.driver.waiter.cancel();
        self.needs_flush = needs_flush;
        Ok(())
    }

    pub(crate) fn poll_flushed(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if self.ending.is_some() {
            return self.poll_finished(cx);
        }
        ready!(self.poll_health(cx))?;
        if self
            .driver
            .shared
            .progress
            .is_staged
            .load(Ordering::Relaxed)
        {
            return Poll::Ready(Ok(()));
        }
        if self.needs_flush {
            self.command(Command::Flush)?;
            self.asked += 1;
        }
        self.poll_acknowledged(cx)
    }

    fn poll_acknowledged(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(self.poll_health(cx))?;
        if self.driver.shared.progress.acknowledged() == self.asked {
            return Poll::Ready(Ok(()));
        }
        self.before_wait(Poll::Pending)
    }

    fn end(&mut self, ending: Ending, run_small: fn(HeldTasks)) -> Result<()> {
        if self.ending != Some(ending) {
            self.driver.check()?;
            self.command(Command::End(ending))?;
            self.ending = Some(ending);
            self.driver.small.take().into_iter().for_each(run_small);
        }
        Ok(())
    }

    /// Ends the input, and writes a small output on this thread. It is for a caller that would only wait.
    pub(crate) fn write_small_output(&mut self) -> Result<()> {
        self.end(Ending::Commit, HeldTasks::run)
    }

    fn poll_finished(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.end(Ending::Commit, HeldTasks::run_in_background)?;
        self.before_wait(self.driver.shared.state.poll_ended(cx))
    }
}

impl Sink<RecordBatch> for Writer {
    type Error = ArrowError;

    fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), ArrowError>> {
        self.get_mut().poll_room(cx).map_err(Into::into)
    }

    fn start_send(self: Pin<&mut Self>, batch: RecordBatch) -> Result<(), ArrowError> {
        Ok(self.get_mut().accept(batch)?)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), ArrowError>> {
        self.get_mut().poll_flushed(cx).map_err(Into::into)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), ArrowError>> {
        let writer = self.get_mut();
        if writer.defers_commit && writer.ending.is_none() {
            writer.fail(error!(
                Usage,
                "closing the sink cannot choose between committing and preparing deferred files; \
                 use `send_all` in place of `forward`, and then call `finish` or `prepare`"
            ));
        }
        writer.poll_finished(cx).map_err(Into::into)
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer")
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
