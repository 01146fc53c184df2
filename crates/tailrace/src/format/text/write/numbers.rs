//! Booleans, integers, floats and decimals.

use arrow_buffer::{ArrowNativeType, BooleanBuffer, ScalarBuffer, i256};

use super::buffer::Text;
use super::column::Scalars;
use crate::error::Result;
use crate::kernel::digits::{self, Room, put};
use crate::kernel::floats;
use crate::kernel::prefetch::prefetch_after;

/// Whether values that are not JSON numbers go between double quotes.
#[derive(Clone, Copy)]
pub(super) struct Quotes(pub(super) bool);

impl Quotes {
    /// Gives the position at which the value starts.
    #[inline(always)]
    pub(super) fn open(self, room: &mut Room) -> usize {
        room[0] = b'"';
        usize::from(self.0)
    }

    #[inline(always)]
    pub(super) fn close(self, room: &mut Room, end: usize) -> usize {
        room[end] = b'"';
        end + usize::from(self.0)
    }

    #[inline]
    pub(super) fn push(self, out: &mut Text) {
        if self.0 {
            out.push(b'"');
        }
    }

    pub(super) fn print(self, value: impl std::fmt::Display, out: &mut Text) {
        self.push(out);
        out.print(value);
        self.push(out);
    }
}

pub(super) struct Booleans(pub(super) BooleanBuffer);

impl Scalars for Booleans {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        let value = usize::from(self.0.value(row));
        Some(put(room, 0, [*b"false   ", *b"true    "][value]) - 3 - value)
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        out.print(self.0.value(row));
        Ok(())
    }
}

pub(super) struct Integers<T: ArrowNativeType>(pub(super) ScalarBuffer<T>);

impl<T: ArrowNativeType + Into<i128>> Scalars for Integers<T> {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        prefetch_after(&self.0[row]);
        let value: i128 = self.0[row].into();
        let (is_negative, low) = (value < 0, value as u64);
        let magnitude = if is_negative { low.wrapping_neg() } else { low };
        Some(digits::integer(room, 0, is_negative, magnitude))
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        out.print(self.0[row].into());
        Ok(())
    }
}

pub(super) trait Float: ArrowNativeType + Into<f64> {
    /// Writes the fewest digits that read back as this value, unless it is not finite.
    fn write_shortest(self, room: &mut Room) -> Option<usize>;
}

impl Float for f64 {
    #[inline(always)]
    fn write_shortest(self, room: &mut Room) -> Option<usize> {
        floats::double(room, self)
    }
}

impl Float for f32 {
    #[inline(always)]
    fn write_shortest(self, room: &mut Room) -> Option<usize> {
        floats::single(room, self)
    }
}

impl Float for half::f16 {
    fn write_shortest(self, room: &mut Room) -> Option<usize> {
        self.to_f32().write_shortest(room)
    }
}

pub(super) struct Floats<T: Float>(pub(super) ScalarBuffer<T>, pub(super) Quotes);

impl<T: Float> Scalars for Floats<T> {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        prefetch_after(&self.0[row]);
        self.0[row].write_shortest(room)
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        let word = match self.0[row].into() {
            f64::INFINITY => "Infinity",
            f64::NEG_INFINITY => "-Infinity",
            _ => "NaN",
        };
        self.1.print(word, out);
        Ok(())
    }
}

pub(super) trait Unscaled: ArrowNativeType {
    fn narrow(self) -> Option<i64>;
    fn widen(self) -> i256;
}

macro_rules! impl_unscaled {
    ($($native:ty),*) => {$(
        impl Unscaled for $native {
            #[inline(always)]
            fn narrow(self) -> Option<i64> {
                i64::try_from(i128::from(self)).ok()
            }

            fn widen(self) -> i256 {
                i256::from_i128(self.into())
            }
        }
    )*};
}
impl_unscaled!(i32, i64, i128);

impl Unscaled for i256 {
    fn narrow(self) -> Option<i64> {
        self.to_i128()?.narrow()
    }

    fn widen(self) -> i256 {
        self
    }
}

pub(super) struct Decimals<T: Unscaled> {
    pub(super) values: ScalarBuffer<T>,
    pub(super) scale: i8,
    pub(super) quotes: Quotes,
}

impl<T: Unscaled> Scalars for Decimals<T> {
    #[inline(always)]
    fn write_usual(&self, row: usize, room: &mut Room) -> Option<usize> {
        let value = self.values[row].narrow()?;
        let start = self.quotes.open(room);
        let end = match self.scale {
            0 => digits::integer(room, start, value < 0, value.unsigned_abs()),
            scale => digits::decimal(room, start, value, scale as usize)?,
        };
        Some(self.quotes.close(room, end))
    }

    fn write_unusual(&self, row: usize, out: &mut Text) -> Result<()> {
        self.quotes.push(out);
        write_decimal(self.values[row].widen(), self.scale, out);
        self.quotes.push(out);
        Ok(())
    }
}

pub(super) fn write_decimal(unscaled: i256, scale: i8, out: &mut Text) {
    let mut buffer = itoa::Buffer::new();
    let text = match unscaled.to_i128() {
        Some(narrow) => buffer.format(narrow),
        None => &unscaled.to_string(),
    };
    let digits = text.trim_start_matches('-').as_bytes();
    let places = usize::from(scale.unsigned_abs());
    out.extend(&text.as_bytes()[..text.len() - digits.len()]);
    if scale > 0 {
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        out.extend(if whole.is_empty() { b"0" } else { whole });
        out.push(b'.');
        (fraction.len()..places).for_each(|_| out.push(b'0'));
        out.extend(fraction);
    } else {
        out.extend(digits);
        (0..places)
            .filter(|_| digits != b"0")
            .for_each(|_| out.push(b'0'));
    }
}
