//! Data whose size in memory is not its size in rows stays inside the budget too.

use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray};
use tailrace::blocking::{Reader, Writer};
use tailrace::{Budget, Destination, Format, ReadOptions, Summary, WriteOptions};
use tempfile::tempdir;

use crate::support::memory::{HeapMeter, MIB};
use crate::support::process::isolate;
use crate::support::tables::{grouped_file, rows};
use crate::support::{BINARY_FORMATS, read};

const BUDGET: usize = 4 * MIB;

fn keyed(keys: impl IntoIterator<Item = i32>, values: &ArrayRef) -> RecordBatch {
    let column = DictionaryArray::new(Int32Array::from_iter_values(keys), values.clone());
    RecordBatch::try_from_iter([("text", Arc::new(column) as _)]).unwrap()
}

fn wide_texts(numbers: std::ops::Range<usize>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(
        numbers.map(|number| format!("{number:400}")),
    ))
}

fn options(format: Format) -> WriteOptions {
    WriteOptions::new()
        .format(format)
        .budget(Budget::new(BUDGET))
        .threads(2)
}

fn write(
    destination: impl Into<Destination>,
    options: WriteOptions,
    mut batches: impl Iterator<Item = RecordBatch>,
) -> Summary {
    let first = batches.next().unwrap();
    let mut writer = Writer::create(destination, first.schema(), options).unwrap();
    for batch in [first].into_iter().chain(batches) {
        writer.write(batch).unwrap();
    }
    writer.finish().unwrap()
}

fn nowhere() -> Destination {
    Destination::blocking_writer(std::io::sink())
}

#[test]
fn an_ipc_files_merged_dictionaries_spill() {
    let Some(process) = isolate() else { return };
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.arrow");
    // Each batch shares half of its values with the one before.
    let batch = |index: usize| keyed(0..1000, &wide_texts(index * 500..index * 500 + 1000));
    let heap = HeapMeter::start(&process);
    write(&*path, options(Format::IpcFile), (0..200).map(batch));
    heap.assert_peak_within(BUDGET + 6 * MIB);
    let theirs = arrow_ipc::reader::FileReader::try_new(fs::File::open(&path).unwrap(), None);
    let theirs: Vec<_> = theirs.unwrap().map(Result::unwrap).collect();
    assert!(theirs.into_iter().eq((0..200).map(batch)));
    assert!((40_000_000..42_000_000).contains(&fs::metadata(path).unwrap().len()));
}

#[test]
fn small_slices_do_not_keep_their_batches_alive() {
    let Some(process) = isolate() else { return };
    let large = |_| {
        let column = Int64Array::from(vec![7; MIB / 4]);
        RecordBatch::try_from_iter([("n", Arc::new(column) as _)]).unwrap()
    };
    for format in BINARY_FORMATS {
        let heap = HeapMeter::start(&process);
        write(
            nowhere(),
            options(format),
            (0..50).map(large).map(|it| it.slice(9, 10)),
        );
        heap.assert_peak_within(BUDGET + 2 * MIB);
    }
}

#[test]
fn a_long_value_that_rows_repeat_is_expanded_a_little_at_a_time() {
    let Some(process) = isolate() else { return };
    let values = (0..10_000)
        .map(|it| it.to_string())
        .chain(["x".repeat(50_000)]);
    let batch = keyed(
        [10_000; 2000],
        &(Arc::new(StringArray::from_iter_values(values)) as _),
    );
    let options = options(Format::Avro).compression(tailrace::Codec::None);
    let heap = HeapMeter::start(&process);
    assert!(write(nowhere(), options, [batch].into_iter()).bytes > 100_000_000);
    heap.assert_peak_within(BUDGET + 12 * MIB);
}

#[test]
fn a_large_dictionary_is_not_copied_for_each_rolled_file() {
    let Some(process) = isolate() else { return };
    let batch = keyed(0..20_000, &wide_texts(0..20_000));
    for format in BINARY_FORMATS {
        let directory = tempdir().unwrap();
        let heap = HeapMeter::start(&process);
        let options = options(format).max_file_rows(500);
        let summary = write(directory.path(), options, [batch.clone()].into_iter());
        heap.assert_peak_within(BUDGET + 4 * MIB);
        assert!(
            summary.files.len() == 40 && summary.bytes < 10_000_000,
            "{format}"
        );
    }
}

#[test]
fn only_a_few_large_footers_are_held_at_once() {
    let Some(process) = isolate() else { return };
    let column: ArrayRef = Arc::new(Int64Array::from(vec![1]));
    let columns = (0..200).map(|number| (format!("c{number}"), column.clone()));
    let file = grouped_file(
        Format::Parquet,
        &vec![RecordBatch::try_from_iter(columns).unwrap(); 50],
    );
    let directory = tempdir().unwrap();
    for number in 0..40 {
        fs::write(directory.path().join(format!("{number}.parquet")), &file).unwrap();
    }
    let [one, all] = ["0.parquet", ""].map(|name| {
        let heap = HeapMeter::start(&process);
        let options = ReadOptions::new().budget(Budget::new(MIB)).columns(["c0"]);
        let mut reader = Reader::open(directory.path().join(name), options).unwrap();
        process.wait_until_idle();
        assert!(reader.all(|batch| batch.is_ok()));
        heap.peak()
    });
    assert!(40 * one > 64 * MIB, "the footers are too small to tell");
    assert!(
        all < one + 32 * MIB,
        "{one} bytes for one file, {all} for all"
    );
}

#[test]
fn a_rolling_writer_keeps_little_of_each_file() {
    let Some(process) = isolate() else { return };
    let batch = rows(0..1);
    let columns = (0..100).map(|number| (format!("c{number}"), batch["text"].clone()));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let directory = tempdir().unwrap();
    let options = options(Format::Parquet).max_file_rows(1);
    let mut writer = Writer::create(directory.path(), batch.schema(), options).unwrap();
    let mut roll = |files| {
        (0..files).for_each(|_| writer.write(batch.clone()).unwrap());
        writer.roll().unwrap();
        process.wait_until_idle();
    };
    roll(120);
    let heap = HeapMeter::start(&process);
    roll(200);
    assert!(
        heap.used() < 200 * 1024,
        "{} bytes for 200 files",
        heap.used()
    );
    writer.finish().unwrap();
    assert_eq!(
        read(directory.path(), ReadOptions::new()).unwrap().1.len(),
        320
    );
}
