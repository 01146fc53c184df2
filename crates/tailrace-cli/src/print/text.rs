//! Text and numbers for people.

use std::fmt::{self, Display, Write};

use indicatif::{HumanBytes, HumanCount};
use tailrace::Result;
use tailrace::frontend::{Printed, is_unprintable};

/// The text of a value, cut at some point after it has filled `width` columns. `None` for a null.
pub(crate) fn value_text(values: &Printed, row: usize, width: usize) -> Result<Option<String>> {
    /// Generous for any script, with its combining marks.
    const BYTES_PER_COLUMN: usize = 8;
    values.text(
        row,
        width.saturating_add(1).saturating_mul(BYTES_PER_COLUMN),
    )
}

/// Shows text with its [unprintable](is_unprintable) characters escaped, as in `\n` and `\u{1b}`.
pub(crate) struct Printable<'a>(pub(crate) &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .chars()
            .try_for_each(|letter| match is_unprintable(letter) {
                true => letter.escape_default().fmt(f),
                false => f.write_char(letter),
            })
    }
}

/// `1,234,567`
pub(crate) fn grouped(number: u64) -> String {
    HumanCount(number).to_string()
}

/// `1 row`, `2,000 rows`
pub(crate) fn counted(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(number))
}

/// `1.50 MiB`
pub(crate) fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}
