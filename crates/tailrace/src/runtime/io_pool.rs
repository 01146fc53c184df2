//! Threads for coordination and I/O. They come and go with demand, so a task may block.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use async_task::Runnable;

use super::spin::Wait;
use super::{PerProcess, STACK_BYTES, Task, lock, prepare};
use crate::error::Result;

const IDLE_LIFE: Duration = Duration::from_secs(10);

static THREADS: PerProcess<Threads> = PerProcess::new();

#[derive(Default)]
struct Threads {
    queue: Mutex<Queue>,
    arrival: Condvar,
    /// Whether the queue has a task, for lingering threads to watch without the lock.
    has_tasks: AtomicBool,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Runnable>,
    /// Threads that are waiting or starting.
    idle: usize,
    /// Those of them that are awake, and will look at the queue unasked.
    lingering: usize,
}

/// Runs `future` in the background. It may block, but heavy work belongs on a [`Pool`](super::Pool).
pub(crate) fn spawn<T: Send + 'static>(
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> Task<T> {
    let threads = THREADS.get();
    let (runnable, task) = async_task::spawn(prepare(future), |task| threads.schedule(task));
    runnable.schedule();
    task
}

/// It occupies a thread until the time is up, even if dropped, so keep it short.
pub(crate) fn sleep(time: Duration) -> Task<()> {
    spawn(async move {
        thread::sleep(time);
        Ok(())
    })
}

impl Threads {
    fn schedule(&'static self, task: Runnable) {
        let mut queue = lock(&self.queue);
        queue.tasks.push_back(task);
        self.has_tasks.store(true, Ordering::Relaxed);
        if queue.tasks.len() <= queue.lingering {
            return;
        }
        if queue.tasks.len() <= queue.idle {
            drop(queue);
            return self.arrival.notify_one();
        }
        queue.idle += 1;
        drop(queue);
        let builder = thread::Builder::new()
            .name("tailrace-io".into())
            .stack_size(STACK_BYTES);
        if builder.spawn(|| self.work()).is_err() {
            // The system has no thread to spare. Running the task here is slow, but never stuck.
            let mut queue = lock(&self.queue);
            queue.idle -= 1;
            let task = queue.tasks.pop_back();
            drop(queue);
            task.map(Runnable::run);
        }
    }

    fn work(&self) {
        let mut wait = Wait::start();
        let mut queue = lock(&self.queue);
        loop {
            let waited = self
                .arrival
                .wait_timeout_while(queue, IDLE_LIFE, |it| it.tasks.is_empty());
            queue = waited.unwrap_or_else(PoisonError::into_inner).0;
            queue.idle -= 1;
            let Some(task) = queue.tasks.pop_front() else {
                return;
            };
            self.has_tasks
                .store(!queue.tasks.is_empty(), Ordering::Relaxed);
            drop((queue, wait));
            task.run();
            wait = Wait::start();
            queue = lock(&self.queue);
            queue.idle += 1;
            if queue.tasks.is_empty() && queue.lingering == 0 {
                queue.lingering += 1;
                drop(queue);
                wait.linger(|| self.has_tasks.load(Ordering::Relaxed));
                queue = lock(&self.queue);
                queue.lingering -= 1;
            }
        }
    }
}
