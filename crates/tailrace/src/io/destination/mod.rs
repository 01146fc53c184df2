//! What a writer can write to.

pub(crate) mod directory;
pub(crate) mod guard;
mod in_place;
pub(crate) mod local;
pub(crate) mod local_directory;
pub(crate) mod memory;
pub(crate) mod output;
pub(crate) mod staged;
pub(crate) mod upload;

use std::path::{Path, PathBuf};
use std::{fmt, io};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::io::AllowStdIo;
use futures::{AsyncWrite, Sink};

use super::location::{Location, redact};
use super::store;
use crate::error::{Error, Result, error};
use crate::options::{IfExists, SpillPlace, WriteOptions};
use directory::OutputDirectory;
use in_place::Transport;
use local::{LocalPath, Stdout};
use memory::MemoryFile;
use output::{Output, OutputContext, cannot_defer, done};
use upload::Upload;

/// Where a [`Writer`](crate::Writer) puts its bytes. Paths, text and a [`MemoryFile`] convert
/// into it. Text is a path or a `file://` URL or, with the feature `object-store`, an `s3://`,
/// `gs://` or `az://` URL.
///
/// A file appears only once it is whole. Replacing one keeps its permissions and access list, and follows a symbolic
/// link. Pipes, devices, writers and sinks are written in place; after a failure they end in a way
/// that readers report as cut off. The writer waits two seconds for a stalled one to take that ending,
/// and drops it three seconds later.
///
/// A destination is polled on tailrace's own threads. With the feature `tokio`, they enter the
/// runtime from which the writer was created.
///
/// ```
/// use tailrace::Destination;
///
/// let file = Destination::from("events.parquet");
/// let directory = Destination::from("events").folder();
/// let pipe = Destination::blocking_writer(std::io::stdout()).named("events.arrows");
/// ```
#[must_use]
pub struct Destination {
    pub(crate) name: String,
    pub(crate) backend: Box<dyn DestinationBackend>,
    is_directory: bool,
}

/// One kind of destination, such as a local path or a key in an object store.
pub(crate) trait DestinationBackend: Send {
    fn storage(&self) -> Storage {
        Storage::Other
    }

    /// Fails if it is wrong whatever the options.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Where its writer spills, unless the options say.
    fn spill_place(&self) -> SpillPlace {
        SpillPlace::Temporary
    }

    /// The directory that it is in as a single file, and its name there. It may block.
    fn parent(&self, _: &WriteOptions) -> Result<Option<(Box<dyn OutputDirectory>, String)>> {
        Ok(None)
    }

    /// Whether its name alone says that it is a directory.
    fn is_named_as_directory(&self) -> bool {
        false
    }

    /// Opens it as a single file. It may block.
    fn open<'a>(
        self: Box<Self>,
        options: &'a WriteOptions,
        context: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>>;

    /// It may block.
    fn into_directory(self: Box<Self>, _: &WriteOptions) -> Result<Box<dyn OutputDirectory>> {
        Err(not_a_directory())
    }

    /// Gives up without opening it.
    fn abandon(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        done()
    }
}

/// Where a destination lies, which decides the options that it can take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Storage {
    FileSystem,
    ObjectStore,
    /// Memory, standard output, or something of the caller's.
    Other,
}

impl Destination {
    pub(super) fn new(name: impl Into<String>, backend: Box<dyn DestinationBackend>) -> Self {
        Self {
            name: name.into(),
            backend,
            is_directory: false,
        }
    }

    /// Writes in place. Finishing closes `writer`; after a failure it is dropped unclosed.
    pub fn writer(writer: impl AsyncWrite + Send + 'static) -> Self {
        Self::new("", Box::new(Transport::Writer(Box::pin(writer))))
    }

    /// Like [`writer`](Self::writer), for a writer that blocks.
    pub fn blocking_writer(writer: impl io::Write + Send + 'static) -> Self {
        Self::writer(AllowStdIo::new(writer))
    }

    /// Like [`writer`](Self::writer), for something that takes chunks, such as an HTTP body.
    pub fn sink(sink: impl Sink<Bytes, Error = io::Error> + Send + 'static) -> Self {
        Self::new("", Box::new(Transport::Sink(Box::pin(sink))))
    }

    /// Writes to a destination of your own that publishes a whole file or nothing.
    pub fn upload(upload: impl Upload) -> Self {
        Self::new("", Box::new(Box::new(upload) as Box<dyn Upload>))
    }

    /// Makes this path, URL or prefix a directory of files, for [`Writer::roll`](crate::Writer::roll).
    /// It is one already if it ends in a slash, or if the options limit a file's size or rows.
    pub fn folder(mut self) -> Self {
        self.is_directory = true;
        self
    }

    /// Standard output.
    pub fn stdout() -> Self {
        Self::new("standard output", Box::new(Stdout))
    }

    /// Sets what errors and the summary call this destination. The name's extension gives the format,
    /// unless the options do.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// The path, the URL without any secret that it held, or the name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_directory(&self, options: &WriteOptions) -> bool {
        let is_partitioned = !options.partition_by.is_empty();
        self.is_directory
            || self.backend.is_named_as_directory()
            || options.rolls()
            || is_partitioned
    }

    /// Refuses options that cannot go with this kind of destination.
    pub(crate) fn check(&self, options: &WriteOptions) -> Result<()> {
        self.backend.check()?;
        let storage = self.backend.storage();
        let has_parts = options.part_size.is_some() || options.parts_at_once.is_some();
        let is_directory = self.is_directory(options);
        if options.max_file_size == Some(0) || options.max_file_rows == Some(0) {
            Err(error!(
                Usage,
                "a file's largest size or row count cannot be 0"
            ))
        } else if options.if_exists == Some(IfExists::ReplacePartitions)
            && options.partition_by.is_empty()
        {
            Err(IfExists::needs_partitions())
        } else if is_directory && storage == Storage::Other {
            Err(not_a_directory())
        } else if options.defer_commit && storage == Storage::Other {
            Err(cannot_defer())
        } else if options.live
            && (storage == Storage::ObjectStore || is_directory || options.defer_commit)
        {
            Err(error!(
                Usage,
                "an object, a directory or a deferred file appears whole, so it cannot be live"
            ))
        } else if options.file_prefix.is_some() && !is_directory {
            Err(error!(Usage, "a file prefix is for a directory of files"))
        } else if has_parts && storage != Storage::ObjectStore {
            Err(error!(Usage, "only an object store is written in parts"))
        } else if storage != Storage::ObjectStore {
            options.store.refuse_encryption(|_| false)
        } else {
            Ok(())
        }
    }
}

fn not_a_directory() -> Error {
    error!(
        Usage,
        "only a path, a URL or a store can take a directory of files"
    )
}

/// Whether a file may replace another, or the error for one that `exists` and may not be replaced.
pub(super) fn may_replace(exists: bool, options: &WriteOptions) -> Result<bool> {
    match options.if_exists.unwrap_or(IfExists::Replace) {
        IfExists::Replace => Ok(true),
        IfExists::ReplacePartitions => Err(IfExists::needs_partitions()),
        _ if !exists => Ok(false),
        IfExists::Error => Err(error!(AlreadyExists, "the file exists")),
        IfExists::Append => Err(error!(
            Usage,
            "the file exists, and only a directory can be appended to"
        )),
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Destination").field(&self.name).finish()
    }
}

impl From<PathBuf> for Destination {
    fn from(path: PathBuf) -> Self {
        Self::new(path.display().to_string(), Box::new(LocalPath::new(path)))
    }
}

impl From<&Path> for Destination {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl From<&PathBuf> for Destination {
    fn from(path: &PathBuf) -> Self {
        path.clone().into()
    }
}

impl From<&str> for Destination {
    fn from(location: &str) -> Self {
        match Location::parse(location) {
            Location::Path(path) => path.into(),
            Location::Url(url) => Self::new(redact(&url), store::destination_backend(url)),
        }
    }
}

impl From<String> for Destination {
    fn from(location: String) -> Self {
        location.as_str().into()
    }
}

impl From<&String> for Destination {
    fn from(location: &String) -> Self {
        location.as_str().into()
    }
}

impl From<&MemoryFile> for Destination {
    fn from(file: &MemoryFile) -> Self {
        Self::new("", Box::new(file.clone()))
    }
}
