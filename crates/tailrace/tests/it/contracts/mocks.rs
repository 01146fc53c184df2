//! Sources and destinations that a test controls.

use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{AsyncWrite, FutureExt, StreamExt};
use tailrace::{RangedRead, Result, Upload};

use crate::support::eventually;

#[derive(Default)]
pub struct Recorded {
    pub bytes: Vec<u8>,
    /// Keeps `bytes` empty, for tests that measure the heap.
    pub discards_bytes: bool,
    /// Calls to write, flush and close or commit.
    pub calls: usize,
    pub failing_call: Option<usize>,
    pub panics: bool,
    pub max_per_write: Option<usize>,
    pub is_stalled: bool,
    pub stalls_closing: bool,
    pub fails_aborting: bool,
    pub is_closed: bool,
    pub is_aborted: bool,
    pub threads: Vec<std::thread::ThreadId>,
    pub waker: Option<Waker>,
}

/// A destination that records, fails and stalls, both as an `AsyncWrite` and as an `Upload`.
#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Recorded>>);

impl Recorder {
    pub fn new(recorded: Recorded) -> Self {
        Self(Arc::new(Mutex::new(recorded)))
    }

    pub fn get(&self) -> MutexGuard<'_, Recorded> {
        self.0.lock().unwrap()
    }

    pub fn resume(&self) {
        let mut recorded = self.get();
        recorded.is_stalled = false;
        recorded.waker.take().into_iter().for_each(Waker::wake);
    }

    fn call<T>(
        &self,
        cx: &mut Context<'_>,
        action: impl FnOnce(&mut Recorded) -> T,
    ) -> Poll<io::Result<T>> {
        let panics = self.get().panics;
        assert!(!panics, "the destination broke");
        let mut recorded = self.get();
        recorded.threads.push(std::thread::current().id());
        if recorded.is_stalled {
            recorded.waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        recorded.calls += 1;
        if recorded.failing_call == Some(recorded.calls) {
            return Poll::Ready(Err(io::Error::other("injected failure")));
        }
        Poll::Ready(Ok(action(&mut recorded)))
    }
}

impl AsyncWrite for Recorder {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.call(cx, |recorded| {
            let count = bytes
                .len()
                .min(recorded.max_per_write.unwrap_or(usize::MAX));
            if !recorded.discards_bytes {
                recorded.bytes.extend_from_slice(&bytes[..count]);
            }
            count
        })
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.call(cx, |_| ())
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.get().stalls_closing {
            self.get().is_stalled = true;
        }
        self.call(cx, |recorded| recorded.is_closed = true)
    }
}

impl Upload for Recorder {
    fn write(&mut self, chunks: Vec<Bytes>) -> BoxFuture<'_, Result<()>> {
        let write = move |cx: &mut Context<'_>| {
            self.call(cx, |recorded| {
                if !recorded.discards_bytes {
                    recorded.bytes.extend(chunks.concat());
                }
            })
        };
        std::future::poll_fn(write)
            .map(|written| Ok(written?))
            .boxed()
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        let commit = |cx: &mut Context<'_>| self.call(cx, |recorded| recorded.is_closed = true);
        std::future::poll_fn(commit)
            .map(|committed| Ok(committed?))
            .boxed()
    }

    fn abort(&mut self) -> BoxFuture<'_, Result<()>> {
        let mut recorded = self.get();
        recorded.is_aborted = true;
        let aborted = if recorded.fails_aborting {
            Err(io::Error::other("cannot remove").into())
        } else {
            Ok(())
        };
        async { aborted }.boxed()
    }
}

/// A ranged source that counts the bytes asked of it, and allocates them in small chunks.
#[derive(Clone)]
pub struct Counting {
    bytes: Bytes,
    fetched: Arc<Mutex<usize>>,
    /// A read of this byte never ends, and says that it has begun.
    stall: Option<(u64, Sender<()>)>,
}

impl Counting {
    pub fn new(bytes: Bytes) -> Self {
        Self {
            bytes,
            fetched: Arc::default(),
            stall: None,
        }
    }

    pub fn stalling_at(self, offset: u64, begun: Sender<()>) -> Self {
        let stall = Some((offset, begun));
        Self { stall, ..self }
    }

    pub fn fetched(&self) -> usize {
        *self.fetched.lock().unwrap()
    }

    pub fn is_released(&self) -> bool {
        Arc::strong_count(&self.fetched) == 1
    }
}

impl RangedRead for Counting {
    fn size(&self) -> BoxFuture<'_, Result<u64>> {
        async { Ok(self.bytes.len() as u64) }.boxed()
    }

    fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
        if let Some((offset, begun)) = &self.stall
            && range.contains(offset)
        {
            begun.send(()).unwrap();
            return futures::stream::pending().boxed();
        }
        let bytes = self.bytes.slice(range.start as usize..range.end as usize);
        *self.fetched.lock().unwrap() += bytes.len();
        let pieces = futures::stream::iter(pieces(&bytes, 50_000));
        pieces
            .map(|piece| Ok(Bytes::copy_from_slice(&piece)))
            .boxed()
    }
}

pub fn pieces(bytes: &Bytes, size: usize) -> Vec<Bytes> {
    bytes
        .chunks(size)
        .map(|chunk| bytes.slice_ref(chunk))
        .collect()
}

pub fn pipe(pieces: Vec<Bytes>) -> tailrace::Source {
    tailrace::Source::stream(futures::stream::iter(pieces).map(Ok))
}

/// Makes the assertions of `check` about a writer that was dropped. Outside NTFS, Windows keeps the
/// name of a deleted file until the writer's thread has closed it.
pub fn after_drop(check: impl Fn() + std::panic::RefUnwindSafe) {
    if cfg!(windows) {
        eventually("the files are closed", || {
            std::panic::catch_unwind(&check).is_ok()
        });
    }
    check();
}
