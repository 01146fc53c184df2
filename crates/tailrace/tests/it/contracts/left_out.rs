//! The output holds nothing of the rows that were left out.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int32Array, ListArray, RecordBatch, StringArray,
    StringViewArray, StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{Field, Schema};
use tailrace::{Codec, Format, ReadOptions, WriteOptions};

use crate::support::compare::assert_same_rows;
use crate::support::{BINARY_FORMATS, read, write};

const TEXTS: [&str; 3] = [
    "a secret that comes first",
    "public",
    "a secret that comes last",
];

fn keyed(values: ArrayRef) -> ArrayRef {
    Arc::new(DictionaryArray::new(
        Int32Array::from(vec![0, 1, 2]),
        values,
    ))
}

fn field(array: &ArrayRef) -> Field {
    Field::new("c", array.data_type().clone(), true)
}

fn listed(items: ArrayRef) -> ArrayRef {
    let offsets = OffsetBuffer::from_lengths([1; 3]);
    Arc::new(ListArray::new(field(&items).into(), offsets, items, None))
}

/// Whether a file of the middle row alone has anything of the others.
fn leaks(format: Format, field: Field, array: &ArrayRef) -> bool {
    let schema = Arc::new(Schema::new(vec![field]));
    let batches = [RecordBatch::try_new(schema.clone(), vec![array.slice(1, 1)]).unwrap()];
    let file = write(
        format,
        &schema,
        &batches,
        WriteOptions::new().compression(Codec::None),
    );
    let file = file.unwrap();
    assert_same_rows(&read(file.clone(), ReadOptions::new()).unwrap().1, &batches);
    file.windows(6).any(|bytes| bytes == b"secret")
}

#[test]
fn no_layout_keeps_the_values_of_other_rows() {
    let texts: ArrayRef = Arc::new(StringArray::from(TEXTS.to_vec()));
    let views: ArrayRef = Arc::new(StringViewArray::from(TEXTS.to_vec()));
    let in_struct = |array: ArrayRef| StructArray::from(vec![(field(&array).into(), array)]);
    for array in [
        views.clone(),
        keyed(views),
        keyed(texts.clone()),
        listed(keyed(texts.clone())),
        keyed(listed(keyed(texts.clone()))),
        Arc::new(in_struct(keyed(texts))),
    ] {
        for format in BINARY_FORMATS {
            assert!(
                !leaks(format, field(&array), &array),
                "{format}: {}",
                array.data_type()
            );
        }
    }
}

#[test]
fn an_ordered_or_enum_column_keeps_its_categories() {
    let array = keyed(Arc::new(StringArray::from(TEXTS.to_vec())));
    let symbols = serde_json::to_string(&TEXTS.map(|it| it.replace("secret", "x"))).unwrap();
    let is_enum = field(&array).with_metadata([("avro.enum.symbols", symbols)]);
    for format in [Format::Parquet, Format::IpcFile, Format::IpcStream] {
        assert!(
            leaks(format, field(&array).with_dict_is_ordered(true), &array),
            "{format}"
        );
        assert!(leaks(format, is_enum.clone(), &array), "{format}");
    }
}
