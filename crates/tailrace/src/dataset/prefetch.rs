//! Fetches the next remote files of a sequential format while the current one is being read.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::Fuse;

use super::scan::{FileScan, FileScans};
use crate::error::Result;

const MAX_PREFETCHED_FILES: usize = 16;

/// Its methods are safe to cancel.
pub(crate) struct Prefetcher {
    prefetched: VecDeque<Result<FileScan>>,
    later: Fuse<FileScans>,
}

impl Prefetcher {
    pub(crate) fn new(files: FileScans) -> Self {
        Self {
            prefetched: VecDeque::new(),
            later: files.fuse(),
        }
    }

    pub(crate) async fn next(&mut self) -> Option<Result<FileScan>> {
        match self.prefetched.pop_front() {
            None => self.later.next().await,
            file => file,
        }
    }

    /// Starts fetching whole files, in order, for as long as they fit in `room` bytes together.
    pub(crate) async fn prefetch(&mut self, room: Option<u64>) -> Option<()> {
        let mut room = room?;
        for index in 0..MAX_PREFETCHED_FILES {
            if index == self.prefetched.len() {
                let file = self.later.next().await?;
                self.prefetched.push_back(file);
            }
            let decoder = &mut self.prefetched[index].as_mut().ok()?.decoder;
            room = room.checked_sub(decoder.bytes_to_fetch()?)?;
            decoder.prefetch_rest();
        }
        Some(())
    }
}
