//! Checks on metadata that comes from the input.

use arrow_schema::ArrowError;
use flatbuffers::{Follow, InvalidFlatbuffer, Verifiable, VerifierOptions};

use crate::error::{Error, ErrorKind, Result, error};
use crate::schema::flatbuffer::{Root, SchemaBuffer};
use crate::settings::limits::{Limit, Limits};

/// Reports input that Arrow's own validation refused.
pub(super) fn corrupt(cause: ArrowError) -> Error {
    Error::wrap(ErrorKind::Corrupt, cause)
}

/// A length or count from the input, which must not be negative.
pub(super) fn count(claimed: i64, what: &str) -> Result<usize> {
    usize::try_from(claimed).map_err(|_| error!(Corrupt, "{claimed} is not a possible {what}"))
}

/// The flatbuffer in `bytes`, once every offset in it is checked.
pub(super) fn verified<'a, T>(bytes: &'a [u8], what: &str, limits: &Limits) -> Result<T::Inner>
where
    T: Follow<'a> + Verifiable + 'a,
{
    /// The levels of tables above a schema's top-level fields and below its deepest field.
    const OTHER_LEVELS: usize = 4;
    let depth = limits.get(Limit::Depth);
    // Flatbuffer tables may share their children, so a few bytes can describe a huge tree.
    let options = VerifierOptions {
        max_depth: usize::try_from(depth)
            .unwrap_or(usize::MAX)
            .saturating_add(OTHER_LEVELS),
        max_tables: bytes.len(),
        max_apparent_size: bytes.len().saturating_mul(8).saturating_add(1 << 20),
        ignore_missing_null_terminator: true,
    };
    flatbuffers::root_with_opts::<T>(&options, bytes).map_err(|cause| {
        if cause == InvalidFlatbuffer::DepthLimitReached
            && let Err(too_deep) = limits.check(Limit::Depth, depth.saturating_add(1))
        {
            return too_deep;
        }
        let cause = cause.to_string();
        error!(
            Corrupt,
            "{what} is damaged: {}",
            cause.lines().next().unwrap_or_default()
        )
    })
}

/// A copy of a schema message or footer, in which metadata that is not UTF-8 has become text.
pub(super) fn with_text_metadata(bytes: &[u8], root: Root) -> Option<Vec<u8>> {
    Some(SchemaBuffer::new(bytes, root)?.escape_metadata()?.bytes)
}
