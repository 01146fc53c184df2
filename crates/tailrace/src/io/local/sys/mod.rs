//! The calls that differ between operating systems. Each has the same functions, documented in `unix`.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

#[cfg(not(any(unix, windows)))]
compile_error!("tailrace supports only Windows and Unix systems, such as Linux and macOS");
