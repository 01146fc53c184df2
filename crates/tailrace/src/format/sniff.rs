//! Recognises input by its first bytes.

use super::Format;
use crate::error::{Error, Result, error};

/// Enough to recognise every format, and no more than the shortest message of an IPC stream.
pub(crate) const HEAD_BYTES: usize = 8;

const LFS_POINTER: &str = "this looks like a Git LFS pointer, not the file that it stands for";

/// Files that may hold a table in one of our formats, and what to do about them.
const WRAPPERS: &[(&[u8], &str)] = &[
    (
        b"FEA1",
        "this is a Feather version 1 file; save it again as version 2, which is Arrow IPC",
    ),
    (
        b"\x04\x22\x4d\x18",
        "this is an LZ4 file; decompress it first",
    ),
    (b"version ", LFS_POINTER),
];

/// Compressors that may wrap text, and no other format.
const COMPRESSORS: &[(&[u8], &str)] = &[
    (b"\x1f\x8b\x08", "a gzip"),
    (b"\x28\xb5\x2f\xfd", "a zstd"),
    (b"\xfd7zXZ", "an xz"),
    (b"BZh", "a bzip2"),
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
    let head = &head[..head.len().min(HEAD_BYTES)];
    let named = required.or(by_extension);
    // Any bytes pass for text, except those of a file that we know to be something else.
    let text = named.filter(|format| format.is_text() && !is_other_than_text(head));
    let found = format_of(head).filter(|_| text.is_none() || !is_text(head));
    match (found.or(text), required) {
        (Some(found), Some(required)) if found != required => {
            Err(error!(Corrupt, "the input is {found}, not {required}"))
        }
        (Some(format), _) => Ok(format),
        (None, _) => Err(describe(head)),
    }
}

/// Whether `tail` ends as a footer of `format` does. That confirms a format that has been named, but
/// finds none: the last value of a stream may itself be such a file.
pub(crate) fn ends_as(format: Format, tail: &[u8]) -> bool {
    let magic = format.entry().magic;
    magic.is_some_and(|magic| tail.ends_with(magic))
        && format.codec().is_ok_and(|codec| !codec.sequential)
}

/// Fails if the start of a text shows that it only stands for the file.
pub(crate) fn check_text(text: &[u8]) -> Result<()> {
    match text.starts_with(b"version https://git-lfs.") {
        true => Err(error!(Unsupported, "{LFS_POINTER}")),
        false => Ok(()),
    }
}

fn is_text(head: &[u8]) -> bool {
    head.iter()
        .all(|byte| *byte >= b' ' || byte.is_ascii_whitespace())
}

fn is_other_than_text(head: &[u8]) -> bool {
    let mut known = OTHER_FORMATS.iter().chain(WRAPPERS);
    known.any(|(magic, _)| head.starts_with(magic) && !is_text(head))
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
    if let Some(compressed) = find(COMPRESSORS) {
        return error!(
            Unsupported,
            "this is {compressed} file; if it holds text, name the format, as in `--from csv`, and otherwise decompress it first"
        );
    }
    let ours = Format::all_titles();
    if let Some(what) = find(OTHER_FORMATS) {
        return error!(Unsupported, "{what} not {ours}");
    }
    let is_text = is_text(head);
    let is_utf16 = head.starts_with(b"\xff\xfe");
    let mut magics = Format::ALL.iter().filter_map(|format| format.entry().magic);
    let is_cut = magics.any(|magic| magic.starts_with(head));
    if is_cut || (head.len() < HEAD_BYTES && !is_text) {
        return error!(Truncated, "the input is cut off after {} bytes", head.len());
    }
    let (what, format) = match head.trim_ascii_start().first() {
        Some(b'{' | b'[') if is_text => ("JSON", Format::Jsonl),
        Some(b'<') if is_text => {
            return error!(Unsupported, "this looks like HTML or XML, not {ours}");
        }
        _ if is_text || is_utf16 => ("CSV or other text", Format::Csv),
        _ => return error!(Unsupported, "the input is not {ours}"),
    };
    error!(
        Unsupported,
        "this looks like {what}, which only an extension or the option `--from {format}` lets tailrace read"
    )
}
