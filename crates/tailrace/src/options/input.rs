//! What a writer knows of the reader that feeds it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

/// See [`WriteOptions::input`](super::WriteOptions::input).
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    pub(crate) directories: Vec<Arc<InputDirectory>>,
    /// Whether one of them is followed, and has no end marker.
    pub(crate) is_endless: bool,
}

/// A directory or glob as a reader listed it.
pub(crate) struct InputDirectory {
    pub(crate) location: String,
    /// The version of each file that it found directly in the directory.
    pub(crate) files: HashMap<String, Option<String>>,
    /// Whether it would take the file with this path below the directory.
    pub(crate) takes: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl fmt::Debug for InputDirectory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}
