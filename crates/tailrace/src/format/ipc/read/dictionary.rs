//! The dictionaries in force at a batch. Framing only queues their messages; the first unit to
//! need one decodes it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use bytes::Bytes;

use super::array::Source;
use super::body::Body;
use super::plan::{Node, Plan};
use crate::codec::workers::Alone;
use crate::error::{Error, Result, error};
use crate::format::ipc::growing::{Growing, Joining};
use crate::format::ipc::message::Layout;
use crate::settings::limits::Limit;

/// For each of a plan's dictionaries, its state at one point of the input. Cheap to clone.
#[derive(Clone)]
pub(super) struct Dictionaries(Arc<Vec<Option<Version>>>);

/// A dictionary after the first `messages` of its chain.
#[derive(Clone)]
struct Version {
    chain: Arc<Chain>,
    messages: usize,
}

/// A dictionary message and the deltas after it. Framing takes only the first lock, so it never
/// waits for decoding.
#[derive(Default)]
struct Chain {
    waiting: Mutex<VecDeque<Waiting>>,
    decoded: Mutex<Decoded>,
}

struct Waiting {
    offset: u64,
    body: Body,
    /// The dictionaries that its values use.
    inner: BTreeMap<usize, Version>,
}

#[derive(Default)]
struct Decoded {
    /// The number of values after each message.
    lengths: Vec<usize>,
    /// All values so far; `None` until they are shared after a delta.
    values: Option<ArrayRef>,
    growing: Option<Growing>,
    /// The dictionaries that the last message's values used.
    inner: BTreeMap<usize, Version>,
    /// Whether one of those was ever replaced between two messages.
    merges_inner: bool,
    /// Why the next message could not be decoded.
    failure: Option<Error>,
    claims: Claims,
}

/// Deltas add up, so the limit on values that take no bytes holds for all of them together.
#[derive(Default)]
struct Claims {
    values: u64,
    bytes: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Dictionaries {
    pub(super) fn new(plan: &Plan) -> Self {
        Self(Arc::new(vec![None; plan.dictionaries.len()]))
    }

    pub(super) fn has(&self, index: usize) -> bool {
        self.0[index].is_some()
    }

    /// Takes the dictionary message that starts at `offset`. Earlier clones do not see it.
    pub(super) fn add(
        &mut self,
        plan: &Plan,
        index: usize,
        is_delta: bool,
        offset: u64,
        layout: Layout,
        body: Bytes,
    ) {
        let mut inner = BTreeMap::new();
        self.collect_inner(&plan.dictionaries[index].values, &mut inner);
        let version = &mut Arc::make_mut(&mut self.0)[index];
        if !is_delta {
            *version = None;
        }
        let version = version.get_or_insert_with(|| {
            let chain = Arc::<Chain>::default();
            // Taking it as the whole dictionary would give each key another key's value.
            lock(&chain.decoded).failure = is_delta.then(|| {
                error!(Corrupt, "a dictionary delta has no dictionary to add to").at(offset)
            });
            Version { chain, messages: 0 }
        });
        version.messages += 1;
        lock(&version.chain.waiting).push_back(Waiting {
            offset,
            body: Body::whole(layout, body),
            inner,
        });
    }

    fn collect_inner(&self, node: &Node, inner: &mut BTreeMap<usize, Version>) {
        inner.extend(
            node.dictionary
                .and_then(|index| Some((index, self.0[index].clone()?))),
        );
        node.children
            .iter()
            .for_each(|child| self.collect_inner(child, inner));
    }

    pub(super) fn lookup(&self) -> impl Fn(usize, &Plan) -> Result<Option<ArrayRef>> + Sync {
        |index, plan| {
            self.0[index]
                .as_ref()
                .map(|version| version.values(index, plan))
                .transpose()
        }
    }
}

/// Gives a dictionary's values by its place in the plan, or `None` if it was never sent.
pub(super) type Lookup<'a> = &'a (dyn Fn(usize, &Plan) -> Result<Option<ArrayRef>> + Sync);

impl Version {
    fn values(&self, index: usize, plan: &Plan) -> Result<ArrayRef> {
        let mut decoded = lock(&self.chain.decoded);
        while decoded.lengths.len() < self.messages {
            if let Some(failure) = &decoded.failure {
                return Err(failure.clone());
            }
            let next = lock(&self.chain.waiting).pop_front();
            let next = next
                .ok_or_else(|| error!(Panic, "decoding the dictionary failed on another thread"))?;
            let added = next
                .decode(index, plan, &mut decoded.claims)
                .and_then(|values| decoded.add(values, next.inner, plan));
            decoded.failure = added.err().map(|cause| cause.at(next.offset));
        }
        let len = decoded.lengths[self.messages - 1];
        let values = decoded.share()?;
        Ok(if values.len() == len {
            values
        } else {
            values.slice(0, len)
        })
    }
}

impl Waiting {
    /// `claims` has what the messages before it claimed.
    fn decode(&self, index: usize, plan: &Plan, claims: &mut Claims) -> Result<ArrayRef> {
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
        claims.values = claims.values.saturating_add(longest.unwrap_or(0));
        claims.bytes += self.body.len() + decompressed;
        let inner = |index, plan: &Plan| {
            self.inner
                .get(&index)
                .map(|version| version.values(index, plan))
                .transpose()
        };
        let source = Source {
            plan,
            body: &self.body,
            dictionaries: &inner,
            bytes: claims.bytes,
        };
        source.length(claims.values)?;
        // A thread that waited for helpers might take up a unit that needs the lock it holds.
        source.column(&dictionary.values, span, &Alone)
    }
}

/// Merging spells each value out, which for values that share their bytes could take any time.
fn check_mergeable(inner: &BTreeMap<usize, Version>, plan: &Plan) -> Result<()> {
    use DataType::{BinaryView, RunEndEncoded, Utf8View};
    let mut types = inner
        .keys()
        .map(|index| &plan.dictionaries[*index].values.stored);
    match types.find(|it| it.is_nested() || matches!(it, Utf8View | BinaryView | RunEndEncoded(..)))
    {
        Some(values) => Err(error!(
            Unsupported,
            "a dictionary that holds dictionaries of {values} has a delta after one within it was replaced"
        )),
        None => Ok(()),
    }
}

impl Decoded {
    fn add(
        &mut self,
        values: ArrayRef,
        inner: BTreeMap<usize, Version>,
        plan: &Plan,
    ) -> Result<()> {
        let len = self.lengths.last().unwrap_or(&0) + values.len();
        if self.lengths.is_empty() {
            self.values = Some(values);
        } else {
            let starts_merging = !self.merges_inner && self.is_any_replaced_in(&inner);
            if starts_merging || self.merges_inner {
                check_mergeable(&inner, plan)?;
            }
            if starts_merging {
                self.values = Some(self.share()?);
                (self.growing, self.merges_inner) = (None, true);
            }
            // Taken out, so that a failure leaves no half-extended array to share.
            let mut growing = match self.growing.take() {
                Some(growing) => growing,
                None => self.start_growing()?,
            };
            growing.extend(&values)?;
            (self.growing, self.values) = (Some(growing), None);
        }
        self.inner = inner;
        self.lengths.push(len);
        Ok(())
    }

    fn is_any_replaced_in(&self, inner: &BTreeMap<usize, Version>) -> bool {
        self.inner.iter().any(|(index, before)| {
            inner
                .get(index)
                .is_none_or(|now| !Arc::ptr_eq(&now.chain, &before.chain))
        })
    }

    fn start_growing(&mut self) -> Result<Growing> {
        let joining = if self.merges_inner {
            Joining::AllValues
        } else {
            Joining::Latest
        };
        let values = self.share()?;
        let mut growing = Growing::new(values.data_type(), joining);
        growing.extend(&values)?;
        Ok(growing)
    }

    fn share(&mut self) -> Result<ArrayRef> {
        match (&self.values, &mut self.growing) {
            (Some(values), _) => Ok(Arc::clone(values)),
            (None, Some(growing)) => Ok(Arc::clone(self.values.insert(growing.share()))),
            (None, None) => Err(self
                .failure
                .clone()
                .unwrap_or_else(|| error!(Panic, "the dictionary was lost"))),
        }
    }
}
