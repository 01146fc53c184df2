//! The types of fixed width that have a parser, and how a value fits each.

use arrow_array::timezone::Tz;
use arrow_buffer::i256;
use arrow_schema::DataType;
use chrono::{DateTime, FixedOffset, TimeZone};

use super::super::value::temporal::{NANOS_A_SECOND, SECONDS_A_DAY, Temporal};
use super::super::value::{Style, Value};
use crate::array::types::{ticks_per_second, value_type};
use crate::schema::inference::Spelling;

/// The most digits that always fit 64 bits.
pub(super) const NARROW_DIGITS: u8 = 18;

#[derive(Clone, Copy)]
pub(super) enum Target {
    Null,
    Boolean,
    Integer { min: i64, max: u64 },
    Double,
    Float,
    Decimal { precision: u8, scale: i8 },
    Date { per_day: i64 },
    Time { per_second: i64 },
    Timestamp { per_second: i64, zone: Option<Zone> },
}

#[derive(Clone, Copy)]
pub(super) struct Zone {
    rules: Option<Tz>,
    /// Its offset, if that never changes.
    pub(super) offset: Option<i32>,
}

impl Target {
    pub(super) fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let data_type = value_type(data_type);
        let unused_bits = || 64 - 8 * data_type.primitive_width().unwrap_or(8);
        Some(match data_type {
            Null => Self::Null,
            Boolean => Self::Boolean,
            Int8 | Int16 | Int32 | Int64 => Self::Integer {
                min: i64::MIN >> unused_bits(),
                max: u64::MAX >> (unused_bits() + 1),
            },
            UInt8 | UInt16 | UInt32 | UInt64 => Self::Integer {
                min: 0,
                max: u64::MAX >> unused_bits(),
            },
            Float64 => Self::Double,
            Float32 => Self::Float,
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale)
            | Decimal256(precision, scale) => Self::Decimal {
                precision: *precision,
                scale: *scale,
            },
            Date32 => Self::Date { per_day: 1 },
            Date64 => Self::Date {
                per_day: SECONDS_A_DAY * 1000,
            },
            Time32(unit) | Time64(unit) => Self::Time {
                per_second: ticks_per_second(*unit),
            },
            Timestamp(unit, zone) => Self::Timestamp {
                per_second: ticks_per_second(*unit),
                zone: zone.as_deref().map(|name| Zone {
                    rules: name.parse().ok(),
                    offset: match name {
                        "UTC" => Some(0),
                        _ => name
                            .parse()
                            .ok()
                            .map(|it: FixedOffset| it.local_minus_utc()),
                    },
                }),
            },
            _ => return None,
        })
    }

    /// What an array of this type stores for `value`, if it holds that exactly. A float is its bits.
    pub(super) fn fit(self, value: &Value, spelling: Spelling, style: &Style) -> Option<i256> {
        let number = match value {
            Value::Number(number) => Some(number).filter(|number| {
                let is_other_mark = match number.implied_mark() {
                    Some(b'.') => spelling.has_decimal_comma,
                    Some(_) => spelling.has_decimal_point,
                    None => false,
                };
                let has_mark = spelling.has_decimal_comma || spelling.has_decimal_point;
                let is_in_doubt = (number.is_in_doubt(style) && !spelling.has_thousands)
                    || (number.has_doubtful_mark(style) && !has_mark);
                !(is_other_mark || is_in_doubt || number.is_code && spelling.is_inferred)
            }),
            _ => None,
        };
        let stored: i128 = match (self, value) {
            (Self::Boolean, Value::Boolean(value)) => (*value).into(),
            (Self::Boolean, Value::YesOrNo(value)) if !spelling.is_inferred => (*value).into(),
            (Self::Boolean, _) if !spelling.is_inferred => {
                number?.integer().filter(|it| (0..=1).contains(it))?
            }
            (Self::Null | Self::Boolean, _) => return None,
            (Self::Integer { min, max }, _) => {
                let number = number.filter(|it| it.is_integer() || !spelling.is_inferred)?;
                let range = i128::from(min)..=i128::from(max);
                number.integer().filter(|it| range.contains(it))?
            }
            (Self::Double, Value::NotFinite(value) | Value::NotFiniteString(value)) => {
                value.to_bits().into()
            }
            (Self::Float, Value::NotFinite(value) | Value::NotFiniteString(value)) => {
                (*value as f32).to_bits().into()
            }
            (Self::Double, _) => number?.double()?.to_bits().into(),
            (Self::Float, _) => number?.float()?.to_bits().into(),
            (Self::Decimal { precision, scale }, _) => return number?.scaled(precision, scale),
            // A count of the type's unit.
            (Self::Timestamp { .. }, Value::Number(_))
                if !spelling.is_inferred && style.date_format.is_none() =>
            {
                i64::try_from(number?.integer()?).ok()?.into()
            }
            _ => self.fit_temporal(value.temporal(style)?, spelling)?.into(),
        };
        Some(i256::from_i128(stored))
    }

    fn fit_temporal(self, value: Temporal, spelling: Spelling) -> Option<i64> {
        let Temporal { date, time, offset } = value;
        match self {
            Self::Date { per_day } => {
                let is_midnight = time == Some((0, 0)) && offset.is_none() && !spelling.is_inferred;
                let day = date
                    .filter(|_| time.is_none() || is_midnight)?
                    .day(spelling)?;
                Some(i64::from(day) * per_day)
            }
            Self::Time { per_second } => {
                let (second, nanos) = time.filter(|_| date.is_none())?;
                ticks(second.into(), nanos, per_second)
            }
            Self::Timestamp { per_second, zone } => {
                let (second, nanos) = time.unwrap_or_default();
                let local = i64::from(date?.day(spelling)?) * SECONDS_A_DAY + i64::from(second);
                let second = match (zone, offset) {
                    (None, None) => local,
                    (Some(zone), Some(offset)) if zone.offset == Some(offset) => {
                        local - i64::from(offset)
                    }
                    _ if spelling.is_inferred => return None,
                    (Some(_), Some(offset)) => local - i64::from(offset),
                    (None, Some(_)) => return None,
                    // A time that the zone's clocks skip or repeat is no instant.
                    (Some(zone), None) => {
                        let local = DateTime::from_timestamp(local, 0)?.naive_utc();
                        zone.rules?
                            .from_local_datetime(&local)
                            .single()?
                            .timestamp()
                    }
                };
                ticks(second, nanos, per_second)
            }
            _ => None,
        }
    }
}

#[inline(always)]
pub(super) fn ticks(second: i64, nanos: u32, per_second: i64) -> Option<i64> {
    let fraction = i64::from(nanos) * per_second;
    let ticks = i128::from(second) * i128::from(per_second) + i128::from(fraction / NANOS_A_SECOND);
    i64::try_from(ticks)
        .ok()
        .filter(|_| fraction % NANOS_A_SECOND == 0)
}
