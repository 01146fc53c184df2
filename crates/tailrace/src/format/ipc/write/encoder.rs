//! Cuts batches into groups, and encodes those. Each batch stays one message.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_schema::SchemaRef;

use super::file::FileWriter;
use super::output::ALIGNMENT;
use super::packed::{Compressor, Packed};
use super::stream::StreamWriter;
use crate::array::size::{array_bytes, batch_bytes, rows_within};
use crate::codec::encoder::{Cut, Encoder, FileEncoders, Group, GroupEncoder, Then};
use crate::codec::request::EncodeRequest;
use crate::codec::spool::Spool;
use crate::codec::workers::Workers;
use crate::error::{ErrorKind, Result, error};
use crate::format::Format;
use crate::format::ipc::schema::check_fields;
use crate::format::ipc::{IpcWriteOptions, JOB_BYTES};

/// About what a message's metadata takes, and what each column adds with its padding.
const MESSAGE_BYTES: usize = 128;
const COLUMN_BYTES: usize = 80;

pub(crate) struct IpcEncoder {
    format: Format,
    schema: SchemaRef,
    options: IpcWriteOptions,
    compressor: Option<Compressor>,
    max_group_bytes: usize,
    group_bytes: usize,
}

impl IpcEncoder {
    pub(crate) fn new(format: Format, schema: &SchemaRef, options: &EncodeRequest) -> Result<Self> {
        check_fields(schema.fields(), ErrorKind::Unsupported)?;
        let own: IpcWriteOptions = options.by_format.get();
        if format == Format::IpcStream && !own.metadata.is_empty() {
            return Err(error!(
                Usage,
                "an IPC stream has no footer for metadata; put it in the schema's"
            ));
        }
        Ok(Self {
            format,
            schema: Arc::clone(schema),
            options: own,
            compressor: options.compression.map_or(Ok(None), Compressor::new)?,
            max_group_bytes: options.max_group_bytes,
            group_bytes: 0,
        })
    }
}

impl Encoder for IpcEncoder {
    fn open_group(&mut self) -> Box<dyn GroupEncoder> {
        self.group_bytes = 0;
        Box::new(Messages {
            compressor: self.compressor,
            packed: Vec::new(),
            memory: 0,
        })
    }

    fn cut(&mut self, batch: &RecordBatch) -> Cut {
        let framing = MESSAGE_BYTES + COLUMN_BYTES * batch.num_columns();
        let bytes = framing + batch_bytes(batch);
        if self.group_bytes + bytes > self.max_group_bytes {
            // However low the limit, a message is never mostly framing.
            let room = self.max_group_bytes.saturating_sub(framing).max(framing);
            let rows = if self.group_bytes > 0 {
                0
            } else {
                rows_within(batch, room).max(1)
            };
            return Cut {
                rows,
                then: Then::EndGroup,
            };
        }
        self.group_bytes += bytes;
        Cut {
            rows: batch.num_rows(),
            then: if self.group_bytes < JOB_BYTES {
                Then::Wait
            } else {
                Then::EndGroup
            },
        }
    }

    fn files(&self) -> FileEncoders {
        let (schema, options, compressor) = (
            Arc::clone(&self.schema),
            self.options.clone(),
            self.compressor,
        );
        match self.format {
            Format::IpcFile => {
                Box::new(move || Box::new(FileWriter::new(&schema, &options, compressor)))
            }
            _ => Box::new(move || Box::new(StreamWriter::new(&schema, &options, compressor))),
        }
    }

    fn groups_are_invisible(&self) -> bool {
        // Under a size limit, files end where groups do.
        self.max_group_bytes == usize::MAX
    }
}

/// A group. Its content is a `Vec<Packed>`.
struct Messages {
    compressor: Option<Compressor>,
    packed: Vec<Packed>,
    memory: usize,
}

impl GroupEncoder for Messages {
    fn encode(&mut self, batches: &[RecordBatch], workers: &dyn Workers) -> Result<()> {
        self.packed.reserve(batches.len());
        for batch in batches {
            let packed = Packed::batch(batch, self.compressor, workers)?;
            let dictionaries = packed
                .flat
                .dictionaries
                .iter()
                .map(|it| array_bytes(&it.array, 0..it.array.len()));
            self.memory += stored_bytes(&packed) + dictionaries.sum::<usize>();
            self.packed.push(packed);
        }
        Ok(())
    }

    fn working_memory(&self) -> usize {
        self.memory
    }

    fn spools(&mut self) -> Vec<&mut Spool> {
        Vec::new()
    }

    fn finish(self: Box<Self>, _: &dyn Workers) -> Result<Group> {
        let mut bytes: usize = self.packed.iter().map(stored_bytes).sum();
        // The file may lack any dictionary, but one that batches share is stored once.
        let mut before: Option<&Packed> = None;
        for packed in &self.packed {
            for (index, values) in packed
                .flat
                .dictionaries
                .iter()
                .map(|it| it.values())
                .enumerate()
            {
                if before.is_none_or(|before| {
                    !Arc::ptr_eq(before.flat.dictionaries[index].values(), values)
                }) {
                    bytes += MESSAGE_BYTES + array_bytes(values, 0..values.len());
                }
            }
            before = Some(packed);
        }
        Ok(Group {
            bytes: bytes as u64,
            memory: self.memory,
            content: Box::new(self.packed),
        })
    }
}

fn stored_bytes(packed: &Packed) -> usize {
    let flat = &packed.flat;
    MESSAGE_BYTES + 16 * flat.nodes.len() + (16 + ALIGNMENT) * flat.buffers.len() + flat.bytes()
}
