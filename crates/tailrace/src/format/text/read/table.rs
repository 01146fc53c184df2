//! Makes the units that give a file's chunks as batches, once its types are settled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use bytes::Bytes;

use super::chunk::{self, Outcome};
use super::column::Mode;
use super::framer::Place;
use super::inference::Kept;
use super::parser::{Parser, Task, Wanted};
use crate::array::types::children;
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::codec::request::ScanRequest;
use crate::error::Result;
use crate::info::Loss;
use crate::schema::convert::convert;
use crate::schema::inference::without_spelling;
use crate::schema::projection::{MayLack, Selection};
use crate::settings::limits::Limit;
use std::collections::HashMap;

pub(super) struct Table {
    parser: Arc<dyn Parser>,
    wanted: Wanted,
    /// The parse types of the columns that are read.
    types: Fields,
    selection: Selection,
    salvage: bool,
    max_batch_rows: usize,
    /// The most rows to parse at once. A sparse row takes far more room as a batch than as text.
    max_rows: usize,
    row_bytes: usize,
    has_given_notice: AtomicBool,
}

fn count_fields(field: &Field) -> usize {
    let children = children(field.data_type()).into_iter();
    1 + children.map(|child| count_fields(child)).sum::<usize>()
}

fn by_name(fields: &Fields) -> HashMap<&str, (usize, &FieldRef)> {
    let numbered = fields.iter().enumerate();
    numbered.map(|it| (it.1.name().as_str(), it)).collect()
}

fn schema_of(types: &Fields) -> SchemaRef {
    let fields = types.iter().map(|field| without_spelling(field));
    Arc::new(Schema::new(Fields::from_iter(fields)))
}

impl Table {
    /// `all` are the parse types of the whole input.
    pub(super) fn new(
        parser: &Arc<dyn Parser>,
        all: &Fields,
        request: &ScanRequest,
    ) -> Result<Self> {
        let own = parser.own_types(all);
        // An empty file has no columns to choose from.
        if !own.is_empty() || !request.has_others {
            Selection::new(&schema_of(&own), &request.columns)?;
        }
        let wanted = Wanted::new(&request.columns);
        let types = wanted.filter(&own);
        let fields: usize = types.iter().map(|field| count_fields(field)).sum();
        request.limits.check(Limit::Columns, fields as u64)?;
        let columns = request.columns.clone().if_present(MayLack::Any);
        let row_bytes = 8 * fields.max(1);
        Ok(Self {
            parser: Arc::clone(parser),
            selection: Selection::new(&schema_of(&types), &columns)?,
            wanted,
            types,
            salvage: request.salvage,
            max_batch_rows: request.max_batch_rows,
            max_rows: (request.max_batch_bytes / row_bytes).max(1),
            row_bytes,
            has_given_notice: AtomicBool::new(false),
        })
    }

    pub(super) fn schema(&self) -> SchemaRef {
        Arc::clone(&self.selection.schema)
    }

    /// Whether the batch of the first pass is the one that parsing again would give, but for fields that
    /// it lacks.
    pub(super) fn can_use(&self, kept: &Kept, rows: usize) -> bool {
        if rows > self.max_rows {
            return false;
        }
        let mut columns = kept.types.iter().zip(&kept.columns);
        kept.types == self.types || {
            let wanted = by_name(&self.types);
            columns.all(|(field, column)| {
                let wanted = wanted.get(field.name().as_str());
                wanted.is_some_and(|(_, wanted)| is_part(field, wanted) || is_blank(column))
            })
        }
    }

    pub(super) fn kept_unit(self: &Arc<Self>, kept: Kept, rows: usize) -> Unit {
        let table = Arc::clone(self);
        Unit {
            ranges: Vec::new(),
            memory: kept.memory,
            work: Box::new(move |_, _| {
                if kept.types == table.types {
                    return table.decoded(kept.columns, rows, kept.losses);
                }
                let found = by_name(&kept.types);
                let columns = table.types.iter().map(|wanted| {
                    let wanted = without_spelling(wanted);
                    match found.get(wanted.name().as_str()).copied() {
                        Some((index, field)) if !is_blank(&kept.columns[index]) => {
                            convert(&kept.columns[index], &without_spelling(field), &wanted)
                        }
                        _ => Ok(new_null_array(wanted.data_type(), rows)),
                    }
                });
                table.decoded(columns.collect::<Result<_>>()?, rows, kept.losses)
            }),
        }
    }

    /// Without `text`, the unit fetches it.
    pub(super) fn unit(self: &Arc<Self>, place: Place, text: Option<Bytes>) -> Unit {
        let (table, bytes) = (
            Arc::clone(self),
            (place.range.end - place.range.start) as usize,
        );
        Unit {
            ranges: Vec::from_iter(text.is_none().then(|| place.range.clone())),
            memory: 2 * bytes + place.lines.min(self.max_rows) * self.row_bytes,
            work: Box::new(move |mut fetched, _| {
                table.parse(place, text.or(fetched.pop()).unwrap_or_default())
            }),
        }
    }

    fn parse(self: &Arc<Self>, place: Place, text: Bytes) -> Result<Decoded> {
        let task = Task {
            types: &self.types,
            wanted: &self.wanted,
            mode: Mode {
                is_guess: false,
                keeps_values: true,
            },
            max_rows: self.max_rows,
            lines: place.lines,
            end: place.end,
        };
        let Outcome {
            parsed,
            error,
            losses,
        } = chunk::parse(&*self.parser, &text, &place, task, self.salvage);
        let mut decoded = self.decoded(parsed.columns.unwrap_or_default(), parsed.rows, losses)?;
        let (done, left) = (&text[..parsed.bytes], text.slice(parsed.bytes..));
        decoded.rest = match error {
            // The rows before it may be all that a limit wants.
            Some(error) => Some(Rest {
                held: 0,
                unit: Unit {
                    ranges: Vec::new(),
                    memory: 0,
                    work: Box::new(|_, _| Err(error)),
                },
            }),
            None if left.is_empty() || parsed.rows < self.max_rows => None,
            None => Some(Rest {
                held: text.len(),
                unit: self.unit(place.after(done), Some(left)),
            }),
        };
        Ok(decoded)
    }

    fn decoded(
        &self,
        columns: Vec<ArrayRef>,
        rows: usize,
        mut losses: Vec<Loss>,
    ) -> Result<Decoded> {
        losses.retain(|loss| {
            !loss.is_of_empty_rows() || !self.has_given_notice.swap(true, Ordering::Relaxed)
        });
        let mut decoded = Decoded {
            losses,
            ..Decoded::default()
        };
        if rows > 0 {
            let picks = self.selection.picks.iter();
            let picked = picks.map(|pick| Arc::clone(&columns[pick.index]));
            let batch = self.selection.batch(picked.collect(), rows)?;
            decoded.memory = batch.get_array_memory_size();
            decoded.batches = match rows <= self.max_batch_rows {
                true => vec![batch],
                false => (0..rows)
                    .step_by(self.max_batch_rows)
                    .map(|start| batch.slice(start, self.max_batch_rows.min(rows - start)))
                    .collect(),
            };
        }
        Ok(decoded)
    }
}

/// Whether no cell of the column had anything in it. In a column of another type, a null may be `NA`.
fn is_blank(column: &ArrayRef) -> bool {
    column.data_type().is_string() && column.null_count() == column.len()
}

/// Whether `field` is `whole` but for fields that it lacks or that were always null.
fn is_part(field: &Field, whole: &Field) -> bool {
    match (field.data_type(), whole.data_type()) {
        (DataType::Null, _) => true,
        (DataType::List(item), DataType::List(wanted)) => is_part(item, wanted),
        (DataType::Struct(fields), DataType::Struct(wanted)) => {
            let wanted = by_name(wanted);
            fields.iter().all(|field| {
                wanted
                    .get(field.name().as_str())
                    .is_some_and(|(_, wanted)| is_part(field, wanted))
            })
        }
        _ => field == whole,
    }
}
