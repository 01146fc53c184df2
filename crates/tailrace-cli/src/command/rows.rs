//! `tailrace head` and `tailrace cat`.

use std::fmt::{self, Write};
use std::io::{self, IsTerminal};

use tailrace::arrow_array::{RecordBatch, StructArray};
use tailrace::blocking::Reader;
use tailrace::{ReadOptions, Result};

use crate::args::Print;
use crate::input;
use crate::print::grid::terminal_width;
use crate::print::table::Table;
use crate::print::value::Values;
use crate::report::Losses;
use crate::stdout::Stdout;

pub(super) fn run(args: &Print, defaults: ReadOptions) -> Result<u8> {
    let query = &args.query;
    let options = query.flags.read_options(defaults)?;
    let mut reader = Reader::open(input::joined(&query.inputs)?, options)?;
    let is_table = args.table || (!query.json && io::stdout().is_terminal());
    let mut printer = Printer {
        table: is_table.then(|| Table::new(&reader.schema(), terminal_width())),
        out: Stdout::default(),
    };
    // Rows that come slowly must not wait for others to fill a page or a buffer.
    let is_live = query.flags.is_set("follow") || reader.size().is_none();
    let mut losses = Losses::default();
    loop {
        let batch = reader.next().transpose();
        losses.report(reader.losses());
        match batch {
            Ok(Some(batch)) => printer.rows(batch)?,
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
    out: Stdout,
}

impl Printer {
    fn rows(&mut self, batch: RecordBatch) -> Result<()> {
        let count = batch.num_rows();
        let out = &mut self.out;
        let written = match &mut self.table {
            Some(table) => {
                let columns = batch.schema_ref().fields().iter().zip(batch.columns());
                let columns = columns.map(|(field, column)| Values::of_field(field, column));
                table.add(&columns.collect::<Result<Vec<_>>>()?, count, out)
            }
            None => {
                let records = StructArray::from(batch);
                json_lines(&Values::new(&records)?, count, out)
            }
        };
        out.check(written)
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

fn json_lines(records: &Values, rows: usize, out: &mut Stdout) -> fmt::Result {
    (0..rows).try_for_each(|row| {
        records.write_json(row, out)?;
        out.write_char('\n')
    })
}
