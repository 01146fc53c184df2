//! Timers. One I/O thread serves them all, and only while some are pending.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_task::Runnable;

use super::io_pool::spawn_blocking;
use super::{PerProcess, Task, lock};

static TIMERS: PerProcess<Timers> = PerProcess::new();

#[derive(Default)]
struct Timers {
    queue: Mutex<TimerQueue>,
    /// Notified when a new timer is due before all the others.
    earlier_deadline: Condvar,
}

#[derive(Default)]
struct TimerQueue {
    /// Running a timer's task completes it.
    pending: BTreeMap<(Instant, u64), Runnable>,
    /// Counts the timers, to break ties in `pending`.
    started: u64,
    has_thread: bool,
}

/// Completes after `duration`. Dropped early, it still takes a few bytes until then.
pub(crate) fn sleep(duration: Duration) -> Task<()> {
    drop_after(duration, ())
}

/// Like [`sleep`], and keeps `value` until then.
pub(super) fn drop_after(duration: Duration, value: impl Send + 'static) -> Task<()> {
    let timers = TIMERS.get();
    // The task ends at its first poll, so it is never scheduled again.
    let (runnable, task) = async_task::spawn(
        async {
            drop(value);
            Ok(())
        },
        |_| {},
    );
    let mut queue = lock(&timers.queue);
    let key = (Instant::now() + duration, queue.started);
    queue.started += 1;
    let is_earliest = queue.pending.keys().next().is_none_or(|first| key < *first);
    queue.pending.insert(key, runnable);
    let has_thread = std::mem::replace(&mut queue.has_thread, true);
    drop(queue);
    if !has_thread {
        spawn_blocking(|| timers.serve());
    } else if is_earliest {
        timers.earlier_deadline.notify_one();
    }
    task
}

impl Timers {
    fn serve(&self) {
        let mut queue = lock(&self.queue);
        while let Some(first) = queue.pending.first_entry() {
            let left = first.key().0.saturating_duration_since(Instant::now());
            if left.is_zero() {
                let timer = first.remove();
                drop(queue);
                timer.run();
                queue = lock(&self.queue);
            } else {
                let waited = self.earlier_deadline.wait_timeout(queue, left);
                queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            }
        }
        queue.has_thread = false;
    }
}

#[cfg(test)]
mod tests {
    use futures::future::try_join_all;

    use super::*;
    use crate::runtime::block_on;

    #[test]
    fn short_timers_overtake_a_long_one_and_never_end_early() {
        let long = sleep(Duration::from_secs(3600));
        for _ in 0..2 {
            let start = Instant::now();
            let timers = (0..2000).map(|index| async move {
                let duration = Duration::from_millis(index % 20);
                sleep(duration).await?;
                assert!(start.elapsed() >= duration);
                Ok::<_, crate::error::Error>(())
            });
            block_on(try_join_all(timers)).unwrap();
        }
        assert!(!long.is_finished());
    }
}
