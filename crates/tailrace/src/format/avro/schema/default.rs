//! Converts a field's default value from JSON to the binary encoding (Avro specification,
//! "Records").

use serde_json::Value;

use super::{Field, MAX_DEPTH, Schema, TypeId, TypeKind};
use crate::error::{Result, error};
use crate::format::avro::binary::{put_bytes, put_long};

impl Schema {
    /// The encoded default of `field`, if it has one.
    pub(crate) fn default_of(&self, field: &Field) -> Result<Option<Vec<u8>>> {
        let Some(value) = field.attributes.get("default") else {
            return Ok(None);
        };
        let mut encoder = DefaultEncoder {
            schema: self,
            out: Vec::new(),
            steps_left: 1 << 20,
        };
        match encoder.value(field.type_id, value, 0) {
            Some(()) => Ok(Some(encoder.out)),
            None => Err(error!(
                Schema,
                "the default {value} is not a value of {}",
                self.describe(field.type_id)
            )),
        }
    }
}

struct DefaultEncoder<'a> {
    schema: &'a Schema,
    out: Vec<u8>,
    /// Bounds the work, since defaults can include one another and each branch of a union is tried.
    steps_left: usize,
}

impl DefaultEncoder<'_> {
    fn value(&mut self, id: TypeId, value: &Value, depth: usize) -> Option<()> {
        self.steps_left = self
            .steps_left
            .checked_sub(1)
            .filter(|_| depth < MAX_DEPTH)?;
        let schema = self.schema;
        let out = &mut self.out;
        match &schema[id].kind {
            TypeKind::Null => value.as_null()?,
            TypeKind::Boolean => out.push(value.as_bool()?.into()),
            TypeKind::Int => put_long(i32::try_from(value.as_i64()?).ok()?.into(), out),
            TypeKind::Long => put_long(value.as_i64()?, out),
            TypeKind::Float => out.extend((float(value)? as f32).to_le_bytes()),
            TypeKind::Double => out.extend(float(value)?.to_le_bytes()),
            TypeKind::String => put_bytes(value.as_str()?.as_bytes(), out),
            TypeKind::Bytes => put_bytes(&code_points(value)?, out),
            TypeKind::Fixed(size) => {
                out.extend(code_points(value).filter(|bytes| bytes.len() == *size)?)
            }
            TypeKind::Enum(symbols) => put_long(
                *symbols.positions.get(value.as_str()?.as_bytes())? as i64,
                out,
            ),
            TypeKind::Array(items) => self.items(
                *items,
                value.as_array()?.iter().map(|item| (None, item)),
                depth,
            )?,
            TypeKind::Map(values) => {
                self.items(
                    *values,
                    value
                        .as_object()?
                        .iter()
                        .map(|(key, value)| (Some(key), value)),
                    depth,
                )?;
            }
            TypeKind::Record(record) => {
                let given = value.as_object()?;
                for field in &record.fields {
                    let value = given.get(&field.name).or(field.attributes.get("default"))?;
                    self.value(field.type_id, value, depth + 1)?;
                }
            }
            // The first branch that fits is taken, which need not be the union's first.
            TypeKind::Union(branches) => {
                let start = out.len();
                branches.iter().zip(0..).find_map(|(branch, index)| {
                    self.out.truncate(start);
                    put_long(index, &mut self.out);
                    self.value(*branch, value, depth + 1)
                })?;
            }
        }
        Some(())
    }

    fn items<'v>(
        &mut self,
        id: TypeId,
        items: impl ExactSizeIterator<Item = (Option<&'v String>, &'v Value)>,
        depth: usize,
    ) -> Option<()> {
        if items.len() > 0 {
            put_long(items.len() as i64, &mut self.out);
        }
        for (key, item) in items {
            if let Some(key) = key {
                put_bytes(key.as_bytes(), &mut self.out);
            }
            self.value(id, item, depth + 1)?;
        }
        self.out.push(0);
        Some(())
    }
}

/// JSON has no number for NaN or an infinity, so Java's Avro writes them as strings.
fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| {
        value
            .as_str()?
            .parse()
            .ok()
            .filter(|number: &f64| !number.is_finite())
    })
}

/// The default of a bytes or fixed type is a string with one code point from 0 to 255 for each
/// byte.
fn code_points(value: &Value) -> Option<Vec<u8>> {
    value
        .as_str()?
        .chars()
        .map(|character| u8::try_from(character).ok())
        .collect()
}
