//! Turns the batches that a writer is given into those that its format stores.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::convert::{convert, in_parts, unfit};
use super::foreign_metadata::{UNKNOWN_ANNOTATION_KEY, without_empty_zone};
use super::table_metadata;
use crate::array::size::{leading_within, repeated_bytes};
use crate::array::types::{any_field, map_schema};
use crate::error::{Result, error};

/// Dictionaries and runs are expanded about this many bytes at a time.
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// How the text of the annotation `FILE` starts.
const FILE_ANNOTATION: &str = "19 ";

pub(crate) struct Conformer {
    /// The writer's own schema.
    declared: SchemaRef,
    /// The same with types and metadata that the format can hold.
    pub(crate) stored: SchemaRef,
}

/// Whether the values of `field` may be positions in the Parquet file that it came from.
fn points_into_its_file(field: &Field) -> bool {
    let is_file = field
        .metadata()
        .get(UNKNOWN_ANNOTATION_KEY)
        .is_some_and(|text| text.starts_with(FILE_ANNOTATION));
    is_file
        && matches!(field.data_type(), DataType::Struct(fields) if fields.find("offset").is_some())
}

fn has_types(batch: &RecordBatch, schema: &SchemaRef) -> bool {
    let mut pairs = batch.schema_ref().fields().iter().zip(schema.fields());
    pairs.all(|(found, wanted)| {
        Arc::ptr_eq(found, wanted) || found.data_type() == wanted.data_type()
    })
}

impl Conformer {
    /// `store` gives the schema that the format holds in place of another.
    pub(crate) fn new(declared: &SchemaRef, store: impl FnOnce(Schema) -> Schema) -> Result<Self> {
        if let Some(field) = declared
            .fields()
            .iter()
            .find(|field| any_field([*field], &points_into_its_file))
        {
            let error = error!(
                Unsupported,
                "a FILE value may point at bytes in its own Parquet file, which a copy would lack; leave the column out with `columns`"
            );
            return Err(error.in_column(field.name()));
        }
        let mut stored = store(map_schema(declared, &without_empty_zone));
        table_metadata::revise(&mut stored.metadata, declared.fields(), &stored.fields);
        Ok(Self {
            declared: Arc::clone(declared),
            stored: Arc::new(stored),
        })
    }

    pub(crate) fn has_work(&self, batch: &RecordBatch) -> bool {
        !has_types(batch, &self.stored)
    }

    /// Converts leading rows of `rest`, and takes them off it. It must have passed
    /// [`check`](super::check::check) against the declared schema.
    pub(crate) fn take(&self, rest: &mut RecordBatch) -> Result<Vec<RecordBatch>> {
        let columns = rest.columns().iter().zip(self.stored.fields());
        let changing = columns.filter(|(column, field)| column.data_type() != field.data_type());
        let expanded = |rows: Range<usize>| {
            changing
                .clone()
                .map(|(column, _)| repeated_bytes(column, rows.clone()))
                .fold(0, usize::saturating_add)
        };
        let rows = leading_within(rest.num_rows(), MAX_EXPANDED_BYTES, expanded).max(1);
        let leading = rest.slice(0, rows);
        *rest = rest.slice(rows, rest.num_rows() - rows);
        in_parts(&leading, &|part| {
            to_schema(&to_schema(part, &self.declared)?, &self.stored)
        })
    }

    /// Calls `visit` with the converted parts of `batch`.
    pub(crate) fn for_each(
        &self,
        mut batch: RecordBatch,
        mut visit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        if !self.has_work(&batch) {
            return visit(batch);
        }
        while batch.num_rows() > 0 {
            self.take(&mut batch)?
                .into_iter()
                .try_for_each(&mut visit)?;
        }
        Ok(())
    }
}

/// Converts the columns of `batch` by position.
pub(crate) fn to_schema(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let pairs = batch.schema_ref().fields().iter().zip(schema.fields());
    let columns = batch
        .columns()
        .iter()
        .zip(pairs)
        .map(
            |(column, (from, to))| match from.data_type() == to.data_type() {
                true => Ok(Arc::clone(column)),
                false => convert(column, from, to).map_err(|error| error.in_column(to.name())),
            },
        );
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns.collect::<Result<_>>()?,
        &options,
    )
    .map_err(unfit)
}
