//! Parts of an input that can each be read alone, on any machine.

use std::ops::Range;
use std::sync::Arc;

use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_ipc::convert::{IpcSchemaEncoder, try_fb_to_schema};
use arrow_ipc::writer::DictionaryTracker;
use arrow_schema::{Schema, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::list::files;
use super::open::Inputs;
use crate::error::{Result, error};
use crate::format::Splitting;
use crate::io::source::{Address, Source};
use crate::options::ReadOptions;
use crate::read::file::{InputFile, inspect};
use crate::runtime::budget::Budget;
use crate::runtime::spawn;
use crate::schema::projection::Columns;
use crate::version::Version;

const FILES_AT_ONCE: usize = 32;

/// A part of an input, as [`splits`] plans it. It converts into a [`Source`], to be read with the
/// options that planned it. It serialises with serde, and later releases read it from a format that
/// names its fields, such as JSON.
///
/// It holds paths or URLs as they were given, so keep it as secret as a signed URL in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    version: Version<1>,
    /// The whole input's schema as an IPC flatbuffer, in Base64.
    schema: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Piece {
    place: Address,
    size: u64,
    version: Option<String>,
    range: Range<u64>,
    partition: Vec<(String, Option<String>)>,
}

/// Plans `source` into splits of about `bytes` each, which together give every row once, in order.
///
/// Parquet splits between row groups, an IPC file between batches and Avro at any byte; an IPC
/// stream stays whole. Small files share a split. Every split gives the schema of the whole input.
/// Only paths and URLs can be split, since another machine must find them.
///
/// It is safe to cancel.
///
/// ```no_run
/// use tailrace::{ReadOptions, Reader};
///
/// # futures::executor::block_on(async {
/// for split in tailrace::splits("events/", ReadOptions::new(), 128 << 20).await? {
///     let reader = Reader::open(split, ReadOptions::new()).await?;
/// }
/// # Ok::<_, tailrace::Error>(()) });
/// ```
pub async fn splits(
    source: impl Into<Source>,
    options: ReadOptions,
    bytes: u64,
) -> Result<Vec<Split>> {
    let source = source.into();
    spawn(async move {
        if options.limit.is_some()
            || options.groups.is_some()
            || options.byte_range.is_some()
            || bytes == 0
        {
            return Err(error!(
                Usage,
                "splits need a size above zero, and no row limit, groups or byte range"
            ));
        }
        let files = files(source, &options).await?;
        if files.iter().any(|file| file.planned_schema.is_some()) {
            let cause = "a split cannot be split again; plan the input with a smaller size";
            return Err(error!(Usage, "{cause}"));
        }
        let planned: Vec<_> = files.iter().map(copy).collect::<Result<_>>()?;
        let budget = options.budget.clone().unwrap_or_default();
        let schema = Inputs::open(files, &options, &budget).await?.header.schema;
        let cut = |source| spawn(cut(source, options.clone(), bytes));
        let pieces: Vec<_> = stream::iter(planned)
            .map(cut)
            .buffered(FILES_AT_ONCE)
            .boxed()
            .try_concat()
            .await?;
        Ok(pack(pieces, &encode(&schema), bytes))
    })
    .await
}

fn cannot_split(source: &Source) -> crate::error::Error {
    error!(
        Usage,
        "only files and objects with a path or URL can be split"
    )
    .in_file(&source.name)
}

fn copy(source: &Source) -> Result<Source> {
    source.try_clone().ok_or_else(|| cannot_split(source))
}

/// Cuts one file into pieces.
async fn cut(source: Source, options: ReadOptions, bytes: u64) -> Result<Vec<Piece>> {
    let place = source.address().ok_or_else(|| cannot_split(&source))?;
    let (size, starts) = match source.size {
        Some(size) if size <= bytes => (size, Vec::new()),
        _ => {
            let again = copy(&source)?;
            starts(again, options, bytes).await?
        }
    };
    let piece = |range| Piece {
        place: place.clone(),
        size,
        version: source.version.clone(),
        range,
        partition: source.partition.clone(),
    };
    let ends = starts.iter().copied().chain([size]);
    Ok([0]
        .into_iter()
        .chain(starts.iter().copied())
        .zip(ends)
        .map(|(start, end)| piece(start..end))
        .collect())
}

/// A file's size, and where each of its pieces but the first starts.
async fn starts(source: Source, mut options: ReadOptions, bytes: u64) -> Result<(u64, Vec<u64>)> {
    let again = copy(&source)?;
    let (format, size) = InputFile::identify(again, &options, &Budget::default()).await?;
    let size = size.ok_or_else(|| cannot_split(&source))?;
    let share = size.div_ceil(size.div_ceil(bytes).max(1)).max(1);
    let mut starts = Vec::new();
    match format.codec()?.splitting {
        Splitting::Never => {}
        Splitting::AtAnyByte => starts.extend((share..size).step_by(share as usize)),
        Splitting::AtGroups => {
            // The chosen columns may be in other files, or in the names of folders.
            options.columns = Columns::IfPresent(Box::new(options.columns), None);
            let mut groups = inspect(source, options).await?.groups;
            groups.sort_by_key(|group| group.range.start);
            for group in groups.iter().skip(1) {
                // A group goes to the piece in which most of it lies.
                let last = starts.last().copied().unwrap_or(0);
                if group.range.start > last
                    && group.range.start.midpoint(group.range.end) - last > share
                {
                    starts.push(group.range.start);
                }
            }
        }
    }
    Ok((size, starts))
}

/// Lets neighbouring pieces share a split for as long as they fit.
fn pack(pieces: Vec<Piece>, schema: &str, bytes: u64) -> Vec<Split> {
    let (mut splits, mut filled): (Vec<Split>, u64) = (Vec::new(), 0);
    for piece in pieces {
        let length = piece.range.end - piece.range.start;
        filled += length;
        match splits.last_mut() {
            Some(split) if filled <= bytes => split.pieces.push(piece),
            _ => {
                splits.push(Split {
                    version: Version,
                    schema: schema.to_owned(),
                    pieces: vec![piece],
                });
                filled = length;
            }
        }
    }
    splits
}

fn encode(schema: &Schema) -> String {
    let mut dictionaries = DictionaryTracker::new(false);
    let message = IpcSchemaEncoder::new()
        .with_dictionary_tracker(&mut dictionaries)
        .schema_to_fb(schema);
    BASE64_STANDARD.encode(message.finished_data())
}

impl Split {
    /// The bytes of input that it covers.
    pub fn bytes(&self) -> u64 {
        self.pieces
            .iter()
            .map(|piece| piece.range.end.saturating_sub(piece.range.start))
            .sum()
    }

    fn schema(&self) -> Result<SchemaRef> {
        let message = BASE64_STANDARD.decode(&self.schema).ok();
        let schema = message
            .and_then(|message| try_fb_to_schema(arrow_ipc::root_as_schema(&message).ok()?).ok());
        schema
            .map(Arc::new)
            .ok_or_else(|| error!(Corrupt, "this split's schema is damaged"))
    }

    /// `find` gives the source at each address.
    pub(crate) fn into_source(self, find: impl Fn(Address) -> Source) -> Source {
        let schema = self.schema();
        let files = self.pieces.into_iter().map(|piece| {
            let mut source = find(piece.place);
            source.byte_range = Some(piece.range).filter(|range| *range != (0..piece.size));
            (source.size, source.version, source.partition) =
                (Some(piece.size), piece.version, piece.partition);
            source.planned_schema = Some(schema.clone());
            source
        });
        Source::many(files)
    }
}

impl From<Split> for Source {
    fn from(split: Split) -> Self {
        split.into_source(Address::into_source)
    }
}
