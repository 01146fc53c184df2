//! A regular file that is being read, and whether it is still the same.

use std::fs::{File, Metadata};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;

use super::file::read_range;
use super::sys;
use crate::error::{Result, error};

/// A file that grew and still has this many of its former last bytes counts as appended to.
const TAIL_BYTES: u64 = 1024;
const VERSION_PREFIX: &str = "modified ";

pub(crate) struct InputFile {
    pub(crate) file: File,
    /// `None` for standard input and temporary files.
    pub(crate) path: Option<PathBuf>,
    /// When it was opened.
    pub(crate) size: u64,
    modified: Option<SystemTime>,
    tail: Bytes,
}

impl InputFile {
    pub(crate) fn new(file: File, metadata: &Metadata, path: Option<PathBuf>) -> Result<Self> {
        let mut input = Self {
            file,
            path,
            size: metadata.len(),
            modified: metadata.modified().ok(),
            tail: Bytes::new(),
        };
        input.tail = input.bytes_before(input.size)?;
        Ok(input)
    }

    pub(super) fn bytes_before(&self, end: u64) -> Result<Bytes> {
        read_range(&self.file, end.saturating_sub(TAIL_BYTES)..end)
    }

    /// Fails if bytes that were read may be those of a later writer, which wrote in place.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let now = self.file.metadata()?;
        if now.modified().ok() == self.modified
            || (now.len() > self.size && self.bytes_before(self.size)? == self.tail)
        {
            return Ok(());
        }
        Err(error!(
            Changed,
            "the file was rewritten while it was being read"
        ))
    }
}

/// What an ETag is to an object: it changes when the file is written or another takes its name.
pub(crate) fn version(metadata: &Metadata) -> String {
    let modified = metadata.modified().ok();
    let modified = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let nanoseconds = modified.unwrap_or_default().as_nanos();
    let (size, serial) = (metadata.len(), sys::serial_number(metadata));
    format!("{VERSION_PREFIX}{nanoseconds} {size}/{serial}")
}

/// Whether a file still has the [`version`] that a split has of it, if the split has one. Serial
/// numbers may differ between machines, so they do not count.
pub(crate) fn is_as_planned(metadata: &Metadata, planned: &str) -> bool {
    !planned.starts_with(VERSION_PREFIX)
        || planned.split('/').next() == version(metadata).split('/').next()
}
