//! Names a file so that another process can open it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::SourceBackend;
use super::local::LocalPath;
use crate::io::local::sys;
use crate::io::location::redact;
use crate::io::store;

/// Its serialised form is part of [`Split`](crate::Split)'s.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Address {
    Path(PathBuf),
    Url(String),
    /// A key in an object store that the caller supplies.
    Key(String),
}

impl Address {
    /// The address as messages show it, without secrets.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Url(url) => redact(url),
            Self::Key(key) => key.clone(),
        }
    }

    /// The same with `/` between its segments on every platform.
    pub(crate) fn with_slashes(&self) -> String {
        match self {
            Self::Path(path) => sys::with_slashes(path),
            remote => remote.name(),
        }
    }

    pub(crate) fn into_backend(self) -> Box<dyn SourceBackend> {
        match self {
            Self::Path(path) => Box::new(LocalPath::literal(path)),
            remote => store::source_backend(remote),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}
