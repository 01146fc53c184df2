//! Input of a known size, any range of which can be fetched.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{self, BoxFuture};

use super::remote::{Remote, SMALL_BYTES};
use super::{Expected, FoundFile, Opened, SourceBackend, SourceOptions};
use crate::codec::decoder::check_ranges;
use crate::codec::workers::Workers;
use crate::error::Result;
use crate::io::local::file::read_range_in_parallel;
use crate::io::local::input_file::InputFile;
use crate::io::local::sys;

/// Ranges of a local file grow by merging only up to this, so that threads can share the copying.
const LOCAL_READ_BYTES: u64 = 1 << 20;

/// A local file this small is read whole when it is opened. Finding a footer would read as much.
pub(super) const SMALL_FILE_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub(crate) enum RandomAccess {
    Memory(Bytes),
    File(Arc<InputFile>),
    Remote(Arc<Remote>),
}

impl RandomAccess {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(input) => input.size,
            Self::Remote(remote) => remote.size(),
        }
    }

    /// Whether all its bytes are at hand, and they are few.
    pub(crate) fn is_small(&self) -> bool {
        matches!(self, Self::Memory(_)) && self.size() <= SMALL_FILE_BYTES
    }

    /// Its last bytes, if they came with its size.
    pub(crate) fn tail(&self) -> &[u8] {
        match self {
            Self::Remote(remote) => &remote.tail,
            Self::Memory(_) | Self::File(_) => &[],
        }
    }

    /// Whether fetches mostly wait, so that many should be under way at once.
    pub(crate) fn has_latency(&self) -> bool {
        matches!(self, Self::Remote(_))
    }

    /// Gives the bytes of each range. A local file is read right here, which leaves its bytes in
    /// the cache of the core that is about to decode them.
    pub(crate) async fn fetch(
        &self,
        ranges: &[Range<u64>],
        workers: &dyn Workers,
    ) -> Result<Vec<Bytes>> {
        check_ranges(ranges, self.size())?;
        let (merged, fetched) = match self {
            Self::Memory(bytes) => {
                let slice = |it: &Range<u64>| bytes.slice(it.start as usize..it.end as usize);
                // A few columns of a file that was read whole should not keep all of it alive.
                let wanted: u64 = ranges.iter().map(|it| it.end - it.start).sum();
                let copies = self.size() <= SMALL_BYTES && wanted < self.size() / 2;
                let own = |part: Bytes| {
                    if copies {
                        Bytes::copy_from_slice(&part)
                    } else {
                        part
                    }
                };
                return Ok(ranges.iter().map(slice).map(own).collect());
            }
            Self::File(input) => {
                let merged = merge(ranges, |length, gap| {
                    gap <= 4096 && length <= LOCAL_READ_BYTES
                });
                let fetched = workers.map(merged.clone(), |range| {
                    read_range_in_parallel(&input.file, range, workers)
                })?;
                input.check_unchanged()?;
                (merged, fetched)
            }
            Self::Remote(remote) => {
                let merged = merge(ranges, Remote::should_merge);
                let fetched = remote.fetch(merged.clone()).await?;
                (merged, fetched)
            }
        };
        let slice = |range: &Range<u64>| {
            if range.is_empty() {
                return Bytes::new();
            }
            let index = merged.partition_point(|whole| whole.start <= range.start) - 1;
            let start = merged[index].start;
            fetched[index].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(slice).collect())
    }

    /// Has the system start reading `ranges` from the disk, ahead of the job that needs them.
    pub(crate) fn will_need(&self, ranges: &[Range<u64>]) {
        if let Self::File(input) = self {
            for range in merge(ranges, |_, gap| gap <= 64 << 10) {
                sys::will_need(&input.file, range);
            }
        }
    }
}

impl SourceBackend for Bytes {
    fn as_small_file(&self) -> Option<FoundFile> {
        (self.len() as u64 <= SMALL_FILE_BYTES).then(|| FoundFile {
            backend: Box::new(self.clone()),
            size: None,
            version: None,
        })
    }

    fn open(self: Box<Self>, _: Expected, _: &SourceOptions) -> BoxFuture<'_, Result<Opened>> {
        future::ok(Opened::RandomAccess(RandomAccess::Memory(*self))).boxed()
    }

    fn try_clone(&self) -> Option<Box<dyn SourceBackend>> {
        Some(Box::new(self.clone()))
    }
}

/// Sorted, disjoint ranges that each hold some of `ranges` whole. `near` gets the length that two
/// would have as one, and the gap between them.
fn merge(ranges: &[Range<u64>], near: impl Fn(u64, u64) -> bool) -> Vec<Range<u64>> {
    let mut sorted: Vec<_> = ranges
        .iter()
        .filter(|range| !range.is_empty())
        .cloned()
        .collect();
    sorted.sort_unstable_by_key(|range| range.start);
    sorted.dedup_by(|next, last| {
        let joins = next.start < last.end || near(next.end - last.start, next.start - last.end);
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    sorted
}
