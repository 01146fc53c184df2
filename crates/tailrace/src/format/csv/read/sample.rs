//! The first rows of a file, as one separator splits them, and which of them are a title.

use std::collections::HashMap;
use std::ops::Range;

use super::cells::unescape;
use super::options::CsvReadOptions;
use super::parser::{after_quote, never_closed};
use super::scan::{Fields, Scanner, Syntax};
use crate::format::csv::NULL_WORDS;
use crate::format::text::read::parser::{Fault, Head};
use crate::format::text::read::value::{Style, Value, trim_spaces};
use crate::kernel::cpu::with_best_cpu;
use crate::schema::inference::Seen;

const SAMPLE_ROWS: usize = 200;
pub(super) const MAX_TITLE_ROWS: usize = 30;
/// What people type for a missing value, besides the null words. It names no column.
const PLACEHOLDERS: [&str; 6] = ["n/a", "#n/a", "none", "nan", "-", "?"];

/// A row that is not blank.
pub(super) struct Row<'a> {
    /// With its line end.
    pub(super) range: Range<usize>,
    /// With their quotes.
    pub(super) fields: Vec<&'a [u8]>,
    pub(super) follows_blank: bool,
}

impl Row<'_> {
    pub(super) fn width(&self) -> usize {
        self.fields.len()
    }

    /// Its width without the empty fields at its end.
    pub(super) fn used(&self) -> usize {
        self.fields
            .iter()
            .rposition(|field| !is_blank(field))
            .map_or(0, |last| last + 1)
    }

    /// Whether it is as wide as `header`, but for separators at the end of either.
    pub(super) fn fits(&self, header: &Self) -> bool {
        self.used() <= header.width() && self.width() >= header.used()
    }
}

pub(super) fn is_blank(field: &[u8]) -> bool {
    matches!(trim_spaces(field), b"" | b"\"\"")
}

pub(super) struct Sample<'a> {
    pub(super) syntax: Syntax,
    pub(super) style: Style,
    pub(super) rows: Vec<Row<'a>>,
    /// How many of them may be a title, and whether they could be something else.
    pub(super) titles: usize,
    pub(super) is_title_in_doubt: bool,
    /// A quote that put an end to the sample.
    pub(super) fault: Option<Fault>,
    pub(super) start: usize,
}

/// What a field of the sample is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    Text,
    /// A number, a date or the like.
    Typed,
}

impl<'a> Sample<'a> {
    /// `is_usual` says that the file's name or the caller leads one to expect this separator.
    pub(super) fn new(
        head: &Head<'a>,
        start: usize,
        (syntax, style): (Syntax, Style),
        options: &CsvReadOptions,
        is_usual: bool,
    ) -> Self {
        let mut sample = Self {
            syntax,
            style,
            rows: Vec::new(),
            titles: 0,
            is_title_in_doubt: false,
            fault: None,
            start,
        };
        // Each separator is first taken with the spaces after it, and stays so if they are always there.
        for skips_spaces in [syntax.separator != b' ', false] {
            sample.syntax.skips_spaces = skips_spaces;
            sample.scan(head);
            if options.skip.is_none() && options.header != Some(false) {
                sample.titles = sample.count_titles();
                sample.is_title_in_doubt = sample.titles > 0 && !sample.is_title_certain(is_usual);
            }
            if sample.is_title_in_doubt && options.header.is_some() {
                (sample.titles, sample.is_title_in_doubt) = (0, false);
            }
            let is_spaced = |row: &Row| {
                let mut fields = row.fields[1..row.used().max(1)].iter();
                row.used() > 1 && fields.all(|field| field.is_empty() || field[0] == b' ')
            };
            if sample.table().first().is_some_and(is_spaced) {
                break;
            }
        }
        sample
    }

    fn scan(&mut self, head: &Head<'a>) {
        let (text, mut scanner, mut fields) =
            (head.text, Scanner::new(self.syntax), Fields::default());
        let is_enough = |_, rows, _| rows >= 4 * SAMPLE_ROWS + text.len().saturating_sub(1 << 16);
        with_best_cpu!(|masks| fields.scan(
            masks,
            &mut scanner,
            (text, self.start),
            head.is_whole,
            is_enough
        ));
        self.rows.clear();
        let (mut follows_blank, mut end) = (false, self.start);
        for row in fields.rows() {
            let from = fields.starts[row.start] as usize;
            end = (fields.starts[row.end] as usize).min(text.len());
            if scanner.after_quote.is_some_and(|at| at < end) || self.rows.len() == SAMPLE_ROWS {
                break;
            }
            let spans = row.map(|field| fields.span(field));
            let row = Row {
                range: from..end + usize::from(text[end - 1..].starts_with(b"\r\n")),
                fields: spans.map(|(from, to)| &text[from..to]).collect(),
                follows_blank,
            };
            let is_line_feed = from > 0 && text[from - 1..].starts_with(b"\r\n");
            let is_comment = text.get(from).copied() == self.syntax.comment;
            if !is_line_feed && !is_comment {
                follows_blank = row.used() == 0;
                self.rows.extend((!follows_blank).then_some(row));
            }
        }
        let is_open = head.is_whole && scanner.is_in_quotes();
        let open = is_open.then(|| never_closed(end));
        self.fault = scanner.after_quote.map(after_quote).or(open);
    }

    /// The rows below the title.
    pub(super) fn table(&self) -> &[Row<'a>] {
        &self.rows[self.titles..]
    }

    /// The percentage of those that fit the first.
    pub(super) fn regular_share(&self) -> usize {
        let table = self.table();
        let total = table.len() + usize::from(self.fault.is_some());
        100 * table.iter().filter(|row| row.fits(&table[0])).count() / total.max(1)
    }

    pub(super) fn is_quoted(&self, field: &[u8]) -> bool {
        self.syntax
            .quote
            .is_some_and(|quote| trim_spaces(field).first() == Some(&quote))
    }

    /// The text of a field, without the spaces around it unless they are quoted.
    pub(super) fn text(&self, field: &[u8]) -> Vec<u8> {
        unescape(trim_spaces(field), self.syntax, &mut Vec::new()).to_vec()
    }

    pub(super) fn seen(&self, field: &[u8]) -> Seen {
        Value::parse(&self.text(field), &self.style).seen(&self.style)
    }

    pub(super) fn kind(&self, field: &[u8]) -> Kind {
        let text = self.text(field);
        let text = trim_spaces(&text);
        let is_placeholder = PLACEHOLDERS
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
        match Value::parse(text, &self.style) {
            _ if text.is_empty() || is_placeholder || NULL_WORDS.contains(&text) => Kind::Null,
            Value::NotFinite(_) => Kind::Null,
            value if value.is_typed() => Kind::Typed,
            _ => Kind::Text,
        }
    }

    /// The fields of row `first` below which there are typed values and no text.
    pub(super) fn above_values(&self, first: usize) -> impl Iterator<Item = &'a [u8]> {
        let fields = self.rows[first].fields.iter().enumerate();
        fields.filter_map(move |(column, field)| {
            let below = self.rows[first + 1..]
                .iter()
                .filter_map(|row| row.fields.get(column));
            let mut kinds = below
                .map(|field| self.kind(field))
                .filter(|kind| *kind != Kind::Null)
                .peekable();
            (kinds.peek().is_some() && kinds.all(|kind| kind == Kind::Typed)).then_some(*field)
        })
    }

    /// Whether row `first` has a name above a column of typed values.
    pub(super) fn names_values(&self, first: usize) -> bool {
        self.above_values(first)
            .any(|field| self.kind(field) == Kind::Text)
    }

    /// A title's rows are narrower than the table, whose first row then has to look like a header.
    fn count_titles(&self) -> usize {
        let mut counts = HashMap::new();
        for row in self.rows.iter().filter(|row| row.used() > 1) {
            *counts.entry(row.width()).or_insert(0) += 1;
        }
        let usual = counts
            .into_iter()
            .map(|(width, count)| (count, width))
            .max();
        let width = usual.map_or(0, |(_, width)| width);
        let usual_rows = self.rows.iter().filter(|row| row.width() == width);
        let widest = usual_rows.map(Row::used).max().unwrap_or(0);
        let is_narrow =
            |row: &&Row| row.used() < widest && (row.used() <= 2 || row.width() != width);
        let count = self
            .rows
            .iter()
            .take(MAX_TITLE_ROWS)
            .take_while(is_narrow)
            .count();
        let is_header = |row: &Row| {
            let has = |kind| row.fields.iter().any(|field| self.kind(field) == kind);
            has(Kind::Text) && (!has(Kind::Typed) || row.follows_blank && self.names_values(count))
        };
        match self.rows.get(count) {
            Some(row) if count > 0 && is_header(row) => count,
            _ => 0,
        }
    }

    /// The rows above could also be a header with too few names, as R writes, or those of a narrower
    /// table. With an unusual separator, all could be one column of lists.
    fn is_title_certain(&self, is_usual: bool) -> bool {
        let (titles, header) = (&self.rows[..self.titles], &self.rows[self.titles]);
        let is_heading = |row: &Row| row.used() == 1 && (is_usual || row.width() > 1);
        let has_one_cell = titles.iter().all(|row| row.used() == 1);
        header.follows_blank
            || (has_one_cell && self.names_values(self.titles))
            || (header.used() > 2 && titles.iter().all(is_heading))
    }
}
