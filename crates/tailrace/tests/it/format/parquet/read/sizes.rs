//! Batches and memory stay within their bounds, whatever the file's shape.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    Array, BinaryArray, FixedSizeListArray, Int64Array, ListArray, StringArray, new_null_array,
};
use arrow_schema::{DataType, Field};
use parquet::basic::Encoding;
use tailrace::blocking::Reader;

use super::handmade::{self, Page};
use super::*;
use crate::support::memory::{HeapMeter, MIB};
use crate::support::process::isolate;

#[test]
fn five_hundred_values_of_five_megabytes_come_in_many_batches() {
    const SIZE: usize = 5_000_000;
    let Some(process) = isolate() else { return };
    let value = [&(SIZE as u32).to_le_bytes()[..], &vec![b'x'; SIZE]].concat();
    let pages = [
        Page::dictionary(1, value),
        Page::data(
            500,
            handmade::RLE_DICTIONARY,
            [vec![0], handmade::run(500, &[])].concat(),
        ),
    ];
    let budget = Budget::new(64 << 20);
    let file = handmade::Column::required(handmade::BYTE_ARRAY).file(500, &pages);
    let mut rows = 0;
    let heap = HeapMeter::start(&process);
    let options = ReadOptions::new().budget(budget.clone()).threads(2);
    let reader = Reader::open(file.clone(), options).unwrap();
    process.wait_until_idle();
    for batch in reader {
        let values = batch.unwrap().column(0).as_binary::<i32>().clone();
        assert!(values.get_buffer_memory_size() <= 8 << 20);
        assert!(
            values
                .iter()
                .flatten()
                .all(|value| value.len() == SIZE && value[SIZE - 1] == b'x')
        );
        rows += values.len();
    }
    assert_eq!(rows, 500);
    // The dictionary page, the batch that is always admitted, and the batch in our hands.
    heap.assert_peak_within(budget.limit() + 3 * SIZE);
}

#[test]
fn one_large_row_group_is_read_in_windows_inside_the_budget() {
    let Some(process) = isolate() else { return };
    let numbers = Arc::new(Int64Array::from_iter_values(0..800_000));
    let text = Arc::new(StringArray::from_iter_values(
        (0..800_000).map(|row| format!("row {row:>12}")),
    ));
    let written = table([("n", numbers), ("text", text)]);
    let file = crate_file(
        std::slice::from_ref(&written),
        small_pages(3001).set_dictionary_enabled(false),
    );
    let watched = Watched::new(&file);
    let budget = Budget::new(4 * MIB);
    let heap = HeapMeter::start(&process);
    let options = ReadOptions::new().budget(budget.clone()).threads(2);
    let mut reader = Reader::open(watched.source(), options).unwrap();
    let mut rows = reader.next().unwrap().unwrap().num_rows();
    process.wait_until_idle();
    assert!(watched.bytes_read() < file.len() / 2);
    for batch in reader.map(Result::unwrap) {
        assert_eq!(batch, written.slice(rows, batch.num_rows()));
        rows += batch.num_rows();
    }
    assert_eq!(rows, 800_000);
    heap.assert_peak_within(budget.limit() + 3 * MIB);
}

#[test]
fn batches_of_uneven_rows_keep_to_their_size_at_any_thread_count() {
    let length = |row: usize| {
        if (700..760).contains(&row) {
            20_000
        } else {
            row % 20
        }
    };
    let values: ArrayRef = Arc::new(BinaryArray::from_iter_values(
        (0..2000).map(|row| vec![7; length(row)]),
    ));
    let lists = (0..2000).map(|row| Some((0..length(1999 - row) as i64 / 4).map(Some)));
    let written = [table([
        ("b", values),
        (
            "l",
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
        ),
    ])];
    let plain = || small_pages(500).set_dictionary_enabled(false);
    for properties in [
        small_pages(500),
        plain(),
        plain().set_column_encoding("b".into(), Encoding::DELTA_BYTE_ARRAY),
    ] {
        let file = crate_file(&written, properties);
        let read = |threads| {
            batches(
                file.clone(),
                ReadOptions::new().batch_bytes(100_000).threads(threads),
            )
        };
        let back = read(1);
        assert_same_rows(&back, &written);
        assert_eq!(back, read(3));
        assert!(back.len() < 200, "{} batches", back.len());
        for batch in back {
            let bytes = batch.column(0).as_binary::<i32>().values().len()
                + 8 * batch.column(1).as_list::<i32>().values().len();
            assert!(bytes <= 100_000, "{bytes} bytes");
        }
    }
}

#[test]
fn the_items_that_stand_for_null_fixed_size_lists_count() {
    let item = Arc::new(Field::new("item", DataType::Int64, true));
    let nulls = new_null_array(&DataType::FixedSizeList(item, 1000), 1000);
    let back = batches(
        crate_file(&[table([("v", nulls)])], small_pages(1000)),
        ReadOptions::new().batch_bytes(80_000),
    );
    let lists: Vec<&FixedSizeListArray> = back
        .iter()
        .map(|batch| batch.column(0).as_fixed_size_list())
        .collect();
    assert!(lists.iter().all(|lists| lists.len() <= 10));
    assert_eq!(
        lists.iter().map(|lists| lists.null_count()).sum::<usize>(),
        1000
    );
}

#[test]
fn a_footer_longer_than_the_first_fetch_is_completed() {
    let columns = (0..2000).map(|number| {
        (
            format!("column {number}"),
            Arc::new(Int64Array::from(vec![number])) as ArrayRef,
        )
    });
    let written = [RecordBatch::try_from_iter(columns).unwrap()];
    let file = crate_file(&written, small_pages(1));
    assert_eq!(
        batches(Watched::new(&file).source(), ReadOptions::new()),
        written
    );
}

#[test]
fn long_stretches_of_nulls_and_of_booleans_come_between_values() {
    let mut rng = Rng::with_seed(1);
    let is_valid = |row: &usize| row / 1500 % 3 == 1 && !row.is_multiple_of(7);
    let sparse = || (0..9000).map(|row| Some(row).filter(is_valid));
    let numbers = Int64Array::from_iter(sparse().map(|row| row.map(|row| row as i64)));
    let text = StringArray::from_iter(sparse().map(|row| row.map(|row| format!("{:20}", row % 9))));
    let flags = sparse().map(|row| row.map(|row| row / 70 % 2 == 0));
    let lists = sparse().map(|row| Some([row.map(|row| row as i64), None]));
    let written = [table([
        ("numbers", Arc::new(numbers)),
        ("text", Arc::new(text)),
        (
            "flags",
            Arc::new(arrow_array::BooleanArray::from_iter(flags)),
        ),
        (
            "lists",
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)),
        ),
        ("nothing", new_null_array(&DataType::Float64, 9000)),
    ])];
    for encoding in [Encoding::PLAIN, Encoding::RLE] {
        let properties = small_pages(400).set_column_encoding("flags".into(), encoding);
        let file = crate_file(&written, properties);
        for batch_rows in [333, 1000, 4000] {
            let read = batches(file.clone(), ReadOptions::new().batch_rows(batch_rows));
            assert_same_rows(&read, &written);
        }
        (0..10).for_each(|_| assert_reads_as(&mut rng, &file, &written));
    }
}

#[test]
fn a_large_plain_column_is_whole_around_its_nulls() {
    let value =
        |row: i64| (!(700_000..700_010).contains(&row)).then_some(row.wrapping_mul(0x9e37_79b9));
    let numbers = Int64Array::from_iter((0..1_200_000).map(value));
    let expected = table([("numbers", Arc::new(numbers) as ArrayRef)]);
    let properties = WriterProperties::builder().set_dictionary_page_size_limit(1000);
    let file = crate_file(std::slice::from_ref(&expected), properties);
    let found = batches(file, ReadOptions::new().batch_rows(1_000_000));
    let found = arrow_select::concat::concat_batches(&found[0].schema(), &found).unwrap();
    assert!(found.columns() == expected.columns());
}
