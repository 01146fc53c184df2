//! The options for reading CSV.

use encoding_rs::Encoding;

use crate::error::{Result, error};
use crate::format::csv::character::parse_character;
use crate::format::text::read::value::temporal::DateFormat;
use crate::settings::by_format::{FormatOptions, OwnOptions};
use crate::settings::{Setting, normalise, parse_bool, parse_choice, parse_number};

/// How to read CSV, for [`ReadOptions::csv`](crate::ReadOptions::csv). Most files need none of it.
///
/// ```
/// use tailrace::{ReadOptions, csv::CsvReadOptions};
///
/// let csv = CsvReadOptions::new().separator(';').encoding("windows-1252")?;
/// let options = ReadOptions::new().csv(csv);
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvReadOptions {
    pub(super) separator: Option<u8>,
    pub(super) quote: Option<u8>,
    pub(super) escape: Option<u8>,
    pub(super) comment: Option<u8>,
    pub(super) header: Option<bool>,
    pub(super) skip: Option<usize>,
    pub(super) nulls: Option<Vec<String>>,
    pub(super) decimal_comma: Option<bool>,
    pub(super) date_format: Option<DateFormat>,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) keeps_empty_rows: Option<bool>,
}

impl Default for CsvReadOptions {
    fn default() -> Self {
        Self {
            separator: None,
            quote: Some(b'"'),
            escape: None,
            comment: None,
            header: None,
            skip: None,
            nulls: None,
            decimal_comma: None,
            date_format: None,
            encoding: None,
            keeps_empty_rows: None,
        }
    }
}

impl OwnOptions for CsvReadOptions {
    const FORMAT: &'static str = "CSV";
}

impl CsvReadOptions {
    /// The defaults: the separator, the header and any title are found in the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// The ASCII character between fields: `csv.separator`.
    pub fn separator(mut self, separator: char) -> Self {
        self.separator = Some(byte(separator));
        self
    }

    /// The ASCII character around fields, or none: `csv.quote`, `"` unless set.
    pub fn quote(mut self, quote: Option<char>) -> Self {
        self.quote = quote.map(byte);
        self
    }

    /// The ASCII character before a quote or itself inside quotes: `csv.escape`. Without quotes, it
    /// also makes a separator or line end text.
    pub fn escape(mut self, escape: char) -> Self {
        self.escape = Some(byte(escape));
        self
    }

    /// Leaves out lines that start with this ASCII character: `csv.comment`.
    pub fn comment(mut self, comment: char) -> Self {
        self.comment = Some(byte(comment));
        self
    }

    /// Whether the first row names the columns: `csv.header`. If not, they have the names of a given
    /// schema, or else `column_1` and so on.
    pub fn header(mut self, header: bool) -> Self {
        self.header = Some(header);
        self
    }

    /// Leaves out this many lines at the start, and looks for no title: `csv.skip`.
    pub fn skip(mut self, lines: usize) -> Self {
        self.skip = Some(lines);
        self
    }

    /// The words that are null in every column, in place of `NA`, `NULL` and `\N`: `csv.null`.
    pub fn nulls(mut self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        self.nulls = Some(words.into_iter().map(Into::into).collect());
        self
    }

    /// Whether numbers have a decimal comma and not a point: `csv.decimal`. Unless set, a file with
    /// semicolons may have either.
    pub fn decimal_comma(mut self, has_comma: bool) -> Self {
        self.decimal_comma = Some(has_comma);
        self
    }

    /// A `strftime` format of dates or timestamps, such as `%d/%m/%y`: `csv.date-format`.
    pub fn date_format(mut self, format: &str) -> Result<Self> {
        self.date_format = Some(format.parse()?);
        Ok(self)
    }

    /// The encoding of a file without a byte-order mark, by its name on the web: `csv.encoding`.
    pub fn encoding(mut self, name: &str) -> Result<Self> {
        let known = Encoding::for_label_no_replacement(name.as_bytes());
        let unknown = || {
            error!(
                Usage,
                "`{name}` is not an encoding such as windows-1252, latin1, utf-16le or shift_jis"
            )
        };
        self.encoding = Some(known.ok_or_else(unknown)?);
        Ok(self)
    }

    /// Whether a row of nothing but separators is a row of nulls: `csv.empty-rows`. Unless set, it is
    /// one only in a file with one column.
    pub fn keep_empty_rows(mut self, keep: bool) -> Self {
        self.keeps_empty_rows = Some(keep);
        self
    }
}

/// Opening a file refuses any that is not ASCII.
fn byte(character: char) -> u8 {
    u8::try_from(character).unwrap_or(u8::MAX)
}

type Csv = CsvReadOptions;

pub(in super::super) const SETTINGS: &[Setting<FormatOptions>] = &[
    Setting {
        key: "csv.separator",
        help: "the character between fields (found among , ; tab and |)",
        apply: |options, _, value| {
            options.update(|csv: Csv| Ok(csv.separator(parse_character(value)?)))
        },
    },
    Setting {
        key: "csv.quote",
        help: "the character around fields, or none (\")",
        apply: |options, _, value| {
            let is_none = value.is_empty() || normalise(value) == "none";
            let quote = (!is_none).then(|| parse_character(value)).transpose()?;
            options.update(|csv: Csv| Ok(csv.quote(quote)))
        },
    },
    Setting {
        key: "csv.escape",
        help: "the character before a quote or separator that is text (none)",
        apply: |options, _, value| {
            options.update(|csv: Csv| Ok(csv.escape(parse_character(value)?)))
        },
    },
    Setting {
        key: "csv.comment",
        help: "leave out lines that start with this character",
        apply: |options, _, value| {
            options.update(|csv: Csv| Ok(csv.comment(parse_character(value)?)))
        },
    },
    Setting {
        key: "csv.header",
        help: "whether the first row names the columns (true, unless it looks like values)",
        apply: |options, _, value| options.update(|csv: Csv| Ok(csv.header(parse_bool(value)?))),
    },
    Setting {
        key: "csv.skip",
        help: "lines to leave out at the start (a title is found)",
        apply: |options, _, value| options.update(|csv: Csv| Ok(csv.skip(parse_number(value)?))),
    },
    Setting {
        key: "csv.null",
        help: "words that are null in every column, as in n/a,-",
        apply: |options, _, value| options.update(|csv: Csv| Ok(csv.nulls(value.split(',')))),
    },
    Setting {
        key: "csv.decimal",
        help: "the decimal mark: point or comma (point, or either beside semicolons)",
        apply: |options, _, value| {
            let marks = [("point", false), ("comma", true), (".", false), (",", true)];
            let has_comma = parse_choice("a decimal mark", value, &marks)?;
            options.update(|csv: Csv| Ok(csv.decimal_comma(has_comma)))
        },
    },
    Setting {
        key: "csv.date-format",
        help: "how dates or timestamps are spelt, as in %d/%m/%y",
        apply: |options, _, value| options.update(|csv: Csv| csv.date_format(value)),
    },
    Setting {
        key: "csv.encoding",
        help: "the encoding of a file without a byte-order mark (utf-8)",
        apply: |options, _, value| options.update(|csv: Csv| csv.encoding(value)),
    },
    Setting {
        key: "csv.empty-rows",
        help: "skip rows of nothing but separators, or keep them as nulls (skip)",
        apply: |options, _, value| {
            let keep = parse_choice("a choice", value, &[("skip", false), ("keep", true)])?;
            options.update(|csv: Csv| Ok(csv.keep_empty_rows(keep)))
        },
    },
];
