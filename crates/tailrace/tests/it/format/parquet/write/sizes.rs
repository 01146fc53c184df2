//! Dictionaries and runs count toward row groups and the budget as they are stored.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use tailrace::blocking::Writer;
use tailrace::{Budget, Destination, Format};

use super::{column, group_rows, read_back, settings, write};
use crate::support::compare::assert_same_rows;
use crate::support::memory::{HeapMeter, MIB};
use crate::support::process::isolate;

/// Values that do not compress, each of which takes 1,000 bytes with its length.
fn noise(count: usize) -> ArrayRef {
    let mut rng = fastrand::Rng::with_seed(1);
    let values = (0..count).map(|_| {
        std::iter::repeat_with(|| rng.u8(..))
            .take(996)
            .collect::<Vec<_>>()
    });
    Arc::new(BinaryArray::from_iter_values(values))
}

/// `rows` keys that go round `values`.
fn keyed(values: ArrayRef, rows: usize) -> ArrayRef {
    let keys = (0..rows).map(|row| (row % values.len()) as i32);
    Arc::new(DictionaryArray::new(
        Int32Array::from_iter_values(keys),
        values,
    ))
}

fn lists_of_one(items: ArrayRef) -> ArrayRef {
    let field = Arc::new(Field::new("item", items.data_type().clone(), true));
    let offsets = OffsetBuffer::from_repeated_length(1, items.len());
    Arc::new(ListArray::new(field, offsets, items, None))
}

/// The row groups of `array`, written in batches of `rows`.
#[track_caller]
fn groups(array: ArrayRef, rows: usize, words: &str) -> Vec<i64> {
    let whole = column(array);
    let starts = (0..whole.num_rows()).step_by(rows);
    let batches: Vec<_> = starts.map(|start| whole.slice(start, rows)).collect();
    let file = write(&batches, &format!("row-group-bytes=100100 {words}"));
    assert_same_rows(&batches, &read_back(&file));
    group_rows(&file)
}

#[test]
fn a_dictionary_that_is_kept_counts_by_its_keys() {
    for rows in [50, 500] {
        for words in ["", "drop-unused-values=false"] {
            assert_eq!(groups(keyed(noise(60), 500), rows, words), [500]);
            assert_eq!(
                groups(lists_of_one(keyed(noise(60), 500)), rows, words),
                [500]
            );
        }
        let kept = groups(keyed(noise(500), 500), rows, "drop-unused-values=false");
        assert_eq!(kept, [500]);
    }
}

#[test]
fn where_unused_values_are_dropped_each_row_may_bring_its_own() {
    for rows in [10, 200] {
        let found = groups(keyed(noise(200), 200), rows, "");
        assert_eq!(found, [99, 99, 2]);
    }
}

#[test]
fn what_is_expanded_counts_at_its_full_size() {
    let runs = RunArray::try_new(&Int32Array::from(vec![200]), &noise(1)).unwrap();
    for (array, words) in [
        (keyed(noise(2), 200), "encoding=plain"),
        (keyed(lists_of_one(noise(2)), 200), ""),
        (lists_of_one(keyed(noise(2), 200)), "encoding=plain"),
        (Arc::new(runs), ""),
    ] {
        assert_eq!(groups(array, 200, words), [100, 100]);
    }
}

#[test]
fn a_small_batch_that_expands_to_many_row_groups_keeps_near_the_budget() {
    let Some(process) = isolate() else { return };
    let batch = column(keyed(noise(10), 40_000));
    let budget = Budget::new(MIB);
    let options = settings("encoding=plain compression=none row-group-bytes=1MiB").unwrap();
    let options = options.format(Format::Parquet).budget(budget).threads(2);
    let heap = HeapMeter::start(&process);
    let destination = Destination::blocking_writer(std::io::sink());
    let mut writer = Writer::create(destination, batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    assert!(writer.finish().unwrap().bytes > 40_000_000);
    heap.assert_peak_within(8 * MIB);
}
