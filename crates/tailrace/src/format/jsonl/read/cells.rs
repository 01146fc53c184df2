//! The values of one node, as the cells of a flat column.

use super::string::{minify, unescape};
use super::tree::Token;
use crate::format::text::read::column::{Cells, Span};
use crate::format::text::read::value::temporal::Temporal;
use crate::format::text::read::value::{Style, Value, not_finite};

static STYLE: Style = Style {
    forbids_decimal_point: false,
    allows_decimal_comma: false,
    is_mark_given: false,
    doubtful_mark: None,
    date_format: None,
};

pub(super) struct JsonCells<'a> {
    pub(super) text: &'a [u8],
    pub(super) values: &'a [Token],
    /// Whether every value is null or a string without an escape.
    pub(super) are_plain_strings: bool,
    /// Whether the column holds JSON text.
    pub(super) is_json: bool,
}

impl JsonCells<'_> {
    /// What is between the quotes, if it is a string.
    #[inline(always)]
    fn quoted(&self, (start, end): Span) -> Option<Span> {
        (start < end && self.text[start] == b'"').then(|| (start + 1, end - 1))
    }
}

impl Cells for JsonCells<'_> {
    #[inline(always)]
    fn text(&self) -> &[u8] {
        self.text
    }

    fn style(&self) -> &Style {
        &STYLE
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    fn span(&self, index: usize) -> Span {
        let token = self.values[index];
        (token.start as usize, token.end as usize)
    }

    #[inline(always)]
    fn number_span(&self, span: Span) -> Span {
        span
    }

    #[inline(always)]
    fn temporal_span(&self, span: Span) -> Option<Span> {
        self.quoted(span)
    }

    #[inline(always)]
    fn string_span(&self, (start, end): Span) -> Option<Span> {
        let quotes = usize::from(start < end);
        (self.are_plain_strings | (start == end)).then_some((start + quotes, end - quotes))
    }

    fn string<'a>(
        &'a self,
        span: Span,
        is_inferred: bool,
        scratch: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        match self.quoted(span).filter(|_| !self.is_json) {
            Some((start, end)) => unescape(&self.text[start..end], scratch),
            None if is_inferred && !self.is_json => None,
            None => Some(minify(&self.text[span.0..span.1], scratch)),
        }
    }

    fn value<'a>(&'a self, span: Span, is_inferred: bool, scratch: &'a mut Vec<u8>) -> Value<'a> {
        let Some((start, end)) = self.quoted(span) else {
            return Value::parse(&self.text[span.0..span.1], &STYLE);
        };
        match unescape(&self.text[start..end], scratch) {
            Some(text @ (b"NaN" | b"Infinity" | b"-Infinity")) => {
                not_finite(text).map_or(Value::Text, Value::NotFiniteString)
            }
            Some(text) if is_inferred => {
                Temporal::parse(text, None).map_or(Value::Text, Value::Temporal)
            }
            // Decimals and large integers are often written as strings.
            Some(text) => Value::parse(text, &STYLE),
            None => Value::Text,
        }
    }
}
