//! Record shredding: finds one leaf's repetition and definition levels, and its values
//! (README.md, "Nested Encoding").
//!
//! It descends one array at a time, never one row at a time. A slot that may still get a value has
//! the highest definition level, and such slots match the current array's positions in order.

pub(super) mod convert;
pub(super) mod levels;
pub(super) mod nested;

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::DataType;

use crate::error::{Result, error};
use crate::format::parquet::schema::from_arrow::{ArrowLeaf, PathStep};
use crate::kernel::compact::compact;
use convert::ValueSelection;
use levels::{Definitions, PageLevels};
use nested::{ListLayout, encoded_values, visit_encoded};

pub(crate) struct Shredded<'a> {
    pub(crate) levels: PageLevels,
    array: &'a dyn Array,
    /// Replaces `array` if the values were scattered in it.
    gathered: Option<ArrayRef>,
    pub(crate) selection: ValueSelection,
}

impl Shredded<'_> {
    /// The array that `selection` refers to.
    pub(crate) fn array(&self) -> &dyn Array {
        self.gathered.as_deref().unwrap_or(self.array)
    }
}

/// The positions of the current array that rows reach, in order.
enum Positions {
    Span(Range<usize>),
    Scattered(Vec<Range<usize>>),
}

impl Positions {
    fn spans(&self) -> &[Range<usize>] {
        match self {
            Self::Span(span) => std::slice::from_ref(span),
            Self::Scattered(spans) => spans,
        }
    }

    fn len(&self) -> usize {
        self.spans().iter().map(Range::len).sum()
    }

    fn push(&mut self, more: Range<usize>) {
        match self {
            _ if more.is_empty() => {}
            Self::Span(span) if span.start == span.end => *span = more,
            Self::Span(span) if span.end == more.start => span.end = more.end,
            Self::Span(span) => *self = Self::Scattered(vec![span.clone(), more]),
            Self::Scattered(spans) => match spans.last_mut() {
                Some(last) if last.end == more.start => last.end = more.end,
                _ => spans.push(more),
            },
        }
    }
}

struct Shredder<'a> {
    array: &'a dyn Array,
    positions: Positions,
    levels: PageLevels,
    /// Marks the positions that are under no null so far. `None` if all are.
    alive: Option<BooleanBuffer>,
    /// The definition level of the null above each position, or `max_level`. Empty while there is
    /// no null.
    null_levels: Vec<u8>,
    max_level: u8,
    definition: u8,
    repetition: u8,
}

pub(crate) fn shred<'a>(
    leaf: &ArrowLeaf,
    array: &'a dyn Array,
    rows: Range<usize>,
) -> Result<Shredded<'a>> {
    let mut shredder = Shredder {
        array,
        levels: PageLevels::all_valid(rows.len()),
        positions: Positions::Span(rows),
        alive: None,
        null_levels: Vec::new(),
        max_level: leaf.max_definition,
        definition: 0,
        repetition: 0,
    };
    for step in &leaf.steps {
        match step {
            PathStep::Optional => shredder.optional(),
            PathStep::Required => shredder.required()?,
            PathStep::Child(index) => {
                shredder.array = shredder.array.as_struct().column(*index).as_ref()
            }
            PathStep::Items => shredder.items(),
            PathStep::Expand => shredder.expand(),
        }
    }
    shredder.finish()
}

impl Shredder<'_> {
    /// Marks the positions that are not null. `None` if there is no null.
    fn validity(&self) -> Option<BooleanBuffer> {
        let array = self.array;
        let is_indirect = match array.data_type() {
            DataType::Null | DataType::RunEndEncoded(..) => true,
            DataType::Dictionary(..) => encoded_values(array).is_nullable(),
            _ => false,
        };
        if !is_indirect && array.null_count() == 0 {
            return None;
        }
        let of_span = |span: &Range<usize>| match array.nulls() {
            Some(nulls) if !is_indirect => nulls.inner().slice(span.start, span.len()),
            _ => BooleanBuffer::from(indirect_validity(array, span.clone())),
        };
        let valid = match self.positions.spans() {
            [span] => of_span(span),
            spans => {
                let mut valid = BooleanBufferBuilder::new(self.positions.len());
                spans
                    .iter()
                    .for_each(|span| valid.append_buffer(&of_span(span)));
                valid.finish()
            }
        };
        valid.has_false().then_some(valid)
    }

    fn optional(&mut self) {
        if let Some(valid) = self.validity() {
            // With a single definition level, `alive` is the levels.
            if self.max_level > 1 {
                let ended = self
                    .alive
                    .as_ref()
                    .map_or_else(|| !&valid, |alive| alive & &!&valid);
                self.null_levels.resize(valid.len(), self.max_level);
                let null_levels = self.null_levels.as_mut_slice();
                let level = self.definition;
                ended
                    .set_indices()
                    .for_each(|index| null_levels[index] = level);
            }
            self.alive = Some(
                self.alive
                    .take()
                    .map_or_else(|| valid.clone(), |alive| &alive & &valid),
            );
        }
        self.definition += 1;
    }

    fn required(&self) -> Result<()> {
        match self.validity() {
            Some(valid)
                if self
                    .alive
                    .as_ref()
                    .is_none_or(|alive| (alive & &!&valid).has_true()) =>
            {
                Err(error!(Value, "a null in a field that is not nullable"))
            }
            _ => Ok(()),
        }
    }

    /// Writes the definition levels of the nulls found so far into their slots. Gives the positions
    /// that are under no null.
    fn write_null_levels(&mut self) -> Option<BooleanBuffer> {
        let alive = self.alive.take()?;
        let mut null_levels = std::mem::take(&mut self.null_levels);
        if self.max_level == 1 {
            self.levels.definitions = Definitions::Bits(alive.clone());
        } else if let Definitions::Bytes(definitions) = &mut self.levels.definitions {
            null_levels.push(self.max_level);
            let mut next = 0;
            let max_level = self.max_level;
            for level in definitions {
                let is_open = *level == max_level;
                *level = std::hint::select_unpredictable(is_open, null_levels[next], *level);
                next += usize::from(is_open);
            }
        } else {
            self.levels.definitions = Definitions::Bytes(null_levels);
        }
        Some(alive)
    }

    fn items(&mut self) {
        let (lists, items) = ListLayout::of(self.array);
        let mut lengths = Vec::with_capacity(self.positions.len() + 1);
        self.positions
            .spans()
            .iter()
            .for_each(|span| lists.append_lengths(span.clone(), &mut lengths));
        let mut hides_items = false;
        let alive = self.write_null_levels();
        if let Some(alive) = &alive {
            (!alive)
                .set_indices()
                .for_each(|index| hides_items |= std::mem::take(&mut lengths[index]) > 0);
        }
        let whole = match &self.positions {
            Positions::Span(rows) if !hides_items => lists.span(rows.clone()),
            _ => None,
        };
        self.positions = whole.map(Positions::Span).unwrap_or_else(|| {
            let mut positions = Positions::Span(0..0);
            let rows = self
                .positions
                .spans()
                .iter()
                .cloned()
                .flatten()
                .zip(&lengths);
            rows.filter(|(_, len)| **len > 0)
                .for_each(|(row, _)| positions.push(lists.items(row)));
            positions
        });
        self.array = items;
        self.repetition += 1;
        self.open_lists(match &alive {
            Some(alive) => compact(&lengths, alive),
            None => lengths,
        });
        self.definition += 1;
    }

    /// Gives each open slot as many slots as its list has items.
    fn open_lists(&mut self, mut lengths: Vec<u32>) {
        let max_level = self.max_level;
        let empty = self.definition;
        let filled = lengths.iter().filter(|len| **len > 0).count();
        let slots = self.levels.slots - filled + self.positions.len();
        let mut repetitions = vec![self.repetition; slots];
        let mut at = 0;
        let is_outermost =
            self.repetition == 1 && matches!(self.levels.definitions, Definitions::Full);
        if is_outermost && filled == lengths.len() {
            for len in lengths {
                repetitions[at] = 0;
                at += len as usize;
            }
        } else if is_outermost {
            let mut definitions = vec![max_level; slots];
            for len in lengths {
                repetitions[at] = 0;
                definitions[at] = std::hint::select_unpredictable(len == 0, empty, max_level);
                at += len.max(1) as usize;
            }
            self.levels.definitions = Definitions::Bytes(definitions);
        } else {
            let mut definitions = vec![max_level; slots];
            let mut next = 0;
            let mut outer = std::mem::take(&mut self.levels.repetitions);
            outer.resize(self.levels.slots, 0);
            lengths.push(0);
            for (level, repetition) in self.levels.definition_bytes(max_level).iter().zip(outer) {
                let is_open = *level == max_level;
                let len = lengths[next] * u32::from(is_open);
                repetitions[at] = repetition;
                definitions[at] =
                    std::hint::select_unpredictable(is_open & (len == 0), empty, *level);
                at += len.max(1) as usize;
                next += usize::from(is_open);
            }
            self.levels.definitions = Definitions::Bytes(definitions);
        }
        self.levels.slots = slots;
        self.levels.repetitions = repetitions;
    }

    fn expand(&mut self) {
        let alive = self.write_null_levels();
        let mut positions = Positions::Span(0..0);
        let mut position = 0;
        for span in self.positions.spans() {
            visit_encoded(self.array, span.clone(), &mut |index, count| {
                let is_alive = |at: &usize| alive.as_ref().is_none_or(|alive| alive.value(*at));
                if let Some(index) = index {
                    (position..position + count)
                        .filter(is_alive)
                        .for_each(|_| positions.push(index..index + 1));
                }
                position += count;
            });
        }
        self.array = encoded_values(self.array).as_ref();
        self.positions = positions;
    }
}

impl<'a> Shredder<'a> {
    fn finish(mut self) -> Result<Shredded<'a>> {
        let keep = self.write_null_levels();
        let (gathered, range) = match self.positions {
            Positions::Span(range) => (None, range),
            Positions::Scattered(spans) => {
                let indexes = UInt64Array::from_iter_values(
                    spans.into_iter().flatten().map(|index| index as u64),
                );
                (
                    Some(arrow_select::take::take(self.array, &indexes, None)?),
                    0..indexes.len(),
                )
            }
        };
        Ok(Shredded {
            levels: self.levels,
            array: self.array,
            gathered,
            selection: ValueSelection { range, keep },
        })
    }
}

/// The validity of `rows`, for a type whose nulls are not all in its own bitmap.
fn indirect_validity(array: &dyn Array, rows: Range<usize>) -> BooleanBufferBuilder {
    fn append(
        array: &dyn Array,
        rows: Range<usize>,
        times: usize,
        valid: &mut BooleanBufferBuilder,
    ) {
        match array.data_type() {
            DataType::Null => valid.append_n(rows.len() * times, false),
            DataType::Dictionary(..) | DataType::RunEndEncoded(..) => {
                let values = encoded_values(array).as_ref();
                visit_encoded(array, rows, &mut |index, count| match index {
                    Some(index) => append(values, index..index + 1, count * times, valid),
                    None => valid.append_n(count * times, false),
                });
            }
            _ => rows.for_each(|row| valid.append_n(times, array.is_valid(row))),
        }
    }
    let mut valid = BooleanBufferBuilder::new(rows.len());
    append(array, rows, 1, &mut valid);
    valid
}
