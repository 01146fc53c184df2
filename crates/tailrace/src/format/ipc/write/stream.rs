//! Writes the streaming format. A dictionary that changed is sent before the batch that uses it, as
//! a replacement or a delta (Columnar Format, "Dictionary Messages").

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::batch::EncodedBatch;
use super::compressor::BufferCompressor;
use super::dictionaries::DictionaryPlan;
use super::message::MessageWriter;
use super::used_values::UsedValues;
use crate::codec::encoder::{FileEncoder, Group, TORN_SIGNATURE};
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::Result;
use crate::format::ipc::flatten::{DictionaryUse, Flattened, is_same_array};
use crate::format::ipc::options::IpcWriteOptions;
use crate::info::ColumnInfo;

pub(super) struct StreamWriter {
    schema: SchemaRef,
    compressor: Option<BufferCompressor>,
    deltas: bool,
    messages: MessageWriter,
    /// The values that the reader has for each dictionary id.
    sent: HashMap<usize, ArrayRef>,
    /// By dictionary id. `None` for one that is sent whole.
    used: Vec<Option<UsedValues>>,
}

impl StreamWriter {
    pub(super) fn new(
        schema: &SchemaRef,
        options: &IpcWriteOptions,
        dictionaries: &[DictionaryPlan],
        compressor: Option<BufferCompressor>,
    ) -> Self {
        let schema = Arc::clone(schema);
        let deltas = options.dictionary_deltas;
        Self {
            schema,
            compressor,
            deltas,
            messages: MessageWriter::default(),
            sent: HashMap::new(),
            used: dictionaries
                .iter()
                .map(|plan| plan.drops_unused.then(UsedValues::default))
                .collect(),
        }
    }

    /// Narrows a dictionary to the values that are used. Gives its keys, if they must change.
    fn narrow(&mut self, dictionary: &mut DictionaryUse) -> Result<Option<Buffer>> {
        let Some(used) = &mut self.used[dictionary.id] else {
            return Ok(None);
        };
        let keys;
        (dictionary.values, keys) = used.narrow(&dictionary.array, self.deltas)?;
        Ok(keys)
    }

    /// Sends a dictionary unless the reader already has it. Returns whether it was sent.
    fn send(&mut self, dictionary: &DictionaryUse, workers: &dyn Workers) -> Result<bool> {
        let values = &dictionary.values;
        let len = values.len();
        let before = self.sent.insert(dictionary.id, Arc::clone(values));
        if before
            .as_ref()
            .is_some_and(|before| is_same_array(before, values))
        {
            return Ok(false);
        }
        let has_no_nested = dictionary.first_nested_id == dictionary.id;
        // How many leading values the reader already has, if that saves sending them.
        let sent_len = match before {
            Some(before)
                if before.len() == len || (self.deltas && has_no_nested && before.len() < len) =>
            {
                let sent = Flattened::of(&before, 0..before.len(), dictionary.first_nested_id)?;
                let prefix = dictionary.flatten_values(0..before.len())?;
                prefix.is_same(&sent).then_some(before.len())
            }
            _ => None,
        };
        let start = sent_len.filter(|sent_len| *sent_len < len).unwrap_or(0);
        let mut flattened = dictionary.flatten_values(start..len)?;
        let mut changed = sent_len != Some(len);
        for inner in &mut flattened.dictionaries {
            if let Some(keys) = self.narrow(inner)? {
                flattened.buffers[inner.keys_buffer] = Some(keys).filter(|keys| !keys.is_empty());
            }
            changed |= self.send(inner, workers)?;
        }
        if changed {
            let encoded = EncodedBatch::new(len - start, flattened, self.compressor, workers)?;
            self.messages.dictionary(dictionary.id, start > 0, encoded);
        }
        Ok(changed)
    }
}

impl FileEncoder for StreamWriter {
    fn start(&mut self, out: &mut Spool) -> Result<()> {
        self.messages.schema(&self.schema);
        self.messages.drain(out);
        Ok(())
    }

    fn add(&mut self, group: Group, out: &mut Spool, workers: &dyn Workers) -> Result<()> {
        for mut encoded in group.into_content::<Vec<EncodedBatch>>() {
            for mut dictionary in std::mem::take(&mut encoded.flattened.dictionaries) {
                if let Some(keys) = self.narrow(&mut dictionary)? {
                    encoded.replace(dictionary.keys_buffer, keys)?;
                }
                self.send(&dictionary, workers)?;
            }
            self.messages.batch(encoded);
        }
        self.messages.drain(out);
        Ok(())
    }

    fn ending_bytes(&self) -> u64 {
        8
    }

    fn finish(mut self: Box<Self>, out: &mut Spool, _: &dyn Workers) -> Result<Vec<ColumnInfo>> {
        self.messages.end_marker();
        self.messages.drain(out);
        Ok(Vec::new())
    }

    fn torn_ending(&self) -> Bytes {
        // A message that declares 64 bytes of metadata and has fewer. Their root offset is out of
        // bounds, so no bytes appended later can make it valid.
        let start = b"\xff\xff\xff\xff\x40\0\0\0\xff\xff\xff\x7f\0\0\0\0";
        [start, TORN_SIGNATURE].concat().into()
    }
}
