//! Reads the blocks that a footer lists: first the dictionaries, then the selected record batches.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::body::buffer_ranges;
use super::dictionary::Dictionaries;
use super::footer::{Block, FileTail, Footer};
use super::plan::BatchPlan;
use super::unit::{MessageBytes, UnitBuilder};
use super::{DecodeMode, inspect};
use crate::codec::decoder::{FileMetadata, Header, Step};
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::codec::row_limit::RowLimit;
use crate::error::{Error, Result, error};
use crate::format::ipc::message::DictionaryBatch;
use crate::info::Loss;

/// A smaller body is fetched whole, since fetching only some of its buffers takes a request for the
/// metadata first.
const MIN_PARTIAL_FETCH_BYTES: usize = 4 << 10;
/// How much metadata one fetch asks for.
const WINDOW_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
enum BlockPhase {
    /// Reading the dictionaries' metadata, to inspect them or to skip those that no column needs.
    DictionaryMetadata,
    Dictionaries,
    Batches,
}

pub(super) struct BlockReader {
    plan: Arc<BatchPlan>,
    tail: FileTail,
    phase: BlockPhase,
    /// Whether the last step was a fetch, so that the input holds its result.
    has_fetched: bool,
    /// Steps to return before any others.
    pending_steps: VecDeque<Step>,
    dictionary_blocks: Vec<Block>,
    dictionaries: Dictionaries,
    /// The record batches that have not entered the window yet.
    batches: VecDeque<Block>,
    /// The next record batches, each with its metadata if that is needed before the body.
    window: VecDeque<(Block, Option<Bytes>)>,
    unit_builder: UnitBuilder,
    info: Option<Box<FileMetadata>>,
    limit: RowLimit,
    salvage: bool,
    lost_footer: Option<Loss>,
}

impl BlockReader {
    pub(super) fn new(
        footer: Footer,
        loss: Option<Loss>,
        tail: FileTail,
        options: &ScanRequest,
        mode: DecodeMode,
    ) -> Result<Self> {
        let plan = Arc::new(BatchPlan::new(&footer.schema, options)?);
        let batches = select_batches(footer.batches, options)?;
        let mut info = None;
        let mut pending_steps = VecDeque::new();
        match mode {
            DecodeMode::Inspect => {
                info.insert(inspect::empty_metadata(&plan)).metadata = footer.metadata
            }
            DecodeMode::Batches => pending_steps.push_back(Step::Header(Header {
                schema: Arc::clone(&plan.selection.schema),
                rows: batches.is_empty().then_some(0),
                is_empty: batches.iter().all(|block| {
                    tail.get(&block.metadata()).is_some_and(|metadata| {
                        block
                            .batch(&metadata, &plan)
                            .is_ok_and(|layout| layout.rows == 0)
                    })
                }),
                metadata: footer.metadata,
            })),
        }
        let wanted = plan
            .dictionaries
            .iter()
            .filter(|dictionary| dictionary.wanted)
            .count();
        let phase = match mode {
            DecodeMode::Batches if wanted == 0 || batches.is_empty() => BlockPhase::Batches,
            DecodeMode::Batches if wanted == plan.dictionaries.len() => BlockPhase::Dictionaries,
            _ => BlockPhase::DictionaryMetadata,
        };
        Ok(Self {
            tail,
            phase,
            has_fetched: false,
            pending_steps,
            dictionary_blocks: footer.dictionaries,
            dictionaries: Dictionaries::new(&plan),
            batches,
            window: VecDeque::new(),
            unit_builder: UnitBuilder::new(Arc::clone(&plan), options),
            info,
            limit: RowLimit::for_decoder(options),
            salvage: options.salvage,
            lost_footer: loss,
            plan,
        })
    }

    pub(super) fn step(&mut self, input: &mut Input) -> Result<Step> {
        loop {
            if let Some(step) = self.pending_steps.pop_front() {
                return Ok(step);
            }
            let step = match self.phase {
                BlockPhase::DictionaryMetadata => self.read_dictionary_metadata(input)?,
                BlockPhase::Dictionaries => self.load_dictionaries(input)?,
                BlockPhase::Batches => self.advance(input)?,
            };
            if let Some(step) = step {
                return Ok(step);
            }
        }
    }

    /// The bytes of `ranges`, or the step that fetches them. After that step, the caller must ask
    /// for the same ranges again.
    fn fetch(&mut self, ranges: Vec<Range<u64>>, input: &mut Input) -> Result<Vec<Bytes>, Step> {
        let missing = ranges.iter().filter(|range| range.start < self.tail.start);
        if !std::mem::take(&mut self.has_fetched) && missing.clone().next().is_some() {
            self.has_fetched = true;
            return Err(Step::Fetch(missing.cloned().collect()));
        }
        let mut fetched = input.take_fetched().into_iter();
        Ok(ranges
            .iter()
            .filter_map(|range| self.tail.get(range).or_else(|| fetched.next()))
            .collect())
    }

    /// Reports a damaged block: as a loss with salvage, and otherwise as an error.
    fn report_damage(&mut self, block: Block, cause: Error) -> Result<()> {
        if !self.salvage {
            return Err(cause.at(block.start));
        }
        if self.info.is_none() {
            self.pending_steps.push_back(Step::Loss(Loss {
                range: block.range(),
                rows: None,
                cause: cause.at(block.start),
            }));
        }
        Ok(())
    }

    fn read_dictionary_metadata(&mut self, input: &mut Input) -> Result<Option<Step>> {
        let fetched = match self.fetch(
            self.dictionary_blocks.iter().map(Block::metadata).collect(),
            input,
        ) {
            Ok(fetched) => fetched,
            Err(step) => return Ok(Some(step)),
        };
        for (block, metadata) in std::mem::take(&mut self.dictionary_blocks)
            .into_iter()
            .zip(fetched)
        {
            let wanted = block.dictionary(&metadata, &self.plan).and_then(
                |DictionaryBatch { id, layout, .. }| match &mut self.info {
                    Some(info) => {
                        inspect::add_dictionary(info, &self.plan, id, &layout).map(|()| false)
                    }
                    None => Ok(self.plan.dictionaries[self.plan.dictionary_of_id(id)?].wanted),
                },
            );
            match wanted {
                Ok(false) => {}
                Err(cause) if self.info.is_some() => self.report_damage(block, cause)?,
                // Loading hits the same error, and also knows which deltas are lost with it.
                Ok(true) | Err(_) => self.dictionary_blocks.push(block),
            }
        }
        self.phase = BlockPhase::Dictionaries;
        Ok(None)
    }

    fn load_dictionaries(&mut self, input: &mut Input) -> Result<Option<Step>> {
        let fetched = match self.fetch(
            self.dictionary_blocks.iter().map(Block::range).collect(),
            input,
        ) {
            Ok(fetched) => fetched,
            Err(step) => return Ok(Some(step)),
        };
        let mut messages = Vec::new();
        let mut has_lost_one = false;
        for (block, mut bytes) in std::mem::take(&mut self.dictionary_blocks)
            .into_iter()
            .zip(fetched)
        {
            match block.dictionary(&bytes.split_to(block.metadata_len), &self.plan) {
                // The delta's values could take the indices of the lost ones.
                Ok(dictionary) if dictionary.is_delta && has_lost_one => {
                    self.report_damage(
                        block,
                        error!(Corrupt, "a dictionary delta follows a damaged dictionary"),
                    )?;
                }
                Ok(dictionary) => {
                    let index = self.plan.dictionary_of_id(dictionary.id)?;
                    messages.push((index, block, dictionary, bytes));
                }
                Err(cause) => {
                    has_lost_one = true;
                    self.report_damage(block, cause)?;
                }
            }
        }
        // The plan puts a dictionary after those nested in its values. The sort is stable, because
        // deltas apply in the footer's order (Columnar Format, "IPC File Format").
        messages.sort_by_key(|(index, ..)| *index);
        for (index, block, dictionary, body) in messages {
            if !dictionary.is_delta && self.dictionaries.has(index) {
                let column = self.plan.columns[self.plan.dictionaries[index].column]
                    .field
                    .name();
                let cause = error!(
                    Corrupt,
                    "the file replaces a dictionary, which only a stream may do"
                );
                return Err(cause.in_column(column).at(block.start));
            }
            self.dictionaries
                .add(&self.plan, index, block.start, dictionary, body);
        }
        self.phase = BlockPhase::Batches;
        Ok(None)
    }

    /// Whether to fetch only the buffers of the selected columns.
    fn fetches_parts_of(&self, block: &Block) -> bool {
        !self.plan.takes_every_column()
            && block.body_len >= MIN_PARTIAL_FETCH_BYTES
            && block.start < self.tail.start
    }

    fn needs_metadata(&self, block: &Block) -> bool {
        self.info.is_some() || self.limit.remaining().is_some() || self.fetches_parts_of(block)
    }

    fn advance(&mut self, input: &mut Input) -> Result<Option<Step>> {
        if self.limit.is_reached() {
            self.batches.clear();
            self.window.clear();
        }
        if let Some((block, metadata)) = self.window.pop_front() {
            self.add_batch(block, metadata)?;
            return Ok(self
                .unit_builder
                .is_full()
                .then(|| self.unit_builder.take().map(Step::Unit))
                .flatten());
        }
        if let Some(unit) = self.unit_builder.take() {
            return Ok(Some(Step::Unit(unit)));
        }
        if !self.batches.is_empty() {
            return Ok(self.fill_window(input).err());
        }
        let last = self
            .info
            .take()
            .map(Step::Info)
            .or_else(|| self.lost_footer.take().map(Step::Loss));
        Ok(Some(last.unwrap_or(Step::Done)))
    }

    fn fill_window(&mut self, input: &mut Input) -> Result<(), Step> {
        // Hardly any batch is empty, so a row limit bounds the batches that are needed.
        let max_batches = self
            .limit
            .remaining()
            .map_or(usize::MAX, |rows| rows.clamp(16, 256) as usize);
        let mut bytes = 0;
        let mut count = 0;
        for block in self.batches.iter().take(max_batches) {
            count += 1;
            bytes += block.metadata_len;
            if bytes >= WINDOW_BYTES {
                break;
            }
        }
        let needed = self
            .batches
            .range(..count)
            .filter(|block| self.needs_metadata(block));
        let mut fetched = self
            .fetch(needed.map(Block::metadata).collect(), input)?
            .into_iter();
        for block in self.batches.drain(..count).collect::<Vec<_>>() {
            let metadata = if self.needs_metadata(&block) {
                fetched.next()
            } else {
                None
            };
            self.window.push_back((block, metadata));
        }
        Ok(())
    }

    fn add_batch(&mut self, block: Block, metadata: Option<Bytes>) -> Result<()> {
        let layout = metadata.map(|metadata| block.batch(&metadata, &self.plan));
        if let (Some(info), Some(layout)) = (&mut self.info, &layout) {
            let layout = layout.as_ref().map_err(Error::clone);
            let added = layout
                .and_then(|layout| inspect::add_batch(info, &self.plan, block.range(), layout));
            return added.or_else(|cause| self.report_damage(block, cause));
        }
        // The unit hits an error in the metadata again, and reports it in order.
        let layout = layout.and_then(Result::ok);
        if let Some(layout) = &layout {
            self.limit.count(layout.rows as u64);
        }
        let message_bytes = match layout.filter(|_| self.fetches_parts_of(&block)) {
            Some(layout) => {
                let spans = self
                    .plan
                    .selection
                    .picks
                    .iter()
                    .map(|pick| self.plan.span(pick.index, &layout));
                let parts = buffer_ranges(&layout, spans);
                MessageBytes::Parts {
                    layout,
                    body_start: block.metadata().end,
                    parts,
                }
            }
            None => MessageBytes::Block(block, self.tail.get(&block.range())),
        };
        self.unit_builder
            .add(block.range(), message_bytes, &self.dictionaries);
        Ok(())
    }
}

/// The record batches that the request selects, by number and by byte range.
fn select_batches(all: Vec<Block>, options: &ScanRequest) -> Result<VecDeque<Block>> {
    let numbered = |group: &usize| {
        let missing = || {
            error!(
                Usage,
                "there is no batch {group}: the file has {}",
                all.len()
            )
        };
        all.get(*group).copied().ok_or_else(missing)
    };
    let mut selected = match &options.groups {
        Some(groups) => groups.iter().map(numbered).collect::<Result<_>>()?,
        None => all,
    };
    if let Some(range) = &options.byte_range {
        selected.retain(|block| range.contains(&block.start));
    }
    Ok(selected.into())
}
