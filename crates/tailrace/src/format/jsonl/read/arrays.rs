//! Makes an array of each node of the tree, and records what its values were.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields};

use super::cells::JsonCells;
use super::slots::Slots;
use super::tokenizer::Tokenizer;
use super::tree::{Node, Token, kind, whole_row};
use crate::array::types::item;
use crate::error::{Error, ErrorKind, Result, error};
use crate::format::text::read::column::{Column, Mode, misfit, with_type};
use crate::format::text::read::parser::{Fault, Task};
use crate::kernel::cpu::with_best_cpu;
use crate::schema::inference::{Members, Object, Shape, Spelling, flag, is_json, without_spelling};
use crate::schema::unify::entry;
use crate::settings::limits::Limits;

/// What was seen, and the array if one was asked for and all fitted.
type Made<T = ArrayRef> = Result<(Shape, Option<T>), Fault>;

pub(super) struct Arrays<'a> {
    text: &'a [u8],
    limits: Limits,
    task: &'a Task<'a>,
}

impl<'a> Arrays<'a> {
    pub(super) fn new(text: &'a [u8], limits: Limits, task: &'a Task) -> Self {
        Self { text, limits, task }
    }

    pub(super) fn columns(&self, root: &Node) -> Made<Vec<ArrayRef>> {
        let rows = Some(Slots::of_all(root)).filter(|_| self.task.mode.keeps_values);
        if root.kinds & kind::NOT_UNICODE != 0 || root.members.repeated_key.is_some() {
            let (at, what) = match root.members.repeated_key {
                Some(at) => (at, "comes twice in its row"),
                None => (
                    self.first_key_not_unicode(root),
                    "has half a surrogate pair",
                ),
            };
            return Err(Fault::new(
                at,
                error!(Value, "this key {what}, so no column can hold its value"),
            ));
        }
        match whole_row(self.task.types) {
            Some(field) => {
                let (shape, array) = self.array(root, Some(field), rows.as_ref())?;
                Ok((shape, array.map(|array| vec![array])))
            }
            None if root.members.has_overflowed => Ok((self.objects_seen(root)?, None)),
            None => self.members(root, self.task.types, rows.as_ref()),
        }
    }

    fn first_key_not_unicode(&self, root: &Node) -> usize {
        let has_one = |token: &&Token| {
            let mut row = Node::of_entries(None, self.task);
            self.tokenize(&[**token], &mut row).is_ok()
                && row
                    .entries
                    .is_some_and(|it| it[0].kinds & kind::NOT_UNICODE != 0)
        };
        root.values
            .iter()
            .find(has_one)
            .map_or(0, |token| token.start as usize)
    }

    fn tokenize(&self, values: &[Token], node: &mut Node) -> Result<(), Fault> {
        with_best_cpu!(
            |masks| Tokenizer::new(masks, self.text, self.limits, self.task).objects(values, node)
        )
    }

    /// Without `rows`, the values are only looked at.
    fn array(&self, node: &Node, field: Option<&Field>, rows: Option<&Slots>) -> Made {
        let Some(field) = field else {
            return Ok((self.seen(node)?, None));
        };
        let kinds = node.kinds & (kind::SCALARS | kind::ARRAY | kind::OBJECT);
        let is_sound = node.kinds & kind::NOT_UNICODE == 0 && node.members.repeated_key.is_none();
        let (mut shape, array) = match (field.data_type(), item(field.data_type())) {
            (DataType::Struct(fields), _)
                if kinds & !kind::OBJECT == 0 && is_sound && !node.members.has_overflowed =>
            {
                let (shape, children) = self.members(node, fields, rows)?;
                let build = |(children, rows): (Vec<ArrayRef>, &Slots)| {
                    let fields = fields.iter().map(|field| without_spelling(field)).collect();
                    self.built(StructArray::try_new_with_length(
                        fields,
                        children,
                        rows.nulls(node),
                        rows.count,
                    ))
                };
                (shape, children.zip(rows).map(build).transpose()?.flatten())
            }
            (DataType::Map(entries, _), _)
                if kinds & !kind::OBJECT == 0 && node.kinds & kind::NOT_UNICODE == 0 =>
            {
                self.map(node, entries, rows)?
            }
            // The pairs that `cat` prints.
            (DataType::Map(entries, _), _)
                if kinds == kind::ARRAY
                    && !Spelling::of(field).is_inferred
                    && !self.task.mode.is_guess =>
            {
                let (shape, list) = self.list(node, entries, rows)?;
                let to_map = |list: ArrayRef| {
                    let (entries, offsets, pairs, nulls) =
                        list.as_list::<i32>().clone().into_parts();
                    self.built(MapArray::try_new(
                        entries,
                        offsets,
                        pairs.as_struct().clone(),
                        nulls,
                        false,
                    ))
                };
                (shape, list.map(to_map).transpose()?.flatten())
            }
            (_, Some(item)) if kinds & !kind::ARRAY == 0 => self.list(node, item, rows)?,
            (DataType::Struct(_) | DataType::Map(..), _) | (_, Some(_)) => {
                return self.other_kind(node, field);
            }
            _ => return self.flat(node, Some(field), rows),
        };
        shape.scalars.flags |= flag::FROM_JSON;
        match array.map(|array| with_type(array, field)).transpose() {
            Err(_) if self.task.mode.is_guess => Ok((shape, None)),
            array => Ok((shape, array?)),
        }
    }

    /// A null in a field that the caller's type forbids it makes this fail.
    fn built(&self, array: Result<impl Array + 'static, ArrowError>) -> Result<Option<ArrayRef>> {
        match array {
            Ok(array) => Ok(Some(Arc::new(array))),
            Err(_) if self.task.mode.is_guess => Ok(None),
            Err(cause) => Err(Error::wrap(ErrorKind::Value, cause)),
        }
    }

    /// For a nested type that the node's values do not all have.
    fn other_kind(&self, node: &Node, field: &Field) -> Made {
        if self.task.mode.is_guess {
            return Ok((self.seen(node)?, None));
        }
        let opening = if item(field.data_type()).is_some() {
            b'['
        } else {
            b'{'
        };
        let spans = node
            .values
            .iter()
            .map(|it| (it.start as usize, it.end as usize));
        let mut spans = spans.filter(|(start, end)| start < end);
        let is_bad = |(start, end): &(usize, usize)| {
            let mut alone = Node::default();
            let token = Token {
                start: *start as u32,
                end: *end as u32,
                parent: 0,
            };
            self.text[*start] != opening
                || node
                    .members
                    .repeated_key
                    .is_some_and(|at| (*start..*end).contains(&at))
                || (node.kinds & kind::NOT_UNICODE != 0
                    && self.tokenize(&[token], &mut alone).is_ok()
                    && alone.kinds & kind::NOT_UNICODE != 0)
        };
        Err(misfit(
            field,
            self.text,
            spans.find(is_bad).unwrap_or_default(),
            None,
        ))
    }

    fn seen(&self, node: &Node) -> Result<Shape, Fault> {
        Ok(self.flat(node, None, None)?.0)
    }

    fn flat(&self, node: &Node, field: Option<&Field>, rows: Option<&Slots>) -> Made {
        let mode = Mode {
            keeps_values: rows.is_some(),
            ..self.task.mode
        };
        let values = rows.map_or(Cow::from(&node.values), |rows| rows.spread(&node.values));
        let is_json = field.is_some_and(is_json);
        let cells = JsonCells {
            text: self.text,
            values: &values,
            are_plain_strings: node.kinds & !kind::STRING == 0 && !is_json,
            is_json,
        };
        let mut column = Column::new(field, mode, values.len());
        column.extend(&cells)?;
        let mut shape = Shape::default();
        if mode.is_guess {
            // The column stops looking at the first that is text, and takes arrays and objects for text.
            let flags = [
                (kind::NUMBER, flag::NUMBER),
                (kind::BOOLEAN, flag::BOOLEAN),
                (kind::NOT_UNICODE, flag::ONLY_JSON),
            ];
            let has = |kinds: u8| node.kinds & kinds != 0;
            if has(kind::SCALARS) {
                shape.scalars = column.seen;
            }
            for (kind, flag) in flags {
                shape.scalars.flags |= flag::FROM_JSON | if has(kind) { flag } else { 0 };
            }
            if let Some(items) = node.items.as_ref().filter(|_| has(kind::ARRAY)) {
                shape.items = Some(Box::new(self.seen(items)?));
            }
            if has(kind::OBJECT) {
                let objects = self.objects_seen(node)?;
                shape.scalars.merge(objects.scalars);
                shape.object = objects.object;
            }
        }
        Ok((shape, column.finish()?))
    }

    /// What the node's objects were.
    fn objects_seen(&self, node: &Node) -> Result<Shape, Fault> {
        if node.entries.is_none() && !node.members.has_overflowed {
            return Ok(self.members(node, &Fields::empty(), None)?.0);
        }
        self.with_entries(node, None, |[keys, values]| {
            Ok(map_shape(keys, self.seen(values)?))
        })
    }

    /// Gives `work` the keys and the values of the node's objects, which are read again if need be.
    fn with_entries<T>(
        &self,
        node: &Node,
        value: Option<&Field>,
        work: impl FnOnce(&[Node; 2]) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if let Some(entries) = &node.entries {
            return work(entries);
        }
        let mut again = Node::of_entries(value, self.task);
        self.tokenize(&node.values, &mut again)?;
        work(&again.entries.unwrap_or_default())
    }

    /// The node's first members are `fields`.
    fn members(&self, node: &Node, fields: &Fields, rows: Option<&Slots>) -> Made<Vec<ArrayRef>> {
        let mut seen = Members::default();
        let is_object =
            |token: &&Token| token.start < token.end && self.text[token.start as usize] == b'{';
        seen.objects = node.values.iter().filter(is_object).count() as u64;
        seen.has_repeated_key = node.members.repeated_key.is_some();
        let mut arrays = rows.map(|_| Vec::with_capacity(fields.len()));
        for (index, member) in node.members.all.iter().enumerate() {
            let field = fields.get(index).map(AsRef::as_ref);
            if member.is_ignored {
                // It is only a name, so it makes no object sparse.
                seen.keys += seen.objects;
                seen.add(Arc::clone(&member.name), Shape::default());
                continue;
            }
            let rows = rows
                .filter(|_| arrays.is_some())
                .map(|rows| rows.of_member(&member.node));
            let made = self.array(&member.node, field, rows.as_ref());
            let (shape, array) = made.map_err(|fault| fault.in_column(&member.name))?;
            arrays = arrays.zip(array).map(|(mut arrays, array)| {
                arrays.push(array);
                arrays
            });
            if self.task.mode.is_guess && !member.node.values.is_empty() {
                seen.keys += member.node.values.len() as u64;
                seen.add(Arc::clone(&member.name), shape);
            }
        }
        let shape = Shape {
            object: (seen.objects > 0).then_some(Object::Struct(seen)),
            ..Shape::default()
        };
        Ok((shape, arrays))
    }

    fn list(&self, node: &Node, item: &FieldRef, rows: Option<&Slots>) -> Made {
        let none = Node::of(item, self.task);
        let items = node.items.as_deref().unwrap_or(&none);
        let made = self.array(
            items,
            Some(item),
            rows.map(|_| Slots::of_all(items)).as_ref(),
        );
        let (seen, values) = made.map_err(|mut fault| {
            // A cast names the fields of a list's items, but not the items.
            if fault.error.column().is_none() {
                fault.remedy = fault.remedy.map(|item| DataType::new_list(item, true));
            }
            fault
        })?;
        let build = |(values, rows): (ArrayRef, &Slots)| {
            self.built(ListArray::try_new(
                without_spelling(item),
                rows.offsets(items),
                values,
                rows.nulls(node),
            ))
        };
        let shape = Shape {
            items: (node.kinds & kind::ARRAY != 0).then(|| Box::new(seen)),
            ..Shape::default()
        };
        Ok((shape, values.zip(rows).map(build).transpose()?.flatten()))
    }

    fn map(&self, node: &Node, entries: &FieldRef, rows: Option<&Slots>) -> Made {
        let [key, value] = entry(entries) else {
            return Err(error!(Usage, "a map's entries must have a key and a value").into());
        };
        // Objects that were read as structs are seen as such.
        let is_struct =
            self.task.mode.is_guess && node.entries.is_none() && !node.members.has_overflowed;
        let seen = is_struct.then(|| self.objects_seen(node)).transpose()?;
        if let (Some(seen), None) = (&seen, rows) {
            return Ok((seen.clone(), None));
        }
        self.with_entries(node, Some(value), |[keys, values]| {
            let all = rows.map(|_| Slots::of_all(keys));
            let key_array = match (&all, self.task.mode.is_guess) {
                (None, true) => None,
                _ => self.flat(keys, Some(key), all.as_ref())?.1,
            };
            let made = self.array(values, Some(value), all.as_ref());
            let (shape, value_array) = made.map_err(|mut fault| match fault.remedy.take() {
                Some(_) => fault.adding(
                    "; the type of this map's values comes from the first rows: give a schema",
                ),
                None => fault,
            })?;
            let mut array = None;
            if let Some(((key_array, value_array), rows)) = key_array.zip(value_array).zip(rows) {
                let entries = without_spelling(entries);
                let pairs = StructArray::try_new(
                    entry(&entries).into(),
                    vec![key_array, value_array],
                    None,
                );
                array = self.built(pairs.and_then(|pairs| {
                    MapArray::try_new(entries, rows.offsets(keys), pairs, rows.nulls(node), false)
                }))?;
            }
            let shape = match seen {
                Some(seen) => seen,
                None if node.kinds & kind::OBJECT == 0 => Shape::default(),
                None => map_shape(keys, shape),
            };
            Ok((shape, array))
        })
    }
}

fn map_shape(keys: &Node, values: Shape) -> Shape {
    let mut shape = Shape {
        object: Some(Object::Map(Box::new(values))),
        ..Shape::default()
    };
    if keys.kinds & kind::NOT_UNICODE != 0 {
        shape.scalars.flags |= flag::ONLY_JSON;
    }
    shape
}
