//! Puts shredded variants together again (VariantShredding.md, "Reconstructing a Shredded Variant").

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Decimal128Array, LargeBinaryArray, LargeListArray, StructArray,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};

use super::decode::{Variant, damaged, field_name, field_names};
use super::primitive_type::*;
use super::{METADATA, TYPED_VALUE, VALUE, encode, unshredded_fields};
use crate::array::size::span;
use crate::array::types::{is_binary, item, value_type};
use crate::error::{Result, error};

/// The same variants with just the children `metadata` and `value`, in that order.
pub(crate) fn unshred(variants: &StructArray) -> Result<StructArray> {
    let metadata = bytes_of(variants, METADATA)?.ok_or_else(|| damaged("it has no metadata"))?;
    let shredded = Shredded::new(variants)?;
    let (mut all_metadata, mut all_values) = (BinaryBuilder::new(), BinaryBuilder::new());
    let (mut names, mut value) = (Names::default(), Vec::new());
    for row in 0..variants.len() {
        value.clear();
        if variants.is_valid(row) {
            names.switch_to(metadata.value(row))?;
            shredded.write_or_null(row, &mut names, &mut value)?;
        }
        let metadata = names.extended.as_deref().unwrap_or(names.metadata);
        let metadata = if variants.is_valid(row) {
            metadata
        } else {
            &[]
        };
        let held = all_metadata.values_slice().len() + all_values.values_slice().len();
        if held + metadata.len() + value.len() > i32::MAX as usize {
            return Err(error!(Limit, "the variants of one batch take over 2 GiB"));
        }
        all_metadata.append_value(metadata);
        all_values.append_value(&value);
    }
    let columns: Vec<ArrayRef> = vec![
        Arc::new(all_metadata.finish()),
        Arc::new(all_values.finish()),
    ];
    Ok(StructArray::try_new(
        unshredded_fields(),
        columns,
        variants.nulls().cloned(),
    )?)
}

fn bytes_of(group: &StructArray, name: &str) -> Result<Option<LargeBinaryArray>> {
    match group.column_by_name(name) {
        Some(column) if is_binary(value_type(column.data_type())) => Ok(Some(
            cast(column, &DataType::LargeBinary)?.as_binary().clone(),
        )),
        Some(column) => Err(error!(
            Unsupported,
            "a variant's `{name}` is {}",
            column.data_type()
        )),
        None => Ok(None),
    }
}

/// The field names of a row, which the next rows often share.
#[derive(Default)]
struct Names<'a> {
    metadata: &'a [u8],
    list: Vec<&'a str>,
    ids: HashMap<&'a str, usize>,
    /// The metadata, if its writer left out the name of a shredded field.
    extended: Option<Vec<u8>>,
}

impl<'a> Names<'a> {
    fn switch_to(&mut self, metadata: &'a [u8]) -> Result<()> {
        if metadata != self.metadata || metadata.is_empty() {
            let list = field_names(metadata)?;
            let ids = list.iter().copied().zip(0..).collect();
            *self = Self {
                metadata,
                list,
                ids,
                extended: None,
            };
        }
        Ok(())
    }

    fn id_of(&mut self, name: &'a str) -> usize {
        *self.ids.entry(name).or_insert_with(|| {
            self.list.push(name);
            self.extended = Some(encode::metadata(&self.list));
            self.list.len() - 1
        })
    }
}

/// A group with a `value`, a `typed_value` or both.
struct Shredded {
    nulls: Option<NullBuffer>,
    value: Option<LargeBinaryArray>,
    typed_value: Option<(Option<NullBuffer>, Typed)>,
}

enum Typed {
    Boolean(BooleanArray),
    /// A primitive type, whose values are these bytes of this width.
    Fixed(u8, Buffer, usize),
    Bytes(u8, LargeBinaryArray),
    Decimal(u8, usize, Decimal128Array),
    Array(LargeListArray, Box<Shredded>),
    Object(Vec<(String, Shredded)>),
}

impl Shredded {
    fn new(group: &dyn Array) -> Result<Self> {
        let group = group
            .as_struct_opt()
            .ok_or_else(|| damaged("a shredded part is not a struct"))?;
        let typed_value = group
            .column_by_name(TYPED_VALUE)
            .filter(|it| !it.data_type().is_null());
        let typed_value = typed_value.map(|column| {
            let column = cast(column, value_type(column.data_type()))?;
            Typed::new(&column).map(|typed| (column.nulls().cloned(), typed))
        });
        Ok(Self {
            nulls: group.nulls().cloned(),
            value: bytes_of(group, VALUE)?,
            typed_value: typed_value.transpose()?,
        })
    }

    fn write_or_null<'a>(
        &'a self,
        row: usize,
        names: &mut Names<'a>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if !self.write(row, names, out)? {
            encode::primitive(NULL, &[], out);
        }
        Ok(())
    }

    /// Returns whether the row has a value, which only an object's field may lack.
    fn write<'a>(&'a self, row: usize, names: &mut Names<'a>, out: &mut Vec<u8>) -> Result<bool> {
        let is_valid =
            |nulls: &Option<NullBuffer>| nulls.as_ref().is_none_or(|it| it.is_valid(row));
        if !is_valid(&self.nulls) {
            return Ok(false);
        }
        let value = self
            .value
            .as_ref()
            .filter(|it| it.is_valid(row))
            .map(|it| it.value(row));
        let Some((_, typed)) = self
            .typed_value
            .as_ref()
            .filter(|(nulls, _)| is_valid(nulls))
        else {
            out.extend_from_slice(value.unwrap_or_default());
            return Ok(value.is_some());
        };
        match typed {
            Typed::Object(fields) => write_object(fields, value, row, names, out)?,
            _ if value.is_some() => return Err(damaged("it has both a value and a typed value")),
            Typed::Boolean(values) => {
                encode::primitive(if values.value(row) { TRUE } else { FALSE }, &[], out)
            }
            Typed::Fixed(kind, bytes, width) => {
                encode::primitive(*kind, &bytes[row * width..][..*width], out)
            }
            Typed::Bytes(kind, values) => encode::primitive(*kind, values.value(row), out),
            Typed::Decimal(kind, width, values) => {
                encode::primitive(*kind, &[values.scale() as u8], out);
                out.extend_from_slice(&values.value(row).to_le_bytes()[..*width]);
            }
            Typed::Array(lists, items) => {
                let (mut bytes, mut ends) = (Vec::new(), vec![0]);
                for item in span(lists.offsets(), &(row..row + 1)) {
                    items.write_or_null(item, names, &mut bytes)?;
                    ends.push(bytes.len());
                }
                let items: Vec<_> = ends
                    .windows(2)
                    .map(|ends| &bytes[ends[0]..ends[1]])
                    .collect();
                encode::container(None, &items, out);
            }
        }
        Ok(true)
    }
}

/// `rest` holds the fields that are not shredded.
fn write_object<'a>(
    shredded: &'a [(String, Shredded)],
    rest: Option<&[u8]>,
    row: usize,
    names: &mut Names<'a>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (mut bytes, mut spans) = (Vec::new(), Vec::new());
    for (name, field) in shredded {
        let start = bytes.len();
        if field.write(row, names, &mut bytes)? {
            spans.push((name.as_str(), names.id_of(name), start..bytes.len()));
        }
    }
    let mut fields: Vec<_> = spans
        .into_iter()
        .map(|(name, id, span)| (name, id, &bytes[span]))
        .collect();
    match rest.map(Variant::parse).transpose()? {
        Some(Variant::Object(others)) => {
            for (id, value) in others {
                let name = field_name(&names.list, id)?;
                // A shredded field wins, even where it is missing.
                if shredded
                    .binary_search_by(|(other, _)| other.as_str().cmp(name))
                    .is_err()
                {
                    fields.push((name, id, value));
                }
            }
        }
        Some(_) => {
            return Err(damaged(
                "it has shredded fields, but its value is not an object",
            ));
        }
        None => {}
    }
    fields.sort_by_key(|(name, ..)| *name);
    let (ids, values): (Vec<_>, Vec<_>) =
        fields.into_iter().map(|(_, id, value)| (id, value)).unzip();
    encode::container(Some(&ids), &values, out);
    Ok(())
}

impl Typed {
    /// "Shredded Value Types".
    fn new(array: &ArrayRef) -> Result<Self> {
        use DataType as T;
        use TimeUnit::{Microsecond, Nanosecond};
        let bytes = |kind| {
            Ok(Self::Bytes(
                kind,
                cast(array, &T::LargeBinary)?.as_binary().clone(),
            ))
        };
        let (kind, width) = match array.data_type() {
            T::Boolean => return Ok(Self::Boolean(array.as_boolean().clone())),
            T::Int8 => (INT8, 1),
            T::Int16 => (INT16, 2),
            T::Int32 => (INT32, 4),
            T::Int64 => (INT64, 8),
            T::Float32 => (FLOAT, 4),
            T::Float64 => (DOUBLE, 8),
            T::Date32 => (DATE, 4),
            T::Time64(Microsecond) => (TIME, 8),
            T::Timestamp(Microsecond, Some(_)) => (TIMESTAMP, 8),
            T::Timestamp(Microsecond, None) => (TIMESTAMP_NTZ, 8),
            T::Timestamp(Nanosecond, Some(_)) => (TIMESTAMP_NANOS, 8),
            T::Timestamp(Nanosecond, None) => (TIMESTAMP_NTZ_NANOS, 8),
            T::FixedSizeBinary(16) => (UUID, 16),
            text if text.is_string() => return bytes(STRING),
            binary if is_binary(binary) => return bytes(BINARY),
            T::Decimal32(precision, scale @ 0..)
            | T::Decimal64(precision, scale @ 0..)
            | T::Decimal128(precision, scale @ 0..) => {
                let (kind, width) = match precision {
                    ..=9 => (DECIMAL4, 4),
                    10..=18 => (DECIMAL8, 8),
                    _ => (DECIMAL16, 16),
                };
                let wide = cast(array, &T::Decimal128(*precision, *scale))?;
                return Ok(Self::Decimal(
                    kind,
                    width,
                    wide.as_primitive::<Decimal128Type>().clone(),
                ));
            }
            T::Struct(fields) => {
                let fields = fields.iter().zip(array.as_struct().columns());
                let fields = fields
                    .map(|(field, column)| Ok((field.name().clone(), Shredded::new(column)?)));
                let mut fields: Vec<_> = fields.collect::<Result<_>>()?;
                fields.sort_by(|a, b| a.0.cmp(&b.0));
                return Ok(Self::Object(fields));
            }
            other => {
                let item = item(other).ok_or_else(|| {
                    error!(Unsupported, "a variant cannot be shredded as {other}")
                })?;
                let lists: LargeListArray = cast(array, &T::LargeList(Arc::clone(item)))?
                    .as_list()
                    .clone();
                let items = Shredded::new(lists.values())?;
                return Ok(Self::Array(lists, Box::new(items)));
            }
        };
        let data = array.to_data();
        Ok(Self::Fixed(
            kind,
            data.buffers()[0].slice(data.offset() * width),
            width,
        ))
    }
}
