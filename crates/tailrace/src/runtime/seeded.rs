//! A scheduler for tests. It polls tasks on one thread, in an order that a seed decides.
//!
//! Inside [`check`], both pools hand their tasks to it, so the real drivers run under it unchanged.
//! Nothing there may wait for another thread, which rules out `sleep` and object stores.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::thread;

use async_task::Runnable;
use futures_lite::future::or;

use super::{lock, yield_now};

/// A run with more polls than this is taken for a livelock.
const MAX_POLLS: usize = 1_000_000;

thread_local! {
    static CURRENT: RefCell<Option<Scheduler>> = const { RefCell::new(None) };
}

struct Scheduler {
    seed: u64,
    random: fastrand::Rng,
    /// The tasks that were woken, each with its weight in the draw.
    ready: Arc<Mutex<Vec<(usize, Runnable)>>>,
}

impl Scheduler {
    /// The schedule function of a new task. Weights differ widely, so that some tasks lag far behind.
    fn admit(&mut self) -> impl Fn(Runnable) + Send + Sync + use<> {
        let weight = 1 << self.random.usize(..6);
        let ready = Arc::clone(&self.ready);
        move |task| lock(&ready).push((weight, task))
    }

    fn draw(&mut self) -> Option<Runnable> {
        let mut ready = lock(&self.ready);
        let total: usize = ready.iter().map(|(weight, _)| weight).sum();
        let drawn = self.random.usize(..total.max(1));
        let mut sum = 0;
        let index = ready.iter().position(|(weight, _)| {
            sum += weight;
            sum > drawn
        })?;
        Some(ready.swap_remove(index).1)
    }
}

/// Ends the run of one seed, and names the seed if it failed.
struct RunGuard;

impl Drop for RunGuard {
    fn drop(&mut self) {
        if let Some(scheduler) = CURRENT.take()
            && thread::panicking()
        {
            eprintln!("failed with seed {}", scheduler.seed);
        }
    }
}

fn with_scheduler<T>(action: impl FnOnce(&mut Scheduler) -> T) -> T {
    CURRENT.with_borrow_mut(|current| action(current.as_mut().expect("this runs inside `check`")))
}

/// Runs `test`, and every task that it spawns, once for each seed below `seeds`. It panics if they
/// all wait before `test` has ended, which means a deadlock or a lost wake-up.
pub(crate) fn check<F: Future<Output = ()> + 'static>(seeds: u64, test: impl Fn() -> F) {
    for seed in 0..seeds {
        CURRENT.set(Some(Scheduler {
            seed,
            random: fastrand::Rng::with_seed(seed),
            ready: Arc::default(),
        }));
        let _guard = RunGuard;
        let (runnable, main) = async_task::spawn_local(test(), with_scheduler(Scheduler::admit));
        runnable.schedule();
        let mut polls = 0;
        while let Some(task) = with_scheduler(Scheduler::draw) {
            task.run();
            polls += 1;
            assert!(polls < MAX_POLLS, "the tasks never come to rest");
        }
        assert!(main.is_finished(), "every task waits, and none was woken");
    }
}

/// Whether this thread is inside [`check`].
pub(super) fn is_active() -> bool {
    CURRENT.with_borrow(Option::is_some)
}

pub(super) fn spawn<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> async_task::Task<T> {
    let (runnable, task) = async_task::spawn(future, with_scheduler(Scheduler::admit));
    runnable.schedule();
    task
}

/// A number below `bound` that the seed decides.
pub(crate) fn below(bound: usize) -> usize {
    with_scheduler(|scheduler| scheduler.random.usize(..bound))
}

/// Lets other tasks run for a random while.
pub(crate) async fn pause() {
    for _ in 0..below(1 << below(6)) {
        yield_now().await;
    }
}

/// Waits until every other task has ended or is waiting. Only one task may call it at a time.
pub(crate) async fn idle() {
    while with_scheduler(|scheduler| !lock(&scheduler.ready).is_empty()) {
        yield_now().await;
    }
}

/// Awaits `future`, but in one call of three gives up after a [`pause`] and drops it.
pub(crate) async fn maybe_cancel<F: Future>(future: F) -> Option<F::Output> {
    if below(3) > 0 {
        return Some(future.await);
    }
    let give_up = async {
        pause().await;
        None
    };
    or(async { Some(future.await) }, give_up).await
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The order in which three tasks end, for each seed.
    fn orders() -> Vec<Vec<usize>> {
        let ended = Arc::new(Mutex::new(Vec::new()));
        check(100, || {
            for id in 0..3 {
                let ended = Arc::clone(&ended);
                spawn(async move { lock(&ended).push(id) }).detach();
            }
            idle()
        });
        lock(&ended).chunks(3).map(<[_]>::to_vec).collect()
    }

    #[test]
    fn seeds_give_every_order_and_the_same_each_time() {
        assert_eq!(orders(), orders());
        assert_eq!(HashSet::<_>::from_iter(orders()).len(), 6);
    }

    #[test]
    #[should_panic = "none was woken"]
    fn a_lost_wake_up_fails_the_test() {
        check(1, || async {
            let (_sender, receiver) = futures::channel::oneshot::channel::<()>();
            let _ = receiver.await;
        });
    }
}
