//! Threads for coordination and I/O. One is started whenever all are busy, so a task may block.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use async_task::Runnable;

use super::held::unless_held;
use super::spin::Wait;
use super::task::in_callers_context;
use super::{PerProcess, STACK_BYTES, Task, lock};
use crate::error::Result;

/// A thread that gets no task for this long ends.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// With this many threads, tasks queue.
const MAX_THREADS: usize = 256;
/// If a full pool takes no task for this long, it gets one more thread. A hard limit could
/// deadlock: every thread may be blocked on a pipe whose other end is a task in the queue.
const MAX_STANDSTILL: Duration = Duration::from_millis(10);

static POOL: PerProcess<IoPool> = PerProcess::new();

thread_local! {
    /// See [`postponing_inline_tasks`]. It has no destructor, so that it is still there when
    /// another thread-local's destructor drops a reader or writer.
    static POSTPONED: ManuallyDrop<Cell<Option<Vec<Runnable>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

struct IoPool {
    max_threads: usize,
    max_standstill: Duration,
    queue: Mutex<TaskQueue>,
    arrival: Condvar,
    /// Whether the queue has a task, for spinning threads to check without the lock.
    has_tasks: AtomicBool,
}

#[derive(Default)]
struct TaskQueue {
    tasks: VecDeque<Runnable>,
    /// Counts the tasks that have left the queue.
    taken: u64,
    threads: usize,
    /// The threads that are waiting or starting.
    idle: usize,
    /// The idle threads that are spinning, and so need no notification.
    spinning: usize,
    /// Whether a thread is in [`IoPool::monitor`].
    has_monitor: bool,
}

/// Runs `future` in the background. It may block, but heavy work belongs on a [`Pool`](super::Pool).
pub(crate) fn spawn<T: Send + 'static>(
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> Task<T> {
    #[cfg(test)]
    if super::seeded::is_active() {
        return super::seeded::spawn(super::catching(future));
    }
    let pool = POOL.get();
    // A forked child must neither run nor drop its parent's tasks, since both touch the parent's output.
    let schedule = unless_held(move |task| match std::ptr::eq(pool, POOL.get()) {
        true => pool.schedule(task),
        false => std::mem::forget(task),
    });
    let (runnable, task) = async_task::spawn(in_callers_context(future), schedule);
    runnable.schedule();
    task
}

/// Runs `job` in the background, outside the caller's span and tokio runtime.
pub(super) fn spawn_blocking(job: impl FnOnce() + Send + 'static) {
    POOL.get().spawn(async { job() }).detach();
}

/// When the system has no thread to spare, a task runs inline, on the thread that wakes it. During
/// `action` such tasks are put off until it returns.
pub(super) fn postponing_inline_tasks(action: impl FnOnce()) {
    let outer = POSTPONED.with(|postponed| postponed.replace(Some(Vec::new())));
    action();
    let tasks = POSTPONED.with(|postponed| postponed.replace(outer));
    tasks.into_iter().flatten().for_each(run_inline);
}

fn run_inline(task: Runnable) {
    POSTPONED.with(|postponed| match postponed.take() {
        Some(mut tasks) => {
            tasks.push(task);
            postponed.set(Some(tasks));
        }
        None => {
            task.run();
        }
    });
}

/// Returns whether the system gave a thread.
fn start_thread(body: impl FnOnce() + Send + 'static) -> bool {
    let builder = thread::Builder::new()
        .name("tailrace-io".into())
        .stack_size(STACK_BYTES);
    builder.spawn(body).is_ok()
}

impl Default for IoPool {
    fn default() -> Self {
        Self {
            max_threads: MAX_THREADS,
            max_standstill: MAX_STANDSTILL,
            queue: Mutex::default(),
            arrival: Condvar::new(),
            has_tasks: AtomicBool::new(false),
        }
    }
}

impl IoPool {
    fn spawn<T: Send + 'static>(
        &'static self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> async_task::Task<T> {
        let (runnable, task) = async_task::spawn(future, |task| self.schedule(task));
        runnable.schedule();
        task
    }

    fn schedule(&'static self, task: Runnable) {
        let mut queue = lock(&self.queue);
        queue.tasks.push_back(task);
        self.has_tasks.store(true, Ordering::Relaxed);
        if queue.tasks.len() <= queue.spinning {
            return;
        }
        if queue.tasks.len() <= queue.idle {
            drop(queue);
            return self.arrival.notify_one();
        }
        let has_thread = if queue.threads < self.max_threads {
            self.add_worker(queue)
        } else {
            self.ensure_monitor(queue)
        };
        if !has_thread {
            // Running the task here is slow, but never stuck.
            let task = lock(&self.queue).tasks.pop_back();
            task.into_iter().for_each(run_inline);
        }
    }

    fn add_worker(&'static self, mut queue: MutexGuard<'_, TaskQueue>) -> bool {
        queue.threads += 1;
        queue.idle += 1;
        drop(queue);
        let is_started = start_thread(|| self.work());
        if !is_started {
            let mut queue = lock(&self.queue);
            queue.threads -= 1;
            queue.idle -= 1;
        }
        is_started
    }

    fn ensure_monitor(&'static self, mut queue: MutexGuard<'_, TaskQueue>) -> bool {
        queue.has_monitor = queue.has_monitor || start_thread(|| self.monitor());
        queue.has_monitor
    }

    /// Adds a worker after each standstill, until every task in the queue has one.
    fn monitor(&'static self) {
        let mut queue = lock(&self.queue);
        while queue.tasks.len() > queue.idle {
            let taken = queue.taken;
            drop(queue);
            thread::sleep(self.max_standstill);
            queue = lock(&self.queue);
            if queue.taken == taken && queue.idle == 0 {
                self.add_worker(queue);
                queue = lock(&self.queue);
            }
        }
        queue.has_monitor = false;
    }

    fn work(&self) {
        let mut wait = Wait::start();
        let mut queue = lock(&self.queue);
        loop {
            let waited = self
                .arrival
                .wait_timeout_while(queue, KEEP_ALIVE, |queue| queue.tasks.is_empty());
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            queue.idle -= 1;
            let Some(task) = queue.tasks.pop_front() else {
                queue.threads -= 1;
                return;
            };
            queue.taken += 1;
            self.has_tasks
                .store(!queue.tasks.is_empty(), Ordering::Relaxed);
            drop((queue, wait));
            task.run();
            wait = Wait::start();
            queue = lock(&self.queue);
            queue.idle += 1;
            if queue.tasks.is_empty() && queue.spinning == 0 {
                queue.spinning += 1;
                drop(queue);
                wait.spin_until(|| self.has_tasks.load(Ordering::Relaxed));
                queue = lock(&self.queue);
                queue.spinning -= 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::{Arc, Barrier, RwLock};

    use futures::future::join_all;

    use super::*;
    use crate::runtime::{Signal, block_on};

    fn pool_of_two(max_standstill: Duration) -> &'static IoPool {
        Box::leak(Box::new(IoPool {
            max_threads: 2,
            max_standstill,
            ..IoPool::default()
        }))
    }

    #[test]
    fn tasks_queue_for_a_full_pool() {
        static GATE: RwLock<()> = RwLock::new(());
        let pool = pool_of_two(Duration::from_secs(3600));
        let closed = GATE.write().unwrap();
        let task = || async {
            drop(GATE.read());
            thread::current().id()
        };
        let tasks: Vec<_> = (0..20).map(|_| pool.spawn(task())).collect();
        assert_eq!(lock(&pool.queue).threads, 2);
        drop(closed);
        assert!(HashSet::<_>::from_iter(block_on(join_all(tasks))).len() <= 2);
    }

    #[test]
    fn a_full_pool_grows_when_its_tasks_block_on_queued_ones() {
        let pool = pool_of_two(MAX_STANDSTILL);
        let barrier = Arc::new(Barrier::new(6));
        let tasks = (0..6).map(|_| {
            let barrier = Arc::clone(&barrier);
            pool.spawn(async move { barrier.wait() })
        });
        block_on(join_all(tasks));
        assert_eq!(lock(&pool.queue).threads, 6);
    }

    #[test]
    fn a_signal_can_wake_a_task_that_runs_inline() {
        let signal = Arc::new(Signal::default());
        let mut answers = [None, Some(())].into_iter();
        let shared = Arc::clone(&signal);
        let waiting = async move { shared.wait_for(|| answers.next()?).await };
        let (runnable, task) = async_task::spawn(waiting, run_inline);
        runnable.schedule();
        assert!(!task.is_finished());
        signal.notify_all();
        assert!(task.is_finished());
    }
}
