//! Variants as the JSON that they stand for.

use std::fmt::Write;

use tailrace::arrow_array::cast::AsArray;
use tailrace::arrow_array::types::{Decimal128Type, DecimalType};
use tailrace::arrow_array::{
    Array, BinaryArray, Date32Array, Float32Array, Float64Array, Int64Array, StructArray,
};
use tailrace::arrow_cast::cast;
use tailrace::arrow_schema::{DataType, TimeUnit};
use tailrace::frontend::{Variant, field_name, field_names, print_uuid, unshred};
use tailrace::{Error, ErrorKind, Result};

use super::json::write_string;
use super::scalar::scalar_as_json;

/// Spark's parser allows 1,000 levels too.
const MAX_DEPTH: usize = 1000;

/// The JSON of each row that is not null.
pub(super) fn to_json(variants: &StructArray) -> Result<Vec<String>> {
    let whole = unshred(variants)?;
    let [metadata, values] = [0, 1].map(|index| whole.column(index).as_binary::<i32>());
    let row = |row| {
        let mut json = String::new();
        // A row under a null parent has no metadata.
        if whole.is_valid(row) && !metadata.value(row).is_empty() {
            write(
                values.value(row),
                &field_names(metadata.value(row))?,
                0,
                &mut json,
            )?;
        }
        Ok(json)
    };
    (0..whole.len()).map(row).collect()
}

fn write(value: &[u8], names: &[&str], depth: usize, out: &mut String) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::new(
            ErrorKind::Limit,
            format_args!("a variant nests more than {MAX_DEPTH} levels deep"),
        ));
    }
    match Variant::parse(value)? {
        Variant::Object(fields) => {
            out.push('{');
            for (position, (id, value)) in fields.into_iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                let _ = write_string(field_name(names, id)?, out);
                out.push(':');
                write(value, names, depth + 1, out)?;
            }
            out.push('}');
        }
        Variant::Array(items) => {
            out.push('[');
            for (position, item) in items.into_iter().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                write(item, names, depth + 1, out)?;
            }
            out.push(']');
        }
        scalar => write_scalar(scalar, out)?,
    }
    Ok(())
}

/// A value is spelt as in a column of its type. But a decimal is a number, as it was in the JSON that
/// it was parsed from.
fn write_scalar(scalar: Variant<'_>, out: &mut String) -> Result<()> {
    let temporal =
        |ticks, data_type| scalar_as_json(&cast(&Int64Array::from(vec![ticks]), &data_type)?);
    // A string takes whatever is written to it.
    let _ = match scalar {
        Variant::Boolean(value) => write!(out, "{value}"),
        Variant::Integer(value) => write!(out, "{value}"),
        Variant::String(text) => write_string(text, out),
        Variant::Decimal { unscaled, scale } => out.write_str(&Decimal128Type::format_decimal(
            unscaled,
            39,
            scale.min(127) as i8,
        )),
        Variant::Float(value) => out.write_str(&scalar_as_json(&Float32Array::from(vec![value]))?),
        Variant::Double(value) => out.write_str(&scalar_as_json(&Float64Array::from(vec![value]))?),
        Variant::Binary(bytes) => {
            out.write_str(&scalar_as_json(&BinaryArray::from_vec(vec![bytes]))?)
        }
        Variant::Date(days) => out.write_str(&scalar_as_json(&Date32Array::from(vec![days]))?),
        Variant::Time(ticks) => {
            out.write_str(&temporal(ticks, DataType::Time64(TimeUnit::Microsecond))?)
        }
        Variant::Timestamp {
            ticks,
            unit,
            is_utc,
        } => out.write_str(&temporal(
            ticks,
            DataType::Timestamp(unit, is_utc.then(|| "+00:00".into())),
        )?),
        Variant::Uuid(uuid) => write!(
            out,
            "\"{}\"",
            print_uuid(&uuid.to_be_bytes()).escape_ascii()
        ),
        Variant::Null | Variant::Object(_) | Variant::Array(_) => out.write_str("null"),
    };
    Ok(())
}
