//! Keys that differ only in case stay apart, whether the file system ignores case or not.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use tailrace::blocking::{Writer, commit, commit_all};
use tailrace::{ErrorKind, IfExists, ReadOptions, Result, WriteOptions};
use tempfile::tempdir;

use super::rolling::names;
use crate::support::read;
use crate::support::tables::ids;

fn ignores_case(directory: &Path) -> bool {
    let probe = tempfile::Builder::new().suffix(".a").tempfile_in(directory);
    probe.unwrap().path().with_extension("A").exists()
}

/// Each row has its key twice, as `outer` and `inner`.
fn begun(lake: &Path, rows: &[(i64, &str)], options: WriteOptions) -> Writer {
    let keys: ArrayRef = Arc::new(StringArray::from_iter_values(rows.iter().map(|it| it.1)));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it.0)));
    let batch = [("id", ids), ("outer", keys.clone()), ("inner", keys)];
    let batch = RecordBatch::try_from_iter(batch).unwrap();
    let options = options.partition_by(["outer", "inner"]);
    let mut writer = Writer::create(lake, batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer
}

fn write(lake: &Path, rows: &[(i64, &str)], if_exists: IfExists) -> Result<()> {
    let options = WriteOptions::new().if_exists(if_exists);
    begun(lake, rows, options).finish().map(drop)
}

#[track_caller]
fn assert_holds(lake: &Path, expected: &[(i64, &str)]) {
    let batches = read(lake, ReadOptions::new()).unwrap().1;
    for key in ["outer", "inner"] {
        let keys = batches.iter().flat_map(|it| it[key].as_string::<i32>());
        let mut rows = Vec::from_iter(ids(&batches).into_iter().zip(keys.flatten()));
        rows.sort();
        assert_eq!(rows, expected);
    }
}

#[test]
fn one_writer_keeps_them_apart() {
    let lake = tempdir().unwrap();
    let rows = [
        (0, "ab"),
        (1, "AB"),
        (2, "aB"),
        (3, "a b"),
        (4, "A B"),
        (5, "c"),
    ];
    write(lake.path(), &rows, IfExists::Error).unwrap();
    assert_holds(lake.path(), &rows);
    let escaped = names(lake.path())
        .iter()
        .filter(|it| it.contains("=%"))
        .count();
    assert_eq!(escaped, if ignores_case(lake.path()) { 3 } else { 0 });
}

#[test]
fn a_later_writer_touches_only_its_own_value() {
    use IfExists::{Append, Error, Replace, ReplacePartitions};
    let lake = tempdir().unwrap();
    for (rows, if_exists, expected) in [
        ((0, "a"), Error, &[(0, "a")][..]),
        ((1, "A"), ReplacePartitions, &[(0, "a"), (1, "A")]),
        ((2, "A"), Append, &[(0, "a"), (1, "A"), (2, "A")]),
        ((3, "a"), ReplacePartitions, &[(1, "A"), (2, "A"), (3, "a")]),
        ((4, "A"), ReplacePartitions, &[(3, "a"), (4, "A")]),
        ((5, "A"), Replace, &[(5, "A")]),
        ((6, "a"), Append, &[(5, "A"), (6, "a")]),
    ] {
        write(lake.path(), &[rows], if_exists).unwrap();
        assert_holds(lake.path(), expected);
    }
}

/// Where case is ignored, the second value must be refused, and leave only the first.
#[track_caller]
fn assert_apart_or_refused(lake: &Path, outcome: Result<()>, rows: [(i64, &str); 2]) {
    if ignores_case(lake) {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AlreadyExists, "{error}");
        assert!(error.to_string().contains("would merge"), "{error}");
        assert_holds(lake, &rows[..1]);
    } else {
        outcome.unwrap();
        assert_holds(lake, &rows);
    }
}

#[test]
fn letters_that_cannot_be_escaped_never_merge() {
    for (first, second) in [("é", "É"), ("Ägäß", "ägäß")] {
        let (lake, rows) = (tempdir().unwrap(), [(0, first), (1, second)]);
        write(lake.path(), &rows[..1], IfExists::Error).unwrap();
        let outcome = write(lake.path(), &rows[1..], IfExists::ReplacePartitions);
        assert_apart_or_refused(lake.path(), outcome, rows);
    }
}

#[test]
fn nor_do_those_of_writers_that_know_nothing_of_each_other() {
    let options = WriteOptions::new().if_exists(IfExists::Append);
    for is_together in [true, false] {
        let (lake, rows) = (tempdir().unwrap(), [(0, "a"), (1, "A")]);
        let deferred = options.clone().defer_commit(true).file_prefix("late-");
        let files = begun(lake.path(), &rows[1..], deferred).prepare().unwrap();
        write(lake.path(), &rows[..1], IfExists::Append).unwrap();
        let outcome = match is_together {
            true => commit_all(lake.path(), files, &options).map(drop),
            false => commit(&files[0], &options).map(drop),
        };
        assert_apart_or_refused(lake.path(), outcome, rows);
    }
}

#[test]
fn keys_that_windows_cannot_spell_are_escaped_everywhere() {
    let lake = tempdir().unwrap();
    let keys = [
        "a:b", "a*", "a.", "a ", r"a\b", "a?", "\"a\"", "<a>", "a|b", "NUL",
    ];
    let rows = Vec::from_iter((0..).zip(keys));
    write(lake.path(), &rows, IfExists::Error).unwrap();
    assert_holds(lake.path(), &rows);
    for name in names(lake.path()) {
        let is_special = |letter| r#"<>:"\|?*"#.contains(letter);
        assert!(
            !name.contains(is_special) && !name.ends_with(['.', ' ']),
            "{name}"
        );
    }
}
