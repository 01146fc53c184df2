//! JSON whose strings are safe on a terminal.

use std::fmt::{self, Write};

use serde::Serialize;
use serde_json::value::RawValue;
use tailrace::{Error, ErrorKind, Result};

use super::text::is_unprintable;
use super::value::Values;
use crate::stdout;

/// Writes `text` as a JSON string.
pub(super) fn write_string(text: &str, out: &mut impl Write) -> fmt::Result {
    out.write_char('"')?;
    let mut written = 0;
    // No early exit, so that the usual case compiles to vector code.
    let is_plain = text.bytes().fold(true, |all, byte| {
        all & (b' '..0x7f).contains(&byte) & (byte != b'"') & (byte != b'\\')
    });
    if !is_plain {
        let needs_escape = |letter| matches!(letter, '"' | '\\') || is_unprintable(letter);
        for (at, letter) in text
            .char_indices()
            .filter(|(_, letter)| needs_escape(*letter))
        {
            out.write_str(&text[written..at])?;
            match letter {
                '"' | '\\' | '\n' | '\r' | '\t' => write!(out, "{}", letter.escape_default())?,
                _ => write!(out, "\\u{:04x}", u32::from(letter))?,
            }
            written = at + letter.len_utf8();
        }
    }
    out.write_str(&text[written..])?;
    out.write_char('"')
}

/// `text` as a JSON string.
pub(super) fn quoted(text: &str) -> String {
    let mut json = String::new();
    // A string takes whatever is written to it.
    let _ = write_string(text, &mut json);
    json
}

/// One row of `values`, to be embedded in a record as it is.
pub(crate) fn raw(values: &Values, row: usize) -> Result<Box<RawValue>> {
    let mut json = String::new();
    let _ = values.write_json(row, &mut json);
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
