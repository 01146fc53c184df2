//! Standard output as buffered text, with errors instead of panics.

use std::error::Error as _;
use std::fmt;
use std::io::{self, Write};

use tailrace::{Destination, Error, Result};

use crate::sys::is_closed_pipe;

const BUFFER_BYTES: usize = 64 << 10;

/// Writing gives a bare [`fmt::Error`]; [`Stdout::check`] turns it into the real one.
#[derive(Default)]
pub(crate) struct Stdout {
    buffer: Vec<u8>,
    failure: Option<io::Error>,
}

impl Stdout {
    #[inline]
    pub(crate) fn write_bytes(&mut self, bytes: &[u8]) -> fmt::Result {
        self.buffer.extend_from_slice(bytes);
        match self.buffer.len() {
            ..BUFFER_BYTES => Ok(()),
            _ => self.flush(),
        }
    }

    pub(crate) fn flush(&mut self) -> fmt::Result {
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(&self.buffer);
        self.buffer.clear();
        self.failure = written.and_then(|()| stdout.flush()).err();
        self.failure.as_ref().map_or(Ok(()), |_| Err(fmt::Error))
    }

    pub(crate) fn check(&mut self, outcome: fmt::Result) -> Result<()> {
        outcome.map_err(|unexplained| {
            let cause = self.failure.take();
            let cause = cause.unwrap_or_else(|| io::Error::other(unexplained));
            let kind = match is_closed_pipe(&cause) {
                true => io::ErrorKind::BrokenPipe,
                false => cause.kind(),
            };
            io::Error::new(kind, format!("standard output: {cause}")).into()
        })
    }
}

impl fmt::Write for Stdout {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.write_bytes(text.as_bytes())
    }
}

/// Prints what `write` writes.
pub(crate) fn print(write: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result) -> Result<()> {
    let mut stdout = Stdout::default();
    let outcome = write(&mut stdout).and_then(|()| stdout.flush());
    stdout.check(outcome)
}

pub(crate) fn print_line(line: impl fmt::Display) -> Result<()> {
    print(|out| writeln!(out, "{line}"))
}

/// Whether `error` only says that the next program in the pipe wants no more, as `head` does.
pub(crate) fn was_closed(error: &Error) -> bool {
    let cause = error
        .source()
        .and_then(|source| source.downcast_ref::<io::Error>());
    cause.is_some_and(is_closed_pipe)
        && error
            .file()
            .is_none_or(|file| file == Destination::stdout().name())
}

/// For a command whose exit status matters even when nobody reads its output.
pub(crate) fn unless_closed(printed: Result<()>) -> Result<()> {
    printed.or_else(|error| {
        if was_closed(&error) {
            Ok(())
        } else {
            Err(error)
        }
    })
}
