//! The options for writing CSV.

use std::str::FromStr;

use crate::error::{Error, Result};
use crate::format::csv::character::parse_character;
use crate::settings::by_format::{FormatOptions, OwnOptions};
use crate::settings::{Setting, parse_bool, parse_choice};

/// What to do with text that a spreadsheet would run, such as `=1+1` or `@SUM(A1)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Formulas {
    /// Fail, and name the cell.
    #[default]
    Error,
    /// Put an apostrophe before it. Programs that read the file see that as part of the text.
    Escape,
    /// Write it as it is.
    Keep,
}

impl FromStr for Formulas {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let choices = [
            ("error", Self::Error),
            ("escape", Self::Escape),
            ("keep", Self::Keep),
        ];
        parse_choice("a way to treat formulas", text, &choices)
    }
}

/// How to write CSV, for [`WriteOptions::csv`](crate::WriteOptions::csv).
///
/// ```
/// use tailrace::WriteOptions;
/// use tailrace::csv::{CsvWriteOptions, Formulas};
///
/// let for_excel = CsvWriteOptions::new().separator(';').bom(true).formulas(Formulas::Escape);
/// let options = WriteOptions::new().csv(for_excel);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CsvWriteOptions {
    pub(super) separator: Option<char>,
    pub(super) quote: char,
    pub(super) escape: Option<char>,
    pub(super) quote_text: bool,
    pub(super) header: bool,
    pub(super) null: String,
    pub(super) crlf: bool,
    pub(super) bom: bool,
    pub(super) formulas: Formulas,
}

impl Default for CsvWriteOptions {
    fn default() -> Self {
        Self {
            separator: None,
            quote: '"',
            escape: None,
            quote_text: false,
            header: true,
            null: String::new(),
            crlf: false,
            bom: false,
            formulas: Formulas::default(),
        }
    }
}

impl OwnOptions for CsvWriteOptions {
    const FORMAT: &'static str = "CSV";
}

impl CsvWriteOptions {
    /// The defaults: a header, commas, double quotes where they are needed, and LF.
    pub fn new() -> Self {
        Self::default()
    }

    /// Separates fields with this ASCII character: `csv.separator`. Unless set it is a comma, or a
    /// tab for the extension `.tsv`.
    pub fn separator(mut self, separator: char) -> Self {
        self.separator = Some(separator);
        self
    }

    /// Quotes fields with this ASCII character: `csv.quote`.
    pub fn quote(mut self, quote: char) -> Self {
        self.quote = quote;
        self
    }

    /// Puts this ASCII character before a quote, and before itself, instead of doubling the quote:
    /// `csv.escape`.
    pub fn escape(mut self, escape: char) -> Self {
        self.escape = Some(escape);
        self
    }

    /// Quotes every string and column name, whether it needs that or not: `csv.quote-text`.
    pub fn quote_text(mut self, quote_text: bool) -> Self {
        self.quote_text = quote_text;
        self
    }

    /// Whether each file starts with the names of the columns: `csv.header`.
    pub fn header(mut self, header: bool) -> Self {
        self.header = header;
        self
    }

    /// Writes this for null instead of nothing: `csv.null`. A value that equals it is quoted.
    pub fn null(mut self, word: impl Into<String>) -> Self {
        self.null = word.into();
        self
    }

    /// Ends lines with CRLF instead of LF: `csv.line-end=crlf`.
    pub fn crlf(mut self, crlf: bool) -> Self {
        self.crlf = crlf;
        self
    }

    /// Starts each file with a byte-order mark, by which Excel recognises UTF-8: `csv.bom`.
    pub fn bom(mut self, bom: bool) -> Self {
        self.bom = bom;
        self
    }

    /// What to do with text that a spreadsheet would run: `csv.formulas`.
    pub fn formulas(mut self, formulas: Formulas) -> Self {
        self.formulas = formulas;
        self
    }
}

fn set<T>(
    options: &mut FormatOptions,
    setter: fn(CsvWriteOptions, T) -> CsvWriteOptions,
    value: T,
) -> Result<()> {
    options.update(|csv| Ok(setter(csv, value)))
}

pub(crate) const SETTINGS: &[Setting<FormatOptions>] = &[
    Setting {
        key: "csv.separator",
        help: "the character between fields, or `tab` (a comma, or a tab for .tsv)",
        apply: |options, _, value| {
            set(options, CsvWriteOptions::separator, parse_character(value)?)
        },
    },
    Setting {
        key: "csv.quote",
        help: "the character around fields that need it (\")",
        apply: |options, _, value| set(options, CsvWriteOptions::quote, parse_character(value)?),
    },
    Setting {
        key: "csv.escape",
        help: "the character before a quote inside a field (another quote)",
        apply: |options, _, value| set(options, CsvWriteOptions::escape, parse_character(value)?),
    },
    Setting {
        key: "csv.quote-text",
        help: "quote every string and column name (false)",
        apply: |options, _, value| set(options, CsvWriteOptions::quote_text, parse_bool(value)?),
    },
    Setting {
        key: "csv.header",
        help: "start each file with the names of the columns (true)",
        apply: |options, _, value| set(options, CsvWriteOptions::header, parse_bool(value)?),
    },
    Setting {
        key: "csv.null",
        help: "what to write for null (nothing)",
        apply: |options, _, value| set(options, CsvWriteOptions::null, value),
    },
    Setting {
        key: "csv.line-end",
        help: "end lines with `lf` or `crlf` (lf)",
        apply: |options, _, value| {
            let crlf = parse_choice("a line end", value, &[("lf", false), ("crlf", true)])?;
            set(options, CsvWriteOptions::crlf, crlf)
        },
    },
    Setting {
        key: "csv.bom",
        help: "start each file with a byte-order mark, for Excel (false)",
        apply: |options, _, value| set(options, CsvWriteOptions::bom, parse_bool(value)?),
    },
    Setting {
        key: "csv.formulas",
        help: "for text that a spreadsheet would run: `error`, `escape` with an apostrophe, or `keep` (error)",
        apply: |options, _, value| set(options, CsvWriteOptions::formulas, value.parse()?),
    },
];
