//! Lays out, compresses and frames one page.

use std::cell::Cell;

use arrow_buffer::Buffer;
use bytes::Bytes;

use super::convert::too_large;
use super::effort::Effort;
use super::levels::Levels;
use super::options::{Encoding, PageVersion};
use super::plan::{Column, Plan};
use super::statistics::{Statistics, Survey};
use super::thrift::{Fields, varint, write_struct};
use super::types::Physical;
use super::values::Values;
use super::{delta, hybrid};
use crate::codec::spool::Spool;
use crate::compress::Method;
use crate::error::Result;
use crate::kernel::pack::pack_bytes;

/// A buffer that grew beyond this for one huge value is not kept.
const LARGEST_SCRATCH: usize = 4 << 20;
/// Less than this is quicker to copy than to write by itself.
const SMALLEST_LOAN: usize = 32 << 10;
const LONGEST_HEADER: usize = 64;

thread_local! {
    static SCRATCH: Cell<[Vec<u8>; 2]> = Cell::default();
}

/// An encoding as the format numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wire {
    Plain = 0,
    PlainDictionary = 2,
    Rle = 3,
    DeltaBinaryPacked = 5,
    DeltaLengthByteArray = 6,
    DeltaByteArray = 7,
    RleDictionary = 8,
    ByteStreamSplit = 9,
}

impl Wire {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::PlainDictionary => "PLAIN_DICTIONARY",
            Self::Rle => "RLE",
            Self::DeltaBinaryPacked => "DELTA_BINARY_PACKED",
            Self::DeltaLengthByteArray => "DELTA_LENGTH_BYTE_ARRAY",
            Self::DeltaByteArray => "DELTA_BYTE_ARRAY",
            Self::RleDictionary => "RLE_DICTIONARY",
            Self::ByteStreamSplit => "BYTE_STREAM_SPLIT",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PageKind {
    Data = 0,
    Dictionary = 2,
    DataV2 = 3,
}

pub(super) enum Content<'a> {
    Values(&'a Values<'a>),
    /// Ids in a dictionary that has this many entries so far.
    Ids(&'a [u32], usize),
}

/// A page as it goes into the file.
pub(super) struct Framed {
    pub(super) bytes: Spool,
    pub(super) kind: PageKind,
    pub(super) encoding: Wire,
    /// With the header.
    pub(super) uncompressed_size: usize,
    /// Whether compressing the levels and the values gained, if that was found out.
    pub(super) shrank: [Option<bool>; 2],
}

pub(super) struct DataPage {
    pub(super) framed: Framed,
    pub(super) rows: usize,
    pub(super) statistics: Statistics,
}

/// Makes the pages of one column.
#[derive(Clone, Copy)]
pub(super) struct Pager<'a> {
    pub(super) plan: &'a Plan,
    pub(super) column: &'a Column,
    /// An Arrow buffer that pages may point into instead of copying from it.
    pub(super) lender: Option<&'a Buffer>,
}

/// A page's bytes before compression: `body` and then `tail`.
struct Layout<'a> {
    body: &'a mut Vec<u8>,
    tail: &'a [u8],
    /// How many of the leading bytes are levels.
    levels: usize,
    kind: PageKind,
    encoding: Wire,
}

impl Pager<'_> {
    fn has_old_dictionaries(self) -> bool {
        self.plan.options.compatible && self.plan.options.page_version == PageVersion::V1
    }

    /// `efforts` are for the levels and the values.
    pub(super) fn data(
        self,
        levels: &Levels,
        content: Content<'_>,
        survey: Survey,
        efforts: [Effort; 2],
    ) -> Result<DataPage> {
        let leaf = &self.column.leaf;
        let is_v2 = self.plan.options.page_version == PageVersion::V2;
        let slots = i32::try_from(levels.slots).map_err(|_| too_large())?;
        let nulls = levels.slots
            - match content {
                Content::Values(values) => values.len(),
                Content::Ids(ids, _) => ids.len(),
            };
        let framed = with_scratch(|body, packed| {
            let mut section = |max_level: u8, encode: &dyn Fn(&mut Vec<u8>)| {
                let (start, prefix) = (body.len(), if is_v2 { 0 } else { 4 });
                if max_level == 0 {
                    return 0;
                }
                body.resize(start + prefix, 0);
                encode(body);
                let len = (body.len() - start - prefix) as i32;
                body[start..start + prefix].copy_from_slice(&len.to_le_bytes()[..prefix]);
                len
            };
            let repetitions = section(leaf.max_repetition, &|out| {
                levels.encode_repetitions(leaf, out)
            });
            let definitions = section(leaf.max_definition, &|out| {
                levels.encode_definitions(leaf, out)
            });
            let level_bytes = body.len();
            let kind = if is_v2 {
                PageKind::DataV2
            } else {
                PageKind::Data
            };
            let (encoding, tail) = self.encode(content, body);
            self.frame(
                Layout {
                    body,
                    tail,
                    levels: level_bytes,
                    kind,
                    encoding,
                },
                packed,
                efforts,
                |header, is_compressed| {
                    header.nested(if is_v2 { 8 } else { 5 }, |fields| {
                        fields.i32(1, slots);
                        if is_v2 {
                            fields.i32(2, nulls as i32);
                            fields.i32(3, levels.rows as i32);
                            fields.i32(4, encoding as i32);
                            fields.i32(5, definitions);
                            fields.i32(6, repetitions);
                            fields.bool(7, is_compressed);
                        } else {
                            fields.i32(2, encoding as i32);
                            fields.i32(3, Wire::Rle as i32);
                            fields.i32(4, Wire::Rle as i32);
                        }
                    });
                },
            )
        })?;
        let bounds = survey.bounds.filter(|_| self.column.statistics);
        let statistics = Statistics {
            slots: levels.slots as u64,
            nulls: nulls as u64,
            nans: survey.nans as u64,
            bounds,
        };
        Ok(DataPage {
            framed,
            rows: levels.rows,
            statistics,
        })
    }

    pub(super) fn dictionary(self, entries: &Values<'_>) -> Result<Framed> {
        let encoding = if self.has_old_dictionaries() {
            Wire::PlainDictionary
        } else {
            Wire::Plain
        };
        with_scratch(|body, packed| {
            let tail = entries.plain(body);
            let layout = Layout {
                body,
                tail,
                levels: 0,
                kind: PageKind::Dictionary,
                encoding,
            };
            self.frame(layout, packed, [Effort::Sample(8); 2], |header, _| {
                header.nested(7, |fields| {
                    fields.i32(1, entries.len() as i32);
                    fields.i32(2, encoding as i32);
                });
            })
        })
    }

    /// Appends the values to `body`, or returns them where they need no change.
    fn encode<'a>(self, content: Content<'a>, body: &mut Vec<u8>) -> (Wire, &'a [u8]) {
        let values = match content {
            Content::Values(values) => values,
            Content::Ids(ids, entries) => {
                let width = hybrid::width(entries.saturating_sub(1));
                body.push(width as u8);
                hybrid::encode_ids(ids, width, body);
                return (
                    if self.has_old_dictionaries() {
                        Wire::PlainDictionary
                    } else {
                        Wire::RleDictionary
                    },
                    &[],
                );
            }
        };
        let (encoding, ()) = match (self.column.encoding, values) {
            (Encoding::Delta, Values::Narrow(words)) => {
                (Wire::DeltaBinaryPacked, delta::narrow(words, body))
            }
            (Encoding::Delta, Values::Wide(words)) => {
                (Wire::DeltaBinaryPacked, delta::wide(words, body))
            }
            (Encoding::Delta, _) => (Wire::DeltaByteArray, delta::prefixes(values, body)),
            (Encoding::DeltaLength, _) => {
                (Wire::DeltaLengthByteArray, delta::lengths(values, body))
            }
            (Encoding::ByteStreamSplit, _) => (Wire::ByteStreamSplit, delta::split(values, body)),
            _ if self.column.leaf.storage.physical == Physical::Boolean => {
                (Wire::Plain, pack_bytes(values.data(), 1, body))
            }
            _ => return (Wire::Plain, values.plain(body)),
        };
        (encoding, &[])
    }

    /// `describe` writes the header's own part, and learns whether the values are compressed.
    fn frame(
        self,
        layout: Layout<'_>,
        packed: &mut Vec<u8>,
        efforts: [Effort; 2],
        describe: impl FnOnce(&mut Fields<'_>, bool),
    ) -> Result<Framed> {
        let Layout {
            body,
            mut tail,
            levels,
            kind,
            encoding,
        } = layout;
        let size = body.len() + tail.len();
        i32::try_from(size).map_err(|_| too_large())?;
        let is_v2 = kind == PageKind::DataV2;
        let exposed = if is_v2 { levels } else { 0 };
        if self.column.method.is_some_and(|it| it != Method::Snappy) && body.len() > exposed {
            body.extend_from_slice(std::mem::take(&mut tail));
        }
        let (levels, values) = if tail.is_empty() {
            body.split_at(levels)
        } else {
            (&body[..], tail)
        };
        let (mut shrank, mut literal) = ([None; 2], &[][..]);
        match self.column.method {
            None => {}
            Some(Method::Snappy) => {
                varint((size - exposed) as u64, packed);
                (literal, shrank[0]) = efforts[0].snappy(&levels[exposed..], packed);
                packed.extend_from_slice(literal);
                (literal, shrank[1]) = efforts[1].snappy(values, packed);
            }
            Some(method) => {
                let input = if tail.is_empty() {
                    &body[exposed..]
                } else {
                    tail
                };
                method.compress(self.column.compression.level(), input, packed)?;
            }
        }
        let is_compressed =
            self.column.method.is_some() && (!is_v2 || packed.len() + literal.len() < values.len());
        let parts = if is_compressed {
            [&levels[..exposed], &packed[..], literal]
        } else {
            [levels, &[], values]
        };

        let stored_size: usize = parts.iter().map(|part| part.len()).sum();
        i32::try_from(stored_size + LONGEST_HEADER).map_err(|_| too_large())?;
        let loan = self.loan(parts[2]);
        let mut page =
            Vec::with_capacity(LONGEST_HEADER + stored_size - loan.as_ref().map_or(0, Buffer::len));
        write_struct(&mut page, |header| {
            header.i32(1, kind as i32);
            header.i32(2, size as i32);
            header.i32(3, stored_size as i32);
            if self.plan.options.checksums {
                let mut checksum = crc32fast::Hasher::new();
                parts.iter().for_each(|part| checksum.update(part));
                header.i32(4, checksum.finalize() as i32);
            }
            describe(header, is_compressed);
        });
        let uncompressed_size = page.len() + size;
        let copied = &parts[..if loan.is_some() { 2 } else { 3 }];
        copied.iter().for_each(|part| page.extend_from_slice(part));
        let mut bytes = Spool::default();
        bytes.push(page);
        bytes.push(loan.map_or_else(Bytes::new, Bytes::from));
        Ok(Framed {
            bytes,
            kind,
            encoding,
            uncompressed_size,
            shrank,
        })
    }

    /// `part` as a share of the lender, if it lies in that.
    fn loan(self, part: &[u8]) -> Option<Buffer> {
        let lender = self.lender.filter(|_| part.len() >= SMALLEST_LOAN)?;
        let offset = part.as_ptr().addr().checked_sub(lender.as_ptr().addr())?;
        (offset + part.len() <= lender.len()).then(|| lender.slice_with_length(offset, part.len()))
    }
}

/// Lends `work` two empty buffers that are warm from the last page.
fn with_scratch<R>(work: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>) -> R) -> R {
    let [mut body, mut packed] = SCRATCH.take();
    let result = work(&mut body, &mut packed);
    SCRATCH.set([body, packed].map(|mut buffer| {
        buffer.clear();
        if buffer.capacity() > LARGEST_SCRATCH {
            Vec::new()
        } else {
            buffer
        }
    }));
    result
}
