//! Scans a table: opens its files ahead of their turn, and fits each to the schema and the filter.

use std::sync::Arc;

use arrow_schema::{Fields, Schema};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt, future};

use super::decoder::FileDecoder;
use super::file_filter::FileColumns;
use super::hive::PartitionValues;
use super::open::OPEN_AHEAD;
use super::open_file::{OpenFile, PendingFile};
use super::prune::PartitionFilter;
use super::table::Table;
use super::table_schema::TableSchema;
use super::window::{Turn, Window};
use crate::codec::pushdown::Pushdown;
use crate::error::Result;
use crate::filter::condition::Verdict;
use crate::filter::predicate::Predicate;
use crate::runtime::spawn;
use crate::schema::adapt::Adapter;
use crate::schema::casts::Caster;
use crate::schema::projection::Selection;

/// A file whose units can be decoded. Its batches take these steps in order.
pub(crate) struct FileScan {
    pub(crate) decoder: Box<FileDecoder>,
    /// `None` if no cast changes its batches.
    pub(crate) caster: Option<Caster>,
    /// `None` if they then have the schema of the table's header.
    pub(crate) adapter: Option<Adapter>,
    /// `None` if all rows that the decoder gives pass.
    pub(crate) predicate: Option<FilePredicate>,
    /// `None` if the caller gets the batches as they then are.
    pub(crate) chosen: Option<Arc<Selection>>,
    /// The rows that pass, if only their number is wanted and the metadata settles it.
    pub(crate) counted: Option<u64>,
    /// It counts the file's metadata until its last unit has been started.
    pub(crate) turn: Turn,
}

/// A filter, by the step of the [`Adapter`] whose batches it is for.
pub(crate) enum FilePredicate {
    Widened(Predicate),
    Complete(Predicate),
}

/// A table's files in order.
pub(crate) type FileScans = BoxStream<'static, Result<FileScan>>;

/// What a scan is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Rows,
    Count,
}

/// What the files of one scan have in common.
pub(super) struct Scanner {
    table: Arc<Table>,
    goal: Goal,
    schema: TableSchema,
    chosen: Option<Arc<Selection>>,
    /// The same without the columns that only the filter needs, if there are any.
    kept: Option<TableSchema>,
}

impl Table {
    /// Leaves out the files that their directories rule out, and counts them.
    pub(super) fn prune<F>(
        &self,
        mut files: Vec<F>,
        partition: impl Fn(&F) -> &PartitionValues,
    ) -> Vec<F> {
        let counters = &self.opener.request.counters;
        counters.directories_skipped.add(self.directories_skipped);
        let Some(filter) = PartitionFilter::of(self) else {
            return files;
        };
        let (listed, mut last) = (files.len(), None);
        files.retain(|file| {
            let values = partition(file);
            last.take_if(|(known, _)| known != values);
            let (_, verdict) = last.get_or_insert_with(|| (values.clone(), filter.judge(values)));
            *verdict != Verdict::NoRows
        });
        counters.files_skipped.add((listed - files.len()) as u64);
        files
    }

    /// Scans those of `files` that may have rows. No more are opened until the stream is polled.
    pub(crate) fn scan(self: Arc<Self>, files: Vec<PendingFile>, goal: Goal) -> Result<FileScans> {
        let files = self.prune(files, PendingFile::partition);
        self.scan_pruned(files, goal)
    }

    pub(super) fn scan_pruned(
        self: Arc<Self>,
        files: Vec<PendingFile>,
        goal: Goal,
    ) -> Result<FileScans> {
        let window = Window::new(&self.opener.budget);
        let scanner = Arc::new(Scanner::new(self, goal)?);
        if let [PendingFile::Open(_)] = &files[..] {
            // Handing one open file to another thread would only take time.
            let scan = move |file| Arc::clone(&scanner).scan_file(file, window.next_turn());
            return Ok(stream::iter(files)
                .then(scan)
                .try_filter_map(future::ok)
                .boxed());
        }
        // Spawning moves a future several times, and this one is large.
        let scan = move |file| {
            spawn(
                Arc::clone(&scanner)
                    .scan_file(file, window.next_turn())
                    .boxed(),
            )
        };
        let scans = stream::iter(files).map(scan).buffered(OPEN_AHEAD);
        Ok(scans.try_filter_map(future::ok).boxed())
    }
}

impl Scanner {
    pub(super) fn new(table: Arc<Table>, goal: Goal) -> Result<Self> {
        let read = &table.header.schema;
        let chosen = (table.schema != *read).then(|| {
            Selection::of_names(
                read.fields(),
                table.chosen.fields(),
                Arc::clone(&table.schema),
            )
        });
        let chosen = chosen.transpose()?.map(Arc::new);
        let schema_of = |schema| TableSchema::new(schema, table.keys.clone(), &table.options);
        let used = chosen.as_ref().map(|chosen| {
            let ends = chosen.picks.iter().map(|pick| pick.index + 1);
            ends.max().unwrap_or(0)
        });
        let kept = used.filter(|used| *used < read.fields().len());
        Ok(Self {
            schema: schema_of(Arc::clone(read)),
            kept: kept.map(|kept| schema_of(Arc::new(first_columns(read, kept)))),
            chosen,
            goal,
            table,
        })
    }

    /// `None` for a file that has no rows that pass, and for an empty one that does not fit.
    pub(super) async fn scan_file(
        self: Arc<Self>,
        file: PendingFile,
        turn: Turn,
    ) -> Result<Option<FileScan>> {
        let opener = &self.table.opener;
        let file = match file {
            PendingFile::Open(file) => file,
            PendingFile::Closed(file) => OpenFile::new(file, opener, Some(&turn)).await?.0,
        };
        let name = file.decoder.name.clone();
        let scan = self.fit(file, turn).await;
        scan.map_err(|error| error.in_file(&name))
    }

    async fn fit(&self, mut file: OpenFile, turn: Turn) -> Result<Option<FileScan>> {
        let counters = &self.table.opener.request.counters;
        let adapter =
            (!self.table.is_single).then(|| self.schema.adapter(&file.schema, &file.partition));
        let mut adapter = match adapter.transpose() {
            Err(_) if file.is_empty => return Ok(None),
            adapter => adapter?,
        };
        let (mut predicate, mut all_pass) = (None, true);
        if let Some(whole) = &self.table.predicate {
            let columns = FileColumns {
                table: self.table.header.schema.fields(),
                file: &file,
                adapter: adapter.as_ref(),
            };
            let widened = columns.for_widened(whole);
            let (stored, is_exact) = columns.for_stored(whole);
            if matches!(widened, Some(Predicate::Constant(false)))
                && !self.table.options.lists_all_partitions
            {
                counters.files_skipped.add(1);
                return Ok(None);
            }
            all_pass = matches!(widened, Some(Predicate::Constant(true)));
            let all = file.stored.fields().len();
            let kept_columns = self.kept_columns(&file).filter(|_| is_exact).unwrap_or(all);
            let pushdown = Pushdown {
                predicate: stored,
                kept_columns,
            };
            let is_applied = file.decoder.push_down(pushdown)?;
            let is_settled = all_pass || (is_applied && is_exact);
            predicate = (!is_settled).then(|| {
                widened.map_or_else(
                    || FilePredicate::Complete(whole.clone()),
                    FilePredicate::Widened,
                )
            });
            if let (Some(kept), Some(adapter)) = (&self.kept, &mut adapter)
                && is_applied
                && kept_columns < all
            {
                *adapter =
                    kept.adapter(&first_columns(&file.schema, kept_columns), &file.partition)?;
            }
        }
        counters.files_read.add(1);
        let counted = match self.goal {
            Goal::Count if all_pass => self.count(&mut file, &turn).await?,
            Goal::Count if predicate.is_none() => {
                let groups = file.decoder.candidates();
                groups.and_then(|groups| {
                    groups
                        .iter()
                        .try_fold(0_u64, |sum, it| sum.checked_add(it.rows?))
                })
            }
            _ => None,
        };
        Ok(Some(FileScan {
            decoder: file.decoder,
            caster: file.caster,
            adapter,
            predicate,
            chosen: self.chosen.clone(),
            counted,
            turn,
        }))
    }

    /// How many of the file's first columns the caller gets, if the others serve only the filter.
    fn kept_columns(&self, file: &OpenFile) -> Option<usize> {
        let kept = self
            .kept
            .as_ref()
            .filter(|_| file.caster.is_none())?
            .fields();
        let names: std::collections::HashSet<_> = kept.iter().map(|field| field.name()).collect();
        let is_kept = |field: &&Arc<arrow_schema::Field>| names.contains(field.name());
        let found = file.schema.fields();
        let leading = found.iter().take_while(is_kept).count();
        (leading == found.iter().filter(is_kept).count()).then_some(leading)
    }

    /// All the rows of `file`, if their number can be had without decoding them.
    async fn count(&self, file: &mut OpenFile, turn: &Turn) -> Result<Option<u64>> {
        let options = &self.table.options;
        let is_whole = !(options.are_for_one_file()
            || options.salvage
            || options.follow
            || self.table.is_part);
        match file.closed.take() {
            // Inspecting text would parse every column.
            Some(closed) if file.rows.is_none() && is_whole && !file.decoder.format.is_text() => {
                Ok(Some(
                    self.table.opener.inspect(closed, Some(turn)).await?.rows,
                ))
            }
            _ => Ok(file.rows),
        }
    }
}

fn first_columns(schema: &Schema, count: usize) -> Schema {
    let fields = Fields::from(&schema.fields()[..count]);
    Schema::new_with_metadata(fields, schema.metadata().clone())
}
