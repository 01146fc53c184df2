//! Derives the Arrow schema that an Avro schema is read as.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Metadata, UnionFields, UnionMode};
use serde_json::{Value, json};

use super::{
    Attributes, Logical, Record, Schema, Type, TypeId, TypeKind, arrow_attributes, check_depth,
    keys,
};
use crate::array::types::value_type;
use crate::error::{Result, error};
use crate::schema::column_path::FIELD_ID_KEY;
use crate::schema::foreign_metadata::UNION_KEY;
use crate::schema::unions::OWN_TYPE;
use crate::settings::limits::{Limit, Limits};

pub(crate) struct MappingOptions<'a> {
    pub(crate) views: bool,
    /// How many levels of a recursive record to unroll. The next level gets the type `Null`.
    pub(crate) recursion_depth: usize,
    pub(crate) limits: &'a Limits,
}

pub(crate) fn to_arrow(
    schema: &Schema,
    mapping: MappingOptions<'_>,
) -> Result<arrow_schema::Schema> {
    let mut mapper = ArrowMapper {
        schema,
        mapping,
        open: Vec::new(),
        fields: 0,
        bytes: 0,
    };
    let root = &schema[schema.root];
    let TypeKind::Record(record) = &root.kind else {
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

struct ArrowMapper<'a> {
    schema: &'a Schema,
    mapping: MappingOptions<'a>,
    /// The records that enclose the current field.
    open: Vec<TypeId>,
    // Totals for the limits. Each use of a named type is a copy, so a short schema can expand to a
    // huge one.
    fields: u64,
    bytes: u64,
}

/// The estimated memory of a field or a metadata entry, without its text.
const FIELD_OVERHEAD: usize = 256;

impl ArrowMapper<'_> {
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
        let mut is_nullable = optional.is_some();
        let mut id = optional.map_or(id, |(_, id)| id);
        if let (Some((own, _)), TypeKind::Union(branches)) =
            (self.schema.collapsed(id), &self.schema[id].kind)
        {
            let name = |branch: &TypeId| {
                if *branch == own {
                    OWN_TYPE
                } else {
                    self.schema[*branch].kind.type_name()
                }
            };
            metadata.insert(
                UNION_KEY,
                json!(branches.iter().map(name).collect::<Vec<_>>()).to_string(),
            );
            is_nullable = branches.iter().any(|branch| self.schema[*branch].is_null());
            id = own;
        }
        describe_type(&self.schema[id], &mut metadata);
        let text: usize = metadata
            .iter()
            .map(|(key, value)| key.len() + value.len() + FIELD_OVERHEAD)
            .sum();
        self.fields += 1;
        self.bytes += (name.len() + text + FIELD_OVERHEAD) as u64;
        self.mapping.limits.check(Limit::Columns, self.fields)?;
        self.mapping.limits.check(Limit::MetadataSize, self.bytes)?;
        check_depth(self.mapping.limits, depth)?;
        let data_type = self
            .data_type(id, depth)
            .map_err(|cause| cause.in_column(name))?;
        let nullable = match &data_type {
            DataType::Null => true,
            DataType::Union(branches, _) => branches.iter().any(|(_, branch)| branch.is_nullable()),
            _ => is_nullable,
        };
        let field = Field::new(name, data_type, nullable).with_metadata(metadata);
        Ok(arrow_attributes::apply(&self.schema[id].attributes, field))
    }

    fn data_type(&mut self, id: TypeId, depth: usize) -> Result<DataType> {
        let avro_type = &self.schema[id];
        if let Some(logical) = avro_type.logical {
            return Ok(logical.data_type());
        }
        let views = self.mapping.views;
        let string = if views {
            DataType::Utf8View
        } else {
            DataType::Utf8
        };
        let id_of = |key| {
            Metadata::from_iter(field_id(&avro_type.attributes, key).map(|id| (FIELD_ID_KEY, id)))
        };
        Ok(match &avro_type.kind {
            TypeKind::Null => DataType::Null,
            TypeKind::Boolean => DataType::Boolean,
            TypeKind::Int => DataType::Int32,
            TypeKind::Long => DataType::Int64,
            TypeKind::Float => DataType::Float32,
            TypeKind::Double => DataType::Float64,
            TypeKind::Bytes if views => DataType::BinaryView,
            TypeKind::Bytes => DataType::Binary,
            TypeKind::String => string,
            TypeKind::Fixed(size) => DataType::FixedSizeBinary(*size as i32),
            TypeKind::Enum(_) => {
                DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
            }
            TypeKind::Array(items) => {
                let item = self.field("item", *items, id_of("element-id"), depth + 1)?;
                match avro_type
                    .attributes
                    .get(keys::LOGICAL_TYPE)
                    .is_some_and(|name| name == "map")
                    && is_map_entry(&item)
                {
                    true => DataType::Map(
                        item.with_name(Field::MAP_ENTRIES_FIELD_DEFAULT_NAME).into(),
                        false,
                    ),
                    false => DataType::List(item.into()),
                }
            }
            TypeKind::Map(values) => {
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
            TypeKind::Record(record) => {
                if self.open.iter().filter(|open| **open == id).count()
                    >= self.mapping.recursion_depth
                {
                    return Ok(DataType::Null);
                }
                DataType::Struct(self.record(id, record, depth)?)
            }
            TypeKind::Union(branches) if branches.is_empty() => DataType::Null,
            TypeKind::Union(branches) if branches.len() > 128 => {
                return Err(error!(
                    Unsupported,
                    "a union has {} branches, and Arrow allows 128",
                    branches.len()
                ));
            }
            TypeKind::Union(branches) => {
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

/// Whether `item` is a key and a value, of a map that Avro's own cannot hold.
fn is_map_entry(item: &Field) -> bool {
    let DataType::Struct(pair) = item.data_type() else {
        return false;
    };
    pair.len() == 2
        && !item.is_nullable()
        && !pair[0].is_nullable()
        && !value_type(pair[0].data_type()).is_string()
}

/// The name that arrow-avro gives a union's child.
fn branch_name(avro_type: &Type) -> String {
    match (&avro_type.name, avro_type.logical) {
        (Some(name), _) => name.to_string(),
        (None, Some(Logical::Timestamp(unit))) => {
            snake_case_name(Logical::Timestamp(unit)) + "_utc"
        }
        (None, Some(Logical::LocalTimestamp(unit))) => {
            snake_case_name(Logical::Timestamp(unit)) + "_local"
        }
        (None, Some(Logical::ArrowDuration(_))) => "duration".to_owned(),
        (None, Some(logical)) => snake_case_name(logical),
        (None, None) => avro_type.kind.type_name().to_owned(),
    }
}

fn snake_case_name(logical: Logical) -> String {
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
    let mut metadata = Metadata::default();
    let mut others = Attributes::new();
    for (key, value) in attributes {
        match (key.as_str(), value, field_id(attributes, key)) {
            ("doc", Value::String(doc), _) => metadata.insert(keys::DOC, doc),
            ("default", _, _) => metadata.insert(keys::DEFAULT, value.to_string()),
            ("field-id", _, Some(id)) => metadata.insert(FIELD_ID_KEY, id),
            (_, Value::String(text), _) if keys::is_custom(key) => metadata.insert(key, text),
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

fn describe_type(avro_type: &Type, metadata: &mut Metadata) {
    if let Some(name) = &avro_type.name {
        metadata.insert(keys::NAME, &name.simple);
        if !name.namespace.is_empty() {
            metadata.insert(keys::NAMESPACE, &name.namespace);
        }
    }
    match (&avro_type.kind, avro_type.logical) {
        (TypeKind::Enum(symbols), _) => {
            metadata.extend([(keys::SYMBOLS, json!(symbols.list).to_string())])
        }
        (TypeKind::Fixed(size), Some(Logical::Decimal { .. })) => {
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
    let mut others = avro_type.attributes.clone();
    others.retain(|key, _| {
        !["element-id", "key-id", "value-id"].contains(&key.as_str())
            && !arrow_attributes::KEYS.contains(&key.as_str())
    });
    for (key, value) in &others {
        // arrow-avro puts each attribute under its own key: the logical type as plain text, and the
        // others as JSON.
        if let (keys::LOGICAL_TYPE, Value::String(name)) = (key.as_str(), value) {
            metadata.insert(key, name);
        } else if keys::is_custom(key) && !key.starts_with("ARROW:") && !metadata.contains_key(key)
        {
            metadata.insert(key, value.to_string());
        }
    }
    if !others.is_empty() {
        metadata.insert(keys::TYPE_ATTRIBUTES, Value::Object(others).to_string());
    }
}
