//! `tailrace info`.

mod json;
mod text;

use tailrace::arrow_array::{Array, Datum};
use tailrace::{Bound, Result};

use crate::args::Info;
use crate::report::DONE;
use crate::{input, stdout};

pub(super) fn run(args: &Info) -> Result<u8> {
    let (_, infos) = input::inspect_each(&args.query)?;
    if args.query.json {
        json::print(infos)?;
        return Ok(DONE);
    }
    for (position, info) in infos.enumerate() {
        let info = info?;
        let grids = text::grids(&info, args.groups)?;
        stdout::print(|out| {
            for (part, grid) in grids.iter().enumerate() {
                out.write_str(if position + part == 0 { "" } else { "\n" })?;
                grid.write(out)?;
            }
            Ok(())
        })?;
    }
    Ok(DONE)
}

/// A bound as a column of one row.
fn values_of(bound: &Bound) -> &dyn Array {
    bound.value.get().0
}
