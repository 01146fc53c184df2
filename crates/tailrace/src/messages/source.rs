//! Takes messages from the caller's stream, and looks up the schema of each.

use std::collections::HashMap;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};

use crate::error::{Result, error};
use crate::format::avro::{AvroSchema, MessageDecoder, RawMessage, ResolvedSchema, SchemaId};
use crate::runtime::{Pool, Priority};

pub(super) type Lookup =
    Box<dyn FnMut(SchemaId) -> BoxFuture<'static, Result<Option<AvroSchema>>> + Send>;

pub(super) struct MessageSource {
    source: BoxStream<'static, Result<Bytes>>,
    lookup: Lookup,
    known: HashMap<SchemaId, ResolvedSchema>,
    /// The message whose schema is being looked up.
    pending: Option<PendingLookup>,
    position: u64,
}

struct PendingLookup {
    bytes: Bytes,
    id: SchemaId,
    schema: BoxFuture<'static, Result<Option<ResolvedSchema>>>,
}

impl MessageSource {
    pub(super) fn new(source: BoxStream<'static, Result<Bytes>>, lookup: Lookup) -> Self {
        Self {
            source,
            lookup,
            known: HashMap::new(),
            pending: None,
            position: 0,
        }
    }

    /// Errors come only from the source or the lookup. A bad message carries its own error.
    pub(super) fn poll_message(
        &mut self,
        cx: &mut Context<'_>,
        decoder: &MessageDecoder,
        pool: &Pool,
    ) -> Poll<Option<Result<RawMessage>>> {
        let (bytes, schema) = loop {
            if let Some(PendingLookup { bytes, id, schema }) = &mut self.pending {
                let found = ready!(schema.poll_unpin(cx));
                let bytes = std::mem::take(bytes);
                let id = *id;
                self.pending = None;
                // A miss is not cached, since the schema may be registered later.
                let Some(schema) = found? else {
                    break (bytes, error!(NotFound, "no schema has the {id}").into());
                };
                self.known.insert(id, schema.clone());
                break (bytes, schema);
            }
            let Some(bytes) = ready!(self.source.poll_next_unpin(cx)).transpose()? else {
                return Poll::Ready(None);
            };
            let id = match SchemaId::split(&bytes) {
                Ok((id, _)) => id,
                Err(cause) => break (bytes, cause.into()),
            };
            if let Some(schema) = self.known.get(&id) {
                break (bytes, schema.clone());
            }
            let answer = (self.lookup)(id);
            let decoder = decoder.clone();
            let pool = pool.clone();
            let schema = async move {
                match answer.await? {
                    Some(writer) => {
                        pool.run(Priority::Read, move |_| Ok(Some(decoder.resolve(&writer))))
                            .await
                    }
                    None => Ok(None),
                }
            };
            self.pending = Some(PendingLookup {
                bytes,
                id,
                schema: schema.boxed(),
            });
        };
        self.position += 1;
        Poll::Ready(Some(Ok(RawMessage {
            position: self.position - 1,
            bytes,
            schema,
        })))
    }
}
