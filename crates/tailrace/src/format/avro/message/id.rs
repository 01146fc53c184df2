//! The prefix that identifies a message's schema.

use std::fmt;

use crate::error::{Result, error};
use crate::format::avro::container::MAGIC;

/// How a message names the schema that it was written with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SchemaId {
    /// The [fingerprint](crate::avro::AvroSchema::fingerprint) in a single-object message.
    Fingerprint(u64),
    /// The registry's number in a Confluent-framed message.
    Registry(u32),
}

/// Precedes a little-endian fingerprint (Avro specification, "Single-object encoding").
const SINGLE_OBJECT: [u8; 2] = [0xc3, 0x01];
/// Precedes a big-endian registry id.
const CONFLUENT: [u8; 1] = [0];

impl SchemaId {
    /// Splits a message into its schema id and its record.
    pub(crate) fn split(message: &[u8]) -> Result<(Self, &[u8])> {
        let split = if let Some(rest) = message.strip_prefix(&SINGLE_OBJECT) {
            rest.split_first_chunk()
                .map(|(id, record)| (Self::Fingerprint(u64::from_le_bytes(*id)), record))
        } else if let Some(rest) = message.strip_prefix(&CONFLUENT) {
            rest.split_first_chunk()
                .map(|(id, record)| (Self::Registry(u32::from_be_bytes(*id)), record))
        } else if SINGLE_OBJECT.starts_with(message) {
            None
        } else if message.starts_with(MAGIC) {
            return Err(error!(
                Corrupt,
                "this is an Avro container file, not a framed record"
            ));
        } else {
            return Err(error!(
                Corrupt,
                "it has neither the single-object prefix nor Confluent's"
            ));
        };
        split.ok_or_else(|| {
            error!(
                Truncated,
                "its {} bytes are too few to name a schema",
                message.len()
            )
        })
    }

    pub(super) fn prefix(self) -> Vec<u8> {
        match self {
            Self::Fingerprint(id) => [&SINGLE_OBJECT[..], &id.to_le_bytes()].concat(),
            Self::Registry(id) => [&CONFLUENT[..], &id.to_be_bytes()].concat(),
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fingerprint(id) => write!(f, "fingerprint {id:#018x}"),
            Self::Registry(id) => write!(f, "id {id}"),
        }
    }
}
