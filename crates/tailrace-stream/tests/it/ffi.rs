//! Both ends of the C interfaces wired together. `tests/cpp` puts Arrow C++ at one end.

use std::cell::Cell;
use std::sync::Arc;

use futures::executor::{LocalPool, block_on};
use futures::task::LocalSpawnExt;
use futures::{FutureExt, StreamExt, stream};
use tailrace_stream::arrow_array::{Int64Array, RecordBatch};
use tailrace_stream::arrow_schema::{ArrowError, SchemaRef};
use tailrace_stream::ffi::{export, export_async, import, import_async};
use tailrace_stream::{RecordBatchStream, from_batches, from_stream};

use crate::{batch, schema};

type Item = Result<RecordBatch, ArrowError>;

/// What arrives through the blocking and through the async interface.
pub(crate) fn through_both(schema: SchemaRef, items: impl Fn() -> Vec<Item>) -> [Vec<Item>; 2] {
    let source = || from_stream(schema.clone(), stream::iter(items()));
    let blocking = import(export(source())).unwrap();
    let (handler, opening) = import_async(2);
    let producing = export_async(source(), handler);
    std::thread::spawn(|| block_on(producing));
    let imported = block_on(opening).unwrap();
    assert_eq!(blocking.schema(), schema);
    assert_eq!(imported.schema(), schema);
    [block_on(blocking.collect()), block_on(imported.collect())]
}

#[test]
fn every_batch_arrives_in_order() {
    for items in through_both(schema(), || (0..50).map(|id| Ok(batch(id))).collect()) {
        let batches = Vec::from_iter(items.into_iter().map(Result::unwrap));
        assert_eq!(batches, Vec::from_iter((0..50).map(batch)));
    }
}

#[test]
fn an_error_follows_the_batches_before_it_even_with_a_nul_in_its_text() {
    let items = || {
        vec![
            Ok(batch(1)),
            Err(ArrowError::ParseError("a\0b".into())),
            Ok(batch(2)),
        ]
    };
    for items in through_both(schema(), items) {
        assert!(matches!(&items[..], [Ok(_), Err(error)] if error.to_string().contains("a\\0b")));
    }
}

#[test]
fn a_batch_of_another_type_is_refused() {
    let items = || {
        vec![RecordBatch::try_from_iter([(
            "id",
            Arc::new(Int64Array::from(vec![1])) as _,
        )])]
    };
    for items in through_both(schema(), items) {
        assert!(
            matches!(&items[..], [Err(error)] if error.to_string().contains("\"id\" is Int64"))
        );
    }
}

#[test]
fn a_panic_arrives_as_an_error() {
    let source = || {
        from_stream(
            schema(),
            stream::repeat_with(|| -> Item { panic!("broken") }),
        )
    };
    assert!(
        block_on(import(export(source())).unwrap().next())
            .unwrap()
            .is_err()
    );

    let (handler, opening) = import_async(1);
    let producing = export_async(source(), handler);
    assert!(std::thread::spawn(|| block_on(producing)).join().is_err());
    assert!(
        block_on(block_on(opening).unwrap().next())
            .unwrap()
            .is_err()
    );
}

#[test]
fn the_producer_keeps_to_the_requests_and_stops_when_the_consumer_is_dropped() {
    let pulled = std::rc::Rc::new(Cell::new(0));
    let counter = pulled.clone();
    let endless =
        stream::repeat_with(move || -> Item { Ok(batch(counter.replace(counter.get() + 1))) });
    let (handler, opening) = import_async(3);
    let mut pool = LocalPool::new();
    pool.spawner()
        .spawn_local(export_async(from_stream(schema(), endless), handler))
        .unwrap();

    let mut imported = pool.run_until(opening).unwrap();
    for taken in 0..5 {
        pool.run_until_stalled();
        assert_eq!(pulled.get(), taken + 3 + 1);
        assert_eq!(
            imported.next().now_or_never().unwrap().unwrap().unwrap(),
            batch(taken)
        );
    }
    drop(imported);
    pool.run();
    assert_eq!(std::rc::Rc::strong_count(&pulled), 1);
}

#[test]
fn a_consumer_dropped_before_the_schema_stops_a_waiting_stream() {
    let (handler, opening) = import_async(1);
    drop(opening);
    let producing = export_async(from_stream(schema(), stream::pending::<Item>()), handler);
    assert!(producing.now_or_never().is_some());
}

#[test]
fn a_producer_that_goes_away_is_an_error() {
    let (handler, opening) = import_async(1);
    drop(handler);
    assert!(
        block_on(opening)
            .unwrap_err()
            .to_string()
            .contains("stopped before the end")
    );

    let (handler, opening) = import_async(1);
    drop(export_async(from_batches(schema(), []), handler));
    assert!(matches!(block_on(opening), Err(ArrowError::IoError(..))));
}
