//! A follower ends when its file never will, and costs little while it waits.

use std::fs;
use std::path::Path;

use futures::{FutureExt, StreamExt};
use tailrace::blocking::{Reader, Writer};
use tailrace::{Error, ErrorKind, ReadOptions, WriteOptions};
use tempfile::tempdir;

use crate::support::process::isolate;
use crate::support::tables::{rows, schema};

fn live(path: &Path) -> Writer {
    let mut writer = Writer::create(path, schema(), WriteOptions::new().live(true)).unwrap();
    writer.write(rows(0..3)).unwrap();
    writer.flush().unwrap();
    writer
}

#[test]
fn it_fails_when_the_writer_aborts_or_the_file_is_replaced_or_deleted() {
    type Event = fn(&Path, &mut Writer);
    let events: [(Event, ErrorKind); 3] = [
        (|_, writer| writer.abort().unwrap(), ErrorKind::Truncated),
        (|path, _| drop(live(path)), ErrorKind::Changed),
        (|path, _| fs::remove_file(path).unwrap(), ErrorKind::Changed),
    ];
    for name in ["a.arrows", "a.avro"] {
        for (event, kind) in events {
            let directory = tempdir().unwrap();
            let path = directory.path().join(name);
            let mut writer = live(&path);
            let mut reader = Reader::open(&*path, ReadOptions::new().follow(true)).unwrap();
            assert_eq!(reader.next().unwrap().unwrap().num_rows(), 3);
            event(&path, &mut writer);
            let error = Error::from(reader.next().unwrap().unwrap_err());
            assert_eq!(error.kind(), kind, "{name}: {error}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn idle_followers_share_a_few_threads() {
    let Some(_process) = isolate() else { return };
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let directory = tempdir().unwrap();
    let path = directory.path().join("a.arrows");
    let mut writer = live(&path);
    let before = threads();
    let follow = async |_| {
        let options = ReadOptions::new().follow(true);
        let mut reader = tailrace::Reader::open(&*path, options).await.unwrap();
        reader.next().await.unwrap().unwrap();
        assert!(reader.next().now_or_never().is_none());
        reader
    };
    let readers: Vec<_> = (0..200).map(|it| smol::block_on(follow(it))).collect();
    assert!(threads() < before + 30, "{before} became {}", threads());
    writer.finish().unwrap();
    assert!(
        readers
            .into_iter()
            .all(|mut it| smol::block_on(it.next()).is_none())
    );
}
