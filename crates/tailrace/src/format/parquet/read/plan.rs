//! Decides which columns and bytes to read, and makes a unit of work for each row group.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::column::ColumnReader;
use super::column::leaf::LeafColumn;
use super::column::page_selection::{PageSelection, select_pages};
use super::column::pages::PageReader;
use super::options::ParquetReadOptions;
use super::row_group::RowGroupReader;
use super::selection::RowGroupSelection;
use crate::codec::decoder::{Decoded, Unit};
use crate::codec::request::ScanRequest;
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::format::parquet::metadata::column_chunk::ColumnChunk;
use crate::format::parquet::metadata::footer::Footer;
use crate::format::parquet::metadata::thrift::decode::damaged;
use crate::format::parquet::schema::apply_hint::arrow_schema_of;
use crate::format::parquet::schema::to_arrow::FieldNode;
use crate::schema::projection::Selection;
use crate::settings::limits::Limit;

/// The fewest bytes of a chunk to fetch at a time.
const MIN_WINDOW: u64 = 64 << 10;
/// How far a chunk may pass its stated end, if its size leaves out the dictionary page's header.
const DICTIONARY_HEADER_ROOM: u64 = 100;

/// What all row groups of one read share.
pub(super) struct ReadPlan {
    pub(super) footer: Arc<Footer>,
    pub(super) schema: SchemaRef,
    /// The top-level columns, in output order.
    pub(super) nodes: Vec<FieldNode>,
    leaves: Vec<Arc<LeafColumn>>,
    pub(super) batch_rows: usize,
    pub(super) batch_bytes: usize,
    budget: u64,
}

impl ReadPlan {
    pub(super) fn new(footer: Arc<Footer>, request: &ScanRequest) -> Result<Self> {
        let (schema, nodes) = arrow_schema_of(
            &footer,
            ParquetReadOptions::type_options(request),
            &request.limits,
        )?;
        let Selection { picks, schema } = Selection::new(&schema, &request.columns)?;
        let nodes: Vec<_> = picks
            .iter()
            .map(|pick| nodes[pick.index].pruned(pick))
            .collect();
        let leaves = LeafColumn::all(&nodes, &footer.schema, request)
            .into_iter()
            .map(Arc::new)
            .collect();
        let batch_rows = request.max_batch_rows;
        let batch_bytes = request.max_batch_bytes.min(i32::MAX as usize);
        Ok(Self {
            footer,
            schema,
            nodes,
            leaves,
            batch_rows,
            batch_bytes,
            budget: request.budget_bytes as u64,
        })
    }

    fn chunks(
        &self,
        selection: &RowGroupSelection,
    ) -> impl Iterator<Item = (&Arc<LeafColumn>, &ColumnChunk)> {
        let chunks = &self.footer.row_groups[selection.row_group].chunks;
        self.leaves.iter().map(|leaf| (leaf, &chunks[leaf.index]))
    }

    /// The work of reading `selection`, which has rows. Its first step fetches any offset indexes
    /// that it needs.
    pub(super) fn unit(self: Arc<Self>, selection: RowGroupSelection) -> Result<Unit> {
        let indexes = self
            .chunks(&selection)
            .map(|(_, chunk)| chunk.offset_index.clone().filter(|_| selection.is_partial));
        let ranges: Vec<_> = indexes.flatten().collect();
        if ranges.is_empty() {
            return Ok(self.reader(&selection, None)?.into_rest(true).unit);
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
        let work = move |indexes: Vec<Bytes>, _: &dyn Workers| {
            Ok(Decoded {
                rest: Some(self.reader(&selection, Some(indexes))?.into_rest(true)),
                ..Decoded::default()
            })
        };
        Ok(Unit {
            ranges,
            memory: bytes as usize,
            work: Box::new(work),
        })
    }

    fn reader(
        self: Arc<Self>,
        selection: &RowGroupSelection,
        indexes: Option<Vec<Bytes>>,
    ) -> Result<RowGroupReader> {
        let rows = self.footer.row_groups[selection.row_group].rows;
        let end = selection.rows.last().map_or(0, |run| run.end);
        let total = self.chunks(selection).fold(0, |sum: u64, (_, chunk)| {
            sum.saturating_add(chunk.compressed_size())
        });
        if total > self.footer.start {
            return Err(error!(
                Corrupt,
                "row group {} claims more bytes than the file has", selection.row_group
            )
            .at(self.footer.start));
        }
        // The share of each chunk to fetch at a time. It is smaller if only the first rows are
        // read.
        let share = if total <= self.budget / 4 {
            1.0
        } else {
            (self.budget / 8) as f64 / total as f64
        };
        let share = share.min(1.25 * end as f64 / rows as f64);
        let mut indexes = indexes.into_iter().flatten();
        let columns = self.chunks(selection).map(|(leaf, chunk)| {
            let index = chunk.offset_index.as_ref().and_then(|_| indexes.next());
            let min_window = if end < rows {
                16 * MIN_WINDOW
            } else {
                MIN_WINDOW
            }
            .min(self.budget / 4 / self.leaves.len() as u64);
            let window = ((chunk.compressed_size() as f64 * share) as u64)
                .max(min_window)
                .max(MIN_WINDOW);
            let column = self.column(selection, leaf, chunk, index, window as usize);
            column.map_err(|cause| cause.at(chunk.range.start).in_column(&leaf.name))
        });
        let columns = columns.collect::<Result<_>>()?;
        Ok(RowGroupReader::new(
            self,
            columns,
            selection.len(),
            end == rows,
        ))
    }

    /// The reader of one chunk. `index` is its encoded offset index, if that was fetched.
    fn column(
        &self,
        selection: &RowGroupSelection,
        leaf: &Arc<LeafColumn>,
        chunk: &ColumnChunk,
        index: Option<Bytes>,
        window: usize,
    ) -> Result<ColumnReader> {
        let rows = self.footer.row_groups[selection.row_group].rows;
        let mut range = chunk.range.clone();
        if let Some(unreadable) = chunk.unreadable {
            return Err(error!(Unsupported, "{unreadable}"));
        } else if range.end > self.footer.start {
            return Err(error!(
                Corrupt,
                "a column chunk of {} bytes passes the start of the footer",
                chunk.compressed_size()
            ));
        } else if self.footer.has_short_chunk_sizes() {
            range.end = self.footer.start.min(range.end + DICTIONARY_HEADER_ROOM);
        }
        // Even a null takes a slot of the full width, which no bytes in the file have to back.
        leaf.limits
            .check(Limit::Items, leaf.conversion.width as u64)?;
        let entries = index.is_none().then_some(chunk.num_values);
        let PageSelection { ranges, wanted } = match index.zip(chunk.offset_index.as_ref()) {
            Some((index, index_range)) => select_pages(&index, &range, rows, &selection.rows)
                .map_err(|cause| damaged("the offset index", cause).at(index_range.start))?,
            None => PageSelection {
                ranges: vec![range],
                wanted: selection.rows.clone().into(),
            },
        };
        let pages = PageReader::new(chunk.codec, ranges, entries, window)?;
        let mut column = ColumnReader::new(Arc::clone(leaf), pages, chunk.range.start, wanted);
        let behind_views = if leaf.conversion.makes_views() {
            chunk.uncompressed_size as f64
        } else {
            0.0
        };
        let entry_bytes = column.slot_width() as f64
            + (leaf.level_info.rep_level + leaf.level_info.def_level + 1) as f64 / 8.0;
        column.entries_per_row = chunk.num_values as f64 / rows as f64;
        column.bytes_per_row = column.entries_per_row * entry_bytes + behind_views / rows as f64;
        Ok(column)
    }
}
