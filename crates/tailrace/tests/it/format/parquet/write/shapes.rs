//! Tables and batches of unusual shapes.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::{DataType, Schema};
use fastrand::Rng;
use tailrace::Format;

use super::{Directory, column, metadata, naive, pages, read_back, read_by_crate, settings, write};
use crate::support::compare::assert_same_rows;
use crate::support::{self, python_command, random};

#[test]
fn batches_of_one_row_fill_the_same_pages_as_one_batch() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let schema = random::schema(&mut rng, &|data_type| {
            !matches!(data_type, DataType::Union(..))
        });
        let whole = random::batch(&mut rng, &schema, 120);
        let rows: Vec<_> = (0..120).map(|row| whole.slice(row, 1)).collect();
        let words = "page-rows=50 compression=none";
        assert_eq!(write(&rows, words), write(&[whole], words), "seed {seed}");
    }
}

#[test]
fn pages_made_side_by_side_or_left_uncompressed_are_the_same_at_any_thread_count() {
    let mut rng = Rng::with_seed(1);
    let noise = (0..60_000).map(|row| if row < 30_000 { rng.i64(..) } else { row });
    let whole = column(Int64Array::from_iter_values(noise));
    let batches: Vec<_> = (0..12).map(|part| whole.slice(part * 5000, 5000)).collect();
    for words in ["page-rows=1000", "page-rows=1000 page-version=v2"] {
        let file = |threads| {
            support::write(
                Format::Parquet,
                whole.schema_ref(),
                &batches,
                settings(words).unwrap().threads(threads),
            )
        };
        let alone = file(1).unwrap();
        assert_eq!(alone, file(8).unwrap());
        assert!(alone.len() < 8 * 55_000, "compression never resumed");
        assert_eq!(read_by_crate(&alone), std::slice::from_ref(&whole));
    }
}

#[test]
fn pages_that_point_into_their_batches_hold_the_right_values() {
    let mut rng = Rng::with_seed(2);
    let whole = column(Int64Array::from_iter_values(
        (0..420_000).map(|_| rng.i64(..)),
    ));
    let batches: Vec<_> = (0..3)
        .map(|part| whole.slice(part * 140_000, 140_000))
        .collect();
    for words in ["", "compression=none page-version=v2"] {
        let read = read_by_crate(&write(&batches, words));
        assert_eq!(
            arrow_select::concat::concat_batches(whole.schema_ref(), &read).unwrap(),
            whole
        );
    }
}

#[test]
fn pages_of_nulls_in_every_encoding_and_version() {
    let directory = Directory::new();
    let mut cases = Vec::new();
    for encoding in [
        "auto",
        "plain",
        "dictionary",
        "delta",
        "delta-length",
        "byte-stream-split",
    ] {
        for (version, codec) in [("v1", "snappy"), ("v2", "snappy"), ("v2", "zstd")] {
            let columns = [
                DataType::Int64,
                DataType::Utf8,
                DataType::Float32,
                DataType::Boolean,
            ];
            let batch = RecordBatch::try_from_iter(
                columns.map(|data_type| (data_type.to_string(), new_null_array(&data_type, 100))),
            );
            let batches = [batch.unwrap()];
            let file = write(
                &batches,
                &format!("encoding={encoding} page-version={version} compression={codec}"),
            );
            assert_same_rows(&batches, &read_by_crate(&file));
            directory.add(&cases.len().to_string(), &file);
            cases.push(batches);
        }
    }
    directory.read_with(python_command("parquet_to_ipc.py"), &["pyarrow"]);
    for (number, batches) in cases.iter().enumerate() {
        assert_same_rows(
            batches,
            &directory.result(&number.to_string(), "pyarrow").unwrap(),
        );
    }
}

#[test]
fn megabyte_strings_get_pages_of_their_own_and_short_bounds() {
    let strings =
        StringArray::from_iter_values(["a", "b", "c", "d"].map(|letter| letter.repeat(1 << 20)));
    let batches = [column(strings)];
    let file = write(&batches, "compression=none");
    assert_eq!(pages(&file, 0).len(), 4);
    assert!(file.len() < (4 << 20) + 2000);
    assert_eq!(read_by_crate(&file), batches);
}

#[test]
fn a_run_of_long_strings_is_cut_by_its_decoded_size() {
    let values = StringArray::from(vec!["x".repeat(1000)]);
    let runs = column(RunArray::try_new(&Int32Array::from(vec![100]), &values).unwrap());
    let file = write(&[runs], "encoding=plain page-size=10000");
    assert!(
        pages(&file, 0)
            .iter()
            .all(|page| page.buffer().len() <= 10_000)
    );
}

#[test]
fn thousands_of_columns() {
    let columns = (0..2000).map(|column| {
        (
            format!("c{column}"),
            Arc::new(Int32Array::from(vec![column, 1])) as ArrayRef,
        )
    });
    let batches = [RecordBatch::try_from_iter(columns).unwrap()];
    assert_eq!(read_by_crate(&write(&batches, "")), batches);
}

#[test]
fn rows_without_columns_are_counted() {
    let options = RecordBatchOptions::new().with_row_count(Some(7));
    let batch =
        RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options).unwrap();
    assert_eq!(metadata(&write(&[batch], "")).file_metadata().num_rows(), 7);
}

#[test]
fn long_runs_and_full_pages_of_random_types() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let schema = random::schema(&mut rng, &|data_type| {
            !matches!(data_type, DataType::Union(..))
        });
        let batches = [random::batch(&mut rng, &schema, 3000)];
        let file = write(&batches, "page-rows=2500");
        naive::check_statistics(&file);
        assert_same_rows(&batches, &read_back(&file));
    }
}
