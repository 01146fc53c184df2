//! Cuts one column of a row group into pages.

mod arrow_dictionary;
mod buffered_page;
pub(super) mod chunk;
mod encoder;
mod extreme_entries;
mod frame;
mod geospatial;
pub(super) mod page;
mod rewrite;
mod snappy_sampling;
pub(super) mod statistics;

use std::ops::Range;

use arrow_array::Array;

use super::shred::convert::{to_physical, too_large};
use super::shred::nested::estimate_size;
use super::shred::shred;
use crate::codec::workers::Workers;
use crate::error::Result;
use crate::format::parquet::metadata::statistics::GeospatialStatistics;
use crate::format::parquet::metadata::types::LogicalType;
use buffered_page::BufferedPage;
use chunk::EncodedChunk;
use encoder::ChunkEncoder;
use page::PageEncoder;

pub(crate) struct ColumnWriter {
    pub(crate) chunk_encoder: ChunkEncoder,
    /// A page that is not full yet.
    open_page: Option<BufferedPage>,
    /// The size of `open_page` as plain values.
    open_page_bytes: usize,
    /// How many independent pages to encode at once.
    parallel_pages: usize,
    /// Set for geometries, for as long as they are all valid.
    geospatial: Option<GeospatialStatistics>,
}

impl ColumnWriter {
    pub(crate) fn new(page_encoder: PageEncoder<'_>) -> Self {
        let column = page_encoder.column;
        let is_geospatial = matches!(
            column.leaf.column_type.logical,
            Some(LogicalType::Geospatial { .. })
        );
        Self {
            chunk_encoder: ChunkEncoder::new(page_encoder),
            geospatial: (is_geospatial && column.statistics).then(GeospatialStatistics::default),
            open_page: None,
            open_page_bytes: 0,
            parallel_pages: 2,
        }
    }

    pub(crate) fn working_memory(&self) -> usize {
        self.chunk_encoder.working_memory()
            + self.open_page.as_ref().map_or(0, BufferedPage::memory)
    }

    /// Writes this column's part of a top-level array.
    pub(crate) fn write(
        &mut self,
        page_encoder: PageEncoder<'_>,
        array: &dyn Array,
        workers: &dyn Workers,
    ) -> Result<()> {
        let options = &page_encoder.plan.options;
        self.chunk_encoder.update_dictionary(page_encoder, array)?;
        self.bound_geometries(page_encoder, array)?;
        let mut at = self.fill_open_page(page_encoder, array, 0)?;
        let mut pages = Vec::new();
        while at < array.len() {
            let end = array.len().min(at.saturating_add(options.page_rows));
            let (rows, size) = rows_that_fit(page_encoder, array, at..end, options.page_size);
            let is_small = rows.len() < options.page_rows / 2
                && size < page_encoder.plan.max_open_page_bytes / 2;
            if rows.end == array.len() && is_small {
                break;
            }
            i32::try_from(size).map_err(|_| too_large())?;
            at = rows.end;
            pages.push(rows);
        }
        self.write_pages(page_encoder, array, &pages, workers)?;
        if at < array.len() {
            self.open_page = Some(BufferedPage::new(page_encoder));
            self.open_page_bytes = 0;
            self.fill_open_page(page_encoder, array, at)?;
        }
        Ok(())
    }

    /// Encodes a page for each range of rows.
    fn write_pages(
        &mut self,
        page_encoder: PageEncoder<'_>,
        array: &dyn Array,
        mut pages: &[Range<usize>],
        workers: &dyn Workers,
    ) -> Result<()> {
        let encoder = &mut self.chunk_encoder;
        while let [rows, ..] = pages {
            let mut added = 1;
            if encoder.has_independent_pages(page_encoder) {
                let tried = &pages[..pages.len().min(self.parallel_pages)];
                added = encoder.write_independent(page_encoder, array, tried, workers)?;
                // Pages that are encoded in vain cost no more than those before them did.
                self.parallel_pages = match added == tried.len() {
                    true => self.parallel_pages + added,
                    false => added,
                };
            } else {
                let shredded = shred(&page_encoder.column.leaf, array, rows.clone())?;
                let values = encoder.values(page_encoder, &shredded)?;
                encoder.add_page(page_encoder, &shredded.levels, &values, false)?;
            }
            pages = &pages[added..];
        }
        Ok(())
    }

    fn bound_geometries(&mut self, page_encoder: PageEncoder<'_>, array: &dyn Array) -> Result<()> {
        let Some(statistics) = &mut self.geospatial else {
            return Ok(());
        };
        let leaf = &page_encoder.column.leaf;
        let is_geography = matches!(
            leaf.column_type.logical,
            Some(LogicalType::Geospatial {
                algorithm: Some(_),
                ..
            })
        );
        let shredded = shred(leaf, array, 0..array.len())?;
        let values = to_physical(shredded.array(), &shredded.selection, &leaf.column_type)?;
        if values
            .iter()
            .try_for_each(|wkb| geospatial::add(statistics, wkb, is_geography))
            .is_none()
        {
            self.geospatial = None;
        }
        Ok(())
    }

    /// Adds rows from `at` on to the open page, if there is one, and encodes it when it is full.
    /// Gives the first row that it did not take.
    fn fill_open_page(
        &mut self,
        page_encoder: PageEncoder<'_>,
        array: &dyn Array,
        at: usize,
    ) -> Result<usize> {
        let options = &page_encoder.plan.options;
        let Some(page) = &mut self.open_page else {
            return Ok(at);
        };
        let end = array
            .len()
            .min(at.saturating_add(options.page_rows - page.levels.rows));
        let room = options.page_size - self.open_page_bytes;
        let (mut rows, size) = rows_that_fit(page_encoder, array, at..end, room);
        if size <= room {
            let shredded = shred(&page_encoder.column.leaf, array, rows.clone())?;
            page.append(
                page_encoder,
                &shredded.levels,
                &self.chunk_encoder.values(page_encoder, &shredded)?,
            );
            self.open_page_bytes += size;
        } else {
            rows.end = at;
        }
        if rows.end < array.len()
            || page.levels.rows == options.page_rows
            || self.open_page_bytes >= page_encoder.plan.max_open_page_bytes
        {
            self.chunk_encoder
                .add_page(page_encoder, &page.levels, &page.values, false)?;
            self.open_page = None;
        }
        Ok(rows.end)
    }

    pub(crate) fn finish(mut self, page_encoder: PageEncoder<'_>) -> Result<EncodedChunk> {
        if let Some(page) = self.open_page {
            self.chunk_encoder
                .add_page(page_encoder, &page.levels, &page.values, true)?;
        }
        let mut chunk = self.chunk_encoder.finish(page_encoder)?;
        chunk.geospatial = self.geospatial.map(Box::new);
        Ok(chunk)
    }
}

/// As many of the first `rows` as fit in `room` bytes, but at least one, and their size.
fn rows_that_fit(
    page_encoder: PageEncoder<'_>,
    array: &dyn Array,
    mut rows: Range<usize>,
    room: usize,
) -> (Range<usize>, usize) {
    let leaf = &page_encoder.column.leaf;
    let width = if leaf.keys.is_some() {
        4
    } else {
        leaf.column_type.physical.width()
    };
    loop {
        let size = estimate_size(array, &leaf.steps, rows.clone(), width);
        if size <= room || rows.len() == 1 {
            return (rows, size);
        }
        // Aiming a little short ends the search soon even if a few rows have most of the bytes.
        let share = rows.len() as u128 * (room - room / 32) as u128 / size as u128;
        rows.end = rows.start + (share as usize).max(1);
    }
}
