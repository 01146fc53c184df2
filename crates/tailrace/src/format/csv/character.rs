//! The characters that options name.

use crate::error::{Result, error};
use crate::settings::normalise;

pub(super) fn parse_character(text: &str) -> Result<char> {
    match (text.parse(), normalise(text).as_str()) {
        (Ok(letter), _) => Ok(letter),
        (_, "tab" | "\\t") => Ok('\t'),
        (_, "space") => Ok(' '),
        _ => Err(error!(
            Usage,
            "`{text}` is not one character, `tab` or `space`"
        )),
    }
}
