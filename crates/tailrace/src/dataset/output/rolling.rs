//! Where a writer's files go: to one destination, or one after another into a folder.

use super::naming::Names;
use crate::commit::replace::files_to_replace;
use crate::error::{Result, error};
use crate::format::Format;
use crate::io::destination::Destination;
use crate::io::destination::directory::Folder;
use crate::io::destination::output::{Context, Output};
use crate::options::{IfExists, WriteOptions};
use crate::write::state::Status;

pub(crate) enum Target {
    /// It is empty once it has been opened.
    Single(Option<Destination>),
    Folder(Rolling),
}

pub(crate) struct Rolling {
    folder: Folder,
    /// What comes before a file's name in errors and summaries.
    shown: String,
    names: Names,
    format: Format,
    next_number: u64,
    is_new: bool,
    replaces_files: bool,
}

impl Target {
    /// It may block.
    pub(crate) async fn open(
        destination: Destination,
        options: &WriteOptions,
        status: &Status,
    ) -> Result<Self> {
        let (true, Some(format)) = (destination.is_folder(options), options.format) else {
            return Ok(Self::Single(Some(destination)));
        };
        let opening = Self::open_folder(destination, format, options);
        status.unless_failed(opening).await
    }

    async fn open_folder(
        destination: Destination,
        format: Format,
        options: &WriteOptions,
    ) -> Result<Self> {
        let shown = match destination.name.as_str() {
            "" => String::new(),
            name => format!("{}/", name.trim_end_matches('/')),
        };
        let (names, folder) = (Names::new(options)?, destination.into_folder(options)?);
        let is_appending = options.if_exists == Some(IfExists::Append);
        // Others that append may have found the new folder, and be about to write to it.
        let is_new = folder.create()? && !is_appending;
        let present = folder.names().await?;
        let next_number = if is_appending {
            names.next_number(&present)
        } else {
            0
        };
        let replaces_files = !files_to_replace(present, options)?.is_empty();
        Ok(Self::Folder(Rolling {
            folder,
            shown,
            names,
            format,
            next_number,
            is_new,
            replaces_files,
        }))
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        match self {
            Self::Single(_) => None,
            Self::Folder(rolling) => Some(&rolling.folder),
        }
    }

    /// Whether older files have to stay as they are until all the new ones are whole.
    pub(crate) fn replaces_files(&self) -> bool {
        matches!(self, Self::Folder(rolling) if rolling.replaces_files)
    }

    /// The next file and its name. It may block.
    pub(crate) async fn next(
        &mut self,
        options: &WriteOptions,
        context: &Context,
    ) -> Result<(Output, String)> {
        match self {
            Self::Single(destination) => {
                let destination = destination.take();
                let destination =
                    destination.ok_or_else(|| error!(Usage, "this is not a folder"))?;
                let name = destination.name.clone();
                Ok((destination.open(options, context).await?, name))
            }
            Self::Folder(rolling) => {
                let name = rolling.names.name(rolling.next_number, rolling.format);
                rolling.next_number += 1;
                let output = rolling.folder.open(&name, options, context)?;
                Ok((output, format!("{}{name}", rolling.shown)))
            }
        }
    }

    /// After a failure, removes a folder that was made for nothing, or gives up a destination that
    /// was never opened.
    pub(crate) async fn clean_up(self) -> Result<()> {
        match self {
            Self::Folder(rolling) if rolling.is_new => rolling.folder.remove_if_empty(),
            Self::Single(Some(destination)) => return destination.abandon().await,
            _ => {}
        }
        Ok(())
    }
}
