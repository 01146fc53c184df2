//! Decodes messages of any number of writers' schemas into batches of one reader's.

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
use crate::format::avro::read::{Builder, Goal, Layout, Program, batch_goal, check_used_up};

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

/// A writer's schema as resolved against the reader's, or why a message has none.
#[derive(Clone)]
pub(crate) struct Resolved(Result<Arc<Program>>);

impl From<Error> for Resolved {
    fn from(cause: Error) -> Self {
        Self(Err(cause))
    }
}

pub(crate) struct Message {
    pub(crate) position: u64,
    pub(crate) bytes: Bytes,
    pub(crate) schema: Resolved,
}

impl Message {
    fn parts(&self) -> Result<(&Program, &[u8])> {
        let program = self.schema.0.as_ref().map_err(Error::clone)?;
        Ok((program, SchemaId::split(&self.bytes)?.1))
    }
}

/// What the first messages of a run gave.
pub(crate) struct Outcome {
    pub(crate) batch: Option<RecordBatch>,
    pub(crate) bad: Vec<BadMessage>,
    /// The messages that were not reached.
    pub(crate) rest: VecDeque<Message>,
}

#[derive(Clone)]
pub(crate) struct MessageCodec {
    layout: Arc<Layout>,
    batch: Goal,
}

impl MessageCodec {
    pub(crate) fn new(reader: &AvroSchema, options: &ScanRequest) -> Result<Self> {
        let layout = Layout::new(Arc::clone(&reader.0), &[], options)?;
        Ok(Self {
            layout: Arc::new(layout),
            batch: batch_goal(options),
        })
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        Arc::clone(&self.layout.schema)
    }

    /// Whether so many messages, of so many bytes in all, are enough for a batch.
    pub(crate) fn is_full(&self, messages: usize, bytes: usize) -> bool {
        messages >= self.batch.rows || bytes >= self.batch.bytes / 8
    }

    /// About the memory that the batch of those messages takes.
    pub(crate) fn guess_bytes(&self, messages: usize, bytes: usize) -> usize {
        self.layout
            .guess_bytes(messages, bytes)
            .min(self.batch.bytes)
    }

    pub(crate) fn resolve(&self, writer: &AvroSchema) -> Resolved {
        Resolved(Program::new(&writer.0, &self.layout).map(Arc::new))
    }

    /// Decodes one batch. Unless `skip_bad`, it ends at the first bad message.
    pub(crate) fn decode(
        &self,
        mut messages: VecDeque<Message>,
        skip_bad: bool,
    ) -> Result<Outcome> {
        let goal = Goal {
            rows: messages.len(),
            ..self.batch
        };
        let mut builder = Builder::new(Arc::clone(&self.layout));
        let mut bad = Vec::new();
        let all_good = messages
            .iter()
            .try_for_each(|message| match builder.has_reached(goal) {
                true => Ok(()),
                false => append(&mut builder, message, goal),
            });
        if all_good.is_ok() {
            messages.drain(..builder.rows());
        } else {
            // A bad message leaves part of a row behind, so start again and try each one aside first.
            builder.clear();
            let mut trial = Builder::new(Arc::clone(&self.layout));
            while !builder.has_reached(goal)
                && (skip_bad || bad.is_empty())
                && let Some(message) = messages.pop_front()
            {
                match message
                    .parts()
                    .and_then(|(program, record)| trial.vet(program, record, 1))
                {
                    Ok(()) => append(&mut builder, &message, goal)?,
                    Err(cause) => bad.push(BadMessage {
                        position: message.position,
                        bytes: message.bytes,
                        cause,
                    }),
                }
            }
        }
        let batch = (builder.rows() > 0).then(|| builder.finish()).transpose()?;
        Ok(Outcome {
            batch,
            bad,
            rest: messages,
        })
    }
}

fn append(builder: &mut Builder, message: &Message, goal: Goal) -> Result<()> {
    let (program, mut record) = message.parts()?;
    builder.append(program, &mut record, 1, goal)?;
    check_used_up(record)
}
