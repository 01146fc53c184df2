//! A file's description for people.

use std::ops::Range;

use tailrace::arrow_schema::{DataType, Field};
use tailrace::{Bound, ColumnInfo, FileInfo, Format, Result};

use super::values_of;
use crate::print::grid::{Cell, Grid, clipped, terminal_width};
use crate::print::text::{counted, grouped, size, value_text};
use tailrace::frontend::{Printed, codec_name, shown_children, type_name};

/// Longer values are cut; `--json` gives them whole.
const VALUE_WIDTH: usize = 32;

/// The headings of the table of columns, and whether each stands over numbers.
const HEADINGS: [(&str, bool); 9] = [
    ("column", false),
    ("type", false),
    ("codec", false),
    ("encodings", false),
    ("size", true),
    ("uncompressed", true),
    ("nulls", true),
    ("min", false),
    ("max", false),
];

pub(super) fn grids(info: &FileInfo, with_groups: bool) -> Result<Vec<Grid>> {
    let mut grids = vec![facts(info)];
    let columns = info.columns.iter().zip(column_types(info));
    let rows = columns.map(|(column, type_name)| cells(column, &type_name, info.format));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    let whole = table(&rows, 1..9);
    if terminal_width().is_none_or(|width| whole.width() <= width) {
        grids.push(whole);
    } else {
        grids.extend([table(&rows, 2..6), table(&rows, 6..9)]);
    }
    if with_groups {
        grids.push(groups(info));
    }
    grids.retain(|grid| grid.width() > 0);
    Ok(grids)
}

/// What the format calls one group, and several.
fn group_names(format: Format) -> (&'static str, &'static str) {
    tailrace::frontend::group_nouns(format).unwrap_or(("group", "groups"))
}

fn facts(info: &FileInfo) -> Grid {
    let mut grid = Grid::default();
    let mut fact =
        |name: &str, value: &str| grid.push(vec![Cell::new(name).dim(), Cell::new(value)]);
    fact("file", &info.path);
    fact("format", &info.format.to_string());
    fact("size", &size(info.bytes));
    fact("rows", &grouped(info.rows));
    fact("columns", &grouped(info.schema.fields().len() as u64));
    let rows = || info.groups.iter().map(|group| group.rows);
    let spread = match rows().min().zip(rows().max()) {
        Some((least, most)) if least < most => {
            format!(", of {} to {}", grouped(least), counted(most, "row"))
        }
        Some((_, each)) if info.groups.len() > 1 => format!(", of {} each", counted(each, "row")),
        _ => String::new(),
    };
    fact(
        group_names(info.format).1,
        &(grouped(info.groups.len() as u64) + &spread),
    );
    if let Some(writer) = &info.writer {
        fact("writer", writer);
    }
    for (position, (key, value)) in info.metadata.iter().enumerate() {
        let value = match str::from_utf8(value) {
            Ok(text) if text.len() <= VALUE_WIDTH => format!(" = {text}"),
            _ => format!(" ({})", size(value.len() as u64)),
        };
        fact(
            if position == 0 { "metadata" } else { "" },
            &format!("{key}{value}"),
        );
    }
    grid
}

/// The type of each of `info.columns`, which are either the schema's fields or their leaves.
fn column_types(info: &FileInfo) -> impl Iterator<Item = String> {
    fn add_leaves<'a>(field: &'a Field, leaves: &mut Vec<&'a Field>) {
        match shown_children(field.data_type()) {
            none if none.is_empty() && !matches!(field.data_type(), DataType::Struct(_)) => {
                leaves.push(field)
            }
            members => members
                .into_iter()
                .for_each(|member| add_leaves(member, leaves)),
        }
    }
    let mut fields = Vec::new();
    let is_by_leaf = info.columns.iter().any(|column| column.path.len() > 1);
    for field in info.schema.fields() {
        match is_by_leaf {
            true => add_leaves(field, &mut fields),
            false => fields.push(field),
        }
    }
    if fields.len() != info.columns.len() {
        fields.clear();
    }
    let names = fields.into_iter().map(|field| type_name(field.data_type()));
    names.chain(std::iter::repeat(String::new()))
}

/// One text for each of the [`HEADINGS`], empty where the file does not say.
fn cells(column: &ColumnInfo, type_name: &str, format: Format) -> Result<[String; 9]> {
    let codecs: Vec<_> = column
        .codecs
        .iter()
        .map(|codec| codec_name(format, *codec))
        .collect();
    Ok([
        column.path.join("."),
        clipped(type_name, VALUE_WIDTH),
        codecs.join(", "),
        column.encodings.join(", "),
        column.bytes.map(size).unwrap_or_default(),
        column.uncompressed_bytes.map(size).unwrap_or_default(),
        column.nulls.map(grouped).unwrap_or_default(),
        bound(column.min.as_ref(), "≥ ")?,
        bound(column.max.as_ref(), "≤ ")?,
    ])
}

fn bound(bound: Option<&Bound>, inexact_mark: &str) -> Result<String> {
    let Some(bound) = bound else {
        return Ok(String::new());
    };
    let array = values_of(bound);
    let values = Printed::new(&Field::new("", array.data_type().clone(), true), array)?;
    let text = value_text(&values, 0, VALUE_WIDTH)?.unwrap_or_default();
    let mark = if bound.exact { "" } else { inexact_mark };
    Ok(format!("{mark}{}", clipped(&text, VALUE_WIDTH)))
}

/// The columns' names beside those of the `parts` of their cells that hold anything.
fn table(rows: &[[String; 9]], parts: Range<usize>) -> Grid {
    let mut shown: Vec<_> = parts
        .filter(|at| rows.iter().any(|row| !row[*at].is_empty()))
        .collect();
    let mut grid = Grid::default();
    if !shown.is_empty() {
        shown.insert(0, 0);
        let cell = |text: &str, at: usize| Cell::new(text).right_if(HEADINGS[at].1);
        grid.push(
            shown
                .iter()
                .map(|at| cell(HEADINGS[*at].0, *at).bold())
                .collect(),
        );
        for row in rows {
            grid.push(shown.iter().map(|at| cell(&row[*at], *at)).collect());
        }
    }
    grid
}

fn groups(info: &FileInfo) -> Grid {
    let number = |text: &str| Cell::new(text).right_if(true);
    let mut grid = Grid::default();
    let headings = [group_names(info.format).0, "rows", "offset", "size"];
    grid.push(headings.map(|text| number(text).bold()).into());
    for (position, group) in info.groups.iter().enumerate() {
        let Range { start, end } = group.range;
        let cells = [
            position.to_string(),
            grouped(group.rows),
            start.to_string(),
            size(end.saturating_sub(start)),
        ];
        grid.push(cells.map(|text| number(&text)).into());
    }
    grid
}
