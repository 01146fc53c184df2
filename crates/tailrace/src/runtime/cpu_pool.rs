//! The threads that encode and decode. Their jobs never wait for one another.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use async_task::Runnable;

use super::{PerProcess, STACK_BYTES, Task, lock, prepare};
use crate::codec::workers::Workers;
use crate::error::{Error, ErrorKind, Result, error};

const MAX_THREADS: usize = 1024;

/// Writing goes first, because it frees memory and finds its input still in the cache. Reading
/// that has waited this long goes before it, so that a busy writer starves nobody.
const READ_HANDICAP: Duration = Duration::from_millis(250);

static POOLS: PerProcess<Mutex<HashMap<usize, Pool>>> = PerProcess::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Priority {
    Read,
    Write,
}

#[derive(Clone, Copy)]
pub(crate) struct Pool(&'static Shared);

struct Shared {
    threads: rayon::ThreadPool,
    /// Rayon has no priorities, so each of its jobs takes the most urgent task from here.
    ready: Mutex<BTreeMap<(Instant, u64), Runnable>>,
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
        if let Some(pool) = pools.get(&count) {
            return Ok(*pool);
        }
        let threads = rayon::ThreadPoolBuilder::new()
            .num_threads(count)
            .stack_size(STACK_BYTES)
            .thread_name(|index| format!("tailrace-{index}"))
            .build()
            .map_err(|cause| Error::wrap(ErrorKind::Io, cause))?;
        let shared = Shared {
            threads,
            ready: Mutex::default(),
            spawned: AtomicU64::new(0),
        };
        Ok(*pools
            .entry(count)
            .or_insert(Self(Box::leak(Box::new(shared)))))
    }

    pub(crate) fn threads(self) -> usize {
        self.0.threads.current_num_threads()
    }

    /// Runs `future` on the pool. Among tasks of one priority the oldest goes first.
    pub(crate) fn spawn<T: Send + 'static>(
        self,
        priority: Priority,
        future: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let due = match priority {
            Priority::Read => Instant::now() + READ_HANDICAP,
            Priority::Write => Instant::now(),
        };
        let rank = (due, self.0.spawned.fetch_add(1, Ordering::Relaxed));
        let (runnable, task) = async_task::spawn(prepare(future), move |task| {
            lock(&self.0.ready).insert(rank, task);
            self.0.threads.spawn_fifo(move || {
                let most_urgent = lock(&self.0.ready).pop_first();
                most_urgent.map(|(_, task)| task.run());
            });
        });
        runnable.schedule();
        task
    }

    /// Runs `job` on the pool.
    pub(crate) fn run<T: Send + 'static>(
        self,
        priority: Priority,
        job: impl FnOnce(&dyn Workers) -> Result<T> + Send + 'static,
    ) -> Task<T> {
        self.spawn(priority, async move { job(&self) })
    }
}

impl Workers for Pool {
    fn together(&self, most: usize, job: &(dyn Fn() + Sync)) {
        self.0.threads.in_place_scope(|scope| {
            for _ in 1..most.min(self.threads()) {
                scope.spawn(|_| job());
            }
            job();
        });
    }
}
