//! Recognises input by its first bytes.

use super::Format;
use crate::error::{Error, Result, error};

/// Enough to recognise every format, and no more than the shortest message of an IPC stream.
pub(crate) const HEAD_BYTES: usize = 8;

/// Files that may hold a table in one of our formats, and what to do about them.
const WRAPPERS: &[(&[u8], &str)] = &[
    (
        b"FEA1",
        "this is a Feather version 1 file; save it again as version 2, which is Arrow IPC",
    ),
    (
        b"\x1f\x8b\x08",
        "this is a gzip file; decompress it first, as in `zcat FILE | tailrace …`",
    ),
    (
        b"\x28\xb5\x2f\xfd",
        "this is a zstd file; decompress it first",
    ),
    (
        b"\x04\x22\x4d\x18",
        "this is an LZ4 file; decompress it first",
    ),
    (b"\xfd7zXZ", "this is an xz file; decompress it first"),
    (b"BZh", "this is a bzip2 file; decompress it first"),
    (
        b"version ",
        "this looks like a Git LFS pointer, not the file that it stands for",
    ),
];

const OTHER_FORMATS: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "this is a ZIP archive or an Excel workbook,"),
    (b"SQLite f", "this is a SQLite database,"),
];

/// The format of input that starts with `head`, which is shorter than [`HEAD_BYTES`] only if the
/// input is. `required` is the format that the caller named, and `by_extension` that of the file's
/// name.
pub(crate) fn recognise(
    head: &[u8],
    required: Option<Format>,
    by_extension: Option<Format>,
) -> Result<Format> {
    let named = required.or(by_extension);
    let without_magic = named.filter(|format| format.entry().magic.is_none());
    match (format_of(head).or(without_magic), required) {
        (Some(found), Some(required)) if found != required => {
            Err(error!(Corrupt, "the input is {found}, not {required}"))
        }
        (Some(format), _) => Ok(format),
        (None, _) => Err(describe(head)),
    }
}

pub(crate) fn format_of(head: &[u8]) -> Option<Format> {
    Format::ALL.iter().copied().find(|format| {
        let entry = format.entry();
        entry.magic.is_some_and(|magic| head.starts_with(magic)) || (entry.is_other_magic)(head)
    })
}

fn describe(head: &[u8]) -> Error {
    if head.is_empty() {
        return error!(Truncated, "the input is empty");
    }
    let find = |known: &[(&[u8], &'static str)]| {
        let found = known.iter().find(|(magic, _)| head.starts_with(magic));
        found.map(|(_, what)| *what)
    };
    if let Some(what) = find(WRAPPERS) {
        return error!(Unsupported, "{what}");
    }
    let ours = Format::all_titles();
    if let Some(what) = find(OTHER_FORMATS) {
        return error!(Unsupported, "{what} not {ours}");
    }
    let is_text = head
        .iter()
        .all(|byte| *byte >= b' ' || byte.is_ascii_whitespace());
    let is_utf16 = head.starts_with(b"\xff\xfe");
    let mut magics = Format::ALL.iter().filter_map(|format| format.entry().magic);
    let is_cut = magics.any(|magic| magic.starts_with(head));
    if is_cut || (head.len() < HEAD_BYTES && !is_text) {
        return error!(Truncated, "the input is cut off after {} bytes", head.len());
    }
    let what = match head.trim_ascii_start().first() {
        Some(b'{' | b'[') if is_text => "this looks like JSON,",
        Some(b'<') if is_text => "this looks like HTML or XML,",
        _ if is_text || is_utf16 => "this looks like CSV or other text,",
        _ => "the input is",
    };
    error!(Unsupported, "{what} not {ours}")
}
