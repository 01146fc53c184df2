//! The `tailrace` program as a library, so that the Python package can run it too.

mod args;
mod command;
mod flags;
mod help;
mod input;
mod interrupt;
mod log;
#[cfg(target_os = "linux")]
mod memory;
mod print;
mod progress;
mod report;
mod schema_file;
mod sides;
mod stdout;
mod sys;
mod tips;

use std::ffi::OsString;

use clap::Parser;

/// Makes ring the process's cryptography for TLS. The library cannot do so itself, since that choice
/// belongs to whoever owns the process.
#[doc(hidden)]
#[allow(deprecated, reason = "ring has no post-quantum key exchange")]
pub fn use_ring() {
    // It fails only if a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Runs the program with `args`, of which the first is its name, and gives its exit status:
/// 0 when done, 1 for bad data or failed I/O, 2 for bad usage, and 3 if salvage left rows out.
///
/// Call it as the whole of a process's work. From then on SIGINT, SIGTERM and SIGHUP, or Ctrl-C on Windows, remove unfinished
/// output and end the process.
///
/// ```
/// assert_eq!(tailrace_cli::run(["tailrace", "--version"].map(Into::into)), 0);
/// ```
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args = Vec::from_iter(args);
    if !cfg!(windows) {
        return run_here(args);
    }
    // Schemas may nest deeply, and the first thread has an eighth of the stack that it has elsewhere.
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    match thread.spawn(|| run_here(args)).map(|thread| thread.join()) {
        Ok(status) => status.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(cause) => report::failure(&cause.into()),
    }
}

fn run_here(args: Vec<OsString>) -> u8 {
    use_ring();
    match args::Program::try_parse_from(args).map_err(tips::add) {
        Ok(program) => {
            if program.verbose {
                log::start();
            }
            command::execute(program.command).unwrap_or_else(|error| report::failure(&error))
        }
        Err(message) => {
            let _ = message.print();
            if message.use_stderr() {
                report::BAD_USAGE
            } else {
                report::DONE
            }
        }
    }
}
