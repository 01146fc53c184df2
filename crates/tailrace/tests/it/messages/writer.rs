//! Batches to messages.

use std::future::ready;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt64Array};
use arrow_avro::schema::{Fingerprint, FingerprintAlgorithm, SchemaStore};
use bytes::Bytes;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};
use tailrace::avro::{MessageEncoder, MessageReader};
use tailrace::{Error, ErrorKind, ReadOptions, WriteOptions};

use crate::format::avro::handmade::numbered;
use crate::support::compare::assert_same_rows;

fn encode(encoder: &MessageEncoder, batch: &RecordBatch) -> Vec<Bytes> {
    block_on(
        encoder
            .encode(stream::iter(
                [batch.slice(0, 0), batch.clone()].map(Ok::<_, Error>),
            ))
            .try_collect(),
    )
    .unwrap()
}

#[test]
fn arrow_avro_reads_both_framings() {
    let batch = numbered(500);
    let single = MessageEncoder::single_object(batch.schema(), WriteOptions::new()).unwrap();
    let confluent = MessageEncoder::confluent(batch.schema(), 258, WriteOptions::new()).unwrap();
    let schema = arrow_avro::schema::AvroSchema::new(single.avro_schema().to_string());
    let mut by_fingerprint = SchemaStore::new();
    let mut by_id = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    by_fingerprint.register(schema.clone()).unwrap();
    by_id.set(Fingerprint::Id(258), schema).unwrap();
    for (encoder, store) in [(single, by_fingerprint), (confluent, by_id)] {
        let mut decoder = arrow_avro::reader::ReaderBuilder::new()
            .with_writer_schema_store(store)
            .build_decoder()
            .unwrap();
        for message in encode(&encoder, &batch) {
            assert_eq!(decoder.decode(&message).unwrap(), message.len());
        }
        assert_same_rows(
            &[decoder.flush().unwrap().unwrap()],
            std::slice::from_ref(&batch),
        );
    }
}

#[test]
fn a_large_batch_comes_back_in_order() {
    let batch = numbered(60_000);
    let encoder = MessageEncoder::single_object(batch.schema(), WriteOptions::new()).unwrap();
    let messages = encoder.encode(stream::iter([Ok::<_, Error>(batch.clone())]));
    let schema = encoder.avro_schema();
    let options = ReadOptions::new().batch_bytes(100_000);
    let reader = MessageReader::new(
        messages,
        move |_| ready(Ok(Some(schema.clone()))),
        &encoder.avro_schema(),
        options,
    );
    assert_same_rows(
        &block_on(reader.unwrap().try_collect::<Vec<_>>()).unwrap(),
        &[batch],
    );
}

#[test]
fn an_error_follows_the_earlier_messages_and_sticks() {
    let batch = |value| {
        RecordBatch::try_from_iter([("n", Arc::new(UInt64Array::from(vec![value])) as _)]).unwrap()
    };
    let encoder = MessageEncoder::confluent(batch(1).schema(), 1, WriteOptions::new()).unwrap();
    for (bad, kind) in [
        (batch(u64::MAX), ErrorKind::Value),
        (numbered(1), ErrorKind::Schema),
    ] {
        let messages = encoder.encode(stream::iter([batch(1), bad, batch(2)].map(Ok::<_, Error>)));
        let seen: Vec<_> = block_on(messages.take(3).map_err(|error| error.kind()).collect());
        assert_eq!(
            seen,
            [
                Ok(Bytes::from_static(&[0, 0, 0, 0, 1, 2])),
                Err(kind),
                Err(kind)
            ]
        );
    }
}
