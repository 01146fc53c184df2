//! The writers of CSV and JSON Lines.

mod directories;
mod fields;
mod output;
mod values;

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use tailrace::{Format, Result, WriteOptions};

fn set(settings: &[(&str, &str)]) -> WriteOptions {
    let set = |options: WriteOptions, (key, value): &(&str, &str)| options.set(key, value).unwrap();
    settings.iter().fold(WriteOptions::new(), set)
}

fn text(format: Format, batch: &RecordBatch, options: WriteOptions) -> Result<String> {
    let bytes = crate::support::write(
        format,
        &batch.schema(),
        std::slice::from_ref(batch),
        options,
    )?;
    Ok(String::from_utf8(bytes.into()).unwrap())
}

fn column(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("v", Arc::new(array) as _)]).unwrap()
}

/// The records of `text`, as the `csv` crate reads them.
fn records(text: &str, builder: &mut csv::ReaderBuilder) -> Vec<Vec<String>> {
    let records = builder
        .has_headers(false)
        .from_reader(text.as_bytes())
        .into_records();
    records
        .map(|record| record.unwrap().iter().map(str::to_owned).collect())
        .collect()
}
