//! Values as the command line prints them: JSON from which they can be recovered exactly.

use arrow_array::{Array, RecordBatch};
use arrow_schema::{Field, SchemaRef};

use crate::array::size::leading_within;
use crate::error::Result;
use crate::format::text::write::bind::{BareDecimals, Cells, Maps, Style};
use crate::format::text::write::buffer::Text;
use crate::format::text::write::column::{Column, Values};
use crate::format::text::write::rows::RowFormat;
use crate::format::text::write::size::TextSize;
use crate::format::text::write::strings::{Escaping, strings};

const STYLE: Style = Style {
    maps: Maps::Pairs,
    decimals: BareDecimals::None,
    heeds_extensions: false,
};
/// Rows are printed about this much at a time.
const SLICE_BYTES: usize = 4 << 20;

/// Prints batches of one schema as JSON Lines.
pub struct JsonLines {
    format: RowFormat,
    size: TextSize,
    rows: u64,
}

impl JsonLines {
    /// For batches of `schema`.
    pub fn new(schema: &SchemaRef) -> Self {
        Self {
            format: RowFormat::json_lines(schema, STYLE),
            size: TextSize::new(schema.fields(), true),
            rows: 0,
        }
    }

    /// Gives `print` each line of `batch`, with its newline.
    pub fn print(
        &mut self,
        batch: &RecordBatch,
        mut print: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut rest = batch.clone();
        while rest.num_rows() > 0 {
            let rows = leading_within(rest.num_rows(), SLICE_BYTES, |rows| {
                self.size.of(&rest, rows)
            })
            .max(1);
            self.format
                .write(&rest.slice(0, rows), self.rows, &mut |lines| {
                    lines.iter().try_for_each(|line| print(line.as_bytes()))
                })?;
            self.rows += rows as u64;
            rest = rest.slice(rows, rest.num_rows() - rows);
        }
        Ok(())
    }
}

/// An array whose values are printed one by one.
pub struct Printed(Column);

struct Unquoted;

impl Cells for Unquoted {
    fn strings(&self, array: &dyn Array) -> Box<dyn Values> {
        strings(array, Self)
    }
}

impl Escaping for Unquoted {
    fn write(&self, text: &[u8], out: &mut Text) -> Result<()> {
        out.extend(out.clip(text));
        Ok(())
    }
}

impl Printed {
    /// The first value of `array` as JSON.
    pub fn first_as_json(array: &dyn Array) -> Result<String> {
        let mut json = Text::default();
        STYLE
            .bind_array(array, None, None)?
            .write_json(0, &mut json)?;
        Ok(String::from_utf8_lossy(json.as_bytes()).into_owned())
    }

    /// For people: like JSON, but a value that is not nested has no quotes or escapes.
    pub fn new(field: &Field, array: &dyn Array) -> Result<Self> {
        STYLE.bind_cells(field, array, Some(&Unquoted)).map(Self)
    }

    /// `None` for a null. Text over `max_bytes` is cut and ends in `…`, so that a huge value costs no
    /// more than what is shown of it.
    pub fn text(&self, row: usize, max_bytes: usize) -> Result<Option<String>> {
        if self.0.is_null(row) {
            return Ok(None);
        }
        let mut text = Text::default();
        text.enough = max_bytes;
        self.0.values.write(row, &mut text)?;
        let shown = text.as_bytes()[..text.len().min(max_bytes)]
            .utf8_chunks()
            .next();
        let ellipsis = if text.len() > max_bytes { "…" } else { "" };
        Ok(Some(
            [shown.map_or("", |chunk| chunk.valid()), ellipsis].concat(),
        ))
    }
}
