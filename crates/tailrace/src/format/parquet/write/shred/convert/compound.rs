//! Decimals, intervals and INT96 timestamps, whose stored width or layout is not Arrow's.

use std::borrow::Cow;
use std::fmt::Display;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal256Type, DecimalType, IntervalDayTimeType, IntervalMonthDayNanoType,
};
use arrow_schema::{IntervalUnit, TimeUnit};
use bytemuck::Pod;

use super::{ValueSelection, value_error};
use crate::array::types::ticks_per_second;
use crate::error::Result;
use crate::format::parquet::encoding::convert::JULIAN_DAY_OF_1970;
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::metadata::types::PhysicalType;
use crate::kernel::cpu::vectorised;
use crate::kernel::extremes::integer_extremes;

const TOO_MANY_DIGITS: &str = "(unscaled) has more digits than its type allows";

/// Decimals that are as wide in Arrow as in Parquet, so need no copy.
pub(crate) fn verbatim_decimals<'a, T: Pod + Ord + Into<i64>, Bits: Pod>(
    array: &'a dyn Array,
    selection: &ValueSelection,
    precision: u8,
) -> Result<Cow<'a, [Bits]>> {
    let bits = selection.of::<Bits>(array);
    let extremes = integer_extremes::<T>(bytemuck::cast_slice(&bits));
    let mut extremes = extremes.into_iter().flat_map(<[T; 2]>::from).map(T::into);
    match extremes.find(|value: &i64| value.unsigned_abs() >= 10_u64.pow(precision.into())) {
        Some(value) => Err(value_error(value, array, TOO_MANY_DIGITS)),
        None => Ok(bits),
    }
}

/// Checks the digits of decimals of up to 128 bits, and stores them as `physical`.
pub(crate) fn decimals<T: Pod + Display + Into<i128>>(
    array: &dyn Array,
    selection: &ValueSelection,
    physical: PhysicalType,
    precision: u8,
) -> Result<Values<'static>> {
    let max = 10_u128.pow(precision.into()) - 1;
    Ok(match physical {
        PhysicalType::Int32 => {
            Values::Bits32(words::<T, _>(array, selection, max as i64, |low| low as u32)?.into())
        }
        PhysicalType::Int64 => {
            Values::Bits64(words::<T, _>(array, selection, max as i64, |low| low as u64)?.into())
        }
        _ => {
            let values = selection.of::<T>(array);
            let width = physical.width();
            let unused = 128 - 8 * width;
            let mut data = vec![0; values.len() * width + 16];
            for (index, value) in values.iter().enumerate() {
                let number: i128 = (*value).into();
                if (number as u128).wrapping_add(max) > 2 * max {
                    return Err(value_error(value, array, TOO_MANY_DIGITS));
                }
                data[index * width..][..16].copy_from_slice(&(number << unused).to_be_bytes());
            }
            data.truncate(values.len() * width);
            Values::Fixed {
                width,
                data: data.into(),
            }
        }
    })
}

/// Narrows decimals whose magnitude must be at most `max`.
fn words<T: Pod + Display + Into<i128>, Word>(
    array: &dyn Array,
    selection: &ValueSelection,
    max: i64,
    narrow: impl Fn(i64) -> Word,
) -> Result<Vec<Word>> {
    // Zero if the value fits. Halves and masks suit vector units better than comparisons do.
    let excess = move |value: i128| {
        let high = (value >> 64) as i64;
        let low = value as i64;
        (high ^ (low >> 63)) | ((max.wrapping_add(low) | max.wrapping_sub(low)) >> 63)
    };
    let values = selection.of::<T>(array);
    let (words, any_excess) = vectorised(
        #[inline(always)]
        || {
            let mut any_excess = 0;
            let words = values.iter().map(|value| {
                let value: i128 = (*value).into();
                any_excess |= excess(value);
                narrow(value as i64)
            });
            (words.collect(), any_excess)
        },
    );
    let suspects = if any_excess == 0 { &[] } else { &values[..] };
    match suspects.iter().find(|value| excess((**value).into()) != 0) {
        Some(value) => Err(value_error(value, array, TOO_MANY_DIGITS)),
        None => Ok(words),
    }
}

/// The same as [`decimals`], for 256-bit ones.
pub(crate) fn decimals_256(
    array: &dyn Array,
    selection: &ValueSelection,
    physical: PhysicalType,
    precision: u8,
) -> Result<Values<'static>> {
    let numbers = array.as_primitive::<Decimal256Type>().values();
    let width = physical.width();
    let mut values = Values::empty(physical);
    for number in selection.indexes().map(|index| numbers[index]) {
        if !Decimal256Type::is_valid_decimal_precision(number, precision) {
            return Err(value_error(number, array, TOO_MANY_DIGITS));
        }
        match physical {
            PhysicalType::FixedLenByteArray(_) => values.push(&number.to_be_bytes()[32 - width..]),
            _ => values.push(&number.to_le_bytes()[..width]),
        }
    }
    Ok(values)
}

/// Stores months, days and milliseconds, each unsigned (LogicalTypes.md, "INTERVAL").
pub(crate) fn intervals(
    array: &dyn Array,
    selection: &ValueSelection,
    unit: IntervalUnit,
) -> Result<Values<'static>> {
    let parts: Vec<(i32, i32, i64)> = match unit {
        IntervalUnit::YearMonth => selection.map(array, |months| (months, 0, 0)),
        IntervalUnit::DayTime => {
            let values = array.as_primitive::<IntervalDayTimeType>().values();
            let values = selection.indexes().map(|index| values[index]);
            values
                .map(|value| (0, value.days, i64::from(value.milliseconds) * 1_000_000))
                .collect()
        }
        IntervalUnit::MonthDayNano => {
            let values = array.as_primitive::<IntervalMonthDayNanoType>().values();
            let values = selection.indexes().map(|index| values[index]);
            values
                .map(|value| (value.months, value.days, value.nanoseconds))
                .collect()
        }
    };
    let mut data = Vec::with_capacity(12 * parts.len());
    for (months, days, nanoseconds) in parts {
        let whole = u32::try_from(nanoseconds / 1_000_000)
            .ok()
            .filter(|_| nanoseconds % 1_000_000 == 0);
        let (Ok(months), Ok(days), Some(milliseconds)) =
            (u32::try_from(months), u32::try_from(days), whole)
        else {
            let value = format_args!("of {months} months, {days} days and {nanoseconds} ns");
            let why = "does not fit a Parquet interval: months, days and whole milliseconds, each from 0 to 2^32 - 1";
            return Err(value_error(value, array, why));
        };
        data.extend_from_slice(
            [months, days, milliseconds]
                .map(u32::to_le_bytes)
                .as_flattened(),
        );
    }
    Ok(Values::Fixed {
        width: 12,
        data: data.into(),
    })
}

/// Stores the nanoseconds of the day, and then the Julian day number.
pub(crate) fn int96(
    array: &dyn Array,
    selection: &ValueSelection,
    unit: TimeUnit,
) -> Result<Values<'static>> {
    let nanos_per_tick = 1_000_000_000 / ticks_per_second(unit);
    let per_day = 86_400_000_000_000 / nanos_per_tick;
    let values = selection.try_map(array, "is outside the range of INT96", |ticks: i64| {
        let day = ticks.div_euclid(per_day) + JULIAN_DAY_OF_1970 as i64;
        let nanos = ticks.rem_euclid(per_day) * nanos_per_tick;
        (
            [nanos as u32, (nanos >> 32) as u32, day as u32],
            i32::try_from(day).is_ok(),
        )
    })?;
    Ok(Values::Fixed {
        width: 12,
        data: bytemuck::cast_slice(&values).to_vec().into(),
    })
}
