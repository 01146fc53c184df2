//! Splits a column chunk into pages as its bytes arrive, and decompresses them.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::leaf::LeafColumn;
use crate::codec::input::Input;
use crate::codec::workers::Workers;
use crate::compress::Method;
use crate::error::{ErrorKind, Result, error};
use crate::format::parquet::metadata::enums::CompressionCodec;
use crate::format::parquet::metadata::page_header::{PageHeader, PageKind};
use crate::format::parquet::metadata::thrift::decode::damaged;
use crate::settings::limits::Limit;

/// A window is fetched in four requests, or in fewer of this size.
const MIN_REQUEST: usize = 4 << 20;

pub(crate) struct Page {
    pub(crate) offset: u64,
    pub(crate) header: PageHeader,
    /// The levels of a version 2 data page.
    pub(crate) levels: Bytes,
    pub(crate) body: Bytes,
}

pub(crate) enum NextPage {
    Page(Page),
    /// A data page of this many entries was skipped.
    Skipped(usize),
    /// More bytes have to be fetched.
    NeedsInput,
    End,
}

pub(crate) struct PageReader {
    method: Option<Method>,
    /// The byte ranges of the pages not yet read.
    unread: VecDeque<Range<u64>>,
    /// The part of `unread` not yet requested.
    unfetched: VecDeque<Range<u64>>,
    input: Input,
    /// How many bytes to keep fetched.
    window: usize,
    /// How many bytes the next page is known to need, if `input` has fewer.
    needed: usize,
    /// The entries in the pages not yet read. It is known only if all of the chunk's pages are
    /// read.
    entries: Option<u64>,
    /// How many bytes of pages to decompress ahead, in parallel.
    pub(crate) ahead: usize,
    ready: VecDeque<Page>,
}

impl PageReader {
    pub(crate) fn new(
        codec: CompressionCodec,
        ranges: Vec<Range<u64>>,
        entries: Option<u64>,
        window: usize,
    ) -> Result<Self> {
        let method = codec.method()?;
        let unread: VecDeque<_> = ranges
            .into_iter()
            .filter(|range| !range.is_empty())
            .collect();
        let unfetched = unread.clone();
        let input = Input::new(None, false);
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
    pub(crate) fn request(&mut self, ranges: &mut Vec<Range<u64>>) {
        let needed = std::mem::take(&mut self.needed);
        let held = self.input.len();
        if needed == 0 && held > self.window / 2 {
            return;
        }
        let mut room = (self.window + needed).saturating_sub(held) as u64;
        while let Some(next) = self.unfetched.front_mut().filter(|_| room > 0) {
            // Several requests can run in parallel, but a short remainder is not worth its own.
            let piece = room.min((self.window / 4).max(MIN_REQUEST) as u64);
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

    pub(crate) fn supply(&mut self, bytes: Bytes) {
        self.input.push(bytes);
    }

    pub(crate) fn held(&self) -> usize {
        self.input.len() + self.ready.iter().map(|page| page.body.len()).sum::<usize>()
    }

    /// Whether the chunk is known to have entries that no page has given yet.
    pub(crate) fn has_more(&self) -> bool {
        self.entries.is_some_and(|left| left > 0)
            || self.ready.iter().any(|page| page.header.num_values > 0)
    }

    /// The next page, decompressed. A data page of at most `unwanted` entries is skipped.
    pub(crate) fn next(
        &mut self,
        unwanted: usize,
        leaf: &LeafColumn,
        workers: &dyn Workers,
    ) -> Result<NextPage> {
        if let Some(page) = self.ready.pop_front() {
            return Ok(NextPage::Page(page));
        }
        let first = match self.next_stored(leaf)? {
            NextPage::Page(page) if page.header.is_data() && page.header.num_values <= unwanted => {
                return Ok(NextPage::Skipped(page.header.num_values));
            }
            NextPage::Page(page) => page,
            other => return Ok(other),
        };
        let mut bytes = first.header.uncompressed_size;
        let mut stored = vec![first];
        while bytes < self.ahead && unwanted == 0 {
            let NextPage::Page(page) = self.next_stored(leaf)? else {
                break;
            };
            bytes += page.header.uncompressed_size + size_of::<Page>();
            stored.push(page);
        }
        let method = self.method;
        let pages = workers.map(stored, |page| {
            let offset = page.offset;
            decompress(page, method, leaf).map_err(|cause| cause.at(offset))
        })?;
        self.ready = pages.into();
        Ok(self.ready.pop_front().map_or(NextPage::End, NextPage::Page))
    }

    /// The next page as it is stored.
    fn next_stored(&mut self, leaf: &LeafColumn) -> Result<NextPage> {
        let Some(run) = self
            .unread
            .front()
            .filter(|_| self.entries != Some(0))
            .cloned()
        else {
            return Ok(NextPage::End);
        };
        let room = usize::try_from(run.end - run.start).unwrap_or(usize::MAX);
        let Some((header, header_len)) = self
            .header(room, leaf)
            .map_err(|cause| cause.at(run.start))?
        else {
            return Ok(NextPage::NeedsInput);
        };
        self.input.skip(header_len);
        let body = self.input.take(header.compressed_size);
        self.unread[0].start += (header_len + header.compressed_size) as u64;
        if self.unread[0].is_empty() {
            self.unread.pop_front();
        }
        if let Some(left) = self.entries.as_mut().filter(|_| header.is_data()) {
            let too_many =
                || error!(Corrupt, "the pages hold more values than the footer says").at(run.start);
            *left = left
                .checked_sub(header.num_values as u64)
                .ok_or_else(too_many)?;
        }
        Ok(NextPage::Page(Page {
            offset: run.start,
            header,
            levels: Bytes::new(),
            body,
        }))
    }

    /// The next header and its length, if its whole page has arrived. The page must end within
    /// `room` bytes.
    fn header(&mut self, room: usize, leaf: &LeafColumn) -> Result<Option<(PageHeader, usize)>> {
        let mut wanted = 1;
        let (header, header_len) = loop {
            if wanted > self.input.len() {
                self.needed = wanted;
                return Ok(None);
            }
            let bytes = self.input.peek(wanted);
            match PageHeader::decode(&bytes[..bytes.len().min(room)]) {
                Ok(decoded) => break decoded,
                Err(cause) if cause.kind() == ErrorKind::Truncated && bytes.len() < room => {
                    leaf.limits.check(Limit::MetadataSize, bytes.len() as u64)?;
                    wanted = (bytes.len() * 2 + 256).min(room);
                }
                Err(cause) => return Err(damaged("a page header", cause)),
            }
        };
        if header.compressed_size > room - header_len {
            return Err(error!(
                Corrupt,
                "a page of {} bytes passes the end of its column chunk", header.compressed_size
            ));
        }
        leaf.limits
            .check(Limit::BlockSize, header.compressed_size as u64)?;
        leaf.limits
            .check(Limit::DecompressedSize, header.uncompressed_size as u64)?;
        let is_whole = header_len + header.compressed_size <= self.input.len();
        self.needed = if is_whole {
            0
        } else {
            header_len + header.compressed_size
        };
        Ok(is_whole.then_some((header, header_len)))
    }
}

/// Verifies and decompresses a page.
fn decompress(mut page: Page, mut method: Option<Method>, leaf: &LeafColumn) -> Result<Page> {
    let header = page.header;
    if leaf.verifies_checksums
        && header
            .crc
            .is_some_and(|crc| crc != crc32fast::hash(&page.body))
    {
        return Err(error!(Corrupt, "a page does not match its checksum"));
    }
    let mut len = header.uncompressed_size;
    if let PageKind::DataV2 {
        repetition_bytes,
        definition_bytes,
        is_compressed,
    } = header.kind
    {
        let levels = repetition_bytes + definition_bytes;
        if levels > header.compressed_size.min(len) {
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
        _ if header.kind == PageKind::Other => Bytes::new(),
        Some(_) if len == 0 => Bytes::new(),
        Some(method) => {
            let mut body = Vec::new();
            method.decompress_exact(&page.body, len, &mut body)?;
            body.into()
        }
        // Arrays will point into this page, and must not keep the whole fetched buffer alive.
        None if leaf.borrows_pages
            || (header.kind == PageKind::Dictionary && leaf.conversion.makes_views()) =>
        {
            Bytes::copy_from_slice(&page.body)
        }
        None => page.body,
    };
    Ok(page)
}
