//! Where a reader's bytes come from.
//!
//! Each kind of input implements [`SourceBackend`]. Opening one gives random access or a pipe, and
//! [`buffered`] serves a decoder from either.

pub(crate) mod address;
pub(crate) mod buffered;
pub(crate) mod directory;
pub(crate) mod local;
pub(crate) mod pipe;
pub(crate) mod random_access;
pub(crate) mod remote;
pub(crate) mod seekable;

use futures::FutureExt;
use futures::future::{self, BoxFuture};

use crate::error::Result;
use crate::format::Format;
use crate::options::{ReadOptions, SpillPlace, StoreOptions};
use address::Address;
use directory::Directory;
use pipe::Pipe;
use random_access::RandomAccess;

/// One kind of input, such as a local path or a key in an object store. Its methods may block.
pub(crate) trait SourceBackend: Send + Sync {
    /// Finds out whether this names one file or a directory.
    fn resolve<'a>(
        &'a self,
        _expected: Expected,
        _options: &'a SourceOptions,
    ) -> BoxFuture<'a, Result<Resolved>> {
        future::ok(Resolved::File).boxed()
    }

    /// The file, if it is small and no more than a system call away.
    fn as_small_file(&self) -> Option<FoundFile> {
        None
    }

    /// The size and version of a single file that [`resolve`](Self::resolve) did not look at.
    fn describe<'a>(&'a self, _: &'a SourceOptions) -> BoxFuture<'a, Result<Option<Version>>> {
        future::ok(None).boxed()
    }

    /// For an object, the location of its prefix, and its last name.
    fn place_in_store(&self, _: &SourceOptions) -> Option<(String, String)> {
        None
    }

    /// Opens a single file.
    fn open(
        self: Box<Self>,
        expected: Expected,
        options: &SourceOptions,
    ) -> BoxFuture<'_, Result<Opened>>;

    /// Another handle to the same file, or `None` if it can be read only once.
    fn try_clone(&self) -> Option<Box<dyn SourceBackend>> {
        None
    }

    /// How another process finds the file, if it can.
    fn address(&self) -> Option<Address> {
        None
    }
}

/// The part of [`ReadOptions`] that back ends use.
#[derive(Clone)]
pub(crate) struct SourceOptions {
    #[cfg_attr(not(feature = "object-store-base"), expect(dead_code))]
    pub(crate) store: StoreOptions,
    /// The format that the caller named, which decides what is data in a directory.
    pub(crate) format: Option<Format>,
    /// Whether the input may stay idle for any time.
    pub(crate) follow: bool,
    /// Whether a table's files are read without regard to its log.
    pub(crate) raw_files: bool,
    pub(crate) spill_place: SpillPlace,
}

impl From<&ReadOptions> for SourceOptions {
    fn from(options: &ReadOptions) -> Self {
        Self {
            store: options.store.clone(),
            format: options.format,
            follow: options.follow,
            raw_files: options.raw_files,
            spill_place: options.spill_place.clone().unwrap_or_default(),
        }
    }
}

/// A file's size, and its ETag or the like.
pub(crate) type Version = (u64, Option<String>);

/// What a back end turned out to name.
pub(crate) enum Resolved {
    /// One file, which the same back end opens.
    File,
    /// One file, with what the look-up learnt of it.
    Found(FoundFile),
    /// The files under a directory that match `glob`, or all of them.
    Directory {
        directory: Box<dyn Directory>,
        glob: Option<String>,
    },
}

/// A file that a look-up or a listing found.
pub(crate) struct FoundFile {
    pub(crate) backend: Box<dyn SourceBackend>,
    pub(crate) size: Option<u64>,
    /// An object's ETag, or the like for a file.
    pub(crate) version: Option<String>,
}

/// What is known of a file before it is opened.
pub(crate) struct Expected {
    pub(crate) size: Option<u64>,
    /// An object's ETag, or the like for a file.
    pub(crate) version: Option<String>,
    /// Whether a split was planned on `size`, perhaps on another machine.
    pub(crate) is_planned: bool,
    /// Whether it may be read from its footer, so that a request for its size should get its end too.
    pub(crate) may_have_footer: bool,
}

/// A file that is ready to be read.
pub(crate) enum Opened {
    RandomAccess(RandomAccess),
    Pipe {
        pipe: Pipe,
        /// Whether an IPC stream's end-of-stream marker ends the input, whatever follows it.
        ends_at_marker: bool,
    },
}
