//! `tailrace convert`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, IsTerminal};
use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use futures::executor::block_on;
use futures::future::{Either, select};
use serde::{Serialize, Serializer};
use tailrace::frontend::{
    format_names, is_directory, is_sequential, is_text, plain_copy, settle_replacements,
    spill_beside, wait_for_input,
};
use tailrace::{Error, ErrorKind, IfExists, Reader, Result, Summary, Writer};

use crate::args::Convert;
use crate::flags::Flags;
use crate::interrupt::{self, Deferral};
use crate::print::json::{self, FileRecord, Totals};
use crate::print::text::{Printable, counted, size};
use crate::progress::Progress;
use crate::report::{self, Losses, usage};
use crate::{input, sides, stdout};
use std::path::Path;

pub(super) fn run(args: &Convert) -> Result<u8> {
    let (output, inputs) = match args.paths.split_last() {
        Some(paths @ (_, [_, ..])) => paths,
        _ => {
            return Err(usage(
                "name the output after the input, as in `tailrace convert events.avro events.parquet`",
            ));
        }
    };
    check_output(args, inputs, output)?;
    let (reading, mut writing) = sides::options(&args.flags, inputs, output)?;
    let if_exists: Option<IfExists> = args
        .flags
        .get::<String>("if-exists")
        .and_then(|it| it.parse().ok());
    // That is what `convert *.parquet` looks like when the output was forgotten.
    let may_be_input = inputs.len() > 1 && if_exists.is_none();
    if may_be_input {
        writing = writing.if_exists(IfExists::Error);
    }
    let destination = input::destination(output);
    let reading = spill_beside(reading, &destination);
    if follows_into_stdout(&args.flags, output) {
        writing = writing.live(true);
    }
    let progress = Progress::new("");
    let open = || block_on(Reader::open(input::joined(inputs)?, reading.clone()));
    let mut reader = match open() {
        // An earlier run of the same compaction may have been killed.
        Err(error)
            if error.kind() == ErrorKind::Changed
                && matches!(
                    if_exists,
                    Some(IfExists::Replace | IfExists::ReplacePartitions)
                )
                && !inputs.iter().any(|it| it == "-") =>
        {
            block_on(settle_replacements(input::destination(output), &writing))
                .map_err(|_| error)?;
            open()?
        }
        opened => opened?,
    };

    let is_output = |input: &OsString| Path::new(input) == Path::new(output);
    if args.flags.is_given("partition-by")
        && !args.flags.is_given("to")
        && inputs.iter().all(is_output)
    {
        // A lake that is compacted keeps its format.
        writing = writing.format(reader.format());
    }
    let mut deferral = Deferral::new();
    let name = destination.name().to_owned();
    let is_directory = is_directory(&destination, &writing);
    let mut writer = Writer::create(destination, reader.schema(), plain_copy(writing, &reader))?;
    let mut losses = Losses::default();
    let outcome = block_on(async {
        let signalled = deferral.signalled();
        let is_fed = inputs.iter().any(|it| it == "-");
        let copy = copy(&mut reader, &mut writer, is_fed, &progress, &mut losses);
        match select(pin!(signalled), pin!(copy)).await {
            Either::Left(_) => Err(interrupted()),
            Either::Right((outcome, _)) => outcome,
        }
    });
    let elapsed = progress.elapsed();
    drop((progress, reader));

    match outcome {
        Ok(summary) if args.json => json(&summary)?,
        Ok(summary) if io::stderr().is_terminal() => {
            report::line(sentence(&summary, &name, elapsed))
        }
        Ok(_) => {}
        Err(error) => {
            let cleanup = block_on(writer.abort());
            let status = match error.kind() {
                ErrorKind::AlreadyExists if may_be_input && !is_directory => {
                    report::failure(&usage(format_args!(
                        "{name} exists, and may be one more input; name the output last, or add `--if-exists replace`"
                    )))
                }
                _ => report::failure(&error),
            };
            if let Err(error) = cleanup {
                report::warning(&error.to_string());
            }
            report_kept(&writer.summary(), args.json)?;
            return Ok(status);
        }
    }
    Ok(losses.status())
}

fn check_output(args: &Convert, inputs: &[OsString], output: &OsStr) -> Result<()> {
    let is_input = |output| {
        let mut inputs = inputs.iter().flat_map(fs::canonicalize);
        inputs.any(|input| input == output)
    };
    let fault = if !is_plain_text(&args.flags) && is_terminal(output) {
        "the output is binary and would go to a terminal; redirect it, or use `tailrace cat`"
    } else if output == "-" && args.flags.get::<String>("to").is_none() {
        &format!(
            "standard output has no extension to tell the format; add --to {}",
            format_names()
        )
    } else if output == "-" && args.json {
        "--json and the data cannot both go to standard output"
    } else if args.flags.is_set("live") && fs::canonicalize(output).is_ok_and(is_input) {
        "--live would replace the input before it has been read; name another output"
    } else {
        return Ok(());
    };
    Err(usage(fault))
}

fn is_plain_text(flags: &Flags) -> bool {
    let format = flags.get::<String>("to").and_then(|name| name.parse().ok());
    format.is_some_and(is_text) && flags.get::<String>("compression").is_none()
}

fn is_terminal(output: &OsStr) -> bool {
    if output == "-" {
        return io::stdout().is_terminal();
    }
    crate::sys::names_terminal(output)
}

/// Standard output is written in place anyway, so being live there gives up nothing.
fn follows_into_stdout(flags: &Flags, output: &OsStr) -> bool {
    let format = flags.get::<String>("to").and_then(|name| name.parse().ok());
    flags.is_set("follow") && output == "-" && format.is_some_and(is_sequential)
}

/// `is_fed` says whether the input comes from another program.
async fn copy(
    reader: &mut Reader,
    writer: &mut Writer,
    is_fed: bool,
    progress: &Progress,
    losses: &mut Losses,
) -> Result<Summary> {
    let mut rows = 0;
    loop {
        let batch = wait_for_input(reader.try_next(), writer).await;
        if losses.has_news(reader.losses()) {
            progress.aside(|| losses.report(reader.losses()));
        }
        // Ctrl-C also ends the program that feeds this one, which can look like the input's end.
        if is_fed && matches!(batch, Ok(None)) {
            std::thread::sleep(crate::sys::SIGNAL_DELAY);
        }
        if interrupt::is_pending() {
            return Err(interrupted());
        }
        let Some(batch) = batch? else {
            progress.finishing(rows);
            return writer.finish().await;
        };
        rows += batch.num_rows() as u64;
        writer.write(batch).await?;
        progress.reading(reader, rows);
    }
}

fn interrupted() -> Error {
    Error::new(ErrorKind::External, "interrupted")
}

fn json(summary: &Summary) -> Result<()> {
    let files = summary.files.iter();
    let files = files.map(|file| {
        let details = Written {
            partition: &file.partition,
            row_group_offsets: &file.row_group_offsets,
        };
        FileRecord::new(&file.path, file.rows, file.bytes, details)
    });
    json::print(&Totals::new(files.collect()))
}

#[derive(Serialize)]
struct Written<'a> {
    #[serde(serialize_with = "as_object")]
    partition: &'a [(String, Option<String>)],
    row_group_offsets: &'a [u64],
}

fn as_object<S: Serializer>(
    pairs: &[(String, Option<String>)],
    output: S,
) -> Result<S::Ok, S::Error> {
    output.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

fn sentence(summary: &Summary, name: &str, elapsed: Duration) -> String {
    let files = match &summary.files[..] {
        [only] if only.path == name => String::new(),
        files => format!(" in {}", counted(files.len() as u64, "file")),
    };
    let (rows, bytes) = (counted(summary.rows, "row"), size(summary.bytes));
    let (name, seconds) = (Printable(name), elapsed.as_secs_f64());
    format!("Wrote {rows} to {name} ({bytes}{files}) in {seconds:.2} s")
}

/// Files that rolled before a failure are whole, and stay.
fn report_kept(kept: &Summary, as_json: bool) -> Result<()> {
    for file in &kept.files {
        let rows = counted(file.rows, "row");
        report::warning(&format!(
            "{} was finished and stays, with {rows}",
            file.path
        ));
    }
    if as_json && !kept.files.is_empty() {
        stdout::unless_closed(json(kept))?;
    }
    Ok(())
}
