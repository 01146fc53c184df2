//! The Arrow schema that an Avro schema reads as.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Metadata, UnionFields, UnionMode};
use serde_json::{Value, json};

use super::{Attributes, Kind, Logical, Record, Schema, Type, TypeId, check_depth, keys};
use crate::error::{Result, error};
use crate::schema::column_path::FIELD_ID_KEY;
use crate::settings::limits::{Limit, Limits};

pub(crate) struct Mapping<'a> {
    pub(crate) views: bool,
    /// How many levels of a record may lie inside one another. The next has the type `Null`.
    pub(crate) recursion_depth: usize,
    pub(crate) limits: &'a Limits,
}

pub(crate) fn to_arrow(schema: &Schema, mapping: Mapping<'_>) -> Result<arrow_schema::Schema> {
    let mut mapper = Mapper {
        schema,
        mapping,
        open: Vec::new(),
        fields: 0,
        bytes: 0,
    };
    let root = &schema[schema.root];
    let Kind::Record(record) = &root.kind else {
        let value = mapper.field("value", schema.root, Metadata::default(), 1)?;
        return Ok(arrow_schema::Schema::new_with_metadata(
            vec![value],
            [(keys::BARE, "true")],
        ));
    };
    let mut metadata = Metadata::default();
    describe_type(root, &mut metadata);
    metadata.retain(|key, _| keys::is_reserved(key));
    Ok(arrow_schema::Schema::new_with_metadata(
        mapper.record(schema.root, record, 0)?,
        metadata,
    ))
}

struct Mapper<'a> {
    schema: &'a Schema,
    mapping: Mapping<'a>,
    /// The records that enclose the field at hand.
    open: Vec<TypeId>,
    // Each use of a named type is a copy, so a short schema can stand for a vast one.
    fields: u64,
    bytes: u64,
}

/// About the memory that a field, and each entry of its metadata, takes beside its text.
const OVERHEAD: usize = 256;

impl Mapper<'_> {
    fn record(&mut self, id: TypeId, record: &Record, depth: usize) -> Result<Fields> {
        self.open.push(id);
        let fields = record.fields.iter().map(|field| {
            self.field(
                &field.name,
                field.type_id,
                describe_field(&field.attributes),
                depth + 1,
            )
        });
        let fields = fields.collect();
        self.open.pop();
        fields
    }

    fn field(
        &mut self,
        name: &str,
        id: TypeId,
        mut metadata: Metadata,
        depth: usize,
    ) -> Result<Field> {
        let optional = self.schema.optional(id);
        if let Some((0, _)) = optional {
            metadata.insert(keys::NULL_SECOND, "true");
        }
        let id = optional.map_or(id, |(_, id)| id);
        describe_type(&self.schema[id], &mut metadata);
        let text: usize = metadata
            .iter()
            .map(|(key, value)| key.len() + value.len() + OVERHEAD)
            .sum();
        self.fields += 1;
        self.bytes += (name.len() + text + OVERHEAD) as u64;
        self.mapping.limits.check(Limit::Columns, self.fields)?;
        self.mapping.limits.check(Limit::MetadataSize, self.bytes)?;
        check_depth(self.mapping.limits, depth)?;
        let data_type = self.data_type(id, depth).map_err(|it| it.in_column(name))?;
        let nullable = match &data_type {
            DataType::Null => true,
            DataType::Union(branches, _) => branches.iter().any(|(_, it)| it.is_nullable()),
            _ => optional.is_some(),
        };
        Ok(Field::new(name, data_type, nullable).with_metadata(metadata))
    }

    fn data_type(&mut self, id: TypeId, depth: usize) -> Result<DataType> {
        let it = &self.schema[id];
        if let Some(logical) = it.logical {
            return Ok(logical.data_type());
        }
        let views = self.mapping.views;
        let string = if views {
            DataType::Utf8View
        } else {
            DataType::Utf8
        };
        let id_of =
            |key| Metadata::from_iter(field_id(&it.attributes, key).map(|id| (FIELD_ID_KEY, id)));
        Ok(match &it.kind {
            Kind::Null => DataType::Null,
            Kind::Boolean => DataType::Boolean,
            Kind::Int => DataType::Int32,
            Kind::Long => DataType::Int64,
            Kind::Float => DataType::Float32,
            Kind::Double => DataType::Float64,
            Kind::Bytes if views => DataType::BinaryView,
            Kind::Bytes => DataType::Binary,
            Kind::String => string,
            Kind::Fixed(size) => DataType::FixedSizeBinary(*size as i32),
            Kind::Enum(_) => {
                DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
            }
            Kind::Array(items) => DataType::List(
                self.field("item", *items, id_of("element-id"), depth + 1)?
                    .into(),
            ),
            Kind::Map(values) => {
                let key = Field::new(Field::MAP_KEY_FIELD_DEFAULT_NAME, string, false)
                    .with_metadata(id_of("key-id"));
                let value = self.field(
                    Field::MAP_VALUE_FIELD_DEFAULT_NAME,
                    *values,
                    id_of("value-id"),
                    depth + 1,
                )?;
                let entries = Field::new_struct(
                    Field::MAP_ENTRIES_FIELD_DEFAULT_NAME,
                    vec![key, value],
                    false,
                );
                DataType::Map(Arc::new(entries), false)
            }
            Kind::Record(record) => {
                if self.open.iter().filter(|open| **open == id).count()
                    >= self.mapping.recursion_depth
                {
                    return Ok(DataType::Null);
                }
                DataType::Struct(self.record(id, record, depth)?)
            }
            Kind::Union(branches) if branches.is_empty() => DataType::Null,
            Kind::Union(branches) if branches.len() > 128 => {
                return Err(error!(
                    Unsupported,
                    "a union has {} branches, and Arrow allows 128",
                    branches.len()
                ));
            }
            Kind::Union(branches) => {
                let branches = branches.iter().zip(0..=i8::MAX).map(|(id, type_id)| {
                    let field = self.field(
                        &branch_name(&self.schema[*id]),
                        *id,
                        Metadata::default(),
                        depth + 1,
                    )?;
                    Ok((type_id, Arc::new(field)))
                });
                DataType::Union(branches.collect::<Result<UnionFields>>()?, UnionMode::Dense)
            }
        })
    }
}

/// The name that arrow-avro gives a union's child.
fn branch_name(it: &Type) -> String {
    match (&it.name, it.logical) {
        (Some(name), _) => name.to_string(),
        (None, Some(Logical::Timestamp(unit))) => branch_word(Logical::Timestamp(unit)) + "_utc",
        (None, Some(Logical::LocalTimestamp(unit))) => {
            branch_word(Logical::Timestamp(unit)) + "_local"
        }
        (None, Some(Logical::Elapsed(_))) => "duration".to_owned(),
        (None, Some(logical)) => branch_word(logical),
        (None, None) => it.kind.word().to_owned(),
    }
}

fn branch_word(logical: Logical) -> String {
    logical.name().replace('-', "_")
}

fn field_id(attributes: &Attributes, key: &str) -> Option<String> {
    Some(
        i32::try_from(attributes.get(key)?.as_i64()?)
            .ok()?
            .to_string(),
    )
}

fn describe_field(attributes: &Attributes) -> Metadata {
    let (mut metadata, mut others) = (Metadata::default(), Attributes::new());
    for (key, value) in attributes {
        match (key.as_str(), value, field_id(attributes, key)) {
            ("doc", Value::String(doc), _) => metadata.insert(keys::DOC, doc),
            ("default", _, _) => metadata.insert(keys::DEFAULT, value.to_string()),
            ("field-id", _, Some(id)) => metadata.insert(FIELD_ID_KEY, id),
            (_, Value::String(text), _) if keys::is_free(key) => metadata.insert(key, text),
            _ => {
                others.insert(key.clone(), value.clone());
                continue;
            }
        };
    }
    if !others.is_empty() {
        metadata.insert(keys::FIELD_ATTRIBUTES, Value::Object(others).to_string());
    }
    metadata
}

fn describe_type(it: &Type, metadata: &mut Metadata) {
    if let Some(name) = &it.name {
        metadata.insert(keys::NAME, &name.simple);
        if !name.namespace.is_empty() {
            metadata.insert(keys::NAMESPACE, &name.namespace);
        }
    }
    match (&it.kind, it.logical) {
        (Kind::Enum(symbols), _) => {
            metadata.extend([(keys::SYMBOLS, json!(symbols.list).to_string())])
        }
        (Kind::Fixed(size), Some(Logical::Decimal { .. })) => {
            metadata.extend([(keys::SIZE, size.to_string())])
        }
        (_, Some(Logical::Uuid)) => {
            metadata.extend([
                (keys::LOGICAL_TYPE, "uuid"),
                (keys::EXTENSION, keys::UUID_EXTENSION),
            ]);
        }
        _ => {}
    }
    let mut others = it.attributes.clone();
    others.retain(|key, _| !["element-id", "key-id", "value-id"].contains(&key.as_str()));
    for (key, value) in &others {
        // arrow-avro shows each under its own key, as JSON but for the logical type.
        if let (keys::LOGICAL_TYPE, Value::String(name)) = (key.as_str(), value) {
            metadata.insert(key, name);
        } else if keys::is_free(key) && !key.starts_with("ARROW:") && !metadata.contains_key(key) {
            metadata.insert(key, value.to_string());
        }
    }
    if !others.is_empty() {
        metadata.insert(keys::TYPE_ATTRIBUTES, Value::Object(others).to_string());
    }
}
