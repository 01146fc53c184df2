//! What a writer can write to.

pub(crate) mod directory;
pub(crate) mod in_place;
pub(crate) mod memory;
pub(crate) mod output;

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::io::AllowStdIo;
use futures::{AsyncWrite, Sink};

use super::destination::directory::Folder;
use super::destination::in_place::{InPlace, Wire};
use super::destination::memory::MemoryFile;
use super::destination::output::{Context, Output, Upload, cannot_defer};
use super::local::sys;
use super::local::temp_file::{StagedFile, follow_links};
use super::location::{Place, place, redact};
#[cfg(feature = "object-store")]
use super::store::{Object, ObjectUpload};
use crate::error::{Result, error};
use crate::options::{IfExists, WriteOptions};
use crate::runtime::spawn;

/// Where a [`Writer`](crate::Writer) puts its bytes. Paths, text and a [`MemoryFile`] convert
/// into it. Text is a path or a `file://` URL or, with the feature `object-store`, an `s3://`,
/// `gs://` or `az://` URL.
///
/// A file appears only once it is whole. Replacing one keeps its permissions and follows a symbolic
/// link. Pipes, devices, writers and sinks are written in place; after a failure they end in a way
/// that readers report as cut off. One that has stalled is kept until it takes that ending or fails,
/// but the writer waits no more than two seconds for it.
///
/// A destination is polled on tailrace's own threads. With the feature `tokio`, they enter the
/// runtime from which the writer was created.
///
/// ```
/// use tailrace::Destination;
///
/// let file = Destination::from("events.parquet");
/// let folder = Destination::from("events").folder();
/// let pipe = Destination::blocking_writer(std::io::stdout()).named("events.arrows");
/// ```
#[must_use]
pub struct Destination {
    pub(crate) name: String,
    kind: Kind,
    is_folder: bool,
}

enum Kind {
    Path(PathBuf),
    Url(String),
    #[cfg(feature = "object-store")]
    Object(Object),
    Stdout,
    Memory(MemoryFile),
    Wire(Wire),
    Upload(Box<dyn Upload>),
}

impl Destination {
    fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            is_folder: false,
        }
    }

    /// Writes in place. Finishing closes `writer`; after a failure it is dropped unclosed.
    pub fn writer(writer: impl AsyncWrite + Send + 'static) -> Self {
        Self::new("", Kind::Wire(Wire::Writer(Box::pin(writer))))
    }

    /// Like [`writer`](Self::writer), for a writer that blocks.
    pub fn blocking_writer(writer: impl io::Write + Send + 'static) -> Self {
        Self::writer(AllowStdIo::new(writer))
    }

    /// Like [`writer`](Self::writer), for something that takes chunks, such as an HTTP body.
    pub fn sink(sink: impl Sink<Bytes, Error = io::Error> + Send + 'static) -> Self {
        Self::new("", Kind::Wire(Wire::Sink(Box::pin(sink))))
    }

    /// Writes to a destination of your own that publishes a whole file or nothing.
    pub fn upload(upload: impl Upload) -> Self {
        Self::new("", Kind::Upload(Box::new(upload)))
    }

    /// An object in any store, or the prefix of a [folder](Self::folder) there.
    /// It needs the feature `object-store`.
    #[cfg(feature = "object-store")]
    pub fn object(
        store: std::sync::Arc<dyn object_store::ObjectStore>,
        path: impl Into<object_store::path::Path>,
    ) -> Self {
        let object = Object::new(store, path.into());
        Self::new(object.name(), Kind::Object(object))
    }

    /// Makes this path, URL or prefix a folder of files, for [`Writer::roll`](crate::Writer::roll).
    /// It is one already if it ends in a slash, or if the options limit a file's size or rows.
    pub fn folder(mut self) -> Self {
        self.is_folder = true;
        self
    }

    /// Standard output.
    pub fn stdout() -> Self {
        Self::new("standard output", Kind::Stdout)
    }

    /// Sets what errors and the summary call this destination. The name's ending gives the format,
    /// unless the options do.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// The path, the URL without any secret that it held, or the name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_folder(&self, options: &WriteOptions) -> bool {
        let ends_in_slash = match &self.kind {
            Kind::Path(path) => sys::ends_with_separator(path),
            Kind::Url(url) => url.ends_with('/') || url.matches('/').count() == 2,
            _ => false,
        };
        self.is_folder || ends_in_slash || options.max_file_size.or(options.max_file_rows).is_some()
    }

    /// Refuses options that cannot go with this kind of destination.
    pub(crate) fn check(&self, options: &WriteOptions) -> Result<()> {
        let (is_path, is_store) = match &self.kind {
            Kind::Path(_) => (true, false),
            Kind::Url(_) => (false, true),
            #[cfg(feature = "object-store")]
            Kind::Object(_) => (false, true),
            _ => (false, false),
        };
        let is_folder = self.is_folder(options);
        if options.max_file_size == Some(0) || options.max_file_rows == Some(0) {
            Err(error!(
                Usage,
                "a file's largest size or row count cannot be 0"
            ))
        } else if is_folder && !is_path && !is_store {
            Err(not_a_folder())
        } else if options.defer_commit && !is_path && !is_store {
            Err(cannot_defer())
        } else if options.live && (is_store || is_folder || options.defer_commit) {
            Err(error!(
                Usage,
                "an object, a folder or a deferred file appears whole, so it cannot be live"
            ))
        } else {
            Ok(())
        }
    }

    /// It may block.
    #[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
    pub(crate) fn into_folder(self, options: &WriteOptions) -> Result<Folder> {
        match self.kind {
            Kind::Path(path) => Ok(Folder::Local(path)),
            #[cfg(feature = "object-store")]
            Kind::Url(url) => Ok(Folder::Store(Object::for_writing(&url, &options.store)?)),
            #[cfg(not(feature = "object-store"))]
            Kind::Url(url) => Err(super::location::unsupported()),
            #[cfg(feature = "object-store")]
            Kind::Object(prefix) => Ok(Folder::Store(prefix.on(&options.store))),
            _ => Err(not_a_folder()),
        }
    }

    /// It may block.
    #[cfg_attr(not(feature = "object-store"), expect(unused_variables))]
    pub(crate) async fn open(self, options: &WriteOptions, context: &Context) -> Result<Output> {
        Ok(match self.kind {
            Kind::Path(path) => open_path(path, options, context).await?,
            #[cfg(feature = "object-store")]
            Kind::Url(url) => {
                open_object(Object::for_writing(&url, &options.store)?, options, context).await?
            }
            #[cfg(not(feature = "object-store"))]
            Kind::Url(url) => return Err(super::location::unsupported()),
            #[cfg(feature = "object-store")]
            Kind::Object(object) => {
                open_object(object.on(&options.store), options, context).await?
            }
            Kind::Stdout => in_place(sys::stdout()?),
            Kind::Memory(file) => Output::Staged(Box::new(file.stage(context.gate.clone()))),
            Kind::Wire(wire) => Output::InPlace(InPlace::new(wire)),
            Kind::Upload(upload) => Output::Staged(upload),
        })
    }

    /// Gives up without opening. A user's upload may have been begun before it came here.
    pub(crate) async fn abandon(self) -> Result<()> {
        match self.kind {
            Kind::Upload(mut upload) => upload.abort().await,
            _ => Ok(()),
        }
    }
}

fn not_a_folder() -> crate::error::Error {
    error!(
        Usage,
        "only a path, a URL or a store can take a folder of files"
    )
}

/// Whether a file may replace another, or the error for one that `exists` and may not be replaced.
fn may_replace(exists: bool, options: &WriteOptions) -> Result<bool> {
    match options.if_exists.unwrap_or(IfExists::Replace) {
        IfExists::Replace => Ok(true),
        _ if !exists => Ok(false),
        IfExists::Error => Err(error!(AlreadyExists, "the file exists")),
        IfExists::Append => Err(error!(
            Usage,
            "the file exists, and only a folder can be appended to"
        )),
    }
}

#[cfg(feature = "object-store")]
async fn open_object(object: Object, options: &WriteOptions, context: &Context) -> Result<Output> {
    let may_replace = may_replace(false, options)? || may_replace(object.exists().await?, options)?;
    Ok(Output::Object(Box::new(ObjectUpload::new(
        object,
        may_replace,
        options,
        context,
    )?)))
}

fn in_place(file: File) -> Output {
    Output::InPlace(InPlace::new(Wire::Writer(Box::pin(AllowStdIo::new(file)))))
}

async fn open_path(path: PathBuf, options: &WriteOptions, context: &Context) -> Result<Output> {
    let older = match fs::metadata(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
        found => Some(found?),
    };
    if older.as_ref().is_some_and(fs::Metadata::is_dir) {
        return Err(error!(
            Usage,
            "this is a folder; name a file, end it in a slash, or set a largest file size or row count"
        ));
    }
    let is_descriptor = sys::is_descriptor_path(&path);
    if is_descriptor || older.as_ref().is_some_and(|older| !older.is_file()) {
        if context.is_deferred {
            return Err(cannot_defer());
        }
        // Opening a named pipe waits for its reader, and an abort must not.
        let opening = spawn(async move { Ok(File::options().append(true).open(path)?) });
        return opening.await.map(in_place);
    }
    let may_replace = may_replace(older.is_some(), options)?;
    let staged = StagedFile::create(
        &follow_links(&path),
        older.as_ref(),
        may_replace,
        context.gate.clone(),
    )?;
    if options.live {
        // A new file takes the name, so that whoever is reading the older one sees no mix.
        return Ok(in_place(staged.publish_unfinished()?));
    }
    Ok(Output::File(staged))
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Destination").field(&self.name).finish()
    }
}

impl From<PathBuf> for Destination {
    fn from(path: PathBuf) -> Self {
        Self::new(path.display().to_string(), Kind::Path(path))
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
        match place(location) {
            Place::Path(path) => path.into(),
            Place::Url(url) => Self::new(redact(&url), Kind::Url(url)),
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
        Self::new("", Kind::Memory(file.clone()))
    }
}
