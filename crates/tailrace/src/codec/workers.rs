//! How a job shares its work out without knowing of threads.

use std::sync::{Mutex, PoisonError};

use crate::error::Result;

/// Lets a job use the pool's idle threads.
pub(crate) trait Workers: Sync {
    /// Runs `job` on up to `max_threads` threads, this one included, and returns when all have ended.
    fn broadcast(&self, max_threads: usize, job: &(dyn Fn() + Sync));
}

/// Runs everything on the calling thread.
pub(crate) struct CurrentThread;

impl Workers for CurrentThread {
    fn broadcast(&self, _max_threads: usize, job: &(dyn Fn() + Sync)) {
        job();
    }
}

impl dyn Workers + '_ {
    /// Applies `work` to each item, in parallel, starting them in order. Gives the results in
    /// order, or the error of the first item that failed.
    pub(crate) fn map<I, R>(
        &self,
        items: I,
        work: impl Fn(I::Item) -> Result<R> + Sync,
    ) -> Result<Vec<R>>
    where
        I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
        R: Send,
    {
        let items = items.into_iter();
        let count = items.len();
        if count < 2 {
            return items.map(work).collect();
        }
        let queue = Mutex::new(items.enumerate());
        let take = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let results = Mutex::new(Vec::with_capacity(count));
        self.broadcast(count, &|| {
            let mine = std::iter::from_fn(take).map(|(index, item)| (index, work(item)));
            let mine: Vec<_> = mine.collect();
            results
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend(mine);
        });
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_unstable_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
