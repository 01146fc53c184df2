//! Single records with a prefix that identifies their schema, as message queues carry them.

mod decode;
mod encode;
mod id;

pub use decode::BadMessage;
pub(crate) use decode::{DecodedMessages, MessageDecoder, RawMessage, ResolvedSchema};
pub(crate) use encode::MessageFramer;
pub use id::SchemaId;
