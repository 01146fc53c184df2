//! Options for writing.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::common::impl_common_options;
use super::store::StoreOptions;
use crate::codec::encoder::Encoder;
use crate::codec::request::EncodeRequest;
use crate::codec::spool::Spills;
use crate::compress::Compression;
use crate::error::{Error, Result, error};
use crate::filter::SortBy;
use crate::format::Format;
use crate::info::FileSummary;
use crate::runtime::budget::Budget;
use crate::schema::conform::Conformer;
use crate::schema::table_metadata::for_any_rows;
use crate::settings::by_format::{Effect, FormatOptions};
use crate::settings::parse_choice;
use crate::sort::OrderProbe;

/// What to do when the destination already exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IfExists {
    /// Replace it once the new output is whole. The default for a file. In a directory it deletes
    /// the data files of all partitions and those that have the [prefix](WriteOptions::file_prefix),
    /// and refuses if there are others. Files that are appended meanwhile stay, and of two replacements at once one fails.
    Replace,
    /// Fail. The default for a directory that is not empty.
    Error,
    /// Add files to a directory, after those that it has.
    Append,
    /// Replace the [partitions](WriteOptions::partition_by) that get rows, and leave the others.
    ReplacePartitions,
}

impl IfExists {
    pub(crate) fn needs_partitions() -> Error {
        error!(Usage, "`replace-partitions` needs `partition-by`")
    }
}

impl FromStr for IfExists {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let choices = [
            ("replace", Self::Replace),
            ("error", Self::Error),
            ("append", Self::Append),
            ("replace-partitions", Self::ReplacePartitions),
        ];
        parse_choice("a way to treat existing output", text, &choices)
    }
}

/// How to write. Every option has a default that suits most jobs. An option that cannot apply, such as
/// one of another format, is an error.
///
/// ```
/// let options = tailrace::WriteOptions::new()
///     .format(tailrace::Format::Parquet)
///     .compression("zstd:3".parse::<tailrace::Compression>()?);
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriteOptions {
    pub(crate) format: Option<Format>,
    /// The one of the format's extensions by which it was chosen, such as `tsv`.
    pub(super) extension: Option<&'static str>,
    /// Whether the format is Parquet only because nothing has named one.
    pub(crate) is_format_assumed: bool,
    pub(crate) compression: Option<Compression>,
    pub(crate) if_exists: Option<IfExists>,
    pub(crate) live: bool,
    pub(crate) max_file_size: Option<u64>,
    pub(crate) max_file_rows: Option<u64>,
    pub(crate) partition_by: Vec<String>,
    pub(crate) max_partitions: Option<u64>,
    pub(crate) sort_by: Option<SortBy>,
    /// For a plain copy, what says whether its rows are in order already.
    pub(crate) order_probe: Option<OrderProbe>,
    pub(crate) budget: Option<Budget>,
    pub(crate) threads: Option<usize>,
    pub(crate) file_prefix: Option<String>,
    pub(crate) defer_commit: bool,
    pub(crate) store: StoreOptions,
    pub(crate) raw_files: bool,
    pub(crate) spill_place: Option<super::SpillPlace>,
    pub(crate) part_size: Option<u64>,
    pub(crate) parts_at_once: Option<usize>,
    pub(crate) by_format: FormatOptions,
    pub(crate) inputs: super::Inputs,
    /// Whether the rows of its input come as they are, and nobody asks it to roll.
    pub(crate) is_plain_copy: bool,
    /// Whether a dictionary's unused values are known not to be those of rows that were left out.
    pub(crate) keeps_dictionaries: bool,
    on_file: Option<Listener>,
}

#[derive(Clone)]
struct Listener(Arc<dyn Fn(&FileSummary) + Send + Sync>);

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

impl_common_options!(WriteOptions, super::table::writing);

impl WriteOptions {
    /// The defaults: one file, in the format that its extension gives.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes this format, whatever the destination's name.
    pub fn format(mut self, format: Format) -> Self {
        (self.format, self.extension) = (Some(format), None);
        self
    }

    /// Compresses with this [`Codec`](crate::Codec), or codec and level. The default is Snappy for
    /// Parquet and Avro, and none for IPC. For CSV and JSON Lines the name decides, as in `a.csv.gz`.
    pub fn compression(mut self, compression: impl Into<Compression>) -> Self {
        self.compression = Some(compression.into());
        self
    }

    /// What to do when the destination already exists.
    pub fn if_exists(mut self, if_exists: IfExists) -> Self {
        self.if_exists = Some(if_exists);
        self
    }

    /// Writes an IPC stream, Avro or text file in place, so that others can follow it, and has each
    /// flush send all that was accepted. This gives up "whole or nothing": after a failure the
    /// output stays, and ends in a way that readers report as cut off.
    pub fn live(mut self, live: bool) -> Self {
        self.live = live;
        self
    }

    /// Writes a directory of files, each up to about this many encoded bytes.
    pub fn max_file_size(mut self, bytes: u64) -> Self {
        self.max_file_size = Some(bytes);
        self
    }

    /// Writes a directory of files, each with up to this many rows.
    pub fn max_file_rows(mut self, rows: u64) -> Self {
        self.max_file_rows = Some(rows);
        self
    }

    /// Writes a directory with Hive partitioning: a `key=value` subdirectory for each value of these
    /// columns, the first outermost. The files do not have the columns themselves.
    pub fn partition_by(mut self, keys: impl IntoIterator<Item: Into<String>>) -> Self {
        self.partition_by = keys.into_iter().map(Into::into).collect();
        self
    }

    /// Fails as soon as [`partition_by`](Self::partition_by) gives more partitions than this:
    /// 100,000 unless set.
    pub fn max_partitions(mut self, partitions: u64) -> Self {
        self.max_partitions = Some(partitions);
        self
    }

    /// Sorts the rows as [`ReadOptions::sort_by`](super::ReadOptions::sort_by) does, within each
    /// [partition](Self::partition_by). Parquet records the order. No row is written before the writer
    /// finishes or [rolls](crate::Writer::roll), and the rows between two rolls are sorted on their own.
    pub fn sort_by(mut self, keys: &str) -> Result<Self> {
        self.sort_by = Some(keys.parse()?);
        Ok(self)
    }

    /// Fails if there is a sort, for what is not a [`Writer`](crate::Writer).
    pub(crate) fn check_no_sort(&self) -> Result<()> {
        match self.sort_by {
            Some(_) => Err(error!(Usage, "only a `Writer` can sort rows")),
            None => Ok(()),
        }
    }

    /// How the names of a directory's files start: `part-` unless set.
    pub fn file_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.file_prefix = Some(prefix.into());
        self
    }

    /// Calls `listener` with each file once it is committed, in order, on one of tailrace's threads.
    /// It may block, which holds up later commits.
    pub fn on_file(mut self, listener: impl Fn(&FileSummary) + Send + Sync + 'static) -> Self {
        self.on_file = Some(Listener(Arc::new(listener)));
        self
    }

    /// Commits no file before the writer ends. [`finish`](crate::Writer::finish) then commits them
    /// all, and [`prepare`](crate::Writer::prepare) leaves that to you. The sink's `close` cannot
    /// choose between them and fails, so feed the writer with `send_all` and not with `forward`.
    pub fn defer_commit(mut self, defer: bool) -> Self {
        self.defer_commit = defer;
        self
    }

    /// The size of each part of an upload, from 5 MiB to 5 GiB. Unless set it is 8 MiB, or what
    /// [`max_file_size`](Self::max_file_size) needs. Most stores take up to 10,000 parts.
    pub fn part_size(mut self, bytes: u64) -> Self {
        self.part_size = Some(bytes);
        self
    }

    /// The maximum parts of an upload that are sent at once: 32 unless set. The budget is the other bound.
    pub fn parts_at_once(mut self, parts: usize) -> Self {
        self.parts_at_once = Some(parts);
        self
    }

    /// Whether a directory may have other files than this writer's.
    pub(crate) fn shares_directory(&self) -> bool {
        self.if_exists.is_some_and(|it| it != IfExists::Error)
    }

    /// Whether the names of a directory's objects need an id. An upload cannot move on to a name that
    /// is free, and undoing a commit must not delete another writer's object.
    pub(crate) fn needs_unique_keys(&self) -> bool {
        self.shares_directory() || !self.partition_by.is_empty()
    }

    pub(crate) fn replaces_files(&self) -> bool {
        use IfExists::{Replace, ReplacePartitions};
        matches!(self.if_exists, Some(Replace | ReplacePartitions))
    }

    pub(crate) fn has_listener(&self) -> bool {
        self.on_file.is_some()
    }

    /// Tells the listener of a committed file. A panic in the listener becomes the error.
    pub(crate) fn announce(&self, file: &FileSummary) -> Result<()> {
        let call = || self.on_file.iter().for_each(|listener| (listener.0)(file));
        catch_unwind(AssertUnwindSafe(call)).map_err(|panic| Error::from_panic(&*panic))
    }

    /// What these options ask of an encoder.
    pub(crate) fn encode_request(&self, spills: Option<Arc<dyn Spills>>) -> EncodeRequest {
        // Files roll between groups, so groups of a sixth of the limit leave each file over 80% full.
        let max_group_bytes = self.max_file_size.map(|limit| (limit / 6).max(1) as usize);
        let usual = self.format.map_or("", Format::extension);
        EncodeRequest {
            extension: self.extension.unwrap_or(usual),
            compression: self.compression,
            input_storage: self.inputs.storage.clone(),
            max_group_bytes: max_group_bytes.unwrap_or(usize::MAX),
            budget_bytes: self
                .budget
                .as_ref()
                .map_or(Budget::DEFAULT_BYTES, Budget::limit),
            is_sorted: self.sort_by.is_some(),
            spills,
            // Each rolled file has only some of the rows.
            keeps_dictionaries: self.keeps_dictionaries && !self.rolls(),
            is_partitioned: !self.partition_by.is_empty(),
            by_format: self.by_format.clone(),
        }
    }

    /// Whether a file ends by itself once it is full.
    pub(crate) fn rolls(&self) -> bool {
        self.max_file_rows.or(self.max_file_size).is_some()
    }

    /// The encoder of the format, and what converts batches for it.
    pub(crate) fn encoder(
        &self,
        schema: &SchemaRef,
        spills: Option<Arc<dyn Spills>>,
    ) -> Result<(Box<dyn Encoder>, Conformer)> {
        let Some(format) = self.format else {
            return Err(error!(
                Usage,
                "cannot tell which format to write; end the name in {}, or in / for a directory, \
                 or give the format (--to on the command line)",
                Format::all_extensions()
            ));
        };
        let codec = format.codec()?;
        if self.live && !codec.sequential {
            return Err(error!(
                Usage,
                "{format} is unreadable until it is finished, so it cannot be live"
            ));
        }
        self.by_format
            .check_all_are_for(format.entry().title, Effect::Tuning)?;
        let request = self.encode_request(spills);
        let conformer = Conformer::new(schema, |mut schema| {
            if !self.is_plain_copy {
                for_any_rows(&mut schema.metadata);
            }
            (codec.stored_schema)(schema, &request)
        })?;
        Ok(((codec.encoder)(&conformer.stored, &request)?, conformer))
    }
}
