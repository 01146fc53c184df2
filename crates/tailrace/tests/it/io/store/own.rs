//! A store that the user made.

use std::sync::Arc;

use futures::TryStreamExt;
use tailrace::object_store::ObjectStore;
use tailrace::object_store::memory::InMemory;
use tailrace::{
    Destination, ErrorKind, IfExists, PreparedFile, ReadOptions, Source, WriteOptions, blocking,
};

use super::{LARGE, PART, assert_holds, started, upload, without_ids};
use crate::support::BINARY_FORMATS;

fn keys(store: &Arc<dyn ObjectStore>) -> Vec<String> {
    let listing = store.list(None).map_ok(|it| it.location.to_string());
    smol::block_on(listing.try_collect()).unwrap()
}

#[test]
fn every_format_goes_to_and_from_it() {
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    for (format, rows) in BINARY_FORMATS.into_iter().zip([10, 20_000, LARGE, 20_000]) {
        let options = WriteOptions::new().format(format).part_size(PART);
        upload(Destination::object(store.clone(), "a/b"), rows, options).unwrap();
        assert_holds(
            Source::object(store.clone(), "a/b"),
            rows,
            ReadOptions::new(),
        );
    }
    assert_eq!(keys(&store), ["a/b"]);
}

#[test]
fn a_directory_in_it_is_replaced() {
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    let options = WriteOptions::new()
        .max_file_rows(30)
        .if_exists(IfExists::Replace);
    for rows in [100, 40] {
        upload(
            Destination::object(store.clone(), "out"),
            rows,
            options.clone(),
        )
        .unwrap();
        assert_holds(
            Source::object(store.clone(), "out"),
            rows,
            ReadOptions::new(),
        );
    }
    assert_eq!(
        without_ids(keys(&store)),
        ["out/part-00000.parquet", "out/part-00001.parquet"]
    );
}

#[test]
fn a_file_prepared_in_it_needs_it_back() {
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    let options = WriteOptions::new().defer_commit(true);
    let prepare = |key| {
        let writer = started(Destination::object(store.clone(), key), 10, options.clone());
        let text = serde_json::to_string(&writer.unwrap().prepare().unwrap()[0]).unwrap();
        serde_json::from_str::<PreparedFile>(&text).unwrap()
    };
    let (kept, given_up) = (prepare("kept.avro"), prepare("given-up.avro"));
    assert!(keys(&store).iter().all(|key| key.starts_with('.')));
    assert_eq!(
        blocking::commit(&kept, &options).unwrap_err().kind(),
        ErrorKind::Usage
    );
    blocking::commit(&kept.with_store(store.clone()), &options).unwrap();
    blocking::abort(&given_up.with_store(store.clone()), &options).unwrap();
    assert_eq!(keys(&store), ["kept.avro"]);
    assert_holds(Source::object(store, "kept.avro"), 10, ReadOptions::new());
}

#[test]
fn a_key_is_taken_literally_and_its_summary_reads_back() {
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    for key in ["a[1]/é 100%.avro", "parts [é]/"] {
        let summary = upload(
            Destination::object(store.clone(), key),
            10,
            WriteOptions::new(),
        );
        let path = &summary.unwrap().files[0].path;
        assert!(
            path.starts_with(key) && keys(&store).contains(path),
            "{path}"
        );
        assert_holds(Source::object(store.clone(), path), 10, ReadOptions::new());
    }
}
