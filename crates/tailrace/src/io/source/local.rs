//! Local files, directories and standard input as sources.

use std::fs::{self, File, Metadata};
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::io::AllowStdIo;

use super::address::Address;
use super::directory::{Children, Directory, Entry, Listing, PathFilter, split_glob};
use super::pipe::Pipe;
use super::random_access::{RandomAccess, SMALL_FILE_BYTES};
use super::{Expected, FoundFile, Opened, Resolved, SourceBackend, SourceOptions};
use crate::error::{Error, Result, error};
use crate::io::local::file::read_range;
use crate::io::local::input_file::{InputFile, is_as_planned, version};
use crate::io::local::path::{self, AnchoredPath};
use crate::io::local::sys::{self, FileId};
use crate::io::table_format::Table;

pub(crate) struct LocalPath {
    path: AnchoredPath,
    may_be_glob: bool,
    /// Whether it was found to be a regular file.
    is_regular: bool,
}

impl LocalPath {
    pub(crate) fn literal(path: PathBuf) -> Self {
        Self {
            path: AnchoredPath::new(path),
            may_be_glob: false,
            is_regular: false,
        }
    }

    /// A path that is a glob if it has a wildcard and nothing has that very name.
    pub(crate) fn or_glob(path: PathBuf) -> Self {
        Self {
            may_be_glob: true,
            ..Self::literal(path)
        }
    }

    fn metadata(&self) -> Option<io::Result<Metadata>> {
        path::metadata_unless_device(&self.path.absolute())
    }

    fn as_glob(&self) -> Option<Resolved> {
        let text = sys::with_slashes(&self.path.given);
        let (directory, glob) = split_glob(&text).filter(|_| self.may_be_glob)?;
        let directory = self.path.with(directory.into());
        directory.absolute().is_dir().then(|| Resolved::Directory {
            directory: Box::new(LocalDirectory(directory)),
            glob: Some(glob.to_owned()),
        })
    }
}

fn found_file(path: AnchoredPath, metadata: Option<&Metadata>) -> FoundFile {
    let regular = metadata.filter(|metadata| metadata.is_file());
    FoundFile {
        backend: Box::new(LocalPath {
            path,
            may_be_glob: false,
            is_regular: regular.is_some(),
        }),
        size: regular.map(Metadata::len),
        version: regular.map(version),
    }
}

impl SourceBackend for LocalPath {
    fn resolve<'a>(&'a self, _: Expected, _: &'a SourceOptions) -> BoxFuture<'a, Result<Resolved>> {
        Box::pin(async {
            if self.path.given.as_os_str().is_empty() {
                return Err(error!(NotFound, "the path is empty"));
            }
            Ok(match self.metadata() {
                None => Resolved::File,
                Some(Ok(found)) if found.is_dir() => Resolved::Directory {
                    directory: Box::new(LocalDirectory(self.path.clone())),
                    glob: None,
                },
                Some(Ok(found)) => Resolved::Found(found_file(self.path.clone(), Some(&found))),
                Some(Err(_)) => {
                    self.path.refuse_url()?;
                    self.as_glob().unwrap_or(Resolved::File)
                }
            })
        })
    }

    fn as_small_file(&self) -> Option<FoundFile> {
        let metadata = self.metadata()?.ok()?;
        let is_small = metadata.is_file() && metadata.len() <= SMALL_FILE_BYTES;
        is_small.then(|| found_file(self.path.clone(), Some(&metadata)))
    }

    fn open(
        self: Box<Self>,
        expected: Expected,
        options: &SourceOptions,
    ) -> BoxFuture<'_, Result<Opened>> {
        Box::pin(async move {
            let path = self.path.absolute();
            let moment = if expected.is_planned {
                "the split was planned"
            } else {
                "it was listed"
            };
            let file = sys::beside_others(|| File::open(&path)).map_err(|cause| {
                match (cause.kind(), &expected.version) {
                    (io::ErrorKind::NotFound, Some(_)) => {
                        error!(Changed, "the file has been deleted since {moment}")
                    }
                    // So Windows answers for a name with a wildcard in it.
                    (io::ErrorKind::InvalidFilename, _) if cfg!(windows) => {
                        error!(NotFound, "there is no such file or directory")
                    }
                    _ => cause.into(),
                }
            })?;
            // A small file is read first, so that one look shows that its bytes are of the listed version.
            let is_checked = expected.version.is_some() && !expected.is_planned && !options.follow;
            let whole = expected
                .size
                .filter(|size| is_checked && *size <= SMALL_FILE_BYTES && sys::is_at_start(&file))
                .and_then(|size| read_range(&file, 0..size).ok());
            let now = sys::regular_metadata(&file)?;
            let size = now.as_ref().map(Metadata::len);
            let is_same = match (expected.version, &now) {
                _ if expected.is_planned && expected.size != size => false,
                (Some(planned), Some(now)) if expected.is_planned => is_as_planned(now, &planned),
                (Some(listed), now) => options.follow || Some(listed) == now.as_ref().map(version),
                (None, _) => true,
            };
            if !is_same {
                return Err(error!(Changed, "the file has changed since {moment}"));
            }
            match whole.filter(|bytes| Some(bytes.len() as u64) == size) {
                Some(bytes) => Ok(Opened::RandomAccess(RandomAccess::Memory(bytes))),
                None => open_file(file, now, Some(path)),
            }
        })
    }

    fn try_clone(&self) -> Option<Box<dyn SourceBackend>> {
        // A named pipe or a device gives its bytes only once.
        let is_file_or_gone = || {
            self.metadata()
                .is_some_and(|found| found.map_or(true, |it| it.is_file()))
        };
        (self.is_regular || is_file_or_gone()).then(|| {
            Box::new(Self {
                path: self.path.clone(),
                may_be_glob: false,
                is_regular: self.is_regular,
            }) as _
        })
    }

    fn address(&self) -> Option<Address> {
        std::path::absolute(self.path.absolute())
            .ok()
            .map(Address::Path)
    }
}

pub(crate) struct Stdin;

impl SourceBackend for Stdin {
    fn open(self: Box<Self>, _: Expected, _: &SourceOptions) -> BoxFuture<'_, Result<Opened>> {
        Box::pin(async {
            let file = sys::stdin()?;
            let regular = sys::regular_metadata(&file)?;
            open_file(file, regular, None)
        })
    }
}

fn open_file(mut file: File, regular: Option<Metadata>, path: Option<PathBuf>) -> Result<Opened> {
    // Standard input may be a regular file of which another program has read the start.
    if let Some(metadata) = regular
        && file.stream_position()? == 0
    {
        let input = InputFile::new(file, &metadata, path)?;
        return Ok(Opened::RandomAccess(RandomAccess::File(Arc::new(input))));
    }
    Ok(Opened::Pipe {
        pipe: Pipe::Reader(Box::pin(AllowStdIo::new(file))),
        ends_at_marker: false,
    })
}

struct LocalDirectory(AnchoredPath);

impl Directory for LocalDirectory {
    fn list<'a>(
        &'a self,
        under: &'a str,
        filter: &'a dyn PathFilter,
    ) -> BoxFuture<'a, Result<Listing>> {
        Box::pin(async move {
            Ok(Listing {
                entries: walk(self.at(under), under, filter)?,
                is_atomic: false,
            })
        })
    }

    fn children<'a>(
        &'a self,
        under: &'a str,
        filter: &'a dyn PathFilter,
    ) -> BoxFuture<'a, Result<Children>> {
        Box::pin(async move {
            let mut files = Vec::new();
            let found = read_directory(&self.at(under), under, filter, &mut files)?;
            let directories = found.into_iter().map(|(_, relative)| relative).collect();
            Ok(Children { directories, files })
        })
    }

    fn subdirectory<'a>(
        &'a self,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Option<Box<dyn Directory>>>> {
        Box::pin(async move {
            let path = self.0.with(self.0.given.join(name));
            Ok(path.absolute().is_dir().then(|| Box::new(Self(path)) as _))
        })
    }

    fn is_partition(&self) -> bool {
        !path::partition_of(&self.0.absolute()).is_empty()
    }

    fn paths_above(&self) -> BoxFuture<'_, Result<Vec<String>>> {
        Box::pin(async {
            let paths_in = |directory: PathBuf| {
                path::names_in(&directory).map(move |name| sys::with_slashes(&directory.join(name)))
            };
            let above = path::partition_of(&self.0.absolute()).into_iter();
            Ok(above.flat_map(paths_in).collect())
        })
    }

    fn enclosing_table(&self) -> BoxFuture<'_, Result<Option<Table>>> {
        Box::pin(async { Ok(path::enclosing_table(&path::resolve(&self.0.absolute()))) })
    }

    fn location(&self) -> String {
        path::location(&path::resolve(&self.0.absolute()))
    }

    fn name(&self) -> String {
        sys::with_slashes(&self.0.given.join(""))
    }

    fn globs_ignore_case(&self) -> bool {
        sys::GLOBS_IGNORE_CASE
    }
}

impl LocalDirectory {
    fn at(&self, relative: &str) -> AnchoredPath {
        let mut path = self.0.given.clone();
        path.extend(relative.split_terminator('/'));
        self.0.with(path)
    }
}

/// Walks depth first and follows symbolic links. Paths in the listing start with `prefix`.
fn walk(root: AnchoredPath, prefix: &str, filter: &dyn PathFilter) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut pending = vec![(root, prefix.to_owned(), 0)];
    let mut ancestors = Vec::new();
    while let Some((directory, prefix, depth)) = pending.pop() {
        let shown = directory.given.to_string_lossy();
        let id = sys::beside_others(|| FileId::of_path(&directory.absolute()));
        let id = id.map_err(|cause| cannot_list(cause, &directory, &prefix))?;
        ancestors.truncate(depth);
        if id.is_known() && ancestors.contains(&id) {
            let cause = "a link leads back to a directory that holds it, so its rows would repeat";
            return Err(error!(Io, "{cause}").in_file(&shown));
        }
        ancestors.push(id);
        let below = read_directory(&directory, &prefix, filter, &mut entries)?;
        pending.extend(
            below
                .into_iter()
                .map(|(path, relative)| (path, relative, depth + 1)),
        );
    }
    Ok(entries)
}

/// A directory that has a `prefix` was in an earlier listing.
fn cannot_list(cause: io::Error, directory: &AnchoredPath, prefix: &str) -> Error {
    let error = match cause.kind() {
        io::ErrorKind::NotFound if !prefix.is_empty() => {
            error!(
                Changed,
                "the directory was removed while it was being listed"
            )
        }
        _ => cause.into(),
    };
    error.in_file(&directory.given.to_string_lossy())
}

/// Adds the files in `directory` to `entries`, and gives its directories with their relative paths.
fn read_directory(
    directory: &AnchoredPath,
    prefix: &str,
    filter: &dyn PathFilter,
    entries: &mut Vec<Entry>,
) -> Result<Vec<(AnchoredPath, String)>> {
    let located = |cause| cannot_list(cause, directory, prefix);
    let mut directories = Vec::new();
    for child in sys::beside_others(|| fs::read_dir(directory.absolute())).map_err(located)? {
        let child = child.map_err(located)?;
        let name = child.file_name();
        let relative = format!("{prefix}{}", name.to_string_lossy());
        if !filter.enters(&relative)? {
            continue;
        }
        let path = directory.with(directory.given.join(name));
        let kind = child.file_type().ok();
        let is_directory = kind.is_some_and(|kind| kind.is_dir());
        let metadata = match kind {
            _ if is_directory => None,
            Some(kind) if kind.is_file() => {
                sys::entry_metadata(&child).ok().filter(Metadata::is_file)
            }
            // A broken link is listed too, so that reading it fails.
            _ => fs::metadata(child.path()).ok(),
        };
        if is_directory || metadata.as_ref().is_some_and(Metadata::is_dir) {
            directories.push((path, relative + "/"));
        } else if filter.takes(&relative) {
            entries.push(Entry {
                relative,
                name: sys::with_slashes(&path.given),
                file: found_file(path, metadata.as_ref()),
            });
        }
    }
    Ok(directories)
}
