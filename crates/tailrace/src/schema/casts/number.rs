//! Casts to booleans, integers, decimals and floats, from each other and from text.
//!
//! A float with a fraction stands for the shortest decimal that reads back as it, so `0.1` passes
//! between text, decimals and floats. A whole number must be held to its last digit.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, Decimal256Array, Float64Array, PrimitiveArray, StringViewArray,
};
use arrow_buffer::i256;
use arrow_schema::DataType::{self, *};
use half::f16;

use super::digits::Digits;
use super::leaf::each;
use crate::error::{Result, error};
use crate::schema::convert::cast;
use crate::schema::widen::digits;

/// `None` as soon as `change` gives that for a value that is not null.
pub(super) fn map<A: ArrowPrimitiveType, B: ArrowPrimitiveType>(
    array: &PrimitiveArray<A>,
    change: impl Fn(A::Native) -> Option<B::Native>,
) -> Option<PrimitiveArray<B>> {
    array.try_unary(|value| change(value).ok_or(())).ok()
}

/// Integers that stand for decimals, as those.
pub(super) fn with_scale(integers: &ArrayRef, scale: i32) -> Result<ArrayRef> {
    let scale =
        i8::try_from(scale).map_err(|_| error!(Value, "{scale} is not a decimal's scale"))?;
    let unscaled = cast(integers, &Decimal128(38, 0))?;
    let unscaled = unscaled.as_primitive::<Decimal128Type>().clone();
    Ok(Arc::new(unscaled.with_data_type(Decimal128(38, scale))))
}

pub(super) fn convert(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    match array.data_type() {
        Boolean => convert(&cast(array, &UInt8).ok()?, to),
        _ if *to == Boolean => {
            let bits = convert(array, &UInt8)?;
            map::<UInt8Type, UInt8Type>(bits.as_primitive(), |bit| (bit <= 1).then_some(bit))?;
            cast(&bits, to).ok()
        }
        found if found.is_integer() && to.is_integer() => cast(array, to).ok(),
        found if found.is_floating() => from_floats(array, to),
        found if found.is_integer() && to.is_floating() => {
            let exactly = |integer: i128| Some(integer as f64).filter(|it| *it as i128 == integer);
            let doubles = match found {
                UInt64 => map(array.as_primitive::<UInt64Type>(), |it| exactly(it.into())),
                _ => map(
                    cast(array, &Int64).ok()?.as_primitive::<Int64Type>(),
                    |it| exactly(it.into()),
                ),
            };
            narrow_floats(&doubles?, to)
        }
        found if to.is_floating() => decimals_to_floats(&unscaled(array)?, scale(found), to),
        found => {
            let shift = i32::from(scale(to)) - i32::from(scale(found));
            from_unscaled(&rescale(unscaled(array)?, shift)?, to)
        }
    }
}

pub(super) fn parse(texts: &StringViewArray, to: &DataType) -> Option<ArrayRef> {
    if to.is_floating() {
        return narrow_floats(&each(texts, |text| parse_float(text, to))?, to);
    }
    let scale = scale(to);
    let unscaled = each(texts, |text| match text.parse::<i64>() {
        Ok(integer) if scale == 0 => Some(i256::from_i128(integer.into())),
        _ => Digits::parse(text)?.scaled(scale),
    });
    from_unscaled(&unscaled?, to)
}

fn scale(number: &DataType) -> i8 {
    digits(number).map_or(0, |(_, scale)| scale as i8)
}

fn power_of_ten(exponent: u32) -> Option<i256> {
    i256::from_i128(10).checked_pow(exponent)
}

/// The integers that an array of integers or decimals stores.
fn unscaled(array: &ArrayRef) -> Option<Decimal256Array> {
    fn widen<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array) -> Decimal256Array {
        array
            .as_primitive::<T>()
            .unary(|it| i256::from_i128(it.into()))
    }
    Some(match array.data_type() {
        Decimal32(..) => widen::<Decimal32Type>(array),
        Decimal64(..) => widen::<Decimal64Type>(array),
        Decimal128(..) => widen::<Decimal128Type>(array),
        Decimal256(..) => array.as_primitive().clone(),
        UInt64 => widen::<UInt64Type>(array),
        _ => widen::<Int64Type>(&cast(array, &Int64).ok()?),
    })
}

/// Multiplies by ten to the power of `shift`.
fn rescale(values: Decimal256Array, shift: i32) -> Option<Decimal256Array> {
    match power_of_ten(shift.unsigned_abs()) {
        _ if shift == 0 => Some(values),
        None => map(&values, |value| (value == i256::ZERO).then_some(value)),
        Some(factor) if shift > 0 => map(&values, |value| value.checked_mul(factor)),
        Some(divisor) => map(&values, |value| {
            let quotient = match value.to_i128().zip(divisor.to_i128()) {
                Some((value, divisor)) => i256::from_i128(value / divisor),
                None => value / divisor,
            };
            (quotient.wrapping_mul(divisor) == value).then_some(quotient)
        }),
    }
}

/// The array of integers or decimals that stores `values`.
fn from_unscaled(values: &Decimal256Array, to: &DataType) -> Option<ArrayRef> {
    fn narrow<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        values: &Decimal256Array,
        to: &DataType,
    ) -> Option<ArrayRef> {
        let narrowed = map::<_, T>(values, |value| value.to_i128()?.try_into().ok())?;
        Some(Arc::new(narrowed.with_data_type(to.clone())))
    }
    if to.is_decimal() {
        let (whole, scale) = digits(to)?;
        let bound = power_of_ten((whole + scale).unsigned_abs())?;
        let least = -bound;
        if values.iter().flatten().any(|it| it <= least || it >= bound) {
            return None;
        }
    }
    match to {
        Decimal32(..) => narrow::<Decimal32Type>(values, to),
        Decimal64(..) => narrow::<Decimal64Type>(values, to),
        Decimal128(..) => narrow::<Decimal128Type>(values, to),
        Decimal256(..) => Some(Arc::new(values.clone().with_data_type(to.clone()))),
        UInt64 => narrow::<UInt64Type>(values, to),
        _ => cast(&narrow::<Int64Type>(values, &Int64)?, to).ok(),
    }
}

fn from_floats(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let doubles = cast(array, &Float64).ok()?;
    let doubles = doubles.as_primitive::<Float64Type>();
    if to.is_floating() {
        return narrow_floats(doubles, to);
    }
    if to.is_integer() {
        map::<_, Float64Type>(doubles, |float| (float.fract() == 0.0).then_some(float))?;
        return cast(doubles, to).ok();
    }
    let scale = scale(to);
    let unscaled = map(doubles, |float| {
        let mut buffer = zmij::Buffer::new();
        Digits::parse(&as_decimal(float, array.data_type(), &mut buffer)?)?.scaled(scale)
    });
    from_unscaled(&unscaled?, to)
}

/// The decimal that a float of type `kind` stands for.
fn as_decimal<'a>(
    float: f64,
    kind: &DataType,
    buffer: &'a mut zmij::Buffer,
) -> Option<Cow<'a, str>> {
    Some(match kind {
        // Below this, even a half float's shortest digits are those of the whole number.
        _ if float.abs() > 2048.0 && float.fract() == 0.0 => format!("{float:.0}").into(),
        Float64 => buffer.format(float).into(),
        Float32 => buffer.format(float as f32).into(),
        _ => (0..5)
            .map(|digits| format!("{float:.digits$e}"))
            .find(|text| nearest(text, kind) == Some(float))?
            .into(),
    })
}

fn nearest(text: &str, kind: &DataType) -> Option<f64> {
    Some(match kind {
        Float16 => f16::from_f64_const(text.parse().ok()?).to_f64(),
        Float32 => text.parse::<f32>().ok()?.into(),
        _ => text.parse().ok()?,
    })
}

fn narrow_floats(doubles: &Float64Array, to: &DataType) -> Option<ArrayRef> {
    let is_same = |narrow: f64, double: f64| narrow == double || double.is_nan();
    Some(match to {
        Float16 => Arc::new(map::<_, Float16Type>(doubles, |double| {
            Some(f16::from_f64_const(double)).filter(|half| is_same(half.to_f64(), double))
        })?),
        Float32 => Arc::new(map::<_, Float32Type>(doubles, |double| {
            Some(double as f32).filter(|single| is_same((*single).into(), double))
        })?),
        _ => Arc::new(doubles.clone()),
    })
}

fn decimals_to_floats(values: &Decimal256Array, scale: i8, to: &DataType) -> Option<ArrayRef> {
    // A double holds 15 digits and the powers of ten up to 22, so this division rounds correctly.
    let divisor = (*to == Float64 && (0..=22).contains(&scale))
        .then(|| 10_i128.pow(scale.unsigned_abs().into()) as f64);
    let doubles = map(values, |value| match value.to_i128().zip(divisor) {
        Some((short, divisor)) if short.unsigned_abs() < 10_u128.pow(15) => {
            Some(short as f64 / divisor)
        }
        _ => {
            let text = format!("{value}e{}", -i32::from(scale));
            let (float, mut buffer) = (nearest(&text, to)?, zmij::Buffer::new());
            let back = as_decimal(float, to, &mut buffer)?;
            Digits::parse(&text)?
                .has_magnitude_of(&back)
                .then_some(float)
        }
    });
    narrow_floats(&doubles?, to)
}

/// The float of type `to` that gives back every digit of `text`.
fn parse_float(text: &str, to: &DataType) -> Option<f64> {
    // So many digits always come back, from a float that is not subnormal.
    let (safe_digits, least) = match to {
        Float16 => (3, 6.2e-5),
        Float32 => (6, 1.2e-38),
        _ => (15, f64::MIN_POSITIVE),
    };
    let float = nearest(text, to)?;
    let Some(digits) = Digits::parse(text) else {
        // NaN and the infinities are words.
        return (!text.contains(|letter: char| letter.is_ascii_digit())).then_some(float);
    };
    let mut shortest = zmij::Buffer::new();
    let is_exact = match digits.count() {
        0 => true,
        _ if !float.is_finite() => false,
        _ if text.len() > safe_digits && !text.contains(['.', 'e', 'E']) => {
            digits.has_magnitude_of(&format!("{float:.0}"))
        }
        count if count <= safe_digits && float.abs() >= least => true,
        // No float has more digits than this.
        768.. => false,
        count => {
            let is = |printed: &str| digits.has_magnitude_of(printed);
            // Printers differ in how they round a last digit that is followed by exactly 5.
            let is_shortest = match to {
                Float64 => is(shortest.format(float)) || is(&format!("{float:e}")),
                _ => is(shortest.format(float as f32)) || is(&format!("{:e}", float as f32)),
            };
            is_shortest || is(&format!("{float:.*e}", count - 1))
        }
    };
    is_exact.then_some(float)
}
