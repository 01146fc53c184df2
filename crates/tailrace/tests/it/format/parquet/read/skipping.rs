//! Reading a part of a file fetches little more than that part.

use arrow_array::{Int64Array, ListArray, StringArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use tailrace::ErrorKind;
use tailrace::blocking::{Reader, inspect};

use super::*;

const ROWS: usize = 600_000;

/// Three plain columns of 4.8 MB each, in `groups` row groups.
fn large(groups: usize) -> (RecordBatch, Bytes) {
    let column = |times: i64| {
        Arc::new(Int64Array::from_iter_values(
            (0..ROWS as i64).map(|row| row * times),
        )) as ArrayRef
    };
    let batch = table([("a", column(1)), ("b", column(2)), ("c", column(3))]);
    let properties = small_pages(5000)
        .set_dictionary_enabled(false)
        .set_max_row_group_row_count(Some(ROWS / groups));
    let file = crate_file(std::slice::from_ref(&batch), properties);
    (batch, file)
}

fn joined(batches: &[RecordBatch]) -> RecordBatch {
    arrow_select::concat::concat_batches(&batches[0].schema(), batches).unwrap()
}

#[test]
fn columns_rows_and_limits_fetch_only_what_they_need() {
    let (all, file) = large(1);
    let watched = Watched::new(&file);
    let read = |options| joined(&batches(watched.source(), options));

    assert_eq!(
        read(ReadOptions::new().columns(["c"])),
        all.project(&[2]).unwrap()
    );
    assert!(watched.bytes_read() < file.len() * 2 / 5);
    assert_eq!(
        read(rows([400_000..400_010, 7..9])),
        joined(&[all.slice(7, 2), all.slice(400_000, 10)])
    );
    assert!(watched.bytes_read() < file.len() / 10);
    assert_eq!(read(ReadOptions::new().limit(5)), all.slice(0, 5));
    assert!(watched.bytes_read() < file.len() / 3);
    assert_eq!(read(ReadOptions::new().columns([""; 0])).num_rows(), ROWS);
    assert!(watched.bytes_read() < file.len() / 20);
    assert_eq!(
        read(
            ReadOptions::new()
                .set("parquet.rows", "..2, 599_999..")
                .unwrap()
        )
        .num_rows(),
        3
    );
}

#[test]
fn row_groups_are_chosen_by_number_or_by_bytes() {
    let (all, file) = large(4);
    let watched = Watched::new(&file);
    let quarter = ROWS / 4;
    let chosen = batches(watched.source(), ReadOptions::new().groups([3, 1]));
    assert_eq!(
        joined(&chosen),
        joined(&[all.slice(3 * quarter, quarter), all.slice(quarter, quarter)])
    );
    assert!(watched.bytes_read() < file.len() * 3 / 5);
    assert_eq!(
        read(file.clone(), ReadOptions::new().groups([4]))
            .unwrap_err()
            .kind(),
        ErrorKind::Usage
    );

    let cuts = [0, 5, 5_000_000, 5_000_001, file.len() as u64];
    let parts = cuts
        .windows(2)
        .flat_map(|cut| batches(file.clone(), ReadOptions::new().byte_range(cut[0]..cut[1])));
    assert_eq!(joined(&parts.collect::<Vec<_>>()), all);
    assert_eq!(
        Reader::open(file, rows([10..20, 15..30, 599_990..700_000]))
            .unwrap()
            .rows(),
        Some(30)
    );
}

#[test]
fn a_known_footer_is_not_fetched_again() {
    let (all, file) = large(4);
    let watched = Watched::new(&file);
    let parquet = || ReadOptions::new().format(tailrace::Format::Parquet);
    let info = inspect(watched.source(), parquet()).unwrap();
    let footer_reads = |reads: Vec<Range<u64>>| {
        reads
            .iter()
            .filter(|range| range.end > info.groups[3].range.end)
            .count()
    };
    assert_eq!(footer_reads(watched.reads()), 1);

    let known = parquet()
        .groups([0])
        .parquet(ParquetReadOptions::new().footer(&info));
    assert_eq!(
        joined(&batches(watched.source(), known.clone())),
        all.slice(0, ROWS / 4)
    );
    assert_eq!(footer_reads(watched.reads()), 0);
    let other = crate_file(&[all.slice(0, 1)], small_pages(1));
    assert_eq!(read(other, known).unwrap_err().kind(), ErrorKind::Changed);
}

#[test]
fn nested_fields_are_chosen_by_path_or_id() {
    let field = |name: &str, data_type, id: i32| {
        Arc::new(
            Field::new(name, data_type, true).with_metadata([("PARQUET:field_id", id.to_string())]),
        )
    };
    let sku = field("sku", DataType::Utf8, 7);
    let price = field("price", DataType::Int64, 8);
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from(vec!["a", "b", "c"])),
        Arc::new(Int64Array::from(vec![1, 2, 3])),
    ];
    let items = StructArray::new(
        vec![sku, price.clone()].into(),
        columns,
        Some(vec![true, false, true].into()),
    );
    let item = field("item", arrow_array::Array::data_type(&items).clone(), 6);
    let lists = ListArray::new(
        item,
        OffsetBuffer::from_lengths([2, 0, 1]),
        Arc::new(items),
        None,
    );
    let file = crate_file(
        &[table([
            ("id", Arc::new(Int64Array::from(vec![4, 5, 6]))),
            ("items", Arc::new(lists)),
        ])],
        small_pages(2),
    );
    for options in [
        ReadOptions::new().columns(["items.price"]),
        ReadOptions::new().field_ids([8]),
    ] {
        let (schema, back) = read(file.clone(), options).unwrap();
        assert_eq!(cells(&back), ["[{1,},null,]", "[]", "[{3,},]"]);
        assert_eq!(
            schema.field(0).data_type(),
            &DataType::List(field(
                "item",
                DataType::Struct(vec![price.clone()].into()),
                6
            ))
        );
    }
}

#[test]
fn a_known_size_is_not_asked_for() {
    struct Unmeasured(Watched);
    impl RangedRead for Unmeasured {
        fn size(&self) -> BoxFuture<'_, Result<u64>> {
            panic!("the size was asked for")
        }

        fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
            self.0.read(range)
        }
    }
    let written = [table([(
        "n",
        Arc::new(arrow_array::Int32Array::from(vec![1, 2])),
    )])];
    let file = crate_file(&written, small_pages(1));
    let source = Source::ranged(Unmeasured(Watched::new(&file))).with_size(file.len() as u64);
    assert_eq!(batches(source, ReadOptions::new()), written);
}
