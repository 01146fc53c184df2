//! Room for the ids of a page, which a thread reuses so that it need not be cleared.

use crate::kernel::scratch::Scratch;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};

/// A buffer that grew beyond this is not kept.
const MAX_KEPT_IDS: usize = 1 << 18;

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
        let mut buffer = KEPT.take_kept();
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
            KEPT.keep(std::mem::take(&mut self.buffer));
        }
    }
}
