//! Values that are not nested, as JSON or plain text.

use std::fmt::{self, Write};
use std::ops::Range;

use tailrace::arrow_array::cast::AsArray;
use tailrace::arrow_array::timezone::Tz;
use tailrace::arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int64Type, IntervalDayTimeType,
    IntervalMonthDayNanoType, IntervalYearMonthType,
};
use tailrace::arrow_array::{Array, Int64Array, make_array};
use tailrace::arrow_cast::cast;
use tailrace::arrow_cast::display::{ArrayFormatter, FormatOptions};
use tailrace::arrow_schema::{DataType, IntervalUnit};
use tailrace::{Error, ErrorKind, Result};

use super::json::write_string;
use tailrace::frontend::ticks_per_second;

const SECONDS_PER_DAY: i64 = 86_400;
/// The calendar's seconds but for a day at each end, where a zone's offset makes the formatter panic.
const ZONED_SECONDS: Range<i64> = -8_334_601_142_400..8_210_266_790_400;

pub(super) enum Scalars<'a> {
    /// Booleans and integers, whose text is JSON.
    Bare(ArrayFormatter<'a>),
    /// Decimals and binaries, whose text needs quotes but no escapes.
    Quoted(ArrayFormatter<'a>),
    Float(Box<dyn Fn(usize) -> f64 + 'a>, ArrayFormatter<'a>),
    String(Box<dyn Fn(usize) -> &'a str + 'a>),
    /// ISO 8601 text where the value has one, and otherwise the stored number.
    Temporal(Box<dyn Fn(usize) -> Option<String> + 'a>, Int64Array),
    Interval(&'a dyn Array, IntervalUnit),
}

impl<'a> Scalars<'a> {
    pub(super) fn new(array: &'a dyn Array) -> Result<Self> {
        Ok(match array.data_type() {
            DataType::Utf8 => {
                let strings = array.as_string::<i32>();
                Self::String(Box::new(|row| strings.value(row)))
            }
            DataType::LargeUtf8 => {
                let strings = array.as_string::<i64>();
                Self::String(Box::new(|row| strings.value(row)))
            }
            DataType::Utf8View => {
                let strings = array.as_string_view();
                Self::String(Box::new(|row| strings.value(row)))
            }
            DataType::Float16 => {
                let floats = array.as_primitive::<Float16Type>();
                Self::Float(Box::new(|row| floats.value(row).into()), formatter(array)?)
            }
            DataType::Float32 => {
                let floats = array.as_primitive::<Float32Type>();
                Self::Float(Box::new(|row| floats.value(row).into()), formatter(array)?)
            }
            DataType::Float64 => {
                let floats = array.as_primitive::<Float64Type>();
                Self::Float(Box::new(|row| floats.value(row)), formatter(array)?)
            }
            DataType::Interval(unit) => Self::Interval(array, *unit),
            other if other.is_temporal() => temporal(array)?,
            other if other.is_integer() || *other == DataType::Boolean => {
                Self::Bare(formatter(array)?)
            }
            _ => Self::Quoted(formatter(array)?),
        })
    }

    /// Writes a row that is not null. Plain text differs from JSON by having no quotes or escapes.
    pub(super) fn write(&self, row: usize, as_json: bool, out: &mut impl Write) -> fmt::Result {
        let quote = if as_json { "\"" } else { "" };
        match self {
            Self::Bare(values) => write_formatted(values, row, out),
            Self::Quoted(values) => {
                out.write_str(quote)?;
                write_formatted(values, row, out)?;
                out.write_str(quote)
            }
            Self::Float(value, values) => match value(row) {
                f64::INFINITY => write!(out, "{quote}Infinity{quote}"),
                f64::NEG_INFINITY => write!(out, "{quote}-Infinity{quote}"),
                value if value.is_nan() => write!(out, "{quote}NaN{quote}"),
                // Half floats would give `-0`, which many parsers take for the integer 0.
                zero @ 0.0 => write!(out, "{zero:?}"),
                _ => write_formatted(values, row, out),
            },
            Self::String(value) if as_json => write_string(value(row), out),
            Self::String(value) => out.write_str(value(row)),
            Self::Temporal(text, stored) => match text(row) {
                Some(text) => write!(out, "{quote}{text}{quote}"),
                None => write!(out, "{}", stored.value(row)),
            },
            Self::Interval(array, unit) => write_interval(*array, *unit, row, out),
        }
    }
}

/// The first value of `array` as `cat` prints it. Only for the Python package, which gives the
/// bounds of dates and times in the same form.
pub fn scalar_as_json(array: &dyn Array) -> Result<String> {
    let mut json = String::new();
    let written = Scalars::new(array)?.write(0, true, &mut json);
    written.map_err(|cause| Error::wrap(ErrorKind::Value, cause))?;
    Ok(json)
}

fn formatter(array: &dyn Array) -> Result<ArrayFormatter<'_>> {
    Ok(ArrayFormatter::try_new(array, &FormatOptions::new())?)
}

fn write_formatted(values: &ArrayFormatter, row: usize, out: &mut impl Write) -> fmt::Result {
    values.value(row).write(out).map_err(|_| fmt::Error)
}

fn temporal(array: &dyn Array) -> Result<Scalars<'_>> {
    let retyped = |data_type| -> Result<_> {
        Ok(make_array(
            array
                .to_data()
                .into_builder()
                .data_type(data_type)
                .build()?,
        ))
    };
    let integers = match array.data_type().primitive_width() {
        Some(4) => DataType::Int32,
        _ => DataType::Int64,
    };
    let stored = cast(&retyped(integers)?, &DataType::Int64)?;
    let stored = stored.as_primitive::<Int64Type>().clone();
    let text: Box<dyn Fn(usize) -> Option<String>> = match array.data_type() {
        // The instant is known even if the zone is not.
        DataType::Timestamp(unit, Some(zone)) if zone.parse::<Tz>().is_err() => {
            let in_utc = retyped(DataType::Timestamp(*unit, Some("+00:00".into())))?;
            Box::new(move |row| formatter(&in_utc).ok()?.value(row).try_to_string().ok())
        }
        DataType::Timestamp(unit, Some(_)) => {
            let (values, stored) = (formatter(array)?, stored.clone());
            Box::new(move |row| {
                let has_text =
                    ZONED_SECONDS.contains(&(stored.value(row) / ticks_per_second(*unit)));
                has_text.then(|| values.value(row).try_to_string().ok())?
            })
        }
        // The formatter wraps some times that lie outside the day into it.
        DataType::Time32(unit) | DataType::Time64(unit) => {
            let (values, stored) = (formatter(array)?, stored.clone());
            let day = 0..SECONDS_PER_DAY * ticks_per_second(*unit);
            Box::new(move |row| {
                let text = values.value(row).try_to_string().ok();
                text.filter(|_| day.contains(&stored.value(row)))
            })
        }
        _ => {
            let values = formatter(array)?;
            Box::new(move |row| {
                let text = values.value(row).try_to_string().ok();
                text.filter(|text| text != "<invalid>")
            })
        }
    };
    Ok(Scalars::Temporal(text, stored))
}

fn write_interval(
    array: &dyn Array,
    unit: IntervalUnit,
    row: usize,
    out: &mut impl Write,
) -> fmt::Result {
    match unit {
        IntervalUnit::YearMonth => {
            let months = array.as_primitive::<IntervalYearMonthType>().value(row);
            write!(out, r#"{{"months":{months}}}"#)
        }
        IntervalUnit::DayTime => {
            let it = array.as_primitive::<IntervalDayTimeType>().value(row);
            write!(
                out,
                r#"{{"days":{},"milliseconds":{}}}"#,
                it.days, it.milliseconds
            )
        }
        IntervalUnit::MonthDayNano => {
            let it = array.as_primitive::<IntervalMonthDayNanoType>().value(row);
            write!(
                out,
                r#"{{"months":{},"days":{},"nanoseconds":{}}}"#,
                it.months, it.days, it.nanoseconds
            )
        }
    }
}
