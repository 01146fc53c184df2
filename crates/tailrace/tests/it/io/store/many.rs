//! Prefixes, globs and splits in a store.

use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::cast::AsArray;
use tailrace::{ErrorKind, Split, blocking};

use super::proxy::Request;
use super::server::{ask, behind, direct, reading, writing};
use super::{assert_holds, upload};
use crate::support::{BINARY_FORMATS, eventually, read, tables};

#[test]
fn a_prefix_or_glob_skips_markers_and_gives_directory_keys_as_columns() {
    upload("s3://lake/tree/kind=a b/1.parquet", 10, writing(&direct())).unwrap();
    upload("s3://lake/tree/kind=c/2.avro", 20, writing(&direct())).unwrap();
    for key in [
        "tree/_SUCCESS",
        "tree/kind=c/.2.avro.crc",
        "tree/empty/",
        "tree/",
        "tree-beside",
    ] {
        ask(&["put", key, ""]);
    }
    for url in ["s3://lake/tree/", "s3://lake/tree/*/*"] {
        let (_, batches) = read(url, reading(&direct()).unify(true)).unwrap();
        assert_eq!(tables::ids(&batches), Vec::from_iter((0..10).chain(0..20)));
        let kinds = arrow_cast::cast(&batches[0]["kind"], &arrow_schema::DataType::Utf8).unwrap();
        assert_eq!(kinds.as_string::<i32>().value(0), "a b");
    }
    assert_holds("s3://lake/tree/kind=c", 20, reading(&direct()));
    let (_, batches) = read("s3://lake/tree/**/*.avro", reading(&direct())).unwrap();
    assert_eq!(tables::ids(&batches).len(), 20);
}

#[test]
fn splits_read_each_row_once_and_only_from_the_planned_version() {
    let url = "s3://lake/split.arrow";
    upload(url, 100_000, writing(&direct())).unwrap();
    let text = serde_json::to_string(&blocking::splits(url, reading(&direct()), 500_000).unwrap());
    let splits: Vec<Split> = serde_json::from_str(&text.unwrap()).unwrap();
    assert!(splits.len() > 1);
    let batches = splits
        .iter()
        .flat_map(|it| read(it.clone(), reading(&direct())).unwrap().1);
    assert!(
        tables::ids(&Vec::from_iter(batches))
            .into_iter()
            .eq(0..100_000)
    );
    upload(url, 100_010, writing(&direct())).unwrap();
    assert_eq!(
        read(splits[0].clone(), reading(&direct()))
            .unwrap_err()
            .kind(),
        ErrorKind::Changed
    );
}

#[test]
fn later_objects_are_fetched_while_an_earlier_one_is_awaited() {
    for format in BINARY_FORMATS {
        let url = |name| format!("s3://lake/ahead/{format}/{name}");
        for name in ["first", "second"] {
            upload(url(name), 40_000, writing(&direct()).format(format)).unwrap();
        }
        // Opening reads only the two ends of an object.
        let is_middle = |request: &Request| {
            let range = request.range();
            range.is_some_and(|(first, last)| (first..last).contains(&200_000))
        };
        let is_second_asked_for = AtomicBool::new(false);
        let proxy = behind(move |request, _| {
            if is_middle(request) && request.is("GET", "second") {
                is_second_asked_for.store(true, Ordering::SeqCst);
            } else if is_middle(request) {
                eventually("the second request", || {
                    is_second_asked_for.load(Ordering::SeqCst)
                });
            }
            None
        });
        let options = reading(&proxy.url).store_option("max_retries", "0");
        let (_, batches) = read(url(""), options).unwrap();
        let ids = tables::ids(&batches);
        assert!(ids.into_iter().eq((0..40_000).chain(0..40_000)), "{format}");
    }
}
