//! Ranged input behind latency: bounded requests, many at once.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use async_lock::Semaphore;
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use futures::future::{BoxFuture, try_join_all};
use futures::stream::BoxStream;
use tracing::{Instrument, debug, debug_span};

use super::random_access::RandomAccess;
use super::{Expected, Opened, SourceBackend, SourceOptions};
use crate::error::{Result, error};
use crate::runtime::budget::{Budget, Purpose, Reservation};
use crate::runtime::{StallReporter, Task, spawn};

/// No request is larger, so none outlasts a store's timeout and a slow consumer holds none open.
const REQUEST_BYTES: u64 = 2 << 20;
const MAX_REQUESTS: usize = 96;
/// An object this small is fetched whole, in one request. A suffix range asks for this much.
pub(crate) const SMALL_BYTES: u64 = 128 << 10;

/// Your own source of byte ranges, such as a cache or a storage client.
/// See [`Source::ranged`](crate::Source::ranged).
///
/// ```
/// use std::ops::Range;
/// use futures::{FutureExt, StreamExt, future::BoxFuture, stream::{self, BoxStream}};
/// use tailrace::{RangedRead, Result, bytes::Bytes};
///
/// struct Blob(Bytes);
///
/// impl RangedRead for Blob {
///     fn size(&self) -> BoxFuture<'_, Result<u64>> {
///         async { Ok(self.0.len() as u64) }.boxed()
///     }
///
///     fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>> {
///         stream::iter([Ok(self.0.slice(range.start as usize..range.end as usize))]).boxed()
///     }
/// }
/// ```
pub trait RangedRead: Send + Sync + 'static {
    /// The size in bytes. It is asked at most once, before any read.
    fn size(&self) -> BoxFuture<'_, Result<u64>>;

    /// Exactly the bytes of `range`, in any number of chunks. The range is not empty and lies
    /// within the size. Many reads run at once, and a dropped stream cancels its read.
    fn read(&self, range: Range<u64>) -> BoxStream<'_, Result<Bytes>>;
}

impl SourceBackend for Arc<dyn RangedRead> {
    fn open(
        self: Box<Self>,
        expected: Expected,
        _: &SourceOptions,
    ) -> BoxFuture<'_, Result<Opened>> {
        Box::pin(Remote::open(*self, expected.size, Bytes::new()))
    }

    fn try_clone(&self) -> Option<Box<dyn SourceBackend>> {
        Some(Box::new(Arc::clone(self)))
    }
}

pub(crate) struct Remote {
    reader: Arc<dyn RangedRead>,
    size: u64,
    /// Its last bytes, if they came with its size.
    pub(super) tail: Bytes,
    requests: Semaphore,
}

impl Remote {
    pub(crate) async fn open(
        reader: Arc<dyn RangedRead>,
        size: Option<u64>,
        tail: Bytes,
    ) -> Result<Opened> {
        let size = match size {
            Some(size) => size,
            None => reader.size().await?,
        };
        let remote = Self {
            reader,
            size,
            tail,
            requests: Semaphore::new(MAX_REQUESTS),
        };
        if size <= SMALL_BYTES {
            let whole = remote.read(0..size).await?;
            return Ok(Opened::RandomAccess(RandomAccess::Memory(whole)));
        }
        Ok(Opened::RandomAccess(RandomAccess::Remote(Arc::new(remote))))
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// A gap is worth fetching if it is small beside a request's own cost or the bytes around it.
    pub(crate) fn should_merge(length: u64, gap: u64) -> bool {
        length <= REQUEST_BYTES && gap <= (length / 16).max(8 << 10)
    }

    pub(crate) fn fetch(self: &Arc<Self>, ranges: Vec<Range<u64>>) -> Task<Vec<Bytes>> {
        let remote = Arc::clone(self);
        spawn(async move { try_join_all(ranges.into_iter().map(|range| remote.read(range))).await })
    }

    async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let length = range.end - range.start;
        if let Some(start) = range.start.checked_sub(self.size - self.tail.len() as u64) {
            return Ok(self.tail.slice(start as usize..(start + length) as usize));
        }
        if (1..=REQUEST_BYTES).contains(&length) {
            return self.read_at_once(range).await;
        }
        let step = length
            .div_ceil(length.div_ceil(REQUEST_BYTES).max(1))
            .max(1);
        let starts = range.clone().step_by(step as usize);
        let pieces = starts.map(|start| start..range.end.min(start + step));
        // Each chunk is copied to its place while it is still in the cache, and is never held twice.
        let mut room = Vec::new();
        let refused = |_| error!(Limit, "there is no memory for {length} bytes").at(range.start);
        room.try_reserve_exact(length as usize).map_err(refused)?;
        let mut rest = BytesMut::from(Bytes::from(room));
        let requests = pieces.map(|piece| {
            let after = rest.split_off((piece.end - piece.start) as usize);
            let mut slot = std::mem::replace(&mut rest, after);
            async move {
                self.request(piece, |chunk| slot.extend_from_slice(&chunk))
                    .await?;
                Ok::<_, crate::error::Error>(slot)
            }
        });
        let mut whole = BytesMut::new();
        try_join_all(requests)
            .await?
            .into_iter()
            .for_each(|slot| whole.unsplit(slot));
        Ok(whole.freeze())
    }

    /// A reply that comes in one chunk is not copied.
    async fn read_at_once(&self, range: Range<u64>) -> Result<Bytes> {
        let length = (range.end - range.start) as usize;
        let mut only = None;
        let mut joined = Vec::new();
        let take = |chunk: Bytes| {
            if chunk.len() == length {
                only = Some(chunk);
            } else {
                joined.reserve_exact(length.saturating_sub(joined.len()));
                joined.extend_from_slice(&chunk);
            }
        };
        self.request(range, take).await?;
        Ok(only.unwrap_or_else(|| joined.into()))
    }

    /// What `take` was given counts only if this succeeds.
    async fn request(&self, range: Range<u64>, take: impl FnMut(Bytes)) -> Result<()> {
        let _permit = self.requests.acquire().await;
        let span = debug_span!("read", ?range);
        self.receive(range, take).instrument(span).await
    }

    async fn receive(&self, range: Range<u64>, mut take: impl FnMut(Bytes)) -> Result<()> {
        let start = Instant::now();
        let _reporter = StallReporter::start("the reply");
        let asked = range.end - range.start;
        let mut got = 0;
        let mut chunks = self.reader.read(range.clone());
        while let Some(chunk) = chunks
            .try_next()
            .await
            .map_err(|error| error.at(range.start))?
        {
            got += chunk.len();
            if got as u64 > asked {
                break;
            }
            take(chunk);
        }
        if got as u64 != asked {
            return Err(
                error!(Io, "the source gave {got} bytes for a range of {asked}").at(range.start),
            );
        }
        debug!(elapsed = ?start.elapsed(), "received");
        Ok(())
    }
}

/// Reads a remote input front to back, with later requests already under way.
pub(crate) struct ReadAhead {
    remote: Arc<Remote>,
    budget: Budget,
    /// Where the caller expects reading to end. Past it nothing is fetched ahead.
    expected_end: u64,
    requests: VecDeque<(Range<u64>, Task<Bytes>, Reservation)>,
    /// Requests allowed at once. It grows with use, so that a reader that stops early wastes little.
    width: usize,
}

impl ReadAhead {
    pub(crate) fn new(remote: Arc<Remote>, budget: Budget, expected_end: u64) -> Self {
        Self {
            remote,
            budget,
            expected_end,
            requests: VecDeque::new(),
            width: 1,
        }
    }

    /// Where reading is expected to end.
    pub(crate) fn end(&self) -> u64 {
        self.expected_end.min(self.remote.size)
    }

    /// Starts fetching all that is left, as far as the budget has room.
    pub(crate) fn fetch_from(&mut self, offset: u64) {
        self.width = MAX_REQUESTS;
        self.request(offset..self.end(), false);
    }

    /// Some bytes from `offset` on, which is before the end. The caller needs `wanted` of them.
    pub(crate) async fn read(&mut self, offset: u64, wanted: u64) -> Result<Bytes> {
        self.requests.retain(|(range, ..)| range.end > offset);
        if self
            .requests
            .front()
            .is_some_and(|(range, ..)| range.start > offset)
        {
            self.requests.clear();
        }
        let needed = offset.saturating_add(wanted.max(16 << 10));
        let end = match self.width {
            1 => needed,
            _ => self.expected_end.max(needed),
        };
        self.request(offset..end.min(self.remote.size), true);
        self.width = (self.width * 16).min(MAX_REQUESTS);
        match self.requests.pop_front() {
            Some((range, request, _reservation)) => {
                Ok(request.await?.slice((offset - range.start) as usize..))
            }
            None => Ok(Bytes::new()),
        }
    }

    /// Adds requests within `bytes`. If they are awaited, the first needs no room in the budget.
    fn request(&mut self, bytes: Range<u64>, is_awaited: bool) {
        // The rest is left for decoding what has arrived, and for a writer.
        let share = (self.budget.limit() as u64 / 5 * 2).max(1);
        let step = (share / 32).clamp(64 << 10, REQUEST_BYTES / 2);
        while self.requests.len() < self.width.min((share / step).max(1) as usize) {
            let last = self.requests.back();
            let start = last.map_or(bytes.start, |(range, ..)| range.end);
            let range = start..bytes.end.min(start + step);
            let mut reservation = self.budget.reserve(Purpose::Reading, 0);
            let is_due = is_awaited && last.is_none();
            if range.is_empty() || !(reservation.try_grow((range.end - start) as usize) || is_due) {
                break;
            }
            let remote = Arc::clone(&self.remote);
            let asked = range.clone();
            self.requests.push_back((
                range,
                spawn(async move { remote.read(asked).await }),
                reservation,
            ));
        }
    }
}
