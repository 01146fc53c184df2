//! Framed Avro messages: a schema, a NUL, then messages with two bytes 0xfe between them.

#![no_main]

use std::convert::Infallible;

use futures::executor::block_on_stream;
use futures::{future, stream};
use tailrace::avro::{AvroSchema, MessageReader};
use tailrace::{Error, ErrorKind};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let json = str::from_utf8(parts.next().unwrap_or_default());
    let Some(schema) = json.ok().and_then(|json| json.parse::<AvroSchema>().ok()) else {
        return;
    };
    let messages = split(parts.next().unwrap_or_default());
    let count = messages.len();

    let writer = schema.clone();
    let lookup = move |_| future::ok(Some(writer.clone()));
    let messages = stream::iter(messages.into_iter().map(Ok::<_, Infallible>));
    let options = tailrace_fuzz::options().threads(1);
    let Ok(mut reader) = MessageReader::new(messages, lookup, &schema, options) else {
        return;
    };
    if input.len().is_multiple_of(2) {
        reader = reader.skip_bad(drop);
    }
    let arrow = reader.schema();
    for batch in block_on_stream(&mut reader) {
        match batch.map_err(Error::from) {
            Ok(batch) => tailrace_fuzz::check(&batch, &arrow),
            Err(error) => return assert_ne!(error.kind(), ErrorKind::Panic, "{error}"),
        }
    }
    assert_eq!(
        reader.position(),
        count as u64,
        "each message is given or skipped"
    );
});

fn split(mut rest: &[u8]) -> Vec<Vec<u8>> {
    let mut messages = Vec::new();
    while let Some(end) = rest.windows(2).position(|pair| pair == [0xfe; 2]) {
        messages.push(rest[..end].to_vec());
        rest = &rest[end + 2..];
    }
    messages.push(rest.to_vec());
    messages
}
