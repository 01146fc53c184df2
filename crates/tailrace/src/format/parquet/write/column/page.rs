//! Encodes the levels and values of one page.

use std::cell::Cell;

use arrow_buffer::Buffer;

use super::frame::{EncodedPage, OpenedPage, UncompressedPage};
use super::snappy_sampling::SnappyMode;
use super::statistics::{ColumnStats, PageStats};
use crate::error::Result;
use crate::format::parquet::encoding::rle::encode::{encode_booleans, encode_ids};
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::encoding::{alp, byte_stream_split, delta, delta_byte_array, plain};
use crate::format::parquet::metadata::enums::PageEncoding;
use crate::format::parquet::metadata::page_header::{PageCounts, PageKind};
use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::write::options::{Encoding, PageVersion};
use crate::format::parquet::write::plan::{ColumnPlan, WritePlan};
use crate::format::parquet::write::shred::convert::too_large;
use crate::format::parquet::write::shred::levels::PageLevels;

/// A buffer that grew beyond this for one huge value is not kept.
const MAX_SCRATCH_BYTES: usize = 4 << 20;
/// Fewer readers know `RLE` for booleans, so it is not used to shrink a page of less than this.
const MIN_RLE_BYTES: usize = 256;

// Reached by `try_with`, since a small file may be coded on a thread that is ending.
thread_local! {
    static SCRATCH: Cell<[Vec<u8>; 2]> = Cell::default();
}

pub(super) enum PageValues<'a> {
    Values(&'a Values<'a>),
    /// Ids in a dictionary that has this many entries so far.
    Ids(&'a [u32], usize),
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

impl PageEncoder<'_> {
    /// `PLAIN_DICTIONARY` is deprecated, but it is all that readers of format version 1 know.
    fn uses_legacy_dictionary_encoding(self) -> bool {
        self.plan.options.compatible && self.plan.options.page_version == PageVersion::V1
    }

    /// Encodes a data page. `snappy_modes` are for its levels and its values.
    pub(super) fn data(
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

    /// Encodes a data page without a dictionary. Its statistics are found unless they are known.
    pub(crate) fn values(
        self,
        levels: &PageLevels,
        values: &Values<'_>,
        known_stats: Option<PageStats>,
        snappy_modes: [SnappyMode; 2],
    ) -> Result<EncodedDataPage> {
        let column_type = &self.column.leaf.column_type;
        let by_value = || PageStats::of(values, column_type, self.plan.options.statistics_size);
        let stats = known_stats
            .or_else(|| self.column.statistics.then(by_value))
            .unwrap_or_default();
        self.data(levels, PageValues::Values(values), stats, snappy_modes)
    }

    /// The data page `page` with `content` in place of its values.
    pub(super) fn with_values(
        self,
        page: &OpenedPage,
        counts: PageCounts,
        content: PageValues<'_>,
    ) -> Result<EncodedPage> {
        with_scratch(|body, compressed| {
            body.extend_from_slice(&page.levels);
            let (encoding, tail) = self.encode(content, body);
            let uncompressed = UncompressedPage {
                body,
                tail,
                levels: page.levels.len(),
                kind: page.header.kind,
                encoding,
                num_values: page.header.num_values,
                counts,
            };
            self.frame(uncompressed, compressed, [SnappyMode::FIRST_TRY; 2])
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
                encode_ids(ids, entries, body);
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
        let physical = self.column.leaf.column_type.physical;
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
            _ if physical == PhysicalType::Boolean => self.encode_booleans(values, body),
            _ => return (PageEncoding::PLAIN, plain::encode(values, physical, body)),
        };
        (encoding, &[])
    }

    /// Appends booleans as runs if that takes a quarter of the space, or else bit-packed.
    fn encode_booleans(self, values: &Values<'_>, body: &mut Vec<u8>) -> PageEncoding {
        let start = body.len();
        plain::encode(values, PhysicalType::Boolean, body);
        let packed = &body[start..];
        if self.column.encoding == Encoding::Auto
            && !self.plan.options.compatible
            && packed.len() >= MIN_RLE_BYTES
            && let Some(runs) = encode_booleans(packed, values.len(), packed.len() / 4)
        {
            body.truncate(start);
            body.extend(runs);
            return PageEncoding::RLE;
        }
        PageEncoding::PLAIN
    }
}

/// Calls `work` with two empty buffers, which the thread reuses so that they stay in its cache.
fn with_scratch<R>(work: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>) -> R) -> R {
    let [mut body, mut compressed] = SCRATCH.try_with(Cell::take).unwrap_or_default();
    let result = work(&mut body, &mut compressed);
    let _ = SCRATCH.try_with(|kept| {
        kept.set([body, compressed].map(|mut buffer| {
            buffer.clear();
            if buffer.capacity() > MAX_SCRATCH_BYTES {
                Vec::new()
            } else {
                buffer
            }
        }))
    });
    result
}
