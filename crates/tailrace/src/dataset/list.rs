//! Turns lists, directories, prefixes and globs into single files.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tracing::{Instrument, debug_span};

use super::directory::Lister;
use super::file::DataFile;
use super::hive::{PartitionKeys, differing_keys};
use super::pruned_listing::{self, Pruned};
use super::source::{Content, Source};
use crate::commit::marker::{is_marker, unfinished};
use crate::error::{Result, error};
use crate::format::Format;
use crate::io::local::path::{names_in, parent_of, partition_of};
use crate::io::source::address::Address;
use crate::io::source::directory::Entry;
use crate::io::source::{FoundFile, Resolved, SourceOptions};
use crate::options::ReadOptions;
use crate::runtime::spawn;
use crate::settings::by_format::Effect;

const LISTINGS_AT_ONCE: usize = 32;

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
        // A copy keeps no bytes that came with the look-up, which may be stale when it is read.
        if let [file] = &mut files[..]
            && let Some(copy) = file.try_clone()
        {
            *file = copy;
        }
        check_some_file_fits(&files, &options)?;
        let keys = Arc::new(PartitionKeys::of(&files));
        for file in &mut files {
            file.listed_keys = Some(Arc::clone(&keys));
            file.found_in = None;
        }
        Ok(files.into_iter().map(Source::listed).collect())
    };
    spawn(listing).await
}

/// Gives at least one file. It may block.
pub(crate) async fn list_files(source: Source, options: &SourceOptions) -> Result<Vec<DataFile>> {
    list_each(flatten(source), options).await
}

/// The same, but of one directory it may leave out those in it that the filter rules out.
pub(super) async fn list_pruned(
    source: Source,
    options: &ReadOptions,
) -> Result<(Vec<DataFile>, Option<Pruned>)> {
    let (mut sources, listing) = (flatten(source), options.into());
    if sources.len() != 1 {
        return Ok((list_each(sources, &listing).await?, None));
    }
    let expanded = expand(sources.remove(0), &listing, Expansion::Pruned(options)).await?;
    Ok((expanded.files, expanded.pruned))
}

async fn list_each(mut sources: Vec<Single>, options: &SourceOptions) -> Result<Vec<DataFile>> {
    if sources.is_empty() {
        return Err(error!(Usage, "the list of inputs is empty"));
    }
    if sources.len() == 1 {
        return Ok(expand(sources.remove(0), options, Expansion::Whole)
            .await?
            .files);
    }
    let options = Arc::new(options.clone());
    let listings = stream::iter(sources).map(|source| {
        let options = Arc::clone(&options);
        spawn(async move { expand(source, &options, Expansion::OneOfMany).await })
    });
    let mut inputs: Vec<_> = listings
        .buffered(LISTINGS_AT_ONCE)
        .boxed()
        .try_collect()
        .await?;
    confirm_partitions(&mut inputs, &options).await?;
    refuse_markers_beside(&inputs)?;
    let placed = inputs
        .iter_mut()
        .filter_map(|input| Some((input.path.take()?, &mut input.files)));
    let (paths, files): (Vec<_>, Vec<_>) = placed.unzip();
    for (outer, files) in differing_keys(&paths).into_iter().zip(files) {
        for file in files {
            file.partition.splice(..0, outer.iter().cloned());
        }
    }
    Ok(inputs.into_iter().flat_map(|input| input.files).collect())
}

/// What one source turned into.
struct Expanded {
    files: Vec<DataFile>,
    /// The whole path or URL of its file, or of its directory with a final slash. There is none if
    /// it has its partition values already.
    path: Option<String>,
    pruned: Option<Pruned>,
    /// In place of `files`, for a partition that is one of many inputs.
    unconfirmed: Option<Unconfirmed>,
}

/// The first listing of a partition.
struct Unconfirmed {
    name: String,
    lister: Lister,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
enum Expansion<'a> {
    Whole,
    /// A directory is pruned by the filter of these options.
    Pruned(&'a ReadOptions),
    OneOfMany,
}

/// A shell may name thousands of partitions of one directory. That is searched for a marker only once,
/// between the first and the second listing of them all.
async fn confirm_partitions(inputs: &mut [Expanded], options: &Arc<SourceOptions>) -> Result<()> {
    let (mut parents, mut partitions) = (HashSet::new(), Vec::new());
    for (index, input) in inputs.iter_mut().enumerate() {
        let Some(partition) = input.unconfirmed.take() else {
            continue;
        };
        if parents.insert(partition.lister.partition_of()) {
            let checked = partition.lister.refuse_markers_above().await;
            checked.map_err(|error| error.in_file(&partition.name))?;
        }
        partitions.push((index, partition));
    }
    let listings = stream::iter(partitions).map(|(index, partition)| {
        let options = Arc::clone(options);
        spawn(async move {
            let files = partition.lister.confirm(partition.entries, &options).await;
            Ok((
                index,
                files.map_err(|error| error.in_file(&partition.name))?,
            ))
        })
    });
    let mut listings = listings.buffered(LISTINGS_AT_ONCE).boxed();
    while let Some((index, files)) = listings.try_next().await? {
        inputs[index].files = files;
    }
    Ok(())
}

/// A shell expands a glob before tailrace sees it, and may do so in the middle of a replacement.
fn refuse_markers_beside(inputs: &[Expanded]) -> Result<()> {
    let files = inputs.iter().flat_map(|input| &input.files);
    let named = files.filter(|file| file.found_in.is_none() && file.planned_schema.is_none());
    let mut seen = HashSet::new();
    for file in named {
        if let Some(Address::Path(path)) = file.backend.address()
            && seen.insert(parent_of(&path).to_owned())
        {
            let above = partition_of(parent_of(&path)).into_iter();
            let unseen = above.filter(|above| seen.insert(above.clone()));
            let mut names = unseen
                .flat_map(|it| names_in(&it))
                .chain(names_in(parent_of(&path)));
            if let Some(marker) = names.find(|name| is_marker(name)) {
                return Err(unfinished(&marker).in_file(&file.name));
            }
        }
    }
    Ok(())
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

async fn expand(
    source: Single,
    options: &SourceOptions,
    expansion: Expansion<'_>,
) -> Result<Expanded> {
    let file = match source {
        Single::Listed(file) => {
            return Ok(Expanded {
                files: vec![file],
                path: None,
                pruned: None,
                unconfirmed: None,
            });
        }
        Single::Unlisted(file) => file,
    };
    let name = file.name.clone();
    let listing = async move {
        let mut path = file.backend.address().map(|address| address.with_slashes());
        let mut expected = file.expected(options);
        // Nothing bounds what many inputs would hold until their turns.
        expected.may_have_footer &= !matches!(expansion, Expansion::OneOfMany);
        let resolving = file.backend.resolve(expected, options);
        let resolved = resolving.await?;
        let (mut pruned, mut unconfirmed) = (None, None);
        let files = match resolved {
            Resolved::File => vec![file],
            Resolved::Found(found) => vec![DataFile::new(file.name, found)],
            Resolved::Directory { directory, glob } => {
                let lister = Lister::new(directory, glob, options).await?;
                let below = lister.glob.clone();
                let files;
                (files, pruned) = match expansion {
                    Expansion::Pruned(reading) => pruned_listing::list(lister, reading).await?,
                    Expansion::OneOfMany if lister.partition_of().is_some() => {
                        let entries = lister.unless_in_table(lister.list("")).await?.entries;
                        let name = file.name;
                        unconfirmed = Some(Unconfirmed {
                            name,
                            lister,
                            entries,
                        });
                        (Vec::new(), None)
                    }
                    _ => (lister.all_files(options).await?, None),
                };
                let above = |path: String| {
                    format!(
                        "{}/",
                        path.trim_end_matches('/')
                            .strip_suffix(&below)
                            .unwrap_or(&path)
                    )
                };
                path = path.map(above);
                files
            }
        };
        Ok::<_, crate::error::Error>(Expanded {
            files,
            path,
            pruned,
            unconfirmed,
        })
    };
    let expanded = listing.instrument(debug_span!("list", source = name)).await;
    expanded.map_err(|error| error.in_file(&name))
}

/// Fails if options were given for a format that no file's name allows.
pub(super) fn check_some_file_fits(files: &[DataFile], options: &ReadOptions) -> Result<()> {
    for title in options.by_format.formats(Effect::Tuning) {
        let may_fit = |file: &DataFile| {
            options
                .format
                .or(Format::of_name(&file.name))
                .is_none_or(|it| it.entry().title == title)
        };
        if !files.iter().any(may_fit) {
            return Err(error!(
                Usage,
                "an option for {title} was given, and the input has no such file"
            ));
        }
    }
    Ok(())
}
