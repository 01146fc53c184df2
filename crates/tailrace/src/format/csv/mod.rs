//! CSV, as [RFC 4180] describes it and as people save it.
//!
//! [RFC 4180]: https://www.rfc-editor.org/rfc/rfc4180

mod character;
mod read;
mod write;

pub use read::CsvReadOptions;
pub use write::{CsvWriteOptions, Formulas};

use super::{FormatCodec, Splitting};

/// Readers take these for null unless they have quotes.
const NULL_WORDS: [&[u8]; 4] = [b"NA", b"NULL", b"null", b"\\N"];

pub(crate) static CODEC: FormatCodec = FormatCodec {
    sequential: true,
    has_ending: false,
    takes_footer: false,
    splitting: Splitting::AtGroups,
    group_nouns: ("chunk", "chunks"),
    tail: |_, _| None,
    is_for_one_file: |_| false,
    decoder: read::decoder,
    inspector: read::inspector,
    stored_schema: write::stored_schema,
    encoder: write::encoder,
    read_settings: read::SETTINGS,
    write_settings: write::SETTINGS,
};
