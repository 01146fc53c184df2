use std::sync::{Arc, Mutex, RwLock};

use tailrace::blocking::{Reader, Writer};
use tailrace::{Budget, ErrorKind, Format, IfExists};

use super::proxy::reply;
use super::server::{ask, assert_nothing_left, behind, direct, pass, reading, writing};
use super::{LARGE, PART, assert_holds, started, upload};
use crate::support::eventually;
use crate::support::memory::HeapMeter;
use crate::support::process::isolate;
use crate::support::{read, tables};

fn refusal(status: u16) -> Vec<u8> {
    reply(
        status,
        "",
        b"<Error><Code>Injected</Code><Message>on purpose</Message></Error>",
    )
}

#[test]
fn each_request_survives_a_503() {
    let proxy = behind(|request, earlier| {
        let is_repeat = earlier
            .iter()
            .any(|it| it.line == request.line && it.range() == request.range());
        (!is_repeat).then(|| refusal(503))
    });
    upload("s3://lake/busy.arrow", LARGE, writing(&proxy.url)).unwrap();
    assert_holds("s3://lake/busy.arrow", LARGE, reading(&proxy.url));
    assert_eq!(ask(&["uploads", "busy"]).len(), 0);
}

#[test]
fn a_lasting_503_is_a_clear_error() {
    let proxy = behind(|_, _| Some(refusal(503)));
    let error = upload("s3://lake/down.arrow", 10, writing(&proxy.url)).unwrap_err();
    assert_eq!(
        (error.kind(), error.file()),
        (ErrorKind::Io, Some("s3://lake/down.arrow"))
    );
    assert!(
        error.to_string().contains("503") && error.to_string().contains("Injected: on purpose")
    );
    assert_eq!(proxy.requests("PUT", "").len(), 4);
}

#[test]
fn a_body_cut_short_is_resumed_or_else_an_error() {
    for format in [Format::Parquet, Format::Avro] {
        let url = format!("s3://lake/cut/{format}");
        upload(&url, 50_000, writing(&direct()).format(format)).unwrap();
        let cutting = |always| {
            behind(move |request, earlier| {
                let (first, last) = request.range()?;
                let is_repeat = earlier
                    .iter()
                    .any(|it| it.range().is_some_and(|it| it.1 == last));
                let whole = (always || !is_repeat).then(|| pass(request))?;
                Some(whole[..whole.len() - (last - first) / 2 - 1].to_vec())
            })
        };
        assert_holds(&url, 50_000, reading(&cutting(false).url));
        let error = read(&url, reading(&cutting(true).url)).unwrap_err();
        assert_eq!(
            (error.kind(), error.file()),
            (ErrorKind::Io, Some(&*url)),
            "{error}"
        );
    }
}

#[test]
fn a_failed_start_part_or_completion_leaves_nothing() {
    let steps = [
        ("POST", "?uploads"),
        ("PUT", "partNumber=2"),
        ("PUT", "partNumber=3"),
        ("POST", "uploadId"),
    ];
    for (index, (method, text)) in steps.into_iter().enumerate() {
        let proxy = behind(move |request, _| request.is(method, text).then(|| refusal(400)));
        let key = format!("failed/{index}.arrow");
        let error = upload(format!("s3://lake/{key}"), LARGE, writing(&proxy.url)).unwrap_err();
        assert!(error.to_string().contains("Injected"), "{error}");
        assert_nothing_left(&key);
    }
}

#[test]
fn a_completion_that_fails_under_status_200_is_a_failure() {
    let proxy = behind(|request, _| request.is("POST", "uploadId").then(|| refusal(200)));
    upload("s3://lake/false-200.arrow", 10, writing(&direct())).unwrap();
    upload("s3://lake/false-200.arrow", LARGE, writing(&proxy.url)).unwrap_err();
    assert_holds("s3://lake/false-200.arrow", 10, reading(&direct()));
    assert_eq!(ask(&["uploads", "false-200"]).len(), 0);
}

#[test]
fn a_dropped_writer_aborts_its_upload_at_any_step() {
    for (index, step) in ["?uploads", "partNumber=1"].into_iter().enumerate() {
        let barrier = Arc::new(RwLock::new(()));
        let (closed, waiting) = (barrier.write().unwrap(), Arc::clone(&barrier));
        let proxy = behind(move |request, _| {
            let answer = pass(request);
            let _open = request.is("P", step).then(|| waiting.read().unwrap());
            Some(answer)
        });
        let key = format!("dropped/{index}.arrow");
        let writer = tailrace::Writer::create(
            format!("s3://lake/{key}"),
            tables::schema(),
            writing(&proxy.url),
        );
        let mut writer = writer.unwrap();
        smol::block_on(writer.write(tables::rows(0..LARGE))).unwrap();
        smol::block_on(writer.end_group()).unwrap();
        eventually("the upload", || {
            !proxy.requests("P", step).is_empty() && ask(&["uploads", &key]).len() == 1
        });
        drop(writer);
        drop(closed);
        eventually("the abort", || ask(&["uploads", &key]).is_empty());
        assert_nothing_left(&key);
    }
}

#[test]
fn a_stalled_upload_stalls_the_producer_inside_the_budget() {
    let Some(process) = isolate() else { return };
    let barrier = Arc::new(RwLock::new(()));
    let (closed, waiting) = (barrier.write().unwrap(), Arc::clone(&barrier));
    let proxy = behind(move |request, _| {
        let _open = request
            .is("PUT", "partNumber")
            .then(|| waiting.read().unwrap());
        None
    });
    let budget = Budget::new(16 << 20);
    let options = writing(&proxy.url).budget(budget.clone()).threads(2);
    let heap = HeapMeter::start(&process);
    let producer = std::thread::spawn(move || {
        let mut writer = Writer::create("s3://lake/stalled.arrows", tables::schema(), options)?;
        (0..50).try_for_each(|_| writer.write(tables::rows(0..50_000)))?;
        writer.finish()
    });
    eventually("a full budget", || {
        proxy.requests("PUT", "").len() >= 2 && budget.used() >= budget.limit()
    });
    process.wait_until_idle();
    assert!(proxy.requests("PUT", "").len() <= 4);
    drop(closed);
    assert!(producer.join().unwrap().unwrap().bytes > 50 << 20);
    // One part that cannot be split, and the batch that the producer holds.
    heap.assert_peak_within(budget.limit() + PART as usize + (2 << 20));
}

#[test]
fn an_upload_that_stays_open_is_told() {
    let proxy = behind(|request, _| {
        let is_ending = request.is("POST", "uploadId") || request.is("DELETE", "uploadId");
        is_ending.then(|| refusal(400))
    });
    let mut writer = started("s3://lake/stays.arrow", LARGE, writing(&proxy.url)).unwrap();
    writer.finish().unwrap_err();
    let error = writer.abort().unwrap_err();
    assert!(error.to_string().contains("stays behind"), "{error}");
    assert_eq!(ask(&["uploads", "stays"]).len(), 1);
}

#[test]
fn an_object_replaced_while_it_is_read_is_an_error() {
    let url = "s3://lake/replaced.arrow";
    for rows_of_new in [LARGE + 10, 10] {
        upload(url, LARGE, writing(&direct())).unwrap();
        let mut reader =
            Reader::open(url, reading(&direct()).budget(Budget::new(1 << 20))).unwrap();
        reader.next().unwrap().unwrap();
        upload(url, rows_of_new, writing(&direct())).unwrap();
        let error = tailrace::Error::from(reader.find_map(Result::err).unwrap());
        assert_eq!(
            (error.kind(), error.file()),
            (ErrorKind::Changed, Some(url)),
            "{error}"
        );
    }
}

#[test]
fn files_committed_before_a_failure_stay_and_are_told() {
    let proxy = behind(|request, _| request.is("PUT", "part-00002").then(|| refusal(400)));
    let heard = Arc::new(Mutex::new(Vec::new()));
    let hear = Arc::clone(&heard);
    let options =
        writing(&proxy.url).on_file(move |file| hear.lock().unwrap().push(file.path.clone()));
    let error = upload("s3://lake/partly", 100, options.max_file_rows(20)).unwrap_err();
    assert_eq!(error.file(), Some("s3://lake/partly/part-00002.parquet"));
    let keys = ask(&["keys", "partly/"]);
    assert_eq!(
        *heard.lock().unwrap(),
        Vec::from_iter(keys.iter().map(|it| format!("s3://lake/{it}")))
    );
    assert_holds("s3://lake/partly", 40, reading(&direct()));
}

#[test]
fn a_failed_replacement_changes_nothing() {
    let url = "s3://lake/swap";
    let replacing = |endpoint: &str| {
        writing(endpoint)
            .max_file_rows(20)
            .if_exists(IfExists::Replace)
    };
    upload(url, 100, replacing(&direct())).unwrap();
    let old = ask(&["keys", "swap/"]);
    started(url, 60, replacing(&direct()))
        .unwrap()
        .abort()
        .unwrap();
    for (file, step) in [
        ("00002", "?uploads"),
        ("00000", "uploadId"),
        ("00001", "uploadId"),
    ] {
        let proxy = behind(move |request, _| {
            (request.is("POST", file) && request.is("POST", step)).then(|| refusal(400))
        });
        upload(url, 60, replacing(&proxy.url)).unwrap_err();
        assert_eq!(ask(&["keys", "swap/"]), old);
        assert_eq!(ask(&["uploads", "swap"]).len(), 0);
    }
    assert_holds(url, 100, reading(&direct()));
}

#[test]
fn a_commit_whose_reply_was_lost_succeeds() {
    let losing = behind(|request, earlier| {
        let is_commit = request.is("POST", "uploadId")
            || (request.is("PUT", "lost/") && !request.is("PUT", "partNumber"));
        let is_first = earlier.iter().all(|it| it.line != request.line);
        (is_commit && is_first)
            .then(|| pass(request))
            .map(|_| Vec::new())
    });
    let careful = writing(&losing.url).if_exists(IfExists::Error);
    for (key, rows) in [("small.arrow", 10), ("large.arrow", LARGE), ("parts/", 10)] {
        let url = format!("s3://lake/lost/{key}");
        upload(&url, rows, careful.clone()).unwrap();
        assert_holds(&url, rows, reading(&direct()));
    }
    let url = "s3://lake/lost/parts/";
    upload(url, 30, careful.if_exists(IfExists::Replace)).unwrap();
    assert_holds(url, 30, reading(&direct()));
}

#[test]
fn a_request_timeout_and_a_cut_listing_are_tried_again() {
    let proxy = behind(|request, earlier| {
        if earlier.iter().any(|it| it.line == request.line) {
            return None;
        }
        if !request.is("GET", "list-type") {
            return (!request.is("HEAD", ""))
                .then(|| reply(400, "", b"<Error><Code>RequestTimeout</Code></Error>"));
        }
        let whole = pass(request);
        Some(whole[..whole.len() - 40].to_vec())
    });
    let url = "s3://lake/timeouts/";
    upload(url, 100, writing(&proxy.url).max_file_rows(50)).unwrap();
    assert_holds(url, 100, reading(&proxy.url));
}

#[test]
fn a_store_without_conditional_writes_still_keeps_an_object() {
    let proxy = behind(|request, _| {
        let refused = reply(501, "", b"<Error><Code>NotImplemented</Code></Error>");
        request.header("if-none-match").map(|_| refused)
    });
    let careful = writing(&proxy.url).if_exists(IfExists::Error);
    for rows in [10, LARGE] {
        let url = format!("s3://lake/unconditional/{rows}.arrow");
        upload(&url, rows, careful.clone()).unwrap();
        let error = upload(&url, 20, careful.clone()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AlreadyExists);
        assert_holds(&url, rows, reading(&direct()));
    }
}

#[test]
fn the_word_for_an_error_in_a_key_is_no_error() {
    let url = "s3://lake/InternalError/SlowDown.arrow";
    upload(url, LARGE, writing(&direct())).unwrap();
    assert_holds(url, LARGE, reading(&direct()));
}

#[test]
fn the_stores_own_error_is_the_source() {
    let proxy = behind(|_, _| Some(refusal(403)));
    let error = upload("s3://lake/denied.arrow", 10, writing(&proxy.url)).unwrap_err();
    let mut causes = std::iter::successors(std::error::Error::source(&error), |it| it.source());
    assert!(matches!(
        causes.find_map(|it| it.downcast_ref()),
        Some(tailrace::object_store::Error::PermissionDenied { .. })
    ));
}

#[test]
fn abort_gives_up_on_a_silent_store_and_says_what_may_stay() {
    let barrier = Arc::new(RwLock::new(()));
    let (_closed, waiting) = (barrier.write().unwrap(), Arc::clone(&barrier));
    let proxy = behind(move |request, _| {
        let _open = request.is("", "uploadId").then(|| waiting.read());
        None
    });
    let mut writer = started("s3://lake/silent.arrow", LARGE, writing(&proxy.url)).unwrap();
    eventually("a part", || !proxy.requests("PUT", "partNumber").is_empty());
    let error = writer.abort().unwrap_err();
    assert_eq!(error.file(), Some("s3://lake/silent.arrow"), "{error}");
    assert_eq!(ask(&["keys", "silent"]).len(), 0);
}
