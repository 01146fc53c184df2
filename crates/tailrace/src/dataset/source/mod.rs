//! The input as the caller names it.

#[cfg(feature = "object-store-base")]
mod store;
#[cfg(feature = "tokio")]
mod tokio;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use futures::io::AllowStdIo;
use futures::{AsyncRead, AsyncSeek, Stream, StreamExt};

use super::file::DataFile;
use crate::io::location::Location;
use crate::io::source::SourceBackend;
use crate::io::source::address::Address;
use crate::io::source::local::{LocalPath, Stdin};
use crate::io::source::pipe::Pipe;
use crate::io::source::remote::RangedRead;
use crate::io::source::seekable::Seekable;

/// Where a [`Reader`](crate::Reader) gets its bytes. Paths, text and bytes convert into it.
///
/// A path names a file or a directory. Text may also be a glob or, with the feature `object-store`,
/// a URL. The files of a directory, prefix or glob are read in name order, without hidden files and
/// markers such as `_SUCCESS`.
///
/// A source is polled on tailrace's own threads. With the feature `tokio`, they enter the runtime
/// from which the reader was opened.
///
/// ```
/// use tailrace::Source;
///
/// let file = Source::from("events.parquet");
/// let memory = Source::from(vec![0u8; 64]).named("request body");
/// ```
#[must_use]
pub struct Source {
    pub(super) name: String,
    pub(super) size: Option<u64>,
    pub(super) content: Content,
}

pub(super) enum Content {
    /// A file, a directory or a glob. Listing finds out which.
    Unlisted(Box<dyn SourceBackend>),
    /// A file from [`list`](crate::list) or from a split.
    Listed(Box<DataFile>),
    Many(Vec<Source>),
}

impl Source {
    fn new(name: impl Into<String>, backend: Box<dyn SourceBackend>) -> Self {
        Self {
            name: name.into(),
            size: None,
            content: Content::Unlisted(backend),
        }
    }

    /// Not a `From` impl, which would be public.
    pub(super) fn listed(file: DataFile) -> Self {
        Self {
            name: file.name.clone(),
            size: file.size,
            content: Content::Listed(Box::new(file)),
        }
    }

    /// The same source, if it is one small file on this machine. It may block.
    pub(crate) fn as_small_file(&self) -> Option<Self> {
        let file = match &self.content {
            Content::Unlisted(backend) => {
                DataFile::new(self.name.clone(), backend.as_small_file()?)
            }
            Content::Listed(file) => DataFile {
                name: self.name.clone(),
                size: self.size,
                ..file.with_backend(file.backend.as_small_file()?.backend)
            },
            Content::Many(_) => return None,
        };
        Some(Self::listed(file))
    }

    /// Reads front to back, as from a socket. An IPC stream ends at its end marker, and no byte
    /// after it is taken. Parquet and IPC files are spooled to a temporary file first.
    pub fn reader(reader: impl AsyncRead + Send + 'static) -> Self {
        Self::new("", Pipe::Reader(Box::pin(reader)).into_backend())
    }

    /// Like [`reader`](Self::reader), for a reader that blocks.
    pub fn blocking_reader(reader: impl io::Read + Send + 'static) -> Self {
        Self::reader(AllowStdIo::new(reader))
    }

    /// Like [`reader`](Self::reader), for bytes that come in chunks, such as an HTTP body.
    pub fn stream(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Self {
        Self::new("", Pipe::Chunks(chunks.boxed()).into_backend())
    }

    /// Reads just the ranges that are needed, one at a time. The file starts at position 0.
    pub fn seekable(reader: impl AsyncRead + AsyncSeek + Send + 'static) -> Self {
        Self::ranged(Seekable::new(reader))
    }

    /// Reads just the ranges that are needed, many at once.
    pub fn ranged(reader: impl RangedRead) -> Self {
        let reader: Arc<dyn RangedRead> = Arc::new(reader);
        Self::new("", Box::new(reader))
    }

    /// Standard input. Reading goes on from one IPC stream into the next.
    pub fn stdin() -> Self {
        Self::new("standard input", Box::new(Stdin))
    }

    /// Reads several sources as one stream, in the order given. Their formats may differ, and so may
    /// their schemas under [`unify`](crate::ReadOptions::unify).
    pub fn many(sources: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self {
            name: String::new(),
            size: None,
            content: Content::Many(sources.into_iter().map(Into::into).collect()),
        }
    }

    /// Sets what errors call this source.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Gives the size of an object or [ranged](Self::ranged) source, which saves asking for it.
    pub fn with_size(mut self, bytes: u64) -> Self {
        self.size = Some(bytes);
        self
    }

    /// The path or URL, or the name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        let name = path.display().to_string();
        Self::new(name, Box::new(LocalPath::literal(path)))
    }
}

impl From<&Path> for Source {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl From<&PathBuf> for Source {
    fn from(path: &PathBuf) -> Self {
        path.clone().into()
    }
}

impl From<&str> for Source {
    fn from(location: &str) -> Self {
        match Location::parse(location) {
            Location::Path(path) => {
                let name = path.display().to_string();
                Self::new(name, Box::new(LocalPath::or_glob(path)))
            }
            Location::Url(url) => {
                let address = Address::Url(url);
                Self::new(address.name(), address.into_backend())
            }
        }
    }
}

impl From<String> for Source {
    fn from(location: String) -> Self {
        location.as_str().into()
    }
}

impl From<&String> for Source {
    fn from(location: &String) -> Self {
        location.as_str().into()
    }
}

impl From<Bytes> for Source {
    fn from(bytes: Bytes) -> Self {
        Self::new("", Box::new(bytes))
    }
}

impl From<Vec<u8>> for Source {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}
