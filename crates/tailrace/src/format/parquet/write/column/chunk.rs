//! A column chunk's pages, and the metadata that describes them.

use std::cmp::Ordering;

use super::extreme_entries::ExtremeEntries;
use super::frame::EncodedPage;
use super::page::{EncodedDataPage, PageEncoder, PageValues};
use super::snappy_sampling::SnappyMode;
use super::statistics::{ColumnStats, PageStats, compare};
use crate::codec::spool::Spool;
use crate::error::Result;
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::metadata::column_chunk::{ColumnMetaData, PageEncodingStats};
use crate::format::parquet::metadata::enums::{BoundaryOrder, PageEncoding, PageType};
use crate::format::parquet::metadata::page_index::{
    ColumnIndexEntry, PageLocation, encode_column_index,
};
use crate::format::parquet::metadata::statistics::GeospatialStatistics;
use crate::format::parquet::metadata::types::{ColumnType, SortOrder};
use crate::format::parquet::write::options::PageVersion;
use crate::format::parquet::write::plan::ColumnPlan;
use crate::format::parquet::write::shred::levels::PageLevels;

#[derive(Clone, Copy)]
pub(super) struct PageEntry {
    pub(super) size: u32,
    pub(super) rows: u32,
    uncompressed_size: u32,
    encoding: PageEncoding,
}

impl PageEntry {
    fn of(page: &EncodedPage, rows: u32) -> Self {
        Self {
            size: page.bytes.len() as u32,
            rows,
            uncompressed_size: page.uncompressed_size as u32,
            encoding: page.encoding,
        }
    }
}

/// The data pages so far. Those that use the dictionary come first: the specification knows only the
/// fallback from it (Encodings.md, "Dictionary Encoding"), and readers may rely on that.
#[derive(Default)]
pub(crate) struct ChunkBuilder {
    dictionary_encoded: Spool,
    /// The pages after those.
    pub(super) fallback: Spool,
    first_fallback: usize,
    pages: Vec<PageEntry>,
    statistics: Vec<ColumnStats>,
    extremes: ExtremeEntries,
    /// Whether the levels and the values shrank when compressing them was last tried.
    pub(crate) shrank: [Option<bool>; 2],
}

impl ChunkBuilder {
    /// How to compress the levels and the values of the page that comes `ahead` pages after the
    /// next.
    pub(crate) fn snappy_modes(&self, ahead: usize) -> [SnappyMode; 2] {
        self.shrank
            .map(|shrank| SnappyMode::for_page(self.pages.len() + ahead, shrank))
    }

    pub(crate) fn spools(&mut self) -> [&mut Spool; 2] {
        [&mut self.dictionary_encoded, &mut self.fallback]
    }

    pub(crate) fn push(&mut self, page: EncodedDataPage) {
        let encoded = page.encoded;
        self.shrank = [0, 1].map(|part| encoded.shrank[part].or(self.shrank[part]));
        self.pages.push(PageEntry::of(&encoded, page.rows as u32));
        self.statistics.push(page.statistics);
        if let PageEncoding::RLE_DICTIONARY | PageEncoding::PLAIN_DICTIONARY = encoded.encoding {
            self.first_fallback += 1;
            debug_assert_eq!(self.first_fallback, self.pages.len());
            self.dictionary_encoded.append(encoded.bytes);
        } else {
            self.fallback.append(encoded.bytes);
        }
    }

    /// Adds a page of `ids`. Its statistics are found from `entries` unless they are known.
    pub(super) fn push_ids(
        &mut self,
        page_encoder: PageEncoder<'_>,
        levels: &PageLevels,
        ids: &[u32],
        entries: &Values<'_>,
        known_stats: Option<PageStats>,
    ) -> Result<()> {
        let column = page_encoder.column;
        let limit = page_encoder.plan.options.statistics_size;
        let by_id = || {
            PageStats::of_entries(
                entries,
                ids,
                &mut self.extremes,
                &column.leaf.column_type,
                limit,
            )
        };
        let stats = known_stats
            .or_else(|| column.statistics.then(by_id))
            .unwrap_or_default();
        let content = PageValues::Ids(ids, entries.len());
        self.push(page_encoder.data(levels, content, stats, self.snappy_modes(0))?);
        Ok(())
    }

    /// The pages in `fallback`.
    pub(super) fn fallback_pages(
        &self,
    ) -> impl DoubleEndedIterator<Item = (&PageEntry, &ColumnStats)> {
        let first = self.first_fallback;
        self.pages[first..].iter().zip(&self.statistics[first..])
    }

    /// Replaces the pages in `fallback` with the same rows in dictionary encoding.
    pub(super) fn replace_fallback(&mut self, pages: Vec<EncodedPage>) {
        for (entry, page) in self.pages[self.first_fallback..].iter_mut().zip(pages) {
            *entry = PageEntry::of(&page, entry.rows);
            self.dictionary_encoded.append(page.bytes);
        }
        self.first_fallback = self.pages.len();
        self.fallback = Spool::default();
        // Whether values shrank says nothing about ids.
        self.shrank[1] = None;
    }

    pub(crate) fn finish(
        self,
        page_encoder: PageEncoder<'_>,
        dictionary: Option<EncodedPage>,
        bloom_filter: Option<Vec<u8>>,
    ) -> EncodedChunk {
        let mut encoding_stats: Vec<PageEncodingStats> = Vec::new();
        let mut uncompressed_size = 0;
        let mut count = |page_type, page: &PageEntry| {
            uncompressed_size += u64::from(page.uncompressed_size);
            let is_same = |stats: &&mut PageEncodingStats| {
                stats.page_type == page_type && stats.encoding == page.encoding
            };
            match encoding_stats.iter_mut().find(is_same) {
                Some(stats) => stats.count += 1,
                None => encoding_stats.push(PageEncodingStats {
                    page_type,
                    encoding: page.encoding,
                    count: 1,
                }),
            }
        };
        let mut data = Spool::default();
        if let Some(dictionary) = dictionary {
            count(PageType::DICTIONARY_PAGE, &PageEntry::of(&dictionary, 0));
            data = dictionary.bytes;
        }
        let page_type = match page_encoder.plan.options.page_version {
            PageVersion::V1 => PageType::DATA_PAGE,
            PageVersion::V2 => PageType::DATA_PAGE_V2,
        };
        self.pages.iter().for_each(|page| count(page_type, page));
        let dictionary_size = data.len();
        data.append(self.dictionary_encoded);
        data.append(self.fallback);
        let mut statistics = ColumnStats::default();
        self.statistics
            .iter()
            .for_each(|page| statistics.merge(page, &page_encoder.column.leaf.column_type));
        let has_index = page_encoder.plan.options.page_index;
        EncodedChunk {
            size: data.len(),
            geospatial: None,
            outgrows_keys: false,
            categories: None,
            data,
            bloom_filter,
            dictionary_size,
            uncompressed_size,
            column_index: if has_index {
                column_index(&self.statistics, page_encoder.column)
            } else {
                Vec::new()
            },
            pages: if has_index { self.pages } else { Vec::new() },
            encoding_stats,
            statistics,
        }
    }
}

pub(crate) struct EncodedChunk {
    pub(crate) data: Spool,
    pub(crate) bloom_filter: Option<Vec<u8>>,
    pub(crate) size: u64,
    pub(crate) uncompressed_size: u64,
    pub(crate) statistics: ColumnStats,
    /// The encoded `ColumnIndex`, or nothing.
    pub(crate) column_index: Vec<u8>,
    pub(crate) geospatial: Option<Box<GeospatialStatistics>>,
    /// Whether its dictionary has more values than the Arrow type has keys for.
    pub(crate) outgrows_keys: bool,
    /// The values of an ordered dictionary.
    pub(crate) categories: Option<Values<'static>>,
    dictionary_size: u64,
    pages: Vec<PageEntry>,
    encoding_stats: Vec<PageEncodingStats>,
}

impl EncodedChunk {
    pub(crate) fn memory(&self) -> usize {
        self.data.memory()
            + self.bloom_filter.as_ref().map_or(0, Vec::len)
            + self.column_index.len()
            + size_of::<Self>()
    }

    /// The encodings of its pages, and `RLE` for the levels.
    pub(crate) fn encodings(&self) -> Vec<PageEncoding> {
        let mut encodings: Vec<_> = self
            .encoding_stats
            .iter()
            .map(|stats| stats.encoding)
            .chain([PageEncoding::RLE])
            .collect();
        encodings.sort_unstable();
        encodings.dedup();
        encodings
    }

    /// The entries of its offset index, if the chunk begins at `start`.
    pub(crate) fn page_locations(&self, start: u64) -> impl ExactSizeIterator<Item = PageLocation> {
        let mut offset = start + self.dictionary_size;
        let mut row = 0;
        self.pages.iter().map(move |page| {
            let location = PageLocation {
                range: offset..offset + u64::from(page.size),
                first_row: row,
            };
            offset = location.range.end;
            row += u64::from(page.rows);
            location
        })
    }

    /// Its metadata, if the chunk begins at `start` and any Bloom filter at `filter_start`.
    pub(crate) fn metadata<'a>(
        &'a self,
        column: &'a ColumnPlan,
        start: u64,
        filter_start: u64,
    ) -> ColumnMetaData<'a> {
        let column_type = &column.leaf.column_type;
        ColumnMetaData {
            physical: column_type.physical,
            encodings: self.encodings(),
            path_in_schema: &column.leaf.path,
            codec: column.codec,
            num_values: self.statistics.slots,
            total_uncompressed_size: self.uncompressed_size,
            total_compressed_size: self.size,
            data_page_offset: start + self.dictionary_size,
            dictionary_page_offset: (self.dictionary_size > 0).then_some(start),
            statistics: column
                .statistics
                .then(|| self.statistics.for_footer(column_type)),
            encoding_stats: &self.encoding_stats,
            geospatial_statistics: self.geospatial.as_deref(),
            bloom_filter: self
                .bloom_filter
                .as_ref()
                .map(|filter| filter_start..filter_start + filter.len() as u64),
        }
    }
}

/// The encoded `ColumnIndex`. It is empty unless every page that has a value has a min and max.
fn column_index(pages: &[ColumnStats], column: &ColumnPlan) -> Vec<u8> {
    let column_type = &column.leaf.column_type;
    let is_null = |page: &ColumnStats| page.nulls == page.slots;
    if !column.statistics
        || column_type.sort_order() == SortOrder::Undefined
        || pages
            .iter()
            .any(|page| page.enclosing_bounds().is_none() && !is_null(page))
    {
        return Vec::new();
    }
    let entries = pages.iter().map(|page| {
        let [min, max] = page
            .bounds
            .as_ref()
            .map_or([&[][..]; 2], |[min, max]| [&min.bytes, &max.bytes]);
        ColumnIndexEntry {
            is_null_page: is_null(page),
            min,
            max,
            null_count: page.nulls,
            nan_count: page.nans,
        }
    });
    encode_column_index(
        entries,
        column_type.sort_order(),
        boundary_order(pages, column_type),
    )
}

fn boundary_order(pages: &[ColumnStats], column_type: &ColumnType) -> BoundaryOrder {
    let bounds = pages.iter().filter_map(|page| page.bounds.as_ref());
    let never = |order: Ordering| {
        let mut pairs = bounds
            .clone()
            .zip(bounds.clone().skip(1))
            .flat_map(|(a, b)| a.iter().zip(b));
        pairs.all(|(a, b)| compare(&a.bytes, &b.bytes, column_type) != order)
    };
    if never(Ordering::Greater) {
        BoundaryOrder::ASCENDING
    } else if never(Ordering::Less) {
        BoundaryOrder::DESCENDING
    } else {
        BoundaryOrder::UNORDERED
    }
}
