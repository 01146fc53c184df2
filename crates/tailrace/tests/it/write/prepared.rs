use std::fs;
use std::path::Path;

use futures::{FutureExt, SinkExt, StreamExt, stream};
use tailrace::blocking::{Writer, abort, commit, commit_all};
use tailrace::{ErrorKind, IfExists, MemoryFile, PreparedFile, WriteOptions};
use tempfile::tempdir;

use super::rolling::{ids_in, names};
use crate::support::tables::{rows, schema};

fn prepare(path: &Path, ids: std::ops::Range<i64>, options: WriteOptions) -> Vec<PreparedFile> {
    let mut writer = Writer::create(path, schema(), options.defer_commit(true)).unwrap();
    writer.write(rows(ids)).unwrap();
    let files = writer.prepare().unwrap();
    assert_eq!(writer.prepare().unwrap().len(), files.len());
    assert!(writer.summary().files.is_empty() && writer.finish().is_err());
    files
}

fn task(name: &str) -> WriteOptions {
    WriteOptions::new()
        .max_file_rows(2)
        .if_exists(IfExists::Append)
        .file_prefix(format!("part-{name}-"))
}

#[test]
fn another_process_commits_one_file_and_aborts_another() {
    const FILES: &str = "TAILRACE_TEST_PREPARED";
    if let Ok(text) = std::env::var(FILES) {
        let files: Vec<PreparedFile> = serde_json::from_str(&text).unwrap();
        assert_eq!(commit(&files[0], &WriteOptions::new()).unwrap().rows, 3);
        return abort(&files[1], &WriteOptions::new()).unwrap();
    }
    let directory = tempdir().unwrap();
    let files = ["a.parquet", "b.avro"]
        .map(|it| prepare(&directory.path().join(it), 0..3, WriteOptions::new()));
    assert!(
        names(directory.path())
            .iter()
            .all(|name| name.starts_with('.'))
    );
    let mut child = crate::support::process::this_program();
    child.args(["--exact", std::thread::current().name().unwrap()]);
    let output = child
        .env(FILES, serde_json::to_string(&files.concat()).unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(names(directory.path()), ["a.parquet"]);
    assert_eq!(ids_in(directory.path()), [0, 1, 2]);
}

#[test]
fn a_second_commit_fails_and_a_late_abort_does_nothing() {
    let (directory, options) = (tempdir().unwrap(), WriteOptions::new());
    let file = &prepare(&directory.path().join("a.parquet"), 0..3, options.clone())[0];
    assert_eq!(commit(file, &options).unwrap().columns.len(), 3);
    assert_eq!(
        commit(file, &options).unwrap_err().kind(),
        ErrorKind::NotFound
    );
    abort(file, &options).unwrap();
    assert_eq!(fs::metadata(file.path()).unwrap().len(), file.bytes());
}

#[test]
fn two_attempts_at_one_name_do_not_both_win() {
    let (directory, options) = (tempdir().unwrap(), WriteOptions::new());
    let [first, second] =
        [0..2, 2..4].map(|ids| prepare(directory.path(), ids, task("a")).remove(0));
    commit(&first, &options).unwrap();
    assert_eq!(
        commit(&second, &options).unwrap_err().kind(),
        ErrorKind::AlreadyExists
    );
    abort(&second, &options).unwrap();
    assert_eq!(
        (names(directory.path()).len(), ids_in(directory.path())),
        (1, vec![0, 1])
    );
}

#[test]
fn the_files_of_many_writers_are_committed_together() {
    let (directory, other) = (tempdir().unwrap(), tempdir().unwrap());
    let job = |name: &str, into: &Path, if_exists| {
        let tasks = [(0, 0..3), (1, 3..5)];
        let files = tasks
            .map(|(index, ids)| prepare(directory.path(), ids, task(&format!("{name}{index}"))));
        commit_all(
            into,
            files.concat(),
            &WriteOptions::new().if_exists(if_exists),
        )
    };
    assert_eq!(job("a", directory.path(), IfExists::Error).unwrap().rows, 5);
    assert_eq!(
        job("b", directory.path(), IfExists::Error)
            .unwrap_err()
            .kind(),
        ErrorKind::AlreadyExists
    );
    assert_eq!(
        job("c", other.path(), IfExists::Replace)
            .unwrap_err()
            .kind(),
        ErrorKind::Usage
    );
    job("d", directory.path(), IfExists::Append).unwrap();
    assert_eq!(names(directory.path()).len(), 6);
    job("e", directory.path(), IfExists::Replace).unwrap();
    assert_eq!(
        names(directory.path()),
        ["e0-00000", "e0-00001", "e1-00000"].map(|it| format!("part-{it}.parquet"))
    );
    assert_eq!(ids_in(directory.path()), [0, 1, 2, 3, 4]);
}

#[test]
fn deferred_files_appear_at_the_finish() {
    let directory = tempdir().unwrap();
    let mut writer =
        Writer::create(directory.path(), schema(), task("a").defer_commit(true)).unwrap();
    writer.write(rows(0..5)).unwrap();
    writer.roll().unwrap();
    assert_eq!(
        names(directory.path())
            .iter()
            .filter(|name| name.starts_with('.'))
            .count(),
        3
    );
    assert_eq!(writer.finish().unwrap().files.len(), 3);
    assert_eq!(ids_in(directory.path()), [0, 1, 2, 3, 4]);
}

#[test]
fn forwarding_fails_since_it_cannot_choose_between_commit_and_prepare() {
    let directory = tempdir().unwrap();
    let create = |name| {
        let options = task(name).defer_commit(true);
        tailrace::Writer::create(directory.path(), schema(), options).unwrap()
    };
    let batches = || stream::iter([Ok(rows(0..2))]);
    let error = smol::block_on(batches().forward(create("z"))).unwrap_err();
    assert!(error.to_string().contains("send_all"), "{error}");

    let forwarded = |name| {
        let mut writer = create(name);
        smol::block_on(writer.send_all(&mut batches())).unwrap();
        Writer::from(writer)
    };
    let prepared = forwarded("a").prepare().unwrap();
    abort(&prepared[0], &WriteOptions::new()).unwrap();
    assert!(names(directory.path()).is_empty());
    forwarded("b").finish().unwrap();
    assert_eq!(ids_in(directory.path()), [0, 1]);
}

#[test]
fn files_that_were_never_handed_over_go_with_the_writer() {
    let directory = tempdir().unwrap();
    let mut writer =
        tailrace::Writer::create(directory.path(), schema(), task("a").defer_commit(true)).unwrap();
    smol::block_on(async {
        writer.write(rows(0..5)).await.unwrap();
        writer.roll().await.unwrap();
    });
    let handed_over = writer
        .prepare()
        .now_or_never()
        .map_or(0, |files| files.unwrap().len());
    drop(writer);
    assert_eq!(names(directory.path()).len(), handed_over);
}

#[test]
fn a_description_of_another_version_or_file_is_refused() {
    let directory = tempdir().unwrap();
    let file = &prepare(&directory.path().join("a.avro"), 0..1, WriteOptions::new())[0];
    let (mut described, bystander) = (
        serde_json::to_value(file).unwrap(),
        directory.path().join("mine"),
    );
    fs::write(&bystander, "").unwrap();
    described["staged"]["file"]["staged"] = bystander.to_str().into();
    let damaged: PreparedFile = serde_json::from_value(described.clone()).unwrap();
    assert_eq!(
        abort(&damaged, &WriteOptions::new()).unwrap_err().kind(),
        ErrorKind::Corrupt
    );
    assert!(bystander.exists());
    described["version"] = 3.into();
    let error = serde_json::from_value::<PreparedFile>(described).unwrap_err();
    assert!(error.to_string().contains("version 3"), "{error}");
}

#[test]
fn what_cannot_be_prepared_says_so() {
    let (directory, deferring) = (tempdir().unwrap(), WriteOptions::new().defer_commit(true));
    let in_memory = Writer::create(&MemoryFile::new(), schema(), deferring).unwrap_err();
    let mut writer = Writer::create(
        directory.path().join("a.avro"),
        schema(),
        WriteOptions::new(),
    )
    .unwrap();
    for error in [in_memory, writer.prepare().unwrap_err()] {
        assert!(error.to_string().contains("defer"), "{error}");
    }
    assert!(names(directory.path()).is_empty());
}

#[test]
fn committing_together_loses_no_file_to_another_of_its_name() {
    for if_exists in [IfExists::Replace, IfExists::Append] {
        let (directory, options) = (tempdir().unwrap(), WriteOptions::new().if_exists(if_exists));
        let older = prepare(directory.path(), 0..1, task("old"));
        commit_all(directory.path(), older, &options).unwrap();
        let twins = [1..3, 3..5].map(|ids| prepare(directory.path(), ids, task("a")));
        let error = commit_all(directory.path(), twins.concat(), &options).unwrap_err();
        assert!(
            error.to_string().contains("called `part-a-00000.parquet`"),
            "{error}"
        );
        assert_eq!(names(directory.path()), ["part-old-00000.parquet"]);
    }

    let (directory, appending) = (
        tempdir().unwrap(),
        WriteOptions::new().if_exists(IfExists::Append),
    );
    let path = directory.path().join("a.parquet");
    let append = |ids| {
        commit_all(
            directory.path(),
            prepare(&path, ids, WriteOptions::new()),
            &appending,
        )
    };
    append(0..1).unwrap();
    assert_eq!(append(1..2).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(ids_in(directory.path()), [0]);
}

#[test]
fn a_local_replacement_whose_first_commit_fails_changes_nothing() {
    let (directory, options) = (
        tempdir().unwrap(),
        WriteOptions::new().if_exists(IfExists::Replace),
    );
    let files = prepare(directory.path(), 0..3, task("a"));
    commit_all(directory.path(), files.clone(), &options).unwrap();
    let error = commit_all(directory.path(), files, &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(ids_in(directory.path()), [0, 1, 2]);
}
