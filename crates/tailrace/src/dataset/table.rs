//! Files with one schema, and what each scan of them asks for.

use std::sync::Arc;

use arrow_schema::{DataType, Field, SchemaRef};

use super::decoder::FileOpener;
use super::filter_columns::with_filter_columns;
use super::open::{chosen_of_filtered, columns_of_each_file};
use crate::array::types::{any_field, map_field, map_schema};
use crate::codec::decoder::Header;
use crate::error::Result;
use crate::filter::Filter;
use crate::filter::predicate::Predicate;
use crate::format::Format;
use crate::metrics::Counters;
use crate::options::{Inputs, ReadOptions};
use crate::schema::column_path::{dotted_name, paths};
use crate::schema::projection::{Columns, Selection};

/// What [opening](super::open::open) has settled.
#[derive(Clone)]
pub(crate) struct Table {
    /// What the caller gets.
    pub(crate) schema: SchemaRef,
    /// The same before its columns are renamed.
    pub(super) chosen: SchemaRef,
    /// The schema of the columns that are read, which are those and the filter's. Also the rows
    /// before the filter, and the first file's key-value metadata.
    pub(crate) header: Header,
    /// The filter, bound to the header's schema.
    pub(crate) predicate: Option<Predicate>,
    /// The first file's format.
    pub(crate) format: Format,
    /// The bytes of all files, if each one's size is known.
    pub(crate) size: Option<u64>,
    pub(crate) inputs: Inputs,
    /// Whether it is made of splits that cover only parts of files.
    pub(crate) is_part: bool,
    /// Whether it is one file, whose batches have the header's schema as they are.
    pub(super) is_single: bool,
    /// Whether it is one file, which opening has read whole since it is small.
    pub(crate) is_small: bool,
    /// The names of the partition keys.
    pub(crate) keys: Vec<String>,
    pub(super) directories_skipped: u64,
    pub(crate) opener: Arc<FileOpener>,
    pub(crate) options: ReadOptions,
}

/// What one scan of a [`Dataset`](crate::Dataset) reads.
///
/// ```
/// let scan = tailrace::Scan::new().columns(["at", "url"]).filter("user = 7".parse()?).limit(100);
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scan {
    pub(super) columns: Option<Vec<String>>,
    filter: Option<Filter>,
    limit: Option<u64>,
    batch_rows: Option<usize>,
    /// Whether strings and binaries may come as views, though the dataset has none.
    pub(crate) prefers_views: bool,
    /// Where it counts what it reads, if not on its own.
    pub(crate) counters: Option<Arc<Counters>>,
}

impl Scan {
    /// Every row and column of the dataset.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these of its columns, as [`ReadOptions::columns`] names them. With none at all, batches
    /// have only a number of rows.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Only the rows that pass, and any filter set before. It may name any column of the dataset.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = Some(match self.filter {
            Some(earlier) => earlier.and(filter),
            None => filter,
        });
        self
    }

    /// Stops after this many rows that pass.
    pub fn limit(mut self, rows: u64) -> Self {
        self.limit = Some(rows);
        self
    }

    /// As [`ReadOptions::batch_rows`].
    pub fn batch_rows(mut self, rows: usize) -> Self {
        self.batch_rows = Some(rows);
        self
    }
}

impl Table {
    /// The rows that it has, if the metadata says.
    pub(crate) fn rows(&self) -> Option<u64> {
        self.header.rows.filter(|_| self.predicate.is_none())
    }

    /// The names to exclude or rename that it lacks.
    pub(crate) fn unmet_names(&self) -> impl Iterator<Item = &String> {
        self.options
            .excluded
            .unmet()
            .chain(self.options.renames.unmet(self.chosen.fields()))
    }

    /// The part of it that `scan` asks for. Unless its files `can_reopen`, they are open already, and
    /// give all of its columns.
    pub(super) fn narrow(&self, scan: Scan, can_reopen: bool) -> Result<Self> {
        let has_extension = |field: &Field| field.extension_type_name().is_some();
        if scan.prefers_views
            && can_reopen
            && !self.options.views
            && !any_field(self.header.schema.fields(), &has_extension)
        {
            return self.with_views().narrow(scan, can_reopen);
        }
        let (mut table, mut options) = (self.clone(), self.options.clone());
        let scan = self.with_old_names(scan)?;
        let columns = scan.columns.clone().map_or(Columns::All, Columns::Named);
        table.chosen = match scan.filter {
            Some(_) => chosen_of_filtered(&self.chosen, &columns)?,
            None => Selection::new(&self.chosen, &columns)?.schema,
        };
        table.schema = options.renames.apply(&table.chosen)?;
        options = scan.filter.into_iter().fold(options, ReadOptions::filter);
        options = scan.limit.into_iter().fold(options, ReadOptions::limit);
        options = scan
            .batch_rows
            .into_iter()
            .fold(options, ReadOptions::batch_rows);
        if can_reopen {
            let mut opener = FileOpener::clone(&self.opener);
            if let Some(names) = scan.columns.and_then(|names| self.names_to_read(&names)) {
                options.columns = Columns::Named(names);
            }
            let columns = with_filter_columns(&options, &self.keys);
            table.header.schema = Selection::new(&self.header.schema, &columns)?.schema;
            let asked = options.scan_request();
            let request = &mut opener.request;
            request.columns = match self.is_single {
                true => columns,
                false => columns_of_each_file(&options, &self.keys),
            };
            (request.limit, request.max_batch_rows) = (asked.limit, asked.max_batch_rows);
            request.counters = scan.counters.unwrap_or(asked.counters);
            table.opener = Arc::new(opener);
        }
        let bind = |filter| Predicate::bind(filter, table.header.schema.fields());
        table.predicate = options.filter.as_ref().map(bind).transpose()?;
        table.options = options;
        Ok(table)
    }

    /// The same table with views. A column that a decoder gives in another layout is converted.
    fn with_views(&self) -> Self {
        let as_view = |field: Field| match field.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 => field.with_data_type(DataType::Utf8View),
            DataType::Binary | DataType::LargeBinary => field.with_data_type(DataType::BinaryView),
            _ => field,
        };
        let mut table = self.clone();
        table.schema = Arc::new(map_schema(&self.schema, &as_view));
        table.chosen = Arc::new(map_schema(&self.chosen, &as_view));
        table.header.schema = Arc::new(map_schema(&self.header.schema, &as_view));
        table.is_single = false;
        table.options.views = true;
        let request = &mut Arc::make_mut(&mut table.opener).request;
        request.views = true;
        if let Some(types) = &mut request.types {
            *types = types.iter().map(|it| map_field(it, &as_view)).collect();
        }
        table
    }

    /// Fails if `scan` names a column that the caller does not get, such as one that only the table's
    /// own filter has.
    fn with_old_names(&self, mut scan: Scan) -> Result<Scan> {
        let (new, old) = (self.schema.fields(), self.chosen.fields());
        let mut named = scan.filter.iter().flat_map(|filter| filter.paths(new));
        named.try_for_each(|path| path.map(drop))?;
        drop(named);
        if self.options.renames.is_empty() {
            return Ok(scan);
        }
        scan.filter = scan.filter.map(|filter| filter.with_names_of(new, old));
        if let Some(names) = scan.columns.take() {
            let found = paths(new, &Columns::Named(names))?
                .into_iter()
                .flat_map(|it| it.asked);
            scan.columns = Some(found.map(|path| dotted_name(old, &path)).collect());
        }
        Ok(scan)
    }

    /// What to ask the files for, to get these of the table's columns. Field ids are not narrowed.
    fn names_to_read(&self, names: &[String]) -> Option<Vec<String>> {
        let own = match &self.options.columns {
            Columns::All => &[][..],
            Columns::Named(own) => own,
            _ => return None,
        };
        let mut to_read = Vec::new();
        for name in names {
            let is_part =
                |own: &&String| own.strip_prefix(name).is_some_and(|it| it.starts_with('.'));
            let parts = Vec::from_iter(own.iter().filter(is_part).cloned());
            match self.options.casts.around(name) {
                Some(cast) if self.chosen.fields().find(name).is_none() => {
                    to_read.push(cast.to_owned())
                }
                _ if parts.is_empty() || own.contains(name) => to_read.push(name.clone()),
                _ => to_read.extend(parts),
            }
        }
        let mut seen = std::collections::HashSet::new();
        to_read.retain(|name| seen.insert(name.clone()));
        Some(to_read)
    }
}
