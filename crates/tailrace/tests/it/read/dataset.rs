//! A dataset is opened once and scanned many times.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Field};
use tailrace::blocking::Dataset;
use tailrace::{Budget, ErrorKind, Format, ReadOptions, Scan, Source, Split};

use crate::contracts::mocks::{Counting, pieces, pipe};
use crate::support::{FORMATS, eventually, only, read, save, tables};

fn rows_where(sql: &str) -> Scan {
    Scan::new().filter(sql.parse().unwrap())
}

#[track_caller]
fn batches(dataset: &Dataset, scan: Scan) -> Vec<RecordBatch> {
    let reader = dataset.scan(scan).unwrap();
    let schema = reader.schema();
    let batches = Vec::from_iter(reader.map(Result::unwrap));
    assert!(batches.iter().all(|batch| batch.schema() == schema));
    batches
}

/// Three days of 1,000 rows each, in groups of 100.
fn lake(extension: &str) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (day, groups) in tables::batches(30, 100).chunks(10).enumerate() {
        save(root.path().join(format!("day={day}/0.{extension}")), groups);
    }
    root
}

const EXTENSIONS: [&str; 6] = ["parquet", "avro", "arrow", "arrows", "csv", "jsonl"];

#[test]
fn many_threads_scan_and_count_every_format() {
    for extension in EXTENSIONS {
        let root = lake(extension);
        let dataset = Dataset::open(root.path(), ReadOptions::new()).unwrap();
        assert_eq!(
            (dataset.files().len(), dataset.partition_keys()),
            (3, &["day".to_owned()][..])
        );
        std::thread::scope(|scope| {
            for day in 0..3 {
                let dataset = &dataset;
                scope.spawn(move || {
                    let scan = rows_where(&format!("day = {day} and noise is not null"))
                        .columns(["text", "id"]);
                    let found = batches(dataset, scan.limit(250));
                    assert_eq!(found[0].schema().field(0).name(), "text");
                    assert!(
                        tables::ids(&found)
                            .into_iter()
                            .eq(day * 1000..day * 1000 + 250),
                        "{extension}"
                    );
                });
            }
        });
        assert!(
            tables::ids(&batches(&dataset, Scan::new()))
                .into_iter()
                .eq(0..3000)
        );
        assert_eq!(dataset.count(None).unwrap(), 3000, "{extension}");
        for (sql, rows) in [
            ("day > 0", 2000),
            ("day = 0 or id >= 2950", 1050),
            ("day > 5", 0),
        ] {
            assert_eq!(
                dataset.count(Some(sql.parse().unwrap())).unwrap(),
                rows,
                "{extension}: {sql}"
            );
        }
    }
}

#[test]
fn a_scan_stays_within_the_columns_and_rows_of_its_dataset() {
    let root = lake("parquet");
    let dataset = Dataset::open(
        root.path(),
        only("day = 1 and text = 'one'").columns(["id", "noise"]),
    )
    .unwrap();
    assert_eq!((dataset.files().len(), dataset.is_whole()), (1, false));
    assert_eq!(
        tables::ids(&batches(&dataset, rows_where("id < 1010").columns(["id"]))),
        [1002, 1005, 1008]
    );
    for scan in [rows_where("text = 'one'"), Scan::new().columns(["text"])] {
        assert_eq!(dataset.scan(scan).unwrap_err().kind(), ErrorKind::Usage);
    }
    assert_eq!(
        Dataset::open(root.path(), ReadOptions::new().limit(1))
            .unwrap_err()
            .kind(),
        ErrorKind::Usage
    );
}

#[test]
fn a_scan_of_a_struct_has_the_fields_and_casts_of_its_dataset() {
    let field = |name| {
        (
            Arc::new(Field::new(name, DataType::Int64, true)),
            Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef,
        )
    };
    let user: ArrayRef = Arc::new(StructArray::from(vec![field("a"), field("b"), field("c")]));
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("t.parquet");
    save(
        &path,
        &[RecordBatch::try_from_iter([("user", user)]).unwrap()],
    );
    let fields = |options: ReadOptions, scan| {
        let found = batches(&Dataset::open(&path, options).unwrap(), scan);
        assert_eq!(found[0].num_rows(), 1);
        tailrace::frontend::type_name(found[0].column(0).data_type())
    };
    let chosen = ReadOptions::new().columns(["user.a", "user.c"]);
    let expected = fields(
        ReadOptions::new(),
        rows_where("user.b = 2").columns(["user.a", "user.c"]),
    );
    assert_eq!(
        fields(chosen, rows_where("user.c = 2").columns(["user"])),
        expected
    );
    assert!(!expected.contains("b:"), "{expected}");
    let narrow = ["a", "b", "c"].map(|name| Field::new(name, DataType::Int8, true));
    let cast = ReadOptions::new().cast("user", DataType::Struct(narrow.to_vec().into()));
    let found = fields(cast, rows_where("user.b = 2").columns(["user.a"]));
    assert!(
        found.contains("a: int8") && !found.contains("b:"),
        "{found}"
    );
}

#[test]
fn a_pipe_is_scanned_once() {
    for format in FORMATS {
        let file = tables::grouped_file(format, &tables::batches(3, 10));
        let dataset =
            Dataset::open(pipe(pieces(&file, 100)), ReadOptions::new().format(format)).unwrap();
        let found = batches(
            &dataset,
            rows_where("text = 'one' and id > 20").columns(["id"]),
        );
        assert_eq!(
            (tables::ids(&found), found[0].num_columns()),
            (vec![21, 27], 1),
            "{format}"
        );
        assert!(
            dataset
                .scan(Scan::new())
                .unwrap_err()
                .to_string()
                .contains("only once")
        );
    }
}

#[test]
fn a_cached_footer_costs_no_request_and_counts_in_the_budget() {
    for format in [Format::Parquet, Format::IpcFile] {
        let file = Counting::new(tables::grouped_file(format, &tables::batches(10, 10_000)));
        let budget = Budget::new(64 << 20);
        let dataset = Dataset::open(
            Source::ranged(file.clone()),
            ReadOptions::new().budget(budget.clone()),
        )
        .unwrap();
        let opening = file.fetched();
        assert!(opening > 0 && budget.used() > 0);
        if format == Format::Parquet {
            assert_eq!(
                dataset.count(Some("id >= 20000".parse().unwrap())).unwrap(),
                80_000
            );
            assert!(batches(&dataset, rows_where("id < 0")).is_empty());
            assert_eq!(file.fetched(), opening);
        }
        let columns = batches(&dataset, Scan::new().columns([""; 0]));
        assert_eq!(
            columns.iter().map(RecordBatch::num_rows).sum::<usize>(),
            100_000
        );
        assert!(
            file.fetched() - opening < 16 << 10,
            "{format}: {}",
            file.fetched() - opening
        );
        drop(dataset);
        eventually("the footer is released", || budget.used() == 0);
    }
}

#[test]
fn footers_take_at_most_a_quarter_of_the_budget() {
    let (root, budget) = (lake("parquet"), Budget::new(16 << 10));
    let dataset = Dataset::open(root.path(), ReadOptions::new().budget(budget.clone())).unwrap();
    assert_eq!(
        dataset
            .count(Some("noise is not null".parse().unwrap()))
            .unwrap(),
        3000
    );
    eventually("only footers are left", || budget.used() <= 4 << 10);
}

#[test]
fn it_sees_no_new_file_and_fails_at_one_that_has_changed() {
    let root = lake("parquet");
    let dataset = Dataset::open(root.path(), ReadOptions::new()).unwrap();
    save(root.path().join("day=3/0.parquet"), &tables::batches(1, 10));
    assert_eq!(dataset.count(None).unwrap(), 3000);
    save(root.path().join("day=1/0.parquet"), &tables::batches(1, 10));
    assert_eq!(dataset.count(None).unwrap_err().kind(), ErrorKind::Changed);
}

#[test]
fn splits_carry_the_scan_and_leave_out_what_is_ruled_out() {
    for extension in EXTENSIONS {
        let root = lake(extension);
        let dataset = Dataset::open(root.path(), ReadOptions::new()).unwrap();
        let scan = rows_where(
            "day > 0 and (id between 1150 and 1249 or id >= 2990) and noise is not null",
        )
        .columns(["id"]);
        let planned = dataset.splits(scan, 4000).unwrap();
        let splits: Vec<Split> =
            serde_json::from_str(&serde_json::to_string(&planned).unwrap()).unwrap();
        let expected = Vec::from_iter((1150..1250).chain(2990..3000));
        let alone = Vec::from_iter(
            splits
                .iter()
                .flat_map(|split| read(split.clone(), ReadOptions::new()).unwrap().1),
        );
        let shared = Vec::from_iter(
            splits
                .iter()
                .flat_map(|split| dataset.scan_split(split).unwrap().map(Result::unwrap)),
        );
        for found in [alone, shared] {
            assert_eq!(
                (tables::ids(&found), found[0].num_columns()),
                (expected.clone(), 1),
                "{extension}"
            );
        }
        let (bytes, all) = (
            splits.iter().map(Split::bytes).sum::<u64>(),
            dataset.size().unwrap(),
        );
        assert!(
            bytes
                < if extension == "parquet" {
                    all / 8
                } else {
                    all * 3 / 4
                },
            "{extension}: {bytes} of {all}"
        );
        // A release that knows no filter must refuse it.
        assert_eq!(serde_json::to_value(&splits[0]).unwrap()["version"], 2);
    }
}

#[test]
fn splits_of_different_filters_are_not_read_together() {
    let root = lake("arrow");
    let split = |sql| {
        tailrace::blocking::splits(root.path(), only(sql), 1 << 30)
            .unwrap()
            .remove(0)
    };
    let error = read(
        Source::many([split("id < 5"), split("id < 7")]),
        ReadOptions::new(),
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("same columns and filter"),
        "{error}"
    );
    assert_eq!(
        tables::ids(&read(split("id < 5"), only("id > 2")).unwrap().1),
        [3, 4]
    );
}
