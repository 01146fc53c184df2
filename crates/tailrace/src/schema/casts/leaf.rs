//! Casts between types without children.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeBinaryArray, StringViewArray, new_null_array,
};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field};

use super::field::UUID_EXTENSION;
use super::{interval, number, time};
use crate::array::types::is_binary;
use crate::array::uuid::parse_uuid;
use crate::error::{Error, Result, error};
use crate::schema::convert::{cast, uuids_as_text};
use crate::schema::foreign_metadata::{DEFINING_KEYS, is_int96};
use crate::schema::meaning::hidden_scale;
use crate::schema::type_name::type_name;

/// The characters of a value that an error shows.
const MAX_SHOWN: usize = 60;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Null,
    Text,
    Bytes,
    /// Booleans count as 0 and 1.
    Number,
    /// A date, or a timestamp without a zone.
    Local,
    Instant,
    TimeOfDay,
    Duration,
    Interval,
    Nested,
}

fn kind(data_type: &DataType) -> Kind {
    use DataType::*;
    match data_type {
        Null => Kind::Null,
        Date32 | Date64 | Timestamp(_, None) => Kind::Local,
        Timestamp(..) => Kind::Instant,
        Time32(_) | Time64(_) => Kind::TimeOfDay,
        Duration(_) => Kind::Duration,
        Interval(_) => Kind::Interval,
        FixedSizeBinary(_) => Kind::Bytes,
        other if is_binary(other) => Kind::Bytes,
        other if other.is_string() => Kind::Text,
        other if other.is_numeric() || *other == Boolean => Kind::Number,
        _ => Kind::Nested,
    }
}

/// The error is the reason, to be appended to a sentence, if there is more to say than the types.
pub(super) fn check(from: &Field, to: &DataType) -> Result<(), &'static str> {
    use DataType::{Duration, Time32, Time64, Timestamp};
    let found = from.data_type();
    // A date's type does not say what its integer counts.
    let is_count = |integer: &DataType, ticks: &DataType| {
        integer.is_integer() && matches!(ticks, Timestamp(..) | Time32(_) | Time64(_) | Duration(_))
    };
    let is_opaque = || {
        DEFINING_KEYS
            .iter()
            .any(|key| from.metadata().contains_key(key))
    };
    match (kind(found), kind(to)) {
        (Kind::Nested, _) | (_, Kind::Nested) => Err(""),
        (_, Kind::Null) => Ok(()),
        (Kind::Bytes, Kind::Text) if is_opaque() => Err(": its bytes are not text"),
        // INT96 does not say whether it is in UTC.
        (Kind::Local, Kind::Instant) if is_int96(from) => Ok(()),
        (Kind::Local, Kind::Instant) | (Kind::Instant, Kind::Local) => {
            Err(": only one of them has a time zone")
        }
        (Kind::Text, _) | (_, Kind::Text) => Ok(()),
        (found, wanted) if found == wanted => Ok(()),
        _ if hidden_scale(from).is_none() && (is_count(found, to) || is_count(to, found)) => Ok(()),
        _ => Err(""),
    }
}

/// The types must have passed [`check`].
pub(super) fn cast_leaf(array: &ArrayRef, from: &Field, to: &DataType) -> Result<ArrayRef> {
    let array = &match hidden_scale(from) {
        Some(scale) => number::with_scale(array, scale)?,
        None => Arc::clone(array),
    };
    attempt(array, from, to).ok_or_else(|| misfit(array, from, to))
}

/// `None` if a value would change.
fn attempt(array: &ArrayRef, from: &Field, to: &DataType) -> Option<ArrayRef> {
    if array.null_count() == array.len() {
        return Some(new_null_array(to, array.len()));
    }
    match (kind(array.data_type()), kind(to)) {
        (_, Kind::Null) => None,
        (Kind::Text, Kind::Text) => cast(array, to).ok(),
        (Kind::Text, _) => parse(array, to),
        (Kind::Bytes, Kind::Text) if is_uuid(from) => cast(&uuids_as_text(array), to).ok(),
        (Kind::Bytes, _) => recast_bytes(array, to),
        (Kind::Number, Kind::Text) => cast(array, to).ok(),
        (Kind::Number, Kind::Number) => number::convert(array, to),
        (Kind::Interval, Kind::Text) => cast(&interval::print(array)?, to).ok(),
        (Kind::Interval, _) => interval::convert(array, to),
        (_, Kind::Text) => cast(&time::print(array)?, to).ok(),
        _ => time::convert(array, to),
    }
}

fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some(UUID_EXTENSION)
        && *field.data_type() == DataType::FixedSizeBinary(16)
}

/// Arrow casts every layout of bytes and text to and from this one.
fn recast_bytes(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let direct = cast(array, to);
    direct
        .or_else(|_| cast(&cast(array, &DataType::LargeBinary)?, to))
        .ok()
}

fn parse(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let views = || {
        Some(
            cast(array, &DataType::Utf8View)
                .ok()?
                .as_string_view()
                .clone(),
        )
    };
    match (to, kind(to)) {
        (DataType::FixedSizeBinary(16), _) => {
            let uuids = each(&views()?, |text| parse_uuid(text.as_bytes()));
            let build = |uuids: Vec<_>| {
                FixedSizeBinaryArray::try_from_sparse_iter_with_size(uuids.into_iter(), 16).ok()
            };
            Some(Arc::new(build(uuids?)?))
        }
        (_, Kind::Bytes) => recast_bytes(array, to),
        (DataType::Boolean, _) => Some(Arc::new(each::<_, BooleanArray>(&views()?, parse_bool)?)),
        (_, Kind::Number) => number::parse(&views()?, to),
        (_, Kind::Interval) => interval::parse(&views()?, to),
        _ => time::parse(&views()?, to),
    }
}

/// Parses each text that is not null, without the spaces around it.
pub(super) fn each<T, A: FromIterator<Option<T>>>(
    texts: &StringViewArray,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<A> {
    let parsed = texts.iter().map(|text| match text {
        Some(text) => parse(text.trim_ascii()).map(Some),
        None => Some(None),
    });
    parsed.collect()
}

pub(crate) fn parse_bool(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let is_true = is_one_of(["true", "t", "yes", "y", "1"]);
    (is_true || is_one_of(["false", "f", "no", "n", "0"])).then_some(is_true)
}

/// The error for the first value of `array` that would change.
fn misfit(array: &ArrayRef, from: &Field, to: &DataType) -> Error {
    let mut suspects = Arc::clone(array);
    while suspects.len() > 1 {
        let half = suspects.len() / 2;
        suspects = match attempt(&suspects.slice(0, half), from, to) {
            Some(_) => suspects.slice(half, suspects.len() - half),
            None => suspects.slice(0, half),
        };
    }
    let name = type_name(to);
    if attempt(&suspects, from, to).is_some() {
        return error!(Limit, "these values are too large for one array of {name}");
    }
    let value = shown(&suspects, from);
    let advice = match (kind(array.data_type()), kind(to)) {
        (Kind::Text, Kind::Instant) if !time::has_offset(&value) => ": it has no UTC offset",
        (Kind::Text, Kind::Local) if time::has_offset(&value) => ": it has a UTC offset",
        (Kind::Bytes, Kind::Text) => ": it is not UTF-8",
        _ => "",
    };
    error!(Value, "`{value}` cannot be cast to {name} exactly{advice}")
}

/// An array's one value as text, or else as it is stored.
fn shown(value: &ArrayRef, from: &Field) -> String {
    let text = attempt(value, from, &DataType::Utf8)
        .or_else(|| time::ticks(value).map(|ticks| Arc::new(ticks) as ArrayRef));
    let text = array_value_to_string(text.as_ref().unwrap_or(value), 0).unwrap_or_default();
    match text.char_indices().nth(MAX_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
