//! Settles a file's Arrow schema. It starts from Parquet's own, takes from the stored Arrow schema
//! whatever the pages can give, and applies the reader's options.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Metadata, Schema, SchemaRef, TimeUnit};

use super::arrow_hint::{HINT_KEYS, decode_hint};
use super::stored::is_placeholder;
use super::to_arrow::{FieldNode, fields_of, to_arrow_fields};
use super::{annotation, order};
use crate::array::types::{self, value_type};
use crate::error::Result;
use crate::format::parquet::metadata::footer::Footer;
use crate::format::parquet::metadata::schema::ColumnDescriptor;
use crate::format::parquet::metadata::schema_element::AnnotationSource;
use crate::format::parquet::metadata::types::{LogicalType, PhysicalType};
use crate::schema::binary_metadata::to_text;
use crate::schema::calendar::{Calendar, Zone, is_from_spark};
use crate::schema::foreign_metadata::{
    INT96_KEY, INT128_KEY, UNKNOWN_ANNOTATION_KEY, without_extension,
};
use crate::schema::table_metadata::ORDER_KEY;
use crate::settings::limits::Limits;

/// The reader's options that change types.
#[derive(Default)]
pub(crate) struct TypeOptions {
    pub(crate) views: bool,
    pub(crate) int96_unit: Option<TimeUnit>,
    /// The dotted paths under which text is read as bytes. An empty one stands for every column.
    pub(crate) text_as_binary: Vec<String>,
    pub(crate) writer_zone: Option<Zone>,
}

/// The schema of all of a file's columns, and a node for each of its fields.
pub(crate) fn arrow_schema_of(
    footer: &Footer,
    options: TypeOptions,
    limits: &Limits,
) -> Result<(SchemaRef, Vec<FieldNode>)> {
    let mut nodes = to_arrow_fields(&footer.schema)?;
    let hint = decode_hint(footer, limits).unwrap_or_else(Schema::empty);
    let mut metadata = hint.metadata.clone();
    let pairs = footer
        .key_value_metadata
        .iter()
        .filter(|(key, _)| !HINT_KEYS.contains(&key.as_str()));
    metadata.extend(pairs.map(|(key, value)| to_text(key, value)));
    metadata.remove(ORDER_KEY);
    metadata.extend(order::of_file(footer).map(|order| (ORDER_KEY, order)));
    let refiner = Refiner {
        columns: &footer.schema.columns,
        is_from_spark: is_from_spark(&metadata),
        calendar: Calendar::take(&mut metadata, options.writer_zone),
        metadata: &metadata,
        options,
    };
    refiner.struct_fields(&mut nodes, hint.fields());
    Ok((
        Arc::new(Schema::new_with_metadata(fields_of(&nodes), metadata)),
        nodes,
    ))
}

struct Refiner<'a> {
    columns: &'a [ColumnDescriptor],
    metadata: &'a Metadata,
    is_from_spark: bool,
    calendar: Calendar,
    options: TypeOptions,
}

impl Refiner<'_> {
    /// Pairs fields with hints by name, since a tool may drop or add columns and keep the hint.
    fn struct_fields(&self, nodes: &mut [FieldNode], hints: &[FieldRef]) {
        let mut by_name: Option<HashMap<_, _>> = None;
        for (index, node) in nodes.iter_mut().enumerate() {
            let name = node.field.name();
            let hint = hints
                .get(index)
                .filter(|hint| hint.name() == name)
                .or_else(|| {
                    let by_name = by_name.get_or_insert_with(|| {
                        hints.iter().map(|hint| (hint.name(), hint)).collect()
                    });
                    by_name.get(name).copied()
                });
            self.field(node, hint);
        }
    }

    fn field(&self, node: &mut FieldNode, hint: Option<&FieldRef>) {
        use DataType as T;
        let hinted_type = hint.map(|hint| value_type(hint.data_type()));
        let mut field = Field::clone(&node.field);
        let data_type = match (node.field.data_type(), &mut node.children[..]) {
            (T::Struct(_), children) => {
                let hints: &[FieldRef] = match hinted_type {
                    Some(T::Struct(hints)) => hints,
                    _ => &[],
                };
                self.struct_fields(children, hints);
                match children {
                    [only] if is_placeholder(&only.field) => T::Struct(Default::default()),
                    _ => T::Struct(fields_of(children)),
                }
            }
            (T::List(_), [item]) => {
                self.field(item, hinted_type.and_then(types::item));
                let item = Arc::clone(&item.field);
                match hinted_type {
                    None | Some(T::FixedSizeList(_, ..0)) => T::List(item),
                    Some(list) => types::with_item(list, item),
                }
            }
            (T::Map(..), [entries]) => {
                let (entries_hint, is_sorted) = match hinted_type {
                    Some(T::Map(hint, is_sorted)) => (Some(hint), *is_sorted),
                    _ => (None, false),
                };
                self.map_entries(entries, entries_hint);
                T::Map(Arc::clone(&entries.field), is_sorted)
            }
            _ => self.leaf(&mut field, &self.columns[node.column], hint),
        };
        let mut field = match hint {
            Some(hint) => {
                // The values of a run-end array have a field of their own to say if they may be null.
                if matches!(hint.data_type(), T::RunEndEncoded(..)) {
                    field.set_nullable(hint.is_nullable());
                }
                with_name_and_metadata(field, hint)
                    .with_data_type(restore_encodings(data_type, hint.data_type()))
                    .with_dict_is_ordered(hint.dict_is_ordered() == Some(true))
            }
            None => field.with_data_type(data_type),
        };
        self.annotate(&mut field, node, hint.is_some());
        node.field = Arc::new(field);
    }

    /// Adds what Parquet's schema says of `node` beyond the type of its `field`.
    fn annotate(&self, field: &mut Field, node: &mut FieldNode, has_hint: bool) {
        if !node.children.is_empty() {
            let logical = node.is_variant.then_some(LogicalType::Variant);
            return annotation::describe(
                field,
                logical.as_ref(),
                AnnotationSource::LogicalType,
                self.metadata,
            );
        }
        let column = &self.columns[node.column];
        let is_int96 = column.column_type.physical == PhysicalType::Int96;
        if self.is_text_as_binary(column) {
            *field = without_extension(field.clone());
            return;
        }
        annotation::describe(
            field,
            column.column_type.logical.as_ref(),
            column.annotation_source,
            self.metadata,
        );
        if is_int96 && (has_hint || !self.is_from_spark) {
            field.metadata_mut().insert(INT96_KEY, "");
        }
        if *value_type(field.data_type()) != DataType::FixedSizeBinary(16) {
            field.metadata_mut().remove(INT128_KEY);
        }
        node.rebase = self.calendar.rebase(field.data_type(), is_int96);
    }

    fn is_text_as_binary(&self, column: &ColumnDescriptor) -> bool {
        let is_text = matches!(
            column.column_type.logical,
            Some(LogicalType::String | LogicalType::Json | LogicalType::Enum)
        );
        let is_above = |chosen: &String| {
            chosen.is_empty()
                || (1..=column.path.len()).any(|len| column.path[..len].join(".") == *chosen)
        };
        is_text && self.options.text_as_binary.iter().any(is_above)
    }

    /// A map's key and value pair with their hints by position, whatever their names.
    fn map_entries(&self, entries: &mut FieldNode, hint: Option<&FieldRef>) {
        let pair: &[FieldRef] = match hint.map(|hint| hint.data_type()) {
            Some(DataType::Struct(pair)) if pair.len() == 2 => pair,
            _ => &[],
        };
        for (index, child) in entries.children.iter_mut().enumerate() {
            self.field(child, pair.get(index));
            if index == 0 {
                child.field = Field::clone(&child.field).with_nullable(false).into();
            }
        }
        let mut field = Field::clone(&entries.field);
        if let Some(hint) = hint {
            field = with_name_and_metadata(field, hint);
        }
        entries.field =
            Arc::new(field.with_data_type(DataType::Struct(fields_of(&entries.children))));
    }

    /// Gives the type of the leaf's values, and completes the rest of its `field`.
    fn leaf(
        &self,
        field: &mut Field,
        column: &ColumnDescriptor,
        hint: Option<&FieldRef>,
    ) -> DataType {
        use DataType as T;
        let physical = column.column_type.physical;
        let mut data_type = field.data_type().clone();
        if data_type.is_null() {
            field.set_nullable(true);
        }
        if let Some(hint) = hint {
            data_type = restore_leaf(data_type, value_type(hint.data_type()), physical);
        } else if physical == PhysicalType::Int96 && self.is_from_spark {
            // Spark's INT96 is an instant in microseconds, from the year 1 to 9999.
            data_type = T::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        }
        if self.is_text_as_binary(column) {
            data_type = T::Binary;
        }
        let is_dictionary = hint.is_some_and(|hint| matches!(hint.data_type(), T::Dictionary(..)));
        let views = self.options.views && !is_dictionary;
        match data_type {
            T::Utf8 | T::LargeUtf8 if views => T::Utf8View,
            T::Binary | T::LargeBinary if views => T::BinaryView,
            T::Timestamp(unit, zone) if physical == PhysicalType::Int96 => {
                T::Timestamp(self.options.int96_unit.unwrap_or(unit), zone)
            }
            other => other,
        }
    }
}

/// `field` with the name and metadata of `hint`. The field id in Parquet's own schema wins.
fn with_name_and_metadata(field: Field, hint: &Field) -> Field {
    let mut metadata = hint.metadata().clone();
    metadata.remove(UNKNOWN_ANNOTATION_KEY);
    metadata.extend(field.metadata().iter());
    field.with_name(hint.name()).with_metadata(metadata)
}

/// The hinted type if a column that Parquet's schema calls `plain` can be read as that.
fn restore_leaf(plain: DataType, hinted: &DataType, physical: PhysicalType) -> DataType {
    use DataType as T;
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let is_restored = match (&plain, hinted) {
        (T::Timestamp(..), T::Timestamp(..)) if physical == PhysicalType::Int96 => true,
        (T::Timestamp(Millisecond, _), T::Timestamp(Second, _)) => true,
        (T::Timestamp(unit, _), T::Timestamp(_, zone)) => return T::Timestamp(*unit, zone.clone()),
        (
            T::Int64,
            T::Timestamp(..) | T::Time64(Microsecond | Nanosecond) | T::Duration(_) | T::Date64,
        )
        | (T::Int32 | T::Time32(_), T::Time32(Second))
        | (T::Date32, T::Date64)
        | (T::Interval(_), T::Interval(_))
        | (T::Utf8 | T::Binary, T::Utf8 | T::LargeUtf8 | T::Utf8View)
        | (T::Binary, T::LargeBinary | T::BinaryView) => true,
        (
            T::Decimal128(precision, scale) | T::Decimal256(precision, scale),
            T::Decimal32(p, s) | T::Decimal64(p, s) | T::Decimal128(p, s) | T::Decimal256(p, s),
        ) => (precision, scale) == (p, s),
        _ => false,
    };
    if is_restored { hinted.clone() } else { plain }
}

/// Wraps `values` in the dictionaries and run-end encodings that `hinted` has around its values.
fn restore_encodings(values: DataType, hinted: &DataType) -> DataType {
    match hinted {
        DataType::Dictionary(key, inner) if key.is_dictionary_key_type() => {
            DataType::Dictionary(key.clone(), Box::new(restore_encodings(values, inner)))
        }
        DataType::RunEndEncoded(ends, inner)
            if ends.data_type().is_run_ends_type() && !ends.is_nullable() =>
        {
            let inner =
                Field::clone(inner).with_data_type(restore_encodings(values, inner.data_type()));
            DataType::RunEndEncoded(Arc::clone(ends), Arc::new(inner))
        }
        _ => values,
    }
}
