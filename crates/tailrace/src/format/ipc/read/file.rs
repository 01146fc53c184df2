//! Frames the file format: finds the footer, or makes one, and goes on to the blocks that it lists.

use std::ops::Range;

use bytes::Bytes;

use super::Goal;
use super::blocks::{Blocks, Tail};
use super::footer::{self, Footer};
use super::rebuild::Rebuild;
use crate::codec::decoder::{Decoder, Step};
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::error::{Error, ErrorKind, Result, error};
use crate::info::Loss;

pub(crate) struct FileDecoder {
    options: ScanRequest,
    goal: Goal,
    tail: Tail,
    state: State,
}

enum State {
    Start,
    FetchingTail,
    Rebuilding(Box<Rebuild>),
    Reading(Box<Blocks>),
}

impl Decoder for FileDecoder {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        let size = input.size.ok_or_else(|| {
            error!(Usage, "an IPC file is read from its footer, so it cannot be followed and its size must be known")
        })?;
        match &mut self.state {
            State::Reading(blocks) => blocks.step(input),
            State::Start if input.len() as u64 == size => {
                self.read_tail(input.take(input.len()), size, input)
            }
            State::Start => Ok(self.fetch_tail(Self::likely_tail(size))),
            State::FetchingTail => {
                self.read_tail(input.take_fetched().pop().unwrap_or_default(), size, input)
            }
            State::Rebuilding(rebuild) => {
                if let Some(step) = rebuild.step(input, &self.options.limits) {
                    return Ok(step);
                }
                let (footer, loss) = rebuild.finish()?;
                self.read_blocks(footer, Some(loss), input)
            }
        }
    }
}

impl FileDecoder {
    pub(crate) fn new(options: &ScanRequest, goal: Goal) -> Self {
        Self {
            options: goal.options(options),
            goal,
            tail: Tail::default(),
            state: State::Start,
        }
    }

    /// The first fetch. It holds most footers, and all of a small file.
    pub(crate) fn likely_tail(size: u64) -> Range<u64> {
        aligned(size.saturating_sub(64 << 10))..size
    }

    fn fetch_tail(&mut self, tail: Range<u64>) -> Step {
        self.state = State::FetchingTail;
        Step::Fetch(vec![tail])
    }

    fn read_tail(&mut self, bytes: Bytes, size: u64, input: &mut Input) -> Result<Step> {
        let limits = self.options.limits;
        let located = footer::locate(&bytes, size, &limits);
        self.tail = Tail {
            start: size - bytes.len() as u64,
            bytes,
        };
        let range = match located {
            Ok(range) => range,
            Err(cause) => return self.salvage(cause, size, input),
        };
        let Some(bytes) = self.tail.get(&range) else {
            return Ok(self.fetch_tail(aligned(range.start)..size));
        };
        match Footer::parse(&bytes, range.start, &limits) {
            Ok(footer) => self.read_blocks(footer, None, input),
            Err(cause) => self.salvage(cause.at(range.start), size, input),
        }
    }

    fn salvage(&mut self, cause: Error, size: u64, input: &mut Input) -> Result<Step> {
        if !self.options.salvage || cause.kind() == ErrorKind::Limit {
            return Err(cause);
        }
        self.state = State::Rebuilding(Box::new(Rebuild::new(cause, size)));
        self.step(input)
    }

    fn read_blocks(
        &mut self,
        footer: Footer,
        loss: Option<Loss>,
        input: &mut Input,
    ) -> Result<Step> {
        let tail = std::mem::take(&mut self.tail);
        self.state = State::Reading(Box::new(Blocks::new(
            footer,
            loss,
            tail,
            &self.options,
            self.goal,
        )?));
        self.step(input)
    }
}

/// Buffers in a tail that starts here keep their alignment.
fn aligned(offset: u64) -> u64 {
    offset - offset % 64
}
