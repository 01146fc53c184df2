//! The fields of one column in some rows.

use super::dialect::Dialect;
use super::scan::Syntax;
use crate::format::csv::NULL_WORDS;
use crate::format::text::read::column::{Cells, Span};
use crate::format::text::read::value::{Style, Value, trim_spaces};

/// `IS_PLAIN` says that the dialect has no null words of its own, no spaces after separators and no
/// quotes around numbers.
pub(super) struct CsvCells<'a, const IS_PLAIN: bool> {
    pub(super) text: &'a [u8],
    pub(super) dialect: &'a Dialect,
    /// Where each field starts, from this column of the first row on.
    pub(super) starts: &'a [u32],
    /// Each row's position in those.
    pub(super) rows: &'a [u32],
    pub(super) has_escapes: bool,
    /// The quote, or a number that is no byte.
    pub(super) quote: u16,
}

impl<const IS_PLAIN: bool> CsvCells<'_, IS_PLAIN> {
    #[inline(always)]
    fn is_quoted(&self, start: usize) -> bool {
        self.text
            .get(start)
            .is_some_and(|byte| u16::from(*byte) == self.quote)
    }

    #[inline(always)]
    fn without_quotes(&self, (start, end): Span) -> Span {
        match self.is_quoted(start) && end - start > 2 && self.is_quoted(end - 1) {
            true => (start + 1, end - 1),
            false => (start, end),
        }
    }
}

impl<const IS_PLAIN: bool> Cells for CsvCells<'_, IS_PLAIN> {
    #[inline(always)]
    fn text(&self) -> &[u8] {
        self.text
    }

    fn style(&self) -> &Style {
        &self.dialect.style
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    fn span(&self, index: usize) -> Span {
        let field = self.rows[index] as usize;
        let bounds = &self.starts[field..field + 2];
        let (mut start, end) = (bounds[0] as usize, bounds[1] as usize - 1);
        if !IS_PLAIN {
            let follows_separator =
                start > 0 && self.text[start - 1] == self.dialect.syntax.separator;
            if self.dialect.syntax.skips_spaces && follows_separator {
                start += self.text[start..end]
                    .iter()
                    .take_while(|it| **it == b' ')
                    .count();
            }
            let words = self.dialect.nulls.as_deref().unwrap_or_default();
            let (from, to) = match self.dialect.quotes_all {
                true => self.without_quotes((start, end)),
                false => (start, end),
            };
            if words
                .iter()
                .any(|word| *word.as_bytes() == self.text[from..to])
            {
                start = end;
            }
        }
        (start, end)
    }

    #[inline(always)]
    fn number_span(&self, span: Span) -> Span {
        if IS_PLAIN {
            span
        } else {
            self.without_quotes(span)
        }
    }

    #[inline(always)]
    fn temporal_span(&self, span: Span) -> Option<Span> {
        Some(self.without_quotes(span))
    }

    #[inline(always)]
    fn string_span(&self, (start, end): Span) -> Option<Span> {
        let quotes = usize::from(self.is_quoted(start));
        if self.has_escapes && (quotes == 1 || self.dialect.syntax.quote.is_none()) {
            return None;
        }
        Some((start + quotes, end - quotes))
    }

    fn string<'a>(&'a self, span: Span, _: bool, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        Some(unescape(
            &self.text[span.0..span.1],
            self.dialect.syntax,
            scratch,
        ))
    }

    fn value<'a>(&'a self, span: Span, is_inferred: bool, scratch: &'a mut Vec<u8>) -> Value<'a> {
        let text = unescape(&self.text[span.0..span.1], self.dialect.syntax, scratch);
        // Quotes say that it is text only if not every field has them.
        let may_be_null = !self.is_quoted(span.0) || self.dialect.quotes_all || !is_inferred;
        let is_null = match trim_spaces(text) {
            // pandas writes a null so if it has no other way to make a row of it.
            b"" if self.dialect.width == 1 => return Value::NullWord,
            b"" => true,
            word => NULL_WORDS.contains(&word) && self.dialect.nulls.is_none(),
        };
        match is_null && may_be_null {
            true => Value::NullWord,
            false => Value::parse(text, &self.dialect.style),
        }
    }
}

/// The text of a field, without its quotes and escapes.
pub(super) fn unescape<'a>(field: &'a [u8], syntax: Syntax, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    let quote = syntax.quote.filter(|quote| field.first() == Some(quote));
    let mut rest = match quote {
        Some(_) => trim_spaces(field)
            .get(1..trim_spaces(field).len() - 1)
            .unwrap_or_default(),
        None if syntax.quote.is_some() => return field,
        None => field,
    };
    let Some((first, second)) = quote.or(syntax.escape).zip(syntax.escape.or(quote)) else {
        return rest;
    };
    scratch.clear();
    while let Some(at) = memchr::memchr2(first, second, rest) {
        // An escape before an ordinary character is text, as in a Windows path.
        let is_special = |next: &u8| {
            [syntax.quote, syntax.escape, syntax.comment].contains(&Some(*next))
                || [syntax.separator, b'\n', b'\r'].contains(next)
        };
        let escaped = rest.get(at + 1).copied().filter(is_special);
        scratch.extend_from_slice(&rest[..at]);
        scratch.push(escaped.unwrap_or(rest[at]));
        rest = &rest[at + 1 + usize::from(escaped.is_some())..];
    }
    if scratch.is_empty() {
        return rest;
    }
    scratch.extend_from_slice(rest);
    scratch
}
