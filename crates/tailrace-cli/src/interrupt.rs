//! Lets a conversion clean up before a signal ends the process. On Windows, Ctrl-C counts as one.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use tailrace::frontend::lock;

use crate::sys::{catch_signals, die_of};

/// A signal this soon after the first is the same one, sent to both the process and its group.
const ECHO: Duration = Duration::from_secs(1);

/// The signal that came, or 0. The handler itself sets it.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static CLEANER: Mutex<Option<oneshot::Sender<()>>> = Mutex::new(None);

/// From now on a signal ends the process, once any [`Deferral`] is over.
pub(crate) fn watch() -> io::Result<()> {
    catch_signals(&SIGNAL, |signal| {
        static FIRST: Mutex<Option<Instant>> = Mutex::new(None);
        let mut first = lock(&FIRST);
        let is_deferred = match *first {
            Some(first) => first.elapsed() < ECHO,
            None => swap_cleaner(None).is_some_and(|cleaner| cleaner.send(()).is_ok()),
        };
        if !is_deferred {
            die_of(signal);
        }
        first.get_or_insert_with(Instant::now);
    })
}

fn swap_cleaner(cleaner: Option<oneshot::Sender<()>>) -> Option<oneshot::Sender<()>> {
    let mut slot = lock(&CLEANER);
    std::mem::replace(&mut slot, cleaner)
}

/// Whether a signal has come. It is true before [`Deferral::signalled`] wakes.
pub(crate) fn is_pending() -> bool {
    SIGNAL.load(Ordering::SeqCst) != 0
}

/// Holds off the first signal until it is dropped. A second signal ends the process at once.
pub(crate) struct Deferral(oneshot::Receiver<()>);

impl Deferral {
    pub(crate) fn new() -> Self {
        let (cleaner, signalled) = oneshot::channel();
        swap_cleaner(Some(cleaner));
        Self(signalled)
    }

    pub(crate) async fn signalled(&mut self) {
        let _ = (&mut self.0).await;
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        self.0.close();
        if is_pending() {
            die_of(SIGNAL.load(Ordering::SeqCst));
        }
    }
}
