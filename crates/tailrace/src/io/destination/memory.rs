//! A file in memory.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{self, BoxFuture};

use super::DestinationBackend;
use super::guard::CommitGuard;
use super::output::{Output, OutputContext, done};
use crate::error::Result;
use crate::options::WriteOptions;
use crate::runtime::budget::Reservation;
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
}

impl DestinationBackend for MemoryFile {
    fn open<'a>(
        self: Box<Self>,
        _: &'a WriteOptions,
        context: &'a OutputContext,
    ) -> BoxFuture<'a, Result<Box<dyn Output>>> {
        let output = MemoryOutput {
            file: *self,
            bytes: Vec::new(),
            guard: context.guard.clone(),
        };
        future::ok(Box::new(output) as _).boxed()
    }
}

struct MemoryOutput {
    file: MemoryFile,
    bytes: Vec<u8>,
    guard: CommitGuard,
}

impl Output for MemoryOutput {
    fn write(&mut self, chunks: Vec<Bytes>, _: Reservation) -> BoxFuture<'_, Result<()>> {
        for chunk in chunks {
            self.bytes.extend_from_slice(&chunk);
        }
        done()
    }

    fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        let published = self.guard.unless_closed(|_| {
            *lock(&self.file.0) = Some(std::mem::take(&mut self.bytes).into());
            Ok(())
        });
        future::ready(published).boxed()
    }
}
