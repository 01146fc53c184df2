//! Turns lists, directories, prefixes and globs into single files.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tracing::{Instrument, debug, debug_span};

use super::file::DataFile;
use super::glob::PathPattern;
use super::hive::{self, PartitionKeys};
use super::source::{Content, Source};
use crate::error::{Result, error};
use crate::io::source::directory::{Directory, PathFilter};
use crate::io::source::{FoundFile, Resolved, SourceOptions};
use crate::options::ReadOptions;
use crate::runtime::spawn;

const LISTINGS_AT_ONCE: usize = 32;
const DELTA_LOG: &str = "_delta_log";

/// The files that a [`Reader`](crate::Reader) would read for `source`, in order. Each keeps its Hive
/// partition values, so [any subset](Source::many) of them reads with the same columns.
///
/// It is safe to cancel.
///
/// ```no_run
/// use tailrace::{ReadOptions, Reader, Source};
///
/// async fn last_ten() -> tailrace::Result<Reader> {
///     let files = tailrace::list("events/", ReadOptions::new()).await?;
///     Reader::open(Source::many(files.into_iter().rev().take(10)), ReadOptions::new()).await
/// }
/// ```
pub async fn list(source: impl Into<Source>, options: ReadOptions) -> Result<Vec<Source>> {
    let source = source.into();
    let listing = async move {
        let mut files = list_files(source, &SourceOptions::from(&options)).await?;
        let keys = Arc::new(PartitionKeys::of(&files));
        for file in &mut files {
            file.listed_keys = Some(Arc::clone(&keys));
        }
        Ok(files.into_iter().map(Source::listed).collect())
    };
    spawn(listing).await
}

/// Gives at least one file. It may block.
pub(crate) async fn list_files(source: Source, options: &SourceOptions) -> Result<Vec<DataFile>> {
    let mut sources = flatten(source);
    if sources.is_empty() {
        return Err(error!(Usage, "the list of inputs is empty"));
    }
    if sources.len() == 1 {
        return expand(sources.remove(0), options).await;
    }
    let options = Arc::new(options.clone());
    let listings = stream::iter(sources).map(|source| {
        let options = Arc::clone(&options);
        spawn(async move { expand(source, &options).await })
    });
    listings
        .buffered(LISTINGS_AT_ONCE)
        .boxed()
        .try_concat()
        .await
}

/// A source that is not a list of others.
enum Single {
    Listed(DataFile),
    /// Listing may turn it into any number of files.
    Unlisted(DataFile),
}

fn flatten(source: Source) -> Vec<Single> {
    let mut flat = Vec::new();
    let mut pending = vec![source];
    while let Some(source) = pending.pop() {
        match source.content {
            Content::Many(sources) => pending.extend(sources.into_iter().rev()),
            // The caller may have set the name or the size since it was listed.
            Content::Listed(file) => flat.push(Single::Listed(DataFile {
                name: source.name,
                size: source.size,
                ..*file
            })),
            Content::Unlisted(backend) => {
                let found = FoundFile {
                    backend,
                    size: source.size,
                    version: None,
                };
                flat.push(Single::Unlisted(DataFile::new(source.name, found)));
            }
        }
    }
    flat
}

async fn expand(source: Single, options: &SourceOptions) -> Result<Vec<DataFile>> {
    let file = match source {
        Single::Listed(file) => return Ok(vec![file]),
        Single::Unlisted(file) => file,
    };
    let name = file.name.clone();
    let listing = async move {
        let resolving = file.backend.resolve(file.size, options);
        let resolved = resolving.await?;
        match resolved {
            Resolved::File => Ok(vec![file]),
            Resolved::Found(found) => Ok(vec![DataFile::new(file.name, found)]),
            Resolved::Directory { directory, glob } => list_directory(directory, glob).await,
        }
    };
    let files = listing.instrument(debug_span!("list", source = name)).await;
    files.map_err(|error| error.in_file(&name))
}

/// The data files under `directory`, in the order of their paths.
async fn list_directory(
    directory: Box<dyn Directory>,
    glob: Option<String>,
) -> Result<Vec<DataFile>> {
    let filter = DataFileFilter {
        pattern: PathPattern::parse(glob.as_deref().unwrap_or(""))?,
        refuses_delta: glob.is_none(),
    };
    let mut entries = directory.list(&filter).await?;
    debug!(files = entries.len(), "listed");
    if entries.is_empty() {
        return Err(match glob {
            Some(_) => error!(NotFound, "no file matches"),
            None => error!(NotFound, "there is no data file here"),
        });
    }
    entries.sort_by(|a, b| a.relative.cmp(&b.relative));
    let files = entries.into_iter().map(|entry| {
        Ok(DataFile {
            partition: hive::parse_path(&entry.relative)?,
            ..DataFile::new(entry.name, entry.file)
        })
    });
    files.collect()
}

struct DataFileFilter {
    pattern: PathPattern,
    /// A Delta table's directory also holds the files of deleted and replaced rows.
    refuses_delta: bool,
}

impl PathFilter for DataFileFilter {
    fn enters(&self, relative: &str) -> Result<bool> {
        if self.refuses_delta && relative.split('/').any(|name| name == DELTA_LOG) {
            return Err(error!(
                Unsupported,
                "this holds a Delta table, whose log says which files count; \
                 to read them all regardless, use a glob such as DIRECTORY/**/*.parquet"
            ));
        }
        Ok(self.pattern.may_match_under(relative))
    }

    fn takes(&self, relative: &str) -> bool {
        self.pattern.matches(relative)
    }
}
