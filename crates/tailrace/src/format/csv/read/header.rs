//! Settles which of a file's first rows is the header, and names the columns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::options::CsvReadOptions;
use super::sample::{Kind, MAX_TITLE_ROWS, Row, Sample, is_blank};
use crate::codec::request::ScanRequest;
use crate::error::error;
use crate::format::text::read::parser::Fault;
use crate::schema::inference::flag;

fn ambiguous(row: &Row, message: &str) -> Fault {
    Fault::new(row.range.start, error!(Usage, "{message}"))
}

impl<'a> Sample<'a> {
    /// Fails if it is ambiguous what is title, header and values.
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
        if self.is_title_in_doubt {
            let message = "this row may be a title, or the header of fewer columns than later rows have; give the number of lines above the header with csv.skip, or set csv.header=true if the file has one column";
            return Err(ambiguous(&self.rows[0], message));
        }
        if options.skip.is_none() && options.header.is_none() && self.has_second_header() {
            let message = "this row or a later one may be the header; give the number of lines above it with csv.skip";
            return Err(ambiguous(first, message));
        }
        if options.header.is_none() && !self.is_header(request) {
            let message = "this row looks like values, not like the names of columns; set csv.header=false, or csv.header=true if it is a header";
            return Err(ambiguous(first, message));
        }
        let has_header = options.header != Some(false);
        // The header or the rows may end in separators that the other lacks.
        let is_usual = |row: &&Row| {
            2 * below.iter().filter(|it| it.width() == row.width()).count() > below.len()
        };
        let usual = below
            .iter()
            .find(is_usual)
            .filter(|row| has_header && row.fits(first));
        let width = usual.unwrap_or(first).width();
        let values = &self.table()[has_header.into()..];
        let mut fields = self
            .table()
            .iter()
            .flat_map(|row| &row.fields[..row.width().min(first.used())]);
        let has_number = |row: &Row| row.fields.iter().any(|it| self.seen(it).has(flag::NUMBER));
        let start = match has_header {
            true => first.range.end,
            // A blank line may be a null.
            false => self.start,
        };
        Ok(Layout {
            sample: self,
            header: has_header.then_some(first),
            start,
            columns: width.min(first.width()),
            width,
            quotes_all: fields.all(|field| self.is_quoted(field)) && values.iter().any(has_number),
        })
    }

    /// Whether a later row names the values, below groups of columns or below a blank line.
    fn has_second_header(&self) -> bool {
        let first = &self.table()[0];
        let has_groups = first.fields[1..first.used()]
            .iter()
            .any(|field| is_blank(field));
        let mut later = self
            .rows
            .iter()
            .enumerate()
            .skip(self.titles + 1)
            .take(MAX_TITLE_ROWS);
        later.any(|(index, row)| {
            (row.follows_blank || has_groups && index == self.titles + 1)
                && row.width() > 1
                && row
                    .fields
                    .iter()
                    .all(|field| self.kind(field) == Kind::Text)
                && self.names_values(index)
                && !self.names_values(self.titles)
        })
    }

    fn is_header(&self, request: &ScanRequest) -> bool {
        let (first, below) = (&self.table()[0].fields, &self.table()[1..]);
        let is_typed = |field: &[u8]| self.kind(field) == Kind::Typed;
        // Quotes mark a name, unless values have them too.
        let mut values = below.iter().flat_map(|row| &row.fields);
        let quotes_values = values.any(|field| self.is_quoted(field) && is_typed(field));
        let is_value = |field: &&[u8]| is_typed(field) && (quotes_values || !self.is_quoted(field));
        let doubtful = Vec::from_iter(first.iter().copied().filter(is_value));
        let numbers = doubtful
            .iter()
            .map(|it| str::from_utf8(&self.text(it)).ok()?.parse().ok());
        let numbers: Vec<u32> = numbers.collect::<Option<_>>().unwrap_or_default();
        // Columns may be years, and pandas numbers those that have no names.
        let counts = numbers.len() > 1
            && numbers
                .windows(2)
                .all(|pair| pair[0].abs_diff(pair[1]) == 1);
        let are_years = !numbers.is_empty() && numbers.iter().all(|it| (1900..2100).contains(it));
        let is_numbered =
            is_blank(first[0]) && numbers.iter().copied().eq(0..first.len() as u32 - 1);
        let names = self
            .above_values(self.titles)
            .filter(|it| self.kind(it) == Kind::Text)
            .count();
        let given = request
            .types
            .iter()
            .flatten()
            .map(|field| field.name().as_bytes());
        let given = HashSet::<_>::from_iter(given);
        doubtful.is_empty()
            || names > doubtful.len()
            || (are_years && (counts || names > 0))
            || is_numbered
            || first
                .iter()
                .all(|field| given.contains(&self.text(field)[..]))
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
                for (name, field) in names.iter_mut().zip(&header.fields) {
                    *name = String::from_utf8(self.sample.text(field))
                        .map_err(|_| not_text(header.range.start))?;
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
