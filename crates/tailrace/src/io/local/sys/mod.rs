//! The calls that differ between operating systems. A port adds a file with the same functions.

#[cfg(unix)]
mod unix;

#[cfg(unix)]
pub(crate) use unix::*;

#[cfg(not(unix))]
compile_error!("tailrace supports only Unix systems, such as Linux and macOS");
