//! The Parquet writer.
//!
//! [`plan`] settles the schema and options, and [`cut`] ends row groups. Each leaf of a [`group`]
//! has a [`column`] writer, which takes a page's rows through [`shred`] (levels), [`convert`]
//! (values) and its [`store`] (dictionary, statistics) to a finished [`page`]. [`file`] adds the
//! footer.

#[cfg(target_endian = "big")]
compile_error!("the Parquet writer needs a little-endian machine");

mod bloom;
mod chunk;
mod column;
mod convert;
mod cut;
mod delta;
mod dictionary;
mod effort;
mod file;
mod gauge;
mod group;
mod hybrid;
mod keyed;
mod levels;
mod nested;
mod options;
mod page;
mod payoff;
mod plan;
mod schema;
mod settings;
mod shred;
mod statistics;
mod store;
mod stored_schema;
mod summary;
mod thrift;
mod types;
mod values;

use std::sync::Arc;

use arrow_schema::SchemaRef;

use crate::codec::encoder::Encoder;
use crate::codec::request::EncodeRequest;
use crate::error::Result;
pub(super) use file::APPLICATION;
pub use options::{ColumnOptions, Encoding, PageVersion, ParquetWriteOptions, SortingColumn};
pub(super) use settings::SETTINGS;
pub(super) use stored_schema::{EXACT_SCHEMA_KEY, portable};

pub(super) fn encoder(schema: &SchemaRef, options: &EncodeRequest) -> Result<Box<dyn Encoder>> {
    Ok(Box::new(cut::Cutter::new(Arc::new(plan::Plan::new(
        schema, options,
    )?))))
}
