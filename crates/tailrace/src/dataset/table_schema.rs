//! A dataset's schema, and the rules by which each file must fit it.

use arrow_schema::{Schema, SchemaRef};

use super::hive::PartitionValues;
use crate::error::{Result, error};
use crate::options::ReadOptions;
use crate::schema::adapt::Adapter;
use crate::schema::column_path::check_ids;
use crate::schema::projection::Columns;
use crate::schema::table_metadata::{calendar_conflict, check_geometry};

pub(super) struct TableSchema {
    schema: SchemaRef,
    partition_keys: Vec<String>,
    origin: SchemaOrigin,
    /// Whether the caller chose the columns by field id.
    is_by_field_id: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SchemaOrigin {
    /// Every file must have the first one's columns.
    FirstFile,
    /// The option `unify` merged the schemas of all files.
    Unified,
    /// The option `schema` gave it.
    Caller,
}

impl TableSchema {
    pub(super) fn new(
        schema: SchemaRef,
        partition_keys: Vec<String>,
        options: &ReadOptions,
    ) -> Self {
        let origin = match options.schema {
            Some(_) => SchemaOrigin::Caller,
            None if options.unify => SchemaOrigin::Unified,
            None => SchemaOrigin::FirstFile,
        };
        Self {
            schema,
            partition_keys,
            origin,
            is_by_field_id: matches!(options.columns, Columns::Ids(_)),
        }
    }

    /// What gives this schema to the batches of a file with the schema `found`.
    pub(super) fn adapter(&self, found: &Schema, partition: &PartitionValues) -> Result<Adapter> {
        if self.is_by_field_id {
            check_ids(self.schema.fields(), found.fields())?;
        }
        self.check_metadata(found)?;
        let may_widen = self.origin != SchemaOrigin::FirstFile;
        let (mut values, mut absent) = (Vec::new(), Vec::new());
        for key in &self.partition_keys {
            // Of two directories with one key, the deeper wins.
            match partition.iter().rfind(|(name, _)| name == key) {
                Some((_, value)) => values.push((key.as_str(), value.as_deref())),
                None if may_widen => absent.push(key.as_str()),
                None => {}
            }
        }
        Adapter::new(&self.schema, found.fields(), &values, &absent, may_widen)
    }

    /// Fails if the dataset's metadata would say something false of a file's values.
    fn check_metadata(&self, found: &Schema) -> Result<()> {
        if self.origin == SchemaOrigin::Caller {
            return Ok(());
        }
        match calendar_conflict(&self.schema, found) {
            Some(key) => Err(error!(
                Schema,
                "only some of the files have `{key}`, so Spark reads their old dates in different \
                 calendars; convert them apart"
            )),
            None => check_geometry(&self.schema, found),
        }
    }
}
