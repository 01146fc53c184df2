//! Tracks the dictionaries that apply to each record batch (Columnar Format, "Dictionary
//! Messages").
//!
//! The decoder only queues dictionary messages. The first unit that needs one decodes it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use bytes::Bytes;

use super::array::ColumnReader;
use super::body::MessageBody;
use super::plan::{BatchPlan, FieldPlan};
use crate::codec::workers::CurrentThread;
use crate::error::{Error, Result, error};
use crate::format::ipc::dictionary::{GrowableArray, MergePolicy};
use crate::format::ipc::message::DictionaryBatch;
use crate::settings::limits::Limit;

/// The version of each of the plan's dictionaries at one point of the input. Cheap to clone.
#[derive(Clone)]
pub(super) struct Dictionaries(Arc<Vec<Option<DictionaryVersion>>>);

/// A dictionary after the first `messages` of its chain.
#[derive(Clone)]
struct DictionaryVersion {
    chain: Arc<DeltaChain>,
    messages: usize,
}

/// A dictionary message and the deltas after it. The decoder locks only `queued`, so it never
/// waits for a unit that is decoding.
#[derive(Default)]
struct DeltaChain {
    queued: Mutex<VecDeque<QueuedMessage>>,
    decoded: Mutex<DecodedChain>,
}

struct QueuedMessage {
    offset: u64,
    body: MessageBody,
    /// The dictionaries nested in its values, by their index in the plan.
    nested: BTreeMap<usize, DictionaryVersion>,
}

#[derive(Default)]
struct DecodedChain {
    /// The number of values after each message.
    lengths: Vec<usize>,
    /// All values so far. A delta resets it to `None` until the next snapshot.
    values: Option<ArrayRef>,
    growable: Option<GrowableArray>,
    /// The nested dictionaries of the last message.
    nested: BTreeMap<usize, DictionaryVersion>,
    /// Whether a nested dictionary was ever replaced between two messages, so that its versions
    /// must be merged.
    merges_nested: bool,
    /// Why the next message could not be decoded.
    failure: Option<Error>,
    size: ChainSize,
}

/// The totals of a chain. [`Limit::Items`] applies to these, or many small deltas would evade it.
#[derive(Default)]
struct ChainSize {
    values: u64,
    bytes: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Dictionaries {
    pub(super) fn new(plan: &BatchPlan) -> Self {
        Self(Arc::new(vec![None; plan.dictionaries.len()]))
    }

    pub(super) fn has(&self, index: usize) -> bool {
        self.0[index].is_some()
    }

    /// Queues the dictionary message that starts at `offset`. Earlier clones do not see it.
    pub(super) fn add(
        &mut self,
        plan: &BatchPlan,
        index: usize,
        offset: u64,
        header: DictionaryBatch,
        body: Bytes,
    ) {
        let DictionaryBatch {
            is_delta, layout, ..
        } = header;
        let mut nested = BTreeMap::new();
        self.collect_nested(&plan.dictionaries[index].values, &mut nested);
        let version = &mut Arc::make_mut(&mut self.0)[index];
        if !is_delta {
            *version = None;
        }
        let version = version.get_or_insert_with(|| {
            let chain = Arc::<DeltaChain>::default();
            // Treating the delta as the whole dictionary would map keys to the wrong values.
            lock(&chain.decoded).failure = is_delta.then(|| {
                error!(Corrupt, "a dictionary delta has no dictionary to add to").at(offset)
            });
            DictionaryVersion { chain, messages: 0 }
        });
        version.messages += 1;
        lock(&version.chain.queued).push_back(QueuedMessage {
            offset,
            body: MessageBody::whole(layout, body),
            nested,
        });
    }

    fn collect_nested(&self, node: &FieldPlan, nested: &mut BTreeMap<usize, DictionaryVersion>) {
        nested.extend(
            node.dictionary
                .and_then(|index| Some((index, self.0[index].clone()?))),
        );
        node.children
            .iter()
            .for_each(|child| self.collect_nested(child, nested));
    }

    pub(super) fn lookup(&self) -> impl Fn(usize, &BatchPlan) -> Result<Option<ArrayRef>> + Sync {
        |index, plan| {
            self.0[index]
                .as_ref()
                .map(|version| version.values(index, plan))
                .transpose()
        }
    }
}

/// Returns a dictionary's values by its index in the plan, or `None` if it was never sent.
pub(super) type DictionaryLookup<'a> =
    &'a (dyn Fn(usize, &BatchPlan) -> Result<Option<ArrayRef>> + Sync);

impl DictionaryVersion {
    fn values(&self, index: usize, plan: &BatchPlan) -> Result<ArrayRef> {
        let mut decoded = lock(&self.chain.decoded);
        while decoded.lengths.len() < self.messages {
            if let Some(failure) = &decoded.failure {
                return Err(failure.clone());
            }
            let next = lock(&self.chain.queued).pop_front();
            let next = next
                .ok_or_else(|| error!(Panic, "decoding the dictionary failed on another thread"))?;
            let added = next
                .decode(index, plan, &mut decoded.size)
                .and_then(|values| decoded.add(values, next.nested, plan));
            decoded.failure = added.err().map(|cause| cause.at(next.offset));
        }
        let len = decoded.lengths[self.messages - 1];
        let values = decoded.snapshot()?;
        Ok(if values.len() == len {
            values
        } else {
            values.slice(0, len)
        })
    }
}

impl QueuedMessage {
    /// Adds this message's sizes to `size`, the totals of the messages before it.
    fn decode(&self, index: usize, plan: &BatchPlan, size: &mut ChainSize) -> Result<ArrayRef> {
        let dictionary = &plan.dictionaries[index];
        let span = dictionary.span(&self.body.layout)?;
        let decompressed = plan
            .limits
            .check(Limit::DecompressedSize, self.body.decompressed_len(&span))?;
        let longest = span
            .nodes
            .clone()
            .map(|node| self.body.layout.node(node).0)
            .max();
        size.values = size.values.saturating_add(longest.unwrap_or(0));
        size.bytes += self.body.len() + decompressed;
        let nested = |index, plan: &BatchPlan| {
            self.nested
                .get(&index)
                .map(|version| version.values(index, plan))
                .transpose()
        };
        let reader = ColumnReader {
            plan,
            body: &self.body,
            dictionaries: &nested,
            bytes: size.bytes,
        };
        reader.check_len(size.values)?;
        // No helper threads: while waiting for them, this thread could pick up a unit that needs
        // the lock that it holds.
        reader.column(&dictionary.values, span, &CurrentThread)
    }
}

/// Merging encodes a hash key for each value. That is unbounded work for types whose values can
/// share their bytes, so those are refused.
fn check_mergeable(nested: &BTreeMap<usize, DictionaryVersion>, plan: &BatchPlan) -> Result<()> {
    use DataType::{BinaryView, RunEndEncoded, Utf8View};
    let mut types = nested
        .keys()
        .map(|index| &plan.dictionaries[*index].values.stored);
    match types.find(|stored| {
        stored.is_nested() || matches!(stored, Utf8View | BinaryView | RunEndEncoded(..))
    }) {
        Some(values) => Err(error!(
            Unsupported,
            "a dictionary that holds dictionaries of {values} has a delta after one within it was replaced"
        )),
        None => Ok(()),
    }
}

impl DecodedChain {
    fn add(
        &mut self,
        values: ArrayRef,
        nested: BTreeMap<usize, DictionaryVersion>,
        plan: &BatchPlan,
    ) -> Result<()> {
        let len = self.lengths.last().unwrap_or(&0) + values.len();
        if self.lengths.is_empty() {
            self.values = Some(values);
        } else {
            let starts_merging = !self.merges_nested && self.is_any_replaced_in(&nested);
            if starts_merging || self.merges_nested {
                check_mergeable(&nested, plan)?;
            }
            if starts_merging {
                self.values = Some(self.snapshot()?);
                self.growable = None;
                self.merges_nested = true;
            }
            // It is taken out so that an error drops it.
            let mut growable = match self.growable.take() {
                Some(growable) => growable,
                None => self.new_growable()?,
            };
            growable.extend(&values)?;
            self.growable = Some(growable);
            self.values = None;
        }
        self.nested = nested;
        self.lengths.push(len);
        Ok(())
    }

    fn is_any_replaced_in(&self, nested: &BTreeMap<usize, DictionaryVersion>) -> bool {
        self.nested.iter().any(|(index, before)| {
            nested
                .get(index)
                .is_none_or(|now| !Arc::ptr_eq(&now.chain, &before.chain))
        })
    }

    fn new_growable(&mut self) -> Result<GrowableArray> {
        let policy = if self.merges_nested {
            MergePolicy::AllValues
        } else {
            MergePolicy::Latest
        };
        let values = self.snapshot()?;
        let mut growable = GrowableArray::new(values.data_type(), policy);
        growable.extend(&values)?;
        Ok(growable)
    }

    fn snapshot(&mut self) -> Result<ArrayRef> {
        match (&self.values, &mut self.growable) {
            (Some(values), _) => Ok(Arc::clone(values)),
            (None, Some(growable)) => Ok(Arc::clone(self.values.insert(growable.snapshot()))),
            (None, None) => Err(self
                .failure
                .clone()
                .unwrap_or_else(|| error!(Panic, "the dictionary was lost"))),
        }
    }
}
