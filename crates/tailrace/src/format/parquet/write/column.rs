//! Cuts one leaf of a row group into pages.

use std::ops::Range;

use arrow_array::Array;

use super::chunk::Chunk;
use super::convert::too_large;
use super::nested::weight;
use super::page::Pager;
use super::shred::shred;
use super::store::{Store, WaitingPage};
use crate::codec::workers::Workers;
use crate::error::Result;

pub(super) struct ColumnWriter {
    pub(super) store: Store,
    /// A page that is not full yet, and its weight.
    open: Option<(WaitingPage, usize)>,
}

impl ColumnWriter {
    pub(super) fn new(pager: Pager<'_>) -> Self {
        Self {
            store: Store::new(pager),
            open: None,
        }
    }

    pub(super) fn working_memory(&self) -> usize {
        self.store.working_memory() + self.open.as_ref().map_or(0, |(page, _)| page.memory())
    }

    /// Takes the rows of a top-level array.
    pub(super) fn write(
        &mut self,
        pager: Pager<'_>,
        array: &dyn Array,
        workers: &dyn Workers,
    ) -> Result<()> {
        let options = &pager.plan.options;
        self.store.follow_dictionary(pager, array)?;
        let mut at = self.top_up(pager, array, 0)?;
        let mut independent = Vec::new();
        while at < array.len() {
            let end = array.len().min(at.saturating_add(options.page_rows));
            let (rows, weight) = fitting(pager, array, at..end, options.page_size);
            let is_small =
                rows.len() < options.page_rows / 2 && weight < pager.plan.open_page_bytes / 2;
            if rows.end == array.len() && is_small {
                break;
            }
            i32::try_from(weight).map_err(|_| too_large())?;
            at = rows.end;
            if self.store.has_independent_pages(pager) {
                independent.push(rows);
            } else {
                let shredded = shred(&pager.column.leaf, array, rows)?;
                let values = self.store.values(pager, &shredded)?;
                self.store.seal(pager, &shredded.levels, &values, false)?;
            }
        }
        if !independent.is_empty() {
            self.store
                .write_independent(pager, array, independent, workers)?;
        }
        if at < array.len() {
            self.open = Some((WaitingPage::new(pager), 0));
            self.top_up(pager, array, at)?;
        }
        Ok(())
    }

    /// Adds rows from `at` on to any open page, seals it if that fills it, and says where it got.
    fn top_up(&mut self, pager: Pager<'_>, array: &dyn Array, at: usize) -> Result<usize> {
        let options = &pager.plan.options;
        let Some((page, page_weight)) = &mut self.open else {
            return Ok(at);
        };
        let end = array
            .len()
            .min(at.saturating_add(options.page_rows - page.levels.rows));
        let room = options.page_size - *page_weight;
        let (mut rows, weight) = fitting(pager, array, at..end, room);
        if weight <= room {
            let shredded = shred(&pager.column.leaf, array, rows.clone())?;
            page.append(
                pager,
                &shredded.levels,
                &self.store.values(pager, &shredded)?,
            );
            *page_weight += weight;
        } else {
            rows.end = at;
        }
        if rows.end < array.len()
            || page.levels.rows == options.page_rows
            || *page_weight >= pager.plan.open_page_bytes
        {
            self.store.seal(pager, &page.levels, &page.values, false)?;
            self.open = None;
        }
        Ok(rows.end)
    }

    pub(super) fn finish(mut self, pager: Pager<'_>) -> Result<Chunk> {
        if let Some((page, _)) = self.open {
            self.store.seal(pager, &page.levels, &page.values, true)?;
        }
        self.store.finish(pager)
    }
}

/// The leading `rows` that weigh at most `room`, or else the first row, and their weight.
fn fitting(
    pager: Pager<'_>,
    array: &dyn Array,
    mut rows: Range<usize>,
    room: usize,
) -> (Range<usize>, usize) {
    let leaf = &pager.column.leaf;
    let width = if leaf.keys.is_some() {
        4
    } else {
        leaf.storage.physical.width()
    };
    loop {
        let weight = weight(array, &leaf.steps, rows.clone(), width);
        if weight <= room || rows.len() == 1 {
            return (rows, weight);
        }
        // Aiming a little short ends the search soon even where the weight is all in a few rows.
        let share = rows.len() as u128 * (room - room / 32) as u128 / weight as u128;
        rows.end = rows.start + (share as usize).max(1);
    }
}
