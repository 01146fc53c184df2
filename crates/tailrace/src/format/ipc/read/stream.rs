//! Frames the stream format.

use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes;

use super::body::Body;
use super::dictionary::Dictionaries;
use super::frame::{self, Frame, Next};
use super::plan::Plan;
use super::unit::{Gatherer, Need};
use super::{Goal, tally};
use crate::codec::decoder::FileMetadata;
use crate::codec::decoder::{Decoder, Header, Step};
use crate::codec::input::{Flow, Input};
use crate::codec::request::ScanRequest;
use crate::error::{Error, ErrorKind, Result, error};
use crate::format::ipc::CONTINUATION;
use crate::format::ipc::message::Content;
use crate::format::ipc::schema::StoredSchema;
use crate::info::Loss;

pub(crate) struct StreamDecoder {
    options: ScanRequest,
    goal: Goal,
    /// `None` until the first schema.
    stream: Option<Stream>,
    state: State,
    /// Whether the last message had the framing of Arrow 0.15 and later.
    has_new_framing: bool,
    /// What to say once the batches before it have gone out.
    deferred: Option<Result<Step>>,
    info: Option<Box<FileMetadata>>,
    /// The batches met, and the rows given.
    batches: usize,
    rows: u64,
}

/// What holds from one schema message to the next.
struct Stream {
    plan: Arc<Plan>,
    dictionaries: Dictionaries,
    gatherer: Gatherer,
    has_ended: bool,
}

enum State {
    BetweenMessages,
    InBody(Frame),
    /// Salvage met damage, and looks for the end of the input to say how much is lost.
    Losing(Loss),
    Finished,
}

impl Decoder for StreamDecoder {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        if let Some(deferred) = self.deferred.take() {
            // A request is worked out afresh, since bytes may have come meanwhile.
            if !matches!(deferred, Ok(Step::Read { .. } | Step::Seek(_))) {
                return deferred;
            }
        }
        let step = loop {
            if let Some(step) = self.advance(input).transpose() {
                break step;
            }
        };
        // No batch waits for the bytes after it, so a live stream's reader is never behind.
        match self.take_unit() {
            Some(unit) => {
                self.deferred = Some(step);
                Ok(unit)
            }
            None => step,
        }
    }
}

impl StreamDecoder {
    pub(crate) fn new(options: &ScanRequest, goal: Goal) -> Result<Self> {
        let options = goal.options(options);
        if options
            .groups
            .as_ref()
            .is_some_and(|groups| !groups.is_sorted_by(|a, b| a < b))
        {
            return Err(error!(
                Usage,
                "an IPC stream gives its batches only in order, and each once"
            ));
        }
        let state = State::BetweenMessages;
        Ok(Self {
            options,
            goal,
            stream: None,
            state,
            has_new_framing: false,
            deferred: None,
            info: None,
            batches: 0,
            rows: 0,
        })
    }

    fn take_unit(&mut self) -> Option<Step> {
        self.stream.as_mut()?.gatherer.take().map(Step::Unit)
    }

    fn advance(&mut self, input: &mut Input) -> Result<Option<Step>> {
        let (start, rows, advanced) =
            match std::mem::replace(&mut self.state, State::BetweenMessages) {
                State::BetweenMessages => (input.position(), None, self.start_message(input)),
                State::InBody(frame) => {
                    let rows = match &frame.message.content {
                        Content::Batch(layout) => Some(layout.rows as u64),
                        _ => None,
                    };
                    (frame.range.start, rows, self.end_message(frame, input))
                }
                State::Losing(loss) => return Ok(Some(self.lose_the_rest(loss, input))),
                State::Finished => {
                    return Ok(Some(self.info.take().map_or(Step::Done, Step::Info)));
                }
            };
        advanced.or_else(|cause| {
            let is_damage = !matches!(cause.kind(), ErrorKind::Schema | ErrorKind::Usage);
            if !(self.options.salvage && is_damage && self.stream.is_some()) {
                return Err(if cause.kind() == ErrorKind::Usage {
                    cause
                } else {
                    cause.at(start)
                });
            }
            let rows = rows.filter(|_| cause.kind() == ErrorKind::Truncated);
            self.state = State::Losing(Loss {
                range: start..start,
                rows,
                cause: cause.at(start),
            });
            Ok(None)
        })
    }

    /// Nothing after damaged framing is trusted: a lost message may have replaced a dictionary.
    fn lose_the_rest(&mut self, mut loss: Loss, input: &mut Input) -> Step {
        input.skip(input.len());
        if input.size.is_none() && input.flow == Flow::Open && !input.ends_at_marker {
            self.state = State::Losing(loss);
            return Step::Read {
                at_least: 1,
                exact: false,
            };
        }
        loss.range.end = input.size.unwrap_or(input.end());
        self.state = State::Finished;
        match self.goal {
            Goal::Batches => Step::Loss(loss),
            Goal::Info => self.info.take().map_or(Step::Done, Step::Info),
        }
    }

    fn start_message(&mut self, input: &mut Input) -> Result<Option<Step>> {
        if self.stream.is_some() && self.has_all_that_is_wanted(input.position()) {
            self.state = State::Finished;
            return Ok(None);
        }
        match (self.next_frame(input)?, &mut self.stream) {
            (Next::Wait(step), _) => return Ok(Some(step)),
            (Next::Frame(frame), _) => self.state = State::InBody(frame),
            (Next::End, None) => {
                return Err(error!(Truncated, "the stream ends before its schema"));
            }
            (Next::EndMarker, None) => return Err(error!(Corrupt, "the stream has no schema")),
            (Next::EndMarker, Some(stream)) if !input.ends_at_marker && !self.options.follow => {
                stream.has_ended = true;
            }
            (Next::EndMarker | Next::End, Some(_)) => {
                if let Some(missing) = self
                    .options
                    .groups
                    .iter()
                    .flatten()
                    .find(|group| **group >= self.batches)
                {
                    return Err(error!(
                        Usage,
                        "there is no batch {missing}: the stream has {}", self.batches
                    ));
                }
                self.state = State::Finished;
            }
        }
        Ok(None)
    }

    /// Any four bytes could be a length in the old framing, so this says when they are no message.
    fn next_frame(&mut self, input: &mut Input) -> Result<Next> {
        let head = input.peek(CONTINUATION.len());
        let head = &head[..head.len().min(CONTINUATION.len())];
        let is_new = CONTINUATION.starts_with(head);
        let is_stray = !is_new && head.iter().any(|byte| *byte != 0);
        let has_ended = self.stream.as_ref().is_some_and(|stream| stream.has_ended);
        if is_stray && self.has_new_framing && !has_ended {
            return Err(error!(
                Corrupt,
                "no message starts where the one before it ends"
            ));
        }
        // The old framing's end marker is what a crash leaves where data never reached the disk.
        if head == [0; 4] && self.has_new_framing && !has_ended {
            return Err(error!(
                Truncated,
                "the stream is cut off: there are zeros where a message should start"
            ));
        }
        match frame::next(input, &self.options.limits) {
            Err(_) if is_stray && has_ended => Err(error!(
                Corrupt,
                "the bytes after the end marker are not another stream"
            )),
            Ok(Next::Frame(frame)) => {
                self.has_new_framing = is_new;
                Ok(Next::Frame(frame))
            }
            other => other,
        }
    }

    fn has_all_that_is_wanted(&self, position: u64) -> bool {
        let ScanRequest {
            limit,
            groups,
            byte_range,
            salvage,
            ..
        } = &self.options;
        // Under salvage, rows that were counted may yet be lost.
        limit.is_some_and(|limit| self.rows >= limit && !salvage)
            || groups
                .as_ref()
                .is_some_and(|groups| groups.last().is_none_or(|last| *last < self.batches))
            || byte_range
                .as_ref()
                .is_some_and(|range| position >= range.end)
    }

    fn needs_body(&self, frame: &Frame) -> Result<bool> {
        let stream = self.stream.as_ref().filter(|stream| !stream.has_ended);
        let needed = match (&frame.message.content, stream) {
            (Content::Schema(_), _) => false,
            (_, None) => {
                return Err(error!(
                    Corrupt,
                    "a stream starts with a batch instead of its schema"
                ));
            }
            (Content::Dictionary { id, .. }, Some(Stream { plan, .. })) => {
                plan.dictionaries[plan.dictionary_of_id(*id)?].wanted
            }
            (Content::Batch(layout), Some(stream)) => {
                stream.plan.check(layout)?;
                let ScanRequest {
                    groups, byte_range, ..
                } = &self.options;
                groups
                    .as_ref()
                    .is_none_or(|groups| groups.binary_search(&self.batches).is_ok())
                    && byte_range
                        .as_ref()
                        .is_none_or(|range| range.contains(&frame.range.start))
            }
        };
        Ok(needed && self.goal == Goal::Batches)
    }

    fn end_message(&mut self, frame: Frame, input: &mut Input) -> Result<Option<Step>> {
        let body = if self.needs_body(&frame)? {
            frame::take_body(input, frame.range.end)?.map(Some)
        } else {
            frame::skip_body(input, frame.range.end)?.map_or(Ok(None), Err)
        };
        match body {
            Ok(body) => self.accept(frame, body),
            Err(step) => {
                self.state = State::InBody(frame);
                Ok(Some(step))
            }
        }
    }

    fn accept(
        &mut self,
        Frame { message, range }: Frame,
        body: Option<Bytes>,
    ) -> Result<Option<Step>> {
        match (message.content, &mut self.stream) {
            (Content::Schema(schema), _) => return self.begin_stream(&schema),
            (
                Content::Dictionary {
                    id,
                    is_delta,
                    layout,
                },
                Some(Stream {
                    plan, dictionaries, ..
                }),
            ) => {
                if let Some(info) = &mut self.info {
                    tally::add_dictionary(info, plan, id, &layout)?;
                } else if let Some(body) = body {
                    let index = plan.dictionary_of_id(id)?;
                    dictionaries.add(plan, index, is_delta, range.start, layout, body);
                }
            }
            (
                Content::Batch(layout),
                Some(Stream {
                    plan,
                    dictionaries,
                    gatherer,
                    ..
                }),
            ) => {
                self.batches += 1;
                if let Some(info) = &mut self.info {
                    tally::add_batch(info, plan, range, &layout)?;
                } else if let Some(body) = body {
                    self.rows = self.rows.saturating_add(layout.rows as u64);
                    gatherer.add(
                        range,
                        Need::Nothing(Body::whole(layout, body)),
                        dictionaries,
                    );
                    if gatherer.is_full() {
                        return Ok(self.take_unit());
                    }
                }
            }
            (_, None) => unreachable!("`needs_body` refuses a message before the schema"),
        }
        Ok(None)
    }

    fn begin_stream(&mut self, schema: &StoredSchema) -> Result<Option<Step>> {
        let mut plan = Plan::new(schema, &self.options);
        if let Some(first) = self.stream.as_ref().map(|stream| &stream.plan) {
            let later = plan
                .as_mut()
                .map_err(|cause| error!(Schema, "a later stream differs: {cause}"))?;
            check_agreement(&first.schema, &later.schema)?;
            later.selection = first.selection.clone();
        }
        let plan = Arc::new(plan?);
        let step = match self.goal {
            _ if self.stream.is_some() => self.take_unit(),
            Goal::Batches => {
                let schema = Arc::clone(&plan.selection.schema);
                Some(Step::Header(Header {
                    schema,
                    rows: None,
                    metadata: Vec::new(),
                }))
            }
            Goal::Info => {
                self.info = Some(tally::begin(&plan));
                None
            }
        };
        let (dictionaries, gatherer) = (
            Dictionaries::new(&plan),
            Gatherer::new(Arc::clone(&plan), &self.options),
        );
        self.stream = Some(Stream {
            plan,
            dictionaries,
            gatherer,
            has_ended: false,
        });
        Ok(step)
    }
}

/// A field's metadata counts, since it may hold a unit or scale. The schema's own does not.
fn check_agreement(first: &Schema, later: &Schema) -> Result<()> {
    let (first, later) = (first.fields(), later.fields());
    let differs =
        |what: String| Error::new(ErrorKind::Schema, format_args!("a later stream has {what}"));
    if first.len() != later.len() {
        return Err(differs(format!(
            "{} columns where the first has {}",
            later.len(),
            first.len()
        )));
    }
    match first
        .iter()
        .zip(later)
        .find(|(first, later)| first != later)
    {
        Some((first, later)) => {
            Err(differs(format!("{later} where the first has {first}")).in_column(first.name()))
        }
        None => Ok(()),
    }
}
