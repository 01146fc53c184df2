//! Finds the header among a file's first rows, below any title.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::cells::unescape;
use super::options::CsvReadOptions;
use super::parser::after_quote;
use super::scan::{Fields, Scanner, Syntax};
use crate::codec::request::ScanRequest;
use crate::error::error;
use crate::format::text::read::parser::{Fault, Head};
use crate::format::text::read::value::{Style, Value, trim_spaces};
use crate::kernel::masks::with_masks;
use crate::schema::inference::flag;

const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 30;

/// A row that is not blank.
pub(super) struct Row<'a> {
    /// With its line end.
    pub(super) range: Range<usize>,
    /// With their quotes.
    fields: Vec<&'a [u8]>,
    follows_blank: bool,
}

impl Row<'_> {
    pub(super) fn width(&self) -> usize {
        self.fields.len()
    }

    /// Its width without the empty fields at its end.
    fn used(&self) -> usize {
        self.fields
            .iter()
            .rposition(|field| !is_blank(field))
            .map_or(0, |last| last + 1)
    }
}

fn is_blank(field: &[u8]) -> bool {
    matches!(trim_spaces(field), b"" | b"\"\"")
}

/// The first rows of a file, as one separator splits them.
pub(super) struct Sample<'a> {
    pub(super) syntax: Syntax,
    pub(super) style: Style,
    rows: Vec<Row<'a>>,
    /// How many of them may be a title.
    titles: usize,
    /// A quote that put an end to the sample.
    pub(super) fault: Option<Fault>,
    start: usize,
}

/// What a field of the sample is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Null,
    Text,
    /// A number, a date or the like.
    Typed,
}

impl<'a> Sample<'a> {
    pub(super) fn new(
        head: &Head<'a>,
        start: usize,
        syntax: Syntax,
        style: Style,
        may_have_title: bool,
    ) -> Self {
        let mut sample = Self {
            syntax,
            style,
            rows: Vec::new(),
            titles: 0,
            fault: None,
            start,
        };
        // Each separator is first taken with the spaces after it, and stays so if they are always there.
        for skips_spaces in [syntax.separator != b' ', false] {
            sample.syntax.skips_spaces = skips_spaces;
            sample.scan(head);
            sample.titles = if may_have_title {
                sample.count_titles()
            } else {
                0
            };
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
        with_masks!(|masks| fields.scan(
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
        let open = is_open.then(|| super::parser::never_closed(end));
        self.fault = scanner.after_quote.map(after_quote).or(open);
    }

    /// The rows below the title.
    pub(super) fn table(&self) -> &[Row<'a>] {
        &self.rows[self.titles..]
    }

    /// The percentage of the rows that are as wide as the first below the title, and
    /// whether there is no title.
    pub(super) fn regular_share(&self) -> (usize, bool) {
        let table = self.table();
        let is_regular = |row: &&Row| {
            row.width() == table[0].width()
                || row.used() <= table[0].width() && row.width() >= table[0].used()
        };
        let total = table.len() + usize::from(self.fault.is_some());
        (
            100 * table.iter().filter(is_regular).count() / total.max(1),
            self.titles == 0,
        )
    }

    fn kind(&self, field: &[u8]) -> Kind {
        let mut scratch = Vec::new();
        match trim_spaces(unescape(trim_spaces(field), self.syntax, &mut scratch)) {
            b"" | b"NA" | b"NULL" | b"null" | b"\\N" => Kind::Null,
            text => match Value::parse(text, &self.style) {
                Value::NotFinite(_) => Kind::Null,
                Value::Text => Kind::Text,
                _ => Kind::Typed,
            },
        }
    }

    /// For each column of the table that starts at row `first`, what that row has and whether the
    /// rows below have only typed values.
    fn contrasts(&self, first: usize) -> impl Iterator<Item = (Kind, bool)> {
        self.rows[first]
            .fields
            .iter()
            .enumerate()
            .map(move |(column, field)| {
                let below = self.rows[first + 1..]
                    .iter()
                    .filter_map(|row| row.fields.get(column));
                let mut kinds = below
                    .map(|field| self.kind(field))
                    .filter(|kind| *kind != Kind::Null)
                    .peekable();
                (
                    self.kind(field),
                    kinds.peek().is_some() && kinds.all(|kind| kind == Kind::Typed),
                )
            })
    }

    /// Whether row `first` has a name above a column of typed values.
    fn names_values(&self, first: usize) -> bool {
        self.contrasts(first)
            .any(|contrast| contrast == (Kind::Text, true))
    }

    /// A title's rows are narrower than the table, whose first row then has to look like a header.
    fn count_titles(&self) -> usize {
        let mut counts = HashMap::new();
        for row in self.rows.iter().filter(|row| row.used() > 1) {
            *counts.entry(row.width()).or_insert(0) += 1;
        }
        let Some((_, width)) = counts
            .into_iter()
            .map(|(width, count)| (count, width))
            .max()
        else {
            return 0;
        };
        let widest = self
            .rows
            .iter()
            .filter(|row| row.width() == width)
            .map(Row::used)
            .max();
        let is_narrow = |row: &&Row| {
            row.used() < widest.unwrap_or(0) && (row.used() <= 2 || row.width() != width)
        };
        let count = self
            .rows
            .iter()
            .take(MAX_TITLE_ROWS)
            .take_while(is_narrow)
            .count();
        let is_header = |row: &Row| {
            let kinds = || row.fields.iter().map(|field| self.kind(field));
            let (names, values) = (
                kinds().filter(|it| *it == Kind::Text).count(),
                kinds().any(|it| it == Kind::Typed),
            );
            names > 0 && (!values || row.follows_blank && self.names_values(count))
        };
        match self.rows.get(count) {
            Some(row) if count > 0 && is_header(row) => count,
            _ => 0,
        }
    }

    /// Settles what is title, header and values, or fails if that is ambiguous.
    pub(super) fn layout(
        &self,
        options: &CsvReadOptions,
        request: &ScanRequest,
    ) -> Result<Layout<'_, 'a>, Fault> {
        let Some((first, below)) = self.table().split_first() else {
            return Ok(Layout {
                sample: self,
                header: None,
                start: self.start,
                columns: 0,
                width: 0,
                quotes_all: false,
            });
        };
        if let Some(title) = self.rows[..self.titles].last() {
            // R leaves the column of row names without one, and one column may have commas in it.
            let may_be_header = title.used() + 1 >= first.used() || title.width() == first.width();
            if may_be_header && !first.follows_blank && !self.names_values(self.titles) {
                let error = error!(
                    Usage,
                    "this row may be a title, or a header with too few names; give the number of lines above the header with csv.skip"
                );
                return Err(Fault::new(title.range.start, error));
            }
        }
        let is_all_names = |row: &Row| row.fields.iter().all(|it| self.kind(it) == Kind::Text);
        if first.fields[1..first.used()]
            .iter()
            .any(|field| is_blank(field))
            && below.first().is_some_and(is_all_names)
            && self.names_values(self.titles + 1)
            && options.skip.is_none()
            && options.header != Some(false)
        {
            let error = error!(
                Usage,
                "this row or the next may be the header; give the number of lines above it with csv.skip"
            );
            return Err(Fault::new(first.range.start, error));
        }
        let has_header = match options.header {
            Some(given) => given,
            None if self.is_header(request) => true,
            None => {
                let error = error!(
                    Usage,
                    "this row looks like values, not like the names of columns; set csv.header=false, or csv.header=true if it is a header"
                );
                return Err(Fault::new(first.range.start, error));
            }
        };
        // The header or the rows may end in separators that the other lacks.
        let width = match below.first().filter(|_| has_header) {
            Some(row) if row.width() >= first.used() && row.used() <= first.width() => row.width(),
            _ => first.width(),
        };
        let is_quoted = |field: &&[u8]| {
            self.syntax
                .quote
                .is_some_and(|it| trim_spaces(field).first() == Some(&it))
        };
        let mut fields = self
            .table()
            .iter()
            .flat_map(|row| &row.fields[..row.width().min(first.used())]);
        let has_number = |row: &Row| row.fields.iter().any(|it| self.is_number(it));
        let start = match has_header {
            true => first.range.end,
            // A blank line may be a null.
            false if width == 1 && self.titles == 0 => self.start,
            false => first.range.start,
        };
        Ok(Layout {
            sample: self,
            header: has_header.then_some(first),
            start,
            columns: width.min(first.width()),
            width,
            quotes_all: fields.all(is_quoted)
                && self.table()[has_header.into()..].iter().any(has_number),
        })
    }

    fn is_number(&self, field: &[u8]) -> bool {
        let mut scratch = Vec::new();
        let text = unescape(trim_spaces(field), self.syntax, &mut scratch);
        Value::parse(text, &self.style)
            .seen(&self.style)
            .has(flag::NUMBER)
    }

    fn is_header(&self, request: &ScanRequest) -> bool {
        let first = &self.table()[0];
        // pandas numbers the columns of a frame that has no names.
        let numbered = first.fields.iter().skip(1).zip(0..);
        let is_numbered = first.fields[0].is_empty()
            && numbered
                .clone()
                .all(|(it, n)| *it == n.to_string().as_bytes());
        let is_given = |field: &&[u8]| {
            let name =
                String::from_utf8_lossy(unescape(trim_spaces(field), self.syntax, &mut Vec::new()))
                    .into_owned();
            request
                .types
                .as_ref()
                .is_some_and(|types| types.find(&name).is_some())
        };
        first
            .fields
            .iter()
            .all(|field| self.kind(field) != Kind::Typed)
            || self.names_values(self.titles)
            || is_numbered
            || first.fields.iter().all(is_given)
    }
}

pub(super) struct Layout<'s, 'a> {
    sample: &'s Sample<'a>,
    header: Option<&'s Row<'a>>,
    /// Where the first row of values starts.
    pub(super) start: usize,
    columns: usize,
    pub(super) width: usize,
    pub(super) quotes_all: bool,
}

impl Layout<'_, '_> {
    /// The columns up to the last that has a name.
    pub(super) fn named(&self) -> usize {
        self.header.map_or(self.columns, Row::used)
    }

    /// An empty name becomes `column_3`, and a second `a` becomes `a_1`.
    pub(super) fn names(
        &self,
        not_text: impl Fn(usize) -> Fault,
        request: &ScanRequest,
    ) -> Result<Vec<Arc<str>>, Fault> {
        let mut names = vec![String::new(); self.columns];
        match (self.header, &request.given_names) {
            (Some(header), _) => {
                let mut scratch = Vec::new();
                for (name, field) in names.iter_mut().zip(&header.fields) {
                    let text = unescape(trim_spaces(field), self.sample.syntax, &mut scratch);
                    str::from_utf8(text)
                        .map_err(|_| not_text(header.range.start))?
                        .clone_into(name);
                }
            }
            (None, Some(given)) if self.columns > 0 => {
                if given.len() != self.columns {
                    let (found, given) = (self.columns, given.len());
                    let error = error!(
                        Schema,
                        "the file has {found} columns and no header, and the schema has {given}"
                    );
                    return Err(Fault::new(self.start, error));
                }
                names.clone_from(given);
            }
            (None, _) => {}
        }
        let in_use: HashSet<_> = names.iter().cloned().collect();
        let (mut given, mut repeats) = (HashSet::new(), HashMap::new());
        let unique = names.into_iter().enumerate().map(|(index, name)| {
            let is_made = name.is_empty();
            let stem = if is_made {
                format!("column_{}", index + 1)
            } else {
                name
            };
            let mut name = stem.clone();
            while given.contains(&name) || (in_use.contains(&name) && (is_made || name != stem)) {
                let repeat = repeats.entry(stem.clone()).or_insert(0);
                *repeat += 1;
                name = format!("{stem}_{repeat}");
            }
            given.insert(name.clone());
            name.into()
        });
        Ok(unique.collect())
    }
}
