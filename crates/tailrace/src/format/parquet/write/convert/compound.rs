//! Decimals and intervals, whose stored width or layout is not Arrow's.

use std::borrow::Cow;
use std::fmt::Display;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal256Type, DecimalType, IntervalDayTimeType, IntervalMonthDayNanoType,
};
use arrow_schema::IntervalUnit;
use bytemuck::Pod;

use super::{Physical, Selection, Values, misfit};
use crate::error::Result;
use crate::kernel::cpu::vectorised;
use crate::kernel::extremes::integer_extremes;

const TOO_MANY_DIGITS: &str = "(unscaled) has more digits than its type allows";

/// Decimals that are as wide in Arrow as in Parquet, so need no copy.
pub(super) fn verbatim_decimals<'a, T: Pod + Ord + Into<i64>, Bits: Pod>(
    array: &'a dyn Array,
    selection: &Selection,
    precision: u8,
) -> Result<Cow<'a, [Bits]>> {
    let bits = selection.of::<Bits>(array);
    let extremes = integer_extremes::<T>(bytemuck::cast_slice(&bits));
    let mut extremes = extremes.into_iter().flat_map(<[T; 2]>::from).map(T::into);
    match extremes.find(|value: &i64| value.unsigned_abs() >= 10_u64.pow(precision.into())) {
        Some(value) => Err(misfit(value, array, TOO_MANY_DIGITS)),
        None => Ok(bits),
    }
}

pub(super) fn decimals<T: Pod + Display + Into<i128>>(
    array: &dyn Array,
    selection: &Selection,
    physical: Physical,
    precision: u8,
) -> Result<Values<'static>> {
    let most = 10_u128.pow(precision.into()) - 1;
    Ok(match physical {
        Physical::Int32 => {
            Values::Narrow(words::<T, _>(array, selection, most as i64, |low| low as u32)?.into())
        }
        Physical::Int64 => {
            Values::Wide(words::<T, _>(array, selection, most as i64, |low| low as u64)?.into())
        }
        _ => {
            let (values, width) = (selection.of::<T>(array), physical.width());
            let unused = 128 - 8 * width;
            let mut data = vec![0; values.len() * width + 16];
            for (index, value) in values.iter().enumerate() {
                let number: i128 = (*value).into();
                if (number as u128).wrapping_add(most) > 2 * most {
                    return Err(misfit(value, array, TOO_MANY_DIGITS));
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

/// Narrows decimals whose magnitude may be up to `most`.
fn words<T: Pod + Display + Into<i128>, Word>(
    array: &dyn Array,
    selection: &Selection,
    most: i64,
    narrow: impl Fn(i64) -> Word,
) -> Result<Vec<Word>> {
    // Zero if the value fits. Halves and masks suit vector units better than comparisons do.
    let excess = move |value: i128| {
        let (high, low) = ((value >> 64) as i64, value as i64);
        (high ^ (low >> 63)) | ((most.wrapping_add(low) | most.wrapping_sub(low)) >> 63)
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
        Some(value) => Err(misfit(value, array, TOO_MANY_DIGITS)),
        None => Ok(words),
    }
}

pub(super) fn long_decimals(
    array: &dyn Array,
    selection: &Selection,
    physical: Physical,
    precision: u8,
) -> Result<Values<'static>> {
    let (numbers, width) = (
        array.as_primitive::<Decimal256Type>().values(),
        physical.width(),
    );
    let mut values = Values::empty(physical);
    for number in selection.indexes().map(|index| numbers[index]) {
        if !Decimal256Type::is_valid_decimal_precision(number, precision) {
            return Err(misfit(number, array, TOO_MANY_DIGITS));
        }
        match physical {
            Physical::Fixed(_) => values.push(&number.to_be_bytes()[32 - width..]),
            _ => values.push(&number.to_le_bytes()[..width]),
        }
    }
    Ok(values)
}

pub(super) fn intervals(
    array: &dyn Array,
    selection: &Selection,
    unit: IntervalUnit,
) -> Result<Values<'static>> {
    let parts: Vec<(i32, i32, i64)> = match unit {
        IntervalUnit::YearMonth => selection.map(array, |months| (months, 0, 0)),
        IntervalUnit::DayTime => {
            let values = array.as_primitive::<IntervalDayTimeType>().values();
            let values = selection.indexes().map(|index| values[index]);
            values
                .map(|it| (0, it.days, i64::from(it.milliseconds) * 1_000_000))
                .collect()
        }
        IntervalUnit::MonthDayNano => {
            let values = array.as_primitive::<IntervalMonthDayNanoType>().values();
            let values = selection.indexes().map(|index| values[index]);
            values
                .map(|it| (it.months, it.days, it.nanoseconds))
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
            return Err(misfit(value, array, why));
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
