//! A small file is written by one thread, and is otherwise like any other.

use std::time::{Duration, Instant};

use futures::executor::block_on;
use tailrace::{ErrorKind, Format, WriteOptions, Writer, blocking};

use crate::support::tables::{batches, ids, schema};
use crate::support::{FORMATS, read, write};

#[test]
fn the_bytes_do_not_depend_on_which_threads_write_them() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    for format in FORMATS {
        // The larger ones outgrow one thread at some batch.
        for count in [0, 1, 30, 300] {
            let batches = batches(count, 50);
            let options = || WriteOptions::new().format(format);
            let mut writer = blocking::Writer::create(&path, schema(), options()).unwrap();
            batches
                .iter()
                .for_each(|it| writer.write(it.clone()).unwrap());
            writer.finish().unwrap();
            let of_blocking = std::fs::read(&path).unwrap();
            let mut writer = Writer::create(&path, schema(), options()).unwrap();
            batches
                .iter()
                .for_each(|it| block_on(writer.write(it.clone())).unwrap());
            block_on(writer.finish()).unwrap();
            let in_memory = write(format, &schema(), &batches, options()).unwrap();
            for file in [of_blocking, std::fs::read(&path).unwrap()] {
                if format == Format::Avro {
                    assert_eq!(file.len(), in_memory.len());
                    let found = read(bytes::Bytes::from(file), Default::default())
                        .unwrap()
                        .1;
                    assert_eq!(ids(&found), ids(&batches));
                } else {
                    assert!(file == in_memory, "{count} batches of {format}");
                }
            }
        }
    }
}

#[test]
fn a_path_that_cannot_be_opened_fails_a_write_before_the_finish() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("missing/out.parquet");
    let mut writer = blocking::Writer::create(&path, schema(), WriteOptions::new()).unwrap();
    let (start, empty) = (Instant::now(), batches(1, 1)[0].slice(0, 0));
    let error = loop {
        match writer.write(empty.clone()) {
            Ok(()) => assert!(start.elapsed() < Duration::from_secs(60)),
            Err(error) => break error,
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[test]
fn a_thread_can_finish_a_writer_as_it_ends() {
    struct Finishing(blocking::Writer);
    impl Drop for Finishing {
        fn drop(&mut self) {
            self.0.write(batches(1, 500).remove(0)).unwrap();
            let _ = self.0.finish();
        }
    }
    thread_local!(static KEPT: std::cell::Cell<Option<Finishing>> = const { std::cell::Cell::new(None) });
    let directory = tempfile::tempdir().unwrap();
    let [first, last] = ["first.parquet", "last.parquet"].map(|it| directory.path().join(it));
    let create = |path| blocking::Writer::create(path, schema(), WriteOptions::new()).unwrap();
    let for_thread = last.clone();
    let thread = std::thread::spawn(move || {
        KEPT.set(None);
        drop(Finishing(create(first)));
        KEPT.set(Some(Finishing(create(for_thread))));
    });
    thread.join().unwrap();
    assert_eq!(ids(&read(&last, Default::default()).unwrap().1).len(), 500);
}
