//! Reads text: the part that is the same for CSV and JSON Lines.
//!
//! [`framer`] cuts the text into chunks of whole rows. [`inference`] parses them side by side with
//! the types that the earlier ones suggest, and records what it sees. Once all are seen, [`decoder`]
//! hands on the batches whose guess held and which fitted the budget, and parses the other chunks again.

mod chunk;
pub(crate) mod column;
mod decoder;
mod framer;
mod inference;
pub(crate) mod parser;
mod source;
mod table;
pub(crate) mod value;

pub(crate) use decoder::TextDecoder;
