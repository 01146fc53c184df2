//! Dictionaries and runs: each row stands for a row of another array.

use arrow_array::Array;
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::buffer::Text;
use super::column::{Column, Scalars, Values};
use crate::array::size::{array_bytes, repeated_bytes};
use crate::error::Result;
use crate::kernel::digits::Room;

/// Values that take more than this in Arrow are not spelt ahead of their use.
const MAX_SPELT_BYTES: usize = 1 << 20;
const SHORT: usize = 32;

struct Indirect {
    positions: Vec<usize>,
    values: Box<dyn Values>,
}

impl Values for Indirect {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        self.values.write(self.positions[row], out)
    }
}

/// Values that were spelt once, and are copied for each row.
struct Spelt {
    positions: Vec<usize>,
    offsets: Vec<usize>,
    text: Vec<u8>,
}

impl Spelt {
    #[inline(always)]
    fn locate(&self, row: usize) -> (usize, usize) {
        let position = self.positions[row];
        (self.offsets[position], self.offsets[position + 1])
    }
}

impl Scalars for Spelt {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        let (start, end) = self.locate(row);
        room[..SHORT].copy_from_slice(self.text.get(start..start + SHORT)?);
        Some(end - start).filter(|len| *len <= SHORT)
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        let (start, end) = self.locate(row);
        out.extend(out.clip(&self.text[start..end]));
        Ok(())
    }
}

/// `None` if a value is refused, which is an error only if a row has it.
fn spell(column: &Column, count: usize) -> Option<(Vec<usize>, Vec<u8>)> {
    let (mut text, mut offsets) = (Text::default(), vec![0]);
    for row in 0..count {
        if !column.is_null(row) {
            column.values.write(row, &mut text).ok()?;
        }
        offsets.push(text.len());
    }
    text.extend(&[0; SHORT]);
    Some((offsets, text.into_vec()))
}

/// The rows of `column`, which is bound to `values`, at `positions`. A position counts only if it is
/// not among `nulls`.
pub(super) fn indirect(
    positions: Vec<usize>,
    nulls: Option<&NullBuffer>,
    values: &dyn Array,
    column: Column,
) -> Column {
    let is_valid = |row: usize| {
        nulls.is_none_or(|nulls| nulls.is_valid(row)) && !column.is_null(positions[row])
    };
    let nulls = match column.nulls {
        Some(_) => Some(BooleanBuffer::collect_bool(positions.len(), is_valid).into()),
        None => nulls.cloned(),
    };
    let (count, data_type) = (values.len(), values.data_type());
    let is_worth_spelling = count <= positions.len() / 2
        && !data_type.is_nested()
        && array_bytes(values, 0..count).max(repeated_bytes(values, 0..count)) <= MAX_SPELT_BYTES;
    let values: Box<dyn Values> = match is_worth_spelling.then(|| spell(&column, count)).flatten() {
        Some((offsets, text)) => Box::new(Spelt {
            positions,
            offsets,
            text,
        }),
        None => Box::new(Indirect {
            positions,
            values: column.values,
        }),
    };
    Column { nulls, values }
}
