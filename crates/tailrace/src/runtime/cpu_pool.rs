//! The threads that encode and decode. A task here must never block on another.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use async_task::Runnable;

use super::held::{is_held, unless_held};
use super::task::in_callers_context;
use super::timer::drop_after;
use super::{PerProcess, ProcessBound, STACK_BYTES, Task, lock};
use crate::codec::workers::Workers;
use crate::error::{Error, ErrorKind, Result, error};

const MAX_THREADS: usize = 1024;
/// A new pool stays this long even if it is unused, so that many short jobs do not each make one.
const MIN_LIFE: Duration = Duration::from_secs(5);

/// Writing goes first, because it frees memory and finds its input still in the cache. A read task
/// ranks as if it had been spawned this much later, so a busy writer delays it but cannot starve it.
const READ_DELAY: Duration = Duration::from_millis(250);

static POOLS: PerProcess<Mutex<Vec<Weak<PoolInner>>>> = PerProcess::new();
/// The pool with a thread for each core never ends.
static DEFAULT: PerProcess<OnceLock<Pool>> = PerProcess::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Read,
    Write,
}

/// Readers and writers that ask for the same number of threads share one pool, so that a conversion
/// with `threads(2)` uses two cores and not four.
#[derive(Clone)]
pub(crate) struct Pool(Arc<PoolInner>);

struct PoolInner {
    threads: ProcessBound<rayon_core::ThreadPool>,
    /// Rayon has no priorities, so each of its jobs takes the most urgent task from here.
    ready: Mutex<BTreeMap<(Instant, u64), Runnable>>,
    /// Counts the tasks, to break ties in `ready`.
    spawned: AtomicU64,
}

impl Pool {
    /// The process's pool of that many threads, by default one for each core.
    pub(crate) fn get(threads: Option<usize>) -> Result<Self> {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores = || *CORES.get_or_init(|| available_parallelism().map_or(1, NonZero::get));
        let count = threads.unwrap_or_else(|| cores().min(MAX_THREADS));
        if !(1..=MAX_THREADS).contains(&count) {
            return Err(error!(
                Usage,
                "threads must be from 1 to {MAX_THREADS}, not {count}"
            ));
        }
        let mut pools = lock(POOLS.get());
        pools.retain(|pool| pool.strong_count() > 0);
        let mut alive = pools.iter().filter_map(Weak::upgrade).map(Self);
        if let Some(pool) = alive.find(|pool| pool.threads() == count) {
            return Ok(pool);
        }
        let threads = rayon_core::ThreadPoolBuilder::new()
            .num_threads(count)
            .stack_size(STACK_BYTES)
            .thread_name(|index| format!("tailrace-{index}"))
            .build()
            .map_err(|cause| Error::wrap(ErrorKind::Io, cause))?;
        let pool = Self(Arc::new(PoolInner {
            threads: ProcessBound::new(threads),
            ready: Mutex::default(),
            spawned: AtomicU64::new(0),
        }));
        pools.push(Arc::downgrade(&pool.0));
        drop(pools);
        if count == cores() {
            DEFAULT.get().get_or_init(|| pool.clone());
        } else {
            drop_after(MIN_LIFE, pool.clone()).detach();
        }
        Ok(pool)
    }

    pub(crate) fn threads(&self) -> usize {
        self.0.threads.current_num_threads()
    }

    /// Runs `future` on the pool. Among tasks of one priority the oldest goes first.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        priority: Priority,
        future: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        #[cfg(test)]
        if super::seeded::is_active() {
            return super::seeded::spawn(super::catching(future));
        }
        let due = match priority {
            Priority::Read => Instant::now() + READ_DELAY,
            Priority::Write => Instant::now(),
        };
        let rank = (due, self.0.spawned.fetch_add(1, Ordering::Relaxed));
        let pool = self.clone();
        let schedule = unless_held(move |task| pool.schedule(rank, task));
        let (runnable, task) = async_task::spawn(in_callers_context(future), schedule);
        runnable.schedule();
        task
    }

    fn schedule(&self, rank: (Instant, u64), task: Runnable) {
        lock(&self.0.ready).insert(rank, task);
        let pool = self.clone();
        self.0.threads.spawn_fifo(move || {
            let most_urgent = lock(&pool.0.ready).pop_first();
            most_urgent.map(|(_, task)| task.run());
        });
    }

    /// Runs `job` on the pool.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        priority: Priority,
        job: impl FnOnce(&dyn Workers) -> Result<T> + Send + 'static,
    ) -> Task<T> {
        let pool = self.clone();
        self.spawn(priority, async move { job(&pool) })
    }
}

impl Workers for Pool {
    fn broadcast(&self, max_threads: usize, job: &(dyn Fn() + Sync)) {
        if is_held() {
            return job();
        }
        self.0.threads.in_place_scope(|scope| {
            for _ in 1..max_threads.min(self.threads()) {
                scope.spawn(|_| job());
            }
            job();
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::block_on;

    #[test]
    fn a_pool_is_shared_while_in_use_and_ends_some_time_after() {
        let kept = Pool::get(Some(111)).unwrap();
        let unused = Arc::downgrade(&Pool::get(Some(112)).unwrap().0);
        let start = Instant::now();
        while unused.strong_count() > 0 {
            assert!(start.elapsed() < 12 * MIN_LIFE, "the pool never ended");
            std::thread::sleep(MIN_LIFE / 50);
        }
        assert!(Arc::ptr_eq(&kept.0, &Pool::get(Some(111)).unwrap().0));
        assert_eq!(block_on(kept.run(Priority::Read, |_| Ok(7))).unwrap(), 7);
    }
}
