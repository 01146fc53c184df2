//! Decides which rows of which row groups to read.

use std::ops::Range;

use super::options::ParquetReadOptions;
use crate::codec::request::ScanRequest;
use crate::codec::row_limit::RowLimit;
use crate::error::{Result, error};
use crate::format::parquet::metadata::footer::Footer;
use crate::settings::limits::Limit;

/// The rows to read of one row group.
pub(super) struct RowGroupSelection {
    pub(super) row_group: usize,
    /// Sorted, disjoint and not empty. They are counted from the start of the row group.
    pub(super) rows: Vec<Range<u64>>,
    /// Whether the caller asked for only some of the rows, so that the offset index is worth a
    /// request.
    pub(super) is_partial: bool,
}

impl RowGroupSelection {
    pub(super) fn len(&self) -> u64 {
        self.rows.iter().map(|range| range.end - range.start).sum()
    }

    /// Keeps the leading rows that are within `limit`, which then counts them.
    pub(super) fn truncate(&mut self, limit: &mut RowLimit) {
        self.rows.retain_mut(|range| {
            range.end = range.start + limit.count(range.end - range.start);
            !range.is_empty()
        });
    }
}

/// The rows that `request` selects, in output order.
pub(super) fn select_rows(
    footer: &Footer,
    request: &ScanRequest,
) -> Result<Vec<RowGroupSelection>> {
    let groups = &footer.row_groups;
    let starts: Vec<_> = groups
        .iter()
        .scan(0, |next, group| {
            Some(std::mem::replace(next, *next + group.rows))
        })
        .collect();
    let chosen = request.by_format.get::<ParquetReadOptions>().rows;
    let mut selections = Vec::new();
    for index in request
        .groups
        .clone()
        .unwrap_or_else(|| (0..groups.len()).collect())
    {
        let group = groups.get(index);
        let group = group.ok_or_else(|| {
            error!(
                Usage,
                "there is no row group {index}: the file has {}",
                groups.len()
            )
        })?;
        if group.rows == 0
            || request
                .byte_range
                .as_ref()
                .is_some_and(|range| !range.contains(&group.range().start))
        {
            continue;
        }
        // Without columns, no bytes back the number of rows, so a limit has to.
        if group.chunks.is_empty() {
            request
                .limits
                .check(Limit::Items, starts[index] + group.rows)?;
        } else if group
            .chunks
            .iter()
            .any(|chunk| chunk.num_values < group.rows)
        {
            let cause = error!(
                Corrupt,
                "row group {index} claims {} rows, and a column of it has fewer", group.rows
            );
            return Err(cause.at(footer.start));
        }
        let all = starts[index]..starts[index] + group.rows;
        let ranges = chosen.as_deref().unwrap_or(std::slice::from_ref(&all));
        let ranges = ranges[ranges.partition_point(|range| range.end <= all.start)..]
            .iter()
            .take_while(|range| range.start < all.end);
        let rows: Vec<_> = ranges
            .map(|range| range.start.saturating_sub(all.start)..range.end.min(all.end) - all.start)
            .collect();
        let is_partial = rows.first() != Some(&(0..group.rows));
        selections.push(RowGroupSelection {
            row_group: index,
            rows,
            is_partial,
        });
    }
    Ok(selections)
}
