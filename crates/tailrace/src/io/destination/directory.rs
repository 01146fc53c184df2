//! A folder that a writer puts files in, local or in a store. Its methods may block.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use super::output::{Context, Output};
use crate::commit::staged::remove_if_present;
use crate::error::{Result, error};
use crate::io::local::temp_file::{StagedFile, sync_folder};
#[cfg(feature = "object-store")]
use crate::io::store::{Object, ObjectUpload};
use crate::options::WriteOptions;

pub(crate) enum Folder {
    Local(PathBuf),
    #[cfg(feature = "object-store")]
    Store(Object),
}

impl Folder {
    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }

    /// Makes a local folder, and says whether it had to.
    pub(crate) fn create(&self) -> Result<bool> {
        match self {
            Self::Local(path) if !path.is_dir() => {
                if path.components().as_path().exists() {
                    return Err(error!(
                        Usage,
                        "this is a file, and rolling output needs a folder"
                    ));
                }
                fs::create_dir_all(path)?;
                sync_folder(&std::path::absolute(path)?);
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    pub(crate) fn remove_if_empty(&self) {
        match self {
            Self::Local(path) => drop(fs::remove_dir(path)),
            #[cfg(feature = "object-store")]
            Self::Store(_) => {}
        }
    }

    /// The names that readers would see, in order. Those of folders end in a slash.
    pub(crate) async fn names(&self) -> Result<Vec<String>> {
        let mut names = match self {
            Self::Local(path) => {
                let name = |entry: fs::DirEntry| {
                    let slash = if entry.path().is_dir() { "/" } else { "" };
                    format!("{}{slash}", entry.file_name().to_string_lossy())
                };
                fs::read_dir(path)?
                    .map(|entry| entry.map(name))
                    .collect::<io::Result<Vec<_>>>()?
            }
            #[cfg(feature = "object-store")]
            Self::Store(prefix) => prefix.children().await?,
        };
        let is_partition = |name: &str| name.contains('=') && name.ends_with('/');
        names.retain(|name| {
            !name.starts_with(['.', '_']) || is_partition(name) || name == "_delta_log/"
        });
        names.sort();
        Ok(names)
    }

    /// Stages a file that will not replace another unless it is told to when it is committed.
    #[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
    pub(crate) fn open(
        &self,
        name: &str,
        options: &WriteOptions,
        context: &Context,
    ) -> Result<Output> {
        Ok(match self {
            Self::Local(path) => Output::File(StagedFile::create(
                &path.join(name),
                None,
                false,
                context.gate.clone(),
            )?),
            #[cfg(feature = "object-store")]
            Self::Store(prefix) => Output::Object(Box::new(ObjectUpload::new(
                prefix.child(name)?,
                false,
                options,
                context,
            )?)),
        })
    }

    pub(crate) async fn put(&self, name: &str, text: &'static str) -> Result<()> {
        match self {
            Self::Local(path) => {
                let path = path.join(name);
                remove_if_present(&path)?;
                let mut file = fs::File::create_new(&path)?;
                file.write_all(text.as_bytes())?;
                file.sync_all()?;
                sync_folder(&path);
                Ok(())
            }
            #[cfg(feature = "object-store")]
            Self::Store(prefix) => prefix.child(name)?.put(vec![text.into()], true).await,
        }
    }

    /// The files need not exist.
    pub(crate) async fn delete(&self, names: &[String]) -> Result<()> {
        match self {
            Self::Local(path) => names
                .iter()
                .try_for_each(|name| remove_if_present(&path.join(name))),
            #[cfg(feature = "object-store")]
            Self::Store(prefix) => {
                let objects = names
                    .iter()
                    .map(|name| prefix.child(name))
                    .collect::<Result<_>>()?;
                prefix.delete(objects).await
            }
        }
    }
}
