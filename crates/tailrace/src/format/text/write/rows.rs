//! Writes the rows of a batch as lines.

use std::cell::Cell;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::bind::{Cells, Style};
use super::buffer::{Affix, Text};
use super::column::{BLOCK_ROWS, Block, Column, Lines, Slot};
use super::json::object_slots;
use crate::error::{Error, Result};

/// A line's buffer that has grown past this is not kept for the next batch.
const KEPT_LINE_BYTES: usize = 32 << 10;

// Reached by `try_with`, since a small file may be coded on a thread that is ending.
thread_local! {
    static LINES: Cell<Option<Box<Lines>>> = const { Cell::new(None) };
}

/// How the rows of one schema are written.
pub(crate) struct RowFormat {
    pub(crate) schema: SchemaRef,
    pub(crate) style: Style,
    /// `None` for JSON.
    pub(crate) cells: Option<Box<dyn Cells + Send + Sync>>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) line_end: Affix,
}

impl RowFormat {
    pub(crate) fn json_lines(schema: &SchemaRef, style: Style) -> Self {
        let (slots, end) = object_slots(schema.fields().iter().map(|field| field.name().as_str()));
        Self {
            schema: schema.clone(),
            style,
            cells: None,
            slots,
            line_end: Affix::new(format!("{end}\n").as_bytes()),
        }
    }

    /// Gives `emit` the lines of `batch`, a block at a time. It may take their buffers. An error counts
    /// rows as if `rows_before` came before the batch.
    pub(crate) fn write(
        &self,
        batch: &RecordBatch,
        rows_before: u64,
        emit: &mut dyn FnMut(&mut [Text]) -> Result<()>,
    ) -> Result<()> {
        let cells = self.cells.as_deref().map(|cells| cells as &dyn Cells);
        let columns = self.schema.fields().iter().zip(batch.columns());
        let columns = columns.map(|(field, array)| self.style.bind_cells(field, array, cells));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let new_lines = || Box::new(std::array::from_fn(|_| Text::default()));
        let mut lines = LINES
            .try_with(Cell::take)
            .unwrap_or_default()
            .unwrap_or_else(new_lines);
        for first_row in (0..batch.num_rows()).step_by(BLOCK_ROWS) {
            let rows = BLOCK_ROWS.min(batch.num_rows() - first_row);
            let mask = u64::MAX >> (BLOCK_ROWS - rows);
            let block = Block { first_row, mask };
            for (column, slot) in columns.iter().zip(&self.slots) {
                let written = column.write_block(block, slot, &mut lines);
                written.map_err(|error| {
                    self.first_fault(&columns, block, rows_before)
                        .unwrap_or(error)
                })?;
            }
            block.push_affix(&self.line_end, &mut lines);
            emit(&mut lines[..rows])?;
            lines.iter_mut().for_each(Text::clear);
        }
        for line in lines
            .iter_mut()
            .filter(|line| line.capacity() > KEPT_LINE_BYTES)
        {
            *line = Text::default();
        }
        let _ = LINES.try_with(|kept| kept.set(Some(lines)));
        Ok(())
    }

    /// The error of the first value in reading order that is refused, with its place.
    fn first_fault(&self, columns: &[Column], mut block: Block, rows_before: u64) -> Option<Error> {
        let first_row = block.first_row;
        block.find_map(|line| {
            columns
                .iter()
                .zip(self.schema.fields())
                .find_map(|(column, field)| {
                    let error = column
                        .write_json(first_row + line, &mut Text::default())
                        .err()?;
                    let row = rows_before + (first_row + line) as u64 + 1;
                    let error = Error::new(error.kind(), format_args!("row {row}: {error}"));
                    Some(error.in_column(field.name()))
                })
        })
    }
}
