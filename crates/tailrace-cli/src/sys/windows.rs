//! Ctrl-C, pipes and the console on Windows.

use std::ffi::OsStr;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use windows_sys::Win32::Foundation::{ERROR_PIPE_NOT_CONNECTED, STATUS_CONTROL_C_EXIT};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

/// The handler needs a new thread.
pub(crate) const SIGNAL_DELAY: Duration = Duration::from_millis(100);

struct Catcher {
    latest: Arc<AtomicUsize>,
    handle: fn(usize),
}

static CATCHER: OnceLock<Catcher> = OnceLock::new();

/// The requests are Ctrl-C, Ctrl-Break, closing the console and shutting down.
pub(crate) fn catch_signals(latest: &Arc<AtomicUsize>, handle: fn(usize)) -> io::Result<()> {
    let latest = Arc::clone(latest);
    let is_first = CATCHER.set(Catcher { latest, handle }).is_ok();
    // SAFETY: the handler is a function, and may run on any thread.
    match is_first && unsafe { SetConsoleCtrlHandler(Some(on_event), 1) } == 0 {
        true => Err(io::Error::last_os_error()),
        false => Ok(()),
    }
}

/// Windows calls it on a new thread for each event.
extern "system" fn on_event(event: u32) -> BOOL {
    let Some(catcher) = CATCHER.get() else {
        return 0;
    };
    let signal = event as usize + 1;
    catcher.latest.store(signal, Ordering::SeqCst);
    (catcher.handle)(signal);
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return 1;
    }
    // After the other events, Windows ends the process as soon as the handler returns.
    loop {
        std::thread::park();
    }
}

/// This status tells a shell that the program was interrupted.
pub(crate) fn die_of(_: usize) {
    std::process::exit(STATUS_CONTROL_C_EXIT);
}

pub(crate) fn names_terminal(path: &OsStr) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    [r"\\.\CON", r"\\.\CONOUT$"]
        .iter()
        .any(|console| path.as_os_str().eq_ignore_ascii_case(console))
}

pub(crate) fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
        || error.raw_os_error() == Some(ERROR_PIPE_NOT_CONNECTED as i32)
}
