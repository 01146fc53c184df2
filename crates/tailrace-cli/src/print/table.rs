//! Rows as a table that fits the terminal, in constant memory.
//!
//! Rows are laid out a page at a time. When a later page needs wider columns, it gets a new heading.

use std::fmt::{self, Write};

use tailrace::arrow_array::RecordBatch;
use tailrace::arrow_schema::{DataType, Schema};
use tailrace::frontend::{Printed, type_name};

use super::grid::{Cell, GAP, write_line};
use super::text::{counted, value_text};
use crate::stdout::Stdout;

const PAGE_CELLS: usize = 20_000;
/// Text is squeezed to this width before any column is left out.
const SQUEEZED_WIDTH: usize = 20;
/// The most that one value takes when no terminal sets a limit.
const WIDEST_VALUE: usize = 200;
/// A type's name widens its column to this at most, unless there is room to spare.
const TYPE_WIDTH: usize = 7;

struct Column {
    name: String,
    type_name: String,
    is_number: bool,
    /// Part of a number or a date would mislead, so only other values are squeezed.
    may_squeeze: bool,
    widest_value: usize,
}

pub(crate) struct Table {
    columns: Vec<Column>,
    width: Option<usize>,
    /// The widths of the columns under the last heading, if there was one.
    widths: Option<Vec<usize>>,
    fewest_shown: usize,
    page: Vec<Vec<Cell>>,
    rows: u64,
}

impl Table {
    pub(crate) fn new(schema: &Schema, width: Option<usize>) -> Self {
        let columns = schema.fields().iter().map(|field| {
            let values = match field.data_type() {
                DataType::Dictionary(_, values) => values,
                DataType::RunEndEncoded(_, values) => values.data_type(),
                other => other,
            };
            Column {
                name: field.name().clone(),
                type_name: type_name(field.data_type()),
                is_number: values.is_numeric(),
                may_squeeze: !values.is_numeric() && !values.is_temporal(),
                widest_value: 0,
            }
        });
        Self {
            columns: columns.collect(),
            width,
            widths: None,
            fewest_shown: schema.fields().len(),
            page: Vec::new(),
            rows: 0,
        }
    }

    pub(crate) fn add(&mut self, batch: &RecordBatch, out: &mut Stdout) -> tailrace::Result<()> {
        self.rows = self.rows.saturating_add(batch.num_rows() as u64);
        if self.columns.is_empty() {
            return Ok(());
        }
        let most = self.width.unwrap_or(WIDEST_VALUE);
        let showable = self.width.map_or(usize::MAX, |width| width / GAP + 1);
        let shown = batch.schema_ref().fields().iter().zip(batch.columns());
        let shown = shown
            .take(showable)
            .map(|(field, array)| Printed::new(field, array));
        let shown = shown.collect::<tailrace::Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            let cells = self.columns.iter_mut().zip(&shown).map(|(column, values)| {
                let cell = match value_text(values, row, most)? {
                    Some(text) => Cell::new(&text),
                    None => Cell::new("null").dim(),
                };
                column.widest_value = column.widest_value.max(cell.width().min(most));
                Ok(cell.right_if(column.is_number))
            });
            self.page.push(cells.collect::<tailrace::Result<_>>()?);
            if self.page.len() * shown.len() >= PAGE_CELLS {
                let written = self.end_page(out);
                out.check(written)?;
            }
        }
        Ok(())
    }

    /// Prints the rows that are waiting.
    pub(crate) fn end_page(&mut self, out: &mut dyn Write) -> fmt::Result {
        if self.page.is_empty() {
            return Ok(());
        }
        let widths = self.start_page(out)?;
        self.page
            .drain(..)
            .try_for_each(|row| write_line(&row, &widths, out))
    }

    pub(crate) fn finish(mut self, out: &mut dyn Write) -> fmt::Result {
        if self.rows == 0 && !self.columns.is_empty() {
            self.start_page(out)?;
        }
        self.end_page(out)?;
        let mut footer = counted(self.rows, "row");
        let left_out = (self.columns.len() - self.fewest_shown) as u64;
        if left_out > 0 {
            let columns = counted(left_out, "more column");
            write!(footer, "; no room for {columns} (see --columns and --json)")?;
        }
        write_line([&Cell::new(&footer).dim()], &[footer.len()], out)
    }

    /// Gives the widths for this page, under a new heading if they have changed.
    fn start_page(&mut self, out: &mut dyn Write) -> Result<Vec<usize>, fmt::Error> {
        let widths = self.fit();
        self.fewest_shown = self.fewest_shown.min(widths.len());
        if self.widths.as_ref() != Some(&widths) {
            out.write_str(if self.widths.is_some() { "\n" } else { "" })?;
            let shown = || self.columns.iter().take(widths.len());
            let names: Vec<_> = shown()
                .map(|column| Cell::new(&column.name).bold().right_if(column.is_number))
                .collect();
            let types = shown()
                .map(|column| {
                    Cell::new(&column.type_name)
                        .dim()
                        .right_if(column.is_number)
                })
                .collect();
            let rules = widths
                .iter()
                .map(|width| Cell::new(&"─".repeat(*width)).dim())
                .collect();
            for line in [names, types, rules] {
                write_line(&line, &widths, out)?;
            }
            self.widths = Some(widths.clone());
        }
        Ok(widths)
    }

    /// The widths of the columns that are shown: as many as fit when squeezed, which then share
    /// the spare room, values before type names.
    fn fit(&self) -> Vec<usize> {
        let Some(width) = self.width else {
            return self.columns.iter().map(Column::full_width).collect();
        };
        let mut spare = width + GAP;
        let mut widths = Vec::new();
        for column in &self.columns {
            let least = column.squeezed_width().min(width);
            let Some(rest) = spare.checked_sub(least + GAP) else {
                break;
            };
            spare = rest;
            widths.push(least);
        }
        for wanted in [Column::content_width, Column::full_width] {
            let wanted: Vec<_> = self.columns.iter().take(widths.len()).map(wanted).collect();
            while spare > 0 {
                let short = widths
                    .iter_mut()
                    .zip(&wanted)
                    .filter(|(has, wants)| **has < **wants);
                let Some(narrowest) = short.map(|(has, _)| has).min() else {
                    break;
                };
                *narrowest += 1;
                spare -= 1;
            }
        }
        widths
    }
}

impl Column {
    fn squeezed_width(&self) -> usize {
        let whole = if self.may_squeeze {
            0
        } else {
            self.widest_value
        };
        self.content_width().min(SQUEEZED_WIDTH).max(whole)
    }

    fn content_width(&self) -> usize {
        let name = Cell::new(&self.name).width().min(WIDEST_VALUE);
        self.widest_value
            .max(name)
            .max(self.type_name.len().min(TYPE_WIDTH))
    }

    fn full_width(&self) -> usize {
        self.content_width()
            .max(self.type_name.len().min(SQUEEZED_WIDTH))
    }
}
