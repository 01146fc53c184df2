//! Buffers and contexts that a thread keeps from one use to the next.

use std::cell::Cell;
use std::thread::LocalKey;

/// A small file is coded on its caller's thread, which may be ending and have dropped what it kept.
pub(crate) trait Scratch<T> {
    fn take_kept(&'static self) -> T;
    fn keep(&'static self, value: T);
}

impl<T: Default> Scratch<T> for LocalKey<Cell<T>> {
    fn take_kept(&'static self) -> T {
        self.try_with(Cell::take).unwrap_or_default()
    }

    fn keep(&'static self, value: T) {
        let _ = self.try_with(|kept| kept.set(value));
    }
}
