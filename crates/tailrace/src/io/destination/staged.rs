//! A whole file that waits for its name, described so that any process can publish it.

use std::path::Path;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::error::{Result, error};
use crate::io::key_value::has_only_partitions;
use crate::io::local::sys::with_slashes;
use crate::io::local::temp_file::StagedPath;
#[cfg(feature = "object-store-base")]
use crate::io::store::write::staged::{StagedObject, StagedUpload};
use crate::options::StoreOptions;

/// Its serialised form is part of [`PreparedFile`](crate::PreparedFile)'s.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Staged {
    File(StagedPath),
    #[cfg(feature = "object-store-base")]
    Upload(StagedUpload),
    #[cfg(feature = "object-store-base")]
    Object(StagedObject),
}

/// Its methods may block.
pub(crate) trait StagedBackend: Sync {
    /// After a failure the file stays staged.
    fn commit<'a>(
        &'a self,
        may_replace: bool,
        options: &'a StoreOptions,
    ) -> BoxFuture<'a, Result<()>>;

    /// A file that is no longer staged counts as aborted.
    fn abort<'a>(&'a self, options: &'a StoreOptions) -> BoxFuture<'a, Result<()>>;
}

impl Staged {
    pub(crate) fn as_local(&self) -> Option<&StagedPath> {
        match self {
            Self::File(file) => Some(file),
            #[cfg(feature = "object-store-base")]
            _ => None,
        }
    }

    pub(crate) fn backend(&self) -> &dyn StagedBackend {
        match self {
            Self::File(file) => file,
            #[cfg(feature = "object-store-base")]
            Self::Upload(upload) => upload,
            #[cfg(feature = "object-store-base")]
            Self::Object(object) => object,
        }
    }
}

/// How the staged name of a file called `name` starts. It ends in `.tmp`.
pub(crate) fn staged_prefix(name: &str) -> String {
    format!(".{}.", name.chars().take(48).collect::<String>())
}

/// Whether this is the name of a staged file or object: `.NAME.RANDOM.tmp`.
pub(crate) fn is_staged_name(name: &str) -> bool {
    let inner = name
        .strip_prefix('.')
        .and_then(|name| name.strip_suffix(".tmp"));
    inner
        .and_then(|inner| inner.rsplit_once('.'))
        .is_some_and(|(_, random)| {
            matches!(random.len(), 6 | 16)
                && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
        })
}

/// Sixteen hexadecimal digits. Unlike `fastrand`'s, they differ between machines whose processes
/// start at the same instant.
pub(crate) fn unique_id() -> String {
    use std::hash::{BuildHasher, RandomState};
    let seed = (std::process::id(), std::time::SystemTime::now());
    format!("{:016x}", RandomState::new().hash_one(seed))
}

/// A description may have been damaged on its way, and must not move or remove any other file.
pub(crate) fn check_pair(staged: &Path, target: &Path) -> Result<()> {
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let below = staged.parent().and_then(|it| target.strip_prefix(it).ok());
    let is_pair = below.is_some_and(|below| has_only_partitions(&with_slashes(below)))
        && name(staged).starts_with(&staged_prefix(&name(target)))
        && name(staged).ends_with(".tmp");
    if is_pair {
        return Ok(());
    }
    Err(error!(
        Corrupt,
        "`{}` is not its staged file",
        staged.display()
    ))
}
