//! The writer's state machine.
//!
//! ```text
//! Writing ──────────────────────────────────────────────► Ended(Ok)    committed
//!    ├──► Offering ──(the caller takes the files)───────► Ended(Ok)    prepared
//!    │       │
//!    └───────┴──(a failure, abort or drop)─► CleaningUp ─► Ended(Err)
//! ```
//!
//! An abort that comes too late to stop the commit passes through `CleaningUp` to `Ended(Ok)`.

use std::pin::pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::{Either, select};
use futures::task::AtomicWaker;

use crate::commit::prepared::PreparedFile;
use crate::error::{Error, Result, error};
use crate::io::destination::guard::CommitGuard;
use crate::runtime::{Signal, lock, sleep};

/// How long a stopped writer waits for a destination that does not answer.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct WriterState {
    /// It is closed at the first failure.
    pub(super) guard: CommitGuard,
    /// The destination's name, for errors.
    name: String,
    phase: Mutex<Phase>,
    /// Wakes the driver's tasks when the phase changes.
    changed: Signal,
    caller: AtomicWaker,
}

enum Phase {
    Writing,
    /// These files are prepared. They are the driver's to remove until the caller takes them.
    Offering(Vec<PreparedFile>),
    CleaningUp(Error),
    /// With the files that the caller took, if any.
    Ended(Result<Vec<PreparedFile>>),
}

impl Phase {
    fn failure(&self) -> Option<Error> {
        match self {
            Self::CleaningUp(error) | Self::Ended(Err(error)) => Some(error.clone()),
            _ => None,
        }
    }
}

/// The driver's side.
impl WriterState {
    pub(super) fn new(name: String) -> Self {
        Self {
            guard: CommitGuard::default(),
            name,
            phase: Mutex::new(Phase::Writing),
            changed: Signal::default(),
            caller: AtomicWaker::new(),
        }
    }

    /// Stops the writer, and gives its first failure.
    pub(super) fn fail(&self, error: Error) -> Error {
        let mut phase = lock(&self.phase);
        let first = phase.failure().unwrap_or_else(|| error.in_file(&self.name));
        if let Phase::Writing | Phase::Offering(_) = *phase {
            *phase = Phase::CleaningUp(first.clone());
        }
        drop(phase);
        self.guard.close();
        self.changed.notify_all();
        first
    }

    /// Waits until the writer has been stopped.
    pub(super) async fn failure(&self) -> Error {
        self.changed.wait_for(|| lock(&self.phase).failure()).await
    }

    /// Runs `work`, but cancels it if the writer is stopped.
    pub(super) async fn unless_failed<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match select(pin!(self.failure()), pin!(work)).await {
            Either::Left((failure, _)) => Err(failure),
            Either::Right((outcome, _)) => outcome,
        }
    }

    /// Waits until the writer has been stopped, and cleaning up has then made no progress for a
    /// while. Gives the failure.
    pub(super) async fn stalled_cleanup(&self) -> Result<Error> {
        let failure = self.failure().await;
        loop {
            let steps = self.guard.steps();
            sleep(CLEANUP_TIMEOUT).await?;
            if steps == self.guard.steps() {
                let seconds = CLEANUP_TIMEOUT.as_secs();
                let silence = error!(
                    Io,
                    "the destination has not answered for {seconds} s, so a commit may still succeed"
                );
                self.guard.note_cleanup(Err(silence.in_file(&self.name)));
                return Ok(failure);
            }
        }
    }

    /// Waits until the caller has taken `files`. If it fails, they are still the driver's.
    pub(super) async fn offer(&self, files: Vec<PreparedFile>) -> Result<()> {
        if let phase @ Phase::Writing = &mut *lock(&self.phase) {
            *phase = Phase::Offering(files);
        }
        self.caller.wake();
        let answer = || match &*lock(&self.phase) {
            Phase::Ended(Ok(_)) => Some(Ok(())),
            phase => phase.failure().map(Err),
        };
        self.changed.wait_for(answer).await
    }

    /// Records that the output has been committed, or cleaned up after a failure.
    pub(super) fn end(&self, outcome: Result<()>) {
        let mut phase = lock(&self.phase);
        if !matches!(*phase, Phase::Ended(_)) {
            *phase = Phase::Ended(outcome.map(|()| Vec::new()));
        }
        drop(phase);
        self.changed.notify_all();
        self.caller.wake();
    }

    /// Wakes a caller that waits in [`poll_health`](Self::poll_health) for something else.
    pub(super) fn wake_caller(&self) {
        self.caller.wake();
    }
}

/// The caller's side.
impl WriterState {
    /// Ready if nothing has failed. A failure is given only once the output has been cleaned up,
    /// so the caller may exit as soon as it hears.
    pub(super) fn poll_health(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.caller.register(cx.waker());
        match &*lock(&self.phase) {
            Phase::CleaningUp(_) => Poll::Pending,
            phase => Poll::Ready(phase.failure().map_or(Ok(()), Err)),
        }
    }

    pub(super) fn poll_ended(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        self.caller.register(cx.waker());
        match &*lock(&self.phase) {
            phase @ Phase::Ended(_) => Poll::Ready(phase.failure().map_or(Ok(()), Err)),
            _ => Poll::Pending,
        }
    }

    /// Takes the files on offer.
    pub(super) fn poll_prepared(&self, cx: &mut Context<'_>) -> Poll<Result<Vec<PreparedFile>>> {
        self.caller.register(cx.waker());
        let mut phase = lock(&self.phase);
        if let Phase::Offering(files) = &mut *phase
            && self.guard.release().is_ok()
        {
            *phase = Phase::Ended(Ok(std::mem::take(files)));
        }
        let Phase::Ended(outcome) = &*phase else {
            return Poll::Pending;
        };
        let outcome = outcome.clone();
        drop(phase);
        self.changed.notify_all();
        Poll::Ready(outcome)
    }
}
