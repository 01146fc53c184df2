//! Decimal numbers as floats, unless that loses a digit.
//!
//! A float *holds* a number if printing it, at its shortest or to as many digits, gives the number
//! again. So a double holds `0.1` and `0.10000000000000001`, and not `0.100000000000000001`.

use std::fmt::LowerExp;
use std::str::FromStr;

pub(crate) const POWERS_OF_TEN: [u64; 20] = powers(10);
const POWERS_OF_FIVE: [u64; 23] = powers(5);
/// No double has more significant digits.
const MAX_DIGITS: usize = 767;

const fn powers<const N: usize>(base: u64) -> [u64; N] {
    let (mut powers, mut power) = ([1; N], 1);
    while power < N {
        powers[power] = powers[power - 1] * base;
        power += 1;
    }
    powers
}

/// 5 to the `scale`, or 0 if 10 to the `scale` is no double.
#[inline(always)]
pub(crate) fn power_of_five(scale: u64) -> u64 {
    POWERS_OF_FIVE.get(scale as usize).copied().unwrap_or(0)
}

/// `digits` over 10 to the `scale`, given that [power](power_of_five). It holds up to 15 digits.
#[inline(always)]
pub(crate) fn of_short(digits: u64, scale: u64, fives: u64) -> f64 {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let fives = f64::from_bits(fives | TWO_TO_52.to_bits()) - TWO_TO_52;
    digits as f64 / (fives * f64::from_bits(scale.wrapping_add(1023) << 52))
}

/// The same for any `digits` below 2⁶³, and whether it is sure to hold them. If not, [`checked`] has to
/// decide. It has no branches or look-ups, so that it is vectorised.
#[inline(always)]
pub(crate) fn of_decimal(digits: u64, scale: u64, fives: u64) -> (f64, bool) {
    let bits = of_short(digits, scale, fives).to_bits();
    // That double is mantissa × 2^(-shift - scale), so digits × 2^shift - mantissa × 5^scale is its error,
    // counted so that a step to the next double is 5^scale and the last digit is 2^shift.
    let mantissa = (bits & ((1 << 52) - 1) | 1 << 52) as i64;
    let shift = 1075u64.wrapping_sub(bits >> 52).wrapping_sub(scale);
    let (digits, step) = (digits as i64, fives as i64);
    let error = (digits << (shift % 64)).wrapping_sub(mantissa.wrapping_mul(step));
    let is_long = digits >= POWERS_OF_TEN[15] as i64;
    let is_above = is_long & (error > step >> 1);
    let is_below = is_long & (error < -(step >> 1));
    let error = error.wrapping_sub(if is_above { step } else { 0 });
    let twice_error = error
        .wrapping_add(if is_below { step } else { 0 })
        .wrapping_abs()
        << 1;
    // Steps differ on the two sides of a power of two.
    let is_inside = (mantissa > (1 << 52) + 1) & (mantissa < (1 << 53) - 2);
    let is_held =
        (shift >> 6 == 0) & (twice_error < step) & (twice_error < 1 << (shift % 64)) & is_inside;
    let double =
        f64::from_bits(bits.wrapping_add_signed(i64::from(is_above) - i64::from(is_below)));
    (double, (!is_long | is_held) & (step != 0) & (digits >= 0))
}

/// The float that holds `digits`, without zeros around them, times 10 to the `power`. An integer must
/// be the float's very value.
pub(super) fn checked<F: FromStr + LowerExp>(
    digits: impl Iterator<Item = u8>,
    power: i64,
    is_integer: bool,
) -> Option<F> {
    let digits: String = digits.take(MAX_DIGITS + 1).map(char::from).collect();
    let value: F = format!("0{digits}e{power}").parse().ok()?;
    let Some(after_first) = digits.len().checked_sub(1) else {
        return Some(value);
    };
    let is_same = |printed: String| {
        printed.split_once('e').is_some_and(|(mantissa, exponent)| {
            exponent.parse() == Ok(power + after_first as i64)
                && mantissa.replace('.', "").trim_end_matches('0') == digits
        })
    };
    let holds = match is_integer {
        _ if digits.len() > MAX_DIGITS => false,
        true => is_same(format!("{value:.309e}")),
        false => is_same(format!("{value:e}")) || is_same(format!("{value:.after_first$e}")),
    };
    holds.then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slowly(digits: u64, scale: usize) -> Option<f64> {
        let text = digits.to_string();
        let kept = text.trim_end_matches('0');
        let power = (text.len() - kept.len()) as i64 - scale as i64;
        checked(kept.bytes(), power, scale == 0)
    }

    #[test]
    fn the_quick_way_agrees_with_parsing_and_printing() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut decided = 0;
        for _ in 0..60_000 {
            let digits = match random.bool() {
                true => random.u64(..POWERS_OF_TEN[random.clone().usize(13..20)]),
                false => (1u64 << random.u32(50..63)) - 40 + random.u64(..80),
            };
            let scale = random.usize(..24);
            if let (quick, true) = of_decimal(digits, scale as u64, power_of_five(scale as u64)) {
                assert_eq!(Some(quick), slowly(digits, scale), "{digits} {scale}");
                decided += 1;
            }
        }
        assert!(decided > 20_000, "{decided}");
    }

    #[test]
    fn a_double_holds_what_it_prints_as() {
        assert_eq!(slowly(10_000_000_000_000_001, 17), Some(0.1));
        assert_eq!(
            slowly(10_000_000_000_000_002, 17),
            Some(0.10000000000000002)
        );
        assert_eq!(slowly(10_000_000_000_000_000_001, 20), None);
        assert_eq!(slowly((1 << 53) + 1, 0), None);
        assert_eq!(checked::<f64>("1".bytes(), 23, true), None);
        assert_eq!(checked::<f64>("1".bytes(), 23, false), Some(1e23));
        assert_eq!(checked::<f64>("1".bytes(), 400, false), None);
        assert_eq!(checked::<f64>("1".bytes(), -400, false), None);
    }
}
