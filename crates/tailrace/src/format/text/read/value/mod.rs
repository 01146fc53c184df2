//! What a piece of text means as a value.

pub(crate) mod double;
pub(crate) mod number;
pub(crate) mod temporal;

use crate::schema::casts::parse_bool;
use crate::schema::inference::{Seen, flag};
use number::Number;
use temporal::{DateFormat, Temporal};

/// How one file spells its values.
#[derive(Clone, Debug, Default)]
pub(crate) struct Style {
    pub(crate) forbids_decimal_point: bool,
    pub(crate) allows_decimal_comma: bool,
    /// Whether the caller said which it is.
    pub(crate) is_mark_given: bool,
    /// The mark that may as well separate thousands in this file, as in `1.234`.
    pub(crate) doubtful_mark: Option<u8>,
    pub(crate) date_format: Option<DateFormat>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Text,
    /// `NA` or the like.
    NullWord,
    Boolean(bool),
    /// Text that a cast takes for a boolean.
    YesOrNo(bool),
    Number(Number<'a>),
    NotFinite(f64),
    /// The same, as a JSON string.
    NotFiniteString(f64),
    Temporal(Temporal),
}

impl<'a> Value<'a> {
    /// Spaces around a value that is not text mean nothing.
    pub(crate) fn parse(text: &'a [u8], style: &Style) -> Self {
        let text = trim_spaces(text);
        if let Some(number) = Number::parse(text, style) {
            Self::Number(number)
        } else if text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false") {
            Self::Boolean(text.len() == 4)
        } else if let Some(value) = str::from_utf8(text).ok().and_then(parse_bool) {
            Self::YesOrNo(value)
        } else if let Some(value) = not_finite(text) {
            Self::NotFinite(value)
        } else {
            Temporal::parse(text, style.date_format.as_ref()).map_or(Self::Text, Self::Temporal)
        }
    }

    /// Whether it is a number, a boolean, a date or a time.
    pub(crate) fn is_typed(&self) -> bool {
        matches!(self, Self::Boolean(_) | Self::Number(_) | Self::Temporal(_))
    }

    pub(crate) fn seen(&self, style: &Style) -> Seen {
        match self {
            Self::Text | Self::YesOrNo(_) => Seen::with(flag::TEXT),
            Self::NullWord => Seen::with(flag::NULL_WORD),
            Self::Boolean(_) => Seen::with(flag::BOOLEAN),
            Self::NotFinite(_) => Seen::with(flag::NOT_FINITE),
            Self::NotFiniteString(_) => Seen::with(flag::NOT_FINITE_STRING),
            Self::Temporal(temporal) => temporal.seen(),
            Self::Number(number) => {
                let mut seen = number.seen(style);
                match self.temporal(style) {
                    Some(found) if found.time.is_some() => seen.flags |= flag::NUMERIC_TIMESTAMP,
                    Some(_) => seen.flags |= flag::NUMERIC_DATE,
                    None => seen.flags |= flag::NOT_NUMERIC_DATE,
                }
                seen
            }
        }
    }

    /// A number is a date too if the caller's format says so, as `%Y%m%d` does.
    pub(crate) fn temporal(&self, style: &Style) -> Option<Temporal> {
        match self {
            Self::Temporal(temporal) => Some(*temporal),
            Self::Number(number) => style.date_format.as_ref()?.parse(number.text),
            _ => None,
        }
    }
}

/// The spellings of C, Java, JavaScript, Python and R. `Nan` is a name.
pub(crate) fn not_finite(text: &[u8]) -> Option<f64> {
    match text {
        b"NaN" | b"nan" | b"-nan" => Some(f64::NAN),
        b"inf" | b"Inf" | b"Infinity" => Some(f64::INFINITY),
        b"-inf" | b"-Inf" | b"-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

pub(crate) fn trim_spaces(text: &[u8]) -> &[u8] {
    let start = text.iter().take_while(|byte| **byte == b' ').count();
    let after = text[start..].iter().rev().take_while(|byte| **byte == b' ');
    &text[start..text.len() - after.count()]
}

/// Takes the digits off the start of `text`.
fn take_digits<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let digits;
    (digits, *text) = text.split_at(count);
    digits
}

/// Takes the first byte off `text` if it is one of `bytes`.
fn take_any(text: &mut &[u8], bytes: &[u8]) -> Option<u8> {
    let (first, rest) = text.split_first().filter(|(it, _)| bytes.contains(it))?;
    *text = rest;
    Some(*first)
}

/// The value of some digits, or `u32::MAX` if it is larger.
fn small_number(digits: &[u8]) -> u32 {
    digits.iter().fold(0u32, |value, digit| {
        let value = value.saturating_mul(10);
        value.saturating_add(u32::from(digit - b'0'))
    })
}
