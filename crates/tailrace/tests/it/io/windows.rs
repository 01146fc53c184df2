//! Paths and open files on Windows.

use std::fs::{self, File};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use tailrace::blocking::Writer;
use tailrace::{
    Destination, ErrorKind, Format, IfExists, ReadOptions, Result, Source, WriteOptions,
};
use tempfile::tempdir;

use crate::support::tables::{ids, rows, schema};
use crate::support::{read, save};
use crate::write::rolling::names;

fn write(
    to: impl Into<Destination>,
    range: std::ops::Range<i64>,
    options: WriteOptions,
) -> Result<()> {
    let mut writer = Writer::create(to, schema(), options)?;
    writer.write(rows(range))?;
    writer.finish().map(drop)
}

#[track_caller]
fn ids_in(source: impl Into<Source>) -> Vec<i64> {
    ids(&read(source, ReadOptions::new()).unwrap().1)
}

/// As Python's `open` does, it lets others read and write, and not delete.
fn hold(path: &Path) -> File {
    File::options().read(true).share_mode(3).open(path).unwrap()
}

#[test]
fn each_spelling_of_a_path_leads_to_the_same_files() {
    let directory = tempdir().unwrap();
    let plain = directory.path().join("a b").display().to_string();
    let slashes = plain.replace('\\', "/");
    let url = format!("file:///{}", slashes.replace(' ', "%20"));
    let spellings = [
        format!(r"{plain}\"),
        format!(r"\\?\{plain}\"),
        format!(r"{plain}\other\..\"),
        format!("{slashes}/"),
        format!("{}/", slashes.replacen(":/", "://", 1)),
        format!("{url}/"),
    ];
    let replacing = WriteOptions::new().if_exists(IfExists::Replace);
    for (id, spelling) in (0..).zip(&spellings) {
        write(
            &**spelling,
            id..id + 1,
            replacing.clone().partition_by(["id"]),
        )
        .unwrap();
        assert_eq!(names(plain.as_ref()), [format!("id={id}")], "{spelling}");
        for other in &spellings {
            let glob = format!(r"{other}ID=*\*.PARQUET");
            for source in [other, &glob] {
                let batches = read(&**source, ReadOptions::new().columns(["id"]))
                    .unwrap()
                    .1;
                assert_eq!(ids(&batches), [id], "{source}");
            }
        }
    }
}

#[test]
fn files_that_are_named_with_backslashes_keep_their_keys() {
    let lake = tempdir().unwrap();
    write(lake.path(), 0..2, WriteOptions::new().partition_by(["id"])).unwrap();
    let file = |id| format!(r"{}\id={id}\part-00000.parquet", lake.path().display());
    let files = Source::many([file(1), file(0)]);
    let batches = read(files, ReadOptions::new().columns(["id"])).unwrap().1;
    assert_eq!(ids(&batches), [1, 0]);
}

#[test]
fn a_path_may_have_more_than_260_characters() {
    let directory = tempdir().unwrap();
    let deep = directory.path().join("d".repeat(150)).join("e".repeat(150));
    let rolling = WriteOptions::new().max_file_rows(2);
    write(&*deep, 0..3, rolling.clone()).unwrap();
    write(&*deep, 3..4, rolling.clone().if_exists(IfExists::Append)).unwrap();
    assert_eq!(ids_in(&*deep), [0, 1, 2, 3]);
    write(&*deep, 4..7, rolling.if_exists(IfExists::Replace)).unwrap();
    write(deep.join("part-00001.parquet"), 7..8, WriteOptions::new()).unwrap();
    assert_eq!(ids_in(&*deep), [4, 5, 7]);
}

#[test]
fn a_file_that_is_held_for_a_moment_is_replaced() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.parquet");
    save(&path, &[rows(0..1)]);
    let held = hold(&path);
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(200));
        drop(held);
    });
    write(&*path, 1..2, WriteOptions::new()).unwrap();
    assert_eq!(ids_in(&*path), [1]);
}

#[test]
fn a_file_that_stays_open_is_left_whole_and_so_is_its_directory() {
    let directory = tempdir().unwrap();
    let (directory, rolling) = (directory.path(), WriteOptions::new().max_file_rows(1));
    write(directory, 0..2, rolling.clone()).unwrap();
    let (before, last) = (names(directory), directory.join("part-00001.parquet"));
    let _held = hold(&last);
    for outcome in [
        write(&*last, 5..6, WriteOptions::new()),
        write(directory, 5..7, rolling.if_exists(IfExists::Replace)),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(
            error
                .to_string()
                .contains("another program has the file open"),
            "{error}"
        );
    }
    assert_eq!((names(directory), ids_in(directory)), (before, vec![0, 1]));
}

#[test]
fn a_committed_file_is_closed_and_not_temporary() {
    const FILE_ATTRIBUTE_TEMPORARY: u32 = 0x100;
    let directory = tempdir().unwrap();
    let options = WriteOptions::new().max_file_rows(1).on_file(|file| {
        let alone = File::options()
            .read(true)
            .share_mode(0)
            .open(&file.path)
            .unwrap();
        assert_eq!(
            alone.metadata().unwrap().file_attributes() & FILE_ATTRIBUTE_TEMPORARY,
            0
        );
    });
    write(directory.path(), 0..3, options).unwrap();
    assert_eq!(names(directory.path()).len(), 3);
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.parquet");
    save(&path, &[rows(0..1)]);
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    let error = write(&*path, 1..2, WriteOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert_eq!(ids_in(&*path), [0]);
}

#[test]
fn devices_and_hidden_streams_make_no_files() {
    let directory = tempdir().unwrap();
    write("NUL", 0..3, WriteOptions::new().format(Format::Avro)).unwrap();
    assert!(!names(".".as_ref()).iter().any(|name| name.contains("NUL")));
    let error = write(
        directory.path().join("ab:c.parquet"),
        0..3,
        WriteOptions::new(),
    )
    .unwrap_err();
    assert!(error.to_string().contains("cannot have `:`"), "{error}");
    assert_eq!(names(directory.path()), [""; 0]);
}
