//! `tailrace count`.

use tailrace::Result;

use crate::args::Query;
use crate::print::json::{self, FileRecord, Totals};
use crate::progress::Progress;
use crate::report::DONE;
use crate::{input, stdout};

pub(super) fn run(args: &Query) -> Result<u8> {
    let progress = Progress::new("");
    let (total, infos) = input::inspect_each(args)?;
    let mut files = Vec::new();
    for info in infos {
        let info = info?;
        files.push(FileRecord::new(&info.path, info.rows, info.bytes, ()));
        progress.files(files.len(), total);
    }
    drop(progress);
    let totals = Totals::new(files);
    if args.json {
        json::print(&totals)?;
    } else {
        stdout::print_line(totals.rows)?;
    }
    Ok(DONE)
}
