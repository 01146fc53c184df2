//! Decides which rows, columns and bytes to read, and makes a unit of work for each row group.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::column::Column;
use super::footer::{Chunk, Footer};
use super::group::GroupReader;
use super::index::{Extract, extract};
use super::leaf::Leaf;
use super::options::ParquetReadOptions;
use super::pages::Pages;
use super::schema::{self, Node};
use super::thrift::damaged;
use crate::codec::decoder::{Decoded, Unit};
use crate::codec::request::ScanRequest;
use crate::error::{Result, error};
use crate::schema::projection::Selection;
use crate::settings::limits::Limit;

/// The least that is fetched of a chunk at a time.
const MIN_WINDOW: u64 = 64 << 10;

/// What all row groups of one reading share.
pub(super) struct Plan {
    pub(super) footer: Arc<Footer>,
    pub(super) schema: SchemaRef,
    /// The top-level columns, in output order.
    pub(super) nodes: Vec<Node>,
    leaves: Vec<Arc<Leaf>>,
    pub(super) batch_rows: usize,
    pub(super) batch_bytes: usize,
    budget: u64,
}

/// The rows to read of one row group.
pub(super) struct Part {
    group: usize,
    /// Sorted, apart from each other and not empty.
    rows: Vec<Range<u64>>,
    /// Whether the caller chose rows, so that fetching the offset index is worth a request.
    is_chosen: bool,
}

impl Part {
    pub(super) fn len(&self) -> u64 {
        self.rows.iter().map(|run| run.end - run.start).sum()
    }

    /// Keeps the first `room` rows at most, and takes them from `room`.
    pub(super) fn limit(&mut self, room: &mut u64) {
        self.rows.retain_mut(|run| {
            run.end = run.end.min(run.start.saturating_add(*room));
            *room -= run.end - run.start;
            !run.is_empty()
        });
    }
}

/// The parts that `options` choose, in output order.
pub(super) fn parts(footer: &Footer, options: &ScanRequest) -> Result<Vec<Part>> {
    let groups = &footer.groups;
    let starts: Vec<_> = groups
        .iter()
        .scan(0, |next, group| {
            Some(std::mem::replace(next, *next + group.rows))
        })
        .collect();
    let chosen = options.by_format.get::<ParquetReadOptions>().rows;
    let mut parts = Vec::new();
    for number in options
        .groups
        .clone()
        .unwrap_or_else(|| (0..groups.len()).collect())
    {
        let group = groups.get(number);
        let group = group.ok_or_else(|| {
            error!(
                Usage,
                "there is no row group {number}: the file has {}",
                groups.len()
            )
        })?;
        if group.rows == 0
            || options
                .byte_range
                .as_ref()
                .is_some_and(|range| !range.contains(&group.range().start))
        {
            continue;
        }
        // Only the pages can vouch for a number of rows.
        if group.chunks.is_empty() {
            options
                .limits
                .check(Limit::Items, starts[number] + group.rows)?;
        } else if group.chunks.iter().any(|chunk| chunk.values < group.rows) {
            let cause = error!(
                Corrupt,
                "row group {number} claims {} rows, and a column of it has fewer", group.rows
            );
            return Err(cause.at(footer.start));
        }
        let all = starts[number]..starts[number] + group.rows;
        let runs = chosen.as_deref().unwrap_or(std::slice::from_ref(&all));
        let runs = runs[runs.partition_point(|run| run.end <= all.start)..]
            .iter()
            .take_while(|run| run.start < all.end);
        let rows: Vec<_> = runs
            .map(|run| run.start.saturating_sub(all.start)..run.end.min(all.end) - all.start)
            .collect();
        let is_chosen = rows.first() != Some(&(0..group.rows));
        parts.push(Part {
            group: number,
            rows,
            is_chosen,
        });
    }
    Ok(parts)
}

impl Plan {
    pub(super) fn new(footer: Arc<Footer>, options: &ScanRequest) -> Result<Self> {
        let (schema, nodes) = schema::convert(&footer, options)?;
        let Selection { picks, schema } = Selection::new(&schema, &options.columns)?;
        let nodes: Vec<_> = picks
            .iter()
            .map(|pick| nodes[pick.index].pruned(pick))
            .collect();
        let leaves = Leaf::all(&nodes, &footer.elements.descriptor, options)
            .into_iter()
            .map(Arc::new)
            .collect();
        let (batch_rows, batch_bytes) = (
            options.max_batch_rows,
            options.max_batch_bytes.min(i32::MAX as usize),
        );
        Ok(Self {
            footer,
            schema,
            nodes,
            leaves,
            batch_rows,
            batch_bytes,
            budget: options.budget_bytes as u64,
        })
    }

    fn chunks(&self, part: &Part) -> impl Iterator<Item = (&Arc<Leaf>, &Chunk)> {
        let chunks = &self.footer.groups[part.group].chunks;
        self.leaves.iter().map(|leaf| (leaf, &chunks[leaf.index]))
    }

    /// The work of reading `part`, which has rows. If it needs offset indexes, they come first.
    pub(super) fn unit(self: Arc<Self>, part: Part) -> Result<Unit> {
        let indexes = self
            .chunks(&part)
            .map(|(_, chunk)| chunk.offset_index.clone().filter(|_| part.is_chosen));
        let ranges: Vec<_> = indexes.flatten().collect();
        if ranges.is_empty() {
            return Ok(self.reader(&part, None)?.into_rest(true).unit);
        }
        let bytes = ranges.iter().fold(0, |sum: u64, range| {
            sum.saturating_add(range.end - range.start)
        });
        if bytes > self.footer.start {
            return Err(error!(
                Corrupt,
                "the offset indexes claim more bytes than the file has"
            )
            .at(self.footer.start));
        }
        let work = move |indexes: Vec<Bytes>, _: &dyn crate::codec::workers::Workers| {
            Ok(Decoded {
                rest: Some(self.reader(&part, Some(indexes))?.into_rest(true)),
                ..Decoded::default()
            })
        };
        Ok(Unit {
            ranges,
            memory: bytes as usize,
            work: Box::new(work),
        })
    }

    fn reader(self: Arc<Self>, part: &Part, indexes: Option<Vec<Bytes>>) -> Result<GroupReader> {
        let (rows, end) = (
            self.footer.groups[part.group].rows,
            part.rows.last().map_or(0, |run| run.end),
        );
        let total = self
            .chunks(part)
            .fold(0, |sum: u64, (_, chunk)| sum.saturating_add(chunk.bytes()));
        if total > self.footer.start {
            return Err(error!(
                Corrupt,
                "row group {} claims more bytes than the file has", part.group
            )
            .at(self.footer.start));
        }
        // The part of each chunk to fetch at a time. Reading only the first rows needs little.
        let share = if total <= self.budget / 4 {
            1.0
        } else {
            (self.budget / 8) as f64 / total as f64
        };
        let share = share.min(1.25 * end as f64 / rows as f64);
        let mut indexes = indexes.into_iter().flatten();
        let columns = self.chunks(part).map(|(leaf, chunk)| {
            let index = chunk
                .offset_index
                .as_ref()
                .and_then(|range| Some((range.start, indexes.next()?)));
            let least = if end < rows {
                16 * MIN_WINDOW
            } else {
                MIN_WINDOW
            }
            .min(self.budget / 4 / self.leaves.len() as u64);
            let window = ((chunk.bytes() as f64 * share) as u64)
                .max(least)
                .max(MIN_WINDOW);
            let column = self.column(part, (leaf, chunk), index, window as usize);
            column.map_err(|cause| cause.at(chunk.range.start).in_column(&leaf.name))
        });
        let columns = columns.collect::<Result<_>>()?;
        Ok(GroupReader::new(self, columns, part.len(), end == rows))
    }

    fn column(
        &self,
        part: &Part,
        (leaf, chunk): (&Arc<Leaf>, &Chunk),
        index: Option<(u64, Bytes)>,
        window: usize,
    ) -> Result<Column> {
        let (rows, mut range) = (self.footer.groups[part.group].rows, chunk.range.clone());
        if let Some(obstacle) = chunk.obstacle {
            return Err(error!(Unsupported, "{obstacle}"));
        } else if range.end > self.footer.start {
            return Err(error!(
                Corrupt,
                "a column chunk of {} bytes passes the start of the footer",
                chunk.bytes()
            ));
        } else if self.footer.has_short_sizes() {
            range.end = self.footer.start.min(range.end + 100);
        }
        // Even a null takes the full width, which no bytes in the file need to vouch for.
        leaf.limits
            .check(Limit::Items, leaf.conversion.width as u64)?;
        let entries = index.is_none().then_some(chunk.values);
        let Extract { ranges, wanted } = match index {
            Some((at, index)) => extract(&index, &range, rows, &part.rows)
                .map_err(|cause| damaged("the offset index", cause).at(at))?,
            None => Extract {
                ranges: vec![range],
                wanted: part.rows.clone().into(),
            },
        };
        let pages = Pages::new(chunk.codec, ranges, entries, window)?;
        let mut column = Column::new(Arc::clone(leaf), pages, chunk.range.start, wanted);
        let behind_views = if leaf.conversion.gives_views() {
            chunk.uncompressed as f64
        } else {
            0.0
        };
        let entry_bytes =
            column.slot_width() as f64 + (leaf.place.lists + leaf.place.defined + 1) as f64 / 8.0;
        column.entries_in_row = chunk.values as f64 / rows as f64;
        column.bytes_in_row = column.entries_in_row * entry_bytes + behind_views / rows as f64;
        Ok(column)
    }
}
