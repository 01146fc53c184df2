//! Decides whether work is large enough to share between threads.

use crate::codec::workers::Workers;
use crate::error::Result;

/// Work on fewer bytes than this is not worth a job, or another thread.
pub(super) const JOB_BYTES: usize = 1 << 20;

/// Applies `work` to each item: in parallel if they have enough `bytes` between them.
pub(super) fn map_if_large<I, R: Send>(
    bytes: usize,
    workers: &dyn Workers,
    items: I,
    work: impl Fn(I::Item) -> Result<R> + Sync,
) -> Result<Vec<R>>
where
    I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
{
    if bytes >= JOB_BYTES {
        return workers.map(items, work);
    }
    let items = items.into_iter();
    let mut results = Vec::with_capacity(items.len());
    for item in items {
        results.push(work(item)?);
    }
    Ok(results)
}
