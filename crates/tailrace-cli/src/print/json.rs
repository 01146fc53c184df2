//! JSON whose strings are safe on a terminal.

use serde::Serialize;
use serde_json::value::RawValue;
use tailrace::arrow_array::Array;
use tailrace::frontend::{Printed, is_unprintable};
use tailrace::{Error, ErrorKind, Result};

use crate::stdout;

/// The first value of `array`, to be embedded in a record as it is.
pub(crate) fn raw(array: &dyn Array) -> Result<Box<RawValue>> {
    let json = Printed::first_as_json(array)?;
    RawValue::from_string(json).map_err(|cause| Error::wrap(ErrorKind::Value, cause))
}

/// Prints `record` on one line of standard output.
pub(crate) fn print(record: &impl Serialize) -> Result<()> {
    let json =
        serde_json::to_string(record).map_err(|cause| Error::wrap(ErrorKind::Value, cause))?;
    // serde_json escapes only ASCII's control characters. Others can occur only inside strings.
    stdout::print(|out| {
        for letter in json.chars() {
            if is_unprintable(letter) {
                write!(out, "\\u{:04x}", u32::from(letter))?;
            } else {
                out.write_char(letter)?;
            }
        }
        out.write_char('\n')
    })
}

/// The rows and bytes of some files together, and each file's record.
#[derive(Serialize)]
pub(crate) struct Totals<D> {
    pub(crate) rows: u128,
    bytes: u128,
    files: Vec<FileRecord<D>>,
}

#[derive(Serialize)]
pub(crate) struct FileRecord<D> {
    path: String,
    rows: u64,
    bytes: u64,
    #[serde(flatten)]
    details: D,
}

impl<D> Totals<D> {
    pub(crate) fn new(files: Vec<FileRecord<D>>) -> Self {
        Self {
            rows: files.iter().map(|file| u128::from(file.rows)).sum(),
            bytes: files.iter().map(|file| u128::from(file.bytes)).sum(),
            files,
        }
    }
}

impl<D> FileRecord<D> {
    pub(crate) fn new(path: &str, rows: u64, bytes: u64, details: D) -> Self {
        Self {
            path: path.to_owned(),
            rows,
            bytes,
            details,
        }
    }
}
