//! Gives each value of a fixed width a key: an integer that sorts as SQL sorts the values.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, ScalarBuffer, i256};
use arrow_schema::DataType;
use half::f16;

use crate::array::types::value_type;
use crate::error::Result;
use crate::schema::convert::cast;

pub(super) trait Key: Copy + Ord + Send + Sync + 'static {
    fn widen(self) -> i256;
    /// `key` must fit.
    fn narrow(key: i256) -> Self;
    /// How far above `first` it is, or a huge number if it is far above or below.
    fn above(self, first: Self) -> u64;
    fn is_within(self, first: Self, last: Self) -> bool;
    fn hash(self) -> u64;
}

macro_rules! keys {
    ($($key:ty: $unsigned:ty),+) => {$(
        impl Key for $key {
            fn widen(self) -> i256 {
                i256::from_i128(self.into())
            }

            fn narrow(key: i256) -> Self {
                key.as_i128() as Self
            }

            #[inline(always)]
            fn above(self, first: Self) -> u64 {
                u64::try_from(self.wrapping_sub(first) as $unsigned).unwrap_or(u64::MAX)
            }

            #[inline(always)]
            fn is_within(self, first: Self, last: Self) -> bool {
                self.wrapping_sub(first) as $unsigned <= last.wrapping_sub(first) as $unsigned
            }

            #[inline(always)]
            fn hash(self) -> u64 {
                mix(self as u128)
            }
        }
    )+};
}

keys!(i32: u32, i64: u64, u64: u64, i128: u128);

impl Key for i256 {
    fn widen(self) -> i256 {
        self
    }

    fn narrow(key: i256) -> Self {
        key
    }

    fn above(self, first: Self) -> u64 {
        let distance = self.wrapping_sub(first).to_i128();
        distance
            .and_then(|it| it.try_into().ok())
            .unwrap_or(u64::MAX)
    }

    fn is_within(self, first: Self, last: Self) -> bool {
        first <= self && self <= last
    }

    fn hash(self) -> u64 {
        let (low, high) = self.to_parts();
        mix(low) ^ mix(high as u128).rotate_left(32)
    }
}

#[inline(always)]
pub(super) fn mix(bits: u128) -> u64 {
    let (low, high) = (bits as u64, (bits >> 64) as u64);
    let product =
        u128::from(low ^ 0x243f_6a88_85a3_08d3) * u128::from(high ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}

/// From a float's bits. Both zeros have the key 0, and every NaN the one after that of infinity.
macro_rules! float_keys {
    ($($name:ident: $bits:ty => $key:ty, $infinity:expr;)+) => {$(
        #[inline(always)]
        pub(super) fn $name(bits: $bits) -> $key {
            let magnitude = <$key>::from(bits & <$bits>::MAX);
            let key = if bits < 0 { -magnitude } else { magnitude };
            if magnitude > $infinity { $infinity + 1 } else { key }
        }
    )+};
}

float_keys! {
    half_key: i16 => i32, 0x7c00;
    single_key: i32 => i32, 0x7f80_0000;
    double_key: i64 => i64, 0x7ff0_0000_0000_0000;
}

/// The key of the float of so many bytes that is nearest to `value`.
pub(super) fn float_key(value: f64, bytes: usize) -> i256 {
    match bytes {
        // `from_f64` rounds otherwise on processors that have an instruction for it.
        2 => half_key(f16::from_f64_const(value).to_bits() as i16).into(),
        4 => single_key((value as f32).to_bits() as i32).into(),
        _ => double_key(value.to_bits() as i64).into(),
    }
}

/// The float of so many bytes that has `key`.
pub(super) fn float_of(key: i256, bytes: usize) -> f64 {
    let bits = key.as_i128().unsigned_abs();
    let magnitude = match bytes {
        2 => f16::from_bits(bits as u16).to_f64(),
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits as u64),
    };
    if key.is_negative() {
        -magnitude
    } else {
        magnitude
    }
}

/// Gives `Some($work)`, in which `$key` turns what `$data_type` stores into keys.
macro_rules! with_key {
    ($data_type:expr, $key:ident => $work:expr) => {{
        use arrow_schema::DataType::*;
        use std::convert::identity;
        use $crate::filter::keys::{double_key, half_key, single_key};
        with_key!($data_type, $key, $work;
            Int8 => <i32 as From<i8>>::from,
            Int16 => <i32 as From<i16>>::from,
            UInt8 => <i32 as From<u8>>::from,
            UInt16 => <i32 as From<u16>>::from,
            UInt32 => <i64 as From<u32>>::from,
            UInt64 => identity::<u64>,
            Int32 | Date32 | Time32(_) | Decimal32(..) => identity::<i32>,
            Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) | Decimal64(..) => identity::<i64>,
            Decimal128(..) => identity::<i128>,
            Decimal256(..) => identity::<arrow_buffer::i256>,
            Float16 => half_key,
            Float32 => single_key,
            Float64 => double_key
        )
    }};
    ($data_type:expr, $key:ident, $work:expr; $($types:pat => $function:expr),+) => {
        match $data_type {
            $($types => {
                let $key = $function;
                Some($work)
            })+
            _ => None,
        }
    };
}
pub(super) use with_key;

/// What a primitive array stores.
pub(super) fn stored<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// The keys of a plain array, also those under nulls.
pub(super) fn wide_keys(array: &dyn Array) -> Option<Vec<i256>> {
    fn widen<T: ArrowNativeType, K: Key>(array: &dyn Array, key: fn(T) -> K) -> Vec<i256> {
        stored(array).iter().map(|it| key(*it).widen()).collect()
    }
    if let Some(booleans) = array.as_boolean_opt() {
        return Some(
            booleans
                .values()
                .iter()
                .map(|it| i32::from(it).into())
                .collect(),
        );
    }
    with_key!(array.data_type(), key => widen(array, key))
}

/// The least and the greatest key of a type.
pub(super) fn key_limits(data_type: &DataType) -> (i256, i256) {
    let bytes = data_type.primitive_width().unwrap_or(1);
    if data_type.is_floating() {
        return (
            float_key(f64::NEG_INFINITY, bytes),
            float_key(f64::NAN, bytes),
        );
    }
    let shift = (256 - 8 * bytes) as u8;
    match data_type {
        DataType::Boolean => (i256::ZERO, i256::ONE),
        _ if data_type.is_unsigned_integer() => (i256::ZERO, i256::MAX >> (shift - 1)),
        _ => (i256::MIN >> shift, i256::MAX >> shift),
    }
}

/// The same values without a dictionary or run-end encoding.
pub(super) fn plain(array: &ArrayRef) -> Result<ArrayRef> {
    match value_type(array.data_type()) {
        values if values == array.data_type() => Ok(array.clone()),
        values => cast(array, values),
    }
}
