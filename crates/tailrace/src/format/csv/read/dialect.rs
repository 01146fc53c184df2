//! Finds out from its first rows how a file is written.

use std::sync::Arc;

use encoding_rs::UTF_8;
use memchr::memchr2;

use super::options::CsvReadOptions;
use super::sample::Sample;
use super::scan::Syntax;
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::format::registry::extensions;
use crate::format::text::read::parser::{Fault, Head};
use crate::format::text::read::value::Style;
use crate::schema::inference::flag;
use crate::settings::limits::Limit;
use std::cmp::Reverse;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// All that parsing the rows of one file needs.
pub(super) struct Dialect {
    pub(super) syntax: Syntax,
    pub(super) style: Style,
    pub(super) names: Vec<Arc<str>>,
    /// The columns up to the last that the header names.
    pub(super) named: usize,
    /// The fields in a row. Those past the columns are empty.
    pub(super) width: usize,
    /// The caller's null words.
    pub(super) nulls: Option<Vec<String>>,
    /// Whether even numbers and nulls are quoted.
    pub(super) quotes_all: bool,
    pub(super) keeps_empty_rows: Option<bool>,
    encoding: &'static str,
}

impl Dialect {
    pub(super) fn not_text(&self, at: usize) -> Fault {
        not_text(at, self.encoding)
    }
}

fn not_text(at: usize, encoding: &str) -> Fault {
    let error = error!(
        Corrupt,
        "this is not {encoding} text; name the file's encoding, as in csv.encoding=windows-1252"
    );
    Fault::new(at, error)
}

/// Gives the dialect and where the first row of values starts, or `None` if it needs more text.
pub(super) fn find(head: &Head, request: &ScanRequest) -> Result<Option<(Dialect, usize)>, Fault> {
    let options = request.by_format.get::<CsvReadOptions>();
    let encoding = options.encoding.unwrap_or(UTF_8).name();
    let Some((stated, start)) = preamble(head, options.skip.unwrap_or(0)) else {
        return Ok(None);
    };
    let is_tsv = extensions(&request.name).is_some_and(|(it, _)| it.eq_ignore_ascii_case("tsv"));
    let given = options.separator.or(stated);
    let mut candidates = given.map_or_else(|| SEPARATORS.to_vec(), |given| vec![given]);
    candidates.sort_by_key(|separator| is_tsv && *separator != b'\t');
    let escape = options
        .escape
        .filter(|escape| Some(*escape) != options.quote);
    let specials = [options.quote, escape, options.comment];
    candidates.retain(|it| given.is_some() || !specials.contains(&Some(*it)));
    let mut samples = Vec::new();
    for separator in candidates {
        let syntax = Syntax {
            separator,
            quote: options.quote,
            escape,
            comment: options.comment,
            skips_spaces: false,
        };
        check(syntax)?;
        let style = Style {
            forbids_decimal_point: options.decimal_comma == Some(true),
            allows_decimal_comma: options.decimal_comma.unwrap_or(separator == b';'),
            is_mark_given: options.decimal_comma.is_some(),
            doubtful_mark: None,
            date_format: options.date_format.clone(),
        };
        let is_usual = given.is_some() || separator == if is_tsv { b'\t' } else { b',' };
        samples.push(Sample::new(
            head,
            start,
            (syntax, style),
            &options,
            is_usual,
        ));
    }
    let sample = choose(samples, is_tsv)?;
    let first_line = memchr2(b'\n', b'\r', head.text).unwrap_or(head.text.len());
    // UTF-16 without a mark is valid UTF-8, as are some files that are no text at all.
    if let Some(at) =
        memchr::memchr(0, &head.text[..first_line]).filter(|_| options.header != Some(false))
    {
        return Err(not_text(at, encoding).adding(" or csv.encoding=utf-16le"));
    }
    // A followed file need not have a row of values yet if nothing is to be inferred from it.
    let needed = if request.types.is_some() || options.header == Some(false) {
        1
    } else {
        2
    };
    let needed = if request.follow { needed } else { 3 };
    if !head.is_whole && sample.table().len() < needed && sample.fault.is_none() {
        return Ok(None);
    }
    if let (Some(fault), true) = (&sample.fault, sample.table().is_empty()) {
        return Err(fault.clone());
    }
    if sample.table().is_empty() && !request.has_others {
        return Err(error!(Truncated, "the input is empty").into());
    }
    let layout = sample.layout(&options, request)?;
    request.limits.check(Limit::Columns, layout.width as u64)?;
    let names = layout.names(|at| not_text(at, encoding), request)?;
    let dialect = Dialect {
        named: layout.named(),
        width: layout.width,
        quotes_all: layout.quotes_all,
        names,
        syntax: sample.syntax,
        style: Style {
            doubtful_mark: doubtful_mark(&sample),
            ..sample.style.clone()
        },
        nulls: options.nulls,
        keeps_empty_rows: options.keeps_empty_rows,
        encoding,
    };
    Ok(Some((dialect, layout.start)))
}

/// Passes over Excel's `sep=;` line and the lines to skip. Gives that separator and where the rest starts.
fn preamble(head: &Head, skip: usize) -> Option<(Option<u8>, usize)> {
    let next_line = |start: usize| match memchr2(b'\n', b'\r', &head.text[start..]) {
        Some(at) if head.text[start + at..].starts_with(b"\r\n") => Some(start + at + 2),
        Some(at) => Some(start + at + 1),
        None => head.is_whole.then_some(head.text.len()),
    };
    let first = head.text[..next_line(0)?].trim_ascii_start();
    let first = first.strip_suffix(b"\n").unwrap_or(first);
    let stated = match first.strip_suffix(b"\r").unwrap_or(first) {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', it]
        | [b'"', b's', b'e', b'p', b'=', it, b'"'] => Some(*it),
        _ => None,
    };
    let mut start = 0;
    for _ in 0..skip.max(stated.is_some().into()).min(head.text.len() + 1) {
        start = next_line(start)?;
    }
    Some((stated, start))
}

fn check(syntax: Syntax) -> Result<()> {
    let given = [
        Some(syntax.separator),
        syntax.quote,
        syntax.escape,
        syntax.comment,
    ];
    let mut bytes: Vec<_> = given.into_iter().flatten().chain(*b"\r\n").collect();
    let count = bytes.len();
    bytes.sort_unstable();
    bytes.dedup();
    match bytes.len() == count && bytes.is_ascii() {
        true => Ok(()),
        false => Err(error!(
            Usage,
            "csv.separator, csv.quote, csv.escape and csv.comment must be different ASCII characters, and no line end"
        )),
    }
}

/// Where either mark is allowed, `1.234` is in doubt, unless the first rows have decimal points and no
/// decimal commas. Then `1,234` is.
fn doubtful_mark(sample: &Sample) -> Option<u8> {
    if !sample.style.allows_decimal_comma || sample.style.is_mark_given {
        return None;
    }
    let fields = sample.table().iter().flat_map(|row| &row.fields);
    let certain = fields
        .map(|field| sample.seen(field))
        .filter(|seen| seen.has(flag::NOT_THOUSANDS));
    let marks =
        certain.fold(0, |all, seen| all | seen.flags) & (flag::DECIMAL_POINT | flag::DECIMAL_COMMA);
    Some(if marks == flag::DECIMAL_POINT {
        b','
    } else {
        b'.'
    })
}

/// The separator that makes a table of several columns, with the fewest rows taken for a title.
fn choose<'a>(mut samples: Vec<Sample<'a>>, is_tsv: bool) -> Result<Sample<'a>, Fault> {
    let score = |sample: &Sample| {
        let ([header, rows @ ..], share) = (sample.table(), sample.regular_share()) else {
            return None;
        };
        let is_sound = match sample.titles {
            0 => share >= 50 && rows.first().is_none_or(|row| row.fits(header)),
            // In a file of one column, a value that has a separator does not make those above it a title.
            _ if share < 80 || rows.is_empty() => return None,
            _ => !sample.is_title_in_doubt,
        };
        (header.width() > 1).then_some((is_sound, Reverse(sample.titles), share))
    };
    let best = samples.iter().map(score).max().flatten();
    if best.is_none() {
        // One column, in which a quoted field shows no separator to be wrong.
        return Ok(samples.swap_remove(0));
    }
    let is_tabbed = is_tsv && score(&samples[0]).is_some_and(|(is_sound, ..)| is_sound);
    samples.retain(|sample| score(sample) == best || is_tabbed);
    if let [first, second, ..] = &samples[..]
        && !is_tabbed
    {
        let name = |sample: &Sample| match sample.syntax.separator {
            b'\t' => "tab".to_owned(),
            other => format!("`{}`", char::from(other)),
        };
        let (at, a, b) = (first.table()[0].range.start, name(first), name(second));
        let error = error!(
            Usage,
            "both {a} and {b} could separate the fields; say which with csv.separator"
        );
        return Err(Fault::new(at, error));
    }
    Ok(samples.swap_remove(0))
}
