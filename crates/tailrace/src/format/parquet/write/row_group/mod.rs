//! Encodes a row group, with its columns in parallel.

pub(super) mod cutter;
pub(super) mod order;
mod repeats;
mod sizer;

use std::cmp::Reverse;
use std::sync::Arc;

use arrow_array::{RecordBatch, downcast_primitive_array};
use arrow_buffer::Buffer;

use super::column::ColumnWriter;
use super::column::chunk::EncodedChunk;
use super::column::page::PageEncoder;
use super::plan::WritePlan;
use super::shred::nested::{estimate_size, leaf_array};
use crate::array::size::batch_bytes;
use crate::codec::encoder::{Group, GroupEncoder};
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::Result;
use crate::format::parquet::schema::from_arrow::ArrowLeaf;
use order::OrderCheck;

/// About what a chunk adds to the footer and the offset index.
const CHUNK_METADATA_BYTES: u64 = 128;

pub(crate) struct EncodedRowGroup {
    pub(crate) rows: u64,
    pub(crate) chunks: Vec<EncodedChunk>,
    pub(crate) order: OrderCheck,
}

pub(crate) struct RowGroupEncoder {
    plan: Arc<WritePlan>,
    /// Made by the first job, to keep that work off the caller's thread.
    writers: Vec<ColumnWriter>,
    order: OrderCheck,
    rows: u64,
}

impl RowGroupEncoder {
    pub(crate) fn new(plan: Arc<WritePlan>) -> Self {
        Self {
            plan,
            writers: Vec::new(),
            order: OrderCheck::default(),
            rows: 0,
        }
    }

    /// Whether most of `batch` goes into the file unchanged, so that pages may point into it. One
    /// shared buffer may keep the whole batch alive, but then the budget still counts most of it.
    fn is_mostly_verbatim(&self, batch: &RecordBatch) -> bool {
        let verbatim =
            page_encoders(&self.plan)
                .zip(&self.writers)
                .filter(|(page_encoder, writer)| {
                    writer.chunk_encoder.is_verbatim(*page_encoder)
                        && plain_buffer(&page_encoder.column.leaf, batch).is_some()
                });
        let bytes = verbatim.map(|(page_encoder, _)| {
            let leaf = &page_encoder.column.leaf;
            estimate_size(
                batch.column(leaf.column),
                &leaf.steps,
                0..batch.num_rows(),
                leaf.column_type.physical.width(),
            )
        });
        let bytes: usize = bytes.sum();
        bytes > 0 && bytes >= batch_bytes(batch) / 2
    }
}

/// The leaf's buffer, if it holds numbers that are plain-encoded already.
fn plain_buffer(leaf: &ArrowLeaf, batch: &RecordBatch) -> Option<Buffer> {
    let array = leaf_array(batch.column(leaf.column).as_ref(), &leaf.steps);
    let is_plain = array.null_count() == 0
        && array.data_type().primitive_width() == Some(leaf.column_type.physical.width());
    downcast_primitive_array! {
        array => is_plain.then(|| array.values().inner().clone()),
        _ => None,
    }
}

fn page_encoders(plan: &WritePlan) -> impl ExactSizeIterator<Item = PageEncoder<'_>> {
    plan.columns.iter().map(move |column| PageEncoder {
        plan,
        column,
        shared_buffer: None,
    })
}

impl GroupEncoder for RowGroupEncoder {
    fn encode(&mut self, batches: &[RecordBatch], workers: &dyn Workers) -> Result<()> {
        if self.writers.is_empty() {
            self.writers = page_encoders(&self.plan).map(ColumnWriter::new).collect();
        }
        batches
            .iter()
            .try_for_each(|batch| self.order.add(&self.plan, batch))?;
        self.rows += batches
            .iter()
            .map(|batch| batch.num_rows() as u64)
            .sum::<u64>();
        let shares_buffers = matches!(batches, [batch] if self.is_mostly_verbatim(batch));
        let mut columns: Vec<_> = page_encoders(&self.plan).zip(&mut self.writers).collect();
        // Starting the largest first lets the threads finish together.
        if columns.len() <= 64 {
            columns.sort_by_cached_key(|(page_encoder, _)| {
                let leaf = &page_encoder.column.leaf;
                let batch = &batches[0];
                let sample = 0..batch.num_rows().min(64);
                Reverse(estimate_size(
                    batch.column(leaf.column),
                    &leaf.steps,
                    sample,
                    leaf.column_type.physical.width(),
                ))
            });
        }
        let done = workers.map(columns, |(page_encoder, writer)| {
            let leaf = &page_encoder.column.leaf;
            let shared_buffer = shares_buffers
                .then(|| plain_buffer(leaf, &batches[0]))
                .flatten();
            let page_encoder = PageEncoder {
                shared_buffer: shared_buffer.as_ref(),
                ..page_encoder
            };
            let written = batches.iter().try_for_each(|batch| {
                writer.write(page_encoder, batch.column(leaf.column).as_ref(), workers)
            });
            written.map_err(|cause| cause.in_column(&page_encoder.column.name()))
        });
        done.map(drop)
    }

    fn working_memory(&self) -> usize {
        self.writers
            .iter()
            .map(ColumnWriter::working_memory)
            .sum::<usize>()
            + size_of_val(self.writers.as_slice())
    }

    fn spools(&mut self) -> Vec<&mut Spool> {
        self.writers
            .iter_mut()
            .flat_map(|writer| writer.chunk_encoder.chunk.spools())
            .collect()
    }

    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<Group> {
        let chunks = workers.map(
            page_encoders(&self.plan).zip(self.writers),
            |(page_encoder, writer)| {
                writer
                    .finish(page_encoder)
                    .map_err(|cause| cause.in_column(&page_encoder.column.name()))
            },
        )?;
        let bytes = |chunk: &EncodedChunk| {
            let indexes =
                chunk.column_index.len() + chunk.bloom_filter.as_ref().map_or(0, Vec::len);
            chunk.size + indexes as u64 + CHUNK_METADATA_BYTES
        };
        Ok(Group {
            bytes: chunks.iter().map(bytes).sum(),
            memory: chunks.iter().map(EncodedChunk::memory).sum(),
            content: Box::new(EncodedRowGroup {
                rows: self.rows,
                chunks,
                order: self.order,
            }),
        })
    }
}
