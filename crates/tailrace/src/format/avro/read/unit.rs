//! Decodes a run of blocks, a bounded amount at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::blocks::{DataBlock, check_rows};
use super::builder::{BatchBuilder, BatchSize, check_used_up};
use super::column_tree::ColumnTree;
use super::program::Program;
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::error::Result;
use crate::format::avro::container::BlockCodec;
use crate::info::Loss;

/// What the units of one file share.
pub(super) struct FileContext {
    pub(super) tree: Arc<ColumnTree>,
    pub(super) program: Program,
    pub(super) codec: BlockCodec,
    pub(super) batch: BatchSize,
    pub(super) salvage: bool,
}

/// Consecutive blocks that one unit decodes.
pub(super) struct BlockRun {
    context: Arc<FileContext>,
    blocks: VecDeque<DataBlock>,
    /// The rows in `blocks` that are not yet decoded.
    pub(super) rows: usize,
    /// The estimated size of `blocks` once decompressed.
    pub(super) uncompressed_bytes: usize,
    /// The first block, once decompressed.
    uncompressed: Vec<u8>,
    /// How far the first block has been decoded, once it is open.
    cursor: Option<BlockCursor>,
}

#[derive(Clone, Copy)]
struct BlockCursor {
    rows_left: usize,
    bytes_left: usize,
}

impl BlockRun {
    pub(super) fn new(context: Arc<FileContext>) -> Self {
        Self {
            context,
            blocks: VecDeque::new(),
            rows: 0,
            uncompressed_bytes: 0,
            uncompressed: Vec::new(),
            cursor: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub(super) fn push(&mut self, block: DataBlock) {
        self.rows = self.rows.saturating_add(block.rows);
        let uncompressed = self.context.codec.estimate_uncompressed_len(&block.stored);
        self.uncompressed_bytes = self
            .uncompressed_bytes
            .saturating_add(uncompressed.max(block.stored.len()) + size_of::<DataBlock>());
        self.blocks.push_back(block);
    }

    /// Moves the blocks so far into a unit.
    pub(super) fn take_unit(&mut self) -> Unit {
        let run = std::mem::replace(self, Self::new(Arc::clone(&self.context)));
        let output = run
            .context
            .tree
            .estimate_bytes(run.rows, run.uncompressed_bytes)
            .min(run.context.batch.bytes);
        run.into_unit(output)
    }

    fn held(&self) -> usize {
        let blocks = self
            .blocks
            .iter()
            .map(|block| block.stored.len() + size_of::<DataBlock>());
        blocks.sum::<usize>() + self.uncompressed.capacity()
    }

    /// A unit that stops once it has produced about `output` bytes of batches.
    fn into_unit(self, output: usize) -> Unit {
        let codec = self.context.codec;
        let largest = self
            .blocks
            .iter()
            .map(|block| codec.estimate_uncompressed_len(&block.stored))
            .max();
        let scratch = largest
            .filter(|_| !codec.is_none())
            .unwrap_or(0)
            .saturating_sub(self.uncompressed.capacity());
        let memory = self.held().saturating_add(scratch).saturating_add(output);
        Unit {
            ranges: Vec::new(),
            memory,
            work: Box::new(move |_, _| self.decode(output)),
        }
    }

    fn decode(mut self, output: usize) -> Result<Decoded> {
        let mut decoded = Decoded::default();
        let mut builder = BatchBuilder::new(Arc::clone(&self.context.tree));
        let mut validator = self
            .context
            .salvage
            .then(|| BatchBuilder::new(Arc::clone(&self.context.tree)));
        // Another batch starts only if there is room for one as large as the last.
        let mut last = 0;
        while !self.blocks.is_empty() && decoded.memory + last <= output {
            let max_size = BatchSize {
                rows: self.context.batch.rows.min(self.rows).max(1),
                bytes: output,
            };
            while !self.blocks.is_empty() && (!builder.has_reached(max_size) || self.rows == 0) {
                let start = self.blocks[0].range.start;
                self.advance(
                    &mut builder,
                    max_size,
                    validator.as_mut(),
                    &mut decoded.losses,
                )
                .map_err(|cause| cause.at(start))?;
            }
            if builder.rows() > 0 {
                let batch = builder.finish()?;
                last = batch.get_array_memory_size() + size_of_val(&batch);
                decoded.memory += last;
                decoded.batches.push(batch);
            }
        }
        if !self.blocks.is_empty() {
            let held = self.held();
            let output = output.saturating_mul(4).min(self.context.batch.bytes);
            decoded.rest = Some(Rest {
                held,
                unit: self.into_unit(output),
            });
        }
        Ok(decoded)
    }

    /// Opens the first block, or decodes some of it.
    fn advance(
        &mut self,
        builder: &mut BatchBuilder,
        max_size: BatchSize,
        validator: Option<&mut BatchBuilder>,
        losses: &mut Vec<Loss>,
    ) -> Result<()> {
        let mut cursor = match self.cursor.take().map_or_else(|| self.open(validator), Ok) {
            Ok(cursor) => cursor,
            Err(cause) if self.context.salvage => {
                let DataBlock { range, rows, .. } = &self.blocks[0];
                losses.push(Loss {
                    range: range.clone(),
                    rows: Some(*rows as u64),
                    cause: cause.at(range.start),
                });
                self.rows = self.rows.saturating_sub(*rows);
                self.blocks.pop_front();
                return Ok(());
            }
            Err(cause) => return Err(cause),
        };
        let records = self.records();
        let mut input = &records[records.len() - cursor.bytes_left..];
        let mut done = 0;
        if cursor.rows_left > 0 {
            done = builder.append(
                &self.context.program,
                &mut input,
                cursor.rows_left,
                max_size,
            )?;
        }
        cursor = BlockCursor {
            rows_left: cursor.rows_left - done,
            bytes_left: input.len(),
        };
        if cursor.rows_left == 0 {
            check_used_up(input)?;
            self.blocks.pop_front();
        } else {
            self.cursor = Some(cursor);
        }
        self.rows = self.rows.saturating_sub(done);
        Ok(())
    }

    /// Decompresses and checks the first block. A block can span batches, so with salvage
    /// `validator` decodes it first, and a damaged one is left out whole.
    fn open(&mut self, validator: Option<&mut BatchBuilder>) -> Result<BlockCursor> {
        let context = &self.context;
        let block = &self.blocks[0];
        context
            .codec
            .decompress(&block.stored, &context.tree.limits, &mut self.uncompressed)?;
        let records = self.records();
        check_rows(
            block.rows as u64,
            Some(records.len()),
            context.program.has_zero_byte_records,
            &context.tree.limits,
        )?;
        if let Some(validator) = validator {
            validator.validate(&context.program, records, block.rows)?;
        }
        Ok(BlockCursor {
            rows_left: block.rows,
            bytes_left: records.len(),
        })
    }

    fn records(&self) -> &[u8] {
        if self.context.codec.is_none() {
            &self.blocks[0].stored
        } else {
            &self.uncompressed
        }
    }
}
