//! Parses a message's prefix and metadata. All sizes that it gives are checked to be in bounds.

use std::ops::Range;

use arrow_ipc::{BodyCompressionMethod, CompressionType, MessageHeader, MetadataVersion};
use bytes::Bytes;
use flatbuffers::{Follow, InvalidFlatbuffer, Verifiable, VerifierOptions};

use super::CONTINUATION;
use super::schema::StoredSchema;
use crate::compress::Codec;
use crate::error::{Result, error};
use crate::settings::limits::{Limit, Limits};

/// The bytes before a message's metadata.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    /// 8, or 4 before Arrow 0.15.
    pub(super) len: usize,
    /// 0 for the end marker.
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
    pub(super) content: Content,
    pub(super) body_len: usize,
}

pub(super) enum Content {
    Schema(Box<StoredSchema>),
    Dictionary {
        id: i64,
        is_delta: bool,
        layout: Layout,
    },
    Batch(Layout),
}

impl Message {
    pub(super) fn parse(metadata: Bytes, limits: &Limits) -> Result<Self> {
        let message =
            verified::<arrow_ipc::Message<'_>>(&metadata, "a message's metadata", limits)?;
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
            Layout::parse(&metadata, message, batch.ok_or_else(missing)?, body_len)
        };
        let content = match message.header_type() {
            MessageHeader::Schema => {
                let schema = message.header_as_schema().ok_or_else(missing)?;
                Content::Schema(Box::new(StoredSchema::parse(schema, limits)?))
            }
            MessageHeader::RecordBatch => Content::Batch(layout(message.header_as_record_batch())?),
            MessageHeader::DictionaryBatch => {
                let header = message.header_as_dictionary_batch().ok_or_else(missing)?;
                Content::Dictionary {
                    id: header.id(),
                    is_delta: header.isDelta(),
                    layout: layout(header.data())?,
                }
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

    /// Parses a prefix and the metadata after it, as a footer's block covers them.
    pub(super) fn parse_framed(bytes: &Bytes, limits: &Limits) -> Result<Self> {
        match Prefix::parse(bytes, limits)? {
            Some(prefix) if prefix.metadata_len > 0 && prefix.end() <= bytes.len() => {
                Self::parse(bytes.slice(prefix.len..prefix.end()), limits)
            }
            _ => Err(error!(Corrupt, "there is no message where the footer says")),
        }
    }
}

/// Where a batch's arrays lie in its body.
pub(super) struct Layout {
    pub(super) rows: usize,
    pub(super) codec: Codec,
    pub(super) body_len: usize,
    /// Unions had a validity buffer before Arrow 1.0.
    pub(super) unions_have_validity: bool,
    /// For each view array, and for the end, the data buffers of the view arrays before it.
    pub(super) data_buffers_before: Vec<usize>,
    nodes: Bytes,
    buffers: Bytes,
}

/// The size of a field node, and of a buffer's description: two 64-bit numbers.
const PAIR: usize = 16;

impl Layout {
    fn parse(
        metadata: &Bytes,
        message: arrow_ipc::Message<'_>,
        batch: arrow_ipc::RecordBatch<'_>,
        body_len: usize,
    ) -> Result<Self> {
        let nodes = batch.nodes().map_or(&[][..], |nodes| nodes.bytes());
        let buffers = batch.buffers().map_or(&[][..], |buffers| buffers.bytes());
        if let Some((len, nulls)) = pairs(nodes).find(|(len, nulls)| *len < 0 || nulls > len) {
            return Err(error!(
                Corrupt,
                "an array claims {len} values and {nulls} nulls"
            ));
        }
        let mut unclaimed = body_len as u64;
        for (start, len) in pairs(buffers).filter(|(_, len)| *len != 0) {
            if start < 0 || len < 0 || start as u64 + len as u64 > body_len as u64 {
                return Err(error!(
                    Corrupt,
                    "a buffer of {len} bytes at {start} is outside a body of {body_len}"
                ));
            }
            // Buffers that overlap could make a small input cost any time and memory.
            unclaimed = unclaimed
                .checked_sub(len as u64)
                .ok_or_else(|| error!(Corrupt, "a batch's buffers overlap"))?;
        }
        let mut data_buffers_before = Vec::new();
        if let Some(counts) = batch
            .variadicBufferCounts()
            .filter(|counts| !counts.is_empty())
        {
            let mut sum = 0_usize;
            data_buffers_before.push(sum);
            for claimed in counts {
                sum = sum.saturating_add(count(claimed, "number of buffers")?);
                if sum > buffers.len() / PAIR {
                    return Err(error!(
                        Corrupt,
                        "view arrays claim more buffers than their batch has"
                    ));
                }
                data_buffers_before.push(sum);
            }
        }
        Ok(Self {
            rows: count(batch.length(), "number of rows")?,
            codec: codec(message, batch)?,
            body_len,
            unions_have_validity: message.version() == MetadataVersion::V4,
            data_buffers_before,
            nodes: metadata.slice_ref(nodes),
            buffers: metadata.slice_ref(buffers),
        })
    }

    pub(super) fn node_count(&self) -> usize {
        self.nodes.len() / PAIR
    }

    pub(super) fn buffer_count(&self) -> usize {
        self.buffers.len() / PAIR
    }

    /// An array's length and its number of nulls, which is negative if the writer did not count.
    pub(super) fn node(&self, index: usize) -> (u64, i64) {
        let (len, nulls) = pair(&self.nodes.as_chunks().0[index]);
        (len as u64, nulls)
    }

    /// Where a buffer lies in the body.
    pub(super) fn buffer(&self, index: usize) -> Range<usize> {
        match pair(&self.buffers.as_chunks().0[index]) {
            (_, 0) => 0..0,
            (start, len) => start as usize..start as usize + len as usize,
        }
    }
}

fn pair(bytes: &[u8; PAIR]) -> (i64, i64) {
    let both = i128::from_le_bytes(*bytes);
    (both as i64, (both >> 64) as i64)
}

fn pairs(bytes: &[u8]) -> impl Iterator<Item = (i64, i64)> {
    bytes.as_chunks().0.iter().map(pair)
}

fn codec(message: arrow_ipc::Message<'_>, batch: arrow_ipc::RecordBatch<'_>) -> Result<Codec> {
    if let Some(compression) = batch.compression() {
        return match (compression.method(), compression.codec()) {
            (BodyCompressionMethod::BUFFER, CompressionType::LZ4_FRAME) => Ok(Codec::Lz4),
            (BodyCompressionMethod::BUFFER, CompressionType::ZSTD) => Ok(Codec::Zstd),
            (method, codec) => Err(error!(
                Unsupported,
                "compression {codec:?} by {method:?} is unknown"
            )),
        };
    }
    // Arrow 0.17, the first to write Feather 2, named the codec here.
    let pairs = message
        .custom_metadata()
        .filter(|_| message.version() == MetadataVersion::V4);
    let named = pairs
        .iter()
        .flatten()
        .find(|pair| pair.key() == Some("ARROW:experimental_compression"));
    match named
        .and_then(|pair| pair.value())
        .map(|name| (name, name.parse()))
    {
        None => Ok(Codec::None),
        Some((_, Ok(codec @ (Codec::None | Codec::Lz4 | Codec::Zstd)))) => Ok(codec),
        Some((name, _)) => Err(error!(Unsupported, "compression `{name}` is unknown")),
    }
}

pub(super) fn count(claimed: i64, what: &str) -> Result<usize> {
    usize::try_from(claimed).map_err(|_| error!(Corrupt, "{claimed} is not a possible {what}"))
}

/// The flatbuffer in `bytes`, once every offset in it is checked.
pub(super) fn verified<'a, T>(bytes: &'a [u8], what: &str, limits: &Limits) -> Result<T::Inner>
where
    T: Follow<'a> + Verifiable + 'a,
{
    /// The tables above a schema's top fields, and below its deepest.
    const OTHER_LEVELS: usize = 4;
    let depth = limits.get(Limit::Depth);
    // Tables may share their parts, so a few bytes can spell a vast tree.
    let options = VerifierOptions {
        max_depth: usize::try_from(depth)
            .unwrap_or(usize::MAX)
            .saturating_add(OTHER_LEVELS),
        max_tables: bytes.len(),
        max_apparent_size: bytes.len().saturating_mul(8).saturating_add(1 << 20),
        ignore_missing_null_terminator: true,
    };
    flatbuffers::root_with_opts::<T>(&options, bytes).map_err(|cause| {
        if cause == InvalidFlatbuffer::DepthLimitReached
            && let Err(too_deep) = limits.check(Limit::Depth, depth.saturating_add(1))
        {
            return too_deep;
        }
        let cause = cause.to_string();
        error!(
            Corrupt,
            "{what} is damaged: {}",
            cause.lines().next().unwrap_or_default()
        )
    })
}
