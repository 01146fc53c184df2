//! Converts Parquet's schema to Arrow fields, and finds the levels of each.
//!
//! It follows "Nested Types" in LogicalTypes.md, with its backward-compatibility rules. Where those
//! leave a choice, as with the names and ids of list items, the result is that of arrow-rs.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::FIELD_ID_KEY;
use super::annotation::unknown_to_text;
use super::leaf_types::to_arrow_type;
use crate::error::{Result, error};
use crate::format::parquet::metadata::enums::Repetition;
use crate::format::parquet::metadata::schema::{
    ColumnDescriptor, NodeContent, SchemaDescriptor, SchemaNode, invalid_schema,
};
use crate::format::parquet::metadata::types::LogicalType;
use crate::schema::calendar::Rebase;
use crate::schema::foreign_metadata::UNKNOWN_ANNOTATION_KEY;
use crate::schema::projection::Pick;

/// An Arrow field, with its place in the levels of the columns under it.
#[derive(Clone, Debug)]
pub(crate) struct FieldNode {
    pub(crate) field: FieldRef,
    pub(crate) level_info: LevelInfo,
    /// A struct's fields, or the one item of a list or map. A leaf has none.
    pub(crate) children: Vec<FieldNode>,
    /// The index of its first column in the file.
    pub(crate) column: usize,
    /// Whether it is a group with the annotation `VARIANT`.
    pub(super) is_variant: bool,
    /// Set for a leaf whose values are in the Julian calendar.
    pub(crate) rebase: Option<Rebase>,
}

/// Says which entries of a column's levels are slots of a field's array, and which slots are null.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LevelInfo {
    /// The number of lists around the field. An entry with a higher repetition level continues a
    /// slot instead of starting one.
    pub(crate) rep_level: usize,
    /// The definition level from which a slot is not null.
    pub(crate) def_level: usize,
    /// The definition level from which the innermost of those lists has an item. An entry below it
    /// is no slot of this field.
    pub(crate) repeated_ancestor_def_level: usize,
}

impl LevelInfo {
    /// The levels of a child with this repetition.
    fn child(self, repetition: Repetition) -> Self {
        match repetition {
            Repetition::OPTIONAL => Self {
                def_level: self.def_level + 1,
                ..self
            },
            Repetition::REPEATED => Self {
                rep_level: self.rep_level + 1,
                def_level: self.def_level + 1,
                repeated_ancestor_def_level: self.def_level + 1,
            },
            _ => self,
        }
    }
}

impl FieldNode {
    /// The part of this node that `pick` selects.
    pub(crate) fn pruned(&self, pick: &Pick) -> Self {
        let Some(picks) = &pick.children else {
            return self.clone();
        };
        let children = picks
            .iter()
            .map(|pick| self.children[pick.index].pruned(pick))
            .collect();
        Self {
            field: pick.field(&self.field),
            children,
            ..*self
        }
    }

    /// Calls `visit` with each leaf under it, depth first.
    pub(crate) fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        if self.children.is_empty() {
            visit(self);
        }
        self.children
            .iter()
            .for_each(|child| child.for_each_leaf(visit));
    }
}

pub(super) fn fields_of(nodes: &[FieldNode]) -> Fields {
    nodes.iter().map(|node| Arc::clone(&node.field)).collect()
}

/// The top-level fields of a file. Groups without any column are left out, at every depth.
pub(crate) fn to_arrow_fields(schema: &SchemaDescriptor) -> Result<Vec<FieldNode>> {
    Converter {
        columns: &schema.columns,
    }
    .struct_fields(&schema.fields, LevelInfo::default())
}

/// A [`FieldNode`] that still lacks its name and nullability.
struct TypeNode {
    data_type: DataType,
    level_info: LevelInfo,
    children: Vec<FieldNode>,
    column: usize,
    is_variant: bool,
    /// An annotation that we do not know, as text.
    unknown: Option<String>,
}

impl TypeNode {
    /// `None` if there are no children.
    fn nested(
        data_type: DataType,
        level_info: LevelInfo,
        children: Vec<FieldNode>,
    ) -> Option<Self> {
        let column = children.first()?.column;
        Some(Self {
            data_type,
            level_info,
            children,
            column,
            is_variant: false,
            unknown: None,
        })
    }

    fn list(item: FieldNode, level_info: LevelInfo) -> Option<Self> {
        Self::nested(
            DataType::List(Arc::clone(&item.field)),
            level_info,
            vec![item],
        )
    }

    fn into_field(self, name: &str, nullable: bool, field_id: Option<i32>) -> FieldNode {
        let mut field = Field::new(name, self.data_type, nullable);
        if let Some(id) = field_id {
            field.metadata_mut().insert(FIELD_ID_KEY, id.to_string());
        }
        field
            .metadata_mut()
            .extend(self.unknown.map(|text| (UNKNOWN_ANNOTATION_KEY, text)));
        FieldNode {
            field: Arc::new(field),
            is_variant: self.is_variant,
            rebase: None,
            level_info: self.level_info,
            children: self.children,
            column: self.column,
        }
    }
}

/// Its methods give `None` for a group without any column.
struct Converter<'a> {
    columns: &'a [ColumnDescriptor],
}

impl Converter<'_> {
    fn struct_fields(&self, nodes: &[SchemaNode], parent: LevelInfo) -> Result<Vec<FieldNode>> {
        let convert = |node: &SchemaNode| {
            self.field(node, parent)
                .map_err(|cause| cause.in_column(&node.name))
                .transpose()
        };
        nodes.iter().filter_map(convert).collect()
    }

    fn field(&self, node: &SchemaNode, parent: LevelInfo) -> Result<Option<FieldNode>> {
        let nullable = node.repetition == Repetition::OPTIONAL;
        let converted = self.field_type(node, parent)?;
        Ok(converted.map(|converted| converted.into_field(&node.name, nullable, node.field_id)))
    }

    fn field_type(&self, node: &SchemaNode, parent: LevelInfo) -> Result<Option<TypeNode>> {
        let is_repeated = node.repetition == Repetition::REPEATED;
        let levels = parent.child(node.repetition);
        match &node.content {
            NodeContent::Group {
                logical: Some(logical @ (LogicalType::List | LogicalType::Map)),
                children,
            } => {
                let repeated = match &children[..] {
                    [child] if child.repetition == Repetition::REPEATED && !is_repeated => child,
                    _ => {
                        return Err(invalid_schema(
                            "a list or map must be optional or required, and hold one repeated field",
                        ));
                    }
                };
                let converted = match logical {
                    LogicalType::Map => self.map(node, repeated, levels)?,
                    _ => self.list(node, repeated, levels)?,
                };
                let unknown = node
                    .unknown
                    .as_ref()
                    .map(|unknown| unknown_to_text(unknown, None));
                Ok(converted.map(|converted| TypeNode {
                    unknown,
                    ..converted
                }))
            }
            // A repeated field outside a list or map is a required list of required items.
            _ if is_repeated => self.two_level_list(node, parent),
            _ => self.leaf_or_struct(node, levels),
        }
    }

    /// Ignores the node's repetition, and whether a group is annotated as a list or map.
    fn leaf_or_struct(&self, node: &SchemaNode, levels: LevelInfo) -> Result<Option<TypeNode>> {
        let unknown = |physical| Some(unknown_to_text(node.unknown.as_ref()?, physical));
        match &node.content {
            NodeContent::Column(column) => {
                let data_type = to_arrow_type(&self.columns[*column].column_type)?;
                // Levels are decoded into bytes.
                if levels.def_level > usize::from(u8::MAX) {
                    return Err(error!(
                        Unsupported,
                        "its nesting has no counterpart in Arrow"
                    ));
                }
                Ok(Some(TypeNode {
                    data_type,
                    level_info: levels,
                    children: Vec::new(),
                    column: *column,
                    is_variant: false,
                    unknown: unknown(Some(self.columns[*column].column_type.physical)),
                }))
            }
            NodeContent::Group { logical, children } => {
                let children = self.struct_fields(children, levels)?;
                let group =
                    TypeNode::nested(DataType::Struct(fields_of(&children)), levels, children);
                Ok(group.map(|group| TypeNode {
                    is_variant: *logical == Some(LogicalType::Variant),
                    unknown: unknown(None),
                    ..group
                }))
            }
        }
    }

    /// The list whose items are the `repeated` field itself.
    fn two_level_list(&self, repeated: &SchemaNode, levels: LevelInfo) -> Result<Option<TypeNode>> {
        let inside = levels.child(Repetition::REPEATED);
        let item = match map_entries(repeated) {
            Some(entries) => self.map(repeated, entries, inside)?,
            None => self.leaf_or_struct(repeated, inside)?,
        };
        Ok(item
            .and_then(|item| TypeNode::list(item.into_field(&repeated.name, false, None), levels)))
    }

    fn list(
        &self,
        list: &SchemaNode,
        repeated: &SchemaNode,
        levels: LevelInfo,
    ) -> Result<Option<TypeNode>> {
        let Some(element) = three_level_element(list, repeated) else {
            return self.two_level_list(repeated, levels);
        };
        let item = self.field(element, levels.child(Repetition::REPEATED))?;
        Ok(item.and_then(|item| TypeNode::list(item, levels)))
    }

    fn map(
        &self,
        map: &SchemaNode,
        key_value: &SchemaNode,
        levels: LevelInfo,
    ) -> Result<Option<TypeNode>> {
        let pair = match &key_value.content {
            NodeContent::Group { children, .. } => &children[..],
            NodeContent::Column(_) => &[],
        };
        let (key, value) = match pair {
            // A map may have no values ("Maps"). Arrow's may not, so it becomes a list of keys.
            [_] => return self.list(map, key_value, levels),
            [key, value] if ![key.repetition, value.repetition].contains(&Repetition::REPEATED) => {
                (key, value)
            }
            _ => {
                return Err(invalid_schema(
                    "a map's entries must be a key and a value, and neither may be repeated",
                ));
            }
        };
        let inside = levels.child(Repetition::REPEATED);
        // Some writers make keys optional, against the rules. Such a key takes a definition level,
        // but Arrow's keys are never nullable.
        let key = self
            .field_type(key, inside)?
            .map(|converted| converted.into_field(&key.name, false, key.field_id));
        let pair = match (key, self.field(value, inside)?) {
            (Some(key), Some(value)) => vec![key, value],
            (None, None) => Vec::new(),
            _ => {
                return Err(error!(
                    Unsupported,
                    "a map has keys or values without any field"
                ));
            }
        };
        let entries = TypeNode::nested(DataType::Struct(fields_of(&pair)), inside, pair);
        Ok(entries.and_then(|entries| {
            let entries = entries.into_field(&key_value.name, false, None);
            TypeNode::nested(
                DataType::Map(Arc::clone(&entries.field), false),
                levels,
                vec![entries],
            )
        }))
    }
}

/// The element of a list with the standard three levels. `None` if it has a legacy layout, in which
/// `repeated` is the element ("Lists", "Backward-compatibility rules").
fn three_level_element<'a>(list: &SchemaNode, repeated: &'a SchemaNode) -> Option<&'a SchemaNode> {
    let NodeContent::Group { logical, children } = &repeated.content else {
        return None;
    };
    let [element] = &children[..] else {
        return None;
    };
    let has_legacy_name =
        repeated.name == "array" || repeated.name.strip_suffix("_tuple") == Some(&list.name);
    // Rule 3, a legacy list of lists, comes before rule 4 on names. Like arrow-rs, this takes the
    // repeated child as the inner list even if `repeated` is not annotated as one.
    let is_list = *logical == Some(LogicalType::List) || element.repetition == Repetition::REPEATED;
    ((is_list || !has_legacy_name) && map_entries(repeated).is_none()).then_some(element)
}

/// The entries of a repeated group that is itself a map, as parquet-avro writes a list's items.
fn map_entries(repeated: &SchemaNode) -> Option<&SchemaNode> {
    let NodeContent::Group {
        logical: Some(LogicalType::Map),
        children,
    } = &repeated.content
    else {
        return None;
    };
    match &children[..] {
        [
            entries @ SchemaNode {
                repetition: Repetition::REPEATED,
                content: NodeContent::Group { .. },
                ..
            },
        ] => Some(entries),
        _ => None,
    }
}
