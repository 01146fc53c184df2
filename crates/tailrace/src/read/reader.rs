//! The consumer's end of the read driver.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use bytes::Bytes;
use futures::{Stream, StreamExt};
use tailrace_stream::RecordBatchStream;

use super::reorder::{Item, Queue};
use super::running::Running;
use super::sorting;
use super::top::Top;
use crate::codec::decoder::Header;
use crate::codec::row_limit::RowLimit;
use crate::dataset::open::{Scans, open};
use crate::dataset::scan::{FileScans, Goal};
use crate::dataset::source::Source;
use crate::dataset::table::Table;
use crate::error::{Error, Result, error};
use crate::filter::SortBy;
use crate::format::Format;
use crate::info::Loss;
use crate::metrics::{Counters, Metrics};
use crate::options::{Inputs, ReadOptions, WriteOptions};
use crate::runtime::{Pool, ProcessBound, spawn};
use crate::sort::{OrderProbe, SortKeys, SortPlan};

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
    limit: RowLimit,
    losses: Vec<Loss>,
    pub(crate) inputs: Inputs,
    /// Whether no option leaves a row out.
    pub(crate) reads_all_rows: bool,
    pub(crate) order_probe: Option<OrderProbe>,
    /// Whether its rows of each file are all of them, from the first.
    counts_from_start: bool,
    /// The rows given so far of the last file that is cast.
    rows_of_file: u64,
    counters: Arc<Counters>,
    /// Each file so far, if its goal is a count.
    counts: Option<Vec<FileCount>>,
    state: State,
}

/// The rows of one file that pass a filter.
pub struct FileCount {
    /// Its path or URL.
    pub name: String,
    /// `None` for a pipe.
    pub bytes: Option<u64>,
    /// The rows that pass.
    pub rows: u64,
}

enum State {
    Running(ProcessBound<Running>),
    Over(Result<()>),
}

impl Reader {
    /// Opens `source`, recognises its format by its bytes, and reads its schema.
    ///
    /// It is safe to cancel, which drops the source.
    pub async fn open(source: impl Into<Source>, options: ReadOptions) -> Result<Self> {
        Self::open_for(Goal::Rows, source.into(), options).await
    }

    pub(crate) async fn open_for(goal: Goal, source: Source, options: ReadOptions) -> Result<Self> {
        spawn(Box::pin(Self::open_here(goal, source, options))).await
    }

    /// It may block.
    pub(super) async fn open_here(
        goal: Goal,
        source: Source,
        mut options: ReadOptions,
    ) -> Result<Self> {
        // The limit is the sort's, so no decoder may see it.
        let sort = options
            .sort_by
            .take()
            .map(|keys| (keys, options.limit.take()));
        if sort.is_some() && options.follow {
            return Err(error!(
                Usage,
                "a sort gives no row before it has them all, so it cannot follow its input"
            ));
        }
        let (table, files) = open(source, options, Scans::One).await?;
        let table = Arc::new(table);
        let top = sort
            .as_ref()
            .and_then(|(keys, limit)| Top::new(&table, &files, keys, (*limit)?));
        let order_probe = sorting::probe(&table, &files);
        let files = match top {
            Some(_) => futures::stream::empty().boxed(),
            None => Arc::clone(&table).scan(files, goal)?,
        };
        let mut reader = Self::start(&table, files, goal);
        reader.order_probe = order_probe;
        match sort {
            Some((sort_by, limit)) => reader.sorted(sort_by, limit, top, &table),
            None => Ok(reader),
        }
    }

    /// A reader of the first `limit` rows of this one, or else of `top`, once they are sorted.
    pub(super) fn sorted(
        self,
        sort_by: SortBy,
        limit: Option<u64>,
        top: Option<Top>,
        table: &Table,
    ) -> Result<Self> {
        let keys = SortKeys::bind(&sort_by, &table.schema)?;
        let mut header = self.header.clone();
        header.schema = keys.sorted_schema(false);
        header.rows = header.rows.map(|rows| rows.min(limit.unwrap_or(u64::MAX)));
        let mut sorted = Self {
            header,
            limit: RowLimit::new(limit),
            losses: Vec::new(),
            inputs: self.inputs.clone(),
            reads_all_rows: self.reads_all_rows && limit.is_none(),
            order_probe: Some(sorting::known_order(sort_by.clone())),
            counters: Arc::clone(&self.counters),
            counts: None,
            state: State::Over(Ok(())),
            ..self
        };
        if !sorted.limit.is_reached() {
            let (options, budget) = (&table.options, &table.opener.budget);
            let pool = Pool::get(options.threads)?;
            let spills = Arc::new(options.spill_place.clone().unwrap_or_default());
            let plan = SortPlan::new(keys, budget.clone(), pool.clone(), spills)
                .limit(limit)
                .batches_within(options.batch_rows, options.batch_bytes);
            let (queue, schema) = (Arc::new(Queue::new(budget.clone())), sorted.schema());
            let sorting = sorting::sort(
                self.uncounted(),
                top,
                plan,
                sort_by,
                schema,
                Arc::clone(&queue),
                pool,
            );
            let running = Running::filled_by(sorting, queue, Arc::clone(&sorted.counters));
            sorted.state = State::Running(ProcessBound::new(running));
        }
        Ok(sorted)
    }

    /// For the input of a sort, whose rows do not count as given.
    pub(super) fn uncounted(self) -> Self {
        Self {
            counters: Arc::default(),
            ..self
        }
    }

    /// It may decode a small file.
    pub(super) fn start(table: &Table, files: FileScans, goal: Goal) -> Self {
        let options = &table.options;
        let limit = RowLimit::new(options.limit);
        let state = match limit.is_reached() {
            true => State::Over(Ok(())),
            false => State::Running(ProcessBound::new(Running::start(table, files, goal))),
        };
        let counts_from_start = !options.are_for_one_file()
            && !options.salvage
            && !table.is_part
            && table.predicate.is_none();
        let rows = table
            .rows()
            .map(|rows| rows.min(options.limit.unwrap_or(u64::MAX)));
        let mut inputs = table.inputs.clone();
        inputs.is_endless &= options.limit.is_none();
        // What one writer has said of empty rows does not bind another scan.
        inputs.omissions = vec![Arc::default()];
        Self {
            header: Header {
                schema: Arc::clone(&table.schema),
                rows,
                ..table.header.clone()
            },
            format: table.format,
            size: table.size,
            bytes_read: 0,
            limit,
            losses: Vec::new(),
            inputs,
            reads_all_rows: options.limit.is_none() && counts_from_start,
            order_probe: None,
            counts_from_start,
            rows_of_file: 0,
            counters: Arc::clone(&table.opener.request.counters),
            counts: (goal == Goal::Count).then(Vec::new),
            state,
        }
    }

    /// Reads to the end, and gives the rows of each file that was opened. Its goal must be a count.
    pub(crate) async fn count_each(mut self) -> Result<Vec<FileCount>> {
        while poll_fn(|cx| self.poll_batch(cx)).await?.is_some() {}
        Ok(self.counts.take().unwrap_or_default())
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

    /// What [salvage](ReadOptions::salvage) has left out so far. Even without it, an IPC stream that
    /// lacks its end marker gives a loss with an empty range, and so does a CSV file with rows of nothing
    /// but separators.
    pub fn losses(&self) -> &[Loss] {
        &self.losses
    }

    /// What it has read and skipped so far.
    pub fn metrics(&self) -> Metrics {
        self.counters.read()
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
                Poll::Pending => ready!(running.check().map_or_else(
                    |error| Poll::Ready(Item::Failure(error)),
                    |()| Poll::Pending
                )),
            };
            match item {
                Item::Batches(batches, reservation) => running.hold(batches, reservation),
                Item::Loss(loss) => {
                    let mut omissions = self
                        .inputs
                        .omissions
                        .iter()
                        .filter(|_| loss.is_of_empty_rows());
                    match omissions.try_for_each(|it| it.report(&loss.cause)) {
                        Ok(()) => self.losses.push(loss),
                        Err(error) => self.state = State::Over(Err(error)),
                    }
                }
                Item::Progress(bytes) => self.bytes_read += bytes,
                Item::FileStart(name, bytes) => {
                    self.rows_of_file = 0;
                    if let Some(counts) = &mut self.counts {
                        counts.push(FileCount {
                            name,
                            bytes,
                            rows: 0,
                        });
                    }
                }
                Item::Counted(rows) => self.count(rows),
                Item::Misfit(error) => self.state = State::Over(Err(self.in_next_row(error))),
                Item::Failure(error) => self.state = State::Over(Err(error)),
                Item::End => self.state = State::Over(Ok(())),
            }
        }
    }

    fn in_next_row(&self, error: Error) -> Error {
        let error = error.in_row(self.rows_of_file + 1);
        match self.counts_from_start {
            true => error,
            false => error.adding(" (only the rows that were read are counted)"),
        }
    }

    fn count(&mut self, rows: u64) {
        self.counters.rows_given.add(rows);
        if let Some(file) = self.counts.as_mut().and_then(|counts| counts.last_mut()) {
            file.rows = file.rows.saturating_add(rows);
        }
    }

    fn within_limit(&mut self, batch: RecordBatch) -> RecordBatch {
        self.rows_of_file += batch.num_rows() as u64;
        let batch = self.limit.take(batch);
        self.count(batch.num_rows() as u64);
        if self.limit.is_reached() {
            self.state = State::Over(Ok(()));
        }
        batch
    }
}

impl WriteOptions {
    /// Tells the writer that `reader` feeds it; call it once for each such reader. The writer then
    /// refuses an output that lies inside an input directory, or that could never appear because a
    /// followed input never ends. If it replaces an input directory, it deletes just the files that
    /// the reader found there, so none that is appended in between is lost.
    ///
    /// A Parquet output takes the codec and the bloom filters of a Parquet input, unless they are set.
    pub fn input(mut self, reader: &Reader) -> Self {
        self.inputs.add(&reader.inputs);
        self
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
