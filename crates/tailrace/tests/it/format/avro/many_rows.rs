//! Many rows are written a column at a time, and few a row at a time. The two must agree.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use fastrand::Rng;
use serde_json::json;
use tailrace::{Codec, ErrorKind, Format, ReadOptions, WriteOptions};

use super::handmade::*;
use super::plain::assert_fastavro_reads;
use crate::support;

/// One row in `nulls` is null, or none if that is zero.
fn mask(rng: &mut Rng, rows: usize, nulls: usize) -> Option<NullBuffer> {
    (nulls > 0).then(|| (0..rows).map(|_| rng.usize(..nulls) > 0).collect())
}

fn leaf(rng: &mut Rng, rows: usize) -> ArrayRef {
    let (kind, nulls) = (rng.u8(..10), [0, 0, 1, 2, 50][rng.usize(..5)]);
    let (shift, longest) = (
        [0, 8, 42, 43, 56][rng.usize(..5)],
        [3, 15, 63, 200][rng.usize(..4)],
    );
    let numbers = (0..rows).map(|_| {
        let number = rng.i64(..) >> shift >> rng.u32(..8);
        (nulls == 0 || rng.usize(..nulls) > 0).then_some(number)
    });
    let numbers: Int64Array = numbers.collect();
    let strings = numbers.iter().map(|number| {
        let len = (number?.unsigned_abs() % (longest + 1)) as usize;
        Some("é".repeat(len / 2) + &number?.to_string()[..len % 2])
    });
    match kind {
        0 | 1 => Arc::new(numbers),
        2 => Arc::new(numbers.unary::<_, Int32Type>(|number| number as i32)),
        3 => Arc::new(numbers.unary::<_, types::Float32Type>(|number| number as f32)),
        4 => Arc::new(numbers.unary::<_, types::Float64Type>(|number| number as f64)),
        5 => Arc::new(BooleanArray::from_unary(&numbers, |number| number & 1 == 0)),
        6 => Arc::new(numbers.unary::<_, types::Decimal128Type>(|number| i128::from(number) * 7)),
        7 => Arc::new(strings.collect::<StringViewArray>()),
        _ => Arc::new(strings.collect::<StringArray>()),
    }
}

fn nested(rng: &mut Rng, rows: usize, depth: usize) -> ArrayRef {
    let field = |name: &str, array: &ArrayRef| {
        Arc::new(Field::new(
            name,
            array.data_type().clone(),
            array.null_count() > 0,
        ))
    };
    let nulls = [0, 2, 20][rng.usize(..3)];
    let nulls = mask(rng, rows, nulls);
    match if depth == 0 { 0 } else { rng.u8(..4) } {
        0 => leaf(rng, rows),
        1 => {
            let children = [(); 2].map(|()| nested(rng, rows, depth - 1));
            let fields = [field("a", &children[0]), field("b", &children[1])];
            Arc::new(StructArray::new(fields.into(), children.into(), nulls))
        }
        2 => {
            let keys = Int32Array::new((0..rows).map(|_| rng.i32(0..5)).collect(), nulls);
            Arc::new(DictionaryArray::new(
                keys,
                Arc::new(StringArray::from(vec!["", "a", "bb", "c", "d"])),
            ))
        }
        _ => {
            let has_hidden_items = rng.u8(..4) == 0;
            let is_empty =
                |row| !has_hidden_items && nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            let offsets = OffsetBuffer::<i32>::from_lengths(
                (0..rows).map(|row| if is_empty(row) { 0 } else { rng.usize(..4) }),
            );
            let items = nested(rng, offsets[rows] as usize, depth - 1);
            Arc::new(ListArray::new(field("item", &items), offsets, items, nulls))
        }
    }
}

/// Even seeds give flat tables.
fn table(seed: u64) -> RecordBatch {
    let mut rng = Rng::with_seed(seed);
    let (count, depth) = if seed.is_multiple_of(2) {
        (rng.usize(4..14), 0)
    } else {
        (rng.usize(1..4), 2)
    };
    let columns = (0..count).map(|index| (format!("c{index}"), nested(&mut rng, 1203, depth)));
    RecordBatch::try_from_iter(columns).unwrap().slice(3, 1200)
}

fn written(batch: &RecordBatch, rows_each: usize) -> Vec<u8> {
    let starts = (0..batch.num_rows()).step_by(rows_each);
    let batches: Vec<_> = starts.map(|start| batch.slice(start, rows_each)).collect();
    let options = WriteOptions::new()
        .compression(Codec::None)
        .set("avro.sync-marker", &"5a91".repeat(8));
    support::write(Format::Avro, &batch.schema(), &batches, options.unwrap())
        .unwrap()
        .into()
}

#[test]
fn many_rows_are_written_as_few_are_and_as_fastavro_reads_them() {
    let directory = tempfile::tempdir().unwrap();
    let files = (0..30).map(|seed| {
        let (batch, path) = (table(seed), directory.path().join(format!("{seed}.avro")));
        let file = written(&batch, 1200);
        assert!(file == written(&batch, 6), "seed {seed}");
        std::fs::write(&path, file).unwrap();
        (path, vec![batch])
    });
    assert_fastavro_reads(&files.collect::<Vec<_>>()[..8]);
}

#[test]
fn many_rows_are_read_as_they_were_written() {
    for seed in (0..40).step_by(2) {
        let batch = table(seed);
        let file = written(&batch, 1200);
        assert!(
            rows(&file).unwrap() == show(std::slice::from_ref(&batch)),
            "seed {seed}"
        );
        let some = ReadOptions::new().columns(["c1", "c3"]).batch_rows(333);
        assert!(
            rows_with(&file, some).unwrap() == show(&[batch.project(&[1, 3]).unwrap()]),
            "seed {seed}"
        );
    }
}

#[test]
fn a_null_that_the_schema_forbids_is_refused_among_many_rows() {
    let numbers: Int64Array = (0..2000).map(|row| (row != 777).then_some(row)).collect();
    let batch = RecordBatch::try_from_iter([("c", Arc::new(numbers) as ArrayRef)]).unwrap();
    let schema = record("r", &[("c", json!("long"))]).to_string();
    assert_fails(
        write(&batch, &[("avro.schema", &schema)]),
        ErrorKind::Value,
        "allows none",
    );
}
