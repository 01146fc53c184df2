//! A small file is read by the call that opens it, with the results that any other file gives.

use std::fs::{self, File};
use std::sync::Arc;
use std::thread;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StructArray};
use arrow_schema::Field;
use bytes::Bytes;
use futures::executor::block_on;
use futures::{FutureExt, TryStreamExt};
use tailrace::blocking::Reader;
use tailrace::{Budget, ErrorKind, Format, Limit, ReadOptions};
use tempfile::tempdir;

use crate::support::tables::{batches, grouped_file, ids};
use crate::support::{BINARY_FORMATS, read};

fn one_column(column: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([("id", column)]).unwrap()
}

#[test]
fn its_batches_are_ready_once_it_is_open() {
    for format in BINARY_FORMATS {
        let directory = tempdir().unwrap();
        let path = directory.path().join("a");
        fs::write(&path, grouped_file(format, &batches(3, 50))).unwrap();
        let reader = block_on(tailrace::Reader::open(&path, ReadOptions::new())).unwrap();
        let blocking = Reader::open(&path, ReadOptions::new()).unwrap();
        File::create(&path).unwrap();
        let ready: Vec<_> = reader.try_collect().now_or_never().unwrap().unwrap();
        assert!(ids(&ready).into_iter().eq(0..150), "{format}");
        assert_eq!(blocking.map(Result::unwrap).collect::<Vec<_>>(), ready);
    }
}

#[test]
fn one_that_decodes_to_much_waits_for_its_budget() {
    let zeros = one_column(Arc::new(Int64Array::from(vec![0; 2_000_000])));
    let file = grouped_file(Format::Parquet, &[zeros]);
    assert!(file.len() < 64 << 10);
    for limit in [1, 2 << 20] {
        let budget = Budget::new(limit);
        let options = ReadOptions::new().budget(budget.clone()).batch_rows(10_000);
        let found = ids(&read(file.clone(), options).unwrap().1);
        assert_eq!(found, vec![0; 2_000_000]);
        assert!(budget.peak() < limit + (1 << 20), "{}", budget.peak());
    }
}

#[test]
fn a_deep_schema_needs_no_deep_stack_of_the_caller() {
    let nest = |inner: ArrayRef, _| {
        let field = Field::new("a", inner.data_type().clone(), false);
        Arc::new(StructArray::from(vec![(Arc::new(field), inner)])) as ArrayRef
    };
    for depth in [6, 7, 8, 30] {
        let batch = one_column((0..depth).fold(Arc::new(Int64Array::from(vec![7])) as _, nest));
        for format in BINARY_FORMATS {
            let file = grouped_file(format, std::slice::from_ref(&batch));
            let too_deep = read(file.clone(), ReadOptions::new().max(Limit::Depth, 3));
            assert_eq!(too_deep.unwrap_err().kind(), ErrorKind::Limit);
            let small_stack = thread::Builder::new().stack_size(512 << 10);
            let reading = small_stack.spawn(|| read(file, ReadOptions::new()).unwrap().1);
            let found = reading.unwrap().join().unwrap();
            let leaf = |batch: &RecordBatch| {
                let down = |data: arrow_data::ArrayData, _| data.child_data()[0].clone();
                (0..depth).fold(batch.column(0).to_data(), down)
            };
            assert_eq!(leaf(&found[0]), leaf(&batch), "{format} at {depth}");
        }
    }
}

#[test]
fn a_recursive_avro_value_may_nest_as_deep_as_the_option_says() {
    let schema = r#"{"type":"record","name":"R","fields":[{"name":"id","type":"long"},
        {"name":"next","type":["null","R"]}]}"#;
    let with_length = |bytes: &[u8]| {
        let zigzag = bytes.len() * 2;
        [&[zigzag as u8 | 0x80, (zigzag >> 7) as u8], bytes].concat()
    };
    let record = [[14, 2].repeat(30), vec![14, 0]].concat();
    let parts = [
        &b"Obj\x01\x02"[..],
        &with_length(b"avro.schema"),
        &with_length(schema.as_bytes()),
        &[0; 17],
        &[2],
        &with_length(&record),
        &[0; 16],
    ];
    let (file, options) = (
        Bytes::from(parts.concat()),
        ReadOptions::new().columns(["id"]),
    );
    assert_eq!(ids(&read(file.clone(), options.clone()).unwrap().1), [7]);
    let too_deep = read(file, options.max(Limit::Depth, 20));
    assert_eq!(too_deep.unwrap_err().kind(), ErrorKind::Limit);
}
