//! Dates, times and timestamps.

use std::str::FromStr;

use chrono::format::{Fixed, Item, Parsed, StrftimeItems};
use chrono::{Datelike, Timelike};

use super::{small_number, take_any, take_digits};
use crate::error::{Error, Result, error};
use crate::kernel::parse_digits::{digit_count, digit_pairs, digits_at, eight_digits, non_digits};
use crate::schema::inference::{Seen, Spelling, flag};

pub(crate) const NANOS_A_SECOND: i64 = 1_000_000_000;
pub(crate) const SECONDS_A_DAY: i64 = 86_400;
/// The whole days, either side of 1970, that 64 bits of nanoseconds span in every zone.
const NANOSECOND_DAYS: u32 = 106_749;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Temporal {
    pub(crate) date: Option<Date>,
    /// Seconds since midnight, and nanoseconds.
    pub(crate) time: Option<(u32, u32)>,
    /// Seconds ahead of UTC.
    pub(crate) offset: Option<i32>,
}

/// In days since 1970.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Date {
    Known(i32),
    /// Such as `01/02/2026`, read both ways, with the [flag] for its separator.
    YearLast {
        day_first: Option<i32>,
        month_first: Option<i32>,
        separator: u64,
    },
}

impl Date {
    pub(crate) fn day(self, spelling: Spelling) -> Option<i32> {
        match self {
            Self::Known(day) => Some(day),
            Self::YearLast { day_first, .. } if spelling.is_day_first => day_first,
            Self::YearLast { month_first, .. } if spelling.is_month_first => month_first,
            Self::YearLast { .. } => None,
        }
    }
}

#[inline(always)]
pub(crate) fn fits_nanoseconds(day: i32) -> bool {
    day.unsigned_abs() <= NANOSECOND_DAYS
}

impl Temporal {
    pub(crate) fn parse(text: &[u8], format: Option<&DateFormat>) -> Option<Self> {
        if let Some(found) = format.and_then(|format| format.parse(text)) {
            return Some(found);
        }
        let rest = &mut { text };
        // The caller's format has settled the order of day and month.
        let date =
            take_date(rest).filter(|date| format.is_none() || matches!(date, Date::Known(_)));
        match date {
            Some(_) if rest.is_empty() => {
                let (time, offset) = (None, None);
                return Some(Self { date, time, offset });
            }
            Some(_) => drop(take_any(rest, b"Tt ")?),
            None => *rest = text,
        }
        let time = Some(take_time(rest, date.is_some())?);
        let offset = match date {
            _ if rest.is_empty() => None,
            Some(_) => Some(offset(rest.strip_prefix(b" ").unwrap_or(rest))?),
            None => return None,
        };
        Some(Self { date, time, offset })
    }

    pub(super) fn seen(&self) -> Seen {
        let mut flags = match (self.date, self.time, self.offset) {
            (None, ..) => flag::TIME,
            (_, None, _) => flag::DATE,
            (_, _, None) => flag::LOCAL_TIMESTAMP,
            _ => flag::ZONED_TIMESTAMP,
        };
        let mut set = |flag, is_set| flags |= if is_set { flag } else { 0 };
        let days = match self.date {
            Some(Date::Known(day)) => [Some(day), None],
            Some(Date::YearLast {
                day_first,
                month_first,
                separator,
            }) => {
                set(separator, true);
                set(flag::NOT_DAY_FIRST, day_first.is_none());
                set(flag::NOT_MONTH_FIRST, month_first.is_none());
                [day_first, month_first]
            }
            None => [None, None],
        };
        let fits = days.into_iter().flatten().all(fits_nanoseconds);
        set(flag::NOT_NANOSECONDS, !fits);
        let nanos = self.time.map_or(0, |(_, nanos)| nanos);
        set(flag::NOT_MICROSECONDS, !nanos.is_multiple_of(1000));
        Seen {
            offset: self.offset,
            ..Seen::with(flags)
        }
    }
}

/// The day of a date from the year 1 to 9999, if there is such a date.
#[inline(always)]
fn day_of(year: u32, month: u32, day: u32) -> Option<i32> {
    /// For each month, its days in a common year, and the days from 1 March to its first.
    const MONTHS: [(u32, u32); 13] = [
        (0, 0),
        (31, 306),
        (28, 337),
        (31, 0),
        (30, 31),
        (31, 61),
        (30, 92),
        (31, 122),
        (31, 153),
        (30, 184),
        (31, 214),
        (30, 245),
        (31, 275),
    ];
    let (length, before) = *MONTHS.get(month as usize)?;
    let is_leap_day = || {
        (month, day) == (2, 29)
            && year.is_multiple_of(4)
            && (!year.is_multiple_of(100) || year.is_multiple_of(400))
    };
    if year == 0 || (day.wrapping_sub(1) >= length && !is_leap_day()) {
        return None;
    }
    let year = year - u32::from(month < 3);
    Some((year * 365 + year / 4 - year / 100 + year / 400 + before + day) as i32 - 719_469)
}

/// The date at `start`, if it is spelt `YYYY-MM-DD`.
#[inline(always)]
pub(crate) fn iso_date(text: &[u8], start: usize) -> Option<i32> {
    const DASHES: u64 = 0x1d00_001d_0000_0000;
    let (first, last) = (
        digits_at(text, start)? ^ DASHES,
        digits_at(text, start + 2)? >> 48,
    );
    if non_digits(first) | (first & 0xff00_00ff_0000_0000) | non_digits(last) != 0 {
        return None;
    }
    let pair = |word: u64, at: usize| u32::from((digit_pairs(word) >> (8 * at)) as u8);
    day_of(
        pair(first, 1) * 100 + pair(first, 3),
        pair(first, 6),
        pair(last, 1),
    )
}

/// The time at `start`, if it is spelt `HH:MM:SS` with up to 9 digits of fraction, and where it ends.
/// The byte at `end` is no digit or point.
#[inline(always)]
pub(crate) fn iso_time(text: &[u8], start: usize, end: usize) -> Option<((u32, u32), usize)> {
    const COLONS: u64 = 0x0000_0a00_000a_0000;
    let word = digits_at(text, start)? ^ COLONS;
    let pair = |at: usize| u32::from((digit_pairs(word) >> (8 * at)) as u8);
    let (hour, minute, second) = (pair(1), pair(4), pair(7));
    let is_sound = non_digits(word) | (word & 0x0000_ff00_00ff_0000) == 0;
    if !(is_sound & (hour < 24) & (minute < 60) & (second < 60)) {
        return None;
    }
    let (mut after, mut nanos) = (start + 8, 0);
    if *text.get(after)? == b'.' {
        let fraction = digits_at(text, after + 1)?;
        let count = Some(digit_count(fraction)).filter(|count| *count > 0)?;
        nanos = 10 * eight_digits(fraction & (u64::MAX >> (64 - 8 * count))) as u32;
        after += 1 + count;
        if let Some(ninth @ b'0'..=b'9') = text.get(after) {
            (after, nanos) = (after + 1, nanos + u32::from(ninth - b'0'));
        }
    }
    (after <= end).then_some(((hour * 3600 + minute * 60 + second, nanos), after))
}

/// `Z`, `UTC`, `+05`, `+0530`, `+05:30` or `+05:30:15`.
#[inline]
pub(crate) fn offset(text: &[u8]) -> Option<i32> {
    let pair = |tens: u8, ones: u8, limit: i32| {
        let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
        Some(i32::from(tens) * 10 + i32::from(ones)).filter(|it| ones < 10 && *it < limit)
    };
    let (sign, hours, rest) = match text {
        b"Z" | b"z" | b"UTC" => return Some(0),
        [sign @ (b'+' | b'-'), a, b, rest @ ..] => (*sign, pair(*a, *b, 24)?, rest),
        _ => return None,
    };
    let seconds = match *rest {
        [] => 0,
        [b':', a, b] | [a, b] => 60 * pair(a, b, 60)?,
        [b':', a, b, b':', c, d] => 60 * pair(a, b, 60)? + pair(c, d, 60)?,
        _ => return None,
    };
    Some((hours * 3600 + seconds) * if sign == b'-' { -1 } else { 1 })
}

fn take_number(text: &mut &[u8], digits: std::ops::RangeInclusive<usize>) -> Option<u32> {
    let taken = take_digits(text);
    digits.contains(&taken.len()).then(|| small_number(taken))
}

/// A month's English name, or its first three letters.
fn take_month(text: &mut &[u8]) -> Option<u32> {
    let count = text
        .iter()
        .take_while(|it| it.is_ascii_alphabetic())
        .count();
    let word = &text[..count];
    let month = MONTHS.iter().map(|name| name.as_bytes()).position(|name| {
        word.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3])
    })?;
    *text = &text[count..];
    Some(month as u32 + 1)
}

/// `2026-02-25`, `2026/2/25`, `25/02/2026`, `2.25.2026`, `25 Feb 2026` or `February 25, 2026`.
fn take_date(text: &mut &[u8]) -> Option<Date> {
    if let Some(month) = take_month(text) {
        take_any(text, b" ")?;
        let day = take_number(text, 1..=2)?;
        take_any(text, b",");
        take_any(text, b" ")?;
        return day_of(take_number(text, 4..=4)?, month, day).map(Date::Known);
    }
    let first = take_digits(text);
    let separator = [take_any(text, b"-/. ")?];
    let name = take_month(text);
    // A version such as 2024.1.5 is no date.
    let least = if separator == *b"." && first.len() == 4 {
        2
    } else {
        1
    };
    let second = match name {
        None if separator == *b" " => return None,
        None => take_number(text, least..=2)?,
        Some(month) => month,
    };
    take_any(text, &separator)?;
    let (count, first) = (first.len(), small_number(first));
    if count == 4 {
        return day_of(first, second, take_number(text, least..=2)?).map(Date::Known);
    }
    let year = take_number(text, 4..=4).filter(|_| count <= 2)?;
    let (day_first, month_first) = (day_of(year, second, first), day_of(year, first, second));
    let separator = match separator {
        _ if name.is_some() => return day_first.map(Date::Known),
        [b'/'] => flag::SLASHED_DATE,
        [b'.'] => flag::DOTTED_DATE,
        _ => flag::DASHED_DATE,
    };
    day_first.or(month_first).map(|_| Date::YearLast {
        day_first,
        month_first,
        separator,
    })
}

/// `14:30`, `14:30:05.25` or `2:30 PM`. Alone, `2:30` is as likely a score or a duration.
fn take_time(text: &mut &[u8], follows_date: bool) -> Option<(u32, u32)> {
    let hour = take_digits(text);
    take_any(text, b":")?;
    let minute = take_number(text, 2..=2)?;
    let (mut second, mut nanos) = (None, 0);
    if take_any(text, b":").is_some() {
        second = Some(take_number(text, 2..=2)?);
        if take_any(text, b".").is_some() {
            let fraction = Some(take_digits(text)).filter(|digits| !digits.is_empty())?;
            let (kept, finer) = fraction.split_at(fraction.len().min(9));
            nanos = small_number(kept) * 10u32.pow(9 - kept.len() as u32);
            finer.iter().all(|digit| *digit == b'0').then_some(())?;
        }
    }
    let after = text.strip_prefix(b" ").unwrap_or(text);
    let (digits, mut hour) = (hour.len(), small_number(hour));
    let is_sound = match after.split_first_chunk() {
        Some(([half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm'], rest)) => {
            let is_on_clock = (1..=12).contains(&hour);
            (*text, hour) = (rest, hour % 12 + if b"Pp".contains(half) { 12 } else { 0 });
            is_on_clock
        }
        _ => digits == 2 || follows_date || second.is_some(),
    };
    let second = second.unwrap_or(0);
    (is_sound && (1..=2).contains(&digits) && hour < 24 && minute < 60 && second < 60)
        .then(|| (hour * 3600 + minute * 60 + second, nanos))
}

/// A `strftime` format for dates or timestamps.
#[derive(Clone, Debug)]
pub(crate) struct DateFormat(Vec<Item<'static>>);

impl FromStr for DateFormat {
    type Err = Error;

    fn from_str(format: &str) -> Result<Self> {
        match StrftimeItems::new(format).parse_to_owned() {
            Ok(items) if items.contains(&Item::Fixed(Fixed::TimezoneName)) => Err(error!(
                Usage,
                "`%Z` cannot be read, since the names of zones are ambiguous"
            )),
            Ok(items) if format.contains('%') => Ok(Self(items)),
            _ => Err(error!(
                Usage,
                "`{format}` is not a format of dates such as %d/%m/%Y or %d.%m.%y %H:%M"
            )),
        }
    }
}

impl DateFormat {
    pub(super) fn parse(&self, text: &[u8]) -> Option<Temporal> {
        // `%.f` would drop what is finer than a nanosecond.
        let mut fractions = text.split(|byte| *byte == b'.').skip(1);
        if fractions.any(|mut fraction| take_digits(&mut fraction).len() > 9) {
            return None;
        }
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, str::from_utf8(text).ok()?, self.0.iter()).ok()?;
        let offset = parsed.offset();
        let (date, time) = match parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)) {
            Ok(both) => (both.date(), Some(both.time())),
            Err(_) if parsed.hour_mod_12().is_some() || offset.is_some() => return None,
            Err(_) => (parsed.to_naive_date().ok()?, None),
        };
        let time = time.map(|time| (time.num_seconds_from_midnight(), time.nanosecond()));
        let is_leap_second = time.is_some_and(|(_, nanos)| i64::from(nanos) >= NANOS_A_SECOND);
        // `%Y` would read the 26 of 25/02/26 as a year of antiquity.
        let year = u32::try_from(date.year()).ok();
        let year = year.filter(|year| (1000..=9999).contains(year) && !is_leap_second)?;
        let date = Some(Date::Known(day_of(year, date.month(), date.day())?));
        Some(Temporal { date, time, offset })
    }
}
