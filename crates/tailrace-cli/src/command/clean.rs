//! `tailrace clean`.

use std::io::{self, IsTerminal};

use serde::Serialize;
use tailrace::blocking::{clean, leftovers};
use tailrace::{Leftover, LeftoverKind, Result};

use crate::args::Clean;
use crate::print::json;
use crate::print::text::{Printable, size};
use crate::report::{self, DONE};
use crate::{input, stdout};

pub(super) fn run(args: &Clean) -> Result<u8> {
    let (directory, options) = (
        input::destination(&args.directory),
        args.flags.store_options()?,
    );
    let found = match args.dry_run {
        true => leftovers(directory, args.older_than, &options)?,
        false => clean(directory, args.older_than, &options)?,
    };
    if args.json {
        let leftovers = found.iter().map(Record::new).collect();
        json::print(&Report {
            dry_run: args.dry_run,
            leftovers,
        })?;
        return Ok(DONE);
    }
    for leftover in &found {
        let action = match (leftover.kind, args.dry_run) {
            (LeftoverKind::Replacement, true) => "would settle",
            (LeftoverKind::Replacement, false) => "settled",
            (_, true) => "would remove",
            (_, false) => "removed",
        };
        let detail = leftover.bytes.map_or("an open upload".to_owned(), size);
        stdout::print_line(format_args!(
            "{action} {} ({detail})",
            Printable(&leftover.path)
        ))?;
    }
    if found.is_empty() && io::stderr().is_terminal() {
        let age = humantime::format_duration(args.older_than);
        report::line(format_args!("Nothing older than {age} was left behind"));
    }
    Ok(DONE)
}

#[derive(Serialize)]
struct Report<'a> {
    dry_run: bool,
    leftovers: Vec<Record<'a>>,
}

#[derive(Serialize)]
struct Record<'a> {
    path: &'a str,
    kind: String,
    bytes: Option<u64>,
    modified: String,
}

impl<'a> Record<'a> {
    fn new(leftover: &'a Leftover) -> Self {
        Self {
            path: &leftover.path,
            kind: leftover.kind.to_string(),
            bytes: leftover.bytes,
            modified: humantime::format_rfc3339_seconds(
                leftover.modified.max(std::time::UNIX_EPOCH),
            )
            .to_string(),
        }
    }
}
