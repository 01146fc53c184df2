//! Pairs a batch's arrays with the types of an Avro schema.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, GenericListViewArray, OffsetSizeTrait, RecordBatch, downcast_dictionary_array,
    downcast_run_array,
};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field, Fields, SchemaRef};

use super::leaf::{hint, leaf};
use super::machine::put_raw;
use super::op::{Op, Source, Tag};
use crate::array::size::span;
use crate::error::{Error, ErrorKind, Result, error};
use crate::format::avro::schema::{
    Kind, Record, Schema, TypeId, aliases, from_arrow, rewrite, type_name_of, values_of,
};
use crate::format::avro::{AvroSchema, AvroWriteOptions};
use crate::settings::suggest;

/// The Avro schema that batches are written with.
pub(crate) struct Binder {
    pub(crate) schema: Arc<Schema>,
    /// Whether it was made from the Arrow schema, so that fields and branches pair up by position.
    is_derived: bool,
    rewrite_names: bool,
}

impl Binder {
    /// Fails if the types show that batches of `arrow` cannot be written.
    pub(crate) fn new(arrow: &SchemaRef, options: &AvroWriteOptions) -> Result<Self> {
        let schema = match &options.schema {
            Some(given) => Arc::clone(&given.0),
            None => {
                AvroSchema::parse_as(
                    &from_arrow(arrow, options.rewrite_names)?,
                    ErrorKind::Schema,
                )?
                .0
            }
        };
        schema.check_writable()?;
        let binder = Self {
            schema,
            is_derived: options.schema.is_none(),
            rewrite_names: options.rewrite_names,
        };
        binder.bind(&RecordBatch::new_empty(Arc::clone(arrow)))?;
        Ok(binder)
    }

    pub(crate) fn bind<'a>(&'a self, batch: &'a RecordBatch) -> Result<Vec<Op<'a>>> {
        let fields = batch.schema_ref().fields();
        match (&self.schema[self.schema.root].kind, &fields[..]) {
            (Kind::Record(record), _) => self.record(fields, batch.columns(), record),
            (_, [only]) => Ok(vec![self.field(
                only,
                batch.column(0),
                self.schema.root,
                None,
            )?]),
            _ => Err(error!(
                Schema,
                "an Avro schema that is not a record takes one column, not {}",
                fields.len()
            )),
        }
    }

    fn field<'a>(
        &'a self,
        field: &'a Field,
        array: &'a dyn Array,
        id: TypeId,
        branch: Option<usize>,
    ) -> Result<Op<'a>> {
        let op = self
            .value(field, array, id, branch)
            .map_err(|it| it.in_column(field.name()))?;
        Ok(Op {
            name: Some(field.name()),
            ..op
        })
    }

    /// `branch` is the one to take if `id` is a union, where that is settled.
    fn value<'a>(
        &'a self,
        field: &'a Field,
        array: &'a dyn Array,
        id: TypeId,
        branch: Option<usize>,
    ) -> Result<Op<'a>> {
        let (branches, null) = match &self.schema[id].kind {
            Kind::Union(branches) => (
                Some(&branches[..]),
                branches
                    .iter()
                    .position(|it| self.schema[*it].is_null())
                    .and_then(Tag::new),
            ),
            _ => (None, self.schema[id].is_null().then(Tag::default)),
        };
        let behind =
            |values: &'a ArrayRef| self.value(field, values, id, branch).map(|op| vec![op]);
        let untagged = |source| (Tag::default(), source);
        let (tag, source) = match (array.data_type(), branches) {
            (DataType::Null, _) => untagged(Source::Null),
            (DataType::Dictionary(..), _) => downcast_dictionary_array! {
                array => {
                    let keys = &array.keys().values()[..];
                    untagged(Source::Indirect(Box::new(|row| (0, keys[row].as_usize())), behind(array.values())?))
                },
                _ => return Err(self.mismatch(array, id)),
            },
            (DataType::RunEndEncoded(..), _) => downcast_run_array! {
                array => untagged(Source::Indirect(Box::new(|row| (0, array.get_physical_index(row))), behind(array.values())?)),
                _ => return Err(self.mismatch(array, id)),
            },
            (DataType::Union(..), _) => {
                untagged(self.union(array, id, branches.unwrap_or_default())?)
            }
            (_, Some(branches)) => {
                let (index, source) = self.choose(field, array, id, branches, branch)?;
                (
                    Tag::new(index)
                        .ok_or_else(|| error!(Unsupported, "a union has over 8192 branches"))?,
                    source,
                )
            }
            (_, None) => untagged(self.single(array, id)?),
        };
        Ok(Op {
            source,
            nulls: array.nulls().filter(|it| it.null_count() > 0),
            tag,
            null,
            had_long: false.into(),
            name: None,
        })
    }

    fn mismatch(&self, array: &dyn Array, id: TypeId) -> Error {
        error!(
            Schema,
            "{} cannot be written as Avro's {}{}",
            array.data_type(),
            self.schema.describe(id),
            hint(array, &self.schema[id])
        )
    }

    fn union<'a>(
        &'a self,
        array: &'a dyn Array,
        id: TypeId,
        branches: &[TypeId],
    ) -> Result<Source<'a>> {
        let array = array.as_union();
        let mut derived = (0..branches.len())
            .filter(|it| self.is_derived && !self.schema[branches[*it]].is_null());
        let (mut ops, mut places) = (Vec::new(), [0u8; 128]);
        for (type_id, field) in array.fields().iter() {
            let branch = if values_of(field.data_type()).is_null() {
                None
            } else {
                derived.next()
            };
            places[type_id as usize] = ops.len() as u8;
            ops.push(self.field(field, array.child(type_id), id, branch)?);
        }
        let locate = move |row| {
            (
                places[array.type_id(row) as usize].into(),
                array.value_offset(row),
            )
        };
        Ok(Source::Indirect(Box::new(locate), ops))
    }

    /// The branch of a union that suits `array` best.
    fn choose<'a>(
        &'a self,
        field: &Field,
        array: &'a dyn Array,
        id: TypeId,
        branches: &[TypeId],
        settled: Option<usize>,
    ) -> Result<(usize, Source<'a>)> {
        let by_name = || {
            let name = type_name_of(field.metadata())
                .map_or_else(|| field.name().clone(), |it| it.to_string());
            branches.iter().position(|it| {
                self.schema[*it]
                    .name
                    .as_ref()
                    .is_some_and(|it| it.to_string() == name)
            })
        };
        if let Some(index) = settled
            .or(self.schema.optional(id).map(|(index, _)| index))
            .or_else(by_name)
        {
            return Ok((index, self.single(array, branches[index])?));
        }
        let from = array.data_type();
        let fitting = branches
            .iter()
            .enumerate()
            .filter_map(|(index, id)| Some((index, self.single(array, *id).ok()?)));
        let best = fitting.min_by_key(|(index, source)| {
            let branch = &self.schema[branches[*index]];
            let kind = &branch.kind;
            let is_temporal = branch
                .logical
                .is_some_and(|it| it.data_type().is_temporal());
            let changes_meaning = from.is_temporal() != is_temporal;
            let changes_kind = match kind {
                Kind::Float | Kind::Double => !from.is_floating(),
                Kind::Bytes | Kind::Fixed(_) => from.is_string() || from.is_integer(),
                _ => false,
            };
            let is_converted = matches!(source, Source::Converted(_));
            let is_narrow = matches!(kind, Kind::Int | Kind::Float);
            (
                changes_meaning,
                changes_kind,
                is_converted,
                is_narrow == is_converted,
            )
        });
        best.ok_or_else(|| self.mismatch(array, id))
    }

    /// An array that holds its own values, as a type that is not a union.
    fn single<'a>(&'a self, array: &'a dyn Array, id: TypeId) -> Result<Source<'a>> {
        let spans = |span: Box<dyn Fn(usize) -> Range<usize> + 'a>,
                     item: &'a Field,
                     values: &'a ArrayRef,
                     id| {
            Ok(Source::Spans(
                span,
                vec![self.field(item, values, id, None)?],
            ))
        };
        match (array.data_type(), &self.schema[id].kind) {
            (DataType::Struct(fields), Kind::Record(record)) => self
                .record(fields, array.as_struct().columns(), record)
                .map(Source::Record),
            (DataType::List(item), Kind::Array(items)) => {
                let list = array.as_list::<i32>();
                Ok(Source::List(
                    list.value_offsets(),
                    vec![self.field(item, list.values(), *items, None)?],
                ))
            }
            (DataType::LargeList(item), Kind::Array(items)) => {
                let list = array.as_list::<i64>();
                spans(
                    Box::new(|row| span(list.offsets(), &(row..row + 1))),
                    item,
                    list.values(),
                    *items,
                )
            }
            (DataType::ListView(item), Kind::Array(items)) => {
                let list = array.as_list_view::<i32>();
                spans(
                    Box::new(|row| viewed(list, row)),
                    item,
                    list.values(),
                    *items,
                )
            }
            (DataType::LargeListView(item), Kind::Array(items)) => {
                let list = array.as_list_view::<i64>();
                spans(
                    Box::new(|row| viewed(list, row)),
                    item,
                    list.values(),
                    *items,
                )
            }
            (DataType::FixedSizeList(item, size), Kind::Array(items)) => {
                let size = *size as usize;
                spans(
                    Box::new(move |row| row * size..(row + 1) * size),
                    item,
                    array.as_fixed_size_list().values(),
                    *items,
                )
            }
            (DataType::Map(entries, _), Kind::Array(items)) => {
                let map = array.as_map();
                Ok(Source::List(
                    map.value_offsets(),
                    vec![self.field(entries, map.entries(), *items, None)?],
                ))
            }
            (DataType::Map(..), Kind::Map(values))
                if values_of(array.as_map().key_type()).is_string() =>
            {
                let (map, pair) = (array.as_map(), array.as_map().entries().fields());
                let key = self.field(&pair[0], map.keys(), Schema::MAP_KEY, None)?;
                Ok(Source::List(
                    map.value_offsets(),
                    vec![key, self.field(&pair[1], map.values(), *values, None)?],
                ))
            }
            _ => leaf(array, &self.schema[id]).ok_or_else(|| self.mismatch(array, id)),
        }
    }

    fn record<'a>(
        &'a self,
        fields: &'a Fields,
        arrays: &'a [ArrayRef],
        record: &'a Record,
    ) -> Result<Vec<Op<'a>>> {
        let same_names = || {
            fields
                .iter()
                .map(|it| it.name())
                .eq(record.fields.iter().map(|it| &it.name))
        };
        if self.is_derived || same_names() {
            let mut ops = Vec::with_capacity(fields.len());
            for ((field, array), to) in fields.iter().zip(arrays).zip(&record.fields) {
                ops.push(self.field(field, array, to.type_id, None)?);
            }
            return Ok(ops);
        }
        let columns = self.columns_by_field(fields, record)?;
        let ops = record.fields.iter().zip(columns).map(|(to, column)| {
            if let Some(column) = column {
                return self.field(&fields[column], &arrays[column], to.type_id, None);
            }
            let missing = || {
                error!(
                    Schema,
                    "the Avro schema has this field without a default, and the data does not"
                )
            };
            let default = self
                .schema
                .default_of(to)
                .and_then(|it| it.ok_or_else(missing));
            let default = default.map_err(|it| it.in_column(&to.name))?;
            let source = Source::Converted(Box::new(move |_, out| put_raw(&default, out)));
            Ok(Op {
                source,
                nulls: None,
                tag: Tag::default(),
                null: None,
                had_long: false.into(),
                name: None,
            })
        });
        ops.collect()
    }

    /// For each field of `record`, the column of its name or of one of its aliases.
    fn columns_by_field(&self, fields: &Fields, record: &Record) -> Result<Vec<Option<usize>>> {
        let by_alias = record.fields.iter().enumerate();
        let by_alias: HashMap<_, _> = by_alias
            .flat_map(|(at, it)| aliases(&it.attributes).map(move |it| (it, at)))
            .collect();
        let mut columns = vec![None; record.fields.len()];
        for (column, field) in fields.iter().enumerate() {
            let name = field.name();
            let rewritten = || {
                self.rewrite_names
                    .then(|| record.positions.get(&rewrite(name)))?
            };
            let error = match record
                .positions
                .get(name)
                .or(by_alias.get(name.as_str()))
                .or_else(rewritten)
            {
                Some(position) if columns[*position].replace(column).is_none() => continue,
                Some(position) => error!(
                    Schema,
                    "two columns match the Avro field `{}`", record.fields[*position].name
                ),
                None => {
                    let hint = suggest(name, record.fields.iter().map(|it| it.name.as_str()));
                    error!(Schema, "the Avro schema has no field for this column{hint}")
                }
            };
            return Err(error.in_column(name));
        }
        Ok(columns)
    }
}

fn viewed<O: OffsetSizeTrait>(list: &GenericListViewArray<O>, row: usize) -> Range<usize> {
    let start = list.offsets()[row].as_usize();
    start..start + list.sizes()[row].as_usize()
}
