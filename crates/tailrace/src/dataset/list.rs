//! Turns lists, folders, prefixes and globs into single files.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::glob::Pattern;
use super::hive::{self, Keys};
use crate::error::{Error, Result, error};
use crate::io::local::sys;
use crate::io::source::{Kind, Source};
use crate::options::ReadOptions;
use crate::runtime::spawn;

const LISTINGS_AT_ONCE: usize = 32;
const DELTA_LOG: &str = "_delta_log";

/// The files that a [`Reader`](crate::Reader) would read for `source`, in order. Each remembers its
/// `key=value` folders, so a [choice of them](Source::many) reads with the same columns.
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
    spawn(async move {
        let mut files = files(source, &options).await?;
        Keys::share(&mut files);
        Ok(files)
    })
    .await
}

/// Gives at least one file. It may block.
pub(crate) async fn files(source: Source, options: &ReadOptions) -> Result<Vec<Source>> {
    let (mut flat, mut pending) = (Vec::new(), vec![source]);
    while let Some(source) = pending.pop() {
        match source.kind {
            Kind::Many(sources) => pending.extend(sources.into_iter().rev()),
            _ => flat.push(source),
        }
    }
    if flat.is_empty() {
        return Err(error!(Usage, "the list of inputs is empty"));
    }
    if flat.len() == 1 {
        return expand_named(flat.remove(0), options).await;
    }
    let options = Arc::new(options.clone());
    let expansions = stream::iter(flat).map(|source| {
        let options = Arc::clone(&options);
        spawn(async move { expand_named(source, &options).await })
    });
    expansions
        .buffered(LISTINGS_AT_ONCE)
        .boxed()
        .try_concat()
        .await
}

async fn expand_named(source: Source, options: &ReadOptions) -> Result<Vec<Source>> {
    let name = source.name.clone();
    let expanded = expand(source, options).await;
    expanded.map_err(|error| error.in_file(&name))
}

#[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
async fn expand(source: Source, options: &ReadOptions) -> Result<Vec<Source>> {
    match &source.kind {
        Kind::Path { path, .. } if path.is_dir() => walk(path, &Pattern::default()),
        Kind::Path {
            path,
            may_be_glob: true,
        } if !path.exists() => match Pattern::split(&path.to_string_lossy())? {
            Some((folder, pattern)) if Path::new(".").join(folder).is_dir() => {
                walk(Path::new(folder), &pattern)
            }
            _ => Ok(vec![source]),
        },
        #[cfg(feature = "object-store")]
        Kind::Object(object) if source.size.is_none() => {
            object.clone().expand(source, options).await
        }
        _ => Ok(vec![source]),
    }
}

fn walk(root: &Path, pattern: &Pattern) -> Result<Vec<Source>> {
    let mut found = Vec::new();
    let mut folders = vec![(root.to_owned(), String::new(), 0)];
    let mut ancestors = Vec::new();
    while let Some((folder, prefix, depth)) = folders.pop() {
        let located = |cause| Error::from(cause).in_file(&folder.to_string_lossy());
        let place = Path::new(".").join(&folder);
        let identity = sys::file_id(&place).map_err(located)?;
        ancestors.truncate(depth);
        if ancestors.contains(&identity) {
            let cause = "a link leads back to a folder that holds it, so its rows would repeat";
            return Err(error!(Io, "{cause}").in_file(&folder.to_string_lossy()));
        }
        ancestors.push(identity);
        for entry in fs::read_dir(place).map_err(located)? {
            let name = entry.map_err(located)?.file_name();
            let (path, relative) = (
                folder.join(&name),
                format!("{prefix}{}", name.to_string_lossy()),
            );
            refuse_delta_table(&relative, pattern)?;
            if !pattern.enters(&relative) {
                continue;
            }
            // A link that leads nowhere is listed, so that reading it fails.
            let metadata = fs::metadata(&path);
            if metadata.as_ref().is_ok_and(fs::Metadata::is_dir) {
                folders.push((path, relative + "/", depth + 1));
            } else if pattern.takes(&relative) {
                let mut source = Source::from(path);
                source.size = metadata.ok().map(|metadata| metadata.len());
                found.push((relative, source));
            }
        }
    }
    in_name_order(found, pattern)
}

/// A Delta table's folder also holds the files of deleted and replaced rows.
pub(crate) fn refuse_delta_table(relative: &str, pattern: &Pattern) -> Result<()> {
    if pattern.is_whole_folder() && relative.split('/').any(|name| name == DELTA_LOG) {
        return Err(error!(
            Unsupported,
            "this holds a Delta table, whose log says which files count; \
             to read them all regardless, use a glob such as FOLDER/**/*.parquet"
        ));
    }
    Ok(())
}

pub(crate) fn in_name_order(
    mut found: Vec<(String, Source)>,
    pattern: &Pattern,
) -> Result<Vec<Source>> {
    if found.is_empty() {
        let cause = if pattern.is_whole_folder() {
            "there is no data file here"
        } else {
            "no file matches"
        };
        return Err(error!(NotFound, "{cause}"));
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    let with_partition = |(relative, mut source): (String, Source)| {
        source.partition = hive::in_path(&relative)?;
        Ok(source)
    };
    found.into_iter().map(with_partition).collect()
}
