//! Parses a message's prefix and metadata (Columnar Format, "Encapsulated message format").

use arrow_ipc::{MessageHeader, MetadataVersion};
use bytes::Bytes;

use super::CONTINUATION;
use super::batch_layout::BatchLayout;
use super::schema::IpcSchema;
use super::verify::{count, verified, with_text_metadata};
use crate::error::{Result, error};
use crate::schema::flatbuffer::Root;
use crate::settings::limits::{Limit, Limits};

/// The continuation indicator and the metadata size that start a message.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    /// 8, or 4 without the continuation indicator, as before Arrow 0.15.
    pub(super) len: usize,
    /// 0 for the end-of-stream marker.
    pub(super) metadata_len: usize,
}

impl Prefix {
    /// The prefix that `bytes` start with, or `None` if they are too few.
    pub(super) fn parse(bytes: &[u8], limits: &Limits) -> Result<Option<Self>> {
        let len = if bytes.starts_with(&CONTINUATION) {
            8
        } else {
            4
        };
        let Some(claimed) = bytes.get(len - 4..).and_then(|rest| rest.first_chunk()) else {
            return Ok(None);
        };
        let claimed = count(i32::from_le_bytes(*claimed).into(), "metadata length")?;
        Ok(Some(Self {
            len,
            metadata_len: limits.check(Limit::MetadataSize, claimed as u64)?,
        }))
    }

    /// Where the body starts.
    pub(super) fn end(self) -> usize {
        self.len + self.metadata_len
    }
}

pub(super) struct Message {
    pub(super) content: MessageContent,
    pub(super) body_len: usize,
}

pub(super) enum MessageContent {
    Schema(Box<IpcSchema>),
    Dictionary(DictionaryBatch),
    Batch(BatchLayout),
}

/// The header of a dictionary message (Columnar Format, "Dictionary Messages").
pub(super) struct DictionaryBatch {
    pub(super) id: i64,
    /// Whether the values extend the dictionary rather than replace it.
    pub(super) is_delta: bool,
    pub(super) layout: BatchLayout,
}

impl Message {
    pub(super) fn parse(metadata: Bytes, limits: &Limits) -> Result<Self> {
        Self::parse_text(&metadata, limits).or_else(|error| {
            match with_text_metadata(&metadata, Root::Message) {
                Some(escaped) => Self::parse_text(&escaped.into(), limits),
                None => Err(error),
            }
        })
    }

    fn parse_text(metadata: &Bytes, limits: &Limits) -> Result<Self> {
        let message = verified::<arrow_ipc::Message<'_>>(metadata, "a message's metadata", limits)?;
        match message.version() {
            MetadataVersion::V4 | MetadataVersion::V5 => {}
            MetadataVersion(old @ 0..=2) => {
                let version = old + 1;
                return Err(error!(
                    Unsupported,
                    "metadata version {version} is from before Arrow 0.8"
                ));
            }
            MetadataVersion(other) => {
                return Err(error!(
                    Unsupported,
                    "metadata version {} is unknown",
                    i32::from(other) + 1
                ));
            }
        }
        let body_len = limits.check(
            Limit::BlockSize,
            count(message.bodyLength(), "body length")? as u64,
        )?;
        let missing = || error!(Corrupt, "a message lacks its header");
        let layout = |batch: Option<_>| {
            BatchLayout::parse(metadata, message, batch.ok_or_else(missing)?, body_len)
        };
        let content = match message.header_type() {
            MessageHeader::Schema => {
                let schema = message.header_as_schema().ok_or_else(missing)?;
                MessageContent::Schema(Box::new(IpcSchema::parse(schema, limits)?))
            }
            MessageHeader::RecordBatch => {
                MessageContent::Batch(layout(message.header_as_record_batch())?)
            }
            MessageHeader::DictionaryBatch => {
                let header = message.header_as_dictionary_batch().ok_or_else(missing)?;
                MessageContent::Dictionary(DictionaryBatch {
                    id: header.id(),
                    is_delta: header.isDelta(),
                    layout: layout(header.data())?,
                })
            }
            MessageHeader::Tensor | MessageHeader::SparseTensor => {
                return Err(error!(
                    Unsupported,
                    "this message holds a tensor, not a table"
                ));
            }
            _ => return Err(missing()),
        };
        Ok(Self { content, body_len })
    }

    /// Parses a prefix and the metadata after it, which a footer's `metaDataLength` covers.
    pub(super) fn parse_framed(bytes: &Bytes, limits: &Limits) -> Result<Self> {
        match Prefix::parse(bytes, limits)? {
            Some(prefix) if prefix.metadata_len > 0 && prefix.end() <= bytes.len() => {
                Self::parse(bytes.slice(prefix.len..prefix.end()), limits)
            }
            _ => Err(error!(Corrupt, "there is no message where the footer says")),
        }
    }
}
