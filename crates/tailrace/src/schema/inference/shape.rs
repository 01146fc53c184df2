//! What the values at one place in the rows were, nested ones included, and their parse type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Fields};

use super::flag::FROM_JSON;
use super::spelling::JSON_EXTENSION;
use super::{Seen, Spelling};
use crate::schema::casts::Casts;

/// JSON rows with more distinct keys than this are maps, and so are nested objects with more than
/// [`MAX_FIELDS`].
pub(crate) const MAX_COLUMNS: usize = 10_000;
pub(crate) const MAX_FIELDS: usize = 1_000;
/// So are those with more than a tenth of that many keys, of which the average one has under a tenth.
const SPARSE: usize = 10;
/// The one column of rows that are maps.
const WHOLE_ROW: &str = "object";

#[derive(Clone, Debug, Default)]
pub(crate) struct Shape {
    pub(crate) scalars: Seen,
    /// Of the items of its lists, if it had any list.
    pub(crate) items: Option<Box<Shape>>,
    pub(crate) object: Option<Object>,
}

#[derive(Clone, Debug)]
pub(crate) enum Object {
    Struct(Members),
    /// With the shape of all its values.
    Map(Box<Shape>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Members {
    /// In order of first appearance.
    shapes: Vec<(Arc<str>, Shape)>,
    positions: HashMap<Arc<str>, usize>,
    /// The number of JSON objects, and of the keys in all of them.
    pub(crate) objects: u64,
    pub(crate) keys: u64,
    pub(crate) has_repeated_key: bool,
}

impl Members {
    pub(crate) fn add(&mut self, name: Arc<str>, shape: Shape) {
        match self.positions.get(&name) {
            Some(position) => self.shapes[*position].1.merge_within(shape, MAX_FIELDS),
            None => {
                self.positions.insert(Arc::clone(&name), self.shapes.len());
                self.shapes.push((name, shape));
            }
        }
    }

    fn are_sparse(&self, max_keys: usize) -> bool {
        let distinct = self.shapes.len();
        // A few keys at each of several levels are many too.
        let is_large = || distinct > max_keys / SPARSE || self.fields() > 2 * max_keys as u64;
        self.keys < self.objects * (distinct / SPARSE) as u64 && is_large()
    }

    fn fields(&self) -> u64 {
        self.shapes
            .iter()
            .map(|(_, shape)| 1 + shape.fields())
            .sum()
    }
}

impl Object {
    fn into_values(self) -> Box<Shape> {
        match self {
            Self::Map(values) => values,
            Self::Struct(members) => {
                let mut values = Box::<Shape>::default();
                for (_, shape) in members.shapes {
                    values.merge_within(shape, MAX_FIELDS);
                }
                values
            }
        }
    }

    fn merged(self, other: Self, max_keys: usize) -> Self {
        match (self, other) {
            (Self::Struct(mut members), Self::Struct(other)) => {
                members.objects += other.objects;
                members.keys += other.keys;
                members.has_repeated_key |= other.has_repeated_key;
                for (name, shape) in other.shapes {
                    members.add(name, shape);
                }
                match members.objects > 0 && members.shapes.len() > max_keys {
                    true => Self::Map(Self::Struct(members).into_values()),
                    false => Self::Struct(members),
                }
            }
            (this, other) => {
                let mut values = this.into_values();
                values.merge_within(*other.into_values(), MAX_FIELDS);
                Self::Map(values)
            }
        }
    }
}

impl Shape {
    pub(crate) fn of_scalars(scalars: Seen) -> Self {
        Self {
            scalars,
            ..Self::default()
        }
    }

    /// Adds what later rows showed.
    pub(crate) fn merge(&mut self, rows: Self) {
        self.merge_within(rows, MAX_COLUMNS);
    }

    fn merge_within(&mut self, other: Self, max_keys: usize) {
        self.scalars.merge(other.scalars);
        if let Some(items) = other.items {
            let own = self.items.get_or_insert_default();
            own.merge_within(*items, MAX_FIELDS);
        }
        self.object = match (self.object.take(), other.object) {
            (Some(own), Some(other)) => Some(own.merged(other, max_keys)),
            (own, other) => own.or(other),
        };
    }

    /// The number of fields under it.
    pub(crate) fn fields(&self) -> u64 {
        let of_object = match &self.object {
            Some(Object::Struct(members)) => members.fields(),
            Some(Object::Map(values)) => 2 + values.fields(),
            None => 0,
        };
        of_object + self.items.as_ref().map_or(0, |items| 1 + items.fields())
    }
}

/// Turns shapes into parse types.
#[derive(Clone, Debug)]
pub(crate) struct Typing {
    casts: HashMap<String, Field>,
    string: DataType,
}

impl Typing {
    pub(crate) fn new(casts: &Casts, views: bool) -> Self {
        Self {
            casts: casts.iter().cloned().collect(),
            string: if views {
                DataType::Utf8View
            } else {
                DataType::Utf8
            },
        }
    }

    pub(crate) fn is_cast(&self, column: &str) -> bool {
        self.casts.contains_key(column)
    }

    /// The parse types for the caller's schema.
    pub(crate) fn given(&self, fields: &Fields) -> Fields {
        let types = fields.iter().map(|field| {
            let to = self.casts.get(field.name()).unwrap_or(field);
            to.clone().with_name(field.name()).with_nullable(true)
        });
        types.collect()
    }

    /// The parse types of the columns of `rows`.
    pub(crate) fn columns(&self, rows: &Shape) -> Fields {
        let members = match &rows.object {
            None => return Fields::empty(),
            Some(Object::Struct(members)) if !members.are_sparse(MAX_COLUMNS) => members,
            Some(object) => {
                let (data_type, mut spelling) = self.map(object);
                spelling.is_whole_row = true;
                return vec![spelling.onto(Field::new(WHOLE_ROW, data_type, true))].into();
            }
        };
        let column = |(name, shape): &(Arc<str>, Shape)| self.field(name, Some(name), shape, rows);
        members.shapes.iter().map(column).collect()
    }

    /// `path` is what a cast would call it.
    fn field(&self, name: &str, path: Option<&str>, shape: &Shape, rows: &Shape) -> Field {
        if let Some(to) = path.and_then(|path| self.casts.get(path)) {
            let spelling = Spelling {
                is_inferred: false,
                ..shape.scalars.spelling()
            };
            return spelling.onto(to.clone().with_name(name).with_nullable(true));
        }
        match self.inferred(path, shape, rows) {
            Some((data_type, spelling)) => spelling.onto(Field::new(name, data_type, true)),
            None => {
                let json = Field::new(name, self.string.clone(), true).with_metadata([
                    (EXTENSION_TYPE_NAME_KEY, JSON_EXTENSION),
                    (EXTENSION_TYPE_METADATA_KEY, ""),
                ]);
                Seen::default().spelling().onto(json)
            }
        }
    }

    /// `None` for JSON text.
    fn inferred(
        &self,
        path: Option<&str>,
        shape: &Shape,
        rows: &Shape,
    ) -> Option<(DataType, Spelling)> {
        let scalars = &shape.scalars;
        let plain = Seen::default().spelling();
        Some(match (scalars.has_values(), &shape.items, &shape.object) {
            (false, None, None) if scalars.has(FROM_JSON) => (DataType::Null, plain),
            (_, None, None) => match scalars.flat_type() {
                Some(flat) => (flat, scalars.spelling()),
                None if scalars.needs_json() => return None,
                None => (self.string.clone(), plain),
            },
            (false, Some(items), None) => {
                // A path leads through a list to the fields of its items.
                let path = path.filter(|_| items.items.is_some() || items.object.is_some());
                let item = self.field(Field::LIST_FIELD_DEFAULT_NAME, path, items, rows);
                (DataType::List(item.into()), plain)
            }
            (false, None, Some(Object::Struct(members))) if !members.are_sparse(MAX_FIELDS) => {
                // Parquet has no struct without fields.
                if members.has_repeated_key || members.shapes.is_empty() {
                    return None;
                }
                let fields = members.shapes.iter().map(|(name, shape)| {
                    let path = path.filter(|_| !self.casts.is_empty());
                    let path = path.map(|path| format!("{path}.{name}"));
                    // A column whose own name has the dot wins.
                    let path = path.filter(|path| !rows.has_column(path));
                    self.field(name, path.as_deref(), shape, rows)
                });
                (DataType::Struct(fields.collect()), plain)
            }
            (false, None, Some(object)) => self.map(object),
            _ => return None,
        })
    }

    fn map(&self, object: &Object) -> (DataType, Spelling) {
        let values = object.clone().into_values();
        let entry = vec![
            Field::new("key", self.string.clone(), false),
            self.field("value", None, &values, &Shape::default()),
        ];
        let entries = Field::new("entries", DataType::Struct(entry.into()), false);
        let spelling = Spelling {
            has_unbounded_keys: matches!(object, Object::Map(_)),
            ..Seen::default().spelling()
        };
        (DataType::Map(entries.into(), false), spelling)
    }
}

impl Shape {
    fn has_column(&self, name: &str) -> bool {
        matches!(&self.object, Some(Object::Struct(members)) if members.positions.contains_key(name))
    }
}
