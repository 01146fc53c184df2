//! `tailrace schema`.

use std::collections::BTreeMap;

use tailrace::arrow_schema::{DataType, Field};
use tailrace::frontend::{SchemaRecord, checked_schema, shown_children, type_name};
use tailrace::{ReadOptions, Result};

use crate::args::Query;
use crate::print::grid::{Cell, Grid, clipped};
use crate::print::json;
use crate::report::DONE;
use crate::{input, stdout};

/// Metadata can be pages of JSON, all of which `--json` gives.
const METADATA_WIDTH: usize = 48;

pub(super) fn run(args: &Query) -> Result<u8> {
    let options = args.flags.read_options(ReadOptions::new())?;
    let schema = checked_schema(input::joined(&args.inputs)?, options)?;
    if args.json {
        json::print(&SchemaRecord::new(&schema))?;
    } else {
        let mut grid = Grid::default();
        for field in schema.fields() {
            describe(field, 0, &mut grid);
        }
        stdout::print(|out| grid.write(out))?;
    }
    Ok(DONE)
}

/// One line for the field, and indented lines for the fields of a struct or a list of structs.
fn describe(field: &Field, depth: usize, grid: &mut Grid) {
    let (name, members) = outline(field.data_type());
    let mut notes = Vec::new();
    notes.extend((!field.is_nullable()).then(|| "not null".to_owned()));
    notes.extend((field.dict_is_ordered() == Some(true)).then(|| "ordered".to_owned()));
    let metadata = BTreeMap::from_iter(field.metadata());
    notes.extend(
        metadata
            .iter()
            .map(|(key, value)| format!("{key}={}", clipped(value, METADATA_WIDTH))),
    );
    grid.push(vec![
        Cell::new(&format!("{}{}", "  ".repeat(depth), field.name())),
        Cell::new(&name),
        Cell::new(&notes.join(", ")).dim(),
    ]);
    for member in members {
        describe(member, depth + 1, grid);
    }
}

/// The type's name without the members that get lines of their own, and those members.
fn outline(data_type: &DataType) -> (String, Vec<&Field>) {
    match data_type {
        DataType::Struct(_) => ("struct".to_owned(), shown_children(data_type)),
        DataType::List(item) | DataType::LargeList(item) => {
            let (inner, members) = outline(item.data_type());
            let size = if matches!(data_type, DataType::List(_)) {
                ""
            } else {
                "large_"
            };
            (format!("{size}list<{inner}>"), members)
        }
        _ => (type_name(data_type), Vec::new()),
    }
}
