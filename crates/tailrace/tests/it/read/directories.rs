//! Lists, directories, globs and `key=value` directories.

use std::ops::Range;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use tailrace::{ErrorKind, Format, IfExists, ReadOptions, Source, WriteOptions, blocking};

use crate::support::compare::cell;
use crate::support::tables::{grouped_file, ids, rows, schema};
use crate::support::{BINARY_FORMATS, read, write};

pub fn put(directory: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    let path = directory.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

fn put_rows(directory: &Path, name: &str, ids: Range<i64>) {
    put(
        directory,
        name,
        grouped_file(BINARY_FORMATS[ids.start as usize % 4], &[rows(ids)]),
    );
}

fn read_ids(source: impl Into<Source>) -> Vec<i64> {
    ids(&read(source, ReadOptions::new()).unwrap().1)
}

#[test]
fn a_directory_reads_in_name_order_in_any_formats_without_markers() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    for (id, name) in ["a.x", "b/1.x", "b/2.y", "b/c/1.x", "d[1].x"]
        .iter()
        .enumerate()
        .rev()
    {
        put_rows(directory, name, id as i64..id as i64 + 1);
    }
    for marker in [
        "_SUCCESS",
        ".a.x.crc",
        "_temporary/0/part",
        "b/.hidden/x",
        "b_$folder$",
    ] {
        put(directory, marker, "not data");
    }
    let glob = |pattern: &str| read_ids(format!("{}/{pattern}", directory.display()));
    assert_eq!(read_ids(directory), [0, 1, 2, 3, 4]);
    assert_eq!(glob("*"), [0, 1, 2, 3, 4]);
    assert_eq!(glob("*.x"), [0, 4]);
    assert_eq!(glob("**/*.x"), [0, 1, 3, 4]);
    assert_eq!(glob("b/?.{x,y}"), [1, 2]);
    assert_eq!(glob("d[1].x"), [4]);
    assert_eq!(
        read_ids(Source::many([directory.join("b/c"), directory.join("a.x")])),
        [3, 0]
    );
    let error = read(format!("{}/*.z", directory.display()), ReadOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);

    put(directory, "b/notes.txt", "id,name\n1,a\n");
    assert!(
        read(directory, ReadOptions::new())
            .unwrap_err()
            .file()
            .unwrap()
            .ends_with("b/notes.txt")
    );
}

#[test]
fn no_part_of_a_table_is_mistaken_for_a_plain_directory() {
    for (log, title) in [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark streaming"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ] {
        let parent = tempfile::tempdir().unwrap();
        put_rows(parent.path(), "t/data/day=1/part-0.parquet", 0..2);
        put(parent.path(), &format!("t/{log}"), "{}");
        let at = |path: &str| format!("{}/{path}", parent.path().display());
        let reads = ["", "t", "t/data", "t/data/day=1", "t/*/*", "*/data"];
        let reads = reads.map(|path| read(at(path), ReadOptions::new()).map(drop));
        let writes = ["t/", "t/data/day=1/", "t/data/day=2/a.parquet"].map(|path| {
            let options = WriteOptions::new().if_exists(IfExists::Replace);
            blocking::Writer::create(at(path), schema(), options)?
                .finish()
                .map(drop)
        });
        for outcome in reads.into_iter().chain(writes) {
            let error = outcome.unwrap_err().to_string();
            assert!(
                error.contains(title) && error.contains("raw-files"),
                "{error}"
            );
        }
        let raw = read(at("t/data"), ReadOptions::new().raw_files(true)).unwrap();
        assert_eq!(ids(&raw.1), [0, 1]);
        assert_eq!(read_ids(at("t/**/*.parquet")), [0, 1]);
    }
}

#[test]
fn files_named_one_by_one_keep_the_keys_in_which_they_differ() {
    let directory = tempfile::tempdir().unwrap();
    let names = ["run=7/day=1/shop=a/x", "run=7/day=NULL/shop=a/x"];
    put_rows(directory.path(), names[0], 0..1);
    put_rows(directory.path(), names[1], 1..2);
    let files = names.map(|name| directory.path().join(name));
    let parents = files.clone().map(|file| file.parent().unwrap().to_owned());
    for inputs in [files, parents] {
        let (schema, batches) = read(Source::many(inputs), ReadOptions::new()).unwrap();
        assert_eq!(
            schema.fields()[3..],
            [Field::new("day", DataType::Int64, true).into()]
        );
        let days = batches
            .iter()
            .map(|it| it["day"].as_primitive::<Int64Type>());
        assert_eq!(Vec::from_iter(days.flatten()), [Some(1), None]);
    }
}

#[test]
fn a_column_that_contradicts_its_directory_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    put_rows(directory.path(), "id=4/x", 4..5);
    assert_eq!(read_ids(directory.path()), [4]);
    put_rows(directory.path(), "id=5/x", 5..7);
    let error = read(directory.path(), ReadOptions::new()).unwrap_err();
    assert_eq!(error.column(), Some("id"), "{error}");
    let plain = read(directory.path(), ReadOptions::new().partitions(false)).unwrap();
    assert_eq!(ids(&plain.1), [4, 5, 6]);
}

#[test]
fn key_value_directories_become_columns() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    put_rows(
        directory,
        "day=2024-02-29/n=-1/code=007/city=S%C3%A3o%2FPaulo/a=b.x",
        0..1,
    );
    put_rows(
        directory,
        "day=2024-03-01/n=__HIVE_DEFAULT_PARTITION__/code=8/city=/x",
        1..2,
    );
    let (schema, batches) = read(directory, ReadOptions::new()).unwrap();
    let added: Vec<_> = schema.fields()[3..]
        .iter()
        .map(|it| (it.name().as_str(), it.data_type().clone()))
        .collect();
    assert_eq!(
        added,
        [
            ("day", DataType::Date32),
            ("n", DataType::Int64),
            ("code", DataType::Utf8),
            ("city", DataType::Utf8)
        ]
    );
    let expected = [
        arrow_array::record_batch!(
            ("day", Int32, [19782]),
            ("n", Int64, [-1]),
            ("code", Utf8, ["007"]),
            ("city", Utf8, ["São/Paulo"])
        ),
        arrow_array::record_batch!(
            ("day", Int32, [19783]),
            ("n", Int64, [None]),
            ("code", Utf8, ["8"]),
            ("city", Utf8, [""])
        ),
    ];
    for (batch, expected) in batches.iter().zip(expected.map(Result::unwrap)) {
        for (found, expected) in batch.columns()[3..].iter().zip(expected.columns()) {
            assert_eq!(cell(found, 0), cell(expected, 0));
        }
    }

    let (_, only_keys) = read(directory, ReadOptions::new().columns(["code"])).unwrap();
    assert_eq!(
        only_keys
            .iter()
            .map(|it| it.column(0).clone())
            .collect::<Vec<_>>(),
        batches
            .iter()
            .map(|it| it["code"].clone())
            .collect::<Vec<_>>()
    );
    let chosen = blocking::list(directory, ReadOptions::new())
        .unwrap()
        .remove(0);
    assert_eq!(
        read(chosen, ReadOptions::new()).unwrap().0.fields().len(),
        7
    );
    assert_eq!(
        read(directory, ReadOptions::new().partitions(false))
            .unwrap()
            .0
            .fields()
            .len(),
        3
    );
    assert!(
        read(directory, ReadOptions::new().columns(["nosie"]))
            .unwrap_err()
            .to_string()
            .contains("did you mean `noise`")
    );

    put_rows(directory, "day=2024-03-02/x", 2..3);
    assert_eq!(
        read(directory, ReadOptions::new()).unwrap_err().column(),
        Some("n")
    );
    assert!(read(directory, ReadOptions::new().unify(true)).unwrap().1[2]["city"].is_null(0));
}

#[test]
fn thousands_of_small_files_compact_into_one_row_group() {
    let directory = tempfile::tempdir().unwrap();
    for id in 0..2000 {
        put_rows(directory.path(), &format!("{id:04}"), id..id + 1);
    }
    for unify in [false, true] {
        let (_, batches) = read(directory.path(), ReadOptions::new().unify(unify)).unwrap();
        assert_eq!(ids(&batches), (0..2000).collect::<Vec<_>>());
        let file = write(Format::Parquet, &schema(), &batches, WriteOptions::new()).unwrap();
        assert_eq!(
            blocking::inspect(file, ReadOptions::new())
                .unwrap()
                .groups
                .len(),
            1
        );
    }
}

#[test]
fn a_directories_value_is_never_rounded() {
    use DataType::*;
    let in_dictionary = Dictionary(Box::new(Int32), Box::new(Decimal128(9, 1)));
    let cases = [
        (Decimal128(9, 2), "-001.2500", "1.255"),
        (Decimal128(9, 2), "0", "0.001"),
        (Decimal256(50, 0), "1200", "9.9"),
        (in_dictionary, "0.5", "0.55"),
        (Float32, "0.1", "16777217"),
        (Float64, "1.5e300", "1e999"),
        (Date32, "2024-02-29 00:00:00", "2024-02-29 00:00:01"),
        (Date32, "2024-2-9", "2024-02-29T00:00:00.0000001"),
        (Time32(TimeUnit::Second), "10:00:00.000", "10:00:00.5"),
        (
            Timestamp(TimeUnit::Millisecond, None),
            "2024-02-29T10:00:00.1230",
            "2024-02-29T10:00:00.1234Z",
        ),
    ];
    for (data_type, exact, rounded) in cases {
        let read_as = |value: &str| {
            let directory = tempfile::tempdir().unwrap();
            put_rows(directory.path(), &format!("key={value}/a"), 0..1);
            let schema = Schema::new(vec![Field::new("key", data_type.clone(), true)]);
            read(directory.path(), ReadOptions::new().schema(schema.into()))
        };
        assert!(read_as(exact).unwrap().1[0]["key"].is_valid(0));
        let error = read_as(rounded).expect_err(rounded);
        assert_eq!(
            (error.kind(), error.column()),
            (ErrorKind::Value, Some("key"))
        );
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_a_circle() {
    use std::os::unix::fs::symlink;
    for links in [
        &[("..", "a/up")][..],
        &[(".", "here")],
        &[("../b", "a/other"), ("../a", "b/other")],
    ] {
        let (directory, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let directory = directory.path();
        put_rows(directory, "a/x", 0..1);
        put_rows(directory, "b/x", 1..2);
        put_rows(elsewhere.path(), "x", 2..3);
        symlink(elsewhere.path(), directory.join("c")).unwrap();
        assert_eq!(read_ids(directory), [0, 1, 2]);
        for (target, link) in links {
            symlink(target, directory.join(link)).unwrap();
        }
        let error = read(directory, ReadOptions::new()).unwrap_err();
        assert!(error.to_string().contains("a link leads back"), "{error}");
    }
}

#[test]
fn options_for_one_file_are_refused_for_several() {
    let file = grouped_file(Format::Parquet, &[rows(0..10)]);
    let info = blocking::inspect(file.clone(), ReadOptions::new()).unwrap();
    let parquet = tailrace::parquet::ParquetReadOptions::new;
    for options in [
        ReadOptions::new().groups([0]),
        ReadOptions::new().byte_range(0..10),
        ReadOptions::new().parquet(parquet().rows([0..2, 4..5])),
        ReadOptions::new().parquet(parquet().footer(&info)),
    ] {
        read(file.clone(), options.clone()).unwrap();
        let error = read(Source::many([file.clone(), file.clone()]), options).unwrap_err();
        assert!(error.to_string().contains("of one file"), "{error}");
    }
}
