//! What a writer and its tasks share.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::state::WriterState;
use crate::error::Result;
use crate::info::{FileSummary, Summary};
use crate::options::WriteOptions;
use crate::runtime::budget::{Budget, InFlight};
use crate::runtime::{Pool, lock};

pub(super) struct Shared {
    pub(super) budget: Budget,
    pub(super) pool: Pool,
    pub(super) in_flight: InFlight,
    pub(super) state: WriterState,
    pub(super) progress: Progress,
}

/// What the driver has done so far, for the caller to look at.
#[derive(Default)]
pub(super) struct Progress {
    /// Set once the output is known to be invisible until it is whole, so that a flush is pointless.
    pub(super) is_staged: AtomicBool,
    /// The flushes and rolls that are done.
    acknowledged: AtomicU64,
    committed: Mutex<Vec<FileSummary>>,
}

impl Shared {
    pub(super) fn new(name: String, budget: Budget, pool: Pool) -> Self {
        Self {
            in_flight: InFlight::new(&budget),
            budget,
            pool,
            state: WriterState::new(name),
            progress: Progress::default(),
        }
    }

    /// Tells the caller that one more flush or roll is done.
    pub(super) fn acknowledge(&self) {
        self.progress.acknowledged.fetch_add(1, Ordering::SeqCst);
        self.state.wake_caller();
    }
}

impl Progress {
    pub(super) fn acknowledged(&self) -> u64 {
        self.acknowledged.load(Ordering::SeqCst)
    }

    pub(super) fn record_commit(&self, file: FileSummary, options: &WriteOptions) -> Result<()> {
        lock(&self.committed).push(file.clone());
        options.announce(&file)
    }

    pub(super) fn summary(&self) -> Summary {
        lock(&self.committed).iter().cloned().collect()
    }
}
