//! Lays out a file: the batches, then each merged dictionary once, then the footer.

use std::sync::Arc;

use arrow_array::Array;
use arrow_ipc::convert::metadata_to_fb;
use arrow_ipc::{Block, Footer, FooterArgs, MetadataVersion};
use arrow_schema::{DataType, FieldRef, Metadata, SchemaRef};
use bytes::Bytes;
use flatbuffers::FlatBufferBuilder;

use super::flatten::{Flat, count_dictionaries};
use super::merge::Merged;
use super::output::{Output, build_schema};
use super::packed::{Compressor, Packed};
use crate::array::types::children;
use crate::codec::encoder::{FileEncoder, Group};
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::{Result, error};
use crate::format::ipc::growing::Joining;
use crate::format::ipc::{IpcWriteOptions, MAGIC};
use crate::info::ColumnInfo;

/// A flatbuffer holds under 2 GiB, and this leaves room for the schema.
const MAX_BATCHES: usize = (1 << 30) / size_of::<Block>();

pub(super) struct FileWriter {
    schema: SchemaRef,
    metadata: Metadata,
    compressor: Option<Compressor>,
    output: Output,
    batches: Vec<Block>,
    /// By id, each with its field's path.
    dictionaries: Vec<(String, Merged)>,
    /// The footer's bytes, but for its blocks.
    footer_bytes: u64,
}

impl FileWriter {
    pub(super) fn new(
        schema: &SchemaRef,
        options: &IpcWriteOptions,
        compressor: Option<Compressor>,
    ) -> Self {
        let mut dictionaries = Vec::new();
        schema
            .fields()
            .iter()
            .for_each(|field| list_dictionaries(field, field.name(), &mut dictionaries));
        Self {
            schema: Arc::clone(schema),
            metadata: options.metadata.clone(),
            compressor,
            output: Output::default(),
            batches: Vec::new(),
            dictionaries,
            footer_bytes: 0,
        }
    }

    /// Merges a message's dictionaries into the file's, and points its keys at those.
    fn merge(&mut self, packed: &mut Packed) -> Result<()> {
        for dictionary in std::mem::take(&mut packed.flat.dictionaries) {
            let (path, merged) = &mut self.dictionaries[dictionary.id];
            let moved = merged.add(&dictionary.array);
            if let Some(keys) = moved.map_err(|cause| cause.in_column(path))? {
                packed.replace(dictionary.keys, keys)?;
            }
        }
        Ok(())
    }

    fn write_dictionaries(&mut self, workers: &dyn Workers) -> Result<Vec<Block>> {
        // Outer dictionaries add to inner ones, so they are settled first and written last.
        let mut settled = Vec::new();
        while let Some((_, mut merged)) = self.dictionaries.pop() {
            if merged.has_taken_any() {
                let values = merged.share();
                let first_inner_id =
                    self.dictionaries.len() - count_dictionaries(values.data_type());
                let flat = Flat::of(&values, 0..values.len(), first_inner_id)?;
                let mut packed = Packed::new(values.len(), flat, self.compressor, workers)?;
                self.merge(&mut packed)?;
                settled.push((self.dictionaries.len(), packed));
            }
        }
        Ok(settled
            .into_iter()
            .rev()
            .map(|(id, packed)| self.output.dictionary(id, false, packed))
            .collect())
    }

    fn footer(&self, dictionaries: &[Block]) -> FlatBufferBuilder<'static> {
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
        builder
    }
}

/// Lists the dictionaries under `field` in the order of their ids.
fn list_dictionaries(field: &FieldRef, path: &str, dictionaries: &mut Vec<(String, Merged)>) {
    for child in children(field.data_type()) {
        list_dictionaries(child, &format!("{path}.{}", child.name()), dictionaries);
    }
    if let DataType::Dictionary(_, values) = field.data_type() {
        let is_ordered = field.dict_is_ordered() == Some(true);
        dictionaries.push((
            path.to_owned(),
            Merged::new(values, is_ordered, Joining::AllValues),
        ));
    }
}

impl FileEncoder for FileWriter {
    fn start(&mut self, out: &mut Spool) -> Result<()> {
        let before = out.len();
        self.output.bytes(MAGIC);
        self.output.bytes(&[0; 2]);
        self.output.schema(&self.schema);
        self.output.drain(out);
        let pairs: usize = self
            .metadata
            .iter()
            .map(|(key, value)| key.len() + value.len() + 32)
            .sum();
        self.footer_bytes = out.len() - before + pairs as u64 + 64;
        Ok(())
    }

    fn add(&mut self, group: Group, out: &mut Spool, _: &dyn Workers) -> Result<()> {
        for mut packed in group.into_content::<Vec<Packed>>() {
            self.merge(&mut packed)?;
            self.batches.push(self.output.batch(packed));
        }
        if self.batches.len() > MAX_BATCHES {
            return Err(error!(
                Limit,
                "an IPC file holds at most {MAX_BATCHES} batches; write larger ones, or a stream"
            ));
        }
        self.output.drain(out);
        Ok(())
    }

    fn ending_bytes(&self) -> u64 {
        let dictionaries: usize = self
            .dictionaries
            .iter()
            .map(|(_, merged)| merged.bytes())
            .sum();
        self.footer_bytes + (size_of_val(&self.batches[..]) + dictionaries) as u64
    }

    fn finish(
        mut self: Box<Self>,
        out: &mut Spool,
        workers: &dyn Workers,
    ) -> Result<Vec<ColumnInfo>> {
        let dictionaries = self.write_dictionaries(workers)?;
        self.output.end_marker();
        let footer = self.footer(&dictionaries);
        self.output.bytes(footer.finished_data());
        self.output
            .bytes(&(footer.finished_data().len() as i32).to_le_bytes());
        self.output.bytes(MAGIC);
        self.output.drain(out);
        Ok(Vec::new())
    }

    fn torn_ending(&self) -> Bytes {
        Bytes::new()
    }
}
