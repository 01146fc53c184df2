//! Lets a conversion clean up before SIGINT, SIGTERM or SIGHUP ends the process.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};
use tailrace::frontend::lock;

/// A signal this soon after the first is the same one, sent to both the process and its group.
const ECHO: Duration = Duration::from_secs(1);

/// The signal that came, or 0. The handler itself sets it.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static CLEANER: Mutex<Option<oneshot::Sender<()>>> = Mutex::new(None);

/// From now on a signal ends the process, once any [`Deferral`] is over.
pub(crate) fn watch() -> io::Result<()> {
    // With a handler, passing `ulimit -f` is a failed write instead of sudden death.
    flag::register(SIGXFSZ, Arc::default())?;
    let mut watched = vec![SIGINT, SIGTERM, SIGHUP];
    watched.retain(|signal| !crate::sys::is_ignored(*signal));
    for &signal in &watched {
        flag::register_usize(signal, Arc::clone(&SIGNAL), signal as usize)?;
    }
    let mut signals = Signals::new(watched)?;
    let watcher = move || {
        let mut first: Option<Instant> = None;
        for signal in &mut signals {
            let is_deferred = match first {
                Some(first) => first.elapsed() < ECHO,
                None => swap_cleaner(None).is_some_and(|cleaner| cleaner.send(()).is_ok()),
            };
            if !is_deferred {
                die_of(signal);
            }
            first.get_or_insert_with(Instant::now);
        }
    };
    std::thread::Builder::new().spawn(watcher).map(drop)
}

fn swap_cleaner(cleaner: Option<oneshot::Sender<()>>) -> Option<oneshot::Sender<()>> {
    let mut slot = lock(&CLEANER);
    std::mem::replace(&mut slot, cleaner)
}

/// Dying of the signal, unlike exiting, tells a shell to stop the script or loop as well.
fn die_of(signal: c_int) {
    let _ = low_level::emulate_default_handler(signal);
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
            die_of(SIGNAL.load(Ordering::SeqCst) as c_int);
        }
    }
}
