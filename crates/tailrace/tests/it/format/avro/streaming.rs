//! Reading overlaps with fetching, inside the budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use futures::channel::mpsc::unbounded;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tailrace::{Budget, ReadOptions, Reader, Source};

use super::handmade::{block, header, long, show, text};
use crate::support::memory::HeapMeter;
use crate::support::process::isolate;

#[test]
fn batches_come_before_the_end_and_fetching_goes_on_up_to_the_budget() {
    const BLOCKS: usize = 4000;
    const BUDGET: usize = 8 << 20;
    let Some(process) = isolate() else { return };
    let block = Bytes::from(block(16, &text([b'x'; 1000]).repeat(16)));
    let block_bytes = block.len();
    let fetched = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&fetched);
    let blocks = stream::repeat(block)
        .take(BLOCKS)
        .map(|block| Bytes::copy_from_slice(&block))
        .inspect(move |it| _ = counter.fetch_add(it.len(), SeqCst));
    let source = Source::stream(
        stream::iter([header(&json!("string"), "null").into()])
            .chain(blocks)
            .map(Ok),
    );
    let heap = HeapMeter::start(&process);
    let mut reader = block_on(Reader::open(
        source,
        ReadOptions::new().budget(Budget::new(BUDGET)).threads(2),
    ))
    .unwrap();

    let first = block_on(reader.try_next()).unwrap().unwrap();
    assert!(first.get_array_memory_size() < BUDGET / 8);
    // Nobody polls the reader now.
    process.wait_until_idle();
    assert!(fetched.load(SeqCst) >= BUDGET / 2, "{fetched:?}");
    assert!(fetched.load(SeqCst) < BUDGET + BUDGET / 8, "{fetched:?}");

    let rows = block_on(reader.try_fold(first.num_rows(), async |rows, batch| {
        Ok(rows + batch.num_rows())
    }))
    .unwrap();
    assert_eq!(
        (rows, fetched.load(SeqCst)),
        (16 * BLOCKS, block_bytes * BLOCKS)
    );
    heap.assert_peak_within(BUDGET + BUDGET / 4);
}

#[test]
fn a_followed_input_gives_each_block_once_it_goes_quiet() {
    let (sender, chunks) = unbounded();
    let send = |bytes: &[u8]| {
        sender
            .unbounded_send(Ok(Bytes::copy_from_slice(bytes)))
            .unwrap()
    };
    send(&header(&json!("long"), "null"));
    let mut reader = block_on(Reader::open(
        Source::stream(chunks),
        ReadOptions::new().follow(true),
    ))
    .unwrap();
    let second = block(1, &long(2));
    send(&[&block(1, &long(1)), &second[..5]].concat());
    assert_eq!(
        show(&[block_on(reader.try_next()).unwrap().unwrap()]),
        ["1"]
    );
    send(&second[5..]);
    assert_eq!(
        show(&[block_on(reader.try_next()).unwrap().unwrap()]),
        ["2"]
    );
}
