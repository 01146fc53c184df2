//! Resolves a writer schema against a reader schema (Avro specification, "Schema Resolution"), and
//! compiles the result to a [`Program`].

use std::collections::HashMap;
use std::mem::discriminant;
use std::sync::Arc;

use super::column_tree::{BufferKind, ColumnTree, ROOT, SKIPPED};
use super::program::{Action, DecimalStorage, DecodeOp, ItemProgram, Program, Rare};
use crate::error::{Error, Result, error};
use crate::format::avro::binary::max_unscaled;
use crate::format::avro::schema::{
    Fullname, Logical, Record, Schema, Symbols, Type, TypeId, TypeKind, aliases,
};
use crate::settings::limits::Limit;

impl Program {
    pub(crate) fn new(writer: &Arc<Schema>, tree: &ColumnTree) -> Result<Self> {
        let reader = &tree.reader;
        let mut resolver = Resolver {
            writer,
            reader,
            tree,
            steps: 0,
        };
        let mut ops = Vec::new();
        match (&reader[reader.root].kind, tree.nodes[ROOT].children.first()) {
            (TypeKind::Record(_), _) => resolver.value(writer.root, reader.root, ROOT, &mut ops)?,
            (_, Some(node)) => resolver.value(writer.root, reader.root, *node, &mut ops)?,
            (_, None) => resolver.skip(writer.root, &mut ops),
        }
        Ok(Self {
            ops,
            has_zero_byte_records: writer[writer.root].size == Some(0),
        })
    }
}

struct Resolver<'a> {
    writer: &'a Arc<Schema>,
    reader: &'a Arc<Schema>,
    tree: &'a ColumnTree,
    /// The work done so far. Many branches of a writer's union can resolve to one column, so the
    /// number of columns does not bound it.
    steps: u64,
}

/// A branch of the reader's union, or the reader's type itself if that is not a union.
#[derive(Clone, Copy)]
struct ReaderBranch {
    index: usize,
    id: TypeId,
}

impl Resolver<'_> {
    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps as u64;
        self.tree
            .limits
            .check(Limit::Columns, self.steps / 4)
            .map(drop)
    }

    fn mismatch(&self, writer_type: TypeId, reader_type: TypeId) -> Error {
        let renamed = self.writer[writer_type].name.as_ref().filter(|_| {
            let from = &self.writer[writer_type];
            let to = &self.reader[reader_type];
            discriminant(&from.kind) == discriminant(&to.kind) && !names_match(from, to)
        });
        let hint = renamed.map(|name| format!("; give it that name, or \"aliases\": [\"{name}\"]"));
        let writer_type = self.writer.describe(writer_type);
        let reader_type = self.reader.describe(reader_type);
        error!(
            Schema,
            "{writer_type} was written, which cannot be read as the reader schema's {reader_type}{}",
            hint.unwrap_or_default()
        )
    }

    fn value(
        &mut self,
        writer_type: TypeId,
        reader_type: TypeId,
        node: usize,
        ops: &mut Vec<DecodeOp>,
    ) -> Result<()> {
        self.spend(1)?;
        let resolved = match &self.writer[writer_type].kind {
            TypeKind::Union(branches) => self.union(branches, writer_type, reader_type, node, ops),
            _ => match self.target(writer_type, reader_type) {
                Some(branch) => self.resolve_branch(writer_type, reader_type, branch, node, ops),
                None => Err(self.mismatch(writer_type, reader_type)),
            },
        };
        resolved.map_err(|cause| self.tree.name_column(cause, node))
    }

    /// The reader's branch that takes a writer's type that is not a union, with its index. The
    /// specification takes the first branch that matches. Here an exact match beats a promotion, so
    /// that values keep their type.
    fn target(&self, writer_type: TypeId, reader_type: TypeId) -> Option<ReaderBranch> {
        let candidates = match &self.reader[reader_type].kind {
            TypeKind::Union(branches) => branches,
            _ => std::slice::from_ref(&reader_type),
        };
        let is_same_schema = Arc::ptr_eq(self.writer, self.reader);
        let narrow = self
            .reader
            .collapsed(reader_type)
            .and_then(|(_, narrow)| narrow);
        let ranked = candidates
            .iter()
            .enumerate()
            .filter(|(_, id)| Some(**id) != narrow)
            .filter_map(|(index, id)| {
                let rank = if is_same_schema && writer_type == *id {
                    0
                } else {
                    distance(&self.writer[writer_type], &self.reader[*id])?
                };
                Some((rank, index, *id))
            });
        ranked
            .min()
            .map(|(_, index, id)| ReaderBranch { index, id })
    }

    fn resolve_branch(
        &mut self,
        writer_type: TypeId,
        reader_type: TypeId,
        target: ReaderBranch,
        node: usize,
        ops: &mut Vec<DecodeOp>,
    ) -> Result<()> {
        let ReaderBranch { index, id: branch } = target;
        if self.tree.nodes[node].buffer_kind == BufferKind::Union {
            ops.push(DecodeOp::new(Action::Choose(index as i8), node));
            return self.single(
                writer_type,
                branch,
                self.tree.nodes[node].children[index],
                ops,
            );
        }
        if self.reader[branch].is_null() && branch != reader_type {
            ops.push(DecodeOp::new(Rare::Null.into(), node));
            return Ok(());
        }
        self.single(writer_type, branch, node, ops)
    }

    fn union(
        &mut self,
        branches: &[TypeId],
        writer_type: TypeId,
        reader_type: TypeId,
        node: usize,
        ops: &mut Vec<DecodeOp>,
    ) -> Result<()> {
        self.spend(branches.len())?;
        if let (Some((index, inner)), Some(_)) = (
            self.writer.optional(writer_type),
            self.reader.optional(reader_type),
        ) && let Some(target) = self.target(inner, reader_type)
        {
            let first = ops.len();
            self.single(inner, target.id, node, ops)?;
            ops[first].present = Some(2 * index as u8);
            return Ok(());
        }
        let targets: Vec<_> = branches
            .iter()
            .map(|branch| self.target(*branch, reader_type))
            .collect();
        if !branches.is_empty() && targets.iter().all(Option::is_none) {
            return Err(self.mismatch(writer_type, reader_type));
        }
        let arms = branches.iter().zip(targets).map(|(branch, target)| {
            let mut ops = Vec::new();
            match target {
                Some(target) => {
                    self.resolve_branch(*branch, reader_type, target, node, &mut ops)?
                }
                // This is an error only if a value takes this branch.
                None => ops.push(DecodeOp::new(
                    Rare::Fail(self.mismatch(*branch, reader_type)).into(),
                    node,
                )),
            }
            Ok(ops)
        });
        ops.push(DecodeOp::new(
            Action::Branch(arms.collect::<Result<_>>()?),
            node,
        ));
        Ok(())
    }

    /// Resolves two matching types that are not unions. For a nullable column, the first operation
    /// added spans the others, unless both types are null.
    fn single(
        &mut self,
        writer_type: TypeId,
        reader_type: TypeId,
        node: usize,
        ops: &mut Vec<DecodeOp>,
    ) -> Result<()> {
        let from = &self.writer[writer_type];
        let to = &self.reader[reader_type];
        let column = &self.tree.nodes[node];
        let action = match (&from.kind, &to.kind) {
            (TypeKind::Null, _) => return Ok(()),
            (TypeKind::Record(_), _) if column.buffer_kind == BufferKind::Null => {
                Rare::Fail(error!(
                    Limit,
                    "{to} nests deeper than the option avro.recursion-depth allows"
                ))
                .into()
            }
            _ if column.buffer_kind == BufferKind::Struct => {
                let first = ops.len();
                ops.extend(
                    column
                        .field
                        .is_nullable()
                        .then(|| DecodeOp::new(Action::Struct, node)),
                );
                if let (TypeKind::Record(from), TypeKind::Record(to)) = (&from.kind, &to.kind) {
                    self.record(from, to, node, ops)?;
                }
                if column.field.is_nullable() {
                    ops[first].span = (ops.len() - first - 1) as u32;
                }
                return Ok(());
            }
            (TypeKind::Array(from), TypeKind::Array(to)) => {
                let mut ops = Vec::new();
                self.value(*from, *to, column.children[0], &mut ops)?;
                Action::List(Box::new(ItemProgram::new(
                    ops,
                    self.writer[*from].size == Some(0),
                )))
            }
            (TypeKind::Map(from), TypeKind::Map(to)) => {
                let pair = &self.tree.nodes[column.children[0]].children;
                let mut ops = vec![DecodeOp::new(Action::Bytes, pair[0])];
                self.value(*from, *to, pair[1], &mut ops)?;
                Action::List(Box::new(ItemProgram::new(ops, false)))
            }
            (TypeKind::Enum(from), TypeKind::Enum(symbols)) => {
                self.spend(from.list.len() / 16)?;
                enum_action(from, symbols, to)
            }
            _ => leaf_action(from, to),
        };
        ops.push(DecodeOp::new(action, node));
        Ok(())
    }

    fn record(
        &mut self,
        writer_record: &Record,
        reader_record: &Record,
        node: usize,
        ops: &mut Vec<DecodeOp>,
    ) -> Result<()> {
        self.spend(writer_record.fields.len())?;
        let mut targets = HashMap::new();
        for &child in &self.tree.nodes[node].children {
            let field =
                &reader_record.fields[reader_record.positions[self.tree.nodes[child].field.name()]];
            // An alias never takes a writer's field that another reader's field matches by name.
            let old_names = aliases(&field.attributes)
                .filter(|alias| !reader_record.positions.contains_key(*alias));
            let mut names = std::iter::once(field.name.as_str()).chain(old_names);
            let found = match names.find_map(|name| writer_record.positions.get(name)) {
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
            found.map_err(|cause| self.tree.name_column(cause, child))?;
        }
        for (position, field) in writer_record.fields.iter().enumerate() {
            match targets.get(&position) {
                Some(&(reader_type, child)) => {
                    self.value(field.type_id, reader_type, child, ops)?
                }
                None => self.skip(field.type_id, ops),
            }
        }
        Ok(())
    }

    fn default(
        &mut self,
        bytes: Option<Vec<u8>>,
        id: TypeId,
        node: usize,
        ops: &mut Vec<DecodeOp>,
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
        own.value(id, id, node, &mut decode)?;
        self.steps = own.steps;
        ops.push(DecodeOp::new(Rare::Default(bytes, decode).into(), node));
        Ok(())
    }

    fn skip(&self, id: TypeId, ops: &mut Vec<DecodeOp>) {
        let optional = self.writer.optional(id);
        let id = optional.map_or(id, |(_, id)| id);
        let action = match (&self.writer[id].kind, self.writer[id].size) {
            (_, Some(0)) if optional.is_none() => return,
            (_, Some(size)) => Action::SkipFixed(size),
            (TypeKind::Int | TypeKind::Long | TypeKind::Enum(_), _) => Action::SkipNumber,
            (TypeKind::Bytes | TypeKind::String, _) => Action::SkipBytes,
            _ => Rare::Skip(Arc::clone(self.writer), id).into(),
        };
        ops.push(DecodeOp {
            present: optional.map(|(index, _)| 2 * index as u8),
            ..DecodeOp::new(action, SKIPPED)
        });
    }
}

/// Ranks how closely two types match at their outermost level: 1 for the same fullname, 2 for
/// another matching name and 3 for a promotion. `None` if they do not match.
fn distance(writer_type: &Type, reader_type: &Type) -> Option<u8> {
    let same_meaning = match (writer_type.logical, reader_type.logical) {
        // The specification asks for equal precisions, but a larger one holds every value too.
        (
            Some(Logical::Decimal { precision, scale }),
            Some(Logical::Decimal {
                precision: reader_precision,
                scale: reader_scale,
            }),
        ) => precision <= reader_precision && scale == reader_scale,
        // The specification matches on the underlying type, which would read milliseconds as
        // microseconds.
        (Some(from), Some(to)) => from == to,
        _ => true,
    };
    let is_decimal = |avro_type: &Type| matches!(avro_type.logical, Some(Logical::Decimal { .. }));
    let distance = match (&writer_type.kind, &reader_type.kind) {
        // Bytes may be promoted to a string, but a decimal's bytes are not text.
        (TypeKind::String, _) | (_, TypeKind::String)
            if is_decimal(writer_type) || is_decimal(reader_type) =>
        {
            return None;
        }
        (TypeKind::Fixed(size), TypeKind::Fixed(other)) if size != other => return None,
        (from, to) if discriminant(from) == discriminant(to) => {
            names_match(writer_type, reader_type)
                .then_some(1 + u8::from(writer_type.name != reader_type.name))?
        }
        (TypeKind::Int, TypeKind::Long)
        | (TypeKind::Int | TypeKind::Long, TypeKind::Float)
        | (TypeKind::Int | TypeKind::Long | TypeKind::Float, TypeKind::Double)
        | (TypeKind::String, TypeKind::Bytes)
        | (TypeKind::Bytes, TypeKind::String) => 3,
        _ => return None,
    };
    same_meaning.then_some(distance)
}

/// Unqualified names and aliases are compared (Avro specification, "Schema Resolution").
fn names_match(writer_type: &Type, reader_type: &Type) -> bool {
    let (Some(old), Some(new)) = (&writer_type.name, &reader_type.name) else {
        return true;
    };
    old.simple == new.simple
        || aliases(&reader_type.attributes)
            .any(|alias| Fullname::new(alias, "").simple == old.simple)
}

/// A symbol that the reader's enum lacks becomes that enum's default, if it has one.
fn enum_action(writer_enum: &Symbols, reader_enum: &Symbols, reader: &Type) -> Action {
    let position = |symbol: &str| reader_enum.positions.get(symbol.as_bytes());
    let default = reader
        .attributes
        .get("default")
        .and_then(|symbol| position(symbol.as_str()?));
    let keys = writer_enum
        .list
        .iter()
        .map(|symbol| position(symbol).or(default).map_or(-1, |key| *key as i32));
    Action::Enum(keys.collect())
}

fn leaf_action(writer_type: &Type, reader_type: &Type) -> Action {
    match (&writer_type.kind, &reader_type.kind, reader_type.logical) {
        (from, _, Some(Logical::Decimal { precision, .. })) => {
            let storage = DecimalStorage {
                size: if let TypeKind::Fixed(size) = from {
                    *size as u32
                } else {
                    0
                },
                precision,
            };
            if precision > arrow_schema::DECIMAL128_MAX_PRECISION {
                return Rare::Decimal256(storage).into();
            }
            Action::Decimal {
                storage,
                max_value: max_unscaled(precision),
            }
        }
        (_, TypeKind::String, Some(Logical::Uuid)) => Rare::UuidText.into(),
        (_, _, Some(Logical::Duration)) => Rare::Duration.into(),
        (_, TypeKind::Fixed(size), _) => Rare::Fixed(*size).into(),
        (_, TypeKind::Boolean, _) => Action::Boolean,
        (_, TypeKind::Int, _) => Action::Int,
        (_, TypeKind::Long, _) => Action::Long,
        (TypeKind::Float, TypeKind::Float, _) => Action::Float,
        (_, TypeKind::Float, _) => Rare::LongAsFloat.into(),
        (TypeKind::Double, _, _) => Action::Double,
        (TypeKind::Float, _, _) => Rare::FloatAsDouble.into(),
        (_, TypeKind::Double, _) => Rare::LongAsDouble.into(),
        _ => Action::Bytes,
    }
}
