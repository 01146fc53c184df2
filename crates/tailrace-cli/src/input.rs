//! Turns arguments into the library's sources and destinations.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;

use futures::executor::{block_on, block_on_stream};
use tailrace::{Destination, FileInfo, ReadOptions, Result, Source, frontend};

use crate::args::Query;
use crate::report::usage;

/// One source for each argument.
pub(crate) fn sources(inputs: &[OsString]) -> Result<Vec<Source>> {
    match inputs.iter().filter(|input| *input == "-").count() {
        2.. => Err(usage("standard input (`-`) can be read only once")),
        1 if io::stdin().is_terminal() => Err(usage(
            "standard input is a terminal; pipe data into it, or name a file",
        )),
        _ => Ok(inputs.iter().map(|input| source(input)).collect()),
    }
}

fn source(input: &OsStr) -> Source {
    match input.to_str() {
        Some("-") => Source::stdin(),
        Some(location) => location.into(),
        None => Path::new(input).into(),
    }
}

/// An output or a directory.
pub(crate) fn destination(output: &OsStr) -> Destination {
    match output.to_str() {
        Some("-") => Destination::stdout(),
        Some(location) => location.into(),
        None => Path::new(output).into(),
    }
}

/// All the arguments as one source.
pub(crate) fn joined(inputs: &[OsString]) -> Result<Source> {
    Ok(match <[Source; 1]>::try_from(sources(inputs)?) {
        Ok([only]) => only,
        Err(several) => Source::many(several),
    })
}

/// What the metadata of each file says, in order.
pub(crate) fn inspect_each(
    query: &Query,
) -> Result<(usize, impl Iterator<Item = Result<FileInfo>>)> {
    let options = query.flags.read_options(ReadOptions::new())?;
    let (count, infos) = block_on(frontend::inspect_each(joined(&query.inputs)?, options))?;
    Ok((count, block_on_stream(infos)))
}
