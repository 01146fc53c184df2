//! Decodes messages with any number of writer schemas into batches of one reader schema.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::SchemaId;
use crate::codec::request::ScanRequest;
use crate::error::{Error, Result};
use crate::format::avro::AvroSchema;
use crate::format::avro::read::{
    BatchBuilder, BatchSize, ColumnTree, Program, check_used_up, max_batch_size,
};

/// A message that could not be decoded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BadMessage {
    /// How many messages came before it.
    pub position: u64,
    /// The whole message.
    pub bytes: Bytes,
    /// What is wrong with it.
    pub cause: Error,
}

impl fmt::Display for BadMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "message {}: {}", self.position, self.cause)
    }
}

impl std::error::Error for BadMessage {}

/// A writer schema resolved against the reader schema, or the reason why a message has none.
#[derive(Clone)]
pub(crate) struct ResolvedSchema(Result<Arc<Program>>);

impl From<Error> for ResolvedSchema {
    fn from(cause: Error) -> Self {
        Self(Err(cause))
    }
}

pub(crate) struct RawMessage {
    pub(crate) position: u64,
    pub(crate) bytes: Bytes,
    pub(crate) schema: ResolvedSchema,
}

impl RawMessage {
    fn parts(&self) -> Result<(&Program, &[u8])> {
        let program = self.schema.0.as_ref().map_err(Error::clone)?;
        Ok((program, SchemaId::split(&self.bytes)?.1))
    }
}

/// The result of decoding one batch from the front of a queue of messages.
pub(crate) struct DecodedMessages {
    pub(crate) batch: Option<RecordBatch>,
    pub(crate) bad: Vec<BadMessage>,
    /// The messages that were not reached.
    pub(crate) rest: VecDeque<RawMessage>,
}

#[derive(Clone)]
pub(crate) struct MessageDecoder {
    tree: Arc<ColumnTree>,
    batch: BatchSize,
}

impl MessageDecoder {
    pub(crate) fn new(reader: &AvroSchema, options: &ScanRequest) -> Result<Self> {
        let tree = ColumnTree::new(Arc::clone(&reader.0), &[], options)?;
        Ok(Self {
            tree: Arc::new(tree),
            batch: max_batch_size(options),
        })
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        Arc::clone(&self.tree.schema)
    }

    /// Whether `messages` messages with `bytes` bytes in all are enough for a batch.
    pub(crate) fn is_full(&self, messages: usize, bytes: usize) -> bool {
        messages >= self.batch.rows || bytes >= self.batch.bytes / 8
    }

    /// Estimates the memory of the batch that they decode to.
    pub(crate) fn estimate_bytes(&self, messages: usize, bytes: usize) -> usize {
        self.tree
            .estimate_bytes(messages, bytes)
            .min(self.batch.bytes)
    }

    pub(crate) fn resolve(&self, writer: &AvroSchema) -> ResolvedSchema {
        ResolvedSchema(Program::new(&writer.0, &self.tree).map(Arc::new))
    }

    /// Decodes one batch. Without `skip_bad`, it ends at the first bad message.
    pub(crate) fn decode(
        &self,
        mut messages: VecDeque<RawMessage>,
        skip_bad: bool,
    ) -> Result<DecodedMessages> {
        let max_size = BatchSize {
            rows: messages.len(),
            ..self.batch
        };
        let mut builder = BatchBuilder::new(Arc::clone(&self.tree));
        let mut bad = Vec::new();
        let all_good = messages.iter().try_for_each(|message| {
            if builder.has_reached(max_size) {
                return Ok(());
            }
            append(&mut builder, message, max_size)
        });
        if all_good.is_ok() {
            messages.drain(..builder.rows());
        } else {
            // A bad message leaves a partial row behind, so start again and validate each message
            // before appending it.
            builder.clear();
            let mut validator = BatchBuilder::new(Arc::clone(&self.tree));
            while !builder.has_reached(max_size)
                && (skip_bad || bad.is_empty())
                && let Some(message) = messages.pop_front()
            {
                match message
                    .parts()
                    .and_then(|(program, record)| validator.validate(program, record, 1))
                {
                    Ok(()) => append(&mut builder, &message, max_size)?,
                    Err(cause) => bad.push(BadMessage {
                        position: message.position,
                        bytes: message.bytes,
                        cause,
                    }),
                }
            }
        }
        let batch = (builder.rows() > 0).then(|| builder.finish()).transpose()?;
        Ok(DecodedMessages {
            batch,
            bad,
            rest: messages,
        })
    }
}

fn append(builder: &mut BatchBuilder, message: &RawMessage, max_size: BatchSize) -> Result<()> {
    let (program, mut record) = message.parts()?;
    builder.append(program, &mut record, 1, max_size)?;
    check_used_up(record)
}
