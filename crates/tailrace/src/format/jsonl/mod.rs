//! JSON Lines. Comments cite sections of [RFC 8259].
//!
//! [RFC 8259]: https://www.rfc-editor.org/rfc/rfc8259

mod read;
mod write;

pub use write::{JsonLines, JsonlWriteOptions, Printed};

use super::{FormatCodec, Splitting};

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
