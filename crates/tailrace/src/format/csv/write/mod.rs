//! Writes each row as one record.

mod dialect;
mod formula;
mod options;

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use dialect::Dialect;
pub(super) use options::SETTINGS;
pub use options::{CsvWriteOptions, Formulas};

use crate::codec::encoder::Encoder;
use crate::codec::request::EncodeRequest;
use crate::error::{Result, error};
use crate::format::text::write::bind::Style;
use crate::format::text::write::buffer::{Affix, Text};
use crate::format::text::write::column::Slot;
use crate::format::text::write::encoder;
use crate::format::text::write::rows::RowFormat;

pub(super) fn stored_schema(schema: Schema, _: &EncodeRequest) -> Schema {
    schema
}

pub(super) fn encoder(schema: &SchemaRef, request: &EncodeRequest) -> Result<Box<dyn Encoder>> {
    let options = request.by_format.get::<CsvWriteOptions>();
    let fields = schema.fields();
    if fields.is_empty() {
        return Err(error!(Unsupported, "CSV cannot hold rows without columns"));
    }
    let usual = if request.extension == "tsv" {
        '\t'
    } else {
        ','
    };
    let dialect = Dialect::new(&options, usual, fields.len())?;
    let line_end: &[u8] = if options.crlf { b"\r\n" } else { b"\n" };
    let (separator, quote) = ([dialect.separator], [dialect.quote]);
    let before = |index: usize| &separator[..index.min(1)];

    let mut header = Text::default();
    header.extend(if options.bom { "\u{feff}" } else { "" }.as_bytes());
    if options.header {
        for (index, field) in fields.iter().enumerate() {
            header.extend(before(index));
            dialect.write_name(field.name(), &mut header)?;
        }
        header.extend(line_end);
    }
    let slots = (0..fields.len()).map(|index| Slot::new(before(index), options.null.as_bytes()));
    let format = RowFormat {
        schema: Arc::clone(schema),
        style: Style::FILES,
        cells: Some(Box::new(Arc::new(dialect))),
        slots: slots.collect(),
        line_end: Affix::new(line_end),
    };
    encoder::encoder(format, header.as_bytes(), &quote, request)
}
