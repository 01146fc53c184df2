//! Gives each key of `convert --set` to the input, the output or both.

use std::ffi::{OsStr, OsString};

use futures::executor::block_on;
use tailrace::frontend::{format_of_name, output_format};
use tailrace::{Format, ReadOptions, Result, WriteOptions};

use crate::flags::{Flags, is_store_option};
use crate::input;
use crate::report::usage;

/// Options for the reader of `inputs` and the writer of `output`.
pub(crate) fn options(
    flags: &Flags,
    inputs: &[OsString],
    output: &OsStr,
) -> Result<(ReadOptions, WriteOptions)> {
    let (mut reading, mut writing) = flags.conversion_options()?;
    let only_reads_urls = inputs.iter().any(|input| is_url(input)) && !is_url(output);
    let mut shared = Vec::new();
    for (key, value) in flags.settings()? {
        if let Some(key) = key.strip_prefix("in.") {
            reading = reading.set(key, &value)?;
        } else if let Some(key) = key.strip_prefix("out.") {
            writing = writing.set(key, &value)?;
        } else if let Some(format) = format_of_shared_key(key) {
            shared.push((format, key, value));
        } else {
            // A store's settings are for both sides, but only writing takes a KMS key.
            let is_for_input =
                only_reads_urls && is_store_option(key) && !key.to_lowercase().contains("kms");
            let is_for_writing = WriteOptions::accepts(key) && !is_for_input;
            if is_for_writing {
                writing = writing.set(key, &value)?;
            }
            if ReadOptions::accepts(key) || !is_for_writing {
                reading = reading.set(key, &value)?;
            }
        }
    }
    // These come last, since listing the input may need the others.
    for (format, key, value) in shared {
        if output_format(&input::destination(output), &writing) != Some(format) {
            reading = reading.set(key, &value)?;
        } else if reads(format, flags, inputs, &reading)? {
            return Err(usage(format_args!(
                "the input and the output are both {format}, so say which `{key}` is for: write \
                 `in.{key}` or `out.{key}`"
            )));
        } else {
            writing = writing.set(key, &value)?;
        }
    }
    Ok((reading, writing))
}

fn is_url(path: &OsStr) -> bool {
    path.to_string_lossy().contains("://")
}

/// The format of a key that both its reader and its writer have.
fn format_of_shared_key(key: &str) -> Option<Format> {
    let (prefix, _) = key.split_once('.')?;
    let is_shared = ReadOptions::accepts(key) && WriteOptions::accepts(key);
    prefix.parse().ok().filter(|_| is_shared)
}

/// Whether `--from` or the name of an input file says `format`.
fn reads(
    format: Format,
    flags: &Flags,
    inputs: &[OsString],
    options: &ReadOptions,
) -> Result<bool> {
    if let Some(name) = flags.get::<String>("from") {
        return Ok(name.parse::<Format>()? == format);
    }
    let named: Vec<_> = inputs
        .iter()
        .filter(|input| *input != "-")
        .cloned()
        .collect();
    if named.is_empty() {
        return Ok(false);
    }
    let files = block_on(tailrace::list(input::joined(&named)?, options.clone()))?;
    Ok(files
        .iter()
        .any(|file| format_of_name(file.name()) == Some(format)))
}
