//! What a reader can read from.

pub(crate) mod buffered;
pub(crate) mod pipe;
pub(crate) mod random_access;
pub(crate) mod remote;
pub(crate) mod seekable;

use std::fmt;
use std::fs::File;
use std::io::{self, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;
use futures::io::AllowStdIo;
use futures::{AsyncRead, AsyncSeek, Stream, StreamExt};
use serde::{Deserialize, Serialize};

#[cfg(feature = "object-store")]
use super::local::sys;
use super::location::{Place, place, redact};
use super::source::pipe::Pipe;
use super::source::random_access::Ranges;
use super::source::remote::{RangedRead, Remote};
use super::source::seekable::Seekable;
use super::store::source::ObjectSource;
use crate::dataset::hive::Keys;
use crate::error::{Result, error};
use crate::options::ReadOptions;

/// Where a [`Reader`](crate::Reader) gets its bytes. Paths, text and bytes convert into it.
///
/// A path names a file or a folder. Text may also be a glob or, with the feature `object-store`, a
/// URL. The files in a folder, prefix or glob are read in name order, without hidden files and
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
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) size: Option<u64>,
    /// The version of an object that was listed.
    pub(crate) version: Option<String>,
    /// The `key=value` folders that it was found in.
    pub(crate) partition: Vec<(String, Option<String>)>,
    /// The keys of all the files that `list` gave with it.
    pub(crate) listed_keys: Option<Arc<Keys>>,
    /// For a piece of a split: its bytes.
    pub(crate) byte_range: Option<Range<u64>>,
    /// For a piece of a split: the schema of the whole input. Its `size` must still hold.
    pub(crate) planned_schema: Option<Result<SchemaRef>>,
}

pub(crate) enum Kind {
    Path {
        path: PathBuf,
        may_be_glob: bool,
    },
    Many(Vec<Source>),
    #[cfg(feature = "object-store")]
    Object(ObjectSource),
    #[cfg(not(feature = "object-store"))]
    Object,
    Stdin,
    Bytes(Bytes),
    Pipe(Pipe),
    Ranged(Arc<dyn RangedRead>),
}

/// How another process finds a file.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Address {
    Path(PathBuf),
    Url(String),
    /// In a store that the user gave.
    Key(String),
}

/// A source that is ready to be read.
pub(crate) enum Opened {
    Ranges(Ranges),
    Pipe { pipe: Pipe, ends_at_marker: bool },
}

impl Source {
    pub(crate) fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            size: None,
            version: None,
            partition: Vec::new(),
            listed_keys: None,
            byte_range: None,
            planned_schema: None,
            kind,
        }
    }

    /// Reads front to back, as from a socket. An IPC stream ends at its end marker, and no byte
    /// after it is taken. Parquet and IPC files are spooled to a temporary file first.
    pub fn reader(reader: impl AsyncRead + Send + 'static) -> Self {
        Self::new("", Kind::Pipe(Pipe::Reader(Box::pin(reader))))
    }

    /// Like [`reader`](Self::reader), for a reader that blocks.
    pub fn blocking_reader(reader: impl io::Read + Send + 'static) -> Self {
        Self::reader(AllowStdIo::new(reader))
    }

    /// Like [`reader`](Self::reader), for bytes that come in chunks, such as an HTTP body.
    pub fn stream(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Self {
        Self::new("", Kind::Pipe(Pipe::Chunks(chunks.boxed())))
    }

    /// Reads just the ranges that are needed, one at a time. The file starts at position 0.
    pub fn seekable(reader: impl AsyncRead + AsyncSeek + Send + 'static) -> Self {
        Self::ranged(Seekable::new(reader))
    }

    /// Reads just the ranges that are needed, many at once.
    pub fn ranged(reader: impl RangedRead) -> Self {
        Self::new("", Kind::Ranged(Arc::new(reader)))
    }

    /// Standard input. Reading goes on from one IPC stream into the next.
    pub fn stdin() -> Self {
        Self::new("standard input", Kind::Stdin)
    }

    /// Reads several sources as one stream, in the order given. Their formats may differ, and so may
    /// their schemas under [`unify`](crate::ReadOptions::unify).
    pub fn many(sources: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::new(
            "",
            Kind::Many(sources.into_iter().map(Into::into).collect()),
        )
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

    /// A second way to the same file, unless it can be read only once.
    pub(crate) fn try_clone(&self) -> Option<Self> {
        let kind = match &self.kind {
            Kind::Path { path, .. } if path.is_file() || !path.exists() => Kind::Path {
                path: path.clone(),
                may_be_glob: false,
            },
            Kind::Bytes(bytes) => Kind::Bytes(bytes.clone()),
            #[cfg(feature = "object-store")]
            Kind::Object(object) => Kind::Object(object.clone()),
            Kind::Ranged(reader) => Kind::Ranged(Arc::clone(reader)),
            _ => return None,
        };
        Some(Self {
            version: self.version.clone(),
            partition: self.partition.clone(),
            byte_range: self.byte_range.clone(),
            size: self.size,
            listed_keys: self.listed_keys.clone(),
            planned_schema: self.planned_schema.clone(),
            ..Self::new(&self.name, kind)
        })
    }

    pub(crate) fn address(&self) -> Option<Address> {
        match &self.kind {
            Kind::Path { path, .. } => std::path::absolute(path).ok().map(Address::Path),
            #[cfg(feature = "object-store")]
            Kind::Object(object) => Some(object.address.clone()),
            _ => None,
        }
    }

    /// Opens a single file. It may block.
    #[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
    pub(crate) async fn open(self, options: &ReadOptions) -> Result<Opened> {
        Ok(match self.kind {
            Kind::Path { path, .. } => {
                let file = File::open(path)?;
                if self.planned_schema.is_some() && self.size != Some(file.metadata()?.len()) {
                    return Err(error!(
                        Changed,
                        "the file has changed since the split was planned"
                    ));
                }
                open_file(file)?
            }
            #[cfg(feature = "object-store")]
            Kind::Object(object) => {
                object
                    .open(self.size.map(|size| (size, self.version)), options)
                    .await?
            }
            #[cfg(not(feature = "object-store"))]
            Kind::Object => return Err(super::location::unsupported()),
            Kind::Many(_) => return Err(error!(Usage, "one file is needed here, not a list")),
            Kind::Stdin => open_file(sys::stdin()?)?,
            Kind::Bytes(bytes) => Opened::Ranges(Ranges::Memory(bytes)),
            Kind::Pipe(pipe) => Opened::Pipe {
                pipe,
                ends_at_marker: true,
            },
            Kind::Ranged(reader) => Opened::Ranges(Remote::open(reader, self.size).await?),
        })
    }
}

fn open_file(mut file: File) -> Result<Opened> {
    let metadata = file.metadata()?;
    if metadata.is_file() && file.stream_position()? == 0 {
        return Ok(Opened::Ranges(Ranges::File(Arc::new(file), metadata.len())));
    }
    let pipe = Pipe::Reader(Box::pin(AllowStdIo::new(file)));
    Ok(Opened::Pipe {
        pipe,
        ends_at_marker: false,
    })
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.clone().into_source().name.fmt(f)
    }
}

impl Address {
    pub(crate) fn into_source(self) -> Source {
        let name = match &self {
            Self::Path(path) => return path.into(),
            Self::Url(url) => redact(url),
            Self::Key(key) => key.clone(),
        };
        #[cfg(feature = "object-store")]
        let kind = Kind::Object(ObjectSource::new(self));
        #[cfg(not(feature = "object-store"))]
        let kind = Kind::Object;
        Source::new(name, kind)
    }
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        Self::new(
            path.display().to_string(),
            Kind::Path {
                path,
                may_be_glob: false,
            },
        )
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
        match place(location) {
            Place::Path(path) => Self::new(
                path.display().to_string(),
                Kind::Path {
                    path,
                    may_be_glob: true,
                },
            ),
            Place::Url(url) => Address::Url(url).into_source(),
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
        Self::new("", Kind::Bytes(bytes))
    }
}

impl From<Vec<u8>> for Source {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}
