//! `PageHeader`, which precedes each page.

use super::enums::{PageEncoding, PageType};
use super::ids;
use super::thrift::FieldId;
use super::thrift::decode::{ThriftReader, required};
use super::thrift::encode::write_struct;
use crate::error::Result;

#[derive(Clone, Copy, Debug)]
pub(crate) struct PageHeader {
    pub(crate) uncompressed_size: usize,
    pub(crate) compressed_size: usize,
    /// The CRC-32 of the page as it is stored, without this header (README.md, "Checksumming").
    pub(crate) crc: Option<u32>,
    pub(crate) kind: PageKind,
    /// In a data page it counts nulls and empty lists too.
    pub(crate) num_values: usize,
    pub(crate) encoding: PageEncoding,
}

/// The page's type, with the fields that only that type has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageKind {
    Dictionary,
    DataV1 {
        repetition_encoding: PageEncoding,
        definition_encoding: PageEncoding,
    },
    /// The levels are never compressed, and `is_compressed` says whether the values are.
    DataV2 {
        repetition_bytes: usize,
        definition_bytes: usize,
        is_compressed: bool,
    },
    /// An index page, or a type from a later version. Readers skip it.
    Other,
}

impl PageKind {
    pub(crate) fn page_type(self) -> PageType {
        match self {
            Self::Dictionary => PageType::DICTIONARY_PAGE,
            Self::DataV1 { .. } => PageType::DATA_PAGE,
            Self::DataV2 { .. } => PageType::DATA_PAGE_V2,
            Self::Other => PageType::INDEX_PAGE,
        }
    }
}

/// Counts that a version 2 data page must state. The reader takes them from the levels instead.
#[derive(Clone, Copy, Default)]
pub(crate) struct PageCounts {
    pub(crate) nulls: usize,
    pub(crate) rows: usize,
}

/// The fields of the three structs of which a header holds one.
#[derive(Default)]
struct PageDetails {
    /// The field of `PageHeader` that they came from.
    field: Option<FieldId>,
    num_values: Option<usize>,
    encoding: Option<PageEncoding>,
    repetition_encoding: Option<PageEncoding>,
    definition_encoding: Option<PageEncoding>,
    repetition_bytes: Option<usize>,
    definition_bytes: Option<usize>,
    is_compressed: Option<bool>,
}

impl PageDetails {
    fn decode(&mut self, thrift: &mut ThriftReader<'_>, field: FieldId) -> Result<()> {
        use ids::{DataPageHeader as V1, DataPageHeaderV2 as V2, DictionaryPageHeader as Dict};
        const IN_V1: FieldId = ids::PageHeader::DATA_PAGE_HEADER;
        const IN_V2: FieldId = ids::PageHeader::DATA_PAGE_HEADER_V2;
        const IN_DICT: FieldId = ids::PageHeader::DICTIONARY_PAGE_HEADER;
        thrift.fields(|thrift, id| {
            self.field = Some(field);
            match (field, id) {
                (IN_V1, V1::NUM_VALUES) | (IN_V2, V2::NUM_VALUES) | (IN_DICT, Dict::NUM_VALUES) => {
                    self.num_values = Some(thrift.count()?);
                }
                (IN_V1, V1::ENCODING) | (IN_V2, V2::ENCODING) | (IN_DICT, Dict::ENCODING) => {
                    self.encoding = Some(PageEncoding(thrift.i32()?));
                }
                (IN_V1, V1::REPETITION_LEVEL_ENCODING) => {
                    self.repetition_encoding = Some(PageEncoding(thrift.i32()?));
                }
                (IN_V1, V1::DEFINITION_LEVEL_ENCODING) => {
                    self.definition_encoding = Some(PageEncoding(thrift.i32()?));
                }
                (IN_V2, V2::REPETITION_LEVELS_BYTE_LENGTH) => {
                    self.repetition_bytes = Some(thrift.count()?)
                }
                (IN_V2, V2::DEFINITION_LEVELS_BYTE_LENGTH) => {
                    self.definition_bytes = Some(thrift.count()?)
                }
                (IN_V2, V2::IS_COMPRESSED) => self.is_compressed = Some(thrift.bool()?),
                _ => {}
            }
            Ok(())
        })
    }

    fn kind(&self, page_type: PageType) -> Result<PageKind> {
        use ids::PageHeader as Id;
        Ok(match (page_type, self.field) {
            (PageType::DATA_PAGE, Some(Id::DATA_PAGE_HEADER)) => PageKind::DataV1 {
                repetition_encoding: required(self.repetition_encoding, "level_encoding")?,
                definition_encoding: required(self.definition_encoding, "level_encoding")?,
            },
            (PageType::DATA_PAGE_V2, Some(Id::DATA_PAGE_HEADER_V2)) => PageKind::DataV2 {
                repetition_bytes: required(self.repetition_bytes, "levels_byte_length")?,
                definition_bytes: required(self.definition_bytes, "levels_byte_length")?,
                is_compressed: self.is_compressed.unwrap_or(true),
            },
            (PageType::DICTIONARY_PAGE, Some(Id::DICTIONARY_PAGE_HEADER)) => PageKind::Dictionary,
            (PageType::DATA_PAGE | PageType::DATA_PAGE_V2 | PageType::DICTIONARY_PAGE, _) => {
                return required(None, "that describes the page");
            }
            _ => PageKind::Other,
        })
    }
}

impl PageHeader {
    /// Decodes the header at the start of `bytes`, and gives its length too. The error is
    /// `Truncated` if the header is longer than `bytes`.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(Self, usize)> {
        use ids::PageHeader as Id;
        let mut page_type = None;
        let mut uncompressed_size = None;
        let mut compressed_size = None;
        let mut crc = None;
        let mut details = PageDetails::default();
        let mut thrift = ThriftReader::new(bytes);
        thrift.fields(|thrift, id| {
            match id {
                Id::TYPE => page_type = Some(PageType(thrift.i32()?)),
                Id::UNCOMPRESSED_PAGE_SIZE => uncompressed_size = Some(thrift.count()?),
                Id::COMPRESSED_PAGE_SIZE => compressed_size = Some(thrift.count()?),
                Id::CRC => crc = Some(thrift.i32()? as u32),
                Id::DATA_PAGE_HEADER | Id::DICTIONARY_PAGE_HEADER | Id::DATA_PAGE_HEADER_V2 => {
                    details.decode(thrift, id)?;
                }
                _ => {}
            }
            Ok(())
        })?;
        let kind = details.kind(required(page_type, "type")?)?;
        if kind == PageKind::Other {
            details.num_values = Some(0);
            details.encoding = Some(PageEncoding::PLAIN);
        }
        let header = Self {
            compressed_size: required(compressed_size, "compressed_page_size")?,
            uncompressed_size: required(uncompressed_size, "uncompressed_page_size")?,
            crc,
            kind,
            num_values: required(details.num_values, "num_values")?,
            encoding: required(details.encoding, "encoding")?,
        };
        Ok((header, bytes.len() - thrift.rest().len()))
    }

    /// Appends the header. The caller has checked that every size and count fits an `i32`.
    pub(crate) fn encode(&self, counts: PageCounts, out: &mut Vec<u8>) {
        use ids::{DataPageHeader as V1, DataPageHeaderV2 as V2, PageHeader as Id};
        let num_values = self.num_values as i32;
        write_struct(out, |header| {
            header.i32(Id::TYPE, self.kind.page_type().0);
            header.i32(Id::UNCOMPRESSED_PAGE_SIZE, self.uncompressed_size as i32);
            header.i32(Id::COMPRESSED_PAGE_SIZE, self.compressed_size as i32);
            header.optional_i32(Id::CRC, self.crc.map(|crc| crc as i32));
            match self.kind {
                PageKind::Dictionary => header.nested(Id::DICTIONARY_PAGE_HEADER, |fields| {
                    fields.i32(ids::DictionaryPageHeader::NUM_VALUES, num_values);
                    fields.i32(ids::DictionaryPageHeader::ENCODING, self.encoding.0);
                }),
                PageKind::DataV1 {
                    repetition_encoding,
                    definition_encoding,
                } => {
                    header.nested(Id::DATA_PAGE_HEADER, |fields| {
                        fields.i32(V1::NUM_VALUES, num_values);
                        fields.i32(V1::ENCODING, self.encoding.0);
                        fields.i32(V1::DEFINITION_LEVEL_ENCODING, definition_encoding.0);
                        fields.i32(V1::REPETITION_LEVEL_ENCODING, repetition_encoding.0);
                    });
                }
                PageKind::DataV2 {
                    repetition_bytes,
                    definition_bytes,
                    is_compressed,
                } => {
                    header.nested(Id::DATA_PAGE_HEADER_V2, |fields| {
                        fields.i32(V2::NUM_VALUES, num_values);
                        fields.i32(V2::NUM_NULLS, counts.nulls as i32);
                        fields.i32(V2::NUM_ROWS, counts.rows as i32);
                        fields.i32(V2::ENCODING, self.encoding.0);
                        fields.i32(V2::DEFINITION_LEVELS_BYTE_LENGTH, definition_bytes as i32);
                        fields.i32(V2::REPETITION_LEVELS_BYTE_LENGTH, repetition_bytes as i32);
                        fields.bool(V2::IS_COMPRESSED, is_compressed);
                    });
                }
                PageKind::Other => {}
            }
        });
    }

    #[inline]
    pub(crate) fn is_data(&self) -> bool {
        matches!(self.kind, PageKind::DataV1 { .. } | PageKind::DataV2 { .. })
    }
}
