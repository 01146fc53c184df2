//! Input that is replaced while it is read gives the old rows, the new rows or an error.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use tailrace::blocking::{self, Reader, Writer};
use tailrace::parquet::ParquetReadOptions;
use tailrace::{Budget, Error, ErrorKind, Format, IfExists, ReadOptions, WriteOptions};
use tempfile::tempdir;

use crate::support::process::isolate;
use crate::support::tables::{batches, grouped_file, ids, rows, schema};
use crate::support::{BINARY_FORMATS, read};

/// Writes in place, and sets the time, since two writes may fall in one tick of the clock.
fn overwrite(path: &Path, bytes: &[u8], second: u64) {
    fs::write(path, bytes).unwrap();
    let file = File::options().append(true).open(path).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
        .unwrap();
}

fn slow_reader(path: &Path) -> Reader {
    let mut reader = Reader::open(path, ReadOptions::new().budget(Budget::new(1))).unwrap();
    reader.next().unwrap().unwrap();
    reader
}

#[test]
fn a_directory_that_is_replaced_while_it_is_read_is_an_error() {
    let directory = tempdir().unwrap();
    let replace = |ids| {
        let options = WriteOptions::new()
            .if_exists(IfExists::Replace)
            .max_file_rows(1);
        let mut writer = Writer::create(directory.path(), schema(), options).unwrap();
        writer.write(rows(ids)).unwrap();
        writer.finish().unwrap();
    };
    replace(0..100);
    let mut reader = slow_reader(directory.path());
    replace(100..200);
    let error = reader.find_map(|batch| match batch {
        Ok(batch) => (ids(&[batch])[0] >= 100).then(|| panic!("it gave a new row")),
        Err(error) => Some(Error::from(error)),
    });
    assert_eq!(error.unwrap().kind(), ErrorKind::Changed);
}

#[test]
fn a_file_that_is_rewritten_in_place_while_it_is_read_is_an_error() {
    for format in BINARY_FORMATS {
        let directory = tempdir().unwrap();
        let path = directory.path().join("a");
        let file = grouped_file(format, &batches(40, 20_000));
        overwrite(&path, &file, 1);
        let mut reader = slow_reader(&path);
        overwrite(&path, &file, 2);
        let error = Error::from(reader.find_map(Result::err).unwrap());
        assert_eq!(error.kind(), ErrorKind::Changed, "{format}: {error}");
    }
}

#[test]
fn a_split_or_footer_of_an_older_file_of_the_same_size_is_an_error() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.parquet");
    let file = grouped_file(Format::Parquet, &batches(2, 10));
    overwrite(&path, &file, 1);
    let split = blocking::splits(&*path, ReadOptions::new(), 1)
        .unwrap()
        .remove(0);
    let info = blocking::inspect(&*path, ReadOptions::new()).unwrap();
    let with_footer = ReadOptions::new().parquet(ParquetReadOptions::new().footer(&info));
    let both = || {
        [
            read(split.clone(), ReadOptions::new()),
            read(&*path, with_footer.clone()),
        ]
    };
    assert!(both().iter().all(Result::is_ok));
    overwrite(&path, &file, 2);
    assert_eq!(
        both().map(|it| it.unwrap_err().kind()),
        [ErrorKind::Changed; 2]
    );
}

#[test]
fn a_relative_path_keeps_its_meaning_when_the_current_directory_changes() {
    let Some(_process) = isolate() else { return };
    let [first, second] = [tempdir().unwrap(), tempdir().unwrap()];
    std::env::set_current_dir(&first).unwrap();
    let mut writer =
        Writer::create("out/", schema(), WriteOptions::new().max_file_rows(1)).unwrap();
    std::env::set_current_dir(&second).unwrap();
    writer.write(rows(0..100)).unwrap();
    writer.finish().unwrap();
    std::env::set_current_dir(&first).unwrap();
    let reader = slow_reader(Path::new("out"));
    std::env::set_current_dir(&second).unwrap();
    assert_eq!(reader.map(Result::unwrap).count(), 99);
    assert_eq!(fs::read_dir(&second).unwrap().count(), 0);
}
