//! Where a writer's files go: to one destination, or one after another into a directory.

use std::collections::HashMap;
use std::path::is_separator;

use super::spellings::Spellings;
use crate::commit::existing::{Existing, refuse_table};
use crate::commit::naming::Names;
use crate::commit::{layout, own_input};
use crate::error::{Result, error};
use crate::format::Format;
use crate::io::destination::Destination;
use crate::io::destination::directory::OutputDirectory;
use crate::io::destination::output::{Output, OutputContext};
use crate::io::key_value::has_only_partitions;
use crate::options::{IfExists, Inputs, WriteOptions};

pub(crate) enum Target {
    Unopened(Destination),
    /// With the location of its directory and its name, if it has those.
    Single(Option<(String, String)>),
    Directory(Box<Rolling>),
}

pub(crate) struct Rolling {
    directory: Box<dyn OutputDirectory>,
    location: String,
    /// What comes before a file's name in errors and summaries.
    shown: String,
    names: Names,
    extension: String,
    /// The number of the next file in each partition, by its directory.
    next_numbers: HashMap<String, u64>,
    spellings: Spellings,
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
            name => format!("{}/", name.trim_end_matches(is_separator)),
        };
        let mut names = Names::new(options)?;
        let directory = destination.backend.into_directory(options)?;
        let is_appending = options.if_exists == Some(IfExists::Append);
        let keys = &options.partition_by;
        let extension = options.file_extension(format);
        let (location, name) = (directory.location(), names.name(0, &extension));
        own_input::refuse_read_back(&location, &name, options.replaces_files(), &options.inputs)?;
        if options.needs_unique_keys() && directory.as_local().is_none() {
            names = names.made_unique();
        }
        // Others that append may have found the new directory, and be about to write to it.
        let is_new = directory.create().await? && !is_appending;
        let existing = Existing::find(&*directory, !keys.is_empty(), options).await;
        let existing = existing.inspect_err(|_| remove_if_new(&*directory, is_new))?;
        own_input::check_directory(&location, &name, &existing, &options.inputs, options)?;
        // Prepared files may be for the replacement that mends the directory.
        if !options.defer_commit {
            existing.check_can_add()?;
            if !existing.is_replaced() {
                layout::check(&existing.children, keys, format.is_text())?;
            }
        }
        Ok(Self::Directory(Box::new(Rolling {
            next_numbers: match is_appending {
                true => names.next_numbers(&existing.children),
                false => HashMap::new(),
            },
            spellings: Spellings::of(&existing.children),
            directory,
            location,
            shown,
            names,
            extension,
            is_new,
            existing,
        })))
    }

    /// The directory, and what it held at the start.
    pub(crate) fn directory(&self) -> Option<(&dyn OutputDirectory, &Existing)> {
        match self {
            Self::Unopened(_) | Self::Single(_) => None,
            Self::Directory(rolling) => Some((&*rolling.directory, &rolling.existing)),
        }
    }

    /// The next file in the directory `partition`, which may be empty, and its name. It may block.
    pub(crate) async fn next(
        &mut self,
        partition: &str,
        options: &WriteOptions,
        context: &OutputContext,
    ) -> Result<(Box<dyn Output>, String)> {
        if let Self::Directory(rolling) = self {
            let partition = &match rolling.directory.as_local() {
                Some(local) => rolling.spellings.directory(partition, local)?,
                None => partition.to_owned(),
            };
            let number = rolling
                .next_numbers
                .entry(partition.to_owned())
                .or_default();
            let name = format!(
                "{partition}{}",
                rolling.names.name(*number, &rolling.extension)
            );
            *number += 1;
            if !partition.is_empty() {
                if !has_only_partitions(&name) {
                    return Err(error!(
                        Usage,
                        "readers would skip the directory `{partition}`; rename its key"
                    ));
                }
                let is_replaced = options.replaces_files();
                own_input::refuse_read_back(
                    &rolling.location,
                    &name,
                    is_replaced,
                    &options.inputs,
                )?;
            }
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
                let name = rolling.names.name(0, &rolling.extension);
                own_input::check_directory(
                    &rolling.location,
                    &name,
                    &rolling.existing,
                    inputs,
                    options,
                )
            }
            _ => Ok(()),
        }
    }

    /// After a failure, removes a directory that was made for nothing, or gives up a destination that
    /// was never opened.
    pub(crate) async fn clean_up(self) -> Result<()> {
        match self {
            Self::Directory(rolling) => {
                // A replacement cannot remove a partition while a file is staged in it.
                if let Some(local) = rolling.directory.as_local() {
                    let numbers = rolling.next_numbers.iter();
                    let files = numbers.map(|(partition, number)| format!("{partition}{number}"));
                    local.remove_empty_partitions(Vec::from_iter(files).iter());
                }
                remove_if_new(&*rolling.directory, rolling.is_new)
            }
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
