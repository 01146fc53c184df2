//! Publishing files in partitions: from prepared files, beside other writers, and after a kill.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Datum, Int64Array, RecordBatch};
use arrow_schema::{DataType, TimeUnit};
use futures::FutureExt;
use serde_json::{Value, json};
use tailrace::blocking::{Reader, Writer, clean, commit, commit_all};
use tailrace::{
    Destination, ErrorKind, IfExists, PreparedFile, ReadOptions, Result, Source, Summary,
    WriteOptions,
};
use tempfile::tempdir;

use super::rolling::{ids_in, names};
use crate::contracts::mocks::after_drop;
use crate::support::{eventually, only, read};

/// The files and the empty directories at any depth, hidden ones too.
pub fn paths(directory: &Path) -> Vec<String> {
    let below = |name: String| match directory.join(&name) {
        path if path.is_dir() && !names(&path).is_empty() => paths(&path)
            .iter()
            .map(|it| format!("{name}/{it}"))
            .collect(),
        _ => vec![name],
    };
    names(directory).into_iter().flat_map(below).collect()
}

/// A row's `day` is the tens of its id, and its `other` is the rest.
fn rows(ids: &[i64]) -> RecordBatch {
    let column = |of: fn(&i64) -> i64| Arc::new(Int64Array::from_iter_values(ids.iter().map(of)));
    let columns: [(_, ArrayRef); 3] = [
        ("id", column(|id| *id)),
        ("day", column(|id| id / 10)),
        ("other", column(|id| id % 10)),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn by_day(if_exists: IfExists) -> WriteOptions {
    WriteOptions::new()
        .partition_by(["day"])
        .if_exists(if_exists)
}

fn begun(to: impl Into<Destination>, ids: &[i64], options: WriteOptions) -> Writer {
    let batch = rows(ids);
    let mut writer = Writer::create(to, batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer
}

fn write(to: impl Into<Destination>, ids: &[i64], options: WriteOptions) -> Result<Summary> {
    let batch = rows(ids);
    let mut writer = Writer::create(to, batch.schema(), options)?;
    writer.write(batch)?;
    writer.finish()
}

/// As another process would get them.
fn prepare(to: impl Into<Destination>, ids: &[i64], key: &str) -> Vec<PreparedFile> {
    let options = by_day(IfExists::Append)
        .partition_by([key])
        .defer_commit(true);
    let options = options.file_prefix(format!("part-{:05}-", ids[0]));
    let files = begun(to, ids, options).prepare().unwrap();
    serde_json::from_str(&serde_json::to_string(&files).unwrap()).unwrap()
}

fn with(if_exists: IfExists) -> WriteOptions {
    WriteOptions::new().if_exists(if_exists)
}

fn sorted_ids(lake: &Path) -> Vec<i64> {
    let mut ids = ids_in(lake);
    ids.sort();
    ids
}

#[test]
fn prepared_files_of_many_tasks_are_committed_in_each_way() {
    for (if_exists, expected) in [
        (IfExists::Append, &[0, 10, 11, 12, 21, 32][..]),
        (IfExists::Replace, &[11, 12, 21, 32]),
        (IfExists::ReplacePartitions, &[0, 11, 12, 21, 32]),
        (IfExists::Error, &[0, 10]),
    ] {
        let directory = tempdir().unwrap();
        let lake = directory.path();
        write(lake, &[0, 10], by_day(IfExists::Error)).unwrap();
        let files = [[11, 21], [12, 32]].map(|ids| prepare(lake, &ids, "day"));
        assert_eq!(sorted_ids(lake), [0, 10]);
        assert!(!lake.join("day=2").exists());
        let committed = commit_all(lake, files.concat(), &with(if_exists));
        assert_eq!(committed.is_err(), if_exists == IfExists::Error);
        assert_eq!(sorted_ids(lake), expected, "{if_exists:?}");
        assert_eq!(paths(lake).len(), expected.len());
    }
}

#[cfg(feature = "object-store")]
#[test]
fn prepared_files_replace_partitions_in_a_store_of_ones_own() {
    let store = Arc::new(object_store::memory::InMemory::new());
    let lake = || Destination::object(store.clone(), "lake/");
    write(lake(), &[0, 10], by_day(IfExists::Error)).unwrap();
    let files = prepare(lake(), &[11, 21], "day");
    commit_all(lake(), files, &with(IfExists::ReplacePartitions)).unwrap();
    let source = Source::object(store.clone(), "lake/");
    let (_, batches) = read(source, ReadOptions::new()).unwrap();
    assert_eq!(crate::support::tables::ids(&batches), [0, 11, 21]);
}

#[test]
fn one_prepared_file_makes_its_own_directory() {
    let directory = tempdir().unwrap();
    let files = prepare(directory.path(), &[10], "day");
    assert_eq!(serde_json::to_value(&files[0]).unwrap()["version"], 2);
    commit(&files[0], &WriteOptions::new()).unwrap();
    assert_eq!(paths(directory.path()), ["day=1/part-00010-00000.parquet"]);
}

#[test]
fn prepared_files_with_other_keys_are_refused_unless_they_replace_all() {
    let directory = tempdir().unwrap();
    let lake = directory.path();
    write(lake, &[0], by_day(IfExists::Error)).unwrap();
    let mixed = [prepare(lake, &[11], "day"), prepare(lake, &[12], "other")];
    for (files, if_exists) in [
        (mixed.concat(), IfExists::Replace),
        (prepare(lake, &[13], "other"), IfExists::Append),
        (prepare(lake, &[14], "other"), IfExists::ReplacePartitions),
    ] {
        let error = commit_all(lake, files, &with(if_exists)).unwrap_err();
        assert!(
            error.to_string().contains("partitioned by `other`"),
            "{error}"
        );
    }
    assert_eq!(paths(lake), ["day=0/part-00000.parquet"]);
    commit_all(
        lake,
        prepare(lake, &[15], "other"),
        &with(IfExists::Replace),
    )
    .unwrap();
    assert_eq!(paths(lake), ["other=5/part-00015-00000.parquet"]);
}

#[test]
fn a_serialised_file_keeps_its_partition_offsets_and_statistics() {
    use DataType::*;
    let batch = rows(&[10, 11, 12]);
    let types = [
        Boolean,
        UInt8,
        Float32,
        Utf8,
        Utf8View,
        LargeBinary,
        Decimal128(30, 4),
        Timestamp(TimeUnit::Nanosecond, Some("Europe/Oslo".into())),
    ];
    let cast = |to: &DataType| {
        (
            to.to_string(),
            arrow_cast::cast(&batch["other"], to).unwrap(),
        )
    };
    let columns = types
        .iter()
        .map(cast)
        .chain([("day".into(), batch["day"].clone())]);
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let written = |lake: &Path, defers| {
        let options = by_day(IfExists::Error).defer_commit(defers);
        let options = options.set("parquet.row-group-rows", "2").unwrap();
        let mut writer = Writer::create(lake, batch.schema(), options).unwrap();
        writer.write(batch.clone()).unwrap();
        writer
    };
    let lakes = [(); 2].map(|()| tempdir().unwrap());
    let expected = written(lakes[0].path(), false)
        .finish()
        .unwrap()
        .files
        .remove(0);
    let json = serde_json::to_string(&written(lakes[1].path(), true).prepare().unwrap()).unwrap();
    let file = serde_json::from_str::<Vec<PreparedFile>>(&json)
        .unwrap()
        .remove(0);
    assert_eq!(file.partition(), [("day".into(), Some("1".into()))]);
    assert_eq!(
        format!("{:?}", file.columns()),
        format!("{:?}", expected.columns)
    );
    let max_types = file
        .columns()
        .iter()
        .map(|it| it.max.as_ref().unwrap().value.get().0.data_type());
    assert!(max_types.eq(&types));
    let info = tailrace::blocking::inspect(&expected.path, ReadOptions::new()).unwrap();
    let starts = Vec::from_iter(info.groups.iter().map(|group| group.range.start));
    assert_eq!((file.row_group_offsets(), starts.len()), (&starts[..], 2));
}

#[test]
fn a_writer_that_is_dropped_leaves_nothing() {
    let directory = tempdir().unwrap();
    let lake = directory.path();
    write(lake, &[0], by_day(IfExists::Error)).unwrap();
    let batch = rows(&[1, 11, 21]);
    let options = by_day(IfExists::Append).defer_commit(true);
    let writer = loop {
        let mut writer = tailrace::Writer::create(lake, batch.schema(), options.clone()).unwrap();
        futures::executor::block_on(writer.write(batch.clone())).unwrap();
        // This lets the files be written, and takes them only if this thread was held up.
        let Some(files) = writer.prepare().now_or_never() else {
            break writer;
        };
        for file in files.unwrap() {
            tailrace::blocking::abort(&file, &options).unwrap();
        }
    };
    eventually("the staged files", || paths(lake).len() == 4);
    drop(writer);
    after_drop(|| assert_eq!(paths(lake), ["day=0/part-00000.parquet"]));
}

/// Reads `lake` with `reading`, runs `meanwhile`, and writes the rows back.
fn compact(
    lake: &Path,
    reading: ReadOptions,
    if_exists: IfExists,
    meanwhile: impl Fn(),
) -> Result<Summary> {
    let mut reader = Reader::open(lake, reading)?;
    let batches = reader.by_ref().collect::<Result<Vec<_>, _>>()?;
    meanwhile();
    let mut writer = Writer::create(lake, reader.schema(), by_day(if_exists).input(&reader))?;
    batches
        .into_iter()
        .try_for_each(|batch| writer.write(batch))?;
    writer.finish()
}

#[test]
fn a_compaction_keeps_what_was_appended_since_it_listed_its_input() {
    for (reading, if_exists, expected, files) in [
        (
            ReadOptions::new(),
            IfExists::Replace,
            &[0, 1, 10, 11, 12, 22][..],
            4,
        ),
        (
            only("day = 1"),
            IfExists::ReplacePartitions,
            &[0, 1, 10, 11, 12, 22],
            5,
        ),
        (only("day = 1"), IfExists::Replace, &[10, 11, 12, 22], 3),
    ] {
        let directory = tempdir().unwrap();
        let lake = directory.path();
        let append = |ids| drop(write(lake, ids, by_day(IfExists::Append)).unwrap());
        append(&[0, 10]);
        append(&[1, 11]);
        compact(lake, reading, if_exists, || append(&[12, 22])).unwrap();
        assert_eq!(sorted_ids(lake), expected);
        assert_eq!(paths(lake).len(), files);
    }
}

#[test]
fn a_compaction_fails_if_its_own_partition_was_replaced_meanwhile() {
    for (replaced, is_refused) in [(1, false), (11, true)] {
        let directory = tempdir().unwrap();
        let lake = directory.path();
        write(lake, &[0, 10], by_day(IfExists::Error)).unwrap();
        let replace =
            || drop(write(lake, &[replaced], by_day(IfExists::ReplacePartitions)).unwrap());
        let outcome = compact(lake, only("day = 1"), IfExists::ReplacePartitions, replace);
        assert_eq!(
            outcome.err().map(|it| it.kind()),
            is_refused.then_some(ErrorKind::Changed)
        );
        assert_eq!(sorted_ids(lake), if is_refused { [0, 11] } else { [1, 10] });
    }
}

/// Leaves `lake` as a replacement of days 0 and 1 by days 1 and 2 does, if it is killed before its
/// commit or after it has published one file.
fn kill_replacement(lake: &Path, is_committed: bool) {
    write(lake, &[0, 10], by_day(IfExists::Error)).unwrap();
    let version = |path: &String| {
        let file = fs::metadata(lake.join(path)).unwrap();
        let time = file
            .modified()
            .unwrap()
            .duration_since(std::time::UNIX_EPOCH);
        #[cfg(unix)]
        let serial = std::os::unix::fs::MetadataExt::ino(&file);
        #[cfg(windows)]
        let serial = std::os::windows::fs::MetadataExt::creation_time(&file);
        let version = format!(
            "modified {} {}/{serial}",
            time.unwrap().as_nanos(),
            file.len()
        );
        (path.clone(), json!(version))
    };
    let old: serde_json::Map<_, _> = paths(lake).iter().map(version).collect();
    let files = prepare(lake, &[11, 21], "day");
    let entry = |file: &PreparedFile| {
        let name = Path::new(file.path()).strip_prefix(lake).unwrap();
        json!({"name": name, "staged": serde_json::to_value(file).unwrap()["staged"]})
    };
    let new: Vec<Value> = files.iter().map(entry).collect();
    fs::create_dir(lake.join("day=2")).unwrap();
    let mut marker = "REPLACE-UNFINISHED-0123456789abcdef".to_owned();
    if is_committed {
        marker += "-COMMITTED";
        commit(&files[0], &WriteOptions::new()).unwrap();
    }
    let journal = json!({"version": 2, "old": old, "new": new});
    fs::write(lake.join(marker), journal.to_string()).unwrap();
}

#[test]
fn no_reader_sees_the_mix_that_a_kill_leaves() {
    let directory = tempdir().unwrap();
    let lake = directory.path();
    kill_replacement(lake, true);
    let at = |path: &str| Source::from(format!("{}/{path}", lake.display()));
    let by_shell = ["day=0/part-00000.parquet", "day=1/part-00011-00000.parquet"];
    for (source, options) in [
        (at(""), ReadOptions::new()),
        (at(""), only("day = 1")),
        (at("day=1"), ReadOptions::new()),
        (at("day=1/*.parquet"), ReadOptions::new()),
        (at("*/*.parquet"), ReadOptions::new()),
        (Source::many(["day=0", "day=1"].map(at)), ReadOptions::new()),
        (Source::many(by_shell.map(at)), ReadOptions::new()),
    ] {
        let error = read(source, options).unwrap_err();
        assert!(error.to_string().contains("REPLACE-UNFINISHED"), "{error}");
    }
}

#[test]
fn clean_settles_what_a_kill_leaves_at_any_depth() {
    for (is_committed, expected) in [(false, [0, 10]), (true, [11, 21])] {
        let directory = tempdir().unwrap();
        let lake = directory.path().join("lake");
        kill_replacement(&lake, is_committed);
        let before = paths(&lake);
        // The staged files in one partition belong to the marker above it.
        clean(lake.join("day=1"), Duration::ZERO, &WriteOptions::new()).unwrap();
        assert_eq!(paths(&lake), before);
        clean(directory.path(), Duration::ZERO, &WriteOptions::new()).unwrap();
        assert_eq!(sorted_ids(&lake), expected);
        assert_eq!(paths(&lake).len(), 2);
    }
}

#[test]
fn the_next_writer_settles_what_a_kill_leaves_even_from_one_partition() {
    let lakes = [(); 2].map(|()| tempdir().unwrap());
    lakes
        .iter()
        .for_each(|lake| kill_replacement(lake.path(), true));
    let batch = rows(&[12]).project(&[0, 2]).unwrap();
    let day = lakes[1].path().join("day=1/");
    let mut in_partition = Writer::create(day, batch.schema(), with(IfExists::Replace)).unwrap();
    write(lakes[0].path(), &[12], by_day(IfExists::Append)).unwrap();
    in_partition.write(batch).unwrap();
    in_partition.finish().unwrap();
    assert_eq!(sorted_ids(lakes[0].path()), [11, 12, 21]);
    assert_eq!(sorted_ids(lakes[1].path()), [12, 21]);
}
