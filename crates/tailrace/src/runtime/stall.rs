//! Reports a long wait while it lasts.

use std::time::{Duration, Instant};

use tracing::{Level, debug, enabled};

use super::{Task, sleep, spawn};

const FIRST_REPORT: Duration = Duration::from_secs(1);
/// The time between reports doubles, up to this.
const MAX_INTERVAL: Duration = Duration::from_secs(16);

/// Logs "still waiting for …" in the current span until it is dropped. The reports come from
/// another thread, so they also cover a call that blocks. Without a subscriber it does nothing.
#[must_use]
pub(crate) struct StallReporter {
    _task: Option<Task<()>>,
}

impl StallReporter {
    pub(crate) fn start(awaited: &'static str) -> Self {
        let task = enabled!(Level::DEBUG).then(|| {
            let start = Instant::now();
            spawn(async move {
                let mut interval = FIRST_REPORT;
                loop {
                    sleep(interval).await?;
                    debug!(waited = ?start.elapsed(), "still waiting for {awaited}");
                    interval = MAX_INTERVAL.min(interval * 2);
                }
            })
        });
        Self { _task: task }
    }
}
