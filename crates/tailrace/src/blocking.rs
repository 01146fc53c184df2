//! The same reader and writer for code that is not async.
//!
//! Only the calls block: fetching, decoding and encoding still run ahead on other threads. A
//! small file is read by the call that opens it, and written by the one that finishes it.
//!
//! ```no_run
//! use tailrace::blocking::{Reader, Writer};
//! use tailrace::{ReadOptions, WriteOptions};
//!
//! let reader = Reader::open("events.avro", ReadOptions::new())?;
//! let mut writer = Writer::create("events.parquet", reader.schema(), WriteOptions::new())?;
//! for batch in reader {
//!     writer.write(batch?)?;
//! }
//! writer.finish()?;
//! # Ok::<_, tailrace::Error>(())
//! ```

use std::ops::Deref;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchReader, RecordBatchWriter};
use arrow_schema::{ArrowError, SchemaRef};
use futures::StreamExt;

use crate::commit::clean::Leftover;
use crate::commit::prepared::PreparedFile;
use crate::dataset::source::Source;
use crate::dataset::split::Split;
use crate::dataset::table::Scan;
#[cfg(feature = "jsonl")]
use crate::diff::{Diff, DiffOptions};
use crate::error::Result;
use crate::filter::Filter;
use crate::format::FileInfo;
use crate::info::{FileSummary, Summary};
use crate::io::destination::Destination;
use crate::options::{ReadOptions, WriteOptions};
use crate::runtime::block_on;
use crate::{read, write};

/// Describes one file from its metadata. See [`crate::inspect`].
pub fn inspect(source: impl Into<Source>, options: ReadOptions) -> Result<FileInfo> {
    block_on(read::inspect(source, options))
}

/// Gives the files that a reader would read. See [`crate::list`].
pub fn list(source: impl Into<Source>, options: ReadOptions) -> Result<Vec<Source>> {
    block_on(crate::dataset::list::list(source, options))
}

/// Plans an input into splits of about `bytes` each. See [`crate::splits`].
pub fn splits(source: impl Into<Source>, options: ReadOptions, bytes: u64) -> Result<Vec<Split>> {
    block_on(crate::dataset::plan::splits(source, options, bytes))
}

/// Publishes a prepared file. See [`PreparedFile::commit`].
pub fn commit(file: &PreparedFile, options: &WriteOptions) -> Result<FileSummary> {
    block_on(file.commit(options))
}

/// Publishes the prepared files of many writers in their directory. See [`PreparedFile::commit_all`].
pub fn commit_all(
    directory: impl Into<Destination>,
    files: impl IntoIterator<Item = PreparedFile>,
    options: &WriteOptions,
) -> Result<Summary> {
    block_on(PreparedFile::commit_all(directory, files, options))
}

/// Removes a prepared file. See [`PreparedFile::abort`].
pub fn abort(file: &PreparedFile, options: &WriteOptions) -> Result<()> {
    block_on(file.abort(options))
}

/// Removes what killed writers left under a directory. See [`crate::clean`].
pub fn clean(
    directory: impl Into<Destination>,
    older_than: Duration,
    options: &WriteOptions,
) -> Result<Vec<Leftover>> {
    block_on(crate::commit::clean::clean(directory, older_than, options))
}

/// What [`clean`] would deal with. See [`crate::leftovers`].
pub fn leftovers(
    directory: impl Into<Destination>,
    older_than: Duration,
    options: &WriteOptions,
) -> Result<Vec<Leftover>> {
    block_on(crate::commit::clean::leftovers(
        directory, older_than, options,
    ))
}

/// See [`diff`](crate::diff()).
#[cfg(feature = "jsonl")]
pub fn diff(left: &read::Dataset, right: &read::Dataset, options: DiffOptions) -> Result<Diff> {
    block_on(crate::diff::diff(left, right, options))
}

/// A [`Dataset`](crate::Dataset) whose calls block. Its other methods come through `Deref`.
#[derive(Clone, Debug)]
pub struct Dataset(read::Dataset);

impl Dataset {
    /// See [`Dataset::open`](crate::Dataset::open).
    pub fn open(source: impl Into<Source>, options: ReadOptions) -> Result<Self> {
        block_on(read::Dataset::open(source, options)).map(Self)
    }

    /// See [`Dataset::scan`](crate::Dataset::scan).
    pub fn scan(&self, scan: Scan) -> Result<Reader> {
        block_on(self.0.scan(scan)).map(Reader)
    }

    /// See [`Dataset::count`](crate::Dataset::count).
    pub fn count(&self, filter: Option<Filter>) -> Result<u64> {
        block_on(self.0.count(filter))
    }

    /// See [`Dataset::splits`](crate::Dataset::splits).
    pub fn splits(&self, scan: Scan, bytes: u64) -> Result<Vec<Split>> {
        block_on(self.0.splits(scan, bytes))
    }

    /// See [`Dataset::scan_split`](crate::Dataset::scan_split).
    pub fn scan_split(&self, split: &Split) -> Result<Reader> {
        block_on(self.0.scan_split(split)).map(Reader)
    }
}

impl From<read::Dataset> for Dataset {
    fn from(dataset: read::Dataset) -> Self {
        Self(dataset)
    }
}

impl Deref for Dataset {
    type Target = read::Dataset;

    fn deref(&self) -> &read::Dataset {
        &self.0
    }
}

/// A [`crate::Reader`] as an iterator and a [`RecordBatchReader`]. It dereferences to that reader
/// for the schema and the other facts. After an error it gives that error for ever, so stop at the
/// first: `flatten`, `count` and `last` would never return.
#[derive(Debug)]
pub struct Reader(read::Reader);

impl Reader {
    /// Opens `source` and reads its schema. See [`crate::Reader::open`].
    pub fn open(source: impl Into<Source>, options: ReadOptions) -> Result<Self> {
        read::Reader::open_blocking(source.into(), options).map(Self)
    }
}

impl From<read::Reader> for Reader {
    fn from(reader: read::Reader) -> Self {
        Self(reader)
    }
}

impl Deref for Reader {
    type Target = read::Reader;

    fn deref(&self) -> &read::Reader {
        &self.0
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(self.0.next())
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }
}

/// A [`crate::Writer`] with calls that block, and a [`RecordBatchWriter`]. It dereferences to that
/// writer for the schema and the summary. Dropping it unfinished aborts, and waits for that.
#[derive(Debug)]
pub struct Writer(write::Writer);

impl Writer {
    /// Starts writing batches of `schema` to `destination`. See [`crate::Writer::create`].
    pub fn create(
        destination: impl Into<Destination>,
        schema: SchemaRef,
        options: WriteOptions,
    ) -> Result<Self> {
        write::Writer::create(destination, schema, options).map(Self)
    }

    /// Waits for room in the budget, then accepts `batch`. See [`crate::Writer::write`].
    pub fn write(&mut self, batch: RecordBatch) -> Result<()> {
        block_on(self.0.write(batch))
    }

    /// Ends the current row group or block. See [`crate::Writer::end_group`].
    pub fn end_group(&mut self) -> Result<()> {
        block_on(self.0.end_group())
    }

    /// Sends on what is ready. See [`crate::Writer::flush`].
    pub fn flush(&mut self) -> Result<()> {
        block_on(self.0.flush())
    }

    /// Writes the rest and publishes the output. See [`crate::Writer::finish`].
    pub fn finish(&mut self) -> Result<Summary> {
        self.0.write_small_output()?;
        block_on(self.0.finish())
    }

    /// Ends the current file of a directory. See [`crate::Writer::roll`].
    pub fn roll(&mut self) -> Result<()> {
        block_on(self.0.roll())
    }

    /// Writes the rest, but leaves the files for you to commit. See [`crate::Writer::prepare`].
    pub fn prepare(&mut self) -> Result<Vec<PreparedFile>> {
        block_on(self.0.prepare())
    }

    /// Gives up, and removes what was staged. See [`crate::Writer::abort`].
    pub fn abort(&mut self) -> Result<()> {
        block_on(self.0.abort())
    }
}

impl From<write::Writer> for Writer {
    fn from(writer: write::Writer) -> Self {
        Self(writer)
    }
}

impl Deref for Writer {
    type Target = write::Writer;

    fn deref(&self) -> &write::Writer {
        &self.0
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Only a caller of `abort` can hear of what stays behind.
        let _ = self.abort();
    }
}

impl RecordBatchWriter for Writer {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        Ok(Self::write(self, batch.clone())?)
    }

    fn close(mut self) -> Result<(), ArrowError> {
        self.finish()?;
        Ok(())
    }
}
