//! Encodes a chunk's plain pages again, with a dictionary.

use super::chunk::ChunkBuilder;
use super::frame::EncodedPage;
use super::page::{PageEncoder, PageValues};
use crate::error::Result;
use crate::format::parquet::encoding::plain::PlainDecoder;
use crate::format::parquet::metadata::page_header::PageCounts;
use crate::format::parquet::write::dictionary::builder::DictionaryBuilder;
use crate::format::parquet::write::dictionary::heuristics::fits;

/// The fallback pages of `chunk` as ids in `dictionary`, or `None` if that grows too large.
pub(super) fn rewrite(
    page_encoder: PageEncoder<'_>,
    chunk: &ChunkBuilder,
    dictionary: &mut DictionaryBuilder,
) -> Result<Option<Vec<EncodedPage>>> {
    let read = chunk.fallback.reader();
    let physical = page_encoder.column.leaf.column_type.physical;
    let mut end = chunk.fallback.len();
    let mut pages = Vec::new();
    // The latest values are the likeliest to come again, so they get the lowest ids.
    for (entry, statistics) in chunk.fallback_pages().rev() {
        let start = end - u64::from(entry.size);
        let page = page_encoder.open(read(start..end)?.into())?;
        end = start;
        let counts = PageCounts {
            nulls: statistics.nulls as usize,
            rows: entry.rows as usize,
        };
        let mut plain = PlainDecoder::new(page.values.clone());
        let values = plain.values(page.header.num_values - counts.nulls, physical)?;
        let ids = dictionary.intern_from_end(&values, None);
        let entries = dictionary.entries();
        let limit = page_encoder.plan.options.dictionary_size;
        if values.len() > 0 && !fits(entries.len(), entries.plain_size(), limit) {
            return Ok(None);
        }
        pages.push(page_encoder.with_values(
            &page,
            counts,
            PageValues::Ids(&ids, entries.len()),
        )?);
    }
    pages.reverse();
    Ok(Some(pages))
}

/// Replaces the fallback pages of `chunk` if they and the entries that they add to `dictionary` take
/// less space, and says whether it did.
pub(super) fn rewrite_if_smaller(
    page_encoder: PageEncoder<'_>,
    chunk: &mut ChunkBuilder,
    dictionary: &mut DictionaryBuilder,
) -> Result<bool> {
    let known = dictionary.entries().len();
    let Some(pages) = rewrite(page_encoder, chunk, dictionary)? else {
        return Ok(false);
    };
    let entries = dictionary.entries();
    let added = page_encoder.dictionary(&entries.slice(known..entries.len()))?;
    let size: u64 = pages.iter().map(|page| page.bytes.len()).sum();
    let is_smaller = size + added.bytes.len() < chunk.fallback.len();
    if is_smaller {
        chunk.replace_fallback(pages);
    }
    Ok(is_smaller)
}
