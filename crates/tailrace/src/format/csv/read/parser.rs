//! Parses rows of CSV: a block of them at a time, and each block column by column.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields as Types};
use memchr::{memchr, memchr2, memrchr2};

use super::cells::CsvCells;
use super::dialect::Dialect;
use super::scan::{Fields, Scanner};
use crate::error::{Result, error};
use crate::format::text::read::column::Column;
use crate::format::text::read::parser::{Fault, Parsed, Parser, Task};
use crate::format::text::read::value::trim_spaces;
use crate::kernel::cpu::with_best_cpu;
use crate::schema::inference::{Members, Object, Seen, Shape};

/// A block has at least this many bytes and rows, which stay in the cache while its columns are parsed.
const BLOCK_BYTES: usize = 16 << 10;
const BLOCK_ROWS: usize = 128;
/// A row is given up once it has this many fields too many.
const MAX_SURPLUS: usize = 1 << 16;

/// Some rows, scanned and checked.
#[derive(Default)]
struct Block {
    fields: Fields,
    /// For each row with values, the position in `fields` of its first.
    rows: Vec<u32>,
    has_escapes: bool,
    /// Where the next block starts.
    end: usize,
    /// The first row of separators alone, which may have stood for a row of nulls.
    skipped: Option<usize>,
}

impl Dialect {
    fn scan(&self, text: &[u8], max_rows: usize, block: &mut Block) -> Result<(), Fault> {
        let (start, mut scanner) = (block.end, Scanner::new(self.syntax));
        let is_enough = |bytes, rows, fields| {
            (bytes >= BLOCK_BYTES && rows >= BLOCK_ROWS)
                || (bytes >= 64 * BLOCK_BYTES && rows > 0)
                || rows > max_rows
                || fields > self.width + MAX_SURPLUS
        };
        with_best_cpu!(|masks| block.fields.scan(
            masks,
            &mut scanner,
            (text, start),
            true,
            is_enough
        ));
        let fields = &block.fields;
        block.has_escapes = scanner.has_escapes;
        block.rows.clear();
        for row in fields.rows() {
            let (from, to) = (
                fields.starts[row.start] as usize,
                fields.starts[row.end] as usize - 1,
            );
            let is_line_feed = from == to && from > 0 && text[from - 1..=from] == *b"\r\n";
            if block.rows.len() == max_rows && !is_line_feed {
                break;
            }
            block.end = (to + 1).min(text.len());
            if let Some(at) = scanner.after_quote.filter(|at| *at < to) {
                return Err(after_quote(at));
            }
            match self.kind_of(&text[from..to], row.len()) {
                _ if is_line_feed => continue,
                RowKind::Values => {}
                RowKind::Blank => continue,
                RowKind::Separators => {
                    block.skipped.get_or_insert(from);
                    continue;
                }
                RowKind::Ragged => return Err(self.ragged(fields, row, to)),
            }
            for field in row.start + self.names.len()..row.end {
                let (from, to) = fields.span(field);
                if !trim_spaces(&text[from..to]).is_empty() {
                    return Err(self.ragged(fields, row, to));
                }
            }
            block.rows.push(row.start as u32);
        }
        if block.end == start {
            let (last, count) = (fields.starts[fields.count - 1] as usize, fields.count);
            return Err(match scanner.after_quote {
                Some(at) => after_quote(at),
                None if scanner.is_in_quotes() => never_closed(last),
                None => self.ragged(fields, 0..count, last),
            });
        }
        Ok(())
    }

    #[inline]
    fn kind_of(&self, line: &[u8], fields: usize) -> RowKind {
        let separator = self.syntax.separator;
        let is_empty = match line.first() {
            Some(first) if Some(*first) == self.syntax.comment => return RowKind::Blank,
            _ if self.quotes_all => line.split(|it| *it == separator).all(|field| {
                let quote = self.syntax.quote.unwrap_or_default();
                field.is_empty() || field == [quote, quote]
            }),
            _ => line.iter().all(|byte| *byte == separator || *byte == b' '),
        };
        match (is_empty, fields == self.width) {
            (false, true) => RowKind::Values,
            (false, false) => RowKind::Ragged,
            // With one column, that is how every writer spells a null.
            (true, true) if self.keeps_empty_rows.unwrap_or(self.width == 1) => RowKind::Values,
            (true, true) if self.keeps_empty_rows.is_none() => RowKind::Separators,
            (true, _) => RowKind::Blank,
        }
    }

    #[cold]
    fn ragged(&self, fields: &Fields, row: Range<usize>, end: usize) -> Fault {
        let (found, named) = (row.len(), self.names.len());
        let (at, expected, kind) = match found > named && found >= self.width {
            true => (fields.starts[row.start + named] as usize, named, "many"),
            false => (end, self.width, "few"),
        };
        let advice = match self.width {
            1 => "; if the file has one column, set csv.separator to a character that it lacks",
            _ => "",
        };
        Fault::new(
            at.min(end),
            error!(
                Corrupt,
                "this row has too {kind} fields: {found}, not {expected}{advice}"
            ),
        )
    }

    /// Fails on bytes that are not UTF-8, unless they are in a binary column.
    fn check_utf8(
        &self,
        text: &[u8],
        start: usize,
        block: &Block,
        columns: &[(usize, Column)],
    ) -> Result<(), Fault> {
        if simdutf8::basic::from_utf8(&text[start..block.end]).is_ok() {
            return Ok(());
        }
        let mut is_binary = vec![false; self.names.len()];
        for (index, column) in columns {
            is_binary[*index] = column.is_binary();
        }
        for row in &block.rows {
            for (index, name) in self
                .names
                .iter()
                .enumerate()
                .filter(|(it, _)| !is_binary[*it])
            {
                let (from, to) = block.fields.span(*row as usize + index);
                if let Err(cause) = str::from_utf8(&text[from..to]) {
                    return Err(self.not_text(from + cause.valid_up_to()).in_column(name));
                }
            }
        }
        Ok(())
    }

    fn fill<const IS_PLAIN: bool>(
        &self,
        text: &[u8],
        block: &Block,
        columns: &mut [(usize, Column)],
    ) -> Result<(), Fault> {
        columns.iter_mut().try_for_each(|(index, column)| {
            let cells = CsvCells::<IS_PLAIN> {
                text,
                dialect: self,
                starts: &block.fields.starts[*index..],
                rows: &block.rows,
                has_escapes: block.has_escapes,
                quote: self.syntax.quote.map_or(u16::MAX, u16::from),
            };
            column
                .extend(&cells)
                .map_err(|fault| fault.in_column(&self.names[*index]))
        })
    }

    /// The column without a name at `index` is none unless it has values, as after a trailing separator.
    fn is_optional(&self, index: usize) -> bool {
        index >= self.named
    }
}

enum RowKind {
    Values,
    Blank,
    /// As many as a row of nulls has.
    Separators,
    Ragged,
}

pub(super) fn never_closed(at: usize) -> Fault {
    let error = error!(
        Truncated,
        "this quote is never closed; if quotes are ordinary text here, set csv.quote=none"
    );
    Fault {
        is_in_quotes: true,
        ..Fault::new(at, error)
    }
}

pub(super) fn after_quote(at: usize) -> Fault {
    let error = error!(
        Corrupt,
        "text follows the closing quote of a field; a quote may be missing before it, or the file may need csv.escape=\\ or csv.quote=none"
    );
    Fault {
        is_in_quotes: true,
        ..Fault::new(at, error)
    }
}

impl Parser for Dialect {
    fn last_row_end(&self, text: &[u8]) -> Option<usize> {
        // An LF may be yet to follow a CR.
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let special = match (self.syntax.quote, self.syntax.escape) {
            (Some(quote), Some(escape)) => memchr2(quote, escape, text),
            (quote, escape) => quote.or(escape).and_then(|byte| memchr(byte, text)),
        };
        let plain = &text[..special.unwrap_or(text.len())];
        let mut end = memrchr2(b'\n', b'\r', plain).map_or(0, |at| at + 1);
        if special.is_some() {
            let mut scanner = Scanner::new(self.syntax);
            with_best_cpu!(|masks| for start in (end..text.len()).step_by(64) {
                let rows = scanner.block(masks, text, start).rows;
                if rows != 0 {
                    end = start + 64 - rows.leading_zeros() as usize;
                }
            });
            // The parser will stop there, so the rest of the file need not be read to close a quote.
            end = if end == 0 && scanner.after_quote.is_some() {
                memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1)
            } else {
                end
            };
        }
        Some(end).filter(|end| *end > 0)
    }

    fn parse(&self, text: &[u8], task: &Task) -> Result<Parsed, Fault> {
        let expected = (task.lines + 1)
            .min(text.len() / self.width.max(1) + 1)
            .min(task.max_rows);
        let unused = Seen::default()
            .spelling()
            .onto(Field::new("", DataType::Null, true));
        let mut types = task.types.iter().peekable();
        let (mut columns, mut is_typed) = (Vec::new(), Vec::new());
        for (index, name) in self.names.iter().enumerate() {
            let field = types
                .next_if(|field| **field.name() == **name)
                .map(AsRef::as_ref);
            let stand_in = Some(&unused).filter(|_| self.is_optional(index));
            if field.is_some()
                || (task.wanted.has(name) && (task.mode.is_guess || stand_in.is_some()))
            {
                columns.push((index, Column::new(field.or(stand_in), task.mode, expected)));
                is_typed.push(field.is_some());
            }
        }
        let (mut block, mut rows) = (Block::default(), 0);
        let is_plain = self.nulls.is_none() && !self.syntax.skips_spaces && !self.quotes_all;
        while block.end < text.len() && rows < task.max_rows {
            let start = block.end;
            self.scan(text, task.max_rows - rows, &mut block)?;
            self.check_utf8(text, start, &block, &columns)?;
            match is_plain {
                _ if block.rows.is_empty() => {}
                true => self.fill::<true>(text, &block, &mut columns)?,
                false => self.fill::<false>(text, &block, &mut columns)?,
            }
            rows += block.rows.len();
        }
        let mut seen = vec![Seen::default(); self.names.len()];
        let mut arrays = Some(Vec::new()).filter(|_| task.mode.keeps_values);
        for ((index, column), is_typed) in columns.into_iter().zip(is_typed) {
            seen[index] = column.seen;
            let array = column
                .finish()
                .map_err(|it| it.in_column(&self.names[index]))?;
            match (array, &mut arrays) {
                (Some(array), Some(arrays)) => arrays.extend(is_typed.then_some(array)),
                _ => arrays = None,
            }
        }
        let mut members = Members::default();
        for (index, (name, seen)) in self.names.iter().zip(seen).enumerate() {
            if task.mode.is_guess && (seen.has_values() || !self.is_optional(index)) {
                members.add(Arc::clone(name), Shape::of_scalars(seen));
            }
        }
        let notice = error!(
            Value,
            "rows of nothing but separators are left out; set csv.empty-rows to keep if they are rows of nulls"
        );
        Ok(Parsed {
            rows,
            bytes: block.end,
            shape: Shape {
                object: Some(Object::Struct(members)),
                ..Shape::default()
            },
            columns: arrays,
            notice: block.skipped.map(|at| Fault::new(at, notice)),
        })
    }

    fn bad_row(&self, text: &[u8], fault: &Fault) -> Range<usize> {
        let (mut scanner, mut row) = (Scanner::new(self.syntax), 0..text.len());
        'blocks: for start in (0..text.len()).step_by(64) {
            let mut ends = with_best_cpu!(|masks| scanner.block(masks, text, start)).rows;
            while ends != 0 {
                let end = start + ends.trailing_zeros() as usize;
                if end >= fault.at {
                    row.end = end + 1;
                    break 'blocks;
                }
                (row.start, ends) = (end + 1, ends & (ends - 1));
            }
            if fault.is_in_quotes
                && start > fault.at
                && memchr2(b'\n', b'\r', &text[start - 64..start]).is_some()
            {
                break;
            }
        }
        // The lines that a stray quote swallowed may be good rows.
        if fault.is_in_quotes {
            let line = memchr2(b'\n', b'\r', &text[row.clone()]);
            row.end = line.map_or(row.end, |at| row.start + at + 1);
        }
        row.end += usize::from(text[row.end.saturating_sub(1)..].starts_with(b"\r\n"));
        row
    }

    fn names(&self) -> Option<&[Arc<str>]> {
        Some(&self.names)
    }

    fn own_types(&self, all: &Types) -> Types {
        let by_name: HashMap<_, _> = all
            .iter()
            .map(|field| (field.name().as_str(), field))
            .collect();
        let own =
            self.names
                .iter()
                .enumerate()
                .filter_map(|(index, name)| match by_name.get(&**name) {
                    Some(field) => Some(Arc::clone(field)),
                    None if self.is_optional(index) => None,
                    None => Some(Field::new(&**name, DataType::Utf8, true).into()),
                });
        own.collect()
    }
}
