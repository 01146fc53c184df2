//! Replaces Arrow types that other readers mishandle with the nearest that they know.

use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, Schema, TimeUnit};

use crate::schema::foreign_metadata::is_int96;

/// The schema to write with the option `parquet.compatible`.
pub(crate) fn compatible_schema(schema: &Schema) -> Schema {
    let data_type = |data_type| match data_type {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::ListView(item) => DataType::List(item),
        DataType::LargeListView(item) => DataType::LargeList(item),
        DataType::Float16 => DataType::Float32,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal256(precision @ ..=38, scale) => DataType::Decimal128(precision, scale),
        DataType::Time64(TimeUnit::Nanosecond) => DataType::Time64(TimeUnit::Microsecond),
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            DataType::Timestamp(TimeUnit::Microsecond, zone)
        }
        DataType::RunEndEncoded(_, values) => values.data_type().clone(),
        other => other,
    };
    Replacement {
        data_type,
        drops_extensions: true,
    }
    .schema(schema)
}

/// The schema to store under `ARROW:schema`: without the types that make other readers fail on
/// values that they could read. The reader checks existing files against this function, so it may
/// gain replacements but never lose one.
pub(super) fn portable_schema(schema: &Schema) -> Schema {
    let data_type = |data_type| match data_type {
        DataType::RunEndEncoded(_, values) => values.data_type().clone(),
        DataType::Dictionary(_, values) if !values.is_string() => *values,
        DataType::ListView(item) => DataType::List(item),
        DataType::LargeListView(item) => DataType::LargeList(item),
        // pyarrow cannot filter views.
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        // arrow-rs refuses this unit, and without a hint reads every interval in the other.
        DataType::Interval(IntervalUnit::MonthDayNano) => DataType::Interval(IntervalUnit::DayTime),
        // Polars 1.0 would take the stored milliseconds for seconds.
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        other => other,
    };
    Replacement {
        data_type,
        drops_extensions: false,
    }
    .schema(schema)
}

/// A change to every type in a schema, children first.
#[derive(Clone, Copy)]
struct Replacement {
    data_type: fn(DataType) -> DataType,
    drops_extensions: bool,
}

impl Replacement {
    fn schema(self, schema: &Schema) -> Schema {
        let fields: Vec<_> = schema
            .fields()
            .iter()
            .map(|field| self.field(field))
            .collect();
        Schema::new_with_metadata(fields, schema.metadata.clone())
    }

    fn field(self, field: &Field) -> FieldRef {
        // Every engine knows INT96, whatever its unit.
        if self.drops_extensions && is_int96(field) {
            return Arc::new(field.clone());
        }
        let mut field = field.clone().with_data_type(self.apply(field.data_type()));
        if self.drops_extensions {
            field.metadata_mut().remove(EXTENSION_TYPE_NAME_KEY);
            field.metadata_mut().remove(EXTENSION_TYPE_METADATA_KEY);
        }
        Arc::new(field)
    }

    fn apply(self, data_type: &DataType) -> DataType {
        let child = |field: &FieldRef| self.field(field);
        (self.data_type)(match data_type {
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
            DataType::List(item) => DataType::List(child(item)),
            DataType::LargeList(item) => DataType::LargeList(child(item)),
            DataType::ListView(item) => DataType::ListView(child(item)),
            DataType::LargeListView(item) => DataType::LargeListView(child(item)),
            DataType::FixedSizeList(item, size) => DataType::FixedSizeList(child(item), *size),
            DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
            DataType::RunEndEncoded(ends, values) => {
                DataType::RunEndEncoded(ends.clone(), child(values))
            }
            DataType::Dictionary(key, values) => {
                DataType::Dictionary(key.clone(), Box::new(self.apply(values)))
            }
            other => other.clone(),
        })
    }
}
