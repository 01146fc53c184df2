//! Lays out a stream, and sends each dictionary when it has changed.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::flatten::{DictionaryUse, Flat, is_same_array};
use super::output::Output;
use super::packed::{Compressor, Packed};
use crate::codec::encoder::{FileEncoder, Group};
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::Result;
use crate::format::ipc::IpcWriteOptions;
use crate::info::ColumnInfo;

pub(super) struct StreamWriter {
    schema: SchemaRef,
    compressor: Option<Compressor>,
    deltas: bool,
    output: Output,
    /// The values that the reader has for each dictionary id.
    sent: HashMap<usize, ArrayRef>,
}

impl StreamWriter {
    pub(super) fn new(
        schema: &SchemaRef,
        options: &IpcWriteOptions,
        compressor: Option<Compressor>,
    ) -> Self {
        let (schema, deltas) = (Arc::clone(schema), options.dictionary_deltas);
        Self {
            schema,
            compressor,
            deltas,
            output: Output::default(),
            sent: HashMap::new(),
        }
    }

    /// Sends a dictionary unless the reader has it, and says whether it did.
    fn send(&mut self, dictionary: &DictionaryUse, workers: &dyn Workers) -> Result<bool> {
        let (values, len) = (dictionary.values(), dictionary.values().len());
        let before = self.sent.insert(dictionary.id, Arc::clone(values));
        if before
            .as_ref()
            .is_some_and(|before| is_same_array(before, values))
        {
            return Ok(false);
        }
        let is_flat = dictionary.first_inner_id == dictionary.id;
        let known = match before {
            Some(before)
                if before.len() == len || (self.deltas && is_flat && before.len() < len) =>
            {
                let before = (
                    before.len(),
                    Flat::of(&before, 0..before.len(), dictionary.first_inner_id)?,
                );
                dictionary
                    .flatten_values(0..before.0)?
                    .is_same(&before.1)
                    .then_some(before.0)
            }
            _ => None,
        };
        let start = known.filter(|known| *known < len).unwrap_or(0);
        let flat = dictionary.flatten_values(start..len)?;
        let mut changed = known != Some(len);
        for inner in &flat.dictionaries {
            changed |= self.send(inner, workers)?;
        }
        if changed {
            let packed = Packed::new(len - start, flat, self.compressor, workers)?;
            self.output.dictionary(dictionary.id, start > 0, packed);
        }
        Ok(changed)
    }
}

impl FileEncoder for StreamWriter {
    fn start(&mut self, out: &mut Spool) -> Result<()> {
        self.output.schema(&self.schema);
        self.output.drain(out);
        Ok(())
    }

    fn add(&mut self, group: Group, out: &mut Spool, workers: &dyn Workers) -> Result<()> {
        for packed in group.into_content::<Vec<Packed>>() {
            for dictionary in &packed.flat.dictionaries {
                self.send(dictionary, workers)?;
            }
            self.output.batch(packed);
        }
        self.output.drain(out);
        Ok(())
    }

    fn ending_bytes(&self) -> u64 {
        8
    }

    fn finish(mut self: Box<Self>, out: &mut Spool, _: &dyn Workers) -> Result<Vec<ColumnInfo>> {
        self.output.end_marker();
        self.output.drain(out);
        Ok(Vec::new())
    }

    fn torn_ending(&self) -> Bytes {
        // It promises 64 bytes of metadata and has 8, which no bytes appended later can make valid.
        Bytes::from_static(b"\xff\xff\xff\xff\x40\0\0\0\xff\xff\xff\x7f\0\0\0\0")
    }
}
