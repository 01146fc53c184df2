//! Decodes a variant one level at a time, without trusting any size in it.

use arrow_schema::TimeUnit;

use super::basic_type::{ARRAY, OBJECT, SHORT_STRING};
use super::primitive_type::*;
use crate::error::{Error, Result, error};

/// The outermost level of a variant's value. What it holds is still encoded.
pub(crate) enum Variant<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    /// Days since 1970.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    Timestamp {
        ticks: i64,
        unit: TimeUnit,
        is_utc: bool,
    },
    Binary(&'a [u8]),
    String(&'a str),
    Uuid(u128),
    /// Each field's index among the [`field_names`], and its value.
    Object(Vec<(usize, &'a [u8])>),
    Array(Vec<&'a [u8]>),
}

pub(super) fn damaged(what: &str) -> Error {
    error!(Corrupt, "a variant is damaged: {what}")
}

fn slice(bytes: &[u8], start: usize, len: usize) -> Result<&[u8]> {
    let part = bytes.get(start..).and_then(|rest| rest.get(..len));
    part.ok_or_else(|| damaged("it ends too early"))
}

fn unsigned(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .rfold(0, |number, byte| number << 8 | usize::from(*byte))
}

fn signed(bytes: &[u8]) -> i128 {
    let sign = bytes.last().map_or(0, |last| i128::from(*last as i8 >> 7));
    bytes
        .iter()
        .rfold(sign, |number, byte| number << 8 | i128::from(*byte))
}

fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| damaged("a string is not UTF-8"))
}

/// The dictionary in a variant's `metadata` ("Metadata encoding").
pub(crate) fn field_names(metadata: &[u8]) -> Result<Vec<&str>> {
    let header = slice(metadata, 0, 1)?[0];
    if header & 15 != 1 {
        return Err(error!(
            Unsupported,
            "a variant has the unknown version {}",
            header & 15
        ));
    }
    let width = usize::from(header >> 6) + 1;
    let count = unsigned(slice(metadata, 1, width)?);
    if count == 0 {
        return Ok(Vec::new());
    }
    let offsets = slice(metadata, 1 + width, (count + 1) * width)?;
    let strings = &metadata[1 + width + offsets.len()..];
    let offsets = offsets.chunks_exact(width).map(unsigned);
    let spans = offsets.clone().zip(offsets.skip(1));
    spans
        .map(|(start, end)| text(slice(strings, start, end.wrapping_sub(start))?))
        .collect()
}

/// The parts of an object or array ("Value Data for Object", "Value Data for Array").
struct Container<'a> {
    ids: std::slice::ChunksExact<'a, u8>,
    offsets: std::slice::ChunksExact<'a, u8>,
    values: &'a [u8],
    /// The bytes of all of it.
    len: usize,
}

impl<'a> Container<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let header = usize::from(bytes[0] >> 2);
        let (id_width, is_large) = match bytes[0] & 3 {
            OBJECT => ((header >> 2 & 3) + 1, header & 16 != 0),
            _ => (0, header & 4 != 0),
        };
        let (width, count_width) = ((header & 3) + 1, if is_large { 4 } else { 1 });
        let count = unsigned(slice(bytes, 1, count_width)?);
        let ids = slice(bytes, 1 + count_width, count * id_width)?;
        let offsets = slice(bytes, 1 + count_width + ids.len(), (count + 1) * width)?;
        let (starts, end) = offsets.split_at(count * width);
        let head = 1 + count_width + ids.len() + offsets.len();
        let values = slice(bytes, head, unsigned(end))?;
        let (ids, offsets) = (
            ids.chunks_exact(id_width.max(1)),
            starts.chunks_exact(width),
        );
        Ok(Self {
            ids,
            offsets,
            values,
            len: head + values.len(),
        })
    }

    fn items(&self) -> Result<Vec<&'a [u8]>> {
        let mut unclaimed = self.values.len();
        let item = |offset| {
            let item = first_value(self.values.get(unsigned(offset)..).unwrap_or_default())?;
            // Values that overlap could make a few bytes stand for any amount.
            unclaimed = unclaimed
                .checked_sub(item.len())
                .ok_or_else(|| damaged("its values overlap"))?;
            Ok(item)
        };
        self.offsets.clone().map(item).collect()
    }
}

/// The bytes of the value with which `bytes` start.
fn first_value(bytes: &[u8]) -> Result<&[u8]> {
    let first = slice(bytes, 0, 1)?[0];
    let data_len = match (first & 3, first >> 2) {
        (SHORT_STRING, len) => len.into(),
        (OBJECT | ARRAY, _) => Container::parse(bytes)?.len - 1,
        (_, NULL | TRUE | FALSE) => 0,
        (_, INT8) => 1,
        (_, INT16) => 2,
        (_, INT32 | DATE | FLOAT) => 4,
        (
            _,
            INT64 | DOUBLE | TIME | TIMESTAMP | TIMESTAMP_NTZ | TIMESTAMP_NANOS
            | TIMESTAMP_NTZ_NANOS,
        ) => 8,
        (_, DECIMAL4) => 5,
        (_, DECIMAL8) => 9,
        (_, DECIMAL16) => 17,
        (_, UUID) => 16,
        (_, BINARY | STRING) => 4 + unsigned(slice(bytes, 1, 4)?),
        (_, other) => {
            return Err(error!(
                Unsupported,
                "a variant has the unknown type {other}"
            ));
        }
    };
    slice(bytes, 0, 1 + data_len)
}

impl<'a> Variant<'a> {
    /// Decodes a variant's `value`, or a value inside it.
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self> {
        let bytes = first_value(bytes)?;
        let data = &bytes[1..];
        let timestamp = |unit, is_utc| Self::Timestamp {
            ticks: signed(data) as i64,
            unit,
            is_utc,
        };
        Ok(match (bytes[0] & 3, bytes[0] >> 2) {
            (SHORT_STRING, _) => Self::String(text(data)?),
            (OBJECT, _) => {
                let object = Container::parse(bytes)?;
                Self::Object(
                    object
                        .ids
                        .clone()
                        .map(unsigned)
                        .zip(object.items()?)
                        .collect(),
                )
            }
            (ARRAY, _) => Self::Array(Container::parse(bytes)?.items()?),
            (_, NULL) => Self::Null,
            (_, kind @ (TRUE | FALSE)) => Self::Boolean(kind == TRUE),
            (_, FLOAT) => Self::Float(f32::from_bits(signed(data) as u32)),
            (_, DOUBLE) => Self::Double(f64::from_bits(signed(data) as u64)),
            (_, DECIMAL4 | DECIMAL8 | DECIMAL16) => Self::Decimal {
                unscaled: signed(&data[1..]),
                scale: data[0],
            },
            (_, DATE) => Self::Date(signed(data) as i32),
            (_, TIME) => Self::Time(signed(data) as i64),
            (_, TIMESTAMP) => timestamp(TimeUnit::Microsecond, true),
            (_, TIMESTAMP_NTZ) => timestamp(TimeUnit::Microsecond, false),
            (_, TIMESTAMP_NANOS) => timestamp(TimeUnit::Nanosecond, true),
            (_, TIMESTAMP_NTZ_NANOS) => timestamp(TimeUnit::Nanosecond, false),
            (_, BINARY) => Self::Binary(&data[4..]),
            (_, STRING) => Self::String(text(&data[4..])?),
            (_, UUID) => Self::Uuid((signed(data) as u128).swap_bytes()),
            _ => Self::Integer(signed(data) as i64),
        })
    }
}

/// The name with this index among a variant's [`field_names`].
pub(crate) fn field_name<'a>(names: &[&'a str], id: usize) -> Result<&'a str> {
    names
        .get(id)
        .copied()
        .ok_or_else(|| damaged("a field's name is not in its metadata"))
}
