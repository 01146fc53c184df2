//! Batches on their way across the interface.

use arrow_array::ffi::from_ffi_and_data_type;
use arrow_array::{Array, RecordBatch, RecordBatchOptions, StructArray};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};

use super::abi::{DEVICE_CPU, DeviceArray};

/// A batch whose arrays have the layout that the stream's schema describes.
///
/// An `ArrowArray` has no type of its own. The consumer reads its buffers by the schema, so any
/// other batch could send the consumer out of bounds.
pub(super) struct CheckedBatch(RecordBatch);

impl CheckedBatch {
    pub(super) fn new(batch: RecordBatch, schema: &Schema) -> Result<Self, ArrowError> {
        let found = batch.num_columns();
        let expected = schema.fields().len();
        if found != expected {
            return Err(ArrowError::SchemaError(format!(
                "a batch has {found} columns, but the stream's schema has {expected}"
            )));
        }
        for (column, field) in batch.columns().iter().zip(schema.fields()) {
            check_column(column, field)?;
        }
        Ok(Self(batch))
    }

    pub(super) fn into_inner(self) -> RecordBatch {
        self.0
    }
}

/// Checks each nested array, not just the column's type: `UnionArray::try_new` accepts children
/// that do not have the types of their fields.
fn check_column(column: &dyn Array, field: &Field) -> Result<(), ArrowError> {
    let check = |verb: &str, found: &DataType, expected: &DataType| {
        if found.equals_datatype(expected) && same_union_order(found, expected) {
            return Ok(());
        }
        Err(ArrowError::SchemaError(format!(
            "column {:?} {verb} {found} in a batch, but {expected} in the stream's schema",
            field.name()
        )))
    };
    check("is", column.data_type(), field.data_type())?;
    if child_types(field.data_type()).is_empty() {
        return Ok(());
    }
    let data = column.to_data();
    let mut parents = vec![(&data, field.data_type())];
    while let Some((parent, parent_type)) = parents.pop() {
        for (child, expected) in parent.child_data().iter().zip(child_types(parent_type)) {
            check("contains", child.data_type(), expected)?;
            parents.push((child, expected));
        }
    }
    Ok(())
}

/// `equals_datatype` pairs a union's fields by type id, but the C data interface pairs
/// `ArrowArray.children` with `ArrowSchema.children` by position.
fn same_union_order(found: &DataType, expected: &DataType) -> bool {
    let (DataType::Union(found, _), DataType::Union(expected, _)) = (found, expected) else {
        return true;
    };
    let found_ids = found.iter().map(|(id, _)| id);
    found_ids.eq(expected.iter().map(|(id, _)| id))
}

/// The types of an array's `child_data`, in order.
fn child_types(data_type: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) => vec![item.data_type()],
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        RunEndEncoded(run_ends, values) => vec![run_ends.data_type(), values.data_type()],
        Dictionary(_, values) => vec![values],
        _ => Vec::new(),
    }
}

pub(super) fn check_device(device_type: i32) -> Result<(), ArrowError> {
    if device_type == DEVICE_CPU {
        return Ok(());
    }
    Err(ArrowError::CDataInterface(format!(
        "the stream is on device type {device_type}, but only CPU memory (type 1) is supported"
    )))
}

/// # Safety
///
/// `array` must be released, or be a valid struct array with the fields of `schema`.
pub(super) unsafe fn import(
    array: DeviceArray,
    schema: SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let invalid = |cause: &str| {
        Err(ArrowError::CDataInterface(format!(
            "the producer sent {cause}"
        )))
    };
    if array.array.is_released() {
        return invalid("a task without an array");
    }
    check_device(array.device_type)?;
    if array.array.num_children() != schema.fields().len() {
        return invalid("a batch whose columns do not match its schema");
    }
    let data_type = DataType::Struct(schema.fields().clone());
    // SAFETY: the array is not released, so the caller vouches for it.
    let rows = StructArray::from(unsafe { from_ffi_and_data_type(array.array, data_type) }?);
    if rows.null_count() > 0 {
        return invalid("a batch with null rows");
    }
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    RecordBatch::try_new_with_options(schema, rows.into_parts().1, &options)
}
