//! A file's footer: its schema, and where its messages lie (Columnar Format, "IPC File Format").

use std::ops::Range;

use bytes::Bytes;

use super::plan::BatchPlan;
use crate::error::{Result, error};
use crate::format::ipc::batch_layout::BatchLayout;
use crate::format::ipc::message::{DictionaryBatch, Message, MessageContent};
use crate::format::ipc::schema::IpcSchema;
use crate::format::ipc::verify::{verified, with_text_metadata};
use crate::format::ipc::{FOOTER_PREFIX, MAGIC};
use crate::schema::binary_metadata::to_bytes;
use crate::schema::flatbuffer::Root;
use crate::settings::limits::{Limit, Limits};

/// The magic and its padding.
pub(super) const HEAD_LEN: u64 = 8;
/// The footer's length and the magic.
pub(super) const TRAILER_LEN: usize = 4 + MAGIC.len();

/// The end of the file, which was fetched to find the footer.
#[derive(Default)]
pub(super) struct FileTail {
    pub(super) start: u64,
    pub(super) bytes: Bytes,
}

impl FileTail {
    /// The bytes of `range`, unless it starts before the tail.
    pub(super) fn get(&self, range: &Range<u64>) -> Option<Bytes> {
        let start = range.start.checked_sub(self.start)? as usize;
        Some(
            self.bytes
                .slice(start..start + (range.end - range.start) as usize),
        )
    }
}

pub(super) struct Footer {
    pub(super) schema: IpcSchema,
    pub(super) dictionaries: Vec<Block>,
    pub(super) batches: Vec<Block>,
    pub(super) metadata: Vec<(String, Bytes)>,
}

/// Where a message lies in the file.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) start: u64,
    /// Includes the prefix and the padding.
    pub(super) metadata_len: usize,
    pub(super) body_len: usize,
}

/// Where the footer is in a file of `size` bytes that ends in `tail`.
pub(super) fn locate(tail: &[u8], size: u64, limits: &Limits) -> Result<Range<u64>> {
    let claimed = tail.strip_suffix(MAGIC).and_then(<[u8]>::last_chunk);
    let Some(claimed) = claimed.filter(|_| size >= HEAD_LEN + TRAILER_LEN as u64) else {
        let cause = error!(
            Truncated,
            "the file has no footer: it is cut off, or still being written"
        );
        return Err(cause.at(size));
    };
    let len = u64::from(u32::from_le_bytes(*claimed));
    let end = size - TRAILER_LEN as u64;
    if len == 0 || len > end - HEAD_LEN {
        return Err(error!(Corrupt, "a file of {size} bytes claims a footer of {len}").at(end));
    }
    limits
        .check(Limit::MetadataSize, len)
        .map_err(|cause| cause.at(end))?;
    Ok(end - len..end)
}

impl Footer {
    /// Parses the footer that starts at the offset `start`.
    pub(super) fn parse(bytes: &[u8], start: u64, limits: &Limits) -> Result<Self> {
        Self::parse_text(bytes, start, limits).or_else(|error| {
            match with_text_metadata(bytes, Root::Footer) {
                Some(escaped) => Self::parse_text(&escaped, start, limits),
                None => Err(error),
            }
        })
    }

    fn parse_text(bytes: &[u8], start: u64, limits: &Limits) -> Result<Self> {
        let footer = verified::<arrow_ipc::Footer<'_>>(bytes, "the footer", limits)?;
        let schema = footer
            .schema()
            .ok_or_else(|| error!(Corrupt, "the footer has no schema"))?;
        let mut unclaimed = start;
        let mut block = |stored: &arrow_ipc::Block| {
            let block = Block::parse(stored, start, limits)?;
            // Blocks that overlap could make a small file take any time to read.
            let left = unclaimed.checked_sub(block.len() as u64);
            unclaimed =
                left.ok_or_else(|| error!(Corrupt, "the messages that the footer lists overlap"))?;
            Ok(block)
        };
        let pairs = footer.custom_metadata().into_iter().flatten();
        let pairs = pairs.filter_map(|pair| pair.key().zip(pair.value()));
        let mut schema = IpcSchema::parse(schema, limits)?;
        // Polars' own pairs count the rows of this file's batches.
        let carried = pairs
            .clone()
            .filter(|(key, _)| !key.starts_with("__POLARS"));
        schema
            .schema
            .metadata
            .extend(carried.map(|(key, value)| (format!("{FOOTER_PREFIX}{key}"), value)));
        let pairs = pairs
            .map(|(key, value)| to_bytes(key, value))
            .map(|(key, value)| (key.to_owned(), value.into_owned().into()));
        Ok(Self {
            schema,
            dictionaries: footer
                .dictionaries()
                .iter()
                .flatten()
                .map(&mut block)
                .collect::<Result<_>>()?,
            batches: footer
                .recordBatches()
                .iter()
                .flatten()
                .map(&mut block)
                .collect::<Result<_>>()?,
            metadata: pairs.collect(),
        })
    }
}

impl Block {
    fn parse(stored: &arrow_ipc::Block, footer_start: u64, limits: &Limits) -> Result<Self> {
        let start = stored.offset();
        let metadata_len = stored.metaDataLength();
        let body_len = stored.bodyLength();
        let end = i128::from(start) + i128::from(metadata_len) + i128::from(body_len);
        if start < HEAD_LEN as i64 || metadata_len <= 0 || body_len < 0 || end > footer_start.into()
        {
            return Err(error!(
                Corrupt,
                "the footer lists a message from byte {start} to {end}, outside the data"
            ));
        }
        Ok(Self {
            start: start as u64,
            metadata_len: limits.check(Limit::MetadataSize, metadata_len as u64)?,
            body_len: limits.check(Limit::BlockSize, body_len as u64)?,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.metadata_len + self.body_len
    }

    /// The bytes to fetch before it, so that its body is aligned for 128-bit values and views.
    pub(super) fn padding(&self) -> usize {
        // No block starts before `HEAD_LEN`, so there are 8 bytes to fetch.
        const { assert!(HEAD_LEN >= 8) };
        self.metadata_len & 8
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.start..self.start + self.len() as u64
    }

    pub(super) fn metadata(&self) -> Range<u64> {
        self.start..self.start + self.metadata_len as u64
    }

    fn content(&self, metadata: &Bytes, plan: &BatchPlan) -> Result<MessageContent> {
        let Message { content, body_len } = Message::parse_framed(metadata, &plan.limits)?;
        if body_len > self.body_len {
            return Err(error!(
                Corrupt,
                "a message has a body of {body_len} bytes, but the footer says {}", self.body_len
            ));
        }
        Ok(content)
    }

    /// The checked layout of the record batch with this `metadata`.
    pub(super) fn batch(&self, metadata: &Bytes, plan: &BatchPlan) -> Result<BatchLayout> {
        let layout = self
            .content(metadata, plan)
            .and_then(|content| match content {
                MessageContent::Batch(layout) => plan.check(&layout).map(|()| layout),
                _ => Err(error!(
                    Corrupt,
                    "the footer lists another message as a record batch"
                )),
            });
        layout.map_err(|cause| cause.at(self.start))
    }

    /// The header of the dictionary message with this `metadata`. Its id is in the schema.
    pub(super) fn dictionary(&self, metadata: &Bytes, plan: &BatchPlan) -> Result<DictionaryBatch> {
        let header = self
            .content(metadata, plan)
            .and_then(|content| match content {
                MessageContent::Dictionary(dictionary) => {
                    plan.dictionary_of_id(dictionary.id).map(|_| dictionary)
                }
                _ => Err(error!(
                    Corrupt,
                    "the footer lists another message as a dictionary"
                )),
            });
        header.map_err(|cause| cause.at(self.start))
    }
}
