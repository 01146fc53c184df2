//! Opens a small file on the thread of a caller that would only wait for another to do so.

use std::pin::pin;

use super::reader::Reader;
use crate::dataset::scan::Goal;
use crate::dataset::source::Source;
use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::options::ReadOptions;
use crate::runtime::{block_on, catching};

/// Codecs recurse along a schema, and the caller's stack may be far smaller than those of our threads.
const MAX_SCHEMA_DEPTH: u64 = 8;

impl Reader {
    pub(crate) fn open_blocking(source: Source, options: ReadOptions) -> Result<Self> {
        // Text shows its depth only in its rows.
        let named = options.format.or_else(|| Format::of_name(source.name()));
        let may_be_small = !(named.is_some_and(Format::is_text) || options.follow);
        if may_be_small && let Some(file) = source.as_small_file() {
            let mut shallow = options.clone();
            shallow.limits.narrow_schemas(MAX_SCHEMA_DEPTH);
            // The future is large, and would be copied by each function that took it.
            let opening = pin!(Self::open_here(Goal::Rows, file, shallow));
            match block_on(catching(opening)) {
                // Only the caller's own limits may refuse the file.
                Err(error) if error.kind() == ErrorKind::Limit => {}
                opened => return opened,
            }
        }
        block_on(Self::open(source, options))
    }
}
