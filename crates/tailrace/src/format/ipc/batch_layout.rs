//! The header of a record batch: the field nodes and buffer positions that describe its body
//! (Columnar Format, "RecordBatch message").

use std::ops::Range;

use arrow_ipc::{BodyCompressionMethod, CompressionType, MetadataVersion};
use bytes::Bytes;

use super::verify::count;
use crate::compress::Codec;
use crate::error::{Result, error};

/// Where a batch's arrays lie in its body. Every buffer is known to lie inside the body.
pub(super) struct BatchLayout {
    pub(super) rows: usize,
    pub(super) codec: Codec,
    pub(super) body_len: usize,
    /// Unions have a validity bitmap in V4 but not in V5 (`Schema.fbs`, `MetadataVersion`).
    pub(super) unions_have_validity: bool,
    /// Running totals of `variadicBufferCounts`, from 0: the data buffers before each view array,
    /// and then their total. Empty without view arrays (Columnar Format, "Variadic buffers").
    pub(super) variadic_offsets: Vec<usize>,
    nodes: Bytes,
    buffers: Bytes,
}

/// A `FieldNode` and a `Buffer` are each a pair of 64-bit integers.
const PAIR_BYTES: usize = 16;

impl BatchLayout {
    pub(super) fn parse(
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
        let mut variadic_offsets = Vec::new();
        if let Some(counts) = batch
            .variadicBufferCounts()
            .filter(|counts| !counts.is_empty())
        {
            let mut sum = 0_usize;
            variadic_offsets.push(sum);
            for claimed in counts {
                sum = sum.saturating_add(count(claimed, "number of buffers")?);
                if sum > buffers.len() / PAIR_BYTES {
                    return Err(error!(
                        Corrupt,
                        "view arrays claim more buffers than their batch has"
                    ));
                }
                variadic_offsets.push(sum);
            }
        }
        Ok(Self {
            rows: count(batch.length(), "number of rows")?,
            codec: codec(message, batch)?,
            body_len,
            unions_have_validity: message.version() == MetadataVersion::V4,
            variadic_offsets,
            nodes: metadata.slice_ref(nodes),
            buffers: metadata.slice_ref(buffers),
        })
    }

    pub(super) fn node_count(&self) -> usize {
        self.nodes.len() / PAIR_BYTES
    }

    pub(super) fn buffer_count(&self) -> usize {
        self.buffers.len() / PAIR_BYTES
    }

    /// A field node: an array's length and null count. The count is negative if it is unknown.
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

fn pair(bytes: &[u8; PAIR_BYTES]) -> (i64, i64) {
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
    // Arrow 0.17, the first to write Feather V2, named the codec in the custom metadata.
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
