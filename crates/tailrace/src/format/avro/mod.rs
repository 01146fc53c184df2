//! Avro: object container files, and single records framed as messages.
//!
//! Comments cite sections of the [Avro specification].
//!
//! [Avro specification]: https://avro.apache.org/docs/1.12.0/specification/

mod binary;
mod container;
mod message;
mod options;
mod read;
mod schema;
mod write;

pub use message::{BadMessage, SchemaId};
pub(crate) use message::{
    DecodedMessages, MessageDecoder, MessageFramer, RawMessage, ResolvedSchema,
};
pub use options::{AvroReadOptions, AvroWriteOptions};
pub use schema::AvroSchema;

use super::{FormatCodec, Splitting};
use crate::schema::table_metadata::without_order;

pub(crate) static CODEC: FormatCodec = FormatCodec {
    sequential: true,
    has_ending: false,
    takes_footer: false,
    splitting: Splitting::AtAnyByte,
    group_nouns: ("block", "blocks"),
    tail: |_, _| None,
    is_for_one_file: |_| false,
    decoder: read::decoder,
    inspector: read::inspector,
    stored_schema: |schema, _| without_order(schema),
    encoder: write::encoder,
    read_settings: options::READ_SETTINGS,
    write_settings: options::WRITE_SETTINGS,
};
