//! Compresses a page and puts its header in front, and takes such a page apart again.

use arrow_buffer::Buffer;
use bytes::Bytes;

use super::page::PageEncoder;
use super::snappy_sampling::SnappyMode;
use crate::codec::spool::Spool;
use crate::compress::Method;
use crate::error::Result;
use crate::format::parquet::encoding::plain::PlainDecoder;
use crate::format::parquet::metadata::enums::PageEncoding;
use crate::format::parquet::metadata::page_header::{PageCounts, PageHeader, PageKind};
use crate::format::parquet::metadata::varint::write_varint;
use crate::format::parquet::write::shred::convert::too_large;

/// Fewer bytes than this are quicker to copy than to write as a piece of their own.
const MIN_SHARED_BYTES: usize = 32 << 10;
const MAX_HEADER_BYTES: usize = 64;

/// A page as it goes into the file.
pub(crate) struct EncodedPage {
    pub(crate) bytes: Spool,
    pub(crate) encoding: PageEncoding,
    /// With the header.
    pub(crate) uncompressed_size: usize,
    /// Whether the levels and the values shrank, if compressing them was tried.
    pub(crate) shrank: [Option<bool>; 2],
}

/// A page's bytes before compression: `body` and then `tail`.
pub(super) struct UncompressedPage<'a> {
    pub(super) body: &'a mut Vec<u8>,
    pub(super) tail: &'a [u8],
    /// How many of the leading bytes are levels.
    pub(super) levels: usize,
    pub(super) kind: PageKind,
    pub(super) encoding: PageEncoding,
    pub(super) num_values: usize,
    pub(super) counts: PageCounts,
}

/// A data page that was encoded before, decompressed.
pub(super) struct OpenedPage {
    pub(super) header: PageHeader,
    pub(super) levels: Bytes,
    pub(super) values: Bytes,
}

impl PageEncoder<'_> {
    /// Compresses a page, with the help of the empty buffer `compressed`, and adds its header.
    pub(super) fn frame(
        self,
        uncompressed: UncompressedPage<'_>,
        compressed: &mut Vec<u8>,
        snappy_modes: [SnappyMode; 2],
    ) -> Result<EncodedPage> {
        let UncompressedPage {
            body,
            mut tail,
            levels,
            mut kind,
            encoding,
            num_values,
            counts,
        } = uncompressed;
        let size = body.len() + tail.len();
        i32::try_from(size).map_err(|_| too_large())?;
        let is_v2 = matches!(kind, PageKind::DataV2 { .. });
        let uncompressed_prefix = if is_v2 { levels } else { 0 };
        // Only Snappy can compress the levels and the values without joining them first.
        if self
            .column
            .method
            .is_some_and(|method| method != Method::Snappy)
            && body.len() > uncompressed_prefix
        {
            body.extend_from_slice(std::mem::take(&mut tail));
        }
        let (levels, values) = if tail.is_empty() {
            body.split_at(levels)
        } else {
            (&body[..], tail)
        };
        let mut shrank = [None; 2];
        let mut literal = &[][..];
        match self.column.method {
            None => {}
            Some(Method::Snappy) => {
                write_varint((size - uncompressed_prefix) as u64, compressed);
                (literal, shrank[0]) =
                    snappy_modes[0].compress_part(&levels[uncompressed_prefix..], compressed);
                compressed.extend_from_slice(literal);
                (literal, shrank[1]) = snappy_modes[1].compress_part(values, compressed);
            }
            Some(method) => {
                let input = if tail.is_empty() {
                    &body[uncompressed_prefix..]
                } else {
                    tail
                };
                method.compress(self.column.compression.level(), input, compressed)?;
            }
        }
        let is_compressed = self.column.method.is_some()
            && (!is_v2 || compressed.len() + literal.len() < values.len());
        if let PageKind::DataV2 {
            is_compressed: flag,
            ..
        } = &mut kind
        {
            *flag = is_compressed;
        }
        let parts = if is_compressed {
            [&levels[..uncompressed_prefix], &compressed[..], literal]
        } else {
            [levels, &[], values]
        };

        let stored_size: usize = parts.iter().map(|part| part.len()).sum();
        i32::try_from(stored_size + MAX_HEADER_BYTES).map_err(|_| too_large())?;
        let shared = self.share(parts[2]);
        let mut page = Vec::with_capacity(
            MAX_HEADER_BYTES + stored_size - shared.as_ref().map_or(0, Buffer::len),
        );
        let crc = self.plan.options.checksums.then(|| {
            let mut checksum = crc32fast::Hasher::new();
            parts.iter().for_each(|part| checksum.update(part));
            checksum.finalize()
        });
        let header = PageHeader {
            uncompressed_size: size,
            compressed_size: stored_size,
            crc,
            kind,
            num_values,
            encoding,
        };
        header.encode(counts, &mut page);
        let uncompressed_size = page.len() + size;
        let copied = &parts[..if shared.is_some() { 2 } else { 3 }];
        copied.iter().for_each(|part| page.extend_from_slice(part));
        let mut bytes = Spool::default();
        bytes.push(page);
        bytes.push(shared.map_or_else(Bytes::new, Bytes::from));
        Ok(EncodedPage {
            bytes,
            encoding,
            uncompressed_size,
            shrank,
        })
    }

    /// `part` without a copy, if it lies inside `shared_buffer`.
    fn share(self, part: &[u8]) -> Option<Buffer> {
        let shared_buffer = self
            .shared_buffer
            .filter(|_| part.len() >= MIN_SHARED_BYTES)?;
        let offset = part
            .as_ptr()
            .addr()
            .checked_sub(shared_buffer.as_ptr().addr())?;
        (offset + part.len() <= shared_buffer.len())
            .then(|| shared_buffer.slice_with_length(offset, part.len()))
    }

    /// Undoes [`frame`](Self::frame) for a data page.
    pub(super) fn open(self, page: Bytes) -> Result<OpenedPage> {
        let (header, header_len) = PageHeader::decode(&page)?;
        let stored = page.slice(header_len..);
        let decompress = |stored: Bytes, len: usize, is_compressed: bool| -> Result<Bytes> {
            let Some(method) = self.column.method.filter(|_| is_compressed) else {
                return Ok(stored);
            };
            let mut bytes = Vec::new();
            method.decompress_exact(&stored, len, &mut bytes)?;
            Ok(bytes.into())
        };
        let (levels, values) = match header.kind {
            PageKind::DataV2 {
                repetition_bytes,
                definition_bytes,
                is_compressed,
            } => {
                let levels = repetition_bytes + definition_bytes;
                let len = header.uncompressed_size - levels;
                let values = decompress(stored.slice(levels..), len, is_compressed)?;
                (stored.slice(..levels), values)
            }
            _ => {
                let leaf = &self.column.leaf;
                let mut body =
                    PlainDecoder::new(decompress(stored, header.uncompressed_size, true)?);
                // Each kind of level has its length in front, as a byte array has.
                for max_level in [leaf.max_repetition, leaf.max_definition] {
                    if max_level > 0 {
                        body.byte_array()?;
                    }
                }
                (body.data.slice(..body.at), body.data.slice(body.at..))
            }
        };
        Ok(OpenedPage {
            header,
            levels,
            values,
        })
    }
}
