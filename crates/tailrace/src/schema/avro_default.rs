//! The value of an Avro field's default, for rows from before the field was added (Avro specification,
//! "Records").

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Decimal256Array, Float64Array, Int64Array,
    ListArray, MapArray, StringArray, StructArray, UnionArray, new_empty_array, new_null_array,
};
use arrow_buffer::{OffsetBuffer, i256};
use arrow_schema::{DataType, Field, TimeUnit, UnionMode};
use arrow_select::concat::concat;
use serde_json::Value;

use super::convert::{cast, convert};
use super::foreign_metadata::AVRO_DEFAULT_KEY;
use super::unify::entry;
use super::unions::members_of;
use super::widen::digits;
use crate::array::types::{is_binary, item, value_type};
use crate::array::uuid::parse_uuid;

fn default_of(field: &Field) -> Option<Value> {
    serde_json::from_str(field.metadata().get(AVRO_DEFAULT_KEY)?).ok()
}

/// An array of one value. `None` if the default is null, or is not a value of the field's type.
pub(super) fn default_value(field: &Field) -> Option<ArrayRef> {
    value(&default_of(field).filter(|json| !json.is_null())?, field)
}

/// The JSON that stands for the default of `field` once that has the type `to`.
pub(super) fn converted_default(field: &Field, to: &DataType) -> Option<String> {
    use DataType::{Date32, Duration, Time32, Time64, Timestamp};
    let default = default_of(field)?;
    let (from, to) = (value_type(field.data_type()), value_type(to));
    let ticks = |data_type: &DataType| match data_type {
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => Some(match unit {
            TimeUnit::Second | TimeUnit::Millisecond => 1,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1_000_000,
        }),
        _ => None,
    };
    let is_empty = default.as_array().is_some_and(Vec::is_empty)
        || default.as_object().is_some_and(|it| it.is_empty());
    let json = match (ticks(from), ticks(to)) {
        _ if default.is_null()
            || from == to
            || (is_empty && !matches!(to, DataType::Struct(_))) =>
        {
            default
        }
        (Some(from), Some(to)) => default.as_i64()?.checked_mul(to / from)?.into(),
        // These spell the same value differently, or may hold some that do.
        _ if to.is_decimal() || to.is_nested() || *from == Date32 => return None,
        _ => default,
    };
    Some(json.to_string())
}

fn value(json: &Value, field: &Field) -> Option<ArrayRef> {
    let data_type = value_type(field.data_type());
    // Bytes are a string with one code point from 0 to 255 for each.
    let bytes = || {
        json.as_str()?
            .chars()
            .map(|it| u8::try_from(it).ok())
            .collect::<Option<Vec<_>>>()
    };
    let plain: ArrayRef = match data_type {
        _ if json.is_null() => {
            return field
                .is_nullable()
                .then(|| new_null_array(field.data_type(), 1));
        }
        DataType::Boolean => Arc::new(BooleanArray::from(vec![json.as_bool()?])),
        DataType::Union(branches, mode) => {
            let (chosen, value) = branches
                .iter()
                .find_map(|(id, branch)| Some((id, value(json, branch)?)))?;
            let others = usize::from(*mode == UnionMode::Sparse);
            let children = branches.iter().map(|(id, it)| {
                if id == chosen {
                    Arc::clone(&value)
                } else {
                    new_null_array(it.data_type(), others)
                }
            });
            let offsets = (*mode == UnionMode::Dense).then(|| vec![0].into());
            Arc::new(
                UnionArray::try_new(
                    branches.clone(),
                    vec![chosen].into(),
                    offsets,
                    children.collect(),
                )
                .ok()?,
            )
        }
        DataType::Struct(members) if members_of(field).is_some() => {
            let (chosen, value) = members
                .iter()
                .enumerate()
                .find_map(|(index, member)| Some((index, value(json, member)?)))?;
            let children = members.iter().enumerate().map(|(index, it)| {
                if index == chosen {
                    Arc::clone(&value)
                } else {
                    new_null_array(it.data_type(), 1)
                }
            });
            Arc::new(StructArray::try_new(members.clone(), children.collect(), None).ok()?)
        }
        DataType::Struct(fields) => {
            let child = |field: &Arc<Field>| {
                value(
                    &json
                        .get(field.name())
                        .cloned()
                        .or_else(|| default_of(field))?,
                    field,
                )
            };
            let children = fields.iter().map(child).collect::<Option<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), children, None, 1).ok()?)
        }
        DataType::Map(entries, is_sorted) => {
            let (pairs, fields) = (json.as_object()?, entry(entries));
            let keys: Vec<_> = pairs.keys().cloned().map(Value::String).collect();
            let columns = vec![
                values(&keys, fields.first()?)?,
                values(pairs.values(), fields.get(1)?)?,
            ];
            let pairs = StructArray::try_new(fields.into(), columns, None).ok()?;
            let offsets = OffsetBuffer::from_lengths([pairs.len()]);
            Arc::new(MapArray::try_new(Arc::clone(entries), offsets, pairs, None, *is_sorted).ok()?)
        }
        DataType::FixedSizeBinary(16) if json.as_str()?.len() == 36 => Arc::new(
            BinaryArray::from_vec(vec![&parse_uuid(json.as_str()?.as_bytes())?]),
        ),
        _ if data_type.is_string() => Arc::new(StringArray::from(vec![json.as_str()?])),
        _ if is_binary(data_type) || matches!(data_type, DataType::FixedSizeBinary(_)) => {
            Arc::new(BinaryArray::from_vec(vec![&bytes()?]))
        }
        _ if data_type.is_decimal() => {
            let bytes = bytes()?;
            let mut wide = [(*bytes.first()? as i8 >> 7) as u8; 32];
            wide[32_usize.checked_sub(bytes.len())?..].copy_from_slice(&bytes);
            let unscaled = Decimal256Array::from(vec![i256::from_be_bytes(wide)]);
            Arc::new(
                unscaled
                    .with_precision_and_scale(76, digits(data_type)?.1 as i8)
                    .ok()?,
            )
        }
        _ if data_type.is_floating() => Arc::new(Float64Array::from(vec![
            json.as_f64().or_else(|| json.as_str()?.parse().ok())?,
        ])),
        _ if data_type.primitive_width() == Some(4) && data_type.is_temporal() => {
            cast(&Int64Array::from(vec![json.as_i64()?]), &DataType::Int32).ok()?
        }
        _ => match item(data_type) {
            Some(item) => {
                let items = values(json.as_array()?, item)?;
                let offsets = OffsetBuffer::from_lengths([items.len()]);
                Arc::new(ListArray::try_new(Arc::clone(item), offsets, items, None).ok()?)
            }
            None => Arc::new(Int64Array::from(vec![json.as_i64()?])),
        },
    };
    convert(
        &plain,
        &Field::new("", plain.data_type().clone(), true),
        field,
    )
    .ok()
}

fn values<'a>(all: impl IntoIterator<Item = &'a Value>, field: &Field) -> Option<ArrayRef> {
    let arrays = all
        .into_iter()
        .map(|json| value(json, field))
        .chain([Some(new_empty_array(field.data_type()))]);
    let arrays: Vec<_> = arrays.collect::<Option<_>>()?;
    concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref))).ok()
}
