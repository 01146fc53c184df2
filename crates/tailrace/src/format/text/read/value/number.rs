//! Numbers, and the types that hold them exactly.

use arrow_buffer::i256;

use super::double;
use super::{Style, small_number, take_any, take_digits};
use crate::schema::inference::{Seen, flag};

/// What may separate thousands.
const THOUSANDS: [&str; 6] = [",", ".", " ", "'", "\u{a0}", "\u{202f}"];

/// A number in any spelling.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number<'a> {
    pub(super) text: &'a [u8],
    is_negative: bool,
    /// With any thousands separators.
    whole: &'a [u8],
    /// The decimal point or comma.
    mark: Option<u8>,
    /// The first byte of its thousands separator.
    group: Option<u8>,
    fraction: &'a [u8],
    exponent: Option<i64>,
    /// Whether it has a leading zero or `+`, as postcodes and telephone numbers do.
    pub(crate) is_code: bool,
}

impl<'a> Number<'a> {
    pub(crate) fn parse(text: &'a [u8], style: &Style) -> Option<Self> {
        Self::parse_with(text, style, false).or_else(|| Self::parse_with(text, style, true))
    }

    fn parse_with(text: &'a [u8], style: &Style, is_grouped: bool) -> Option<Self> {
        let rest = &mut { text };
        let sign = take_any(rest, b"+-");
        let unsigned = *rest;
        let first = take_digits(rest);
        let mut group = None;
        if is_grouped {
            let mut separators = THOUSANDS.iter().map(|it| it.as_bytes());
            let separator =
                separators.find(|it| rest.starts_with(it) && matches!(first, [b'1'..=b'9', ..]))?;
            while let Some(after) = rest.strip_prefix(separator) {
                *rest = after;
                (take_digits(rest).len() == 3 && first.len() <= 3).then_some(())?;
            }
            group = Some(separator[0]).filter(|it| match it {
                b',' => !style.forbids_decimal_point,
                b'.' => style.allows_decimal_comma,
                _ => true,
            });
            group?;
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];
        let mark = take_any(rest, b".,");
        let fraction = take_digits(rest);
        let is_sound = match mark {
            None => !whole.is_empty(),
            Some(b'.') => !style.forbids_decimal_point && !fraction.is_empty(),
            _ => style.allows_decimal_comma && !fraction.is_empty() && !whole.is_empty(),
        };
        let exponent = match take_any(rest, b"eE") {
            Some(_) => {
                let is_negative = take_any(rest, b"+-") == Some(b'-');
                let digits = Some(take_digits(rest)).filter(|digits| !digits.is_empty())?;
                Some(i64::from(small_number(digits)) * if is_negative { -1 } else { 1 })
            }
            None => None,
        };
        (is_sound && rest.is_empty()).then_some(Self {
            text,
            is_negative: sign == Some(b'-'),
            whole,
            mark,
            group,
            fraction,
            exponent,
            is_code: sign == Some(b'+') || matches!(whole, [b'0', _, ..]),
        })
    }

    /// Whether it is written as an integer. `-0` is not, since only a double keeps its sign.
    pub(crate) fn is_integer(&self) -> bool {
        self.mark.is_none() && self.exponent.is_none() && self.text != b"-0"
    }

    /// Its digits without the zeros around them, and the power of ten of the last.
    fn significant(&self) -> (impl Iterator<Item = u8> + Clone + 'a, usize, i64) {
        let all = self.whole.iter().filter(|it| it.is_ascii_digit());
        let all = all.chain(self.fraction).copied();
        let trailing = all.clone().rev().take_while(|digit| *digit == b'0').count();
        let kept = all.clone().take(all.count() - trailing);
        let digits = kept.skip_while(|digit| *digit == b'0');
        let power = self.exponent.unwrap_or(0) + trailing as i64 - self.fraction.len() as i64;
        (digits.clone(), digits.count(), power)
    }

    /// The number times 10 to the `scale`, if that is an integer of at most `precision` digits.
    pub(crate) fn scaled(&self, precision: u8, scale: i8) -> Option<i256> {
        let (digits, count, power) = self.significant();
        let zeros = usize::try_from(power + i64::from(scale));
        let zeros = if count == 0 { 0 } else { zeros.ok()? };
        if count + zeros > usize::from(precision) {
            return None;
        }
        let digits = digits.map(|digit| digit - b'0');
        let digits = digits.chain(std::iter::repeat_n(0, zeros));
        let value = match count + zeros {
            ..=38 => i256::from_i128(digits.fold(0, |sum, digit| sum * 10 + i128::from(digit))),
            _ => digits.fold(i256::ZERO, |sum, digit| {
                sum * i256::from(10) + i256::from(i32::from(digit))
            }),
        };
        Some(if self.is_negative { -value } else { value })
    }

    pub(crate) fn integer(&self) -> Option<i128> {
        self.scaled(38, 0)?.to_i128()
    }

    /// The nearest double, if printing it gives these digits again.
    pub(crate) fn double(&self) -> Option<f64> {
        let (digits, count, power) = self.significant();
        let is_integer = self.is_integer();
        let quick = (count <= 19 && power <= 0).then(|| {
            let value = (digits.clone()).fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
            let scale = power.unsigned_abs();
            double::of_decimal(value, scale, double::power_of_five(scale))
        });
        let value = match quick {
            Some((value, true)) => value,
            _ => double::checked::<f64>(digits, power, is_integer)?,
        };
        Some(if self.is_negative { -value } else { value })
    }

    /// The same for a float of 32 bits.
    pub(crate) fn float(&self) -> Option<f32> {
        let (digits, _, power) = self.significant();
        let value = double::checked::<f32>(digits, power, self.is_integer())?;
        Some(if self.is_negative { -value } else { value })
    }

    /// The decimal mark that it has, or that its thousands separator implies.
    pub(crate) fn implied_mark(&self) -> Option<u8> {
        self.mark.or(match self.group {
            Some(b',') => Some(b'.'),
            Some(b'.') => Some(b','),
            _ => None,
        })
    }

    /// Whether it has separators that need not be those of thousands, as in the list `101,102`.
    pub(crate) fn is_in_doubt(&self, style: &Style) -> bool {
        let is_settled = style.is_mark_given && self.implied_mark().is_some();
        self.group.is_some() && self.mark.is_none() && !is_settled
    }

    /// Whether its mark could be a thousands separator, going by the digits around it.
    fn may_have_thousands(&self) -> bool {
        matches!(self.whole, [b'1'..=b'9', ..])
            && self.whole.len() <= 3
            && self.fraction.len() == 3
            && self.exponent.is_none()
    }

    /// Whether it may be a thousand times what it is read as.
    pub(crate) fn has_doubtful_mark(&self, style: &Style) -> bool {
        self.mark == style.doubtful_mark && self.may_have_thousands()
    }

    pub(super) fn seen(&self, style: &Style) -> Seen {
        if self.is_code {
            return Seen::with(flag::TEXT);
        }
        let integer = self.is_integer().then(|| self.integer());
        let outside = |low: i128, high: i128| {
            integer.is_some_and(|value| value.is_none_or(|value| value < low || value > high))
        };
        let flags = [
            (flag::NEGATIVE, self.is_negative),
            (flag::NOT_INTEGER, integer.is_none()),
            (flag::NOT_INT64, outside(i64::MIN.into(), i64::MAX.into())),
            (flag::NOT_UINT64, outside(i128::MIN, u64::MAX.into())),
            (flag::NOT_DOUBLE, self.double().is_none()),
            (flag::DECIMAL_POINT, self.implied_mark() == Some(b'.')),
            (flag::DECIMAL_COMMA, self.implied_mark() == Some(b',')),
            (flag::GROUPS_IN_DOUBT, self.is_in_doubt(style)),
            (
                flag::THOUSANDS,
                self.group.is_some() && !self.is_in_doubt(style),
            ),
            (
                flag::NOT_THOUSANDS,
                self.mark.is_some() && !self.may_have_thousands(),
            ),
            (flag::DOUBTFUL_MARK, self.has_doubtful_mark(style)),
        ];
        let set = flags.into_iter().filter(|(_, is_set)| *is_set);
        let exponent = self.exponent.unwrap_or(0);
        let count = |digits: i64| digits.clamp(0, u32::MAX.into()) as u32;
        Seen {
            flags: set.fold(flag::NUMBER, |all, (flag, _)| all | flag),
            whole_digits: count(
                self.whole.iter().filter(|it| it.is_ascii_digit()).count() as i64 + exponent,
            ),
            scale: count(self.fraction.len() as i64 - exponent),
            offset: None,
        }
    }
}
