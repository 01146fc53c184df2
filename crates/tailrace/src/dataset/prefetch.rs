//! Fetches the next files while one is being framed, if they are read front to back from afar.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::{BoxStream, Fuse};

use super::open::Ready;
use crate::error::Result;

const MAX_FETCHED_FILES: usize = 16;

/// Its methods are safe to cancel.
pub(crate) struct Upcoming {
    fetching: VecDeque<Result<Ready>>,
    later: Fuse<BoxStream<'static, Result<Ready>>>,
}

impl Upcoming {
    pub(crate) fn new(files: BoxStream<'static, Result<Ready>>) -> Self {
        Self {
            fetching: VecDeque::new(),
            later: files.fuse(),
        }
    }

    pub(crate) async fn next(&mut self) -> Option<Result<Ready>> {
        match self.fetching.pop_front() {
            None => self.later.next().await,
            ready => ready,
        }
    }

    /// Starts fetching whole files, in order, for as long as they fit in `room` bytes together.
    pub(crate) async fn fetch(&mut self, room: Option<u64>) -> Option<()> {
        let mut room = room?;
        for index in 0..MAX_FETCHED_FILES {
            if index == self.fetching.len() {
                let ready = self.later.next().await?;
                self.fetching.push_back(ready);
            }
            let file = &mut self.fetching[index].as_mut().ok()?.file;
            room = room.checked_sub(file.bytes_to_fetch()?)?;
            file.fetch_rest();
        }
        Some(())
    }
}
