//! Lays out a file: row groups, each with its bloom filters, then page indexes and the footer.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::group::RowGroup;
use super::plan::Plan;
use super::summary::Totals;
use super::thrift::{Fields, write_struct};
use crate::codec::encoder::{FileEncoder, Group};
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::info::ColumnInfo;

const MAGIC: &[u8] = b"PAR1";
/// How the footer's `created_by` begins.
pub(crate) const APPLICATION: &str = "tailrace version ";

/// Where a chunk's descriptions lie in the three buffers of a [`FileWriter`].
struct PlacedChunk {
    metadata: Range<usize>,
    column_index: Range<usize>,
    offset_index: Range<usize>,
}

struct PlacedGroup {
    rows: u64,
    start: u64,
    size: u64,
    uncompressed_size: u64,
    chunks: Vec<PlacedChunk>,
}

pub(super) struct FileWriter {
    plan: Arc<Plan>,
    offset: u64,
    groups: Vec<PlacedGroup>,
    metadata: Vec<u8>,
    column_indexes: Vec<u8>,
    offset_indexes: Vec<u8>,
    totals: Vec<Totals>,
}

/// The part of `out` that `write` adds.
fn appended(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Range<usize> {
    let start = out.len();
    write(out);
    start..out.len()
}

impl FileWriter {
    pub(super) fn new(plan: Arc<Plan>) -> Self {
        Self {
            offset: 0,
            groups: Vec::new(),
            metadata: Vec::new(),
            column_indexes: Vec::new(),
            offset_indexes: Vec::new(),
            totals: vec![Totals::default(); plan.columns.len()],
            plan,
        }
    }

    fn write_group(&self, fields: &mut Fields<'_>, ordinal: usize, group: &PlacedGroup) {
        let offset_indexes = self.offset + self.column_indexes.len() as u64;
        fields.structs(1, &group.chunks, |fields, chunk| {
            // The format has retired this offset, and asks for 0.
            fields.i64(2, 0);
            fields.encoded(3, &self.metadata[chunk.metadata.clone()]);
            for (id, base, index) in [
                (4, offset_indexes, &chunk.offset_index),
                (6, self.offset, &chunk.column_index),
            ] {
                if !index.is_empty() {
                    fields.i64(id, base + index.start as u64);
                    fields.i32(id + 1, index.len() as i32);
                }
            }
        });
        fields.i64(2, group.uncompressed_size);
        fields.i64(3, group.rows);
        if !self.plan.sorting.is_empty() {
            fields.structs(
                4,
                self.plan.sorting.iter().zip(&self.plan.options.sorted_by),
                |fields, (index, order)| {
                    fields.i32(1, *index as i32);
                    fields.bool(2, order.descending);
                    fields.bool(3, order.nulls_first);
                },
            );
        }
        fields.i64(5, group.start);
        fields.i64(6, group.size);
        if i16::try_from(self.groups.len()).is_ok() {
            fields.i16(7, ordinal as i16);
        }
    }

    fn footer(&self) -> Vec<u8> {
        let plan = &self.plan;
        let mut footer = Vec::with_capacity(
            self.ending_bytes() as usize - self.column_indexes.len() - self.offset_indexes.len(),
        );
        write_struct(&mut footer, |file| {
            file.i32(1, if plan.options.compatible { 1 } else { 2 });
            file.encoded_structs(2, plan.schema_element_count, &plan.schema_elements);
            file.i64(3, self.groups.iter().map(|group| group.rows).sum());
            file.structs(
                4,
                self.groups.iter().enumerate(),
                |fields, (ordinal, group)| self.write_group(fields, ordinal, group),
            );
            file.structs(5, &plan.key_values, |fields, (key, value)| {
                fields.binary(1, key);
                fields.binary(2, value);
            });
            file.binary(6, [APPLICATION, env!("CARGO_PKG_VERSION")].concat());
            // Floats too have the type-defined order, the only one that older readers know.
            file.structs(7, &plan.columns, |union, _| union.empty(1));
        });
        footer
    }
}

impl FileEncoder for FileWriter {
    fn start(&mut self, out: &mut Spool) -> Result<()> {
        out.push(MAGIC);
        self.offset = MAGIC.len() as u64;
        Ok(())
    }

    fn add(&mut self, group: Group, out: &mut Spool, _: &dyn Workers) -> Result<()> {
        let RowGroup { rows, chunks } = group.into_content();
        if rows == 0 {
            return Ok(());
        }
        let mut placed = PlacedGroup {
            rows,
            start: self.offset,
            size: chunks.iter().map(|chunk| chunk.size).sum(),
            uncompressed_size: chunks.iter().map(|chunk| chunk.uncompressed_size).sum(),
            chunks: Vec::with_capacity(chunks.len()),
        };
        let (mut start, mut filters) = (self.offset, Spool::default());
        self.offset += placed.size;
        for ((chunk, column), totals) in chunks
            .into_iter()
            .zip(&self.plan.columns)
            .zip(&mut self.totals)
        {
            let filter = chunk
                .bloom_filter
                .as_ref()
                .map(|filter| (self.offset + filters.len(), filter.len()));
            placed.chunks.push(PlacedChunk {
                metadata: appended(&mut self.metadata, |out| {
                    chunk.write_metadata(column, start, filter, out)
                }),
                column_index: appended(&mut self.column_indexes, |out| {
                    out.extend_from_slice(&chunk.column_index)
                }),
                offset_index: appended(&mut self.offset_indexes, |out| {
                    chunk.write_offset_index(start, out)
                }),
            });
            totals.add(&chunk, column);
            start += chunk.size;
            out.append(chunk.data);
            filters.push(chunk.bloom_filter.unwrap_or_default());
        }
        self.offset += filters.len();
        out.append(filters);
        self.groups.push(placed);
        Ok(())
    }

    fn ending_bytes(&self) -> u64 {
        let plan = &self.plan;
        let key_values: usize = plan
            .key_values
            .iter()
            .map(|(key, value)| key.len() + value.len() + 8)
            .sum();
        let fixed = 64 + plan.schema_elements.len() + key_values + 3 * plan.columns.len();
        let groups = self.groups.len() * (32 + 24 * plan.columns.len());
        (fixed
            + groups
            + self.metadata.len()
            + self.column_indexes.len()
            + self.offset_indexes.len()) as u64
    }

    fn finish(self: Box<Self>, out: &mut Spool, _: &dyn Workers) -> Result<Vec<ColumnInfo>> {
        let mut footer = self.footer();
        let len = i32::try_from(footer.len());
        let len = len.map_err(|_| {
            error!(
                Limit,
                "a Parquet footer holds under 2 GiB; write larger row groups or smaller files"
            )
        })?;
        footer.extend(len.to_le_bytes().iter().chain(MAGIC));
        out.push(self.column_indexes);
        out.push(self.offset_indexes);
        out.push(footer);
        let columns = self.plan.columns.iter().zip(self.plan.descriptor.columns());
        Ok(self
            .totals
            .into_iter()
            .zip(columns)
            .map(|(totals, (column, descriptor))| totals.into_info(column, descriptor))
            .collect())
    }

    fn torn_ending(&self) -> Bytes {
        Bytes::new()
    }
}
