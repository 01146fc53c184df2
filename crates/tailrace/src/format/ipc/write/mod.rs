//! Writing. Groups of batches are flattened and compressed in parallel. A file or stream writer
//! then takes them in order, writes or merges their dictionaries, and frames the messages.

mod batch;
mod compressor;
mod dictionaries;
mod encoder;
mod file;
mod flat_dictionary;
mod message;
mod stream;
mod used_values;

pub(super) use encoder::IpcEncoder;
