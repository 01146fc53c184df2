//! Encodes the pages of a column chunk, and chooses between a dictionary and plain values.
//!
//! The first page with values makes the first choice. A dictionary falls back to plain pages when it
//! stops paying. Plain pages are [written again](super::rewrite) when it turns out that one would.

use std::ops::Range;

use arrow_array::Array;

use super::arrow_dictionary::ArrowDictionary;
use super::chunk::{ChunkBuilder, EncodedChunk};
use super::page::{EncodedDataPage, PageEncoder};
use super::rewrite::{rewrite, rewrite_if_smaller};
use super::statistics::PageStats;
use crate::codec::workers::Workers;
use crate::compress::Method;
use crate::error::Result;
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::metadata::bloom::BloomFilter;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::format::parquet::write::dictionary::builder::DictionaryBuilder;
use crate::format::parquet::write::dictionary::estimate::{SizeEstimate, ValueSample};
use crate::format::parquet::write::dictionary::heuristics::{
    is_still_worthwhile, is_worthwhile, looks_distinct,
};
use crate::format::parquet::write::options::Encoding;
use crate::format::parquet::write::shred::convert::to_physical;
use crate::format::parquet::write::shred::levels::PageLevels;
use crate::format::parquet::write::shred::{Shredded, shred};

/// How the next page is encoded.
enum ChunkMode {
    /// No value has come yet.
    Undecided,
    /// Values are looked up in a dictionary that the writer builds.
    Dictionary {
        dictionary: DictionaryBuilder,
        /// The share of new values with which a rewrite found it to pay, in bytes.
        paying_share: f64,
    },
    ArrowDictionary(Box<ArrowDictionary>),
    /// Values are written as they are.
    NoDictionary {
        /// What the pages before a fallback refer to.
        entries: Option<Values<'static>>,
        /// Set for as long as the pages may still get a dictionary.
        estimate: Option<Box<SizeEstimate>>,
    },
}

pub(crate) struct ChunkEncoder {
    mode: ChunkMode,
    /// The values of the pages without a dictionary.
    bloom: Option<BloomFilter>,
    pub(crate) chunk: ChunkBuilder,
}

impl ChunkEncoder {
    pub(crate) fn new(page_encoder: PageEncoder<'_>) -> Self {
        let leaf = &page_encoder.column.leaf;
        let is_boolean = leaf.column_type.physical == PhysicalType::Boolean;
        let mode = match (leaf.keys, page_encoder.column.encoding) {
            (Some(keys), _) => {
                ChunkMode::ArrowDictionary(ArrowDictionary::new(page_encoder, keys).into())
            }
            (None, Encoding::Auto | Encoding::Dictionary) if !is_boolean => ChunkMode::Undecided,
            (None, _) => ChunkMode::NoDictionary {
                entries: None,
                estimate: None,
            },
        };
        Self {
            mode,
            bloom: None,
            chunk: ChunkBuilder::default(),
        }
    }

    pub(crate) fn working_memory(&self) -> usize {
        let dictionary = match &self.mode {
            ChunkMode::Undecided => 0,
            ChunkMode::Dictionary { dictionary, .. } => dictionary.memory(),
            ChunkMode::ArrowDictionary(dictionary) => dictionary.memory(),
            ChunkMode::NoDictionary { entries, estimate } => {
                entries.as_ref().map_or(0, Values::memory)
                    + estimate.as_deref().map_or(0, SizeEstimate::memory)
            }
        };
        dictionary + self.bloom.as_ref().map_or(0, BloomFilter::memory)
    }

    /// Whether values are going into the file plain and uncompressed.
    pub(crate) fn is_verbatim(&self, page_encoder: PageEncoder<'_>) -> bool {
        let is_uncompressed = page_encoder
            .column
            .method
            .is_none_or(|method| method == Method::Snappy && self.chunk.shrank[1] == Some(false));
        matches!(self.mode, ChunkMode::NoDictionary { .. }) && is_uncompressed
    }

    /// Whether pages share no state, so that they can be encoded in parallel.
    pub(crate) fn has_independent_pages(&self, page_encoder: PageEncoder<'_>) -> bool {
        matches!(self.mode, ChunkMode::NoDictionary { .. })
            && page_encoder.column.bloom_filter.is_none()
    }

    /// Adds the values of the Arrow dictionary under a top-level array, if the column has one.
    pub(crate) fn update_dictionary(
        &mut self,
        page_encoder: PageEncoder<'_>,
        array: &dyn Array,
    ) -> Result<()> {
        match &mut self.mode {
            ChunkMode::ArrowDictionary(dictionary) => dictionary.update(page_encoder, array),
            _ => Ok(()),
        }
    }

    /// Encodes a page for each range of rows, in parallel, and says how many it added. It stops at a
    /// page that the ones before it would have had encoded in another way.
    pub(crate) fn write_independent(
        &mut self,
        page_encoder: PageEncoder<'_>,
        array: &dyn Array,
        pages: &[Range<usize>],
        workers: &dyn Workers,
    ) -> Result<usize> {
        let leaf = &page_encoder.column.leaf;
        let chunk = &self.chunk;
        let is_sampled = self.is_sampled();
        let pages = workers.map(pages.iter().enumerate(), |(ahead, rows)| {
            let shredded = shred(leaf, array, rows.clone())?;
            let values = to_physical(shredded.array(), &shredded.selection, &leaf.column_type)?;
            let snappy_modes = chunk.snappy_modes(ahead);
            let page = page_encoder.values(&shredded.levels, &values, None, snappy_modes)?;
            let sample = is_sampled.then(|| ValueSample::of(&values));
            Ok((page, sample, snappy_modes))
        })?;
        let mut added = 0;
        for (page, sample, snappy_modes) in pages {
            if !self.has_independent_pages(page_encoder)
                || snappy_modes != self.chunk.snappy_modes(0)
            {
                break;
            }
            self.push_values(page_encoder, page, sample)?;
            added += 1;
        }
        Ok(added)
    }

    /// The values as [`add_page`](Self::add_page) takes them.
    pub(crate) fn values<'a>(
        &self,
        page_encoder: PageEncoder<'_>,
        shredded: &'a Shredded<'_>,
    ) -> Result<Values<'a>> {
        match &self.mode {
            ChunkMode::ArrowDictionary(dictionary) => Ok(Values::Bits32(
                dictionary.map.ids(shredded.array(), &shredded.selection),
            )),
            _ => to_physical(
                shredded.array(),
                &shredded.selection,
                &page_encoder.column.leaf.column_type,
            ),
        }
    }

    /// Adds a page to the chunk. `is_last` says that no other follows.
    pub(crate) fn add_page(
        &mut self,
        page_encoder: PageEncoder<'_>,
        levels: &PageLevels,
        values: &Values<'_>,
        is_last: bool,
    ) -> Result<()> {
        let limit = page_encoder.plan.options.dictionary_size;
        let is_forced = page_encoder.column.encoding == Encoding::Dictionary;
        let mut stats = None;
        match &mut self.mode {
            ChunkMode::ArrowDictionary(dictionary) => {
                return dictionary.add_page(page_encoder, &mut self.chunk, levels, values);
            }
            ChunkMode::Undecided if values.len() == 0 => {}
            ChunkMode::Undecided => {
                if is_forced || !looks_distinct(values, is_last) {
                    let mut dictionary =
                        DictionaryBuilder::new(page_encoder.column.leaf.column_type.physical);
                    stats = number_stats(page_encoder, values);
                    let range = stats.as_ref().and_then(|stats| stats.range);
                    let ids = dictionary.intern_from_end(values, range);
                    let expected =
                        (!is_last).then(|| expected_values(page_encoder, levels, values));
                    if is_forced || is_worthwhile(values, dictionary.entries(), limit, expected) {
                        // The pages so far hold only nulls.
                        if let Some(pages) = rewrite(page_encoder, &self.chunk, &mut dictionary)? {
                            self.chunk.replace_fallback(pages);
                        }
                        self.chunk.push_ids(
                            page_encoder,
                            levels,
                            &ids,
                            dictionary.entries(),
                            stats,
                        )?;
                        self.mode = ChunkMode::Dictionary {
                            dictionary,
                            paying_share: 0.0,
                        };
                        return Ok(());
                    }
                }
                self.fall_back(page_encoder, None, !is_last);
            }
            ChunkMode::Dictionary {
                dictionary,
                paying_share,
            } => {
                let known = dictionary.entries().len();
                stats = number_stats(page_encoder, values);
                let ids = dictionary.intern(values, stats.as_ref().and_then(|stats| stats.range));
                let entries = dictionary.entries();
                if ids.is_empty()
                    || match is_forced {
                        true => entries.plain_size() <= limit,
                        false => is_still_worthwhile(values, entries, known, *paying_share, limit),
                    }
                {
                    return self
                        .chunk
                        .push_ids(page_encoder, levels, &ids, entries, stats);
                }
                let entries = dictionary.take_entries(known);
                self.fall_back(page_encoder, Some(entries), !is_forced);
            }
            ChunkMode::NoDictionary { .. } => {}
        }
        self.add_to_bloom_filter(page_encoder, levels, values, is_last);
        let page = page_encoder.values(levels, values, stats, self.chunk.snappy_modes(0))?;
        let sample = self.is_sampled().then(|| ValueSample::of(values));
        self.push_values(page_encoder, page, sample)
    }

    /// Goes on without a dictionary, for good unless it `may_return`.
    fn fall_back(
        &mut self,
        page_encoder: PageEncoder<'_>,
        entries: Option<Values<'static>>,
        may_return: bool,
    ) {
        let limit = page_encoder.plan.options.dictionary_size;
        let estimate = may_return.then(|| SizeEstimate::new(entries.as_ref(), limit).into());
        self.mode = ChunkMode::NoDictionary { entries, estimate };
        // Whether ids shrank says nothing about plain values.
        self.chunk.shrank[1] = None;
    }

    fn is_sampled(&self) -> bool {
        matches!(&self.mode, ChunkMode::NoDictionary { estimate, .. } if estimate.is_some())
    }

    /// Adds a page without a dictionary.
    fn push_values(
        &mut self,
        page_encoder: PageEncoder<'_>,
        page: EncodedDataPage,
        sample: Option<ValueSample>,
    ) -> Result<()> {
        if let (ChunkMode::NoDictionary { estimate, .. }, Some(sample)) = (&mut self.mode, sample) {
            let stored = page.encoded.bytes.len() as usize;
            estimate.take_if(|it| !it.add(&sample, stored, page.encoded.uncompressed_size));
        }
        self.chunk.push(page);
        self.choose_again(page_encoder, false)
    }

    /// Returns to the dictionary if the plain pages so far are smaller with it.
    fn choose_again(&mut self, page_encoder: PageEncoder<'_>, is_end: bool) -> Result<()> {
        if let ChunkMode::NoDictionary {
            entries,
            estimate: Some(estimate),
        } = &mut self.mode
            && estimate.is_worth_trying(is_end)
        {
            let mut dictionary =
                DictionaryBuilder::new(page_encoder.column.leaf.column_type.physical);
            if let Some(entries) = entries {
                dictionary.intern(entries, None);
            }
            if rewrite_if_smaller(page_encoder, &mut self.chunk, &mut dictionary)? {
                let known = entries.as_ref().map_or(0, Values::plain_size);
                let added = dictionary.entries().plain_size() - known;
                let paying_share = added as f64 / estimate.plain as f64;
                self.mode = ChunkMode::Dictionary {
                    dictionary,
                    paying_share,
                };
                self.bloom = None;
            }
        }
        Ok(())
    }

    fn add_to_bloom_filter(
        &mut self,
        page_encoder: PageEncoder<'_>,
        levels: &PageLevels,
        values: &Values<'_>,
        is_last: bool,
    ) {
        if let Some(fpp) = page_encoder.column.bloom_filter
            && values.len() > 0
        {
            let max_distinct = match &self.mode {
                ChunkMode::NoDictionary { entries: None, .. } if is_last => values.len(),
                // Later pages may have fewer nulls.
                _ => expected_values(page_encoder, levels, values)
                    .max(page_encoder.plan.expected_rows)
                    .min(page_encoder.plan.max_group_bytes / 4),
            };
            self.bloom
                .get_or_insert_with(|| BloomFilter::new(max_distinct, fpp))
                .extend(values.iter());
        }
    }

    pub(crate) fn finish(mut self, page_encoder: PageEncoder<'_>) -> Result<EncodedChunk> {
        self.choose_again(page_encoder, true)?;
        let is_merged = matches!(&self.mode, ChunkMode::ArrowDictionary(it) if !it.map.is_identity);
        let entries = match self.mode {
            ChunkMode::Undecided => None,
            ChunkMode::Dictionary { dictionary, .. } => Some(dictionary.into_entries()),
            ChunkMode::ArrowDictionary(dictionary) => {
                Some(dictionary.finish(page_encoder, &mut self.chunk)?)
            }
            ChunkMode::NoDictionary { entries, .. } => entries,
        };
        if let (Some(fpp), Some(entries)) = (page_encoder.column.bloom_filter, &entries) {
            self.bloom
                .get_or_insert_with(|| BloomFilter::new(2 * entries.len(), fpp))
                .extend(entries.iter());
        }
        let dictionary = entries
            .as_ref()
            .map(|entries| page_encoder.dictionary(entries))
            .transpose()?;
        let mut chunk = self.chunk.finish(
            page_encoder,
            dictionary,
            self.bloom.map(BloomFilter::finish),
        );
        let column = page_encoder.column;
        // Some readers need the count itself to fit the key type, so merging must leave room for it.
        let needed = entries.as_ref().map_or(0, Values::len) + usize::from(is_merged);
        chunk.outgrows_keys = column.leaf.keys.is_some_and(|keys| needed > keys.capacity);
        chunk.categories = entries
            .filter(|_| column.leaf.keys.is_some_and(|keys| keys.ordered) && !column.drops_unused);
        Ok(chunk)
    }
}

/// How many values a full chunk has if its rows are like this page's.
fn expected_values(
    page_encoder: PageEncoder<'_>,
    levels: &PageLevels,
    values: &Values<'_>,
) -> usize {
    values
        .len()
        .saturating_mul(page_encoder.plan.expected_rows.max(levels.rows))
        / levels.rows
}

/// The statistics of numbers, whose range picks the lookup table. Those of strings are cheaper to
/// find from the ids.
fn number_stats(page_encoder: PageEncoder<'_>, values: &Values<'_>) -> Option<PageStats> {
    matches!(values, Values::Bits32(_) | Values::Bits64(_))
        .then(|| PageStats::of(values, &page_encoder.column.leaf.column_type, 0))
}
