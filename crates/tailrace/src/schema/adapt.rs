//! Gives one file's batches the schema of the whole stream.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, MapArray, RecordBatch, RecordBatchOptions, StructArray, UInt8Array,
    make_array, new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema, SchemaRef};
use arrow_select::take::take;

use super::partition_value::PartitionValue;
use super::unify::{Compatibility, entry, hidden_scale, positions, unpacked};
use crate::array::size::array_bytes;
use crate::array::types::{item, with_item};
use crate::error::{Error, ErrorKind, Result, error};
use crate::schema::exact;

enum Origin {
    Column(usize),
    /// One value, from a directory's name.
    Constant(ArrayRef),
    Missing,
}

pub(crate) struct Adapter {
    schema: SchemaRef,
    origins: Vec<Origin>,
    /// The fields that come from the file's columns.
    own: SchemaRef,
    added_row_bytes: usize,
    /// The directories' values for columns that the file has too.
    repeated: Vec<PartitionValue>,
}

impl Adapter {
    /// `partition` has the value of each directory that the file is in, and `absent` the other keys of
    /// the whole stream that are null for it. Unless `may_widen`, the file's
    /// columns must be those of `schema` that are not such keys.
    pub(crate) fn new(
        schema: &SchemaRef,
        found: &Fields,
        partition: &[(&str, Option<&str>)],
        absent: &[&str],
        may_widen: bool,
    ) -> Result<Self> {
        let from_directory = |field: &Field| {
            let value = partition.iter().find(|(key, _)| key == field.name());
            let null = || absent.contains(&field.name().as_str()).then_some(None);
            let value = value.map(|(_, value)| *value).or_else(null)?;
            found.find(field.name()).is_none().then_some(value)
        };
        let stored: Fields = schema
            .fields()
            .iter()
            .filter(|field| from_directory(field).is_none())
            .cloned()
            .collect();
        let by_name = if may_widen && stored != *found {
            Compatibility::Holds.reconcile(&stored, found)?;
            Some(positions(found)?)
        } else {
            Compatibility::Same
                .reconcile(&stored, found)
                .map_err(|error| {
                    error.adding("; the option `unify` matches columns by name and widens types")
                })?;
            None
        };
        let mut in_order = 0..;
        let origins = schema
            .fields()
            .iter()
            .map(|field| match (from_directory(field), &by_name) {
                (Some(text), _) => exact::parse(text, field.data_type())
                    .map(Origin::Constant)
                    .map_err(|error| error.in_column(field.name())),
                (None, Some(by_name)) => Ok(by_name
                    .get(field.name().as_str())
                    .copied()
                    .filter(|index| !found[*index].data_type().is_null())
                    .map_or(Origin::Missing, Origin::Column)),
                (None, None) => Ok(in_order.next().map_or(Origin::Missing, Origin::Column)),
            });
        let origins: Vec<_> = origins.collect::<Result<_>>()?;
        let (mut own, mut added_row_bytes) = (Vec::new(), 0);
        for (origin, field) in origins.iter().zip(schema.fields()) {
            let row = match origin {
                Origin::Column(_) => {
                    own.push(Arc::clone(field));
                    continue;
                }
                Origin::Constant(value) => Arc::clone(value),
                Origin::Missing => new_null_array(field.data_type(), 1),
            };
            added_row_bytes += array_bytes(&row, 0..1) + 1;
        }
        let repeated = partition.iter().filter_map(|(key, text)| {
            let (column, field) = found.find(key)?;
            Some(PartitionValue::new(column, field, *text))
        });
        Ok(Self {
            repeated: repeated.collect(),
            schema: Arc::clone(schema),
            origins,
            own: match added_row_bytes {
                0 => Arc::clone(schema),
                _ => Arc::new(Schema::new(own)),
            },
            added_row_bytes,
        })
    }

    /// Gives the file's own columns the stream's order and types.
    pub(crate) fn widen(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        for value in &self.repeated {
            value.check(batch.column(value.column))?;
        }
        let indices = self.origins.iter().filter_map(|origin| match origin {
            Origin::Column(index) => Some(*index),
            _ => None,
        });
        let columns = indices.zip(self.own.fields()).map(|(index, field)| {
            convert(batch.column(index), batch.schema_ref().field(index), field)
        });
        assemble(&self.own, columns, batch.num_rows())
    }

    /// About what [`complete`](Self::complete) adds to each row. If that is 0, it is not needed.
    pub(crate) fn added_row_bytes(&self) -> usize {
        self.added_row_bytes
    }

    /// Adds the columns that the file lacks to a [widened](Self::widen) batch.
    pub(crate) fn complete(&self, widened: &RecordBatch) -> Result<RecordBatch> {
        let (rows, mut own) = (widened.num_rows(), 0);
        let origins = self.origins.iter().zip(self.schema.fields());
        let columns = origins.map(|(origin, field)| match origin {
            Origin::Column(_) => {
                own += 1;
                Ok(Arc::clone(widened.column(own - 1)))
            }
            Origin::Constant(value) => {
                take(value, &UInt8Array::from_value(0, rows), None).map_err(unfit)
            }
            Origin::Missing => Ok(new_null_array(field.data_type(), rows)),
        });
        assemble(&self.schema, columns, rows)
    }
}

fn assemble(
    schema: &SchemaRef,
    columns: impl Iterator<Item = Result<ArrayRef>>,
    rows: usize,
) -> Result<RecordBatch> {
    let columns = columns.zip(schema.fields()).map(|(column, field)| {
        let column = column.map_err(|error| error.in_column(field.name()))?;
        if field.is_nullable() || column.null_count() == 0 {
            return Ok(column);
        }
        let cause = "this file has a null where none is expected; the option `unify` allows it";
        Err(error!(Schema, "{cause}").in_column(field.name()))
    });
    let (columns, options) = (
        columns.collect::<Result<_>>()?,
        RecordBatchOptions::new().with_row_count(Some(rows)),
    );
    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options).map_err(unfit)
}

fn unfit(cause: ArrowError) -> Error {
    Error::wrap(ErrorKind::Value, cause)
}

/// A cast that fails on a value that does not fit, instead of giving a null.
pub(crate) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(
        array,
        to,
        &CastOptions {
            safe: false,
            ..CastOptions::default()
        },
    )
    .map_err(unfit)
}

/// The same buffers under another type, with other children if given.
fn relabel(array: &dyn Array, to: DataType, child: Option<ArrayRef>) -> Result<ArrayRef> {
    let data = array.to_data().into_builder().data_type(to);
    let data = data.child_data(child.iter().map(|child| child.to_data()).collect());
    data.build().map(make_array).map_err(unfit)
}

fn convert(array: &ArrayRef, from: &Field, to: &Field) -> Result<ArrayRef> {
    use DataType::*;
    match (array.data_type(), to.data_type()) {
        (found, wanted) if found == wanted => Ok(Arc::clone(array)),
        (Null, wanted) => Ok(new_null_array(wanted, array.len())),
        (Dictionary(..), wanted) => {
            let dictionary = array.as_any_dictionary();
            // Many small batches may share one large dictionary.
            if array.len() < dictionary.values().len() && !matches!(wanted, Dictionary(..)) {
                let plain = take(dictionary.values(), dictionary.keys(), None).map_err(unfit)?;
                return convert(&plain, &unpacked(from), to);
            }
            let values = convert(dictionary.values(), &unpacked(from), &unpacked(to))?;
            cast(&dictionary.with_values(values), wanted)
        }
        (_, wanted @ Dictionary(..)) => cast(&convert(array, from, &unpacked(to))?, wanted),
        (Struct(found), Struct(wanted)) => {
            let (array, by_name) = (array.as_struct(), positions(found)?);
            let children = wanted
                .iter()
                .map(|field| match by_name.get(field.name().as_str()) {
                    Some(index) => convert(array.column(*index), &found[*index], field)
                        .map_err(|error| error.in_column(field.name())),
                    None => Ok(new_null_array(field.data_type(), array.len())),
                });
            let children = children.collect::<Result<_>>()?;
            let built = StructArray::try_new_with_length(
                wanted.clone(),
                children,
                array.nulls().cloned(),
                array.len(),
            );
            Ok(Arc::new(built.map_err(unfit)?))
        }
        (Map(found, _), Map(wanted, sorted)) => {
            let map = array.as_map();
            let pairs = map
                .entries()
                .columns()
                .iter()
                .zip(entry(found))
                .zip(entry(wanted));
            let children = pairs
                .map(|((child, from), to)| convert(child, from, to))
                .collect::<Result<_>>()?;
            let entries =
                StructArray::try_new(entry(wanted).into(), children, None).map_err(unfit)?;
            let built = MapArray::try_new(
                Arc::clone(wanted),
                map.offsets().clone(),
                entries,
                map.nulls().cloned(),
                *sorted,
            );
            Ok(Arc::new(built.map_err(unfit)?))
        }
        // Casting would shift the wall-clock time or need a zone database; only the unit changes.
        (Timestamp(_, zone), Timestamp(unit, _)) => relabel(
            &cast(array, &Timestamp(*unit, zone.clone()))?,
            to.data_type().clone(),
            None,
        ),
        (
            _,
            Decimal32(digits, _)
            | Decimal64(digits, _)
            | Decimal128(digits, _)
            | Decimal256(digits, _),
        ) if hidden_scale(from).is_some() => {
            let unscaled = match to.data_type() {
                Decimal32(..) => Decimal32(*digits, 0),
                Decimal64(..) => Decimal64(*digits, 0),
                Decimal128(..) => Decimal128(*digits, 0),
                _ => Decimal256(*digits, 0),
            };
            relabel(&cast(array, &unscaled)?, to.data_type().clone(), None)
        }
        (found, wanted) => match item(found).zip(item(wanted)) {
            Some((from, to)) => {
                let items = convert(
                    &make_array(array.to_data().child_data()[0].clone()),
                    from,
                    to,
                )?;
                cast(
                    &relabel(array, with_item(found, Arc::clone(to)), Some(items))?,
                    wanted,
                )
            }
            None => cast(array, wanted),
        },
    }
}
