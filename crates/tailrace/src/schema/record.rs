//! A schema as the JSON that `tailrace schema --json` prints, in both directions.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};
use serde::{Deserialize, Serialize};

use super::type_name::{shown_children, type_name};
use super::type_parser::parse_type_with_members;
use super::unify::entry;
use crate::array::types::{item, value_type, with_item, with_values};
use crate::error::{Result, error};

type Metadata = BTreeMap<String, String>;

/// A schema in a form for serde. Only names and types have to be given.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SchemaRecord {
    fields: Vec<FieldRecord>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FieldRecord {
    name: String,
    r#type: String,
    nullable: Option<bool>,
    #[serde(default)]
    metadata: Metadata,
    #[serde(default)]
    fields: Vec<Self>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ordered: Option<bool>,
}

impl SchemaRecord {
    /// The record of `schema`.
    pub fn new(schema: &Schema) -> Self {
        let fields = schema.fields().iter();
        Self {
            fields: fields.map(|field| FieldRecord::new(field)).collect(),
            metadata: sorted(schema.metadata()),
        }
    }

    /// The schema that it describes.
    pub fn to_schema(&self) -> Result<Schema> {
        let fields = self.fields.iter().map(FieldRecord::to_field);
        let mut schema = Schema::new(fields.collect::<Result<Vec<_>>>()?);
        schema.metadata.extend(self.metadata.clone());
        Ok(schema)
    }
}

fn sorted(metadata: &arrow_schema::Metadata) -> Metadata {
    let pairs = metadata.iter();
    pairs
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

impl FieldRecord {
    fn new(field: &Field) -> Self {
        let children = shown_children(field.data_type()).into_iter();
        Self {
            name: field.name().clone(),
            r#type: type_name(field.data_type()),
            nullable: Some(field.is_nullable()),
            metadata: sorted(field.metadata()),
            fields: children.map(Self::new).collect(),
            ordered: field.dict_is_ordered(),
        }
    }

    fn to_field(&self) -> Result<FieldRef> {
        self.build().map_err(|error| error.in_column(&self.name))
    }

    fn build(&self) -> Result<FieldRef> {
        let mut field = parse_type_with_members(&self.r#type, &self.names_below())?;
        if !self.fields.is_empty() {
            let children = self.fields.iter().map(Self::to_field);
            let full = with_children(field.data_type(), children.collect::<Result<_>>()?);
            let agrees = |full: &DataType| type_name(full) == type_name(field.data_type());
            let full = full.filter(agrees).ok_or_else(|| {
                error!(
                    Usage,
                    "its `type` and its `fields` disagree; change both, or leave out `fields`"
                )
            })?;
            field.set_data_type(full);
        }
        field.metadata_mut().extend(self.metadata.clone());
        let field = field
            .with_name(&self.name)
            .with_nullable(self.nullable.unwrap_or(true));
        Ok(Arc::new(
            field.with_dict_is_ordered(self.ordered.unwrap_or(false)),
        ))
    }

    fn names_below(&self) -> Vec<&str> {
        let below = self.fields.iter().flat_map(Self::names_below);
        below
            .chain(self.fields.iter().map(|it| it.name.as_str()))
            .collect()
    }
}

/// The reverse of [`shown_children`]. A type's name lacks their nullability and metadata.
fn with_children(data_type: &DataType, mut children: Vec<FieldRef>) -> Option<DataType> {
    let values = match value_type(data_type) {
        DataType::Struct(_) => DataType::Struct(children.into()),
        DataType::Union(_, mode) => DataType::Union(
            arrow_schema::UnionFields::try_from_fields(children).ok()?,
            *mode,
        ),
        DataType::Map(entries, is_sorted) if entry(entries).len() == children.len() => {
            children[0] = Arc::new(Field::clone(&children[0]).with_nullable(false));
            let entries = Field::clone(entries).with_data_type(DataType::Struct(children.into()));
            DataType::Map(Arc::new(entries), *is_sorted)
        }
        list if item(list).is_some() && children.len() == 1 => with_item(list, children.pop()?),
        _ => return None,
    };
    Some(with_values(data_type, values))
}
