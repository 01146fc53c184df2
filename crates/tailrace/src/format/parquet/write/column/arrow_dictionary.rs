//! Encodes the pages of a column that is an Arrow dictionary, so that its values are ids already.

use arrow_array::Array;

use super::buffered_page::BufferedPage;
use super::chunk::ChunkBuilder;
use super::page::PageEncoder;
use super::statistics::used_ids;
use crate::error::Result;
use crate::format::parquet::encoding::values::Values;
use crate::format::parquet::schema::from_arrow::ArrowKeys;
use crate::format::parquet::write::dictionary::arrow_keys::KeyMap;
use crate::format::parquet::write::dictionary::builder::DictionaryBuilder;
use crate::format::parquet::write::shred::levels::PageLevels;
use crate::format::parquet::write::shred::nested::leaf_array;

pub(super) struct ArrowDictionary {
    keys: ArrowKeys,
    dictionary: DictionaryBuilder,
    pub(super) map: KeyMap,
    /// When unused values are dropped, all pages wait for the final ids.
    held: Vec<BufferedPage>,
}

impl ArrowDictionary {
    pub(super) fn new(page_encoder: PageEncoder<'_>, keys: ArrowKeys) -> Self {
        Self {
            keys,
            dictionary: DictionaryBuilder::new(page_encoder.column.leaf.column_type.physical),
            map: KeyMap::default(),
            held: Vec::new(),
        }
    }

    pub(super) fn memory(&self) -> usize {
        let held: usize = self.held.iter().map(BufferedPage::memory).sum();
        held + self.dictionary.memory() + self.map.memory()
    }

    /// Adds the values of the dictionary under a top-level array.
    pub(super) fn update(
        &mut self,
        page_encoder: PageEncoder<'_>,
        array: &dyn Array,
    ) -> Result<()> {
        let leaf = &page_encoder.column.leaf;
        self.map.update(
            leaf_array(array, &leaf.steps),
            self.keys,
            page_encoder.column.drops_unused && !self.keys.ordered,
            &leaf.column_type,
            &mut self.dictionary,
        )
    }

    pub(super) fn add_page(
        &mut self,
        page_encoder: PageEncoder<'_>,
        chunk: &mut ChunkBuilder,
        levels: &PageLevels,
        ids: &Values<'_>,
    ) -> Result<()> {
        if page_encoder.column.drops_unused {
            let mut page = BufferedPage::new(page_encoder);
            page.append(page_encoder, levels, ids);
            self.held.push(page);
        } else {
            let entries = self.dictionary.entries();
            chunk.push_ids(page_encoder, levels, as_ids(ids), entries, None)?;
        }
        Ok(())
    }

    /// Encodes the pages that waited, and gives the entries of the dictionary page.
    pub(super) fn finish(
        self,
        page_encoder: PageEncoder<'_>,
        chunk: &mut ChunkBuilder,
    ) -> Result<Values<'static>> {
        let entries = self.dictionary.into_entries();
        if !page_encoder.column.drops_unused {
            return Ok(entries);
        }
        let used = used_ids(
            entries.len(),
            self.held.iter().map(|page| as_ids(&page.values)),
        );
        let mut new_ids = vec![0; entries.len()];
        used.iter()
            .zip(0..)
            .for_each(|(old, new)| new_ids[*old as usize] = new);
        let entries = entries.gather(&used);
        for page in self.held {
            let ids: Vec<_> = as_ids(&page.values)
                .iter()
                .map(|id| new_ids[*id as usize])
                .collect();
            chunk.push_ids(page_encoder, &page.levels, &ids, &entries, None)?;
        }
        Ok(entries)
    }
}

fn as_ids<'a>(ids: &'a Values<'_>) -> &'a [u32] {
    bytemuck::cast_slice(ids.data())
}
