//! Encodes a row group, its columns side by side.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow_array::{RecordBatch, downcast_primitive_array};
use arrow_buffer::Buffer;

use super::chunk::Chunk;
use super::column::ColumnWriter;
use super::nested::{leaf_array, weight};
use super::page::Pager;
use super::plan::Plan;
use super::schema::Leaf;
use crate::array::size::batch_bytes;
use crate::codec::encoder::{Group, GroupEncoder};
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::Result;

/// About what a chunk adds to the footer and the offset index.
const CHUNK_METADATA_BYTES: u64 = 128;

pub(super) struct RowGroup {
    pub(super) rows: u64,
    pub(super) chunks: Vec<Chunk>,
}

pub(super) struct RowGroupEncoder {
    plan: Arc<Plan>,
    /// Made by the first job, so as not to be on the caller's thread.
    writers: Vec<ColumnWriter>,
    rows: u64,
}

impl RowGroupEncoder {
    pub(super) fn new(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            writers: Vec::new(),
            rows: 0,
        }
    }

    /// Whether most of `batch` goes into the file as it is. Pages may then point into it: a share
    /// of one buffer may keep the whole batch alive, but the budget counts most of that.
    fn is_mostly_verbatim(&self, batch: &RecordBatch) -> bool {
        let verbatim = pagers(&self.plan)
            .zip(&self.writers)
            .filter(|(pager, writer)| {
                writer.store.is_verbatim(*pager) && lender(&pager.column.leaf, batch).is_some()
            });
        let bytes = verbatim.map(|(pager, _)| {
            let leaf = &pager.column.leaf;
            weight(
                batch.column(leaf.column),
                &leaf.steps,
                0..batch.num_rows(),
                leaf.storage.physical.width(),
            )
        });
        let bytes: usize = bytes.sum();
        bytes > 0 && bytes >= batch_bytes(batch) / 2
    }
}

/// The leaf's values, if they are numbers that are in the plain encoding already.
fn lender(leaf: &Leaf, batch: &RecordBatch) -> Option<Buffer> {
    let array = leaf_array(batch.column(leaf.column).as_ref(), &leaf.steps);
    let is_plain = array.null_count() == 0
        && array.data_type().primitive_width() == Some(leaf.storage.physical.width());
    downcast_primitive_array! {
        array => is_plain.then(|| array.values().inner().clone()),
        _ => None,
    }
}

fn pagers(plan: &Plan) -> impl ExactSizeIterator<Item = Pager<'_>> {
    plan.columns.iter().map(move |column| Pager {
        plan,
        column,
        lender: None,
    })
}

impl GroupEncoder for RowGroupEncoder {
    fn encode(&mut self, batches: &[RecordBatch], workers: &dyn Workers) -> Result<()> {
        if self.writers.is_empty() {
            self.writers = pagers(&self.plan).map(ColumnWriter::new).collect();
        }
        self.rows += batches
            .iter()
            .map(|batch| batch.num_rows() as u64)
            .sum::<u64>();
        let lends = matches!(batches, [batch] if self.is_mostly_verbatim(batch));
        let mut columns: Vec<_> = pagers(&self.plan).zip(&mut self.writers).collect();
        // With the heaviest first, the threads end at about the same time.
        if columns.len() <= 64 {
            columns.sort_by_cached_key(|(pager, _)| {
                let (leaf, batch) = (&pager.column.leaf, &batches[0]);
                let sample = 0..batch.num_rows().min(64);
                Reverse(weight(
                    batch.column(leaf.column),
                    &leaf.steps,
                    sample,
                    leaf.storage.physical.width(),
                ))
            });
        }
        let done = workers.map(columns, |(pager, writer)| {
            let leaf = &pager.column.leaf;
            let lender = lends.then(|| lender(leaf, &batches[0])).flatten();
            let pager = Pager {
                lender: lender.as_ref(),
                ..pager
            };
            let written = batches.iter().try_for_each(|batch| {
                writer.write(pager, batch.column(leaf.column).as_ref(), workers)
            });
            written.map_err(|it| it.in_column(&pager.column.name()))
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
            .map(|writer| &mut writer.store.chunk.data)
            .collect()
    }

    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<Group> {
        let chunks = workers.map(pagers(&self.plan).zip(self.writers), |(pager, writer)| {
            writer
                .finish(pager)
                .map_err(|it| it.in_column(&pager.column.name()))
        })?;
        let bytes = |chunk: &Chunk| {
            let beside = chunk.column_index.len() + chunk.bloom_filter.as_ref().map_or(0, Vec::len);
            chunk.size + beside as u64 + CHUNK_METADATA_BYTES
        };
        Ok(Group {
            bytes: chunks.iter().map(bytes).sum(),
            memory: chunks.iter().map(Chunk::memory).sum(),
            content: Box::new(RowGroup {
                rows: self.rows,
                chunks,
            }),
        })
    }
}
