//! Decodes a min or max statistic into a value of the column's Arrow type.

use arrow_array::{Array, BinaryArray, Scalar};
use arrow_buffer::MutableBuffer;

use arrow_schema::DataType;

use super::convert::{Conversion, fixed_array};
use crate::array::types::value_type;
use crate::format::parquet::metadata::types::ColumnType;
use crate::info::Bound;
use crate::schema::convert::cast;

/// Decodes `plain`, a plain-encoded value in which a byte array has no length prefix. `data_type`
/// is the column's Arrow type, with or without a dictionary around it.
///
/// Gives `None` for NaN, and for bytes that are not a value of the type.
pub(crate) fn decode_bound(
    plain: &[u8],
    column_type: &ColumnType,
    data_type: &DataType,
    exact: bool,
) -> Option<Bound> {
    let data_type = value_type(data_type);
    if data_type.is_null() || is_nan(plain, data_type) {
        return None;
    }
    let conversion = Conversion::new(column_type, data_type);
    let mut value = if conversion.makes_views() {
        cast(&BinaryArray::from_vec(vec![plain]), data_type).ok()?
    } else {
        let mut converted = MutableBuffer::new(0);
        conversion.push(plain, &mut converted).ok()?;
        fixed_array(data_type, converted.into(), 1, None).ok()?
    };
    // A footer may have many thousands of these.
    value.shrink_to_fit();
    Some(Bound {
        value: Scalar::new(value),
        exact,
    })
}

/// Whether `plain` is a NaN of `data_type`.
pub(crate) fn is_nan(plain: &[u8], data_type: &DataType) -> bool {
    match data_type {
        DataType::Float16 => plain
            .try_into()
            .is_ok_and(|bytes| half::f16::from_le_bytes(bytes).is_nan()),
        DataType::Float32 => plain
            .try_into()
            .is_ok_and(|bytes| f32::from_le_bytes(bytes).is_nan()),
        DataType::Float64 => plain
            .try_into()
            .is_ok_and(|bytes| f64::from_le_bytes(bytes).is_nan()),
        _ => false,
    }
}
