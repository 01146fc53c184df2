//! Every future can be dropped at every poll.

use std::sync::mpsc::channel;

use futures::{FutureExt, SinkExt, StreamExt};
use tailrace::{Budget, Destination, ReadOptions, Reader, Source, WriteOptions, Writer};

use super::mocks::{Counting, Recorder};
use crate::support::eventually;
use crate::support::memory::HeapMeter;
use crate::support::process::isolate;
use crate::support::tables::{batches, grouped_file, ids, schema};
use crate::support::{BINARY_FORMATS, FORMATS, read};

/// Makes the future anew, polls it once and drops it, until one such poll is ready.
macro_rules! retrying {
    ($drops:ident, $future:expr) => {
        loop {
            match $future.now_or_never() {
                Some(output) => break output,
                None => $drops += 1,
            }
            std::thread::yield_now();
        }
    };
}

#[test]
fn dropping_next_loses_no_batch() {
    for format in FORMATS {
        let file = grouped_file(format, &batches(40, 500));
        let options = ReadOptions::new()
            .format(format)
            .budget(Budget::new(1))
            .batch_rows(500);
        let mut reader =
            futures::executor::block_on(Reader::open(Source::ranged(Counting::new(file)), options))
                .unwrap();
        let (mut read, mut drops) = (Vec::new(), 0u64);
        while let Some(batch) = retrying!(drops, reader.next()) {
            read.push(batch.unwrap());
        }
        assert_eq!(
            ids(&read),
            (0..20_000).collect::<Vec<_>>(),
            "{format}, after {drops} drops"
        );
    }
}

#[test]
fn a_dropped_write_took_nothing_and_a_dropped_close_resumes() {
    for format in FORMATS {
        let pipe = Recorder::default();
        pipe.get().is_stalled = true;
        let options = WriteOptions::new().format(format).budget(Budget::new(1));
        let mut writer =
            Writer::create(Destination::writer(pipe.clone()), schema(), options).unwrap();
        let mut drops = 0u64;
        assert!(Writer::flush(&mut writer).now_or_never().is_none());
        pipe.resume();
        for batch in batches(40, 500) {
            retrying!(drops, writer.write(batch.clone())).unwrap();
            retrying!(drops, Writer::flush(&mut writer)).unwrap();
            retrying!(drops, writer.end_group()).unwrap();
        }
        pipe.get().is_stalled = true;
        assert!(writer.close().now_or_never().is_none());
        pipe.resume();
        assert_eq!(retrying!(drops, writer.finish()).unwrap().rows, 20_000);
        let (_, read) = read(pipe.get().bytes.clone(), ReadOptions::new().format(format)).unwrap();
        assert_eq!(
            ids(&read),
            (0..20_000).collect::<Vec<_>>(),
            "{format}, after {drops} drops"
        );
    }
}

#[test]
fn dropping_a_reader_stops_its_requests_and_frees_its_memory() {
    let Some(process) = isolate() else { return };
    for format in BINARY_FORMATS {
        let file = grouped_file(format, &batches(60, 5000));
        let source = Counting::new(file.clone());
        let budget = Budget::new(1 << 20);
        let options = ReadOptions::new().budget(budget.clone()).threads(2);
        let heap = HeapMeter::start(&process);
        let mut reader =
            tailrace::blocking::Reader::open(Source::ranged(source.clone()), options).unwrap();
        reader.next().unwrap().unwrap();
        drop(reader);
        process.wait_until_idle();
        assert!(source.is_released() && budget.used() == 0, "{format}");
        assert!(source.fetched() < file.len() * 3 / 4, "{format}");
        // The threads that were started stay, with their scratch space.
        assert!(heap.used() < 128 << 10, "{format}: {}", heap.used());
    }
}

#[test]
fn dropping_a_reader_cancels_a_request_that_never_ends() {
    for format in BINARY_FORMATS {
        let file = grouped_file(format, &batches(1, 60_000));
        let (begun, has_begun) = channel();
        let middle = file.len() as u64 / 2;
        let source = Counting::new(file).stalling_at(middle, begun);
        let budget = Budget::default();
        let options = ReadOptions::new().budget(budget.clone());
        let reader = tailrace::blocking::Reader::open(Source::ranged(source.clone()), options);
        let reader = reader.unwrap();
        has_begun.recv().unwrap();
        drop(reader);
        eventually("all is released", || {
            source.is_released() && budget.used() == 0
        });
    }
}
