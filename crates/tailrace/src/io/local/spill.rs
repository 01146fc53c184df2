//! A temporary file for pages that do not fit in the budget.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::file::{read_range, write_chunks};
use crate::codec::spool::Spill;
use crate::error::{Error, Result, error};
use crate::runtime::lock;

/// It has no name, so not even a crash leaves it behind.
pub(crate) struct SpillFile {
    file: File,
    length: Mutex<u64>,
}

impl SpillFile {
    pub(crate) fn create() -> Result<Arc<dyn Spill>> {
        let file = tempfile::tempfile().map_err(in_temporary_directory)?;
        Ok(Arc::new(Self {
            file,
            length: Mutex::new(0),
        }))
    }
}

impl Spill for SpillFile {
    fn store(&self, chunks: &[Bytes]) -> Result<Range<u64>> {
        let mut length = lock(&self.length);
        let start = *length;
        write_chunks(&self.file, chunks).map_err(in_temporary_directory)?;
        *length += chunks.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
        Ok(start..*length)
    }

    fn load(&self, range: Range<u64>) -> Result<Bytes> {
        read_range(&self.file, range)
    }
}

pub(crate) fn in_temporary_directory(cause: io::Error) -> Error {
    let directory = std::env::temp_dir();
    error!(
        Io,
        "cannot write a temporary file in {} (set TMPDIR to move it): {cause}",
        directory.display()
    )
}
