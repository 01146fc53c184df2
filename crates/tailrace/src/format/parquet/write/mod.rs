//! The Parquet writer.
//!
//! [`plan`] resolves the schema and options. In a [`row_group`], each [`column`] takes a page's
//! rows through [`shred`], which gives levels and values, and perhaps a [`dictionary`], to a
//! finished page. [`file`] puts the row groups in order and adds the footer.

#[cfg(target_endian = "big")]
compile_error!("the Parquet writer needs a little-endian machine");

mod column;
mod dictionary;
mod file;
mod options;
mod plan;
mod row_group;
mod settings;
mod shred;
mod summary;

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

pub use options::{ColumnOptions, Encoding, PageVersion, ParquetWriteOptions, SortingColumn};
pub(super) use settings::SETTINGS;

use super::schema::stored::stored_field;
use crate::array::types::map_schema;
use crate::codec::encoder::Encoder;
use crate::codec::request::EncodeRequest;
use crate::error::Result;
use plan::WritePlan;
use row_group::cutter::RowGroupCutter;

pub(super) fn encoder(schema: &SchemaRef, request: &EncodeRequest) -> Result<Box<dyn Encoder>> {
    let plan = Arc::new(WritePlan::new(schema, request)?);
    Ok(Box::new(RowGroupCutter::new(plan)))
}

pub(super) fn stored_schema(schema: Schema, request: &EncodeRequest) -> Schema {
    let is_compatible = request.by_format.get::<ParquetWriteOptions>().compatible;
    map_schema(&schema, &|field| stored_field(field, is_compatible))
}
