//! Builds the schema's tree from the footer's list of elements, within the reader's limits.

use super::enums::{Repetition, Type};
use super::logical_type::UnknownType;
use super::schema_element::{AnnotationSource, SchemaElement};
use super::thrift::decode::{ThriftReader, required};
use super::types::{ColumnType, LogicalType, PhysicalType};
use crate::error::{Error, Result, error};
use crate::settings::limits::{Limit, Limits};

/// A file's schema in Parquet's own terms.
#[derive(Debug)]
pub(crate) struct SchemaDescriptor {
    /// The children of the root.
    pub(crate) fields: Vec<SchemaNode>,
    /// The leaves, in the order of each row group's column chunks.
    pub(crate) columns: Vec<ColumnDescriptor>,
}

#[derive(Debug)]
pub(crate) struct SchemaNode {
    pub(crate) name: String,
    pub(crate) repetition: Repetition,
    pub(crate) field_id: Option<i32>,
    pub(crate) unknown: Option<UnknownType>,
    pub(crate) content: NodeContent,
}

#[derive(Debug)]
pub(crate) enum NodeContent {
    /// An index into [`SchemaDescriptor::columns`].
    Column(usize),
    Group {
        logical: Option<LogicalType>,
        children: Vec<SchemaNode>,
    },
}

/// A leaf of the schema.
#[derive(Debug)]
pub(crate) struct ColumnDescriptor {
    pub(crate) path: Vec<String>,
    pub(crate) field_id: Option<i32>,
    /// Its logical type is one that may annotate its physical type.
    pub(crate) column_type: ColumnType,
    pub(crate) annotation_source: AnnotationSource,
}

impl SchemaDescriptor {
    pub(super) fn decode<'a>(thrift: &mut ThriftReader<'a>, limits: &'a Limits) -> Result<Self> {
        let mut elements = Vec::new();
        thrift.items(|thrift| {
            limits.check(Limit::Columns, elements.len() as u64)?;
            elements.push(SchemaElement::decode(thrift)?);
            Ok(())
        })?;
        let mut builder = TreeBuilder {
            elements: elements.into_iter(),
            limits,
            path: Vec::new(),
            all_path_bytes: 0,
            columns: Vec::new(),
        };
        let root = builder.next_element()?;
        let fields = builder.children(&root, Ancestors::default())?;
        if builder.elements.len() > 0 {
            return Err(error!(Corrupt, "the schema has fields outside its root"));
        }
        Ok(Self {
            fields,
            columns: builder.columns,
        })
    }
}

/// What the limits count of the way from the root to an element.
#[derive(Clone, Copy, Default)]
struct Ancestors {
    /// The repeated group inside a list or map does not count, since Arrow has no such level.
    depth: u64,
    path_bytes: u64,
    parent_is_list_or_map: bool,
}

struct TreeBuilder<'a> {
    elements: std::vec::IntoIter<SchemaElement<'a>>,
    limits: &'a Limits,
    /// The names of the groups around the next element.
    path: Vec<&'a str>,
    all_path_bytes: u64,
    columns: Vec<ColumnDescriptor>,
}

impl<'a> TreeBuilder<'a> {
    fn next_element(&mut self) -> Result<SchemaElement<'a>> {
        self.elements
            .next()
            .ok_or_else(|| error!(Corrupt, "the schema has fewer fields than it claims"))
    }

    fn children(&mut self, group: &SchemaElement<'_>, above: Ancestors) -> Result<Vec<SchemaNode>> {
        (0..group.num_children.unwrap_or(0))
            .map(|_| self.node(above))
            .collect()
    }

    fn node(&mut self, above: Ancestors) -> Result<SchemaNode> {
        let element = self.next_element()?;
        // Arrow C++ and DuckDB take a missing one for its default.
        let repetition = element.repetition.unwrap_or(Repetition::REQUIRED);
        let is_repeated = repetition == Repetition::REPEATED;
        let here = Ancestors {
            depth: above.depth + u64::from(!(is_repeated && above.parent_is_list_or_map)),
            path_bytes: above.path_bytes + (element.name.len() + size_of::<String>()) as u64,
            parent_is_list_or_map: false,
        };
        self.limits.check(Limit::Depth, here.depth)?;
        self.path.push(element.name);
        let content = match (element.physical, element.num_children) {
            (Some(physical), None | Some(0)) => self.column(&element, physical, here)?,
            _ => self.group(&element, is_repeated, here)?,
        };
        self.path.pop();
        Ok(SchemaNode {
            name: element.name.to_owned(),
            repetition,
            field_id: element.field_id,
            unknown: element.unknown,
            content,
        })
    }

    fn column(
        &mut self,
        element: &SchemaElement<'_>,
        physical: Type,
        here: Ancestors,
    ) -> Result<NodeContent> {
        // Each leaf keeps a copy of its whole path.
        self.all_path_bytes += here.path_bytes;
        self.limits
            .check(Limit::MetadataSize, self.all_path_bytes)?;
        let name = element.name;
        let length = element.type_length.unwrap_or(0);
        if physical == Type::FIXED_LEN_BYTE_ARRAY && length < 0 {
            return Err(invalid_schema(format_args!(
                "`{name}` has values of {length} bytes"
            )));
        }
        let physical = required(PhysicalType::from_thrift(physical, length as usize), "type")?;
        let logical = element.annotation();
        if let Some(logical) = logical
            .as_ref()
            .filter(|logical| !logical.can_annotate(physical))
        {
            return Err(invalid_schema(format_args!(
                "`{name}` is stored as {physical:?}, which cannot hold {logical:?}"
            )));
        }
        self.columns.push(ColumnDescriptor {
            path: self.path.iter().copied().map(str::to_owned).collect(),
            field_id: element.field_id,
            column_type: ColumnType { physical, logical },
            annotation_source: element.annotation_source(),
        });
        Ok(NodeContent::Column(self.columns.len() - 1))
    }

    fn group(
        &mut self,
        element: &SchemaElement<'_>,
        is_repeated: bool,
        mut here: Ancestors,
    ) -> Result<NodeContent> {
        let logical = element.annotation();
        let is_map = !is_repeated && logical == Some(LogicalType::Map);
        here.parent_is_list_or_map = is_map || (!is_repeated && logical == Some(LogicalType::List));
        let children = self.children(element, here)?;
        if is_map
            && children
                .iter()
                .any(|child| matches!(child.content, NodeContent::Column(_)))
        {
            return Err(error!(
                Corrupt,
                "the map `{}` has no group of keys and values", element.name
            ));
        }
        Ok(NodeContent::Group { logical, children })
    }
}

/// The error for a schema that breaks a rule of LogicalTypes.md.
pub(crate) fn invalid_schema(reason: impl std::fmt::Display) -> Error {
    error!(Corrupt, "the schema is not valid: {reason}")
}
