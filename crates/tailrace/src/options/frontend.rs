//! What the command line and the Python package need beyond the public API. It may change in any release.

pub use crate::array::types::children;
use crate::error::Result;
use crate::format::Format;

/// What `format` calls one group of rows, and several.
pub fn group_nouns(format: Format) -> Result<(&'static str, &'static str)> {
    Ok(format.codec()?.group_nouns)
}
