//! Reading CSV and JSON Lines.

mod bad_input;
mod dialects;
mod json;
mod many;
mod oracles;
mod streams;
mod types;

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::SchemaRef;
use bytes::Bytes;
use tailrace::frontend::type_name;
use tailrace::{Error, Format, ReadOptions, Source};

use crate::support::read;

fn csv(settings: &[&str]) -> ReadOptions {
    let pairs = settings.iter().map(|it| it.split_once('=').unwrap());
    let options = ReadOptions::new().format(Format::Csv);
    pairs.fold(options, |options, (key, value)| {
        options.set(key, value).unwrap()
    })
}

fn jsonl() -> ReadOptions {
    ReadOptions::new().format(Format::Jsonl)
}

fn memory(text: impl AsRef<[u8]>) -> Source {
    Bytes::copy_from_slice(text.as_ref()).into()
}

fn pipe(text: impl AsRef<[u8]>) -> Source {
    Source::reader(futures::io::Cursor::new(text.as_ref().to_vec()))
}

/// The columns as `name: type`, and the rows with `|` between their values and `∅` for a null.
#[derive(Debug, PartialEq)]
struct Table {
    columns: String,
    rows: Vec<String>,
}

impl Table {
    fn new(schema: &SchemaRef, batches: &[RecordBatch]) -> Self {
        let columns = schema
            .fields()
            .iter()
            .map(|field| match field.extension_type_name() {
                Some(name) => format!("{}: {name}", field.name()),
                None => format!("{}: {}", field.name(), type_name(field.data_type())),
            });
        let options = FormatOptions::new().with_null("∅");
        let rows = batches.iter().flat_map(|batch| {
            let columns = batch.columns().iter();
            let columns =
                Vec::from_iter(columns.map(|it| ArrayFormatter::try_new(it, &options).unwrap()));
            (0..batch.num_rows()).map(move |row| {
                Vec::from_iter(columns.iter().map(|it| it.value(row).to_string())).join("|")
            })
        });
        Self {
            columns: Vec::from_iter(columns).join(", "),
            rows: rows.collect(),
        }
    }

    #[track_caller]
    fn of(source: impl Into<Source>, options: ReadOptions) -> Self {
        let (schema, batches) = read(source, options).unwrap();
        Self::new(&schema, &batches)
    }

    #[track_caller]
    fn is(&self, columns: &str, rows: &[&str]) {
        assert_eq!(
            (&*self.columns, &self.rows),
            (
                columns,
                &Vec::from_iter(rows.iter().map(|it| (*it).to_owned()))
            )
        );
    }
}

#[track_caller]
fn failure(source: impl Into<Source>, options: ReadOptions) -> Error {
    match read(source, options) {
        Ok((schema, batches)) => panic!(
            "it read {:?}",
            Table::new(&schema, &batches[..batches.len().min(1)])
        ),
        Err(error) => error,
    }
}

#[track_caller]
fn assert_says(error: &Error, words: &[&str]) {
    let message = error.to_string();
    assert!(
        words.iter().all(|word| message.contains(word)),
        "{message} lacks one of {words:?}"
    );
}

/// A header, and so many rows of `id,note` that they span several chunks.
fn long_csv(rows: usize) -> String {
    let rows = (0..rows).map(|id| format!("{id},\"note {id}\n, continued\"\n"));
    rows.fold("id,note\n".to_owned(), |all, row| all + &row)
}
