//! Where a writer's files go: to one destination, or one after another into a directory.

use crate::commit::existing::{Existing, refuse_table};
use crate::commit::naming::Names;
use crate::commit::own_input;
use crate::error::{Result, error};
use crate::format::Format;
use crate::io::destination::Destination;
use crate::io::destination::directory::OutputDirectory;
use crate::io::destination::output::{Output, OutputContext};
use crate::options::{IfExists, Inputs, WriteOptions};

pub(crate) enum Target {
    Unopened(Destination),
    /// With the location of its directory and its name, if it has those.
    Single(Option<(String, String)>),
    Directory(Rolling),
}

pub(crate) struct Rolling {
    directory: Box<dyn OutputDirectory>,
    /// What comes before a file's name in errors and summaries.
    shown: String,
    names: Names,
    extension: String,
    next_number: u64,
    is_new: bool,
    existing: Existing,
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
        let mut names = Names::new(options)?;
        let directory = destination.backend.into_directory(options)?;
        let is_appending = options.if_exists == Some(IfExists::Append);
        let is_replacing = options.if_exists == Some(IfExists::Replace);
        let extension = options.file_extension(format);
        let (location, name) = (directory.location(), names.name(0, &extension));
        own_input::refuse_read_back(&location, &name, is_replacing, &options.inputs)?;
        if options.shares_directory() && directory.as_local().is_none() {
            names = names.made_unique();
        }
        // Others that append may have found the new directory, and be about to write to it.
        let is_new = directory.create().await? && !is_appending;
        let existing = Existing::find(&*directory, options).await;
        let existing = existing.inspect_err(|_| remove_if_new(&*directory, is_new))?;
        own_input::check_directory(&location, &name, &existing, &options.inputs, options)?;
        // Prepared files may be for the replacement that mends the directory.
        if !options.defer_commit {
            existing.check_can_add()?;
        }
        Ok(Self::Directory(Rolling {
            next_number: if is_appending {
                names.next_number(&existing.children)
            } else {
                0
            },
            directory,
            shown,
            names,
            extension,
            is_new,
            existing,
        }))
    }

    /// The directory, and what it held at the start.
    pub(crate) fn directory(&self) -> Option<(&dyn OutputDirectory, &Existing)> {
        match self {
            Self::Unopened(_) | Self::Single(_) => None,
            Self::Directory(rolling) => Some((&*rolling.directory, &rolling.existing)),
        }
    }

    /// The next file and its name. It may block.
    pub(crate) async fn next(
        &mut self,
        options: &WriteOptions,
        context: &OutputContext,
    ) -> Result<(Box<dyn Output>, String)> {
        if let Self::Directory(rolling) = self {
            let name = rolling.names.name(rolling.next_number, &rolling.extension);
            rolling.next_number += 1;
            let output = rolling.directory.open(&name, options, context)?;
            return Ok((output, format!("{}{name}", rolling.shown)));
        }
        let Self::Unopened(destination) = std::mem::replace(self, Self::Single(None)) else {
            return Err(error!(Usage, "this is not a directory"));
        };
        if let Some((directory, name)) = destination.backend.parent(options)? {
            *self = Self::Single(Some((directory.location(), name)));
            self.check_inputs(&options.inputs, options)?;
            refuse_table(&*directory, options).await?;
        }
        Ok((
            destination.backend.open(options, context).await?,
            destination.name,
        ))
    }

    /// Fails if writing here would double or lose the rows of `inputs`.
    pub(crate) fn check_inputs(&self, inputs: &Inputs, options: &WriteOptions) -> Result<()> {
        match self {
            Self::Single(Some((location, name))) => {
                own_input::check_file(location, name, inputs, options)
            }
            Self::Directory(rolling) => {
                let (location, name) = (
                    rolling.directory.location(),
                    rolling.names.name(0, &rolling.extension),
                );
                own_input::check_directory(&location, &name, &rolling.existing, inputs, options)
            }
            _ => Ok(()),
        }
    }

    /// After a failure, removes a directory that was made for nothing, or gives up a destination that
    /// was never opened.
    pub(crate) async fn clean_up(self) -> Result<()> {
        match self {
            Self::Directory(rolling) => remove_if_new(&*rolling.directory, rolling.is_new),
            Self::Unopened(destination) => return destination.backend.abandon().await,
            Self::Single(_) => {}
        }
        Ok(())
    }
}

fn remove_if_new(directory: &dyn OutputDirectory, is_new: bool) {
    if let Some(local) = directory.as_local().filter(|_| is_new) {
        local.remove_if_empty();
    }
}
