//! Encodes and compresses one page, and puts its header in front.

use std::cell::Cell;

use arrow_buffer::Buffer;
use bytes::Bytes;

use super::snappy_sampling::SnappyMode;
use super::statistics::{ColumnStats, PageStats};
use crate::codec::spool::Spool;
use crate::compress::Method;
use crate::error::Result;
use crate::format::parquet::encoding::rle::encode::{bit_width, encode_ids};
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::encoding::{alp, byte_stream_split, delta, delta_byte_array, plain};
use crate::format::parquet::metadata::enums::{PageEncoding, PageType};
use crate::format::parquet::metadata::page_header::{PageCounts, PageHeader, PageKind};
use crate::format::parquet::metadata::varint::write_varint;
use crate::format::parquet::write::options::{Encoding, PageVersion};
use crate::format::parquet::write::plan::{ColumnPlan, WritePlan};
use crate::format::parquet::write::shred::convert::too_large;
use crate::format::parquet::write::shred::levels::PageLevels;

/// A buffer that grew beyond this for one huge value is not kept.
const MAX_SCRATCH_BYTES: usize = 4 << 20;
/// Fewer bytes than this are quicker to copy than to write as a piece of their own.
const MIN_SHARED_BYTES: usize = 32 << 10;
const MAX_HEADER_BYTES: usize = 64;

thread_local! {
    static SCRATCH: Cell<[Vec<u8>; 2]> = Cell::default();
}

pub(crate) enum PageValues<'a> {
    Values(&'a Values<'a>),
    /// Ids in a dictionary that has this many entries so far.
    Ids(&'a [u32], usize),
}

/// A page as it goes into the file.
pub(crate) struct EncodedPage {
    pub(crate) bytes: Spool,
    pub(crate) page_type: PageType,
    pub(crate) encoding: PageEncoding,
    /// With the header.
    pub(crate) uncompressed_size: usize,
    /// Whether the levels and the values shrank, if compressing them was tried.
    pub(crate) shrank: [Option<bool>; 2],
}

pub(crate) struct EncodedDataPage {
    pub(crate) encoded: EncodedPage,
    pub(crate) rows: usize,
    pub(crate) statistics: ColumnStats,
}

/// Encodes the pages of one column.
#[derive(Clone, Copy)]
pub(crate) struct PageEncoder<'a> {
    pub(crate) plan: &'a WritePlan,
    pub(crate) column: &'a ColumnPlan,
    /// An Arrow buffer that pages may point into instead of copying from it.
    pub(crate) shared_buffer: Option<&'a Buffer>,
}

/// A page's bytes before compression: `body` and then `tail`.
struct UncompressedPage<'a> {
    body: &'a mut Vec<u8>,
    tail: &'a [u8],
    /// How many of the leading bytes are levels.
    levels: usize,
    kind: PageKind,
    encoding: PageEncoding,
    num_values: usize,
    counts: PageCounts,
}

impl PageEncoder<'_> {
    /// `PLAIN_DICTIONARY` is deprecated, but it is all that readers of format version 1 know.
    fn uses_legacy_dictionary_encoding(self) -> bool {
        self.plan.options.compatible && self.plan.options.page_version == PageVersion::V1
    }

    /// Encodes a data page. `snappy_modes` are for its levels and its values.
    pub(crate) fn data(
        self,
        levels: &PageLevels,
        content: PageValues<'_>,
        stats: PageStats,
        snappy_modes: [SnappyMode; 2],
    ) -> Result<EncodedDataPage> {
        let leaf = &self.column.leaf;
        let is_v2 = self.plan.options.page_version == PageVersion::V2;
        i32::try_from(levels.slots).map_err(|_| too_large())?;
        let nulls = levels.slots
            - match content {
                PageValues::Values(values) => values.len(),
                PageValues::Ids(ids, _) => ids.len(),
            };
        let encoded = with_scratch(|body, compressed| {
            // In version 1, each kind of level has a 4-byte length in front (Encodings.md, "Run Length
            // Encoding / Bit-Packing Hybrid").
            let mut section = |max_level: u8, encode: &dyn Fn(&mut Vec<u8>)| {
                let start = body.len();
                let prefix = if is_v2 { 0 } else { 4 };
                if max_level == 0 {
                    return 0;
                }
                body.resize(start + prefix, 0);
                encode(body);
                let len = body.len() - start - prefix;
                body[start..start + prefix].copy_from_slice(&(len as u32).to_le_bytes()[..prefix]);
                len
            };
            let repetition_bytes = section(leaf.max_repetition, &|out| {
                levels.encode_repetitions(leaf, out)
            });
            let definition_bytes = section(leaf.max_definition, &|out| {
                levels.encode_definitions(leaf, out)
            });
            let level_bytes = body.len();
            let kind = if is_v2 {
                PageKind::DataV2 {
                    repetition_bytes,
                    definition_bytes,
                    is_compressed: false,
                }
            } else {
                PageKind::DataV1 {
                    repetition_encoding: PageEncoding::RLE,
                    definition_encoding: PageEncoding::RLE,
                }
            };
            let (encoding, tail) = self.encode(content, body);
            let uncompressed = UncompressedPage {
                body,
                tail,
                levels: level_bytes,
                kind,
                encoding,
                num_values: levels.slots,
                counts: PageCounts {
                    nulls,
                    rows: levels.rows,
                },
            };
            self.frame(uncompressed, compressed, snappy_modes)
        })?;
        let bounds = stats.bounds.filter(|_| self.column.statistics);
        let statistics = ColumnStats {
            slots: levels.slots as u64,
            nulls: nulls as u64,
            nans: stats.nans as u64,
            bounds,
        };
        Ok(EncodedDataPage {
            encoded,
            rows: levels.rows,
            statistics,
        })
    }

    pub(crate) fn dictionary(self, entries: &Values<'_>) -> Result<EncodedPage> {
        let encoding = if self.uses_legacy_dictionary_encoding() {
            PageEncoding::PLAIN_DICTIONARY
        } else {
            PageEncoding::PLAIN
        };
        with_scratch(|body, compressed| {
            let tail = plain::encode(entries, self.column.leaf.column_type.physical, body);
            let uncompressed = UncompressedPage {
                body,
                tail,
                levels: 0,
                kind: PageKind::Dictionary,
                encoding,
                num_values: entries.len(),
                counts: PageCounts::default(),
            };
            self.frame(uncompressed, compressed, [SnappyMode::FIRST_TRY; 2])
        })
    }

    /// Appends the encoded values to `body`, or returns them if they are encoded already.
    fn encode<'a>(self, content: PageValues<'a>, body: &mut Vec<u8>) -> (PageEncoding, &'a [u8]) {
        let values = match content {
            PageValues::Values(values) => values,
            PageValues::Ids(ids, entries) => {
                let width = bit_width(entries.saturating_sub(1));
                body.push(width as u8);
                encode_ids(ids, width, body);
                return (
                    if self.uses_legacy_dictionary_encoding() {
                        PageEncoding::PLAIN_DICTIONARY
                    } else {
                        PageEncoding::RLE_DICTIONARY
                    },
                    &[],
                );
            }
        };
        let encoding = match (self.column.encoding, values) {
            (Encoding::Delta, Values::Bits32(words)) => {
                delta::encode_32(words, body);
                PageEncoding::DELTA_BINARY_PACKED
            }
            (Encoding::Delta, Values::Bits64(words)) => {
                delta::encode_64(words, body);
                PageEncoding::DELTA_BINARY_PACKED
            }
            (Encoding::Delta, _) => {
                delta_byte_array::encode_with_prefixes(values, body);
                PageEncoding::DELTA_BYTE_ARRAY
            }
            (Encoding::DeltaLength, _) => {
                delta_byte_array::encode_with_lengths(values, body);
                PageEncoding::DELTA_LENGTH_BYTE_ARRAY
            }
            (Encoding::Alp, Values::Bits32(words)) => {
                alp::encode::<f32>(bytemuck::cast_slice(words), body);
                PageEncoding::ALP
            }
            (Encoding::Alp, Values::Bits64(words)) => {
                alp::encode::<f64>(bytemuck::cast_slice(words), body);
                PageEncoding::ALP
            }
            (Encoding::ByteStreamSplit, _) => {
                byte_stream_split::encode(values, body);
                PageEncoding::BYTE_STREAM_SPLIT
            }
            _ => {
                let physical = self.column.leaf.column_type.physical;
                return (PageEncoding::PLAIN, plain::encode(values, physical, body));
            }
        };
        (encoding, &[])
    }

    /// Compresses a page, with the help of the empty buffer `compressed`, and adds its header.
    fn frame(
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
            page_type: kind.page_type(),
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
}

/// Calls `work` with two empty buffers, which the thread reuses so that they stay in its cache.
fn with_scratch<R>(work: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>) -> R) -> R {
    let [mut body, mut compressed] = SCRATCH.take();
    let result = work(&mut body, &mut compressed);
    SCRATCH.set([body, compressed].map(|mut buffer| {
        buffer.clear();
        if buffer.capacity() > MAX_SCRATCH_BYTES {
            Vec::new()
        } else {
            buffer
        }
    }));
    result
}
