//! Messages to batches.

use std::error::Error as _;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::{mpsc::unbounded, oneshot};
use futures::executor::block_on;
use futures::future::{Ready, ready};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use serde_json::json;
use tailrace::avro::{AvroSchema, BadMessage, MessageReader, SchemaId};
use tailrace::{Budget, Error, ErrorKind, ReadOptions, Result};

use crate::format::avro::handmade::{long, record, show, text};

fn version(number: u32) -> Option<AvroSchema> {
    let schema = match number {
        1 => record("Click", &[("id", json!("int"))]),
        2 => json!({"type": "record", "name": "Click", "fields": [
            {"name": "id", "type": "long"}, {"name": "url", "type": "string", "default": "-"}]}),
        3 => record("Click", &[("id", json!("string"))]),
        _ => return None,
    };
    Some(schema.to_string().parse().unwrap())
}

fn lookup(id: SchemaId) -> Ready<Result<Option<AvroSchema>>> {
    ready(Ok(match id {
        SchemaId::Registry(number) => version(number),
        _ => (1..=3)
            .flat_map(version)
            .find(|schema| id == SchemaId::Fingerprint(schema.fingerprint())),
    }))
}

fn confluent(id: u32, record: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), record].concat()
}

fn click(id: i64) -> Vec<u8> {
    confluent(2, &[long(id), text("u")].concat())
}

fn open(
    messages: impl Stream<Item = Vec<u8>> + Send + 'static,
    options: ReadOptions,
) -> MessageReader {
    MessageReader::new(
        messages.map(Ok::<_, Error>),
        lookup,
        &version(2).unwrap(),
        options,
    )
    .unwrap()
}

fn next_rows(reader: &mut MessageReader) -> Vec<String> {
    show(&[block_on(reader.try_next()).unwrap().unwrap()])
}

#[test]
fn framings_and_writer_schemas_mix_in_one_batch_and_each_is_looked_up_once() {
    let single = [
        &[0xc3, 1][..],
        &version(1).unwrap().fingerprint().to_le_bytes(),
        &long(3),
    ]
    .concat();
    let messages = [
        confluent(1, &long(1)),
        click(2),
        single,
        confluent(1, &long(4)),
    ];
    let asked = Arc::new(Mutex::new(0));
    let counter = Arc::clone(&asked);
    let counted = move |id| {
        *counter.lock().unwrap() += 1;
        lookup(id)
    };
    let reader = MessageReader::new(
        stream::iter(messages.map(Ok::<_, Error>)),
        counted,
        &version(2).unwrap(),
        ReadOptions::new(),
    );
    let mut reader = reader.unwrap().linger(Duration::MAX);
    assert_eq!(
        next_rows(&mut reader),
        [r#"1 "-""#, r#"2 "u""#, r#"3 "-""#, r#"4 "-""#]
    );
    assert!(block_on(reader.next()).is_none());
    assert_eq!((*asked.lock().unwrap(), reader.position()), (3, 4));
}

#[test]
fn bad_messages_are_skipped_without_their_neighbours() {
    let bad = [
        (Vec::new(), "too few"),
        (b"{\"id\": 1}".to_vec(), "neither"),
        (confluent(9, &long(1)), "no schema has the id 9"),
        (confluent(3, &text("x")), "cannot be read as"),
        (confluent(2, &long(1)), "past the end"),
        (confluent(2, &[long(1), text([0xff])].concat()), "UTF-8"),
        ([click(1), vec![0]].concat(), "left over"),
    ];
    let messages: Vec<_> = bad
        .iter()
        .zip(0..)
        .flat_map(|((bytes, _), id)| [click(id), bytes.clone()])
        .collect();
    for batch_rows in [1, 3, 100] {
        let reported = Arc::new(Mutex::new(Vec::new()));
        let list = Arc::clone(&reported);
        let reader = open(
            stream::iter(messages.clone()),
            ReadOptions::new()
                .batch_rows(batch_rows)
                .columns(["url", "id"]),
        );
        let mut reader = reader.skip_bad(move |bad| list.lock().unwrap().push(bad));
        let batches: Vec<_> = block_on(reader.by_ref().try_collect()).unwrap();
        assert_eq!(
            show(&batches),
            (0..7).map(|id| format!(r#""u" {id}"#)).collect::<Vec<_>>()
        );
        assert_eq!((reader.position(), reported.lock().unwrap().len()), (14, 7));
        for (index, (report, (bytes, words))) in
            reported.lock().unwrap().iter().zip(&bad).enumerate()
        {
            assert_eq!(
                (report.position, &report.bytes[..]),
                (2 * index as u64 + 1, &bytes[..])
            );
            assert!(report.cause.to_string().contains(words), "{report}");
        }
    }
}

#[test]
fn by_default_a_bad_message_follows_the_rows_before_it_and_sticks() {
    let mut reader = open(
        stream::iter([click(1), confluent(2, &[]), click(2)]),
        ReadOptions::new(),
    )
    .linger(Duration::MAX);
    assert_eq!(next_rows(&mut reader), [r#"1 "u""#]);
    for _ in 0..2 {
        let error = Error::from(block_on(reader.try_next()).unwrap_err());
        assert!(
            error.kind() == ErrorKind::Corrupt
                && error.to_string().starts_with("message 1: column `id`"),
            "{error}"
        );
        assert_eq!(
            error
                .source()
                .unwrap()
                .downcast_ref::<BadMessage>()
                .unwrap()
                .position,
            1
        );
    }
    assert_eq!(reader.position(), 1);
}

#[test]
fn a_failing_source_or_lookup_is_not_skipped() {
    let messages = [Ok(click(1)), Err(std::io::Error::other("broker gone"))];
    let reader = MessageReader::new(
        stream::iter(messages),
        lookup,
        &version(2).unwrap(),
        ReadOptions::new(),
    );
    let mut reader = reader.unwrap().skip_bad(|bad| panic!("{bad}"));
    assert_eq!(next_rows(&mut reader).len(), 1);
    assert!(
        block_on(reader.try_next())
            .unwrap_err()
            .to_string()
            .contains("broker gone")
    );

    let down = |_| ready(Err(Error::new(ErrorKind::Io, "registry down")));
    let reader = MessageReader::new(
        stream::iter([Ok::<_, Error>(click(1))]),
        down,
        &version(2).unwrap(),
        ReadOptions::new(),
    );
    let error = block_on(reader.unwrap().skip_bad(|bad| panic!("{bad}")).try_next()).unwrap_err();
    assert_eq!(Error::from(error).kind(), ErrorKind::Io);
}

#[test]
fn a_quiet_source_gives_a_partial_batch_after_a_while_or_on_request() {
    let (sender, messages) = unbounded();
    let mut reader = open(messages, ReadOptions::new()).linger(Duration::from_millis(10));
    sender.unbounded_send(click(1)).unwrap();
    assert_eq!(next_rows(&mut reader), [r#"1 "u""#]);

    let mut reader = reader.linger(Duration::MAX);
    for id in [2, 3] {
        sender.unbounded_send(click(id)).unwrap();
        assert!(reader.next().now_or_never().is_none());
    }
    reader.end_batch();
    assert_eq!(next_rows(&mut reader), [r#"2 "u""#, r#"3 "u""#]);
}

#[test]
fn dropping_next_during_a_lookup_loses_nothing() {
    let (answer, answered) = oneshot::channel::<()>();
    let answered = answered.shared();
    let slow = move |id| answered.clone().then(move |_| lookup(id));
    let messages = stream::iter([click(1), click(2)].map(Ok::<_, Error>));
    let mut reader =
        MessageReader::new(messages, slow, &version(2).unwrap(), ReadOptions::new()).unwrap();
    assert!((0..3).all(|_| reader.next().now_or_never().is_none()));
    answer.send(()).unwrap();
    assert_eq!(next_rows(&mut reader), [r#"1 "u""#, r#"2 "u""#]);
}

#[test]
fn an_endless_source_is_taken_only_as_far_as_needed() {
    let budget = Budget::new(1 << 20);
    let options = ReadOptions::new()
        .batch_rows(100)
        .limit(1050)
        .budget(budget.clone())
        .threads(1)
        .columns(["id"]);
    let messages = stream::iter(0..)
        .inspect(|id| assert!(*id < 1500))
        .map(click);
    let batches: Vec<_> = block_on(open(messages, options).try_collect()).unwrap();
    assert_eq!(
        show(&batches),
        (0..1050).map(|id| id.to_string()).collect::<Vec<_>>()
    );
    assert!(budget.peak() > 0 && budget.used() == 0);
}
