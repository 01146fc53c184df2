//! Reads the messages that a footer lists: first the dictionaries, then the chosen batches.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::body::ranges_of;
use super::dictionary::Dictionaries;
use super::footer::{Block, Footer};
use super::plan::Plan;
use super::unit::{Gatherer, Need};
use super::{Goal, tally};
use crate::codec::decoder::FileMetadata;
use crate::codec::decoder::{Header, Step};
use crate::codec::input::Input;
use crate::codec::request::ScanRequest;
use crate::error::{Error, Result, error};
use crate::info::Loss;

/// A smaller body is fetched whole, since picking from it costs another request.
const MIN_BODY_TO_PICK_FROM: usize = 4 << 10;
/// How much metadata one fetch asks for.
const WINDOW_BYTES: usize = 4 << 20;

/// The end of the file, which came with the footer.
#[derive(Default)]
pub(super) struct Tail {
    pub(super) start: u64,
    pub(super) bytes: Bytes,
}

impl Tail {
    pub(super) fn get(&self, range: &Range<u64>) -> Option<Bytes> {
        let start = range.start.checked_sub(self.start)? as usize;
        Some(
            self.bytes
                .slice(start..start + (range.end - range.start) as usize),
        )
    }
}

#[derive(Clone, Copy)]
enum Phase {
    /// Reading the dictionaries' metadata, to count them or to leave out those not wanted.
    SiftDictionaries,
    Dictionaries,
    Batches,
}

pub(super) struct Blocks {
    plan: Arc<Plan>,
    tail: Tail,
    phase: Phase,
    /// Whether the last step was a fetch.
    has_fetched: bool,
    /// What is to be said before anything else.
    said_first: VecDeque<Step>,
    dictionary_blocks: Vec<Block>,
    dictionaries: Dictionaries,
    /// The batches not yet looked at, and then those with their metadata if it is needed.
    batches: VecDeque<Block>,
    window: VecDeque<(Block, Option<Bytes>)>,
    gatherer: Gatherer,
    info: Option<Box<FileMetadata>>,
    rows_left: Option<u64>,
    salvage: bool,
    lost_footer: Option<Loss>,
}

impl Blocks {
    pub(super) fn new(
        footer: Footer,
        loss: Option<Loss>,
        tail: Tail,
        options: &ScanRequest,
        goal: Goal,
    ) -> Result<Self> {
        let plan = Arc::new(Plan::new(&footer.schema, options)?);
        let batches = choose(footer.batches, options)?;
        let (mut info, mut said_first) = (None, VecDeque::new());
        match goal {
            Goal::Info => info.insert(tally::begin(&plan)).metadata = footer.metadata,
            Goal::Batches => said_first.push_back(Step::Header(Header {
                schema: Arc::clone(&plan.selection.schema),
                rows: batches.is_empty().then_some(0),
                metadata: footer.metadata,
            })),
        }
        let wanted = plan
            .dictionaries
            .iter()
            .filter(|dictionary| dictionary.wanted)
            .count();
        let phase = match goal {
            Goal::Batches if wanted == 0 || batches.is_empty() => Phase::Batches,
            Goal::Batches if wanted == plan.dictionaries.len() => Phase::Dictionaries,
            _ => Phase::SiftDictionaries,
        };
        Ok(Self {
            tail,
            phase,
            has_fetched: false,
            said_first,
            dictionary_blocks: footer.dictionaries,
            dictionaries: Dictionaries::new(&plan),
            batches,
            window: VecDeque::new(),
            gatherer: Gatherer::new(Arc::clone(&plan), options),
            info,
            // Under salvage, rows that were counted may yet be lost.
            rows_left: options.limit.filter(|_| !options.salvage),
            salvage: options.salvage,
            lost_footer: loss,
            plan,
        })
    }

    pub(super) fn step(&mut self, input: &mut Input) -> Result<Step> {
        loop {
            if let Some(step) = self.said_first.pop_front() {
                return Ok(step);
            }
            let step = match self.phase {
                Phase::SiftDictionaries => self.sift_dictionaries(input)?,
                Phase::Dictionaries => self.load_dictionaries(input)?,
                Phase::Batches => self.advance(input)?,
            };
            if let Some(step) = step {
                return Ok(step);
            }
        }
    }

    /// The bytes of `ranges`, or the step that fetches them; then it must be asked the same again.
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

    fn lose(&mut self, block: Block, cause: Error) -> Result<()> {
        if !self.salvage {
            return Err(cause.at(block.start));
        }
        if self.info.is_none() {
            self.said_first.push_back(Step::Loss(Loss {
                range: block.range(),
                rows: None,
                cause: cause.at(block.start),
            }));
        }
        Ok(())
    }

    fn sift_dictionaries(&mut self, input: &mut Input) -> Result<Option<Step>> {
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
            let wanted = block
                .dictionary(&metadata, &self.plan)
                .and_then(|(id, _, layout)| match &mut self.info {
                    Some(info) => {
                        tally::add_dictionary(info, &self.plan, id, &layout).map(|()| false)
                    }
                    None => Ok(self.plan.dictionaries[self.plan.dictionary_of_id(id)?].wanted),
                });
            match wanted {
                Ok(false) => {}
                Err(cause) if self.info.is_some() => self.lose(block, cause)?,
                // Loading meets the same fault, and knows what else is lost with it.
                Ok(true) | Err(_) => self.dictionary_blocks.push(block),
            }
        }
        self.phase = Phase::Dictionaries;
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
        let (mut messages, mut has_lost_one) = (Vec::new(), false);
        for (block, mut bytes) in std::mem::take(&mut self.dictionary_blocks)
            .into_iter()
            .zip(fetched)
        {
            match block.dictionary(&bytes.split_to(block.metadata_len), &self.plan) {
                // Its values might land in the place of the lost ones.
                Ok((_, true, _)) if has_lost_one => {
                    self.lose(
                        block,
                        error!(Corrupt, "a dictionary delta follows a damaged dictionary"),
                    )?;
                }
                Ok((id, is_delta, layout)) => {
                    messages.push((
                        self.plan.dictionary_of_id(id)?,
                        is_delta,
                        block,
                        layout,
                        bytes,
                    ));
                }
                Err(cause) => {
                    has_lost_one = true;
                    self.lose(block, cause)?;
                }
            }
        }
        // In the plan's order, a dictionary follows those that its values use.
        messages.sort_by_key(|(index, ..)| *index);
        for (index, is_delta, block, layout, body) in messages {
            if !is_delta && self.dictionaries.has(index) {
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
                .add(&self.plan, index, is_delta, block.start, layout, body);
        }
        self.phase = Phase::Batches;
        Ok(None)
    }

    fn picks_from(&self, block: &Block) -> bool {
        !self.plan.takes_every_column()
            && block.body_len >= MIN_BODY_TO_PICK_FROM
            && block.start < self.tail.start
    }

    fn needs_metadata(&self, block: &Block) -> bool {
        self.info.is_some() || self.rows_left.is_some() || self.picks_from(block)
    }

    fn advance(&mut self, input: &mut Input) -> Result<Option<Step>> {
        if self.rows_left == Some(0) {
            self.batches.clear();
            self.window.clear();
        }
        if let Some((block, metadata)) = self.window.pop_front() {
            self.add_batch(block, metadata)?;
            return Ok(self
                .gatherer
                .is_full()
                .then(|| self.gatherer.take().map(Step::Unit))
                .flatten());
        }
        if let Some(unit) = self.gatherer.take() {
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
        let most = self
            .rows_left
            .map_or(usize::MAX, |rows| rows.clamp(16, 256) as usize);
        let mut bytes = 0;
        let mut count = 0;
        for block in self.batches.iter().take(most) {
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
            let added =
                layout.and_then(|layout| tally::add_batch(info, &self.plan, block.range(), layout));
            return added.or_else(|cause| self.lose(block, cause));
        }
        // A unit meets a fault in the metadata again, in its turn.
        let layout = layout.and_then(Result::ok);
        if let (Some(rows_left), Some(layout)) = (&mut self.rows_left, &layout) {
            *rows_left = rows_left.saturating_sub(layout.rows as u64);
        }
        let need = match layout.filter(|_| self.picks_from(&block)) {
            Some(layout) => {
                let spans = self
                    .plan
                    .selection
                    .picks
                    .iter()
                    .map(|pick| self.plan.span(pick.index, &layout));
                let parts = ranges_of(&layout, spans);
                Need::Parts(layout, block.metadata().end, parts)
            }
            None => Need::Block(block, self.tail.get(&block.range())),
        };
        self.gatherer.add(block.range(), need, &self.dictionaries);
        Ok(())
    }
}

fn choose(all: Vec<Block>, options: &ScanRequest) -> Result<VecDeque<Block>> {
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
    let mut chosen = match &options.groups {
        Some(groups) => groups.iter().map(numbered).collect::<Result<_>>()?,
        None => all,
    };
    if let Some(range) = &options.byte_range {
        chosen.retain(|block| range.contains(&block.start));
    }
    Ok(chosen.into())
}
