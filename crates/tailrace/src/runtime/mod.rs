//! The threads behind readers and writers, which make them independent of the caller's executor,
//! and the memory budget that paces them.

mod block_on;
pub(crate) mod budget;
mod cpu_pool;
mod fork;
mod held;
mod io_pool;
#[cfg(test)]
pub(crate) mod seeded;
mod signal;
mod spin;
mod stall;
mod task;
mod timer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use block_on::block_on;
pub(crate) use cpu_pool::{Pool, Priority};
pub(crate) use fork::{PerProcess, ProcessBound};
pub(crate) use futures_lite::future::yield_now;
pub(crate) use held::{HeldTasks, release_held};
pub(crate) use io_pool::spawn;
pub(crate) use signal::Signal;
pub(crate) use stall::StallReporter;
#[cfg(feature = "object-store-base")]
pub(crate) use task::traced;
pub(crate) use task::{Task, catching};
pub(crate) use timer::sleep;

/// Codecs recurse along nested schemas, which needs more than the default stack.
const STACK_BYTES: usize = 16 << 20;

/// Locks `mutex`, ignoring poison: no lock in this crate guards state that a panic could leave
/// half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
