//! Reads CSV.

mod cells;
mod dialect;
mod header;
mod options;
mod parser;
mod sample;
mod scan;

use std::sync::Arc;

use crate::codec::decoder::Decoder;
use crate::codec::request::ScanRequest;
use crate::error::Result;
use crate::format::text::read::TextDecoder;
use crate::format::text::read::parser::{Opened, TextFormat};
pub use options::CsvReadOptions;
pub(super) use options::SETTINGS;

static FORMAT: TextFormat = TextFormat {
    open: |head, request| {
        let found = dialect::find(head, request)?;
        Ok(found.map(|(dialect, start)| Opened {
            parser: Arc::new(dialect),
            start,
        }))
    },
    encoding: |request| request.by_format.get::<CsvReadOptions>().encoding,
};

pub(super) fn decoder(request: &ScanRequest) -> Result<Box<dyn Decoder>> {
    TextDecoder::boxed(&FORMAT, request, false)
}

pub(super) fn inspector(request: &ScanRequest) -> Result<Box<dyn Decoder>> {
    TextDecoder::boxed(&FORMAT, request, true)
}
