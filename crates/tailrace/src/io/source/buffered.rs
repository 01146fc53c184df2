//! Answers a decoder's requests for bytes, whatever the source.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{Either, select};

use super::Opened;
use super::pipe::Pipe;
use super::random_access::Ranges;
use super::remote::ReadAhead;
use crate::codec::input::{Flow, Input};
use crate::codec::workers::Alone;
use crate::error::{Result, error};
use crate::io::local::file::read_into;
use crate::io::local::spill::in_temporary_folder;
use crate::options::ReadOptions;
use crate::runtime::budget::Budget;
use crate::runtime::{Task, sleep};

/// How often followed input is looked at.
const FOLLOW_TICK: Duration = Duration::from_millis(20);
const MIN_FILE_READ: usize = 16 << 10;
const MAX_FILE_READ: usize = 1 << 20;

/// Its methods may block.
pub(crate) struct Feed {
    pub(crate) input: Input,
    /// What a unit's ranges are fetched from.
    pub(crate) ranges: Option<Ranges>,
    supply: Supply,
    follow: bool,
    tick: Option<Task<()>>,
    /// A request made before the decoder asked for it.
    expected: Option<(Range<u64>, Task<Vec<Bytes>>)>,
}

enum Supply {
    Memory(Bytes),
    /// With the size of the next read, which grows for as long as reading goes straight on.
    File(Arc<File>, usize),
    Remote(ReadAhead),
    /// With the number of bytes that it has given.
    Pipe(Pipe, u64),
}

impl Feed {
    pub(crate) fn new(opened: Opened, options: &ReadOptions, budget: &Budget) -> Self {
        let horizon = options
            .byte_range
            .as_ref()
            .map_or(u64::MAX, |range| range.end);
        let (supply, ranges, ends_at_marker) = match opened {
            Opened::Pipe {
                pipe,
                ends_at_marker,
            } => (Supply::Pipe(pipe, 0), None, ends_at_marker),
            Opened::Ranges(ranges) => {
                let supply = match ranges.clone() {
                    Ranges::Memory(bytes) => Supply::Memory(bytes),
                    Ranges::File(file, _) => Supply::File(file, MIN_FILE_READ),
                    Ranges::Remote(remote) => {
                        Supply::Remote(ReadAhead::new(remote, budget.clone(), horizon))
                    }
                };
                (supply, Some(ranges), false)
            }
        };
        let input = Input::new(ranges.as_ref().map(Ranges::size), ends_at_marker);
        let mut feed = Self {
            input,
            ranges,
            supply,
            follow: false,
            tick: None,
            expected: None,
        };
        if options.follow {
            feed.start_following();
        }
        feed
    }

    /// Only files and pipes can grow.
    fn start_following(&mut self) {
        match &mut self.supply {
            Supply::Memory(_) | Supply::Remote(_) => return,
            Supply::File(..) => (self.ranges, self.input.size) = (None, None),
            Supply::Pipe(pipe, _) => {
                let nothing = Pipe::Reader(Box::pin(futures::io::empty()));
                *pipe = std::mem::replace(pipe, nothing).into_chunks();
            }
        }
        (self.follow, self.input.ends_at_marker) = (true, true);
    }

    /// Adds to the input until it holds `at_least` bytes, has ended or has just gone quiet.
    pub(crate) async fn fill(&mut self, at_least: usize, exact: bool) -> Result<()> {
        while self.input.len() < at_least && self.input.flow != Flow::Ended {
            let (before, flow_before) = (self.input.end(), self.input.flow);
            let flow = self.read(at_least - self.input.len(), exact).await;
            let flow = flow.map_err(|error| error.at(before))?;
            self.input.flow = if self.input.size.is_some_and(|size| self.input.end() >= size) {
                Flow::Ended
            } else {
                flow
            };
            if (flow, flow_before) == (Flow::Quiet, Flow::Open) {
                break;
            }
        }
        Ok(())
    }

    async fn read(&mut self, wanted: usize, exact: bool) -> Result<Flow> {
        let input = &mut self.input;
        let start = input.end();
        if input.size.is_some_and(|size| start >= size) {
            return Ok(Flow::Ended);
        }
        match &mut self.supply {
            Supply::Memory(bytes) => input.push(bytes.slice(start as usize..)),
            Supply::Remote(ahead) => input.push(ahead.read(start, wanted as u64).await?),
            Supply::File(file, step) => {
                let size = input
                    .size
                    .map_or_else(|| file.metadata().map(|it| it.len()), Ok)?;
                let count = wanted.saturating_add(4096).max(*step) as u64;
                read_file(file, input, count.min(size.saturating_sub(start)) as usize)?;
                *step = (*step * 4).min(MAX_FILE_READ);
                if input.end() == start {
                    if !self.follow || size < start {
                        return Err(error!(
                            Changed,
                            "the file became shorter while it was being read"
                        ));
                    }
                    if input.flow == Flow::Quiet {
                        sleep(FOLLOW_TICK).await?;
                    }
                    return Ok(Flow::Quiet);
                }
            }
            Supply::Pipe(pipe, given) if self.follow && input.flow == Flow::Open => {
                let tick = self.tick.get_or_insert_with(|| sleep(FOLLOW_TICK));
                let read = pin!(read_pipe(pipe, given, input, wanted, exact));
                if let Either::Left((flow, _)) = select(read, tick).await {
                    return flow;
                }
                self.tick = None;
                return Ok(Flow::Quiet);
            }
            Supply::Pipe(pipe, given) => return read_pipe(pipe, given, input, wanted, exact).await,
        }
        Ok(Flow::Open)
    }

    /// `None` for input that cannot be fetched before its turn.
    pub(crate) fn bytes_to_fetch(&self) -> Option<u64> {
        match &self.supply {
            Supply::Memory(_) => Some(0),
            Supply::Remote(ahead) => Some(ahead.end().saturating_sub(self.input.end())),
            Supply::File(..) | Supply::Pipe(..) => None,
        }
    }

    pub(crate) fn fetch_rest(&mut self) {
        if let Supply::Remote(ahead) = &mut self.supply {
            ahead.fetch_from(self.input.end());
        }
    }

    pub(crate) fn seek(&mut self, offset: u64) {
        if let Supply::File(_, step) = &mut self.supply
            && offset > self.input.end()
        {
            *step = MIN_FILE_READ;
        }
        self.input.seek(offset);
    }

    /// Starts fetching what the decoder will likely ask for first, if that saves a round trip.
    pub(crate) fn expect(&mut self, of_size: impl FnOnce(u64) -> Option<Range<u64>>) {
        if let Some(Ranges::Remote(remote)) = &self.ranges {
            let range = of_size(remote.size());
            self.expected = range.map(|range| (range.clone(), remote.fetch(vec![range])));
        }
    }

    pub(crate) async fn fetch(&mut self, wanted: &[Range<u64>]) -> Result<()> {
        let fetched = match (self.expected.take(), &self.ranges) {
            (Some((range, request)), _) if wanted == std::slice::from_ref(&range) => {
                request.await?
            }
            (_, Some(ranges)) => ranges.fetch(wanted, &Alone).await?,
            (_, None) => return Err(error!(Usage, "this input can only be read front to back")),
        };
        self.input.put_fetched(fetched);
        Ok(())
    }

    /// Makes ranges available, for a format that starts from its footer. A pipe goes to a temporary
    /// file first, and a file is read as it stands now.
    pub(crate) async fn require_ranges(&mut self) -> Result<()> {
        self.follow = false;
        let file = match &self.supply {
            Supply::Memory(_) | Supply::Remote(_) => return Ok(()),
            Supply::File(..) if self.ranges.is_some() => return Ok(()),
            Supply::File(file, _) => Arc::clone(file),
            Supply::Pipe(..) => Arc::new(self.spool().await?),
        };
        let size = file.metadata()?.len();
        self.input = Input::new(Some(size), false);
        self.ranges = Some(Ranges::File(Arc::clone(&file), size));
        self.supply = Supply::File(file, MIN_FILE_READ);
        Ok(())
    }

    async fn spool(&mut self) -> Result<File> {
        let mut file = tempfile::tempfile().map_err(in_temporary_folder)?;
        while self.input.len() > 0 || self.input.flow != Flow::Ended {
            let held = self.input.take(self.input.len());
            file.write_all(&held).map_err(in_temporary_folder)?;
            self.fill(MAX_FILE_READ, false).await?;
        }
        Ok(file)
    }
}

/// Reads `count` more bytes into one buffer with those held, so that the decoder need not join them.
fn read_file(file: &File, input: &mut Input, count: usize) -> Result<()> {
    let start = input.end();
    let carried = if input.len() <= count { input.len() } else { 0 };
    let mut buffer = Vec::new();
    let refused = |_| error!(Limit, "there is no memory for {count} bytes");
    buffer.try_reserve_exact(carried + count).map_err(refused)?;
    if carried > 0 {
        input.withdraw(&mut buffer);
    }
    read_into(file, start, &mut buffer)?;
    input.push(buffer.into());
    Ok(())
}

/// Reads on, first dropping whatever the decoder has skipped.
async fn read_pipe(
    pipe: &mut Pipe,
    given: &mut u64,
    input: &mut Input,
    wanted: usize,
    exact: bool,
) -> Result<Flow> {
    let start = input.end();
    if *given > start {
        return Err(error!(Usage, "this input can only be read front to back"));
    }
    while *given < start {
        let mut skipped = Input::new(None, false);
        let gap = (start - *given).min(MAX_FILE_READ as u64) as usize;
        pipe.read(&mut skipped, gap, true).await?;
        if skipped.len() == 0 {
            return Ok(Flow::Ended);
        }
        let overshoot = (*given + skipped.len() as u64).saturating_sub(start) as usize;
        *given += skipped.len() as u64;
        skipped.skip(skipped.len() - overshoot);
        input.push(skipped.take(overshoot));
    }
    if input.end() == start {
        pipe.read(input, wanted, exact).await?;
    }
    *given = input.end();
    Ok(if *given > start {
        Flow::Open
    } else {
        Flow::Ended
    })
}
