//! Decodes a run of blocks, a bounded amount at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use super::blocks::{Block, check_rows};
use super::builder::{Builder, Goal, check_used_up};
use super::layout::Layout;
use super::program::Program;
use crate::codec::decoder::{Decoded, Rest, Unit};
use crate::error::Result;
use crate::format::avro::container::BlockCodec;
use crate::info::Loss;

/// What the units of one file share.
pub(super) struct Plan {
    pub(super) layout: Arc<Layout>,
    pub(super) program: Program,
    pub(super) codec: BlockCodec,
    pub(super) batch: Goal,
    pub(super) salvage: bool,
}

pub(super) struct Run {
    plan: Arc<Plan>,
    blocks: VecDeque<Block>,
    /// The rows in `blocks` that are not yet decoded.
    pub(super) rows: usize,
    /// About how many bytes `blocks` decompress to.
    pub(super) plain_bytes: usize,
    /// The first block, once decompressed.
    plain: Vec<u8>,
    /// How far the first block has been decoded, once it is open.
    place: Option<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    rows_left: usize,
    bytes_left: usize,
}

impl Run {
    pub(super) fn new(plan: Arc<Plan>) -> Self {
        Self {
            plan,
            blocks: VecDeque::new(),
            rows: 0,
            plain_bytes: 0,
            plain: Vec::new(),
            place: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub(super) fn push(&mut self, block: Block) {
        self.rows = self.rows.saturating_add(block.rows);
        let plain = self.plan.codec.guess_plain_bytes(&block.stored);
        self.plain_bytes = self
            .plain_bytes
            .saturating_add(plain.max(block.stored.len()) + size_of::<Block>());
        self.blocks.push_back(block);
    }

    /// The unit that decodes the blocks so far, which leave this run.
    pub(super) fn take_unit(&mut self) -> Unit {
        let run = std::mem::replace(self, Self::new(Arc::clone(&self.plan)));
        let output = run
            .plan
            .layout
            .guess_bytes(run.rows, run.plain_bytes)
            .min(run.plan.batch.bytes);
        run.into_unit(output)
    }

    fn held(&self) -> usize {
        let blocks = self
            .blocks
            .iter()
            .map(|block| block.stored.len() + size_of::<Block>());
        blocks.sum::<usize>() + self.plain.capacity()
    }

    /// A unit that stops once it has made about `output` bytes of batches.
    fn into_unit(self, output: usize) -> Unit {
        let codec = self.plan.codec;
        let largest = self
            .blocks
            .iter()
            .map(|block| codec.guess_plain_bytes(&block.stored))
            .max();
        let scratch = largest
            .filter(|_| !codec.is_none())
            .unwrap_or(0)
            .saturating_sub(self.plain.capacity());
        let memory = self.held().saturating_add(scratch).saturating_add(output);
        Unit {
            ranges: Vec::new(),
            memory,
            work: Box::new(move |_, _| self.decode(output)),
        }
    }

    fn decode(mut self, output: usize) -> Result<Decoded> {
        let mut decoded = Decoded::default();
        let mut builder = Builder::new(Arc::clone(&self.plan.layout));
        let mut trial = self
            .plan
            .salvage
            .then(|| Builder::new(Arc::clone(&self.plan.layout)));
        // Another batch starts only if it has room to be as large as the last.
        let mut last = 0;
        while !self.blocks.is_empty() && decoded.memory + last <= output {
            let goal = Goal {
                rows: self.plan.batch.rows.min(self.rows).max(1),
                bytes: output,
            };
            while !self.blocks.is_empty() && (!builder.has_reached(goal) || self.rows == 0) {
                let start = self.blocks[0].range.start;
                self.advance(&mut builder, goal, trial.as_mut(), &mut decoded.losses)
                    .map_err(|it| it.at(start))?;
            }
            if builder.rows() > 0 {
                let batch = builder.finish()?;
                last = batch.get_array_memory_size() + size_of_val(&batch);
                decoded.memory += last;
                decoded.batches.push(batch);
            }
        }
        if !self.blocks.is_empty() {
            let (held, output) = (
                self.held(),
                output.saturating_mul(4).min(self.plan.batch.bytes),
            );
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
        builder: &mut Builder,
        goal: Goal,
        trial: Option<&mut Builder>,
        losses: &mut Vec<Loss>,
    ) -> Result<()> {
        let mut place = match self.place.take().map_or_else(|| self.open(trial), Ok) {
            Ok(place) => place,
            Err(cause) if self.plan.salvage => {
                let Block { range, rows, .. } = &self.blocks[0];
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
        let mut input = &records[records.len() - place.bytes_left..];
        let mut done = 0;
        if place.rows_left > 0 {
            done = builder.append(&self.plan.program, &mut input, place.rows_left, goal)?;
        }
        place = Place {
            rows_left: place.rows_left - done,
            bytes_left: input.len(),
        };
        if place.rows_left == 0 {
            check_used_up(input)?;
            self.blocks.pop_front();
        } else {
            self.place = Some(place);
        }
        self.rows = self.rows.saturating_sub(done);
        Ok(())
    }

    /// A block can span batches, so to leave a damaged one out whole, `trial` decodes it beforehand.
    fn open(&mut self, trial: Option<&mut Builder>) -> Result<Place> {
        let (plan, block) = (&self.plan, &self.blocks[0]);
        plan.codec
            .decompress(&block.stored, &plan.layout.limits, &mut self.plain)?;
        let records = self.records();
        check_rows(
            block.rows as u64,
            Some(records.len()),
            plan.program.is_weightless,
            &plan.layout.limits,
        )?;
        if let Some(trial) = trial {
            trial.vet(&plan.program, records, block.rows)?;
        }
        Ok(Place {
            rows_left: block.rows,
            bytes_left: records.len(),
        })
    }

    fn records(&self) -> &[u8] {
        if self.plan.codec.is_none() {
            &self.blocks[0].stored
        } else {
            &self.plain
        }
    }
}
