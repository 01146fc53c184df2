//! Uses a chunk's offset index to find the pages that hold some rows.

use std::collections::VecDeque;
use std::ops::Range;

use crate::error::Result;
use crate::format::parquet::metadata::page_index::decode_offset_index;

/// The pages of a column chunk to read.
pub(crate) struct PageSelection {
    /// Byte ranges, each of whole pages.
    pub(crate) ranges: Vec<Range<u64>>,
    /// The wanted rows, numbered as if the chunk had only those pages.
    pub(crate) wanted: VecDeque<Range<u64>>,
}

/// Finds the pages that hold the sorted rows `wanted`, in a chunk that lies at `chunk` and has
/// `rows` rows.
pub(crate) fn select_pages(
    index: &[u8],
    chunk: &Range<u64>,
    rows: u64,
    wanted: &[Range<u64>],
) -> Result<PageSelection> {
    let pages = decode_offset_index(index, chunk, rows)?;
    // Whatever comes before the first data page is the dictionary.
    let dictionary = chunk.start..pages[0].range.start;
    let mut ranges = vec![dictionary];
    let mut kept = VecDeque::new();
    let mut rest = wanted;
    let mut skipped_rows = 0;
    for (number, page) in pages.iter().enumerate() {
        let end_row = pages.get(number + 1).map_or(rows, |next| next.first_row);
        if rest.first().is_none_or(|run| run.start >= end_row) {
            skipped_rows += end_row - page.first_row;
            continue;
        }
        match ranges.last_mut() {
            Some(last) if last.end == page.range.start => last.end = page.range.end,
            _ => ranges.push(page.range.clone()),
        }
        let starting = wanted[kept.len()..]
            .iter()
            .take_while(|run| run.start < end_row);
        kept.extend(starting.map(|run| run.start - skipped_rows..run.end - skipped_rows));
        rest = &rest[rest.partition_point(|run| run.end <= end_row)..];
    }
    Ok(PageSelection {
        ranges,
        wanted: kept,
    })
}
