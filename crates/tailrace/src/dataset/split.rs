//! Parts of an input that can each be read alone, on any machine.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::Schema;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::decoder::FileOpener;
use super::file::DataFile;
use super::hive::PartitionValues;
use super::list::list_files;
use super::open::Dataset;
use super::source::Source;
use super::window::{Turn, Window};
use crate::error::{Error, Result, error};
use crate::format::Splitting;
use crate::io::source::address::Address;
use crate::io::source::{FoundFile, SourceBackend};
use crate::options::ReadOptions;
use crate::runtime::spawn;
use crate::schema::projection::MayLack;
use crate::schema::text::{schema_from_text, schema_to_text};
use crate::version::Version;

const FILES_AT_ONCE: usize = 32;
/// Where the metadata of a split's schema has the parse types of text, in the same form.
const TYPES_KEY: &str = "tailrace.parse-types";

/// A part of an input, as [`splits`] plans it. It converts into a [`Source`], to be read with the
/// options that planned it. It serialises with serde, and later releases read it from a format that
/// names its fields, such as JSON.
///
/// It holds paths or URLs as they were given, so keep it as secret as a signed URL in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    version: Version<1>,
    /// The whole input's schema as an IPC flatbuffer, in Base64. See `TYPES_KEY` too.
    schema: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Piece {
    #[serde(rename = "place")]
    address: Address,
    size: u64,
    version: Option<String>,
    range: Range<u64>,
    partition: PartitionValues,
}

/// Plans `source` into splits of about `bytes` each, which together give every row once, in order.
///
/// Parquet splits between row groups, an IPC file between batches, Avro at any byte and text between
/// rows; an IPC stream and compressed text stay whole. Small files share a split. Every split gives the schema of the whole input.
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
        let files = list_files(source, &(&options).into()).await?;
        if files.iter().any(|file| file.planned_schema.is_some()) {
            let cause = "a split cannot be split again; plan the input with a smaller size";
            return Err(error!(Usage, "{cause}"));
        }
        let planned: Vec<_> = files.iter().map(copy).collect::<Result<_>>()?;
        let Dataset { header, opener, .. } = Dataset::from_files(files, &options).await?;
        let mut opener = FileOpener::clone(&opener);
        let mut schema = Arc::unwrap_or_clone(header.schema);
        if let Some(types) = opener.request.types.clone() {
            schema
                .metadata
                .insert(TYPES_KEY.to_owned(), schema_to_text(&Schema::new(types)));
        }
        // The chosen columns may be in other files, or in the names of directories.
        opener.request.columns = options.columns.if_present(MayLack::Any);
        let window = Window::new(&opener.budget);
        let cut = |file| spawn(cut(file, opener.clone(), window.next_turn(), bytes));
        let pieces: Vec<_> = stream::iter(planned)
            .map(cut)
            .buffered(FILES_AT_ONCE)
            .boxed()
            .try_concat()
            .await?;
        Ok(pack(pieces, &schema_to_text(&schema), bytes))
    })
    .await
}

fn cannot_split(file: &DataFile) -> Error {
    error!(
        Usage,
        "only files and objects with a path or URL can be split"
    )
    .in_file(&file.name)
}

fn copy(file: &DataFile) -> Result<DataFile> {
    file.try_clone().ok_or_else(|| cannot_split(file))
}

/// Cuts one file into pieces.
async fn cut(mut file: DataFile, opener: FileOpener, turn: Turn, bytes: u64) -> Result<Vec<Piece>> {
    file.pin(&opener.source_options).await?;
    let address = file.backend.address().ok_or_else(|| cannot_split(&file))?;
    let (size, starts) = match file.size {
        Some(size) if size <= bytes => (size, Vec::new()),
        _ => starts(copy(&file)?, &opener, &turn, bytes).await?,
    };
    let bounds = [&[0], &starts[..], &[size]].concat();
    let pieces = bounds.windows(2).map(|bounds| Piece {
        address: address.clone(),
        size,
        version: file.version.clone(),
        range: bounds[0]..bounds[1],
        partition: file.partition.clone(),
    });
    Ok(pieces.collect())
}

/// A file's size, and where each of its pieces but the first starts.
async fn starts(
    file: DataFile,
    opener: &FileOpener,
    turn: &Turn,
    bytes: u64,
) -> Result<(u64, Vec<u64>)> {
    let (format, size) = opener.identify(copy(&file)?).await?;
    let size = size.ok_or_else(|| cannot_split(&file))?;
    let share = size.div_ceil(size.div_ceil(bytes).max(1)).max(1);
    let mut starts = Vec::new();
    match format.codec()?.splitting {
        Splitting::Never => {}
        Splitting::AtAnyByte => starts.extend((share..size).step_by(share as usize)),
        Splitting::AtGroups => {
            let mut groups = opener.inspect(file, Some(turn)).await?.groups;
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
    let mut splits: Vec<Split> = Vec::new();
    let mut filled = 0;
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

impl Split {
    /// The bytes of input that it covers.
    pub fn bytes(&self) -> u64 {
        self.pieces
            .iter()
            .map(|piece| piece.range.end.saturating_sub(piece.range.start))
            .sum()
    }

    /// `find` gives the back end for each address.
    pub(super) fn into_source(self, find: impl Fn(Address) -> Box<dyn SourceBackend>) -> Source {
        let decode = |text: &str| {
            schema_from_text(text).ok_or_else(|| error!(Corrupt, "this split's schema is damaged"))
        };
        let mut schema = decode(&self.schema);
        let types = schema
            .as_mut()
            .ok()
            .and_then(|it| it.metadata.remove(TYPES_KEY));
        let (schema, types) = (
            schema.map(Arc::new),
            types.map(|it| decode(&it).map(Arc::new)),
        );
        let files = self.pieces.into_iter().map(|piece| {
            let name = piece.address.name();
            let found = FoundFile {
                backend: find(piece.address),
                size: Some(piece.size),
                version: piece.version,
            };
            Source::listed(DataFile {
                byte_range: Some(piece.range).filter(|range| *range != (0..piece.size)),
                partition: piece.partition,
                planned_schema: Some(schema.clone()),
                planned_types: types.clone(),
                ..DataFile::new(name, found)
            })
        });
        Source::many(files)
    }
}

impl From<Split> for Source {
    fn from(split: Split) -> Self {
        split.into_source(Address::into_backend)
    }
}
