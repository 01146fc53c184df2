use std::fs;
use std::path::Path;
use std::sync::mpsc;

use tailrace::blocking::{Reader, Writer};
use tailrace::{
    Destination, ErrorKind, Format, IfExists, MemoryFile, ReadOptions, Result, Summary,
    WriteOptions,
};
use tempfile::tempdir;

use crate::support::tables::{batches, ids, rows, schema};
use crate::support::{BINARY_FORMATS, FORMATS, eventually, read};

/// Hidden ones too.
pub fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

pub fn ids_in(path: &Path) -> Vec<i64> {
    ids(&read(path, ReadOptions::new()).unwrap().1)
}

fn write(to: impl Into<Destination>, count: i64, options: WriteOptions) -> Result<Summary> {
    let mut writer = Writer::create(to, schema(), options)?;
    writer.write(rows(0..count))?;
    writer.finish()
}

fn by_rows(most: u64, if_exists: IfExists) -> WriteOptions {
    WriteOptions::new().max_file_rows(most).if_exists(if_exists)
}

#[test]
fn files_come_near_the_size_limit() {
    let (limit, batch) = (10 << 20, rows(0..400_000));
    for format in BINARY_FORMATS {
        let directory = tempdir().unwrap();
        let options = WriteOptions::new().format(format).max_file_size(limit);
        let mut writer = Writer::create(directory.path(), schema(), options).unwrap();
        (0..5).for_each(|_| writer.write(batch.clone()).unwrap());
        let summary = writer.finish().unwrap();
        assert!(
            summary.files.len() > 1 && summary.rows == 2_000_000,
            "{format}"
        );
        for (index, file) in summary.files.iter().enumerate() {
            assert_eq!(fs::metadata(&file.path).unwrap().len(), file.bytes);
            let is_full = file.bytes >= limit * 8 / 10 || index + 1 == summary.files.len();
            assert!(
                is_full && file.bytes <= limit * 11 / 10,
                "{format}: {}",
                file.bytes
            );
        }
    }
}

#[test]
fn files_are_cut_at_the_row_limit_whatever_the_batches() {
    for format in FORMATS {
        for (count, each, expected) in [
            (1, 250, vec![100, 100, 50]),
            (40, 7, vec![100, 100, 80]),
            (4, 50, vec![100, 100]),
        ] {
            let directory = tempdir().unwrap();
            let options = WriteOptions::new().format(format).max_file_rows(100);
            let mut writer = Writer::create(directory.path(), schema(), options).unwrap();
            batches(count, each)
                .into_iter()
                .for_each(|batch| writer.write(batch).unwrap());
            let files = writer.finish().unwrap().files;
            assert_eq!(
                Vec::from_iter(files.iter().map(|it| ids_in(it.path.as_ref()).len())),
                expected
            );
            assert_eq!(ids_in(directory.path()), Vec::from_iter(0..count * each));
        }
    }
}

#[test]
fn both_limits_hold_and_neither_threads_nor_flushes_move_a_cut() {
    for format in FORMATS {
        let files = |threads, flushes| {
            let directory = tempdir().unwrap();
            let options = WriteOptions::new().format(format).threads(threads);
            let options = options.max_file_size(100_000).max_file_rows(6000);
            let mut writer = Writer::create(directory.path(), schema(), options).unwrap();
            for batch in batches(100, 300) {
                writer.write(batch).unwrap();
                if flushes {
                    writer.flush().unwrap();
                }
            }
            let files = writer.finish().unwrap().files;
            assert_eq!(ids_in(directory.path()), Vec::from_iter(0..30_000));
            Vec::from_iter(files.iter().map(|file| (file.rows, file.bytes)))
        };
        let plain = files(1, false);
        assert!(
            plain
                .iter()
                .all(|&(rows, bytes)| rows <= 6000 && bytes <= 110_000),
            "{plain:?}"
        );
        assert_eq!(plain, files(3, true));
    }
}

#[test]
fn a_roll_commits_and_is_heard_and_the_file_outlives_an_abort() {
    let (directory, (tell, heard)) = (tempdir().unwrap(), mpsc::channel());
    let options =
        WriteOptions::new().on_file(move |file| tell.send(ids_in(file.path.as_ref())).unwrap());
    let mut writer = Writer::create(
        Destination::from(directory.path()).folder(),
        schema(),
        options,
    )
    .unwrap();
    writer.roll().unwrap();
    writer.write(rows(0..3)).unwrap();
    writer.roll().unwrap();
    assert_eq!(heard.try_recv().unwrap(), [0, 1, 2]);
    writer.roll().unwrap();
    writer.write(rows(3..5)).unwrap();
    writer.end_group().unwrap();
    writer.abort().unwrap();
    assert_eq!(names(directory.path()), ["part-00000.parquet"]);
    assert_eq!((writer.summary().rows, heard.try_iter().count()), (3, 0));
}

#[test]
fn a_full_file_appears_without_waiting_for_more_rows() {
    for format in FORMATS {
        let (directory, (tell, heard)) = (tempdir().unwrap(), mpsc::channel());
        let options = WriteOptions::new().format(format).max_file_rows(100);
        let options = options.on_file(move |file| tell.send(file.rows).unwrap());
        let mut writer = Writer::create(directory.path(), schema(), options).unwrap();
        for ids in [0..150, 150..200, 200..300] {
            writer.write(rows(ids)).unwrap();
            eventually("a file", || heard.try_recv() == Ok(100));
        }
        assert_eq!(ids_in(directory.path()), Vec::from_iter(0..300));
    }
}

#[test]
fn a_listener_that_panics_fails_the_writer() {
    let directory = tempdir().unwrap();
    let options = by_rows(2, IfExists::Error).on_file(|_| panic!("on purpose"));
    assert_eq!(
        write(directory.path(), 6, options).unwrap_err().kind(),
        ErrorKind::Panic
    );
    assert_eq!(names(directory.path()), ["part-00000.parquet"]);
}

#[test]
fn no_rows_give_one_file_with_the_schema_and_a_failure_gives_no_directory() {
    let parent = tempdir().unwrap();
    write(
        format!("file://{}/a%20b.AVRO/", parent.path().display()),
        0,
        WriteOptions::new(),
    )
    .unwrap();
    assert_eq!(names(&parent.path().join("a b.AVRO")), ["part-00000.avro"]);
    assert_eq!(
        Reader::open(parent.path(), ReadOptions::new())
            .unwrap()
            .schema()
            .fields()
            .len(),
        3
    );
    let mut writer = Writer::create(
        parent.path().join("new"),
        schema(),
        by_rows(9, IfExists::Error),
    )
    .unwrap();
    writer.flush().unwrap();
    writer.abort().unwrap();
    assert_eq!(names(parent.path()), ["a b.AVRO"]);
}

#[test]
fn a_directory_with_files_is_refused_but_markers_do_not_count() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("_SUCCESS"), "").unwrap();
    write(directory.path(), 3, WriteOptions::new().max_file_rows(2)).unwrap();
    let error = write(directory.path(), 9, WriteOptions::new().max_file_rows(2)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AlreadyExists);
    assert_eq!(ids_in(directory.path()), [0, 1, 2]);
}

#[test]
fn appended_names_sort_after_the_others_past_five_digits() {
    let directory = tempdir().unwrap();
    write(
        directory.path().join("part-99998.parquet"),
        1,
        WriteOptions::new(),
    )
    .unwrap();
    write(directory.path(), 4, by_rows(2, IfExists::Append)).unwrap();
    write(directory.path(), 1, by_rows(2, IfExists::Append)).unwrap();
    let expected = ["99998", "99999", "a100000", "a100001"].map(|it| format!("part-{it}.parquet"));
    assert_eq!(names(directory.path()), expected);
    assert_eq!(ids_in(directory.path()), [0, 0, 1, 2, 3, 0]);
}

#[test]
fn replacing_waits_for_the_end_and_keeps_what_is_not_data() {
    let directory = tempdir().unwrap();
    write(
        directory.path(),
        6,
        by_rows(2, IfExists::Error).format(Format::Avro),
    )
    .unwrap();
    fs::write(directory.path().join("README.md"), "mine").unwrap();
    let before = names(directory.path());
    let mut writer =
        Writer::create(directory.path(), schema(), by_rows(2, IfExists::Replace)).unwrap();
    writer.write(rows(0..5)).unwrap();
    writer.roll().unwrap();
    assert!(writer.summary().files.is_empty());
    drop(writer);
    assert_eq!(names(directory.path()), before);
    assert_eq!(
        write(directory.path(), 3, by_rows(2, IfExists::Replace))
            .unwrap()
            .files
            .len(),
        2
    );
    assert_eq!(
        names(directory.path()),
        ["README.md", "part-00000.parquet", "part-00001.parquet"]
    );
}

#[test]
fn replacing_refuses_data_that_is_not_its_own() {
    for other in ["mine.parquet", "000000_0", "old/part-00000.parquet"] {
        let directory = tempdir().unwrap();
        write(directory.path(), 4, by_rows(2, IfExists::Error)).unwrap();
        fs::create_dir_all(directory.path().join(other).parent().unwrap()).unwrap();
        fs::write(directory.path().join(other), "mine").unwrap();
        let error = write(directory.path(), 1, by_rows(2, IfExists::Replace)).unwrap_err();
        assert!(
            error.to_string().contains(other.split('/').next().unwrap()),
            "{error}"
        );
        assert_eq!(names(directory.path()).len(), 3);
    }
}

#[test]
fn replacing_knows_data_by_its_bytes_whatever_its_extension() {
    let directory = tempdir().unwrap();
    let odd = |name| {
        let options = WriteOptions::new().format(Format::Parquet);
        write(directory.path().join(name), 9, options).unwrap();
        write(directory.path(), 2, by_rows(5, IfExists::Replace))
    };
    odd("part-00000.snappy.parq").unwrap();
    assert_eq!(names(directory.path()), ["part-00000.parquet"]);
    let error = odd("export.dat").unwrap_err();
    assert!(error.to_string().contains("export.dat"), "{error}");
}

#[test]
fn a_directory_is_compacted_in_place() {
    let directory = tempdir().unwrap();
    write(directory.path(), 100, by_rows(5, IfExists::Error)).unwrap();
    let mut writer =
        Writer::create(directory.path(), schema(), by_rows(60, IfExists::Replace)).unwrap();
    Reader::open(directory.path(), ReadOptions::new())
        .unwrap()
        .for_each(|it| writer.write(it.unwrap()).unwrap());
    writer.finish().unwrap();
    assert_eq!(
        (names(directory.path()).len(), ids_in(directory.path())),
        (2, Vec::from_iter(0..100))
    );
}

#[test]
fn what_cannot_roll_says_so() {
    let directory = tempdir().unwrap();
    let (file, rolling) = (directory.path().join("a.avro"), by_rows(2, IfExists::Error));
    let mut single = Writer::create(&file, schema(), WriteOptions::new()).unwrap();
    let rolled = single.roll().unwrap_err();
    assert!(single.finish().is_err() && !file.exists());
    fs::write(&file, "").unwrap();
    let errors = [
        write(&MemoryFile::new(), 1, rolling.clone()),
        write(&file, 1, rolling.clone()),
        write(directory.path(), 1, by_rows(0, IfExists::Append)),
        write(directory.path(), 1, rolling.clone().file_prefix("../up")),
        write(directory.path(), 1, rolling.clone().file_prefix("a/b")),
        write(directory.path(), 1, rolling.format(Format::Avro).live(true)),
    ];
    for error in errors.into_iter().map(Result::unwrap_err).chain([rolled]) {
        assert_eq!(error.kind(), ErrorKind::Usage, "{error}");
    }
}
