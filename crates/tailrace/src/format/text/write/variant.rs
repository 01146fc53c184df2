//! Variants as the JSON that they stand for.

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryArray, StructArray};
use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::TimeUnit;

use super::buffer::Text;
use super::column::{Column, Values};
use super::json::write_string;
use super::numbers::{Floats, Quotes, write_decimal};
use super::strings::write_hex;
use super::times::{Dates, Times, Timestamps, Zone};
use crate::array::uuid::print_uuid;
use crate::array::variant::decode::{Variant, field_name, field_names};
use crate::array::variant::unshred;
use crate::error::{Result, error};

/// Spark's parser allows 1,000 levels too.
const MAX_DEPTH: usize = 1000;

struct Variants {
    metadata: BinaryArray,
    values: BinaryArray,
}

impl Values for Variants {
    fn write(&self, row: usize, out: &mut Text) -> Result<()> {
        write(
            self.values.value(row),
            &field_names(self.metadata.value(row))?,
            0,
            out,
        )
    }
}

pub(super) fn variants(array: &StructArray) -> Result<Column> {
    let whole = unshred(array)?;
    let [metadata, values] = [0, 1].map(|index| whole.column(index).as_binary::<i32>().clone());
    // A row under a null parent has no metadata.
    let is_valid = |row| whole.is_valid(row) && !metadata.value(row).is_empty();
    Ok(Column {
        nulls: Some(BooleanBuffer::collect_bool(whole.len(), is_valid).into()),
        values: Box::new(Variants { metadata, values }),
    })
}

fn write(value: &[u8], names: &[&str], depth: usize, out: &mut Text) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(error!(
            Limit,
            "a variant nests more than {MAX_DEPTH} levels deep"
        ));
    }
    match Variant::parse(value)? {
        Variant::Object(fields) => {
            out.push(b'{');
            for (position, (id, value)) in fields.into_iter().enumerate() {
                out.extend(if position == 0 { b"" } else { b"," });
                write_string(field_name(names, id)?.as_bytes(), out);
                out.push(b':');
                write(value, names, depth + 1, out)?;
            }
            out.push(b'}');
        }
        Variant::Array(items) => {
            out.push(b'[');
            for (position, item) in items.into_iter().enumerate() {
                out.extend(if position == 0 { b"" } else { b"," });
                write(item, names, depth + 1, out)?;
            }
            out.push(b']');
        }
        scalar => write_scalar(scalar, out)?,
    }
    Ok(())
}

/// A value is spelt as in a column of its type. But a decimal is a number, as it was in the JSON that
/// it was parsed from.
#[inline(never)]
fn write_scalar(scalar: Variant<'_>, out: &mut Text) -> Result<()> {
    let quotes = Quotes(true);
    match scalar {
        Variant::Boolean(value) => out.print(value),
        Variant::Integer(value) => out.print(value),
        Variant::String(text) => write_string(text.as_bytes(), out),
        Variant::Decimal { unscaled, scale } => {
            write_decimal(i256::from_i128(unscaled), scale.min(127) as i8, out)
        }
        Variant::Float(value) => Floats(vec![value].into(), quotes).write(0, out)?,
        Variant::Double(value) => Floats(vec![value].into(), quotes).write(0, out)?,
        Variant::Binary(bytes) => {
            out.push(b'"');
            write_hex(bytes, out);
            out.push(b'"');
        }
        Variant::Date(days) => Dates(vec![days].into(), quotes).write(0, out)?,
        Variant::Time(ticks) => {
            let (ticks, unit) = (vec![ticks].into(), TimeUnit::Microsecond);
            Times {
                ticks,
                unit,
                quotes,
            }
            .write(0, out)?
        }
        Variant::Timestamp {
            ticks,
            unit,
            is_utc,
        } => {
            let (ticks, zone) = (vec![ticks].into(), is_utc.then_some(Zone::Fixed(0)));
            Timestamps {
                ticks,
                unit,
                zone,
                quotes,
            }
            .write(0, out)?
        }
        Variant::Uuid(uuid) => quotes.print(print_uuid(&uuid.to_be_bytes()).escape_ascii(), out),
        Variant::Null | Variant::Object(_) | Variant::Array(_) => out.extend(b"null"),
    }
    Ok(())
}
