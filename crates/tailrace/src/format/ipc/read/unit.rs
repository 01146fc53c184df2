//! Gathers record batch messages into units of work, and runs those.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::array::Source;
use super::body::Body;
use super::dictionary::Dictionaries;
use super::footer::Block;
use super::plan::Plan;
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::codec::request::ScanRequest;
use crate::codec::workers::Workers;
use crate::compress::Codec;
use crate::error::{Error, Result};
use crate::format::ipc::message::Layout;
use crate::format::ipc::{JOB_BYTES, map_if_large};
use crate::info::Loss;
use crate::schema::projection::Pick;
use crate::settings::limits::Limit;

/// About what an array costs beyond its buffers.
const ARRAY_BYTES: usize = 128;

/// How a unit comes by one record batch message.
pub(super) enum Need {
    /// It was read already.
    Nothing(Body),
    /// It is fetched whole, unless its bytes are here.
    Block(Block, Option<Bytes>),
    /// These ranges of the body, which starts at this offset, are fetched.
    Parts(Layout, u64, Vec<Range<usize>>),
}

/// What all units of one stream or file share.
struct Shared {
    plan: Arc<Plan>,
    salvage: bool,
    /// How many times its stored size the last unit took. Only a body tells its decompressed size.
    growth: AtomicUsize,
}

/// The messages for the next unit.
pub(super) struct Gatherer {
    shared: Arc<Shared>,
    messages: Vec<(Range<u64>, Need, Dictionaries)>,
    ranges: Vec<Range<u64>>,
    /// The bytes stored, and those of the arrays' own structures.
    held: usize,
    /// The bytes to be decompressed into, where the messages say.
    known_growth: usize,
    /// The stored bytes of the other messages.
    unknown: usize,
}

impl Gatherer {
    pub(super) fn new(plan: Arc<Plan>, options: &ScanRequest) -> Self {
        Self::empty(Arc::new(Shared {
            plan,
            salvage: options.salvage,
            growth: AtomicUsize::new(2),
        }))
    }

    fn empty(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            messages: Vec::new(),
            ranges: Vec::new(),
            held: 0,
            known_growth: 0,
            unknown: 0,
        }
    }

    /// Adds the message that lies at `range`.
    pub(super) fn add(&mut self, range: Range<u64>, need: Need, dictionaries: &Dictionaries) {
        let plan = &self.shared.plan;
        let stored = match &need {
            Need::Nothing(body) => {
                self.known_growth = self
                    .known_growth
                    .saturating_add(decompressed_len(plan, body).unwrap_or(0));
                body.len()
            }
            Need::Block(block, bytes) => {
                match self.ranges.last_mut() {
                    _ if bytes.is_some() => {}
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => self.ranges.push(range.clone()),
                }
                self.unknown += block.len();
                block.len()
            }
            Need::Parts(layout, start, parts) => {
                self.ranges.extend(
                    parts
                        .iter()
                        .map(|part| start + part.start as u64..start + part.end as u64),
                );
                let stored = parts.iter().map(Range::len).sum();
                self.unknown += if layout.codec == Codec::None {
                    0
                } else {
                    stored
                };
                stored
            }
        };
        self.held += stored + ARRAY_BYTES * (plan.selection.picks.len() + 1);
        self.messages.push((range, need, dictionaries.clone()));
    }

    pub(super) fn is_full(&self) -> bool {
        self.held.saturating_add(self.known_growth) >= JOB_BYTES
    }

    /// The unit for the messages added since the last one, if there are any.
    pub(super) fn take(&mut self) -> Option<Unit> {
        if self.messages.is_empty() {
            return None;
        }
        let Self {
            shared,
            messages,
            ranges,
            held,
            known_growth,
            unknown,
        } = std::mem::replace(self, Self::empty(Arc::clone(&self.shared)));
        let room = known_growth
            .saturating_add(unknown.saturating_mul(shared.growth.load(Ordering::Relaxed)));
        let work = move |fetched: Vec<Bytes>, workers: &dyn Workers| {
            let mut fetched = Fetched {
                ranges: fetched.into_iter(),
                current: Bytes::new(),
            };
            let ready = messages.into_iter().map(|(range, need, dictionaries)| {
                let body = fetched.body(need, &shared.plan);
                let decompressed = body
                    .as_ref()
                    .map_or(Ok(0), |body| decompressed_len(&shared.plan, body));
                Ready {
                    range,
                    body,
                    decompressed,
                    dictionaries,
                }
            });
            let ready: VecDeque<_> = ready.collect();
            let needed = ready
                .iter()
                .map(Ready::growth)
                .fold(0, usize::saturating_add);
            if unknown > 0 {
                shared
                    .growth
                    .store(needed.div_ceil(unknown), Ordering::Relaxed);
            }
            run(shared, ready, held, room, workers)
        };
        Some(Unit {
            ranges,
            memory: held.saturating_add(room),
            work: Box::new(work),
        })
    }
}

/// A unit's fetched ranges, which its messages take from the front.
struct Fetched {
    ranges: std::vec::IntoIter<Bytes>,
    current: Bytes,
}

impl Fetched {
    fn take(&mut self, len: usize) -> Bytes {
        if self.current.is_empty() {
            self.current = self.ranges.next().unwrap_or_default();
        }
        self.current.split_to(len)
    }

    fn body(&mut self, need: Need, plan: &Plan) -> Result<Body> {
        match need {
            Need::Nothing(body) => Ok(body),
            Need::Block(block, bytes) => {
                let mut bytes = bytes.unwrap_or_else(|| self.take(block.len()));
                let layout = block.batch(&bytes.split_to(block.metadata_len), plan)?;
                Ok(Body::whole(layout, bytes))
            }
            Need::Parts(layout, _, parts) => Ok(Body::partial(
                layout,
                &parts,
                parts.iter().map(|part| self.take(part.len())),
            )),
        }
    }
}

/// A message whose bytes are at hand.
struct Ready {
    range: Range<u64>,
    body: Result<Body>,
    decompressed: Result<usize>,
    dictionaries: Dictionaries,
}

impl Ready {
    fn growth(&self) -> usize {
        *self.decompressed.as_ref().unwrap_or(&0)
    }

    fn decode(&self, plan: &Plan, workers: &dyn Workers) -> Result<RecordBatch> {
        let body = self.body.as_ref().map_err(Error::clone)?;
        let decompressed = self.decompressed.clone()?;
        let dictionaries = &self.dictionaries.lookup();
        let source = Source {
            plan,
            body,
            dictionaries,
            bytes: body.layout.body_len + decompressed,
        };
        let rows = source.length(body.layout.rows as u64)?;
        let column = |pick: &Pick| {
            let node = &plan.columns[pick.index];
            let column = source.column(node, plan.span(pick.index, &body.layout), workers);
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

fn decompressed_len(plan: &Plan, body: &Body) -> Result<usize> {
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

/// Decodes messages while they decompress into about `room`, and leaves the others to a later unit
/// that asks the budget for what they need. `held` is what the messages themselves take.
fn run(
    shared: Arc<Shared>,
    mut ready: VecDeque<Ready>,
    held: usize,
    room: usize,
    workers: &dyn Workers,
) -> Result<Decoded> {
    let mut decoded = Decoded::default();
    let mut left = room.saturating_add(room / 4).saturating_add(JOB_BYTES);
    while let Some(message) = ready.front().filter(|message| message.growth() <= left) {
        left -= message.growth();
        match message.decode(&shared.plan, workers) {
            Ok(batch) => {
                let stored = message.body.as_ref().map_or(0, Body::len);
                decoded.memory += stored + message.growth() + ARRAY_BYTES * batch.num_columns();
                decoded.batches.push(batch);
            }
            Err(cause) if shared.salvage => decoded.losses.push(Loss {
                range: message.range.clone(),
                rows: message
                    .body
                    .as_ref()
                    .ok()
                    .map(|body| body.layout.rows as u64),
                cause: cause.at(message.range.start),
            }),
            Err(cause) if decoded.batches.is_empty() => return Err(cause.at(message.range.start)),
            // The batches before the fault go out first, and the next unit meets it again.
            Err(_) => break,
        }
        ready.pop_front();
    }
    if let Some(room) = ready.front().map(Ready::growth) {
        let work = move |_, workers: &dyn Workers| run(shared, ready, held, room, workers);
        let unit = Unit {
            ranges: Vec::new(),
            memory: held.saturating_add(room),
            work: Box::new(work),
        };
        decoded.rest = Some(Rest { unit, held });
    }
    Ok(decoded)
}
