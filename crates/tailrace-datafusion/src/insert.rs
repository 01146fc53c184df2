//! `INSERT INTO` and `INSERT OVERWRITE`.

use std::fmt;
use std::path::is_separator;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::not_impl_err;
use datafusion::datasource::sink::DataSink;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::TryStreamExt;
use tailrace::{Dataset, IfExists, WriteOptions, Writer};

use crate::scan::with_schema;
use crate::{TailraceTable, external};

pub(crate) struct Insert {
    table: TailraceTable,
    schema: SchemaRef,
    destination: String,
    options: WriteOptions,
}

impl Insert {
    pub(crate) fn new(
        table: TailraceTable,
        location: &str,
        dataset: Option<Dataset>,
        mut options: WriteOptions,
        operation: InsertOp,
    ) -> Result<Self> {
        let mut destination = location.to_owned();
        if let Some(dataset) = &dataset {
            destination = destination_of(location, dataset)?;
            options = options.format(dataset.format());
        }
        let if_exists = match operation {
            InsertOp::Overwrite => IfExists::Replace,
            InsertOp::Append if destination.ends_with(is_separator) => IfExists::Append,
            InsertOp::Append if dataset.is_none() => IfExists::Error,
            InsertOp::Append => {
                return not_impl_err!(
                    "rows can be added only to a directory; INSERT OVERWRITE replaces a file"
                );
            }
            InsertOp::Replace => {
                return not_impl_err!("a tailrace table has no key to replace rows by");
            }
        };
        Ok(Self {
            schema: table.schema(),
            table,
            // If the options roll over several files, none may appear before the last is whole.
            options: options
                .if_exists(if_exists)
                .defer_commit(destination.ends_with(is_separator)),
            destination,
        })
    }
}

/// The file or the directory that holds just the rows of `dataset`.
fn destination_of(location: &str, dataset: &Dataset) -> Result<String> {
    // A listing has slashes on every platform.
    let directory = format!(
        "{}/",
        location.replace(is_separator, "/").trim_end_matches('/')
    );
    match &dataset.files()[..] {
        _ if !dataset.is_whole() => {
            not_impl_err!(
                "this table has only some rows or columns of its files, or casts them, so it cannot be written"
            )
        }
        _ if !dataset.partition_keys().is_empty() => {
            not_impl_err!("a table with key=value directories cannot be written")
        }
        [file] if file == location => Ok(file.clone()),
        files if files.iter().all(|file| file.starts_with(&directory)) => Ok(directory),
        _ => not_impl_err!("only a table that is one file or one directory can be written"),
    }
}

#[async_trait]
impl DataSink for Insert {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(
        &self,
        mut batches: SendableRecordBatchStream,
        _: &Arc<TaskContext>,
    ) -> Result<u64> {
        let writer = Writer::create(
            &self.destination,
            Arc::clone(&self.schema),
            self.options.clone(),
        );
        let mut writer = writer.map_err(external)?;
        while let Some(batch) = batches.try_next().await? {
            writer
                .write(with_schema(&batch, &self.schema)?)
                .await
                .map_err(external)?;
        }
        let rows = writer.finish().await.map_err(external)?.rows;
        let refreshed = self.table.refresh().await;
        refreshed.map_err(|error| {
            error.context("the rows are written, but the table cannot be listed again")
        })?;
        Ok(rows)
    }
}

impl fmt::Debug for Insert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Insert").field(&self.table).finish()
    }
}

impl DisplayAs for Insert {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TailraceSink")
    }
}
