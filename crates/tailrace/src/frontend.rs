//! What the command line, the Python package and the benchmarks need beyond the public API. It may
//! change in any release.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use arrow_schema::{DataType, FieldRef, SchemaRef};

pub use crate::array::copy::{copy_array, copy_batch};
use crate::array::types;
pub use crate::commit::clean::settle_replacements;
use crate::compress::{Codec, Method};
use crate::dataset::scan::Goal;
use crate::dataset::source::Source;
use crate::dataset::split::Split;
use crate::dataset::table::Scan;
use crate::error::{Error, Result};
use crate::filter::Literal;
use crate::format::Format;
#[cfg(feature = "jsonl")]
pub use crate::format::jsonl::{JsonLines, Printed};
#[cfg(feature = "jsonl")]
pub use crate::format::text::write::json::is_unprintable;
use crate::io::destination::Destination;
pub use crate::options::common::Options;
pub use crate::options::spec::{OptionSpec, Scope, Setter, format_names, is_sequential};
use crate::options::{Inputs, ReadOptions, WriteOptions};
use crate::read::{Dataset, Reader};
pub use crate::read::{FileCount, checked_schema, inspect_each};
use crate::runtime::{self, budget::Budget};
pub use crate::schema::record::SchemaRecord;
use crate::schema::table_metadata;
pub use crate::schema::text::{schema_from_text, schema_to_text};
pub use crate::schema::type_name::{shown_children, type_name};
pub use crate::schema::type_parser::parse_type;
use crate::write::Writer;

/// The size of a budget that the user does not set.
pub const DEFAULT_BUDGET_BYTES: usize = Budget::DEFAULT_BYTES;

/// Every format's title, as a list in a sentence.
pub fn format_titles() -> String {
    Format::all_titles()
}

/// What `format` calls one group of rows, and several.
pub fn group_nouns(format: Format) -> Result<(&'static str, &'static str)> {
    Ok(format.codec()?.group_nouns)
}

/// What `format` calls `codec`.
pub fn codec_name(format: Format, codec: Codec) -> String {
    match (format, codec) {
        (Format::Avro, Codec::Gzip) => "deflate".to_owned(),
        _ => codec.to_string(),
    }
}

/// Raw blocks of the two compressors that are written here.
#[derive(Clone, Copy)]
pub struct Blocks(Method);

impl Blocks {
    /// Each starts with its length.
    pub const SNAPPY: Self = Self(Method::Snappy);
    /// Without a frame.
    pub const LZ4: Self = Self(Method::Lz4Block);

    /// Appends the block for `input`.
    pub fn compress(self, input: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.0.compress(None, input, out)
    }

    /// Appends the `len` bytes of `block`.
    pub fn decompress(self, block: &[u8], len: usize, out: &mut Vec<u8>) -> Result<()> {
        self.0.decompress_exact(block, len, out)
    }
}

/// Whether a writer with these options would write a directory of files to `output`.
pub fn is_directory(output: &Destination, options: &WriteOptions) -> bool {
    output.is_directory(options)
}

/// The format that a writer with these options would write to `output`.
pub fn output_format(output: &Destination, options: &WriteOptions) -> Option<Format> {
    options.format_for(output.name(), output.is_directory(options))
}

/// Whether `format` is text, unless it is compressed.
pub fn is_text(format: Format) -> bool {
    format.is_text()
}

/// The format that the extension of a file's `name` stands for.
pub fn format_of_name(name: &str) -> Option<Format> {
    Format::of_name(name)
}

/// Has a reader put its temporary files where the writer to `output` does, unless it was told where.
pub fn spill_beside(mut options: ReadOptions, output: &Destination) -> ReadOptions {
    options
        .spill_place
        .get_or_insert_with(|| output.backend.spill_place());
    options
}

/// Tells a writer that it gets the rows of `reader` as they are, and that nobody asks it to roll.
pub fn plain_copy(options: WriteOptions, reader: &Reader) -> WriteOptions {
    let mut options = options.input(reader);
    options.is_plain_copy = true;
    options.order_probe = reader.order_probe.clone();
    options.keeps_dictionaries = reader.reads_all_rows;
    options
}

/// Waits for `input`. Meanwhile `writer` sends on what it has, and its failure ends the wait.
pub async fn wait_for_input<T, E: Into<Error>>(
    input: impl Future<Output = Result<T, E>>,
    writer: &mut Writer,
) -> Result<T> {
    let mut input = pin!(input);
    poll_fn(|cx| match input.as_mut().poll(cx) {
        Poll::Ready(outcome) => Poll::Ready(outcome.map_err(Into::into)),
        Poll::Pending => {
            ready!(writer.poll_flushed(cx))?;
            Poll::Pending
        }
    })
    .await
}

/// Waits until `writer` fails or is aborted, for a caller that waits for input in another language.
pub fn failure_of(writer: &Writer) -> impl Future<Output = Error> + Send + use<> {
    writer.failure()
}

/// For a reader whose writer has the same sort. It keeps its own only to give the top rows.
pub fn leave_sort_to_writer(mut options: ReadOptions) -> ReadOptions {
    options.sort_by.take_if(|_| options.limit.is_none());
    options
}

/// Tells a writer that every dictionary is an enum, though its field does not say so.
pub fn dictionaries_are_enums(mut options: WriteOptions) -> WriteOptions {
    options.keeps_dictionaries = true;
    options
}

/// The schema of one input, to be given to another: without what is true only of its own rows.
pub fn as_template(mut schema: SchemaRef) -> SchemaRef {
    table_metadata::for_many_files(&mut Arc::make_mut(&mut schema).metadata, false);
    schema
}

/// The rows that pass the filter of `options`, in each file that had to be opened.
pub fn count_each(source: Source, options: ReadOptions) -> Result<Vec<FileCount>> {
    // A cast must name a column that is read.
    let cast = Vec::from_iter(options.casts.iter().map(|(name, _)| name.clone()));
    runtime::block_on(async {
        let reader = Reader::open_for(Goal::Count, source, options.columns(cast)).await?;
        reader.count_each().await
    })
}

/// One split from which another process opens the same dataset, with the same options. No file is read
/// for it. It may block.
pub fn whole_split(dataset: &Dataset) -> Result<Split> {
    dataset.0.as_split()
}

/// Lets a scan give strings and binaries as views, which spares Polars converting them.
pub fn preferring_views(mut scan: Scan) -> Scan {
    scan.prefers_views = true;
    scan
}

/// A number with any count of digits, and perhaps a point or an exponent.
pub fn number_literal(digits: &str) -> Option<Literal> {
    Literal::number(digits)
}

/// A length of time, which may be longer than an array can hold.
pub fn interval_literal(nanoseconds: i128) -> Literal {
    Literal::interval(nanoseconds)
}

/// A UUID, which unlike its bytes is never compared with text.
pub fn uuid_literal(bytes: [u8; 16]) -> Literal {
    Literal::uuid(bytes)
}

/// For one of two inputs that get the same options: it need not have the columns that are excluded or renamed.
pub fn for_either_input(mut options: ReadOptions) -> ReadOptions {
    options.may_lack_names = true;
    options
}

/// A column to exclude or rename that neither of [two such inputs](for_either_input) has.
pub fn unmet_in_both<'a>(left: &'a Dataset, right: &Dataset) -> Option<&'a String> {
    let mut unmet = left.0.table.unmet_names();
    unmet.find(|name| right.0.table.unmet_names().any(|other| other == *name))
}

/// Where a reader's rows come from.
#[derive(Clone)]
pub struct Origin(Arc<Inputs>);

impl Origin {
    /// That of `reader`.
    pub fn of(reader: &Reader) -> Self {
        Self(Arc::new(reader.inputs.clone()))
    }

    /// Like [`WriteOptions::input`], for a writer that has begun.
    pub fn announce(&self, writer: &mut Writer) -> Result<()> {
        writer.check_inputs(&self.0)
    }
}

/// The fields directly under a type. A dictionary has those of its values.
pub fn children(data_type: &DataType) -> Vec<&FieldRef> {
    types::children(data_type)
}

/// The type of the values behind any dictionary or run-end encoding.
pub fn value_type(data_type: &DataType) -> &DataType {
    types::value_type(data_type)
}

/// Locks `mutex`, even if a panic has poisoned it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    runtime::lock(mutex)
}

/// Returns to the executor once.
pub async fn yield_now() {
    runtime::yield_now().await;
}

/// Polls on this thread until the result is ready or `timeout` has passed.
pub fn poll_with_timeout<T>(
    timeout: Duration,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let deadline = Instant::now() + timeout;
    let (parker, unparker) = parking::pair();
    let waker = Waker::from(unparker);
    loop {
        let outcome = poll(&mut Context::from_waker(&waker));
        // The clock is read first, since parking never times out on a future that wakes itself.
        if outcome.is_ready() || Instant::now() >= deadline || !parker.park_deadline(deadline) {
            return outcome;
        }
    }
}
