//! Splits give every row once, each read alone.

use tailrace::{ErrorKind, Format, ReadOptions, Source, Split, blocking};

use super::directories::put;
use crate::support::tables::{batches, grouped_file, ids, rows};
use crate::support::{BINARY_FORMATS, FORMATS, read};

fn through_json(split: &Split) -> Split {
    serde_json::from_str(&serde_json::to_string(split).unwrap()).unwrap()
}

#[test]
fn splits_of_any_size_cover_a_file_once() {
    let directory = tempfile::tempdir().unwrap();
    for format in BINARY_FORMATS {
        let file = grouped_file(format, &batches(24, 200));
        put(directory.path(), "file", &file);
        for parts in [1, 2, 5, 100] {
            let bytes = (file.len() as u64).div_ceil(parts);
            let splits =
                blocking::splits(directory.path().join("file"), ReadOptions::new(), bytes).unwrap();
            let read = splits
                .iter()
                .flat_map(|split| ids(&read(through_json(split), ReadOptions::new()).unwrap().1));
            assert_eq!(
                read.collect::<Vec<_>>(),
                (0..4800).collect::<Vec<_>>(),
                "{format} in {parts}"
            );
            assert_eq!(
                splits.iter().map(Split::bytes).sum::<u64>(),
                file.len() as u64
            );
            if format != Format::IpcStream && parts <= 5 {
                assert!(
                    splits.len().abs_diff(parts as usize) <= 1,
                    "{format}: {} for {parts}",
                    splits.len()
                );
            }
        }
    }
}

#[test]
fn each_split_has_the_schema_of_the_whole_input() {
    let directory = tempfile::tempdir().unwrap();
    let file = |ids, columns: &[usize]| {
        grouped_file(Format::IpcStream, &[rows(ids).project(columns).unwrap()])
    };
    put(directory.path(), "key=1/a", file(0..2, &[0]));
    put(directory.path(), "key=x/a", file(2..4, &[0, 2]));
    let options = ReadOptions::new().unify(true);
    let (schema, whole) = read(directory.path(), options.clone()).unwrap();
    let splits = blocking::splits(directory.path(), options.clone(), 1).unwrap();
    assert_eq!(splits.len(), 2);
    for (split, expected) in splits.iter().zip(whole) {
        assert_eq!(
            read(through_json(split), options.clone()).unwrap(),
            (schema.clone(), vec![expected])
        );
    }
    assert_eq!(
        blocking::splits(directory.path(), options.clone(), 1 << 20)
            .unwrap()
            .len(),
        1
    );

    put(directory.path(), "key=1/a", file(0..200, &[0]));
    assert_eq!(
        read(splits[0].clone(), options).unwrap_err().kind(),
        ErrorKind::Changed
    );
}

#[test]
fn splits_read_together_keep_the_schema_of_their_plan() {
    let directory = tempfile::tempdir().unwrap();
    for (id, key) in (0..).zip(["1", "2", "x"]) {
        let file = grouped_file(Format::IpcStream, &[rows(id..id + 1)]);
        put(directory.path(), &format!("key={key}/a"), file);
    }
    let (schema, whole) = read(directory.path(), ReadOptions::new()).unwrap();
    let splits = blocking::splits(directory.path(), ReadOptions::new(), 1).unwrap();
    let listed = blocking::list(directory.path(), ReadOptions::new()).unwrap();
    for two in [
        Source::many(splits[..2].to_vec()),
        Source::many(listed.into_iter().take(2)),
    ] {
        let found = read(two, ReadOptions::new()).unwrap();
        assert_eq!(found, (schema.clone(), whole[..2].to_vec()));
    }

    let mixed = [splits[0].clone().into(), Source::from(directory.path())];
    let error = read(Source::many(mixed), ReadOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
}

#[test]
fn a_split_is_not_split_again() {
    let directory = tempfile::tempdir().unwrap();
    let file = grouped_file(Format::Avro, &batches(8, 200));
    put(directory.path(), "a", file);
    let splits = blocking::splits(directory.path(), ReadOptions::new(), 5000).unwrap();
    let error = blocking::splits(splits[1].clone(), ReadOptions::new(), 1000).unwrap_err();
    assert!(error.to_string().contains("split again"), "{error}");
}

#[test]
fn a_chosen_column_need_not_be_in_each_file() {
    let directory = tempfile::tempdir().unwrap();
    for format in FORMATS {
        put(
            directory.path(),
            "key=1/part-0",
            grouped_file(format, &batches(4, 200)),
        );
        let options = ReadOptions::new().format(format).columns(["id", "key"]);
        let splits = blocking::splits(directory.path(), options.clone(), 1000).unwrap();
        let (schema, batches) = read(Source::many(splits), options).unwrap();
        assert_eq!(schema.field(1).name(), "key");
        assert_eq!(ids(&batches), (0..800).collect::<Vec<_>>());
    }
}
