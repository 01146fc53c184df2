//! Resolves a writer's schema against a reader's, and compiles the result to a [`Program`].

use std::collections::HashMap;
use std::mem::discriminant;
use std::sync::Arc;

use super::layout::{Form, Layout, NOWHERE, ROOT};
use super::program::{Action, Digits, Items, Op, Program, Rare};
use crate::error::{Error, Result, error};
use crate::format::avro::schema::{
    Kind, Logical, Name, Record, Schema, Symbols, Type, TypeId, aliases,
};
use crate::settings::limits::Limit;

impl Program {
    pub(crate) fn new(writer: &Arc<Schema>, layout: &Layout) -> Result<Self> {
        let reader = &layout.reader;
        let mut resolver = Resolver {
            writer,
            reader,
            layout,
            steps: 0,
        };
        let mut ops = Vec::new();
        match (
            &reader[reader.root].kind,
            layout.slots[ROOT].children.first(),
        ) {
            (Kind::Record(_), _) => resolver.value(writer.root, reader.root, ROOT, &mut ops)?,
            (_, Some(slot)) => resolver.value(writer.root, reader.root, *slot, &mut ops)?,
            (_, None) => resolver.skip(writer.root, &mut ops),
        }
        Ok(Self {
            ops,
            is_weightless: writer[writer.root].size == Some(0),
        })
    }
}

struct Resolver<'a> {
    writer: &'a Arc<Schema>,
    reader: &'a Arc<Schema>,
    layout: &'a Layout,
    /// Many branches of a writer's union can lead to one slot, so the slots do not bound the work.
    steps: u64,
}

impl Resolver<'_> {
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps as u64;
        self.layout
            .limits
            .check(Limit::Columns, self.steps / 4)
            .map(drop)
    }

    fn mismatch(&self, written: TypeId, wanted: TypeId) -> Error {
        let renamed = self.writer[written].name.as_ref().filter(|_| {
            let (written, wanted) = (&self.writer[written], &self.reader[wanted]);
            discriminant(&written.kind) == discriminant(&wanted.kind)
                && !names_match(written, wanted)
        });
        let hint = renamed.map(|name| format!("; give it that name, or \"aliases\": [\"{name}\"]"));
        let (written, wanted) = (self.writer.describe(written), self.reader.describe(wanted));
        error!(
            Schema,
            "{written} was written, which cannot be read as the reader schema's {wanted}{}",
            hint.unwrap_or_default()
        )
    }

    fn value(
        &mut self,
        written: TypeId,
        wanted: TypeId,
        slot: usize,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        self.spend(1)?;
        let resolved = match &self.writer[written].kind {
            Kind::Union(branches) => self.union(branches, written, wanted, slot, ops),
            _ => match self.target(written, wanted) {
                Some(target) => self.enter(written, wanted, target, slot, ops),
                None => Err(self.mismatch(written, wanted)),
            },
        };
        resolved.map_err(|it| self.layout.blame(it, slot))
    }

    /// Which of the reader's types takes a type that is not a union, with its place in the union.
    fn target(&self, written: TypeId, wanted: TypeId) -> Option<(usize, TypeId)> {
        let candidates = match &self.reader[wanted].kind {
            Kind::Union(branches) => branches,
            _ => std::slice::from_ref(&wanted),
        };
        let is_same_schema = Arc::ptr_eq(self.writer, self.reader);
        let ranked = candidates.iter().enumerate().filter_map(|(index, id)| {
            let rank = if is_same_schema && written == *id {
                0
            } else {
                distance(&self.writer[written], &self.reader[*id])?
            };
            Some((rank, index, *id))
        });
        ranked.min().map(|(_, index, id)| (index, id))
    }

    fn enter(
        &mut self,
        written: TypeId,
        wanted: TypeId,
        target: (usize, TypeId),
        slot: usize,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        let (index, branch) = target;
        if self.layout.slots[slot].form == Form::Union {
            ops.push(Op::new(Action::Choose(index as i8), slot));
            return self.single(
                written,
                branch,
                self.layout.slots[slot].children[index],
                ops,
            );
        }
        if self.reader[branch].is_null() && branch != wanted {
            ops.push(Op::new(Rare::Null.into(), slot));
            return Ok(());
        }
        self.single(written, branch, slot, ops)
    }

    fn union(
        &mut self,
        branches: &[TypeId],
        written: TypeId,
        wanted: TypeId,
        slot: usize,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        self.spend(branches.len())?;
        if let (Some((index, inner)), Some(_)) =
            (self.writer.optional(written), self.reader.optional(wanted))
            && let Some((_, target)) = self.target(inner, wanted)
        {
            let first = ops.len();
            self.single(inner, target, slot, ops)?;
            ops[first].present = Some(2 * index as u8);
            return Ok(());
        }
        let targets: Vec<_> = branches
            .iter()
            .map(|branch| self.target(*branch, wanted))
            .collect();
        if !branches.is_empty() && targets.iter().all(Option::is_none) {
            return Err(self.mismatch(written, wanted));
        }
        let arms = branches.iter().zip(targets).map(|(branch, target)| {
            let mut ops = Vec::new();
            match target {
                Some(target) => self.enter(*branch, wanted, target, slot, &mut ops)?,
                // It is an error only if a value takes this branch.
                None => ops.push(Op::new(
                    Rare::Fail(self.mismatch(*branch, wanted)).into(),
                    slot,
                )),
            }
            Ok(ops)
        });
        ops.push(Op::new(Action::Branch(arms.collect::<Result<_>>()?), slot));
        Ok(())
    }

    /// Two types that match and are not unions. For a nullable slot, unless both types are null,
    /// the first operation added spans the others.
    fn single(
        &mut self,
        written: TypeId,
        wanted: TypeId,
        slot: usize,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        let (from, to, place) = (
            &self.writer[written],
            &self.reader[wanted],
            &self.layout.slots[slot],
        );
        let action = match (&from.kind, &to.kind) {
            (Kind::Null, _) => return Ok(()),
            (Kind::Record(_), _) if place.form == Form::Nothing => Rare::Fail(error!(
                Limit,
                "{to} nests deeper than the option avro.recursion-depth allows"
            ))
            .into(),
            _ if place.form == Form::Struct => {
                let first = ops.len();
                ops.extend(
                    place
                        .field
                        .is_nullable()
                        .then(|| Op::new(Action::Struct, slot)),
                );
                if let (Kind::Record(from), Kind::Record(to)) = (&from.kind, &to.kind) {
                    self.record(from, to, slot, ops)?;
                }
                if place.field.is_nullable() {
                    ops[first].span = (ops.len() - first - 1) as u32;
                }
                return Ok(());
            }
            (Kind::Array(from), Kind::Array(to)) => {
                let mut ops = Vec::new();
                self.value(*from, *to, place.children[0], &mut ops)?;
                Action::List(Box::new(Items::new(
                    ops,
                    self.writer[*from].size == Some(0),
                )))
            }
            (Kind::Map(from), Kind::Map(to)) => {
                let pair = &self.layout.slots[place.children[0]].children;
                let mut ops = vec![Op::new(Action::Bytes, pair[0])];
                self.value(*from, *to, pair[1], &mut ops)?;
                Action::List(Box::new(Items::new(ops, false)))
            }
            (Kind::Enum(from), Kind::Enum(symbols)) => {
                self.spend(from.list.len() / 16)?;
                enum_action(from, symbols, to)
            }
            _ => leaf_action(from, to),
        };
        ops.push(Op::new(action, slot));
        Ok(())
    }

    fn record(
        &mut self,
        written: &Record,
        wanted: &Record,
        slot: usize,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        self.spend(written.fields.len())?;
        let mut targets = HashMap::new();
        for &child in &self.layout.slots[slot].children {
            let field = &wanted.fields[wanted.positions[self.layout.slots[child].field.name()]];
            // An alias does not take a field from the reader's field of that very name.
            let old_names =
                aliases(&field.attributes).filter(|it| !wanted.positions.contains_key(*it));
            let mut names = std::iter::once(field.name.as_str()).chain(old_names);
            let found = match names.find_map(|name| written.positions.get(name)) {
                Some(position) => match targets.insert(*position, (field.type_id, child)) {
                    Some(_) => Err(error!(
                        Schema,
                        "two fields of the reader schema have the same alias"
                    )),
                    None => Ok(()),
                },
                None => self
                    .reader
                    .default_of(field)
                    .and_then(|bytes| self.default(bytes, field.type_id, child, ops)),
            };
            found.map_err(|it| self.layout.blame(it, child))?;
        }
        for (position, field) in written.fields.iter().enumerate() {
            match targets.get(&position) {
                Some(&(wanted, child)) => self.value(field.type_id, wanted, child, ops)?,
                None => self.skip(field.type_id, ops),
            }
        }
        Ok(())
    }

    fn default(
        &mut self,
        bytes: Option<Vec<u8>>,
        id: TypeId,
        slot: usize,
        ops: &mut Vec<Op>,
    ) -> Result<()> {
        let bytes = bytes.ok_or_else(|| {
            error!(
                Schema,
                "this field was not written, and the reader schema gives it no default"
            )
        })?;
        let mut own = Resolver {
            writer: self.reader,
            ..*self
        };
        let mut decode = Vec::new();
        own.value(id, id, slot, &mut decode)?;
        self.steps = own.steps;
        ops.push(Op::new(Rare::Default(bytes, decode).into(), slot));
        Ok(())
    }

    fn skip(&self, id: TypeId, ops: &mut Vec<Op>) {
        let optional = self.writer.optional(id);
        let id = optional.map_or(id, |(_, id)| id);
        let action = match (&self.writer[id].kind, self.writer[id].size) {
            (_, Some(0)) if optional.is_none() => return,
            (_, Some(size)) => Action::SkipFixed(size),
            (Kind::Int | Kind::Long | Kind::Enum(_), _) => Action::SkipNumber,
            (Kind::Bytes | Kind::String, _) => Action::SkipBytes,
            _ => Rare::Skip(Arc::clone(self.writer), id).into(),
        };
        ops.push(Op {
            present: optional.map(|(index, _)| 2 * index as u8),
            ..Op::new(action, NOWHERE)
        });
    }
}

/// How far a written type is from a wanted one, by their outermost level, if it can be read as that.
fn distance(written: &Type, wanted: &Type) -> Option<u8> {
    let same_meaning = match (written.logical, wanted.logical) {
        (
            Some(Logical::Decimal { precision, scale }),
            Some(Logical::Decimal {
                precision: room,
                scale: same,
            }),
        ) => precision <= room && scale == same,
        // The specification would let milliseconds pass for microseconds, which changes each value.
        (Some(written), Some(wanted)) => written == wanted,
        _ => true,
    };
    let is_decimal = |it: &Type| matches!(it.logical, Some(Logical::Decimal { .. }));
    let distance = match (&written.kind, &wanted.kind) {
        // A decimal's bytes are not the text of its digits.
        (Kind::String, _) | (_, Kind::String) if is_decimal(written) || is_decimal(wanted) => {
            return None;
        }
        (Kind::Fixed(size), Kind::Fixed(other)) if size != other => return None,
        (from, to) if discriminant(from) == discriminant(to) => {
            names_match(written, wanted).then_some(1 + u8::from(written.name != wanted.name))?
        }
        (Kind::Int, Kind::Long)
        | (Kind::Int | Kind::Long, Kind::Float)
        | (Kind::Int | Kind::Long | Kind::Float, Kind::Double)
        | (Kind::String, Kind::Bytes)
        | (Kind::Bytes, Kind::String) => 3,
        _ => return None,
    };
    same_meaning.then_some(distance)
}

fn names_match(written: &Type, wanted: &Type) -> bool {
    let (Some(old), Some(new)) = (&written.name, &wanted.name) else {
        return true;
    };
    old.simple == new.simple
        || aliases(&wanted.attributes).any(|alias| Name::new(alias, "").simple == old.simple)
}

fn enum_action(written: &Symbols, wanted: &Symbols, reader: &Type) -> Action {
    let position = |symbol: &str| wanted.positions.get(symbol.as_bytes());
    let default = reader
        .attributes
        .get("default")
        .and_then(|it| position(it.as_str()?));
    let keys = written
        .list
        .iter()
        .map(|symbol| position(symbol).or(default).map_or(-1, |key| *key as i32));
    Action::Enum(keys.collect())
}

fn leaf_action(written: &Type, wanted: &Type) -> Action {
    match (&written.kind, &wanted.kind, wanted.logical) {
        (from, _, Some(Logical::Decimal { precision, .. })) => {
            let digits = Digits {
                size: if let Kind::Fixed(size) = from {
                    *size as u32
                } else {
                    0
                },
                precision,
            };
            if precision > arrow_schema::DECIMAL128_MAX_PRECISION {
                return Rare::Decimal256(digits).into();
            }
            Action::Decimal {
                digits,
                most: 10u64
                    .checked_pow(precision.into())
                    .map_or(u64::MAX, |it| it - 1),
            }
        }
        (_, Kind::String, Some(Logical::Uuid)) => Rare::UuidText.into(),
        (_, _, Some(Logical::Interval)) => Rare::Interval.into(),
        (_, Kind::Fixed(size), _) => Rare::Fixed(*size).into(),
        (_, Kind::Boolean, _) => Action::Boolean,
        (_, Kind::Int, _) => Action::Int,
        (_, Kind::Long, _) => Action::Long,
        (Kind::Float, Kind::Float, _) => Action::Float,
        (_, Kind::Float, _) => Rare::LongAsFloat.into(),
        (Kind::Double, _, _) => Action::Double,
        (Kind::Float, _, _) => Rare::FloatAsDouble.into(),
        (_, Kind::Double, _) => Rare::LongAsDouble.into(),
        _ => Action::Bytes,
    }
}
