//! A file in memory.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::output::Upload;
use crate::commit::guard::CommitGuard;
use crate::error::Result;
use crate::runtime::lock;

/// A destination in memory. Like a file, it changes only when a writer finishes. Clones share it.
///
/// ```
/// # use std::sync::Arc;
/// # use tailrace::arrow_schema::{DataType, Field, Schema};
/// use tailrace::{Format, MemoryFile, WriteOptions, blocking::Writer};
///
/// # let schema = Arc::new(Schema::new(vec![Field::new("id", DataType::Int32, false)]));
/// let file = MemoryFile::new();
/// let mut writer = Writer::create(&file, schema, WriteOptions::new().format(Format::Parquet))?;
/// assert!(file.bytes().is_none());
/// writer.finish()?;
/// assert!(file.bytes().is_some_and(|bytes| bytes.starts_with(b"PAR1")));
/// # Ok::<_, tailrace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemoryFile(Arc<Mutex<Option<Bytes>>>);

impl MemoryFile {
    /// A file that does not exist yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the last writer to finish wrote.
    pub fn bytes(&self) -> Option<Bytes> {
        lock(&self.0).clone()
    }

    pub(crate) fn stage(self, gate: CommitGuard) -> impl Upload {
        Staged {
            file: self,
            bytes: Vec::new(),
            gate,
        }
    }
}

struct Staged {
    file: MemoryFile,
    bytes: Vec<u8>,
    gate: CommitGuard,
}

impl Upload for Staged {
    fn write(&mut self, chunks: Vec<Bytes>) -> BoxFuture<'_, Result<()>> {
        chunks
            .iter()
            .for_each(|chunk| self.bytes.extend_from_slice(chunk));
        async { Ok(()) }.boxed()
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        let published = self.gate.pass(|_| {
            *lock(&self.file.0) = Some(std::mem::take(&mut self.bytes).into());
            Ok(())
        });
        async { published }.boxed()
    }

    fn abort(&mut self) -> BoxFuture<'_, Result<()>> {
        async { Ok(()) }.boxed()
    }
}
