//! Writing.

use arrow_schema::{Schema, SchemaRef};

use crate::codec::encoder::Encoder;
use crate::codec::request::EncodeRequest;
use crate::error::{Result, error};
use crate::settings::Setting;
use crate::settings::by_format::FormatOptions;

pub(super) const SETTINGS: &[Setting<FormatOptions>] = &[];

pub(super) fn stored_schema(schema: Schema, _: &EncodeRequest) -> Schema {
    schema
}

pub(super) fn encoder(_: &SchemaRef, _: &EncodeRequest) -> Result<Box<dyn Encoder>> {
    Err(error!(Unsupported, "this format cannot be written yet"))
}
