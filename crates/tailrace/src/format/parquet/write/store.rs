//! Chooses how each page of a column chunk is stored: with a dictionary or without.

use std::ops::Range;

use arrow_array::Array;

use super::bloom::Bloom;
use super::chunk::{Chunk, ChunkBuilder};
use super::convert;
use super::dictionary::Dictionary;
use super::effort::Effort;
use super::keyed::KeyMap;
use super::levels::Levels;
use super::nested::leaf_array;
use super::options::Encoding;
use super::page::{Content, DataPage, Pager};
use super::payoff::{looks_distinct, pays, still_pays};
use super::shred::{Shredded, shred};
use super::statistics::{Survey, used_ids};
use super::types::Physical;
use super::values::Values;
use crate::codec::workers::Workers;
use crate::compress::Method;
use crate::error::Result;

/// What becomes of the next page.
enum Mode {
    /// No value has come yet.
    Undecided,
    /// Values are looked up in a dictionary of our own making.
    Interning(Dictionary),
    /// Arrow's keys are written, so a page's values are ids already.
    Keyed(Dictionary, KeyMap),
    /// Values are written out. Earlier pages may refer to these entries.
    Direct(Option<Values<'static>>),
}

/// Rows that were copied out of their batches to wait.
pub(super) struct WaitingPage {
    pub(super) levels: Levels,
    pub(super) values: Values<'static>,
}

impl WaitingPage {
    pub(super) fn new(pager: Pager<'_>) -> Self {
        let leaf = &pager.column.leaf;
        let physical = if leaf.keys.is_some() {
            Physical::Int32
        } else {
            leaf.storage.physical
        };
        Self {
            levels: Levels::full(0),
            values: Values::empty(physical),
        }
    }

    pub(super) fn append(&mut self, pager: Pager<'_>, levels: &Levels, values: &Values<'_>) {
        self.levels.append(levels, pager.column.leaf.max_definition);
        self.values.append(values);
    }

    pub(super) fn memory(&self) -> usize {
        self.levels.memory() + self.values.memory()
    }
}

pub(super) struct Store {
    mode: Mode,
    /// Full pages that cannot be encoded before the dictionary is settled.
    held: Vec<WaitingPage>,
    bloom: Option<Bloom>,
    pub(super) chunk: ChunkBuilder,
}

impl Store {
    pub(super) fn new(pager: Pager<'_>) -> Self {
        let leaf = &pager.column.leaf;
        let mode = match pager.column.encoding {
            _ if leaf.keys.is_some() => {
                Mode::Keyed(Dictionary::new(leaf.storage.physical), KeyMap::default())
            }
            Encoding::Auto | Encoding::Dictionary => Mode::Undecided,
            _ => Mode::Direct(None),
        };
        Self {
            mode,
            held: Vec::new(),
            bloom: None,
            chunk: ChunkBuilder::default(),
        }
    }

    pub(super) fn working_memory(&self) -> usize {
        let dictionary = match &self.mode {
            Mode::Undecided => 0,
            Mode::Interning(dictionary) => dictionary.memory(),
            Mode::Keyed(dictionary, keys) => dictionary.memory() + keys.memory(),
            Mode::Direct(entries) => entries.as_ref().map_or(0, Values::memory),
        };
        let held: usize = self.held.iter().map(WaitingPage::memory).sum();
        held + dictionary + self.bloom.as_ref().map_or(0, Bloom::memory)
    }

    /// Whether values are going into the file plain and uncompressed.
    pub(super) fn is_verbatim(&self, pager: Pager<'_>) -> bool {
        let is_uncompressed = pager
            .column
            .method
            .is_none_or(|it| it == Method::Snappy && self.chunk.shrank[1] == Some(false));
        matches!(self.mode, Mode::Direct(_)) && is_uncompressed
    }

    /// Whether pages share nothing, so that they can be made side by side.
    pub(super) fn has_independent_pages(&self, pager: Pager<'_>) -> bool {
        matches!(self.mode, Mode::Direct(_)) && pager.column.bloom_filter.is_none()
    }

    /// Takes in the Arrow dictionary under a top-level array, if the column has one.
    pub(super) fn follow_dictionary(&mut self, pager: Pager<'_>, array: &dyn Array) -> Result<()> {
        let leaf = &pager.column.leaf;
        match (&mut self.mode, leaf.keys) {
            (Mode::Keyed(dictionary, map), Some(keys)) => map.follow(
                leaf_array(array, &leaf.steps),
                keys,
                leaf.storage,
                dictionary,
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn write_independent(
        &mut self,
        pager: Pager<'_>,
        array: &dyn Array,
        pages: Vec<Range<usize>>,
        workers: &dyn Workers,
    ) -> Result<()> {
        let (leaf, chunk) = (&pager.column.leaf, &self.chunk);
        let pages = workers.map(pages.into_iter().enumerate(), |(ahead, rows)| {
            let shredded = shred(leaf, array, rows)?;
            let values = convert::values(shredded.array(), &shredded.selection, leaf.storage)?;
            pager.data(
                &shredded.levels,
                Content::Values(&values),
                survey(pager, &values),
                chunk.efforts(ahead),
            )
        })?;
        pages.into_iter().for_each(|page| self.chunk.push(page));
        Ok(())
    }

    /// The values as [`seal`](Self::seal) takes them.
    pub(super) fn values<'a>(
        &self,
        pager: Pager<'_>,
        shredded: &'a Shredded<'_>,
    ) -> Result<Values<'a>> {
        match &self.mode {
            Mode::Keyed(_, map) => Ok(Values::Narrow(
                map.ids(shredded.array(), &shredded.selection),
            )),
            _ => convert::values(
                shredded.array(),
                &shredded.selection,
                pager.column.leaf.storage,
            ),
        }
    }

    pub(super) fn seal(
        &mut self,
        pager: Pager<'_>,
        levels: &Levels,
        values: &Values<'_>,
        is_last: bool,
    ) -> Result<()> {
        let (options, efforts) = (&pager.plan.options, self.chunk.efforts(0));
        let page = match &mut self.mode {
            Mode::Undecided if values.len() > 0 => self.decide(pager, levels, values, is_last)?,
            Mode::Keyed(dictionary, _) if !options.drop_unused_values => ids_page(
                pager,
                levels,
                words(values),
                dictionary.entries(),
                None,
                efforts,
            )?,
            Mode::Undecided | Mode::Keyed(..) => {
                let mut page = WaitingPage::new(pager);
                page.append(pager, levels, values);
                self.held.push(page);
                return Ok(());
            }
            Mode::Interning(dictionary) => {
                let before = dictionary.entries().plain_size();
                let (ids, survey) = intern(pager, dictionary, values);
                let page = ids_page(pager, levels, &ids, dictionary.entries(), survey, efforts)?;
                let after = dictionary.entries().plain_size();
                let before = if pager.column.encoding == Encoding::Dictionary {
                    after
                } else {
                    before
                };
                if !ids.is_empty() && !still_pays(values, before, after, options.dictionary_size) {
                    let full = std::mem::replace(dictionary, Dictionary::new(Physical::Bytes));
                    self.mode = Mode::Direct(Some(full.into_entries()));
                    self.chunk.push(page);
                    // What was found of ids says nothing of plain values.
                    self.chunk.shrank[1] = None;
                    return Ok(());
                }
                page
            }
            Mode::Direct(_) => {
                self.direct_page(pager, levels, values, survey(pager, values), is_last)?
            }
        };
        self.chunk.push(page);
        Ok(())
    }

    /// Settles on a dictionary or none, and makes the first page that has values.
    fn decide(
        &mut self,
        pager: Pager<'_>,
        levels: &Levels,
        values: &Values<'_>,
        is_last: bool,
    ) -> Result<DataPage> {
        let is_forced = pager.column.encoding == Encoding::Dictionary;
        let mut numbers = None;
        if is_forced || !looks_distinct(values) {
            let mut dictionary = Dictionary::new(pager.column.leaf.storage.physical);
            let ids;
            (ids, numbers) = intern(pager, &mut dictionary, values);
            let expected = (!is_last).then(|| expected_values(pager, levels, values));
            if is_forced
                || pays(
                    values,
                    dictionary.entries(),
                    pager.plan.options.dictionary_size,
                    expected,
                )
            {
                let page = ids_page(
                    pager,
                    levels,
                    &ids,
                    dictionary.entries(),
                    numbers,
                    self.chunk.efforts(0),
                )?;
                self.release_nulls(pager, Mode::Interning(dictionary))?;
                return Ok(page);
            }
        }
        self.release_nulls(pager, Mode::Direct(None))?;
        self.direct_page(
            pager,
            levels,
            values,
            numbers.unwrap_or_else(|| survey(pager, values)),
            is_last,
        )
    }

    /// Writes the pages of nulls that came before the first value.
    fn release_nulls(&mut self, pager: Pager<'_>, mode: Mode) -> Result<()> {
        for page in std::mem::take(&mut self.held) {
            let content = if matches!(mode, Mode::Interning(_)) {
                Content::Ids(&[], 0)
            } else {
                Content::Values(&page.values)
            };
            self.chunk.push(pager.data(
                &page.levels,
                content,
                Survey::default(),
                self.chunk.efforts(0),
            )?);
        }
        self.mode = mode;
        Ok(())
    }

    fn direct_page(
        &mut self,
        pager: Pager<'_>,
        levels: &Levels,
        values: &Values<'_>,
        survey: Survey,
        is_last: bool,
    ) -> Result<DataPage> {
        if let (Some(fpp), true) = (pager.column.bloom_filter, values.len() > 0) {
            let bloom = match (&mut self.bloom, &self.mode) {
                (Some(bloom), _) => bloom,
                (unset, Mode::Direct(None)) if is_last => {
                    unset.insert(Bloom::new(values.len(), fpp)?)
                }
                (unset, _) => {
                    // Later pages may have fewer nulls.
                    let most = expected_values(pager, levels, values).max(pager.plan.expected_rows);
                    unset.insert(Bloom::new(most.min(pager.plan.group_bytes / 4), fpp)?)
                }
            };
            bloom.insert(values);
        }
        pager.data(
            levels,
            Content::Values(values),
            survey,
            self.chunk.efforts(0),
        )
    }

    /// Writes the held pages against those of `entries` that they use, and gives these.
    fn drop_unused(&mut self, pager: Pager<'_>, entries: &Values<'_>) -> Result<Values<'static>> {
        let used = used_ids(
            entries.len(),
            self.held.iter().map(|page| words(&page.values)),
        );
        let mut new_ids = vec![0; entries.len()];
        used.iter()
            .zip(0..)
            .for_each(|(old, new)| new_ids[*old as usize] = new);
        let entries = entries.gather(&used);
        for page in std::mem::take(&mut self.held) {
            let ids: Vec<_> = words(&page.values)
                .iter()
                .map(|id| new_ids[*id as usize])
                .collect();
            self.chunk.push(ids_page(
                pager,
                &page.levels,
                &ids,
                &entries,
                None,
                self.chunk.efforts(0),
            )?);
        }
        Ok(entries)
    }

    pub(super) fn finish(mut self, pager: Pager<'_>) -> Result<Chunk> {
        let entries = match std::mem::replace(&mut self.mode, Mode::Undecided) {
            Mode::Undecided => self
                .release_nulls(pager, Mode::Direct(None))
                .map(|()| None)?,
            Mode::Keyed(dictionary, _) if pager.plan.options.drop_unused_values => {
                Some(self.drop_unused(pager, dictionary.entries())?)
            }
            Mode::Interning(dictionary) | Mode::Keyed(dictionary, _) => {
                Some(dictionary.into_entries())
            }
            Mode::Direct(entries) => entries,
        };
        if let (Some(fpp), Some(entries)) = (pager.column.bloom_filter, &entries) {
            let mut bloom = self
                .bloom
                .take()
                .map_or_else(|| Bloom::new(2 * entries.len(), fpp), Ok)?;
            bloom.insert(entries);
            self.bloom = Some(bloom);
        }
        let dictionary = entries
            .map(|entries| pager.dictionary(&entries))
            .transpose()?;
        Ok(self.chunk.finish(
            pager,
            dictionary,
            self.bloom.map(Bloom::finish).transpose()?,
        ))
    }
}

/// The values of a full chunk whose rows are like this page's.
fn expected_values(pager: Pager<'_>, levels: &Levels, values: &Values<'_>) -> usize {
    values
        .len()
        .saturating_mul(pager.plan.expected_rows.max(levels.rows))
        / levels.rows
}

fn words<'a>(ids: &'a Values<'_>) -> &'a [u32] {
    bytemuck::cast_slice(ids.data())
}

fn survey(pager: Pager<'_>, values: &Values<'_>) -> Survey {
    match pager.column.statistics {
        true => Survey::of(
            values,
            pager.column.leaf.storage,
            pager.plan.options.statistics_size,
        ),
        false => Survey::default(),
    }
}

/// Numbers are surveyed first, since their extent picks the index. Strings are surveyed by id.
fn intern(
    pager: Pager<'_>,
    dictionary: &mut Dictionary,
    values: &Values<'_>,
) -> (Vec<u32>, Option<Survey>) {
    let are_numbers = matches!(values, Values::Narrow(_) | Values::Wide(_));
    let survey = are_numbers.then(|| Survey::of(values, pager.column.leaf.storage, 0));
    (
        dictionary.intern(values, survey.as_ref().and_then(|it| it.extent)),
        survey,
    )
}

fn ids_page(
    pager: Pager<'_>,
    levels: &Levels,
    ids: &[u32],
    entries: &Values<'_>,
    survey: Option<Survey>,
    efforts: [Effort; 2],
) -> Result<DataPage> {
    let by_id = || {
        Survey::of_entries(
            entries,
            ids,
            pager.column.leaf.storage,
            pager.plan.options.statistics_size,
        )
    };
    let survey = survey
        .or_else(|| pager.column.statistics.then(by_id))
        .unwrap_or_default();
    pager.data(levels, Content::Ids(ids, entries.len()), survey, efforts)
}
