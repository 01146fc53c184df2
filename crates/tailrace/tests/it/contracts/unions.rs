//! A writer refuses a union whose layout is not its schema's, though arrow-rs accepts the batch.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, DictionaryArray, FixedSizeListArray, Float32Array, Int32Array, RecordBatch,
    RecordBatchOptions, StructArray, UnionArray,
};
use arrow_schema::{DataType, Field, Schema};
use tailrace::{ErrorKind, Format, ReadOptions, WriteOptions};

use crate::support::compare::assert_same_rows;
use crate::support::{read, write};

/// A dense union of one row. Its two types have one width, so a mix-up would still read as valid.
fn union(field_ids: [i8; 2], child_ids: [i8; 2]) -> ArrayRef {
    let field = |id| match id {
        0 => Field::new("int", DataType::Int32, false),
        _ => Field::new("float", DataType::Float32, false),
    };
    let child = |id| match id {
        0 => Arc::new(Int32Array::from(vec![7])) as ArrayRef,
        _ => Arc::new(Float32Array::from(vec![0.5])),
    };
    let fields = field_ids.map(|id| (id, Arc::new(field(id))));
    let union = UnionArray::try_new(
        fields.into_iter().collect(),
        vec![0].into(),
        Some(vec![0].into()),
        child_ids.map(child).into(),
    );
    Arc::new(union.unwrap())
}

fn field_for(array: &ArrayRef) -> Arc<Field> {
    Arc::new(Field::new("u", array.data_type().clone(), false))
}

#[test]
fn reordered_fields_and_mistyped_children_are_errors() {
    let parents: [fn(ArrayRef) -> ArrayRef; 4] = [
        |child| child,
        |child| Arc::new(StructArray::from(vec![(field_for(&child), child)])),
        |child| Arc::new(FixedSizeListArray::new(field_for(&child), 1, child, None)),
        |child| Arc::new(DictionaryArray::new(Int32Array::from(vec![0]), child)),
    ];
    let any_names = RecordBatchOptions::new().with_match_field_names(false);
    for format in [Format::IpcFile, Format::IpcStream, Format::Avro] {
        for parent in parents {
            let good = parent(union([0, 1], [0, 1]));
            let schema = Arc::new(Schema::new([field_for(&good)]));
            let batch = |column| {
                [
                    RecordBatch::try_new_with_options(schema.clone(), vec![column], &any_names)
                        .unwrap(),
                ]
            };
            let good = batch(good);
            let file = write(format, &schema, &good, WriteOptions::new()).unwrap();
            assert_same_rows(&read(file, ReadOptions::new()).unwrap().1, &good);

            for bad in [union([1, 0], [1, 0]), union([0, 1], [1, 0])] {
                let bad = batch(parent(bad));
                let error = write(format, &schema, &bad, WriteOptions::new()).unwrap_err();
                assert_eq!(
                    (error.kind(), error.column()),
                    (ErrorKind::Schema, Some("u"))
                );
            }
        }
    }
}
