//! Decodes the streaming format (Columnar Format, "IPC Streaming Format"). Concatenated streams
//! with the same fields read as one.

use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes;

use super::body::MessageBody;
use super::dictionary::Dictionaries;
use super::frame::{self, Frame, NextMessage};
use super::plan::BatchPlan;
use super::unit::{MessageBytes, UnitBuilder};
use super::{DecodeMode, inspect};
use crate::codec::decoder::{Decoder, FileMetadata, Header, Step};
use crate::codec::input::{Flow, Input};
use crate::codec::request::ScanRequest;
use crate::codec::row_limit::RowLimit;
use crate::error::{Error, ErrorKind, Result, error};
use crate::format::ipc::CONTINUATION;
use crate::format::ipc::message::MessageContent;
use crate::format::ipc::schema::IpcSchema;
use crate::info::Loss;

pub(crate) struct StreamDecoder {
    options: ScanRequest,
    mode: DecodeMode,
    /// `None` until the first schema.
    stream: Option<CurrentStream>,
    state: StreamState,
    /// Whether the last message had a continuation indicator, as since Arrow 0.15.
    had_continuation: bool,
    /// The step to return once the unit with the batches before it has been returned.
    deferred: Option<Result<Step>>,
    info: Option<Box<FileMetadata>>,
    /// The record batches seen so far, selected or not.
    batches: usize,
    limit: RowLimit,
}

/// The state of one of the concatenated streams, from its schema message on.
struct CurrentStream {
    plan: Arc<BatchPlan>,
    dictionaries: Dictionaries,
    unit_builder: UnitBuilder,
    has_ended: bool,
}

enum StreamState {
    BetweenMessages,
    InBody(Frame),
    /// Salvage found damage, and reads to the end of the input to report how much is lost.
    SkippingToEnd(Loss),
    Finished,
}

impl Decoder for StreamDecoder {
    fn step(&mut self, input: &mut Input) -> Result<Step> {
        if let Some(deferred) = self.deferred.take() {
            // A request for input is worked out again, since bytes may have arrived meanwhile.
            if !matches!(deferred, Ok(Step::Read { .. } | Step::Seek(_))) {
                return deferred;
            }
        }
        let mut step = loop {
            if let Some(step) = self.advance(input).transpose() {
                break step;
            }
        };

        if let Ok(Step::Header(header)) = &mut step {
            header.is_empty = frame::has_no_rows(input, &self.options.limits);
        }
        // A unit never waits for later bytes, so the reader of a live stream does not lag.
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
    pub(crate) fn new(options: &ScanRequest, mode: DecodeMode) -> Result<Self> {
        let options = mode.narrow(options);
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
        Ok(Self {
            limit: RowLimit::for_decoder(&options),
            options,
            mode,
            stream: None,
            state: StreamState::BetweenMessages,
            had_continuation: false,
            deferred: None,
            info: None,
            batches: 0,
        })
    }

    fn take_unit(&mut self) -> Option<Step> {
        self.stream.as_mut()?.unit_builder.take().map(Step::Unit)
    }

    fn advance(&mut self, input: &mut Input) -> Result<Option<Step>> {
        let (start, rows, advanced) =
            match std::mem::replace(&mut self.state, StreamState::BetweenMessages) {
                StreamState::BetweenMessages => (input.position(), None, self.start_message(input)),
                StreamState::InBody(frame) => {
                    let rows = match &frame.message.content {
                        MessageContent::Batch(layout) => Some(layout.rows as u64),
                        _ => None,
                    };
                    (frame.range.start, rows, self.end_message(frame, input))
                }
                StreamState::SkippingToEnd(loss) => return Ok(Some(self.skip_to_end(loss, input))),
                StreamState::Finished => {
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
            self.state = StreamState::SkippingToEnd(Loss {
                range: start..start,
                rows,
                cause: cause.at(start),
            });
            Ok(None)
        })
    }

    /// Nothing after damaged framing is trusted: a lost message may have replaced a dictionary.
    fn skip_to_end(&mut self, mut loss: Loss, input: &mut Input) -> Step {
        input.skip(input.len());
        if input.size.is_none() && input.flow == Flow::Open && !input.ends_at_marker {
            self.state = StreamState::SkippingToEnd(loss);
            return Step::Read {
                at_least: 1,
                exact: false,
            };
        }
        loss.range.end = input.size.unwrap_or(input.end());
        self.state = StreamState::Finished;
        match self.mode {
            DecodeMode::Batches => Step::Loss(loss),
            DecodeMode::Inspect => self.info.take().map_or(Step::Done, Step::Info),
        }
    }

    fn start_message(&mut self, input: &mut Input) -> Result<Option<Step>> {
        if self.stream.is_some() && self.is_request_satisfied(input.position()) {
            self.state = StreamState::Finished;
            return Ok(None);
        }
        match (self.next_frame(input)?, &mut self.stream) {
            (NextMessage::Wait(step), _) => return Ok(Some(step)),
            (NextMessage::Frame(frame), _) => self.state = StreamState::InBody(frame),
            (NextMessage::End, None) => {
                return Err(error!(Truncated, "the stream ends before its schema"));
            }
            (NextMessage::EndMarker, None) => {
                return Err(error!(Corrupt, "the stream has no schema"));
            }
            (NextMessage::EndMarker, Some(stream))
                if !input.ends_at_marker && !self.options.follow =>
            {
                stream.has_ended = true;
            }
            (end @ (NextMessage::EndMarker | NextMessage::End), Some(stream)) => {
                let lacks_marker = matches!(end, NextMessage::End) && !stream.has_ended;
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
                self.state = StreamState::Finished;
                if lacks_marker && self.mode == DecodeMode::Batches {
                    return Ok(Some(Step::Loss(missing_end_marker(input.position()))));
                }
            }
        }
        Ok(None)
    }

    /// Reads the next message. Without a continuation indicator any four bytes pass for a length,
    /// so this also detects bytes that cannot start a message here.
    fn next_frame(&mut self, input: &mut Input) -> Result<NextMessage> {
        let head = input.peek(CONTINUATION.len());
        let head = &head[..head.len().min(CONTINUATION.len())];
        let has_continuation = CONTINUATION.starts_with(head);
        let is_stray = !has_continuation && head.iter().any(|byte| *byte != 0);
        let has_ended = self.stream.as_ref().is_some_and(|stream| stream.has_ended);
        if is_stray && self.had_continuation && !has_ended {
            return Err(error!(
                Corrupt,
                "no message starts where the one before it ends"
            ));
        }
        // Four zeros were the end marker before Arrow 0.15, and DuckDB kept it. Unless they are the very
        // end, they are more likely data that a crash kept from reaching the disk.
        let is_zeros = head == [0; 4] && self.had_continuation && !has_ended;
        if is_zeros && input.len() == 4 && input.flow != Flow::Ended && !self.options.follow {
            return Ok(NextMessage::Wait(Step::Read {
                at_least: 5,
                exact: false,
            }));
        }
        if is_zeros && (input.len() > 4 || self.options.follow) {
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
            Ok(NextMessage::Frame(frame)) => {
                self.had_continuation = has_continuation;
                Ok(NextMessage::Frame(frame))
            }
            other => other,
        }
    }

    fn is_request_satisfied(&self, position: u64) -> bool {
        let ScanRequest {
            groups, byte_range, ..
        } = &self.options;
        self.limit.is_reached()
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
            (MessageContent::Schema(_), _) => false,
            (_, None) => {
                return Err(error!(
                    Corrupt,
                    "a stream starts with a batch instead of its schema"
                ));
            }
            (MessageContent::Dictionary(dictionary), Some(CurrentStream { plan, .. })) => {
                plan.dictionaries[plan.dictionary_of_id(dictionary.id)?].wanted
            }
            (MessageContent::Batch(layout), Some(stream)) => {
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
        Ok(needed && self.mode == DecodeMode::Batches)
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
                self.state = StreamState::InBody(frame);
                Ok(Some(step))
            }
        }
    }

    fn accept(&mut self, frame: Frame, body: Option<Bytes>) -> Result<Option<Step>> {
        let Frame { message, range } = frame;
        match (message.content, &mut self.stream) {
            (MessageContent::Schema(schema), _) => return self.begin_stream(&schema),
            (
                MessageContent::Dictionary(dictionary),
                Some(CurrentStream {
                    plan, dictionaries, ..
                }),
            ) => {
                if let Some(info) = &mut self.info {
                    inspect::add_dictionary(info, plan, dictionary.id, &dictionary.layout)?;
                } else if let Some(body) = body {
                    let index = plan.dictionary_of_id(dictionary.id)?;
                    dictionaries.add(plan, index, range.start, dictionary, body);
                }
            }
            (
                MessageContent::Batch(layout),
                Some(CurrentStream {
                    plan,
                    dictionaries,
                    unit_builder,
                    ..
                }),
            ) => {
                self.batches += 1;
                if let Some(info) = &mut self.info {
                    inspect::add_batch(info, plan, range, &layout)?;
                } else if let Some(body) = body {
                    self.limit.count(layout.rows as u64);
                    unit_builder.add(
                        range,
                        MessageBytes::Loaded(MessageBody::whole(layout, body)),
                        dictionaries,
                    );
                    if unit_builder.is_full() {
                        return Ok(self.take_unit());
                    }
                }
            }
            (_, None) => unreachable!("`needs_body` refuses a message before the schema"),
        }
        Ok(None)
    }

    fn begin_stream(&mut self, schema: &IpcSchema) -> Result<Option<Step>> {
        let mut plan = BatchPlan::new(schema, &self.options);
        if let Some(first) = self.stream.as_ref().map(|stream| &stream.plan) {
            let later = plan
                .as_mut()
                .map_err(|cause| error!(Schema, "a later stream differs: {cause}"))?;
            check_same_fields(&first.schema, &later.schema)?;
            later.selection = first.selection.clone();
        }
        let plan = Arc::new(plan?);
        let step = match self.mode {
            _ if self.stream.is_some() => self.take_unit(),
            DecodeMode::Batches => {
                let schema = Arc::clone(&plan.selection.schema);
                Some(Step::Header(Header {
                    schema,
                    rows: None,
                    is_empty: false,
                    metadata: Vec::new(),
                }))
            }
            DecodeMode::Inspect => {
                self.info = Some(inspect::empty_metadata(&plan));
                None
            }
        };
        let dictionaries = Dictionaries::new(&plan);
        let unit_builder = UnitBuilder::new(Arc::clone(&plan), &self.options);
        self.stream = Some(CurrentStream {
            plan,
            dictionaries,
            unit_builder,
            has_ended: false,
        });
        Ok(step)
    }
}

/// The format lets a writer end a stream by closing it, so this is no error. But it is also what a
/// writer that was killed between two messages leaves.
fn missing_end_marker(end: u64) -> Loss {
    Loss {
        range: end..end,
        rows: None,
        cause: error!(
            Truncated,
            "the stream has no end marker, so it may have been cut short"
        )
        .at(end),
    }
}

/// Fails unless a later stream has the first one's fields. Field metadata must match, since it may
/// hold a unit or scale; schema metadata need not.
fn check_same_fields(first: &Schema, later: &Schema) -> Result<()> {
    let first = first.fields();
    let later = later.fields();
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
