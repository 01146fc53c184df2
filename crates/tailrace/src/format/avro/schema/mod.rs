//! Avro schemas, and how they map to Arrow's.

mod canonical;
mod default;
mod from_arrow;
mod keys;
mod logical;
mod names;
mod parse;
mod to_arrow;

use std::collections::HashMap;
use std::fmt;
use std::ops::Index;

use serde_json::{Map, Value};

pub(super) use from_arrow::{from_arrow, values_of};
pub(super) use keys::{is_reserved, symbols_of, type_name_of};
pub(super) use logical::Logical;
pub(super) use names::{Name, rewrite};
pub(super) use to_arrow::{Mapping, to_arrow};

use crate::settings::limits::{Limit, Limits};

/// A type's position in its [`Schema`]. Every use of a named type has the same one.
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
    pub(super) kind: Kind,
    pub(super) logical: Option<Logical>,
    pub(super) name: Option<Name>,
    /// What the other members do not hold, such as `doc`, `aliases` and an unknown logical type.
    pub(super) attributes: Attributes,
    /// The bytes that each value takes, if all take the same.
    pub(super) size: Option<usize>,
}

#[derive(Debug)]
pub(super) enum Kind {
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
    pub(super) positions: HashMap<Vec<u8>, usize>,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) fields: Vec<Field>,
    pub(super) positions: HashMap<String, usize>,
    /// The types of the fields that take any bytes.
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
    /// A plain string, which every schema has first among its types.
    pub(super) const MAP_KEY: TypeId = 0;

    /// For a union of null and one other type: that type's position in the union, and the type.
    pub(super) fn optional(&self, id: TypeId) -> Option<(usize, TypeId)> {
        let Kind::Union(branches) = &self[id].kind else {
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

    /// A type in a few words, for an error.
    pub(super) fn describe(&self, id: TypeId) -> String {
        let Kind::Union(branches) = &self[id].kind else {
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
        matches!(self.kind, Kind::Null)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.word())?;
        if let Kind::Fixed(size) = self.kind {
            write!(f, "({size})")?;
        }
        if let Some(name) = &self.name {
            write!(f, " `{name}`")?;
        }
        self.logical
            .map_or(Ok(()), |logical| write!(f, " ({logical})"))
    }
}

impl Kind {
    fn primitive(word: &str) -> Option<Self> {
        use Kind::*;
        [Null, Boolean, Int, Long, Float, Double, Bytes, String]
            .into_iter()
            .find(|it| it.word() == word)
    }

    pub(super) fn word(&self) -> &'static str {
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

/// Types are walked by recursion, so the stack sets a limit that no option moves.
const DEEPEST: usize = 256;

pub(super) fn check_depth(limits: &Limits, depth: usize) -> crate::error::Result<()> {
    if limits.check(Limit::Depth, depth as u64)? > DEEPEST {
        return Err(crate::error::error!(
            Limit,
            "Avro types cannot nest more than {DEEPEST} levels deep"
        ));
    }
    Ok(())
}
