//! Cuts the text into chunks of whole rows. Only the text and the options decide where, unless it is
//! followed.

use std::ops::Range;

use bytes::Bytes;
use memchr::{memchr_iter, memrchr2};

use super::parser::{End, Fault, Head, Opened, Parser, TextFormat};
use super::source::{Source, more};
use crate::codec::decoder::Step;
use crate::codec::encoder::TORN_SIGNATURE;
use crate::codec::input::{Flow, Input};
use crate::codec::request::ScanRequest;
use crate::error::{Error, Result, error};
use crate::format::sniff::check_text;
use crate::settings::limits::{Limit, Limits};

/// The size of the first chunk, and of the head in which a file's dialect must show.
const FIRST_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 1 << 20;
/// Chunks of a wide table grow until each column has about this much of them.
const COLUMN_BYTES: usize = 16 << 10;
/// Offsets in a chunk have 31 bits.
const MAX_ROW_BYTES: usize = (2 << 30) - (1 << 20);

/// Where a chunk lies in its file.
#[derive(Clone)]
pub(super) struct Place {
    /// In the text, which for a plain file is in the file.
    pub(super) range: Range<u64>,
    pub(super) is_plain: bool,
    /// The line and the characters before it in that line. A split does not know them.
    pub(super) start: Option<(u64, u64)>,
    pub(super) lines: usize,
    pub(super) end: End,
}

impl Place {
    /// The place of what is left after `text`, with which this one starts.
    pub(super) fn after(&self, text: &[u8]) -> Self {
        let breaks = line_breaks(text);
        let last_line = memrchr2(b'\n', b'\r', text).map(|at| at + 1);
        let in_line = text[last_line.unwrap_or(0)..].iter();
        let characters = in_line.filter(|byte| **byte as i8 >= -0x40).count() as u64;
        let start = self.start.map(|(line, before)| {
            (
                line + breaks as u64,
                last_line.map_or(before, |_| 0) + characters,
            )
        });
        Self {
            range: self.range.start + text.len() as u64..self.range.end,
            start,
            lines: self.lines.saturating_sub(breaks),
            ..*self
        }
    }

    /// Names its start in `error`.
    pub(super) fn name_in(&self, mut error: Error) -> Error {
        if let Some((line, before)) = self.start {
            error = error.on_line(line, before + 1);
        }
        if self.is_plain {
            error = error.at(self.range.start);
        }
        error
    }

    fn check_not_torn(&self, text: &[u8]) -> Result<()> {
        let torn = || {
            error!(
                Truncated,
                "the writer of this input failed before it had finished"
            )
        };
        match text.ends_with(TORN_SIGNATURE) {
            true => Err(self.after(text).name_in(torn())),
            false => Ok(()),
        }
    }

    /// The error for a fault in `text`, which lies here.
    pub(super) fn error(&self, text: &[u8], fault: Fault) -> Error {
        self.after(&text[..fault.at]).name_in(fault.error)
    }
}

fn line_breaks(text: &[u8]) -> usize {
    match memchr_iter(b'\n', text).count() {
        0 => memchr_iter(b'\r', text).count(),
        count => count,
    }
}

pub(super) enum Framed<T> {
    /// The driver has to do this first.
    Step(Step),
    /// A followed input has nothing whole for now.
    Quiet,
    Ready(T),
}

impl<T> Framed<T> {
    /// What the driver has to do before more can be framed.
    pub(super) fn into_step(self, file: &Input) -> Step {
        match self {
            Self::Step(step) => step,
            _ => more(file),
        }
    }
}

pub(super) struct Framer {
    source: Source,
    /// What is left of the text.
    rest: Place,
    /// The size of the next chunk, and how far a longer row has been searched.
    size: usize,
    window: usize,
    max_size: usize,
    budget_bytes: usize,
    limits: Limits,
    pub(super) has_ended: bool,
    /// Why the text ended early, with the bytes of the last row, which is not whole.
    pub(super) damage: Option<(Error, Range<u64>)>,
}

impl Framer {
    pub(super) fn new(format: &TextFormat, request: &ScanRequest) -> Self {
        Self {
            source: Source::new((format.encoding)(request)),
            rest: Place {
                range: 0..u64::MAX,
                is_plain: true,
                start: Some((1, 0)),
                lines: 0,
                end: End::Row,
            },
            size: FIRST_BYTES,
            window: FIRST_BYTES,
            max_size: CHUNK_BYTES,
            budget_bytes: request.budget_bytes.min(8 * request.max_batch_bytes),
            limits: request.limits,
            has_ended: false,
            damage: None,
        }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.source.is_plain()
    }

    /// The size that chunks grow to.
    pub(super) fn max_size(&self) -> usize {
        self.max_size
    }

    pub(super) fn expect_columns(&mut self, columns: usize) {
        let most = (self.budget_bytes / 32).max(FIRST_BYTES);
        let most = most.min(self.max_row_bytes().max(1));
        self.max_size = columns
            .saturating_mul(COLUMN_BYTES)
            .max(CHUNK_BYTES)
            .min(most);
    }

    /// Reads up to the first row.
    pub(super) fn open(
        &mut self,
        file: &mut Input,
        format: &TextFormat,
        request: &ScanRequest,
    ) -> Result<Framed<Opened>> {
        loop {
            if let Some(step) = self.source.fill(file, self.window + 1) {
                return Ok(Framed::Step(step));
            }
            let damage = self.source.damage.clone();
            self.rest.is_plain = self.source.is_plain();
            let text = self.source.text(file);
            self.rest.range.start = text.position();
            let is_all = text.len() <= self.window;
            let is_whole = is_all && text.flow == Flow::Ended && damage.is_none();
            let held = text.peek(self.window);
            let head = Head {
                text: &held[..held.len().min(self.window)],
                is_whole,
            };
            check_text(head.text)?;
            let opened = (format.open)(&head, request);
            match opened.map_err(|fault| self.rest.error(head.text, fault))? {
                Some(opened) => {
                    self.rest = self.rest.after(&text.take(opened.start));
                    self.expect_columns(opened.parser.names().map_or(0, <[_]>::len));
                    self.window = self.size.min(self.max_size);
                    return Ok(Framed::Ready(opened));
                }
                None if is_all => {
                    self.rest.check_not_torn(head.text)?;
                    return damage.map_or(Ok(Framed::Quiet), Err);
                }
                None => self.widen_window()?,
            }
        }
    }

    fn max_row_bytes(&self) -> usize {
        self.limits.get(Limit::BlockSize).min(MAX_ROW_BYTES as u64) as usize
    }

    fn widen_window(&mut self) -> Result<()> {
        let max = self.max_row_bytes();
        let advice = match max < MAX_ROW_BYTES {
            true => "; if it is sound, raise the option max.block-size",
            false => "",
        };
        if self.window >= max {
            return Err(self.rest.name_in(error!(
                Limit,
                "this row is longer than {max} bytes, as it would be after a quote that is never closed{advice}"
            )));
        }
        self.window = self.window.saturating_mul(2).min(max);
        Ok(())
    }

    /// The next chunk. The last one may be empty.
    pub(super) fn next(
        &mut self,
        file: &mut Input,
        parser: &dyn Parser,
    ) -> Result<Framed<(Place, Bytes)>> {
        loop {
            let left = self.rest.range.end - self.rest.range.start;
            let window = self.window.min(usize::try_from(left).unwrap_or(usize::MAX));
            if let Some(step) = self.source.fill(file, window + 1) {
                return Ok(Framed::Step(step));
            }
            let damage = self.source.damage.clone();
            let text = self.source.text(file);
            let (is_all, flow) = (text.len() <= window, text.flow);
            let held = text.peek(window);
            let held = &held[..held.len().min(window)];
            let has_ended = is_all && flow == Flow::Ended;
            let (mut length, mut end) = (held.len(), End::Row);
            if has_ended && damage.is_none() && !held.ends_with(TORN_SIGNATURE) {
                end = End::Nothing;
            } else if (window as u64) < left || has_ended {
                let found = parser.last_row_end(held);
                length = found.unwrap_or(0);
                let torn = self.rest.check_not_torn(held).err().filter(|_| is_all);
                let rest = self.rest.range.start + length as u64
                    ..self.rest.range.start + held.len() as u64;
                let damage = damage
                    .filter(|_| is_all)
                    .map(|cause| self.rest.after(held).name_in(cause));
                self.damage = damage.or(torn).map(|cause| (cause, rest));
                match found {
                    _ if self.damage.is_some() => end = End::Unknown,
                    Some(_) => {}
                    None if is_all => return Ok(Framed::Quiet),
                    None => {
                        self.widen_window()?;
                        continue;
                    }
                }
            }
            let chunk = text.take(length);
            let mut place = self.rest.clone();
            self.rest = place.after(&chunk);
            place.lines = match place.start.zip(self.rest.start) {
                Some(((first, _), (last, _))) => (last - first) as usize,
                None => line_breaks(&chunk),
            };
            (place.range.end, place.end) = (self.rest.range.start, end);
            self.has_ended = end != End::Row || self.rest.range.is_empty();
            self.size = (self.size * 4).min(self.max_size);
            self.window = self.size;
            return Ok(Framed::Ready((place, chunk)));
        }
    }

    /// Keeps to the rows in `range` of a plain file, where a row starts at each end.
    pub(super) fn keep_to(&mut self, range: &Range<u64>) -> Option<Step> {
        self.rest.range.end = range.end.max(self.rest.range.start);
        (range.start > self.rest.range.start).then(|| {
            (self.rest.range.start, self.rest.start) = (range.start.min(range.end), None);
            Step::Seek(range.start)
        })
    }

    /// Goes back to the start of a file that is not plain, for [`again`](Self::again).
    pub(super) fn restart(&mut self) -> Step {
        self.source = self.source.restarted();
        Step::Seek(0)
    }

    /// The text in `range`, which is after all that was taken since the restart.
    pub(super) fn again(&mut self, file: &mut Input, range: &Range<u64>) -> Result<Framed<Bytes>> {
        loop {
            let position = self.source.text(file).position();
            let wanted = match range.start.saturating_sub(position) {
                0 => (range.end - range.start) as usize,
                gap => gap.min(CHUNK_BYTES as u64) as usize,
            };
            if let Some(step) = self.source.fill(file, wanted) {
                return Ok(Framed::Step(step));
            }
            let text = self.source.text(file);
            // Recognising the layers has moved it.
            if text.position() != position {
                continue;
            }
            let taken = text.take(wanted);
            if taken.len() < wanted {
                return Err(error!(Changed, "the file changed while it was being read"));
            } else if position >= range.start {
                return Ok(Framed::Ready(taken));
            }
        }
    }
}
