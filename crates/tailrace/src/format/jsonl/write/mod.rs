//! Writes each row as one object on one line.

mod options;
mod print;

use arrow_schema::{Schema, SchemaRef};

pub use options::JsonlWriteOptions;
pub(super) use options::SETTINGS;
pub use print::{JsonLines, Printed};

use crate::codec::encoder::Encoder;
use crate::codec::request::EncodeRequest;
use crate::error::Result;
use crate::format::text::write::encoder;
use crate::format::text::write::rows::RowFormat;

pub(super) fn stored_schema(schema: Schema, _: &EncodeRequest) -> Schema {
    schema
}

pub(super) fn encoder(schema: &SchemaRef, request: &EncodeRequest) -> Result<Box<dyn Encoder>> {
    let style = request.by_format.get::<JsonlWriteOptions>().style;
    encoder::encoder(RowFormat::json_lines(schema, style), b"", b"{\"", request)
}
