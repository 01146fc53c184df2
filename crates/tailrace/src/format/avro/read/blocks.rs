//! Finds the blocks of a container, within a byte range and around damage.

use std::ops::Range;

use bytes::Bytes;

use super::header::{Halt, Header, peek_long, require};
use crate::codec::input::{Flow, Input};
use crate::codec::request::ScanRequest;
use crate::error::{Error, Result, error};
use crate::format::avro::container::{MAGIC, MARKER_BYTES, Marker};
use crate::info::Loss;
use crate::settings::limits::{Limit, Limits};

pub(super) struct Block {
    /// Where it lies, from its count to the end of its marker.
    pub(super) range: Range<u64>,
    pub(super) rows: usize,
    pub(super) stored: Bytes,
}

pub(super) enum Found {
    Block(Block),
    Loss(Loss),
    /// The input must hold this many bytes.
    Need(usize),
    Seek(u64),
    End,
}

pub(super) struct Blocks {
    marker: Marker,
    /// Where the blocks to be given may start.
    wanted: Range<u64>,
    salvage: bool,
    limits: Limits,
    is_weightless: bool,
    is_plain: bool,
    state: State,
}

enum State {
    /// At the end of the header.
    Start,
    AtBlock,
    /// Looking for a marker: the first in a byte range, or the next after this damage.
    Searching(Option<Loss>),
    Ended,
}

/// The parts of a block, as offsets into the input.
struct Frame {
    rows: u64,
    stored: Range<usize>,
    has_marker: bool,
}

impl Frame {
    fn end(&self) -> usize {
        self.stored.end + MARKER_BYTES
    }
}

const WHAT: &str = "an Avro block";

/// The least that is searched at once for a marker, if that much is held.
const SEARCH_BYTES: usize = 4096;

impl Blocks {
    pub(super) fn new(header: &Header, options: &ScanRequest) -> Self {
        Self {
            marker: header.marker,
            wanted: options.byte_range.clone().unwrap_or(0..u64::MAX),
            salvage: options.salvage,
            limits: options.limits,
            is_weightless: header.schema[header.schema.root].size == Some(0),
            is_plain: header.codec.is_none(),
            state: State::Start,
        }
    }

    pub(super) fn next(&mut self, input: &mut Input) -> Result<Found> {
        loop {
            let found = match self.state {
                State::Start => self.start(input),
                State::AtBlock => self.block(input)?,
                State::Searching(_) => self.search(input),
                State::Ended => Some(Found::End),
            };
            if let Some(found) = found {
                return Ok(found);
            }
        }
    }

    fn start(&mut self, input: &Input) -> Option<Found> {
        if self.wanted.is_empty() || input.size.is_some_and(|size| size <= self.wanted.start) {
            self.state = State::Ended;
        } else if self.wanted.start <= input.position() {
            self.state = State::AtBlock;
        } else {
            self.state = State::Searching(None);
            return Some(Found::Seek(
                (self.wanted.start - MARKER_BYTES as u64).max(input.position()),
            ));
        }
        None
    }

    fn block(&mut self, input: &mut Input) -> Result<Option<Found>> {
        let start = input.position();
        let is_at_end =
            input.len() == 0 && (input.flow == Flow::Ended || input.size == Some(start));
        if is_at_end || start >= self.wanted.end {
            return Ok(Some(Found::End));
        }
        let frame = match self.frame(input, 0) {
            Ok(frame) => frame,
            Err(Halt::Need(bytes)) => return Ok(Some(Found::Need(bytes))),
            Err(Halt::Failed(cause)) => {
                let cause = if input.flow == Flow::Ended {
                    explain_tail(input.len(), cause)
                } else {
                    cause
                };
                let rows = peek_long(input, &mut 0, WHAT)
                    .ok()
                    .and_then(|rows| u64::try_from(rows).ok());
                self.state = State::Searching(Some(self.loss(start..start, rows, cause)?));
                return Ok(None);
            }
        };
        let range = start..start + frame.end() as u64;
        if !frame.has_marker {
            let cause = error!(Corrupt, "a block does not end in the file's sync marker");
            let loss = self.loss(range, Some(frame.rows), cause)?;
            // If a whole block follows, the damage is in the marker alone.
            match self.frame(input, frame.end()) {
                Err(Halt::Need(bytes)) => return Ok(Some(Found::Need(bytes))),
                Ok(Frame {
                    has_marker: true, ..
                }) => input.skip(frame.end()),
                _ => {
                    self.state = State::Searching(Some(loss));
                    return Ok(None);
                }
            }
            return Ok(Some(Found::Loss(loss)));
        }
        let stored = input.take(frame.end()).slice(frame.stored);
        let bytes = self
            .is_plain
            .then_some(stored.len())
            .or(stored.is_empty().then_some(0));
        Ok(Some(
            match check_rows(frame.rows, bytes, self.is_weightless, &self.limits) {
                Ok(rows) => Found::Block(Block {
                    range,
                    rows,
                    stored,
                }),
                Err(cause) => Found::Loss(self.loss(range, None, cause)?),
            },
        ))
    }

    /// The loss to report if damage is to be stepped over, or else the error.
    fn loss(&self, range: Range<u64>, rows: Option<u64>, cause: Error) -> Result<Loss> {
        let cause = cause.at(range.start);
        if self.salvage {
            Ok(Loss { range, rows, cause })
        } else {
            Err(cause)
        }
    }

    fn frame(&self, input: &mut Input, mut at: usize) -> Result<Frame, Halt> {
        let start = at;
        let (rows, size) = (
            peek_long(input, &mut at, WHAT)?,
            peek_long(input, &mut at, WHAT)?,
        );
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
        Ok(Frame {
            rows,
            stored: at..end,
            has_marker,
        })
    }

    fn search(&mut self, input: &mut Input) -> Option<Found> {
        let is_damaged = matches!(self.state, State::Searching(Some(_)));
        let next =
            if input.len() >= MARKER_BYTES && (is_damaged || input.position() < self.wanted.end) {
                let held = input.peek(SEARCH_BYTES);
                let found = held
                    .windows(MARKER_BYTES)
                    .position(|it| it[0] == self.marker[0] && it == self.marker);
                let passed = found.map_or(held.len() + 1 - MARKER_BYTES, |at| at + MARKER_BYTES);
                input.skip(passed);
                found.map(|_| State::AtBlock)?
            } else if input.len() >= MARKER_BYTES || input.flow == Flow::Ended {
                input.skip(input.len());
                State::Ended
            } else {
                return Some(Found::Need(MARKER_BYTES));
            };
        let State::Searching(Some(mut loss)) = std::mem::replace(&mut self.state, next) else {
            return None;
        };
        // Only the last block's count is sure to be all that was lost.
        let is_one_block = loss.range.end == input.position()
            || matches!(self.state, State::Ended) && loss.range.is_empty();
        loss.rows = loss.rows.filter(|_| is_one_block);
        loss.range.end = input.position();
        Some(Found::Loss(loss))
    }
}

/// Checks a block's count of records against its `bytes` once decompressed, if those are known.
pub(super) fn check_rows(
    rows: u64,
    bytes: Option<usize>,
    is_weightless: bool,
    limits: &Limits,
) -> Result<usize> {
    match bytes {
        _ if is_weightless => limits.check(Limit::Items, rows),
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

/// A line end that a tool added after the last block looks just like the start of another.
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
