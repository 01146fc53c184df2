//! A whole file that waits for its name, described so that any process can publish it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::error::{Result, error};
use crate::io::destination::directory::Folder;
use crate::io::local::temp_file::{rename, sync_folder};
#[cfg(feature = "object-store")]
use crate::io::store::Object;
use crate::options::StoreOptions;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Staged {
    /// A hidden file beside its target. Both paths are absolute.
    File { staged: PathBuf, target: PathBuf },
    /// An upload that lacks only its completion.
    #[cfg(feature = "object-store")]
    Upload {
        url: String,
        id: String,
        parts: Vec<String>,
    },
    /// A hidden object beside its target, in a user's own store.
    #[cfg(feature = "object-store")]
    Object {
        staged: String,
        target: String,
        #[serde(skip)]
        store: Option<std::sync::Arc<dyn object_store::ObjectStore>>,
    },
}

/// How the staged name of a file called `name` starts. It ends in `.tmp`.
pub(crate) fn staged_prefix(name: &str) -> String {
    format!(".{}.", name.chars().take(48).collect::<String>())
}

#[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
impl Staged {
    /// After a failure the file stays staged. It may block.
    pub(crate) async fn commit(&self, may_replace: bool, options: &StoreOptions) -> Result<()> {
        match self {
            Self::File { staged, target } => {
                check_pair(staged, target)?;
                let mut staged = TempPath::try_from_path(staged)?;
                staged.disable_cleanup(true);
                rename(staged, target, may_replace)?;
                sync_folder(target);
                Ok(())
            }
            #[cfg(feature = "object-store")]
            Self::Upload { url, id, parts } => {
                Object::for_writing(url, options)?
                    .complete_upload(id, parts, may_replace)
                    .await
            }
            #[cfg(feature = "object-store")]
            Self::Object {
                staged,
                target,
                store,
            } => {
                let staged = stand_in(staged, target, store.clone(), options)?;
                staged.rename(&staged.at_key(target)?, may_replace).await
            }
        }
    }

    /// A file that is no longer staged counts as aborted. It may block.
    pub(crate) async fn abort(&self, options: &StoreOptions) -> Result<()> {
        match self {
            Self::File { staged, target } => {
                check_pair(staged, target)?;
                remove_if_present(staged)
            }
            #[cfg(feature = "object-store")]
            Self::Upload { url, id, .. } => {
                Object::for_writing(url, options)?.abort_upload(id).await
            }
            #[cfg(feature = "object-store")]
            Self::Object {
                staged,
                target,
                store,
            } => {
                let staged = stand_in(staged, target, store.clone(), options)?;
                staged.delete(vec![staged.clone()]).await
            }
        }
    }

    /// The name that it will have in `folder`, unless it is bound elsewhere. It may block.
    pub(crate) fn name_in(&self, folder: &Folder) -> Option<String> {
        match (self, folder) {
            (Self::File { target, .. }, Folder::Local(folder)) => {
                let is_inside =
                    target.parent()?.canonicalize().ok()? == folder.canonicalize().ok()?;
                is_inside.then_some(target.file_name()?.to_str()?.to_owned())
            }
            #[cfg(feature = "object-store")]
            (
                Self::Upload { url: target, .. } | Self::Object { target, .. },
                Folder::Store(folder),
            ) => {
                let name = target.rsplit('/').next()?;
                (folder.child(name).ok()?.name() == *target).then(|| name.to_owned())
            }
            #[cfg(feature = "object-store")]
            _ => None,
        }
    }

    #[cfg(feature = "object-store")]
    pub(crate) fn set_store(&mut self, given: std::sync::Arc<dyn object_store::ObjectStore>) {
        if let Self::Object { store, .. } = self {
            *store = Some(given);
        }
    }
}

/// A description may have been damaged on its way, and must not move or remove any other file.
fn check_pair(staged: &Path, target: &Path) -> Result<()> {
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let is_pair = staged.parent() == target.parent()
        && name(staged).starts_with(&staged_prefix(&name(target)))
        && name(staged).ends_with(".tmp");
    match is_pair {
        true => Ok(()),
        false => Err(error!(
            Corrupt,
            "`{}` is not its staged file",
            staged.display()
        )),
    }
}

#[cfg(feature = "object-store")]
fn stand_in(
    staged: &str,
    target: &str,
    store: Option<std::sync::Arc<dyn object_store::ObjectStore>>,
    options: &StoreOptions,
) -> Result<Object> {
    check_pair(staged.as_ref(), target.as_ref())?;
    let store = store.ok_or_else(|| {
        error!(
            Usage,
            "it was prepared in a store of your own; give that with `with_store`"
        )
    })?;
    Object::new(store, Default::default())
        .on(options)
        .at_key(staged)
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}
