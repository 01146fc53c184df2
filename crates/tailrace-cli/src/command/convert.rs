//! `tailrace convert`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use futures::executor::block_on;
use futures::future::{Either, pending, select};
use futures::{FutureExt, TryStreamExt};
use tailrace::arrow_array::RecordBatch;
use tailrace::frontend::{format_names, is_sequential};
use tailrace::{Destination, Error, ErrorKind, Reader, Result, Summary, Writer};

use crate::args::Convert;
use crate::flags::Flags;
use crate::interrupt::{self, Deferral};
use crate::print::json::{self, FileRecord, Totals};
use crate::print::text::{Printable, counted, size};
use crate::progress::Progress;
use crate::report::{self, DONE, Losses, usage};
use crate::{input, stdout};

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
    let (reading, mut writing) = args.flags.conversion_options()?;
    if follows_into_stdout(&args.flags, output) {
        writing = writing.live(true);
    }
    let progress = Progress::new("");
    let source = input::joined(inputs)?;
    let mut reader = block_on(Reader::open(source, reading))?;

    let mut deferral = Deferral::new();
    let destination = destination(output);
    let name = destination.name().to_owned();
    let mut writer = Writer::create(destination, reader.schema(), writing)?;
    let outcome = block_on(async {
        let signalled = deferral.signalled();
        let copy = copy(&mut reader, &mut writer, &progress);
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
            let status = report::failure(&error);
            if let Err(error) = cleanup {
                report::warning(&error.to_string());
            }
            report_kept(&writer.summary(), args.json)?;
            return Ok(status);
        }
    }
    Ok(DONE)
}

fn check_output(args: &Convert, inputs: &[OsString], output: &OsStr) -> Result<()> {
    let is_input = |output| {
        let mut inputs = inputs.iter().flat_map(fs::canonicalize);
        inputs.any(|input| input == output)
    };
    let fault = if is_terminal(output) {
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
    } else if args.flags.get::<String>("if-exists").is_none() && continues_series(inputs, output) {
        &format!(
            "{} looks like one more input; name the output last, or add `--if-exists replace`",
            output.display()
        )
    } else {
        return Ok(());
    };
    Err(usage(fault))
}

/// What `convert *.avro` looks like: several inputs, then a file that differs from the last of them
/// only in its digits.
fn continues_series(inputs: &[OsString], output: &OsStr) -> bool {
    let without_digits = |path: &OsStr| {
        let bytes = path.as_encoded_bytes().iter().copied();
        Vec::from_iter(bytes.filter(|byte| !byte.is_ascii_digit()))
    };
    matches!(inputs, [_, .., last] if without_digits(last) == without_digits(output))
        && !inputs.iter().any(|input| input == output)
        && Path::new(output).is_file()
}

fn is_terminal(output: &OsStr) -> bool {
    if output == "-" {
        return io::stdout().is_terminal();
    }
    let is_device = fs::metadata(output).is_ok_and(|found| found.file_type().is_char_device());
    is_device
        && File::options()
            .append(true)
            .open(output)
            .is_ok_and(|device| device.is_terminal())
}

fn destination(output: &OsStr) -> Destination {
    match output.to_str() {
        Some("-") => Destination::stdout(),
        Some(location) => location.into(),
        None => Path::new(output).into(),
    }
}

/// Standard output is written in place anyway, so being live there gives up nothing.
fn follows_into_stdout(flags: &Flags, output: &OsStr) -> bool {
    let format = flags.get::<String>("to").and_then(|name| name.parse().ok());
    flags.is_set("follow") && output == "-" && format.is_some_and(is_sequential)
}

async fn copy(reader: &mut Reader, writer: &mut Writer, progress: &Progress) -> Result<Summary> {
    let mut rows = 0;
    let mut losses = Losses::default();
    loop {
        let batch = next_batch(reader, writer).await;
        if losses.has_news(reader.losses()) {
            progress.aside(|| losses.report(reader.losses()));
        }
        // Ctrl-C also ends the program that feeds this one, which can look like the input's end.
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

/// While the input has nothing, the output sends on what it has.
async fn next_batch(reader: &mut Reader, writer: &mut Writer) -> Result<Option<RecordBatch>> {
    let batch = reader.try_next().map(|batch| Ok(batch?));
    let flush = pin!(async {
        writer.flush().await?;
        pending().await
    });
    select(batch, flush).await.factor_first().0
}

fn interrupted() -> Error {
    Error::new(ErrorKind::External, "interrupted")
}

fn json(summary: &Summary) -> Result<()> {
    let files = summary.files.iter();
    let files = files.map(|file| FileRecord::new(&file.path, file.rows, file.bytes, ()));
    json::print(&Totals::new(files.collect()))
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
