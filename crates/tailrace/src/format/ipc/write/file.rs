//! Writes the file format: the batches, each merged dictionary once, and the footer.
//!
//! In a file, a dictionary may follow the batches that use it, but may not be replaced (Columnar
//! Format, "IPC File Format").

use std::sync::Arc;

use arrow_array::Array;
use arrow_ipc::convert::metadata_to_fb;
use arrow_ipc::{Block, Footer, FooterArgs, MetadataVersion};
use arrow_schema::{Metadata, Schema};
use bytes::Bytes;
use flatbuffers::FlatBufferBuilder;

use super::batch::EncodedBatch;
use super::compressor::BufferCompressor;
use super::dictionaries::DictionaryPlan;
use super::flat_dictionary::{FlatDictionary, Layout};
use super::message::{MessageWriter, build_schema, with_binary_metadata};
use crate::codec::encoder::{FileEncoder, Group};
use crate::codec::request::EncodeRequest;
use crate::codec::spool::{Spills, Spool};
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::format::ipc::dictionary::{DictionaryMerger, MESSAGE_OVERHEAD, MergePolicy};
use crate::format::ipc::flatten::Flattened;
use crate::format::ipc::options::IpcWriteOptions;
use crate::format::ipc::types::count_dictionaries;
use crate::format::ipc::{FOOTER_PREFIX, MAGIC};
use crate::info::ColumnInfo;
use crate::schema::flatbuffer::Root;

/// A flatbuffer holds under 2 GiB, and this leaves room for the schema.
const MAX_BATCHES: usize = (1 << 30) / size_of::<Block>();

pub(super) struct FileWriter {
    schema: Schema,
    metadata: Metadata,
    compressor: Option<BufferCompressor>,
    messages: MessageWriter,
    batches: Vec<Block>,
    /// Indexed by dictionary id, each with its column's path for errors.
    dictionaries: Vec<(String, Merged)>,
    /// The most bytes of flat dictionaries that stay in memory.
    max_held_bytes: usize,
    /// Whether they have passed that, and so are not compressed.
    has_large_dictionaries: bool,
    spills: Option<Arc<dyn Spills>>,
    /// The estimated size of the footer without its blocks.
    footer_bytes: u64,
}

enum Merged {
    Flat(Box<FlatDictionary>),
    General(Box<DictionaryMerger>),
}

impl Merged {
    fn new(plan: &DictionaryPlan) -> Self {
        let general = |policy| {
            Self::General(DictionaryMerger::new(&plan.value_type, plan.is_ordered, policy).into())
        };
        match Layout::of(&plan.value_type) {
            Some(layout) if plan.may_spill => {
                Self::Flat(FlatDictionary::new(layout, plan.drops_unused).into())
            }
            _ if plan.drops_unused => general(MergePolicy::UsedValues),
            _ => general(MergePolicy::AllValues),
        }
    }

    fn as_flat(&mut self) -> Option<&mut FlatDictionary> {
        match self {
            Self::Flat(flat) => Some(flat),
            Self::General(_) => None,
        }
    }
}

impl FileWriter {
    pub(super) fn new(
        schema: &Schema,
        options: &IpcWriteOptions,
        dictionaries: &[DictionaryPlan],
        request: &EncodeRequest,
        compressor: Option<BufferCompressor>,
    ) -> Self {
        let carried = schema
            .metadata
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix(FOOTER_PREFIX)?, value)));
        let mut metadata = Metadata::from_iter(carried);
        metadata.extend(options.metadata.iter());
        let mut schema = schema.clone();
        schema
            .metadata
            .retain(|key, _| !key.starts_with(FOOTER_PREFIX));
        Self {
            schema,
            metadata,
            compressor,
            messages: MessageWriter::default(),
            batches: Vec::new(),
            dictionaries: dictionaries
                .iter()
                .map(|plan| (plan.path.clone(), Merged::new(plan)))
                .collect(),
            max_held_bytes: (request.budget_bytes / 8).max(1 << 20),
            has_large_dictionaries: false,
            spills: request.spills.clone(),
            footer_bytes: 0,
        }
    }

    /// Merges a message's dictionaries into the file's, and remaps its keys to match.
    fn merge(&mut self, encoded: &mut EncodedBatch) -> Result<()> {
        for dictionary in std::mem::take(&mut encoded.flattened.dictionaries) {
            let (path, merger) = &mut self.dictionaries[dictionary.id];
            let remapped = match merger {
                Merged::Flat(flat) => flat.add(&dictionary.array),
                Merged::General(merger) => merger.add(&dictionary.array),
            };
            if let Some(keys) = remapped.map_err(|cause| cause.in_column(path))? {
                encoded.replace(dictionary.keys_buffer, keys)?;
            }
        }
        Ok(())
    }

    fn spill_dictionaries(&mut self) -> Result<()> {
        let flats = self
            .dictionaries
            .iter_mut()
            .filter_map(|(_, merged)| merged.as_flat());
        let mut flats: Vec<_> = flats.collect();
        if flats.iter().map(|flat| flat.held_bytes()).sum::<usize>() <= self.max_held_bytes {
            return Ok(());
        }
        self.has_large_dictionaries = true;
        match flats
            .iter_mut()
            .max_by_key(|flat| flat.held_bytes())
            .zip(self.spills.as_deref())
        {
            Some((largest, spills)) => largest.spill(spills),
            None => Ok(()),
        }
    }

    fn write_dictionaries(&mut self, workers: &dyn Workers) -> Result<Vec<Block>> {
        // An outer dictionary adds values to those nested in it, so it is finished first and
        // written last.
        let mut finished = Vec::new();
        while let Some((_, merged)) = self.dictionaries.pop() {
            let mut merger = match merged {
                Merged::General(merger) => merger,
                Merged::Flat(flat) => {
                    let encoded = flat.finish(
                        self.compressor.filter(|_| !self.has_large_dictionaries),
                        workers,
                    )?;
                    finished.extend(encoded.map(|encoded| (self.dictionaries.len(), encoded)));
                    continue;
                }
            };
            if merger.has_dictionary() {
                let values = merger.snapshot();
                let first_nested_id =
                    self.dictionaries.len() - count_dictionaries(values.data_type());
                let flattened = Flattened::of(&values, 0..values.len(), first_nested_id)?;
                let mut encoded =
                    EncodedBatch::new(values.len(), flattened, self.compressor, workers)?;
                self.merge(&mut encoded)?;
                finished.push((self.dictionaries.len(), encoded));
            }
        }
        Ok(finished
            .into_iter()
            .rev()
            .map(|(id, encoded)| self.messages.dictionary(id, false, encoded))
            .collect())
    }

    fn footer(&self, dictionaries: &[Block]) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let args = FooterArgs {
            version: MetadataVersion::V5,
            schema: Some(build_schema(&mut builder, &self.schema)),
            dictionaries: Some(builder.create_vector(dictionaries)),
            recordBatches: Some(builder.create_vector(&self.batches)),
            custom_metadata: (!self.metadata.is_empty())
                .then(|| metadata_to_fb(&mut builder, &self.metadata)),
        };
        let footer = Footer::create(&mut builder, &args);
        builder.finish(footer, None);
        with_binary_metadata(builder.finished_data(), Root::Footer)
    }
}

impl FileEncoder for FileWriter {
    fn start(&mut self, out: &mut Spool) -> Result<()> {
        let before = out.len();
        self.messages.bytes(MAGIC);
        // The magic is padded to 8 bytes.
        self.messages.bytes(&[0; 2]);
        self.messages.schema(&self.schema);
        self.messages.drain(out);
        let pairs: usize = self
            .metadata
            .iter()
            .map(|(key, value)| key.len() + value.len() + 32)
            .sum();
        self.footer_bytes = out.len() - before + pairs as u64 + 64;
        Ok(())
    }

    fn add(&mut self, group: Group, out: &mut Spool, _: &dyn Workers) -> Result<()> {
        for mut encoded in group.into_content::<Vec<EncodedBatch>>() {
            self.merge(&mut encoded)?;
            self.spill_dictionaries()?;
            self.batches.push(self.messages.batch(encoded));
        }
        if self.batches.len() > MAX_BATCHES {
            return Err(error!(
                Limit,
                "an IPC file holds at most {MAX_BATCHES} batches; write larger ones, or a stream"
            ));
        }
        self.messages.drain(out);
        Ok(())
    }

    fn ending_bytes(&self) -> u64 {
        let dictionaries: usize = self
            .dictionaries
            .iter()
            .map(|(_, merged)| match merged {
                Merged::Flat(flat) => MESSAGE_OVERHEAD + flat.bytes(),
                Merged::General(merger) => merger.bytes(),
            })
            .sum();
        self.footer_bytes + (size_of_val(&self.batches[..]) + dictionaries) as u64
    }

    fn finish(
        mut self: Box<Self>,
        out: &mut Spool,
        workers: &dyn Workers,
    ) -> Result<Vec<ColumnInfo>> {
        let dictionaries = self.write_dictionaries(workers)?;
        self.messages.end_marker();
        let footer = self.footer(&dictionaries);
        self.messages.bytes(&footer);
        self.messages.bytes(&(footer.len() as i32).to_le_bytes());
        self.messages.bytes(MAGIC);
        self.messages.drain(out);
        Ok(Vec::new())
    }

    fn torn_ending(&self) -> Bytes {
        Bytes::new()
    }
}
