//! Room for the ids of a page, which a thread reuses so that it need not be cleared.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

/// A buffer that grew beyond this is not kept.
const MAX_KEPT_IDS: usize = 1 << 18;

// Reached by `try_with`, since a small file may be coded on a thread that is ending.
thread_local! {
    static KEPT: Cell<Vec<u32>> = Cell::default();
}

pub(crate) struct Ids {
    buffer: Vec<u32>,
    len: usize,
}

impl Ids {
    /// `len` ids of any value, which the caller overwrites.
    pub(super) fn new(len: usize) -> Self {
        let mut buffer = KEPT.try_with(Cell::take).unwrap_or_default();
        if buffer.len() < len {
            buffer = vec![0; len];
        }
        Self { buffer, len }
    }
}

impl Deref for Ids {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.buffer[..self.len]
    }
}

impl DerefMut for Ids {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.buffer[..self.len]
    }
}

impl Drop for Ids {
    fn drop(&mut self) {
        if self.buffer.len() <= MAX_KEPT_IDS {
            let _ = KEPT.try_with(|kept| kept.set(std::mem::take(&mut self.buffer)));
        }
    }
}
