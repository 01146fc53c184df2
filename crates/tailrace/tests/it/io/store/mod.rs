//! Object stores and HTTP, against servers that the tests start on loopback.

mod concurrent;
mod faults;
mod http;
mod many;
mod own;
mod proxy;
mod pruning;
mod s3;
mod server;
mod settings;
mod suffix;

use arrow_array::RecordBatch;
use tailrace::blocking::Writer;
use tailrace::{Destination, ReadOptions, Result, Source, Summary, WriteOptions};

use crate::support::{read, tables};

/// As an IPC file, this many rows take three parts of [`PART`].
const LARGE: i64 = 500_000;
const PART: u64 = 5 << 20;

fn batches(rows: i64) -> Vec<RecordBatch> {
    tables::batches(10, rows / 10)
}

/// A writer that has accepted `rows` rows.
fn started(to: impl Into<Destination>, rows: i64, options: WriteOptions) -> Result<Writer> {
    let mut writer = Writer::create(to, tables::schema(), options)?;
    batches(rows)
        .into_iter()
        .try_for_each(|batch| writer.write(batch))?;
    Ok(writer)
}

fn upload(to: impl Into<Destination>, rows: i64, options: WriteOptions) -> Result<Summary> {
    started(to, rows, options)?.finish()
}

/// `keys` without the ids that make the names of appended and replacing files unique.
fn without_ids(keys: Vec<String>) -> Vec<String> {
    let without_id = |key: String| {
        let (stem, extension) = key.rsplit_once('.')?;
        let (start, id) = stem.rsplit_once('-')?;
        (id.len() == 16).then(|| format!("{start}.{extension}"))
    };
    keys.into_iter()
        .map(|key| without_id(key.clone()).unwrap_or(key))
        .collect()
}

#[track_caller]
fn assert_holds(source: impl Into<Source>, rows: i64, options: ReadOptions) {
    let (_, found) = read(source, options).unwrap();
    assert!(
        tables::ids(&found).into_iter().eq(0..rows),
        "the ids are not 0..{rows}"
    );
    let last = found.last().unwrap();
    let expected = tables::rows(rows - last.num_rows() as i64..rows);
    assert_eq!(last.columns(), expected.columns());
}
