//! Decides which fields need quotes, and writes them (RFC 4180, 2).

use std::cell::RefCell;
use std::sync::Arc;

use arrow_array::Array;

use super::formula::{SIGNS, is_formula};
use super::options::{CsvWriteOptions, Formulas};
use crate::error::{Error, Result, error};
use crate::format::csv::NULL_WORDS;
use crate::format::text::read::value::{self, Value};
use crate::format::text::write::bind::Cells;
use crate::format::text::write::buffer::Text;
use crate::format::text::write::column::Values;
use crate::format::text::write::strings::{Escaping, strings};
use crate::kernel::digits::Room;
use crate::kernel::plain_text::{Window, copy_if_plain, find};

/// At the start of a file, readers take these for a byte-order mark and for Excel's hint.
const PREAMBLES: [&[u8]; 2] = ["\u{feff}".as_bytes(), b"sep="];
/// A reader that is not told the separator chooses among these.
const SEPARATORS: &[u8] = b",;|\t";

pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) quote: u8,
    escape: u8,
    null: Vec<u8>,
    formulas: Formulas,
    quotes_text: bool,
    /// The bytes that call for quotes.
    is_special: [bool; 256],
    /// A few bytes that, with the control characters, cover those. `None` if there are too many.
    marks: Option<[u8; 4]>,
    suspects: Suspects,
}

/// Tells from its first two bytes and its length that a string is none of those that call for more
/// care. Each kind of those has a bit, which is set in all three tables where it may occur.
struct Suspects {
    first: [u8; 256],
    second: [u8; 256],
    len: [u8; 256],
}

impl Suspects {
    fn new(null: &[u8]) -> Self {
        let (mut first, mut second, mut len) = ([0; 256], [0; 256], [0; 256]);
        let any: Vec<u8> = (0..=255).collect();
        let mut bit = 1u8;
        let mut add = |firsts: &[u8], seconds: &[u8], lens: &[u8]| {
            for (table, bytes) in [
                (&mut first, firsts),
                (&mut second, seconds),
                (&mut len, lens),
            ] {
                bytes
                    .iter()
                    .for_each(|byte| table[usize::from(*byte)] |= bit);
            }
            bit = bit.rotate_left(1);
        };
        add(&any, &any, &[0]);
        // 0xef starts the byte-order mark and the full-width signs.
        let starts = [SIGNS, b"\xef", &any[..usize::from(b' ')]].concat();
        add(&starts, &any, &any);
        let after_space = [&starts[..], b" "].concat();
        add(b" ", &after_space, &any);
        add(b" ", &any, &[1]);
        add(b"sS", b"eE", &any[4..]);
        for words in [&NULL_WORDS[..], &[null]] {
            let words = || words.iter().filter(|word| !word.is_empty());
            let firsts = Vec::from_iter(words().map(|word| word[0]));
            let seconds = words().flat_map(|word| word.get(1..2).unwrap_or(&any));
            let lens = Vec::from_iter(words().map(|word| word.len() as u8));
            add(&firsts, &Vec::from_iter(seconds.copied()), &lens);
        }
        Self { first, second, len }
    }

    #[inline(always)]
    fn may_include(&self, [first, second]: [u8; 2], len: usize) -> bool {
        self.first[usize::from(first)] & self.second[usize::from(second)] & self.len[len % 256] != 0
    }
}

#[inline(always)]
fn is_marked([a, b, c, d]: [u8; 4], byte: u8) -> bool {
    (byte <= b'\r') | (byte == a) | (byte == b) | (byte == c) | (byte == d)
}

fn ascii(what: &str, letter: char) -> Result<u8> {
    match u8::try_from(letter) {
        Ok(byte) if byte.is_ascii() && !b"\r\n".contains(&byte) => Ok(byte),
        _ => Err(error!(
            Usage,
            "`csv.{what}` must be an ASCII character that ends no line, not {letter:?}"
        )),
    }
}

impl Dialect {
    pub(super) fn new(
        options: &CsvWriteOptions,
        usual_separator: char,
        columns: usize,
    ) -> Result<Self> {
        let separator = ascii("separator", options.separator.unwrap_or(usual_separator))?;
        let quote = ascii("quote", options.quote)?;
        let escape = ascii("escape", options.escape.unwrap_or(options.quote))?;
        if separator == quote || separator == escape {
            return Err(error!(
                Usage,
                "`csv.separator` must differ from the quote and the escape"
            ));
        }
        let null = options.null.as_bytes();
        if null
            .iter()
            .any(|byte| [separator, quote, b'\r', b'\n'].contains(byte))
        {
            return Err(error!(
                Usage,
                "`csv.null` cannot hold the separator, the quote or a line end"
            ));
        }
        // With one column, a field is a whole line, which must not look like several.
        let is_one_column = columns == 1;
        let mut special = vec![separator, quote, escape, b'\r', b'\n'];
        special.extend(SEPARATORS.iter().filter(|_| is_one_column));
        let is_special = std::array::from_fn(|byte| special.contains(&(byte as u8)));
        special.retain(|byte| *byte > b'\r');
        special.sort_unstable();
        special.dedup();
        let marks = std::array::from_fn(|index| special.get(index).copied().unwrap_or(0));
        Ok(Self {
            separator,
            quote,
            escape,
            null: null.to_vec(),
            formulas: options.formulas,
            quotes_text: options.quote_text,
            is_special,
            marks: (special.len() <= 4 && !options.quote_text).then_some(marks),
            suspects: Suspects::new(null),
        })
    }

    fn needs_quotes(&self, text: &[u8]) -> bool {
        let first_mark = match self.marks {
            Some(marks) => find(text, |byte| is_marked(marks, byte)).unwrap_or(text.len()),
            None => 0,
        };
        let starts_with = |start: &&[u8]| {
            text.get(..start.len())
                .is_some_and(|it| it.eq_ignore_ascii_case(start))
        };
        text[first_mark..]
            .iter()
            .any(|byte| self.is_special[usize::from(*byte)])
            || text == self.null
            || NULL_WORDS.contains(&text)
            || PREAMBLES.iter().any(starts_with)
            || text.trim_ascii().is_empty()
    }

    fn write_quoted(&self, lead: &[u8], text: &[u8], out: &mut Text) {
        let (quote, escape) = (self.quote, self.escape);
        out.push(quote);
        for mut rest in [lead, text].into_iter().filter(|part| !part.is_empty()) {
            while let Some(at) = find(rest, |byte| (byte == quote) | (byte == escape)) {
                out.extend(&rest[..at]);
                out.extend(&[escape, rest[at]]);
                rest = &rest[at + 1..];
            }
            out.extend(rest);
        }
        out.push(quote);
    }

    fn write_field(&self, text: &[u8], must_quote: bool, out: &mut Text) {
        match must_quote || self.needs_quotes(text) {
            true => self.write_quoted(b"", text, out),
            false => out.extend(text),
        }
    }

    fn write_text(&self, text: &[u8], must_quote: bool, out: &mut Text) -> Result<()> {
        match self.formulas {
            Formulas::Error if is_formula(text) => return Err(formula_error(text)),
            Formulas::Escape if is_formula(text) => self.write_quoted(b"'", text, out),
            _ => self.write_field(text, must_quote || self.quotes_text, out),
        }
        Ok(())
    }

    pub(super) fn write_name(&self, name: &str, out: &mut Text) -> Result<()> {
        // Readers trim names, find the separator by the header, and take a row with numbers for values.
        let must_quote = name.trim() != name
            || name.bytes().any(|byte| SEPARATORS.contains(&byte))
            || Value::parse(name.as_bytes(), &value::Style::default()).is_typed();
        let written = self.write_text(name.as_bytes(), must_quote, out);
        written.map_err(|error| error!(Value, "the header: {error}").in_column(name))
    }

    /// Whether a number, a time or a boolean may hold a special byte, or equal the word for null.
    fn may_clash_with_scalars(&self) -> bool {
        let is_in_scalars = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.:".contains(byte);
        let is_scalar = match &self.null[..] {
            [b'0'..=b'9' | b'+' | b'-' | b'P', ..] => true,
            word => [&b"true"[..], b"false", b"NaN", b"Infinity"].contains(&word),
        };
        is_scalar
            || [self.separator, self.quote, self.escape]
                .iter()
                .any(is_in_scalars)
    }
}

fn formula_error(text: &[u8]) -> Error {
    const SHOWN: usize = 40;
    let start = text[..text.len().min(SHOWN)].utf8_chunks().next();
    error!(
        Value,
        "a spreadsheet would run `{}{}` as a formula; set `csv.formulas=escape` to put an apostrophe \
         before such text, or `csv.formulas=keep` to write it as it is",
        start.map_or("", |chunk| chunk.valid()),
        if text.len() > SHOWN { "…" } else { "" }
    )
}

impl Escaping for Arc<Dialect> {
    #[inline(always)]
    fn write_plain(&self, window: &Window, len: usize, room: &mut Room) -> Option<usize> {
        let marks = self.marks?;
        let is_plain = copy_if_plain(window, len, room, |byte| is_marked(marks, byte));
        (is_plain && !self.suspects.may_include([window[0], window[1]], len)).then_some(len)
    }

    fn write(&self, text: &[u8], out: &mut Text) -> Result<()> {
        self.write_text(text, false, out)
    }
}

/// Values that are spelt first, and then quoted if they need it.
struct Fields {
    values: Box<dyn Values>,
    dialect: Arc<Dialect>,
    spelt: RefCell<Text>,
}

impl Values for Fields {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        let mut spelt = self.spelt.borrow_mut();
        spelt.clear();
        self.values.write(row, &mut spelt)?;
        self.dialect.write_field(spelt.as_bytes(), false, out);
        Ok(())
    }
}

impl Cells for Arc<Dialect> {
    fn strings(&self, array: &dyn Array) -> Box<dyn Values> {
        strings(array, Self::clone(self))
    }

    fn scalars(&self, values: Box<dyn Values>) -> Box<dyn Values> {
        match self.may_clash_with_scalars() {
            true => self.others(values),
            false => values,
        }
    }

    fn others(&self, values: Box<dyn Values>) -> Box<dyn Values> {
        Box::new(Fields {
            values,
            dialect: Self::clone(self),
            spelt: RefCell::default(),
        })
    }
}
