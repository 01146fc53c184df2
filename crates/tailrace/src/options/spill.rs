//! Where temporary files go.

use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub(crate) enum SpillPlace {
    /// The system's directory for them, which is often in memory.
    #[default]
    Temporary,
    /// On the same disk as this output.
    Beside(PathBuf),
    In(PathBuf),
}
