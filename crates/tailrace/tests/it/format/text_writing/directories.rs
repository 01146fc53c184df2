//! Directories of text files, and text files beside other data.

use std::fs;
use std::path::Path;

use tailrace::blocking::Writer;
use tailrace::{Codec, Destination, ErrorKind, Format, IfExists, Result, WriteOptions};
use tempfile::tempdir;

use super::text;
use crate::support::tables::{rows, schema};

fn writer(directory: &Path, options: WriteOptions) -> Writer {
    Writer::create(Destination::from(directory).folder(), schema(), options).unwrap()
}

fn fill(directory: &Path, count: i64, options: WriteOptions) -> Result<()> {
    let mut writer = writer(directory, options);
    writer.write(rows(0..count))?;
    writer.finish().map(drop)
}

fn names(directory: &Path) -> String {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names.join(" ")
}

fn holding(names: &str) -> tempfile::TempDir {
    let directory = tempdir().unwrap();
    for name in names.split(' ') {
        fs::write(directory.path().join(name), "a,b\n").unwrap();
    }
    directory
}

fn replacing(format: Format) -> WriteOptions {
    WriteOptions::new()
        .format(format)
        .if_exists(IfExists::Replace)
}

#[test]
fn each_file_has_its_header() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("out.tsv");
    fill(&path, 5, WriteOptions::new().max_file_rows(3)).unwrap();
    for (name, ids) in [("part-00000.tsv", 0..3), ("part-00001.tsv", 3..5)] {
        let expected = text(Format::Csv, &rows(ids), WriteOptions::new()).unwrap();
        assert_eq!(
            fs::read_to_string(path.join(name)).unwrap(),
            expected.replace(',', "\t")
        );
    }
}

#[test]
fn files_roll_near_their_size() {
    let directory = tempdir().unwrap();
    let options = WriteOptions::new()
        .format(Format::Jsonl)
        .max_file_size(100_000);
    fill(directory.path(), 10_000, options).unwrap();
    for name in names(directory.path()).split(' ').rev().skip(1) {
        let size = fs::metadata(directory.path().join(name)).unwrap().len();
        assert!(
            (80_000..=100_000).contains(&size),
            "{name} has {size} bytes"
        );
    }
}

#[test]
fn compressed_files_are_appended_side_by_side_and_replaced() {
    let directory = tempdir().unwrap();
    let path = directory.path();
    let appending = replacing(Format::Csv)
        .compression(Codec::Gzip)
        .if_exists(IfExists::Append);
    let mut writers = [(); 2].map(|()| writer(path, appending.clone().defer_commit(true)));
    for writer in &mut writers {
        writer.write(rows(0..1)).unwrap();
        writer.roll().unwrap();
    }
    for writer in &mut writers {
        writer.finish().unwrap();
    }
    fill(path, 1, appending).unwrap();
    assert_eq!(
        names(path),
        "part-00000.csv.gz part-00001.csv.gz part-00002.csv.gz"
    );
    fill(path, 1, replacing(Format::Jsonl)).unwrap();
    assert_eq!(names(path), "part-00000.jsonl");
}

#[cfg(feature = "parquet")]
#[test]
fn replacing_with_parquet_deletes_only_numbered_text() {
    let beside = "README.txt notes.csv part-00000.json part-list.csv schema.json";
    for prefix in ["part-", ""] {
        let directory = holding(&format!("{beside} {prefix}00007.csv"));
        fill(
            directory.path(),
            1,
            replacing(Format::Parquet).file_prefix(prefix),
        )
        .unwrap();
        fs::remove_file(directory.path().join(format!("{prefix}00000.parquet"))).unwrap();
        assert_eq!(names(directory.path()), beside);
    }
}

#[test]
fn replacing_with_text_keeps_notes_and_refuses_what_would_mix() {
    let directory = holding("README.txt part-00003-c000.json schema.json");
    fill(directory.path(), 1, replacing(Format::Jsonl)).unwrap();
    assert_eq!(
        names(directory.path()),
        "README.txt part-00000.jsonl schema.json"
    );
    for other in ["notes.csv", "part-list.csv"] {
        let directory = holding(other);
        let error = fill(directory.path(), 1, replacing(Format::Csv)).unwrap_err();
        assert_eq!(
            (error.kind(), &*names(directory.path())),
            (ErrorKind::AlreadyExists, other)
        );
    }
}
