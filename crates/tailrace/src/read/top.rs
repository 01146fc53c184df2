//! Finds which rows can be among the top ones of a sort, so that a filter can skip the others.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, FieldRef};
use futures::TryStreamExt;

use super::reader::Reader;
use crate::array::types::is_binary;
use crate::dataset::open_file::PendingFile;
use crate::dataset::scan::Goal;
use crate::dataset::shared::SharedTable;
use crate::dataset::table::{Scan, Table};
use crate::error::Result;
use crate::filter::{Filter, Literal, SortBy, column};
use crate::format::Format;
use crate::runtime::spawn;

/// Reading a key twice pays only if the input has this many times the rows that are wanted.
const MIN_RATIO: u64 = 16;
/// Nor does it pay unless there are this many columns.
const MIN_COLUMNS: usize = 4;
/// Beyond this, the top values of the key might themselves be spilled.
const MAX_ROWS: u64 = 100_000;

/// A table of which only the first rows in some order are wanted.
pub(super) struct Top {
    table: SharedTable,
    /// The first key alone.
    key: SortBy,
    /// Its column, and each field on the way down.
    fields: Vec<FieldRef>,
    limit: u64,
}

impl Top {
    /// `None` unless a filter can skip decoding, and compares the first key as the sort does.
    pub(super) fn new(
        table: &Arc<Table>,
        files: &[PendingFile],
        sort_by: &SortBy,
        limit: u64,
    ) -> Option<Self> {
        let key = &sort_by.0[0];
        let mut fields: Vec<FieldRef> = Vec::new();
        for index in key.find(table.schema.fields()).ok()? {
            fields.push(Arc::clone(match fields.last().map(|it| it.data_type()) {
                Some(DataType::Struct(children)) => &children[index],
                _ => &table.schema.fields()[index],
            }));
        }
        let kind = fields.last()?.data_type();
        let is_plain = match kind {
            DataType::Interval(_) => false,
            _ => kind.is_primitive() || kind.is_string() || is_binary(kind),
        };
        let pays = table.format == Format::Parquet
            && table.schema.fields().len() >= MIN_COLUMNS
            && (1..=MAX_ROWS).contains(&limit)
            && table
                .header
                .rows
                .is_none_or(|rows| rows / MIN_RATIO >= limit);
        // A value that cannot be cast is an error in whichever row it is.
        let may_skip = table.options.casts.is_empty() && !table.options.salvage;
        (is_plain && pays && may_skip).then_some(())?;
        Some(Self {
            table: SharedTable::copy_of(table, files)?,
            key: SortBy(vec![key.clone()]),
            fields,
            limit,
        })
    }

    /// A reader of the rows that may be among the top ones, and how many it has to give.
    pub(super) async fn candidates(self) -> Result<(Reader, u64)> {
        let top = Arc::new(self);
        let for_keys = Arc::clone(&top);
        let mut keys = spawn(async move {
            let (reader, table) =
                for_keys.scan(Scan::new().columns([for_keys.fields[0].name()]))?;
            reader.sorted(for_keys.key.clone(), Some(for_keys.limit), None, &table)
        })
        .await?;
        let (mut rows, mut last) = (0, None);
        while let Some(batch) = keys.try_next().await? {
            (rows, last) = (rows + batch.num_rows() as u64, Some(batch));
        }
        let filter = last.and_then(|batch| top.up_to_last_of(&batch));
        let scan = filter.into_iter().fold(Scan::new(), Scan::filter);
        spawn(async move { Ok((top.scan(scan)?.0, rows)) }).await
    }

    /// It may block.
    fn scan(&self, mut scan: Scan) -> Result<(Reader, Arc<Table>)> {
        scan.counters = Some(Arc::clone(&self.table.table.opener.request.counters));
        let (table, files) = self.table.scan(scan, Goal::Rows)?;
        let reader = Reader::start(&table, files, Goal::Rows);
        Ok((reader.uncounted(), table))
    }

    /// Passes the rows whose key does not sort after the last of `keys`. `None` if all might.
    fn up_to_last_of(&self, keys: &RecordBatch) -> Option<Filter> {
        let (row, key) = (keys.num_rows() - 1, &self.key.0[0]);
        let (mut array, mut name) = (keys.column(0), column(self.fields[0].name()));
        let mut is_null = array.is_null(row);
        for field in &self.fields[1..] {
            array = array.as_struct().column_by_name(field.name())?;
            (name, is_null) = (name.field(field.name()), is_null || array.is_null(row));
        }
        if is_null {
            return key.nulls_first.then(|| name.is_null());
        }
        let bound = Literal::from_array(array, row).ok()?;
        let within = match key.descending {
            true => name.clone().gt_eq(bound),
            false => name.clone().lt_eq(bound),
        };
        Some(if key.nulls_first {
            within.or(name.is_null())
        } else {
            within
        })
    }
}
