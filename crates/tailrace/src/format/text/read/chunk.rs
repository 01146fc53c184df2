//! Parses a chunk up to its first bad row, or around all its bad rows.

use std::ops::Range;

use super::column::Mode;
use super::framer::Place;
use super::parser::{End, Fault, Parsed, Parser, Task};
use crate::error::Error;
use crate::info::Loss;
use crate::schema::type_name::type_name;

/// What came of a chunk.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) parsed: Parsed,
    /// Why no row comes after those.
    pub(super) error: Option<Error>,
    pub(super) losses: Vec<Loss>,
}

pub(super) fn parse(
    parser: &dyn Parser,
    text: &[u8],
    place: &Place,
    task: Task,
    salvage: bool,
) -> Outcome {
    let (mut parsed, bad) = until_fault(parser, text, task);
    match bad {
        Some(_) if salvage => around_faults(parser, text, place, task),
        bad => Outcome {
            error: bad.map(|(_, fault)| place.error(text, with_remedy(fault))),
            losses: Vec::from_iter(notice(&mut parsed, text, place)),
            parsed,
        },
    }
}

fn notice(parsed: &mut Parsed, text: &[u8], place: &Place) -> Option<Loss> {
    parsed.notice.take().map(|notice| Loss {
        range: place.range.start..place.range.start,
        rows: None,
        cause: place.error(text, notice),
    })
}

/// The rows before the first bad one, and that one.
fn until_fault(
    parser: &dyn Parser,
    text: &[u8],
    mut task: Task,
) -> (Parsed, Option<(Range<usize>, Fault)>) {
    let (mut end, mut bad) = (text.len(), None);
    loop {
        match parser.parse(&text[..end], &task) {
            Ok(parsed) => {
                let bad = bad.filter(|_| parsed.rows < task.max_rows);
                return (parsed, bad);
            }
            Err(fault) => {
                let row = parser.bad_row(text, &fault);
                if bad.is_some() && row.start >= end {
                    return (Parsed::default(), Some((0..row.end, fault)));
                }
                (end, task.end) = (row.start, End::Unknown);
                bad = Some((row, fault));
            }
        }
    }
}

/// Finds the bad rows, and parses the others as one text.
fn around_faults(parser: &dyn Parser, text: &[u8], place: &Place, task: Task) -> Outcome {
    let mode = Mode {
        keeps_values: false,
        ..task.mode
    };
    let (mut good, mut losses) = (Vec::new(), Vec::new());
    let (mut rest, mut here) = (text, place.clone());
    // A look costs as much as its rows, so they are few for as long as faults are near each other.
    let (mut rows, mut step) = (0, 1);
    while rows < task.max_rows {
        let max_rows = step.min(task.max_rows - rows);
        let (mut parsed, bad) = until_fault(
            parser,
            rest,
            Task {
                mode,
                max_rows,
                ..task
            },
        );
        rows += parsed.rows;
        losses.extend(notice(&mut parsed, rest, &here));
        step = if bad.is_some() {
            1
        } else {
            step.saturating_mul(2)
        };
        let (kept, taken) = match bad {
            None => (parsed.bytes, parsed.bytes),
            Some((row, fault)) => {
                let start = here.range.start;
                losses.push(Loss {
                    range: start + row.start as u64..start + row.end as u64,
                    // Several lines may have been several rows.
                    rows: Some(rest[row.clone()].trim_ascii())
                        .filter(|row| !row.is_empty() && !row.contains(&b'\n'))
                        .map(|_| 1),
                    cause: here.error(rest, with_remedy(fault)),
                });
                (row.start, row.end)
            }
        };
        good.extend_from_slice(&rest[..kept]);
        here = here.after(&rest[..taken]);
        rest = &rest[taken..];
        if rest.is_empty() || taken == 0 {
            break;
        }
    }
    let end = End::Unknown;
    let (mut parsed, bad) = until_fault(parser, &good, Task { end, ..task });
    parsed.bytes = text.len() - rest.len();
    Outcome {
        parsed,
        error: bad.map(|(_, fault)| fault.error),
        losses,
    }
}

/// An inferred type can only be wrong for rows that inferring did not see.
fn with_remedy(mut fault: Fault) -> Fault {
    let Some((to, column)) = fault.remedy.take().zip(fault.error.column()) else {
        return fault;
    };
    let cast = format!("{column}={}", type_name(&to));
    let is_word = |letter: char| letter.is_alphanumeric() || "_.=-".contains(letter);
    let cast = match cast.chars().all(is_word) {
        true => cast,
        false => format!("'{}'", cast.replace('\'', r"'\''")),
    };
    fault.adding(&format!(
        "; the types come from the first rows, since this input can be read only once: use --cast {cast}, or give a schema"
    ))
}
