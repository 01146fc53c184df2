//! Encodes each row of a batch as a message.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::SchemaId;
use crate::codec::request::EncodeRequest;
use crate::error::Result;
use crate::format::avro::write::{Binder, GroupSizer, RecordBuffer};
use crate::format::avro::{AvroSchema, AvroWriteOptions};
use crate::schema::check;
use crate::schema::conform::Conformer;

/// The size of the slices that are each encoded by one job, into one buffer.
const SLICE_BYTES: usize = 1 << 20;

pub(crate) struct MessageFramer {
    arrow: SchemaRef,
    conformer: Conformer,
    binder: Binder,
    prefix: Vec<u8>,
}

impl MessageFramer {
    /// Uses Confluent's framing with a `registry_id`, and the single-object encoding without.
    pub(crate) fn new(
        arrow: SchemaRef,
        registry_id: Option<u32>,
        options: &EncodeRequest,
    ) -> Result<Self> {
        let conformer = Conformer::new(&arrow, |schema| schema)?;
        let binder = Binder::new(
            &conformer.stored,
            &options.by_format.get::<AvroWriteOptions>(),
        )?;
        let id = registry_id.map_or_else(
            || SchemaId::Fingerprint(binder.schema.fingerprint()),
            SchemaId::Registry,
        );
        Ok(Self {
            arrow,
            conformer,
            binder,
            prefix: id.prefix(),
        })
    }

    pub(crate) fn schema(&self) -> AvroSchema {
        AvroSchema(Arc::clone(&self.binder.schema))
    }

    /// Splits `batch` into slices that are each worth a job.
    pub(crate) fn slices(mut batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
        std::iter::from_fn(move || {
            let rows =
                (batch.num_rows() > 0).then(|| GroupSizer::new(SLICE_BYTES).cut(&batch).rows)?;
            let rest = batch.slice(rows, batch.num_rows() - rows);
            Some(std::mem::replace(&mut batch, rest).slice(0, rows))
        })
    }

    /// Returns the concatenated messages, and the length of each.
    pub(crate) fn encode(&self, batch: &RecordBatch) -> Result<(Bytes, Vec<usize>)> {
        check::check(&self.arrow, batch)?;
        let mut record = RecordBuffer::default();
        let (mut messages, mut lengths) = (Vec::new(), Vec::with_capacity(batch.num_rows()));
        self.conformer.for_each(batch.clone(), |part| {
            let ops = self.binder.bind(&part)?;
            for row in 0..part.num_rows() {
                record.clear();
                record.append(&ops, row..row + 1, 0)?;
                messages.extend_from_slice(&self.prefix);
                messages.extend_from_slice(record.bytes());
                lengths.push(self.prefix.len() + record.bytes().len());
            }
            Ok(())
        })?;
        Ok((messages.into(), lengths))
    }
}
