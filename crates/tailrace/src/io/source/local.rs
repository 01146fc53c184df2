//! Local files, directories and standard input as sources.

use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{self, BoxFuture};
use futures::io::AllowStdIo;

use super::address::Address;
use super::directory::{Directory, Entry, PathFilter, split_glob};
use super::pipe::Pipe;
use super::random_access::RandomAccess;
use super::{Expected, FoundFile, Opened, Resolved, SourceBackend, SourceOptions};
use crate::error::{Error, Result, error};
use crate::io::local::sys;

pub(crate) struct LocalPath {
    path: PathBuf,
    may_be_glob: bool,
}

impl LocalPath {
    pub(crate) fn literal(path: PathBuf) -> Self {
        Self {
            path,
            may_be_glob: false,
        }
    }

    /// A path that is a glob if it has a wildcard and nothing has that very name.
    pub(crate) fn or_glob(path: PathBuf) -> Self {
        Self {
            path,
            may_be_glob: true,
        }
    }

    fn as_directory(&self) -> Option<Resolved> {
        let resolved = |path: &Path, glob: Option<&str>| Resolved::Directory {
            directory: Box::new(LocalDirectory(path.to_owned())),
            glob: glob.map(str::to_owned),
        };
        if self.path.is_dir() {
            return Some(resolved(&self.path, None));
        }
        if !self.may_be_glob || self.path.exists() {
            return None;
        }
        let text = self.path.to_string_lossy();
        let (directory, glob) = split_glob(&text)?;
        let directory = Path::new(directory);
        let exists = or_current(directory).is_dir();
        exists.then(|| resolved(directory, Some(glob)))
    }
}

impl SourceBackend for LocalPath {
    fn resolve<'a>(
        &'a self,
        _: Option<u64>,
        _: &'a SourceOptions,
    ) -> BoxFuture<'a, Result<Resolved>> {
        future::ok(self.as_directory().unwrap_or(Resolved::File)).boxed()
    }

    fn open(
        self: Box<Self>,
        expected: Expected,
        _: &SourceOptions,
    ) -> BoxFuture<'_, Result<Opened>> {
        Box::pin(async move {
            let file = File::open(self.path)?;
            if expected.is_planned && expected.size != Some(file.metadata()?.len()) {
                return Err(error!(
                    Changed,
                    "the file has changed since the split was planned"
                ));
            }
            open_file(file)
        })
    }

    fn try_clone(&self) -> Option<Box<dyn SourceBackend>> {
        // A named pipe or a device gives its bytes only once.
        let can_reopen = self.path.is_file() || !self.path.exists();
        can_reopen.then(|| Box::new(Self::literal(self.path.clone())) as _)
    }

    fn address(&self) -> Option<Address> {
        std::path::absolute(&self.path).ok().map(Address::Path)
    }
}

pub(crate) struct Stdin;

impl SourceBackend for Stdin {
    fn open(self: Box<Self>, _: Expected, _: &SourceOptions) -> BoxFuture<'_, Result<Opened>> {
        Box::pin(async { open_file(sys::stdin()?) })
    }
}

fn open_file(mut file: File) -> Result<Opened> {
    let metadata = file.metadata()?;
    // Standard input may be a regular file of which another program has read the start.
    if metadata.is_file() && file.stream_position()? == 0 {
        return Ok(Opened::RandomAccess(RandomAccess::File {
            file: Arc::new(file),
            size: metadata.len(),
        }));
    }
    Ok(Opened::Pipe {
        pipe: Pipe::Reader(Box::pin(AllowStdIo::new(file))),
        ends_at_marker: false,
    })
}

struct LocalDirectory(PathBuf);

impl Directory for LocalDirectory {
    fn list(self: Box<Self>, filter: &dyn PathFilter) -> BoxFuture<'_, Result<Vec<Entry>>> {
        Box::pin(async move { walk(self.0, filter) })
    }
}

/// Walks depth first and follows symbolic links.
fn walk(root: PathBuf, filter: &dyn PathFilter) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut pending = vec![(root, String::new(), 0)];
    let mut ancestors = Vec::new();
    while let Some((directory, prefix, depth)) = pending.pop() {
        let located = |cause| Error::from(cause).in_file(&directory.to_string_lossy());
        let id = sys::file_id(&or_current(&directory)).map_err(located)?;
        ancestors.truncate(depth);
        if ancestors.contains(&id) {
            let cause = "a link leads back to a directory that holds it, so its rows would repeat";
            return Err(error!(Io, "{cause}").in_file(&directory.to_string_lossy()));
        }
        ancestors.push(id);
        for child in fs::read_dir(or_current(&directory)).map_err(located)? {
            let name = child.map_err(located)?.file_name();
            let relative = format!("{prefix}{}", name.to_string_lossy());
            if !filter.enters(&relative)? {
                continue;
            }
            let path = directory.join(name);
            // A broken link is listed too, so that reading it fails.
            let metadata = fs::metadata(&path).ok();
            if metadata.as_ref().is_some_and(fs::Metadata::is_dir) {
                pending.push((path, relative + "/", depth + 1));
            } else if filter.takes(&relative) {
                entries.push(Entry {
                    relative,
                    name: path.display().to_string(),
                    file: FoundFile {
                        backend: Box::new(LocalPath::literal(path)),
                        size: metadata.map(|metadata| metadata.len()),
                        version: None,
                    },
                });
            }
        }
    }
    Ok(entries)
}

/// The directory of a glob such as `*.parquet` is the empty path, which the system does not accept.
fn or_current(directory: &Path) -> PathBuf {
    Path::new(".").join(directory)
}
