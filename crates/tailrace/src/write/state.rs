//! What a writer and its tasks share.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use futures::future::{Either, select};
use futures::task::AtomicWaker;

use crate::commit::guard::CommitGuard;
use crate::commit::prepared::PreparedFile;
use crate::error::{Error, Result};
use crate::info::FileSummary;
use crate::options::WriteOptions;
use crate::runtime::budget::{Budget, Claim};
use crate::runtime::{Pool, lock};

pub(crate) struct Status {
    pub(crate) budget: Budget,
    pub(crate) pool: Pool,
    pub(crate) gate: CommitGuard,
    /// The destination's name, for errors.
    name: String,
    /// Set once the output is known to be invisible until it is whole.
    pub(crate) flush_is_idle: AtomicBool,
    busy: AtomicUsize,
    state: Mutex<State>,
    caller: AtomicWaker,
}

#[derive(Default)]
struct State {
    failure: Option<Error>,
    /// Set when the output has been committed, or cleaned up after a failure.
    outcome: Option<Result<()>>,
    /// The flushes and rolls that are done.
    acknowledged: u64,
    files: Vec<FileSummary>,
    /// The prepared files, once all are ready for the caller.
    offered: Option<Vec<PreparedFile>>,
    /// The driver's tasks that wait for a failure or an outcome.
    watchers: Vec<Waker>,
}

impl Status {
    pub(crate) fn new(name: String, budget: Budget, pool: Pool) -> Self {
        Self {
            budget,
            pool,
            gate: CommitGuard::default(),
            name,
            flush_is_idle: AtomicBool::new(false),
            busy: AtomicUsize::new(0),
            state: Mutex::default(),
            caller: AtomicWaker::new(),
        }
    }

    /// Stops the writer, and gives its first failure.
    pub(crate) fn fail(&self, error: Error) -> Error {
        let first = lock(&self.state)
            .failure
            .get_or_insert_with(|| error.in_file(&self.name))
            .clone();
        self.gate.shut();
        self.wake_watchers();
        first
    }

    fn wake_watchers(&self) {
        let watchers = std::mem::take(&mut lock(&self.state).watchers);
        watchers.into_iter().for_each(Waker::wake);
    }

    /// Waits until `look` finds something in the state.
    async fn watch<T>(&self, look: impl Fn(&State) -> Option<T>) -> T {
        poll_fn(|cx| {
            let mut state = lock(&self.state);
            if let Some(found) = look(&state) {
                return Poll::Ready(found);
            }
            if !state.watchers.iter().any(|it| it.will_wake(cx.waker())) {
                state.watchers.push(cx.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    /// Runs `work`, but cancels it if the writer is stopped.
    pub(crate) async fn unless_failed<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match select(pin!(self.watch(|state| state.failure.clone())), pin!(work)).await {
            Either::Left((failure, _)) => Err(failure),
            Either::Right((outcome, _)) => outcome,
        }
    }

    /// Waits until the caller has taken `files`. If it fails, they are still the driver's.
    pub(crate) async fn offer(&self, files: Vec<PreparedFile>) -> Result<()> {
        lock(&self.state).offered = Some(files);
        self.caller.wake();
        self.watch(|state| {
            state
                .outcome
                .clone()
                .or_else(|| state.failure.clone().map(Err))
        })
        .await
    }

    pub(crate) fn poll_prepared(&self, cx: &mut Context<'_>) -> Poll<Result<Vec<PreparedFile>>> {
        self.caller.register(cx.waker());
        let mut state = lock(&self.state);
        if state.offered.is_some() && state.failure.is_none() && self.gate.release().is_ok() {
            state.outcome = Some(Ok(()));
        }
        let (outcome, files) = (state.outcome.clone(), state.offered.clone());
        drop(state);
        let Some(outcome) = outcome else {
            return Poll::Pending;
        };
        self.wake_watchers();
        Poll::Ready(outcome.map(|()| files.unwrap_or_default()))
    }

    pub(crate) fn conclude(&self, outcome: Result<()>) {
        lock(&self.state).outcome = Some(outcome);
        self.wake_watchers();
        self.caller.wake();
    }

    pub(crate) fn poll_outcome(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.caller.register(cx.waker());
        lock(&self.state)
            .outcome
            .clone()
            .map_or(Poll::Pending, Poll::Ready)
    }

    /// Ready if nothing has failed. A failure is given only once the output has been cleaned up,
    /// so the caller may exit as soon as it hears.
    pub(crate) fn poll_health(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.caller.register(cx.waker());
        match &*lock(&self.state) {
            State {
                outcome: Some(outcome),
                ..
            } => Poll::Ready(outcome.clone()),
            State {
                failure: Some(_), ..
            } => Poll::Pending,
            _ => Poll::Ready(Ok(())),
        }
    }

    pub(crate) fn acknowledge(&self) {
        lock(&self.state).acknowledged += 1;
        self.caller.wake();
    }

    pub(crate) fn acknowledged(&self) -> u64 {
        lock(&self.state).acknowledged
    }

    pub(crate) fn committed(&self, file: FileSummary, options: &WriteOptions) -> Result<()> {
        lock(&self.state).files.push(file.clone());
        options.announce(&file)
    }

    pub(crate) fn files(&self) -> Vec<FileSummary> {
        lock(&self.state).files.clone()
    }

    /// A writer with nothing under way can free memory only by taking more input.
    pub(crate) fn claim(&self) -> Claim {
        match self.busy.load(Ordering::SeqCst) {
            0 => Claim::Regardless,
            _ => Claim::IfRoom,
        }
    }

    pub(crate) fn busy(self: &Arc<Self>) -> Busy {
        self.busy.fetch_add(1, Ordering::SeqCst);
        Busy(Arc::clone(self))
    }
}

/// Marks work that will end without more input.
pub(crate) struct Busy(Arc<Status>);

impl Drop for Busy {
    fn drop(&mut self) {
        if self.0.busy.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.budget.wake();
        }
    }
}
