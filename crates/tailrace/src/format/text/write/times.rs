//! Dates, times, timestamps and durations in ISO 8601. One that has no such text is its stored number.

use std::ops::Range;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::TimeUnit;
use chrono::{DateTime, Offset, TimeDelta, TimeZone};

use super::buffer::Text;
use super::column::{Scalars, Values};
use super::numbers::Quotes;
use crate::error::Result;
use crate::kernel::digits::{Room, eight, put, two};

const DAY: i64 = 86_400;
const NANOSECONDS: i64 = 1_000_000_000;
/// The days from 1 March of the year 0 to the end of 9999, counted from 1970.
const FOUR_DIGIT_DAYS: Range<i64> = -719_468..2_932_897;
/// The calendar's seconds but for a day at each end, where a zone's offset could leave it.
const ZONED_SECONDS: Range<i64> = -8_334_601_142_400..8_210_266_790_400;

/// `-MM-DDT` for each day of a year that starts in March.
static MONTH_AND_DAY: [[u8; 8]; 366] = {
    let mut table = [*b"-00-00T0"; 366];
    let mut day = 0;
    while day < 366 {
        let from_march = (5 * day + 2) / 153;
        let month = ((from_march + 2) % 12 + 1) as u8;
        let of_month = (day - (153 * from_march + 2) / 5 + 1) as u8;
        table[day][1] += month / 10;
        table[day][2] += month % 10;
        table[day][4] += of_month / 10;
        table[day][5] += of_month % 10;
        day += 1;
    }
    table
};

/// Writes one of the [`FOUR_DIGIT_DAYS`]. A `T` follows the end that it gives.
#[inline(always)]
fn put_date(room: &mut Room, at: usize, day: i64) -> usize {
    // In quarters of a day, centuries and years have whole lengths.
    let quarters = 4 * (day - FOUR_DIGIT_DAYS.start) as u32 + 3;
    let (century, quarters) = (quarters / 146_097, (quarters % 146_097) | 3);
    let (year, day) = (quarters / 1461, quarters % 1461 / 4);
    let year = 100 * century + year + u32::from(day >= 306);
    let at = put(room, at, two(year / 100));
    let at = put(room, at, two(year % 100));
    put(room, at, MONTH_AND_DAY[day as usize]) - 2
}

/// Writes a time of day with 0, 3, 6 or 9 digits of its fraction, whichever are enough.
#[inline(always)]
fn put_time(room: &mut Room, at: usize, second: u32, nanosecond: u32) -> usize {
    let end = put(room, at, *b"00:00:00");
    put(room, at, two(second / 3600));
    put(room, at + 3, two(second / 60 % 60));
    put(room, at + 6, two(second % 60));
    if nanosecond == 0 {
        return end;
    }
    let at = put(room, end, [b'.', b'0' + (nanosecond / 100_000_000) as u8]);
    let spare = |unit| 3 * usize::from(nanosecond.is_multiple_of(unit));
    put(room, at, eight(nanosecond % 100_000_000)) - spare(1000) - spare(1_000_000)
}

/// Writes an offset from UTC that is whole minutes.
#[inline(always)]
fn put_offset(room: &mut Room, at: usize, seconds: i32) -> usize {
    if seconds == 0 {
        return put(room, at, *b"Z");
    }
    let minutes = seconds.unsigned_abs() / 60;
    let end = put(room, at, if seconds < 0 { *b"-00:00" } else { *b"+00:00" });
    put(room, at + 1, two(minutes / 60));
    put(room, at + 4, two(minutes % 60));
    end
}

/// The second and its nanoseconds. Each arm divides by a constant, which is a multiplication.
#[inline(always)]
fn split(ticks: i64, unit: TimeUnit) -> (i64, u32) {
    fn by<const PER_SECOND: i64>(ticks: i64) -> (i64, u32) {
        let fraction = ticks.rem_euclid(PER_SECOND) * (NANOSECONDS / PER_SECOND);
        (ticks.div_euclid(PER_SECOND), fraction as u32)
    }
    match unit {
        TimeUnit::Second => (ticks, 0),
        TimeUnit::Millisecond => by::<1000>(ticks),
        TimeUnit::Microsecond => by::<1_000_000>(ticks),
        TimeUnit::Nanosecond => by::<NANOSECONDS>(ticks),
    }
}

pub(super) struct Dates(pub(super) ScalarBuffer<i32>, pub(super) Quotes);

impl Scalars for Dates {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        let day = Some(self.0[row].into()).filter(|day| FOUR_DIGIT_DAYS.contains(day))?;
        let start = self.1.open(room);
        let end = put_date(room, start, day);
        Some(self.1.close(room, end))
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        match DateTime::from_timestamp(i64::from(self.0[row]) * DAY, 0) {
            Some(midnight) => self.1.print(midnight.date_naive(), out),
            None => out.print(self.0[row]),
        }
        Ok(())
    }
}

pub(super) struct Times<T: ArrowNativeType> {
    pub(super) ticks: ScalarBuffer<T>,
    pub(super) unit: TimeUnit,
    pub(super) quotes: Quotes,
}

impl<T: ArrowNativeType + Into<i64>> Scalars for Times<T> {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        let (second, nanosecond) = split(self.ticks[row].into(), self.unit);
        let second = Some(second).filter(|second| (0..DAY).contains(second))?;
        let start = self.quotes.open(room);
        let end = put_time(room, start, second as u32, nanosecond);
        Some(self.quotes.close(room, end))
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        out.print(self.ticks[row].into());
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i32),
    Named(chrono_tz::Tz),
}

impl Zone {
    /// UTC if the name is unknown, since the instant is known all the same.
    pub(super) fn of(name: &str) -> Self {
        match name.parse() {
            Ok(chrono_tz::UTC | chrono_tz::Etc::UTC) => Self::Fixed(0),
            Ok(zone) => Self::Named(zone),
            Err(_) => {
                let fixed = name.parse::<arrow_array::timezone::Tz>();
                Self::Fixed(fixed.map_or(0, |zone| offset_in(&zone, 0)))
            }
        }
    }

    #[inline(always)]
    fn offset(self, second: i64) -> i32 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => offset_in(&zone, second),
        }
    }
}

/// 0 in place of an offset with seconds, which RFC 3339 cannot write.
#[inline(never)]
fn offset_in(zone: &impl TimeZone, second: i64) -> i32 {
    let instant = DateTime::from_timestamp(second, 0).unwrap_or_default();
    let offset = zone.offset_from_utc_datetime(&instant.naive_utc());
    Some(offset.fix().local_minus_utc())
        .filter(|offset| offset % 60 == 0)
        .unwrap_or(0)
}

pub(super) struct Timestamps {
    pub(super) ticks: ScalarBuffer<i64>,
    pub(super) unit: TimeUnit,
    pub(super) zone: Option<Zone>,
    pub(super) quotes: Quotes,
}

impl Timestamps {
    /// Writes what follows the `T`.
    #[inline(always)]
    fn put_clock(
        &self,
        room: &mut Room,
        at: usize,
        local: i64,
        nanosecond: u32,
        offset: i32,
    ) -> usize {
        let end = put_time(room, at, local.rem_euclid(DAY) as u32, nanosecond);
        let end = match self.zone {
            Some(_) => put_offset(room, end, offset),
            None => end,
        };
        self.quotes.close(room, end)
    }
}

impl Scalars for Timestamps {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        let (second, nanosecond) = split(self.ticks[row], self.unit);
        let offset = self.zone.map_or(0, |zone| zone.offset(second));
        let local = second.checked_add(offset.into())?;
        let day = Some(local.div_euclid(DAY)).filter(|day| FOUR_DIGIT_DAYS.contains(day))?;
        let start = self.quotes.open(room);
        let end = put_date(room, start, day);
        Some(self.put_clock(room, end + 1, local, nanosecond, offset))
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        let (second, nanosecond) = split(self.ticks[row], self.unit);
        let offset = self.zone.map_or(0, |zone| zone.offset(second));
        let local = second.saturating_add(offset.into());
        let is_in_range = self.zone.is_none() || ZONED_SECONDS.contains(&second);
        match DateTime::from_timestamp(local, 0).filter(|_| is_in_range) {
            Some(time) => {
                self.quotes.push(out);
                out.print(format_args!("{}T", time.date_naive()));
                out.append(|room| Some(self.put_clock(room, 0, local, nanosecond, offset)));
            }
            None => out.print(self.ticks[row]),
        }
        Ok(())
    }
}

pub(super) struct Durations {
    pub(super) ticks: ScalarBuffer<i64>,
    pub(super) unit: TimeUnit,
    pub(super) quotes: Quotes,
}

impl Values for Durations {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        let (second, nanosecond) = split(self.ticks[row], self.unit);
        match TimeDelta::new(second, nanosecond) {
            Some(duration) => self.quotes.print(duration, out),
            None => out.print(self.ticks[row]),
        }
        Ok(())
    }
}
