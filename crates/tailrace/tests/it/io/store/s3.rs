use tailrace::blocking::{self, Reader};
use tailrace::{Budget, ErrorKind, Format, IfExists, PreparedFile};

use super::server::{ask, assert_nothing_left, behind, direct, reading, writing};
use super::{LARGE, PART, assert_holds, started, upload, without_ids};
use crate::support::{BINARY_FORMATS, FORMATS, read};

#[test]
fn every_format_goes_to_and_from_another_client() {
    for format in BINARY_FORMATS {
        let (ours, theirs) = (
            format!("formats/{format}"),
            format!("formats/{format}-copy"),
        );
        let options = writing(&direct())
            .format(format)
            .store_option("unsigned_payload", "false");
        let summary = upload(format!("s3://lake/{ours}"), 50_000, options).unwrap();
        assert_eq!(summary.files[0].path, format!("s3://lake/{ours}"));
        ask(&["copy", &format.to_string(), &ours, &theirs]);
        for key in [ours, theirs] {
            assert_holds(format!("s3://lake/{key}"), 50_000, reading(&direct()));
        }
    }
}

#[test]
fn a_small_object_takes_one_request() {
    let proxy = behind(|_, _| None);
    upload("s3://lake/small.parquet", 100, writing(&proxy.url)).unwrap();
    assert_eq!(proxy.requests("P", "").len(), 1);
    assert_holds("s3://lake/small.parquet", 100, reading(&direct()));
}

#[test]
fn a_large_object_goes_in_equal_parts_and_comes_in_bounded_ranges() {
    for format in FORMATS {
        let (proxy, url) = (behind(|_, _| None), format!("s3://lake/large/{format}"));
        let summary = upload(&url, LARGE, writing(&proxy.url).format(format)).unwrap();
        let parts = summary.bytes.div_ceil(PART);
        assert!(parts > 1, "{format}");
        for number in 1..=parts {
            let sent = proxy.requests("PUT", &format!("partNumber={number}&"));
            assert_eq!(
                sent[0].size(),
                PART.min(summary.bytes - (number - 1) * PART)
            );
        }
        assert_holds(&url, LARGE, reading(&proxy.url).format(format));
        let requests = proxy.requests("GET", &format!("large/{format}"));
        for request in &requests[usize::from(requests[0].suffix().is_some())..] {
            let (first, last) = request.range().unwrap();
            assert!(last - first < 2 << 20 && request.header("if-match").is_some());
        }
    }
}

#[test]
fn a_chosen_column_is_all_that_is_fetched() {
    let (proxy, url) = (behind(|_, _| None), "s3://lake/chosen.arrow");
    upload(url, LARGE, writing(&direct())).unwrap();
    read(url, reading(&proxy.url).columns(["noise"])).unwrap();
    let ranges = proxy
        .requests("GET", "chosen")
        .into_iter()
        .filter_map(|it| it.range());
    let fetched: usize = ranges.map(|(first, last)| last + 1 - first).sum();
    assert!((4_000_000..4_800_000).contains(&fetched), "{fetched}");
}

#[test]
fn neighbouring_columns_share_a_request() {
    let (proxy, url) = (behind(|_, _| None), "s3://lake/merged.parquet");
    upload(url, 40_000, writing(&direct())).unwrap();
    let requests = |columns: &[&str]| {
        let before = proxy.requests("GET", "").len();
        read(url, reading(&proxy.url).columns(columns.to_vec())).unwrap();
        proxy.requests("GET", "").len() - before
    };
    assert_eq!(requests(&["id", "noise", "text"]), requests(&["noise"]));
}

#[test]
fn a_budget_smaller_than_a_part_still_copies() {
    let budget = Budget::new(1 << 20);
    upload("s3://lake/tight/from.arrow", LARGE, writing(&direct())).unwrap();
    let reader = Reader::open(
        "s3://lake/tight/from.arrow",
        reading(&direct()).budget(budget.clone()),
    );
    let (reader, options) = (
        reader.unwrap(),
        writing(&direct()).budget(budget).threads(1),
    );
    let mut writer =
        blocking::Writer::create("s3://lake/tight/to.parquet", reader.schema(), options).unwrap();
    reader.for_each(|batch| writer.write(batch.unwrap()).unwrap());
    writer.finish().unwrap();
    assert_holds("s3://lake/tight/to.parquet", LARGE, reading(&direct()));
}

#[test]
fn keys_stay_text() {
    for name in [
        "a b", "100%", "%41", "#1", "what?", "a*b", "é+=&@", "[x]", "{a,b}",
    ] {
        let key = format!("text/{name}/{name}.arrow");
        upload(format!("s3://lake/{key}"), 10, writing(&direct())).unwrap();
        assert!(ask(&["keys", "text/"]).contains(&key), "{key}");
        assert_holds(format!("s3://lake/{key}"), 10, reading(&direct()));
    }
}

#[test]
fn an_object_is_kept_when_asked() {
    let url = "s3://lake/kept.arrow";
    let careful = writing(&direct()).if_exists(IfExists::Error);
    upload(url, 10, careful.clone()).unwrap();
    assert_eq!(
        upload(url, 20, careful).unwrap_err().kind(),
        ErrorKind::AlreadyExists
    );
    assert_holds(url, 10, reading(&direct()));
    upload(url, 30, writing(&direct())).unwrap();
    assert_holds(url, 30, reading(&direct()));
}

#[test]
fn missing_things_are_not_found() {
    for url in [
        "s3://lake/absent.parquet",
        "s3://lake/absent/",
        "s3://absent/a.parquet",
    ] {
        let error = read(url, reading(&direct())).unwrap_err();
        assert_eq!(
            (error.kind(), error.file()),
            (ErrorKind::NotFound, Some(url)),
            "{error}"
        );
    }
}

#[test]
fn a_prefix_is_rolled_into_refused_replaced_and_appended_to() {
    let (url, options) = ("s3://lake/rolled", writing(&direct()).max_file_rows(40));
    let names =
        |count| Vec::from_iter((0..count).map(|it| format!("rolled/part-0000{it}.parquet")));
    ask(&["put", "rolled-beside", "x"]);
    ask(&["put", "rolled/_SUCCESS", ""]);
    upload(url, 100, options.clone()).unwrap();
    assert_eq!(ask(&["keys", "rolled/p"]), names(3));
    assert_holds(url, 100, reading(&direct()));
    assert_eq!(
        upload(url, 10, options.clone()).unwrap_err().kind(),
        ErrorKind::AlreadyExists
    );
    upload(url, 50, options.clone().if_exists(IfExists::Replace)).unwrap();
    assert_eq!(without_ids(ask(&["keys", "rolled/"]))[1..], names(2));
    assert_holds(url, 50, reading(&direct()));
    upload(url, 10, options.if_exists(IfExists::Append)).unwrap();
    assert_eq!(without_ids(ask(&["keys", "rolled/p"])), names(3));
    assert_eq!(ask(&["keys", "rolled-"]), ["rolled-beside"]);
}

#[test]
fn a_prepared_upload_is_committed_or_aborted_from_its_description() {
    let options = writing(&direct())
        .defer_commit(true)
        .format(Format::IpcFile);
    let prepare = |key: &str, rows| {
        let files = started(format!("s3://lake/{key}"), rows, options.clone())
            .unwrap()
            .prepare();
        let text = serde_json::to_string(&files.unwrap()[0]).unwrap();
        assert!(!text.contains("test-key") && !text.contains("test-secret"));
        assert_eq!(
            (ask(&["keys", key]).len(), ask(&["uploads", key]).len()),
            (0, 1)
        );
        serde_json::from_str::<PreparedFile>(&text).unwrap()
    };
    for (key, rows) in [("two-phase/small", 10), ("two-phase/large", LARGE)] {
        let file = prepare(key, rows);
        assert_eq!(blocking::commit(&file, &options).unwrap().rows, rows as u64);
        assert_holds(file.path(), rows, reading(&direct()));
    }
    let file = prepare("two-phase/aborted", 10);
    blocking::abort(&file, &options).unwrap();
    assert_nothing_left("two-phase/aborted");
    assert_eq!(ask(&["uploads", "two-phase/"]).len(), 0);
}

#[test]
fn requests_run_on_the_runtime_that_is_given() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (url, handle) = ("s3://lake/runtime.avro", runtime.handle().clone());
    upload(url, 10, writing(&direct()).store_runtime(handle.clone())).unwrap();
    assert_holds(url, 10, reading(&direct()).store_runtime(handle.clone()));
    drop(runtime);
    let writing = upload(url, 10, writing(&direct()).store_runtime(handle.clone())).unwrap_err();
    let reading = read(url, reading(&direct()).store_runtime(handle)).unwrap_err();
    for error in [writing, reading] {
        assert!(error.to_string().contains("shut down"), "{error}");
    }
}

#[test]
fn an_object_and_a_prefix_may_share_a_name() {
    ask(&["put", "both/marked", ""]);
    upload("s3://lake/both/marked/", 10, writing(&direct())).unwrap();
    assert_holds("s3://lake/both/marked", 10, reading(&direct()));
    upload("s3://lake/both/[a]/", 20, writing(&direct())).unwrap();
    upload("s3://lake/both/a/", 30, writing(&direct())).unwrap();
    assert_holds("s3://lake/both/[a]/", 20, reading(&direct()));
}

#[test]
fn a_prefix_inside_a_table_is_refused() {
    upload("s3://lake/delta/day=1/", 10, writing(&direct())).unwrap();
    ask(&["put", "delta/_delta_log/0.json", "{}"]);
    for url in ["s3://lake/delta/", "s3://lake/delta/day=1/"] {
        let appending = writing(&direct()).if_exists(IfExists::Append);
        let reading_it = read(url, reading(&direct())).unwrap_err();
        for error in [reading_it, upload(url, 10, appending).unwrap_err()] {
            assert!(error.to_string().contains("Delta table"), "{error}");
        }
    }
    assert_holds(
        "s3://lake/delta/day=1/",
        10,
        reading(&direct()).raw_files(true),
    );
}
