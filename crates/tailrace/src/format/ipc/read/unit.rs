//! Collects record batch messages into units of work, and decodes them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::array::ColumnReader;
use super::body::MessageBody;
use super::dictionary::Dictionaries;
use super::footer::Block;
use super::plan::BatchPlan;
use crate::array::size::ARRAY_OVERHEAD;
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::codec::request::ScanRequest;
use crate::codec::workers::Workers;
use crate::compress::Codec;
use crate::error::{Error, Result};
use crate::format::ipc::batch_layout::BatchLayout;
use crate::format::ipc::parallel::{JOB_BYTES, map_if_large};
use crate::info::Loss;
use crate::schema::projection::Pick;
use crate::settings::limits::Limit;

/// Where a unit gets the bytes of one record batch message.
pub(super) enum MessageBytes {
    /// The decoder has already read the body.
    Loaded(MessageBody),
    /// The whole block is fetched, unless its bytes came with the footer.
    Block(Block, Option<Bytes>),
    /// Only these ranges of the body are fetched.
    Parts {
        layout: BatchLayout,
        body_start: u64,
        parts: Vec<Range<usize>>,
    },
}

/// What all units of one stream or file share.
struct UnitContext {
    plan: Arc<BatchPlan>,
    salvage: bool,
    /// The last unit's ratio of decompressed to stored bytes. It is the estimate for the next unit,
    /// since only the bodies hold the true sizes.
    compression_ratio: AtomicUsize,
}

/// Collects the messages of the next unit.
pub(super) struct UnitBuilder {
    context: Arc<UnitContext>,
    messages: Vec<(Range<u64>, MessageBytes, Dictionaries)>,
    /// The ranges of the file to fetch.
    ranges: Vec<Range<u64>>,
    /// The stored bytes, plus the overhead of the arrays.
    held: usize,
    /// The decompressed size of the messages whose bodies are at hand.
    decompressed_bytes: usize,
    /// The stored size of the messages whose decompressed size is not known yet.
    unsized_bytes: usize,
}

impl UnitBuilder {
    pub(super) fn new(plan: Arc<BatchPlan>, options: &ScanRequest) -> Self {
        Self::empty(Arc::new(UnitContext {
            plan,
            salvage: options.salvage,
            compression_ratio: AtomicUsize::new(2),
        }))
    }

    fn empty(context: Arc<UnitContext>) -> Self {
        Self {
            context,
            messages: Vec::new(),
            ranges: Vec::new(),
            held: 0,
            decompressed_bytes: 0,
            unsized_bytes: 0,
        }
    }

    /// Adds the message that lies at `range`.
    pub(super) fn add(
        &mut self,
        range: Range<u64>,
        message_bytes: MessageBytes,
        dictionaries: &Dictionaries,
    ) {
        let plan = &self.context.plan;
        let stored = match &message_bytes {
            MessageBytes::Loaded(body) => {
                self.decompressed_bytes = self
                    .decompressed_bytes
                    .saturating_add(decompressed_len(plan, body).unwrap_or(0));
                body.len()
            }
            MessageBytes::Block(block, bytes) => {
                match self.ranges.last_mut() {
                    _ if bytes.is_some() => {}
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => self
                        .ranges
                        .push(range.start - block.padding() as u64..range.end),
                }
                self.unsized_bytes += block.len();
                block.len()
            }
            MessageBytes::Parts {
                layout,
                body_start,
                parts,
            } => {
                self.ranges.extend(
                    parts
                        .iter()
                        .map(|part| body_start + part.start as u64..body_start + part.end as u64),
                );
                let stored = parts.iter().map(Range::len).sum();
                self.unsized_bytes += if layout.codec == Codec::None {
                    0
                } else {
                    stored
                };
                stored
            }
        };
        self.held += stored + ARRAY_OVERHEAD * (plan.selection.picks.len() + 1);
        self.messages
            .push((range, message_bytes, dictionaries.clone()));
    }

    pub(super) fn is_full(&self) -> bool {
        self.held.saturating_add(self.decompressed_bytes) >= JOB_BYTES
    }

    /// The unit for the messages added since the last one, if there are any.
    pub(super) fn take(&mut self) -> Option<Unit> {
        if self.messages.is_empty() {
            return None;
        }
        let Self {
            context,
            messages,
            ranges,
            held,
            decompressed_bytes,
            unsized_bytes,
        } = std::mem::replace(self, Self::empty(Arc::clone(&self.context)));
        let room = decompressed_bytes.saturating_add(
            unsized_bytes.saturating_mul(context.compression_ratio.load(Ordering::Relaxed)),
        );
        let work = move |fetched: Vec<Bytes>, workers: &dyn Workers| {
            let mut fetched = FetchedRanges {
                ranges: fetched.into_iter(),
                current: Bytes::new(),
            };
            let loaded = messages
                .into_iter()
                .map(|(range, message_bytes, dictionaries)| {
                    let body = fetched.body(message_bytes, &context.plan);
                    let decompressed = body
                        .as_ref()
                        .map_or(Ok(0), |body| decompressed_len(&context.plan, body));
                    LoadedMessage {
                        range,
                        body,
                        decompressed,
                        dictionaries,
                    }
                });
            let loaded: VecDeque<_> = loaded.collect();
            let needed = loaded
                .iter()
                .map(LoadedMessage::decompressed_bytes)
                .fold(0, usize::saturating_add);
            if unsized_bytes > 0 {
                context
                    .compression_ratio
                    .store(needed.div_ceil(unsized_bytes), Ordering::Relaxed);
            }
            decode_messages(context, loaded, held, room, workers)
        };
        Some(Unit {
            ranges,
            memory: held.saturating_add(room),
            work: Box::new(work),
        })
    }
}

/// A unit's fetched ranges, which its messages consume in order.
struct FetchedRanges {
    ranges: std::vec::IntoIter<Bytes>,
    current: Bytes,
}

impl FetchedRanges {
    fn take(&mut self, len: usize) -> Bytes {
        if self.current.is_empty() {
            self.current = self.ranges.next().unwrap_or_default();
        }
        self.current.split_to(len)
    }

    fn body(&mut self, message_bytes: MessageBytes, plan: &BatchPlan) -> Result<MessageBody> {
        match message_bytes {
            MessageBytes::Loaded(body) => Ok(body),
            MessageBytes::Block(block, bytes) => {
                let mut bytes = bytes.unwrap_or_else(|| {
                    if self.current.is_empty() {
                        self.take(block.padding());
                    }
                    self.take(block.len())
                });
                let layout = block.batch(&bytes.split_to(block.metadata_len), plan)?;
                Ok(MessageBody::whole(layout, bytes))
            }
            MessageBytes::Parts { layout, parts, .. } => Ok(MessageBody::partial(
                layout,
                &parts,
                parts.iter().map(|part| self.take(part.len())),
            )),
        }
    }
}

/// A message whose bytes are at hand.
struct LoadedMessage {
    range: Range<u64>,
    body: Result<MessageBody>,
    decompressed: Result<usize>,
    dictionaries: Dictionaries,
}

impl LoadedMessage {
    fn decompressed_bytes(&self) -> usize {
        *self.decompressed.as_ref().unwrap_or(&0)
    }

    fn decode(&self, plan: &BatchPlan, workers: &dyn Workers) -> Result<RecordBatch> {
        let body = self.body.as_ref().map_err(Error::clone)?;
        let decompressed = self.decompressed.clone()?;
        let dictionaries = &self.dictionaries.lookup();
        let reader = ColumnReader {
            plan,
            body,
            dictionaries,
            bytes: body.layout.body_len + decompressed,
        };
        let rows = reader.check_len(body.layout.rows as u64)?;
        let column = |pick: &Pick| {
            let node = &plan.columns[pick.index];
            let column = reader.column(node, plan.span(pick.index, &body.layout), workers);
            column.map_err(|cause| cause.in_column(node.field.name()))
        };
        let columns = map_if_large(
            body.len() + decompressed,
            workers,
            &plan.selection.picks,
            column,
        );
        plan.selection.batch(columns?, rows)
    }
}

fn decompressed_len(plan: &BatchPlan, body: &MessageBody) -> Result<usize> {
    if body.layout.codec == Codec::None {
        return Ok(0);
    }
    let spans = plan
        .selection
        .picks
        .iter()
        .map(|pick| plan.span(pick.index, &body.layout));
    let claimed = spans
        .map(|span| body.decompressed_len(&span))
        .fold(0, u64::saturating_add);
    plan.limits.check(Limit::DecompressedSize, claimed)
}

/// Decodes messages for as long as they decompress into about `room` bytes. The rest go to a later
/// unit, which reserves what they need. `held` is the size of the messages as stored.
fn decode_messages(
    context: Arc<UnitContext>,
    mut loaded: VecDeque<LoadedMessage>,
    held: usize,
    room: usize,
    workers: &dyn Workers,
) -> Result<Decoded> {
    let mut decoded = Decoded::default();
    let mut left = room.saturating_add(room / 4).saturating_add(JOB_BYTES);
    while let Some(message) = loaded
        .front()
        .filter(|message| message.decompressed_bytes() <= left)
    {
        left -= message.decompressed_bytes();
        match message.decode(&context.plan, workers) {
            Ok(batch) => {
                let stored = message.body.as_ref().map_or(0, MessageBody::len);
                decoded.memory +=
                    stored + message.decompressed_bytes() + ARRAY_OVERHEAD * batch.num_columns();
                decoded.batches.push(batch);
            }
            Err(cause) if context.salvage => decoded.losses.push(Loss {
                range: message.range.clone(),
                rows: message
                    .body
                    .as_ref()
                    .ok()
                    .map(|body| body.layout.rows as u64),
                cause: cause.at(message.range.start),
            }),
            Err(cause) if decoded.batches.is_empty() => return Err(cause.at(message.range.start)),
            // The batches before the error are delivered first. The next unit hits it again.
            Err(_) => break,
        }
        loaded.pop_front();
    }
    if let Some(room) = loaded.front().map(LoadedMessage::decompressed_bytes) {
        let work =
            move |_, workers: &dyn Workers| decode_messages(context, loaded, held, room, workers);
        let unit = Unit {
            ranges: Vec::new(),
            memory: held.saturating_add(room),
            work: Box::new(work),
        };
        decoded.rest = Some(Rest { unit, held });
    }
    Ok(decoded)
}
