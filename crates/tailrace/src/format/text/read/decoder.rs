//! The steps of reading one text file: its head, its types, and then its rows.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_schema::{DataType, Field};

use super::framer::{Framed, Framer, Place};
use super::inference::{Chunk, Inference};
use super::parser::{Parser, TextFormat, Wanted};
use super::table::Table;
use crate::codec::decoder::{Decoder, FileMetadata, Header, Step};
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::error::{ErrorKind, Result, error};
use crate::info::{GroupInfo, Loss};
use crate::schema::inference::Typing;
use crate::schema::projection::Columns;

pub(crate) struct TextDecoder {
    format: &'static TextFormat,
    request: ScanRequest,
    is_inspecting: bool,
    framer: Framer,
    phase: Phase,
}

enum Phase {
    Opening,
    Inferring(Arc<dyn Parser>, Box<Inference>),
    /// With what was inferred, unless the types were given.
    Typed(Arc<dyn Parser>, Option<Box<Inference>>),
    Reading(Reading),
}

struct Reading {
    parser: Arc<dyn Parser>,
    table: Arc<Table>,
    /// The chunks of the first pass that are yet to be handed out, and what they hold.
    chunks: VecDeque<Chunk>,
    held: usize,
    /// Whether rows may follow them.
    goes_on: bool,
    has_restarted: bool,
}

impl TextDecoder {
    pub(crate) fn boxed(
        format: &'static TextFormat,
        request: &ScanRequest,
        is_inspecting: bool,
    ) -> Result<Box<dyn Decoder>> {
        if request.groups.is_some() {
            return Err(error!(
                Usage,
                "text has no row groups or record batches to choose from"
            ));
        }
        let mut request = request.clone();
        // The rows that count are not known until all have their types.
        request.limit.take_if(|_| request.byte_range.is_some());
        Ok(Box::new(Self {
            format,
            framer: Framer::new(format, &request),
            request,
            is_inspecting,
            phase: Phase::Opening,
        }))
    }

    /// Gives the step that has to come before the next phase, if any.
    fn begin(&mut self, parser: Arc<dyn Parser>) -> Result<Option<Step>> {
        let request = &mut self.request;
        if let (Some(names), None) = (parser.names(), &request.types) {
            // A misspelt column need not wait for a pass over the file.
            let text = |name: &Arc<str>| Field::new(&**name, DataType::Utf8, true);
            Table::new(&parser, &names.iter().map(text).collect(), request)?;
        }
        let mut step = None;
        if let Some(range) = request
            .byte_range
            .take_if(|_| request.is_planned && self.framer.is_plain())
        {
            step = self.framer.keep_to(&range);
        }
        self.phase = if request.types.is_none() || self.is_inspecting {
            let inference = Inference::new(&parser, request, self.is_inspecting);
            Phase::Inferring(parser, Box::new(inference))
        } else {
            Phase::Typed(parser, None)
        };
        Ok(step)
    }

    /// Gives the header, or all that an inspector found.
    fn settle(
        &mut self,
        parser: Arc<dyn Parser>,
        inference: Option<Inference>,
        file: &Input,
    ) -> Result<Step> {
        let request = &self.request;
        let types = match (&request.types, &inference) {
            (None, Some(found)) => {
                Typing::new(&request.casts, request.views).columns(&found.shape())
            }
            (given, _) => given.clone().unwrap_or_default(),
        };
        // Without a header, nothing says that a file has a partition key as a column too.
        let types = match (&request.given_names, parser.names()) {
            (Some(names), None) => Wanted::new(&Columns::Named(names.clone())).filter(&types),
            _ => types,
        };
        let goes_on = !inference.as_ref().is_some_and(Inference::has_reached_limit);
        let table = Table::new(&parser, &types, request).map_err(|error| match error.kind() {
            ErrorKind::Usage if !goes_on => {
                error.adding("; only the rows within the limit were looked at")
            }
            _ => error,
        });
        let table = Arc::new(table?);
        let has_seen_all = inference.is_some() && goes_on && self.framer.has_ended;
        let mut chunks = inference.map_or_else(VecDeque::new, |found| found.chunks);
        chunks.retain(|chunk| self.is_in_range(&chunk.place));
        let rows = chunks.iter().map(|chunk| chunk.rows as u64).sum();
        if let Some((cause, _)) = self
            .framer
            .damage
            .as_ref()
            .filter(|_| has_seen_all && !request.salvage)
        {
            return Err(cause.clone());
        }
        if self.is_inspecting {
            let mut found = FileMetadata::new(table.schema());
            found.rows = rows;
            let group = |rows, range| GroupInfo {
                rows,
                range,
                ..GroupInfo::default()
            };
            found.groups = match self.framer.is_plain() {
                true => Vec::from_iter(
                    chunks
                        .into_iter()
                        .map(|it| group(it.rows as u64, it.place.range)),
                ),
                false => vec![group(rows, 0..file.size.unwrap_or(file.end()))],
            };
            found.groups.retain(|group| group.rows > 0);
            return Ok(Step::Info(Box::new(found)));
        }
        for chunk in &mut chunks {
            chunk.kept.take_if(|kept| !table.can_use(kept, chunk.rows));
        }
        let header = Header {
            schema: table.schema(),
            rows: (has_seen_all && !request.salvage).then_some(rows),
            is_empty: (has_seen_all && rows == 0) || parser.names().is_some_and(<[_]>::is_empty),
            metadata: Vec::new(),
        };
        self.phase = Phase::Reading(Reading {
            parser,
            table,
            held: chunks.iter().map(Chunk::memory).sum(),
            chunks,
            goes_on,
            has_restarted: false,
        });
        Ok(Step::Header(header))
    }

    /// A file that is not plain is one group, which starts at its first byte.
    fn is_in_range(&self, place: &Place) -> bool {
        let start = if place.is_plain { place.range.start } else { 0 };
        self.request
            .byte_range
            .as_ref()
            .is_none_or(|range| range.contains(&start))
    }

    fn read(&mut self, reading: &mut Reading, file: &mut Input) -> Result<Step> {
        if let Some(mut chunk) = reading.chunks.pop_front() {
            if chunk.kept.is_none() && chunk.text.is_none() && !chunk.place.is_plain {
                let again = match std::mem::replace(&mut reading.has_restarted, true) {
                    true => self.framer.again(file, &chunk.place.range)?,
                    false => Framed::Step(self.framer.restart()),
                };
                let Framed::Ready(text) = again else {
                    reading.chunks.push_front(chunk);
                    return Ok(again.into_step(file));
                };
                return Ok(Step::Unit(reading.table.unit(chunk.place, Some(text))));
            }
            reading.held -= chunk.memory();
            return Ok(Step::Unit(match chunk.kept.take() {
                Some(kept) => reading.table.kept_unit(kept, chunk.rows),
                None => reading.table.unit(chunk.place, chunk.text),
            }));
        }
        while reading.goes_on && !self.framer.has_ended {
            match self.framer.next(file, &*reading.parser)? {
                Framed::Ready((place, _)) if !self.is_in_range(&place) => {}
                Framed::Ready((place, text)) => {
                    return Ok(Step::Unit(reading.table.unit(place, Some(text))));
                }
                other => return Ok(other.into_step(file)),
            }
        }
        match self.framer.damage.take().filter(|_| reading.goes_on) {
            Some((cause, range)) if self.request.salvage => {
                // It is not known how much is missing, but something is.
                let range = range.start..range.end.max(range.start + 1);
                Ok(Step::Loss(Loss {
                    range,
                    rows: None,
                    cause,
                }))
            }
            Some((cause, _)) => Err(cause),
            None => Ok(Step::Done),
        }
    }
}

impl Decoder for TextDecoder {
    fn step(&mut self, file: &mut Input) -> Result<Step> {
        loop {
            match std::mem::replace(&mut self.phase, Phase::Opening) {
                Phase::Opening => match self.framer.open(file, self.format, &self.request)? {
                    Framed::Ready(opened) => {
                        if let Some(step) = self.begin(opened.parser)? {
                            return Ok(step);
                        }
                    }
                    other => return Ok(other.into_step(file)),
                },
                Phase::Inferring(parser, mut inference) => {
                    let step = inference.step(&mut self.framer, file)?;
                    let inferred = Step::Inferred(inference.shape(), inference.rows);
                    self.phase = match step {
                        Some(_) => Phase::Inferring(parser, inference),
                        None => Phase::Typed(parser, Some(inference)),
                    };
                    return Ok(step.unwrap_or(inferred));
                }
                Phase::Typed(parser, inference) => {
                    return self.settle(parser, inference.map(|it| *it), file);
                }
                Phase::Reading(mut reading) => {
                    let step = self.read(&mut reading, file);
                    self.phase = Phase::Reading(reading);
                    return step;
                }
            }
        }
    }

    fn memory(&self) -> usize {
        match &self.phase {
            Phase::Inferring(_, inference) | Phase::Typed(_, Some(inference)) => inference.memory(),
            Phase::Reading(reading) => reading.held,
            Phase::Opening | Phase::Typed(_, None) => 0,
        }
    }

    fn retype(&mut self, request: &ScanRequest) {
        self.request.types.clone_from(&request.types);
        self.request.columns.clone_from(&request.columns);
    }
}
