//! What the values of one column were, and the narrowest flat type that holds them all.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, TimeUnit};

use super::Spelling;
use flag::*;

/// Each says that at least one value was so.
pub(crate) mod flag {
    /// Nothing but text.
    pub(crate) const TEXT: u64 = 1;
    /// `NA` or the like, which is null unless the column is text.
    pub(crate) const NULL_WORD: u64 = 1 << 1;
    pub(crate) const BOOLEAN: u64 = 1 << 2;

    pub(crate) const NUMBER: u64 = 1 << 3;
    pub(crate) const NEGATIVE: u64 = 1 << 4;
    pub(crate) const NOT_INTEGER: u64 = 1 << 5;
    pub(crate) const NOT_INT64: u64 = 1 << 6;
    pub(crate) const NOT_UINT64: u64 = 1 << 7;
    pub(crate) const NOT_DOUBLE: u64 = 1 << 8;
    pub(crate) const NOT_FINITE: u64 = 1 << 9;
    /// `"NaN"` or `"Infinity"` in JSON, which is a double only beside numbers.
    pub(crate) const NOT_FINITE_STRING: u64 = 1 << 10;
    pub(crate) const DECIMAL_POINT: u64 = 1 << 11;
    pub(crate) const DECIMAL_COMMA: u64 = 1 << 12;
    /// Its point or comma cannot be a thousands separator, as it can in `1.234`.
    pub(crate) const NOT_THOUSANDS: u64 = 1 << 13;

    pub(crate) const DATE: u64 = 1 << 14;
    pub(crate) const TIME: u64 = 1 << 15;
    pub(crate) const LOCAL_TIMESTAMP: u64 = 1 << 16;
    pub(crate) const ZONED_TIMESTAMP: u64 = 1 << 17;
    pub(crate) const NOT_MICROSECONDS: u64 = 1 << 18;
    /// Outside the years that 64 bits of nanoseconds span.
    pub(crate) const NOT_NANOSECONDS: u64 = 1 << 19;
    pub(crate) const NOT_DAY_FIRST: u64 = 1 << 20;
    pub(crate) const NOT_MONTH_FIRST: u64 = 1 << 21;
    /// A date with its year last and its month in digits, by what separates them.
    pub(crate) const SLASHED_DATE: u64 = 1 << 22;
    pub(crate) const DOTTED_DATE: u64 = 1 << 23;
    pub(crate) const DASHED_DATE: u64 = 1 << 24;

    /// A number that is a date, or a timestamp, in the caller's format, and one that is neither.
    pub(crate) const NUMERIC_DATE: u64 = 1 << 25;
    pub(crate) const NUMERIC_TIMESTAMP: u64 = 1 << 26;
    pub(crate) const NOT_NUMERIC_DATE: u64 = 1 << 27;

    /// It came from JSON, where a number is no kind of string.
    pub(crate) const FROM_JSON: u64 = 1 << 28;
    /// No type but JSON text holds it.
    pub(crate) const ONLY_JSON: u64 = 1 << 29;

    /// A number whose digits are in groups that are surely thousands, and one whose groups may not be.
    pub(crate) const THOUSANDS: u64 = 1 << 30;
    pub(crate) const GROUPS_IN_DOUBT: u64 = 1 << 31;
    /// Its mark could be a thousands separator, and its file suggests that it is one.
    pub(crate) const DOUBTFUL_MARK: u64 = 1 << 32;
}

const NUMBERS: u64 = NUMBER | NOT_FINITE;
const TEMPORAL: u64 = DATE | TIME | LOCAL_TIMESTAMP | ZONED_TIMESTAMP;
const YEAR_LAST: u64 = SLASHED_DATE | DOTTED_DATE | DASHED_DATE;
const MARKS: u64 = DECIMAL_POINT | DECIMAL_COMMA;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen {
    pub(crate) flags: u64,
    /// The most digits before a number's point, and after it.
    pub(crate) whole_digits: u32,
    pub(crate) scale: u32,
    /// The timestamps' offset from UTC in seconds.
    pub(crate) offset: Option<i32>,
}

impl Seen {
    pub(crate) fn with(flags: u64) -> Self {
        Self {
            flags,
            ..Self::default()
        }
    }

    pub(crate) fn has(&self, flags: u64) -> bool {
        self.flags & flags != 0
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.flags |= other.flags;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        // A timestamp column has one zone, so it would lose the other offset.
        if self.offset.zip(other.offset).is_some_and(|(a, b)| a != b) {
            self.flags |= TEXT;
        }
        self.offset = self.offset.or(other.offset);
    }

    pub(crate) fn has_values(&self) -> bool {
        self.has(!FROM_JSON)
    }

    /// Whether values that no flat type holds are JSON text, and not strings.
    pub(super) fn needs_json(&self) -> bool {
        self.has(ONLY_JSON) || (self.has(FROM_JSON) && self.has(BOOLEAN | NUMBERS))
    }

    /// Whether no value shows that a doubtful mark is a decimal one.
    fn is_mark_in_doubt(&self) -> bool {
        self.has(DOUBTFUL_MARK) && !self.has(NOT_THOUSANDS | THOUSANDS)
    }

    pub(crate) fn spelling(&self) -> Spelling {
        let only = |flag: u64, other: u64| self.has(flag) && !self.has(other);
        Spelling {
            is_inferred: true,
            is_day_first: only(NOT_MONTH_FIRST, NOT_DAY_FIRST),
            is_month_first: only(NOT_DAY_FIRST, NOT_MONTH_FIRST),
            has_decimal_comma: only(DECIMAL_COMMA, DECIMAL_POINT) && !self.is_mark_in_doubt(),
            has_decimal_point: only(DECIMAL_POINT, DECIMAL_COMMA) && !self.is_mark_in_doubt(),
            has_thousands: self.has(THOUSANDS),
            ..Spelling::default()
        }
    }

    /// `None` if only text holds the values, or if there is none.
    pub(crate) fn flat_type(&self) -> Option<DataType> {
        let kinds = [
            self.has(BOOLEAN),
            self.has(NUMBERS),
            self.has(TEMPORAL) || (self.has(NOT_FINITE_STRING) && !self.has(NUMBERS)),
        ];
        match kinds {
            _ if self.has(TEXT | ONLY_JSON) => None,
            [true, false, false] => Some(DataType::Boolean),
            [false, true, false] => self.number_type(),
            [false, false, true] if !self.has(NOT_FINITE_STRING) => self.temporal_type(),
            _ => None,
        }
    }

    fn number_type(&self) -> Option<DataType> {
        let is_finite = !self.has(NOT_FINITE | NOT_FINITE_STRING);
        let is_integer = is_finite && !self.has(NOT_INTEGER);
        let precision = self.whole_digits.saturating_add(self.scale);
        let (precision, scale) = (u8::try_from(precision).unwrap_or(u8::MAX), self.scale as i8);
        Some(match precision {
            _ if self.flags & MARKS == MARKS || self.is_mark_in_doubt() => return None,
            _ if self.has(GROUPS_IN_DOUBT) && !self.has(THOUSANDS) => return None,
            _ if is_finite && !self.has(NOT_NUMERIC_DATE) && self.has(NUMERIC_TIMESTAMP) => {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            _ if is_finite && !self.has(NOT_NUMERIC_DATE) && self.has(NUMERIC_DATE) => {
                DataType::Date32
            }
            _ if is_integer && !self.has(NOT_INT64) => DataType::Int64,
            _ if is_integer && !self.has(NOT_UINT64 | NEGATIVE) => DataType::UInt64,
            _ if !is_integer && !self.has(NOT_DOUBLE) => DataType::Float64,
            ..=DECIMAL128_MAX_PRECISION if is_finite => DataType::Decimal128(precision, scale),
            ..=DECIMAL256_MAX_PRECISION if is_finite => DataType::Decimal256(precision, scale),
            _ => return None,
        })
    }

    fn temporal_type(&self) -> Option<DataType> {
        let spelling = self.spelling();
        let is_settled = (spelling.is_day_first || spelling.is_month_first)
            && (self.flags & YEAR_LAST).is_power_of_two();
        if self.has(YEAR_LAST) && !is_settled {
            return None;
        }
        let unit = match (self.has(NOT_MICROSECONDS), self.has(NOT_NANOSECONDS)) {
            (false, _) => TimeUnit::Microsecond,
            (true, false) => TimeUnit::Nanosecond,
            (true, true) => return None,
        };
        Some(match self.flags & TEMPORAL {
            DATE => DataType::Date32,
            TIME => DataType::Time64(unit),
            ZONED_TIMESTAMP => DataType::Timestamp(unit, Some(zone_name(self.offset?)?.into())),
            kinds if kinds & !DATE == LOCAL_TIMESTAMP => DataType::Timestamp(unit, None),
            _ => return None,
        })
    }
}

/// Arrow has no name for an offset with seconds.
fn zone_name(offset: i32) -> Option<String> {
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    match offset {
        0 => Some("UTC".to_owned()),
        _ if offset % 60 == 0 => Some(format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)),
        _ => None,
    }
}
