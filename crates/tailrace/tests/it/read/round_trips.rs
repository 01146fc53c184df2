//! What opening costs behind latency.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tailrace::{Error, ErrorKind, Format, RangedRead, ReadOptions, Result, Source};

use crate::support::tables::{batches, grouped_file, ids};
use crate::support::{BINARY_FORMATS, read};

/// Holds back the start of a file until its end has been asked for.
#[derive(Clone)]
struct EndFirst {
    file: Bytes,
    asked: Arc<Mutex<Vec<Range<u64>>>>,
}

impl EndFirst {
    fn requests_for_the_end(&self) -> usize {
        let (asked, size) = (self.asked.lock().unwrap(), self.file.len() as u64);
        asked.iter().filter(|range| range.end == size).count()
    }
}

impl RangedRead for EndFirst {
    fn size(&self) -> BoxFuture<'_, Result<u64>> {
        async { Ok(self.file.len() as u64) }.boxed()
    }

    fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        self.asked.lock().unwrap().push(range.clone());
        let reply = async move {
            for _ in 0..30_000 {
                if self.requests_for_the_end() > 0 {
                    return Ok(self.file.slice(range.start as usize..range.end as usize));
                }
                smol::Timer::after(Duration::from_millis(1)).await;
            }
            Err(Error::new(ErrorKind::Io, "nobody asked for the end"))
        };
        reply.into_stream().boxed()
    }
}

fn source(format: Format) -> EndFirst {
    let (file, asked) = (grouped_file(format, &batches(4, 10_000)), Arc::default());
    EndFirst { file, asked }
}

#[test]
fn the_footer_is_fetched_once_and_beside_the_first_bytes() {
    for (format, name) in [(Format::Parquet, "a.PQ"), (Format::IpcFile, "a.feather")] {
        let by_option = ReadOptions::new().format(format);
        for (name, options) in [(name, ReadOptions::new()), ("", by_option)] {
            let file = source(format);
            let (_, found) = read(Source::ranged(file.clone()).named(name), options).unwrap();
            assert_eq!(ids(&found), Vec::from_iter(0..40_000));
            assert_eq!(file.requests_for_the_end(), 1);
        }
    }
}

#[test]
fn a_misleading_name_changes_nothing() {
    for format in BINARY_FORMATS {
        for name in ["a.parquet", "a.arrow"] {
            let named = Source::ranged(source(format)).named(name);
            let (_, found) = read(named, ReadOptions::new()).unwrap();
            assert_eq!(ids(&found), Vec::from_iter(0..40_000));
        }
    }
}
