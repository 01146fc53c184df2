//! A follower ends when its file never will, and costs little while it waits.

use std::fs;
use std::path::Path;

use tailrace::blocking::{Reader, Writer};
use tailrace::{Error, ErrorKind, ReadOptions, WriteOptions};
use tempfile::tempdir;

use crate::support::say_skipped;
use crate::support::tables::{rows, schema};

fn live(path: &Path) -> Writer {
    let mut writer = Writer::create(path, schema(), WriteOptions::new().live(true)).unwrap();
    writer.write(rows(0..3)).unwrap();
    writer.flush().unwrap();
    writer
}

/// On Windows, only NTFS lets them.
fn open_files_can_lose_their_names() -> bool {
    let [old, new] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    fs::rename(&new, &old).is_ok()
}

#[test]
fn it_fails_when_the_writer_aborts_or_the_file_is_replaced_or_deleted() {
    type Event = fn(&Path, &mut Writer);
    let events: [(Event, ErrorKind); 3] = [
        (|_, writer| writer.abort().unwrap(), ErrorKind::Truncated),
        (|path, _| drop(live(path)), ErrorKind::Changed),
        (|path, _| fs::remove_file(path).unwrap(), ErrorKind::Changed),
    ];
    let possible = if open_files_can_lose_their_names() {
        &events[..]
    } else {
        say_skipped("replacing and deleting an open file: this file system cannot");
        &events[..1]
    };
    for name in ["a.arrows", "a.avro"] {
        for &(event, kind) in possible {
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
    use futures::{FutureExt, StreamExt};
    let Some(_process) = crate::support::process::isolate() else {
        return;
    };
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
