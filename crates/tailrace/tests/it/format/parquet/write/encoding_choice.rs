//! The writer chooses encodings from the data, and chooses again when the data changes.

use std::slice::from_ref;
use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use bytes::Bytes;
use parquet::basic::Encoding::{self, PLAIN, RLE, RLE_DICTIONARY};
use parquet::bloom_filter::Sbbf;
use tailrace::{Budget, Format};

use super::readers::old_python;
use super::{
    Directory, column, data_encodings, group_rows, metadata, read_back, read_by_crate, settings,
    write,
};
use crate::support::compare::assert_same_rows;
use crate::support::{self, python_command};

const ROWS: usize = 120_000;
/// Pages and columns are an eighth of their usual size, to be quick.
const PAGES: &str = "page-rows=4096 page-size=128KiB";

/// A number that looks random, and is the same for the same `key`.
fn noise(key: usize) -> u64 {
    fastrand::Rng::with_seed(key as u64).u64(..)
}

/// Draws one of `count` keys for a row.
fn draw(row: usize, count: usize) -> usize {
    noise(!row) as usize % count
}

fn numbers(key: impl Fn(usize) -> usize) -> RecordBatch {
    column(UInt64Array::from_iter_values((0..ROWS).map(key).map(noise)))
}

fn blobs(rows: usize, len: usize, key: impl Fn(usize) -> Option<usize>) -> BinaryArray {
    let mut known = std::collections::HashMap::new();
    let mut blobs = builder::BinaryBuilder::new();
    for key in (0..rows).map(key) {
        blobs.append_option(key.map(|key| {
            known.entry(key).or_insert_with(|| {
                let mut bytes = vec![0; len];
                fastrand::Rng::with_seed(key as u64).fill(&mut bytes);
                bytes
            })
        }));
    }
    blobs.finish()
}

/// Distinct keys in the rows that `is_distinct` picks, and ten keys in the others.
fn ten_but(is_distinct: impl Fn(usize) -> bool) -> impl Fn(usize) -> usize {
    move |row| {
        if is_distinct(row) {
            10 + row
        } else {
            draw(row, 10)
        }
    }
}

fn booleans(value: impl Fn(usize) -> Option<bool>) -> RecordBatch {
    column(BooleanArray::from_iter((0..ROWS).map(value)))
}

/// The bytes of a dictionary and of the ids of `rows` rows.
fn ideal(entries: usize, entry_bytes: usize, rows: usize, id_bits: usize) -> usize {
    entries * entry_bytes + rows * id_bits / 8
}

/// Each with the encodings of its pages, and the size that those come to at best.
fn shapes() -> Vec<(&'static str, RecordBatch, &'static [Encoding], usize)> {
    let panel = Int32Array::from_iter_values((0..ROWS as i32).map(|row| row % 7000));
    let late = |row| (row >= 8188).then(|| if row < 8192 { row } else { draw(row, 100) });
    let items = blobs(ROWS, 20, |row| (row % 7 > 0).then_some(row % 20_000));
    let lists = ListArray::new(
        Field::new_list_field(items.data_type().clone(), true).into(),
        OffsetBuffer::from_repeated_length(2, ROWS / 2),
        Arc::new(items),
        None,
    );
    let fixed = (0..ROWS).map(|row| [noise(row % 9000), 7].map(u64::to_le_bytes).concat());
    let fixed = FixedSizeBinaryArray::try_from_iter(fixed).unwrap();
    let dictionary: &[_] = &[RLE_DICTIONARY];
    vec![
        ("distinct", numbers(|row| row), &[PLAIN], 8 * ROWS),
        (
            "cycle",
            numbers(|row| row % 15_000),
            dictionary,
            ideal(15_000, 8, ROWS, 14),
        ),
        (
            "draws",
            numbers(|row| draw(row, 30_000)),
            dictionary,
            ideal(30_000, 8, ROWS, 15),
        ),
        ("panel", column(panel), dictionary, ideal(7000, 4, ROWS, 13)),
        (
            "fixed",
            column(fixed),
            dictionary,
            ideal(9000, 12, ROWS, 14),
        ),
        (
            "lists",
            column(lists),
            dictionary,
            ideal(20_000, 24, ROWS, 15),
        ),
        (
            "distinct-first",
            numbers(ten_but(|row| row < 8192)),
            dictionary,
            ideal(8192, 10, ROWS, 4),
        ),
        (
            "distinct-last",
            numbers(ten_but(|row| row >= 61_440)),
            &[RLE_DICTIONARY, PLAIN],
            ideal(ROWS - 61_440, 8, 61_440, 4),
        ),
        (
            "distinct-between",
            numbers(ten_but(|row| (8192..20_480).contains(&row))),
            dictionary,
            ideal(12_288, 10, ROWS, 4),
        ),
        (
            "nulls-first",
            column(blobs(ROWS, 18, late)),
            dictionary,
            ideal(100, 22, ROWS, 7),
        ),
        (
            "documents",
            column(blobs(3000, 2000, |row| Some(draw(row, 200)))),
            dictionary,
            200 * 2000,
        ),
        (
            "images",
            column(blobs(60, 100_000, |row| Some(draw(row, 8)))),
            dictionary,
            8 * 100_000,
        ),
        (
            "boolean-runs",
            booleans(|row| (row / 9000 % 5 > 0).then_some(draw(row / 999, 2) == 0)),
            &[],
            0,
        ),
        (
            "boolean-changes",
            booleans(|row| Some(draw(row, if row / 40_960 == 1 { 2 } else { 300 }) == 0)),
            // The last page is too short to be worth runs.
            &[RLE, PLAIN, RLE, PLAIN],
            7500,
        ),
    ]
}

fn chunk_size(file: &Bytes) -> usize {
    metadata(file).row_group(0).compressed_size() as usize
}

#[test]
fn each_shape_comes_close_to_its_best_size() {
    for (name, batch, encodings, best) in shapes() {
        let file = write(from_ref(&batch), PAGES);
        let size = chunk_size(&file);
        assert!(
            size <= best + best / 12 + 2000,
            "{name}: {size} bytes, not {best}"
        );
        if !encodings.is_empty() {
            assert_eq!(data_encodings(&file).1, encodings, "{name}");
        }
        assert_same_rows(from_ref(&batch), &read_back(&file));
        assert_same_rows(&[batch], &read_by_crate(&file));
    }
}

#[test]
fn new_and_old_readers_read_each_shape() {
    let directory = Directory::new();
    let shapes = shapes();
    for (name, batch, ..) in &shapes {
        directory.add(name, &write(from_ref(batch), PAGES));
    }
    let script = "parquet_to_ipc.py";
    let readers = ["pyarrow", "polars", "duckdb"];
    let old = old_python(script).map(|python| (python, &readers[..2]));
    for (python, readers) in [(python_command(script), &readers[..])]
        .into_iter()
        .chain(old)
    {
        directory.read_with(python, readers);
        for (name, batch, ..) in &shapes {
            for reader in readers {
                let read = directory.result(name, reader).unwrap();
                let cast = |read: &RecordBatch| {
                    arrow_cast::cast(read.column(0), batch.column(0).data_type())
                };
                let read: Vec<_> = read.iter().map(|it| column(cast(it).unwrap())).collect();
                assert_same_rows(from_ref(batch), &read);
            }
        }
    }
}

#[test]
fn threads_spilling_and_batches_of_whole_pages_change_no_byte() {
    for (name, batch, ..) in shapes().into_iter().filter(|it| it.1.num_rows() == ROWS) {
        let starts = (0..ROWS).step_by(8192);
        let batches: Vec<_> = starts
            .map(|start| batch.slice(start, 8192.min(ROWS - start)))
            .collect();
        let options = settings(PAGES)
            .unwrap()
            .threads(3)
            .budget(Budget::new(64 << 10));
        let cut = support::write(Format::Parquet, batch.schema_ref(), &batches, options).unwrap();
        assert!(cut == write(&[batch], PAGES), "{name}");
    }
}

#[test]
fn spilled_pages_get_a_dictionary_in_each_codec_and_page_version() {
    // The first job ends before a value repeats.
    let whole = column(blobs(6000, 1000, |row| (row % 9 > 0).then_some(row % 1800)));
    let batches: Vec<_> = (0..30).map(|index| whole.slice(200 * index, 200)).collect();
    for codec in ["none", "snappy", "lz4", "zstd"] {
        for version in ["v1", "v2"] {
            let words =
                format!("{PAGES} compression={codec} page-version={version} bloom-filter=true");
            let options = settings(&words).unwrap().budget(Budget::new(64 << 10));
            let file =
                support::write(Format::Parquet, whole.schema_ref(), &batches, options).unwrap();
            assert_eq!(data_encodings(&file), (true, vec![RLE_DICTIONARY]));
            assert!(file == write(&batches, &words));
            assert_same_rows(&batches, &read_by_crate(&file));
            let filter =
                Sbbf::read_from_column_chunk(metadata(&file).row_group(0).column(0), &file);
            let filter = filter.unwrap().unwrap();
            let values = cast::AsArray::as_binary::<i32>(whole.column(0));
            assert!(values.iter().flatten().all(|value| filter.check(value)));
        }
    }
}

#[test]
fn a_dictionary_keeps_to_its_size_when_the_writer_chooses_again() {
    let file = write(
        &[numbers(|row| row % 15_000)],
        &format!("{PAGES} dictionary-size=115000"),
    );
    assert_eq!(data_encodings(&file), (false, vec![PLAIN]));
}

#[test]
fn plain_pages_are_compressed_as_soon_as_they_shrink() {
    let file = write(
        &[numbers(ten_but(|row| row < 32_768))],
        "encoding=plain page-rows=8192",
    );
    assert!(chunk_size(&file) < 8 * 32_768 + 4 * (ROWS - 32_768));
}

#[test]
fn booleans_stay_bit_packed_where_that_is_asked_for() {
    for words in ["compatible=true", "encoding=plain"] {
        let file = write(&[booleans(|row| Some(row < 50_000))], words);
        assert_eq!(data_encodings(&file).1, [PLAIN]);
    }
}

#[test]
fn booleans_in_runs_of_any_length_are_read_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    for version in ["v1", "v2"] {
        let runs = (0..2000).flat_map(|run| {
            let longest = 1 << rng.u32(..11);
            std::iter::repeat_n(Some(run % 2 == 0), rng.usize(1..=longest))
        });
        let batches = [column(BooleanArray::from_iter(runs.collect::<Vec<_>>()))];
        let file = write(&batches, &format!("page-rows=5003 page-version={version}"));
        assert!(data_encodings(&file).1.contains(&RLE));
        assert_same_rows(&batches, &read_by_crate(&file));
        assert_same_rows(&batches, &read_back(&file));
    }
}

#[test]
fn repeats_of_long_values_leave_room_in_a_row_group_of_the_default_size() {
    let batches = vec![column(blobs(100, 100_000, |row| Some(row % 3))); 8];
    assert_eq!(group_rows(&write(&batches, "")), [800]);
    assert_eq!(
        group_rows(&write(&batches[..2], "row-group-bytes=15MB")).len(),
        2
    );
}

#[test]
fn long_values_that_differ_only_at_their_start_are_no_repeats() {
    let padded = |row: usize| [&row.to_le_bytes()[..], &[0; 100_000]].concat();
    let batch = |first| {
        column(BinaryArray::from_iter_values(
            (first..first + 100).map(padded),
        ))
    };
    let batches: Vec<_> = (0..800).step_by(100).map(batch).collect();
    assert_eq!(group_rows(&write(&batches, "")).len(), 2);
}
