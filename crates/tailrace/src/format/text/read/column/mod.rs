//! Parses the cells of one flat column into an Arrow array, and records what they were.

mod filler;
mod fixed;
mod strings;
mod target;
mod validity;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field};

use super::parser::Fault;
use super::value::{Style, Value};
use crate::array::types::{is_binary, value_type};
use crate::error::{Result, error};
use crate::schema::casts::cast_exactly;
use crate::schema::inference::{Seen, Spelling, flag, without_spelling};
use crate::schema::type_name::type_name;
use fixed::Fixed;
use strings::Strings;
use target::Target;
pub(crate) use validity::Validity;

/// Where a cell starts and ends in the text, with any quotes. A null's is empty.
pub(crate) type Span = (usize, usize);

/// Some cells of one column.
pub(crate) trait Cells {
    /// The text that the spans lie in. It is UTF-8 unless the column is binary.
    fn text(&self) -> &[u8];

    fn style(&self) -> &Style;

    fn count(&self) -> usize;

    fn span(&self, index: usize) -> Span;

    /// The part of a cell that may be a plain number or boolean. An empty one is null.
    fn number_span(&self, span: Span) -> Span;

    /// The part of a cell that may be a plain date or time, if any.
    fn temporal_span(&self, span: Span) -> Option<Span>;

    /// Where the string in a cell lies, unless [`string`](Self::string) has to decode it.
    fn string_span(&self, span: Span) -> Option<Span>;

    /// The string in a cell that is not null. `None` if it is none, or none for an inferred column.
    fn string<'a>(
        &'a self,
        span: Span,
        is_inferred: bool,
        scratch: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]>;

    /// The value in a cell that is not null.
    fn value<'a>(&'a self, span: Span, is_inferred: bool, scratch: &'a mut Vec<u8>) -> Value<'a>;
}

/// What a column does with its cells.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    /// Whether the type is a guess, so that a cell which does not fit is no fault.
    pub(crate) is_guess: bool,
    pub(crate) keeps_values: bool,
}

pub(crate) struct Column<'a> {
    /// `None` if there is no guess yet.
    field: Option<&'a Field>,
    mode: Mode,
    /// Where the values go. Without one, cells are only looked at.
    builder: Option<Builder>,
    spelling: Spelling,
    pub(crate) seen: Seen,
    scratch: Vec<u8>,
}

enum Builder {
    Fixed(Fixed),
    Strings(Strings),
}

impl<'a> Column<'a> {
    /// It will get at most `rows` cells.
    pub(crate) fn new(field: Option<&'a Field>, mut mode: Mode, rows: usize) -> Self {
        let spelling = field.map_or_else(|| Seen::default().spelling(), Spelling::of);
        let rows = if mode.keeps_values { rows } else { 0 };
        mode.keeps_values &= field.is_some();
        let builder = field.and_then(|field| match Target::of(field.data_type()) {
            Some(target) => Some(Builder::Fixed(Fixed::new(target, spelling, rows))),
            None if mode.is_guess && !mode.keeps_values => None,
            None => Some(Builder::Strings(Strings::new(field.data_type(), rows))),
        });
        Self {
            field,
            mode,
            builder,
            spelling,
            seen: Seen::default(),
            scratch: Vec::new(),
        }
    }

    /// Whether its cells may be any bytes.
    pub(crate) fn is_binary(&self) -> bool {
        self.field
            .is_some_and(|field| is_binary(value_type(field.data_type())))
    }

    pub(crate) fn extend(&mut self, cells: &impl Cells) -> Result<(), Fault> {
        let mut next = 0;
        while next < cells.count() {
            next = match &mut self.builder {
                Some(Builder::Fixed(fixed)) => {
                    fixed.extend(cells, next, &mut self.seen, &mut self.scratch)
                }
                Some(Builder::Strings(strings)) => {
                    let is_inferred = self.spelling.is_inferred;
                    let end = strings.extend(cells, is_inferred, &mut self.scratch);
                    self.look_at(cells, 0..end);
                    end
                }
                None => self.find_type(cells, next),
            };
            if next < cells.count() {
                self.widen(cells, next)?;
                next += 1;
            }
        }
        match &mut self.builder {
            _ if self.mode.keeps_values => {}
            Some(Builder::Fixed(fixed)) => fixed.clear(),
            Some(Builder::Strings(strings)) => strings.clear(),
            None => {}
        }
        Ok(())
    }

    /// Looks at the cells of a guessed text column until one shows that it is text for good.
    fn look_at(&mut self, cells: &impl Cells, indices: std::ops::Range<usize>) {
        for index in indices {
            if !self.mode.is_guess || self.seen.has(flag::TEXT) {
                break;
            }
            self.see(cells, index);
        }
    }

    /// Looks at cells until one gives the column a type.
    fn find_type(&mut self, cells: &impl Cells, start: usize) -> usize {
        for index in start..cells.count() {
            if self.seen.has(flag::TEXT) {
                break;
            }
            let before = self.seen.flags;
            self.see(cells, index);
            if self.seen.flags != before && self.seen.flat_type().is_some() {
                return index;
            }
        }
        cells.count()
    }

    fn see(&mut self, cells: &impl Cells, index: usize) {
        let span = cells.span(index);
        if span.0 < span.1 {
            let value = cells.value(span, true, &mut self.scratch);
            self.seen.merge(value.seen(cells.style()));
        }
    }

    /// Deals with a cell that does not fit.
    #[cold]
    fn widen(&mut self, cells: &impl Cells, index: usize) -> Result<(), Fault> {
        self.see(cells, index);
        if let (Some(field), false) = (self.field, self.mode.is_guess) {
            return Err(self.misfit(field, cells, index));
        }
        self.mode.keeps_values = false;
        let target = self.seen.flat_type().as_ref().and_then(Target::of);
        self.builder = target.map(|it| Builder::Fixed(Fixed::new(it, self.seen.spelling(), 0)));
        Ok(())
    }

    fn misfit(&self, field: &Field, cells: &impl Cells, index: usize) -> Fault {
        let mut seen = self.seen;
        // Stands for the rows that gave the column its type.
        seen.flags |= match field.data_type() {
            DataType::Null => 0,
            DataType::Int64 if !seen.has(flag::NOT_INT64) => flag::NUMBER,
            DataType::Date32 => flag::DATE,
            _ => flag::TEXT,
        };
        let span = cells.span(index);
        let fault = misfit(field, cells.text(), span, seen.flat_type());
        let is_temporal = field.data_type().is_temporal();
        match self.seen {
            _ if self.spelling.is_inferred => fault,
            seen if is_temporal
                && seen.has(flag::SLASHED_DATE | flag::DOTTED_DATE | flag::DASHED_DATE) =>
            {
                fault.adding(
                    "; for CSV, the option csv.date-format gives the order of day and month",
                )
            }
            seen if !is_temporal && seen.has(flag::DOUBTFUL_MARK | flag::GROUPS_IN_DOUBT) => {
                fault.adding("; for CSV, the option csv.decimal says which is the decimal mark")
            }
            _ => fault,
        }
    }

    /// The values, if they were kept and all fitted.
    pub(crate) fn finish(self) -> Result<Option<ArrayRef>> {
        let (Some(field), Some(builder), true) = (self.field, self.builder, self.mode.keeps_values)
        else {
            return Ok(None);
        };
        let array = match builder {
            Builder::Fixed(fixed) => fixed.finish(field.data_type())?,
            Builder::Strings(strings) => strings.finish(),
        };
        match with_type(array, field) {
            Err(_) if self.mode.is_guess => Ok(None),
            converted => converted.map(Some),
        }
    }
}

/// Gives an array that was parsed as the nearest type with a parser the type of `field`.
pub(crate) fn with_type(array: ArrayRef, field: &Field) -> Result<ArrayRef> {
    let field = without_spelling(field);
    if array.data_type() == field.data_type() {
        return Ok(array);
    }
    let from = Field::new(field.name(), array.data_type().clone(), true);
    cast_exactly(&array, &from, &field)
}

/// The fault of a cell that does not fit `field`. `wider` would hold it.
pub(crate) fn misfit(field: &Field, text: &[u8], span: Span, wider: Option<DataType>) -> Fault {
    const SHOWN_BYTES: usize = 60;
    let cell = &text[span.0..span.1];
    let shown = String::from_utf8_lossy(&cell[..cell.len().min(SHOWN_BYTES)]);
    let more = if cell.len() > SHOWN_BYTES { "…" } else { "" };
    let name = type_name(field.data_type());
    let error = error!(Value, "{name} cannot hold `{shown}{more}` exactly");
    Fault {
        remedy: Spelling::of(field).is_inferred.then(|| {
            let wider = wider.filter(|wider| wider != field.data_type());
            wider.unwrap_or(DataType::Utf8)
        }),
        ..Fault::new(span.0, error)
    }
}
