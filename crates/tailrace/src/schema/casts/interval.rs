//! Casts of intervals: between their three kinds, and to and from text.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType};
use arrow_array::{Array, ArrayRef, IntervalMonthDayNanoArray, StringViewArray};
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano};
use arrow_cast::parse::parse_interval_month_day_nano;
use arrow_schema::DataType::{self, Interval};
use arrow_schema::IntervalUnit::{DayTime, MonthDayNano, YearMonth};

use super::leaf::each;
use super::number::map;
use crate::schema::convert::cast;
use crate::schema::exact::fraction_digits;

const NANOSECONDS_A_MILLISECOND: i64 = 1_000_000;

fn widen(array: &ArrayRef) -> Option<IntervalMonthDayNanoArray> {
    let wide = cast(array, &Interval(MonthDayNano)).ok()?;
    Some(wide.as_primitive::<IntervalMonthDayNanoType>().clone())
}

fn narrow(wide: IntervalMonthDayNanoArray, to: &DataType) -> Option<ArrayRef> {
    Some(match to {
        Interval(YearMonth) => Arc::new(map::<_, IntervalYearMonthType>(&wide, |it| {
            (it.days == 0 && it.nanoseconds == 0).then_some(it.months)
        })?),
        Interval(DayTime) => Arc::new(map::<_, IntervalDayTimeType>(&wide, |it| {
            let milliseconds = (it.nanoseconds / NANOSECONDS_A_MILLISECOND)
                .try_into()
                .ok()?;
            (it.months == 0 && it.nanoseconds % NANOSECONDS_A_MILLISECOND == 0)
                .then_some(IntervalDayTime::new(it.days, milliseconds))
        })?),
        _ => Arc::new(wide),
    })
}

pub(super) fn convert(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    narrow(widen(array)?, to)
}

/// The JSON object that `cat` prints.
pub(super) fn print(array: &ArrayRef) -> Option<ArrayRef> {
    let text = |interval: IntervalMonthDayNano| {
        let (months, days, nanoseconds) = IntervalMonthDayNanoType::to_parts(interval);
        let milliseconds = nanoseconds / NANOSECONDS_A_MILLISECOND;
        match array.data_type() {
            Interval(YearMonth) => format!(r#"{{"months":{months}}}"#),
            Interval(DayTime) => format!(r#"{{"days":{days},"milliseconds":{milliseconds}}}"#),
            _ => format!(r#"{{"months":{months},"days":{days},"nanoseconds":{nanoseconds}}}"#),
        }
    };
    let texts = StringViewArray::from_iter(widen(array)?.iter().map(|it| it.map(text)));
    Some(Arc::new(texts))
}

/// Takes what [`print`] gives, and SQL's `1 year 2 days`.
pub(super) fn parse(texts: &StringViewArray, to: &DataType) -> Option<ArrayRef> {
    let parse_one = |text: &str| match text.starts_with('{') {
        true => parse_json(text),
        false => parse_sql(text),
    };
    narrow(each(texts, parse_one)?, to)
}

fn parse_json(text: &str) -> Option<IntervalMonthDayNano> {
    let mut parts: HashMap<&str, i64> = serde_json::from_str(text).ok()?;
    let [months, days, milliseconds, nanoseconds] =
        ["months", "days", "milliseconds", "nanoseconds"].map(|key| parts.remove(key).unwrap_or(0));
    let interval = IntervalMonthDayNano::new(
        months.try_into().ok()?,
        days.try_into().ok()?,
        (milliseconds.checked_mul(NANOSECONDS_A_MILLISECOND)?).checked_add(nanoseconds)?,
    );
    parts.is_empty().then_some(interval)
}

fn parse_sql(text: &str) -> Option<IntervalMonthDayNano> {
    // Arrow rounds other fractions, and takes half a month for 15 days.
    let is_exact = text.match_indices('.').all(|(point, _)| {
        let unit =
            text[point + 1..].trim_start_matches(|it: char| it.is_ascii_digit() || it == ' ');
        unit.starts_with(['s', 'S']) && fraction_digits(&text[point..]) <= 9
    });
    // A bare number names no unit.
    let has_unit = text.ends_with(|letter: char| letter.is_ascii_alphabetic());
    (is_exact && has_unit).then(|| parse_interval_month_day_nano(text).ok())?
}
