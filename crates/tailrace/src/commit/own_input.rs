//! Refuses an output by which the rows of its own input would be doubled or lost.

use super::existing::Existing;
use super::marker::is_marker;
use super::naming::Names;
use crate::error::{Result, error};
use crate::options::{IfExists, Inputs, WriteOptions};

/// For the file `name` in the directory at `location`.
pub(crate) fn check_file(
    location: &str,
    name: &str,
    inputs: &Inputs,
    options: &WriteOptions,
) -> Result<()> {
    refuse_read_back(location, name, false, inputs)?;
    let is_meant = options.if_exists == Some(IfExists::Replace);
    if !inputs.names_in(location).contains(name) {
        return Ok(());
    } else if !is_meant && inputs.file_count() > 1 {
        return Err(error!(
            Usage,
            "the output is also one of the inputs, so each run would add its rows again; leave it \
             out of them, or set `if-exists` to replace to merge the others into it"
        ));
    }
    inputs.forbid_omissions()
}

/// For the directory at `location`, whose files get names like `name`.
pub(crate) fn check_directory(
    location: &str,
    name: &str,
    existing: &Existing,
    inputs: &Inputs,
    options: &WriteOptions,
) -> Result<()> {
    let read = inputs.names_in(location);
    let Some(old) = &existing.old else {
        let ours = Names::new(options)?;
        return match read.iter().any(|name| ours.covers(name)) {
            true => Err(doubled()),
            false => refuse_read_back(location, name, false, inputs),
        };
    };
    refuse_read_back(location, name, true, inputs)?;
    let listed = inputs
        .directories
        .iter()
        .find(|input| input.location == location);
    let is_missed = |name: &&String| match listed {
        Some(listed) => (listed.takes)(name) && !listed.files.contains_key(*name),
        None => !read.is_empty() && !read.contains(name.as_str()),
    };
    match old.keys().filter(|name| !is_marker(name)).find(is_missed) {
        Some(name) => Err(error!(
            Changed,
            "the directory is replaced by its own rows, but `{name}` is not among those that are \
             read and would be lost; give the directory itself as the input, and try again"
        )),
        None if read.is_empty() => Ok(()),
        None => inputs.forbid_omissions(),
    }
}

/// Fails if the next run would read the file called `name` as input.
pub(crate) fn refuse_read_back(
    location: &str,
    name: &str,
    is_replaced: bool,
    inputs: &Inputs,
) -> Result<()> {
    let is_read_back = inputs.directories.iter().any(|input| {
        location.strip_prefix(&input.location).is_some_and(|below| {
            !(below.is_empty() && is_replaced) && (input.takes)(&format!("{below}{name}"))
        })
    });
    if is_read_back { Err(doubled()) } else { Ok(()) }
}

fn doubled() -> crate::error::Error {
    error!(
        Usage,
        "the output lies inside the input, so its rows would be read again and doubled; write it \
         elsewhere, or replace the input directory itself with `if-exists` set to replace"
    )
}
