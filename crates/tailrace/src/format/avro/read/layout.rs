//! The columns that records are decoded into.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, FieldRef, SchemaRef};
use bytes::Bytes;

use crate::codec::request::ScanRequest;
use crate::error::{Error, Result, error};
use crate::format::avro::AvroReadOptions;
use crate::format::avro::schema::{
    Mapping, Schema, is_reserved, symbols_of, to_arrow, type_name_of,
};
use crate::schema::projection::Selection;
use crate::settings::limits::Limits;

/// The chosen fields of a reader's schema, nested ones included, each in a numbered slot.
pub(crate) struct Layout {
    pub(crate) schema: SchemaRef,
    pub(super) reader: Arc<Schema>,
    pub(super) slots: Vec<Slot>,
    pub(super) limits: Limits,
}

/// The slot whose children are the batch's columns.
pub(super) const ROOT: usize = 0;
/// The slot of values that are skipped.
pub(super) const NOWHERE: usize = 1;

pub(super) struct Slot {
    pub(super) field: FieldRef,
    pub(super) form: Form,
    pub(super) children: Vec<usize>,
    /// The dictionary of an enum.
    pub(super) symbols: Option<ArrayRef>,
    parent: usize,
}

/// What a slot's [`Column`](super::column::Column) holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Nothing,
    /// Values of this many bytes, which is not 0. A boolean takes one.
    Fixed(usize),
    /// Offsets and bytes.
    Binary,
    /// The same, to be checked as UTF-8.
    Text,
    /// Offsets, and a count of items.
    List,
    /// A count of values, if it is nullable.
    Struct,
    /// A type id for each value.
    Union,
}

impl Layout {
    /// `header` is the metadata of the file, if there is one.
    pub(crate) fn new(
        reader: Arc<Schema>,
        header: &[(String, Bytes)],
        options: &ScanRequest,
    ) -> Result<Self> {
        let depth = options.by_format.get::<AvroReadOptions>().recursion_depth;
        let mapping = Mapping {
            views: options.views,
            recursion_depth: depth.unwrap_or(1),
            limits: &options.limits,
        };
        let mut whole = to_arrow(&reader, mapping)?;
        let users = header.iter().filter(|(key, _)| !is_reserved(key));
        whole
            .metadata
            .extend(users.filter_map(|(key, value)| Some((key, str::from_utf8(value).ok()?))));
        let schema = Selection::new(&Arc::new(whole), &options.columns)?.schema;

        let mut layout = Self {
            schema,
            reader,
            slots: Vec::new(),
            limits: options.limits,
        };
        layout.add(
            Field::new_struct("", layout.schema.fields().clone(), false).into(),
            ROOT,
        );
        layout.add(Field::new("", DataType::Null, true).into(), ROOT);
        let mut next = 0;
        while let Some(slot) = layout.slots.get(next) {
            if let (None, Form::Nothing, Some(name)) =
                (depth, slot.form, type_name_of(slot.field.metadata()))
            {
                let remedy = "set the option avro.recursion-depth to the number of levels to read";
                return Err(layout.blame(
                    error!(
                        Unsupported,
                        "the record `{name}` refers to itself; {remedy}"
                    ),
                    next,
                ));
            }
            let children = children(slot.field.data_type()).into_iter();
            layout.slots[next].children = children.map(|field| layout.add(field, next)).collect();
            next += 1;
        }
        Ok(layout)
    }

    fn add(&mut self, field: FieldRef, parent: usize) -> usize {
        let form = match field.data_type() {
            DataType::Null => Form::Nothing,
            DataType::Boolean => Form::Fixed(1),
            DataType::Dictionary(..) => Form::Fixed(4),
            DataType::Binary | DataType::BinaryView => Form::Binary,
            DataType::Utf8 | DataType::Utf8View => Form::Text,
            DataType::List(_) | DataType::Map(..) => Form::List,
            DataType::Struct(_) | DataType::FixedSizeBinary(0) => Form::Struct,
            DataType::FixedSizeBinary(width) => Form::Fixed(*width as usize),
            DataType::Union(..) => Form::Union,
            primitive => primitive
                .primitive_width()
                .map_or(Form::Nothing, Form::Fixed),
        };
        let symbols =
            symbols_of(field.metadata()).map(|it| Arc::new(StringArray::from(it)) as ArrayRef);
        self.slots.push(Slot {
            field,
            form,
            children: Vec::new(),
            symbols,
            parent,
        });
        self.slots.len() - 1
    }

    /// Names `slot` as the column at fault, unless a deeper one is named.
    #[cold]
    pub(super) fn blame(&self, mut error: Error, mut slot: usize) -> Error {
        if error.column().is_none() {
            while slot > NOWHERE {
                error = error.in_column(self.slots[slot].field.name());
                slot = self.slots[slot].parent;
            }
        }
        error
    }

    /// About the most that `rows` records of `encoded` bytes take as arrays, unless they are unusual.
    pub(crate) fn guess_bytes(&self, rows: usize, encoded: usize) -> usize {
        let width = |slot: &Slot| {
            if let Form::Fixed(width) = slot.form {
                width.min(32)
            } else {
                4
            }
        };
        let row: usize = self.slots.iter().map(width).sum();
        let growth = if self.slots.iter().any(|slot| slot.form == Form::List) {
            3
        } else {
            1
        };
        let values = rows
            .saturating_mul(row)
            .saturating_add(encoded.saturating_mul(growth));
        values
            .saturating_add(values / 8)
            .saturating_add(256 * self.slots.len())
    }
}

fn children(data_type: &DataType) -> Vec<FieldRef> {
    match data_type {
        DataType::Struct(fields) => fields.to_vec(),
        DataType::List(item) | DataType::Map(item, _) => vec![Arc::clone(item)],
        DataType::Union(fields, _) => fields.iter().map(|(_, field)| Arc::clone(field)).collect(),
        _ => Vec::new(),
    }
}
