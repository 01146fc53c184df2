//! Temporary files for what does not fit in the budget.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::file::read_range;
use super::path::{Followed, follow, resolve};
use super::sys;
use crate::codec::spool::{Spill, Spills};
use crate::error::{Error, Result, error};
use crate::options::SpillPlace;
use crate::runtime::lock;

/// It has no name, so not even a crash leaves it behind.
pub(crate) struct SpillFile {
    pub(crate) file: File,
    directory: PathBuf,
    length: Mutex<u64>,
}

impl SpillFile {
    pub(crate) fn create(place: &SpillPlace) -> Result<Self> {
        let create_in = |directory: PathBuf| match tempfile::tempfile_in(&directory) {
            Ok(file) => Ok(Self {
                file,
                directory,
                length: Mutex::new(0),
            }),
            Err(cause) => Err(cannot_write(&directory, cause)),
        };
        let beside = match place {
            SpillPlace::In(directory) => return create_in(directory.clone()),
            SpillPlace::Beside(output) => directory_beside(output),
            SpillPlace::Temporary => None,
        };
        // Some mounts cannot keep a file that has no name.
        let beside = beside.and_then(|directory| create_in(directory).ok());
        beside.map_or_else(|| create_in(std::env::temp_dir()), Ok)
    }
}

/// The nearest directory to `output` that exists, unless that is a pipe or a device.
fn directory_beside(output: &Path) -> Option<PathBuf> {
    let is_special = || output.exists() && !output.is_file() && !output.is_dir();
    if matches!(follow(output), Followed::Descriptor(_)) || is_special() {
        return None;
    }
    resolve(output)
        .ancestors()
        .find(|path| path.is_dir())
        .map(Path::to_owned)
}

impl Spills for SpillPlace {
    fn create(&self) -> Result<Arc<dyn Spill>> {
        Ok(Arc::new(SpillFile::create(self)?))
    }
}

impl Spill for SpillFile {
    fn store(&self, chunks: &[Bytes]) -> Result<Range<u64>> {
        let mut length = lock(&self.length);
        let start = *length;
        sys::append_chunks(&self.file, start, chunks)
            .map_err(|cause| cannot_write(&self.directory, cause))?;
        *length += chunks.iter().map(|chunk| chunk.len() as u64).sum::<u64>();
        Ok(start..*length)
    }

    fn load(&self, range: Range<u64>) -> Result<Bytes> {
        read_range(&self.file, range)
    }
}

fn cannot_write(directory: &Path, cause: io::Error) -> Error {
    error!(
        Io,
        "cannot write a temporary file in {} (the option `spill-directory` moves it): {cause}",
        directory.display()
    )
}
