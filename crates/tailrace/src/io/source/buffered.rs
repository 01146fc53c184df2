//! Answers a decoder's requests for bytes, whatever the source.

use std::fs::File;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{Either, select};
use tracing::debug;

use super::Opened;
use super::pipe::Pipe;
use super::random_access::RandomAccess;
use super::remote::ReadAhead;
use crate::codec::input::{Flow, Input};
use crate::codec::spool::Spill;
use crate::codec::workers::CurrentThread;
use crate::error::{Result, error};
use crate::io::local::file::read_into;
use crate::io::local::follow::{TICK, wait_for_growth};
use crate::io::local::input_file::InputFile;
use crate::io::local::spill::SpillFile;
use crate::options::SpillPlace;
use crate::runtime::budget::Budget;
use crate::runtime::{StallReporter, Task, sleep};

const MIN_FILE_READ: usize = 16 << 10;
const MAX_FILE_READ: usize = 1 << 20;

/// Its methods may block.
pub(crate) struct BufferedSource {
    pub(crate) input: Input,
    /// What a unit's ranges are fetched from.
    pub(crate) random_access: Option<RandomAccess>,
    upstream: Upstream,
    follow: bool,
    tick: Option<Task<()>>,
    /// A request made before the decoder asked for it.
    prefetched: Option<(Range<u64>, Task<Vec<Bytes>>)>,
}

enum Upstream {
    Memory(Bytes),
    /// With the size of the next read, which grows for as long as reading goes straight on.
    File(Arc<InputFile>, usize),
    Remote(ReadAhead),
    /// With the number of bytes that it has given.
    Pipe(Pipe, u64),
}

impl BufferedSource {
    /// Nothing past `expected_end` is fetched ahead.
    pub(crate) fn new(opened: Opened, budget: &Budget, expected_end: u64) -> Self {
        let (upstream, ranges, ends_at_marker) = match opened {
            Opened::Pipe {
                pipe,
                ends_at_marker,
            } => (Upstream::Pipe(pipe, 0), None, ends_at_marker),
            Opened::RandomAccess(ranges) => {
                let upstream = match ranges.clone() {
                    RandomAccess::Memory(bytes) => Upstream::Memory(bytes),
                    RandomAccess::File(file) => Upstream::File(file, MIN_FILE_READ),
                    RandomAccess::Remote(remote) => {
                        Upstream::Remote(ReadAhead::new(remote, budget.clone(), expected_end))
                    }
                };
                (upstream, Some(ranges), false)
            }
        };
        let input = Input::new(ranges.as_ref().map(RandomAccess::size), ends_at_marker);
        Self {
            input,
            random_access: ranges,
            upstream,
            follow: false,
            tick: None,
            prefetched: None,
        }
    }

    /// Waits for more at the end from now on. Only files and pipes can grow.
    pub(crate) fn follow(&mut self) -> Result<()> {
        match &mut self.upstream {
            Upstream::Memory(_) | Upstream::Remote(_) => {
                return Err(error!(Usage, "only a local file or a pipe can be followed"));
            }
            Upstream::File(..) => (self.random_access, self.input.size) = (None, None),
            Upstream::Pipe(pipe, _) => {
                let nothing = Pipe::Reader(Box::pin(futures::io::empty()));
                *pipe = std::mem::replace(pipe, nothing).into_chunks();
            }
        }
        self.follow = true;
        self.input.ends_at_marker = true;
        Ok(())
    }

    /// Whether it is a followed file, which unlike a pipe never says that it has ended.
    pub(crate) fn is_followed_file(&self) -> bool {
        self.follow && matches!(self.upstream, Upstream::File(..))
    }

    /// Adds to the input until it holds `at_least` bytes, has ended or has just gone quiet.
    pub(crate) async fn fill(&mut self, at_least: usize, exact: bool) -> Result<()> {
        while self.input.len() < at_least && self.input.flow != Flow::Ended {
            let before = self.input.end();
            let flow_before = self.input.flow;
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
        match &mut self.upstream {
            Upstream::Memory(bytes) => input.push(bytes.slice(start as usize..)),
            Upstream::Remote(ahead) => input.push(ahead.read(start, wanted as u64).await?),
            Upstream::File(file, step) => {
                let size = input
                    .size
                    .map_or_else(|| file.file.metadata().map(|metadata| metadata.len()), Ok)?;
                let count = wanted.saturating_add(4096).max(*step) as u64;
                read_file(
                    &file.file,
                    input,
                    count.min(size.saturating_sub(start)) as usize,
                )?;
                if !self.follow {
                    file.check_unchanged()?;
                }
                *step = (*step * 4).min(MAX_FILE_READ);
                if input.end() == start {
                    if !self.follow || size < start {
                        return Err(error!(
                            Changed,
                            "the file became shorter while it was being read"
                        ));
                    }
                    if input.flow == Flow::Quiet {
                        wait_for_growth(file, start).await?;
                    }
                    return Ok(Flow::Quiet);
                }
            }
            Upstream::Pipe(pipe, given) if self.follow && input.flow == Flow::Open => {
                let tick = self.tick.get_or_insert_with(|| sleep(TICK));
                let read = pin!(read_pipe(pipe, given, input, wanted, exact));
                if let Either::Left((flow, _)) = select(read, tick).await {
                    return flow;
                }
                self.tick = None;
                return Ok(Flow::Quiet);
            }
            Upstream::Pipe(pipe, given) => {
                let _reporter = StallReporter::start("input");
                return read_pipe(pipe, given, input, wanted, exact).await;
            }
        }
        Ok(Flow::Open)
    }

    /// `None` for input that cannot be fetched before its turn.
    pub(crate) fn bytes_to_fetch(&self) -> Option<u64> {
        match &self.upstream {
            Upstream::Memory(_) => Some(0),
            Upstream::Remote(ahead) => Some(ahead.end().saturating_sub(self.input.end())),
            Upstream::File(..) | Upstream::Pipe(..) => None,
        }
    }

    pub(crate) fn prefetch_rest(&mut self) {
        if let Upstream::Remote(ahead) = &mut self.upstream {
            ahead.fetch_from(self.input.end());
        }
    }

    pub(crate) fn seek(&mut self, offset: u64) {
        if let Upstream::File(_, step) = &mut self.upstream
            && offset > self.input.end()
        {
            *step = MIN_FILE_READ;
        }
        self.input.seek(offset);
    }

    /// Starts fetching what the decoder will likely ask for first, if that saves a round trip.
    pub(crate) fn prefetch(&mut self, of_size: impl FnOnce(u64) -> Option<Range<u64>>) {
        if let Some(RandomAccess::Remote(remote)) = &self.random_access {
            let range = of_size(remote.size());
            self.prefetched = range.map(|range| (range.clone(), remote.fetch(vec![range])));
        }
    }

    pub(crate) async fn fetch(&mut self, wanted: &[Range<u64>]) -> Result<()> {
        let fetched = match (self.prefetched.take(), &self.random_access) {
            (Some((range, request)), _) if wanted == std::slice::from_ref(&range) => {
                request.await?
            }
            (_, Some(ranges)) => ranges.fetch(wanted, &CurrentThread).await?,
            (_, None) => return Err(error!(Usage, "this input can only be read front to back")),
        };
        self.input.put_fetched(fetched);
        Ok(())
    }

    /// Makes ranges available, for a format that starts from its footer. A pipe goes to a temporary
    /// file first.
    pub(crate) async fn require_random_access(&mut self, place: &SpillPlace) -> Result<()> {
        if self.random_access.is_some() {
            return Ok(());
        }
        debug!("copying the pipe to a temporary file, since the format starts from its footer");
        let copy = SpillFile::create(place)?;
        while self.input.len() > 0 || self.input.flow != Flow::Ended {
            copy.store(&[self.input.take(self.input.len())])?;
            self.fill(MAX_FILE_READ, false).await?;
        }
        let metadata = copy.file.metadata()?;
        let file = Arc::new(InputFile::new(copy.file, &metadata, None)?);
        self.input = Input::new(Some(file.size), false);
        self.random_access = Some(RandomAccess::File(Arc::clone(&file)));
        self.upstream = Upstream::File(file, MIN_FILE_READ);
        Ok(())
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
