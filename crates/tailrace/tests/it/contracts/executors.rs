//! Any executor will do, and its thread does no heavy work.

use std::path::Path;

use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt};
use tailrace::arrow_array::{RecordBatchReader, RecordBatchWriter};
use tailrace::{
    Destination, Format, ReadOptions, Reader, Result, Source, WriteOptions, Writer, blocking,
};

use super::mocks::{Recorder, pieces};
use crate::support::tables::{batches, grouped_file, ids, schema};
use crate::support::{BINARY_FORMATS, read};

async fn convert(source: Source, destination: Destination) -> Result<u64> {
    let reader = Reader::open(source, ReadOptions::new()).await?;
    let mut writer = Writer::create(
        destination,
        reader.schema(),
        WriteOptions::new().format(Format::Parquet),
    )?;
    reader.forward(&mut writer).await?;
    Ok(writer.finish().await?.rows)
}

/// Runs `job` from a file of each format to a Parquet file.
fn check(job: impl Fn(&Path, &Path) -> Result<u64>) {
    let directory = tempfile::tempdir().unwrap();
    let (from, to) = (directory.path().join("from"), directory.path().join("to"));
    for format in BINARY_FORMATS {
        std::fs::write(&from, grouped_file(format, &batches(10, 2000))).unwrap();
        assert_eq!(job(&from, &to).unwrap(), 20_000);
        assert_eq!(
            ids(&read(&to, ReadOptions::new()).unwrap().1),
            (0..20_000).collect::<Vec<_>>()
        );
        std::fs::remove_file(&to).unwrap();
    }
}

#[test]
fn under_block_on() {
    check(|from, to| block_on(convert(from.into(), to.into())));
}

#[test]
fn under_smol() {
    check(|from, to| smol::block_on(smol::spawn(convert(from.into(), to.into()))));
    check(|from, to| {
        smol::block_on(async {
            let (from, to) = (
                smol::fs::File::open(from).await?,
                smol::fs::File::create(to).await?,
            );
            convert(Source::seekable(from), Destination::writer(to)).await
        })
    });
}

#[test]
fn under_tokio() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    check(|from, to| {
        runtime
            .block_on(runtime.spawn(convert(from.into(), to.into())))
            .unwrap()
    });
}

#[cfg(feature = "tokio")]
#[test]
fn with_files_that_need_the_tokio_runtime() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    for source in [Source::tokio_reader, Source::tokio_seekable] {
        check(|from, to| {
            runtime.block_on(async {
                let (from, to) = (
                    tokio::fs::File::open(from).await?,
                    tokio::fs::File::create(to).await?,
                );
                convert(source(from), Destination::tokio_writer(to)).await
            })
        });
    }
}

#[test]
fn through_arrows_blocking_traits() {
    fn copy(reader: impl RecordBatchReader, mut writer: impl RecordBatchWriter) -> Result<u64> {
        let mut rows = 0;
        for batch in reader {
            let batch = batch?;
            rows += batch.num_rows() as u64;
            writer.write(&batch)?;
        }
        writer.close()?;
        Ok(rows)
    }
    check(|from, to| {
        let reader = blocking::Reader::open(
            Source::blocking_reader(std::fs::File::open(from)?),
            ReadOptions::new(),
        )?;
        let destination = Destination::blocking_writer(std::fs::File::create(to)?).named("to.pq");
        copy(
            reader,
            blocking::Writer::create(destination, schema(), WriteOptions::new())?,
        )
    });
}

#[test]
fn the_callers_thread_touches_neither_source_nor_destination() {
    let caller = std::thread::current().id();
    let file = grouped_file(Format::IpcStream, &batches(10, 2000));
    let chunks = futures::stream::iter(pieces(&file, 5000)).map(Ok);
    let chunks = chunks.inspect_ok(move |_| assert_ne!(std::thread::current().id(), caller));
    let pipe = Recorder::default();
    assert_eq!(
        block_on(convert(
            Source::stream(chunks),
            Destination::writer(pipe.clone())
        ))
        .unwrap(),
        20_000
    );
    let threads = &pipe.get().threads;
    assert!(!threads.is_empty() && !threads.contains(&caller));
}
