//! One budget bounds memory, and a slow consumer stalls the producer.
//!
//! The bound is that of `docs/guarantees.md`: the budget, one unit for each reader and writer, and
//! the batch that the caller holds. Each test fixes its threads, so that it is alike on any machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use futures::executor::block_on;
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use tailrace::{
    Budget, Destination, Format, MemoryFile, ReadOptions, Reader, Source, WriteOptions, Writer,
    blocking,
};

use super::mocks::{Counting, Recorded, Recorder, pieces};
use crate::support::eventually;
use crate::support::memory::{HeapMeter, MIB};
use crate::support::process::isolate;
use crate::support::tables::{batches, grouped_file, ids, rows, schema};
use crate::support::{BINARY_FORMATS, FORMATS, read, write};

fn reading(budget: &Budget) -> ReadOptions {
    ReadOptions::new().budget(budget.clone()).threads(2)
}

fn writing(format: Format, budget: &Budget) -> WriteOptions {
    let options = WriteOptions::new().format(format);
    options.budget(budget.clone()).threads(2)
}

/// A pipe that allocates each chunk as a real one does, and the bytes that it has given.
fn counted_pipe(file: &Bytes) -> (Source, Arc<AtomicUsize>) {
    let given = Arc::new(AtomicUsize::new(0));
    let counter = given.clone();
    let chunks = stream::iter(pieces(file, 32 << 10)).map(move |chunk| {
        counter.fetch_add(chunk.len(), Ordering::SeqCst);
        Ok(Bytes::copy_from_slice(&chunk))
    });
    (Source::stream(chunks), given)
}

fn stalled_pipe() -> Recorder {
    Recorder::new(Recorded {
        is_stalled: true,
        discards_bytes: true,
        ..Recorded::default()
    })
}

#[test]
fn a_reader_fetches_ahead_of_an_idle_consumer_up_to_its_budget() {
    let Some(process) = isolate() else { return };
    let input = batches(120, 10_000);
    for format in BINARY_FORMATS {
        println!("{format}");
        let file = grouped_file(format, &input);
        let source = Counting::new(file.clone());
        let budget = Budget::new(6 * MIB);
        let heap = HeapMeter::start(&process);
        let reader =
            blocking::Reader::open(Source::ranged(source.clone()), reading(&budget)).unwrap();
        process.wait_until_idle();
        assert!(heap.used() > 2 * MIB, "it does not read ahead");
        assert!((MIB / 2..file.len() * 3 / 4).contains(&source.fetched()));
        assert_eq!(
            reader.map(|batch| batch.unwrap().num_rows()).sum::<usize>(),
            1_200_000
        );
        heap.assert_peak_within(budget.limit() + 3 * MIB);
        eventually("the budget is empty", || budget.used() == 0);
    }
}

#[test]
fn a_stalled_destination_stalls_the_source() {
    let Some(process) = isolate() else { return };
    let input = grouped_file(Format::IpcStream, &batches(150, 10_000));
    for format in FORMATS {
        println!("{format}");
        let (source, given) = counted_pipe(&input);
        let pipe = stalled_pipe();
        let budget = Budget::new(4 * MIB);
        let heap = HeapMeter::start(&process);
        let mut reader = block_on(Reader::open(source, reading(&budget))).unwrap();
        let destination = Destination::writer(pipe.clone());
        let mut writer = Writer::create(destination, schema(), writing(format, &budget)).unwrap();
        let job = std::thread::spawn(move || {
            block_on(async {
                while let Some(batch) = reader.next().await {
                    writer.write(batch.unwrap()).await?;
                    writer.end_group().await?;
                }
                writer.finish().await
            })
        });
        process.wait_until_idle();
        assert!(budget.used() > 2 * MIB, "{budget:?}");
        assert!(given.load(Ordering::SeqCst) < input.len() / 2);
        assert!(!job.is_finished());
        pipe.resume();
        assert_eq!(job.join().unwrap().unwrap().rows, 1_500_000);
        // A batch takes about three times its size as JSON.
        let units = if format == Format::Jsonl { 3 } else { 2 };
        heap.assert_peak_within(budget.limit() + units * MIB);
    }
}

#[test]
fn writers_that_share_a_small_budget_spill_and_write_the_same_bytes() {
    let Some(process) = isolate() else { return };
    let input = batches(30, 20_000);
    let write_together = |budget: Budget| {
        let files = [(); 4].map(|()| MemoryFile::new());
        let heap = HeapMeter::start(&process);
        let mut writers = files.each_ref().map(|file| {
            blocking::Writer::create(file, schema(), writing(Format::Parquet, &budget)).unwrap()
        });
        for batch in &input {
            for writer in &mut writers {
                writer.write(batch.clone()).unwrap();
            }
        }
        process.wait_until_idle();
        let held = heap.used();
        for writer in &mut writers {
            writer.finish().unwrap();
        }
        (files.map(|file| file.bytes().unwrap()), held)
    };
    let (expected, held_with_room) = write_together(Budget::new(1024 * MIB));
    let (spilled, held) = write_together(Budget::new(2 * MIB));
    assert!(spilled == expected);
    let written: usize = spilled.iter().map(Bytes::len).sum();
    assert!(held_with_room > written * 2 / 3, "{held_with_room}");
    assert!(
        held < written * 2 / 3,
        "{held} of {written} bytes were held"
    );
}

#[test]
fn many_pipelines_finish_on_one_thread_and_one_byte() {
    let budget = Budget::new(1);
    let input = batches(6, 300);
    let pipeline = async |from, to| {
        let file = write(from, &schema(), &input, WriteOptions::new())?;
        let reader = Reader::open(
            file,
            reading(&budget).format(from).threads(1).batch_rows(100),
        )
        .await?;
        let output = MemoryFile::new();
        let mut writer = Writer::create(&output, reader.schema(), writing(to, &budget).threads(1))?;
        reader.forward(&mut writer).await?;
        read(output.bytes().unwrap(), ReadOptions::new().format(to))
    };
    let pairs = FORMATS
        .iter()
        .flat_map(|from| FORMATS.map(|to| pipeline(*from, to)));
    for (_, batches) in block_on(try_join_all(pairs)).unwrap() {
        assert_eq!(ids(&batches), (0..1800).collect::<Vec<_>>());
    }
    eventually("the budget is empty", || budget.used() == 0);
}

#[test]
fn a_writer_that_has_failed_keeps_nothing_of_the_budget() {
    let (directory, budget) = (tempfile::tempdir().unwrap(), Budget::default());
    let options = writing(Format::Parquet, &budget);
    let mut writer =
        blocking::Writer::create(directory.path().join("a"), schema(), options).unwrap();
    // From here on it is known to be staged, so small batches are held back.
    writer.flush().unwrap();
    writer.write(rows(0..3)).unwrap();
    writer.write(rows(0..3).project(&[0]).unwrap()).unwrap_err();
    eventually("an empty budget", || budget.used() == 0);
}

#[test]
fn columns_that_a_file_lacks_wait_for_the_budget() {
    let Some(process) = isolate() else { return };
    let file = grouped_file(Format::IpcStream, &[rows(0..100_000)]);
    let wide = Field::new("wide", DataType::FixedSizeBinary(2000), true);
    let wanted = Arc::new(Schema::new(vec![wide, schema().field(0).clone()]));
    let with_both =
        crate::support::write(Format::IpcStream, &wanted, &[], WriteOptions::new()).unwrap();
    let budget = Budget::new(8 * MIB);
    let heap = HeapMeter::start(&process);
    let reader = blocking::Reader::open(
        Source::many([file, with_both]),
        reading(&budget).schema(wanted),
    )
    .unwrap();
    let mut expected = 0..100_000;
    let mut max_batch = 0;
    for batch in reader.map(Result::unwrap) {
        process.wait_until_idle();
        assert_eq!(batch["wide"].null_count(), batch.num_rows());
        max_batch = max_batch.max(batch["wide"].get_buffer_memory_size());
        let count = batch.num_rows();
        assert!(ids(&[batch]).into_iter().eq(expected.by_ref().take(count)));
    }
    assert!(expected.is_empty());
    heap.assert_peak_within(budget.limit() + 2 * max_batch);
}

#[test]
fn the_batches_between_a_reader_and_a_writer_fit_in_their_budget() {
    let Some(process) = isolate() else { return };
    let input = grouped_file(Format::IpcFile, &vec![rows(0..60_000); 40]);
    let budget = Budget::new(24 * MIB);
    let pipe = stalled_pipe();
    let heap = HeapMeter::start(&process);
    let destination = Destination::writer(pipe.clone());
    let options = writing(Format::IpcStream, &budget);
    let mut writer = blocking::Writer::create(destination, schema(), options).unwrap();
    let source = Source::ranged(Counting::new(input.clone()));
    let reader = blocking::Reader::open(source, reading(&budget)).unwrap();
    let job = std::thread::spawn(move || {
        reader.for_each(|batch| writer.write(batch.unwrap()).unwrap());
        writer.finish().unwrap().rows
    });
    process.wait_until_idle();
    assert!((12 * MIB..24 * MIB).contains(&heap.used()), "{budget:?}");
    pipe.resume();
    assert_eq!(job.join().unwrap(), 2_400_000);
    heap.assert_peak_within(budget.limit() + 3 * MIB);
}
