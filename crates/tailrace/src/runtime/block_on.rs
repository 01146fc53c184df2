//! Runs a future on the calling thread.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::spin::Wait;

/// Unlike the `futures` crate's, this may be called from inside another executor, and it spins
/// briefly before it parks the thread.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let (parker, unparker) = parking::pair();
    let waker = Waker::from(unparker);
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let wait = Wait::start();
        if !wait.spin_until(|| parker.park_timeout(Duration::ZERO)) {
            parker.park();
        }
    }
}
