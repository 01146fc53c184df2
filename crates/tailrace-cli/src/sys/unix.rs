//! Signals, pipes and terminals on Linux and macOS.

use std::ffi::{OsStr, c_int};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

/// How much later than the other programs of a pipeline this one may learn of Ctrl-C.
pub(crate) const SIGNAL_DELAY: Duration = Duration::ZERO;

/// Has each request to end the process put its number, which is not 0, in `latest` at once, and
/// then call `handle` with it on another thread.
pub(crate) fn catch_signals(latest: &Arc<AtomicUsize>, handle: fn(usize)) -> io::Result<()> {
    // With a handler, passing `ulimit -f` is a failed write instead of sudden death.
    flag::register(SIGXFSZ, Arc::default())?;
    let mut watched = vec![SIGINT, SIGTERM, SIGHUP];
    watched.retain(|signal| !is_ignored(*signal));
    for &signal in &watched {
        flag::register_usize(signal, Arc::clone(latest), signal as usize)?;
    }
    let mut signals = Signals::new(watched)?;
    let watcher = move || signals.forever().for_each(|signal| handle(signal as usize));
    std::thread::Builder::new().spawn(watcher).map(drop)
}

/// Whether the parent had this process ignore `signal`, as `nohup` and a script's `command &` do.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Dying of the signal, unlike exiting, tells a shell to stop the script or loop as well.
pub(crate) fn die_of(signal: usize) {
    let _ = low_level::emulate_default_handler(signal as c_int);
}

/// Whether writing to `path` would write to a terminal.
pub(crate) fn names_terminal(path: &OsStr) -> bool {
    let is_device = fs::metadata(path).is_ok_and(|found| found.file_type().is_char_device());
    let opened = is_device.then(|| File::options().append(true).open(path));
    opened.is_some_and(|device| device.is_ok_and(|device| device.is_terminal()))
}

/// Whether a write failed because its pipe has no reader any more.
pub(crate) fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
