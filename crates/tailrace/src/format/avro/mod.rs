//! Avro: container files, and records framed as messages.

mod binary;
mod container;
mod handle;
mod message;
mod options;
mod read;
mod schema;
mod write;

pub use handle::AvroSchema;
pub use message::{BadMessage, SchemaId};
pub(crate) use message::{Framer, Message, MessageCodec, Outcome, Resolved};
pub use options::{AvroReadOptions, AvroWriteOptions};

use super::{FormatCodec, Splitting};

pub(crate) static CODEC: FormatCodec = FormatCodec {
    sequential: true,
    splitting: Splitting::AtAnyByte,
    group_nouns: ("block", "blocks"),
    tail: |_, _| None,
    is_for_one_file: |_| false,
    decoder: read::decoder,
    inspector: read::inspector,
    encoder: write::encoder,
    read_settings: options::READ_SETTINGS,
    write_settings: options::WRITE_SETTINGS,
};
