//! Messages on standard error, and the exit status.

use std::fmt::Display;
use std::io::{self, Write};

use console::style;
use tailrace::{Error, ErrorKind, Loss};

use crate::print::text::{Printable, counted, size};
use crate::stdout;

pub(crate) const DONE: u8 = 0;
pub(crate) const FAILED: u8 = 1;
pub(crate) const BAD_USAGE: u8 = 2;
const ROWS_LOST: u8 = 3;

pub(crate) fn usage(message: impl Display) -> Error {
    Error::new(ErrorKind::Usage, message)
}

/// Prints one line. If standard error is closed, there is nobody to tell.
pub(crate) fn line(text: impl Display) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Prints `error`, and gives the exit status for it.
pub(crate) fn failure(error: &Error) -> u8 {
    if stdout::was_closed(error) {
        return DONE;
    }
    let label = style("error:").red().bold().for_stderr();
    line(format_args!("{label} {}", Printable(&error.to_string())));
    match error.kind() {
        ErrorKind::Usage => BAD_USAGE,
        _ => FAILED,
    }
}

pub(crate) fn warning(text: &str) {
    let label = style("warning:").yellow().bold().for_stderr();
    line(format_args!("{label} {}", Printable(text)));
}

/// Reports each of a reader's losses once.
#[derive(Default)]
pub(crate) struct Losses {
    reported: usize,
    has_lost_rows: bool,
}

impl Losses {
    pub(crate) fn has_news(&self, losses: &[Loss]) -> bool {
        losses.len() > self.reported
    }

    /// The exit status of a command that otherwise succeeded.
    pub(crate) fn status(&self) -> u8 {
        if self.has_lost_rows { ROWS_LOST } else { DONE }
    }

    pub(crate) fn report(&mut self, losses: &[Loss]) {
        for loss in &losses[self.reported..] {
            self.has_lost_rows |= !loss.range.is_empty() && loss.rows != Some(0);
            let (start, end) = (loss.range.start, loss.range.end);
            let rows = loss.rows.map(|rows| counted(rows, "row") + " in ");
            let left_out = match loss.range.is_empty() {
                true => String::new(),
                false => {
                    let (rows, bytes) = (rows.unwrap_or_default(), size(end - start));
                    format!("; left out {rows}{bytes}, from byte {start} to {end}")
                }
            };
            warning(&format!("{}{left_out}", loss.cause));
        }
        self.reported = losses.len();
    }
}
