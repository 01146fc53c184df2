//! Cuts a column chunk into pages as its bytes arrive, and decompresses them.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::header::{Kind, PageHeader};
use super::leaf::Leaf;
use super::thrift::damaged;
use crate::codec::input::Input;
use crate::codec::workers::Workers;
use crate::compress::{Codec, Method};
use crate::error::{ErrorKind, Result, error};
use crate::settings::limits::Limit;

/// A window is fetched in four pieces, or in fewer of this size.
const MIN_PIECE: usize = 4 << 20;

/// The codec with this number in the format, and how its pages are framed.
pub(super) fn codec(number: i32) -> Result<(Codec, Option<Method>)> {
    Ok(match number {
        0 => (Codec::None, None),
        1 => (Codec::Snappy, Some(Method::Snappy)),
        2 => (Codec::Gzip, Some(Method::Gzip)),
        4 => (Codec::Brotli, Some(Method::Brotli)),
        5 => (Codec::Lz4, Some(Method::Lz4Hadoop)),
        6 => (Codec::Zstd, Some(Method::Zstd)),
        7 => (Codec::Lz4, Some(Method::Lz4Block)),
        3 => {
            return Err(error!(
                Unsupported,
                "its pages are compressed with LZO, which is not supported"
            ));
        }
        _ => {
            return Err(error!(
                Unsupported,
                "its pages are compressed with the unknown codec {number}"
            ));
        }
    })
}

pub(super) struct Page {
    pub(super) offset: u64,
    pub(super) header: PageHeader,
    /// The levels of a version 2 data page.
    pub(super) levels: Bytes,
    pub(super) body: Bytes,
}

pub(super) enum Next {
    Page(Page),
    /// A data page of this many entries was passed over.
    Passed(usize),
    /// More bytes have to be fetched.
    Starved,
    End,
}

pub(super) struct Pages {
    method: Option<Method>,
    /// The runs of whole pages that have not been cut yet, and the part of them not yet asked for.
    unread: VecDeque<Range<u64>>,
    unfetched: VecDeque<Range<u64>>,
    input: Input,
    /// The bytes to keep at hand.
    window: usize,
    /// The bytes that the next page is known to need, if they are not at hand.
    needed: usize,
    /// The entries in the pages not yet cut, if all of the chunk's pages are read.
    entries: Option<u64>,
    /// The bytes to decompress side by side, for a column that is most of the work.
    pub(super) ahead: usize,
    ready: VecDeque<Page>,
}

impl Pages {
    pub(super) fn new(
        codec_number: i32,
        ranges: Vec<Range<u64>>,
        entries: Option<u64>,
        window: usize,
    ) -> Result<Self> {
        let method = codec(codec_number)?.1;
        method.map(Method::available).transpose()?;
        let unread: VecDeque<_> = ranges
            .into_iter()
            .filter(|range| !range.is_empty())
            .collect();
        let (unfetched, input) = (unread.clone(), Input::new(None, false));
        Ok(Self {
            method,
            unread,
            unfetched,
            input,
            window,
            needed: 0,
            entries,
            ahead: 0,
            ready: VecDeque::new(),
        })
    }

    /// Adds what should be fetched next to `ranges`.
    pub(super) fn request(&mut self, ranges: &mut Vec<Range<u64>>) {
        let (needed, held) = (std::mem::take(&mut self.needed), self.input.len());
        if needed == 0 && held > self.window / 2 {
            return;
        }
        let mut room = (self.window + needed).saturating_sub(held) as u64;
        while let Some(next) = self.unfetched.front_mut().filter(|_| room > 0) {
            // Threads can share a few pieces. A short remainder is not worth one of its own.
            let piece = room.min((self.window / 4).max(MIN_PIECE) as u64);
            let is_last = next.end - next.start <= piece + piece / 2;
            let end = if is_last {
                next.end
            } else {
                next.start + piece
            };
            ranges.push(next.start..end);
            room = room.saturating_sub(end - next.start);
            next.start = end;
            if is_last {
                self.unfetched.pop_front();
            }
        }
    }

    pub(super) fn supply(&mut self, bytes: Bytes) {
        self.input.push(bytes);
    }

    pub(super) fn held(&self) -> usize {
        self.input.len() + self.ready.iter().map(|page| page.body.len()).sum::<usize>()
    }

    /// Whether the chunk is known to have entries that no page has given yet.
    pub(super) fn has_more(&self) -> bool {
        self.entries.is_some_and(|left| left > 0)
            || self.ready.iter().any(|page| page.header.entries > 0)
    }

    /// The next page. A data page of at most `unwanted` entries is passed over.
    pub(super) fn next(
        &mut self,
        unwanted: usize,
        leaf: &Leaf,
        workers: &dyn Workers,
    ) -> Result<Next> {
        if let Some(page) = self.ready.pop_front() {
            return Ok(Next::Page(page));
        }
        let first = match self.cut(leaf)? {
            Next::Page(page) if page.header.is_data() && page.header.entries <= unwanted => {
                return Ok(Next::Passed(page.header.entries));
            }
            Next::Page(page) => page,
            other => return Ok(other),
        };
        let (mut bytes, mut stored) = (first.header.uncompressed, vec![first]);
        while bytes < self.ahead && unwanted == 0 {
            let Next::Page(page) = self.cut(leaf)? else {
                break;
            };
            bytes += page.header.uncompressed + size_of::<Page>();
            stored.push(page);
        }
        let method = self.method;
        let pages = workers.map(stored, |page| {
            let offset = page.offset;
            open(page, method, leaf).map_err(|cause| cause.at(offset))
        })?;
        self.ready = pages.into();
        Ok(self.ready.pop_front().map_or(Next::End, Next::Page))
    }

    /// The next page as it is stored.
    fn cut(&mut self, leaf: &Leaf) -> Result<Next> {
        let Some(run) = self
            .unread
            .front()
            .filter(|_| self.entries != Some(0))
            .cloned()
        else {
            return Ok(Next::End);
        };
        let room = usize::try_from(run.end - run.start).unwrap_or(usize::MAX);
        let Some(header) = self
            .header(room, leaf)
            .map_err(|cause| cause.at(run.start))?
        else {
            return Ok(Next::Starved);
        };
        self.input.skip(header.len);
        let body = self.input.take(header.stored);
        self.unread[0].start += (header.len + header.stored) as u64;
        if self.unread[0].is_empty() {
            self.unread.pop_front();
        }
        if let Some(left) = self.entries.as_mut().filter(|_| header.is_data()) {
            let too_many =
                || error!(Corrupt, "the pages hold more values than the footer says").at(run.start);
            *left = left
                .checked_sub(header.entries as u64)
                .ok_or_else(too_many)?;
        }
        Ok(Next::Page(Page {
            offset: run.start,
            header,
            levels: Bytes::new(),
            body,
        }))
    }

    /// The next header, if its whole page is at hand. The page must end within `room` bytes.
    fn header(&mut self, room: usize, leaf: &Leaf) -> Result<Option<PageHeader>> {
        let mut wanted = 1;
        let header = loop {
            if wanted > self.input.len() {
                self.needed = wanted;
                return Ok(None);
            }
            let bytes = self.input.peek(wanted);
            match PageHeader::parse(&bytes[..bytes.len().min(room)]) {
                Ok(header) => break header,
                Err(cause) if cause.kind() == ErrorKind::Truncated && bytes.len() < room => {
                    leaf.limits.check(Limit::MetadataSize, bytes.len() as u64)?;
                    wanted = (bytes.len() * 2 + 256).min(room);
                }
                Err(cause) => return Err(damaged("a page header", cause)),
            }
        };
        if header.stored > room - header.len {
            return Err(error!(
                Corrupt,
                "a page of {} bytes passes the end of its column chunk", header.stored
            ));
        }
        leaf.limits.check(Limit::BlockSize, header.stored as u64)?;
        leaf.limits
            .check(Limit::DecompressedSize, header.uncompressed as u64)?;
        let is_whole = header.len + header.stored <= self.input.len();
        self.needed = if is_whole {
            0
        } else {
            header.len + header.stored
        };
        Ok(is_whole.then_some(header))
    }
}

/// Verifies and decompresses a page.
fn open(mut page: Page, mut method: Option<Method>, leaf: &Leaf) -> Result<Page> {
    let header = page.header;
    if leaf.verifies_checksums
        && header
            .checksum
            .is_some_and(|sum| sum != crc32fast::hash(&page.body))
    {
        return Err(error!(Corrupt, "a page does not match its checksum"));
    }
    let mut len = header.uncompressed;
    if let Kind::DataV2 {
        levels,
        is_compressed,
    } = header.kind
    {
        let levels = levels[0] + levels[1];
        if levels > header.stored.min(len) {
            return Err(error!(
                Corrupt,
                "levels of {levels} bytes pass the end of their page"
            ));
        }
        page.levels = page.body.split_to(levels);
        len -= levels;
        method = method.filter(|_| is_compressed);
    }
    page.body = match method {
        _ if header.kind == Kind::Other => Bytes::new(),
        Some(_) if len == 0 => Bytes::new(),
        Some(method) => {
            let mut body = Vec::new();
            method.decompress_exact(&page.body, len, &mut body)?;
            body.into()
        }
        // Arrays point into such a page, and must not keep all that was fetched with it alive.
        None if leaf.lends_pages
            || (header.kind == Kind::Dictionary && leaf.conversion.gives_views()) =>
        {
            Bytes::copy_from_slice(&page.body)
        }
        None => page.body,
    };
    Ok(page)
}
