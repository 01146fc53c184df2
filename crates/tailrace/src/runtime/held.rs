//! Keeps the tasks of a small job together, since waking other threads takes longer than the job.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use async_task::Runnable;

use super::io_pool::spawn_blocking;
use super::{PerProcess, lock, yield_now};

/// Tasks are held for at most twice this long, so that nobody can wait for them in vain.
const INTERVAL: Duration = Duration::from_millis(2);

static WATCHED: PerProcess<Mutex<Watched>> = PerProcess::new();

thread_local! {
    /// It has no destructor, so that another thread-local's destructor can still use it.
    static CURRENT: ManuallyDrop<Cell<Option<HeldTasks>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

/// `None` once they are released.
type Queue = Mutex<Option<VecDeque<Runnable>>>;

/// Tasks that wait for one thread to run them all, and the tasks that they spawn. Once they are
/// released, each runs on its own pool.
#[derive(Clone)]
pub(crate) struct HeldTasks(Arc<Queue>);

#[derive(Default)]
struct Watched {
    /// Those that were made in this interval.
    new: Vec<Weak<Queue>>,
    has_thread: bool,
}

/// Until it is dropped, the tasks that this thread spawns are held.
pub(crate) struct Entered(Option<HeldTasks>);

impl HeldTasks {
    pub(crate) fn new() -> Self {
        let tasks = Self(Arc::new(Mutex::new(Some(VecDeque::with_capacity(8)))));
        let mut watched = lock(WATCHED.get());
        watched.new.push(Arc::downgrade(&tasks.0));
        if !std::mem::replace(&mut watched.has_thread, true) {
            drop(watched);
            spawn_blocking(release_overdue);
        }
        tasks
    }

    pub(crate) fn enter(&self) -> Entered {
        Entered(CURRENT.with(|current| current.replace(Some(self.clone()))))
    }

    /// Runs them on this thread until none is ready, and then releases them.
    pub(crate) fn run(self) {
        let _entered = self.enter();
        while let Some(task) = self.next_or_release() {
            task.run();
        }
    }

    /// Has one other thread [run](Self::run) them.
    pub(crate) fn run_in_background(self) {
        spawn_blocking(|| self.run());
    }

    pub(crate) fn release(&self) {
        let tasks = lock(&self.0).take();
        tasks.into_iter().flatten().for_each(Runnable::schedule);
    }

    fn next_or_release(&self) -> Option<Runnable> {
        let mut queue = lock(&self.0);
        let task = queue.as_mut()?.pop_front();
        queue.take_if(|_| task.is_none());
        task
    }

    /// Gives `task` back if they have been released.
    fn hold(&self, task: Runnable) -> Option<Runnable> {
        match &mut *lock(&self.0) {
            Some(queue) => queue.push_back(task),
            None => return Some(task),
        }
        None
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.with(|current| current.set(self.0.take()));
    }
}

fn current() -> Option<HeldTasks> {
    CURRENT.with(|current| {
        let tasks = current.take();
        current.set(tasks.clone());
        tasks
    })
}

/// Whether this thread is running held tasks.
pub(super) fn is_held() -> bool {
    current().is_some()
}

/// Wraps the function that puts a new task on its pool.
pub(super) fn unless_held(schedule: impl Fn(Runnable)) -> impl Fn(Runnable) {
    let held = current();
    move |task| match &held {
        Some(held) => held.hold(task).into_iter().for_each(&schedule),
        None => schedule(task),
    }
}

/// Moves a held task, and those that are held with it, to their pools. It comes before anything that
/// may block for long.
pub(crate) async fn release_held() {
    if let Some(held) = current() {
        held.release();
        yield_now().await;
    }
}

fn release_overdue() {
    loop {
        let mut watched = lock(WATCHED.get());
        let due = std::mem::take(&mut watched.new);
        watched.has_thread = !due.is_empty();
        drop(watched);
        if due.is_empty() {
            return;
        }
        thread::sleep(INTERVAL);
        let alive = due.iter().filter_map(Weak::upgrade);
        alive.for_each(|queue| HeldTasks(queue).release());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Pool, Priority, Task, block_on, spawn};

    /// Tasks that only a call releases.
    fn unwatched() -> HeldTasks {
        HeldTasks(Arc::new(Mutex::new(Some(VecDeque::new()))))
    }

    /// The threads of a task, of one that it spawns, and of the first after `release_held`.
    fn threads(held: &HeldTasks) -> Task<[thread::ThreadId; 3]> {
        let _entered = held.enter();
        spawn(async {
            let first = thread::current().id();
            let job = Pool::get(None)?.run(Priority::Write, |_| Ok(thread::current().id()));
            let second = job.await?;
            release_held().await;
            Ok([first, second, thread::current().id()])
        })
    }

    #[test]
    fn held_tasks_run_on_one_thread_until_one_of_them_may_block() {
        let held = unwatched();
        let task = threads(&held);
        held.run();
        let is_here = block_on(task)
            .unwrap()
            .map(|it| it == thread::current().id());
        assert_eq!(is_here, [true, true, false]);
    }

    #[test]
    fn tasks_that_nobody_runs_go_to_their_pools() {
        let threads = block_on(threads(&HeldTasks::new())).unwrap();
        assert!(!threads.contains(&thread::current().id()));
        assert_ne!(threads[0], threads[1]);
    }
}
