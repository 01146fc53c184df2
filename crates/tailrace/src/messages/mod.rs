//! Streams of Avro messages, such as a Kafka topic's, to and from streams of batches.

mod reader;
mod source;
mod writer;

pub use reader::MessageReader;
pub use writer::{MessageEncoder, MessageStream};
