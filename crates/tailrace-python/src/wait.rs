//! Blocking on a future, with the GIL released and Ctrl-C heard.

use std::task::{Context, Poll};
use std::time::Duration;

use pyo3::prelude::*;
use tailrace::frontend::poll_with_timeout;

/// How long a signal may wait for its handler.
pub(crate) const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Polls until the result is there or a signal handler raises.
pub(crate) fn until_ready<T: Send>(
    py: Python<'_>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T> + Send,
) -> PyResult<T> {
    loop {
        py.check_signals()?;
        if let Poll::Ready(value) = py.detach(|| poll_with_timeout(SIGNAL_INTERVAL, &mut poll)) {
            return Ok(value);
        }
    }
}
