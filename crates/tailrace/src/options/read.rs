//! Options for reading.

use std::ops::Range;

use arrow_schema::{DataType, Field, SchemaRef};

use super::common::impl_common_options;
use super::store::StoreOptions;
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::filter::{Filter, SortBy};
use crate::format::{Format, codecs};
use crate::runtime::budget::Budget;
use crate::schema::calendar::Zone;
use crate::schema::casts::Casts;
use crate::schema::exclusions::Exclusions;
use crate::schema::projection::Columns;
use crate::schema::renames::Renames;
use crate::settings::by_format::FormatOptions;
use crate::settings::limits::{Limit, Limits};
use std::sync::Arc;

/// How to read. Every option has a default that suits most jobs.
///
/// ```
/// let options = tailrace::ReadOptions::new()
///     .columns(["at", "user.id"])
///     .limit(1000)
///     .set("max.depth", "128")?;
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ReadOptions {
    pub(crate) format: Option<Format>,
    pub(crate) columns: Columns,
    pub(crate) excluded: Arc<Exclusions>,
    pub(crate) renames: Renames,
    /// Whether those two may name columns that the input lacks.
    pub(crate) may_lack_names: bool,
    pub(crate) casts: Casts,
    pub(crate) filter: Option<Filter>,
    pub(crate) lists_all_partitions: bool,
    pub(crate) sort_by: Option<SortBy>,
    pub(crate) limit: Option<u64>,
    pub(crate) views: bool,
    pub(crate) groups: Option<Vec<usize>>,
    pub(crate) byte_range: Option<Range<u64>>,
    pub(crate) unify: bool,
    pub(crate) unshred_variants: bool,
    writer_zone: Option<Zone>,
    pub(crate) schema: Option<SchemaRef>,
    pub(crate) ignore_partitions: bool,
    pub(crate) follow: bool,
    pub(crate) salvage: bool,
    pub(crate) limits: Limits,
    pub(crate) budget: Option<Budget>,
    pub(crate) threads: Option<usize>,
    pub(crate) store: StoreOptions,
    pub(crate) raw_files: bool,
    pub(crate) spill_place: Option<super::SpillPlace>,
    pub(crate) by_format: FormatOptions,
    pub(crate) batch_rows: Option<usize>,
    pub(crate) batch_bytes: Option<usize>,
}

impl_common_options!(ReadOptions, super::table::reading);

impl ReadOptions {
    /// The defaults: every row and column, with the format recognised by the input's bytes, or by
    /// the extension of a text file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Requires this format instead of recognising one.
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// Reads only these columns, in this order. A dotted path such as `user.id` picks a field of a
    /// struct, or of a list of structs; a column whose own name has the dot wins.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.columns = Columns::Named(names.into_iter().map(Into::into).collect());
        self
    }

    /// Like [`columns`](Self::columns), by the field ids that Iceberg and Delta use.
    pub fn field_ids(mut self, ids: impl IntoIterator<Item = i32>) -> Self {
        self.columns = Columns::Ids(ids.into_iter().collect());
        self
    }

    /// Leaves these columns or fields out, and any that were excluded before. They are named as in
    /// [`columns`](Self::columns), and are not read. A name that no file has is an error.
    pub fn exclude(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names = self
            .excluded
            .names()
            .chain(names.into_iter().map(Into::into));
        self.excluded = Arc::new(Exclusions::new(names));
        self
    }

    /// Gives a column a new name, or a field that a dotted path names. Casts, the filter and the
    /// choice of columns use the old names.
    ///
    /// ```
    /// let options = tailrace::ReadOptions::new().exclude(["user.email"]).rename("user.id", "key");
    /// ```
    pub fn rename(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.renames.insert(old.into(), new.into());
        self
    }

    /// Gives a column another type, or a field that a dotted path names as in
    /// [`columns`](Self::columns). A value that would change is an error that names its row. Each file
    /// is cast before the files are compared, so this settles types that they disagree on.
    ///
    /// ```
    /// use tailrace::arrow_schema::DataType;
    ///
    /// let options = tailrace::ReadOptions::new()
    ///     .cast("price", DataType::Decimal128(10, 2))
    ///     .cast("user.id", DataType::Utf8);
    /// ```
    pub fn cast(self, column: impl Into<String>, to: DataType) -> Self {
        self.cast_as(column.into(), Field::new("", to, true))
    }

    /// The same with the type of a field, which may be an extension type.
    pub(super) fn cast_as(mut self, column: String, to: Field) -> Self {
        self.casts.insert(column, to);
        self
    }

    /// Reads only the rows that pass, and any filter set before. It sees the columns as they are
    /// [cast](Self::cast), and also those that are not [chosen](Self::columns).
    ///
    /// ```
    /// let options = tailrace::ReadOptions::new().filter("user.id = 7 and at >= '2026-01-01'".parse()?);
    /// # Ok::<_, tailrace::Error>(())
    /// ```
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = Some(match self.filter {
            Some(earlier) if earlier != filter => earlier.and(filter),
            _ => filter,
        });
        self
    }

    /// Whether a filter rules out `key=value` directories by their names, as it does unless set.
    /// The rows are the same either way.
    pub fn prune_partitions(mut self, prune: bool) -> Self {
        self.lists_all_partitions = !prune;
        self
    }

    /// Sorts the rows by keys written as after SQL's `order by`, with the columns' new
    /// [names](Self::rename). The sort is stable, puts nulls last unless told otherwise, and spills
    /// what the budget cannot hold. With a [`limit`](Self::limit) it gives the top rows.
    ///
    /// ```
    /// let options = tailrace::ReadOptions::new().sort_by("user.id, at desc nulls first")?.limit(10);
    /// # Ok::<_, tailrace::Error>(())
    /// ```
    pub fn sort_by(mut self, keys: &str) -> Result<Self> {
        self.sort_by = Some(keys.parse()?);
        Ok(self)
    }

    /// Stops after this many rows, counting those that pass the [filter](Self::filter).
    pub fn limit(mut self, rows: u64) -> Self {
        self.limit = Some(rows);
        self
    }

    /// Gives strings and binaries as `Utf8View` and `BinaryView`, which is often faster.
    pub fn views(mut self, views: bool) -> Self {
        self.views = views;
        self
    }

    /// Reads only these row groups of a Parquet file or record batches of an IPC file, in this
    /// order. The numbers are positions in [`FileInfo::groups`](crate::FileInfo::groups).
    pub fn groups(mut self, groups: impl IntoIterator<Item = usize>) -> Self {
        self.groups = Some(groups.into_iter().collect());
        self
    }

    /// Reads only the row groups, batches or blocks that start in this range of bytes. Ranges that
    /// cover a file give each row once.
    pub fn byte_range(mut self, range: Range<u64>) -> Self {
        self.byte_range = Some(range);
        self
    }

    /// Lets the files of an input differ: columns match by name, missing ones are null, and types
    /// widen where nothing is lost. Every file's schema is read before the first batch.
    pub fn unify(mut self, unify: bool) -> Self {
        self.unify = unify;
        self
    }

    /// Gives every batch this schema, by the rules of [`unify`](Self::unify). Columns that it lacks
    /// are not read. A type that would have to narrow is an error, and so is a name that no file has.
    pub fn schema(mut self, schema: SchemaRef) -> Self {
        self.schema = Some(schema);
        self
    }

    /// Gives each Variant as just its `metadata` and `value`, however it was shredded.
    pub fn unshred_variants(mut self, unshred: bool) -> Self {
        self.unshred_variants = unshred;
        self
    }

    /// The time zone of a Spark that wrote timestamps in the Julian calendar and did not record it, as
    /// none before 3.2 did. Without it, such a timestamp before 1900 is an error.
    pub fn writer_time_zone(mut self, zone: &str) -> Result<Self> {
        self.writer_zone = Some(zone.parse()?);
        Ok(self)
    }

    /// Whether Hive partitioning gives columns, as it does unless set: one for each `key=value`
    /// directory inside an input directory, and for each above the inputs in which they differ.
    pub fn partitions(mut self, partitions: bool) -> Self {
        self.ignore_partitions = !partitions;
        self
    }

    /// Waits for more when an IPC stream, Avro or text file that is still being written has nothing yet.
    /// An IPC stream then ends at its end marker. The others have none, so they never end. It is an
    /// error if tailrace's writer of the file fails, or if the file is replaced or deleted.
    pub fn follow(mut self, follow: bool) -> Self {
        self.follow = follow;
        self
    }

    /// Gives what is whole in a damaged IPC, Avro or text input instead of failing.
    /// [`Reader::losses`](crate::Reader::losses) says what was left out.
    pub fn salvage(mut self, salvage: bool) -> Self {
        self.salvage = salvage;
        self
    }

    /// The maximum rows in a batch decoded from Parquet, Avro or text: 65,536 unless set.
    /// IPC batches come as they were written.
    pub fn batch_rows(mut self, rows: usize) -> Self {
        self.batch_rows = Some(rows);
        self
    }

    /// Bytes near which a batch decoded from Parquet, Avro or text ends: an eighth of the budget, and
    /// from 1 to 32 MiB, unless set.
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.batch_bytes = Some(bytes);
        self
    }

    /// Raises or lowers one of the limits on input.
    pub fn max(mut self, limit: Limit, value: u64) -> Self {
        self.limits.set(limit, value);
        self
    }

    /// Whether an option makes sense only for a single file, as `groups`, `byte_range` and a given
    /// footer do.
    pub(crate) fn are_for_one_file(&self) -> bool {
        self.groups.is_some()
            || self.byte_range.is_some()
            || codecs().any(|codec| (codec.is_for_one_file)(&self.by_format))
    }

    /// The columns that the caller gets.
    pub(crate) fn chosen(&self) -> Columns {
        match self.excluded.is_empty() {
            true => self.columns.clone(),
            false => Columns::Except(Box::new(self.columns.clone()), Arc::clone(&self.excluded)),
        }
    }

    /// Fails if there is an option that only a [`Reader`](crate::Reader) can apply to batches.
    pub(crate) fn check_are_for_decoder(&self) -> Result<()> {
        let step = match self {
            Self {
                filter: Some(_), ..
            } => "filter rows",
            Self { excluded, .. } if !excluded.is_empty() => "exclude columns",
            Self { renames, .. } if !renames.is_empty() => "rename columns",
            Self {
                sort_by: Some(_), ..
            } => "sort rows",
            _ => return Ok(()),
        };
        Err(error!(Usage, "only a `Reader` can {step}"))
    }

    /// What these options ask of a decoder.
    pub(crate) fn scan_request(&self) -> ScanRequest {
        let default_batch_bytes = (self.budget_bytes() / 8).clamp(1 << 20, 32 << 20);
        ScanRequest {
            columns: self.chosen(),
            casts: self.casts.clone(),
            types: None,
            given_names: None,
            name: String::new(),
            has_others: false,
            is_planned: false,
            threads: 1,
            // A decoder counts rows before they are filtered.
            limit: self.limit.filter(|_| self.filter.is_none()),
            views: self.views,
            groups: self.groups.clone(),
            byte_range: self.byte_range.clone(),
            version: None,
            footer: None,
            fetched_tail_bytes: 0,
            counters: Default::default(),
            follow: self.follow,
            salvage: self.salvage,
            writer_zone: self.writer_zone,
            max_batch_rows: self.batch_rows.unwrap_or(65_536).max(1),
            max_batch_bytes: self.batch_bytes.unwrap_or(default_batch_bytes).max(1),
            budget_bytes: self.budget_bytes(),
            limits: self.limits,
            by_format: self.by_format.clone(),
        }
    }

    pub(crate) fn budget_bytes(&self) -> usize {
        self.budget
            .as_ref()
            .map_or(Budget::DEFAULT_BYTES, Budget::limit)
    }
}
