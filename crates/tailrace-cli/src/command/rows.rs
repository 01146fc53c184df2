//! `tailrace head` and `tailrace cat`.

use std::io::{self, IsTerminal};

use tailrace::arrow_array::RecordBatch;
use tailrace::blocking::Reader;
use tailrace::frontend::JsonLines;
use tailrace::{ReadOptions, Result};

use crate::args::Print;
use crate::input;
use crate::print::grid::terminal_width;
use crate::print::table::Table;
use crate::report::Losses;
use crate::stdout::Stdout;

pub(super) fn run(args: &Print, defaults: ReadOptions) -> Result<u8> {
    let query = &args.query;
    let options = query.flags.read_options(defaults)?;
    let mut reader = Reader::open(input::joined(&query.inputs)?, options)?;
    let is_table = args.table || (!query.json && io::stdout().is_terminal());
    let mut printer = Printer {
        table: is_table.then(|| Table::new(&reader.schema(), terminal_width())),
        lines: JsonLines::new(&reader.schema()),
        out: Stdout::default(),
    };
    // Rows that come slowly must not wait for others to fill a page or a buffer.
    let is_live = query.flags.is_set("follow") || reader.size().is_none();
    let mut losses = Losses::default();
    loop {
        let batch = reader.next().transpose();
        losses.report(reader.losses());
        match batch {
            Ok(Some(batch)) => printer.rows(&batch)?,
            Ok(None) => return printer.finish().map(|()| losses.status()),
            Err(error) => {
                // The rows before the fault are good, but it is the fault that must be reported.
                let _ = printer.flush();
                return Err(error.into());
            }
        }
        if is_live {
            printer.flush()?;
        }
    }
}

/// Prints a table if it has one, and JSON Lines otherwise.
struct Printer {
    table: Option<Table>,
    lines: JsonLines,
    out: Stdout,
}

impl Printer {
    fn rows(&mut self, batch: &RecordBatch) -> Result<()> {
        let out = &mut self.out;
        match &mut self.table {
            Some(table) => table.add(batch, out),
            None => self.lines.print(batch, |line| {
                let written = out.write_bytes(line);
                out.check(written)
            }),
        }
    }

    fn flush(&mut self) -> Result<()> {
        let page = self
            .table
            .as_mut()
            .map_or(Ok(()), |table| table.end_page(&mut self.out));
        let flushed = page.and_then(|()| self.out.flush());
        self.out.check(flushed)
    }

    fn finish(&mut self) -> Result<()> {
        let rest = self
            .table
            .take()
            .map_or(Ok(()), |table| table.finish(&mut self.out));
        self.out.check(rest)?;
        self.flush()
    }
}
