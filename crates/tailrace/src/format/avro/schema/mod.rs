//! Avro schemas (Avro specification, "Schema Declaration"), and how they map to Arrow's.

mod arrow_attributes;
mod canonical;
mod default;
mod from_arrow;
mod keys;
mod leaf_types;
mod logical;
mod names;
mod parse;
mod public;
mod to_arrow;

use std::collections::HashMap;
use std::fmt;
use std::ops::Index;

use serde_json::{Map, Value};

pub(super) use arrow_attributes::with_storage_type;
pub(super) use from_arrow::from_arrow;
pub(super) use keys::{is_reserved, symbols_of, type_name_of};
pub(super) use logical::{Logical, is_too_fine};
pub(super) use names::{Fullname, rewrite};
pub use public::AvroSchema;
pub(super) use to_arrow::{MappingOptions, to_arrow};

use crate::error::{Result, error};
use crate::settings::limits::{Limit, Limits};

/// A type's index in its [`Schema`]. All uses of a named type share one.
pub(super) type TypeId = usize;

pub(super) type Attributes = Map<String, Value>;

#[derive(Debug)]
pub(super) struct Schema {
    types: Vec<Type>,
    pub(super) root: TypeId,
    /// The JSON that it was parsed from.
    pub(super) text: String,
}

#[derive(Debug)]
pub(super) struct Type {
    pub(super) kind: TypeKind,
    pub(super) logical: Option<Logical>,
    pub(super) name: Option<Fullname>,
    /// The remaining attributes, such as `doc`, `aliases` and an unknown logical type.
    pub(super) attributes: Attributes,
    /// The encoded size of a value, if it is constant.
    pub(super) size: Option<usize>,
}

#[derive(Debug)]
pub(super) enum TypeKind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Symbols),
    Array(TypeId),
    Map(TypeId),
    Record(Record),
    Union(Vec<TypeId>),
}

#[derive(Debug)]
pub(super) struct Symbols {
    pub(super) list: Vec<String>,
    /// The index in `list` of each symbol.
    pub(super) positions: HashMap<Vec<u8>, usize>,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) fields: Vec<Field>,
    /// The index in `fields` of each name.
    pub(super) positions: HashMap<String, usize>,
    /// The types of the fields that take at least one byte, which are all that skipping must visit.
    pub(super) stored: Vec<TypeId>,
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) type_id: TypeId,
    /// All but `name` and `type`.
    pub(super) attributes: Attributes,
}

impl Index<TypeId> for Schema {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id]
    }
}

impl Schema {
    /// The type of map keys: a plain string, which every schema has as its first type.
    pub(super) const MAP_KEY: TypeId = 0;

    /// For a union of null and one other type, returns that type's branch index and the type.
    pub(super) fn optional(&self, id: TypeId) -> Option<(usize, TypeId)> {
        let TypeKind::Union(branches) = &self[id].kind else {
            return None;
        };
        match branches[..] {
            [first, second] if self[first].is_null() && !self[second].is_null() => {
                Some((1, second))
            }
            [first, second] if self[second].is_null() && !self[first].is_null() => Some((0, first)),
            _ => None,
        }
    }

    /// For a union whose values one of its branches can hold, gives that branch and any narrower one.
    /// Spark reads such a union as that branch too.
    pub(super) fn collapsed(&self, id: TypeId) -> Option<(TypeId, Option<TypeId>)> {
        use TypeKind::{Double, Float, Int, Long};
        let TypeKind::Union(branches) = &self[id].kind else {
            return None;
        };
        let widens = |narrow: TypeId, wide: TypeId| {
            let is_plain = [narrow, wide]
                .iter()
                .all(|id| self[*id].logical.is_none() && self[*id].attributes.is_empty());
            is_plain
                && matches!(
                    (&self[narrow].kind, &self[wide].kind),
                    (Int, Long) | (Float, Double)
                )
        };
        let values: Vec<_> = branches
            .iter()
            .take(4)
            .copied()
            .filter(|id| !self[*id].is_null())
            .collect();
        match (branches.len(), &values[..]) {
            (1, _) => Some((branches[0], None)),
            (2 | 3, &[a, b]) if widens(a, b) => Some((b, Some(a))),
            (2 | 3, &[a, b]) if widens(b, a) => Some((a, Some(b))),
            _ => None,
        }
    }

    /// A short description of a type, for errors.
    pub(super) fn describe(&self, id: TypeId) -> String {
        let TypeKind::Union(branches) = &self[id].kind else {
            return self[id].to_string();
        };
        let branches: Vec<_> = branches
            .iter()
            .take(8)
            .map(|id| self[*id].to_string())
            .collect();
        format!("[{}]", branches.join(", "))
    }
}

impl Type {
    pub(super) fn is_null(&self) -> bool {
        matches!(self.kind, TypeKind::Null)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.type_name())?;
        if let TypeKind::Fixed(size) = self.kind {
            write!(f, "({size})")?;
        }
        if let Some(name) = &self.name {
            write!(f, " `{name}`")?;
        }
        self.logical
            .map_or(Ok(()), |logical| write!(f, " ({logical})"))
    }
}

impl TypeKind {
    fn primitive(type_name: &str) -> Option<Self> {
        use TypeKind::*;
        [Null, Boolean, Int, Long, Float, Double, Bytes, String]
            .into_iter()
            .find(|kind| kind.type_name() == type_name)
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Fixed(_) => "fixed",
            Self::Enum(_) => "enum",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Record(_) => "record",
            Self::Union(_) => "union",
        }
    }
}

pub(super) fn aliases(attributes: &Attributes) -> impl Iterator<Item = &str> {
    let listed = attributes.get("aliases").and_then(Value::as_array);
    listed.into_iter().flatten().filter_map(Value::as_str)
}

/// Types are walked recursively, so the stack imposes a limit that no option raises.
const MAX_DEPTH: usize = 256;

pub(super) fn check_depth(limits: &Limits, depth: usize) -> Result<()> {
    if limits.check(Limit::Depth, depth as u64)? > MAX_DEPTH {
        return Err(error!(
            Limit,
            "Avro types cannot nest more than {MAX_DEPTH} levels deep"
        ));
    }
    Ok(())
}
