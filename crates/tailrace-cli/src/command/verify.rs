//! `tailrace verify`.

use std::io::{self, IsTerminal};

use console::style;
use serde::Serialize;
use tailrace::blocking::{Reader, list};
use tailrace::{Error, ErrorKind, ReadOptions, Result, Source};

use crate::args::Query;
use crate::print::json;
use crate::print::text::{Printable, counted};
use crate::progress::Progress;
use crate::report::{self, DONE, FAILED};
use crate::{input, stdout};

struct Verdict {
    path: String,
    /// The rows before the fault, if there is one.
    rows: u64,
    fault: Option<Error>,
}

pub(super) fn run(args: &Query) -> Result<u8> {
    let options = args.flags.read_options(ReadOptions::new())?;
    let mut verdicts = Vec::new();
    for source in input::sources(&args.inputs)? {
        let path = source.name().to_owned();
        let files = list(source, options.clone()).map_or_else(
            |fault| vec![Err(fault)],
            |files| files.into_iter().map(Ok).collect(),
        );
        for file in files {
            let path = file.as_ref().map_or(path.as_str(), Source::name).to_owned();
            let mut rows = 0;
            let fault = match file.and_then(|file| decode(file, &options, &mut rows)) {
                Err(error) if error.kind() == ErrorKind::Usage => return Err(error),
                Ok(Checked::No) => continue,
                outcome => outcome.err(),
            };
            let verdict = Verdict { path, rows, fault };
            verdict.announce(args.json)?;
            verdicts.push(verdict);
        }
    }

    let faulty = verdicts
        .iter()
        .filter(|verdict| verdict.fault.is_some())
        .count();
    let rows = verdicts
        .iter()
        .fold(0, |sum, verdict| verdict.rows.saturating_add(sum));
    if args.json {
        let report = Report {
            ok: faulty == 0,
            rows,
            files: verdicts.iter().map(Verdict::record).collect(),
        };
        stdout::unless_closed(json::print(&report))?;
    } else if verdicts.len() > 1 && io::stderr().is_terminal() {
        let files = counted(verdicts.len() as u64, "file");
        report::line(match faulty {
            0 => format!("All {files} are whole, with {}", counted(rows, "row")),
            _ => format!("{faulty} of {files} failed"),
        });
    }
    Ok(if faulty == 0 { DONE } else { FAILED })
}

/// Whether a file was decoded, or a filter ruled it out by its directories.
enum Checked {
    Yes,
    No,
}

fn decode(file: Source, options: &ReadOptions, rows: &mut u64) -> Result<Checked> {
    let progress = Progress::new(
        file.name()
            .rsplit(std::path::is_separator)
            .next()
            .unwrap_or_default(),
    );
    let mut reader = Reader::open(file, options.clone())?;
    while let Some(batch) = reader.next() {
        *rows = rows.saturating_add(batch?.num_rows() as u64);
        progress.reading(&reader, *rows);
    }
    if reader.metrics().files_skipped > 0 {
        return Ok(Checked::No);
    }
    // Rows of separators alone are worth a warning, and are no damage.
    let mut losses = reader.losses().iter();
    let damage = losses.find(|loss| loss.cause.kind() != ErrorKind::Value);
    damage.map_or(Ok(Checked::Yes), |loss| Err(loss.cause.clone()))
}

impl Verdict {
    fn announce(&self, is_json: bool) -> Result<()> {
        if let Some(fault) = &self.fault {
            report::failure(fault);
        } else if !is_json {
            let (path, rows) = (Printable(&self.path), counted(self.rows, "row"));
            let line = format!("{path}: {}, {rows}", style("ok").green());
            stdout::unless_closed(stdout::print_line(line))?;
        }
        Ok(())
    }

    fn record(&self) -> FileReport<'_> {
        FileReport {
            path: &self.path,
            ok: self.fault.is_none(),
            rows: self.rows,
            error: self.fault.as_ref().map(|fault| ErrorReport {
                kind: kind_name(fault.kind()),
                message: fault.to_string(),
                offset: fault.offset(),
                column: fault.column(),
            }),
        }
    }
}

#[derive(Serialize)]
struct Report<'a> {
    ok: bool,
    rows: u64,
    files: Vec<FileReport<'a>>,
}

#[derive(Serialize)]
struct FileReport<'a> {
    path: &'a str,
    ok: bool,
    rows: u64,
    error: Option<ErrorReport<'a>>,
}

#[derive(Serialize)]
struct ErrorReport<'a> {
    kind: String,
    message: String,
    offset: Option<u64>,
    column: Option<&'a str>,
}

/// `NotFound` is `not-found`.
fn kind_name(kind: ErrorKind) -> String {
    let mut name = String::new();
    for letter in format!("{kind:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('-');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
