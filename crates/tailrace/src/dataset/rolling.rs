//! Where a writer's files go: to one destination, or one after another into a directory.

use crate::commit::naming::Names;
use crate::commit::replace::files_to_replace;
use crate::error::{Result, error};
use crate::format::Format;
use crate::io::destination::Destination;
use crate::io::destination::directory::OutputDirectory;
use crate::io::destination::output::{Output, OutputContext};
use crate::options::{IfExists, WriteOptions};

pub(crate) enum Target {
    /// It is empty once it has been opened.
    Single(Option<Destination>),
    Directory(Rolling),
}

pub(crate) struct Rolling {
    directory: Box<dyn OutputDirectory>,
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
    pub(crate) async fn open_directory(
        destination: Destination,
        format: Format,
        options: &WriteOptions,
    ) -> Result<Self> {
        let shown = match destination.name.as_str() {
            "" => String::new(),
            name => format!("{}/", name.trim_end_matches('/')),
        };
        let names = Names::new(options)?;
        let directory = destination.backend.into_directory(options)?;
        let is_appending = options.if_exists == Some(IfExists::Append);
        // Others that append may have found the new directory, and be about to write to it.
        let is_new = directory.create()? && !is_appending;
        let present = directory.names().await?;
        let next_number = if is_appending {
            names.next_number(&present)
        } else {
            0
        };
        let replaces_files = !files_to_replace(present, options)?.is_empty();
        Ok(Self::Directory(Rolling {
            directory,
            shown,
            names,
            format,
            next_number,
            is_new,
            replaces_files,
        }))
    }

    pub(crate) fn directory(&self) -> Option<&dyn OutputDirectory> {
        match self {
            Self::Single(_) => None,
            Self::Directory(rolling) => Some(&*rolling.directory),
        }
    }

    /// Whether older files have to stay as they are until all the new ones are whole.
    pub(crate) fn replaces_files(&self) -> bool {
        matches!(self, Self::Directory(rolling) if rolling.replaces_files)
    }

    /// The next file and its name. It may block.
    pub(crate) async fn next(
        &mut self,
        options: &WriteOptions,
        context: &OutputContext,
    ) -> Result<(Box<dyn Output>, String)> {
        match self {
            Self::Single(destination) => {
                let destination = destination.take();
                let destination =
                    destination.ok_or_else(|| error!(Usage, "this is not a directory"))?;
                Ok((
                    destination.backend.open(options, context).await?,
                    destination.name,
                ))
            }
            Self::Directory(rolling) => {
                let name = rolling.names.name(rolling.next_number, rolling.format);
                rolling.next_number += 1;
                let output = rolling.directory.open(&name, options, context)?;
                Ok((output, format!("{}{name}", rolling.shown)))
            }
        }
    }

    /// After a failure, removes a directory that was made for nothing, or gives up a destination that
    /// was never opened.
    pub(crate) async fn clean_up(self) -> Result<()> {
        match self {
            Self::Directory(rolling) if rolling.is_new => rolling.directory.remove_if_empty(),
            Self::Single(Some(destination)) => return destination.backend.abandon().await,
            _ => {}
        }
        Ok(())
    }
}
