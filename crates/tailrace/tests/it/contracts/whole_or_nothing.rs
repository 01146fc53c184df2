//! A file appears whole or not at all, and errors stick.

use std::fs;
use std::path::Path;

use futures::executor::block_on;
use futures::{SinkExt, StreamExt, stream};
use tailrace::arrow_schema::ArrowError;
use tailrace::{
    Destination, Error, ErrorKind, Format, IfExists, ReadOptions, Result, WriteOptions, Writer,
};

use super::mocks::{Recorded, Recorder, after_drop};
use crate::support::eventually;
use crate::support::tables::{batches, ids, rows, schema};
use crate::support::{BINARY_FORMATS, FORMATS, read};

fn names(directory: &Path) -> Vec<String> {
    let names = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

fn create(destination: impl Into<Destination>, format: Format) -> Writer {
    Writer::create(destination, schema(), WriteOptions::new().format(format)).unwrap()
}

/// Writes three groups, and gives the result of every call.
fn every_call(mut writer: Writer) -> Vec<Result<()>> {
    block_on(async {
        let mut results = Vec::new();
        for batch in batches(3, 20) {
            results.push(writer.write(batch).await);
            results.push(writer.end_group().await);
            results.push(Writer::flush(&mut writer).await);
        }
        results.push(writer.finish().await.map(drop));
        results.push(writer.close().await.map_err(Error::from));
        results
    })
}

#[track_caller]
fn assert_failure_sticks(results: &[Result<()>]) {
    let first = results
        .iter()
        .position(Result::is_err)
        .expect("some call fails");
    assert!(first < results.len() - 1, "finish succeeded");
    for result in &results[first..] {
        assert!(
            result
                .as_ref()
                .unwrap_err()
                .to_string()
                .contains("injected failure"),
            "{result:?}"
        );
    }
}

#[test]
fn an_upload_that_fails_at_any_call_is_aborted() {
    for format in FORMATS {
        let clean = Recorder::default();
        assert!(
            every_call(create(Destination::upload(clean.clone()), format))
                .iter()
                .all(Result::is_ok)
        );
        assert!(clean.get().is_closed && !clean.get().is_aborted);
        let calls = clean.get().calls;
        for call in 1..=calls {
            let upload = Recorder::new(Recorded {
                failing_call: Some(call),
                ..Recorded::default()
            });
            assert_failure_sticks(&every_call(create(
                Destination::upload(upload.clone()),
                format,
            )));
            let upload = upload.get();
            assert!(
                upload.is_aborted && !upload.is_closed,
                "{format}, call {call}"
            );
        }
    }
}

#[test]
fn a_pipe_that_fails_at_any_write_never_reads_as_a_shorter_file() {
    let recorder = |failing_call| {
        Recorder::new(Recorded {
            failing_call,
            max_per_write: Some(61),
            ..Recorded::default()
        })
    };
    for format in BINARY_FORMATS {
        let clean = recorder(None);
        assert!(
            every_call(create(Destination::writer(clean.clone()), format))
                .iter()
                .all(Result::is_ok)
        );
        let calls = clean.get().calls;
        for call in 1..=calls {
            let pipe = recorder(Some(call));
            assert_failure_sticks(&every_call(create(
                Destination::writer(pipe.clone()),
                format,
            )));
            let pipe = pipe.get();
            assert!(!pipe.is_closed);
            if let Ok((_, read)) = read(pipe.bytes.clone(), ReadOptions::new()) {
                assert_eq!(
                    ids(&read),
                    (0..60).collect::<Vec<_>>(),
                    "{format}, call {call}"
                );
            }
        }
    }
}

#[test]
fn a_pipe_whose_writer_is_dropped_or_aborted_ends_torn() {
    for format in FORMATS {
        for abort in [false, true] {
            let pipe = Recorder::default();
            let mut writer = create(Destination::writer(pipe.clone()), format);
            block_on(async {
                writer.write(rows(0..10)).await.unwrap();
                writer.end_group().await.unwrap();
                Writer::flush(&mut writer).await.unwrap();
                if abort {
                    writer.abort().await.unwrap();
                }
            });
            drop(writer);
            let outcome = || read(pipe.get().bytes.clone(), ReadOptions::new().format(format));
            if !abort {
                eventually("the ending is torn", || outcome().is_err());
            }
            assert_eq!(
                outcome().unwrap_err().kind(),
                ErrorKind::Truncated,
                "{format}"
            );
            assert!(!pipe.get().is_closed);
        }
    }
}

#[test]
fn no_way_of_giving_up_touches_the_older_file() {
    let ways: [fn(Writer); 4] = [
        drop,
        |mut writer| block_on(writer.abort()).unwrap(),
        |mut writer| {
            let failing = stream::iter([Ok(rows(0..1)), Err(ArrowError::DivideByZero)]);
            assert!(matches!(
                block_on(failing.forward(&mut writer)),
                Err(ArrowError::DivideByZero)
            ));
        },
        |mut writer| {
            let other = rows(0..1).project(&[0]).unwrap();
            assert_eq!(
                block_on(writer.write(other)).unwrap_err().kind(),
                ErrorKind::Schema
            );
            assert_eq!(
                block_on(writer.write(rows(0..1))).unwrap_err().kind(),
                ErrorKind::Schema
            );
            assert_eq!(
                block_on(writer.finish()).unwrap_err().kind(),
                ErrorKind::Schema
            );
        },
    ];
    for format in FORMATS {
        for give_up in ways {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("out");
            fs::write(&path, "older").unwrap();
            let mut writer = create(&path, format);
            block_on(writer.write(rows(0..100))).unwrap();
            block_on(writer.end_group()).unwrap();
            eventually("a file is staged", || names(directory.path()).len() == 2);
            give_up(writer);
            after_drop(|| assert_eq!(names(directory.path()), ["out"]));
            assert_eq!(fs::read(&path).unwrap(), b"older");
        }
    }
}

#[test]
fn a_panic_in_the_background_reaches_the_caller() {
    let pipe = Recorder::new(Recorded {
        panics: true,
        ..Recorded::default()
    });
    for destination in [Destination::writer(pipe.clone()), Destination::upload(pipe)] {
        let error = block_on(create(destination, Format::IpcStream).finish()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Panic);
        assert!(error.to_string().contains("the destination broke"));
    }
}

#[test]
fn a_finished_writer_gives_its_summary_again_and_takes_no_more() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("OUT.Arrows");
    let mut writer = Writer::create(&path, schema(), WriteOptions::new()).unwrap();
    block_on(async {
        writer.write(rows(0..5)).await.unwrap();
        writer.close().await.unwrap();
        assert_eq!(
            writer.write(rows(0..5)).await.unwrap_err().kind(),
            ErrorKind::Usage
        );
        writer.abort().await.unwrap();
        let summary = writer.finish().await.unwrap();
        assert_eq!(
            (summary.rows, summary.bytes),
            (5, fs::metadata(&path).unwrap().len())
        );
        assert_eq!(Path::new(&summary.files[0].path), path);
    });
}

#[cfg(unix)]
#[test]
fn replacing_follows_a_link_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = tempfile::tempdir().unwrap();
    let (target, link) = (
        directory.path().join("target"),
        directory.path().join("link"),
    );
    fs::write(&target, "older").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("target", &link).unwrap();
    block_on(create(&link, Format::IpcFile).finish()).unwrap();
    assert!(link.is_symlink());
    assert!(fs::read(&target).unwrap().starts_with(b"ARROW1"));
    assert_eq!(
        fs::metadata(&target).unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn a_file_that_appears_meanwhile_is_not_replaced_when_that_is_forbidden() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.arrow");
    let mut writer = Writer::create(
        &path,
        schema(),
        WriteOptions::new().if_exists(IfExists::Error),
    )
    .unwrap();
    eventually("a file is staged", || names(directory.path()).len() == 1);
    fs::write(&path, "theirs").unwrap();
    assert_eq!(
        block_on(writer.finish()).unwrap_err().kind(),
        ErrorKind::AlreadyExists
    );
    assert_eq!(fs::read(&path).unwrap(), b"theirs");
    assert_eq!(names(directory.path()), ["out.arrow"]);
}

#[test]
fn an_upload_is_aborted_however_soon_the_writer_gives_up() {
    for _ in 0..50 {
        let upload = Recorder::default();
        block_on(create(Destination::upload(upload.clone()), Format::Avro).abort()).unwrap();
        assert!(upload.get().is_aborted);
    }
}

#[test]
fn an_abort_tells_of_what_it_could_not_remove() {
    for failing_call in [None, Some(1)] {
        let upload = Recorder::new(Recorded {
            failing_call,
            fails_aborting: true,
            ..Recorded::default()
        });
        let mut writer = create(Destination::upload(upload), Format::Avro);
        if failing_call.is_some() {
            let error = block_on(writer.finish()).unwrap_err();
            assert!(error.to_string().contains("injected failure"), "{error}");
        }
        let error = block_on(writer.abort()).unwrap_err();
        assert!(error.to_string().contains("cannot remove"), "{error}");
    }
}

#[test]
fn a_pipe_that_resumes_long_after_an_abort_still_ends_torn() {
    let pipe = Recorder::default();
    let mut writer = create(Destination::writer(pipe.clone()), Format::IpcStream);
    block_on(writer.send(rows(0..10))).unwrap();
    pipe.get().is_stalled = true;
    block_on(writer.write(rows(10..20))).unwrap();
    block_on(writer.end_group()).unwrap();
    eventually("it has stalled", || pipe.get().waker.is_some());
    block_on(writer.abort()).unwrap();
    pipe.resume();
    eventually("the ending is torn", || {
        let bytes = pipe.get().bytes.clone();
        read(bytes, ReadOptions::new()).is_err_and(|error| error.kind() == ErrorKind::Truncated)
    });
}

#[cfg(unix)]
#[test]
fn an_abort_waits_neither_for_a_pipes_reader_nor_for_its_closing() {
    use futures::FutureExt;
    let directory = tempfile::tempdir().unwrap();
    let fifo = directory.path().join("fifo");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&fifo)
            .status()
            .unwrap()
            .success()
    );
    let unopened = create(&fifo, Format::Parquet);

    let pipe = Recorder::new(Recorded {
        stalls_closing: true,
        ..Recorded::default()
    });
    let mut unclosed = create(Destination::writer(pipe.clone()), Format::Parquet);
    assert!(unclosed.finish().now_or_never().is_none());
    eventually("it has stalled", || pipe.get().waker.is_some());

    for mut writer in [unclosed, unopened] {
        let aborting = std::thread::spawn(move || block_on(writer.abort()).unwrap());
        eventually("the abort returns", || aborting.is_finished());
    }
}
