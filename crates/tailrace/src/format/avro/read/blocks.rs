//! Finds the data blocks of a container file (Avro specification, "Object Container Files"). The
//! sync marker lets it start at any offset, and resume after damage.

use std::ops::Range;

use bytes::Bytes;

use super::header::{FileHeader, ReadStop, peek_long, require};
use crate::codec::input::{Flow, Input};
use crate::codec::request::ScanRequest;
use crate::error::{Error, Result, error};
use crate::format::avro::container::{MAGIC, MARKER_BYTES, SyncMarker};
use crate::info::Loss;
use crate::settings::limits::{Limit, Limits};

pub(super) struct DataBlock {
    /// Its bytes in the file, from its count to the end of its sync marker.
    pub(super) range: Range<u64>,
    pub(super) rows: usize,
    pub(super) stored: Bytes,
}

pub(super) enum NextBlock {
    Block(DataBlock),
    Loss(Loss),
    /// The input must hold this many bytes.
    Need(usize),
    Seek(u64),
    End,
}

pub(super) struct BlockFramer {
    marker: SyncMarker,
    /// Only blocks that start in this range are returned.
    wanted: Range<u64>,
    salvage: bool,
    limits: Limits,
    has_zero_byte_records: bool,
    is_uncompressed: bool,
    state: FramerState,
}

enum FramerState {
    /// At the end of the header.
    Start,
    AtBlock,
    /// Looking for a sync marker: the first one in a byte range, or the next one after this loss.
    Searching(Option<Loss>),
    Ended,
}

/// A block's count, and the position of its data in the buffered input.
struct BlockFrame {
    rows: u64,
    stored: Range<usize>,
    has_marker: bool,
}

impl BlockFrame {
    fn end(&self) -> usize {
        self.stored.end + MARKER_BYTES
    }
}

const WHAT: &str = "an Avro block";

/// The minimum number of buffered bytes to search at a time for a sync marker.
const SEARCH_BYTES: usize = 4096;

impl BlockFramer {
    pub(super) fn new(header: &FileHeader, options: &ScanRequest) -> Self {
        Self {
            marker: header.marker,
            wanted: options.byte_range.clone().unwrap_or(0..u64::MAX),
            salvage: options.salvage,
            limits: options.limits,
            has_zero_byte_records: header.schema[header.schema.root].size == Some(0),
            is_uncompressed: header.codec.is_none(),
            state: FramerState::Start,
        }
    }

    pub(super) fn next(&mut self, input: &mut Input) -> Result<NextBlock> {
        loop {
            let found = match self.state {
                FramerState::Start => self.start(input),
                FramerState::AtBlock => self.block(input)?,
                FramerState::Searching(_) => self.search(input),
                FramerState::Ended => Some(NextBlock::End),
            };
            if let Some(found) = found {
                return Ok(found);
            }
        }
    }

    fn start(&mut self, input: &Input) -> Option<NextBlock> {
        if self.wanted.is_empty() || input.size.is_some_and(|size| size <= self.wanted.start) {
            self.state = FramerState::Ended;
        } else if self.wanted.start <= input.position() {
            self.state = FramerState::AtBlock;
        } else {
            self.state = FramerState::Searching(None);
            return Some(NextBlock::Seek(
                (self.wanted.start - MARKER_BYTES as u64).max(input.position()),
            ));
        }
        None
    }

    fn block(&mut self, input: &mut Input) -> Result<Option<NextBlock>> {
        let start = input.position();
        let is_at_end =
            input.len() == 0 && (input.flow == Flow::Ended || input.size == Some(start));
        if is_at_end || start >= self.wanted.end {
            return Ok(Some(NextBlock::End));
        }
        let frame = match self.frame(input, 0) {
            Ok(frame) => frame,
            Err(ReadStop::Need(bytes)) => return Ok(Some(NextBlock::Need(bytes))),
            Err(ReadStop::Failed(cause)) => {
                let cause = if input.flow == Flow::Ended {
                    explain_tail(input.len(), cause)
                } else {
                    cause
                };
                let rows = peek_long(input, &mut 0, WHAT)
                    .ok()
                    .and_then(|rows| u64::try_from(rows).ok());
                self.state = FramerState::Searching(Some(self.loss(start..start, rows, cause)?));
                return Ok(None);
            }
        };
        let range = start..start + frame.end() as u64;
        if !frame.has_marker {
            let cause = error!(Corrupt, "a block does not end in the file's sync marker");
            let loss = self.loss(range, Some(frame.rows), cause)?;
            // If a whole block follows, only this block's marker is damaged.
            match self.frame(input, frame.end()) {
                Err(ReadStop::Need(bytes)) => return Ok(Some(NextBlock::Need(bytes))),
                Ok(BlockFrame {
                    has_marker: true, ..
                }) => input.skip(frame.end()),
                _ => {
                    self.state = FramerState::Searching(Some(loss));
                    return Ok(None);
                }
            }
            return Ok(Some(NextBlock::Loss(loss)));
        }
        let stored = input.take(frame.end()).slice(frame.stored);
        let bytes = self
            .is_uncompressed
            .then_some(stored.len())
            .or(stored.is_empty().then_some(0));
        Ok(Some(
            match check_rows(frame.rows, bytes, self.has_zero_byte_records, &self.limits) {
                Ok(rows) => NextBlock::Block(DataBlock {
                    range,
                    rows,
                    stored,
                }),
                Err(cause) => NextBlock::Loss(self.loss(range, None, cause)?),
            },
        ))
    }

    /// Returns the loss to report with salvage, and otherwise the error.
    fn loss(&self, range: Range<u64>, rows: Option<u64>, cause: Error) -> Result<Loss> {
        let cause = cause.at(range.start);
        if self.salvage {
            Ok(Loss { range, rows, cause })
        } else {
            Err(cause)
        }
    }

    fn frame(&self, input: &mut Input, mut at: usize) -> Result<BlockFrame, ReadStop> {
        let start = at;
        let rows = peek_long(input, &mut at, WHAT)?;
        let size = peek_long(input, &mut at, WHAT)?;
        let (Ok(rows), Ok(size)) = (u64::try_from(rows), u64::try_from(size)) else {
            require(input, start + MAGIC.len(), WHAT)?;
            if input.peek(start + MAGIC.len())[start..].starts_with(MAGIC) {
                return Err(error!(
                    Corrupt,
                    "another Avro file starts here; files cannot be joined end to end"
                )
                .into());
            }
            return Err(error!(Corrupt, "a block claims {rows} records in {size} bytes").into());
        };
        let end = at.saturating_add(self.limits.check(Limit::BlockSize, size)?);
        require(input, end.saturating_add(MARKER_BYTES), WHAT)?;
        let has_marker = input.peek(end + MARKER_BYTES)[end..].starts_with(&self.marker);
        Ok(BlockFrame {
            rows,
            stored: at..end,
            has_marker,
        })
    }

    fn search(&mut self, input: &mut Input) -> Option<NextBlock> {
        let is_damaged = matches!(self.state, FramerState::Searching(Some(_)));
        let next =
            if input.len() >= MARKER_BYTES && (is_damaged || input.position() < self.wanted.end) {
                let held = input.peek(SEARCH_BYTES);
                let found = held
                    .windows(MARKER_BYTES)
                    .position(|window| window[0] == self.marker[0] && window == self.marker);
                let passed = found.map_or(held.len() + 1 - MARKER_BYTES, |at| at + MARKER_BYTES);
                input.skip(passed);
                found.map(|_| FramerState::AtBlock)?
            } else if input.len() >= MARKER_BYTES || input.flow == Flow::Ended {
                input.skip(input.len());
                FramerState::Ended
            } else {
                return Some(NextBlock::Need(MARKER_BYTES));
            };
        let FramerState::Searching(Some(mut loss)) = std::mem::replace(&mut self.state, next)
        else {
            return None;
        };
        // The block's count is the number of lost rows only if no other block was lost with it.
        let is_one_block = loss.range.end == input.position()
            || matches!(self.state, FramerState::Ended) && loss.range.is_empty();
        loss.rows = loss.rows.filter(|_| is_one_block);
        loss.range.end = input.position();
        Some(NextBlock::Loss(loss))
    }
}

/// Checks a block's record count against its uncompressed size in `bytes`, if that is known.
pub(super) fn check_rows(
    rows: u64,
    bytes: Option<usize>,
    has_zero_byte_records: bool,
    limits: &Limits,
) -> Result<usize> {
    match bytes {
        _ if has_zero_byte_records => limits.check(Limit::Items, rows),
        Some(bytes) if rows > bytes as u64 => Err(error!(
            Corrupt,
            "a block claims {rows} records in {bytes} bytes"
        )),
        _ if rows > limits.get(Limit::DecompressedSize) => {
            Err(error!(Corrupt, "a block claims {rows} records"))
        }
        _ => Ok(rows as usize),
    }
}

/// Rewords the error for one or two trailing bytes. A newline that a tool appended looks like the
/// start of another block.
fn explain_tail(bytes: usize, cause: Error) -> Error {
    let what = match bytes {
        1 => "1 byte follows",
        2 => "2 bytes follow",
        _ => return cause,
    };
    error!(
        Truncated,
        "{what} the last block: the input ends inside another, or has stray bytes at its end"
    )
}
